"""False claims: the verdicts are those of `flowps.evaluate`, and the record recomputes."""

import numpy as np
import pytest
from chapters.tools import load_definitions

import flowps
from flowps_book.false_claims import generators, verdicts


@pytest.fixture(scope="module")
def chapter():
    return load_definitions("13_false_claims", "hidden")


def test_the_live_run_is_the_start_of_the_record(chapter):
    keys = ["cause", "expression", "learner", "run"]
    merged = chapter["live"].table.merge(chapter["nulls"].table, on=keys)
    assert len(merged) == len(chapter["causes"])
    assert merged["claim_x"].equals(merged["claim_y"])
    for column in ("auc", "low", "high"):
        np.testing.assert_allclose(merged[f"{column}_x"], merged[f"{column}_y"], atol=0.005)
    assert not any(chapter[name].edited for name in ("nulls", "planted", "hidden"))


def test_a_planted_signal_is_recomputed(chapter):
    name, signal = next(iter(chapter["signals"].items()))
    recomputed = verdicts.run_planted_cohorts(signal, 30, None, range(1), seed=0)
    runs = chapter["planted"].table.set_index(["signal", "patients", "expression", "run"])
    stored, columns = runs[runs.index == (name, 30, "synthetic", 0)], ["auc", "true_auc"]
    np.testing.assert_allclose(recomputed[columns], stored[columns], atol=0.005)


@pytest.mark.parametrize("shift", [0, 2])
def test_compute_verdict_agrees_with_evaluate(shift):
    table = generators.simulate_batches(np.random.default_rng(0), None, (0.2, 0.8), ["study"])
    table.iloc[:, :20] += shift * table[["response"]].to_numpy()
    verdict = verdicts.compute_verdict(table, "gene-score")
    evaluation = flowps.evaluate(table, learners=["gene-score"], jobs=1)
    primary = evaluation.summary.query("primary")[["auc", "auc_low", "auc_high"]]
    assert [verdict["auc"], verdict["low"], verdict["high"]] == primary.iloc[0].tolist()
    assert verdict["claim"] == evaluation.better_than_chance == bool(shift)
