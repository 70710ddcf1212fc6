"""Covariates and X_train signatures, on the folds of the genes."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import make_synthetic_table
from scipy.special import expit
from sklearn.metrics import roc_auc_score

import flowps
from flowps.errors import InputError


def evaluate_gene_score(table, **options):
    return flowps.evaluate(table, learners="gene-score", **options)


def make_clinical_table(extra_effect, seed=0, n=200):
    """Return genes that mirror `er`, and others with an independent `extra_effect`."""
    rng = np.random.default_rng(seed)
    er, factor = rng.integers(0, 2, n), rng.normal(size=n)
    y = rng.random(n) < expit(2.5 * (er - 0.5) + extra_effect * factor)
    X = rng.normal(7, 1, (n, 200))
    X[:, :20] += 2 * er[:, None]
    X[:, 20:40] += factor[:, None]
    table = pd.DataFrame(X, [f"s{i}" for i in range(n)]).add_prefix("G")
    age = np.where(rng.random(n) < 0.1, np.nan, rng.integers(30, 80, n))
    return table.assign(response=y.astype(int), er=np.where(er, "pos", "neg"), age=age)


@pytest.mark.parametrize("seed", range(3))
def test_genes_that_mirror_a_covariate_add_nothing(seed):
    evaluation = evaluate_gene_score(make_clinical_table(0, seed), covariates="er,age")
    assert evaluation.better_than_chance
    assert "no clear added value" in " ".join(evaluation.verdict)


def test_genes_that_carry_extra_signal_add_value():
    evaluation = evaluate_gene_score(make_clinical_table(1.5), covariates=["er", "age"])
    rows = evaluation.summary.set_index("learner")
    assert "Expression adds to the clinical covariates" in " ".join(evaluation.verdict)
    difference = rows.at["clinical+genes", "auc"] - rows.at["clinical", "auc"]
    assert rows.at["clinical+genes", "vs_clinical"] == pytest.approx(difference)
    assert rows.at["clinical", "method"] == "plain"


def test_noise_genes_do_not_displace_the_covariates():
    """A gene score from a fit on the same patients would take all the weight."""
    table = make_clinical_table(0)
    genes = table.columns.str.startswith("G")
    table.loc[:, genes] = np.random.default_rng(1).normal(7, 1, (200, 200))
    rows = evaluate_gene_score(table, covariates="er").summary.set_index("learner")
    assert rows.at["clinical+genes", "vs_clinical"] > -0.04


@pytest.mark.parametrize(
    "name", ["os_months", "OS.time", "PFSmonths", "best_response", "RECIST", "rcb_class", "BOR"]
)
def test_a_covariate_measured_after_treatment_is_refused(name):
    with pytest.raises(InputError, match="only after treatment"):
        evaluate_gene_score(make_clinical_table(0).rename(columns={"age": name}), covariates=[name])


@pytest.mark.parametrize("name", ["age_months", "er_status", "prior_response", "postmenopausal"])
def test_a_baseline_covariate_is_accepted(name):
    evaluation = evaluate_gene_score(
        make_clinical_table(0, n=60).rename(columns={"age": name}), covariates=[name]
    )
    assert evaluation.settings["covariates"] == [name]


@pytest.mark.parametrize(
    "copy",
    [lambda y: np.where(y, "a", "b"), lambda y: y + np.arange(200) / 250, lambda y: y * 1.0],
)
def test_a_near_copy_of_the_outcome_is_refused(copy):
    table = make_clinical_table(0)
    near_copy = table["response"].to_numpy() ^ (np.arange(200) < 5)
    with pytest.raises(InputError, match="nearly equals the outcome"):
        evaluate_gene_score(table.assign(grade=copy(near_copy)), covariates="grade")


def test_a_signature_is_the_mean_of_its_standardised_genes():
    table = make_synthetic_table(effect=1.5)
    evaluation = evaluate_gene_score(table, signatures=["up=G0,g1,-G30", "down=-G0,-G1"])
    fold = evaluation.folds.query("learner == 'up' and fold == 3")
    X_train = table.drop(index=fold["sample"])[["G0", "G1", "G30"]]
    scaled = (table.loc[fold["sample"], X_train.columns] - X_train.mean()) / X_train.std()
    np.testing.assert_allclose(fold["plain"], (scaled * [1, 1, -1]).mean(axis=1))
    by_fold = evaluation.folds.query("learner == 'down'").groupby("fold")
    expected = np.mean([roc_auc_score(rows["outcome"], rows["plain"]) for _, rows in by_fold])
    assert evaluation.summary.set_index("learner").at["down", "auc"] == pytest.approx(expected)
    assert expected < 0.2
    assert "opposite to its signs" in " ".join(evaluation.verdict)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_gmt_file_adds_a_row_for_each_signature(run, encoding):
    lines = ["Früh\t\tG0\tG1\tABSENT\t\t", "", "late\tna\tG50", "foreign\tna\tA\tB\tG0"]
    Path("sets.gmt").write_text("\r\n".join(lines), encoding)
    options = "--learner", "gene-score", "--signature", "sets.gmt", "--no-report"
    assert not run("evaluate", "cohort.csv", "--out", "out", *options)
    assert pd.read_csv("out/summary.csv")["learner"].tolist()[-2:] == ["Früh", "late"]


@pytest.mark.parametrize(
    ("signature", "message"),
    [("a=X,Y", "lacks 2"), ("G0,G1", "neither"), ("a=", "needs a name"), ("clinical=G0", "named")],
)
def test_a_bad_signature_gets_a_message(signature, message):
    with pytest.raises(InputError, match=message):
        evaluate_gene_score(make_synthetic_table(), signatures=signature)
