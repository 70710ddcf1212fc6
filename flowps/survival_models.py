"""Cox models, Kaplan-Meier curves and the log-rank test, from statsmodels.

Throughout, `times` holds follow-up times, and `events` is 1 for an event and 0 for censoring.
statsmodels is slow to import, so each function imports what it needs.
"""

import warnings
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import chdtrc, ndtri


class RegressionFit(NamedTuple):
    """The coefficients of a regression and their covariance matrix; NaN if the fit failed.

    `model_covariance` is the inverse information. It differs from `covariance` if that is a
    sandwich estimate.
    """

    coefficients: np.ndarray
    covariance: np.ndarray
    model_covariance: np.ndarray

    @property
    def standard_errors(self) -> np.ndarray:
        """The standard error of each coefficient."""
        return np.sqrt(np.diag(self.covariance))

    @classmethod
    def make_undefined(cls, term_count: int) -> RegressionFit:
        """Make the result of a fit that has no estimate."""
        covariance = np.full((term_count, term_count), np.nan)
        return cls(np.full(term_count, np.nan), covariance, covariance)


def validate_follow_up(times: ArrayLike, events: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    """Return `times` and `events` as float arrays, or raise ValueError if either is invalid."""
    times, events = np.asarray(times, float), np.asarray(events, float)
    if not (np.isfinite(times) & (times >= 0)).all():
        raise ValueError("Every value of times must be finite and not negative.")
    if events.shape != times.shape or not np.isin(events, (0, 1)).all():
        raise ValueError("events must hold 0 (censored) or 1 (event) for each value of times.")
    return times, events


def fit_cox(
    times: ArrayLike,
    events: ArrayLike,
    X: ArrayLike,
    strata: ArrayLike | None = None,
    groups: ArrayLike | None = None,
) -> RegressionFit:
    """Fit a proportional hazards model, with Efron's treatment of ties.

    Parameters
    ----------
    times, events : array-like of shape (n_samples,)
        The follow-up.
    X : array-like of shape (n_samples,) or (n_samples, n_terms)
        The terms, without an intercept.
    strata : array-like of shape (n_samples,), optional
        Each stratum has its own baseline hazard.
    groups : array-like of shape (n_samples,), optional
        Cluster labels, such as patients. The covariance is then the sandwich estimate. Its
        residuals use Breslow's treatment of ties.

    Returns
    -------
    RegressionFit
        Log hazard ratios. They are NaN if there is no event, or the information is singular.

    Examples
    --------
    >>> fit = fit_cox([1, 2, 3, 4, 5, 6], [1, 1, 0, 1, 1, 0], [1, 0, 1, 1, 0, 0])
    >>> fit.coefficients.round(2)
    array([1.07])
    """
    from statsmodels.duration.hazard_regression import PHReg

    times, events = validate_follow_up(times, events)
    terms = np.asarray(X, float).reshape(len(times), -1)
    undefined = RegressionFit.make_undefined(terms.shape[1])
    if not events.any():
        return undefined
    model = PHReg(times, terms, events, strata=strata, ties="efron", missing="raise")
    with warnings.catch_warnings(action="ignore"):  # separation shows in the standard errors
        try:
            # The default, Newton's method, diverges if a rare category has a strong effect.
            fit = model.fit(method="minimize", min_method="trust-exact", gtol=1e-6, disp=False)
        except ValueError:  # the information matrix is singular
            return undefined
        covariance = fit.cov_params()
        if not (np.isfinite(covariance).all() and (np.diag(covariance) > 0).all()):
            return undefined
        if groups is not None:
            # `PHReg.fit(groups=)` is NaN if a sample is censored before the first event.
            residuals = pd.DataFrame(np.nan_to_num(fit.score_residuals))
            influences = residuals.groupby(np.asarray(groups)).sum().to_numpy() @ covariance
            covariance = influences.T @ influences
    return RegressionFit(fit.params, covariance, fit.cov_params())


def estimate_kaplan_meier(times: ArrayLike, events: ArrayLike) -> pd.DataFrame:
    """Estimate the survival function, with Greenwood's 95% interval on the log scale.

    Returns
    -------
    DataFrame
        A row for time 0 and for each distinct ``time``: the ``survival`` just after it, its limits
        ``low`` and ``high``, the number ``at_risk`` just before it, and the numbers of ``events``
        and ``censored`` samples at it.

    Examples
    --------
    >>> estimate_kaplan_meier([1, 2, 3, 4], [1, 0, 1, 0])["survival"].round(3).tolist()
    [1.0, 0.75, 0.75, 0.375, 0.375]
    """
    from statsmodels.duration.survfunc import SurvfuncRight

    times, events = validate_follow_up(times, events)
    counts = pd.DataFrame({"events": events, "censored": 1 - events}).groupby(times).sum()
    counts = counts.reindex(np.union1d(times, [0.0]), fill_value=0).astype(int)
    fit = SurvfuncRight(times, events)
    step_indices = np.searchsorted(fit.surv_times, counts.index, side="right")
    survival = np.r_[1.0, fit.surv_prob][step_indices]
    standard_errors = np.r_[0.0, fit.surv_prob_se][step_indices]
    factor = np.exp(ndtri(0.975) * standard_errors / np.where(survival > 0, survival, np.nan))
    curve = counts.assign(
        survival=survival,
        low=survival / factor,
        high=np.minimum(survival * factor, 1),
        at_risk=counts.sum(axis=1).iloc[::-1].cumsum(),
    ).reset_index(names="time")
    return curve[["time", "survival", "low", "high", "at_risk", "events", "censored"]]


def count_at_risk(curve: pd.DataFrame, times: ArrayLike) -> np.ndarray:
    """Count the samples at risk at `times`, given a table from `estimate_kaplan_meier`.

    >>> count_at_risk(estimate_kaplan_meier([1, 2, 3], [1, 0, 1]), [0, 2, 2.5, 9]).tolist()
    [3, 2, 1, 0]
    """
    return np.r_[curve["at_risk"], 0][np.searchsorted(curve["time"], times)]


def compute_log_rank(
    times: ArrayLike, events: ArrayLike, labels: ArrayLike, strata: ArrayLike | None = None
) -> tuple[float, float]:
    """Test whether survival differs between the `labels`, within `strata`.

    Returns
    -------
    statistic, p : float
        The chi-squared statistic and its p-value; NaN if no event compares two labels.
    """
    from statsmodels.duration.survfunc import survdiff

    times, events = validate_follow_up(times, events)
    if (label_count := len(np.unique(labels))) < 2:
        return np.nan, np.nan
    try:
        statistic = float(survdiff(times, events, labels, strata=strata)[0])
    except np.linalg.LinAlgError:
        return np.nan, np.nan
    return statistic, float(chdtrc(label_count - 1, statistic))
