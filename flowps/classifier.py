"""FloWPS as a scikit-learn classifier (section 4.2)."""

from collections.abc import Callable
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.naive_bayes import BernoulliNB
from sklearn.utils import Tags, check_consistent_length, check_scalar
from sklearn.utils.validation import check_is_fitted, validate_data

from flowps._engine.estimators import is_centred
from flowps._engine.neighbours import make_sorter
from flowps._engine.window import compute_gene_depths
from flowps._labels import encode_binary_labels
from flowps.accountable import (
    average_cells,
    compute_cell_aucs,
    select_accountable_cells,
    select_query_rows,
)
from flowps.grid import Grid
from flowps.lattice import Lattice, draw_seed, score_grid_and_plain


class FloWPSClassifier(ClassifierMixin, BaseEstimator):
    """Refit a learner for each patient, on windows of genes and neighbours selected for them.

    `fit` scores every training patient by leave-one-out at every (m, k), and keeps the cells
    whose AUC is near the best. A new patient's score is the mean over those cells.

    Parameters
    ----------
    estimator : estimator, optional
        Any unfitted scikit-learn classifier, regressor or pipeline. By default
        ``BernoulliNB(fit_prior=False)``.
    m_values : array-like of int, optional
        A gene is kept if at least m training values lie strictly on each side of the patient's.
        By default at most 8 values, from 0 to the largest that leaves 90% of patients a gene.
    k_values : array-like of int, optional
        The number of nearest patients that the learner is fitted on, capped at those available.
        By default at most 12 values, from 32 (half of a cohort of 40 or fewer) to all.
    confidence : float, default=0.9
        A cell is accountable if its AUC exceeds this fraction of the best.
    scores : {"continuous", "votes"}, default="continuous"
        What each window contributes; see `loo_lattice`.
    metric : {"euclidean", "manhattan", "correlation"} or callable, default="euclidean"
        The distance that selects the neighbours, on the unstandardised values of the kept genes.
        ``correlation`` is 1 minus Pearson's r, with r = 0 for a constant training row; if fewer
        than 3 genes are kept or the patient's values are constant, it falls back to ``euclidean``.
        A callable ``metric(patient, training_row)`` receives two vectors of 1 or more genes, and
        returns a number; NaN raises ValueError. It runs in Python, and is much slower.
    max_queries : int, optional
        `fit` scores at most this many training patients, at least 2, from classes that are as equal
        in size as possible. Their windows still draw on all patients. By default it scores all,
        in a time that is quadratic in their number.
    engine : {"auto", "sklearn"}, default="auto"
        ``auto`` uses a compiled kernel where one matches the estimator; ``sklearn`` fits clones.
    n_jobs : int, optional
        The number of cores; 1 by default. The result does not depend on it.
    random_state : int or RandomState, optional
        Seeds an estimator whose own ``random_state`` is not set.

    Attributes
    ----------
    classes_ : ndarray of shape (2,)
        The class labels. Scores refer to the second.
    m_values_ : ndarray of shape (n_m,)
        The values of m that were used.
    k_values_ : ndarray of shape (n_k,)
        The values of k that were used.
    auc_ : ndarray of shape (n_m, n_k)
        Each cell's leave-one-out AUC. It is optimistic if the genes were chosen on the same
        patients: cross-validate the whole pipeline to estimate its accuracy.
    accountable_ : ndarray of shape (n_m, n_k)
        Whether each cell enters the score.

    Examples
    --------
    >>> from sklearn.datasets import make_classification
    >>> X, y = make_classification(80, 6, class_sep=3, random_state=0)
    >>> model = FloWPSClassifier().fit(X[:70], y[:70])
    >>> model.predict_proba(X[70:]).shape
    (10, 2)
    >>> list(model.windows(X[70:]).columns)
    ['sample', 'm', 'k', 'score', 'genes', 'neighbours']
    """

    # Defaults for a pickle that predates these parameters.
    metric: str | Callable = "euclidean"
    max_queries: int | None = None

    def __init__(
        self,
        estimator: BaseEstimator | None = None,
        *,
        m_values: ArrayLike | None = None,
        k_values: ArrayLike | None = None,
        confidence: float = 0.9,
        scores: str = "continuous",
        metric: str | Callable = "euclidean",
        max_queries: int | None = None,
        engine: str = "auto",
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self.estimator = estimator
        self.m_values = m_values
        self.k_values = k_values
        self.confidence = confidence
        self.scores = scores
        self.metric = metric
        self.max_queries = max_queries
        self.engine = engine
        self.n_jobs = n_jobs
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Select the accountable cells by leave-one-out.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_genes)
            Expression values, without NaN.
        y : array-like of shape (n_samples,)
            Outcomes of two classes.
        groups : array-like of shape (n_samples,), optional
            Patient identifiers. The samples of a patient are left out together.
        """
        check_scalar(self.confidence, "confidence", Real, min_val=0, max_val=1)
        if self.max_queries is not None:
            check_scalar(self.max_queries, "max_queries", Integral, min_val=2)
        self.X_, outcomes = validate_data(self, X, y, dtype=np.float64, copy=True)
        self.classes_, self.y_ = encode_binary_labels(outcomes)
        self.samples_ = _get_sample_names(X, len(self.X_))
        check_consistent_length(self.X_, groups)
        patients = None if groups is None else np.unique(groups, return_inverse=True)[1]
        estimator = self.estimator
        self.estimator_ = BernoulliNB(fit_prior=False) if estimator is None else clone(estimator)
        self.seed_ = draw_seed(self.random_state, self.estimator_)
        grid = Grid(m_values=self.m_values, k_values=self.k_values)
        self.m_values_, self.k_values_ = grid.compute_values(self.X_, patients)
        rows = select_query_rows(self.y_, self.max_queries)
        lattices = self._compute_lattices(rows=rows, groups=patients)
        cells, plain = (lattice.get_cells(self.scores) for lattice in lattices)
        self.auc_ = compute_cell_aucs(cells, plain[0, 0], self.y_[rows])
        self.accountable_ = select_accountable_cells(self.auc_, self.confidence)
        return self

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """Return 1 minus the FloWPS score, and the score. They are not calibrated."""
        score = self.score_details(X)["flowps"].to_numpy()
        if self.scores == "votes" and is_centred(self.estimator_):
            score = score + self.y_.mean()
        score = np.clip(score, 0, 1)
        return np.column_stack([1 - score, score])

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Predict the class with the higher score."""
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    def score_details(self, X: ArrayLike) -> pd.DataFrame:
        """Compute each patient's ``plain`` and ``flowps`` score.

        ``no_gene`` flags a patient with no gene left in any accountable cell, whose FloWPS score
        is therefore the plain one.
        """
        queries = self._validate_queries(X)
        cells, plain = (
            lattice.get_cells(self.scores) for lattice in self._compute_lattices(queries=queries)
        )
        score, no_gene = average_cells(cells, self.accountable_[..., None], plain[0, 0])
        columns = {"plain": plain[0, 0], "flowps": score, "no_gene": no_gene}
        return pd.DataFrame(columns, index=_get_sample_names(X, len(queries)))

    def importances(self, X: ArrayLike) -> pd.DataFrame:
        """Compute each gene's importance for each patient (section 4.5 of the paper)."""
        queries = self._validate_queries(X)
        lattice, plain = self._compute_lattices(queries=queries, importances=True)
        accountable = np.repeat(self.accountable_[..., None], len(queries), axis=2)
        means = lattice.average_importances(accountable, plain.importances[:, 0, 0])
        return pd.DataFrame(means, _get_sample_names(X, len(queries)), self._get_gene_names())

    def windows(self, X: ArrayLike) -> pd.DataFrame:
        """List the genes and neighbours of each patient's windows: a row per accountable cell.

        Cells with no gene are omitted, and neighbours are sorted nearest first. Genes and
        neighbours have the labels of the training DataFrame, or else their indices.
        """
        queries = self._validate_queries(X)
        cells = self._compute_lattices(queries=queries)[0].get_cells(self.scores)
        columns, all_rows = self.X_.T.copy(), np.ones(len(self.X_), bool)
        sort_neighbours = make_sorter(self.metric)
        gene_names, rows = self._get_gene_names(), []
        for q, sample in enumerate(_get_sample_names(X, len(queries))):
            depths = compute_gene_depths(columns, all_rows, queries[q])
            for i, m in enumerate(self.m_values_[self.m_values_ <= depths.max()]):
                genes = np.flatnonzero(depths >= m)
                neighbours = self.samples_[sort_neighbours(columns, all_rows, queries[q], genes)]
                for j in np.flatnonzero(self.accountable_[i]):
                    k = self.k_values_[j]
                    rows.append((sample, m, k, cells[i, j, q], gene_names[genes], neighbours[:k]))
        return pd.DataFrame(rows, columns=["sample", "m", "k", "score", "genes", "neighbours"])

    def _validate_queries(self, X: ArrayLike) -> np.ndarray:
        check_is_fitted(self)
        return validate_data(self, X, dtype=np.float64, order="C", copy=True, reset=False)

    def _get_gene_names(self) -> np.ndarray:
        return getattr(self, "feature_names_in_", np.arange(self.n_features_in_))

    def _compute_lattices(self, **options: Any) -> tuple[Lattice, Lattice]:
        options |= {"engine": self.engine, "n_jobs": self.n_jobs}
        options |= {"metric": self.metric, "seed": self.seed_}
        grid = self.m_values_, self.k_values_
        return score_grid_and_plain(self.X_, self.y_, self.estimator_, *grid, **options)

    def __sklearn_tags__(self) -> Tags:
        """Declare that only binary outcomes are supported."""
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags


def _get_sample_names(X: ArrayLike, n: int) -> np.ndarray:
    return X.index.to_numpy() if isinstance(X, pd.DataFrame) else np.arange(n)
