"""A survival outcome, and the endpoints and categories that options name."""

import numpy as np
import pandas as pd
import pytest

from flowps.cohorts.follow_up import read_endpoint
from flowps.cohorts.read import read_cohort
from flowps.cohorts.reader.columns import read_categories
from flowps.errors import InputError
from flowps.study.dataset.covariates import parse_covariates

OPTIONS = {"time": "t", "event": "e"}


@pytest.fixture
def table():
    """Return 20 synthetic patients, whose time and event columns have no clinical name."""
    genes = pd.DataFrame(np.random.default_rng(0).normal(size=(20, 4)), columns=list("ABCD"))
    return genes.assign(T=np.arange(20.0), E=[1, 0] * 10).add_prefix("P", axis=0)


def test_censored_patients_and_time_zero_are_kept(table):
    reading = read_cohort(table, **OPTIONS)
    cohort = reading.cohort
    assert (reading.time, reading.outcome, reading.direction) == ("T", "E", "bad")
    assert (list(cohort.times), list(cohort.y)) == (list(table["T"]), list(table["E"]))
    assert (list(cohort.expression), list(cohort.samples)) == (list("ABCD"), [])
    assert list(cohort.take([3, 1]).times) == [3, 1]
    assert read_cohort(table.assign(T=table["T"] + 1), **OPTIONS).cohort.digest != cohort.digest


def test_censoring_is_not_required(table):
    assert read_cohort(table.assign(E=1), **OPTIONS).cohort.y.all()


def test_missing_time_or_event_excludes_the_sample(table):
    table.loc["P2", "T"] = table.loc["P5", "E"] = np.nan
    reading = read_cohort(table, **OPTIONS)
    assert list(reading.cohort.times) == [time for time in range(20) if time not in (2, 5)]
    assert "Samples excluded for no time or event (2): 'P2', 'P5'." in reading.notes


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        ({"T": np.arange(20) - 1}, {}, "must not be negative, but sample 'P0' has -1"),
        ({"T": 5}, {}, "'T' is constant"),
        ({"E": 0}, {}, "No events"),
        ({"E": [1] * 4 + [0] * 16}, {}, "Too few .* 4 had the event"),
        ({"patient": [0, *range(19)]}, {}, "these patients differ in 'T' or 'E': '0'"),
        ({}, {"covariates": ["T"]}, "'T' is the outcome"),
        ({}, {"time": "E"}, "both name 'E'"),
        ({}, {"time": None}, "go together"),
    ],
)
def test_invalid_survival_outcome_is_refused(table, columns, options, message):
    with pytest.raises(InputError, match=message):
        read_cohort(table.assign(**columns), **OPTIONS | options)


def test_embedded_cohort_keeps_its_censored_patients():
    pytest.importorskip("SurvSet")
    cohort = read_cohort("gse1992", time="time", event="event").cohort
    assert (len(cohort.times), cohort.censoring_weights) == (124, None)


def test_named_columns_are_not_genes(table):
    table = table.assign(X=[1.0, 2.0] * 10, U=table["T"].mask(table["T"] == 3), V=2 - table["E"])
    cohort = read_cohort(table, clinical_columns=[*"xuve"], **OPTIONS).cohort
    assert list(cohort.expression) == list("ABCD")
    assert list(read_categories(cohort.samples, "x", "--subgroup")) == ["1", "2"] * 10
    for endpoint in "U,E", "u, v=1":
        times, events = read_endpoint(cohort.samples, endpoint, [])
        np.testing.assert_array_equal(times, table["U"])
        np.testing.assert_array_equal(events, table["E"].where(table["U"].notna()))
    with pytest.raises(InputError, match="U,V=LABEL"):
        read_endpoint(cohort.samples, "U,V", [])


def test_labels_of_the_event_can_be_passed_back(table):
    table["E"] = table["E"].map({1: "Dead", 0: "Alive"})
    reading = read_cohort(table, **OPTIONS)
    assert (reading.positive, reading.negative) == ("Dead", "Alive")


def test_covariate_that_copies_the_time_is_refused(table):
    y, times = np.ones(len(table), int), table["T"].to_numpy()
    assert list(parse_covariates(table[["A"]], y, [], times)) == ["A"]
    with pytest.raises(InputError, match=r"'T' nearly equals the outcome.*C-index of 1\.00"):
        parse_covariates(table[["T"]], y, [], times)
