"""Select core markers: the genes that rank highest in every leave-one-out fold (section 4.1)."""

from functools import cached_property
from numbers import Integral
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import ClassifierTags, Tags, check_scalar
from sklearn.utils.validation import check_is_fitted, validate_data

from flowps._labels import encode_binary_labels

MIN_MARKERS = 5


class SortedGenes:
    """A cohort's genes, sorted once so that markers are fast to select on any subset of rows.

    The sort is independent of the outcomes. `CoreMarkers` selects the same markers from the
    candidates as from all genes, so rows outside the training set cannot affect them.
    """

    def __init__(self, X: np.ndarray) -> None:
        self.X = X

    def __reduce__(self) -> tuple:
        """Pickle the values without the sort."""
        return type(self), (self.X,)  # each worker sorts again on demand

    @cached_property
    def _ranking(self) -> Any:
        from flowps._engine.ranking import Ranking  # numba is slow to import

        return Ranking(self.X.T)

    @cached_property
    def _incomplete(self) -> np.ndarray:
        return np.isnan(self.X).any(axis=0)

    def find_candidates(self, y: np.ndarray, rows: np.ndarray, n_top: int) -> np.ndarray:
        """Find the genes that can be core markers of `rows`, including all with missing values."""
        labels = np.full(len(y), -1)
        labels[rows] = y[rows]
        sizes = np.bincount(y[rows], minlength=2)
        strength = np.abs(self._ranking.count_wins(labels) - sizes.prod()) * ~self._incomplete
        cutoff = np.sort(strength)[-max(n_top, MIN_MARKERS) :][0]
        # Leaving a patient out moves a gene's strength by at most the size of the other class.
        return np.flatnonzero((strength >= cutoff - 2 * sizes.max()) | self._incomplete)


class OutcomeSelector(SelectorMixin, BaseEstimator):
    """Base class of selectors whose `fit` requires binary outcomes and sets ``support_``."""

    support_: np.ndarray

    def _get_support_mask(self) -> np.ndarray:
        check_is_fitted(self)
        return self.support_

    def __sklearn_tags__(self) -> Tags:
        """Declare that a binary `y` is required."""
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.classifier_tags = ClassifierTags(multi_class=False)
        return tags


class CoreMarkers(OutcomeSelector):
    """Select the genes that are among the best by AUC in every leave-one-out fold.

    Genes are ranked by abs(AUC - 0.5). Ties are broken by the AUC on all patients, then by the
    standardised difference of the class means, then by the values, so the result is independent of
    column order. If fewer than five genes rank in the top `n_top` of every fold, the five that do
    so most often are selected. A constant gene is selected only if no gene varies.

    Parameters
    ----------
    n_top : int, default=30
        The number of top-ranked genes in each leave-one-out fold.

    Attributes
    ----------
    support_ : ndarray of shape (n_genes,)
        Whether each gene is a core marker.

    Examples
    --------
    >>> from sklearn.datasets import make_classification
    >>> X, y = make_classification(60, 500, random_state=0)
    >>> 5 <= CoreMarkers().fit_transform(X, y).shape[1] <= 30
    True
    """

    def __init__(self, n_top: int = 30) -> None:
        self.n_top = n_top

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Select the core markers of the expression values `X` for the binary outcomes `y`."""
        from flowps._engine.ranking import Ranking  # numba is slow to import

        check_scalar(self.n_top, "n_top", Integral, min_val=1)
        matrix, outcomes = validate_data(self, X, y, dtype=np.float64)
        _, labels = encode_binary_labels(outcomes)
        genes = SortedGenes(matrix).find_candidates(labels, np.arange(len(labels)), self.n_top)
        if (varies := np.ptp(matrix[:, genes], axis=0) > 0).any():
            genes = genes[varies]
        values = np.ascontiguousarray(matrix[:, genes].T)

        ranking, (n0, n1) = Ranking(values), np.bincount(labels)
        mean_difference = np.abs(
            values[:, labels == 1].mean(axis=1) - values[:, labels == 0].mean(axis=1)
        )
        effect = mean_difference / np.maximum(values.std(axis=1), np.finfo(float).tiny)
        order = np.lexsort([*values.T, -effect, -np.abs(ranking.count_wins(labels) - n0 * n1)])
        n_pairs = n0 * n1 - np.where(labels, n0, n1)
        strength = np.abs(ranking.count_leave_one_out_wins(labels) - n_pairs)[order]
        top_genes = np.argsort(-strength, axis=0, kind="stable")[: self.n_top]
        top_counts = np.bincount(top_genes.ravel(), minlength=len(genes))
        n_markers = max((top_counts == len(labels)).sum(), MIN_MARKERS)
        markers = genes[order[np.argsort(-top_counts, kind="stable")[:n_markers]]]
        self.support_ = np.isin(np.arange(self.n_features_in_), markers)
        return self
