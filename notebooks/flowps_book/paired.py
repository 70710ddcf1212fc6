"""Paired comparisons across cohorts."""

import numpy as np
import pandas as pd
from scipy.stats import ttest_1samp
from statsmodels.stats.multitest import multipletests

from flowps.formatting import format_interval
from flowps.metrics import compute_mean_interval

INTERVAL_COLUMNS = ["difference", "difference low", "difference high"]


def compute_paired_tests(
    differences: pd.DataFrame, *, level: float = 0.95, holm: bool = True
) -> pd.DataFrame:
    """Test whether the mean of each column of `differences` is 0, ignoring missing values.

    Parameters
    ----------
    differences : DataFrame
        A row for each cohort, and a column for each comparison.
    level : float, default=0.95
        The confidence level of the t intervals.
    holm : bool, default=True
        Adjust the p-values for the number of columns, by Holm's method.

    Returns
    -------
    DataFrame
        The `INTERVAL_COLUMNS` and ``p`` of each comparison. ``p`` is NaN for a constant column.
    """
    intervals = [
        compute_mean_interval(column.dropna().to_numpy(), level=level)
        for _, column in differences.items()
    ]
    tests = pd.DataFrame(intervals, differences.columns, INTERVAL_COLUMNS).assign(p=np.nan)
    if (varies := (differences.std() > 1e-12).to_numpy()).any():
        p = ttest_1samp(differences.loc[:, varies], 0, nan_policy="omit").pvalue
        tests.loc[varies, "p"] = multipletests(p, method="holm")[1] if holm else p
    return tests


def format_difference(test: pd.Series) -> str:
    """Format a row of `compute_paired_tests`, with its confidence interval if it has one.

    >>> format_difference(pd.Series([0.01, -0.0001, 0.02], INTERVAL_COLUMNS))
    '+0.010 (-0.0001 to +0.020)'
    """
    return format_interval(*test[INTERVAL_COLUMNS].astype(float), digits=3, signed=True)


def describe_effect(test: pd.Series) -> str:
    """Interpret the confidence interval of `test`, rounded to three decimals.

    >>> describe_effect(pd.Series([0.01, 0.0001, 0.02], INTERVAL_COLUMNS))
    'no clear difference'
    """
    _, low, high = test[INTERVAL_COLUMNS].astype(float).round(3)
    if pd.isna(low):
        return "too few cohorts to tell"
    if low > 0:
        return "a clear gain"
    return "a clear loss" if high < 0 else "no clear difference"
