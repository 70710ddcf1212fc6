"""Sorted gene values for the tree kernels, in the precision of scikit-learn's trees."""

import numpy as np

from flowps._engine.compiled import jit
from flowps._engine.neighbours import argsort_stable
from flowps._engine.window import Sweep

#: scikit-learn's trees work in float32, and do not split between values closer than this.
TIE_TOLERANCE = np.float32(1e-7)


@jit
def presort_genes(sweep: Sweep) -> np.ndarray:
    """Sort the neighbours by the values of each gene."""
    order = np.empty(sweep.values.shape, np.int64)
    for gene in range(len(order)):
        for rank, row in enumerate(argsort_stable(sweep.values[gene])):
            order[gene, rank] = row
    return order


@jit
def sort_window(
    sweep: Sweep, order: np.ndarray, j: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return window `j` as (gene, rank): row indices, standardised values, and the query's."""
    values, _, query, k_values, mean, scale, _ = sweep
    k = k_values[j]
    rows = np.empty((len(query), k), np.uint32)
    z, z_query = np.empty((len(query), k), np.float32), np.empty(len(query), np.float32)
    for gene in range(len(query)):
        rank = position = 0
        while rank < k:
            rows[gene, rank] = order[gene, position]
            rank += order[gene, position] < k
            position += 1
        for rank in range(k):
            z[gene, rank] = (values[gene, rows[gene, rank]] - mean[j, gene]) / scale[j, gene]
        z_query[gene] = (query[gene] - mean[j, gene]) / scale[j, gene]
    return rows, z, z_query
