"""Dense linear algebra for the ridge and SVM kernels, on the upper triangles of matrices."""

import numpy as np

from flowps._engine.compiled import jit
from flowps._engine.kernels.lanes import WIDTH64, allocate_aligned, fma, load, splat64, store
from flowps._engine.window import Sweep

#: These kernels solve a genes x genes system. Above this size, scikit-learn is faster.
MAX_GENES = 350


@jit
def build_design(sweep: Sweep) -> np.ndarray:
    """Build a row per neighbour: 1, its values minus the first row's, and its label, -1 or 1."""
    values, n_genes = sweep.values, len(sweep.query)
    rows = allocate_aligned(len(sweep.labels), n_genes + 2, np.float64)
    for i, label in enumerate(sweep.labels):
        rows[i, 0], rows[i, n_genes + 1] = 1, 2 * label - 1
        for gene in range(n_genes):
            rows[i, gene + 1] = values[gene, i] - values[gene, 0]
    return rows


@jit
def allocate_gram(rows: np.ndarray) -> np.ndarray:
    """Allocate a zero matrix for the products of the columns of a design matrix."""
    return allocate_aligned(rows.shape[1], rows.shape[1], np.float64)


@jit(inline="always")
def add_outer_products(
    gram: np.ndarray, n: int, rows: np.ndarray, row_indices: np.ndarray, weights: np.ndarray
) -> None:
    """Add the weighted outer products of ``rows[row_indices]`` to the first `n` rows of `gram`."""
    for a in range(0, n, 4):
        a = max(a, 0)  # lets the compiler omit negative-index handling
        for b in range(a - a % WIDTH64, n + 1, WIDTH64):
            s0, s1 = load(gram, a, b), load(gram, a + 1, b)
            s2, s3 = load(gram, a + 2, b), load(gram, a + 3, b)
            for index in range(len(row_indices)):
                i = row_indices[index]
                x = fma(splat64(weights[i]), load(rows, i, b), splat64(0))
                s0, s1 = fma(splat64(rows[i, a]), x, s0), fma(splat64(rows[i, a + 1]), x, s1)
                s2, s3 = fma(splat64(rows[i, a + 2]), x, s2), fma(splat64(rows[i, a + 3]), x, s3)
            for row, sums in ((a, s0), (a + 1, s1), (a + 2, s2), (a + 3, s3)):
                store(gram, row, b, sums)


@jit(inline="always")
def solve_in_place(system: np.ndarray, x: np.ndarray) -> None:
    """Solve a positive definite `system` for `x`; column ``len(x)`` is the right-hand side."""
    n = len(x)
    for a in range(n):
        x[a] = 1 / system[a, a]
        for b in range(a + 1, n):
            factor = splat64(-system[a, b] * x[a])
            for c in range(b - b % WIDTH64, n + 1, WIDTH64):
                store(system, b, c, fma(factor, load(system, a, c), load(system, b, c)))
    for a in range(n - 1, -1, -1):
        remainder = system[a, n]
        for b in range(n - 1, a, -1):
            remainder -= system[a, b] * x[b]
        x[a] *= remainder
