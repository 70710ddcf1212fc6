"""Convert scores to probabilities and calls, by rules fitted to the held-out scores."""

import numpy as np
from scipy.optimize import brentq, minimize
from scipy.special import expit, logit

from flowps import metrics
from flowps.result import Result
from flowps.study.model.baseline_hazard import BaselineHazard
from flowps.survival_models import fit_cox

#: The likelihood-ratio statistic below which the slope is 0. Cross-validated scores of noise reach
#: about 2, because each patient contributes to the scores of the others.
_MIN_EVIDENCE = 4.0
#: The fraction of Platt's (1999) label smoothing that is applied. It keeps the slope finite for
#: separable classes; the full amount shrinks too much, as held-out scores come from smaller fits.
_SMOOTHING = 0.25


def fit_calibration(result: Result, method: str) -> tuple[float, float]:
    """Return the slope and intercept of the logistic curve from score to probability.

    Samples are weighted for censoring, and so that site is independent of the outcome. The slope
    shrinks to 0 as its evidence falls to `_MIN_EVIDENCE`, and is never negative. The intercept
    makes the mean probability equal the prevalence.
    """
    y, scores = result.scores["outcome"].to_numpy(), result.scores[method].to_numpy()
    weights = result.compute_weights(result.scores)
    weights = weights / weights.sum()
    prevalence, mean = weights @ y, weights @ scores
    std = np.sqrt(weights @ (scores - mean) ** 2)
    if std < 1e-9:
        return 0.0, float(logit(prevalence))
    groups, _ = result.get_groups_and_sites(result.scores)
    z, effective_size = (scores - mean) / std, metrics.compute_effective_size(groups, weights)
    class_sizes = effective_size * np.where(y, prevalence, 1 - prevalence)
    targets = np.abs(y - _SMOOTHING / (class_sizes + 2))

    def compute_deviance(coefficients: np.ndarray) -> float:
        log_odds = np.polyval(coefficients, z)
        return 2 * weights @ (np.logaddexp(0, log_odds) - targets * log_odds)

    null_coefficients = np.array([0, logit(weights @ targets)])
    optimum = minimize(compute_deviance, null_coefficients)
    evidence = effective_size * (compute_deviance(null_coefficients) - optimum.fun)
    slope = _shrink_slope(optimum.x[0], evidence)
    bound = 50 + slope * np.abs(z).max()
    intercept = brentq(lambda x: weights @ expit(slope * z + x) - prevalence, -bound, bound)
    return float(slope / std), float(intercept - slope * mean / std)


def fit_survival_calibration(
    result: Result, method: str, time: str, *, is_confounded: bool
) -> tuple[tuple[float, float], BaselineHazard]:
    """Return the slope and intercept from score to log relative hazard, and the baseline hazard.

    The slope is that of a Cox model that is stratified by site, shrunk as in `fit_calibration`.
    It is 0 if the cohort `is_confounded`. The baseline pools the sites; `time` names its unit.
    """
    events, scores = result.scores["outcome"].to_numpy(), result.scores[method].to_numpy()
    times, (groups, sites) = (
        result.get_times(result.scores),
        result.get_groups_and_sites(result.scores),
    )
    assert times is not None
    slope, mean, std = 0.0, scores.mean(), scores.std()
    if std > 1e-9 and not is_confounded:
        # Each repeat of the cross-validation is a stratum, so no sample is compared with itself.
        repeats = result.scores.groupby("row").cumcount().to_numpy()
        fit = fit_cox(times, events, (scores - mean) / std, sites * (repeats.max() + 1) + repeats)
        coefficient, z = np.nan_to_num([fit.coefficients, fit.coefficients / fit.standard_errors])
        evidence = z[0] ** 2 * metrics.compute_effective_size(groups) / len(groups)
        slope = _shrink_slope(coefficient[0], evidence) / std
    baseline = BaselineHazard.fit(time, times, events, slope * (scores - mean), groups)
    return (float(slope), float(-slope * mean)), baseline


def _shrink_slope(slope: float, evidence: float) -> float:
    """Shrink `slope` by its chi-squared `evidence`, and clip it at 0."""
    return max(slope, 0) * (1 - (_MIN_EVIDENCE / max(evidence, _MIN_EVIDENCE)) ** 2)


def match_threshold(result: Result, method: str, sensitivity: float, specificity: float) -> float:
    """Return the threshold that calls as many held-out scores positive as these rates imply.

    The cross-validated rates average over the thresholds of all training folds. This threshold has
    the same operating point, whereas one optimised anew on all scores can lie far from it.
    """
    weights = result.compute_weights(result.scores)
    weights = weights / weights.sum()
    prevalence = weights @ result.scores["outcome"].to_numpy()
    negative_fraction = prevalence * (1 - sensitivity) + (1 - prevalence) * specificity
    levels, indices = np.unique(result.scores[method], return_inverse=True)
    candidates = np.r_[levels[0] - 1, (levels[:-1] + levels[1:]) / 2, levels[-1] + 1]
    fractions_below = np.r_[0, np.bincount(indices, weights).cumsum()]
    return float(candidates[np.abs(fractions_below - negative_fraction).argmin()])
