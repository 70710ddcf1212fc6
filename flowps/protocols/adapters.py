"""One interface for the three kinds of learner: windowed, gene score and whole pipeline.

`adapt_learner` is the only place that tests a learner's type. Everything that differs between the
kinds is an attribute or a method of `LearnerAdapter`.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, clone, is_classifier, is_regressor
from sklearn.utils.validation import has_fit_parameter

from flowps._engine.estimators import clone_with_seed, predict_continuous
from flowps.gene_score import GeneScoreClassifier, GeneScoreSurvival
from flowps.protocols import folds
from flowps.protocols.data import TrialData
from flowps.protocols.training import count_queries, fill_missing, resolve_learner

if TYPE_CHECKING:
    from flowps.classifier import FloWPSClassifier

_TOP_GENE_COUNT = 30


class SplitScores(NamedTuple):
    """The scores of one split's test rows, and the column indices that the learner selected."""

    scores: pd.DataFrame
    markers: np.ndarray


class LearnerAdapter(ABC):
    """The operations that protocols, `evaluate` and `fit` need from a learner.

    Attributes
    ----------
    estimator : estimator
        The unfitted scikit-learn estimator.
    kind : {"windowed", "gene_score", "pipeline"}
        The identifier that is stored with an evaluation.
    primary_method : {"flowps", "plain"}
        The column of `Result.scores` that a verdict or a model uses.
    uses_windows : bool
        Whether the protocol's markers, grid and confidence have any effect.
    batches_permutations : bool
        Whether `score_permutations` is implemented.
    """

    estimator: BaseEstimator
    kind: ClassVar[str]
    primary_method: ClassVar[str] = "flowps"
    uses_windows: ClassVar[bool] = False
    batches_permutations: ClassVar[bool] = False

    def format_name(self, name: str) -> str:
        """Return the display name of the primary method of the learner called `name`."""
        return f"{name} with FloWPS" if self.uses_windows else name

    def can_run_in_threads(self, trial: TrialData) -> bool:
        """Return whether fits are thread-safe and release the GIL, as an estimator may declare."""
        return vars(type(self.estimator)).get("_releases_gil", False)  # not inherited

    def get_outcome_kinds(self) -> set[str]:
        """Return the kinds of outcome, of "binary" and "survival", that may be fitted."""
        return {"binary"}

    @abstractmethod
    def score_split(
        self, trial: TrialData, train: np.ndarray, test: np.ndarray, markers: np.ndarray | None
    ) -> SplitScores:
        """Fit on the `train` rows and compute ``plain``, ``flowps`` and ``no_gene`` for `test`.

        `markers` are the core markers, which the caller selects if `uses_windows` is true.
        """

    def explain_split(
        self, trial: TrialData, train: np.ndarray, test: np.ndarray, markers: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Compute the effect of each gene on the score of each `test` row.

        By default, the effects are the terms of a diagonal linear discriminant on `markers`.
        This requires two classes, unless `markers` is empty.

        Returns
        -------
        effects : ndarray of shape (n_test, n_explained)
            Positive toward class 1.
        genes : ndarray of shape (n_explained,)
            The column index in ``trial.X`` of each column of `effects`.
        """
        X_train, y = pd.DataFrame(trial.X[np.ix_(train, markers)]), trial.y[train]
        slopes = ((X_train[y == 1].mean() - X_train[y == 0].mean()) / X_train.var()).to_numpy()
        effects = (trial.X[np.ix_(test, markers)] - X_train.mean().to_numpy()) * slopes
        return np.nan_to_num(effects), markers

    def score_permutations(
        self, trial: TrialData, outcomes: np.ndarray, train: np.ndarray, test: np.ndarray
    ) -> np.ndarray:
        """Score `test` by a fit on each column of `outcomes`, as (n_test, n_permutations)."""
        raise NotImplementedError

    @abstractmethod
    def export_scorer(
        self, trial: TrialData, name: str, sample_ids: Sequence[str], defaults: dict[str, Any]
    ) -> tuple[np.ndarray, dict[str, Any]]:
        """Fit on all rows, and return the column indices used and the stored scorer's fields.

        The fields are built-in values; ``kind`` is the scorer's tag in a model file. A scorer that
        is refitted stores `name`, `sample_ids` and the parameters that differ from `defaults`.
        """


@dataclass(frozen=True)
class WindowedLearner(LearnerAdapter):
    """An estimator that FloWPS refits in windows of the core markers."""

    estimator: BaseEstimator
    kind = "windowed"
    uses_windows = True

    def can_run_in_threads(self, trial: TrialData) -> bool:
        """Return whether a compiled kernel matches the estimator, and the metric is compiled."""
        from flowps._engine.kernels import find_kernel  # numba is slow to import

        if callable(trial.protocol.metric):
            return False
        n_genes = trial.X.shape[1]
        return bool(find_kernel(self.estimator, min(trial.protocol.n_top or n_genes, n_genes)))

    def score_split(
        self, trial: TrialData, train: np.ndarray, test: np.ndarray, markers: np.ndarray | None
    ) -> SplitScores:
        """Choose the accountable cells on `train`, and score `test`."""
        markers = np.asarray(markers)
        X_train, X_test = trial.extract_split(markers, train, test)
        classifier = self._fit_classifier(trial, X_train, train)
        return SplitScores(classifier.score_details(X_test), markers)

    def export_scorer(
        self, trial: TrialData, name: str, sample_ids: Sequence[str], defaults: dict[str, Any]
    ) -> tuple[np.ndarray, dict[str, Any]]:
        """Export the accountable cells and the training samples' marker values."""
        if (metric := trial.protocol.metric) != "euclidean":
            raise ValueError(f"A model file supports only metric='euclidean'; got {metric!r}.")
        markers = trial.select_markers()
        [values] = fill_missing(trial.X[:, markers], seed=trial.seed)
        classifier = self._fit_classifier(trial, values, slice(None))
        parameters = self.estimator.get_params().items()
        return markers, {
            "kind": "Windows",
            "learner": name,
            "parameters": {key: value for key, value in parameters if value != defaults[key]},
            "seed": classifier.seed_,
            "m_values": classifier.m_values_.tolist(),
            "k_values": classifier.k_values_.tolist(),
            "accountable": classifier.accountable_.tolist(),
            "samples": list(sample_ids),
            "outcomes": trial.y.tolist(),
            "values": values.tolist(),
        }

    def _fit_classifier(
        self, trial: TrialData, values: np.ndarray, rows: np.ndarray | slice
    ) -> FloWPSClassifier:
        """Fit FloWPS with the protocol's settings to the imputed marker `values` of `rows`."""
        from flowps.classifier import FloWPSClassifier  # numba is slow to import

        groups = folds.take_rows(trial.groups, rows)
        m_values, k_values = trial.protocol.grid.compute_values(values, groups)
        return FloWPSClassifier(
            self.estimator,
            m_values=m_values,
            k_values=k_values,
            confidence=trial.protocol.confidence,
            scores=trial.protocol.scores,
            metric=trial.protocol.metric,
            max_queries=count_queries(len(values)) if trial.protocol.folds else None,
            random_state=trial.seed,
        ).fit(values, trial.y[rows], groups)


@dataclass(frozen=True)
class GeneScoreLearner(LearnerAdapter):
    """A gene score, which handles all genes, missing values and sites itself."""

    estimator: GeneScoreClassifier | GeneScoreSurvival
    kind = "gene_score"
    batches_permutations = True

    def get_outcome_kinds(self) -> set[str]:
        """Return the estimator's kind of outcome."""
        return {"binary" if is_classifier(self.estimator) else "survival"}

    def score_split(
        self, trial: TrialData, train: np.ndarray, test: np.ndarray, markers: np.ndarray | None
    ) -> SplitScores:
        """Score `test`, and report the panel, or else the 30 genes of largest absolute weight."""
        model = self._fit_rows(trial, train)
        weights = pd.Series(np.abs(model.weights_)).nlargest(model.max_genes or _TOP_GENE_COUNT)
        genes = weights.index[weights > 0].to_numpy()
        return SplitScores(model.score_details(trial.X, rows=test), genes)

    def explain_split(
        self, trial: TrialData, train: np.ndarray, test: np.ndarray, markers: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Compute the exact contribution of every gene."""
        contributions = self._fit_rows(trial, train).contributions(trial.X, rows=test)
        return contributions.to_numpy(), np.arange(trial.X.shape[1])

    def score_permutations(
        self, trial: TrialData, outcomes: np.ndarray, train: np.ndarray, test: np.ndarray
    ) -> np.ndarray:
        """Score all permutations with one scaling and one factorisation of the `train` rows."""
        X, sites = trial.X, folds.take_rows(trial.sites, train)
        return self.estimator.scores_for_outcomes(X[train], outcomes[train], X[test], sites)

    def export_scorer(
        self, trial: TrialData, name: str, sample_ids: Sequence[str], defaults: dict[str, Any]
    ) -> tuple[np.ndarray, dict[str, Any]]:
        """Export the gene table; for a panel, only the rows of its genes."""
        model = self._fit_rows(trial, None)
        is_panel = model.max_genes is not None and model.weights_.any()
        columns = np.flatnonzero(model.weights_) if is_panel else np.arange(trial.X.shape[1])
        return columns, {
            "kind": "GeneScore",
            "columns": model.gene_table().iloc[columns].to_dict("list"),
            "threshold": float(model.threshold_),
        }

    def _fit_rows(
        self, trial: TrialData, rows: np.ndarray | None
    ) -> GeneScoreClassifier | GeneScoreSurvival:
        return clone(self.estimator).fit(trial.X, trial.get_target(), trial.sites, rows=rows)


@dataclass(frozen=True)
class AllGenes(LearnerAdapter):
    """A whole pipeline, which is fitted on all genes without windows and has only a plain score.

    Parameters
    ----------
    estimator : estimator
        An unfitted scikit-learn estimator or pipeline. Missing values are imputed for it. For a
        survival outcome, it has scikit-survival's interface. If its ``fit`` has a parameter
        ``sites``, it receives the site indices.
    score : callable, optional
        ``score(fitted_estimator, X_test)`` returns columns of `Result.scores` as a dict, which
        must include ``plain``.
    """

    estimator: BaseEstimator
    score: Callable[[Any, np.ndarray], dict[str, np.ndarray]] | None = None
    kind = "pipeline"
    primary_method = "plain"

    def get_outcome_kinds(self) -> set[str]:
        """Return both kinds for an estimator that is neither a classifier nor a plain regressor."""
        needs_classes = is_classifier(self.estimator) or is_regressor(self.estimator)
        is_from_sksurv = hasattr(self.estimator, "_predict_risk_score")
        return {"binary"} if needs_classes and not is_from_sksurv else {"binary", "survival"}

    def score_split(
        self, trial: TrialData, train: np.ndarray, test: np.ndarray, markers: np.ndarray | None
    ) -> SplitScores:
        """Score `test`. No selected genes are reported."""
        if vars(type(self.estimator)).get("_fits_rows") and not np.isnan(trial.X.sum()):
            model = self._fit_values(trial, trial.X, slice(None), rows=train)  # saves a copy
            X_test = trial.X[test]
        else:
            X_train, X_test = fill_missing(trial.X[train], trial.X[test], seed=trial.seed)
            model = self._fit_values(trial, X_train, train)
        if self.score is not None:
            columns = self.score(model, X_test)
        elif trial.times is None:
            columns = {"plain": predict_continuous(model, X_test)}
        else:  # scikit-survival marks the estimators that predict a time instead of a risk
            sign = 1 if getattr(model, "_predict_risk_score", True) else -1
            columns = {"plain": sign * model.predict(X_test)}
        return SplitScores(pd.DataFrame(columns).assign(flowps=np.nan, no_gene=False), np.arange(0))

    def export_scorer(
        self, trial: TrialData, name: str, sample_ids: Sequence[str], defaults: dict[str, Any]
    ) -> tuple[np.ndarray, dict[str, Any]]:
        """Export the weights of a pipeline that selects, standardises and ends in linear models."""
        [values] = fill_missing(trial.X, seed=trial.seed)
        model = self._fit_values(trial, values, slice(None))
        steps = [step for _, step in model.steps] if hasattr(model, "steps") else [model]
        first, last = steps[0], steps[-1]
        scaler = next((step for step in steps if hasattr(step, "scale_")), None)
        members = [bag[-1] for bag in last.estimators_] if hasattr(last, "sampler_") else [last]
        if scaler is None or not hasattr(members[0], "coef_"):
            raise ValueError(f"Cannot export {name!r}: expected a scaler and a linear model.")
        columns = np.arange(len(scaler.scale_)) if first is scaler else first.get_support(True)
        weights = np.vstack([member.coef_ for member in members])
        used = weights.any(axis=0) | ~weights.any()
        scaling = {"mean": scaler.mean_[used].tolist(), "scale": scaler.scale_[used].tolist()}
        if trial.times is not None:
            return columns[used], {"kind": "Cox", **scaling, "weights": weights[0, used].tolist()}
        return columns[used], {
            "kind": "Linear",
            **scaling,
            "weights": weights[:, used].tolist(),
            "intercepts": np.hstack([member.intercept_ for member in members]).tolist(),
        }

    def _fit_values(
        self, trial: TrialData, values: np.ndarray, rows: np.ndarray | slice, /, **options: Any
    ) -> Any:
        """Fit a clone of the estimator to the imputed `values` of `rows`."""
        model, sites = (
            clone_with_seed(self.estimator, trial.seed),
            folds.take_rows(trial.sites, rows),
        )
        options |= {"sites": sites} if has_fit_parameter(model, "sites") else {}
        return model.fit(values, trial.get_target(rows), **options)


#: A scikit-learn estimator, an adapter such as `AllGenes`, or a function that returns either for
#: the training outcomes.
type Learner = BaseEstimator | LearnerAdapter | Callable[[np.ndarray], Any]


def adapt_learner(learner: Learner, y: np.ndarray) -> LearnerAdapter:
    """Return the adapter of `learner` for a training set whose `TrialData.get_target` is `y`.

    Examples
    --------
    >>> from sklearn.svm import LinearSVC
    >>> learners = LinearSVC(), GeneScoreClassifier(), AllGenes(LinearSVC())
    >>> [adapt_learner(learner, np.array([0, 1])).kind for learner in learners]
    ['windowed', 'gene_score', 'pipeline']
    """
    match resolve_learner(learner, y):
        case LearnerAdapter() as adapter:
            return adapter
        case GeneScoreClassifier() | GeneScoreSurvival() as estimator:
            return GeneScoreLearner(estimator)
        case estimator:
            return WindowedLearner(estimator)
