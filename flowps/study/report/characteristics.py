"""Summarise a cohort's clinical columns by outcome: a paper's first table."""

from collections import Counter
from collections.abc import Sequence
from operator import eq

import numpy as np
import pandas as pd

from flowps.cohorts import Cohort
from flowps.cohorts.reader.columns import parse_categories, parse_numbers
from flowps.cohorts.reader.names import is_post_treatment, split_words
from flowps.study.report.redaction import OTHER_CATEGORIES

#: Columns beyond this many are listed by name only. Requested columns are always summarised.
_MAX_COLUMN_COUNT = 100
_MAX_CATEGORY_COUNT = 10
#: A numeric column with at most this many values is a grade or a code.
_MAX_CODE_COUNT = 5
_MISSING_CATEGORY = "missing"
_ID_WORDS = {"id", "no", "nr", "number", "mrn", "barcode", "patient", "subject", "sample"}
_TABLE_COLUMNS = "characteristic", "category", "outcome", "count", "median", "q1", "q3", "omitted"


def summarise_characteristics(cohort: Cohort, covariates: Sequence[str] = ()) -> pd.DataFrame:
    """Summarise the clinical columns: `covariates`, the site, baseline columns, then the others.

    A row is a ``characteristic`` and ``category`` in one ``outcome`` class, with its ``count`` of
    samples. A continuous column has no category, but a ``median`` and quartiles ``q1`` and ``q3``.
    A column that is not summarised has one row, with the reason in ``omitted``.
    """
    samples = cohort.samples.loc[:, ~cohort.samples.columns.duplicated()]
    requested_names = [*covariates, *([cohort.site_column] if cohort.site_column else [])]
    other_names = sorted(samples, key=lambda name: is_post_treatment(str(name)))
    # Pooling prefixes each id with the name of its table.
    id_lists = [
        [str(name).rpartition(": ")[2] for name in ids.tolist()]
        for ids in (samples.index, samples.get("patient_id", samples.index))
    ]
    rows: list[dict] = []
    summarised_count = 0
    for name in dict.fromkeys([*requested_names, *other_names]):
        is_site, is_requested = name == cohort.site_column, name in requested_names
        if not is_site and _is_identifier(samples[name], id_lists, by_name=not is_requested):
            summary: list[dict] = [{"omitted": "possible identifier"}]
        elif summarised_count >= _MAX_COLUMN_COUNT and not is_requested:
            summary = [{"omitted": f"beyond the first {_MAX_COLUMN_COUNT} columns"}]
        else:
            summary = _summarise_column(
                samples[name], cohort.y, is_site=is_site, is_requested=is_requested
            )
        summarised_count += "omitted" not in summary[0]
        rows += [{"characteristic": name, "category": "", "omitted": "", **row} for row in summary]
    return pd.DataFrame(rows, columns=_TABLE_COLUMNS)


def _is_identifier(column: pd.Series, id_lists: list[list[str]], *, by_name: bool) -> bool:
    """Check whether most values equal a list of ids or, if `by_name`, the name denotes an id."""
    words, texts = split_words(column.name), list(map(str, column.tolist()))
    if by_name and _ID_WORDS & set(words.replace("number of", "").split()):
        return True
    return any(sum(map(eq, ids, texts, strict=True)) > column.count() / 2 for ids in id_lists)


def _summarise_column(
    column: pd.Series, y: np.ndarray, *, is_site: bool, is_requested: bool
) -> list[dict]:
    """Summarise `column` in each class, or return one row with the reason for omitting it."""
    categories = parse_categories(column)
    sizes = categories.value_counts()
    if not is_site and len(sizes) > _MAX_CODE_COUNT:
        numbers = parse_numbers(column)
        if numbers.count() == sizes.sum() and numbers.nunique() > _MAX_CODE_COUNT:
            return _compute_quartiles(numbers.to_numpy(float), y)
    if not is_requested and len(sizes) < 2:
        return [{"omitted": "constant or empty"}]
    if not is_requested and (len(sizes) > _MAX_CATEGORY_COUNT or sizes.median() <= 2):
        return [{"omitted": "too many or too rare categories"}]
    return _count_categories(categories, y)


def _compute_quartiles(numbers: np.ndarray, y: np.ndarray) -> list[dict]:
    is_missing, rows = np.isnan(numbers), []
    for outcome in (1, 0):
        values = numbers[(y == outcome) & ~is_missing]
        quartiles = np.quantile(values, [0.25, 0.5, 0.75]) if len(values) else [np.nan] * 3
        statistics = dict(zip(("q1", "median", "q3"), quartiles, strict=True))
        rows.append({"outcome": outcome, "count": len(values), **statistics})
        if is_missing.any():
            missing_count = is_missing[y == outcome].sum()
            rows.append({"category": _MISSING_CATEGORY, "outcome": outcome, "count": missing_count})
    return rows


def _count_categories(categories: pd.Series, y: np.ndarray) -> list[dict]:
    """Count each class's samples in each category. Those beyond the 20 largest are merged."""
    labels = categories.fillna(_MISSING_CATEGORY).tolist()
    largest = dict(Counter(labels).most_common(2 * _MAX_CATEGORY_COUNT))
    labels = [label if label in largest else OTHER_CATEGORIES for label in labels]
    counts, last = (
        Counter(zip(labels, y.tolist(), strict=True)),
        (OTHER_CATEGORIES, _MISSING_CATEGORY),
    )
    return [
        {"category": label, "outcome": outcome, "count": counts[label, outcome]}
        for outcome in (1, 0)
        for label in sorted(set(labels), key=lambda label: (label in last, label))
    ]
