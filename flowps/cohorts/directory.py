"""A cohort on disk: expression.csv.gz, samples.csv and, if it was fetched, provenance.json."""

import json
import tomllib
from dataclasses import replace
from hashlib import sha256
from pathlib import Path
from typing import Any

import pandas as pd

from flowps._io.files import ASSETS, COHORT_FILES, get_cohorts_directory
from flowps.cohorts.cohort import Cohort
from flowps.cohorts.reader.cells import CellTable, parse_table, split_table
from flowps.cohorts.reader.columns import mask_na_markers, parse_numbers
from flowps.cohorts.reader.files import open_table
from flowps.cohorts.reader.header import detect_decimal_mark, find_id_column, read_header
from flowps.cohorts.reader.samples import validate_ids
from flowps.cohorts.reader.values import validate_magnitude
from flowps.errors import InputError
from flowps.notes import Note, list_names

FORMAT_VERSION = 1
EXPRESSION, SAMPLES, PROVENANCE = FILES = COHORT_FILES
EXTRACTS = tomllib.loads((ASSETS / "data" / "extracts.toml").read_text("utf-8"))


def find_cohort_directories() -> dict[str, Path]:
    """Return the cohort directories under FLOWPS_DATA, by id."""
    matches = [
        file.parent for name in FILES for file in get_cohorts_directory().glob(f"[!.]*/{name}")
    ]
    return {directory.name: directory for directory in sorted(matches)}


def _hash_tables(directory: Path) -> dict[str, str]:
    paths = (directory / EXPRESSION, directory / SAMPLES)
    return {path.name: sha256(path.read_bytes()).hexdigest() for path in paths if path.is_file()}


def read_provenance(directory: Path) -> dict[str, Any] | None:
    """Return the record that `fetch` wrote, or None if there is none or a table has changed."""
    try:
        record = json.loads((directory / PROVENANCE).read_bytes())
        is_newer = record["format_version"] > FORMAT_VERSION
        is_intact = record["sha256"] == _hash_tables(directory)
    except FileNotFoundError, ValueError, KeyError, TypeError:
        return None
    if is_newer:
        raise InputError(
            f"{directory} was written by a newer flowps. Upgrade, or delete the directory."
        )
    return record if is_intact else None


def identify_cohort(directory: Path) -> dict[str, Any]:
    """Return the `kind`, `origin` and `preselected` of a cohort, from its file contents."""
    if record := read_provenance(directory):
        return {"kind": "fetched", "origin": record["origin"], "preselected": False}
    digest = _hash_tables(directory).get(EXPRESSION)
    unknown = {"origin": "unknown", "preselected": True}
    match = next((extract for extract in EXTRACTS.values() if extract["sha256"] == digest), unknown)
    return {"kind": "extract", "origin": match["origin"], "preselected": match["preselected"]}


def read_expression(directory: Path, kind: str, notes: list[Note]) -> CellTable:
    """Read the values of all samples. The layout of a fetched cohort is known, not inferred."""
    text = open_table(directory / EXPRESSION, notes)
    if kind == "fetched":
        return parse_table(read_header(replace(text, delimiter=","), 1), 0)
    header = read_header(text)
    return parse_table(
        header, find_id_column(header), decimal_mark=detect_decimal_mark(header, notes)
    )


def read_samples(directory: Path, notes: list[Note]) -> pd.DataFrame:
    """Read the clinical columns of all samples, as text."""
    header = read_header(open_table(directory / SAMPLES, notes))
    cells = parse_table(header, find_id_column(header), verbatim=r"[\s\S]*")
    samples = cells.format_columns(cells.numbers.columns != "")
    validate_ids(samples, SAMPLES)
    return samples.rename_axis("sample")


def read_outcomes(directory: Path) -> tuple[pd.Series, pd.DataFrame]:
    """Read the outcome and the clinical columns of the samples that have an outcome."""
    samples = mask_na_markers(read_samples(directory, []))
    for expected in {"response", "relapse", "patient_id"} - set(samples):  # in another letter case
        samples = samples.rename(columns={c: expected for c in samples if c.lower() == expected})
    for index, (column, cells) in enumerate(list(samples.items())):
        if column != "patient_id" and (numbers := parse_numbers(cells)).count() == cells.count():
            samples.isetitem(index, numbers.astype(int) if (numbers % 1 == 0).all() else numbers)
    name = next((name for name in ("response", "relapse") if name in samples), None)
    if name is None or not samples[name].dropna().isin([0, 1]).all():
        actual = list_names(samples if name is None else samples[name].dropna().unique())
        raise InputError(
            f"{directory / SAMPLES} needs a column 'response' or 'relapse' of 1, 0 or nothing. "
            f"It has {actual}."
        )
    samples = samples.dropna(subset=name)
    if "patient_id" in samples:  # samples of unknown patients are not one patient
        samples = samples.fillna({"patient_id": samples.index.to_series()})
    return samples[name].astype(int), samples.drop(columns=name)


def load_directory(directory: Path) -> Cohort:
    """Load the samples that have an outcome, in the order of samples.csv."""
    (outcome, samples), provenance_fields = read_outcomes(directory), identify_cohort(directory)
    cells = read_expression(directory, provenance_fields["kind"], [])
    cells, others = split_table(cells, cells.numbers.columns == "", [])
    for name in others:
        raise InputError(f"Column {name} of {EXPRESSION} is not numeric. Move it to {SAMPLES}.")
    validate_ids(others, EXPRESSION)
    expression = cells.require_numbers().rename_axis("sample")
    if absent := list(outcome.index.difference(expression.index)):
        raise InputError(f"{EXPRESSION} has no row for sample {absent[0]}. Add it to {directory}.")
    genes = expression.columns.to_series()
    repeat = genes.groupby(genes).cumcount()  # a gene's later columns become A.1, A.2 and so on
    expression.columns = pd.Index(genes.mask(repeat > 0, genes + "." + repeat.astype(str)))
    expression = expression.loc[outcome.index]
    validate_magnitude(expression)
    return Cohort(directory.name, expression, outcome, samples, **provenance_fields)


def write_directory(
    directory: Path, expression: pd.DataFrame, samples: pd.DataFrame, record: dict[str, Any]
) -> None:
    """Create a cohort directory. Equal tables give equal bytes."""
    directory.mkdir()
    compression = {"method": "gzip", "compresslevel": 1, "mtime": 0}
    expression.round(6).to_csv(
        directory / EXPRESSION, index_label="sample", compression=compression
    )
    samples.to_csv(directory / SAMPLES, index_label="sample")
    record = {"format_version": FORMAT_VERSION, **record, "sha256": _hash_tables(directory)}
    (directory / PROVENANCE).write_text(json.dumps(record, indent=2), "utf-8")
