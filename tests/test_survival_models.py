"""Compare with the stored outputs of R's survival package; see r_survival/generate.R."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from flowps.survival_models import compute_log_rank, count_at_risk, estimate_kaplan_meier, fit_cox

DIRECTORY = Path(__file__).parent / "r_survival"
COHORT = pd.read_csv(DIRECTORY / "cohort.csv")


@pytest.mark.parametrize(
    ("model", "time", "strata", "groups", "tolerance"),
    [
        ("plain", "tied_time", None, None, 1e-6),
        ("stratified", "tied_time", "site", None, 1e-6),
        # A patient's two samples are tied, and the residuals use Breslow's treatment of ties.
        ("clustered", "time", "site", "patient", 0.05),
        ("clustered_tied", "tied_time", "site", "patient", 0.1),
    ],
)
def test_cox_model_matches_r(model, time, strata, groups, tolerance):
    expected = pd.read_csv(DIRECTORY / "coefficients.csv", index_col="model").loc[model]
    terms = COHORT[["score", "age"]]
    fit = fit_cox(COHORT[time], COHORT["event"], terms, COHORT.get(strata), COHORT.get(groups))
    np.testing.assert_allclose(fit.coefficients, expected["estimate"], rtol=1e-6)
    np.testing.assert_allclose(fit.standard_errors, expected["se"], rtol=tolerance)


def test_cox_model_converges_for_a_rare_strong_term():
    times = np.arange(1, 201)
    fit = fit_cox(times, np.ones(200), np.isin(times, [2, 5]))
    expected_from_r = 4.5882259, 0.92553467
    assert (*fit.coefficients, *fit.standard_errors) == pytest.approx(expected_from_r, rel=1e-5)


def test_kaplan_meier_curve_matches_r():
    curve = estimate_kaplan_meier(COHORT["tied_time"], COHORT["event"])
    expected = pd.read_csv(DIRECTORY / "kaplan_meier.csv")
    pd.testing.assert_frame_equal(curve, expected, check_dtype=False)
    times = [0, 2.5, 7, 100]
    assert count_at_risk(curve, times).tolist() == [(COHORT["tied_time"] >= t).sum() for t in times]


def test_log_rank_matches_r():
    expected = pd.read_csv(DIRECTORY / "statistics.csv", index_col="name")["value"]
    follow_up, is_high = (COHORT["tied_time"], COHORT["event"]), COHORT["score"] > 0
    statistics = {
        "log_rank": compute_log_rank(*follow_up, is_high)[0],
        "log_rank_stratified": compute_log_rank(*follow_up, is_high, COHORT["site"])[0],
        "log_rank_sites": compute_log_rank(*follow_up, COHORT["site"])[0],
    }
    assert statistics == pytest.approx(expected[list(statistics)].to_dict())


def test_degenerate_inputs_have_no_estimate():
    times = np.arange(1.0, 7)
    assert np.isnan(fit_cox(times, np.zeros(6), times).coefficients).all()
    assert np.isnan(fit_cox(times, np.ones(6), np.zeros(6)).coefficients).all()
    assert np.isnan(compute_log_rank(times, np.zeros(6), times > 3)).all()
    assert np.isnan(compute_log_rank(times, np.ones(6), np.ones(6))).all()
    assert (estimate_kaplan_meier(times, np.zeros(6))["survival"] == 1).all()


@pytest.mark.parametrize(("time", "event"), [(-1, 1), (np.nan, 1), (1, 2)])
def test_invalid_follow_up_is_rejected(time, event):
    with pytest.raises(ValueError, match="must"):
        estimate_kaplan_meier([time, 2], [event, 1])
