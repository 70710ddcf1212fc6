"""The files in tests/inputs-clinical, each with its expected result."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import flowps
from flowps.cohorts.read import read_cohort, read_patients
from flowps.errors import InputError
from flowps.study.dataset.load import read_study
from flowps.study.dataset.signatures import match_signatures, read_signatures

INPUTS = Path(__file__).parents[2] / "inputs-clinical"
GENES = ["CD8A", "GZMB", "CXCL8", "VSIR", "NUF2", "NDC80", "ESR1", "TP53"]
IDS = [f"P{number:02}" for number in range(1, 25)]
EVENT = {"labels": "labels.csv", "time": "os_days", "event": "os_flag", "horizon": 730}
GDC = {"labels": "clinical.tsv", "event": "vital_status", "horizon": 730}


@pytest.fixture(autouse=True)
def enter_case_directory(case, monkeypatch):
    monkeypatch.chdir(INPUTS / case)


@pytest.mark.parametrize(
    ("case", "options", "expected_note"),
    [
        ("gdc-two-time-columns", GDC | {"time": "days_to_last_follow_up"}, "'days_to_death'"),
        ("gdc-two-time-columns", GDC | {"time": "days_to_death"}, "'days_to_last_follow_up'"),
        ("event-negative-ignored", EVENT | {"negative": "1"}, "'0' was taken as the event"),
        ("event-label-not-stated", EVENT | {"positive": "0"}, "'0' 12 (event), '1' 12 (no event)"),
        ("event-censor-name-joined", EVENT | {"event": "OSCensor", "positive": "0"}, "'0' was"),
    ],
)
def test_events(case, options, expected_note):
    reading = read_cohort("expr.csv", **options)
    y = reading.cohort.outcome
    assert (reading.cohort.X.shape, list(y.index[y == 1])) == ((18, 8), IDS[::4])
    assert expected_note in " ".join(reading.notes)


@pytest.mark.parametrize("case", ["event-label-not-stated"])
def test_default_event_label_is_stated_with_counts(case):
    notes = " ".join(read_cohort("expr.csv", **EVENT).notes)
    assert "'0' 12 (no event), '1' 12 (event). '1' was taken as the event." in notes


@pytest.mark.parametrize(
    ("case", "table", "options", "expected_note"),
    [
        ("gdc-row-per-treatment", "expr.csv", {"labels": "clinical.tsv"}, "48 rows"),
        ("olink-wide-header", "npx.csv", {"labels": "labels.csv"}, "'Panel', 'Uniprot ID'"),
        ("repeated-control-samples", "expr.csv", {"labels": "labels.csv"}, "'CONTROL_1'"),
        ("row-numbers-beside-case-id", "table.csv", {}, "'row numbers'"),
        (
            "xena-probemap",
            "expr.csv",
            {"labels": "labels.csv", "gene_map": "genes.probeMap"},
            "8 of",
        ),
    ],
)
def test_layouts(case, table, options, expected_note):
    reading = read_cohort(table, **options)
    expression = reading.cohort.expression
    assert (list(expression.index), list(expression)) == (IDS, GENES)
    assert (list(reading.cohort.y), expression.iloc[0, 0]) == ([1, 0] * 12, 9.41)
    assert expected_note in " ".join(reading.notes)


@pytest.mark.parametrize(
    ("case", "table", "options", "message"),
    [
        ("event-censor-name-joined", "expr.csv", EVENT | {"event": "OSCensor"}, "--positive"),
        ("olink-long", "npx.csv", {}, "long format.*'SampleID' and 'Assay'"),
        ("nanostring-rcc", "N01.RCC", {}, "NanoString RCC file. Export a table"),
        ("covariate-later-name", "expr.csv", {"covariates": "os_months_since_diagnosis"}, "after"),
    ],
)
def test_refusals(case, table, options, message):
    with pytest.raises(InputError, match=message):
        read_study(table, **{"labels": "labels.csv", "covariates": None} | options)


@pytest.mark.parametrize(
    ("case", "name", "first_values", "missing_count"),
    [
        ("covariate-missing-words", "age", [60, 50, 66, np.nan], 2),
        ("covariate-missing-code", "age", [60, np.nan, 66, 67], 2),
        ("covariate-thousands", "ldh", [1020, 850, 1122, 1139], 0),
        ("covariate-thousands-decimals", "ldh", [1085, 875.6, 1216.1, 1250.5], 0),
        ("covariate-percent", "ki67", [35, 25, 41, 42], 0),
    ],
)
def test_numeric_covariates(case, name, first_values, missing_count):
    study = read_study("expr.csv", name, labels="labels.csv")
    np.testing.assert_array_equal(study.covariates[name][:4], first_values)
    assert study.covariates[name].isna().sum() == missing_count
    has_note = "'999' was read as a missing value code for 'P02', 'P08'" in " ".join(study.notes)
    assert has_note == (case == "covariate-missing-code")


@pytest.mark.parametrize("case", ["predict-covariate-unit"])
def test_age_in_days_gets_no_call(case):
    model = flowps.fit("expr.csv", labels="labels.csv", covariates="age")
    predictions = model.predict("new.csv", labels="new_labels.csv")
    assert predictions["probability"].isna().all()
    assert predictions["warning"].str.contains("age").all()


@pytest.mark.parametrize("case", ["hgnc-previous-symbols"])
def test_previous_symbols_are_renamed(case):
    patients = read_patients("new.csv", GENES, gene_map="hgnc.tsv")
    assert list(patients.expression) == GENES
    np.testing.assert_array_equal(patients.expression.T, pd.read_csv("new.csv", index_col=0))
    renamed = "'IL8 to CXCL8', 'C10orf54 to VSIR', 'CDCA1 to NUF2', 'KNTC2 to NDC80'"
    assert renamed in " ".join(patients.notes)


@pytest.mark.parametrize("case", ["hgnc-previous-symbols"])
@pytest.mark.parametrize("table", ["expr.csv", "new.csv"])
def test_model_may_use_previous_symbols(case, table):
    patients = read_patients(table, ["IL8", "CD8A"], gene_map="hgnc.tsv")
    np.testing.assert_array_equal(
        patients.expression.T, pd.read_csv(table, index_col=0).iloc[[2, 0]]
    )


@pytest.mark.parametrize(
    ("case", "source", "expected"),
    [
        ("symbol-bar-entrez-ids", "Immune=CD8A,GZMB", {"Immune": {"CD8A|900": 1, "GZMB|901": 1}}),
        ("gmt-no-description", "sets.gmt", {"Immune": {"CD8A": 1, "GZMB": 1, "TP53": 1}}),
        ("gmt-direction-suffix", "sets.gmt", {"Immune": {"CD8A": 1, "GZMB": 1, "NUF2": -1}}),
        ("signature-name-equals-file", "Immune=genes.txt", {"Immune": dict.fromkeys(GENES[:3], 1)}),
        ("hgnc-previous-symbols", "Old=IL8,-KNTC2", {"Old": {"CXCL8": 1, "NDC80": -1}}),
        (
            "gmx-read-as-gmt",
            "sets.gmx",
            {
                "Immune": {"CD8A": 1, "GZMB": 1},
                "Growth": {"NUF2": 1, "NDC80": 1},
                "Other": {"ESR1": 1, "TP53": 1},
            },
        ),
    ],
)
def test_signatures(case, source, expected):
    gene_map = "hgnc.tsv" if "hgnc" in case else None
    reading, notes = read_cohort("expr.csv", labels="labels.csv", gene_map=gene_map), []
    genes = reading.cohort.expression.columns
    signs = match_signatures(read_signatures(source, []), genes, notes, reading.current_symbols)
    assert {name: values.to_dict() for name, values in signs.items()} == expected
    assert notes == [
        f"The signature {name!r} uses {len(members)} of its {len(members)} genes."
        for name, members in expected.items()
    ]


@pytest.mark.parametrize("case", ["signature-beyond-panel"])
def test_unmeasured_signature_genes_are_named(case):
    with pytest.raises(
        InputError, match=r"lacks 4 of its 6 genes: 'PRF1'.*does not measure them\.$"
    ):
        match_signatures(read_signatures("sets.gmt", []), pd.Index(GENES), [])
