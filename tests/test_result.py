from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from helpers import make_synthetic_data
from sklearn.linear_model import RidgeClassifier

from flowps import GeneScoreClassifier
from flowps.metrics import BALANCES, compute_rates
from flowps.protocols import DESCRIBED, NESTED, AllGenes, Trial
from flowps.result import Result

LEARNERS = {"gene-score": GeneScoreClassifier()}


def make_result(y, scores, **fields):
    rows = np.arange(len(y))
    table = pd.DataFrame({"fold": rows % 5, "row": rows, "outcome": y, "plain": scores})
    return Result(table, pd.DataFrame(), [], **fields).assign_thresholds("same")


def test_site_differences_do_not_inflate_rates():
    rng = np.random.default_rng(0)
    sites = np.arange(200) // 100
    y = (rng.random(200) < np.where(sites, 0.8, 0.2)).astype(int)
    X = rng.normal(size=(200, 50)) + 3 * sites[:, None]
    trial = Trial(X, y, sites=sites)
    rates = trial.run({"ridge": AllGenes(RidgeClassifier(1e5))})["ridge"].rates()
    assert (rates["SN"] + rates["SP"]).max() < 1.15


def test_detailed_rates_extend_the_default_table():
    result = Trial(*make_synthetic_data(45, 30, positive_interval=3)).run(LEARNERS)["gene-score"]
    rates, detailed = result.rates(), result.rates(detailed=True)
    assert list(rates) == ["method", "B", "SN", "SP"]
    assert rates["B"].tolist() == [*BALANCES, *BALANCES]
    assert detailed.query("not equal_classes")[list(rates)].reset_index(drop=True).equals(rates)
    assert detailed.query("equal_classes")["B"].tolist() == [0.5, 0.5]
    for name in ("SN", "SP"):
        assert detailed[name].between(detailed[f"{name}_low"], detailed[f"{name}_high"]).all()


def test_integer_censoring_weights_equal_repeated_rows():
    rng = np.random.default_rng(0)
    y, sites, weights = rng.integers(2, size=80), rng.integers(3, size=80), rng.integers(1, 4, 80)
    weighted = make_result(y, y + rng.normal(size=80), sites=sites, weights=weights.astype(float))
    repeated_scores = weighted.scores.loc[np.repeat(np.arange(80), weights)]
    repeated = replace(weighted, scores=repeated_scores, weights=None)
    expected = repeated.assign_thresholds("same").rates(detailed=True)
    pd.testing.assert_frame_equal(weighted.rates(detailed=True), expected)


def test_samples_without_a_call_are_excluded_from_rates():
    y, calls = np.array([0, 0, 0, 1, 1, 1]), np.array([0, 1, np.nan, 1, 1, np.nan])
    assert compute_rates(y, calls) == compute_rates(y[[0, 1, 3, 4]], calls[[0, 1, 3, 4]])
    assert np.isnan(compute_rates(y, np.full(6, np.nan), sites=y)).all()


def test_invalid_threshold_rules_are_rejected():
    with pytest.raises(ValueError, match="tau must be one of"):
        replace(NESTED, tau="outer")
    with pytest.raises(ValueError, match="leave-one-out"):
        replace(DESCRIBED, tau="inner")


@pytest.mark.parametrize("times", [None, np.arange(40.0)])
def test_the_interval_counts_only_the_pairs_that_share_a_fold(times):
    rows = np.arange(40)
    # Of 20 sites with one pair each, only the first three have both samples in one fold.
    folds = np.where(rows < 6, rows // 2, rows % 5)
    y = 1 - rows % 2
    scores = pd.DataFrame({"row": rows, "fold": folds, "outcome": y, "plain": y})
    result = Result(scores, pd.DataFrame(), [], sites=rows // 2, times=times)
    estimate, low, _ = result.interval("plain")
    assert low < 0.5 < estimate == 1
