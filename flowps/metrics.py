"""Accuracy metrics: the AUC, thresholds, rates, and their 95% confidence intervals.

Throughout, `groups` holds each sample's patient index and `sites` its site index, both from 0.
With follow-up `times`, `y` is the event indicator, and each AUC is Harrell's C-index. The AUC is
the special case in which all times are equal.
"""

from collections.abc import Iterator

import numpy as np
from scipy.optimize import brentq
from scipy.special import ndtri, stdtrit

#: The relative costs B of a false positive against a false negative (section 4.4).
BALANCES = (0.1, 0.25, 1.0, 4.0, 10.0)
METHODS = ("plain", "flowps")
#: Half the width of a 95% normal interval, in standard errors.
Z_95 = float(ndtri(0.975))

#: An estimate, and the two ends of its 95% interval.
Interval = tuple[float, float, float]


def _partition_pairs(
    y: np.ndarray, strata: np.ndarray, times: np.ndarray | None
) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
    """Yield (cases, controls, blocks); each case is comparable with the controls of its block.

    A case is an event, and its controls are the samples of its stratum that outlive it. A sample
    that is censored at the time of an event outlives it, and simultaneous events are not
    comparable. Each comparable pair occurs once, at the highest bit in which the ranks of its
    times differ, so there are O(log n) items.
    """
    if times is None:
        yield y == 1, y == 0, strata
        return
    time_ranks = np.unique(2 * _rank_values(times) + (y == 0), return_inverse=True)[1]
    for bit in range(int(time_ranks.max(initial=0)).bit_length()):
        is_later = (time_ranks >> bit) % 2 == 1
        yield (y == 1) & ~is_later, is_later, strata * len(y) + (time_ranks >> (bit + 1))


def _rank_values(values: np.ndarray) -> np.ndarray:
    """Count the values below each value."""
    return np.sort(values).searchsorted(values)


def _count_wins(
    keys: np.ndarray, other_keys: np.ndarray, block_size: int
) -> tuple[np.ndarray, np.ndarray]:
    """Count the `other_keys` in each key's block: those below it, with a tie as 0.5, and all."""
    others, block_starts = np.sort(other_keys), keys - keys % block_size
    starts = others.searchsorted(block_starts)
    wins = (others.searchsorted(keys) + others.searchsorted(keys, "right")) / 2 - starts
    return wins, others.searchsorted(block_starts + block_size) - starts


def _count_pairs(
    y: np.ndarray,
    scores: np.ndarray,
    strata: np.ndarray | None,
    times: np.ndarray | None,
    *,
    as_control: bool = False,
) -> np.ndarray:
    """Count each sample's concordant and comparable pairs within `strata`, as (2, n_samples).

    The pairs are those in which the sample is the case or, with `as_control`, the control.
    """
    n, ranks = len(y), _rank_values(-scores.astype(float) if as_control else scores)
    strata = np.zeros(n, np.int64) if strata is None else np.asarray(strata, np.int64)
    counts = np.zeros((2, n))
    for cases, controls, blocks in _partition_pairs(y, strata, times):
        rows, other_rows = (controls, cases) if as_control else (cases, controls)
        keys = blocks * n + ranks
        counts[:, rows] += _count_wins(keys[rows], keys[other_rows], n)
    return counts


def compute_auc(
    y: np.ndarray,
    scores: np.ndarray,
    sites: np.ndarray | None = None,
    times: np.ndarray | None = None,
) -> float:
    """Compute the AUC or, with `times`, Harrell's C-index, over pairs from the same site.

    Ties are treated as in R's ``survival::concordance``. The result is NaN if a score is missing,
    or no pair is comparable.

    >>> y, scores = np.array([0, 1, 0, 1]), np.array([1, 2, 3, 4])
    >>> compute_auc(y, scores), compute_auc(y, scores, sites=np.array([0, 0, 1, 1]))
    (0.75, 1.0)
    >>> compute_auc(y, scores, times=np.array([9, 5, 2, 1]))
    1.0
    """
    wins, pair_count = _count_pairs(np.asarray(y), np.asarray(scores), sites, times).sum(axis=1)
    return float(wins / pair_count) if pair_count and not np.isnan(scores).any() else np.nan


def compute_row_aucs(
    y: np.ndarray,
    scores: np.ndarray,
    sites: np.ndarray | None = None,
    times: np.ndarray | None = None,
) -> np.ndarray:
    """Apply `compute_auc` to each row of `scores`, in one pass.

    `scores` has shape (n_rows, n_samples), to which the other arrays are broadcast.
    """

    def flatten_rows(values: np.ndarray) -> np.ndarray:
        return np.broadcast_to(values, scores.shape).ravel()

    strata = np.arange(len(scores))[:, None] + (0 if sites is None else len(scores) * sites)
    flat_times = None if times is None else flatten_rows(times)
    counts = _count_pairs(flatten_rows(y), scores.ravel(), flatten_rows(strata), flat_times)
    wins, pair_counts = counts.reshape(2, *scores.shape).sum(axis=2)
    is_defined = (pair_counts > 0) & ~np.isnan(scores).any(axis=1)
    return np.divide(wins, pair_counts, out=np.full(len(scores), np.nan), where=is_defined)


def compute_jackknife_aucs(
    y: np.ndarray,
    scores: np.ndarray,
    groups: np.ndarray | None = None,
    sites: np.ndarray | None = None,
    times: np.ndarray | None = None,
) -> np.ndarray:
    """Compute a jackknife pseudo-value of the AUC for each patient.

    Their mean is the AUC, and their standard error estimates that of the AUC.
    """
    patients = np.arange(len(y)) if groups is None else np.unique(groups, return_inverse=True)[1]
    n, full_auc = patients.max() + 1, compute_auc(y, scores, sites, times)
    as_case = _count_pairs(y, scores, sites, times)
    removed = as_case + _count_pairs(y, scores, sites, times, as_control=True)
    if n < len(y):  # a pair of one patient's samples was counted twice
        removed -= _count_pairs(y, scores, patients + (0 if sites is None else n * sites), times)
    wins, counts = as_case.sum(axis=1)[:, None] - [np.bincount(patients, row) for row in removed]
    left_out = np.divide(wins, counts, out=np.full(n, full_auc), where=counts > 0)
    return full_auc + (n - 1) * (left_out.mean() - left_out)


def compute_mean_interval(
    values: np.ndarray, overlap: float = 0.0, level: float = 0.95
) -> Interval:
    """Compute the mean of the non-NaN `values`, with its two-sided t interval.

    For the folds of a cross-validation, whose training sets overlap, `overlap` is the ratio of
    test to training size: the correction of Nadeau and Bengio (2003).
    """
    values = np.asarray(values, float)
    values = values[~np.isnan(values)]
    if len(values) < 2:
        return (float(values[0]) if len(values) else np.nan), np.nan, np.nan
    standard_error = np.sqrt(values.var(ddof=1) * (1 / len(values) + overlap))
    half_width = stdtrit(len(values) - 1, (1 + level) / 2) * standard_error
    mean = float(values.mean())
    return mean, float(mean - half_width), float(mean + half_width)


def compute_effective_size(groups: np.ndarray, weights: np.ndarray | None = None) -> float:
    """Compute Kish's effective sample size, with a patient's samples fully correlated."""
    sizes = np.bincount(np.unique(groups, return_inverse=True)[1], weights)
    return float(sizes.sum() ** 2 / (sizes**2).sum()) if sizes.any() else 0.0


def compute_class_sizes(
    y: np.ndarray,
    groups: np.ndarray | None = None,
    sites: np.ndarray | None = None,
    times: np.ndarray | None = None,
) -> np.ndarray:
    """Compute the effective sample sizes as (site, class), for the sites with both classes.

    With `times`, the sizes are those of one site with equal classes, whose AUC has the same
    variance under the null hypothesis as the C-index.
    """
    groups = np.arange(len(y)) if groups is None else groups
    if times is not None:
        ratio = 12 * compute_null_variance(y, groups, sites, times)  # = (2 m + 1) / m² for size m
        return (
            np.empty((0, 2))
            if np.isnan(ratio)
            else np.full((1, 2), (1 + np.sqrt(1 + ratio)) / ratio)
        )
    sites = np.zeros(len(y), int) if sites is None else sites
    sizes = np.array(
        [
            [compute_effective_size(groups[(sites == site) & (y == label)]) for label in (0, 1)]
            for site in np.unique(sites)
        ]
    )
    return sizes[sizes.all(axis=1)]


def compute_null_variance(
    y: np.ndarray, groups: np.ndarray, sites: np.ndarray | None, times: np.ndarray | None
) -> float:
    """Compute the variance of the AUC over permutations of the scores; NaN without a pair.

    It is (Σ d² + P) / (12 P²), where P is the number of comparable pairs, and d is a patient's
    number of pairs as the case less that as the control.
    """
    as_case, as_control = (
        _count_pairs(y, y, sites, times, as_control=role)[1] for role in (False, True)
    )
    if not (pair_count := as_case.sum()):
        return np.nan
    imbalances = np.bincount(np.unique(groups, return_inverse=True)[1], as_case - as_control)
    samples_per_patient = len(y) / compute_effective_size(groups)
    return (imbalances @ imbalances + pair_count * samples_per_patient**2) / (12 * pair_count**2)


def widen_auc_interval(interval: Interval, sizes: np.ndarray, inflation: float = 1.0) -> Interval:
    """Widen an AUC's `interval` to at least Newcombe's (2006) score interval.

    A variance that is estimated from few patients can be too small, and is 0 at an AUC of 1.
    `sizes` holds the effective sample sizes as (site, class); `inflation` multiplies the variance.
    """
    estimate, low, high = interval
    if np.isnan(estimate):
        return interval
    pairs, mean_size = sizes.prod(axis=1), sizes.mean(axis=1)

    def compute_excess(true_auc: float) -> float:
        shape = 1 + (mean_size - 1) * ((1 - true_auc) / (2 - true_auc) + true_auc / (1 + true_auc))
        variance = true_auc * (1 - true_auc) * (pairs * shape).sum() / pairs.sum() ** 2
        return abs(true_auc - estimate) - Z_95 * np.sqrt(inflation * variance)

    interior = float(np.clip(estimate, 1e-9, 1 - 1e-9))
    low = np.fmin(low, brentq(compute_excess, 0, interior))
    high = np.fmax(high, brentq(compute_excess, interior, 1))
    return estimate, float(max(low, 0)), float(min(high, 1))


def widen_difference_interval(interval: Interval, sizes: np.ndarray) -> Interval:
    """Widen the `interval` of an AUC difference to at least one patient's effect on an AUC."""
    estimate, low, high = interval
    if np.isnan(estimate):
        return interval
    patient_effect = sizes.max() / sizes.prod(axis=1).sum()
    low, high = np.fmin(low, estimate - patient_effect), np.fmax(high, estimate + patient_effect)
    return estimate, float(max(low, -1)), float(min(high, 1))


def compute_auc_interval(
    y: np.ndarray,
    scores: np.ndarray,
    groups: np.ndarray | None = None,
    sites: np.ndarray | None = None,
    times: np.ndarray | None = None,
) -> Interval:
    """Compute the AUC of scores that are independent of `y`, with a jackknife interval."""
    _, low, high = compute_mean_interval(compute_jackknife_aucs(y, scores, groups, sites, times))
    sizes = compute_class_sizes(y, groups, sites, times)
    return widen_auc_interval((compute_auc(y, scores, sites, times), low, high), sizes)


def compute_site_weights(
    y: np.ndarray, sites: np.ndarray | None, weights: np.ndarray | None = None
) -> np.ndarray:
    """Compute sample weights under which every site has the cohort's class proportions.

    The site is then independent of the outcome. A site with one class gets weight 0, unless all
    sites have one class. Censoring `weights` are applied first, and each class keeps its total.
    """
    weights = np.ones(len(y)) if weights is None else weights
    if sites is None:
        return weights
    sizes = np.bincount(2 * sites + y, weights, minlength=2 * sites.max() + 2).reshape(-1, 2)
    totals = sizes.sum(axis=1)
    overlap = sizes.prod(axis=1) / np.where(totals > 0, totals, 1)
    if not overlap.any():
        return weights
    target_sizes = overlap[sites] / overlap.sum() * sizes.sum(axis=0)[y]
    return target_sizes / np.where(sizes > 0, sizes, 1)[sites, y] * weights


def compute_rate_interval(
    hits: np.ndarray, groups: np.ndarray | None = None, weights: np.ndarray | None = None
) -> Interval:
    """Compute the weighted mean of `hits`, with Wilson's interval on the effective sample size."""
    weights = np.ones(len(hits)) if weights is None else weights
    if not weights.any():
        return np.nan, np.nan, np.nan
    rate = float(np.average(hits, weights=weights))
    n = compute_effective_size(np.arange(len(hits)) if groups is None else groups, weights)
    centre = (n * rate + Z_95**2 / 2) / (n + Z_95**2)
    half_width = Z_95 * np.sqrt(n * rate * (1 - rate) + Z_95**2 / 4) / (n + Z_95**2)
    return rate, float(max(centre - half_width, 0)), float(min(centre + half_width, 1))


def compute_rates(
    y: np.ndarray,
    calls: np.ndarray,
    groups: np.ndarray | None = None,
    sites: np.ndarray | None = None,
    weights: np.ndarray | None = None,
) -> tuple[Interval, Interval]:
    """Compute the sensitivity and specificity of fixed calls, stratified by site.

    Parameters
    ----------
    y : ndarray of shape (n_samples,)
        Outcomes, 0 or 1.
    calls : ndarray of shape (n_samples,)
        Predicted classes, 0 or 1. A sample with NaN has no call and is excluded.
    groups, sites : ndarray of shape (n_samples,), optional
        The patient and site index of each sample.
    weights : ndarray of shape (n_samples,), optional
        Inverse probabilities of censoring.

    Returns
    -------
    sensitivity, specificity : tuple of float
        The estimate and its 95% Wilson interval; NaN if the class has no call.

    Examples
    --------
    >>> sensitivity, specificity = compute_rates(np.array([0, 0, 1, 1]), np.array([0, 1, 1, 1]))
    >>> sensitivity[0], specificity[0]
    (1.0, 0.5)
    """
    has_call = ~np.isnan(calls)
    groups = np.arange(len(y)) if groups is None else groups
    weights = compute_site_weights(y, sites, has_call * (1.0 if weights is None else weights))
    sensitivity, (false_positive_rate, low, high) = (
        compute_rate_interval(calls[mask] == 1, groups[mask], weights[mask])
        for mask in (y == 1, y == 0)
    )
    return sensitivity, (1 - false_positive_rate, 1 - high, 1 - low)


def find_optimal_threshold(
    y: np.ndarray,
    scores: np.ndarray,
    balance: float | None = None,
    weights: np.ndarray | None = None,
) -> float:
    """Find the τ that minimises B·FP + FN when scores above τ are called 1.

    Of equally good thresholds, the middle one is returned. If the `balance` B is None, the two
    classes have equal total weight.

    >>> find_optimal_threshold(np.array([0, 0, 1, 1]), np.array([0.1, 0.25, 0.75, 0.9]))
    0.5
    """
    positives, negatives = (
        indicator if weights is None else indicator * weights for indicator in (y, 1 - y)
    )
    if balance is None:
        balance = positives.sum() / (negatives.sum() or 1)
    levels, level_indices = np.unique(scores, return_inverse=True)
    candidates = np.r_[levels[0] - 1, (levels[:-1] + levels[1:]) / 2, levels[-1] + 1]
    false_negatives = np.r_[0, np.bincount(level_indices, positives).cumsum()]
    false_positives = negatives.sum() - np.r_[0, np.bincount(level_indices, negatives).cumsum()]
    cost = balance * false_positives + false_negatives
    best = candidates[cost <= cost.min() + 1e-9]
    return float(best[len(best) // 2])
