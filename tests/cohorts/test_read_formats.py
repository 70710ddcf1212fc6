"""File formats and encodings, which must all give the same cohort."""

import csv
import gzip
import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from reader_helpers import read_expression

from flowps.cohorts import load_cohort
from flowps.cohorts.read import read_cohort
from flowps.cohorts.reader import cells, limits
from flowps.cohorts.reader.files import decode_file
from flowps.errors import InputError

IDS = ["007", "1E5", "12-3", "Müller", "NA", *(f"P{i}" for i in range(7))]
GENES = ["TP53", "NA", "nan", "HLA-A", "OS9"]
X = pd.DataFrame(
    np.random.default_rng(0).normal(6, 4, (12, 5)).round(4), pd.Index(IDS, name="sample"), GENES
)
Y = pd.Series([1, 0] * 6, X.index, name="response")
TABLE = pd.concat([Y.map({1: "R", 0: "NR"}), X], axis=1)
CSV = TABLE.to_csv(lineterminator="\n")


def assert_is_the_cohort(reading):
    assert list(reading.cohort.expression.index) == IDS
    assert list(reading.cohort.expression.columns) == GENES
    np.testing.assert_array_equal(reading.cohort.X, X)
    np.testing.assert_array_equal(reading.cohort.y, Y)


def build_workbook(frame, **options):
    stream = io.BytesIO()
    with pd.ExcelWriter(stream, engine="openpyxl") as book:
        pd.DataFrame({"About": ["this study"]}).to_excel(book, sheet_name="Notes", index=False)
        frame.to_excel(book, sheet_name="Values", **options)
    return stream.getvalue()


def build_series_matrix():
    lines = [
        '!Series_title\t"Synthetic"',
        "\t".join(["!Sample_geo_accession", *IDS]),
        "\t".join(["!Sample_characteristics_ch1", *("response: " + TABLE["response"])]),
        "!series_matrix_table_begin",
        X.T.to_csv(sep="\t", index_label="ID_REF", lineterminator="\n")
        + "!series_matrix_table_end",
    ]
    return "\n".join(lines)


FORMS = {
    "plain": lambda t: t.to_csv(),
    "tabs": lambda t: t.to_csv(sep="\t"),
    "decimal commas": lambda t: t.to_csv(sep=";").replace(".", ","),
    "gzip": lambda t: gzip.compress(t.to_csv().encode()),
    "bom": lambda t: t.to_csv(quoting=csv.QUOTE_ALL).encode("utf-8-sig"),
    "crlf": lambda t: t.to_csv(lineterminator="\r\n"),
    "cr": lambda t: t.to_csv(lineterminator="\r"),
    "windows-1252": lambda t: t.to_csv().encode("cp1252"),
    "utf-16": lambda t: t.to_csv(sep="\t").encode("utf-16"),
    "title": lambda t: "Trial 7, second export\n\n" + t.to_csv(),
    "padded title": lambda t: "Trial 7" + "," * t.shape[1] + "\n" + t.to_csv(),
    "empty rows": lambda t: t.to_csv(lineterminator="\n").replace("\n", "\n\n,,,\n"),
    "spaces": lambda t: t.to_csv().replace(",", " , "),
    "trailing commas": lambda t: t.to_csv(lineterminator="\n").replace("\n", ",\n"),
    "unnamed ids": lambda t: t.rename_axis(None).to_csv(),
    "R header": lambda t: t.to_csv(sep="\t", index_label=False),
    "R default": lambda t: t.to_csv(sep=" ", index_label=False, quoting=csv.QUOTE_NONNUMERIC),
    "row numbers": lambda t: t.rename_axis("id").reset_index().to_csv(),
    "xlsx": build_workbook,
    "xlsx with margins": lambda t: build_workbook(t, startrow=2, startcol=1),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("transposed", [False, True])
def test_every_form_gives_the_same_cohort(write_file, form, transposed):
    assert_is_the_cohort(read_cohort(write_file(FORMS[form](TABLE.T if transposed else TABLE))))


@pytest.mark.parametrize("form", FORMS)
def test_labels_in_every_form_are_joined_by_id(write_file, form):
    labels = write_file(FORMS[form](TABLE[["response"]][::-1]), "labels.csv")
    assert_is_the_cohort(read_cohort(write_file(X.T.to_csv()), labels=labels))


@pytest.mark.parametrize(
    ("table", "labels"),
    [(TABLE, None), (TABLE.T, None), (TABLE.reset_index(), None), (X.T, Y), (X, Y.rename(None))],
)
def test_data_frames(table, labels):
    assert_is_the_cohort(read_cohort(table, labels=labels))


def test_ids_match_across_unicode_normal_forms():
    assert_is_the_cohort(read_cohort(X, labels=Y.set_axis(Y.index.str.normalize("NFD"))))


def test_ids_need_not_come_first(write_file):
    table = TABLE.reset_index()[[*GENES, "sample", "response"]]
    assert_is_the_cohort(read_cohort(write_file(table.to_csv(index=False))))
    transposed = TABLE.T.assign(gene=TABLE.columns)
    assert_is_the_cohort(read_cohort(write_file(transposed.to_csv(index=False))))


@pytest.mark.parametrize("name", ["response", "Treatment.result", "x"])
def test_authors_format_is_read_exactly(write_file, name):
    path = Path(__file__).parents[1] / "reference" / "cohort.csv"
    expected = pd.read_csv(path, index_col=0)
    reading = read_cohort(write_file(path.read_text().replace("response", name)))
    np.testing.assert_array_equal(reading.cohort.X, expected.iloc[:, 1:])
    np.testing.assert_array_equal(reading.cohort.y * 100, expected["response"])
    assert (reading.outcome, reading.positive, reading.negative) == (name, "100", "0")
    assert (reading.normalisation["method"], reading.cohort.kind) == ("as given", "table")


def test_series_matrix(write_file):
    assert_is_the_cohort(
        read_cohort(write_file(gzip.compress(build_series_matrix().encode()), "GSE1.txt.gz"))
    )


@pytest.mark.parametrize("sparse", [False, True])
def test_h5ad(tmp_path, sparse):
    anndata = pytest.importorskip("anndata")
    from scipy.sparse import csr_matrix

    def build_index(names):
        return pd.Index(names, dtype=object)

    anndata.AnnData(
        csr_matrix(X) if sparse else X.to_numpy(),
        obs=pd.DataFrame({"response": Y.to_numpy(bool)}, build_index(IDS)),
        var=pd.DataFrame(index=build_index(GENES)),
    ).write_h5ad(tmp_path / "cohort.h5ad")
    assert_is_the_cohort(read_cohort(tmp_path / "cohort.h5ad"))


def test_cohort_by_id_directory_or_files(tmp_path, monkeypatch):
    monkeypatch.setenv("FLOWPS_DATA", str(tmp_path))
    (directory := tmp_path / "MINE").mkdir()
    X.to_csv(directory / "expression.csv.gz")
    Y.to_frame().assign(response=Y.mask(Y.index == "007"), pcr=Y).to_csv(directory / "samples.csv")
    assert_is_the_cohort(read_cohort("MINE", outcome="pcr"))
    assert_is_the_cohort(read_cohort(directory, outcome="pcr"))
    assert_is_the_cohort(read_cohort(directory / "expression.csv.gz", labels="MINE", outcome="pcr"))
    default = read_cohort("MINE").cohort
    assert (default.digest, default.kind) == (load_cohort("MINE").digest, "extract")


def test_embedded_cohort_is_unchanged():
    pytest.importorskip("SurvSet")
    assert read_cohort("vdv").cohort.digest == load_cohort("vdv").digest


def test_embedded_cohort_has_its_clinical_columns():
    pytest.importorskip("SurvSet")
    samples = read_cohort("gse1992", covariates=["age", "grade", "node_status"]).cohort.samples
    assert set(samples["grade"]) == {"1", "2", "3", None}
    assert pd.to_numeric(samples["age"]).between(20, 100).all()


def test_gene_annotations_are_not_samples(write_file):
    table = X.T.assign(Symbol=list("abcde"), Length=[900, 1200, 70, 450, 3000], Notes=list("vwxyz"))
    reading = read_cohort(write_file(table.to_csv()), labels=Y)
    assert_is_the_cohort(reading)
    assert (
        "Excluded as annotations rather than samples: 'Symbol', 'Length', 'Notes'." in reading.notes
    )
    assert list(read_expression(write_file(table.to_csv()), ["TP53"]).index) == IDS


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CSV[:-20], "line 13 .* truncated"),
        (gzip.compress(CSV.encode())[:-30], "truncated"),
        (build_workbook(TABLE)[:-200], "truncated"),
        (build_series_matrix()[:-40], "truncated"),
        (CSV + '"P99,R,1', "truncated"),
        (CSV + "P99,R,1,2,3,4,5,6\n", "line 14 .* expected 7 fields, got 8"),
        ("", "empty"),
        (CSV.splitlines()[0], "holds no table"),
        (bytes(range(256)), "not text|cannot be read"),
        (CSV.replace("6.5029", "#DIV/0!"), "'007' has '#DIV/0!' for 'TP53'"),
        (CSV.replace("6.5029", '"6,502"'), "'007' has '6,502' for 'TP53'"),
        (CSV.replace("6.5029", "-Inf"), "'007' has an infinite value for 'TP53'"),
        (CSV.replace("P1,", "007,"), "occur twice in the table: '007'"),
        (CSV.replace("P1,", ","), "has no id"),
        (X.to_csv(), "--genes-in"),
        (TABLE[[*GENES, "response"]].to_csv(index=False), "'TP53', holds measurements"),
    ],
    ids=lambda value: str(value)[-12:].encode("unicode_escape").decode(),
)
def test_bad_files_are_refused_with_the_cause(write_file, content, message):
    with pytest.raises(InputError, match=message):
        read_cohort(write_file(content))


def test_absent_file_or_cohort():
    with pytest.raises(InputError, match="no table file"):
        read_cohort("absent.csv")
    with pytest.raises(InputError, match="no cohort 'absent'"):
        read_cohort("absent")


@pytest.mark.parametrize(("height", "width"), [(101_000, 3), (3, 101_000)])
def test_oversized_file_is_refused_before_parsing(write_file, monkeypatch, height, width):
    monkeypatch.delattr(cells, "_parse_batch")
    with pytest.raises(InputError, match="5,000 samples and 100,000 genes"):
        read_cohort(write_file(("id" + ",1" * width + "\n") * height))


@pytest.mark.parametrize("transposed", [False, True])
@pytest.mark.parametrize("orientation_source", ["outcome", "labels", "genes_in"])
def test_too_many_samples_are_refused(write_file, monkeypatch, orientation_source, transposed):
    table = pd.DataFrame({"A": 1.5, "response": np.arange(6000) % 2}).add_prefix("S", axis=0)
    options = {"labels": table.pop("response")} if orientation_source == "labels" else {}
    if orientation_source == "genes_in":
        table, options = table[["A"]], {"genes_in": "rows" if transposed else "columns"}
    if orientation_source == "genes_in" or (
        orientation_source == "outcome" and not transposed
    ):  # the header shows it
        monkeypatch.delattr(cells, "_parse_batch")
    with pytest.raises(InputError, match="5,000 samples"):
        read_cohort(write_file((table.T if transposed else table).to_csv()), **options)


def test_oversized_workbook_is_refused_before_parsing(write_file, monkeypatch):
    monkeypatch.setattr(limits, "MAX_GENES", 10)
    monkeypatch.delattr(cells, "_parse_batch")
    with pytest.raises(InputError, match="too large"):
        read_cohort(write_file(build_workbook(pd.DataFrame(np.ones((200, 3))))))


def test_the_limit_on_samples_is_exact():
    n = limits.MAX_SAMPLES + 1
    table = pd.DataFrame({"response": np.arange(n) % 2, "A": np.arange(n) / n})
    assert len(read_cohort(table[1:]).cohort.y) == limits.MAX_SAMPLES
    with pytest.raises(InputError, match="too large"):
        read_cohort(table)


def test_non_ascii_text_in_last_batch(write_file, monkeypatch):
    monkeypatch.setattr(cells, "_CELLS_PER_BATCH", 500)
    table = pd.DataFrame(np.random.default_rng(1).random((400, 12)), columns=list("abcdefghijkl"))
    table.index = [*(f"G{i}" for i in range(399)), "Gène"]
    table.loc["response"] = Y.to_numpy()
    expression = read_cohort(write_file(table.to_csv().encode("cp1252"))).cohort.expression
    assert expression.T.to_dict() == table[:-1].to_dict()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@given(text=st.text("aé–€µ“ ,", min_size=1).map("id,{}".format))
def test_decoding_round_trips(tmp_path_factory, encoding, text):
    text += "é\n" if encoding == "cp1252" else "−3 ≥ ✗\n"
    (path := tmp_path_factory.getbasetemp() / "text.csv").write_bytes(text.encode(encoding))
    assert decode_file(path).read() == text


def test_compression_is_detected_by_content(write_file):
    assert_is_the_cohort(read_cohort(write_file(CSV, "table.csv.gz")))


def test_oversized_file_is_refused_before_it_is_fully_loaded(write_file):
    content = gzip.compress((b"a" + b",0" * 5200 + b"\n") * 7000, compresslevel=1)
    with pytest.raises(InputError, match="too large"):
        read_cohort(write_file(content[:-30]))  # reading to the end would report truncation


@given(
    ids=st.lists(st.text('019Eeé-.,;"=/', min_size=1), min_size=10, max_size=10, unique=True),
    values=arrays(
        float, (10, 3), elements=st.floats(1e-9, 20) | st.floats(-20, -1e-9), unique=True
    ),
    sep=st.sampled_from(",;\t"),
    transposed=st.booleans(),
)
def test_ids_and_values_round_trip(tmp_path_factory, ids, values, sep, transposed):
    table = pd.DataFrame(values, pd.Index(ids, name="id"), ["A", "B", "C"])
    table = table.assign(response=["yes", "no"] * 5)
    path = tmp_path_factory.getbasetemp() / "any.csv"
    (table.T if transposed else table).to_csv(path, sep=sep, index_label="id")
    cohort = read_cohort(path, log=False).cohort
    assert list(cohort.expression.index) == ids
    np.testing.assert_array_equal(cohort.X, values)


@given(row=st.integers(1, 12), cells=st.integers(1, 6), character_count=st.integers(1, 3))
def test_truncated_row_is_refused(tmp_path_factory, row, cells, character_count):
    *complete_lines, last = CSV.splitlines()[: row + 1]
    *kept, last_cell = last.split(",")[:cells]
    path = tmp_path_factory.getbasetemp() / "last_cell.csv"
    path.write_bytes(
        "\n".join([*complete_lines, ",".join([*kept, last_cell[:character_count]])]).encode()
    )
    with pytest.raises(InputError):
        read_cohort(path)
