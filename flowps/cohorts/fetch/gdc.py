"""Readers of TCGA and TARGET files: clinical tables from the GDC, expression from UCSC Xena."""

import csv
import json
from collections.abc import Collection
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

import pandas as pd

from flowps.cohorts.reader.files import open_table
from flowps.cohorts.reader.geo import read_values

API_URL = "https://api.gdc.cancer.gov"
_DRUG_COLUMNS = {
    "bcr_patient_barcode": "patient_id",
    "pharmaceutical_therapy_drug_name": "drug",
    "treatment_best_response": "best_response",
    "pharmaceutical_tx_started_days_to": "start_day",
}


def build_search_url(filename: str) -> str:
    """Return the URL of the GDC's search for `filename`."""
    filters = {"op": "=", "content": {"field": "file_name", "value": filename}}
    query = urlencode({"filters": json.dumps(filters), "fields": "file_id,md5sum"})
    return f"{API_URL}/files?{query}"


def read_search_result(path: Path) -> tuple[str, str]:
    """Return the URL and MD5 of the first file in a search result."""
    body = path.read_bytes()
    try:
        hit = json.loads(body)["data"]["hits"][0]
        return f"{API_URL}/data/{hit['file_id']}", hit["md5sum"]
    except (ValueError, LookupError, TypeError) as error:
        raise ValueError(f"the GDC search returned no file: {body[:80]!r}") from error


def _read_table(path: Path, id_column: str, **csv_options: Any) -> pd.DataFrame:
    """Read a text file, or the sheet of a workbook that has `id_column`, as strings."""
    stream = open_table(path, [], id_column).stream
    stream.seek(0)
    return pd.read_csv(stream, dtype=str, na_filter=False, **csv_options)


def read_drug_table(path: Path) -> pd.DataFrame:
    """Read a BCR Biotab drug table, which has one row per course of treatment."""
    table = _read_table(
        path,
        "bcr_patient_barcode",
        sep="\t",
        skiprows=[1, 2],  # alternative column names, and CDE ids
        usecols=list(_DRUG_COLUMNS),
        quoting=csv.QUOTE_NONE,
    ).rename(columns=_DRUG_COLUMNS)
    return table.assign(start_day=pd.to_numeric(table["start_day"], errors="coerce"))


def read_clinical_workbook(path: Path, horizon_days: int) -> pd.DataFrame:
    """Read a TARGET clinical workbook, and add each patient's `status` at `horizon_days`."""
    table = _read_table(path, "TARGET USI").rename(columns=str.strip).map(str.strip)
    days = pd.to_numeric(table["Event Free Survival Time in Days"], errors="coerce")
    has_event = ~table["First Event"].str.lower().isin(["none", "censored", "unknown", "na", ""])
    status = pd.Series("", table.index).mask(has_event & days.notna(), "event")
    status = status.mask(days > horizon_days, "event-free")
    patient_ids = table.pop("TARGET USI")
    return table.assign(patient_id=patient_ids, status=status)


def get_patient_id(barcode: str) -> str:
    """Return the prefix of a sample barcode that identifies the patient.

    >>> get_patient_id("TARGET-20-ABCDEF-09A")
    'TARGET-20-ABCDEF'
    """
    return "-".join(barcode.split("-")[:3])


def get_sample_code(barcode: str) -> str:
    """Return the two digits of a sample barcode that encode the sample type."""
    return barcode.removeprefix(get_patient_id(barcode))[1:3]


def read_xena_matrix(
    path: Path, patient_ids: Collection[str], sample_codes: list[str]
) -> pd.DataFrame:
    """Read the samples of `patient_ids` that have one of `sample_codes`, skipping all others."""

    def is_selected(barcode: str) -> bool:
        return get_patient_id(barcode) in patient_ids and get_sample_code(barcode) in sample_codes

    table = read_values(path, is_selected)
    return table.set_axis(table.columns.str.replace(r"^(ENSG\d+)\.\d+$", r"\1", regex=True), axis=1)
