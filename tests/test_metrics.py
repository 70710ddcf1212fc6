import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import draw_degenerate_cohort, make_synthetic_data
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import norm, sem
from sklearn.metrics import roc_auc_score
from statsmodels.stats.proportion import proportion_confint

from flowps import metrics


@given(draw_degenerate_cohort())
def test_auc_matches_scikit_learn(cohort):
    X, y = cohort
    assert metrics.compute_auc(y, X[:, 0]) == pytest.approx(roc_auc_score(y, X[:, 0]))


@given(draw_degenerate_cohort())
def test_interval_contains_the_auc_and_has_a_minimum_width(cohort):
    estimate, low, high = metrics.compute_auc_interval(cohort[1], cohort[0][:, 0])
    assert 0 <= low <= estimate <= high <= 1
    assert high - low > 0.15


def test_stratified_auc_weights_sites_by_pair_count():
    X, y = make_synthetic_data(positive_interval=3)
    sites = (np.arange(60) > 20).astype(int)
    aucs = [roc_auc_score(y[sites == s], X[sites == s, 0]) for s in (0, 1)]
    pairs = [np.bincount(y[sites == s]).prod() for s in (0, 1)]
    assert metrics.compute_auc(y, X[:, 0], sites) == pytest.approx(np.average(aucs, weights=pairs))


def test_copies_of_each_patient_do_not_narrow_the_interval():
    X, y = make_synthetic_data(40)
    groups = np.repeat(np.arange(40), 3)
    copied = metrics.compute_auc_interval(y[groups], X[groups, 0], groups)
    assert copied == pytest.approx(metrics.compute_auc_interval(y, X[:, 0]))


def test_the_jackknife_leaves_out_whole_patients():
    X, y = make_synthetic_data(30)
    groups, sites = np.arange(30) // 3, np.arange(30) // 15
    left_out_aucs = np.array(
        [
            metrics.compute_auc(y[groups != g], X[groups != g, 0], sites[groups != g])
            for g in range(10)
        ]
    )
    result = metrics.compute_jackknife_aucs(y, X[:, 0], groups, sites)
    assert result.std() == pytest.approx(9 * left_out_aucs.std())


@pytest.mark.parametrize(("n0", "n1", "shift"), [(5, 5, 2.0), (40, 6, 1.0), (60, 60, 0.5)])
def test_intervals_cover_the_true_auc(n0, n1, shift):
    rng, y = np.random.default_rng(0), np.repeat([0, 1], [n0, n1])
    result = np.array([metrics.compute_auc_interval(y, rng.normal(shift * y)) for _ in range(300)])
    true_auc = norm.cdf(shift / np.sqrt(2))
    assert ((result[:, 1] <= true_auc) & (true_auc <= result[:, 2])).mean() >= 0.93


def test_a_rate_has_wilsons_interval_over_patients():
    hits = np.arange(25) < 19
    expected = 0.76, *proportion_confint(19, 25, method="wilson")
    assert metrics.compute_rate_interval(hits) == pytest.approx(expected)
    groups = np.repeat(np.arange(25), 3)
    assert metrics.compute_rate_interval(hits[groups], groups) == pytest.approx(expected)


def test_site_weights_equalise_class_proportions():
    sites, y = np.repeat([0, 1, 2], 10), np.r_[np.arange(10) < 2, np.arange(10) < 7, [1] * 10]
    weights = metrics.compute_site_weights(y, sites)
    for site in (0, 1):
        assert np.average(y[sites == site], weights=weights[sites == site]) == pytest.approx(
            y.mean()
        )
    assert not weights[sites == 2].any()


def test_the_default_threshold_maximises_sensitivity_plus_specificity():
    X, y = make_synthetic_data(90, positive_interval=6)

    def compute_youden_index(tau):
        return (X[y == 1, 0] > tau).mean() + (X[y == 0, 0] <= tau).mean()

    assert compute_youden_index(metrics.find_optimal_threshold(y, X[:, 0])) == pytest.approx(
        max(map(compute_youden_index, X[:, 0]))
    )


@given(draw_degenerate_cohort(), st.sampled_from(metrics.BALANCES))
def test_the_threshold_minimises_the_cost(cohort, balance):
    scores, y = cohort[0][:, 0], cohort[1]

    def compute_cost(tau):
        return balance * ((scores > tau) & (y == 0)).sum() + ((scores <= tau) & (y == 1)).sum()

    assert compute_cost(metrics.find_optimal_threshold(y, scores, balance)) == pytest.approx(
        min(map(compute_cost, range(-1, 5)))
    )


def test_threshold_ties_resolve_to_the_middle_candidate():
    assert metrics.find_optimal_threshold(np.array([0, 1, 0, 1, 0, 1]), np.arange(6.0)) == 2.5


def test_pseudo_values_average_to_the_auc():
    X, y = make_synthetic_data(positive_interval=3)
    assert metrics.compute_jackknife_aucs(y, X[:, 0]).mean() == pytest.approx(
        roc_auc_score(y, X[:, 0])
    )


@pytest.mark.parametrize("is_stratified", [False, True])
def test_c_index_with_tied_times_and_scores_matches_r(is_stratified):
    directory = Path(__file__).parent / "stored" / "concordance"
    cohort = pd.read_csv(directory / "cohort.csv")
    expected = pd.read_csv(directory / "concordance.csv").iloc[int(is_stratified)]
    y, scores, sites, times = (cohort[name].to_numpy() for name in ("event", "G1", "site", "time"))
    sites = sites if is_stratified else None
    assert metrics.compute_auc(y, scores, sites, times) == pytest.approx(expected["c_index"])
    pseudo_values = metrics.compute_jackknife_aucs(y, scores, None, sites, times)
    assert sem(pseudo_values) == pytest.approx(expected["standard_error"], rel=0.07)


def compute_pairwise_c_index(y, scores, sites, times):
    outlives = (times > times[:, None]) | ((times == times[:, None]) & (y == 0))
    is_comparable = (y[:, None] == 1) & outlives & (sites == sites[:, None])
    wins = (1 + np.sign(scores[:, None] - scores))[is_comparable] / 2
    return wins.mean() if len(wins) else np.nan


@given(st.integers(0, 10_000), st.sampled_from([1, 3, 50]))
def test_c_index_and_its_jackknife_equal_the_pairwise_definition(seed, time_count):
    limits = 2, 4, 2, time_count, 8
    *columns, groups = np.random.default_rng(seed).integers(limits, size=(30, 5)).T
    y, scores, sites, times = columns
    expected = compute_pairwise_c_index(*columns)
    assert metrics.compute_auc(*columns) == pytest.approx(expected)
    row_aucs = metrics.compute_row_aucs(y, np.array([scores, -scores]), sites, times)
    assert row_aucs == pytest.approx([expected, 1 - expected])
    left_out = np.array(
        [compute_pairwise_c_index(*np.array(columns)[:, groups != g]) for g in np.unique(groups)]
    )
    assert metrics.compute_jackknife_aucs(y, scores, groups, sites, times) == pytest.approx(
        expected + (len(left_out) - 1) * (left_out.mean() - left_out)
    )


def test_equivalent_sizes_give_the_null_variance_of_the_c_index():
    rng = np.random.default_rng(0)
    y, sites, times = rng.integers((2, 3, 10), size=(40, 3)).T
    [[size, _]] = metrics.compute_class_sizes(y, None, sites, times)
    null_values = metrics.compute_row_aucs(y, rng.normal(size=(2000, 40)), sites, times)
    assert null_values.var() == pytest.approx((2 * size + 1) / (12 * size**2), rel=0.08)
    rows = np.repeat(np.arange(40), 3)
    assert metrics.compute_class_sizes(y[rows], rows, sites[rows], times[rows]) == pytest.approx(
        size
    )


def test_c_index_interval_needs_no_matrix_of_pairs():
    rng = np.random.default_rng(0)
    y, (scores, times) = rng.integers(2, size=5000), rng.random((2, 5000))
    tracemalloc.start()
    metrics.compute_auc_interval(y, scores, times=times)
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak_bytes < 2_000_000
