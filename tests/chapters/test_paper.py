"""The paper's chapters follow a reader's edits, and their record can be recomputed."""

import ast
import inspect
import json
from dataclasses import replace
from pkgutil import resolve_name

import numpy as np
import pandas as pd
import pytest
from chapters.tools import NOTEBOOKS_DIRECTORY, load_definitions, run_chapter
from scipy.stats import ttest_rel, wilcoxon
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import BernoulliNB
from sklearn.neighbors import KNeighborsRegressor

from flowps.book.records import RESULTS_DIRECTORY, Run
from flowps.cohorts import Cohort, load_cohort
from flowps.cohorts.directory import EXTRACTS, find_cohort_directories
from flowps.errors import InputError
from flowps.jobs import Runner
from flowps.protocols import NESTED, PUBLISHED, Trial
from flowps_book.paper import cohorts, experiments, tables
from flowps_book.paper.open_choices import PLAN, vary_choices
from flowps_book.paper.open_choices_page import locate_paper_values
from flowps_book.paper.sources import PAPER_COHORTS, PAPER_VALUES, run_experiment

TABLE_1 = "03_default_settings"
LAST_LEARNERS = '    "ada": AdaBoostClassifier(),\n    "mlp": MLPClassifier(),\n'
PAPER_NOTEBOOKS = sorted(NOTEBOOKS_DIRECTORY.glob("0[13-7]_*.py"))
RUNNER = Runner(1, progress=False)


def make_cohort(name="synthetic", class_sizes=(17, 17), seed=0, **fields):
    """Make a synthetic cohort of 40 genes, of which 6 differ between the classes."""
    y = np.repeat([0, 1], class_sizes)
    values = np.random.default_rng(seed).normal(8, 1, (len(y), 40))
    expression = pd.DataFrame(values + np.outer(y, np.arange(40) < 6))
    expression = expression.add_prefix("gene").add_prefix("p", axis=0)
    outcome = pd.Series(y, expression.index, name="response")
    return Cohort(name, expression, outcome, expression[[]], **{"kind": "table"} | fields)


def read_record(name):
    return pd.read_csv(RESULTS_DIRECTORY / "paper" / f"{name}.csv")


@pytest.fixture(scope="module")
def user_file(tmp_path_factory):
    cohort, path = make_cohort(), tmp_path_factory.mktemp("user") / "my trial.csv"
    cohort.expression.round(3).join(cohort.outcome).to_csv(path, index_label="sample")
    return path


@pytest.mark.parametrize("script", PAPER_NOTEBOOKS, ids=lambda path: path.stem)
def test_notebook_imports_at_most_ten_project_names(script):
    nodes = list(ast.walk(ast.parse(script.read_text("utf-8"))))
    plain_imports = [a.name for node in nodes if isinstance(node, ast.Import) for a in node.names]
    assert not [name for name in plain_imports if name.startswith("flowps")]
    imports = [
        f"{node.module}:{alias.name}"
        for node in nodes
        if isinstance(node, ast.ImportFrom) and node.module.startswith("flowps")
        for alias in node.names
    ]
    assert 0 < len(imports) <= 10
    assert not [name for name in imports if name.startswith("flowps.study")]
    # An imported module would count as one name, however many of its members are used.
    assert not [name for name in imports if inspect.ismodule(resolve_name(name))]


def test_learner_added_to_table_1_appears_in_every_output(user_file):
    imports = "from sklearn.svm import LinearSVC\n"
    edits = {
        imports: f"{imports}from sklearn.linear_model import LogisticRegression\n",
        LAST_LEARNERS: '    "logistic": LogisticRegression(),\n',
    }
    page = run_chapter(TABLE_1, edits, cohorts=str(user_file))
    table = page.read_table("Table 1")
    sources = table.groupby("learner")["source"].agg(list)
    assert sources["logistic"] == ["ours, chosen"]
    assert sources["SVM"] == [PAPER_VALUES, PAPER_COHORTS, "ours, chosen"]
    assert "MLP" not in sources
    assert "The record has no run of logistic." in page.get_caption("Table 1")
    assert "**Ours, chosen** (SVM, kNN, RF, RR, BNB and logistic)" in page.prose
    assert "my trial" in page.get_caption("Figure S1b")
    assert "vdv" not in page.get_caption("Table 1")

    assert list(page.items)[:2] == ["Table 1", "Table 1b"]
    assert table.set_index("learner").loc["no learner", "advantage"] == tables.NOT_TESTED
    assert "MLP" not in page.read_table("Table 1b").to_csv()


def test_table_1_under_nested_has_no_row_of_another_protocol(user_file):
    edits = {
        'protocol = PROTOCOLS["published"]': 'protocol = PROTOCOLS["nested"]',
        LAST_LEARNERS: "",
    }
    page = run_chapter(TABLE_1, edits, cohorts=str(user_file))
    table = page.read_table("Table 1").set_index(["source", "learner"])
    assert set(table.index.unique("source")) == {PAPER_VALUES, "ours, chosen"}
    assert "We use the 'nested' protocol" in page.get_caption("Table 1")
    assert not {"Figure S1a", "Table 1b"} & set(page.items)
    assert "so they estimate accuracy for new patients" in page.prose
    assert "The record is out of date" in page.prose

    [cohort] = experiments.choose_cohorts(str(user_file), "smoke")
    protocol = experiments.subsample_grid(replace(NESTED, tau=None), 2)
    result = Trial(cohort.X, cohort.y, protocol).run({"bnb": BernoulliNB()})["bnb"]
    auc = table.loc[("ours, chosen", "BNB"), "Median AUC, FloWPS"]
    assert auc == pytest.approx(result.auc("flowps"))


def test_setting_added_to_the_sweep_is_displayed_and_ranked(user_file):
    edits = {'"alpha": [1e-10, 1.0]': '"alpha": [1e-10, 1.0, 5.0]'}
    page = run_chapter("04_advanced_settings", edits, cohorts=str(user_file))
    settings = page.read_table("Table S2").groupby("source")["setting"].agg(set)
    assert len(settings[PAPER_COHORTS]) == 20
    assert len(settings["ours, chosen"] - settings[PAPER_COHORTS]) == 4
    assert "each of 24 settings" in page.get_caption("Figure S2")
    counts = page.read_table("Table A1").set_index(["learner", "source"])["out of"]
    assert counts["BNB"].to_dict() == {PAPER_COHORTS: 8, "ours, chosen": 12}


def test_importances_are_skipped_for_a_learner_without_them():
    learners = {"knn": KNeighborsRegressor(), "bnb": BernoulliNB()}
    scores = experiments.score_learners(
        [make_cohort()], learners, PUBLISHED, 2, 0, RUNNER, importances=True
    )
    assert list(scores["learner"].unique()) == list(learners)
    assert scores["auc"].gt(0.7).all()


def test_steps_by_learner_leave_other_learners_on_the_full_grid():
    trial = experiments.make_trial(make_cohort(), PUBLISHED, 0)
    learners = {"thinned": BernoulliNB(), "full": BernoulliNB()}
    [results] = experiments.run_trials([trial], learners, {"thinned": 2}, RUNNER)
    assert results["thinned"].auc_map.shape == (2, 2)
    assert list(results["full"].auc_map) == list(range(17, 34))
    [results] = experiments.run_trials([trial], learners, {"thinned": 2, "others": 3}, RUNNER)
    assert [result.auc_map.shape for result in results.values()] == [(2, 2), (3, 3)]


@pytest.mark.parametrize(
    ("learner", "protocol", "class_sizes"),
    [
        (DummyClassifier(), PUBLISHED, (12, 12)),
        (DummyClassifier(), PUBLISHED, (10, 14)),
        (DummyRegressor(), PUBLISHED, (10, 14)),
        (LogisticRegression(C=1e-9), PUBLISHED, (12, 12)),
        (DummyClassifier(), replace(NESTED, tau=None, repeats=1, folds=2), (12, 12)),
    ],
)
def test_no_advantage_is_reported_over_a_degenerate_plain_score(learner, protocol, class_sizes):
    synthetic = [make_cohort(str(seed), class_sizes, seed) for seed in range(3)]
    scores = experiments.score_learners(synthetic, {"x": learner}, protocol, 2, 0, RUNNER)
    assert scores.loc[scores["method"] == "plain", "degenerate"].all()
    [row] = tables.summarise_scores(scores.assign(source="ours"), ttest_rel).itertuples()
    assert row.flowps > row.plain
    assert row.advantage == tables.NOT_TESTED
    assert np.isnan(row.p)


def test_degenerate_cohorts_are_excluded_from_the_test():
    gains = [0.01, -0.01, 0.02, -0.02, 0, 0.01, -0.01, *[0.7] * 6]
    plain = pd.DataFrame({"cohort": range(13), "method": "plain", "auc": [0.8] * 7 + [0.0] * 6})
    scores = pd.concat([plain, plain.assign(method="flowps", auc=plain["auc"] + gains)])
    scores = scores.assign(learner="x", source="ours", degenerate=scores["auc"] == 0)
    assert ttest_rel(plain["auc"] + gains, plain["auc"]).pvalue < 0.05
    assert tables.summarise_scores(scores, ttest_rel)["advantage"].item() == "no"


@pytest.mark.parametrize("test", [ttest_rel, wilcoxon])
def test_p_value_comes_from_the_given_test(test):
    scores = read_record("defaults").assign(source=PAPER_COHORTS)
    aucs = scores.query("learner == 'rf'").pivot(index="cohort", columns="method", values="auc")
    p = tables.compare_with_paper(scores, 1, ["rf"], test).loc[("rf", PAPER_COHORTS), "p"]
    assert p == pytest.approx(test(aucs["flowps"], aucs["plain"]).pvalue)


def test_protocols_are_compared_on_the_same_cohorts():
    leaky, nested = read_record("defaults"), read_record("defaults_nested")
    row = tables.compare_protocols(leaky, nested).loc["bnb"]
    same_runs = leaky.query("learner == 'bnb' and cohort not in ['GSE9782', 'GSE68871']")
    expected = same_runs.groupby("method")["auc"].median()
    assert row["'published', median AUC"].to_dict() == pytest.approx(expected.to_dict())


def test_leak_free_protocol_skips_preselected_paper_cohorts():
    def list_names(cohorts, protocol):
        return pd.DataFrame({"cohort": [cohort.name for cohort in cohorts]})

    paper_cohorts = [make_cohort("whole"), make_cohort("preselected", preselected=True)]
    record = Run(pd.DataFrame(), {"settings": {}})
    for protocol, expected in ((NESTED, ["whole"]), (PUBLISHED, ["whole", "preselected"])):
        runs = run_experiment(list_names, [make_cohort()], paper_cohorts, record, protocol=protocol)
        assert runs.by_source[PAPER_COHORTS].cohorts == expected


def test_cohorts_are_named_by_id_or_by_path(user_file):
    chosen = experiments.choose_cohorts(f"vdv chop, {user_file},vdv", "quick")
    assert [cohort.name for cohort in chosen] == ["vdv", "chop", "my trial.csv"]
    with pytest.raises(InputError, match=r"absent\.csv"):
        experiments.choose_cohorts("absent.csv", "quick")
    with pytest.raises(InputError, match="no profile 'fast'"):
        experiments.choose_cohorts("vdv", "fast")


def test_only_a_leak_free_protocol_groups_samples():
    cohort = load_cohort("vdv")
    cohort = replace(cohort, near_duplicates=(tuple(cohort.samples.index[:2]),))
    assert experiments.make_trial(cohort, NESTED, 0).groups[:3].tolist() == [0, 0, 1]
    assert experiments.make_trial(cohort, PUBLISHED, 0).groups is None


def test_extracts_are_rescaled_by_their_origin():
    linear, sums = (make_cohort(n, origin=EXTRACTS[n]["origin"]) for n in ("GSE5122", "GSE37946"))
    np.testing.assert_allclose(cohorts.rescale_extract(linear).X, np.log2(linear.X + 1))
    np.testing.assert_allclose(cohorts.rescale_extract(sums).X.std(axis=0), 1)
    fetched = replace(linear, kind="fetched", origin="GEO")
    assert cohorts.rescale_extract(fetched) is fetched


def test_open_choices_equal_direct_runs():
    cohort = make_cohort(class_sizes=(30, 15), kind="fetched")
    plan = PLAN["open_choices"] | {"n_top": [10], "draw_count": 2, "steps": 3}
    learners = {"knn": KNeighborsRegressor(), "rf": KNeighborsRegressor()}
    variants = vary_choices([cohort], learners, plan, RUNNER, equalise=True)
    assert variants["learner"].value_counts().to_dict() == {"knn": 8, "rf": 4}

    aucs = variants.query("learner == 'knn' and draw == 1")
    aucs = aucs.set_index(["scale", "marker_selection"])["flowps"]
    protocol = experiments.subsample_grid(replace(PUBLISHED, n_top=10), 3)
    drawn, markers = cohort.equalised(1), Trial(cohort.X, cohort.y, protocol).select_markers()
    trials = {
        ("log2", "after equalising"): Trial(drawn.X, drawn.y, protocol),
        ("linear", "after equalising"): Trial(2**drawn.X, drawn.y, protocol),
        ("log2", "before equalising"): Trial(
            drawn.X[:, markers], drawn.y, replace(protocol, n_top=None)
        ),
    }
    for choices, trial in trials.items():
        assert aucs[choices] == pytest.approx(trial.run(learners)["knn"].auc("flowps"))


def test_paper_value_is_located_against_the_rounded_range():
    measures = ["plain", "flowps", "SN 4", "SP 0.25"]
    variants = pd.DataFrame({name: [0.6, 0.696] for name in measures}).assign(table=1, learner="x")
    paper = pd.DataFrame([[0.59, 0.6, 0.7, 0.71]], columns=measures).assign(table=1, learner="x")
    positions = locate_paper_values(variants, paper)["position"]
    assert list(positions) == ["below", "inside", "inside", "above"]


def test_written_conclusions_on_open_choices_match_the_record():
    paper = pd.concat(tables.published(number).assign(table=number) for number in (1, 2, 3))
    ranges = locate_paper_values(read_record("open_choices"), paper).reset_index()
    assert set(ranges.query("table < 3 and position != 'inside'")["learner"]) == {"rf", "mlp"}
    above = ranges.query("table == 3 and position == 'above'")["measure"].value_counts()
    assert min(above["plain"], above["flowps"]) >= 3


def test_record_follows_the_plan():
    provenance = json.loads((RESULTS_DIRECTORY / "paper" / "provenance.json").read_text())["tables"]
    assert {name: provenance[name]["settings"]["steps"] for name in PLAN["steps"]} == PLAN["steps"]
    assert provenance["open_choices"]["settings"]["plan"] == PLAN["open_choices"]
    for number, name in enumerate(["defaults", "advanced", "weighted"], 1):
        varied = provenance["open_choices"]["settings"]["learners"][str(number)]
        assert varied.items() <= provenance[name]["settings"]["learners"].items()
    sizes = read_record("core_markers").set_index("cohort")
    assert len(sizes) == 18
    assert sizes.loc["GSE41998", ["all good", "all poor"]].tolist() == [34, 87]


@pytest.mark.parametrize(
    ("chapter", "name", "cohort_name"),
    [
        (TABLE_1, "defaults", "GSE68871"),
        ("04_advanced_settings", "advanced", "GSE68871"),
        ("05_unbalanced_sets", "weighted", "GSE42822"),
    ],
)
def test_notebook_recomputes_the_record(
    chapter, name, cohort_name, real_cohorts_directory, monkeypatch
):
    """The record has no embedded cohort, so this needs FLOWPS_DATA."""
    monkeypatch.setenv("FLOWPS_DATA", real_cohorts_directory or "")
    if not real_cohorts_directory or cohort_name not in find_cohort_directories():
        pytest.skip(f"needs {cohort_name} under FLOWPS_DATA")
    [cohort] = experiments.choose_cohorts(cohort_name, "smoke")
    if cohort.origin != EXTRACTS[cohort_name]["origin"]:
        pytest.skip(f"needs the recorded extract of {cohort_name}")
    cells = load_definitions(chapter, name, cohorts="vdv")
    learners = {key: cells["learners"][key] for key in ("bnb", "rf")}
    scores = cells[name]([cohort], learners, cells["protocol"], PLAN["steps"][name], 0)
    keys = ["cohort", "learner", "method"]
    expected = read_record(name).set_index(keys).loc[scores.set_index(keys).index]
    pd.testing.assert_frame_equal(scores.set_index(keys), expected, check_dtype=False, atol=1e-5)
