"""The comparators, further analyses and provenance in a validation."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import make_synthetic_table
from msgspec.structs import replace
from sklearn.metrics import recall_score, roc_auc_score

import flowps
from flowps.errors import InputError


def simulate_trial(sample_count, seed):
    table = make_synthetic_table(sample_count, 20, effect=0.7, seed=seed)
    rng, y = np.random.default_rng(seed + 9), table["response"] == "R"
    return table.assign(
        age=(60 - 6 * y + rng.normal(0, 10, sample_count)).round(),
        er=rng.choice(["pos", "neg"], sample_count),
    ).rename(index=f"s{seed}-{{}}".format)


@pytest.fixture(scope="module")
def clinical_model():
    return flowps.fit(simulate_trial(90, 0), covariates="age,er", jobs=1)


def test_comparators_are_scored_on_the_same_patients(clinical_model):
    table = simulate_trial(200, 1)
    result = flowps.validate(clinical_model, table, signatures={"pair": ["G0", "-G15"]})
    summary, y = result.summary.set_index("measure"), table["response"] == "R"
    signature = table["G0"] / table["G0"].std() - table["G15"] / table["G15"].std()
    assert summary.at["auc_pair", "value"] == pytest.approx(roc_auc_score(y, signature))
    assert summary.at["auc_clinical", "value"] == pytest.approx(
        roc_auc_score(y, -table["age"]), abs=0.04
    )

    def compute_placements(scores):
        wins = (np.sign(scores[y.to_numpy(), None] - scores[~y.to_numpy()]) + 1) / 2
        return np.array([wins.mean(axis=0), wins.mean(axis=1)])

    for name in ("clinical", "pair"):
        model, comparator = (
            compute_placements(result.predictions[column].to_numpy())
            for column in ("score", f"score_{name}")
        )
        delong = np.sqrt((model - comparator).var(axis=1, ddof=1).sum() / 100)
        expected = (model - comparator).mean() + 1.96 * delong * np.array([0, -1, 1])
        np.testing.assert_allclose(summary.loc[f"auc_minus_{name}"], expected, atol=0.002)
    assert "better than the signature 'pair'" in " ".join(result.verdict)


def test_categorical_covariates_are_subgroups_at_the_models_threshold(clinical_model):
    table = simulate_trial(200, 1)
    result = flowps.validate(clinical_model, table)
    row = result.subgroups.query("learner == 'clinical+genes'").set_index("value").loc["pos"]
    members = result.predictions[(table["er"] == "pos").to_numpy()]
    assert set(result.subgroups["column"]) == {"er"}
    assert row["sensitivity"] == pytest.approx(
        recall_score(members["outcome"], members["call"] == "R")
    )


def test_an_older_model_says_that_it_lacks_the_clinical_comparator(clinical_model):
    older_model = replace(clinical_model, clinical_only=None)
    result = flowps.validate(older_model, simulate_trial(60, 1))
    assert result.comparators.empty
    assert "clinical_model_absent" in [note.kind for note in result.notes]


@pytest.mark.parametrize("name", ["plain", "clinical", "gene-score"])
def test_a_signature_cannot_replace_another_measure(model, new_patients, name):
    with pytest.raises(InputError, match="another name"):
        flowps.validate(model, new_patients, signatures=f"{name}=G0")


def test_the_command_writes_each_analysis_and_names_the_model(run_command):
    make_synthetic_table(90, 20, effect=0.9, positive_interval=4).to_csv("discovery.csv")
    table, rng = simulate_trial(120, 1), np.random.default_rng(0)
    months = rng.exponential(np.where(table["response"] == "R", 30, 8))
    table.assign(months=months, death=1, arm=rng.choice(["A", "B"], 120)).to_csv("new.csv")
    fit_output = run_command("fit", "discovery.csv", "--out", "m.json", "--jobs", 1)
    command = (
        "validate m.json new.csv --out out --survival months,death --treatment arm=B "
        "--subgroup er --signature first=G0"
    )
    output = run_command(*command.split())
    assert "The model 'm.json' (gene-score, 20 genes) was fitted to 90 samples of 'disc" in output
    for name in ("survival", "interaction", "subgroups"):
        assert pd.read_csv(f"out/{name}.csv")["learner"].unique().tolist() == [
            "gene-score",
            "first",
        ]
    assert pd.read_csv("out/survival.csv")["high"][0] < 1
    assert list(Path("out/figures").glob("*.svg"))

    predictions, model = pd.read_csv("out/predictions.csv"), flowps.Model.load("m.json")
    probability = model.compute_probability(model.get_threshold())
    assert (predictions["call"] == "R").equals(predictions["probability"] > probability)
    for text in (output, fit_output, run_command("predict", "m.json", "new.csv", "--out", "p.csv")):
        assert f"a probability of {probability:.2f}. It is not 0.5 because" in text

    run_command("validate", "m.json", "new.csv", "--out", "out", "--overwrite", "--no-report")
    assert {path.name for path in Path("out").rglob("[a-z]*.*")} == {
        "summary.csv",
        "predictions.csv",
    }
