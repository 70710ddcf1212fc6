"""The relapse chapters, and their code in flowps_book."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from chapters.tools import load_definitions, run_chapter
from imblearn.over_sampling import SMOTE
from imblearn.pipeline import make_pipeline
from imblearn.under_sampling import EditedNearestNeighbours
from sklearn.ensemble import AdaBoostClassifier, ExtraTreesClassifier, RandomForestClassifier
from sklearn.feature_selection import SelectKBest
from sklearn.metrics import f1_score, precision_score, recall_score, roc_auc_score
from sklearn.model_selection import cross_val_predict
from sklearn.naive_bayes import GaussianNB
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from flowps.book.records import Run
from flowps.cohorts import Cohort
from flowps.errors import InputError
from flowps.jobs import Runner
from flowps.learners.relapse import make_baseline, make_final_model
from flowps.protocols import NESTED, AllGenes, Trial
from flowps_book.relapse import steps
from flowps_book.relapse.data import load_thesis_table, prepare_cohort, split_train_test
from flowps_book.relapse.scoring import plan_metrics, score_models
from flowps_book.relapse.search import Search, plan_f1_scores, run_searches
from flowps_book.relapse.summary import compare_aucs
from flowps_book.relapse.tables import describe_differences, render_metrics

SMALL_PARAMETERS = {"cohort": "vdv", "n_genes": 60}
COHORT_NAME = "vdv (60 random genes)"


def make_synthetic_cohort(shift=3.0, relapse_count=20, outcome="relapse"):
    y = (np.arange(60) < relapse_count).astype(int)
    X = np.random.default_rng(0).normal(size=(60, 60))
    X[:, :10] += shift * y[:, None]
    genes = pd.DataFrame(X).add_prefix("g")
    return Cohort("synthetic", genes, pd.Series(y, name=outcome), genes[[]], "extract")


def make_three_fold_trial(cohort):
    return Trial(cohort.X, cohort.y, replace(NESTED, folds=3, repeats=1, tau=None))


def execute_plan(plan):
    jobs, combine = plan
    return combine([job() for job in jobs])


@pytest.fixture
def runner():
    return Runner(1, progress=False)


def test_added_search_appears_in_tables_and_prose():
    replacement = 'searches = {"Stump": Search(DecisionTreeClassifier(), {"max_depth": [1, 2]}),'
    page = run_chapter("20_relapse_baseline", {"searches = {": replacement}, **SMALL_PARAMETERS)
    assert page.items["Table R3"].count(">Stump<") == 1
    assert page.read_table("Table R4").set_index("Model").loc["Stump", "Grid size"] == 2
    assert "**Stump:** `max_depth=1`" in page.prose
    assert next(iter(page.items)) == "Table R1"
    assert " 9 models" in page.prose
    caption = page.get_caption("Table R3")
    assert f"{COHORT_NAME}: just computed, with 3-fold validation" in caption
    assert "before the edit to searches, with 10-fold validation" in caption
    assert "before the edit" not in page.get_caption("Table R5")


def test_added_reduction_appears_in_tables_and_prose():
    replacement = (
        'supervised_models = {"Five genes": make_pipeline(SelectAtMostK(k=5), scaler, regression),'
    )
    page = run_chapter(
        "21_relapse_reduction", {"supervised_models = {": replacement}, **SMALL_PARAMETERS
    )
    assert page.items["Table R9"].count(">Five genes<") == 1
    assert page.items["Table R9"].count(">The thesis&#39;s values<") == 1  # LDA
    assert f" 10 reductions on {COHORT_NAME}" in page.prose
    assert "1 of the 9 on Yeoh2002" in page.prose
    assert page.items["Table R7"].count(">Five genes<") == 1
    assert "Yeoh2002, recorded before the edit" in page.items["Table R7"]
    assert not any("could not be fitted" in html for html in page.items.values())


def test_added_learner_is_scored_without_and_with_flowps():
    edits = {
        "learners = {": 'learners = {"Smoothed": type(bnb)(alpha=9),',
        '"SVM, core markers": svm,': "",
        '"RR, core markers": rr,': "",
    }
    page = run_chapter("22_relapse_test", edits, **SMALL_PARAMETERS)
    rows = page.read_table("Table R12").set_index("Model")
    assert (rows.dtypes == "float64").all()
    assert rows.loc["Smoothed, FloWPS", "Gain from FloWPS"] == pytest.approx(
        rows.loc["Smoothed, FloWPS", "AUC"] - rows.loc["Smoothed", "AUC"], abs=1e-4
    )
    assert "the 4 differences" in page.prose
    assert " 9 comparisons" in page.prose
    assert "Smoothed" not in page.items["Table R14"]
    assert "before the edit" in page.get_caption("Table R14")


def test_test_set_is_stratified_and_excluded_from_validation():
    score_test_set = load_definitions("22_relapse_test", "score_test_set", **SMALL_PARAMETERS)[
        "score_test_set"
    ]
    cohort = make_synthetic_cohort(shift=1)
    _, test = split_train_test(cohort.y, 0)
    assert (len(test), cohort.y[test].sum()) == (15, 5)
    corrupted = replace(cohort, expression=cohort.expression.copy())
    corrupted.expression.iloc[test] *= -1
    before, after = (score_test_set([c], folds=2, repeats=1, seed=0) for c in (cohort, corrupted))
    pd.testing.assert_frame_equal(before.filter(like="validation"), after.filter(like="validation"))
    assert (after["test_auc"] < before["test_auc"]).all()


def test_selection_before_folds_leaks_on_noise():
    measure_leakage = load_definitions(
        "20_relapse_baseline", "measure_leakage", **SMALL_PARAMETERS
    )["measure_leakage"]
    noise = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 1000)))
    scores = measure_leakage(
        [replace(make_synthetic_cohort(), expression=noise)],
        folds=3,
        repeats=1,
        permutations=2,
        seed=0,
    )
    assert scores["before_auc"].mean() > 0.85
    assert scores["inside_auc"].mean() == pytest.approx(0.5, abs=0.15)


def test_response_is_inverted_and_relapse_is_not():
    assert prepare_cohort(make_synthetic_cohort(outcome="relapse")).y.sum() == 20
    assert prepare_cohort(make_synthetic_cohort(outcome="response")).y.sum() == 40


def test_repeat_biopsies_and_incomplete_genes_are_excluded():
    cohort = replace(
        make_synthetic_cohort(), samples=pd.DataFrame({"patient_id": np.arange(60) // 2})
    )
    cohort.expression.iloc[0, 0] = np.nan
    kept = prepare_cohort(cohort).expression
    assert list(kept.index) == list(range(0, 60, 2))
    assert list(kept.columns) == list(cohort.expression.columns[1:])


def test_small_cohort_is_rejected():
    with pytest.raises(InputError, match="at least 8"):
        prepare_cohort(make_synthetic_cohort(relapse_count=7))


@pytest.mark.parametrize("n_genes", [0, -5, 2.5, "all"])
def test_invalid_gene_count_is_rejected(n_genes):
    with pytest.raises(InputError, match="n_genes"):
        prepare_cohort(make_synthetic_cohort(), n_genes)


def test_metrics_match_scikit_learn_on_pooled_predictions():
    trial, model = make_three_fold_trial(make_synthetic_cohort(shift=1)), make_baseline(0)
    X, y = trial.X, trial.y
    margins = cross_val_predict(
        model, X, y, cv=trial.make_outer_splits(), method="decision_function"
    )
    expected = [metric(y, margins > 0) for metric in (precision_score, recall_score, f1_score)]
    expected += [roc_auc_score(y, margins), None]
    assert list(execute_plan(plan_metrics(trial, model)).values()) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("step", "method"), [(SelectKBest, "fit"), (EditedNearestNeighbours, "fit_resample")]
)
def test_selection_and_resampling_use_only_training_fold(monkeypatch, step, method):
    observed_labels, original = [], getattr(step, method)
    monkeypatch.setattr(
        step, method, lambda self, X, y: observed_labels.append(y) or original(self, X, y)
    )
    trial = make_three_fold_trial(make_synthetic_cohort())
    execute_plan(plan_metrics(trial, make_final_model()))
    assert [list(y) for y in observed_labels] == [
        list(trial.y[rows]) for rows, _ in trial.make_outer_splits()
    ]


@pytest.mark.parametrize(
    "model",
    [
        RandomForestClassifier(class_weight="balanced"),
        ExtraTreesClassifier(min_weight_fraction_leaf=0.1),
        AdaBoostClassifier(DecisionTreeClassifier(max_depth=1, max_features=3)),
        AdaBoostClassifier(DecisionTreeClassifier()),  # stops after one perfect tree
    ],
)
def test_shared_ensemble_fit_matches_separate_fits(model):
    trial, search = (
        make_three_fold_trial(make_synthetic_cohort(shift=0.8)),
        Search(model, {"n_estimators": [4, 9, 2]}),
    )
    settings = search.sample_settings(None, 0)
    plan = plan_f1_scores(trial, search, settings)
    expected = [
        execute_plan(plan_metrics(trial, search.make_model(setting)))["f1"] for setting in settings
    ]
    assert len(plan[0]) == 1
    assert list(execute_plan(plan)) == expected


def test_search_keeps_best_setting_and_counts_failures(runner):
    search = Search(SVC(), {"C": [-1, 1]}, {"C": 1e-6})  # C=1e-6 predicts no relapse
    [row] = run_searches(
        runner, make_three_fold_trial(make_synthetic_cohort()), {"SVM": search}, None
    ).itertuples()
    assert (row.evaluated_count, row.failed_count, row.thesis_setting_f1) == (3, 1, 0)
    assert (row.setting, row.validation_f1) == ("C=1", 1)


def test_caption_reports_failed_fit(runner):
    models = {"SMOTE": make_pipeline(SMOTE(), GaussianNB()), "No correction": GaussianNB()}
    scores = score_models(
        runner, make_three_fold_trial(make_synthetic_cohort(relapse_count=6)), models
    )
    assert list(scores["validation_f1"].isna()) == [True, False]
    run = Run(scores, {"inputs": [{"cohort": "tiny"}], "settings": {}})
    assert (
        "SMOTE could not be fitted on tiny" in render_metrics([run], "Table 1", "Corrections.").data
    )


def test_cached_selector_reuses_fit_only_for_identical_input():
    X, y = make_synthetic_cohort().X, make_synthetic_cohort().y
    first, repeated, *others = (
        steps.CachedSelector(SelectKBest(k=k)).fit(values, outcomes).selector_
        for k, values, outcomes in [
            (3, X, y),
            (3, X, y),
            (3, X, 1 - y),
            (3, -X, 1 - y),
            (4, -X, 1 - y),
        ]
    )
    assert repeated is first
    assert len({id(selector) for selector in [first, *others]}) == 4


def test_independent_genes_have_full_rank():
    X = make_synthetic_cohort().X[:8]
    kept = steps.score_linear_independence(X) > 1e-9
    assert kept.sum() == np.linalg.matrix_rank((X - X.mean(axis=0))[:, kept]) == 7


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
def test_autoencoder_output_layer_decodes_transform():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(40, 2)) @ rng.normal(size=(2, 12))
    autoencoder = steps.Autoencoder(hidden_layer_sizes=(5,), solver="lbfgs", random_state=0).fit(X)
    decoded = autoencoder.transform(X) @ autoencoder.coefs_[1] + autoencoder.intercepts_[1]
    assert np.allclose(decoded, autoencoder.predict(X))
    assert autoencoder.score(X, X) > 0.95


def test_thesis_f1_matches_precision_and_recall():
    thesis = load_thesis_table("performance").query("model != 'SVM'")
    for subset in ("training", "validation"):
        precision, recall, f1 = (
            thesis[f"{subset}_{name}"] for name in ("precision", "recall", "f1")
        )
        assert np.allclose(2 / (1 / precision + 1 / recall), f1, atol=0.011)


def test_differences_use_correct_comparator():
    models = {"a": GaussianNB(), "a, FloWPS": SVC(), "b": DecisionTreeClassifier()}
    results = make_three_fold_trial(make_synthetic_cohort(shift=0.7)).run(
        {n: AllGenes(m) for n, m in models.items()}
    )
    comparison = compare_aucs(results, {"final": "b", "subtype": "absent"})
    values = comparison.pivot(index="model", columns="quantity", values="value")
    aucs = values["auc"]
    assert list(values) == ["auc", "final", "plain"]
    assert dict(values["final"].dropna()) == pytest.approx(dict(aucs.drop("b") - aucs["b"]))
    assert dict(values["plain"].dropna()) == pytest.approx({"a, FloWPS": aucs.diff()["a, FloWPS"]})


def test_description_names_only_significant_differences():
    rows = [("a", "plain", 0.2, 0.1, 0.3), ("b", "plain", -0.1, -0.3, 0.1)]
    comparison = pd.DataFrame(rows, columns=["model", "quantity", "value", "low", "high"])
    assert describe_differences(comparison, "plain").endswith("excludes zero for a (+0.20).")
    assert describe_differences(comparison[1:], "plain").endswith(
        "every confidence interval includes zero."
    )
