"""The public interface of a fitted model."""

from __future__ import annotations  # Sphinx 7 would evaluate the name that only mypy imports

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import pandas as pd

from flowps._io.publish import write_files
from flowps.gene_score import GeneScoreClassifier, GeneScoreSurvival
from flowps.study.model.predict import predict_table
from flowps.study.model.schema import ModelSchema
from flowps.study.model.scorers import GeneScore
from flowps.study.model.storage import read_model, serialise_model

if TYPE_CHECKING:
    from flowps.classifier import FloWPSClassifier


class Model(ModelSchema, frozen=True):
    """A learner fitted to a cohort, with the results of cross-validating the whole pipeline.

    A model and its weights are patient data: the training patients' outcomes can be inferred from
    them. The attributes are the keys of the model file, which the manual's page on models lists.

    Attributes
    ----------
    verdict : str
        The conclusion of the cross-validation.
    caveats : list of str
        The limitations of the verdict.
    better_than_chance : bool
        Whether the cross-validation supports the model. If not, it makes no calls.
    optimistic : bool
        Whether the genes were preselected with the training outcomes.
    auc : list of float
        The held-out AUC or, for survival, C-index, and the limits of its 95% confidence interval.
    training_cohorts : list of str or None
        The names of the training tables; None for a DataFrame, or a model of an earlier release.
    positive : str
        The label of the class that scores and probabilities refer to.
    negative : str
        The label of the other class.
    genes : list of str
        The genes that the score uses.
    notes : list of str
        How the training table was read. They can name samples, so only a windowed learner's file
        stores them.
    """

    def __repr__(self) -> str:
        """Return the positive class or the time column, the gene count and the verdict."""
        target = self.survival.time if self.survival else self.positive
        return f"<Model of {target!r}, on {self.describe_genes()}. {self.verdict}>"

    def save(self, path: str | Path, *, overwrite: bool = False) -> None:
        """Write the model atomically, as one JSON file that only its owner can read."""
        write_files({path: serialise_model(self)}, overwrite=overwrite)

    @classmethod
    def load(cls, path: str | Path) -> Self:
        """Read a model file of this or an earlier release. No code in it is executed."""
        return read_model(Path(path).expanduser(), cls)

    def weights(self) -> pd.DataFrame:
        """Return each ``gene`` with its ``weight`` and training summaries, by absolute weight.

        The markers of a windowed learner have no fixed weights, so theirs are NaN.
        """
        table = self.scorer.build_gene_table(self.genes).rename_axis("gene").reset_index()
        if self.optimistic:
            table["optimistic"] = True
        return table.sort_values("weight", key=abs, ascending=False, ignore_index=True)

    def classifier(self) -> GeneScoreClassifier | GeneScoreSurvival | FloWPSClassifier:
        """Return the fitted estimator, which takes normalised values of the model's `genes`."""
        if self.survival and isinstance(self.scorer, GeneScore):
            return GeneScoreSurvival.from_gene_table(self.scorer.build_gene_table(self.genes))
        return self.scorer.build_classifier(self.genes)

    def predict(
        self,
        table: Any,
        *,
        balance: float | None = None,
        horizon: float | Sequence[float] | None = None,
        reference: Any = None,
        **reading: Any,
    ) -> pd.DataFrame:
        """Score new patients.

        Parameters
        ----------
        table : path, cohort id or DataFrame
            Values in the same form as the training table. Genes are matched by name.
        balance : {0.1, 0.25, 1, 4, 10}, optional
            B, the cost of a false positive relative to a false negative. By default the two
            classes are weighted equally.
        horizon : float or sequence of float, optional
            For a model of survival times, when to give the probability of survival, in the unit
            of the training times. By default, at the rounded quartiles of the training events.
        reference : path, cohort id or DataFrame, optional
            Samples from the table's platform, used to map each gene to the model's scale.
            Patients then get a score, but no probability or call.
        **reading
            ``genes_in`` and ``gene_map``; ``labels`` for a table of the model's covariates; and,
            with a reference, ``normalise`` and ``log``.

        Returns
        -------
        DataFrame
            One row per sample. ``attrs["notes"]`` records how the table was read.
        """
        return predict_table(self, table, balance, horizon, reference, reading)
