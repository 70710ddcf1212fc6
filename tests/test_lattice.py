import numpy as np
import pytest
from helpers import compute_reference_lattice, draw_degenerate_cohort, make_synthetic_data
from hypothesis import given
from hypothesis import strategies as st
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
from sklearn.linear_model import Ridge
from sklearn.metrics import roc_auc_score
from sklearn.naive_bayes import BernoulliNB
from sklearn.neural_network import MLPClassifier

from flowps import loo_lattice
from flowps._engine.neighbours import make_sorter
from flowps._engine.ranking import Ranking
from flowps.accountable import average_cells, select_accountable_cells, select_shared_cells
from flowps.grid import Grid, find_largest_m
from flowps.lattice import score_windows


@pytest.mark.parametrize("estimator", [BernoulliNB(), Ridge()], ids=repr)
@given(draw_degenerate_cohort())
def test_lattice_matches_the_reference_loop(estimator, cohort):
    grid = [2, 0, 5], [6, 1, 20]
    expected = compute_reference_lattice(*cohort, estimator, *grid)
    np.testing.assert_allclose(loo_lattice(*cohort, estimator, *grid), expected, atol=1e-9)


@given(st.lists(st.floats(allow_nan=False) | st.sampled_from([0.0, 1.0]), min_size=1, max_size=60))
def test_the_sort_is_stable_for_any_distances(values):
    sort_rows, query, genes = make_sorter("euclidean"), np.zeros(1), np.array([0])
    order = sort_rows(np.array([values]), np.ones(len(values), bool), query, genes)
    assert order.tolist() == np.argsort([x * x for x in values], kind="stable").tolist()


def test_rows_may_be_a_strided_slice_or_indices():
    arguments = *make_synthetic_data(), BernoulliNB(), [2], [20]
    expected = score_windows(*arguments).get_cells()[:, :, :9:4]
    for rows in (slice(0, 9, 4), np.array([0, 4, 8])):
        np.testing.assert_array_equal(score_windows(*arguments, rows=rows).get_cells(), expected)


def test_a_large_cohort_with_tied_distances():
    X, y = make_synthetic_data(450, 3)
    X = X.round()
    result = loo_lattice(X, y, BernoulliNB(), [40], [50])
    np.testing.assert_allclose(
        result, compute_reference_lattice(X, y, BernoulliNB(), [40], [50]), atol=1e-9
    )


@pytest.mark.parametrize(
    "estimator", [RandomForestClassifier(5), MLPClassifier(8), ExtraTreesClassifier(2)], ids=repr
)
def test_results_depend_on_the_seed_and_not_on_the_cores(estimator):
    X, y = make_synthetic_data(24)
    one, two, other = (
        loo_lattice(X, y, estimator, [0, 3], [15], n_jobs=n_jobs, random_state=seed)
        for n_jobs, seed in [(None, 0), (2, 0), (None, 1)]
    )
    np.testing.assert_array_equal(one, two)
    assert not np.array_equal(one, other, equal_nan=True)


def test_a_patients_samples_are_left_out_together():
    X, y = make_synthetic_data(30)
    groups = np.arange(30) // 3
    grouped = score_windows(X, y, BernoulliNB(), [2], [12], groups=groups).get_cells()
    without = score_windows(X[3:], y[3:], BernoulliNB(), [2], [12], queries=X[:3]).get_cells()
    np.testing.assert_array_equal(grouped[..., :3], without)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"y": np.arange(60) % 3}, "0 and 1"),
        ({"m_values": [-1]}, "m_values"),
        ({"k_values": [2.5]}, "k_values"),
        ({"k_values": []}, "k_values"),
        ({"scores": "vote"}, "scores"),
        ({"engine": "fast"}, "engine"),
        ({"X": np.full((60, 2), np.nan)}, "NaN"),
    ],
)
def test_invalid_arguments_are_rejected(change, message):
    X, y = make_synthetic_data()
    arguments = {"X": X, "y": y, "estimator": BernoulliNB(), "m_values": [0], "k_values": [9]}
    with pytest.raises(ValueError, match=message):
        loo_lattice(**arguments | change)


@given(draw_degenerate_cohort())
def test_one_ranking_gives_every_leave_one_out_auc(cohort):
    X, y = cohort
    wins = Ranking(X.T).count_leave_one_out_wins(y)
    for i in range(len(y)):
        other_outcomes = np.delete(y, i)
        if pairs := np.bincount(other_outcomes, minlength=2).prod():
            expected = [roc_auc_score(other_outcomes, np.delete(gene, i)) for gene in X.T]
            np.testing.assert_allclose(wins[:, i] / (2 * pairs), expected)


def test_accountable_cutoff_is_strict_and_includes_the_best_cell():
    aucs = np.array([[1.0, 0.9, 0.91]])
    assert select_accountable_cells(aucs, 0.9).tolist() == [[True, False, True]]
    assert select_accountable_cells(aucs, 1.0).tolist() == [[True, False, False]]


@pytest.mark.parametrize("groups", [None, np.arange(40) // 2])
def test_accountable_cells_are_independent_of_the_patients_own_column(groups):
    y, rng = np.arange(40) % 2, np.random.default_rng(0)
    cells, columns = rng.random((5, 6, 40)), slice(1 if groups is None else 2)
    before = select_shared_cells(cells, np.zeros(40), y, 0.9, groups)
    cells[..., columns] = rng.random(cells[..., columns].shape)
    after = select_shared_cells(cells, np.zeros(40), y, 0.9, groups)
    np.testing.assert_array_equal(before[..., columns], after[..., columns])
    assert (before != after).any()


def test_a_query_with_no_usable_cell_gets_the_plain_score():
    cells = np.array([[[0.2, np.nan]], [[np.nan, np.nan]], [[0.4, 0.9]]])
    accountable = np.array([True, True, False]).reshape(3, 1, 1)
    score, no_gene = average_cells(cells, accountable, np.array([0.7, 0.6]))
    assert score.tolist() == [0.2, 0.6]
    assert no_gene.tolist() == [False, True]


def test_one_outlier_does_not_disable_trimming():
    X, y = make_synthetic_data(50)
    X[0] = 100
    m = find_largest_m(X)
    has_gene = ~np.isnan(loo_lattice(X, y, BernoulliNB(), [m, m + 1], [49])[:, 0])
    assert has_gene[0].mean() >= 0.9 > has_gene[1].mean()


@pytest.mark.parametrize(("n", "first_k"), [(40, 20), (41, 32)])
def test_the_published_grid(n, first_k):
    m_values, k_values = Grid(None, None, 1).compute_values(make_synthetic_data(n)[0], left_out=1)
    assert list(m_values) == list(range(1, m_values[-1] + 1))
    assert list(k_values) == list(range(first_k, n))
