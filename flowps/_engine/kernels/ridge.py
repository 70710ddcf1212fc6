"""Ridge regression without an intercept: `KernelRidge` with its linear kernel."""

import numpy as np
from sklearn.kernel_ridge import KernelRidge

from flowps._engine.compiled import cached_jit
from flowps._engine.kernels.lanes import WIDTH64, load, store
from flowps._engine.kernels.linear import MAX_GENES as MAX_GENES
from flowps._engine.kernels.linear import (
    add_outer_products,
    allocate_gram,
    build_design,
    solve_in_place,
)
from flowps._engine.kernels.parameter_checks import make_range_check
from flowps._engine.window import Sweep

ESTIMATOR = KernelRidge
SUPPORTED_PARAMETERS = {"alpha": make_range_check(1e-3)}


def encode_parameters(model: KernelRidge) -> list[float]:
    """Encode the parameters of `model` as the numbers that `score_sweep` reads."""
    return [model.alpha]


@cached_jit
def score_sweep(
    sweep: Sweep, parameters: np.ndarray, scores: np.ndarray, importances: np.ndarray
) -> None:
    """Solve (X'X + alpha diag(scale ** 2)) w = X'y, from running sums over k.

    The design's column of ones is not penalised, which is the same as centring X.
    """
    values, labels, query, k_values, mean, scale, _ = sweep
    n_genes, rows = len(query), build_design(sweep)
    gram, system, weights = allocate_gram(rows), allocate_gram(rows), np.empty(n_genes + 1)
    row_indices, ones = np.arange(len(labels)).astype(np.uint32), np.ones(len(labels))
    for j, k in enumerate(k_values):
        add_outer_products(
            gram, n_genes + 1, rows, row_indices[k_values[j - 1] if j else 0 : k], ones
        )
        for a in range(n_genes + 1):
            for b in range(a - a % WIDTH64, n_genes + 2, WIDTH64):
                store(system, a, b, load(gram, a, b))
        for gene in range(n_genes):
            system[gene + 1, gene + 1] += parameters[0] * scale[j, gene] ** 2
        solve_in_place(system, weights)
        output = 0.0
        for gene in range(n_genes):
            output += weights[gene + 1] * (query[gene] - mean[j, gene]) / 2  # for labels 0 and 1
        scores[j, 0] = output
        scores[j, 1] = min(max(output + (gram[0, n_genes + 1] + k) / (2 * k), 0.0), 1.0)
        for a in range(n_genes if importances.size else 0):
            for i in range(k):
                importances[j, a] += abs(values[a, i] - mean[j, a])
            importances[j, a] /= scale[j, a]
