"""Accuracy within the values of a clinical column, with a test of heterogeneity."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pandas as pd
from scipy.optimize import minimize_scalar
from scipy.special import chdtrc

from flowps import metrics
from flowps.cohorts.reader.columns import (
    mask_sentinels,
    parse_categories,
    parse_numbers,
    read_categories,
)
from flowps.errors import InputError
from flowps.formatting import format_interval, format_p_value
from flowps.metrics import Z_95, Interval
from flowps.notes import Note, list_names
from flowps.study.analyses.endpoint import Endpoint
from flowps.study.analyses.scores import HeldOutScores

MISSING, OTHER = "(missing)", "(other)"
#: A column with more values is split at its median, or has its rarest categories merged.
_MAX_VALUE_COUNT = 10
_MIN_CLASS_SIZE = 5
_UNDEFINED = np.nan, np.nan, np.nan
_MEASURE_NAMES = {
    "auc": "AUC",
    "c_index": "C-index",
    "sensitivity": "sensitivity",
    "specificity": "specificity",
}


def read_subgroups(
    requested: Sequence[str], samples: pd.DataFrame, covariates: pd.DataFrame, notes: list[Note]
) -> dict[str, pd.Categorical]:
    """Label the subgroups of the `requested` columns, and of the categorical `covariates`."""
    subgroups = {}
    for name in requested:
        labels = read_categories(samples, name, "--subgroup")
        subgroup = subgroups[str(labels.name)] = _label_subgroups(labels, notes)
        if len(subgroup.categories.difference([MISSING])) < 2:
            raise InputError(
                f"--subgroup: {labels.name!r} does not divide the patients. It has "
                f"{labels.nunique():,} distinct values in {len(labels):,} samples."
            )
    for name, column in covariates.items():
        if name not in subgroups and (column.dtype != float or column.nunique() == 2):
            subgroups[str(name)] = _label_subgroups(parse_categories(column), notes)
    return subgroups


def _label_subgroups(labels: pd.Series, notes: list[Note]) -> pd.Categorical:
    counts, numbers = labels.value_counts(), parse_numbers(labels)
    is_numeric = numbers.count() == labels.count()
    order = list(labels.iloc[numbers.to_numpy().argsort()]) if is_numeric else sorted(counts.index)
    if len(counts) > _MAX_VALUE_COUNT and is_numeric:
        numbers = mask_sentinels(numbers, notes)
        cutoff = min(numbers.median(), numbers[numbers < numbers.max()].max())
        order = [f"≤ {cutoff:g}", f"> {cutoff:g}"]
        labels = (numbers > cutoff).map(dict(zip((False, True), order, strict=True)))
        labels = labels.where(numbers.notna())
        notes.append(Note("subgroup_split", t"{numbers.name!r} was split at its median."))
    elif len(counts) > _MAX_VALUE_COUNT:
        frequent = counts[counts >= _MIN_CLASS_SIZE].index[: _MAX_VALUE_COUNT - 1]
        labels = labels.mask(labels.notna() & ~labels.isin(frequent), OTHER)
        message = t"{len(counts) - len(frequent):,} rare values of {labels.name!r} were merged."
        notes.append(Note("subgroups_merged", message))
    categories = pd.Series([*order, OTHER, MISSING]).dropna().unique()
    return pd.Categorical(labels.fillna(MISSING), categories).remove_unused_categories()


def tabulate_subgroups(
    subgroups: Mapping[str, pd.Categorical],
    outcome: Endpoint,
    weights: np.ndarray,
    scores: Mapping[str, HeldOutScores],
) -> pd.DataFrame:
    """Return a row for each column, learner and value. `weights` are the censoring weights."""
    rows = []
    for column, labels in subgroups.items():
        members = {value: outcome.take(labels == value) for value in labels.categories}
        for learner, learner_scores in scores.items():
            keys = {"column": column, "learner": learner}
            rows += [
                keys | row for row in _compare_subgroups(members, outcome, weights, learner_scores)
            ]
    table = pd.DataFrame(rows)
    if rows:
        table.insert(1, "value", table.pop("value"))
    return table


def _compare_subgroups(
    members: Mapping[str, Endpoint], outcome: Endpoint, weights: np.ndarray, scores: HeldOutScores
) -> Iterator[dict]:
    """Yield each subgroup's measures, with each measure's test of heterogeneity.

    The variance that cross-validation adds is common to all subgroups, so it widens their
    intervals but cancels in the test.
    """
    rates = {
        value: _estimate_rates(subgroup, weights, scores) for value, subgroup in members.items()
    }
    discrimination = "auc" if outcome.times is None else "c_index"
    tested = [
        {discrimination: _estimate_discrimination(members[value], scores, 1.0), **rates[value]}
        for value in members
        if value != MISSING
    ]
    for value, subgroup in members.items():
        inflation = scores.compute_inflation(subgroup, outcome)
        intervals = {discrimination: _estimate_discrimination(subgroup, scores, inflation)}
        count_column = "positives" if outcome.times is None else "events"
        row = {"value": value, "patients": subgroup.count_patients()}
        row[count_column] = subgroup.count_patients(subgroup.y == 1)
        for name, (estimate, low, high) in (intervals | rates[value]).items():
            row |= {name: estimate, f"{name}_low": low, f"{name}_high": high}
            row[f"{name}_heterogeneity_p"] = compute_heterogeneity_p([t[name] for t in tested])
        yield row


def _has_enough_patients(subgroup: Endpoint, label: int) -> bool:
    return subgroup.count_patients(subgroup.y == label) >= _MIN_CLASS_SIZE


def _estimate_discrimination(
    subgroup: Endpoint, scores: HeldOutScores, inflation: float
) -> Interval:
    labels = (0, 1) if subgroup.times is None else (1,)
    if not all(_has_enough_patients(subgroup, label) for label in labels):
        return _UNDEFINED
    return scores.estimate_discrimination(subgroup, inflation)


def _estimate_rates(
    subgroup: Endpoint, weights: np.ndarray, scores: HeldOutScores
) -> dict[str, Interval]:
    """Estimate the sensitivity and the specificity, which a survival outcome does not have."""
    if subgroup.times is not None:
        return {}
    rates: dict[str, Interval] = {"sensitivity": _UNDEFINED, "specificity": _UNDEFINED}
    if scores.calls is not None:
        columns = subgroup.y, subgroup.groups, subgroup.sites, weights[subgroup.rows]
        y, groups, sites, weights = (np.tile(column, len(scores.calls)) for column in columns)
        calls = scores.calls[:, subgroup.rows].ravel()
        intervals = metrics.compute_rates(y, calls, groups, sites, weights)
        for name, label, interval in zip(list(rates), (1, 0), intervals, strict=True):
            rates[name] = interval if _has_enough_patients(subgroup, label) else _UNDEFINED
    return rates


def compute_heterogeneity_p(intervals: Sequence[Interval]) -> float:
    """Test whether independent proportions or AUCs are equal, by Cochran's Q.

    Their intervals are asymmetric, so each standard error is taken from the limit on the side of
    the common value. Undefined intervals are ignored, and fewer than two give NaN.

    >>> round(compute_heterogeneity_p([(0.4, 0.3, 0.5), (0.6, 0.5, 0.7)]), 4)
    0.0056
    """
    table = np.array(intervals).reshape(-1, 3)
    estimates, lows, highs = table[~np.isnan(table).any(axis=1)].T
    if len(estimates) < 2:
        return np.nan

    def compute_q(common_value: float) -> float:
        margins = np.where(common_value < estimates, estimates - lows, highs - estimates)
        return float(((Z_95 * (estimates - common_value) / np.maximum(margins, 1e-9)) ** 2).sum())

    if not np.ptp(estimates):
        return 1.0
    q = minimize_scalar(compute_q, bounds=(estimates.min(), estimates.max())).fun
    return float(chdtrc(len(estimates) - 1, q))


def describe_subgroups(subgroups: pd.DataFrame) -> Iterator[Note]:
    """Yield a sentence on each clear difference for the first learner, or one that there is none.

    A difference is clear if its p-value is below 0.05 after Bonferroni's correction.
    """
    rows = subgroups[subgroups["learner"] == subgroups["learner"].iloc[0]]
    rows = rows[rows["value"] != MISSING]
    p_values = {
        (column, measure): p
        for column, table in rows.groupby("column", sort=False)
        for measure in _MEASURE_NAMES
        if measure in table and not np.isnan(p := table[f"{measure}_heterogeneity_p"].iloc[0])
    }
    clear = {key: p * len(p_values) for key, p in p_values.items() if p * len(p_values) < 0.05}
    for (column, measure), p in clear.items():
        table = rows[rows["column"] == column].set_index("value")
        lowest, highest = table[measure].idxmin(), table[measure].idxmax()
        low, high = (format_interval(table.at[value, measure]) for value in (lowest, highest))
        yield Note(
            "subgroups_differ",
            t"The {_MEASURE_NAMES[measure]} differs by {column!r}: from {low} in {lowest!r} to "
            t"{high} in {highest!r}, with a corrected p-value of {format_p_value(p)}.",
        )
    if p_values and not clear:
        columns = list_names(dict.fromkeys(column for column, _ in p_values))
        yield Note("subgroups_agree", t"The accuracy does not clearly differ by {columns}.")
