"""Probabilities and measures at a horizon, against the same patients without censoring."""

import numpy as np
import pandas as pd
import pytest

import flowps
from flowps.errors import InputError

HORIZON = {"time": "months", "event": "relapse", "horizon": 24}


def simulate_follow_up(sample_count, seed, censored=True):
    """The risk by 24 months is about 1/3, and censoring is uniform on 0 to 30 months."""
    rng = np.random.default_rng(seed)
    risk_factor = rng.normal(size=sample_count)
    table = pd.DataFrame(rng.normal(7, 1, (sample_count, 20))).add_prefix("G")
    table.iloc[:, :8] += risk_factor[:, None]
    age = rng.normal(60, 8, sample_count)
    event_times = rng.exponential(68 * np.exp(-0.8 * risk_factor - (age - 60) / 30))
    follow_up = rng.uniform(0, 30, sample_count) if censored else np.full(sample_count, 30)
    return table.assign(
        age=age, months=np.minimum(event_times, follow_up), relapse=(event_times <= follow_up) * 1
    ).rename(index=f"s{seed}-{{}}".format)


@pytest.fixture(scope="module", params=[None, "age"])
def horizon_model(request):
    return flowps.fit(simulate_follow_up(900, 0), covariates=request.param, jobs=1, **HORIZON)


def test_the_mean_probability_is_the_true_risk(horizon_model):
    complete = simulate_follow_up(2000, 1, censored=False)
    true_risk = (complete["months"] <= 24).mean()
    assert horizon_model.prevalence == pytest.approx(true_risk, abs=0.06)
    assert horizon_model.predict(complete)["probability"].mean() == pytest.approx(
        true_risk, abs=0.06
    )


def test_censoring_does_not_bias_the_validation(horizon_model):
    actual, expected = (
        flowps.validate(horizon_model, simulate_follow_up(2500, 1, censored), **HORIZON)
        for censored in (True, False)
    )
    errors = (actual.summary["value"] - expected.summary["value"]).abs()
    errors.index = actual.summary["measure"]
    assert errors[["prevalence", "brier", "brier_of_prevalence", "ppv", "npv"]].max() < 0.05
    assert errors["calibration_intercept"] < 0.2
    np.testing.assert_allclose(actual.decision_curve[:50], expected.decision_curve[:50], atol=0.06)
    assert abs((actual.calibration["observed"] - actual.calibration["predicted"]).mean()) < 0.08


def test_a_horizon_model_is_not_validated_on_the_raw_event_column(horizon_model):
    with pytest.raises(InputError, match="--horizon"):
        flowps.validate(horizon_model, simulate_follow_up(100, 1, censored=False))
