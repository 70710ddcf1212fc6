"""Fitting, applying and validating a model of survival times, against R's survival package."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from msgspec.structs import replace

import flowps
from flowps.errors import InputError
from flowps.result import Result
from flowps.study.model.calibration import fit_survival_calibration
from flowps.study.model.scale import Scale
from flowps.study.model.scorers import Cox

R_DIRECTORY = Path(__file__).parent / "r_survival"
R_VALUES = pd.read_csv(R_DIRECTORY / "values.csv", index_col=0)["value"]
R_TEST = pd.read_csv(R_DIRECTORY / "test.csv", index_col=0).rename(columns={"score": "G"})
SURVIVAL = {"time": "months", "event": "death"}


def simulate_survival(sample_count, seed, effect=0.9):
    """Eight genes and age raise the hazard, and censoring is uniform on 0 to 60 months."""
    rng = np.random.default_rng(seed)
    risk_factor, age = rng.normal(size=sample_count), rng.normal(60, 8, sample_count)
    table = pd.DataFrame(rng.normal(7, 1, (sample_count, 20))).add_prefix("G")
    table.iloc[:, :8] += risk_factor[:, None]
    event_times = rng.exponential(24 * np.exp(-effect * risk_factor - (age - 60) / 20))
    follow_up = rng.uniform(0, 60, sample_count)
    return table.assign(
        age=age, months=np.minimum(event_times, follow_up), death=(event_times <= follow_up) * 1
    ).rename(index=f"s{seed}-{{}}".format)


def build_result(training, repeat_count=1):
    scores = pd.DataFrame({"outcome": training["death"], "plain": training["score"]})
    scores = pd.concat([scores.reset_index(names="row")] * repeat_count, ignore_index=True)
    design = {"sites": training["site"].to_numpy(), "times": training["months"].to_numpy(float)}
    return Result(scores, pd.DataFrame(), [], **design)


@pytest.fixture(scope="module")
def survival_model():
    return flowps.fit(simulate_survival(150, 0), drop="age", jobs=1, **SURVIVAL)


@pytest.fixture(scope="module")
def r_model(survival_model):
    """A model whose score is the gene G, calibrated on R's training cohort."""
    result = build_result(pd.read_csv(R_DIRECTORY / "training.csv"), repeat_count=3)
    calibration, baseline = fit_survival_calibration(result, "plain", "months", is_confounded=False)
    return replace(
        survival_model,
        genes=["G"],
        scorer=Cox([0.0], [1.0], [1.0]),
        scale=Scale([0.0], [2.0]),
        shift_detectors=[],
        fingerprints=[],
        score_spread=None,
        calibration=calibration,
        survival=baseline,
        thresholds={"default": result.choose_threshold("plain")},
    )


def test_the_calibration_and_the_probabilities_match_r(r_model):
    assert r_model.calibration[0] == pytest.approx(R_VALUES["slope"])
    predictions = r_model.predict(R_TEST[["G"]], horizon=[20.5, 12, 0.5]).set_index("sample")
    expected = R_TEST.filter(like="survival_at_")
    pd.testing.assert_frame_equal(
        predictions.filter(like="survival_at_"), expected, check_dtype=False
    )


def test_every_measure_matches_r(r_model):
    result = flowps.validate(r_model, R_TEST[["G", "months", "death"]], horizon=12)
    values = result.summary.set_index("measure")["value"]
    curves = result.kaplan_meier.query("time <= 12").groupby("group")["survival"].last()
    values = pd.concat([values, result.survival.iloc[0][["hazard_ratio", "log_rank_p"]]])
    bins = result.calibration.rename(index=lambda index: f"{index + 1}")
    points = [bins[name].add_prefix(f"{name}.") for name in ("predicted", "observed")]
    values = pd.concat([values, curves.add_prefix("survival_"), *points]).astype(float)
    expected = R_VALUES.drop("slope")
    pd.testing.assert_series_equal(values[expected.index], expected, check_names=False, atol=0)
    assert result.predictions["used"].all()


def test_the_probabilities_are_calibrated_on_new_patients(survival_model):
    table = simulate_survival(600, 1)
    result = flowps.validate(survival_model, table, drop="age")
    summary = result.summary.set_index("measure")["value"]
    assert result.better_than_chance
    assert "C-index" in result.verdict[0]
    assert summary["c_index"] == pytest.approx(survival_model.auc[0], abs=0.05)
    assert summary["brier"] < summary["brier_of_kaplan_meier"]
    assert summary["calibration_slope"] == pytest.approx(1, abs=0.3)
    assert result.predictions["probability"].mean() == pytest.approx(
        summary["prevalence"], abs=0.07
    )
    assert (result.predictions["call"] == "high risk").mean() == pytest.approx(0.5, abs=0.1)


def test_a_model_without_calls_still_gets_kaplan_meier_groups(survival_model, tmp_path):
    weak_model = replace(survival_model, better_than_chance=False)
    result = flowps.validate(weak_model, simulate_survival(60, 1), drop="age")
    assert result.predictions["call"].isna().all()
    assert set(result.kaplan_meier["group"]) == {"high", "low"}
    result.write(tmp_path / "out")
    assert list(tmp_path.glob("out/figures/kaplan-meier*.svg"))


def test_noise_gives_one_curve_and_no_risk_groups():
    table = simulate_survival(60, 2, effect=0).drop(columns="age")
    table = table.join(pd.DataFrame(np.random.default_rng(0).normal(7, 1, (60, 200)), table.index))
    model = flowps.fit(table.rename(columns=str), jobs=1, **SURVIVAL)
    assert model.gene_aucs[0] > 0.8  # in-sample scores would give a steep slope
    predictions = model.predict(table.rename(columns=str))
    assert predictions.filter(like="survival_at_").nunique().eq(1).all()
    assert predictions["call"].isna().all()


@pytest.mark.parametrize("horizon", [0, -1, 61, np.nan, np.inf, [], [12, 600]])
def test_there_is_no_extrapolation(survival_model, horizon):
    with pytest.raises(InputError, match="--horizon: expected"):
        survival_model.predict(simulate_survival(3, 1), horizon=horizon)


def test_a_shifted_sample_gets_a_score_but_no_probability(survival_model):
    table = simulate_survival(10, 1).filter(like="G")
    table.iloc[0] += 2.5
    predictions = survival_model.predict(table)
    withheld = predictions.filter(regex="survival_at_|call").isna()
    assert withheld.shape[1] == len(survival_model.survival.horizons) + 1
    assert withheld.eq(predictions["shifted"], axis=0).all(axis=None)
    assert predictions["shifted"].tolist() == [True] + [False] * 9


def test_another_time_unit_is_refused(survival_model):
    table = simulate_survival(60, 1).drop(columns="age")
    with pytest.raises(InputError, match="Convert the times"):
        flowps.validate(survival_model, table.assign(months=table["months"] * 30.4))
    with pytest.raises(InputError, match="another unit"):
        flowps.validate(
            survival_model, table.rename(columns={"months": "days"}), time="days", horizon=12
        )


def test_the_default_horizon_follows_a_short_follow_up(survival_model):
    table, limit = simulate_survival(150, 1), 0.9 * survival_model.survival.default_horizon
    table["death"] *= table["months"] < limit
    table["months"] = table["months"].clip(upper=limit)
    assert flowps.validate(survival_model, table, drop="age").settings["horizon"] < limit


def test_an_option_of_the_other_kind_of_outcome_is_an_error(survival_model, model, new_patients):
    table = simulate_survival(40, 1)
    with pytest.raises(InputError, match="--balance has no effect"):
        survival_model.predict(table, balance=4)
    with pytest.raises(InputError, match="--outcome"):
        flowps.validate(survival_model, table, outcome="death")
    with pytest.raises(InputError, match="--horizon has no effect"):
        model.predict(new_patients, horizon=12)
    with pytest.raises(InputError, match="--survival TIME,EVENT"):
        flowps.validate(model, table, **SURVIVAL)
    with pytest.raises(InputError, match="--horizon"):
        flowps.fit(table, learner="bnb", jobs=1, **SURVIVAL)


def test_the_commands_fit_a_cox_model_with_covariates_and_a_stated_label(run_command):
    for name, seed in {"train": 0, "new": 1}.items():
        table = simulate_survival(150, seed)
        table.assign(status=1 - table.pop("death")).to_csv(f"{name}.csv")
    command = (
        "fit train.csv --out m.json --time months --event status --positive 0 --covariates age "
        "--learner ridge-all --jobs 1"
    )
    assert "C-index" in run_command(*command.split())
    command = "predict m.json new.csv --out p.csv --horizon 24 --horizon 6"
    assert "Called 'high risk'" in run_command(*command.split())
    assert pd.read_csv("p.csv").eval("survival_at_24 < survival_at_6").all()
    output = run_command("validate", "m.json", "new.csv", "--out", "out", "--no-report")
    assert "better than its clinical covariates alone" in output
    assert pd.read_csv("out/survival.csv")["low"][0] > 1


def test_pooled_tables_and_repeated_patients_give_a_model():
    first, second = (simulate_survival(60, seed).drop(columns="age") for seed in (0, 3))
    repeats = first[:20].assign(**(first[:20].filter(like="G") + 0.1)).rename(index="r{}".format)
    first = pd.concat([first, repeats]).assign(patient_id=[*first.index, *first.index[:20]])
    model = flowps.fit([first, second], jobs=1, **SURVIVAL)
    table = simulate_survival(100, 1).drop(columns="age")
    assert model.predict(table, reference=table).filter(like="survival_at_").isna().all(axis=None)
    assert flowps.validate(model, table, reference=table).better_than_chance
