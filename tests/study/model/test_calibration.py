"""Probabilities and calls."""

import numpy as np
import pandas as pd
import pytest
from helpers import make_synthetic_table
from msgspec.structs import replace
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

import flowps
from flowps.result import Result
from flowps.study.model.calibration import fit_calibration
from flowps.study.model.schema import Rates


def calibrate(y, scores, **options):
    rows = np.arange(len(y))
    table = pd.DataFrame({"row": rows, "fold": rows // 2 % 5, "outcome": y, "plain": scores})
    return fit_calibration(Result(table, pd.DataFrame(), [], **options), "plain")


@pytest.mark.parametrize("width", [1e-3, 1, 1e3])
def test_the_true_curve_is_recovered_at_any_scale_of_the_scores(width):
    rng = np.random.default_rng(0)
    odds = rng.normal(-1, 1.5, 3000)
    line = calibrate((rng.random(3000) < expit(odds)).astype(int), 0.2 + width * odds)
    np.testing.assert_allclose(expit(np.polyval(line, 0.2 + width * odds)), expit(odds), atol=0.04)


@pytest.mark.parametrize("learner", ["gene-score", "ridge-all", "bnb", "svm"])
def test_the_slope_on_new_patients_is_near_1(learner):
    options, slopes = {"n_genes": 20, "effect": 0.7, "positive_interval": 3}, []
    new_patients = make_synthetic_table(1500, seed=99, **options)
    for seed in range(3):  # one cohort of 200 fixes a slope only to about 15%
        cohort = make_synthetic_table(200, seed=seed, **options)
        grid = {"m": [0], "k": [200]} if learner in ("bnb", "svm") else {}
        model = flowps.fit(cohort, learner=learner, jobs=1, **grid)
        if grid:  # explaining 1,500 patients' windows would take long
            scores = model.classifier().score_details(new_patients[model.genes])["flowps"]
        else:
            scores = model.predict(new_patients)["score"]
        odds = np.polyval(model.calibration, scores)
        slopes.append(
            LogisticRegression(C=1e6).fit(odds[:, None], new_patients["response"]).coef_.item()
        )
        assert expit(odds).mean() == pytest.approx(1 / 3, abs=0.06)
    assert 0.8 < np.median(slopes) < 1.25


def test_a_model_of_noise_predicts_the_prevalence_and_makes_no_calls():
    new_patients, errors = make_synthetic_table(50, 300, effect=0, seed=99), []
    for seed in range(5):
        noise = flowps.fit(
            make_synthetic_table(60, 300, effect=0, seed=seed, positive_interval=4), jobs=1
        )
        result = noise.predict(new_patients)
        errors.append((result["probability"] - 0.25).abs().mean())
        assert result["warning"].str.contains("not been shown").all()
        assert result["call"].isna().all()
    assert np.mean(errors) < 0.02
    assert max(errors) < 0.1


def test_the_default_call_weights_a_rare_class_equally():
    model = flowps.fit(make_synthetic_table(300, effect=0.5, positive_interval=6), jobs=1)
    new_patients = make_synthetic_table(1200, effect=0.5, positive_interval=6, seed=1)
    y, calls = (new_patients["response"] == "R").to_numpy(), {}
    for balance in (0.1, None, 1, 10):
        calls[balance] = (model.predict(new_patients, balance=balance)["call"] == "R").to_numpy()
    assert calls[0.1].sum() > calls[None].sum() > calls[1].sum() >= calls[10].sum()
    rates = model.rates["default"]
    assert rates.sensitivity[1] < calls[None][y].mean()
    assert calls[None][y].mean() < rates.sensitivity[2]
    assert rates.specificity[1] - 0.05 < 1 - calls[None][~y].mean() < rates.specificity[2] + 0.05


@pytest.mark.parametrize(
    "options", [{}, {"learner": "bnb"}, {"learner": "ridge-all"}, {"site": "clinic", "seed": 3}]
)
def test_fit_reports_the_same_rates_as_evaluate(options):
    table = make_synthetic_table(50, 20, effect=0.7, positive_interval=3)
    if "site" in options:
        table["clinic"] = np.arange(50) // 20
    model = flowps.fit(table, jobs=1, **options)
    options = {name: value for name, value in options.items() if name != "learner"}
    rates = flowps.evaluate(table, learners=[model.learner], jobs=1, **options).rates
    rates = rates[rates["method"] == ("plain" if model.learner == "ridge-all" else "flowps")]
    assert len(rates) == len(model.rates) == 6
    for row in rates.itertuples():
        actual = model.rates["default" if row.equal_classes else f"{row.B:g}"]
        assert actual.sensitivity == (row.SN, row.SN_low, row.SN_high)
        assert actual.specificity == (row.SP, row.SP_low, row.SP_high)


def test_a_threshold_that_calls_nobody_gets_a_warning(model, new_patients):
    rates = {"10": Rates((0.0, 0.0, 0.1), (1.0, 0.9, 1.0))}
    strict = replace(model, rates=model.rates | rates)
    assert "the threshold calls nobody" in strict.describe_calls(10)
    assert strict.predict(new_patients, balance=10)["warning"].str.contains("calls nobody").all()


def test_a_difference_between_sites_gives_no_slope():
    rng, sites = np.random.default_rng(0), np.arange(600) // 300
    y = (rng.random(600) < 0.2 + 0.6 * sites).astype(int)
    scores = 3 * sites + rng.normal(size=600)
    assert calibrate(y, scores)[0] > 0.4
    assert calibrate(y, scores, sites=sites)[0] < 0.05


def test_there_is_no_call_if_site_determines_the_outcome(new_patients):
    table = make_synthetic_table(60, effect=1.5)
    model = flowps.fit(table.assign(batch=table["response"].map({"R": "a", "NR": "b"})), jobs=1)
    result = model.predict(new_patients)
    assert "could not be separated" in model.describe_calls()
    assert result["call"].isna().all()
    np.testing.assert_allclose(result["probability"], 0.5)
