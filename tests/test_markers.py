import numpy as np
import pytest
from helpers import draw_degenerate_cohort, make_synthetic_data
from hypothesis import given
from scipy.stats import mannwhitneyu

from flowps import CoreMarkers
from flowps.protocols import Trial
from flowps.protocols.training import fill_missing


def test_core_markers_rank_highest_in_every_fold():
    X, y = make_synthetic_data(41, 150)
    aucs = []
    for rows in ~np.eye(len(y), dtype=bool):
        positives, negatives = X[rows & (y == 1), :70], X[rows & (y == 0), :70]
        aucs.append(mannwhitneyu(positives, negatives).statistic / len(positives) / len(negatives))
    strengths = np.abs(np.array(aucs) - 0.5).round(10)
    ordered = -np.sort(-strengths, axis=1)
    lower_bound = (strengths > ordered[:, [20]]).all(axis=0)
    upper_bound = (strengths >= ordered[:, [19]]).all(axis=0)
    result = CoreMarkers(20).fit(X[:, :70], y).get_support()
    assert lower_bound.sum() > 5
    assert (lower_bound <= result).all()
    assert (result <= upper_bound).all()


@given(draw_degenerate_cohort())
def test_column_order_does_not_change_the_markers(cohort):
    X, y = cohort
    X = np.column_stack([X, np.random.default_rng(0).integers(0, 3, (len(y), 25))])
    forward, backward = (CoreMarkers(3).fit_transform(M, y) for M in (X, X[:, ::-1]))
    assert forward.shape[1] == 5
    assert sorted(map(tuple, forward.T)) == sorted(map(tuple, backward.T))


@pytest.mark.parametrize("seed", range(5))
def test_candidate_filter_preserves_the_markers_of_the_fold(seed):
    X, y = make_synthetic_data(50, 800, effect=0.3, seed=seed, positive_interval=3)
    X = X.round(1)
    X[np.random.default_rng(seed).random(X.shape) < 0.005] = np.nan
    rows = np.arange(9, 50)
    expected = CoreMarkers().fit(fill_missing(X[rows])[0], y[rows]).get_support(indices=True)
    np.testing.assert_array_equal(Trial(X, y).select_markers(rows), expected)


def test_constant_genes_are_not_selected():
    X, y = make_synthetic_data(n_genes=6)
    X[:, 2] = 1
    assert CoreMarkers().fit(X, y).get_support(indices=True).tolist() == [0, 1, 3, 4, 5]
