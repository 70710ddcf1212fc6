"""The linear support vector machine of `LinearSVC`: squared hinge loss, penalised intercept."""

import numpy as np
from sklearn.svm import LinearSVC

from flowps._engine.compiled import cached_jit, jit
from flowps._engine.kernels.lanes import WIDTH64, allocate_aligned, fma, load, splat64, store
from flowps._engine.kernels.linear import MAX_GENES as MAX_GENES
from flowps._engine.kernels.linear import (
    add_outer_products,
    allocate_gram,
    build_design,
    solve_in_place,
)
from flowps._engine.kernels.parameter_checks import accept_any, make_choice_check, make_range_check
from flowps._engine.window import Sweep

ESTIMATOR = LinearSVC
SUPPORTED_PARAMETERS = {
    "C": make_range_check(1e-10),
    "class_weight": make_choice_check(None, "balanced"),
    "dual": make_choice_check("auto", True, False),
    "random_state": accept_any,
}
_MAX_STEPS = 200


def encode_parameters(model: LinearSVC) -> list[float]:
    """Encode the parameters of `model` as the numbers that `score_sweep` reads."""
    return [model.C, model.class_weight == "balanced"]


@cached_jit
def score_sweep(
    sweep: Sweep, parameters: np.ndarray, scores: np.ndarray, importances: np.ndarray
) -> None:
    """Minimise |w| ** 2 / 2 + sum of C_i max(0, 1 - y_i w.x_i) ** 2 exactly, by Newton steps.

    The weights are kept in unstandardised units, in which only the penalty changes with k. Each
    window is warm-started from the previous solution and its sums over the points in the margin.
    """
    values, labels, query, k_values, mean, scale, _ = sweep
    n, n_genes, rows = len(labels), len(query), build_design(sweep)
    # The design's columns, each multiplied by the label.
    signed = allocate_aligned(n_genes + 1, n, np.float64)
    for i in range(n):
        signed[0, i] = 2 * labels[i] - 1
    for gene in range(n_genes):
        first = values[gene, 0]
        for i in range(n):
            signed[gene + 1, i] = signed[0, i] * (values[gene, i] - first)
    grams = allocate_gram(rows), allocate_gram(rows)  # one for each class
    system = allocate_gram(rows)
    in_margin, changes, changed = np.zeros(n, np.bool_), np.empty(n), np.empty((2, n), np.uint32)
    slack, new_slack = allocate_aligned(1, n, np.float64), allocate_aligned(1, n, np.float64)
    weights, new_weights = np.zeros(n_genes + 1), np.empty(n_genes + 1)
    # The intercept on standardised genes is origin . weights.
    origin = allocate_aligned(1, n_genes + 2, np.float64)
    origin[0, 0] = 1
    for j, k in enumerate(k_values):
        n1, cost = labels[:k].sum(), (2 * parameters[0], 2 * parameters[0])
        if parameters[1]:
            cost = cost[0] * k / (2 * (k - n1)), cost[1] * k / (2 * n1)
        for gene in range(n_genes):
            origin[0, gene + 1] = mean[j, gene] - values[gene, 0]
        _compute_slack(signed, weights, k_values[j - 1] if j else 0, k, slack)
        objective = _compute_objective(weights, slack, labels, k, cost, origin, scale[j])
        for _ in range(_MAX_STEPS):
            count0 = count1 = 0
            for i in range(k):
                if in_margin[i] != (slack[0, i] > 0):
                    in_margin[i] = not in_margin[i]
                    changes[i] = 2.0 * in_margin[i] - 1
                    changed[0, count0] = i
                    changed[1, count1] = i
                    count0, count1 = count0 + 1 - labels[i], count1 + labels[i]
            for label, count in enumerate((count0, count1)):
                if count:
                    add_outer_products(
                        grams[label], n_genes + 1, rows, changed[label, :count], changes
                    )
            _build_newton_system(grams, cost, origin, scale[j], system)
            solve_in_place(system, new_weights)
            _compute_slack(signed, new_weights, 0, k, new_slack)
            n_crossed = 0
            for i in range(k):
                n_crossed += in_margin[i] != (new_slack[0, i] > 0)
            previous = objective
            for _ in range(40 if n_crossed else 0):  # halve the step until the objective decreases
                objective = _compute_objective(
                    new_weights, new_slack, labels, k, cost, origin, scale[j]
                )
                if objective < previous:
                    break
                for a in range(n_genes + 1):
                    new_weights[a] = (new_weights[a] + weights[a]) / 2
                _compute_slack(signed, new_weights, 0, k, new_slack)
            weights, new_weights, slack, new_slack = new_weights, weights, new_slack, slack
            if objective >= previous:  # no point crossed the margin, or no step improves
                break
        decision = weights[0]
        for gene in range(n_genes):
            decision += weights[gene + 1] * (query[gene] - values[gene, 0])
            if importances.size:
                importances[j, gene] = abs(weights[gene + 1]) * scale[j, gene]
        scores[j, 0] = decision > 0
        scores[j, 1] = 1 / (1 + np.exp(-decision))


@jit(inline="always")
def _build_newton_system(
    grams: tuple, cost: tuple, origin: np.ndarray, scale: np.ndarray, system: np.ndarray
) -> None:
    """Add the penalty's Hessian to each class's cost x its sums over the points in the margin."""
    for a in range(len(scale) + 1):
        for b in range(a - a % WIDTH64, len(scale) + 2, WIDTH64):
            sums = fma(splat64(origin[0, a]), load(origin, 0, b), splat64(0))
            sums = fma(splat64(cost[0]), load(grams[0], a, b), sums)
            store(system, a, b, fma(splat64(cost[1]), load(grams[1], a, b), sums))
    for gene in range(len(scale)):
        system[gene + 1, gene + 1] += scale[gene] ** 2


@jit(inline="always")
def _compute_slack(
    signed: np.ndarray, w: np.ndarray, start: int, stop: int, out: np.ndarray
) -> None:
    """Compute 1 - y w.x for the neighbours from `start` to `stop`, rounded out to whole vectors."""
    for i in range(start - start % WIDTH64, stop, WIDTH64):
        sums = splat64(-1)
        for a in range(len(w)):
            sums = fma(splat64(w[a]), load(signed, a, i), sums)
        store(out, 0, i, fma(sums, splat64(-1), splat64(0)))


@jit(fastmath={"reassoc"})
def _compute_objective(
    weights: np.ndarray,
    slack: np.ndarray,
    labels: np.ndarray,
    k: int,
    cost: tuple,
    origin: np.ndarray,
    scale: np.ndarray,
) -> float:
    """Compute twice the objective, with the penalty on the standardised weights and intercept."""
    total, intercept = 0.0, weights[0]
    for gene in range(len(scale)):
        total += (weights[gene + 1] * scale[gene]) ** 2
        intercept += weights[gene + 1] * origin[0, gene + 1]
    for i in range(k):
        total += (cost[1] if labels[i] else cost[0]) * max(slack[0, i], 0.0) ** 2
    return total + intercept**2
