"""Measure how a variable relates to the outcome, which is two classes or a survival time."""

import numpy as np
import pandas as pd
from scipy.special import chdtrc, fdtrc

from flowps.cohorts import Cohort
from flowps.learners.cox import PartialLikelihood
from flowps.metrics import compute_auc
from flowps.study.dataset.confounders.batches import encode_conditions, get_residual_basis


def encode_outcome(cohort: Cohort) -> np.ndarray:
    """Return the classes or, for survival, the martingale residuals within sites."""
    if cohort.times is None:
        return cohort.y
    return PartialLikelihood(cohort.y, cohort.times, cohort.sites).compute_null_residuals()


def compute_association_p(cohort: Cohort, design: np.ndarray) -> float:
    """Test the columns of `design` against the outcome, within the cohort's sites.

    This is an F-test for two classes, and Cox's score test (the log-rank test) for survival.
    """
    if cohort.times is not None:
        likelihood = PartialLikelihood(cohort.y, cohort.times, cohort.sites)
        statistic, degrees_of_freedom = likelihood.compute_score_test(design)
        return float(chdtrc(degrees_of_freedom, statistic)) if degrees_of_freedom else 1.0
    conditions = encode_conditions(cohort)
    contrasts = get_residual_basis(design, conditions)
    outcome = get_residual_basis(cohort.y[:, None], conditions)
    added_df = contrasts.shape[1]
    residual_df = len(cohort.y) - conditions.shape[1] - added_df
    if not (added_df and outcome.size and residual_df > 0):
        return 1.0
    explained = min(float(np.sum((contrasts.T @ outcome) ** 2)), 1 - 1e-12)
    return float(fdtrc(added_df, residual_df, explained / (1 - explained) * residual_df / added_df))


def compute_level_rates(levels: np.ndarray, y: np.ndarray, times: np.ndarray | None) -> pd.Series:
    """Compute each level's fraction of positives, or its observed over expected events."""
    exposures = 1 if times is None else y - PartialLikelihood(y, times).compute_null_residuals()
    totals = pd.DataFrame({"y": y, "exposure": exposures}).groupby(levels).sum()
    return (totals["y"] / totals["exposure"]).fillna(1)  # 0 / 0 if censored before the first event


def compute_level_auc(cohort: Cohort, levels: np.ndarray) -> float:
    """Compute the in-sample AUC or C-index of the categories `levels`."""
    scores = compute_level_rates(levels, cohort.y, cohort.times).loc[levels].to_numpy()
    return compute_auc(cohort.y, scores, times=cohort.times)
