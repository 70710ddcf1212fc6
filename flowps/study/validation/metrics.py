"""Measure the discrimination, calibration and net benefit of fixed predictions.

Each public function takes a table of samples with an ``outcome``, a ``score``, a ``probability``,
a ``call`` (0, 1 or NaN), a censoring ``weight``, and the index of their ``group`` and ``site``.
Confidence intervals count each group once. With a ``time``, the outcome is the event indicator;
only `compute_discrimination` takes such a table.
"""

import warnings

import numpy as np
import pandas as pd
from scipy.special import logit

from flowps import metrics
from flowps.metrics import Interval

_UNDEFINED = (np.nan, np.nan, np.nan)


def compute_discrimination(samples: pd.DataFrame, metric: str) -> dict[str, Interval]:
    """Compute the AUC or C-index of each score, by its name in the summary, after the `metric`."""
    y, groups, sites = (samples[name].to_numpy() for name in ("outcome", "group", "site"))
    times = samples["time"].to_numpy() if "time" in samples else None
    columns = {metric: "score", f"{metric}_plain": "plain", f"{metric}_flowps": "flowps"}
    return {
        name: metrics.compute_auc_interval(y, samples[column].to_numpy(), groups, sites, times)
        for name, column in columns.items()
    }


def compute_measures(
    samples: pd.DataFrame, training_prevalence: float | None
) -> dict[str, Interval]:
    """Compute the measures of the probabilities and calls, with 95% confidence intervals.

    The null Brier score is that of `training_prevalence` or, if it is None, of the weighted
    prevalence of `samples`, which is their Kaplan-Meier risk.
    """
    y, probability, groups, sites, calls, weights = (
        samples[name].to_numpy()
        for name in ("outcome", "probability", "group", "site", "call", "weight")
    )

    def compute_predictive_value(label: int) -> Interval:
        mask = calls == label
        return metrics.compute_rate_interval(y[mask] == label, groups[mask], weights[mask])

    log_odds = logit(probability.clip(1e-12, 1 - 1e-12))
    sensitivity, specificity = metrics.compute_rates(y, calls, groups, sites, weights)
    prevalence = metrics.compute_rate_interval(y, groups, weights)
    null_name, null_risk = "brier_of_prevalence", training_prevalence
    if null_risk is None:
        null_name, null_risk = "brier_of_kaplan_meier", prevalence[0]
    return {
        "brier": _compute_mean((probability - y) ** 2, groups, weights),
        null_name: _compute_mean((null_risk - y) ** 2, groups, weights),
        "calibration_slope": _fit_calibration_slope(samples, log_odds),
        "calibration_intercept": _fit_coefficient(samples, np.ones((len(y), 1)), log_odds),
        "sensitivity": sensitivity,
        "specificity": specificity,
        "ppv": compute_predictive_value(1),
        "npv": compute_predictive_value(0),
        "prevalence": prevalence,
    }


def compute_calibration_curve(samples: pd.DataFrame) -> pd.DataFrame:
    """Compute the ``predicted`` and ``observed`` fraction of positives in 3 to 10 quantile bins."""
    bin_count = np.clip(len(samples) // 30, 3, 10)
    bins = np.ceil(samples["probability"].rank(pct=True, method="max") * bin_count - 1e-9)
    rows = []
    for _, members in samples.groupby(bins):
        y, groups, weights = (members[name].to_numpy() for name in ("outcome", "group", "weight"))
        predicted = np.average(members["probability"], weights=weights)
        rows.append((predicted, *metrics.compute_rate_interval(y, groups, weights), len(members)))
    return pd.DataFrame(rows, columns=["predicted", "observed", "low", "high", "samples"])


def compute_decision_curve(samples: pd.DataFrame) -> pd.DataFrame:
    """Compute the net benefit of treating by the ``model``, ``all`` or ``none`` (Vickers, 2006)."""
    y, thresholds = samples["outcome"].to_numpy(), np.arange(1, 100) / 100
    weights = (samples["weight"] / samples["weight"].sum()).to_numpy()
    gains = np.where(y, 1, -(thresholds / (1 - thresholds))[:, None])
    is_treated = samples["probability"].to_numpy() >= thresholds[:, None]
    benefits = {"model": (gains * is_treated) @ weights, "all": gains @ weights, "none": 0.0}
    return pd.DataFrame({"threshold": thresholds, **benefits})


def _compute_mean(errors: np.ndarray, groups: np.ndarray, weights: np.ndarray) -> Interval:
    """Compute the weighted mean of `errors` in [0, 1], with a cluster-robust t interval."""
    mean = np.average(errors, weights=weights)
    influences = pd.Series((errors - mean) * weights / weights.sum()).groupby(groups).sum()
    value, low, high = metrics.compute_mean_interval(mean + influences * len(influences))
    return value, max(low, 0), min(high, 1)


def _fit_calibration_slope(samples: pd.DataFrame, log_odds: np.ndarray) -> Interval:
    """Fit the slope with an intercept per site. Sites with only one class are excluded."""
    mask = (samples.groupby("site")["outcome"].transform("nunique") == 2).to_numpy()
    if not mask.any() or np.ptp(log_odds[mask]) < 1e-9:
        return _UNDEFINED
    site_indicators = pd.get_dummies(samples["site"][mask], dtype=float)
    return _fit_coefficient(samples[mask], np.column_stack([log_odds[mask], site_indicators]))


def _fit_coefficient(
    samples: pd.DataFrame, design: np.ndarray, offset: np.ndarray | None = None
) -> Interval:
    """Fit a logistic regression and return its first coefficient; NaN under perfect separation."""
    from statsmodels.genmod.families import Binomial  # slow to import
    from statsmodels.genmod.generalized_linear_model import GLM

    y, groups, weights = (samples[name].to_numpy() for name in ("outcome", "group", "weight"))
    design_effect = len(y) / metrics.compute_effective_size(groups, weights)
    with warnings.catch_warnings(action="ignore"):
        regression = GLM(y, design, Binomial(), offset, var_weights=weights / weights.mean())
        fitted = regression.fit(scale=design_effect)
        if not fitted.converged or fitted.deviance < 1e-4:
            return _UNDEFINED
    return fitted.params[0], *fitted.conf_int()[0]
