"""`flowps.evaluate` with survival endpoints, a treatment and subgroups."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import flowps
from flowps.errors import InputError
from flowps.gene_score import GeneScoreClassifier
from flowps.learners import get_learners
from flowps.protocols import Trial
from flowps.protocols.folds import make_splits
from flowps.study.analyses import HeldOutScores
from flowps.study.analyses.endpoint import Endpoint
from flowps.study.analyses.interaction import ArmComparison, list_treatment_caveats
from flowps.study.analyses.treatment import read_treatment
from flowps.study.dataset.named_signatures import NAMED_SIGNATURES
from flowps.study.dataset.signatures import read_signatures
from flowps.study.evaluation import Evaluation
from flowps.study.evaluation.benefit import compute_modified_outcomes, plan_benefit_scores
from flowps.study.evaluation.held_out import pool_folds
from flowps.study.outputs import ANALYSIS_TABLES
from flowps_book.survival.trials import SCENARIOS, Scenario, make_trial_cohort, simulate_interaction


@pytest.fixture(scope="module")
def trial_table():
    """160 patients with a very strong marker of benefit, and only numeric clinical columns."""
    scenario = Scenario(prognosis=-1, benefit=4)
    response, survival = (make_trial_cohort(scenario, kind, 0) for kind in ("response", "survival"))
    return (
        response.expression.iloc[:, :30]
        .add_prefix("G")
        .assign(
            response=response.y,
            a=(response.samples["arm"] == "experimental").astype(int),
            t=survival.times,
            d=survival.y,
            z=np.arange(400) % 2,
        )
        .rename(index="patient {}".format)[:160]
    )


@pytest.fixture(scope="module")
def evaluation(trial_table):
    options = {"survival": "t,d", "treatment": "a=1", "subgroups": "z", "signatures": "s=G0,G1"}
    return flowps.evaluate(trial_table, m=[0], k=[160], jobs=1, **options)


def test_every_learner_finds_a_strong_marker_of_benefit(evaluation):
    table = evaluation.interaction
    assert table["learner"].tolist() == ["gene-score", "bnb", "s"] * 2
    assert table["predictive"].all()
    assert np.sign(table["estimate"]).tolist() == [1] * 3 + [-1] * 3
    effects = evaluation.treatment_effects.query("endpoint == 'response'")
    assert ((effects["effect"] > 1) == (effects["group"] == "high")).all()
    assert any("gene-score learned is predictive" in text for text in evaluation.verdict)
    assert any("Only randomised arms" in text for text in evaluation.caveats)


def test_the_named_columns_are_not_genes(evaluation):
    assert evaluation.settings["genes"] == 30


def test_subgroup_rates_average_to_the_overall_rates(evaluation):
    rows = evaluation.subgroups.query("learner == 'gene-score'")
    overall = evaluation.rates.query("learner == 'gene-score' & method == 'flowps' & equal_classes")
    sensitivity = np.average(rows["sensitivity"], weights=rows["positives"])
    assert sensitivity == pytest.approx(overall["SN"].item())


def test_the_tables_are_stored_and_replaced(evaluation, tmp_path):
    evaluation.write(tmp_path, report=False)
    stored = Evaluation.read(tmp_path)
    for name in ANALYSIS_TABLES:
        assert len(getattr(evaluation, name))
        pd.testing.assert_frame_equal(getattr(stored, name), getattr(evaluation, name))
    assert {"survival", "interaction", "subgroups"} <= {path.stem for path in tmp_path.iterdir()}
    replace(evaluation, survival=pd.DataFrame()).write(tmp_path, report=False, overwrite=True)
    assert not (tmp_path / "survival.csv").exists()


def test_a_survival_outcome_is_its_own_endpoint(trial_table):
    options = {"treatment": "a=1", "survival": "t,d", "drop": ["response", "z"]}
    evaluation = flowps.evaluate(
        trial_table, time="t", event="d", learners=["gene-score", "ridge-all"], jobs=1, **options
    )
    assert evaluation.interaction["predictive"].tolist() == [True, True]
    assert evaluation.survival["endpoint"].tolist() == ["t", "t"]
    assert (
        evaluation.survival["c_index"][0] == evaluation.summary.query("primary")["c_index"].item()
    )


def test_pooled_tables_need_two_trials(trial_table):
    with pytest.raises(InputError, match="Evaluate that table alone"):
        flowps.evaluate([trial_table[:80], trial_table[80:].assign(a=1)], treatment="a=1")


def test_arms_that_were_processed_in_separate_batches_are_compared():
    cohort, _, _ = read_trial(Scenario(prognosis=-1, benefit=4), "response")
    samples = cohort.samples.assign(batch=cohort.samples["arm"] + np.resize(["1", "2"], 400))
    endpoint = Endpoint.from_cohort(replace(cohort, samples=samples, site_column="batch"), "y")
    treatment = read_treatment("arm=experimental", samples, None, [endpoint], [])
    scores = HeldOutScores.from_fixed(cohort.X[:, :20].mean(axis=1))
    assert ArmComparison(treatment, endpoint, "marker", scores).test_interaction()["predictive"]
    assert list(list_treatment_caveats(treatment, endpoint))[-1].kind == "arms_in_batches"


def read_trial(scenario, outcome_kind):
    cohort = make_trial_cohort(scenario, outcome_kind, seed=0)
    endpoint = Endpoint.from_cohort(cohort, outcome_kind)
    return (
        cohort,
        endpoint,
        read_treatment("arm=experimental", cohort.samples, None, [endpoint], []),
    )


@pytest.mark.parametrize("learner", ["gene-score", "bnb"])
def test_a_score_of_benefit_ignores_its_own_folds_outcomes(learner):
    cohort, endpoint, treatment = read_trial(SCENARIOS["strong benefit"], "response")
    splits = make_splits(cohort.y[:80], None, 2, 1, 0)[:1]
    is_test = np.isin(endpoint.rows, splits[0][1])
    folds = []
    for y in (cohort.y, np.where(is_test, 1 - cohort.y, cohort.y)):
        trial, changed = Trial(cohort.X[:, :30], y), replace(endpoint, y=y)
        [job], _ = plan_benefit_scores(trial, get_learners([learner]), splits, treatment, changed)
        folds.append(job()[learner])
    assert folds[0]["score"].std() > 0
    pd.testing.assert_frame_equal(*folds)


@pytest.mark.parametrize("outcome_kind", ["response", "survival"])
def test_a_prognostic_marker_is_not_a_marker_of_benefit(outcome_kind):
    scenario = "strongly prognostic, effective treatment, 3:1 arms"
    cohort, endpoint, treatment = read_trial(SCENARIOS[scenario], outcome_kind)
    marker = cohort.X[:, :20].mean(axis=1)
    assert abs(np.corrcoef(marker, endpoint.compute_residuals(endpoint.sites))[0, 1]) > 0.4
    assert abs(np.corrcoef(marker, compute_modified_outcomes(treatment, endpoint))[0, 1]) < 0.12
    assert not simulate_interaction(scenario, outcome_kind, seed=0)["predictive"]


def test_fold_offsets_do_not_reach_the_pooled_scores():
    table = pd.DataFrame({"fold": [0, 1] * 4, "row": range(8), "score": np.arange(8.0) ** 2})
    shifted = table.assign(score=table["score"] + 100 * table["fold"])
    first, second = (pool_folds(rows.assign(cutoff=np.nan)) for rows in (table, shifted))
    np.testing.assert_allclose(first.values, second.values)
    assert first.is_high is None


def test_the_variance_factor_calibrates_cross_validated_scores():
    rng = np.random.default_rng(0)
    X, Y = rng.normal(size=(100, 200)), rng.integers(2, size=(100, 600))
    scores = np.zeros(Y.shape)
    for train, test in make_splits(np.arange(100) % 2, None, 5, 3, 0):
        values = GeneScoreClassifier().scores_for_outcomes(X[train], Y[train], X[test])
        scores[test] += (values - values.mean(axis=0)) / values.std(axis=0)
    naive_z = 10 * pd.DataFrame(scores).corrwith(pd.DataFrame(Y))
    rows = np.arange(100)
    outcome = Endpoint("y", False, rows, Y[:, 0], None, rows, rows, 0 * rows)
    pooled = pool_folds(pd.DataFrame({"fold": 0, "row": rows, "score": scores[:, 0], "cutoff": 0}))
    assert (naive_z.abs() > 1.96).mean() > 0.15
    assert (naive_z.abs() > 1.96 * pooled.compute_inflation(outcome, outcome) ** 0.5).mean() < 0.065


def test_established_signatures_are_read_by_name():
    signatures = read_signatures([*NAMED_SIGNATURES, "-Interferon gamma"], taken=[])
    assert [len(genes) for genes in signatures.values()] == [6, 2, 11, 6]
    assert signatures["low interferon-gamma"][0] == "-IFNG"
