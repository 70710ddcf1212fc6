"""Read GEO's series matrices, platform tables and supplementary tables of values."""

import csv
import io
import re
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import IO

import pandas as pd

from flowps.cohorts.reader import limits, names
from flowps.cohorts.reader.cells import parse_table
from flowps.cohorts.reader.columns import VALUE_SEPARATOR
from flowps.cohorts.reader.files import decode_file
from flowps.cohorts.reader.header import read_header
from flowps.cohorts.reader.text import DelimitedText
from flowps.errors import InputError

_SAMPLE_FIELDS = {
    "!Sample_title": "title",
    "!Sample_source_name_ch1": "source_name",
    "!Sample_description": "description",
}


def _split_line(line: str) -> list[str]:
    return [cell.strip().strip('"').strip() for cell in line.split("\t")]


def _split_characteristic(cell: str) -> tuple[str, str]:
    """Split a characteristic into key and value, at its first separator outside brackets.

    >>> _split_characteristic("er (1: positive): 1"), _split_characteristic("arm = A")
    (('er (1: positive)', '1'), ('arm', 'A'))
    """
    masked = re.sub(r"\([^()]*\)|\[[^][]*\]", lambda match: "_" * len(match[0]), cell)
    if match := re.search(r":(\s|$)|\s=(\s|$)(?!.*: )", masked) or re.search("[:=]", masked):
        return cell[: match.start()].strip(), cell[match.end() :].strip()
    return "characteristics", cell


def read_samples(path: Path | str) -> pd.DataFrame:
    """Read the header of a series matrix: one row per sample, and one text column per key.

    Each characteristic is stored under its own key, whichever line it is on. An absent value is
    ``""``, and the different values of a repeated key are joined by `SEVERAL`.
    """
    ids: list[str] = []
    values: dict[str, dict[int, list[str]]] = defaultdict(lambda: defaultdict(list))
    stream = decode_file(Path(path), newline="\n")  # a field may contain a carriage return
    for tag, *cells in map(_split_line, stream):
        if tag == "!series_matrix_table_begin":
            ids = ids or _split_line(next(stream, ""))[1:]
            break
        if tag == "!Sample_geo_accession":
            ids = list(filter(None, cells))
        elif (field := _SAMPLE_FIELDS.get(tag)) or tag.startswith("!Sample_characteristics"):
            for index, cell in enumerate(cells):
                key, value = (field, cell) if field else _split_characteristic(cell)
                if value and value not in values[key][index]:
                    values[key][index].append(value)
    if not ids:
        raise InputError(f"{path} names no samples. Give a GEO *_series_matrix.txt.gz file.")
    columns = {
        key: [VALUE_SEPARATOR.join(values[key][i]) for i in range(len(ids))] for key in values
    }
    return pd.DataFrame(columns, index=pd.Index(ids, name="sample"))


def _extract_table(path: Path, kind: str) -> IO[str]:
    """Return the lines between ``!<kind>_table_begin`` and ``!<kind>_table_end``."""
    stream = decode_file(path, newline="\n")
    if not any(line.startswith(f"!{kind}_table_begin") for line in stream):
        raise InputError(f"{path} has no !{kind}_table_begin. It is another kind of file.")
    table, end_tag, _ = stream.read().partition(f"!{kind}_table_end")
    if not end_tag:
        raise InputError(f"{path} is truncated: it lacks !{kind}_table_end. Download it again.")
    return io.TextIOWrapper(io.BytesIO(table.encode()), "utf-8")  # a quarter of a StringIO's size


def read_values(
    path: Path, is_selected: Callable[[str], object], skip_lines: int = 0, probe_column: str = ""
) -> pd.DataFrame:
    """Read the selected columns of a table of probes by samples, as samples by probes.

    The table is tab-separated unless its name contains ``.csv``. The probe ids are in the first
    column unless `probe_column` names another.
    """
    text = DelimitedText(path.name, decode_file(path), "," if ".csv" in path.name.lower() else "\t")
    return _parse_values(text, is_selected, skip_lines, probe_column)


def _parse_values(
    text: DelimitedText, is_selected: Callable[[str], object], skip_lines: int, probe_column: str
) -> pd.DataFrame:
    header = read_header(text, skip_lines + 1)
    if probe_column and probe_column not in header.columns:
        raise InputError(f"it has no column {probe_column!r}; its first are {header.columns[:5]}")
    id_index = header.columns.index(probe_column) if probe_column else 0
    cells = parse_table(header, id_index)
    columns = enumerate(cells.numbers.columns)
    selected = [i for i, name in columns if (i or not id_index) and is_selected(name)]
    texts = cells.texts.loc[cells.texts["column"].isin(selected), "text"]
    if len(invalid := texts[~names.match_names(f"{names.MISSING}|none", texts)]):
        raise InputError(f"{text.file_name} is not a table of numbers: it has {invalid.iloc[0]!r}.")
    return cells.numbers.iloc[:, selected].T.rename_axis(columns=None)


def has_values(path: Path) -> bool:
    """Return whether a series matrix has a row of values. That of an RNA-seq series has none."""
    return len(_extract_table(path, "series_matrix").readlines(2**20)) > 1


def read_series_matrix(path: Path | str) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Read the values (samples by probes) and the header (see `read_samples`) of a matrix."""
    samples = read_samples(path)
    text = DelimitedText(Path(path).name, _extract_table(Path(path), "series_matrix"), "\t")
    limits.validate_shape(text.row_count, len(samples), "rows")
    expression = _parse_values(text, bool, 0, "") if text.row_count > 1 else pd.DataFrame()
    if expression.isna().to_numpy().all():
        raise InputError(
            f"{path} describes {len(samples)} samples but holds no expression values. "
            "They are in the supplementary files or NCBI's count table, on the series' GEO page. "
            "Give that as the table, and this file as --labels."
        )
    if sorted(expression.index) != sorted(samples.index):
        raise InputError(f"The header and table of {path} name different samples. Check the file.")
    return expression.loc[samples.index], samples


def read_symbols(path: Path, column: str = "Gene symbol") -> pd.Series:
    """Read one column of a platform table, indexed by probe."""
    return _read_annotation(_extract_table(path, "platform"), "ID", column)


def read_gene_ids(path: Path) -> pd.Series:
    """Read the symbol of each ``GeneID`` of NCBI's count tables."""
    return _read_annotation(decode_file(path), "GeneID", "Symbol")


def _read_annotation(stream: IO[str], key: str, column: str) -> pd.Series:
    table = pd.read_table(
        stream, usecols=[key, column], dtype=str, na_filter=False, quoting=csv.QUOTE_NONE
    )
    return table.set_index(key)[column]
