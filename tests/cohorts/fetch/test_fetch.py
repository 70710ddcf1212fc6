"""Fetch over HTTP from a loopback server that serves synthetic files in each source's format."""

import gzip
import hashlib
import io
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from urllib.parse import parse_qs, urlsplit

import numpy as np
import pandas as pd
import pytest

from flowps.cohorts import load_cohort
from flowps.cohorts.catalogue import load_catalogue
from flowps.cohorts.fetch import download
from flowps.cohorts.fetch.run import fetch_cohorts

GEO = "/ftp.ncbi.nlm.nih.gov/geo"
MATRIX = f"{GEO}/series/GSE1nnn/GSE1234/matrix/GSE1234_series_matrix.txt.gz"
ANNOTATION = f"{GEO}/platforms/GPLnnn/GPL96/annot/GPL96.annot.gz"
NCBI_COUNTS = f"{GEO}/rnaseq_counts/GSE1nnn/GSE1234_raw_counts_GRCh38.p13_NCBI.tsv.gz"
NCBI_ANNOTATION = f"{GEO}/rnaseq_counts/annot/Human.GRCh38.p13.annot.tsv.gz"
GDC = "/api.gdc.cancer.gov"
USER_ENTRY = """
[GSE1234]
platform = "GPL96"
outcome = "pcr"
responder = 'yes'
non_responder = 'no'
counts = [1, 2]
"""
PROBES = {
    "a1": [1, 3, 7, 0],
    "a2": [7, 15, 1023, 0],
    "b": [255, -5, 63, 0],
    "multiple": [1, 2, 3, 4],
    "unannotated": [1, 2, 3, 4],
    "missing": [1, "null", 3, 4],
    "constant": [1, 1, 1, 9],
}


def make_tsv(*rows):
    return "".join("\t".join(map(str, row)) + "\n" for row in rows).encode()


def make_series_matrix(fields, probes, titles="abcd"):
    def quote_row(tag, cells):
        return [tag, *(f'"{cell}"' for cell in cells)]

    ids = [f"GSM{i + 1}" for i in range(len(titles))]
    return gzip.compress(
        make_tsv(
            quote_row("!Series_title", ["Synthetic"]),
            quote_row("!Sample_title", titles),
            quote_row("!Sample_geo_accession", ids),
            *(quote_row("!Sample_characteristics_ch1", cells) for cells in fields),
            ["!series_matrix_table_begin"],
            quote_row('"ID_REF"', ids),
            *([f'"{probe}"', *values] for probe, values in probes.items()),
            ["!series_matrix_table_end"],
        )
    )


def make_platform_table(column, **genes):
    rows = ["^Annotation"], ["!platform_table_begin"], ["ID", column], *genes.items()
    return make_tsv(*rows, ["!platform_table_end"])


VALID_MATRIX = make_series_matrix([["pcr: yes", "pcr: no", "pcr: no", "pcr: NA"]], PROBES)


class Handler(BaseHTTPRequestHandler):
    """Serve the `server.queued_replies` of a path first, and then `server.files`."""

    def do_GET(self):
        url = urlsplit(self.path)
        key = url.path
        if key == f"{GDC}/files":
            key += "/" + json.loads(parse_qs(url.query)["filters"][0])["content"]["value"]
        self.server.requested_paths.append(key)
        queue = self.server.queued_replies.get(key)
        reply = queue.pop(0) if queue else self.server.files.get(key, 404)
        if reply == "stall":
            self.server.finished.wait()
            return
        status, body = (reply, b"") if isinstance(reply, int) else (200, reply)
        self.send_response(status)
        if status == 429:
            self.send_header("Retry-After", "30")
        if status == 302:
            self.send_header("Location", "/moved")
        if reply == "truncate":
            self.send_header("Content-Length", str(len(VALID_MATRIX)))
            body = VALID_MATRIX[:50]
        self.end_headers()
        self.wfile.write(body)


@pytest.fixture(autouse=True)
def server(tmp_path, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        genes = {"a1": "A", "a2": "A", "b": "B", "multiple": "A///B", "unannotated": ""}
        annotation = make_platform_table("Gene symbol", **genes, missing="C", constant="D")
        server.files = {MATRIX: VALID_MATRIX, ANNOTATION: gzip.compress(annotation)}
        server.queued_replies, server.requested_paths, server.delays = {}, [], []
        server.finished = threading.Event()
        monkeypatch.setenv("FLOWPS_MIRROR", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv("FLOWPS_DATA", str(tmp_path))
        monkeypatch.setattr("urllib3.util.retry.time", SimpleNamespace(sleep=server.delays.append))
        (tmp_path / "catalogue.toml").write_text(USER_ENTRY)
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.finished.set()
        server.shutdown()


@pytest.fixture
def write_catalogue(tmp_path):
    return lambda text: (tmp_path / "catalogue.toml").write_text(text)


def list_files(directory):
    return {path.name for path in directory.rglob("*") if path.is_file()} - {"catalogue.toml"}


def test_geo_cohort_is_fetched_from_user_entry(tmp_path):
    assert fetch_cohorts(["GSE1234"]) == {"GSE1234": None}
    cohort = load_cohort("GSE1234")
    assert cohort.expression.to_dict("list") == {"A": [2, 3, 6.5], "B": [8, 0, 6]}
    assert cohort.outcome.to_dict() == {"GSM1": 1, "GSM2": 0, "GSM3": 0}
    assert (cohort.kind, cohort.origin, cohort.preselected) == ("fetched", "GEO GSE1234", False)
    assert json.loads((tmp_path / "GSE1234" / "provenance.json").read_text())["sources"][0] == {
        "file": "GSE1234_series_matrix.txt.gz",
        "url": f"https:/{MATRIX}",
        "sha256": hashlib.sha256(VALID_MATRIX).hexdigest(),
    }


def test_series_with_multiple_platforms(server, write_catalogue):
    write_catalogue("[GSE9782]\ncounts = [1, 1]")
    fields = [
        ["treatment = PS341"] * 3 + ["treatment = Dex"],
        [f"PGx_Responder = {value}" for value in ("NR", "IE", "R", "R")],
    ]
    path = f"{GEO}/series/GSE9nnn/GSE9782/matrix/GSE9782-GPL96_series_matrix.txt.gz"
    server.files[path] = make_series_matrix(fields, PROBES)
    assert fetch_cohorts(["GSE9782"]) == {"GSE9782": None}
    assert load_cohort("GSE9782").outcome.to_dict() == {"GSM1": 0, "GSM3": 1}


def test_exon_array_is_annotated_from_platform_record(server):
    fields = [["treatment_response: CR", "treatment_response: PR"], ["diagnosis: MM"] * 2]
    path = f"{GEO}/series/GSE39nnn/GSE39754/matrix/GSE39754_series_matrix.txt.gz"
    server.files[path] = make_series_matrix(fields, {"10": [5, 6], "11": [7, 8]}, "ab")
    genes = {"10": "NM_1 // HLA-A // a gene // 1p // 9 /// NM_2 // B // b // 1p // 8", "11": "---"}
    server.files["/www.ncbi.nlm.nih.gov/geo/query/acc.cgi"] = make_platform_table(
        "gene_assignment", **genes
    )
    assert fetch_cohorts(["GSE39754"]) == {"GSE39754": None}
    assert load_cohort("GSE39754").expression.to_dict("list") == {"HLA-A": [5, 6]}


@pytest.mark.parametrize(
    "id_columns", [["id", "u133pl2_id"], ["u133pl2_id"]], ids=["full", "as R writes it"]
)
def test_values_are_read_from_supplement(server, write_catalogue, id_columns):
    write_catalogue("[GSE55145]\ncounts = [1, 1]")
    key, series = load_catalogue()["GSE55145"].outcome, f"{GEO}/series/GSE55nnn/GSE55145"
    fields, titles = [[f"{key}: TBRP (good)", f"{key}: stable"]], ["ifm67_1 x", "ifm67_10 x"]
    table = make_tsv(
        *[["a comment"]] * 4, [*id_columns, "ifm67_10", "ifm67_1"], ["07", "p_at", 5, 6]
    )
    table += make_tsv(["08", "p_at", 7, 8], ["09", "", 1, 2])
    annotation = gzip.compress(make_platform_table("Gene symbol", p_at="NA"))
    server.files[ANNOTATION.replace("GPL96", "GPL570")] = annotation
    server.files[f"{series}/matrix/GSE55145_series_matrix.txt.gz"] = make_series_matrix(
        fields, {}, titles
    )
    server.files[f"{series}/suppl/GSE55145_matrix_ifm67.txt.gz"] = gzip.compress(table)
    assert fetch_cohorts(["GSE55145"]) == {"GSE55145": None}
    cohort = load_cohort("GSE55145")
    assert cohort.expression.to_dict() == {"NA": {"GSM1": 7, "GSM2": 6}}
    assert list(cohort.y) == [1, 0]


EMPTY_MATRIX = make_series_matrix([["pcr: yes", "pcr: no", "pcr: no", "pcr: no"]], {})
SUPPLEMENT = f"{GEO}/series/GSE1nnn/GSE1234/suppl/values.csv.gz"


def test_rna_seq_series_uses_ncbi_counts(server, capsys):
    rows = [["GeneID", "GSM3", "GSM1", "GSM2"], [1, 200, 100, 900], [2, 1800, 900, 100]]
    genes = make_tsv(["GeneID", "Symbol", "Description"], [1, "A", '"5 prime'], [2, "B", ""])
    server.files[MATRIX] = EMPTY_MATRIX
    server.files[NCBI_COUNTS] = gzip.compress(make_tsv(*rows))
    server.files[NCBI_ANNOTATION] = gzip.compress(genes)
    assert fetch_cohorts(["GSE1234"]) == {"GSE1234": None}
    values = load_cohort("GSE1234").expression
    assert list(values) == ["A", "B"]
    assert list(values.loc["GSM1"]) == list(values.loc["GSM3"]) != list(values.loc["GSM2"])
    assert "excluded: GSM4" in capsys.readouterr().out


def test_csv_supplement_is_matched_by_accession_or_title(server, write_catalogue):
    write_catalogue(
        USER_ENTRY.replace("[1, 2]", "[1, 3]") + "supplement = 'values.csv.gz'\nsymbols = 'none'"
    )
    table = b"gene,GSM2_x.bam,a,GSM4,GSM3,GSM11\nNA,2,1,4,3,9\n"
    server.files |= {MATRIX: EMPTY_MATRIX, SUPPLEMENT: gzip.compress(table)}
    assert fetch_cohorts(["GSE1234"]) == {"GSE1234": None}
    assert load_cohort("GSE1234").expression.to_dict("list") == {"NA": [1, 2, 3, 4]}


@pytest.mark.parametrize(
    ("files", "settings", "message"),
    [
        ({ANNOTATION: 404}, "", 'symbols = "gene_assignment"'),
        ({ANNOTATION: gzip.compress(make_platform_table("Other", a1="A"))}, "", "Gene symbol"),
        ({MATRIX: EMPTY_MATRIX}, "", "set supplement"),
        ({MATRIX: gzip.compress(b"Something else")}, "", "unexpected content"),
        ({SUPPLEMENT: gzip.compress(b"id,x\nA,1\n")}, "supplement = 'values.csv.gz'", "skip_lines"),
    ],
)
def test_permanent_error_is_not_retried(server, write_catalogue, files, settings, message):
    write_catalogue(USER_ENTRY + settings)
    server.files |= files
    error = fetch_cohorts(["GSE1234"])["GSE1234"]
    assert message in error
    assert "again" not in error
    assert not server.delays


DRUG_SEARCH = f"{GDC}/files/nationwidechildrens.org_clinical_drug_lgg.txt"


@pytest.fixture
def drug_table(server):
    """Serve the files of TCGA-LGG, and return its drug table."""
    table = make_tsv(
        [
            "bcr_patient_barcode",
            "pharmaceutical_therapy_drug_name",
            "pharmaceutical_tx_started_days_to",
            "treatment_best_response",
        ],
        ["bcr_patient_barcode", "drug_name", "days_to_drug_therapy_start", "measure_of_response"],
        ["CDE_ID:1"] * 4,
        ["TCGA-AA-0001", "Temodar", "[Not Available]", "Clinical Progressive Disease"],
        ["TCGA-AA-0001", "Temodar", 100, "Clinical Progressive Disease"],
        ["TCGA-AA-0001", "TEMOZOLOMIDE", 20, "Stable Disease"],
        ["TCGA-AA-0002", "Avastin", 1, "Complete Response"],
        ["TCGA-AA-0002", "Temodar", 2, "[Not Available]"],
        ["TCGA-AA-0002", "Temodar", 3, "Clinical Progressive Disease"],
        ["TCGA-AA-0003", "Temodar", 3, "Partial Response"],
    )
    hits = [{"id": "abc", "file_id": "abc", "md5sum": hashlib.md5(table).hexdigest()}]
    values = make_tsv(["sample", "TCGA-AA-0001-02", "TCGA-AA-0002-01", "TCGA-AA-0001-01"], "A123")
    xena = "/tcga-xena-hub.s3.us-east-1.amazonaws.com/download/TCGA.LGG.sampleMap%2FHiSeqV2.gz"
    server.files[DRUG_SEARCH] = json.dumps({"data": {"hits": hits}, "warnings": {}}).encode()
    server.files |= {f"{GDC}/data/abc": table, xena: gzip.compress(values)}
    return table


def test_tcga_uses_earliest_course_and_primary_tumour(drug_table, write_catalogue):
    write_catalogue("[TCGA-LGG]\ncounts = [2, 2]")
    assert fetch_cohorts(["TCGA-LGG"]) == {"TCGA-LGG": None}
    cohort = load_cohort("TCGA-LGG")
    assert cohort.outcome.to_dict() == {"TCGA-AA-0001-01": 1, "TCGA-AA-0002-01": 0}
    np.testing.assert_array_equal(cohort.X, [[3], [2]])


def test_truncated_drug_table_fails_checksum(server, drug_table, tmp_path):
    server.files[f"{GDC}/data/abc"] = b"".join(drug_table.splitlines(keepends=True)[:-1])
    assert "MD5" in fetch_cohorts(["TCGA-LGG"])["TCGA-LGG"]
    assert not list_files(tmp_path)


def test_empty_search_result_is_reported(server):
    server.files[DRUG_SEARCH] = b'{"data": {"hits": []}}'
    assert "search returned no file" in fetch_cohorts(["TCGA-LGG"])["TCGA-LGG"]


def test_target_is_labelled_at_horizon_and_split_by_transplant(server):
    columns = ["TARGET USI", "First Event", "Event Free Survival Time in Days", "SCT in 1st CR"]
    discovery = [
        ["TARGET-20-A", "None", 900, "Yes"],
        ["TARGET-20-B", "Relapse", 730, "Yes"],
        ["TARGET-20-C", "None", 100, "Yes"],
        ["TARGET-20-D", "Relapse", 731, "No"],
    ]
    validation = [
        ["TARGET-20-D", "Relapse", 731, "No"],
        ["TARGET-20-E", "Death", 5, "No"],
        ["TARGET-20-F", "Censored", 5, "No"],
        ["TARGET-20-G", "Relapse", None, "No"],
    ]
    uuids = load_catalogue()["TARGET-20-busulfan"].workbooks.values()
    for uuid, rows in zip(uuids, (discovery, validation), strict=True):
        pd.DataFrame(rows, columns=columns).to_excel(workbook := io.BytesIO(), index=False)
        server.files[f"{GDC}/data/{uuid}"] = workbook.getvalue()
    suffixes = ["A-03A", "A-09A", "B-04A", "B-03A", *(f"{patient}-09A" for patient in "CDEFG")]
    values = make_tsv(
        ["Ensembl_ID", *(f"TARGET-20-{suffix}" for suffix in suffixes)], ["ENSG01.5", *range(9)]
    )
    server.files["/moved"] = gzip.compress(values)
    server.files["/gdc.xenahubs.net/download/TARGET-AML.star_tpm.tsv.gz"] = 302

    assert not any(fetch_cohorts(["TARGET-20-busulfan", "TARGET-20-no-busulfan"]).values())
    treated, untreated = load_cohort("TARGET-20-busulfan"), load_cohort("TARGET-20-no-busulfan")
    assert treated.outcome.to_dict() == {"TARGET-20-A-09A": 1, "TARGET-20-B-03A": 0}
    assert untreated.outcome.to_dict() == {"TARGET-20-D-09A": 1, "TARGET-20-E-09A": 0}
    assert treated.expression.to_dict("list") == {"ENSG01": [1, 3]}
    assert len(server.requested_paths) == len(set(server.requested_paths))


FAILURES = {
    "403": (403, "403"),
    "404": (404, "404"),
    "429": (429, "429"),
    "truncated stream": ("truncate", "IncompleteRead"),
    "truncated archive": (VALID_MATRIX[:-10], "truncated or corrupt"),
    "empty": (b"", "file is empty"),
    "page": (b"\n<!DOCTYPE html><html>Busy</html>", "got an HTML page"),
}


@pytest.mark.parametrize(("reply", "message"), FAILURES.values(), ids=FAILURES)
def test_persistent_failure_is_reported_and_leaves_no_file(server, tmp_path, reply, message):
    server.files[MATRIX] = reply
    error = fetch_cohorts(["GSE1234"])["GSE1234"]
    assert message in error
    assert str(tmp_path / "downloads" / "GSE1234_series_matrix.txt.gz") in error
    assert server.requested_paths == [MATRIX] * 4
    assert not list_files(tmp_path)


def test_transient_failures_are_retried_with_backoff_or_retry_after(server):
    server.queued_replies = {MATRIX: [429, "truncate", 503], ANNOTATION: [b"<html>", 403]}
    assert fetch_cohorts(["GSE1234"]) == {"GSE1234": None}
    assert server.delays == [30, 5, 10, 5]


def test_status_and_body_errors_share_one_retry_budget(server):
    server.queued_replies = {MATRIX: [503, "truncate", 503, b"<html>"]}
    assert "HTML page" in fetch_cohorts(["GSE1234"])["GSE1234"]
    assert server.requested_paths == [MATRIX] * 4


@pytest.mark.parametrize("path", [NCBI_COUNTS, NCBI_ANNOTATION, ANNOTATION, SUPPLEMENT])
@pytest.mark.parametrize(
    "page",
    [
        b'<!doctype html><script src="recaptcha.js"></script>',
        b"\xef\xbb\xbf<!-- challenge --><title>Checking your browser</title>",
        gzip.compress(b"<html>Checking your browser</html>"),
    ],
    ids=["doctype", "comment", "compressed"],
)
def test_bot_check_is_not_reported_as_missing_file(server, write_catalogue, tmp_path, path, page):
    server.files[NCBI_COUNTS] = gzip.compress(make_tsv(["GeneID", "GSM1", "GSM2"], [1, 2, 3]))
    if path in (NCBI_COUNTS, NCBI_ANNOTATION):
        server.files[MATRIX] = EMPTY_MATRIX
    if path == SUPPLEMENT:
        write_catalogue(USER_ENTRY + "supplement = 'values.csv.gz'")
    server.files[path] = page
    error = fetch_cohorts(["GSE1234"])["GSE1234"]
    assert "bot check" in error
    assert f"Try again later, or download https:/{path}" in error
    assert "catalogue entry" not in error
    assert server.requested_paths.count(path) == 4
    assert path.rpartition("/")[2] not in list_files(tmp_path)


def test_gdc_search_is_retried_after_html_page(server, drug_table, write_catalogue):
    write_catalogue("[TCGA-LGG]\ncounts = [2, 2]")
    server.queued_replies[DRUG_SEARCH] = [b"<html>Busy</html>", 502]
    assert fetch_cohorts(["TCGA-LGG"]) == {"TCGA-LGG": None}


def test_stalled_server_times_out(server, monkeypatch):
    monkeypatch.setattr(download, "TIMEOUT", 0.05)
    server.files[MATRIX] = "stall"
    assert "timed out" in fetch_cohorts(["GSE1234"])["GSE1234"]


def test_unreachable_host_is_retried_for_first_cohort_only(server):
    server.shutdown()
    server.socket.close()
    assert all(fetch_cohorts(["GSE1234", "GSE5122", "GSE9782"]).values())
    assert server.delays == [5, 10]


def test_failure_does_not_stop_other_cohorts():
    errors = fetch_cohorts([])
    assert errors.pop("GSE1234") is None
    assert len(errors) == 35
    assert all("404" in error for error in errors.values())


def test_unknown_id_error_lists_valid_ids():
    assert "GSE25066" in fetch_cohorts(["GSE0"])["GSE0"]


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        (USER_ENTRY.replace("[1, 2]", "[2, 2]"), "Found 1 responders and 2 non-responders"),
        (USER_ENTRY + "scale = 'log2'", "Expected log2 values, got linear"),
        (USER_ENTRY.replace('"pcr"', '"rcb"'), "no field 'rcb'"),
    ],
)
def test_download_that_contradicts_entry_is_deleted(write_catalogue, tmp_path, entry, message):
    write_catalogue(entry)
    assert message in fetch_cohorts(["GSE1234"])["GSE1234"]
    assert not list_files(tmp_path)


def test_invalid_pattern_is_reported(write_catalogue):
    write_catalogue(USER_ENTRY.replace("'yes'", "'(yes'"))
    assert "cannot be applied" in fetch_cohorts(["GSE1234"])["GSE1234"]


def test_manual_download_is_used_and_never_deleted(server, write_catalogue, tmp_path):
    manual_path = tmp_path / "downloads" / "GSE1234_series_matrix.txt.gz"
    manual_path.parent.mkdir()
    manual_path.write_bytes(b"<html>")
    assert (
        f"Cannot use {manual_path}: expected data, got an HTML"
        in fetch_cohorts(["GSE1234"])["GSE1234"]
    )
    assert manual_path.read_bytes() == b"<html>"
    manual_path.write_bytes(VALID_MATRIX)
    write_catalogue(USER_ENTRY.replace("[1, 2]", "[2, 2]"))
    assert "expected 2 and 2" in fetch_cohorts(["GSE1234"])["GSE1234"]
    write_catalogue(USER_ENTRY)
    assert fetch_cohorts(["GSE1234"]) == {"GSE1234": None}
    assert MATRIX not in server.requested_paths


def test_cohort_is_rebuilt_only_when_entry_changes(server, write_catalogue, tmp_path):
    fetch_cohorts(["GSE1234"])
    for path in (tmp_path / "downloads").iterdir():
        path.unlink()
    assert fetch_cohorts(["GSE1234"]) == {"GSE1234": None}
    assert server.requested_paths == [MATRIX, ANNOTATION]
    write_catalogue(USER_ENTRY.replace("'no'", "'no|NA'"))
    assert "expected" in fetch_cohorts(["GSE1234"])["GSE1234"]
    assert len(load_cohort("GSE1234").y) == 3
    write_catalogue(USER_ENTRY.replace("'no'", "'no|NA'").replace("[1, 2]", "[1, 3]"))
    assert fetch_cohorts(["GSE1234"]) == {"GSE1234": None}
    assert len(load_cohort("GSE1234").y) == 4


@pytest.mark.parametrize("name", ["samples.csv", "provenance.json", "notes.txt"])
def test_directory_with_user_file_is_not_modified(write_catalogue, tmp_path, name):
    fetch_cohorts(["GSE1234"])
    (tmp_path / "GSE1234" / name).write_text("user data")
    write_catalogue(USER_ENTRY + "tolerance = 1")
    assert "did not write" in fetch_cohorts(["GSE1234"])["GSE1234"]
    assert (tmp_path / "GSE1234" / name).read_text() == "user data"
