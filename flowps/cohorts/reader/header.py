"""Find the header of a table below any titles and comments, and its column of ids."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from flowps.cohorts.reader import names
from flowps.cohorts.reader.names import match_names
from flowps.cohorts.reader.text import CELL_SEPARATOR, DelimitedText, Row, split_record
from flowps.errors import InputError
from flowps.notes import Note


@dataclass(frozen=True)
class Header:
    """The layout that the first rows of a table show.

    Attributes
    ----------
    text : DelimitedText
        The table.
    columns : list of str
        The column names.
    skipped_lines : set of int
        The lines that are not rows of the table. The last has the column names.
    first_rows : list of list of str
        Some rows from below the header.
    metadata_names : list of str
        Rows and columns that the format declares to be neither genes nor samples.
    """

    text: DelimitedText
    columns: Row
    skipped_lines: set[int]
    first_rows: list[Row]
    metadata_names: Row

    def read_records(self) -> Iterator[str]:
        """Yield the records of the table, each with as many cells as `columns`."""
        width = len(self.columns)
        for number, record in self.text.read_records():
            cell_count = record.count(CELL_SEPARATOR) + 1
            if number in self.skipped_lines or (cell_count == 1 and record[0] in "#!"):
                continue
            if cell_count != width:
                row = split_record(record)
                if any(self.columns[cell_count:]) or any(row[width:]):
                    raise InputError(
                        f"{self.text.file_name}, line {number} ({row[0][:40]!r}): expected {width} "
                        f"fields, got {cell_count}. Correct it, or copy a truncated file again."
                    )
                record = CELL_SEPARATOR.join(row[:width] + [""] * (width - cell_count))
            yield record

    def read_strings(self) -> pd.DataFrame:
        """Return the table as stripped strings, without its empty unnamed columns."""
        rows = list(map(split_record, self.read_records()))
        table = pd.DataFrame(rows, columns=self.columns, dtype=object)
        return table.loc[:, (table != "").any().to_numpy() | (table.columns != "")]


def _get_typical_width(widths: list[int]) -> int:
    """Return the width of the rows that hold most of the cells."""
    return max(sorted(set(widths)), key=lambda width: width * widths.count(width), default=0)


def read_header(text: DelimitedText, line_number: int | None = None) -> Header:
    """Read the header, which is searched for unless its `line_number` is given."""
    head = {number: row for number, row in text.read_head().items() if number >= (line_number or 0)}
    lines, rows = list(head), list(head.values())
    index, annotation_rows = (0, []) if line_number else _find_header_row(rows)
    if not (body := [row for row in rows[index + 1 :] if len(row) > 1]):
        raise InputError(f"{text.file_name} holds no table: expected a header and rows with an id.")
    columns = rows[index]
    if _get_typical_width([*map(len, body)]) == len(columns) + 1 and any(row[-1] for row in body):
        columns = ["", *columns]  # R's write.table omits the name of the id column
    metadata_names = [rows[i][0] for i in annotation_rows]
    if rows[0][0] == "#1.3":  # GCT states its numbers of gene fields and sample fields
        gene_fields, sample_fields = (int(n) if n.isdigit() else 0 for n in [*rows[1], "", ""][2:4])
        metadata_names = columns[1 : 1 + gene_fields] + [row[0] for row in body[:sample_fields]]
    skipped_lines = set(range(lines[index] + 1)) - {lines[i] for i in annotation_rows}
    body = [(row + [""] * len(columns))[: len(columns)] for row in body]
    return Header(text, columns, skipped_lines, body, metadata_names)


def _is_repetitive(row: Row) -> bool:
    """Return whether most cells repeat, as in a row of units, panels or groups."""
    return 2 * len(set(row[1:]) - {""}) <= sum(map(bool, row[1:]))


def _find_header_row(rows: list[Row]) -> tuple[int, list[int]]:
    """Return the index of the header, and those of the rows above it that annotate its columns."""
    if rows and rows[0][0] in ("#1.2", "#1.3"):
        return 2, []
    filled_counts = [len(row) - row.count("") for row in rows]
    width, cells = _get_typical_width(filled_counts), [cell for row in rows for cell in row[:50]]
    full_rows = [i for i, count in enumerate(filled_counts) if count > max(1, width / 2)][:8]
    if not full_rows:
        return len(rows), []
    first = full_rows[0]
    uncommented = [i for i in full_rows if not rows[i][0].startswith("#")]
    if uncommented and full_rows.index(uncommented[0]) > 1:  # below cBioPortal's comment rows
        return uncommented[0], []
    for index in full_rows:
        row = rows[index][:50]
        is_known = match_names(f"{names.ID}|{names.PATIENT}|{names.OUTCOME}", row)
        is_known[0] |= match_names(names.FEATURE_ID, row[:1])[0] and _is_repetitive(rows[first])
        is_header = any(cells.count(row[i]) == 1 for i in np.flatnonzero(is_known))
        if not row[0] and len(set(row)) == len(row):
            is_header |= index == first or len(set(rows[first])) < len(rows[index]) / 2
        is_text = index == first or not match_names(names.NUMBER, row).any()
        is_outcome_row = match_names(names.OUTCOME, row[:1])[0]
        if is_header and is_text and not is_outcome_row and not _is_repetitive(row):
            above = [i for i in uncommented if i < index]
            return index, [i for i in above if len(rows[i]) == len(rows[index]) > 3]
    # In a table of ids and one column, a single name is the header if a value follows it.
    cell = rows[first][-1]
    is_value = cells.count(cell) > 1 or match_names(names.NUMBER, [cell])[0]
    return first - int(width == 2 and first > 0 and is_value), []


def is_row_numbers(name: str, cells: Row, *, filtered: bool = False) -> bool:
    """Return whether a column is R's or pandas' row numbers, with some absent if `filtered`."""
    if not (match_names(names.ROW_NUMBERS, [name])[0] and match_names(r"0|[1-9]\d*", cells).all()):
        return False
    numbers = list(map(int, cells))
    if filtered:
        return len(set(numbers)) == len(numbers) and bool(np.median(numbers) < 10 * len(numbers))
    return numbers in (list(range(start, start + len(numbers))) for start in (0, 1))


def add_missing_names(header: Header, id_index: int) -> Header:
    """Name the row numbers, or the only sample of a read counter's output, which has no header."""
    (corner, *others), file_name = header.columns[id_index:], header.text.file_name
    first_cells = [row[0] for row in header.first_rows]
    if id_index and is_row_numbers(header.columns[0], first_cells, filtered=True):
        columns = ["row numbers", *header.columns[1:]]
        return replace(header, columns=columns, metadata_names=[*header.metadata_names, columns[0]])
    is_name = match_names(f"|{names.ID_LIKE}", [corner])[0]
    if is_name or not others or not match_names(names.NUMBER, others).all():
        return header
    if len(others) == 1:
        columns = [*header.columns[:id_index], "gene", file_name.partition(".")[0]]
        return replace(header, columns=columns, skipped_lines=set(range(max(header.skipped_lines))))
    if re.search(r"\d|^N_", corner) or not all(map(str.isdecimal, others)):
        raise InputError(f"{file_name} starts with values of {corner!r}. Add a header of names.")
    return header


def find_id_column(header: Header) -> int:
    """Return the index of the first column, unless it is unsuitable and another one has ids."""
    cells = {i: [row[i] for row in header.first_rows] for i in range(min(len(header.columns), 20))}
    _validate_wide_format(header, cells)
    first = next((i for i in cells if header.columns[i] or any(cells[i])), 0)
    name, ids = header.columns[first], cells[first]
    named = np.flatnonzero(match_names(names.ID, header.columns)).tolist()
    textual = [i for i in cells if any(cells[i]) and not match_names(names.NUMBER, cells[i]).any()]
    unique = [i for i in textual if len(set(cells[i])) == len(ids)]
    if is_row_numbers(name, ids, filtered=True):
        of_samples = [i for i in unique if match_names(names.SAMPLE_ID, [header.columns[i]])[0]]
        if "0" not in ids and not is_row_numbers(name, ids):  # these may be Entrez ids
            return [*of_samples, first][0]
        adjacent = [i for i in unique if i == first + 1 < len(cells) - 1]
        return [*named, *adjacent, *of_samples, first][0]
    if first in named or not name:
        return first
    if _is_measurement(name, ids, [cell for i in cells if i != first for cell in cells[i]]):
        if not named:
            raise InputError(
                f"{header.text.file_name} has no ids: the first column, {name!r}, holds "
                "measurements. Add a column of ids named 'sample' (or 'gene', for genes in rows)."
            )
        return named[0]
    repeat_count = len(ids) - len(set(ids))
    alternatives = [*named, *(unique if repeat_count >= len(ids) / 4 else [])]
    return alternatives[0] if repeat_count and alternatives else first


def _validate_wide_format(header: Header, cells: dict[int, Row]) -> None:
    """Raise InputError if the table has one row per sample and gene."""
    row_count, column_names = len(header.first_rows), header.columns[: len(cells)]
    samples = np.flatnonzero(match_names(names.SAMPLE_ID, column_names))
    genes = np.flatnonzero(match_names(names.FEATURE_ID, column_names))
    if row_count <= 10 or not (len(samples) and len(genes)):
        return
    sample_count, gene_count = (
        max(len(set(cells[int(i)])) for i in ids) for ids in (samples, genes)
    )
    # If the file is sorted by gene, its head may show one gene and no repeated sample.
    if sample_count <= row_count / 2 < sample_count * gene_count or (
        gene_count <= row_count / 2 and len(cells) < 6
    ):
        raise InputError(
            f"{header.text.file_name} is in long format, with one row per "
            f"{column_names[samples[0]]!r} and {column_names[genes[0]]!r}. Pivot it to one row per "
            "sample and one column per gene."
        )


def _is_measurement(name: str, cells: Row, other_cells: Row) -> bool:
    """Return whether a column holds decimals, or unsorted counts under a name unlike an id."""
    if match_names(r"-?\d+[.,]\d+", cells).mean() > 0.5:
        return True
    if not all(map(str.isdecimal, cells)) or match_names(names.ID_LIKE, [name])[0]:
        return False
    return cells != sorted(set(cells), key=int) and match_names(r"\d+", other_cells).mean() > 0.5


def detect_decimal_mark(header: Header, notes: list[Note]) -> str:
    """Return the mark in most of the first numbers; raise InputError if it separates thousands."""
    cells = [cell for row in header.first_rows for cell in row[1:100]]
    shape = len(header.first_rows), -1
    counts = {m: match_names(rf"[-−]?\d+(\{m}\d+)+(e.?\d+)?", cells).sum() for m in ".,"}
    mark = max(counts, key=counts.__getitem__)
    is_grouped = match_names(rf"[1-9]\d{{0,2}}(\{mark}\d{{3}})+", cells).reshape(shape)
    # Counts below 1000 have no mark, whereas all values with three decimals have one.
    is_small = match_names(r"[1-9]\d{0,2}", cells).reshape(shape)
    is_mixed = is_small & is_grouped.any(axis=0) & is_grouped.any(axis=1, keepdims=True)
    if is_grouped.sum() == counts[mark] and is_mixed.sum() > 2:
        cell = cells[is_grouped.argmax()]
        raise InputError(
            f"{header.text.file_name} has {cell!r} among integers, so {mark!r} may be a thousands "
            f"separator. Save it without one, as {cell.replace(mark, '')}."
        )
    if mark == ",":
        notes.append(Note("decimal_comma", t"Commas in numbers were read as decimal marks."))
    return mark
