"""The audit: its controls, its comparators, its record, and its page on other cohorts."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from chapters.tools import load_definitions, run_chapter
from scipy.stats import ttest_1samp
from sklearn.dummy import DummyRegressor
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import cross_val_score
from sklearn.naive_bayes import BernoulliNB
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

from flowps import CoreMarkers, FloWPSClassifier
from flowps.book.records import RESULTS_DIRECTORY, Run
from flowps.cohorts import Cohort, load_cohort
from flowps.cohorts.read import read_cohort
from flowps.grid import Grid
from flowps.protocols import NESTED, PUBLISHED, Trial
from flowps_book.audit import mechanisms, verdicts
from flowps_book.audit.inputs import normalise_counts, select_independent
from flowps_book.audit.simulations import score_scenario, simulate
from flowps_book.audit.verdicts import NOT_REPRODUCED, OTHER_CAUSE, REPRODUCED
from flowps_book.paper.tables import published


@pytest.fixture(scope="module")
def audit():
    """Execute the notebook on its record, and return its variables."""
    return load_definitions("10_audit", until="verdicts")


def make_cohort(X, y):
    return Cohort(
        "synthetic", pd.DataFrame(X), pd.Series(y), pd.DataFrame(index=range(len(y))), "table"
    )


def make_trial(X, y, m_values, k_values, groups=None):
    grid = Grid(m_values=m_values, k_values=k_values)
    return Trial(X, y, replace(PUBLISHED, grid=grid, n_top=None), groups)


def test_random_window_of_all_data_gives_the_plain_score():
    trial = make_trial(*simulate("global order", 30, np.random.default_rng(0)), [0], [29])
    trial, learner = trial.replace_protocol(scores="continuous"), BernoulliNB()
    plain = trial.run({"bnb": learner})["bnb"].scores["plain"]
    np.testing.assert_allclose(mechanisms.score_random_windows(trial, learner), plain)


def test_random_window_has_the_original_size_and_excludes_its_patient(monkeypatch):
    X, y = simulate("global order", 24, np.random.default_rng(0))
    patients, windows, score_windows = np.arange(24) // 2, [], mechanisms.score_windows

    def record_window(values, *arguments, queries, seed):
        windows.append((values, queries.item(0)))
        return score_windows(values, *arguments, queries=queries, seed=seed)

    monkeypatch.setattr(mechanisms, "score_windows", record_window)
    mechanisms.score_random_windows(make_trial(X, y, [3], [9], patients), DummyRegressor())
    assert len(windows) == 24
    for values, query in windows:
        [index] = np.flatnonzero((query == X).any(axis=1))
        is_same_patient = patients == patients[index]
        ordered = np.sort(X[~is_same_patient], axis=0)
        assert values.shape == (9, ((ordered[2] < X[index]) & (X[index] < ordered[-3])).sum())
        assert not np.isin(values, X[is_same_patient]).any()


def test_random_windows_lose_a_gain_that_comes_from_the_neighbours():
    X, y = simulate("opposite subtypes", 160, np.random.default_rng(0))
    trial, svm = make_trial(X, y, [0], [30, 40, 50, 60]), {"svm": LinearSVC()}
    assert trial.run(svm)["svm"].auc("flowps") > 0.8
    assert mechanisms.compute_random_window_aucs(trial, svm)["auc"].item() < 0.62


def test_comparator_aucs_match_scikit_learn(audit):
    rng = np.random.default_rng(0)
    y = (np.arange(50) < 20).astype(int)
    X = rng.normal(size=(50, 60)) + 0.5 * y[:, None] * (np.arange(60) < 8)
    names = ["ridge", "shrunken centroids", "elastic net", "FloWPS"]
    ensembles = {name: [name] for name in names} | {"both": ["FloWPS", "ridge"]}
    actual = audit["score_comparators"]([make_cohort(X, y)], ensembles, 0).set_index("model")["auc"]

    splits = Trial(X, y).make_outer_splits()
    for name in names[:2]:
        model = audit["MODELS"][name][0].estimator
        expected = cross_val_score(model, X, y, cv=splits, scoring="roc_auc").mean()
        assert actual[name] == pytest.approx(expected)
    elastic_net, aucs = audit["MODELS"]["elastic net"][0].estimator, []
    for train, test in splits:
        flowps = make_pipeline(CoreMarkers(), FloWPSClassifier()).fit(X[train], y[train])
        windows = flowps.predict_proba(X[test])[:, 1]
        ridge = (audit["ridge"].fit(X[train], y[train]).decision_function(X[test]) + 1) / 2
        scores = elastic_net.fit(X[train], y[train]).predict(X[test]), windows, windows + ridge
        aucs.append([roc_auc_score(y[test], score) for score in scores])
    np.testing.assert_allclose(actual[["elastic net", "FloWPS", "both"]], np.mean(aucs, axis=0))


def test_windows_find_opposite_subtypes():
    aucs = score_scenario(
        "opposite subtypes", 200, [0], {"svm": LinearSVC()}, replace(NESTED, tau=None)
    )
    plain, flowps = aucs["auc"]
    assert plain < 0.6 < 0.75 < flowps


def test_paired_differences_are_adjusted_t_tests(audit):
    differences = pd.DataFrame(np.random.default_rng(0).normal(0.5, 1, (12, 4)))
    unadjusted, adjusted = (
        audit["compare_paired"](differences, adjust) for adjust in (False, True)
    )
    test = ttest_1samp(differences, 0)
    np.testing.assert_allclose(unadjusted["difference low"], test.confidence_interval().low)
    np.testing.assert_allclose(adjusted["difference low"], test.confidence_interval(0.9875).low)
    assert adjusted["p"].min() == pytest.approx(4 * test.pvalue.min())


def test_overlapping_and_preselected_cohorts_are_excluded():
    vdv, dbcd = load_cohort("vdv"), load_cohort("DBCD")
    selected, reasons = select_independent(
        [vdv, dbcd, replace(vdv, name="filtered", preselected=True)]
    )
    assert [cohort.name for cohort in selected] == ["DBCD"]
    assert reasons == {
        "vdv": "it shares patients with DBCD",
        "filtered": "its genes were preselected",
    }


def test_counts_are_normalised_as_the_reader_does_and_other_values_kept():
    rng, y = np.random.default_rng(0), np.arange(20) % 2
    reads = rng.poisson(rng.uniform(1, 4, (20, 1)) * rng.uniform(20, 900, (20, 40)))
    table = pd.DataFrame(reads).add_prefix("G").add_prefix("S", axis=0).assign(response=y)
    np.testing.assert_allclose(
        normalise_counts(make_cohort(reads, y)).X, read_cohort(table).cohort.X
    )
    np.testing.assert_array_equal(normalise_counts(make_cohort(reads + 0.5, y)).X, reads + 0.5)


@pytest.mark.parametrize(
    "name", ["score_steps", "score_variants", "measure_agreement", "score_comparators"]
)
def test_recorded_rows_can_be_recomputed(audit, name):
    def select_learners(*names):
        return {name: audit["learners"][name] for name in names}

    settings = {
        "score_steps": {"learners": select_learners("svm", "bnb"), "protocols": audit["STEPS"]},
        "score_variants": {"learners": select_learners("svm", "bnb")},
        "measure_agreement": {"learners": select_learners(*audit["WITH_IMPORTANCES"]), "count": 1},
        "score_comparators": {"ensembles": {"BNB": ["BNB"], "FloWPS + ridge": ["FloWPS", "ridge"]}},
    }
    actual = audit[name]([load_cohort("gse1992")], seed=0, **settings[name])
    *keys, value = actual.columns
    merged = actual.merge(pd.read_csv(RESULTS_DIRECTORY / "audit" / f"{name}.csv"), on=keys)
    assert len(merged) == len(actual) > 0
    np.testing.assert_allclose(merged[f"{value}_x"], merged[f"{value}_y"], atol=1e-5)


def test_record_is_current_and_gives_the_readme_verdicts(audit):
    """If a new record fails this, rewrite the front page and the README."""
    runs = [run for run in audit.values() if isinstance(run, Run)]
    assert len(runs) == 11
    assert all(run.is_recorded and not run.edited for run in runs)
    assert audit["outcome_types"].value_counts().to_dict() == {"response": 22, "prognosis": 8}
    assert [verdict.label for verdict in audit["verdicts"].values()] == [
        OTHER_CAUSE,
        REPRODUCED,
        OTHER_CAUSE,
        NOT_REPRODUCED,
        NOT_REPRODUCED,
        OTHER_CAUSE,
        NOT_REPRODUCED,
        REPRODUCED,
    ]
    assert audit["null_aucs"]["nested"] == pytest.approx(0.5, abs=0.03)
    assert not audit["has_succeeded"]
    assert verdicts.judge_leak_free_gain().label == NOT_REPRODUCED


def test_page_on_other_cohorts_begins_with_their_verdicts(audit, tmp_path):
    rng, y = np.random.default_rng(0), np.arange(24) % 2
    for name in ("first", "second"):  # an outcome that is easy to predict, unlike the record's
        genes = pd.DataFrame(rng.normal(size=(24, 40)) + 2 * y[:, None]).add_prefix("G")
        table = genes.add_prefix("S", axis=0).assign(response=y)
        table.to_csv(tmp_path / f"{name}.csv", index_label="sample")
    page = run_chapter(
        "10_audit",
        {'"knn": KNeighborsRegressor(),': '"three neighbours": KNeighborsRegressor(3),'},
        cohorts=f"{tmp_path / 'first.csv'},{tmp_path / 'second.csv'}",
    )
    captions = [page.get_caption(label) for label in page.items]
    assert all("just computed" in caption.lower() for caption in captions)
    assert page.prose.strip().startswith("**FloWPS against the plain learner")
    assert "run on 2 cohorts, which was just computed" in page.prose
    text = " ".join([page.prose, *captions])
    assert not [word for word in ["ecorded on", "kNN", "+nan", *audit["RECORDED"]] if word in text]
    assert "three neighbours" in set(page.read_table("Table L1b")["learner"])
    nested = page.read_table("Table L1").set_index("step").loc["nested"]
    assert nested["FloWPS"] > 0.9
    assert f"in the training fold they reach {nested['FloWPS']:.2f}" in page.prose
    assert "**Reproduced.** They reach" in page.prose  # in the record, it has another cause


@pytest.mark.parametrize(
    ("gain", "rate_offset", "expected"), [(0.05, 0, REPRODUCED), (-0.05, -0.2, NOT_REPRODUCED)]
)
def test_verdicts_on_tables_1_to_3_follow_the_record(
    tmp_path, monkeypatch, gain, rate_offset, expected
):
    rng = np.random.default_rng(0)
    (tmp_path / "paper").mkdir()
    for number, name in enumerate(("defaults", "advanced", "weighted"), 1):
        rows = published(number).merge(pd.DataFrame({"cohort": range(8)}), how="cross")
        rows[["SN 4", "SP 0.25"]] += rate_offset
        aucs = 0.7 + 0.1 * (rows["learner"] == "bnb")
        plain = rows.assign(method="plain", auc=aucs + rng.normal(0, 0.005, len(rows)))
        flowps = rows.assign(method="flowps", auc=aucs + gain)
        scores = pd.concat([plain, flowps]).assign(degenerate=False)
        scores.to_csv(tmp_path / "paper" / f"{name}.csv")
        scores.to_csv(tmp_path / "paper" / f"{name}_nested.csv")
    monkeypatch.setattr(verdicts, "RESULTS_DIRECTORY", tmp_path)
    assert verdicts.judge_other_settings().label == verdicts.judge_rates().label == expected
    assert verdicts.judge_leak_free_gain().label == expected
    assert verdicts.describe_bnb_rank().startswith("first of 7 in [Table 1]")
