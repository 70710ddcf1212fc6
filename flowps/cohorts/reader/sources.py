"""Load any source of a table: a file, a cohort or a DataFrame."""

from dataclasses import replace
from pathlib import Path

import pandas as pd

from flowps.cohorts import directory
from flowps.cohorts.embedded import EMBEDDED, load_with_censored
from flowps.cohorts.reader import geo, limits, names
from flowps.cohorts.reader.cells import CellTable, parse_frame, parse_table
from flowps.cohorts.reader.columns import format_cells
from flowps.cohorts.reader.files import detect_format, open_binary, open_table
from flowps.cohorts.reader.header import (
    add_missing_names,
    detect_decimal_mark,
    find_id_column,
    read_header,
)
from flowps.cohorts.registry import load_cohort
from flowps.errors import InputError, require_extra
from flowps.notes import Note, list_names

type Source = str | Path | pd.DataFrame


def get_source_name(source: Source) -> str:
    """Return the name of a source for messages."""
    return "the table" if isinstance(source, pd.DataFrame) else Path(source).name


def _resolve_source(source: object) -> tuple[Path, str]:
    """Return the path and the format of a source."""
    if isinstance(source, pd.DataFrame):
        return Path(), "frame"
    if not isinstance(source, str | Path):
        raise InputError(
            f"A {type(source).__name__} has no sample ids. Give a path or a DataFrame or, for "
            "labels, a Series indexed by sample id."
        )
    path = Path(source).expanduser()
    return path, detect_format(path) if path.is_file() else "cohort"


def load_cells(source: Source, verbatim: str, genes_in: str | None, notes: list[Note]) -> CellTable:
    """Load a table of values. The size of a text file is validated before it is parsed."""
    if genes_in not in ("rows", "columns", None):
        raise InputError(f"--genes-in must be 'rows' or 'columns', got {genes_in!r}.")
    if isinstance(source, pd.DataFrame):
        limits.validate_shape(*source.shape)
        return parse_frame(source, verbatim)
    path, file_format = _resolve_source(source)
    if file_format == "cohort":
        return _load_cohort_cells(path, notes)
    if file_format == "h5ad":
        return _load_h5ad(path, notes)
    if file_format == "geo":
        expression, samples = geo.read_series_matrix(path)
        return CellTable(expression, samples=samples)
    header = read_header(open_table(path, notes))
    id_index = find_id_column(header)
    if names.match_names(names.OUTCOME, header.columns[id_index + 1 :]).any():
        genes_in = genes_in or "columns"
    limits.validate_shape(header.text.row_count, len(header.columns), genes_in)
    header = add_missing_names(header, id_index)
    return parse_table(header, id_index, verbatim, detect_decimal_mark(header, notes))


def load_sheet(source: Source, outcome: str | None, notes: list[Note]) -> pd.DataFrame:
    """Load labels or a gene map as strings. The ids are an ordinary column."""
    path, file_format = _resolve_source(source)
    if file_format in ("text", "workbook"):
        outcomes = f"{names.build_pattern([outcome])}|{names.OUTCOME}"
        text = open_table(path, notes, outcomes, f"{names.PATIENT}|sample.*")
        limits.validate_shape(text.row_count // 10, 1)  # allow ten probes per gene
        return read_header(text).read_strings()
    if isinstance(source, pd.DataFrame):
        sheet = source
    elif file_format == "geo":
        sheet = geo.read_samples(path)
    else:
        sheet = load_cells(source, names.NOTHING, None, notes).samples
    sheet = sheet.rename_axis(str(sheet.index.name or "")).reset_index(allow_duplicates=True)
    return sheet.apply(format_cells).rename(columns=lambda name: str(name).strip())


def _load_cohort_cells(path: Path, notes: list[Note]) -> CellTable:
    """Load a cohort by id or directory, including the samples that lack its default outcome."""
    if str(path) in EMBEDDED:
        cohort, is_known = load_with_censored(str(path))
        samples = cohort.samples.join(cohort.outcome.where(is_known)).apply(format_cells)
        provenance = {"name": cohort.name, "kind": cohort.kind, "origin": cohort.origin}
        times = cohort.samples["time"].mask(cohort.y == 1, float("inf"))
        return CellTable(
            cohort.expression, samples=samples, provenance=provenance, exit_times=times
        )
    location = directory.find_cohort_directories().get(str(path), path)
    if not (location / directory.EXPRESSION).is_file():
        if not path.suffix and len(path.parts) == 1:
            load_cohort(path.name)  # raises the error that lists the available cohorts
        raise InputError(f"There is no table file or cohort directory at {path}. Check the path.")
    provenance = {"name": location.resolve().name, **directory.identify_cohort(location)}
    cells = directory.read_expression(location, provenance["kind"], notes)
    cells.numbers.index.name = "sample"
    samples = directory.read_samples(location, notes).reindex(cells.numbers.index)
    return replace(cells, samples=samples, provenance=provenance)


def _load_h5ad(path: Path, notes: list[Note]) -> CellTable:
    require_extra("h5ad", "anndata")
    from anndata.io import read_elem
    from h5py import File

    with open_binary(path) as stream, File(stream) as file:
        if "obs" not in file or "var" not in file:
            raise InputError(f"{path.name} is HDF5, but not AnnData. Save it as h5ad or CSV.")
        samples, genes = (pd.DataFrame(read_elem(file[key])) for key in ("obs", "var"))
        limits.validate_shape(len(samples), len(genes), "columns")
        keys = ["X", *(f"layers/{name}" for name in file.get("layers", ())), "raw/X"]
        keys = [key for key in keys if key in file and getattr(file[key], "shape", True)]
        if keys[:1] != ["X"] and (len(keys) != 1 or keys == ["raw/X"]):
            raise InputError(f"X is empty in {path.name}. Copy to it one of: {list_names(keys)}.")
        values = read_elem(file[keys[0]])
    others = t" It also has {list_names(keys[1:])}." if keys[1:] else ""
    message = t"The values are the matrix {keys[0]!r} of {path.name!r}.{others}"
    notes.append(Note("matrix_selected", message))
    values = values.toarray() if hasattr(values, "toarray") else values
    expression = pd.DataFrame(values, samples.index, genes.index, dtype=float)
    aliases = [pd.Index(format_cells(genes[c])) for c in genes.select_dtypes(exclude="number")]
    return CellTable(expression, samples=samples.apply(format_cells), gene_aliases=aliases)
