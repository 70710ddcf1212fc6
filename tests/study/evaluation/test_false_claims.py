"""Random outcomes give no claim, whatever else differs between the classes."""

import numpy as np
import pandas as pd
import pytest
from helpers import make_synthetic_table

import flowps
from flowps.learners import get_learners
from flowps.protocols import Trial
from flowps.protocols.folds import make_splits, permute_by_patient
from flowps.result import tabulate_aucs


def make_table(X, y, **columns):
    table = pd.DataFrame(X, [f"s{i}" for i in range(len(y))]).add_prefix("G")
    return table.assign(response=y, **columns).rename_axis("sample")


def make_two_sites(rates, effect=0.0, n=100):
    rng = np.random.default_rng(0)
    site = np.arange(n) // (n // 2)
    y = np.concatenate([rng.permutation(np.arange(n // 2) < rate * n / 2) for rate in rates])
    X = rng.normal(7, 1, (n, 200)) + site[:, None] * rng.normal(0, 1, 200)
    X[:, :10] += effect * y[:, None]
    return make_table(X, y.astype(int), batch=np.where(site, "north", "south"))


@pytest.mark.parametrize("learner", ["gene-score", "bnb"])
def test_the_auc_is_stratified_by_site(learner):
    evaluation = flowps.evaluate(make_two_sites((0.2, 0.8)), learners=learner)
    aucs = evaluation.summary.groupby("learner")["auc"].max()
    assert not evaluation.better_than_chance
    assert aucs.drop("site").max() < 0.68
    assert aucs["site"] == pytest.approx(0.8, abs=0.01)
    calls = evaluation.rates.query("equal_classes")
    assert (calls["SN"] + calls["SP"]).max() < 1.25
    unprotected = {"learners": learner, "drop": "batch", "biological": "row order"}
    assert flowps.evaluate(make_two_sites((0.2, 0.8)), **unprotected).better_than_chance


def test_a_signal_within_sites_is_still_found():
    assert flowps.evaluate(
        make_two_sites((0.2, 0.8), effect=1), learners="gene-score"
    ).better_than_chance


@pytest.mark.parametrize("rates", [(0, 1), (0.02, 0.98)])
def test_a_site_that_decides_the_outcome_is_named(rates):
    evaluation = flowps.evaluate(
        make_two_sites(rates, effect=2), learners="gene-score", permutations=5
    )
    assert not evaluation.better_than_chance
    assert "cannot be separated" in evaluation.verdict[0]
    assert len(evaluation.verdict) == 2


def test_folds_and_permutations_keep_each_sites_classes():
    sites, y = np.repeat([0, 1], 50), np.r_[np.arange(50) < 10, np.arange(50) < 40].astype(int)
    for _, test in make_splits(y, None, 5, 2, 0, sites):
        assert np.bincount(2 * sites[test] + y[test]).tolist() == [8, 2, 2, 8]
    assert np.bincount(sites, permute_by_patient(y, None, 0, sites)).tolist() == [10, 40]


@pytest.mark.parametrize("column", [None, "person"])
def test_repeat_biopsies_do_not_leak(column):
    rng = np.random.default_rng(0)
    person = np.arange(80) // 2
    X = rng.normal(7, 1, (40, 300))[person] + rng.normal(0, 0.5, (80, 300))
    table = make_table(X, person % 2, **({column: [f"p{i}" for i in person]} if column else {}))
    evaluation = flowps.evaluate(table, groups=column)
    assert not evaluation.better_than_chance
    assert evaluation.summary["auc"].max() < 0.72
    kinds = {caveat.kind for caveat in evaluation.caveats}
    assert kinds == ({"repeated_patients"} if column else {"near_duplicates"})
    assert evaluation.settings["patient_count"] == (40 if column else 80)


def test_missingness_does_not_raise_the_auc():
    aucs = []
    for seed in range(3):
        rng, y = np.random.default_rng(seed), np.arange(60) % 2
        X = rng.lognormal(0, 1, (60, 300))
        X[rng.random(X.shape) < np.where(y, 0.3, 0.05)[:, None]] = np.nan
        trial = Trial(np.log2(X + 1), y).replace_protocol(tau=None, repeats=1)
        aucs.append(
            tabulate_aucs(trial.run(get_learners(["gene-score", "bnb", "knn", "ridge-all"])))
        )
    assert pd.concat(aucs).groupby(["learner", "method"])["auc"].mean().max() < 0.62


def test_imputed_values_do_not_depend_on_the_order_of_the_genes():
    table = make_synthetic_table()
    table.iloc[::3, 1::2] = np.nan
    y, X = (table.pop("response") == "R").to_numpy(int), table.to_numpy()
    first, second = (
        Trial(values, y)
        .replace_protocol(tau=None, repeats=1)
        .run(get_learners(["bnb", "ridge-all"]))
        for values in (X, X[:, ::-1])
    )
    np.testing.assert_allclose(tabulate_aucs(first)["auc"], tabulate_aucs(second)["auc"])


def test_five_against_five_never_get_a_narrow_interval():
    evaluation = flowps.evaluate(make_synthetic_table(10, 12, effect=9))
    row = evaluation.summary.query("primary").iloc[0]
    assert (row["auc"], row["auc_high"]) == (1, 1)
    assert row["auc_low"] < 0.7
    assert row["vs_plain_high"] - row["vs_plain_low"] >= 0.4


@pytest.mark.parametrize("protocol", ["published", "described"])
def test_pooled_scores_are_not_compared_with_the_baseline(protocol):
    evaluation = flowps.evaluate(
        make_synthetic_table(30, 2000, effect=0), learners="bnb", protocol=protocol
    )
    assert evaluation.summary["vs_baseline"].isna().all()
    assert evaluation.summary.query("learner == 'ridge-all'")["auc"].item() > 0.2
    assert not [line for line in evaluation.verdict if "ridge" in line]


def test_a_trial_with_sites_counts_pairs_within_them():
    table = make_two_sites((0.2, 0.8))
    y, sites = table.pop("response").to_numpy(), pd.factorize(table.pop("batch"))[0]
    result = Trial(table.to_numpy(), y, sites=sites).run({"": flowps.GeneScoreClassifier()})[""]
    result.scores["plain"] = sites[result.scores["row"]]
    assert result.auc("plain") == 0.5
