"""The chapter on response: its plans, its records, and the comparison of a reader's estimator."""

import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from chapters.tools import load_definitions, run_chapter
from scipy.stats import ttest_rel
from sklearn.impute import SimpleImputer
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline

from flowps import load_cohort
from flowps._io.files import ASSETS
from flowps.book.records import RESULTS_DIRECTORY
from flowps.cohorts import EMBEDDED
from flowps.cohorts.directory import write_directory
from flowps.errors import InputError
from flowps.gene_score.scaling import TRIM
from flowps.jobs import Runner
from flowps_book import across
from flowps_book.paired import format_difference
from flowps_book.response import HELD_OUT_PLAN, PLAN
from flowps_book.response.candidates import DESCRIPTIONS, SCALINGS, WEIGHTINGS
from flowps_book.response.cohorts import list_cohort_ids, make_trial, prepare_cohort
from flowps_book.response.comparison import YOUR_ESTIMATOR, compare_estimator, summarise_models
from flowps_book.response.models import GENE_SCORE, UNTRIMMED

SELECTED_WEIGHTING = "matched: ridge on 2,000 variable genes"
ESTIMATOR = make_pipeline(SimpleImputer(), RidgeClassifier())


def read_record(name):
    return pd.read_csv(RESULTS_DIRECTORY / "response" / f"{name}.csv")


@pytest.fixture(scope="module")
def chapter():
    return load_definitions("11_response", "cohort_weights")


@pytest.fixture(scope="module")
def chop():
    return load_cohort("chop")


def test_records_are_complete_and_search_used_only_selection_cohorts(chapter):
    assert chapter["development_aucs"].shape == (30, 9)
    held_out_aucs = chapter["aucs"].loc[chapter["HELD_OUT"]]
    assert held_out_aucs[[GENE_SCORE, *HELD_OUT_PLAN["comparators"]]].notna().all(axis=None)
    runs = [*chapter["held_out_runs"], *chapter["development_runs"], *chapter["accuracy_runs"]]
    assert not any(run.edited for run in [*runs, chapter["search_run"], chapter["initial_run"]])
    assert set(read_record("score_candidates")["cohort"]) == set(chapter["SELECTION"])
    assert len(set(chapter["TEST"]) - set(chapter["SELECTION"])) == 15


def test_held_out_cohorts_are_in_no_other_plan(chapter):
    pooled_ids = {name for pool in across.PLAN["pools"].values() for name in pool["studies"]}
    assert not set(chapter["HELD_OUT"]) & {*chapter["DEVELOPMENT"], *pooled_ids}
    assert list(chapter["held_out_cohorts"].index) == HELD_OUT_PLAN["cohorts"]


def test_planned_samples_are_removed_and_unlogged_values_are_logged(chop):
    sample_ids = ["GSM115709", "GSM115743", *chop.outcome.index[2:]]
    cohort = replace(
        chop,
        expression=(100.5 + np.exp2(chop.expression / 2)).set_axis(sample_ids),
        outcome=chop.outcome.set_axis(sample_ids),
        samples=chop.samples.set_axis(sample_ids),
    )
    prepared = prepare_cohort(replace(cohort, name="GSE5122"))
    assert list(prepared.outcome.index) == sample_ids[2:]
    np.testing.assert_allclose(prepared.X, np.log2(cohort.X[2:] + 1))
    np.testing.assert_array_equal(prepare_cohort(cohort).X, cohort.X)


def test_planned_rules_select_the_gene_score(chapter):
    search = read_record("score_candidates")
    search["weight"] = search["cohort"].map(chapter["cohort_weights"])
    search["weighted auc"] = search["auc"] * search["weight"]

    def select_candidate(number, component, excluded=None):
        plan, rows = PLAN["rounds"][number - 1], search[search["round"] == number]
        sums = rows.groupby(component)[["weighted auc", "weight"]].sum()
        names = [name for name in plan[f"{component}s"] if name != excluded]
        means = (sums["weighted auc"] / sums["weight"])[names]
        return means.index[means > means.max() - plan["tolerance"]][0]

    assert select_candidate(1, "scaling") == select_candidate(2, "scaling") == "damped"
    assert select_candidate(2, "weighting", "shrunken + weighted ridge") == SELECTED_WEIGHTING
    assert select_candidate(3, "trimming", "none") == f"{TRIM:g} SD"


def test_every_candidate_has_a_distinct_description():
    assert set(DESCRIPTIONS) == {*SCALINGS, *WEIGHTINGS}
    assert len(set(DESCRIPTIONS.values())) == len(DESCRIPTIONS)


def test_gene_score_matches_the_selected_candidate(chapter):
    last_round = read_record("score_candidates").query("round == 3")
    expected = last_round.pivot_table("auc", "cohort", "trimming")[["none", "3 SD"]]
    actual = chapter["aucs"].loc[expected.index, [UNTRIMMED, GENE_SCORE]]
    # In a small cohort, rounding that swaps one pair in one fold changes the AUC by 0.003.
    np.testing.assert_allclose(actual, expected, atol=0.005)


def test_recorded_rows_can_be_recomputed(chapter, chop):
    actual = chapter["score_models"]([chop], chapter["fast_learners"], 0)
    expected = chapter["aucs"].loc["chop", actual["model"]]
    np.testing.assert_allclose(actual["auc"], expected, atol=1e-3)

    actual = chapter["measure_accuracy"]([chop], chapter["gene_score"], 0).set_index("cohort")
    np.testing.assert_allclose(actual, chapter["metadata"].loc[["chop"], actual.columns], atol=1e-3)

    actual = chapter["score_candidates"]([chop], [PLAN["rounds"][0] | {"scalings": ["damped"]}], 0)
    expected = read_record("score_candidates").query(
        "round == 1 and cohort == 'chop' and scaling == 'damped'"
    )
    np.testing.assert_allclose(actual["auc"], expected["auc"], atol=1e-3)


@pytest.mark.skipif(not shutil.which("Rscript"), reason="R is needed only to recompute the record")
def test_recorded_glmnet_row_can_be_recomputed(chapter, chop):
    actual = chapter["score_glmnet"]([chop], {"glmnet, 100 genes": 100}, 0)["auc"].item()
    assert actual == pytest.approx(chapter["aucs"].loc["chop", "glmnet, 100 genes"], abs=0.01)


def test_summary_pairs_each_model_on_the_cohorts_that_it_has():
    aucs = pd.DataFrame(np.random.default_rng(0).random((6, 2)), columns=["other", GENE_SCORE])
    aucs.loc[0, "other"] = np.nan
    summary = summarise_models(aucs)
    expected = ttest_rel(aucs.loc[1:, GENE_SCORE], aucs.loc[1:, "other"])
    assert list(summary.index) == [GENE_SCORE, "other"]
    assert summary.loc["other", "p"] == pytest.approx(expected.pvalue)
    assert summary.loc["other", "difference low"] == pytest.approx(
        expected.confidence_interval()[0]
    )
    assert summary.loc["other", "higher in"].endswith("of 5")


def test_estimator_is_scored_on_the_recorded_folds_beside_the_record(chapter, chop):
    summary, by_cohort = compare_estimator(ESTIMATOR, ["chop"], runner=Runner(1))
    folds = make_trial(chop, 0).make_outer_splits()
    expected = cross_val_score(ESTIMATOR, chop.X, chop.y, cv=folds, scoring="roc_auc").mean()
    row, recorded_aucs = by_cohort.loc["chop"], chapter["aucs"].loc["chop"].drop(UNTRIMMED)
    assert row[YOUR_ESTIMATOR] == pytest.approx(expected)
    assert row["comparators"] == "recorded"
    assert row[recorded_aucs.index].to_dict() == recorded_aucs.to_dict()
    assert summary.loc["ridge", "difference"] == pytest.approx(expected - recorded_aucs["ridge"])


def test_available_cohorts_are_found_and_another_copy_is_scored_again(
    chapter, chop, tmp_path, monkeypatch
):
    monkeypatch.setenv("FLOWPS_DATA", str(tmp_path))
    monkeypatch.setattr("flowps_book.response.comparison.EMBEDDED", {"rchop": EMBEDDED["rchop"]})
    for name in ("GSE6434", "unplanned"):  # chop's data, so its record gives the expected AUCs
        write_directory(
            tmp_path / name, chop.expression, chop.outcome.to_frame(), {"origin": "test"}
        )
    summary, by_cohort = compare_estimator(ESTIMATOR, runner=Runner(1))
    assert by_cohort["comparators"].to_dict() == {"GSE6434": "just computed", "rchop": "recorded"}
    models = [GENE_SCORE, "BNB with FloWPS", "ridge"]
    actual = by_cohort.loc["GSE6434", models].astype(float)
    np.testing.assert_allclose(actual, chapter["aucs"].loc["chop", models], atol=2e-3)
    assert np.isnan(by_cohort.loc["GSE6434", "glmnet, all genes"])
    assert summary.loc["glmnet, all genes", "higher in"].endswith("of 1")


@pytest.mark.parametrize("cohorts", [[], ["vdv"], "chop,rchop"])
def test_cohort_outside_the_comparison_is_rejected(cohorts):
    with pytest.raises(InputError, match="cohorts must be among Braun2020"):
        compare_estimator(ESTIMATOR, cohorts)


def test_readme_has_the_recorded_held_out_result(chapter):
    readme, summary = (ASSETS / "README.md").read_text("utf-8"), chapter["held_out"]
    assert chapter["format_mean"](chapter["held_out_cohorts"]["auc"]) in readme
    for name in HELD_OUT_PLAN["comparators"]:
        assert format_difference(summary.loc[name]) in readme
    # The README and the front page state that no difference is clear, nor one from chance.
    assert summary.loc[GENE_SCORE, "AUC low"] < 0.5
    assert (summary["difference low"] * summary["difference high"]).dropna().lt(0).all()


def test_flowps_gives_the_loss_for_bnb_that_the_audit_cites(chapter):
    assert chapter["development_gains"].loc["BNB with FloWPS", "difference high"] < 0


def test_page_begins_with_the_held_out_result():
    page = run_chapter("11_response")
    assert page.prose.strip().startswith(f"**On {len(list_cohort_ids('held-out'))} cohorts")
    assert next(iter(page.items)) == "Table G1"
    assert "gene score with FloWPS" not in page.prose + "".join(page.items.values())
    assert list(page.read_table("Table G10")["cohort"]) == ["chop", "rchop"]
