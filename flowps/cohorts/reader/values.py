"""Extract, validate and describe expression values."""

from collections import defaultdict
from hashlib import sha1
from math import comb

import numpy as np
import pandas as pd

from flowps.cohorts.reader.cells import CellTable
from flowps.cohorts.reader.names import match_names
from flowps.cohorts.reader.outcome import detect_leakage
from flowps.cohorts.reader.samples import note_excluded
from flowps.errors import InputError
from flowps.notes import Note, list_names

#: Beyond these magnitudes, sums of squares overflow or underflow in single precision.
MAX_MAGNITUDE, _MIN_MAGNITUDE = 1e15, 1e-18
_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)"
_DATE = rf"\d\d?[-. ]+{_MONTH}(-\d+)?|{_MONTH}-\d\d|\d{{4}}-\d\d-\d\d|\d\d?[/.]\d\d?[/.]\d{{2,4}}"


def extract_expression(
    cells: CellTable, ids: pd.Index, non_genes: list[str], drop: list[str], notes: list[Note]
) -> pd.DataFrame:
    """Return the genes outside `drop`, for those of the samples `ids` that have values."""
    if excluded := list(dict.fromkeys([*non_genes, *drop])):
        message = t"Columns not used as genes: {list_names(excluded, limit=50)}."
        notes.append(Note("columns_excluded", message))
    cells = cells.select(cells.numbers.index.isin(ids), ~cells.numbers.columns.isin(drop))
    if (genes := cells.numbers.columns).empty:
        raise InputError("The table has no numeric gene columns. Check it and --genes-in.")
    if genes.nunique() < min(100, len(genes) / 3):  # these name groups of genes
        raise InputError(
            f"The {len(genes):,} genes have only {genes.nunique()} distinct names, such as "
            f"{list_names(genes.unique(), 3)}, and would be averaged by name. Make the gene ids "
            "the header or the first column."
        )
    is_measured = _find_measured_samples(cells.require_numbers())
    note_excluded(ids[~is_measured], "no values, or only zeros", notes)
    return cells.select(is_measured).numbers


def extract_model_genes(
    cells: CellTable, is_required: np.ndarray, notes: list[Note]
) -> pd.DataFrame:
    """Return the values of new patients. Invalid ones become NaN in genes that are not required."""
    if not (
        is_measured := _find_measured_samples(cells.select(columns=is_required).require_numbers())
    ).all():
        ids = list_names(cells.numbers.index[~is_measured])
        raise InputError(f"These samples have no values, or only zeros: {ids}. Remove them.")
    is_ignored = (cells.numbers.abs() > MAX_MAGNITUDE) & ~is_required
    return _clean_extremes(cells.numbers.mask(is_ignored), notes)


def clean_expression(expression: pd.DataFrame, y: pd.Series, notes: list[Note]) -> pd.DataFrame:
    """Return the samples in `y`, after checking for extreme values, leakage and duplicates."""
    expression = expression.loc[y.index] if len(y) < len(expression) else expression
    expression = _clean_extremes(expression, notes)
    detect_leakage(expression, y, notes)
    validate_distinct_samples(expression)
    return expression


def _find_measured_samples(expression: pd.DataFrame) -> np.ndarray:
    """Return a mask of the samples with values. With 3 genes or more, all zeros count as none."""
    values = expression.to_numpy()
    low, high = np.fmin.reduce(values, axis=1), np.fmax.reduce(values, axis=1)
    return ~np.isnan(low) & ((low != 0) | (high != 0) | (values.shape[1] <= 2))


def _describe_cells(expression: pd.DataFrame, mask: np.ndarray) -> Note:
    """Name the first cell in `mask`, and count the others."""
    row, column = np.unravel_index(mask.argmax(), mask.shape)
    value = expression.iloc[row, column]
    message = (
        t"Sample {expression.index[row]!r} has {'an infinite value' if np.isinf(value) else value} "
        t"for {expression.columns[column]!r} (such cells: {mask.sum():,})"
    )
    return Note("cells", message)


def validate_magnitude(expression: pd.DataFrame) -> None:
    """Raise InputError if a value is infinite or exceeds `MAX_MAGNITUDE`."""
    values = expression.to_numpy()
    if any(
        abs(bound.reduce(values, None, initial=0)) > MAX_MAGNITUDE for bound in (np.fmin, np.fmax)
    ):
        raise InputError(
            f"{_describe_cells(expression, np.abs(values) > MAX_MAGNITUDE)}. Values must lie "
            f"within ±{MAX_MAGNITUDE:g}. Rescale them or write NA; for log(0), use log2(x + 1)."
        )


def _clean_extremes(expression: pd.DataFrame, notes: list[Note]) -> pd.DataFrame:
    """Set isolated tiny values to 0; raise InputError for other values that cannot be squared."""
    validate_magnitude(expression)
    values = expression.to_numpy()
    if not any(row[np.abs(row) < _MIN_MAGNITUDE].any() for row in values):
        return expression
    is_nonzero = (values > 0) | (values < 0)
    is_tiny = (values < _MIN_MAGNITUDE) & (values > -_MIN_MAGNITUDE) & is_nonzero
    is_tiny_sample = is_tiny.sum(axis=1) > np.maximum(is_nonzero.sum(axis=1) / 2, 1)
    is_tiny_gene = is_tiny.sum(axis=0) >= np.maximum(np.isfinite(values).sum(axis=0), 5)
    if (is_invalid := is_tiny & (is_tiny_sample[:, None] | is_tiny_gene)).any():
        raise InputError(
            f"{_describe_cells(expression, is_invalid)}. Values under {_MIN_MAGNITUDE:g} "
            "underflow. Rescale them, or write 0."
        )
    cells = _describe_cells(expression, is_tiny)
    notes.append(Note("tiny_values", t"{cells}. Values under {_MIN_MAGNITUDE:g} were read as 0."))
    return expression.mask(is_tiny, 0.0)


def validate_distinct_samples(expression: pd.DataFrame) -> None:
    """Raise InputError if two samples are identical in 3 genes or more, beyond chance."""
    values, ids_by_digest = expression.to_numpy(), defaultdict(list)
    for row in np.flatnonzero(pd.Series(values.sum(axis=1)).duplicated(keep=False)):
        ids_by_digest[sha1(values[row].tobytes()).digest()].append(expression.index[row])
    duplicates = [str(list_names(ids)) for ids in ids_by_digest.values() if len(ids) > 1]
    if values.shape[1] > 2 and duplicates and _estimate_chance_ties(values) < 0.01:
        listed = "; ".join(duplicates[:5])
        raise InputError(f"These samples have identical values: {listed}. Keep one of each.")


def _estimate_chance_ties(values: np.ndarray) -> float:
    """Return the expected number of identical pairs of samples, as in a small rounded panel."""
    distinct = pd.DataFrame(values).drop_duplicates() if values.shape[1] < 8 else pd.DataFrame()
    if (pair_count := comb(len(distinct), 2)) == 0:
        return 0
    ties = [sum(comb(n, 2) for n in gene.value_counts()) for _, gene in distinct.items()]
    return float(pair_count * np.prod(np.divide(ties, pair_count)))


def _find_integer_columns(values: np.ndarray) -> np.ndarray:
    """Return a mask of the few varying integer columns in a table of decimals, such as age."""
    subset = values[:: len(values) // 50 + 1]
    is_integer = (np.isnan(subset) | (subset == np.rint(subset))).all(axis=0)
    is_suspect = is_integer & (np.fmin.reduce(subset) < np.fmax.reduce(subset))
    return is_suspect & (is_suspect.sum() <= min(20, (~is_integer).sum()))


def describe_genes(expression: pd.DataFrame, notes: list[Note]) -> None:
    """Append notes on missing values and on suspicious genes."""
    values, genes = expression.to_numpy(), expression.columns
    if (is_missing := np.isnan(values)).any():
        message = (
            t"Missing values: {is_missing.sum():,}, in {is_missing.any(axis=0).sum():,} genes."
        )
        notes.append(Note("missing_values", message))
    is_constant = ~(np.fmin.reduce(values) < np.fmax.reduce(values))
    dates = "Gene names that a spreadsheet probably converted to dates, kept unchanged"
    integers = "Used as genes, but only these hold integers; exclude clinical ones with --drop"
    for kind, text, mask in [
        ("constant_genes", "Genes that are constant or have no values", is_constant),
        ("date_gene_names", dates, match_names(_DATE, genes)),
        ("integer_genes", integers, _find_integer_columns(values)),
    ]:
        if mask.any():
            notes.append(Note(kind, t"{text} ({mask.sum():,}): {list_names(genes[mask])}."))
