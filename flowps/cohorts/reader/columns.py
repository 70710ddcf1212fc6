"""The parser of numbers, missing values and categories, for expression and clinical columns."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from flowps.cohorts.reader import names
from flowps.cohorts.reader.names import find_column, match_names
from flowps.errors import InputError
from flowps.notes import Note, list_names

#: Joins the different values that one sample has in one column.
VALUE_SEPARATOR = " /// "
#: Numbers that data entry systems use for "unknown".
_SENTINEL_CODES = r"-[1789]|9|-?(77+|88+|9+[789])"


def parse_cells(cells: pa.Array, decimal_mark: str = ".") -> np.ndarray:
    """Return an array of strings as floats, with NaN where a cell is not a number."""
    if decimal_mark == ",":
        cells = pc.replace_substring(pc.replace_substring(cells, ".", "?"), ",", ".")
    # The pattern costs five times as much as the cast, so plain numbers are spared it.
    is_plain = np.array(pc.binary_length(pc.ascii_ltrim(cells, "0123456789.-+eE"))) == 0
    is_plain &= np.array(pc.binary_length(cells)) > 0
    numbers = np.empty(len(cells))
    try:
        numbers[is_plain] = cells.filter(is_plain).cast(pa.float64())
    except pa.ArrowInvalid:  # such as "12-3"
        is_plain[:] = False
    others = pc.utf8_trim_whitespace(cells.filter(~is_plain))
    others = pc.if_else(match_names(names.NUMBER.replace(",", ""), others), others, None)
    numbers[~is_plain] = pc.replace_substring(others, "−", "-").cast(pa.float64())
    return numbers


def format_cells(column: pd.Series) -> pd.Series:
    """Return the cells as stripped strings, with ``""`` for NaN and ``"2"`` for the float 2.0."""
    cells = np.where(column.isna(), "", column.to_numpy(object))
    texts = [str(c).removesuffix(".0") if isinstance(c, float) else str(c).strip() for c in cells]
    return pd.Series(texts, column.index, object, column.name)


def find_missing(columns: pd.Series | pd.DataFrame, pattern: str = names.MISSING) -> np.ndarray:
    """Return a mask of the missing cells. In a column with ``+``, a ``-`` is a category."""
    text = format_cells(pd.Series(columns.to_numpy(object).ravel(), dtype=object))
    is_missing, is_plus, is_minus = (
        match_names(p, text).reshape(columns.shape) for p in (pattern, r"\W*\+\W*", r"\(?[-–]\)?")
    )
    return is_missing & ~(is_minus & is_plus.any(axis=0))


def mask_na_markers(table: pd.DataFrame, covariates: Sequence[str] = ()) -> pd.DataFrame:
    """Return a table of text with None in place of empty cells, ``NA`` and similar markers.

    The `covariates` keep ``-``, which may be a category of a model that was trained beside ``+``.
    """
    is_kept = table.isin(["-"]).to_numpy(bool) & table.columns.isin(covariates)
    cells = np.where(find_missing(table, names.NA_MARKER) & ~is_kept, None, table.to_numpy(object))
    return pd.DataFrame(cells, table.index, table.columns, dtype=object)


def parse_numbers(column: pd.Series) -> pd.Series:
    """Return a clinical column as floats, with NaN where a cell is missing, text or ambiguous.

    Percent signs and thousands separators are removed. The other cells of the column decide
    whether the mark in ``1,020`` or ``1.020`` is a decimal mark.

    >>> parse_numbers(pd.Series(["1,020", "850", "[Not Available]"])).tolist()
    [1020.0, 850.0, nan]
    """
    if column.dtype.kind in "fiu":
        return column.astype(float).replace([np.inf, -np.inf], np.nan)
    text = format_cells(column).str.replace("(?<=\\d)[\\s'’](?=\\d{3}\\b)", "", regex=True)
    if not match_names(r"0?[.,]\d+", text).any():  # beside 35%, 0.5 could be 50% or 0.5%
        text = text.str.replace(r"\s*%$", "", regex=True)
    with_point, with_comma = _parse_grouped(text, ".", ","), _parse_grouped(text, ",", ".")
    numbers = with_point.fillna(with_comma)
    is_ambiguous = (with_point - with_comma).abs() > 0
    uses_point, uses_comma = (numbers[it.isna()].notna().any() for it in (with_comma, with_point))
    if uses_comma and not uses_point:
        numbers = with_comma
    elif is_ambiguous.any() and uses_point == uses_comma:
        # Small values with three decimals among large integers are probably thousands.
        as_decimals = np.minimum(with_point, with_comma)[is_ambiguous]
        is_grouped = as_decimals.median() < 100 <= numbers[~is_ambiguous].median()
        numbers = numbers.mask(is_ambiguous & ((with_point < with_comma) == is_grouped))
    return numbers.where(np.isfinite(numbers))


def _parse_grouped(text: pd.Series, decimal_mark: str, separator: str) -> pd.Series:
    """Parse `text` with one decimal mark and one thousands `separator`."""
    pattern = rf"[-+−]?[1-9]\d{{0,2}}(\{separator}\d{{3}})+(\{decimal_mark}\d*)?"
    digits = text.mask(match_names(pattern, text), text.str.replace(separator, ""))
    numbers = parse_cells(pa.array(digits, pa.string()), decimal_mark)
    return pd.Series(numbers, text.index, name=text.name)


def require_numbers(column: pd.Series) -> pd.Series:
    """Return `parse_numbers`; raise InputError if a cell is neither a number nor missing."""
    numbers = parse_numbers(column)
    if len(invalid := format_cells(column)[numbers.isna() & ~find_missing(column)]):
        cell, hint = invalid.iloc[0], "Write a number without a unit, or leave the cell empty."
        if match_names(r"-?\d{1,3}[.,]\d{3}", [cell])[0]:
            hint = "If its mark is a thousands separator, remove it; if a decimal mark, append a 0."
        raise InputError(
            f"Column {column.name!r}: expected a number, but sample {invalid.index[0]!r} has "
            f"{cell[:40]!r} (such cells: {len(invalid):,}). {hint}"
        )
    return numbers


def mask_sentinels(numbers: pd.Series, notes: list[Note]) -> pd.Series:
    """Replace codes such as 999 and -99 with NaN if they lie far outside the other values."""
    is_code = match_names(_SENTINEL_CODES, format_cells(numbers))
    others = numbers[~is_code]
    is_outside = (numbers.abs() > 2 * others.abs().max()) | ((numbers < 0) & (others.min() >= 0))
    is_sentinel = is_code & is_outside & ((numbers.abs() > 9) | (others.nunique() > 2))
    if is_sentinel.any():
        codes = list_names(format_cells(numbers[is_sentinel]).unique())
        ids = list_names(numbers.index[is_sentinel])
        message = t"In {numbers.name!r}, {codes} was read as a missing value code for {ids}."
        notes.append(Note("sentinel_codes", message))
    return numbers.mask(is_sentinel)


def parse_categories(column: pd.Series) -> pd.Series:
    """Return a clinical column as text, with one spelling per category and NaN where missing.

    >>> parse_categories(pd.Series(["2.0", 2, "Male", "male ", "unknown"])).tolist()
    ['2', '2', 'Male', 'Male', nan]
    >>> parse_categories(pd.Series(["F", "Female", "M", "yes", "Y", "Neg.", "negative"])).tolist()
    ['F', 'F', 'M', 'yes', 'yes', 'Neg.', 'Neg.']
    """
    text = format_cells(column).str.normalize("NFKC")
    text = text.str.replace(r"^(-?\d+)[.,]00?$", r"\1", regex=True)
    keys = text.str.casefold().str.rstrip(".").replace(names.ABBREVIATIONS)
    spellings = text.groupby(keys.to_numpy()).transform("first")
    return spellings.astype(object).mask(find_missing(column))


def read_categories(samples: pd.DataFrame, name: str, option: str) -> pd.Series:
    """Return `parse_categories` of the column that `option` names, in any letter case."""
    return parse_categories(samples[find_column(name, samples, option)])
