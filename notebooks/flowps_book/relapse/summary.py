"""Summarise the results of the relapse chapters."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from flowps.cohorts import Cohort
from flowps.result import Result, stack_tables


def compute_all_positive_f1(prevalence: pd.Series) -> pd.Series:
    """Compute the F1 of predicting relapse for every patient."""
    return 2 * prevalence / (1 + prevalence)


def get_selection_frequencies(selector: Any, cohort: Cohort) -> pd.Series:
    """Get each gene's selection frequency from a fitted `StabilitySelector`, in order of rank."""
    frequencies = pd.Series(selector.frequencies_, cohort.expression.columns, name="frequency")
    return frequencies.iloc[np.argsort(selector.ranking_)].rename_axis("gene")


def list_absolute_correlations(correlations: pd.DataFrame) -> np.ndarray:
    """List the absolute correlation of each pair of genes once."""
    return np.abs(correlations.to_numpy()[np.triu_indices(len(correlations), 1)])


def summarise_leakage(tables: dict[str, pd.DataFrame]) -> pd.DataFrame:
    """Return each cohort's metrics on its real outcomes, and their mean over the permutations."""
    rows = stack_tables(tables, "Data")
    rows["Outcomes"] = np.where(rows["permutation"], "permuted", "real")
    columns = ["before_f1", "before_auc", "inside_f1", "inside_auc"]
    return rows.groupby(["Data", "Outcomes"], sort=False)[columns].mean()


def summarise_splits(tables: dict[str, pd.DataFrame]) -> pd.DataFrame:
    """Compare the validation and test metrics over repeated splits, as the thesis's Table 8.3."""
    rows = {}
    for name, splits in tables.items():
        for metric in ("f1", "auc"):
            validation, test = splits[f"validation_{metric}"], splits[f"test_{metric}"]
            rows[name, metric.upper()] = {
                "Splits": len(splits),
                "Mean validation": validation.mean(),
                "Mean test": test.mean(),
                "Lowest test": test.min(),
                "Highest test": test.max(),
                "Mean error": (validation - test).abs().mean(),
                "Correlation": validation.corr(test),
            }
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis(["Data", "Metric"])


def compare_aucs(results: Mapping[str, Result], comparators: Mapping[str, str]) -> pd.DataFrame:
    """Compute each model's AUC and its paired differences, with 95% confidence intervals.

    Parameters
    ----------
    results : mapping of str to Result
        A result with FloWPS scores gives two models, "X" and "X, FloWPS".
    comparators : mapping of str to str
        For each ``quantity``, the model to subtract. A model that is not in `results` is skipped.

    Returns
    -------
    DataFrame
        A row per ``model`` and ``quantity``, which is ``auc``, a key of `comparators`, or ``plain``
        for "X, FloWPS" minus "X".
    """
    models = {}
    for name, result in results.items():
        models[name] = result, "plain"
        if result.scores["flowps"].notna().any():
            models[f"{name}, FloWPS"] = result, "flowps"
    rows = []
    for name, (result, method) in models.items():
        rows.append((name, "auc", *result.interval(method)))
        all_comparators = {**comparators, "plain": name.removesuffix(", FloWPS")}
        for quantity, comparator in sorted(all_comparators.items()):
            if comparator in models and comparator != name:
                rows.append((name, quantity, *result.interval(method, models[comparator])))
    return pd.DataFrame(rows, columns=["model", "quantity", "value", "low", "high"])
