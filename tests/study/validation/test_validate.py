"""External validation, with each measure compared with scikit-learn and statsmodels."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from helpers import make_synthetic_table
from msgspec.structs import replace
from scipy.special import logit
from sklearn import metrics
from sklearn.calibration import calibration_curve
from statsmodels.stats.proportion import proportion_confint

import flowps
from flowps.errors import InputError
from flowps.study.validation.outcome import is_reversed


def get_measures(validation):
    return validation.summary.set_index("measure")[["value", "low", "high"]]


def test_every_measure_agrees_with_a_library(model):
    new_patients = make_synthetic_table(300, effect=0.5, seed=1, positive_interval=3)
    result, predictions = flowps.validate(model, new_patients), model.predict(new_patients)
    summary, y = get_measures(result), (new_patients["response"] == "R").to_numpy(int)
    risk, called = predictions["probability"].to_numpy(), (predictions["call"] == "R").to_numpy()
    assert result.better_than_chance
    assert summary.at["auc", "value"] == pytest.approx(metrics.roc_auc_score(y, risk))
    wins = risk[y == 1, None] > risk[y == 0]
    delong = np.sqrt(sum(wins.mean(axis).var(ddof=1) / wins.shape[1 - axis] for axis in (0, 1)))
    expected = wins.mean() + 1.96 * delong * np.array([0, -1, 1])
    np.testing.assert_allclose(summary.loc["auc"], expected, atol=0.015)

    brier = sm.stats.DescrStatsW((risk - y) ** 2).tconfint_mean()
    np.testing.assert_allclose(summary.loc["brier"], [metrics.brier_score_loss(y, risk), *brier])
    fits = {
        "calibration_slope": sm.Logit(y, sm.add_constant(logit(risk), prepend=False)),
        "calibration_intercept": sm.Logit(y, np.ones(300), offset=logit(risk)),
    }
    for measure, regression in fits.items():
        fit = regression.fit(disp=0)
        expected = [fit.params[0], *fit.conf_int()[0]]
        np.testing.assert_allclose(summary.loc[measure], expected, atol=1e-4)
    tn, fp, fn, tp = metrics.confusion_matrix(y, called).ravel()
    counts = {"sensitivity": (tp, fn), "specificity": (tn, fp), "ppv": (tp, fp), "npv": (tn, fn)}
    for measure, (correct, incorrect) in counts.items():
        interval = proportion_confint(correct, correct + incorrect, method="wilson")
        np.testing.assert_allclose(
            summary.loc[measure], [correct / (correct + incorrect), *interval]
        )

    curve = calibration_curve(y, risk, n_bins=10, strategy="quantile")
    np.testing.assert_allclose(result.calibration[["observed", "predicted"]].T, curve)
    _, fp, _, tp = metrics.confusion_matrix(y, risk >= 0.2).ravel()
    benefit = result.decision_curve.set_index("threshold").loc[0.2]
    np.testing.assert_allclose(benefit, [(tp - fp / 4) / 300, (100 - 200 / 4) / 300, 0])


def test_the_command_writes_its_files(run_command, model, new_patients):
    model.save("model.json")
    new_patients.to_csv("new.csv")
    assert "better than chance" in run_command("validate", "model.json", "new.csv", "--out", "out")
    assert list(pd.read_csv("out/summary.csv")) == ["measure", "value", "low", "high"]
    assert pd.read_csv("out/predictions.csv")["outcome"].tolist() == [1, 0] * 60
    assert "--overwrite" in run_command("validate", "model.json", "new.csv", "--out", "out")


def test_an_opposite_direction_is_refused_until_the_class_is_named(model, new_patients):
    relapse = (new_patients["response"] == "NR").astype(int)
    table = new_patients.assign(relapse=relapse).drop(columns="response")
    with pytest.raises(InputError, match=r"opposite direction.*'0'"):
        flowps.validate(model, table, outcome="relapse")
    with pytest.raises(InputError, match="opposite direction"):
        flowps.validate(model, new_patients, positive="NR")
    result = flowps.validate(model, table, outcome="relapse", positive="0")
    pd.testing.assert_frame_equal(result.summary, flowps.validate(model, new_patients).summary)


def test_another_outcome_column_is_never_substituted(model, new_patients):
    table = new_patients.assign(benefit=["yes", "no"] * 60)
    graded = replace(model, outcome="BOR", positive="CR", negative="PD")
    with pytest.raises(InputError, match="BOR"):
        flowps.validate(graded, table.assign(BOR=["CR"] * 2 + ["PD"] * 118).drop(columns="benefit"))
    with pytest.raises(InputError, match="'response'"):
        flowps.validate(model, table.drop(columns="response"))


def test_a_model_that_did_not_beat_chance_makes_no_calls(model, new_patients):
    result = flowps.validate(replace(model, better_than_chance=False), new_patients)
    assert get_measures(result).loc[["sensitivity", "specificity", "ppv"]].isna().all(axis=None)
    assert "There are no calls" in " ".join(result.verdict)
    assert result.better_than_chance


def test_an_option_without_effect_is_an_error(model, new_patients, tmp_path):
    with pytest.raises(InputError, match="--log has no effect"):
        flowps.validate(model, new_patients, log=True)
    with pytest.raises(InputError, match="--biological"):
        flowps.validate(model, new_patients, biological="no such column")
    with pytest.raises(InputError, match="--no-ids has no effect"):
        flowps.validate(model, new_patients).write(tmp_path / "out", report=False, ids=False)


@pytest.mark.parametrize(
    ("model_coding", "cohort_coding", "expected"),
    [
        (("response", "1", "0"), ("relapse", "1", "0"), True),
        (("relapse", "yes", "no"), ("relapse_free", "1", "0"), True),
        (("relapse", "1", "0"), ("OS_event", "event by 5", "event-free at 5"), False),
        (("response", "R", "NR"), ("BOR", "CR, PR", "PD, SD"), False),
        (("response", "100", "0"), ("group", "Non-responder", "Responder"), True),
        (("pCR", "pCR", "RD"), ("nonresponse", "true", "false"), True),
        (("label", "1", "0"), ("label", "0", "1"), True),
        (("type", "A", "B"), ("subtype", "B", "A"), True),
        (("label", "1", "0"), ("relapse", "1", "0"), "not clear"),
        (("BOR", "CR, PR", "PD, SD"), ("BOR", "CR, PR, SD", "PD"), "Match them"),
    ],
)
def test_the_positive_class_must_mean_the_same(model_coding, cohort_coding, expected):
    if isinstance(expected, str):
        with pytest.raises(InputError, match=expected):
            is_reversed(model_coding, cohort_coding, confirmed=False)
    else:
        assert is_reversed(model_coding, cohort_coding, confirmed=False) is expected


def test_the_models_outcome_and_labels_are_the_default(model, new_patients):
    graded = replace(model, outcome="BOR", positive="CR, PR", negative="PD")
    table = new_patients.assign(BOR=["CR", "PD", "PR", "PD"] * 30, response=["R", "R", "NR"] * 40)
    expected = flowps.validate(model, new_patients).summary
    pd.testing.assert_frame_equal(flowps.validate(graded, table).summary, expected)


def test_repeated_patients_do_not_narrow_the_intervals(model):
    single_table = make_synthetic_table(90, effect=0.5, seed=1)
    tripled_table = (
        pd.concat([single_table] * 3)
        .rename_axis("patient")
        .reset_index()
        .rename(index="s{}".format)
    )
    tripled_table.iloc[:, 2:] += np.random.default_rng(0).normal(0, 1e-4, (270, 60))
    single, copied = (
        get_measures(flowps.validate(model, table)) for table in (single_table, tripled_table)
    )
    ratios = (copied["high"] - copied["low"]) / (single["high"] - single["low"])
    assert ratios.drop("brier_of_prevalence").between(0.8, 1.25).all()


def test_the_auc_is_stratified_by_site(model):
    table, second = make_synthetic_table(200, effect=0, seed=1), np.arange(200) >= 100
    table["response"] = np.where((np.arange(200) % 5 == 0) != second, "R", "NR")
    table.iloc[second, 1:9] += 1
    assert not flowps.validate(model, table).better_than_chance  # the row order reveals the batch
    assert flowps.validate(model, table, biological="row order").better_than_chance
    result = flowps.validate(model, table.assign(site=np.where(second, "a", "b")))
    assert not result.better_than_chance
    within = [
        metrics.roc_auc_score(part["outcome"], part["score"])
        for _, part in result.predictions.groupby("site")
    ]
    assert get_measures(result).at["auc", "value"] == pytest.approx(np.mean(within))
    assert get_measures(result).at["calibration_slope", "low"] < 0


def test_training_patients_are_flagged_and_excluded(model, new_patients):
    training = make_synthetic_table(80, effect=1.0)
    mixed = flowps.validate(model, pd.concat([training[:30], new_patients]))
    assert mixed.predictions["seen"].tolist() == [True] * 30 + [False] * 120
    pd.testing.assert_frame_equal(mixed.summary, flowps.validate(model, new_patients).summary)
    again = flowps.validate(model, training)
    assert not again.better_than_chance
    assert again.verdict[0].startswith("Optimistic")
    assert again.summary["optimistic"].all()


def test_the_preselection_flag_is_propagated(tmp_path, monkeypatch, new_patients):
    monkeypatch.setattr("flowps.cohorts.Cohort.known_preselected", True)
    flowps.fit(make_synthetic_table(effect=1.5), jobs=1).save(tmp_path / "model.json")
    model = flowps.Model.load(tmp_path / "model.json")
    assert model.predict(new_patients)["warning"].str.contains("preselected").all()
    assert model.weights()["optimistic"].all()
    result = flowps.validate(model, new_patients)
    assert result.predictions["optimistic"].all() and not result.better_than_chance
    monkeypatch.undo()
    assert "itself optimistic" in flowps.validate(model, new_patients).verdict[1]


def test_another_platform_is_validated_through_a_reference(model, new_patients):
    rescaled = new_patients.assign(**(new_patients.drop(columns="response") * 2 - 9))
    with pytest.raises(InputError, match="--reference"):
        flowps.validate(model, rescaled)
    result, expected = (
        flowps.validate(model, rescaled, reference=rescaled),
        flowps.validate(model, new_patients),
    )
    rows = ["auc", "brier", "sensitivity"]
    np.testing.assert_allclose(
        get_measures(result).loc[rows], get_measures(expected).loc[rows], atol=0.06
    )


def test_previous_gene_symbols_of_the_model_are_matched(model, new_patients):
    hgnc = pd.DataFrame({"symbol": [f"G{i}" for i in range(60)], "prev_symbol": ""})
    hgnc.insert(0, "hgnc_id", [f"HGNC:{i}" for i in range(60)])
    hgnc.loc[0, ["symbol", "prev_symbol"]] = "CXCL8", "G0"
    result = flowps.validate(model, new_patients.rename(columns={"G0": "CXCL8"}), gene_map=hgnc)
    pd.testing.assert_frame_equal(result.summary, flowps.validate(model, new_patients).summary)
