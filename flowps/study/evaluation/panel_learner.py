"""Normalise a gene panel of counts by reference genes, so that it needs no other gene.

An assay of the panel alone has no library size. Three of the panel's genes therefore serve to
estimate it. They are selected without the outcomes, in each training fold, and have no weight.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, override

import numpy as np
from sklearn.base import clone

from flowps.cohorts import counts
from flowps.errors import InputError
from flowps.notes import Note, list_names
from flowps.protocols import Learner, adapt_learner
from flowps.protocols.adapters import GeneScoreLearner, SplitScores
from flowps.protocols.data import TrialData
from flowps.study.dataset.load import StudyData

REFERENCE_GENE_COUNT = 3


@dataclass(frozen=True)
class CountPanelLearner(GeneScoreLearner):
    """A gene score whose values are rescaled by the reference genes of its training rows.

    Attributes
    ----------
    estimator : estimator
        Its ``max_genes`` excludes the reference genes.
    prior : float or None
        The trial's values are log2(CPM + `prior`), or CPM if it is None.
    """

    prior: float | None = None

    def select_reference_genes(self, X_train: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the column indices and the mean CPM of the reference genes.

        They have the lowest coefficients of variation in the more abundant half of the genes. Genes
        with fewer missing values take precedence.
        """
        cpm = self._convert_to_cpm(X_train)
        observed_counts = (~np.isnan(cpm)).sum(axis=0)
        means = np.nansum(cpm, axis=0) / np.maximum(observed_counts, 1)
        variation = np.nansum((cpm / np.where(means > 0, means, 1) - 1) ** 2, axis=0)
        keys = [-means, variation, -observed_counts, means < np.median(means), means <= 0]
        genes = np.lexsort(keys)[:REFERENCE_GENE_COUNT]
        return genes, means[genes]

    def rescale_trial(self, trial: TrialData, train: np.ndarray | slice) -> TrialData:
        """Normalise every row by the reference genes of `train`, whose columns become constant."""
        references, mean_cpm = self.select_reference_genes(trial.X[train])
        values = self.rescale_values(trial.X, references, mean_cpm)
        values[:, references] = 0
        return replace(trial, X=values)

    def rescale_values(
        self, X: np.ndarray, references: np.ndarray, mean_cpm: np.ndarray
    ) -> np.ndarray:
        """Replace the library size in `X` by its estimate from the columns `references`."""
        cpm = self._convert_to_cpm(X)
        cpm /= counts.compute_depths(cpm[:, references], mean_cpm)[:, None]
        return cpm if self.prior is None else np.log2(cpm + self.prior)

    def _convert_to_cpm(self, X: np.ndarray) -> np.ndarray:
        if self.prior is None:
            return X.copy()
        cpm = np.exp2(X) - self.prior
        cpm[cpm < 1e-9 * self.prior] = 0  # the rounding error of a count of 0
        return cpm

    @override
    def score_split(
        self, trial: TrialData, train: np.ndarray, test: np.ndarray, markers: np.ndarray | None
    ) -> SplitScores:
        return super().score_split(self.rescale_trial(trial, train), train, test, markers)

    @override
    def explain_split(
        self, trial: TrialData, train: np.ndarray, test: np.ndarray, markers: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        return super().explain_split(self.rescale_trial(trial, train), train, test, markers)

    @override
    def score_permutations(
        self, trial: TrialData, outcomes: np.ndarray, train: np.ndarray, test: np.ndarray
    ) -> np.ndarray:
        return super().score_permutations(self.rescale_trial(trial, train), outcomes, train, test)

    @override
    def export_scorer(
        self, trial: TrialData, name: str, sample_ids: Sequence[str], defaults: dict[str, Any]
    ) -> tuple[np.ndarray, dict[str, Any]]:
        trial = self.rescale_trial(trial, slice(None))
        return super().export_scorer(trial, name, sample_ids, defaults)


def adapt_count_panels(
    learners: Mapping[str, Learner], data: StudyData, target: np.ndarray
) -> dict[str, Learner]:
    """Give reference genes to each gene panel among `learners`, if `data` is one table of counts.

    `target` is the trial's `TrialData.get_target`.
    """
    normalisation, adapted = data.readings[0].normalisation, dict(learners)
    if data.pooled or normalisation["method"] not in (counts.CPM, counts.LOG_CPM):
        return adapted
    for name, learner in learners.items():
        adapter = adapt_learner(learner, target)
        if type(adapter) is not GeneScoreLearner:
            continue
        size = adapter.estimator.max_genes
        if size is None or size >= data.cohort.expression.shape[1]:
            continue
        if size <= REFERENCE_GENE_COUNT:
            raise InputError(
                f"--panel-size must exceed {REFERENCE_GENE_COUNT} for counts, since it includes "
                f"{REFERENCE_GENE_COUNT} reference genes for the sequencing depth; got {size}."
            )
        estimator = clone(adapter.estimator).set_params(max_genes=size - REFERENCE_GENE_COUNT)
        prior = normalisation["prior"] if normalisation["method"] == counts.LOG_CPM else None
        adapted[name] = CountPanelLearner(estimator, prior)
    return adapted


def restrict_to_panel(data: StudyData, learner: Learner, genes: Sequence[str]) -> StudyData:
    """Return `data` as an assay of a count panel's `genes` gives it; unchanged for other learners.

    Its reading has the normalisation that the fitted model must store.
    """
    if not isinstance(learner, CountPanelLearner):
        return data
    [reading], expression = data.readings, data.cohort.expression
    columns, mean_cpm = learner.select_reference_genes(data.cohort.X)
    references = dict(zip(expression.columns[columns], mean_cpm.tolist(), strict=True))
    normalisation = reading.normalisation | {
        "genes": {gene: reading.normalisation["genes"][gene] for gene in genes} | references,
        "reference_genes": list(references),
    }
    panel = expression[list(genes)].copy()
    values = learner.rescale_values(data.cohort.X, columns, mean_cpm)
    panel[:] = values[:, expression.columns.get_indexer(genes)]
    message = (
        t"The panel has {len(genes):,} weighted genes, and the reference genes "
        t"{list_names(references)}, from which a new sample's library size is estimated."
    )
    reading = replace(
        reading, cohort=replace(reading.cohort, expression=panel), normalisation=normalisation
    )
    return replace(
        data,
        cohort=replace(data.cohort, expression=panel),
        readings=[reading],
        notes=[*data.notes, Note("reference_genes", message)],
    )
