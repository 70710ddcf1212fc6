"""The files in tests/inputs, each read by the call that cases.tsv gives for it."""

import csv
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from reader_helpers import read_expression

from flowps.cohorts.read import read_cohort
from flowps.errors import InputError

INPUTS = Path(__file__).parents[1] / "inputs"
CASES = pd.read_csv(INPUTS / "cases.tsv", sep="\t", index_col="directory", quoting=csv.QUOTE_NONE)
GENES = ["TP53", "ESR1", "ERBB2", "MKI67", "GATA3", "CD8A", "FOXA1", "KRT5"]
ENSEMBL = [f"ENSG0000090000{n}" for n in range(1, 9)]

REFUSED = {
    "geo-outcome-clash": "two outcomes at once.*'GSM101', 'GSM103'",
    "no-gene-ids": "has no ids: the first column, 'P01'",
    "no-sample-ids-counts": "has no ids: the first column, 'TP53'",
    "thousands-dot": r"'1\.468'.*thousands separator",
    "python-labels-list": "Series indexed by sample id",
    "gct-cls": "CLS file, which has no sample ids",
    "geo-soft": "SOFT file. Give the series matrix",
    "html-saved-as-matrix": "web page.*Download it again",
    "long-format": "long format",
}
#: The first gene's value for each new patient.
NEW_PATIENTS = {
    "predict-one-patient-quant-file": [1708],
    "gct12-one-patient": [2135],
    "predict-no-header": [2135],
    "predict-total-row": [11.06, 6.7, 8.72],
    "ensembl-versions": [11.06, 6.7, 8.72],
    "predict-gene-case": [11.06, 6.7, 8.72],
    "predict-text-in-unused-column": [2135, 104, 422],
    "predict-symbols-in-second-column": [2135, 104, 422],
}
PAIRED = {
    "cbioportal-patients-not-grouped": "PATIENT_ID",
    "patient-column-xena": "_PATIENT",
    "patient-column-gdc": "bcr_patient_barcode",
}
COHORTS = [case for case in CASES.index if case not in REFUSED | NEW_PATIENTS | PAIRED]
OTHER_GENES = {
    "htseq-summary-rows": ENSEMBL,
    "htseq-make-names": ENSEMBL,
    "annotation-first-averaged": ENSEMBL,
    "annotation-column-sparse-text": ENSEMBL,
    "blank-gene-symbols": GENES[:5],
    "clinical-column-triggers-log": [*GENES, "LDH"],
}
EXPECTED_NOTES = {
    "labels-joined-on-row-numbers": "joined on 'RNA_id'",
    "unknown-outcome-in-brackets": "no outcome (4): 'P15', 'P16', 'P17', 'P18'",
    "htseq-summary-rows": "'__no_feature', '__ambiguous'",
    "nanostring-controls": "'POS_A(128)', 'POS_B(32)', 'NEG_A(0)'",
    "gct13-sample-fields": "'RIN', 'mapping_rate'",
    "clinical-as-genes": "'OStime', 'PFSmonths'",
    "clinical-column-triggers-log": "'LDH'",
    "blank-gene-symbols": "having no name: 3",
    "all-zero-sample": "only zeros (1): 'P04'",
    "series-matrix-as-labels": "joined on 'title'",
    "featurecounts-bam-names": "'aligned/P01.sorted.bam' to 'P01'",
    "h5ad-values-in-layer": "'layers/sum'",
}


@pytest.fixture
def run_case(case, monkeypatch):
    def read_unlogged(*table, **options):
        return read_cohort(*table, **options, log=False)

    if "h5ad" in case:
        pytest.importorskip("anndata")
    monkeypatch.chdir(INPUTS / case)
    readers = {"read_cohort": read_unlogged, "read_expression": read_expression}
    return lambda: eval(CASES.loc[case, "call"], readers)


@pytest.mark.parametrize("case", COHORTS)
def test_cohorts(case, run_case):
    reading = run_case()
    expression, y = reading.cohort.expression, [1, 0] * 7
    if case == "all-zero-sample":
        del y[3]
    assert list(expression) == OTHER_GENES.get(case, GENES)
    assert list(reading.cohort.y) == y
    assert expression.iloc[0, 0] in ((657,) if case == "nanostring-controls" else (8.52, 367))
    assert EXPECTED_NOTES.get(case, "were read") in " ".join(reading.notes)


@pytest.mark.parametrize("case", PAIRED)
def test_patient_columns(case, run_case):
    reading = run_case()
    assert (reading.cohort.X.shape, reading.cohort.y.sum()) == ((28, 20), 14)
    assert list(reading.cohort.groups) == list(np.arange(14).repeat(2))
    assert f"By the column {PAIRED[case]!r}" in " ".join(reading.notes)


@pytest.mark.parametrize("case", NEW_PATIENTS)
def test_new_patients(case, run_case):
    expression, values = run_case(), NEW_PATIENTS[case]
    assert expression.shape == (len(values), 8)
    assert expression.iloc[:, 0].to_dict() == {f"N0{n}": x for n, x in enumerate(values, 1)}


@pytest.mark.parametrize("case", REFUSED)
def test_refusals(case, run_case):
    with pytest.raises(InputError, match=REFUSED[case]):
        run_case()


def test_one_high_column_does_not_make_logged_genes_look_unlogged():
    reading = read_cohort(INPUTS / "clinical-column-triggers-log" / "table.csv")
    assert reading.cohort.expression.loc["P01", "TP53"] == 8.52
