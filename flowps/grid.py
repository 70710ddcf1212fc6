"""The values of m and k that a lattice covers."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike


def validate_grid_values(values: ArrayLike, name: str, minimum: int) -> np.ndarray:
    """Validate the values of the parameter `name`, and return them as an integer array."""
    array = np.asarray(values)
    if array.ndim != 1 or not array.size or array.dtype.kind not in "iu" or array.min() < minimum:
        raise ValueError(f"{name} must be a list of integers >= {minimum}; got {values!r}.")
    return array.astype(np.int64)


def find_largest_m(X: np.ndarray, groups: np.ndarray | None = None) -> int:
    """Find the largest m that leaves 90% of the samples a gene; the result is at least 1."""
    n_above, n_below = _count_above_and_below(X)
    if groups is not None:  # a sample's own group is excluded from its training set
        labels, sizes = np.unique(groups, return_counts=True)
        for label in labels[sizes > 1]:
            values = X[rows := groups == label]
            n_above[rows] -= (values > values[:, None]).sum(axis=1)
            n_below[rows] -= (values < values[:, None]).sum(axis=1)
    depths = np.minimum(n_above, n_below).max(axis=1)
    return max(1, int(np.sort(depths)[len(X) // 10]))


def _count_above_and_below(X: np.ndarray) -> np.ndarray:
    """Count, for each value, those of its column that are strictly above and strictly below it."""
    counts = np.empty((2, *X.shape), np.int64)
    for gene, (values, ordered) in enumerate(zip(X.T, np.sort(X.T), strict=True)):
        counts[0, :, gene] = len(X) - ordered.searchsorted(values, "right")
        counts[1, :, gene] = ordered.searchsorted(values, "left")
    return counts


def _space_evenly(first: int, last: int, count: int | None) -> np.ndarray:
    first = min(first, last)
    return np.unique(np.linspace(last, first, count or last - first + 1).round().astype(np.int64))


@dataclass(frozen=True)
class Grid:
    """A rule that gives the values of m and k for a training set.

    Parameters
    ----------
    n_m : int or None, default=8
        The maximum number of evenly spaced values of m; None takes every integer.
    n_k : int or None, default=12
        The same for k.
    first_m : int, default=0
        The smallest m. The largest is the last that leaves 90% of the samples a gene.
    m_values : array-like of int, optional
        Explicit values of m, which replace `n_m` and `first_m`.
    k_values : array-like of int, optional
        Explicit values of k. By default, k runs from 32 (half the samples, if there are 40 or
        fewer) to all samples.
    """

    n_m: int | None = 8
    n_k: int | None = 12
    first_m: int = 0
    m_values: ArrayLike | None = None
    k_values: ArrayLike | None = None

    def compute_values(
        self, X: np.ndarray, groups: np.ndarray | None = None, *, left_out: int = 0
    ) -> tuple[np.ndarray, np.ndarray]:
        """Compute ascending m and k for `X`; the largest default k is ``len(X) - left_out``."""
        if self.m_values is None:
            m_values = _space_evenly(self.first_m, find_largest_m(X, groups), self.n_m)
        else:
            m_values = np.unique(validate_grid_values(self.m_values, "m_values", 0))
        if self.k_values is None:  # the default kNN needs k >= 5
            first_k = 32 if len(X) > 40 else max(len(X) // 2, 5)
            k_values = _space_evenly(first_k, len(X) - left_out, self.n_k)
        else:
            k_values = np.unique(validate_grid_values(self.k_values, "k_values", 1))
        return m_values, k_values
