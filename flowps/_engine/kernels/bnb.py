"""Bernoulli naive Bayes."""

import math

import numpy as np
from sklearn.naive_bayes import BernoulliNB

from flowps._engine.compiled import cached_jit, jit
from flowps._engine.kernels.parameter_checks import make_choice_check, make_range_check
from flowps._engine.window import Sweep

ESTIMATOR = BernoulliNB
SUPPORTED_PARAMETERS = {
    "alpha": make_range_check(1e-10),
    "binarize": make_range_check(0),
    "fit_prior": make_choice_check(True, False),
}
_INTEGER_LOGS = np.array([-math.inf, *map(math.log, range(1, 4096))])


def encode_parameters(model: BernoulliNB) -> list[float]:
    """Encode the parameters of `model` as the numbers that `score_sweep` reads."""
    return [model.alpha, model.binarize, model.fit_prior]


@cached_jit
def score_sweep(
    sweep: Sweep, parameters: np.ndarray, scores: np.ndarray, importances: np.ndarray
) -> None:
    """Compute log P(c | query) = log prior + sum over genes of log((s + alpha) / (n_c + 2 alpha)).

    Here s counts the neighbours of class c on the query's side of the gene's threshold.
    """
    values, labels, query, k_values, mean, scale, _ = sweep
    alpha, binarize, fit_prior = parameters
    log_count, packed_labels = np.empty(len(labels) + 1), np.empty(len(labels), np.int64)
    for count in range(len(labels) + 1):
        log_count[count] = _compute_log(count + alpha)
    for i in range(len(labels)):
        packed_labels[i] = 1 + (labels[i] << 32)  # low 32 bits: all samples; high: class 1
    n1 = 0
    for j, k in enumerate(k_values):
        for i in range(k_values[j - 1] if j else 0, k):
            n1 += labels[np.uint64(i)]
        n0 = k - n1
        joint0 = fit_prior * _compute_log(float(n0)) - len(query) * _compute_log(n0 + 2 * alpha)
        joint1 = fit_prior * _compute_log(float(n1)) - len(query) * _compute_log(n1 + 2 * alpha)
        for gene in range(len(query)):
            centre, threshold = mean[j, gene], binarize * scale[j, gene]
            packed_counts = 0
            if binarize:
                for i in range(k):
                    is_above = values[gene, i] - centre > threshold
                    packed_counts += packed_labels[i] & -np.int64(is_above)
            else:  # the same without the subtraction, which takes a third of the time
                for i in range(k):
                    packed_counts += packed_labels[i] & -np.int64(values[gene, i] > centre)
            n_above, n1_above = packed_counts & 0xFFFFFFFF, packed_counts >> 32
            query_above = query[gene] - centre > threshold
            joint0 += _compute_log_count(n_above - n1_above, n0, query_above, alpha, log_count)
            joint1 += _compute_log_count(n1_above, n1, query_above, alpha, log_count)
            if importances.size:
                importances[j, gene] = n_above
        scores[j, 0] = joint1 - joint0 > 1e-12  # an exact tie goes to class 0
        scores[j, 1] = 1 / (1 + np.exp(joint0 - joint1))


@jit
def _compute_log(x: float) -> float:
    """Compute log(x), from a table if `x` is a small integer."""
    if x < len(_INTEGER_LOGS) and x == int(x):
        return _INTEGER_LOGS[np.uint64(int(x))]
    return np.log(x)


@jit(inline="always")
def _compute_log_count(
    n_above: int, n: int, query_above: bool, alpha: float, log_count: np.ndarray
) -> float:
    """Compute log(s + alpha) for a class of size `n`, with `n_above` above the threshold."""
    if alpha < 1e-4 and n_above == n and not query_above:
        # Reproduce the rounding error of scikit-learn's 1 - P(above).
        log_total = np.log(n + 2 * alpha)
        return np.log(1 - np.exp(log_count[n] - log_total)) + log_total
    return log_count[np.uint64(n_above if query_above else n - n_above)]
