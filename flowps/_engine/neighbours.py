"""Sort the training rows by their distance from a query, with one function for each metric."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numba import types

from flowps._engine.compiled import cached_jit, compile_for_signature, jit

#: sorter(columns, training_mask, query, genes) returns the indices of the training rows, nearest
#: to `query` in `genes` first, with ties in row order. `columns` has shape (gene, row).
SORTER_SIGNATURE = types.int64[::1](
    types.float64[:, ::1], types.boolean[::1], types.float64[::1], types.int64[::1]
)


@jit
def argsort_stable(keys: np.ndarray) -> np.ndarray:
    """Return the indices that sort `keys`, with ties in their original order.

    A two-digit radix sort of the quantised keys is followed by an insertion sort. This typically
    takes linear time, and is several times faster than numba's sorts.
    """
    n, bits = len(keys), int(np.log2(len(keys))) // 2 + 4
    lowest = highest = keys[0]
    for row in range(n):
        lowest, highest = min(lowest, keys[row]), max(highest, keys[row])
    largest, mask = (1 << 2 * bits) - 1.0, np.uint64((1 << bits) - 1)
    key_scale = largest / max(highest - lowest, 1e-200)
    quantised, starts = np.empty(n, np.uint64), np.zeros((2, 1 << bits), np.uint64)
    for row in range(n):
        scaled = (keys[row] - lowest) * key_scale
        key = quantised[row] = np.uint64(np.int64(scaled if scaled < largest else largest))
        starts[0, key & mask] += np.uint64(1)
        starts[1, key >> np.uint64(bits)] += np.uint64(1)
    low = high = np.uint64(0)
    for digit in range(1 << bits):
        starts[0, digit], low = low, low + starts[0, digit]
        starts[1, digit], high = high, high + starts[1, digit]
    by_low_digit, order = np.empty(n, np.uint64), np.empty(n, np.uint64)
    for row in range(n):
        low = quantised[row] & mask
        by_low_digit[starts[0, low]] = row
        starts[0, low] += np.uint64(1)
    for index in range(n):
        high = quantised[by_low_digit[index]] >> np.uint64(bits)
        order[starts[1, high]] = by_low_digit[index]
        starts[1, high] += np.uint64(1)
    for i in range(1, n):
        while i and keys[order[i - 1]] > keys[order[i]]:
            order[i - 1], order[i] = order[i], order[i - 1]
            i -= 1
    return order


@jit
def _sort_training_rows(distances: np.ndarray, training_mask: np.ndarray) -> np.ndarray:
    rows, n_rows = np.empty(len(distances), np.int64), np.uint64(0)
    for row in argsort_stable(distances):
        rows[n_rows] = row
        n_rows += np.uint64(training_mask[row])
    return rows[: np.int64(n_rows)]


@jit
def _sum_squared_differences(
    columns: np.ndarray, query: np.ndarray, genes: np.ndarray
) -> np.ndarray:
    sums = np.zeros(columns.shape[1])
    for gene in genes:
        value = query[gene]
        for row in range(len(sums)):
            sums[row] += (columns[gene, row] - value) ** 2
    return sums


@cached_jit
def _sort_by_euclidean(
    columns: np.ndarray, training_mask: np.ndarray, query: np.ndarray, genes: np.ndarray
) -> np.ndarray:
    """Sort by the sum of (x - query) ** 2."""
    return _sort_training_rows(_sum_squared_differences(columns, query, genes), training_mask)


@cached_jit
def _sort_by_manhattan(
    columns: np.ndarray, training_mask: np.ndarray, query: np.ndarray, genes: np.ndarray
) -> np.ndarray:
    """Sort by the sum of |x - query|."""
    distances = np.zeros(len(training_mask))
    for gene in genes:
        value = query[gene]
        for row in range(len(distances)):
            distances[row] += abs(columns[gene, row] - value)
    return _sort_training_rows(distances, training_mask)


@cached_jit
def _sort_by_correlation(
    columns: np.ndarray, training_mask: np.ndarray, query: np.ndarray, genes: np.ndarray
) -> np.ndarray:
    """Sort by descending Pearson correlation with `query`; a constant row has correlation 0.

    With fewer than 3 genes or a constant query, every correlation is -1, 1 or undefined, and row
    order would select the neighbours. The Euclidean distance is used instead.
    """
    # Subtracting the first gene's value makes a constant vector exactly 0.
    shifted_query = query[genes] - query[genes[0]]
    if len(genes) < 3 or not shifted_query.any():
        return _sort_training_rows(_sum_squared_differences(columns, query, genes), training_mask)
    centred_query = shifted_query - shifted_query.mean()
    unit_query = centred_query / np.sqrt((centred_query**2).sum())
    distances = np.zeros(len(training_mask))
    for row in range(len(distances)):
        total = squares = product = 0.0
        for g, gene in enumerate(genes):
            shifted = columns[gene, row] - columns[genes[0], row]
            total, squares = total + shifted, squares + shifted**2
            product += shifted * unit_query[g]
        if squares:  # rounded, so that floating-point error does not break a tie
            distances[row] = -np.rint(1e12 * product / np.sqrt(squares - total**2 / len(genes)))
    return _sort_training_rows(distances, training_mask)


def _sort_by_callable(
    metric: Callable[[np.ndarray, np.ndarray], float],
    columns: np.ndarray,
    training_mask: np.ndarray,
    query: np.ndarray,
    genes: np.ndarray,
) -> np.ndarray:
    """Sort by ``metric(query, x)``, which receives copies of the two vectors."""
    rows = np.flatnonzero(training_mask)
    distances = np.array([metric(query[genes], columns[genes, row]) for row in rows], float)
    if distances.ndim != 1:
        raise ValueError(f"metric must return one number; got shape {distances.shape[1:]}.")
    if np.isnan(distances).any():
        raise ValueError(
            f"metric returned NaN or None for two vectors of length {len(genes)}. It must return "
            "a number for any kept genes, including a single gene and a constant vector."
        )
    return rows[np.argsort(distances, kind="stable")]


_SORTERS = {
    "euclidean": _sort_by_euclidean,
    "manhattan": _sort_by_manhattan,
    "correlation": _sort_by_correlation,
}


def make_sorter(metric: str | Callable) -> Any:
    """Make the function that sorts neighbours by `metric`. It is compiled for a named metric."""
    if callable(metric):
        return partial(_sort_by_callable, metric)
    if not isinstance(metric, str) or metric not in _SORTERS:
        raise ValueError(f"metric must be one of {tuple(_SORTERS)} or a callable; got {metric!r}.")
    return compile_for_signature(_SORTERS[metric], SORTER_SIGNATURE)
