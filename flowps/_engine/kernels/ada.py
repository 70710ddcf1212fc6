"""AdaBoost (SAMME) on decision stumps.

Small windows often have several equally good stumps. scikit-learn breaks most such ties by its
rounding errors and only the rest at random, so this kernel keeps its order of operations.
"""

import numpy as np
from sklearn.ensemble import AdaBoostClassifier

from flowps._engine.compiled import cached_jit, draw_item, jit, mix_bits
from flowps._engine.kernels.parameter_checks import (
    accept_any,
    is_positive_integer,
    make_range_check,
)
from flowps._engine.kernels.splits import TIE_TOLERANCE, presort_genes, sort_window
from flowps._engine.window import Sweep

ESTIMATOR = AdaBoostClassifier
HAS_IMPORTANCES = False  # section 4.5 defines none
SUPPORTED_PARAMETERS = {
    "n_estimators": is_positive_integer,
    "learning_rate": make_range_check(1e-10, 1),
    "random_state": accept_any,
}
_EPSILON = np.finfo(np.float64).eps
_NEAR_TIE_FACTOR = 1 - 1e-9


def encode_parameters(model: AdaBoostClassifier) -> list[float]:
    """Encode the parameters of `model` as the numbers that `score_sweep` reads."""
    return [model.n_estimators, model.learning_rate]


@cached_jit
def score_sweep(
    sweep: Sweep, parameters: np.ndarray, scores: np.ndarray, importances: np.ndarray
) -> None:
    """Weight each round's best stump by rate x log((1 - error) / error), and boost its errors.

    If no stump is better than chance, scikit-learn raises an error; this kernel scores 0.5.
    """
    labels, order = sweep.labels, presort_genes(sweep)
    for j, k in enumerate(sweep.k_values):
        rows, z, z_query = sort_window(sweep, order, j)
        weights, errors, genes = np.full(k, 1 / k), np.empty(k), np.arange(len(z))
        vote = total_alpha = 0.0
        for stump in range(int(parameters[0])):
            state = mix_bits(mix_bits(sweep.seed, k), stump)
            gene, n_left = _find_best_stump(rows, z, labels, weights, genes, state)
            left0, left1, right0, right1, _, _ = _sum_side_weights(
                rows[gene], labels, weights, n_left
            )
            left_class, right_class = left1 > left0, right1 > right0
            for rank, row in enumerate(rows[gene]):
                predicted = left_class if rank < n_left else right_class
                errors[row] = weights[row] * (labels[row] != predicted)
            error = _sum_unrolled(errors) / _sum_unrolled(weights)
            if error >= 0.5:
                break
            alpha = parameters[1] * np.log((1 - error) / error) if error else 1.0
            threshold = z[gene, n_left - 1] / 2.0 + z[gene, n_left] / 2.0 if n_left < k else np.inf
            vote += alpha if (left_class if z_query[gene] <= threshold else right_class) else -alpha
            total_alpha += alpha
            if not error:
                break
            for i in range(k):
                weights[i] = np.exp(np.log(weights[i]) + alpha * (errors[i] > 0))
            total = _sum_unrolled(weights)
            for i in range(k):
                weights[i] = max(weights[i] / total, _EPSILON)
        scores[j, 0] = vote > 0
        scores[j, 1] = 1 / (1 + np.exp(-2 * vote / total_alpha)) if total_alpha else 0.5


@jit
def _find_best_stump(
    rows: np.ndarray,
    z: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray,
    genes: np.ndarray,
    state: np.uint64,
) -> tuple[int, int]:
    """Find the split with the largest Gini gain; return its gene and its left sample count.

    The gain is (the left sum of weight x centred label) ** 2 / (left weight x right weight).
    """
    total = total1 = 0.0
    for i, weight in enumerate(weights):
        total, total1 = total + weight, total1 + weight * labels[i]
    centred = weights * (labels[: len(weights)] - total1 / total)
    gain_cutoff, best_gene, n_left = -1.0, 0, len(weights)
    for n_drawn in range(len(genes)):
        gene = draw_item(genes, n_drawn, state)
        left = left_weight = 0.0
        for rank in range(len(weights) - 1):
            left = left + centred[rows[gene, rank]]
            left_weight = left_weight + weights[rows[gene, rank]]
            denominator = left_weight * (total + 1e-14 - left_weight)
            if (
                left**2 > gain_cutoff * denominator
                and z[gene, rank + 1] > z[gene, rank] + TIE_TOLERANCE
            ):
                gain = left**2 / denominator
                if gain * _NEAR_TIE_FACTOR**2 > gain_cutoff or (
                    _compute_purity(rows[gene], labels, weights, rank + 1)
                    > _compute_purity(rows[best_gene], labels, weights, n_left)
                ):
                    gain_cutoff, best_gene, n_left = gain * _NEAR_TIE_FACTOR, gene, rank + 1
    return best_gene, n_left


@jit
def _sum_side_weights(
    rows: np.ndarray, labels: np.ndarray, weights: np.ndarray, n_left: int
) -> tuple:
    """Sum the weights of each class on the left and on the right, then of each side."""
    total0 = total1 = total = left0 = left1 = left = 0.0
    for i, weight in enumerate(weights):
        total0, total1 = total0 + weight * (1 - labels[i]), total1 + weight * labels[i]
        total += weight
    for rank in range(n_left):
        weight, label = weights[rows[rank]], labels[rows[rank]]
        left0, left1, left = left0 + weight * (1 - label), left1 + weight * label, left + weight
    return left0, left1, total0 - left0, total1 - left1, left, total - left


@jit
def _compute_purity(
    rows: np.ndarray, labels: np.ndarray, weights: np.ndarray, n_left: int
) -> float:
    """Compute the negative weighted Gini index of the two sides."""
    left0, left1, right0, right1, left, right = _sum_side_weights(rows, labels, weights, n_left)
    gini_left = 1 - (left0**2 + left1**2) / left**2
    return -right * (1 - (right0**2 + right1**2) / right**2) - left * gini_left


@jit
def _sum_unrolled(x: np.ndarray) -> float:
    """Sum `x` with eight accumulators, in NumPy's order for a short array."""
    n_unrolled = len(x) // 8 * 8
    a = b = c = d = e = f = g = h = 0.0
    for i in range(0, n_unrolled, 8):
        a, b, c, d = a + x[i], b + x[i + 1], c + x[i + 2], d + x[i + 3]
        e, f, g, h = e + x[i + 4], f + x[i + 5], g + x[i + 6], h + x[i + 7]
    total = ((a + b) + (c + d)) + ((e + f) + (g + h))
    for i in range(n_unrolled, len(x)):
        total += x[i]
    return total
