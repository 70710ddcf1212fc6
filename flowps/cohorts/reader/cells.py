"""Parse a table into numbers and text, and separate its genes from its clinical columns."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from itertools import batched
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from flowps.cohorts.reader import names
from flowps.cohorts.reader.columns import parse_cells
from flowps.cohorts.reader.header import Header
from flowps.cohorts.reader.names import build_pattern, match_names
from flowps.cohorts.reader.text import CELL_SEPARATOR
from flowps.errors import InputError
from flowps.notes import Note, list_names

_CELLS_PER_BATCH, _MAX_THREADS = 100_000, 4
_NO_TEXTS = pd.DataFrame(columns=["row", "column", "text"], dtype=int)
#: A table of at least this many columns is expected to contain the gene EFS.
_MIN_TRANSCRIPTOME_SIZE = 1_000


@dataclass(frozen=True)
class CellTable:
    """The parsed cells of a table.

    Attributes
    ----------
    numbers : DataFrame
        The numbers, with NaN for text and empty cells.
    texts : DataFrame
        The ``row``, ``column`` and ``text`` of each text cell.
    metadata_names : list of str
        Rows and columns that are known to be neither genes nor samples.
    samples : DataFrame or None
        The clinical columns, if the format stores them separately.
    gene_aliases : list of Index
        Alternative names of the genes, if the format stores any.
    provenance : dict
        The ``name``, ``kind``, ``origin`` and ``preselected`` of a cohort.
    exit_times : Series or None
        For an embedded cohort's ``response``; see `follow_up.compute_censoring_weights`.
    """

    numbers: pd.DataFrame
    texts: pd.DataFrame = field(default_factory=_NO_TEXTS.copy)
    metadata_names: list[str] = field(default_factory=list)
    samples: pd.DataFrame | None = None
    gene_aliases: list[pd.Index] = field(default_factory=list)
    provenance: dict[str, Any] = field(default_factory=dict)
    exit_times: pd.Series | None = None

    def transpose(self) -> Self:
        """Return the table with rows and columns exchanged."""
        texts = self.texts.rename(columns={"row": "column", "column": "row"})
        return replace(self, numbers=self.numbers.T, texts=texts)

    def select(self, rows: Any = True, columns: Any = True) -> Self:
        """Return the rows and columns in two boolean masks, with the numbers in row-major order."""
        rows, columns = map(np.broadcast_to, (rows, columns), self.numbers.shape, strict=True)
        values = self.numbers.to_numpy(float)
        is_whole = rows.all() and columns.all()
        values = np.ascontiguousarray(values if is_whole else values[np.ix_(rows, columns)])
        texts = self.texts[rows[self.texts["row"]] & columns[self.texts["column"]]]
        texts["row"] = rows.cumsum()[texts["row"]] - 1
        texts["column"] = columns.cumsum()[texts["column"]] - 1
        ids, genes = self.numbers.index[rows], self.numbers.columns[columns]
        return replace(self, numbers=pd.DataFrame(values, ids, genes, copy=False), texts=texts)

    def format_columns(self, mask: np.ndarray) -> pd.DataFrame:
        """Return the columns in `mask` as text, with None in empty cells."""
        table = self.select(columns=mask)
        numbers = table.numbers.to_numpy()
        cells, is_number = np.full(numbers.shape, None), ~np.isnan(numbers)
        cells[is_number] = [f"{number:.15g}" for number in numbers[is_number].tolist()]
        cells[table.texts["row"], table.texts["column"]] = table.texts["text"]
        return pd.DataFrame(cells, *table.numbers.axes, dtype=object)

    def require_numbers(self) -> pd.DataFrame:
        """Return `numbers`; raise InputError if a cell is neither a number nor missing."""
        numbers, texts = self.numbers, self.texts
        texts = texts[np.isnan(numbers.to_numpy()[texts["row"], texts["column"]])]
        if len(invalid := texts[~match_names(names.MISSING, texts["text"].tolist())]):
            row, column, cell = invalid.iloc[0][["row", "column", "text"]]
            raise InputError(
                f"Sample {numbers.index[row]!r} has {cell[:40]!r} for {numbers.columns[column]!r}, "
                f"which is not a number (such cells: {len(invalid):,}). Write numbers with one "
                "decimal mark, no thousands separator and NA where missing, or --drop the column."
            )
        return numbers


def parse_table(
    header: Header, id_index: int, verbatim: str = names.NOTHING, decimal_mark: str = "."
) -> CellTable:
    """Parse the records below `header`. Rows and columns matching `verbatim` keep their text.

    Arrow splits each batch of records into one array of cells, so a wide table costs no more than
    a long one, and releases the GIL, so batches are parsed in parallel.
    """
    columns = pd.Index(header.columns, dtype=object).delete(id_index)
    is_verbatim = match_names(verbatim, columns)

    def parse_records(records: Sequence[str]) -> tuple[list[str], np.ndarray, pd.DataFrame]:
        rows = [record.split(CELL_SEPARATOR, id_index + 1) for record in records]
        ids = [row.pop(id_index).strip() for row in rows]
        cells = pc.split_pattern(list(map(CELL_SEPARATOR.join, rows)), CELL_SEPARATOR).flatten()
        keeps_text = match_names(verbatim, ids)[:, None] | is_verbatim
        return ids, *_parse_batch(cells, keeps_text, decimal_mark)

    ids, numbers, texts = list[str](), np.empty((header.text.row_count, len(columns))), []
    batches = batched(header.read_records(), _CELLS_PER_BATCH // len(columns) + 1, strict=False)
    with ThreadPoolExecutor(min(pa.cpu_count(), _MAX_THREADS)) as pool:
        results = pool.map(parse_records, batches, buffersize=_MAX_THREADS)
        for batch_ids, batch_numbers, batch_texts in results:
            numbers[len(ids) : len(ids) + len(batch_ids)] = batch_numbers
            texts.append(batch_texts.assign(row=batch_texts["row"] + len(ids)))
            ids += batch_ids
    pa.default_memory_pool().release_unused()
    index = pd.Index(ids, dtype=object, name=header.columns[id_index])
    frame = pd.DataFrame(numbers[: len(ids)], index, columns, copy=False)
    return CellTable(frame, pd.concat(texts), header.metadata_names)


def parse_frame(frame: pd.DataFrame, verbatim: str) -> CellTable:
    """Parse a DataFrame. If its index only numbers the rows, the first column may hold the ids."""
    if frame.index.name is None and frame.index.dtype.kind == "i" and frame.shape[1] > 1:
        first = frame.iloc[:, 0]
        is_named = match_names(f"{names.ID}|Unnamed: 0", [str(first.name).strip()])[0]
        if is_named or (first.dtype.kind == "O" and first.nunique() > len(first) / 2):
            frame = frame.iloc[:, 1:].set_axis(first)
    ids, columns = (
        pd.Index([str(x).strip() for x in axis.tolist()], dtype=object) for axis in frame.axes
    )
    is_text = np.array([dtype.kind not in "fiu" for dtype in frame.dtypes], dtype=bool)
    numbers = np.empty(frame.shape)
    numbers[:, ~is_text] = frame.loc[:, ~is_text].to_numpy(dtype=float, na_value=np.nan)
    objects = frame.loc[:, is_text].to_numpy(dtype=object).ravel()
    cells = pa.array(list(map(str, np.where(pd.isna(objects), "", objects))), pa.string())
    keeps_text = match_names(verbatim, ids)[:, None] | match_names(verbatim, columns[is_text])
    numbers[:, is_text], texts = _parse_batch(cells, keeps_text, ".")
    texts["column"] = np.flatnonzero(is_text)[texts["column"]]
    ids.name = str(frame.index.name or "").strip()
    return CellTable(pd.DataFrame(numbers, ids, columns, copy=False), texts)


def _parse_batch(
    cells: pa.Array, keeps_text: np.ndarray, decimal_mark: str
) -> tuple[np.ndarray, pd.DataFrame]:
    """Return numbers in the shape of `keeps_text`, and the row, column and text of other cells."""
    numbers = parse_cells(cells, decimal_mark).reshape(keeps_text.shape)
    indices = np.flatnonzero(np.isnan(numbers) | keeps_text)
    texts = pc.utf8_trim_whitespace(cells.take(indices))
    is_text = ~match_names(names.NA_MARKER, texts) | keeps_text.flat[indices]
    rows, columns = np.unravel_index(indices[is_text], numbers.shape)
    return numbers, pd.DataFrame({"row": rows, "column": columns, "text": texts.filter(is_text)})


def find_non_genes(cells: CellTable, notes: list[Note]) -> np.ndarray:
    """Return a mask of the controls, totals and, unless stored separately, clinical columns."""
    columns, declared = cells.numbers.columns, build_pattern(cells.metadata_names)
    excluded = match_names(f"|{names.CONTROL}|{names.TOTAL}|{declared}", columns)
    if cells.samples is not None:
        return excluded
    is_efs = columns.isin(["EFS", "Efs"])
    if is_gene := is_efs.sum() == 1 and len(columns) >= _MIN_TRANSCRIPTOME_SIZE:
        message = t"EFS was read as the gene. If it is event-free survival, add --drop EFS."
        notes.append(Note("efs_is_gene", message))
    return (excluded | names.match_clinical(columns)) & ~(is_efs & is_gene)


def split_table(
    cells: CellTable, excluded: np.ndarray, notes: list[Note]
) -> tuple[CellTable, pd.DataFrame]:
    """Return the samples by genes, and the clinical columns. `excluded` masks known non-genes."""
    ids, columns = cells.numbers.axes
    is_number = ~np.isnan(cells.numbers.to_numpy())
    text_rows, text_columns = cells.texts["row"].to_numpy(), cells.texts["column"].to_numpy()
    has_no_numbers = ~is_number.any(axis=1)
    # If the genes were in rows, their annotation columns are now rows among the samples.
    patterns = names.GENE_ANNOTATION, names.TOTAL, names.COUNTS, names.ABUNDANCE
    is_annotation = match_names("|".join([*patterns, build_pattern(cells.metadata_names)]), ids)
    row_text_counts = np.bincount(text_rows[~excluded[text_columns]], minlength=len(ids))
    is_annotation |= has_no_numbers & ((row_text_counts > (~excluded).sum() / 2) | (ids == ""))
    is_counted = ~is_number[text_rows, text_columns] & ~is_annotation[text_rows]
    text_counts = np.bincount(text_columns[is_counted], minlength=len(columns))
    excluded = excluded | (text_counts > is_number.sum(axis=0, where=~is_annotation[:, None]))
    is_annotation |= has_no_numbers & np.isin(range(len(ids)), text_rows[~excluded[text_columns]])
    if annotations := list(dict.fromkeys(filter(None, ids[is_annotation]))):
        message = t"Excluded as annotations rather than samples: {list_names(annotations)}."
        notes.append(Note("annotations_excluded", message))
    if unnamed_count := is_number[:, columns == ""].any(axis=0).sum():
        message = t"Numeric rows or columns excluded for having no name: {unnamed_count:,}."
        notes.append(Note("unnamed_excluded", message))
    samples = cells.format_columns(excluded & (columns != ""))
    if cells.samples is not None:
        samples = pd.concat([cells.samples.set_axis(ids), samples], axis=1)
    cells = replace(cells, metadata_names=[*annotations, *columns[excluded]])
    return cells.select(~is_annotation, ~excluded), samples[~is_annotation]
