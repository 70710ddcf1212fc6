"""Loading and listing the cohorts under FLOWPS_DATA."""

import gzip
import json
from hashlib import sha256

import pandas as pd
import pytest

from flowps.cohorts import EMBEDDED, list_cohorts, load_cohort, paper_cohorts
from flowps.cohorts.directory import EXTRACTS, write_directory
from flowps.errors import InputError

EXPRESSION = "sample,NA,g\n007,1,2\n1E5,3,4\nNA,5,6\n12,7,8\n"
SAMPLES = "sample,response,patient_id,event\nNA,1,01,None\n007,0,01,Relapse\n1E5,,02,\n12,1,,None\n"


@pytest.fixture
def write_cohort(tmp_path, monkeypatch):
    monkeypatch.setenv("FLOWPS_DATA", str(tmp_path))

    def write_files(name, samples=SAMPLES, expression=EXPRESSION):
        directory = tmp_path / name
        directory.mkdir()
        (directory / "samples.csv").write_text(samples)
        (directory / "expression.csv.gz").write_bytes(gzip.compress(expression.encode()))
        return directory

    return write_files


def test_files_are_joined_on_text_ids(write_cohort):
    write_cohort("custom")
    cohort = load_cohort("custom")
    assert cohort.outcome.to_dict() == {"NA": 1, "007": 0, "12": 1}
    assert cohort.expression.to_dict("list") == {"NA": [5, 1, 7], "g": [6, 2, 8]}
    assert cohort.samples.to_dict("list") == {
        "patient_id": ["01", "01", "12"],
        "event": ["None", "Relapse", "None"],
    }
    assert cohort.outcome.name == "response"


def test_sample_sheet_saved_by_spreadsheet_gives_same_cohort(write_cohort):
    write_cohort("clean")
    resaved = "Outcomes of 2020\r\n" + SAMPLES.replace("resp", "Resp").replace(",", ";").replace(
        "\n", "\r\n"
    )
    (write_cohort("resaved") / "samples.csv").write_bytes(resaved.encode("utf-16"))
    assert load_cohort("resaved").digest == load_cohort("clean").digest
    assert load_cohort("resaved").samples.equals(load_cohort("clean").samples)


def test_stored_cohort_has_no_gene_limit_and_keeps_duplicate_genes(write_cohort):
    genes, values = ",A" + ",".join(["", *map("p{}".format, range(100_200)), "A"]), ",1" * 100_202
    write_cohort("wide", "sample,response\na,1\nb,0\n", f"sample{genes}\na{values}\nb{values}\n")
    columns = load_cohort("wide").expression.columns
    assert (len(columns), columns[0], columns[-1]) == (100_202, "A", "A.1")


def test_outcome_may_be_relapse(write_cohort):
    write_cohort("custom", SAMPLES.replace("response", "relapse"))
    assert load_cohort("custom").outcome.name == "relapse"


@pytest.mark.parametrize(
    ("samples", "expression", "message"),
    [
        (SAMPLES.replace("response", "y"), EXPRESSION, "needs a column 'response'"),
        (SAMPLES.replace("007,0", "007,2"), EXPRESSION, "of 1, 0 or nothing"),
        (SAMPLES + "007,1,03,\n", EXPRESSION, "twice in samples.csv: '007'"),
        (SAMPLES + "8,1,03,\n", EXPRESSION, "no row for sample 8"),
        (SAMPLES, EXPRESSION.replace(",8", ",high"), "'12' has 'high' for 'g'"),
        (SAMPLES, EXPRESSION.replace(",8", ",inf"), "'12' has an infinite value for 'g'"),
        (SAMPLES, EXPRESSION.translate(str.maketrans("468", "abc")), "Column g .* not numeric"),
        (SAMPLES, "", "is empty"),
    ],
)
def test_error_names_invalid_input(write_cohort, samples, expression, message):
    write_cohort("custom", samples, expression)
    with pytest.raises(InputError, match=message):
        load_cohort("custom")


def test_unknown_id_error_lists_available_cohorts(write_cohort):
    write_cohort("custom")
    with pytest.raises(InputError, match=r"flowps fetch GSE5122.*vdv.*custom"):
        load_cohort("GSE5122")


def test_extract_is_identified_by_hash_not_name(write_cohort, monkeypatch):
    write_cohort("GSE25066", expression=EXPRESSION.replace("8", "9"))
    digest = sha256((write_cohort("renamed") / "expression.csv.gz").read_bytes()).hexdigest()
    monkeypatch.setitem(EXTRACTS, "x", {"sha256": digest, "origin": "a@b", "preselected": False})
    renamed, namesake = load_cohort("renamed"), load_cohort("GSE25066")
    assert (renamed.kind, renamed.origin, renamed.preselected) == ("extract", "a@b", False)
    assert (namesake.kind, namesake.origin, namesake.preselected) == ("extract", "unknown", True)


@pytest.fixture
def fetched_directory(write_cohort, tmp_path):
    directory = tmp_path / "GSE1"
    values, samples = pd.DataFrame({"g": [1.0, 2.0]}), pd.DataFrame({"response": [0, 1]})
    write_directory(directory, values, samples, {"origin": "GEO GSE1"})
    return directory


def test_edited_cohort_loses_fetched_status(fetched_directory):
    assert load_cohort("GSE1").kind == "fetched"
    (fetched_directory / "samples.csv").write_text("sample,response\n0,1\n1,0\n")
    assert load_cohort("GSE1").kind == "extract"


def test_newer_format_version_is_rejected(fetched_directory):
    record = json.loads((fetched_directory / "provenance.json").read_text())
    (fetched_directory / "provenance.json").write_text(json.dumps(record | {"format_version": 2}))
    with pytest.raises(InputError, match="newer flowps"):
        load_cohort("GSE1")


def test_paper_cohorts_follow_table_6(write_cohort):
    biopsies = "sample,response,time_point\n007,1,Pre-treatment\n1E5,1,2 weeks\n12,0,A\n"
    for name in ("GSE20181", "GSE18728", "TARGET-20", "GSE9782", "custom"):
        write_cohort(name, biopsies)
    assert [(p.cohort.name, p.equalised, len(p.cohort.y)) for p in paper_cohorts()] == [
        ("GSE9782", True, 3),
        ("TARGET-20", True, 3),
        ("GSE18728", False, 3),
        ("GSE20181", False, 2),
    ]


def test_split_cohorts_take_precedence_over_substitute(write_cohort):
    write_cohort("TARGET-20")
    write_cohort("TARGET-20-busulfan")
    assert [paper.cohort.name for paper in paper_cohorts()] == ["TARGET-20-busulfan", "TARGET-20"]
    write_cohort("TARGET-20-no-busulfan")
    assert "TARGET-20" not in [paper.cohort.name for paper in paper_cohorts()]


def test_list_includes_every_cohort_despite_unusable_one(write_cohort):
    write_cohort("GSE9782")
    write_cohort("broken", samples="sample,age\n007,50\n")
    table = list_cohorts().set_index("id")
    assert len(table) == len(EMBEDDED) + 35 + 1
    assert list(table.loc["GSE9782"])[:4] == ["extract", "3", "2 / 1", "85 / 84"]
    assert list(table.loc[["vdv", "GSE5122", "broken"], "status"]) == [
        "embedded",
        "not fetched",
        "unusable",
    ]
