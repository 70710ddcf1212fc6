"""Validate clinical covariates, and type each as numeric or categorical."""

import numpy as np
import pandas as pd

from flowps.cohorts.reader.columns import (
    mask_sentinels,
    parse_categories,
    parse_numbers,
    require_numbers,
)
from flowps.cohorts.reader.names import is_post_treatment, match_names
from flowps.errors import InputError
from flowps.metrics import compute_auc
from flowps.notes import Note

#: A covariate that alone reaches this AUC is treated as a copy of the outcome.
_LEAKAGE_AUC = 0.94
_MAX_CATEGORIES = 30
#: A column with more distinct values that start with a digit is numeric.
_MAX_NUMERIC_CATEGORIES = 10


def validate_covariate_names(names: list[str]) -> None:
    """Raise InputError for a covariate whose name denotes a post-treatment variable."""
    for name in filter(is_post_treatment, names):
        raise InputError(
            f"The covariate {name!r} is named like a variable that is known only after treatment "
            "(target leakage). Remove it from --covariates or, if it was known beforehand, "
            f"rename the column to 'baseline {name}'."
        )


def parse_covariates(
    columns: pd.DataFrame, y: np.ndarray, notes: list[Note], times: np.ndarray | None = None
) -> pd.DataFrame:
    """Return each column as floats or as categories; raise InputError for an unusable one."""
    parsed = {str(name): _parse_covariate(column, notes) for name, column in columns.items()}
    for name, column in parsed.items():
        if column.nunique() < 2:
            raise InputError(f"The covariate {name!r} does not vary. Remove it from --covariates.")
        if (score := _compute_univariate_auc(column, y, times)) >= _LEAKAGE_AUC:
            raise InputError(
                f"The covariate {name!r} nearly equals the outcome: alone, it has "
                f"{'an AUC' if times is None else 'an AUC or a C-index'} of "
                f"{score:.2f}. It was probably recorded afterwards. Remove it from --covariates."
            )
        kind = "a number" if column.dtype == float else f"{column.nunique()} categories"
        missing = f" ({count:,} missing)" if (count := column.isna().sum()) else ""
        notes.append(Note("covariate_type", t"The covariate {name!r} was read as {kind}{missing}."))
    return pd.DataFrame(parsed, columns.index)


def _parse_covariate(column: pd.Series, notes: list[Note]) -> pd.Series:
    categories = parse_categories(column)
    levels = categories.dropna().unique()
    numeric_count = match_names(r"[-+−<>≤≥= ]*[.,]?\d[\d.,]*(\s*%|\s+\D.*)?", levels).sum()
    if (
        numeric_count > _MAX_NUMERIC_CATEGORIES
        or parse_numbers(column).count() == categories.count()
    ):
        return mask_sentinels(require_numbers(column), notes)
    if len(levels) > min(_MAX_CATEGORIES, len(column) / 2):
        raise InputError(
            f"The covariate {column.name!r} has {len(levels):,} categories, such as {levels[0]!r}: "
            "too many to fit. Merge them, write plain numbers, or remove it from --covariates."
        )
    return categories


def _compute_univariate_auc(column: pd.Series, y: np.ndarray, times: np.ndarray | None) -> float:
    """Return the best AUC of a column's order, its frequent values, or its missingness."""
    rows, values, aucs = column.notna().to_numpy(), column.to_numpy(), [0.5]
    is_ordered = column.dtype == float and rows.mean() > 0.5
    # With few events or few censored patients, a column matches the event by chance.
    if times is None or np.bincount(y, minlength=2).min() >= 10:
        groups = pd.Series(y, column.index).groupby(column, dropna=False)
        rates = groups.transform("mean").where(groups.transform("size") >= 5, y.mean())
        aucs.append(compute_auc(y, rates.to_numpy()))
        aucs += [compute_auc(y[rows], values[rows])] if is_ordered else []
    if is_ordered and times is not None:
        aucs.append(compute_auc(y[rows], values[rows], times=times[rows]))
    return float(0.5 + np.nanmax(np.abs(np.array(aucs) - 0.5)))
