"""Build the windows of a query: select its genes and neighbours, and standardise them."""

from typing import Any, NamedTuple

import numpy as np
from numba import types

from flowps._engine.compiled import cached_jit, jit, mix_bits
from flowps._engine.neighbours import SORTER_SIGNATURE

_EPSILON = np.finfo(np.float64).eps


class Sweep(NamedTuple):
    """The input of a kernel: the windows of one query on one set of genes, for all values of k.

    Window j consists of the first ``k_values[j]`` neighbours, and contains both classes.
    """

    values: np.ndarray  # (gene, neighbour), nearest first, not standardised
    labels: np.ndarray  # (neighbour,), 0 or 1
    query: np.ndarray  # (gene,)
    k_values: np.ndarray  # (window,), ascending
    mean: np.ndarray  # (window, gene)
    scale: np.ndarray  # (window, gene)
    seed: np.uint64


_VECTOR, _MATRIX, _INTEGERS = types.float64[::1], types.float64[:, ::1], types.int64[::1]
_SWEEP = types.NamedTuple(
    [_MATRIX, _INTEGERS, _VECTOR, _INTEGERS, _MATRIX, _MATRIX, types.uint64], Sweep
)
#: kernel(sweep, parameters, scores, importances) fills ``scores[window]`` with the vote and the
#: continuous score, and ``importances[window, gene]`` unless that array is empty.
KERNEL_SIGNATURE = types.void(_SWEEP, _VECTOR, _MATRIX, _MATRIX)
SCAN_SIGNATURE = types.void(
    *(types.FunctionType(KERNEL_SIGNATURE), _VECTOR, types.uint64),  # kernel, parameters, seed
    types.FunctionType(SORTER_SIGNATURE),
    *(_MATRIX, _INTEGERS, _INTEGERS),  # training set
    *(_MATRIX, _INTEGERS),  # queries
    *(_INTEGERS, _INTEGERS),  # grid
    *(types.int64[:, ::1], types.float64[:, :, :, ::1], types.float32[:, :, :, ::1]),  # outputs
)


@cached_jit
def compute_gene_depths(
    columns: np.ndarray, training_mask: np.ndarray, query: np.ndarray
) -> np.ndarray:
    """Compute the largest m that keeps each gene: min(training values above, below the query)."""
    depths = np.empty(len(query), np.int64)
    for gene, value in enumerate(query):
        n_above = n_below = 0
        for row in range(len(training_mask)):
            n_above += training_mask[row] & (columns[gene, row] > value)
            n_below += training_mask[row] & (columns[gene, row] < value)
        depths[gene] = min(n_above, n_below)
    return depths


@jit
def _gather_values(
    columns: np.ndarray, genes: np.ndarray, rows: np.ndarray, k_values: np.ndarray
) -> tuple:
    """Gather the `genes` of `rows`, with `StandardScaler`'s mean and scale for each first k."""
    values = np.empty((len(genes), len(rows)))
    sums = np.empty((3, len(k_values), len(genes)))
    for g in range(len(genes)):
        gene, total, shifted, squares = np.uint64(genes[g]), 0.0, 0.0, 0.0
        first, start = columns[gene, rows[0]], np.uint64(0)
        for j in range(len(k_values)):
            for i in range(start, np.uint64(k_values[j])):
                value = values[g, i] = columns[gene, np.uint64(rows[i])]
                deviation = value - first  # shifted to avoid cancellation
                total, shifted, squares = total + value, shifted + deviation, squares + deviation**2
            sums[0, j, g], sums[1, j, g], sums[2, j, g] = total, shifted, squares
            start = np.uint64(k_values[j])
    mean, scale = sums[0], sums[1]  # overwritten in a pass of its own, whose divisions overlap
    for j, k in enumerate(k_values):
        for g in range(len(genes)):
            mean[j, g] /= k
            variance = (sums[2, j, g] - sums[1, j, g] ** 2 / k) / k
            constant = variance <= (k * mean[j, g] * _EPSILON) ** 2
            scale[j, g] = 1.0 if constant else np.sqrt(variance)
    return values, mean, scale


@cached_jit
def _build_sweep(
    columns: np.ndarray,
    y: np.ndarray,
    neighbours: np.ndarray,
    query: np.ndarray,
    genes: np.ndarray,
    k_values: np.ndarray,
    seed: np.uint64,
) -> tuple[Sweep, int]:
    """Build the sweep of the windows with both classes; also return the nearest row's label."""
    rows = neighbours[: k_values[-1]]
    labels, query_values = np.empty(len(rows), np.int64), np.empty(len(genes))
    for i in range(len(rows)):
        labels[i] = y[np.uint64(rows[i])]
    single_class_size = 1
    while single_class_size < len(rows) and labels[single_class_size] == labels[0]:
        single_class_size += 1
    sizes, n_windows = np.empty(len(k_values), np.int64), 0
    for k in k_values:
        sizes[n_windows] = min(k, len(rows))
        n_windows += sizes[n_windows] > single_class_size
    k_values = sizes[:n_windows]
    values, mean, scale = _gather_values(columns, genes, rows, k_values)
    # The seed depends on the query's values, not on its index in a batch.
    query_bits = np.uint64(0)
    for g in range(len(genes)):
        query_values[g] = query[genes[g]]
        query_bits += np.float64(query_values[g]).view(np.uint64)
    seed = mix_bits(np.uint64(seed), query_bits)
    return Sweep(values, labels, query_values, k_values, mean, scale, seed), labels[0]


@cached_jit
def scan_windows(
    kernel: Any,
    settings: np.ndarray,
    seed: np.uint64,
    sort_neighbours: Any,
    columns: np.ndarray,
    y: np.ndarray,
    groups: np.ndarray,
    queries: np.ndarray,
    query_groups: np.ndarray,
    m_values: np.ndarray,
    k_values: np.ndarray,
    slots: np.ndarray,
    scores: np.ndarray,
    importances: np.ndarray,
) -> None:
    """Score each query at ascending `m_values` and `k_values`, on the rows outside its group.

    Each distinct set of genes is fitted once, into ``scores[query, slot, k]`` and
    ``importances[query, slot, k]``. ``slots[query, m]`` is not written where no gene remains.
    With an estimator or a metric that is not compiled, this same function runs uncompiled.
    """
    for q in range(len(queries)):
        training_mask = groups != query_groups[q]
        depths = compute_gene_depths(columns, training_mask, queries[q])
        slot, genes = -1, np.empty(0, np.int64)
        for i in range(len(m_values)):
            n_kept = (depths >= m_values[i]).sum()
            if n_kept == 0:
                break
            if n_kept != len(genes):
                slot, genes = slot + 1, np.flatnonzero(depths >= m_values[i])
                neighbours = sort_neighbours(columns, training_mask, queries[q], genes)
                sweep, label = _build_sweep(
                    columns, y, neighbours, queries[q], genes, k_values, seed
                )
                first = len(k_values) - len(sweep.k_values)
                scores[q, slot, :first] = label
                window_importances = np.zeros(
                    (len(sweep.k_values) if importances.size else 0, n_kept)
                )
                if len(sweep.k_values):
                    kernel(sweep, settings, scores[q, slot, first:], window_importances)
                for j in range(len(window_importances)):
                    importances[q, slot, first + j] = 0
                    for g in range(n_kept):
                        importances[q, slot, first + j, genes[g]] = window_importances[j, g]
            slots[q, i] = slot


@cached_jit
def standardise_window(sweep: Sweep, j: int) -> tuple[np.ndarray, np.ndarray]:
    """Return window `j` as (neighbour, gene) and the query, both standardised on that window."""
    window = np.empty((sweep.k_values[j], len(sweep.query)))
    query = np.empty(len(sweep.query))
    for gene in range(len(query)):
        mean, scale = sweep.mean[j, gene], sweep.scale[j, gene]
        query[gene] = (sweep.query[gene] - mean) / scale
        for i in range(len(window)):
            window[i, gene] = (sweep.values[gene, i] - mean) / scale
    return window, query
