"""The catalogue entries of the cohorts in the chapter on response."""

import pandas as pd
import pytest

from flowps.book.records import RESULTS_DIRECTORY
from flowps.cohorts.catalogue import load_catalogue
from flowps.cohorts.fetch.rules import label_samples
from flowps_book.response.cohorts import DESIGN


def test_every_geo_series_is_in_the_catalogue():
    assert {name for name in DESIGN.index if name.startswith("GSE")} <= set(load_catalogue())


def test_expected_counts_are_those_of_the_recorded_copies():
    sizes = pd.read_csv(RESULTS_DIRECTORY / "response" / "measure_accuracy.csv", index_col="cohort")
    expected = {
        name: [row["good outcomes"], row["patients"] - row["good outcomes"]]
        for name, row in sizes.iterrows()
    }
    actual = {
        name: entry.counts
        for name, entry in load_catalogue().items()
        if name in expected and entry.counts and not entry.row
    }
    assert len(actual) == 7
    assert actual == {name: expected[name] for name in actual}


def test_listed_accessions_give_the_expected_counts():
    samples = pd.DataFrame({"title": "x"}, [f"GSM{number}" for number in range(4890, 4940)])
    response = label_samples(samples, load_catalogue()["GSE6434"])["response"]
    assert response.value_counts().to_dict() == {1: 10, 0: 14}


@pytest.mark.parametrize(
    ("name", "fields"),
    [
        ("GSE16446", {"pcr": ["1", "0", "NA"]}),
        ("GSE109211", {"outcome": ["responder", "non-responder", ""]}),
        ("GSE104580", {"subject subgroup": ["TACE responders", "TACE non-responders", ""]}),
        (
            "GSE15622",
            {
                "title": ["Patient 1 pre-treatment", "Patient 2 pre-treatment", "1 post-treatment"],
                "response": ["sensitive", "resistant", "sensitive"],
            },
        ),
        (
            "Riaz2017",
            {"response": ["PRCR", "SD", "PD"], "visit (pre or on treatment)": ["Pre", "Pre", "On"]},
        ),
        ("Lauss2017", {"title": ["a", "b", "c"], "any field": ["PR", "SD", "NE"]}),
    ],
)
def test_rule_labels_a_responder_and_a_non_responder_and_skips_the_third(name, fields):
    samples = label_samples(pd.DataFrame(fields), load_catalogue()[name])
    assert samples["response"].to_dict() == {0: 1, 1: 0}


def test_two_biopsies_of_one_patient_share_a_patient_id():
    fields = {
        "title": ["Pt27A", "Pt27B", "Pt1"],
        "anti-pd-1 response": ["Complete Response", "Complete Response", "Progressive Disease"],
        "biopsy time": "pre-treatment",
    }
    samples = label_samples(pd.DataFrame(fields), load_catalogue()["Hugo2016"])
    assert list(samples["patient_id"]) == ["Pt27", "Pt27", "Pt1"]
