"""`flowps evaluate`, as a user runs it."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import make_synthetic_table
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import LogisticRegression

import flowps
from flowps.errors import InputError, require_extra
from flowps.learners import NAMED
from flowps.protocols import AllGenes, adapt_learner
from flowps.study.evaluation.result import Evaluation
from flowps.study.evaluation.settings import resolve_learners

BNB_OPTIONS = ["--learner", "bnb", "--jobs", "1"]


def read_table(path):
    return pd.read_csv(path, dtype={"sample": str})


def test_evaluate_writes_what_python_returns(run):
    assert not run(
        "evaluate", "cohort.csv", "--out", "out", "--no-report", "--permutations", 9, *BNB_OPTIONS
    )
    summary, predictions = read_table("out/summary.csv"), read_table("out/predictions.csv")
    assert list(summary.columns[:4]) == ["learner", "method", "protocol", "auc"]
    assert summary[["learner", "method"]].agg(" ".join, axis=1).tolist() == [
        "bnb plain",
        "bnb flowps",
        "ridge-all plain",
    ]
    assert summary.loc[summary["primary"], "p_permutation"].item() == 0.1
    assert predictions["sample"].tolist() == [f"{i:03}" for i in range(40)]
    assert predictions["outcome"].tolist() == [1, 0] * 20
    direct = flowps.evaluate(make_synthetic_table(effect=1.5), learners=["bnb"], jobs=1)
    np.testing.assert_allclose(predictions["flowps"], direct.predictions["flowps"])
    assert direct.better_than_chance
    assert set(direct.markers["gene"][:8]) >= {"G0", "G1", "G2", "G3"}
    pd.testing.assert_frame_equal(Evaluation.read("out").folds, direct.folds, check_dtype=False)


def test_noise_gets_no_claim():
    evaluation = flowps.evaluate(make_synthetic_table(60, 500, effect=0), learners=["bnb"], jobs=1)
    assert not evaluation.better_than_chance
    assert evaluation.verdict[0].startswith("There is no clear evidence")


def test_every_learner_runs_on_the_smallest_cohort():
    evaluation = flowps.evaluate(
        make_synthetic_table(10, 12), learners=list(NAMED), jobs=1, m=[1], k=[5]
    )
    assert set(evaluation.summary["learner"]) == set(NAMED)
    assert evaluation.summary["auc"].between(0, 1).all()


def test_optimistic_results_are_marked_in_every_file(run):
    make_synthetic_table(effect=1.5).rename(columns={"G1": "=1+1"}).to_csv("cohort.csv")
    assert not run(
        "evaluate", "cohort.csv", "--out", "out", "--protocol", "published", *BNB_OPTIONS
    )
    assert "'=1+1" in read_table("out/markers.csv")["gene"].tolist()
    for table in map(read_table, Path("out").glob("*.csv")):
        is_baseline = table.get("learner", pd.Series(index=table.index)) == "ridge-all"
        assert (table["optimistic"] != is_baseline).all()
        assert (table["protocol"] == np.where(is_baseline, "nested", "published")).all()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--learner", "xgboost"], "Choose from: gene-score"),
        (["--outcome", "respons"], "respons"),
        (["--protocol", "best"], "nested"),
        (["--markers", "0"], "--markers"),
        (["--m", "9:3"], "increasing range"),
        (["--k", "90:99"], "--k"),
        (["--k", "2:9", "--learner", "knn"], "--k"),
        (["--jobs", "0"], "--jobs"),
        (["--scheduler", "nonsense://", "--seed", "5"], "No Dask scheduler"),
        (["--labels", "absent.csv"], "absent.csv"),
        (["--learner", "gene-score", "--markers", "10"], "--markers: no effect on gene-score"),
        (["--learner", "ridge-all", "--m", "1:3", "--k", "9"], "--m, --k: no effect"),
        (["--learner", "gene-score", "--confidence", "0.5"], "--confidence: no effect"),
        (["--learner", "gene-score", "--protocol", "published"], "--protocol: no effect"),
        (["--no-ids", "--no-report"], "no effect with --no-report"),
        (["--biological", "G999"], "--biological"),
    ],
)
def test_bad_input_gets_a_message_and_writes_nothing(run, arguments, message):
    assert message in run("evaluate", "cohort.csv", "--out", "out", *arguments)
    assert [path.name for path in Path().iterdir()] == ["cohort.csv"]


@pytest.mark.parametrize("grid", [{"protocol": "published"}, {"m": range(400), "k": range(1, 900)}])
def test_a_lattice_too_large_for_memory_is_refused_before_any_fit(grid):
    with pytest.raises(InputError, match="Narrow the grid"):
        flowps.evaluate(make_synthetic_table(900, 10), **grid)


def test_earlier_output_is_replaced_only_with_overwrite(run):
    Path("out").mkdir()
    Path("out/notes.txt").write_text("mine")
    command = "evaluate", "cohort.csv", "--out", "out", "--no-report", "--learner", "gene-score"
    assert not run(*command)
    assert "--overwrite" in run(*command)
    assert not run(*command, "--overwrite")
    assert Path("out/notes.txt").read_text() == "mine"


def test_an_input_is_never_overwritten(run):
    Path("sub").mkdir()
    Path("link").symlink_to(Path.cwd())
    Path("cohort.csv").rename("summary.csv")
    before = Path("summary.csv").read_bytes()
    evaluation = flowps.evaluate("summary.csv", learners="gene-score", jobs=1)
    for spelling in (".", "./", "sub/..", "link"):
        assert "destroy" in run("evaluate", "summary.csv", "--out", spelling, "--overwrite")
        with pytest.raises(InputError, match="destroy"):
            evaluation.write(spelling, overwrite=True)
    assert Path("summary.csv").read_bytes() == before


def test_results_are_readable_only_by_the_owner(run):
    assert not run(
        "evaluate", "cohort.csv", "--out", "a/b", "--learner", "gene-score", "--no-report"
    )
    assert not [path for path in [Path("a"), *Path("a").rglob("*")] if path.stat().st_mode & 0o77]


def test_the_default_learners_follow_the_protocol():
    table = make_synthetic_table(effect=1.5)
    options = {"m": [1], "k": [20], "jobs": 1}
    nested, published = (
        flowps.evaluate(table, protocol=p, **options) for p in ("nested", "published")
    )
    assert list(nested.settings["learners"]) == ["gene-score", "bnb"]
    assert nested.summary.query("primary").iloc[0, :2].tolist() == ["gene-score", "flowps"]
    assert list(published.settings["learners"]) == ["bnb", "svm", "rr"]


def test_any_estimator_can_be_evaluated():
    learners = [AllGenes(LogisticRegression()), KernelRidge(), KernelRidge(alpha=9)]
    evaluation = flowps.evaluate(
        make_synthetic_table(effect=1.5), learners=learners, m=[1], k=[32], jobs=1
    )
    assert list(evaluation.settings["learners"]) == [
        "LogisticRegression",
        "KernelRidge",
        "KernelRidge 3",
    ]
    assert evaluation.settings["primary"] == "KernelRidge"
    assert evaluation.summary["auc"].min() > 0.9
    with pytest.raises(InputError, match="estimator"):
        flowps.evaluate(make_synthetic_table(), learners=[LogisticRegression])


def test_the_settings_name_the_grid_that_ran():
    evaluation = flowps.evaluate(make_synthetic_table(), learners="bnb", m=(1, 13), k=range(20, 24))
    assert (evaluation.settings["m"], evaluation.settings["k"]) == ("1, 13", "20 to 23")
    assert set(evaluation.auc_map["m"]) == {1, 13}


@pytest.mark.parametrize("options", [{"learners": "bnb", "markers": "all"}, {}])
def test_the_listed_genes_do_not_depend_on_column_order(options):
    table = make_synthetic_table(effect=2)
    table["G0"] *= -1
    evaluation = flowps.evaluate(table[["response", *table.columns[:0:-1]]], **options)
    top = evaluation.markers[:8].set_index("gene")["direction"]
    assert top.to_dict() == {"G0": "lower"} | {f"G{i}": "higher" for i in range(1, 8)}
    top_genes = evaluation.patients.query("outcome == 1")["genes_up"].str.split("; ").explode()
    assert top_genes.isin(["G0 low", *(f"G{i} high" for i in range(1, 8))]).mean() > 0.8


def test_permutations_of_the_gene_score_give_a_p_value():
    signal, noise = (
        flowps.evaluate(make_synthetic_table(effect=effect), learners="gene-score", permutations=99)
        for effect in (1.5, 0)
    )
    assert signal.summary.query("primary")["p_permutation"].item() == 0.01
    assert noise.summary.query("primary")["p_permutation"].item() > 0.05


def test_the_default_calls_weight_unequal_classes_equally():
    evaluation = flowps.evaluate(
        make_synthetic_table(150, effect=0.5, positive_interval=6), learners="gene-score"
    )
    rates = evaluation.rates.query("method == 'flowps'")
    equal, at_1 = rates.query("equal_classes").iloc[0], rates.query("B == 1").iloc[0]
    assert min(equal["SN"], equal["SP"]) > 0.5 > at_1["SN"]
    assert equal["SN_high"] - equal["SN_low"] > 0.3  # 25 patients, however often scored


def test_a_missing_extra_is_named():
    with pytest.raises(InputError, match=r"\.\[cluster\]"):
        require_extra("cluster", "no_such_module")


@pytest.mark.parametrize(
    ("code", "heavy_modules"),
    [
        (
            "from flowps.cli import app; app(['--help'], standalone_mode=False)",
            "numba sklearn pandas",
        ),
        ("from flowps import *", "matplotlib seaborn papermill jupytext IPython sphinx SurvSet"),
    ],
)
def test_imports_load_no_heavy_library(code, heavy_modules):
    check = f"{code}; import sys; print('loaded', set(sys.modules) & set({heavy_modules.split()}))"
    assert subprocess.check_output([sys.executable, "-c", check], text=True).endswith(
        "loaded set()\n"
    )


def test_numpy_integers_are_valid_options(tmp_path):
    options = {"seed": np.int64(1), "permutations": np.int32(3), "markers": np.int64(9)}
    options |= {"m": [np.int64(1)], "k": [np.int64(20)], "jobs": 1}
    flowps.evaluate(make_synthetic_table(), learners="bnb", **options).write(tmp_path, report=False)
    settings = Evaluation.read(tmp_path).settings
    assert (settings["seed"], settings["permutations"], settings["markers"]) == (1, 3, "9")


@pytest.mark.parametrize("options", [{"seed": 1.5}, {"seed": -1}, {"permutations": "9"}])
def test_a_count_must_be_a_whole_number(options):
    with pytest.raises(InputError, match=f"--{next(iter(options))} takes a whole number"):
        flowps.evaluate(make_synthetic_table(), **options)


def test_the_panel_size_applies_to_every_gene_score_and_needs_one():
    estimator = flowps.GeneScoreClassifier()
    *gene_scores, _ = resolve_learners(["gene-score", estimator, "bnb"], panel_size=7).values()
    adapters = [adapt_learner(learner, np.array([0, 1])) for learner in gene_scores]
    assert [adapter.estimator.max_genes for adapter in adapters] == [7, 7]
    assert estimator.max_genes is None
    with pytest.raises(InputError, match="add --learner gene-score"):
        resolve_learners("bnb", panel_size=7)
    with pytest.raises(InputError, match="--panel-size takes a whole number from 1"):
        resolve_learners("gene-score", panel_size=0)
