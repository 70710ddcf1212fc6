import pandas as pd
import pytest

from flowps.cohorts.catalogue import CatalogueEntry, describe, load_catalogue
from flowps.cohorts.fetch.rules import label_samples, match_field_patterns
from flowps.errors import InputError


def test_catalogue_matches_table_6():
    rows = [entry for entry in load_catalogue().values() if entry.row]
    assert [entry.row for entry in rows] == list(range(1, 22))
    assert [entry.row for entry in rows if entry.equalised] == list(range(1, 11))
    assert all(max(entry.paper_counts) - min(entry.paper_counts) <= 1 for entry in rows[:10])


def test_every_rule_is_described():
    table = describe()
    assert (table.drop(columns="note") != "").all(axis=None)
    assert set(table["certainty"]) == {"matched", "close", "inferred", "ours"}


def test_matched_rule_expects_published_counts():
    for entry in load_catalogue().values():
        if entry.row and entry.certainty == "matched":
            classes = [entry.counts.index(min(entry.counts))] if entry.equalised else [0, 1]
            assert all(entry.counts[i] == entry.paper_counts[i] for i in classes), entry.name


@pytest.mark.parametrize(
    ("name", "fields", "expected"),
    [
        (
            "GSE25066",
            {"pathologic_response_rcb_class": ["RCB-0/I", "RCB-II", "NA", "RCB-III"]},
            {0: 1, 1: 0, 3: 0},
        ),
        (
            "GSE41998",
            {
                "pcr": ["Yes", "0", "No", "No"],
                "Treatment_arm": ["Paclitaxel"] * 3 + ["Ixabepilone"],
            },
            {0: 1, 2: 0},
        ),
        (
            "GSE39754",
            {
                "treatment_response": ["VGPR", "PR", "NR"],
                "diagnosis": ["MM", "MM", "A Healthy one"],
            },
            {0: 1, 1: 0},
        ),
        ("GSE32646", {"pathologic response pcr ncr": ["nCR", "pCR /// late"]}, {0: 0, 1: 1}),
    ],
)
def test_rule_labels_samples(name, fields, expected):
    assert (
        label_samples(pd.DataFrame(fields), load_catalogue()[name])["response"].to_dict()
        == expected
    )


def test_rule_can_list_accessions():
    samples = pd.DataFrame({"title": "x"}, [f"GSM{number}" for number in range(115690, 115760)])
    response = label_samples(samples, load_catalogue()["GSE5122"])["response"]
    assert response.value_counts().to_dict() == {1: 13, 0: 44}
    assert "GSM115699" not in response


def test_every_field_is_searched_without_outcome():
    samples = pd.DataFrame({"title": ["a", "b", "c"], "best": ["CR", "PD", "ND"]})
    assert list(
        label_samples(samples, CatalogueEntry("GSE1", "GPL96", "CR", "PD"))["response"]
    ) == [1, 0]


def test_outcome_patient_and_time_point_are_derived_from_title():
    titles = ["10A;x; responder", "10B;x; responder", "11A;x;nonresponder", "12A;x;not assessable"]
    entry = load_catalogue()["GSE20181"]
    samples = label_samples(pd.DataFrame({"title": titles}), entry)
    assert list(samples["response"]) == [1, 1, 0]
    assert list(samples["patient_id"]) == ["10", "10", "11"]
    assert list(match_field_patterns(samples, entry.reading)) == [True, False, True]


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"pcr_vs_rd": ["RD", "pCR /// RD"]}, "Sample 1 matches both"),
        ({"pcr_vs_rd": ["yes", "RD"]}, "matches none of the 2 samples.*'yes': 1"),
        ({"outcome": ["pCR", "RD"]}, "no field 'pcr_vs_rd'; their fields are 'outcome'"),
    ],
)
def test_rule_error_names_actual_values(fields, message):
    with pytest.raises(InputError, match=message):
        label_samples(pd.DataFrame(fields), load_catalogue()["GSE20194"])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[GSE5122]\noutcom = 'x'", "outcom"),
        ("[GSE5122]\nscale = 'ln'", "log2, linear, unknown"),
        ("[GSE1]\nplatform = 'GPL96'", "responder"),
        ("[GSE1", "not a valid catalogue"),
    ],
)
def test_invalid_user_catalogue_is_reported(tmp_path, monkeypatch, text, message):
    monkeypatch.setenv("FLOWPS_DATA", str(tmp_path))
    (tmp_path / "catalogue.toml").write_text(text)
    with pytest.raises(InputError, match=message):
        load_catalogue()
