"""The stored form of each kind of fitted learner, which scores and explains patients.

The tags and the field names are part of the model file format, and must not change.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, override

import numpy as np
import pandas as pd
from msgspec import Meta, Struct
from scipy.special import expit
from sklearn.base import clone

from flowps.errors import InputError, get_option
from flowps.gene_score import GeneScoreClassifier
from flowps.study.model.explanations import explain_sum, explain_windows
from flowps.study.model.scale import MANY_GENES, Number, Positive, Scale

if TYPE_CHECKING:
    from flowps.classifier import FloWPSClassifier

Count = Annotated[int, Meta(ge=0, lt=2**32)]

#: Without the training values, a gene's training range is this many standard deviations each way.
_RANGE_Z = 3.0
#: In a model of `MANY_GENES`, ``outside_range`` tolerates this fraction of the weight.
_OUTSIDE_TOLERANCE = 0.05


class Scorer(Struct, frozen=True, forbid_unknown_fields=True, tag_field="kind"):
    """The interface of a stored learner. The defaults suit a learner with fixed gene weights.

    Attributes
    ----------
    learner_kind : str
        The `kind` of the `LearnerAdapter` that exports it.
    contents : str
        What it stores about the training patients, for messages.
    stores_sample_ids : bool
        Whether the model file names training samples, and may therefore keep the notes.
    max_absent_weight : float
        The fraction of the weight that absent genes may carry, without a reference.
    """

    learner_kind: ClassVar[str]
    contents: ClassVar[str] = "gene weights, from which training patients' outcomes can be inferred"
    stores_sample_ids: ClassVar[bool] = False
    max_absent_weight: ClassVar[float] = 0.25

    def build_gene_table(self, genes: Sequence) -> pd.DataFrame:
        """Return each gene's ``weight`` and training summaries."""
        raise NotImplementedError

    def build_classifier(self, genes: Sequence) -> GeneScoreClassifier | FloWPSClassifier:
        """Return the fitted classifier."""
        raise InputError("This model is stored as its weights only: use `Model.weights`.")

    def score_samples(self, values: pd.DataFrame) -> pd.DataFrame:
        """Compute ``plain``, ``flowps``, ``score``, ``no_gene`` and the explanation columns.

        `values` has a column for each gene of the model, with NaN where a value is missing.
        """
        raise NotImplementedError

    def compute_scores(self, X: np.ndarray) -> np.ndarray:
        """Compute the ``score`` column of `score_samples` alone."""
        values = pd.DataFrame(X, copy=False).rename(columns=str)
        return self.score_samples(values)["score"].to_numpy()

    def find_outside_range(self, values: np.ndarray, scale: Scale) -> tuple[np.ndarray, float]:
        """Return a mask of the values outside the training range, and the tolerated weight."""
        tolerance = _OUTSIDE_TOLERANCE if values.shape[1] >= MANY_GENES else 0.0
        return np.abs(scale.standardise(values)) > _RANGE_Z, tolerance


class GeneScore(Scorer, frozen=True, tag="GeneScore"):
    """The columns of `GeneScoreClassifier.gene_table`, and the classifier's threshold."""

    learner_kind: ClassVar[str] = "gene_score"

    columns: dict[str, list[Number]]
    threshold: Number

    @override
    def build_gene_table(self, genes: Sequence) -> pd.DataFrame:
        columns = {name: np.array(values) for name, values in self.columns.items()}
        return pd.DataFrame(columns, genes)

    @override
    def build_classifier(self, genes: Sequence) -> GeneScoreClassifier:
        return GeneScoreClassifier.from_gene_table(self.build_gene_table(genes), self.threshold)

    @override
    def score_samples(self, values: pd.DataFrame) -> pd.DataFrame:
        # Without gene names: scikit-learn takes longer to validate 20,000 of them than to score.
        classifier, X = self.build_classifier(range(values.shape[1])), values.to_numpy()
        scores = classifier.score_details(X).set_axis(values.index)
        contributions = classifier.contributions(X).to_numpy()
        is_high = (contributions > 0) == (classifier.weights_ > 0)
        explanation = explain_sum(contributions, is_high, values.columns, scores["flowps"])
        return scores.assign(score=scores["flowps"]).join(explanation)

    @override
    def compute_scores(self, X: np.ndarray) -> np.ndarray:
        return self.build_classifier(range(X.shape[1])).score_details(X)["flowps"].to_numpy()


class Linear(Scorer, frozen=True, tag="Linear"):
    """The mean probability of one or more logistic models of standardised genes."""

    learner_kind: ClassVar[str] = "pipeline"

    mean: list[Number]
    scale: list[Positive]
    weights: Annotated[list[list[Number]], Meta(min_length=1)]
    intercepts: list[Number]

    def __post_init__(self) -> None:
        """Validate the fields."""
        if np.shape([self.scale, *self.weights]) != (len(self.intercepts) + 1, len(self.mean)):
            raise ValueError("the weights do not match the genes")

    @override
    def build_gene_table(self, genes: Sequence) -> pd.DataFrame:
        weight = np.mean(self.weights, axis=0)
        return pd.DataFrame({"weight": weight, "mean": self.mean, "scale": self.scale}, genes)

    @override
    def score_samples(self, values: pd.DataFrame) -> pd.DataFrame:
        z = np.nan_to_num((values.to_numpy() - self.mean) / self.scale)
        sums = z @ np.transpose(self.weights)
        probabilities = expit(sums + self.intercepts)
        # Each model's change from the mean patient is split in proportion to its terms.
        changes = probabilities - expit(self.intercepts)
        slopes = np.divide(changes, sums, out=np.zeros_like(sums), where=sums != 0)
        contributions = z * (slopes @ self.weights) / len(self.intercepts)
        return _tabulate_scores(probabilities.mean(axis=1), contributions, z > 0, values)


class Cox(Scorer, frozen=True, tag="Cox"):
    """The linear predictor of a Cox model of standardised genes."""

    learner_kind: ClassVar[str] = "pipeline"

    mean: list[Number]
    scale: list[Positive]
    weights: list[Number]

    @override
    def build_gene_table(self, genes: Sequence) -> pd.DataFrame:
        return pd.DataFrame({"weight": self.weights, "mean": self.mean, "scale": self.scale}, genes)

    @override
    def score_samples(self, values: pd.DataFrame) -> pd.DataFrame:
        z = np.nan_to_num((values.to_numpy() - self.mean) / self.scale)
        contributions = z * self.weights
        return _tabulate_scores(contributions.sum(axis=1), contributions, z > 0, values)


def _tabulate_scores(
    scores: np.ndarray, contributions: np.ndarray, is_high: np.ndarray, values: pd.DataFrame
) -> pd.DataFrame:
    """Return the table of `Scorer.score_samples` for a learner that does not trim."""
    score = pd.Series(scores, values.index)
    table = pd.DataFrame({"plain": score, "flowps": score, "score": score, "no_gene": False})
    return table.join(explain_sum(contributions, is_high, values.columns, score))


class Windows(Scorer, frozen=True, tag="Windows"):
    """A `FloWPSClassifier`. It is refitted for each patient, so it stores the training samples."""

    learner_kind: ClassVar[str] = "windowed"
    contents: ClassVar[str] = "the training patients' ids, outcomes and marker values"
    stores_sample_ids: ClassVar[bool] = True
    max_absent_weight: ClassVar[float] = 0.0

    learner: str
    parameters: dict[str, Any]
    seed: Count
    m_values: list[Count]
    k_values: list[Count]
    accountable: list[list[bool]]
    samples: list[str]
    outcomes: list[Literal[0, 1]]
    values: list[list[Number]]

    def __post_init__(self) -> None:
        """Validate the fields."""
        if not len(self.samples) == len(self.outcomes) == len(np.array(self.values)):
            raise ValueError("the samples, outcomes and values differ in length")
        if set(self.outcomes) != {0, 1}:
            raise ValueError("the outcomes lack a class")
        if np.shape(self.accountable) != (len(self.m_values), len(self.k_values)):
            raise ValueError("the accountable cells do not match the grid")
        axes = self.m_values, self.k_values
        is_increasing = all(np.diff(axis, prepend=-1).min() > 0 for axis in axes)
        if not (is_increasing and self.k_values[0] and np.any(self.accountable)):
            raise ValueError("the grid is not increasing, or has no accountable cell")
        self._build_estimator()._validate_params()

    def _build_estimator(self) -> Any:
        from flowps.learners import DEFAULTS  # slow to import

        return clone(get_option(DEFAULTS, self.learner, "learner")).set_params(**self.parameters)

    @override
    def build_gene_table(self, genes: Sequence) -> pd.DataFrame:
        return pd.DataFrame({"weight": np.nan, "mean": np.mean(self.values, axis=0)}, genes)

    @override
    def build_classifier(self, genes: Sequence) -> FloWPSClassifier:
        from flowps.classifier import FloWPSClassifier  # numba is slow to import

        fitted = FloWPSClassifier(self._build_estimator())
        fitted.estimator_, fitted.seed_, fitted.classes_ = fitted.estimator, self.seed, np.arange(2)
        fitted.X_, fitted.y_ = np.array(self.values), np.array(self.outcomes)
        fitted.samples_ = np.array(self.samples, object)
        fitted.feature_names_in_, fitted.n_features_in_ = np.array(genes, object), len(genes)
        fitted.m_values_, fitted.k_values_ = np.array(self.m_values), np.array(self.k_values)
        fitted.accountable_ = np.array(self.accountable)
        return fitted

    @override
    def score_samples(self, values: pd.DataFrame) -> pd.DataFrame:
        classifier = self.build_classifier(values.columns.tolist())
        values = values.fillna(pd.Series(classifier.X_.mean(axis=0), values.columns))
        scores = classifier.score_details(values)
        scores["score"] = scores["flowps"].clip(0, 1)
        return scores.join(explain_windows(classifier, values))

    @override
    def find_outside_range(self, values: np.ndarray, scale: Scale) -> tuple[np.ndarray, float]:
        X_train = np.array(self.values)
        return (values < X_train.min(axis=0)) | (values > X_train.max(axis=0)), 0.0


AnyScorer = GeneScore | Linear | Cox | Windows
