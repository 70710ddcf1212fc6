"""The analyses of fixed scores, against the stored outputs of R; see r_survival/generate.R."""

from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy.special import ndtri

from flowps.cohorts import Cohort
from flowps.errors import InputError
from flowps.metrics import Z_95, compute_auc, compute_auc_interval
from flowps.study.analyses import AnalysisOptions, HeldOutScores, read_design, run_analyses
from flowps.study.analyses.sample_size import describe_sample_size, estimate_sample_size
from flowps.study.analyses.subgroups import compute_heterogeneity_p

DIRECTORY = Path(__file__).parents[2] / "r_survival"
SAMPLES = pd.read_csv(DIRECTORY / "cohort.csv")
COEFFICIENTS = pd.read_csv(DIRECTORY / "coefficients.csv", index_col=["model", "term"])
ENDPOINT = "tied_time,event"


def make_cohort(samples, site_column="site"):
    return Cohort(
        "trial", samples[["score"]], samples["response"], samples, "table", site_column=site_column
    )


def analyse_samples(samples=SAMPLES, survival=None, treatment=None, subgroups=None, covariates=()):
    cohort = make_cohort(samples)
    reading = SimpleNamespace(time=None, outcome="response", cohort=cohort)
    options = AnalysisOptions.parse(survival, treatment, subgroups)
    design = read_design(options, cohort, reading, samples[list(covariates)], [])
    scores = HeldOutScores.from_fixed(samples["score"], samples["score"] > 0)
    return run_analyses(design, {"model": scores})


@pytest.fixture(scope="module")
def tables():
    return analyse_samples(survival=ENDPOINT, treatment="arm=1", covariates=["age"]).tables


def assert_ratio_matches(ratio, high, key):
    actual = np.log(ratio), np.log(high / ratio) / Z_95
    assert actual == pytest.approx(tuple(COEFFICIENTS.loc[key]), rel=1e-5)


def test_survival_table_matches_r(tables):
    [row] = tables["survival"].itertuples()
    assert_ratio_matches(row.hazard_ratio, row.high, ("per_sd", "z"))
    assert_ratio_matches(row.adjusted_hazard_ratio, row.adjusted_high, ("per_sd_adjusted", "z"))
    statistics = pd.read_csv(DIRECTORY / "statistics.csv", index_col="name")["value"]
    # The score predicts a good outcome, so a low score is a high risk.
    assert row.c_index == pytest.approx(1 - statistics["c_index"])
    assert ndtri(row.log_rank_p / 2) ** 2 == pytest.approx(statistics["log_rank_stratified"])
    sizes = tables["kaplan_meier"].groupby("group")["at_risk"].first()
    assert sizes.to_dict() == {"high": sum(SAMPLES["score"] > 0), "low": sum(SAMPLES["score"] <= 0)}


def test_interactions_match_r(tables):
    response, survival = tables["interaction"].itertuples()
    for row, model in ((response, "logistic"), (survival, "interaction")):
        estimate, standard_error = COEFFICIENTS.loc[model, "z:arm"]
        assert row.estimate == pytest.approx(estimate, rel=1e-5)
        assert row.control_estimate == pytest.approx(COEFFICIENTS.at[(model, "z"), "estimate"])
        # The sandwich estimate may be the larger.
        assert 1 - 1e-5 < (row.high - row.estimate) / Z_95 / standard_error < 1.15
        assert row.predictive
    effect = tables["treatment_effects"].set_index(["endpoint", "group"]).loc["tied_time", "high"]
    assert_ratio_matches(effect["effect"], effect["high"], ("effect_in_high", "arm"))


def test_repeated_samples_add_no_precision_or_patients(tables):
    repeated = pd.concat([SAMPLES.assign(patient_id=SAMPLES.index)] * 3, ignore_index=True)
    once, thrice = tables, analyse_samples(repeated, survival=ENDPOINT).tables
    widths = [np.log(t["survival"].eval("high / low")).item() for t in (once, thrice)]
    assert widths[1] > 0.9 * widths[0]
    pd.testing.assert_frame_equal(thrice["kaplan_meier"], once["kaplan_meier"])


@pytest.mark.parametrize(
    ("arms", "treatment", "message"),
    [
        (["A"], "arm=A", "only one arm"),
        (["A", None], "arm=A", "only one arm"),
        (["A", "B"], "arm=C", "no arm 'C'. Its arms are: 'A', 'B'"),
        (["A"] * 3 + ["B"] * 117, "arm=A", "'A' of 'arm' is too small: 3 patients"),
        (["A"] * 3 + ["B"] * 117, "arm=B", "'A' of 'arm' is too small: 3 patients"),
        (["A", "B"], "arm", "COLUMN=ARM"),
        (["A", "B"], "drug=A", "no column 'drug'"),
        (["A", "B"], "site=1", "confounded with the site"),
    ],
)
def test_unusable_arms_are_rejected(arms, treatment, message):
    with pytest.raises(InputError, match=message):
        analyse_samples(SAMPLES.assign(arm=np.resize(arms, len(SAMPLES))), treatment=treatment)


def test_missing_arms_and_sites_with_one_arm_are_excluded():
    arms = SAMPLES["arm"].map({1: "Drug A", 0: "none"}).mask(SAMPLES.index < 10, "unknown")
    samples = SAMPLES.assign(arm=arms.mask(SAMPLES["site"] == 3, "drug a"))
    kept = SAMPLES[10:].query("site != 3")
    actual = analyse_samples(samples, treatment="ARM = drug A").tables["interaction"]
    expected = analyse_samples(kept, treatment="arm=1.0").tables["interaction"]
    pd.testing.assert_frame_equal(actual, expected)


def test_an_arm_without_responders_has_no_estimate():
    samples = SAMPLES.assign(response=SAMPLES["response"] * SAMPLES["arm"])
    analyses = analyse_samples(samples, treatment="arm=1")
    assert not analyses.tables["interaction"]["predictive"].any()
    assert "cannot be estimated" in analyses.verdict[0]


def test_subgroups_have_their_own_accuracy_and_a_test():
    samples = SAMPLES.assign(site=1, arm=SAMPLES["arm"].astype(float))
    analyses = analyse_samples(samples, covariates=["arm"])
    table = analyses.tables["subgroups"].set_index("value")
    for arm, members in SAMPLES.groupby("arm"):
        row, is_called = table.loc[str(arm)], members["score"] > 0
        assert row["auc"] == pytest.approx(compute_auc(members["response"], members["score"]))
        assert row["sensitivity"] == pytest.approx(is_called[members["response"] == 1].mean())
        assert row["specificity"] == pytest.approx(1 - is_called[members["response"] == 0].mean())
    assert analyses.verdict[0].startswith("The AUC differs by 'arm'")


def test_small_one_class_missing_and_many_valued_subgroups():
    kinds = np.where(SAMPLES["response"], "positive", "negative").astype(object)
    kinds[:3], kinds[3:9] = "rare", None
    hospitals = [f"H{index % 4 if index < 100 else index}" for index in SAMPLES.index]
    samples = SAMPLES.assign(kind=kinds, hospital=hospitals, site=1)
    table = analyse_samples(samples, subgroups=["kind", "age,hospital"]).tables["subgroups"]
    median = SAMPLES["age"].median()
    assert table.groupby("column")["value"].agg(list).to_dict() == {
        "kind": ["negative", "positive", "rare", "(missing)"],
        "age": [f"≤ {median:g}", f"> {median:g}"],
        "hospital": ["H0", "H1", "H2", "H3", "(other)"],
    }
    assert (table.groupby("column")["patients"].sum() == len(SAMPLES)).all()
    is_defined = table[["auc", "sensitivity", "specificity"]].notna()[:3].to_numpy()
    assert is_defined.tolist() == [[False, False, True], [False, True, False], [False] * 3]


@pytest.mark.parametrize("values", ["same", [f"id {index}" for index in SAMPLES.index]])
def test_a_column_that_divides_no_patients_is_rejected(values):
    with pytest.raises(InputError, match="does not divide"):
        analyse_samples(SAMPLES.assign(kind=values), subgroups="kind")


def test_heterogeneity_needs_two_defined_intervals():
    assert np.isnan(compute_heterogeneity_p([(0.6, 0.5, 0.7), (np.nan,) * 3]))
    assert compute_heterogeneity_p([(1, 0.6, 1), (1, 0.8, 1)]) == 1


def test_an_endpoint_may_be_a_pair_of_names():
    for survival in ("t,e", ["t,e"], ("t", "e"), [("t", "e")]):
        assert AnalysisOptions.parse(survival, None, None).columns == ["t", "e"]


def test_a_study_of_the_estimated_size_has_80_percent_power():
    patient_count, rng = estimate_sample_size(0.7, np.array([0.7, 0.3])), np.random.default_rng(0)
    y = (np.arange(patient_count) < 0.3 * patient_count).astype(int)
    scores = rng.normal(size=(300, patient_count)) + y * np.sqrt(2) * ndtri(0.7)
    assert 0.78 < np.mean([compute_auc_interval(y, row)[1] > 0.5 for row in scores]) < 0.9


def test_the_sample_size_is_stated_only_above_chance():
    cohort = make_cohort(SAMPLES)
    assert not describe_sample_size((0.5, 0.4, 0.6), cohort)
    assert "over 10,000 patients" in describe_sample_size((0.51, 0.4, 0.6), cohort)[0]
    assert "; if it is 0.60, about" in describe_sample_size((0.7, 0.6, 0.8), cohort)[0]
