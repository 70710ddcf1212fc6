"""A report written with ``ids=False`` identifies no patient, in its text, figures or downloads."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from helpers import make_synthetic_table
from hypothesis import given
from hypothesis import strategies as st
from study.report.html_tools import (
    COVARIATE,
    FAST_OPTIONS,
    STORED_DIRECTORY,
    decode_page,
    extract_text,
    parse_downloads,
    write_page,
)

import flowps
from flowps.notes import Note, list_names
from flowps.study.evaluation import Evaluation
from flowps.study.report import Report, figures, tables
from flowps.study.report.redaction import redact_result


def make_identifiable_table(seed=0):
    """Make 70 samples. Every text that must be withheld contains ZQ, and every such number 7654."""
    indices = np.arange(70)
    table = make_synthetic_table(70, effect=1.2, seed=seed).add_prefix(f"ZQ{seed}-", axis=0)
    patient_numbers = np.where(indices < 12, indices % 2, indices)  # two patients have 6 samples
    return table.assign(
        donor=[f"ZQ{seed}-donor-{number}" for number in patient_numbers],
        PatientID=7_654_000 + indices,
        name=[f"ZQ Smith {index % 7}" for index in indices],
        centre=np.where(indices // 4 % 2, "ZQ north", "ZQ south"),
        stage=np.select(
            [patient_numbers == 0, indices < 30, indices < 48], ["ZQ", "I", "II"], "III"
        ),
    )


def test_sample_and_patient_ids_are_withheld(result, tmp_path):
    assert "ZQ" in extract_text(result, "notes")
    patients = parse_downloads(write_page(result, tmp_path))["patients"]
    assert patients["patient"].str.contains("ZQ").all()
    page = write_page(result, tmp_path, ids=False)
    assert not re.search("ZQ|Zürich|centre|donor", decode_page(page))
    patients = parse_downloads(page)["patients"]
    assert len(patients) == len(result.patients)
    assert patients["score"].is_monotonic_decreasing  # the input's row order identifies too


@pytest.mark.parametrize("command", ["evaluate", "evaluate_pooled", "validate"])
def test_unnamed_columns_and_rare_categories_are_withheld(command, tmp_path):
    first, second = make_identifiable_table(0), make_identifiable_table(1)
    if command == "validate":
        result = flowps.validate(flowps.fit(first, covariates=["stage"], jobs=1), second)
    else:
        inputs = first if command == "evaluate" else [first, second]
        result = flowps.evaluate(inputs, covariates=["stage"], **FAST_OPTIONS)
    assert "ZQ Smith" in decode_page(write_page(result, tmp_path))
    page = write_page(result, tmp_path, ids=False)
    assert not re.search(r"ZQ|7,?654,?0\d\d|PatientID", decode_page(page))
    downloads = parse_downloads(page)
    assert set(downloads["characteristics"]["characteristic"]) == {"stage"}
    assert "III" in set(downloads["characteristics"]["category"])
    assert downloads["characteristics"]["count"].sum() == len(result.patients)
    assert "covariates" not in downloads["patients"]


def test_every_note_and_caveat_is_structured(result):
    assert [note for note in result.notes + result.caveats if not isinstance(note, Note)] == []


def test_model_weights_are_withheld(validation, tmp_path):
    assert "weight" in parse_downloads(write_page(validation, tmp_path))["genes"]
    downloads = parse_downloads(write_page(validation, tmp_path, ids=False))
    assert "genes" not in downloads
    assert "genes_up" not in downloads["patients"]
    assert "%" not in extract_text(validation, "genes", ids=False)


def test_named_site_is_shown_without_its_rare_labels(evaluation):
    sites = ["ZQ"] * 4 + ["south"] * 25 + ["north"] * 30
    evaluation = replace(
        evaluation,
        patients=evaluation.patients.assign(site=sites),
        settings=evaluation.settings | {"site": "ward", "named_columns": ["ward"]},
    )
    page = Report(evaluation, ids=False).render_page()
    assert "ZQ" not in decode_page(page)
    assert "north (30)" in page
    assert set(parse_downloads(page)["patients"]["site"]) == {"north", "all others"}


@given(
    st.lists(st.tuples(st.integers(0, 25), st.sampled_from("aaabbcde")), min_size=1, max_size=59)
)
def test_every_category_shown_has_five_patients(evaluation, rows):
    samples = pd.DataFrame(rows, columns=["patient", "site"]).assign(used=True)
    settings = evaluation.settings | {"site": "ward", "named_columns": ["ward"]}
    _, public_samples = redact_result(replace(evaluation, settings=settings), samples)
    patient_counts = public_samples.query("site != ''").groupby("site")["patient"].nunique()
    assert (patient_counts >= 5).all()


def test_quartiles_of_a_few_patients_are_withheld(evaluation):
    assert COVARIATE in extract_text(evaluation, "cohort", ids=False)
    evaluation = replace(evaluation, characteristics=evaluation.characteristics.assign(count=4))
    assert COVARIATE not in extract_text(evaluation, "cohort", ids=False)


def test_unnamed_confounders_are_withheld(evaluation):
    statistics = ["level_count", "outcome_auc", "outcome_p"]
    statistics += ["stratified_auc", "stratified_auc_low", "stratified_auc_high"]
    confounders = pd.DataFrame({
        "candidate": ["ZQ batch", "ZQ er", COVARIATE, "depth"],
        "source": ["column", "column", "column", "sample summary"],
        "adjusted": [True, False, False, True],
    }).assign(kind="technical", **dict.fromkeys(statistics, 1.0))  # fmt: skip
    settings = evaluation.settings | {"site": "ZQ batch and depth"}
    evaluation = replace(evaluation, confounders=confounders, settings=settings)
    page = Report(evaluation, ids=False).render_page()
    assert "ZQ" not in decode_page(page)
    candidates = parse_downloads(page)["confounders"]["candidate"]
    assert set(candidates) == {"(name withheld)", COVARIATE, "depth"}


def test_plain_string_note_is_withheld_entirely(evaluation):
    evaluation = replace(evaluation, notes=["ZQ1 was excluded."], caveats=["ZQ2 is an outlier."])
    assert extract_text(evaluation, "notes") == "ZQ1 was excluded."
    assert "ZQ" not in decode_page(Report(evaluation, ids=False).render_page())


def test_note_shows_names_as_typed_or_withholds_them(evaluation):
    names, column = ["it's <b>", 'a\\"b', "c"], "response"
    note = Note("example", t"A patient's {column!r} is missing: {list_names(names, 2)}.")
    evaluation = replace(evaluation, notes=[note])
    prefix = "A patient's 'response' is missing: "
    assert extract_text(evaluation, "notes") == prefix + "'it's <b>', 'a\\\"b' and 1 more."
    assert extract_text(evaluation, "notes", ids=False) == prefix + "(names withheld)."


def test_sample_id_that_equals_a_class_label_is_withheld(evaluation):
    name = "1"
    evaluation = replace(
        evaluation,
        notes=[Note("example", t"Excluded: {name!r}.")],
        settings=evaluation.settings | {"positive": "1", "negative": "0"},
    )
    assert extract_text(evaluation, "notes", ids=False) == "Excluded: (name withheld)."


def test_figures_do_not_reveal_the_row_order(evaluation):
    samples = tables.join_evaluation_samples(evaluation)
    first, second = (
        figures.plot_components(rows, rows["site"]).draw().render_inline("", "")
        for rows in (samples, samples[::-1])
    )
    assert first == second


@pytest.mark.parametrize("name", ["evaluation-2", "evaluation-2-pooled", "evaluation-3"])
def test_stored_evaluation_is_redacted(name, tmp_path):
    evaluation = Evaluation.read(STORED_DIRECTORY / name)
    assert "ZQ" in extract_text(evaluation, "notes")
    page = decode_page(write_page(evaluation, tmp_path, ids=False))
    assert not re.search("ZQ|centre|donor", page)
    assert "no outcome (1): (name withheld)." in page
