from dataclasses import replace

import numpy as np
import pytest
from helpers import make_synthetic_data, make_synthetic_table
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.model_selection import LeaveOneOut, cross_val_predict, cross_val_score
from sklearn.pipeline import make_pipeline

from flowps import CoreMarkers, FloWPSClassifier
from flowps.grid import Grid
from flowps.learners import get_learners
from flowps.metrics import BALANCES, find_optimal_threshold
from flowps.protocols import DESCRIBED, NESTED, PUBLISHED, Trial
from flowps.protocols.controls import compute_permuted_aucs
from flowps.protocols.folds import make_splits, permute_by_patient

BNB = get_learners(["bnb"])


def test_nested_matches_the_scikit_learn_pipeline():
    X, y = make_synthetic_data(50, 200)
    trial = Trial(X, y, replace(NESTED, tau=None))
    pipeline = make_pipeline(CoreMarkers(), FloWPSClassifier())
    expected = cross_val_score(pipeline, X, y, cv=trial.make_outer_splits(), scoring="roc_auc")
    result = trial.run(BNB)["bnb"]
    np.testing.assert_allclose(result.compute_fold_aucs("flowps"), expected)
    half_width = stats.t.ppf(0.975, 14) * expected.std(ddof=1) * np.sqrt(1 / 15 + 1 / 4)
    estimate, low, high = result.interval("flowps")
    assert estimate == pytest.approx(expected.mean())
    assert low <= estimate - half_width + 1e-12
    assert high >= min(estimate + half_width, 1) - 1e-12


def test_described_matches_the_classifier_under_leave_one_out():
    X, y = make_synthetic_data(30, 100)
    markers = CoreMarkers().fit_transform(X, y)
    expected = cross_val_predict(
        FloWPSClassifier(), markers, y, cv=LeaveOneOut(), method="predict_proba"
    )
    actual = Trial(X, y, DESCRIBED).run(BNB)["bnb"].scores["flowps"]
    np.testing.assert_allclose(actual, expected[:, 1])


def test_held_out_rows_do_not_affect_the_fit():
    X, y = make_synthetic_data(40, 150)
    X[::5, :20] = np.nan
    train, test = make_splits(y, None, 5, 1, 0)[0]
    other_X, other_y = X.copy(), y.copy()
    other_y[test[0]] = 1 - y[test[0]]  # this also unbalances the classes
    other_X[test[1:]] *= 3
    learners = get_learners(["bnb", "svm", "rf", "ridge-all", "gene-score"])
    before, after = (
        Trial(*cohort).run(learners, splits=[(train, test)])
        for cohort in [(X, y), (other_X, other_y)]
    )
    for name in learners:
        scores = [
            run[name].scores.loc[0, ["plain", "flowps"]].astype(float) for run in (before, after)
        ]
        np.testing.assert_allclose(*scores, rtol=1e-12)
        assert before[name].thresholds.equals(after[name].thresholds)


@pytest.mark.parametrize("groups", [None, np.arange(40) % 20])
def test_a_folds_thresholds_come_from_its_training_patients_alone(groups):
    X, y = make_synthetic_data(40, 60, effect=0.5)
    trial = Trial(X, y, replace(NESTED, repeats=2), groups)
    train, test = trial.make_outer_splits()[6]
    others = [rows for _, rows in trial.make_outer_splits()[5:] if not set(rows) & set(test)]
    inner = [(np.setdiff1d(train, rows), rows) for rows in others]
    scores = trial.replace_protocol(tau=None).run(BNB, splits=inner)["bnb"].scores
    assert sorted(scores["row"]) == list(train)
    X[test] = 100 - X[test]
    actual = trial.run(BNB)["bnb"].thresholds.query("fold == 6")
    y = scores["outcome"].to_numpy()
    expected = [find_optimal_threshold(y, scores[row.method], row.B) for row in actual.itertuples()]
    assert len(expected) == 2 * len(BALANCES)
    np.testing.assert_array_equal(actual["tau"], expected)


def test_published_is_optimistic_on_noise_and_nested_is_not():
    X, y = make_synthetic_data(46, 3000, effect=0)
    aucs = {
        protocol.name: compute_permuted_aucs(Trial(X, y, protocol), BNB, range(40))["auc"].mean()
        for protocol in (replace(PUBLISHED, grid=Grid(4, 4, 1)), replace(NESTED, repeats=1))
    }
    assert aucs["published"] > 0.85
    assert aucs["nested"] == pytest.approx(0.5, abs=0.05)


@pytest.mark.parametrize("folds", [5, None])
def test_splits_keep_a_patients_samples_together(folds):
    groups = np.arange(45) // 3
    splits = make_splits(groups % 2, groups, folds, 1, 0)
    assert sorted(np.concatenate([test for _, test in splits])) == list(range(45))
    assert all(not set(groups[train]) & set(groups[test]) for train, test in splits)


@given(st.lists(st.integers(1, 3), min_size=4, max_size=20), st.integers(0, 99))
def test_permutation_keeps_one_outcome_per_patient(sizes, seed):
    groups = np.random.default_rng(seed).permutation(np.repeat(np.arange(len(sizes)), sizes))
    y = permute_by_patient(groups % 2, groups, seed)
    assert y.sum() == (groups % 2).sum()
    assert all(len(set(y[groups == group])) == 1 for group in groups)


def test_rates_follow_from_the_scores_and_thresholds():
    X, y = make_synthetic_data(40, 50, effect=0.4)
    result = Trial(X, y, PUBLISHED).run(BNB)["bnb"]
    scores = result.scores["flowps"].to_numpy()
    for row in result.rates().query("method == 'flowps'").itertuples():
        called = scores > find_optimal_threshold(y, scores, row.B)
        assert pytest.approx((called[y == 1].mean(), 1 - called[y == 0].mean())) == (row.SN, row.SP)


def test_conflicting_switches_are_rejected():
    with pytest.raises(ValueError, match="shared lattice"):
        replace(PUBLISHED, markers_in_fold=True)


def test_importances_are_the_mean_over_each_accountable_set():
    table = make_synthetic_table(30, 6)
    y, X = (table.pop("response") == "R").to_numpy(int), table.to_numpy()
    every_cell = replace(PUBLISHED, confidence=0, grid=replace(PUBLISHED.grid, m_values=[0]))
    actual = Trial(X, y, every_cell).run(get_learners(["bnb"]), importances=True)["bnb"].importances
    counts = []
    for i in range(30):
        others = np.delete(X, i, axis=0)
        near = others[np.argsort(((others - X[i]) ** 2).sum(axis=1))]
        counts.append([(near[:k] > near[:k].mean(axis=0)).sum(axis=0) for k in range(15, 30)])
    np.testing.assert_allclose(actual["flowps"], np.mean(counts, axis=1).ravel(), rtol=1e-6)
    np.testing.assert_allclose(actual["plain"], np.array(counts)[:, -1].ravel(), rtol=1e-6)
