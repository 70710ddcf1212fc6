"""The content of the report of `flowps evaluate` and `flowps validate`."""

import re
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from chapters.tools import run_chapter
from helpers import make_synthetic_table
from sklearn.naive_bayes import BernoulliNB
from study.report.html_tools import (
    COVARIATE,
    FAST_OPTIONS,
    STORED_DIRECTORY,
    decode_page,
    extract_text,
    make_clinical_table,
    parse_downloads,
    write_page,
)

import flowps
from flowps.errors import InputError
from flowps.formatting import format_interval
from flowps.gene_score.scaling import TRIM
from flowps.gene_score.weights import RIDGE_GENES
from flowps.study.evaluation import Evaluation
from flowps.study.report import Report, tables
from flowps.study.report.text import format_model_name


def list_unmarked_captions(page):
    """List the first two words of each caption that is not marked as optimistic."""
    captions = re.findall(r"<figcaption>.*?</strong>\s*(\S+ \S+)", page)
    return [caption for caption in captions if not caption.startswith("<mark>Optimistic")]


def test_answer_shows_every_result_and_caveat(evaluation):
    answer = extract_text(evaluation, "answer")
    assert all(sentence in answer for sentence in evaluation.verdict + evaluation.caveats)
    assert len(evaluation.summary) == 7
    for row in evaluation.summary.itertuples():
        interval = format_interval(row.auc, row.auc_low, row.auc_high, null=0.5)
        name = format_model_name(row.learner, row.method, evaluation.settings)
        assert re.search(rf"{re.escape(name)} [a-z ]+ {re.escape(interval)}", answer)


def test_default_threshold_comes_first_with_its_intervals(evaluation):
    row = evaluation.rates.query("equal_classes and method == 'flowps'").iloc[0]
    rates = [format_interval(*row[[key, f"{key}_low", f"{key}_high"]]) for key in ("SN", "SP")]
    expected = f"Specificity gene-score default {rates[0]} {rates[1]}"
    assert expected in extract_text(evaluation, "calls")


def test_bound_near_the_null_value_keeps_its_side(evaluation):
    summary = evaluation.summary.assign(auc=0.6, auc_low=0.4996, auc_high=0.7)
    summary = summary.assign(vs_baseline=-0.03, vs_baseline_low=-0.06, vs_baseline_high=-0.0009)
    section = extract_text(replace(evaluation, summary=summary), "accuracy")
    assert "0.60 (0.4996 to 0.70)" in section
    assert "-0.03 (-0.06 to -0.001)" in section


def test_unknown_part_is_an_error_and_inapplicable_part_is_empty(evaluation):
    assert extract_text(evaluation, "probabilities") == extract_text(evaluation, "studies") == ""
    with pytest.raises(InputError, match="'gene'"):
        Report(evaluation).show("gene")


def test_methods_follow_the_settings(evaluation, pooled_evaluation):
    methods = extract_text(evaluation, "methods")
    for phrase in ("59 samples (30 with", "of 30 patients", "5-fold", COVARIATE, "$known$"):
        assert phrase in methods
    assert "stratified by centre" in methods
    assert f"up to {RIDGE_GENES:,} of the most variable" in methods
    assert f"lies {TRIM:g} standard deviations" in methods
    assert not re.search("random-effects|Paule|Bayes|permut|optimistic|Missing|censor", methods)
    methods = extract_text(pooled_evaluation, "methods")
    assert "Each study was held out in turn" in methods
    assert "Hartung J, Knapp G" in methods
    assert not re.search("5-fold|logistic|Cox|subgroup", methods)


def test_methods_describe_missing_values_counts_and_permutations():
    table = make_synthetic_table(60).drop(columns="response").map(np.exp).round()
    table.iloc[:5, 3] = np.nan
    table = table.assign(time=np.arange(1, 61), event=[1, 1, 0] * 20)
    options = {"time": "time", "event": "event", "horizon": 30, "permutations": 9}
    methods = extract_text(flowps.evaluate(table, **options, **FAST_OPTIONS), "methods")
    for phrase in (
        "Missing values were",
        "counts per million",
        "9 permutations",
        "horizon of 30",
        "inverse probability of censoring",
    ):
        assert phrase in methods


def test_gene_ranking_is_described_by_the_primary_learner(evaluation):
    genes = extract_text(evaluation, "genes")
    assert "ranked by their absolute weight" in genes
    assert "univariate" not in genes
    # The name of a built-in learner must not give a user's estimator that learner's description.
    windowed = flowps.evaluate(
        make_synthetic_table(), learners={"svm": BernoulliNB()}, m=[0], k=[30], jobs=1
    )
    assert "ranked by univariate AUC" in extract_text(windowed, "genes")
    assert "We fitted svm to the core markers" in extract_text(windowed, "methods")


def test_near_duplicates_do_not_reduce_the_patient_count():
    table = make_synthetic_table(40, 300)
    table.iloc[2, 1:] = table.iloc[0, 1:] + np.random.default_rng(0).normal(0, 0.05, 300)
    evaluation = flowps.evaluate(table, **FAST_OPTIONS)
    methods = extract_text(evaluation, "methods")
    assert "near-duplicate expression profiles, were held out together" in methods
    assert "39 patients" not in methods
    patients = parse_downloads(Report(evaluation).render_page())["patients"]
    assert set(patients.dropna(subset="near_duplicate_set")["sample"]) == {0, 2}
    assert "patient" not in patients
    assert "Near-duplicate" not in extract_text(evaluation, "patients", ids=False)


def test_pooled_methods_say_that_shared_patients_are_excluded_from_training():
    first, second = (
        make_synthetic_table(30, 300),
        make_synthetic_table(30, 300, seed=1).add_prefix("B", axis=0),
    )
    second.iloc[0] = first.iloc[0]
    evaluation = flowps.evaluate([first, second], **FAST_OPTIONS)
    assert evaluation.folds.groupby("sample")["fold"].first()[["000", "B000"]].tolist() == [0, 1]
    methods = extract_text(evaluation, "methods")
    assert "excluded from training" in methods
    assert "held out together" not in methods


def test_confounder_table_shows_each_candidate(evaluation):
    confounders = pd.DataFrame(
        [
            ("er", "column", "biological", 2, 0.8, 0.0312, False, 0.61, 0.5, 0.72),
            ("depth", "sample summary", "technical", np.nan, 0.7, 1e-9, True, *[np.nan] * 3),
        ],
        columns=[
            *("candidate", "source", "kind", "level_count", "outcome_auc", "outcome_p"),
            *("adjusted", "stratified_auc", "stratified_auc_low", "stratified_auc_high"),
        ],
    )
    settings = evaluation.settings | {"site": "centre and depth"}
    evaluation = replace(evaluation, confounders=confounders, settings=settings)
    section = extract_text(evaluation, "confounders")
    assert "stratified by centre and depth" in section
    assert section.endswith(
        "depth sample summary, continuous technical 0.70 <0.001 yes – "
        "er column, 2 levels biological 0.80 0.031 no 0.61 (0.50 to 0.72)"
    )
    assert "We adjusted for depth by stratification" in extract_text(evaluation, "methods")


def test_chapter_shows_a_stored_evaluation(trial_evaluation, tmp_path):
    expected = parse_downloads(write_page(trial_evaluation, tmp_path))
    chapter = run_chapter("30_report", results=str(tmp_path))
    downloads = parse_downloads("".join(chapter.items.values()))
    assert downloads.keys() == expected.keys()
    for name, table in expected.items():
        pd.testing.assert_frame_equal(downloads[name], table, check_dtype=False)


def test_pooled_studies_get_a_forest_plot_and_a_matrix(pooled_evaluation):
    section = extract_text(pooled_evaluation, "studies")
    for row in pooled_evaluation.studies.itertuples():
        interval = format_interval(row.auc, row.auc_low, row.auc_high, null=0.5)
        assert f"weight {row.weight:.0%} {interval}" in section
    assert "random-effects summary" in section
    for name, rows in pooled_evaluation.transfer.groupby("trained_on"):
        cells = tables.format_intervals(rows, "auc", null=0.5)
        assert " ".join([name, *cells]) in section


def test_pooled_report_gives_each_comparator_in_each_study(pooled_evaluation):
    rows = pooled_evaluation.study_summary.query("learner == 'known'")
    cells = tables.format_intervals(rows, "auc", null=0.5)
    assert len(cells) == 3
    assert " ".join(["known", *cells]) in extract_text(pooled_evaluation, "studies")
    assert "need not equal the difference" in extract_text(pooled_evaluation, "accuracy")


def test_validation_names_the_model_and_gives_the_threshold_as_a_probability(validation):
    names = {"model_name": "breast.json", "training_cohort": "Trial A"}
    validation = replace(validation, settings=validation.settings | names)
    assert "from Trial A generalise" in Report(validation).render_page()
    assert "breast.json" in extract_text(validation, "settings")
    probability = validation.settings["threshold_probability"]
    for part in ("accuracy", "patients", "methods"):
        assert f"a probability of {probability:.2g}" in extract_text(validation, part)
    assert "High and low compare" in extract_text(validation, "patients")
    [row] = validation.comparators.itertuples()
    difference = format_interval(*row[-3:], signed=True)
    assert extract_text(validation, "accuracy").endswith(difference)


def test_validation_shows_its_measures_and_curves(validation, tmp_path):
    slope = validation.summary.set_index("measure").loc["calibration_slope"]
    assert f"too extreme {format_interval(*slope, null=1)}" in extract_text(validation, "accuracy")
    downloads = parse_downloads(write_page(validation, tmp_path))
    assert np.allclose(downloads["decision-curve"]["model"], validation.decision_curve["model"])
    assert np.allclose(downloads["calibration"]["observed"], validation.calibration["observed"])


def test_optimistic_result_is_marked_everywhere(run, evaluation, tmp_path):
    output_directory = Path('o {x} "y"')
    options = "--protocol", "published", "--learner", "bnb", "--m", "1:3", "--k", "20:39"
    assert not run("evaluate", "cohort.csv", "--out", output_directory, "--jobs", 1, *options)
    page = (output_directory / "report.html").read_text("utf-8")
    assert list_unmarked_captions(page) == ["Sample flow,", "Principal component"]
    csv_tables = [pd.read_csv(path) for path in output_directory.glob("*.csv")]
    for table in [*csv_tables, *parse_downloads(page).values()]:
        is_nested = table.get("protocol", "") == "nested"  # the models on all genes
        assert table.empty or (table["optimistic"] != is_nested).all()
    methods = extract_text(Evaluation.read(output_directory), "methods")
    assert "results are optimistic" in methods
    assert "cross-validated under the nested protocol" in methods
    assert "selected on the same scores" in methods
    assert "For m we tried 1 to 3, and for k 20 to 39." in methods
    assert "Optimistic" not in write_page(evaluation, tmp_path / "nested")


def test_validation_on_the_training_patients_is_marked(validation, tmp_path):
    page = write_page(flowps.validate(validation.model, make_clinical_table()), tmp_path)
    expected = ["Sample flow,", "Principal component", "Patient characteristics"]
    assert list_unmarked_captions(page) == expected
    assert all(table["optimistic"].all() for table in parse_downloads(page).values())
    assert "this is not an external validation" in page


def test_pipeline_alone_gets_a_report(run):
    assert not run("evaluate", "cohort.csv", "--out", "out", "--learner", "relapse-l1", "--jobs", 1)
    page = Path("out/report.html").read_text("utf-8")
    assert "relapse-l1 has an AUC" in page
    assert "lasso-penalised logistic regression (relapse-l1)" in page
    assert 'id="windows"' not in page


def test_no_rates_or_genes_when_the_site_determines_the_outcome(tmp_path):
    table = make_synthetic_table(effect=2).assign(centre=["here", "there"] * 20)
    page = write_page(flowps.evaluate(table, **FAST_OPTIONS), tmp_path)
    assert "not estimable" in page
    assert "<mark>Confounded" in page
    first_outcomes = parse_downloads(page)["patients"]["outcome"].head(20)
    assert first_outcomes.nunique() == 2  # ties are not ordered by outcome
    assert not re.search(r'id="(calls|genes)"|\bnan\b', decode_page(page))


def test_model_of_format_1_gets_a_validation_report(tmp_path):
    model = flowps.Model.load(STORED_DIRECTORY / "model-1.json")
    table = make_synthetic_table(seed=5).assign(response=[model.positive, model.negative] * 20)
    assert "no fixed weights" in write_page(flowps.validate(model, table), tmp_path)


def list_imported_modules(code, *arguments):
    command = [sys.executable, "-c", f"import sys; {code}; print(*sys.modules)", *arguments]
    return set(subprocess.run(command, check=True, capture_output=True, text=True).stdout.split())


def test_report_imports_no_kernel_plotting_library_or_result_class(tmp_path):
    code = (
        "import flowps.study.report; assert 'flowps.study.evaluation' not in sys.modules;"
        "from flowps.study.evaluation import Evaluation;"
        "Evaluation.read(sys.argv[1]).write(sys.argv[2])"
    )
    modules = list_imported_modules(code, STORED_DIRECTORY / "evaluation-1", tmp_path)
    assert "jinja2" in modules
    assert not {"matplotlib", "IPython", "nbconvert", "flowps.book", "numba"} & modules
