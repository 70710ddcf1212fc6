"""Fitting each kind of model, and scoring new patients."""

import dataclasses
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import make_synthetic_table
from msgspec.structs import replace
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline

import flowps
from flowps._engine.estimators import clone_with_seed, predict_continuous
from flowps.errors import InputError
from flowps.learners import DEFAULTS, NAMED, make_learner
from flowps.protocols import NESTED, PROTOCOLS, AllGenes


def drop_outcome(table):
    return table.drop(columns="response")


def simulate_platform(table):
    rng = np.random.default_rng(5)
    return drop_outcome(table) * rng.uniform(0.5, 2, 60) + rng.normal(0, 3, 60)


def parse_values(cell):
    return [float(number) for number in re.findall(r"\(([-+.\de]+)%?\)", cell)]


@pytest.mark.parametrize("name", NAMED)
def test_a_saved_model_scores_as_its_learner_does(name, tmp_path, monkeypatch):
    # The scores come from the final fit, so a short cross-validation suffices.
    monkeypatch.setitem(PROTOCOLS, "nested", dataclasses.replace(NESTED, folds=3, repeats=1))
    table, new_patients = (
        make_synthetic_table(21, 9, effect=2, positive_interval=3),
        drop_outcome(make_synthetic_table(3, 9, seed=1)),
    )
    grid = {"m_values": [1], "k_values": [21]}
    options = {"m": [1], "k": [21]} if name in DEFAULTS else {}
    flowps.fit(table, learner=name, jobs=1, **options).save(tmp_path / "model.json")
    result = flowps.Model.load(tmp_path / "model.json").predict(new_patients)
    X, y = drop_outcome(table), (table["response"] == "R").to_numpy(int)
    learner = make_learner(name, y)
    if isinstance(learner, AllGenes):
        expected = predict_continuous(clone_with_seed(learner.estimator, 0).fit(X, y), new_patients)
    elif name == "gene-score":
        expected = learner.fit(X, y).score_details(new_patients)["flowps"]
    else:
        classifier = flowps.FloWPSClassifier(learner, random_state=0, **grid)
        expected = (
            make_pipeline(flowps.CoreMarkers(), classifier)
            .fit(X, y)
            .predict_proba(new_patients)[:, 1]
        )
    np.testing.assert_allclose(result["score"], expected, atol=1e-6)


def test_fit_gives_the_same_verdict_as_evaluate(model):
    result = flowps.evaluate(make_synthetic_table(80, effect=1.0), learners=["gene-score"], jobs=1)
    assert model.verdict.startswith(result.verdict[0])


def test_contributions_add_up_to_the_score(model, new_patients):
    ridge = flowps.fit(make_synthetic_table(80, effect=1.0), learner="ridge-all", jobs=1)
    for fitted in (model, ridge):
        result = fitted.predict(new_patients)
        up, down = (result[side].map(parse_values).map(sum) for side in ("genes_up", "genes_down"))
        assert (up >= 0).all() and (down <= 0).all()
        np.testing.assert_allclose(up + down + result["rest"], result["score"], atol=1e-9)
    parts = model.classifier().contributions(drop_outcome(new_patients))
    first = model.predict(new_patients)["genes"].str.split("; ").str[0]
    assert first.tolist() == parts.abs().idxmax(axis=1).tolist()


def test_each_listed_gene_has_its_level(model):
    patient = pd.DataFrame([model.scale.mean], ["p"], model.genes)
    weights = model.weights().set_index("gene")["weight"]
    genes = [weights.idxmax(), weights.idxmin()]
    for offset, level in {2: "high", -2: "low"}.items():
        [result] = model.predict(patient.assign(**(patient[genes] + offset))).itertuples()
        raising, lowering = genes if offset > 0 else genes[::-1]
        assert result.genes_up.startswith(f"{raising} {level} (+")
        assert result.genes_down.startswith(f"{lowering} {level} (-")


def test_windows_list_the_most_influential_genes_and_neighbours(windowed_model):
    X = windowed_model.classifier().X_
    patient = pd.DataFrame([np.quantile(X, 0.7, axis=0)], ["p"], windowed_model.genes)
    patient["G1"] = np.quantile(X[:, windowed_model.genes.index("G1")], 0.3)
    [result] = windowed_model.predict(patient).itertuples()
    assert "G1 low (" in result.genes_down
    assert set(re.findall(r"G\d+", result.genes_up)) < {f"G{i}" for i in (0, *range(2, 8))}
    assert 50 < sum(parse_values(result.genes_up + result.genes_down)) <= 103
    windows = windowed_model.classifier().windows(patient)["neighbours"]
    nearest, *others = result.neighbours.split("; ")
    fraction = np.mean([(nearest in window) / len(window) for window in windows])
    assert len(others) == 4
    assert result.neighbour_shares.startswith(f"{nearest} ({fraction:.1%})")


def test_absent_genes_are_weighted_and_limited(model, windowed_model, new_patients):
    weights = model.weights().set_index("gene")["weight"].abs()
    light = weights.index[-30:]
    result, fraction = (
        model.predict(new_patients.drop(columns=light)),
        weights[light].sum() / weights.sum(),
    )
    np.testing.assert_allclose(result["weight_missing"], fraction)
    assert f"carry {fraction:.1%} of its weight" in " ".join(result.attrs["notes"])
    assert result["score"].corr(model.predict(new_patients)["score"]) > 0.98
    with pytest.raises(InputError, match=f"{weights.index[0]}.*The limit is 25%"):
        model.predict(new_patients.drop(columns=weights.index[:5]))
    with pytest.raises(InputError, match=windowed_model.genes[0]):
        windowed_model.predict(new_patients.drop(columns=windowed_model.genes[0]))


def test_patients_out_of_range_are_flagged_and_far_ones_get_no_score(model, windowed_model):
    for fitted in (model, windowed_model):
        new_patients = pd.DataFrame([fitted.scale.mean] * 4, list("abcd"), fitted.genes)
        new_patients.loc["b", ["G0", "G1"]], new_patients.loc["c"], new_patients.loc["d", "G0"] = (
            20,
            100,
            np.nan,
        )
        result = fitted.predict(new_patients)
        assert result["outside_range"].tolist() == [False, True, True, False]
        assert result["markers_missing"].tolist() == [0, 0, 0, 1]
        for column in ("plain", "flowps", "score"):
            assert result[column].isna().tolist() == [False, False, True, False]
        assert result.loc[2, ["probability", "call"]].isna().all()


def test_a_training_sample_is_recognised_under_another_id(model, windowed_model, new_patients):
    training = make_synthetic_table(80, effect=1.0).rename(index="again {}".format)
    for fitted in (model, windowed_model):
        result = fitted.predict(pd.concat([training, new_patients]))
        assert result["seen"].tolist() == [True] * 80 + [False] * 120
        assert result["warning"].str.contains("in the training cohort").equals(result["seen"])
    assert model.predict(training.round(3))["seen"].all()


@pytest.mark.parametrize("learner", ["gene-score", "bnb"])
def test_doubling_a_patients_counts_changes_no_score(learner):
    def counts(n, seed):
        table = make_synthetic_table(n, 200, seed=seed)
        return table.assign(**np.exp2(drop_outcome(table) + 2).round())

    model, new_patients = (
        flowps.fit(counts(40, 0), learner=learner, jobs=1),
        drop_outcome(counts(9, 1)),
    )
    deeper = new_patients.mul([2, 1, 1, 1, 8, 1, 1, 1, 1], axis=0)
    expected = model.predict(new_patients)["score"]
    assert expected.nunique() > 5
    np.testing.assert_allclose(model.predict(deeper)["score"], expected)
    np.testing.assert_allclose(model.predict(deeper[:1])["score"], expected[:1])
    for logged in (np.log2(new_patients), np.log2(new_patients) - 9):
        with pytest.raises(InputError, match="--reference"):
            model.predict(logged)


@pytest.mark.parametrize("n", [1, 40])
@pytest.mark.parametrize("rescale", [np.exp2, lambda x: x - 7])
def test_another_scale_is_refused_with_a_hint(model, windowed_model, new_patients, rescale, n):
    for fitted in (model, windowed_model):
        with pytest.raises(InputError, match=r"another scale.*--reference"):
            fitted.predict(rescale(drop_outcome(new_patients)[:n]))


def test_a_reference_keeps_the_ranking_and_withholds_the_rest(model, windowed_model, new_patients):
    rescaled = simulate_platform(new_patients)
    for fitted in (model, windowed_model):
        result = fitted.predict(rescaled, reference=rescaled)
        assert result["score"].corr(fitted.predict(new_patients)["score"], "spearman") > 0.9
        assert result[["probability", "call"]].isna().all(axis=None)
        assert result["warning"].str.contains("ranking only").all()
        alone = fitted.predict(rescaled[7:8], reference=rescaled)
        assert alone["score"].item() == pytest.approx(result["score"][7], abs=1e-12)
    with pytest.raises(InputError, match="--reference"):
        model.predict(rescaled)
    with pytest.raises(InputError, match="at least 15"):
        model.predict(rescaled, reference=rescaled[:14])
    with pytest.raises(InputError, match="do not match --reference"):
        model.predict(rescaled, reference=new_patients)


def test_a_pooled_model_needs_a_reference(new_patients):
    first, second = (
        make_synthetic_table(50, effect=1.0),
        make_synthetic_table(50, effect=1.0, seed=2),
    )
    model = flowps.fit([first, second.assign(**simulate_platform(second))], jobs=1)
    with pytest.raises(InputError, match="--reference"):
        model.predict(new_patients)
    result = model.predict(new_patients, reference=new_patients)
    assert roc_auc_score(new_patients["response"] == "R", result["score"]) > 0.9
    assert model.predict(first, reference=first)["seen"].all()
    assert model.predict(new_patients, reference=first)["probability"].notna().all()
    assert model.predict(new_patients, reference=first[::2])["probability"].isna().all()


def test_covariates_are_deployed_with_the_genes(run_command):
    def cohort(n, seed):
        table, rng = make_synthetic_table(n, effect=0.6, seed=seed), np.random.default_rng(seed + 9)
        age = (60 - 12 * (table["response"] == "R") + rng.normal(0, 10, n)).round()
        return table.assign(age=age, er=rng.choice(["pos", "neg"], n))

    cohort(150, 0).to_csv("cohort.csv")
    new_patients = cohort(400, 1).rename(index="new {}".format)
    new_patients.loc["new 000", "age"] = np.nan
    new_patients.drop(columns=["age", "er"]).to_csv("genes.csv")
    new_patients[["age", "er"]].to_csv("clinical.csv")
    fit = "fit cohort.csv --out m.json --covariates age,er --jobs 1"
    assert "clinical+genes has an AUC" in run_command(*fit.split())
    assert "'age'" in run_command("predict", "m.json", "genes.csv", "--out", "p.csv")
    run_command("predict", "m.json", "genes.csv", "--labels", "clinical.csv", "--out", "p.csv")
    result, y = pd.read_csv("p.csv"), new_patients["response"] == "R"
    assert roc_auc_score(y, result["probability"]) > roc_auc_score(y, result["flowps"]) + 0.04
    np.testing.assert_allclose(
        result["covariates"].map(parse_values).map(sum), result["score"], atol=0.02
    )
    assert "missing covariate" in result["warning"][0]
    summary = flowps.validate("m.json", new_patients).summary.set_index("measure")["value"]
    assert summary["auc"] == pytest.approx(roc_auc_score(y, result["score"]))


def test_predict_maps_genes_and_reports_how_it_read_the_table(run_command, model, new_patients):
    model.save("model.json")
    drop_outcome(new_patients).T.rename(index="probe_{}".format).to_csv("new.csv")
    Path("map.csv").write_text("id,symbol\n" + "".join(f"probe_G{i},G{i}\n" for i in range(60)))
    output = run_command(
        "predict", "model.json", "new.csv", "--gene-map", "map.csv", "--out", "p.csv"
    )
    assert "--gene-map" in output
    assert "its sensitivity is" in output
    np.testing.assert_allclose(pd.read_csv("p.csv")["score"], model.predict(new_patients)["score"])


def test_the_default_model_predicts_without_heavy_imports(model, new_patients, tmp_path):
    model.save(tmp_path / "model.json")
    new_patients[:1].to_csv(tmp_path / "new.csv")
    code = (
        "import sys; from flowps.cli import app;"
        "app('predict model.json new.csv --out p.csv'.split(), standalone_mode=False);"
        "print({'numba', 'statsmodels', 'flowps.learners', 'imblearn'} & set(sys.modules))"
    )
    output = subprocess.check_output([sys.executable, "-c", code], text=True, cwd=tmp_path)
    assert output.endswith("set()\n")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"log": False}, "--log has no effect"),
        ({"normalise": "cpm"}, "--normalise has no effect"),
        ({"labels": "clinical.csv"}, "--labels has no effect"),
        ({"covariates": ["age"]}, "covariates= cannot be set"),
        ({"balance": 3}, "0.1, 0.25"),
    ],
)
def test_an_option_without_effect_is_an_error(model, new_patients, options, message):
    with pytest.raises(InputError, match=message):
        model.predict(new_patients, **options)


def test_balance_is_an_error_where_there_are_no_calls(model, new_patients):
    with pytest.raises(InputError, match="--balance has no effect"):
        model.predict(new_patients, reference=new_patients, balance=4)
    with pytest.raises(InputError, match="--balance has no effect"):
        replace(model, better_than_chance=False).predict(new_patients, balance=4)


@pytest.mark.parametrize("option", [{"markers": 30}, {"m": [1]}, {"k": [9]}, {"confidence": 0.9}])
def test_a_window_option_is_an_error_for_the_gene_score(option):
    with pytest.raises(InputError, match=f"--{next(iter(option))}"):
        flowps.fit(make_synthetic_table(), jobs=1, **option)


@pytest.mark.parametrize(("training_unit", "new_unit"), [(1, 365.25), (365.25, 1)])
def test_a_covariate_in_another_unit_gets_no_score(training_unit, new_unit, new_patients):
    ages = np.random.default_rng(0).uniform(30, 80, 60)
    table = make_synthetic_table(60, effect=1.2).assign(age=ages * training_unit)
    model = flowps.fit(table, covariates="age", jobs=1)
    new_ages = [55 * new_unit, 55 * training_unit, 84 * training_unit]
    result = model.predict(new_patients[:3].assign(age=new_ages))
    for column in ("score", "probability", "call"):
        assert result[column].isna().tolist() == [True, False, False]
    assert "age is outside the training range" in result["warning"][0]
    assert "sensitivity is" in model.describe_calls()
