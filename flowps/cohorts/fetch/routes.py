"""One loader per source, which turns its files into log2 expression and labelled samples."""

import re
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from flowps.cohorts import counts
from flowps.cohorts.catalogue import CatalogueEntry
from flowps.cohorts.fetch import gdc
from flowps.cohorts.fetch.download import Downloader
from flowps.cohorts.fetch.rules import label_samples
from flowps.cohorts.reader import geo
from flowps.errors import InputError

#: Expression (samples by genes) and sample annotation, with the same index.
type CohortTables = tuple[pd.DataFrame, pd.DataFrame]

_GEO_URL = "https://ftp.ncbi.nlm.nih.gov/geo"
_GEO_RECORD_URL = (
    "https://www.ncbi.nlm.nih.gov/geo/query/acc.cgi?targ=self&acc={}&form=text&view=full"
)
# The same files under www.ncbi.nlm.nih.gov/geo/download can return a bot check.
_NCBI_COUNTS_URL = f"{_GEO_URL}/rnaseq_counts"
_GENOME = "GRCh38.p13"
_TCGA_URL = (
    "https://tcga-xena-hub.s3.us-east-1.amazonaws.com/download/TCGA.{}.sampleMap%2FHiSeqV2.gz"
)
_TARGET_URL = "https://gdc.xenahubs.net/download/{}.star_tpm.tsv.gz"


def _get_range_directory(accession: str) -> str:
    """Return the name of GEO's directory for the range of 1,000 that contains `accession`.

    >>> _get_range_directory("GSE5122"), _get_range_directory("GPL96")
    ('GSE5nnn', 'GPLnnn')
    """
    return f"{accession[:3]}{accession[3:-3]}nnn"


def _is_linear(values: pd.DataFrame) -> bool:
    """Return whether over 1% of `values` exceed 50, which log2 values do not."""
    return bool((values.to_numpy() > 50).sum() > 0.01 * values.notna().to_numpy().sum())


def _convert_to_log2(values: pd.DataFrame, expected_scale: str) -> pd.DataFrame:
    """Log-transform linear values. Raise `InputError` if their scale is not `expected_scale`."""
    scale = "linear" if _is_linear(values) else "log2"
    if expected_scale not in (scale, "unknown"):
        raise InputError(
            f"Expected {expected_scale} values, got {scale} values. "
            "Correct scale in the catalogue entry."
        )
    return np.log2(values.clip(lower=0) + 1) if scale == "linear" else values


def _normalise_counts(values: pd.DataFrame, method: str) -> pd.DataFrame:
    """Sum the columns of each gene, normalise library sizes by `method`, and log-transform."""
    values = values.T.groupby(level=0).sum().T.clip(lower=0)
    return counts.apply_normalisation(values, counts.choose_normalisation(values, method, True, []))


def _load_gene_symbols(entry: CatalogueEntry, downloader: Downloader) -> pd.Series:
    """Return the gene symbol of each probe that has one."""
    platform = entry.probe_platform or entry.platform
    if entry.symbols == "annot":
        platform_url = f"{_GEO_URL}/platforms/{_get_range_directory(platform)}/{platform}"
        hint = (
            f"{platform} may have no annotation file. In the catalogue entry, set symbols = "
            '"gene_assignment" to use that column of its record, or "none" to keep the ids'
        )
        url = f"{platform_url}/annot/{platform}.annot.gz"
        symbols = downloader.load_file(url, geo.read_symbols, hint=hint, optional=True)
        return symbols[(symbols != "") & ~symbols.str.contains("///")]
    assignments = downloader.load_file(
        _GEO_RECORD_URL.format(platform),
        partial(geo.read_symbols, column="gene_assignment"),
        f"{platform}.txt",
        hint='In the catalogue entry, set symbols = "annot", or "none" to keep the ids',
    )
    return assignments.str.extract(r"^\S+ // (\w\S*)", expand=False).dropna()


def _read_geo_matrix(path: Path) -> tuple[pd.DataFrame | None, pd.DataFrame]:
    """Return the values of a series matrix, or None if it has none, and its sample annotation."""
    if geo.has_values(path):
        return geo.read_series_matrix(path)
    return None, geo.read_samples(path)


def _load_supplement(
    entry: CatalogueEntry, url: str, samples: pd.DataFrame, downloader: Downloader
) -> pd.DataFrame:
    """Load log2 values from a supplementary file, matching its columns by title or accession."""
    titles = samples.get("column", samples["title"])
    accession_by_title = dict(zip(titles, samples.index, strict=True))

    def find_accession(column: str) -> str | None:
        accessions = set(re.findall(r"GSM\d+", column)) & set(samples.index)
        return accession_by_title.get(column) or min(accessions, default=None)

    def read_supplement(path: Path) -> pd.DataFrame:
        values = geo.read_values(path, find_accession, entry.skip_lines, entry.probe_column)
        values.index = values.index.map(find_accession)
        for accession, title in titles.items():
            if (column_count := (values.index == accession).sum()) != 1:
                raise ValueError(
                    f"expected 1 column for {accession} or {title!r}, got {column_count}"
                )
        return values

    hint = "Check supplement, skip_lines and derive.column in the catalogue entry"
    values = downloader.load_file(url, read_supplement, hint=hint, optional=True)
    values = values.loc[:, values.columns != ""].dropna(axis=1)
    if entry.scale != "log2" and _is_linear(values):
        return _normalise_counts(values, "auto")
    return _convert_to_log2(values, entry.scale)


def _load_ncbi_counts(series: str, accessions: pd.Index, downloader: Downloader) -> pd.DataFrame:
    """Load the counts that NCBI generates for a human RNA-seq series, as log2 CPM by gene."""
    filename = f"{series}_raw_counts_{_GENOME}_NCBI.tsv.gz"
    hint = (
        "The series matrix has no values, and NCBI does not provide counts for every series. In "
        "the catalogue entry, set supplement to the supplementary file that contains the values"
    )
    values = downloader.load_file(
        f"{_NCBI_COUNTS_URL}/{_get_range_directory(series)}/{filename}",
        lambda path: geo.read_values(path, accessions.__contains__),
        hint=hint,
        optional=True,
    )
    if values.empty:
        raise InputError(f"{filename} contains none of the labelled samples. {hint}.")
    if missing := [accession for accession in accessions if accession not in values.index]:
        print(f"NCBI has no counts for these samples, which are excluded: {', '.join(missing)}.")
    annotation_url = f"{_NCBI_COUNTS_URL}/annot/Human.{_GENOME}.annot.tsv.gz"
    symbols = downloader.load_file(annotation_url, geo.read_gene_ids)
    return _normalise_counts(values.set_axis(values.columns.map(symbols), axis=1), "cpm")


def _average_probes(
    values: pd.DataFrame, entry: CatalogueEntry, downloader: Downloader
) -> pd.DataFrame:
    """Return the mean of the log2 values of each gene's probes."""
    probes = values.columns
    genes = probes if entry.symbols == "none" else probes.map(_load_gene_symbols(entry, downloader))
    if entry.probe_column and probes[genes.notna()].nunique() < probes.nunique() / 4:
        raise InputError(
            f"Under 25% of the ids in {entry.probe_column} are probes of the platform. In the "
            'catalogue entry, correct probe_platform, or set symbols = "none" to keep the ids.'
        )
    return values.T.groupby(genes).mean().T


def load_geo_cohort(entry: CatalogueEntry, downloader: Downloader) -> CohortTables:
    """Load a GEO series from `entry.supplement`, else its series matrix, else NCBI's counts."""
    matrix_name = entry.matrix or entry.name
    series = matrix_name.partition("-")[0]
    series_url = f"{_GEO_URL}/series/{_get_range_directory(series)}/{series}"
    values, annotation = downloader.load_file(
        f"{series_url}/matrix/{matrix_name}_series_matrix.txt.gz",
        _read_geo_matrix,
        hint=f'If the series has several platforms, set matrix = "{series}-GPL…" in its entry',
    )
    samples = label_samples(annotation, entry)
    if entry.supplement:
        supplement_url = f"{series_url}/suppl/{entry.supplement}"
        values = _load_supplement(entry, supplement_url, samples, downloader)
    elif values is not None:
        values = _convert_to_log2(values.loc[samples.index], entry.scale).dropna(axis=1)
    else:
        values = _load_ncbi_counts(series, samples.index, downloader)
        samples = samples[samples.index.isin(values.index)]
        return values.loc[samples.index], samples
    return _average_probes(values.loc[samples.index], entry, downloader), samples


def _join_patients(
    entry: CatalogueEntry, matrices: list[pd.DataFrame], patients: pd.DataFrame
) -> CohortTables:
    """Join each patient's first row to their first sample, by `sample_codes` and then barcode."""
    values = pd.concat(matrices, join="inner")
    if values.empty:
        raise InputError("No labelled patient has expression values. Correct the catalogue entry.")
    values = values.sort_index(kind="stable").sort_index(
        key=lambda barcodes: barcodes.map(gdc.get_sample_code).map(entry.sample_codes.index),
        kind="stable",
    )
    values = values[~values.index.map(gdc.get_patient_id).duplicated()].sort_index()
    patients = patients.drop_duplicates("patient_id").set_index("patient_id", drop=False)
    samples = patients.loc[values.index.map(gdc.get_patient_id)].set_axis(values.index)
    return _convert_to_log2(values, entry.scale).dropna(axis=1), samples


def load_tcga_cohort(entry: CatalogueEntry, downloader: Downloader) -> CohortTables:
    """Load a TCGA cohort, labelled by each patient's earliest course with a recorded outcome."""
    drug_tables = []
    for project in entry.projects:
        filename = f"nationwidechildrens.org_clinical_drug_{project.lower()}.txt"
        search_url = gdc.build_search_url(filename)
        drug_tables.append(
            downloader.load_file(
                search_url, gdc.read_drug_table, filename, parse_search=gdc.read_search_result
            )
        )
    courses = label_samples(pd.concat(drug_tables, ignore_index=True), entry)
    read_matrix = partial(
        gdc.read_xena_matrix,
        patient_ids=set(courses["patient_id"]),
        sample_codes=entry.sample_codes,
    )
    matrices = [
        downloader.load_file(_TCGA_URL.format(project), read_matrix, f"TCGA.{project}.HiSeqV2.gz")
        for project in entry.projects
    ]
    return _join_patients(entry, matrices, courses.sort_values("start_day", kind="stable"))


def load_target_cohort(entry: CatalogueEntry, downloader: Downloader) -> CohortTables:
    """Load a TARGET cohort, labelled by the first workbook that has each patient's outcome."""
    read_workbook = partial(gdc.read_clinical_workbook, horizon_days=entry.horizon_days)
    workbooks = [
        downloader.load_file(f"{gdc.API_URL}/data/{uuid}", read_workbook, f"{name}.xlsx")
        for name, uuid in entry.workbooks.items()
    ]
    patients = label_samples(pd.concat(workbooks, ignore_index=True).fillna(""), entry)
    read_matrix = partial(
        gdc.read_xena_matrix,
        patient_ids=set(patients["patient_id"]),
        sample_codes=entry.sample_codes,
    )
    matrices = [
        downloader.load_file(_TARGET_URL.format(project), read_matrix) for project in entry.projects
    ]
    return _join_patients(entry, matrices, patients)


SOURCE_LOADERS = {"GEO": load_geo_cohort, "TCGA": load_tcga_cohort, "TARGET": load_target_cohort}
