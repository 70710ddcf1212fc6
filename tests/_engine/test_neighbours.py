"""The distance metrics, against scikit-learn fitted on windows that SciPy selects."""

from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.spatial import distance
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import Ridge
from sklearn.metrics import roc_auc_score
from sklearn.naive_bayes import BernoulliNB
from sklearn.preprocessing import StandardScaler

from flowps import FloWPSClassifier, loo_lattice
from flowps.grid import Grid
from flowps.protocols import NESTED, PUBLISHED, Trial, adapt_learner
from flowps.protocols.controls import compute_held_out_auc_map


def compute_correlation_distance(query, row):
    if len(query) < 3 or not np.ptp(query):
        return distance.sqeuclidean(query, row)
    return round(distance.correlation(query, row), 9) if np.ptp(row) else 1


DISTANCES = {
    "euclidean": distance.sqeuclidean,
    "manhattan": distance.cityblock,
    "correlation": compute_correlation_distance,
    distance.chebyshev: distance.chebyshev,
}
for_each_metric = pytest.mark.parametrize(
    "metric", DISTANCES, ids=lambda metric: getattr(metric, "__name__", metric)
)
Y = np.arange(40) % 2
X = np.random.default_rng(0).normal(7, 1, (40, 6)) + 0.5 * Y[:, None]


def select_window(X_train, query, m, k, metric):
    genes = np.flatnonzero(np.minimum((query < X_train).sum(0), (query > X_train).sum(0)) >= m)
    distances = [DISTANCES[metric](query[genes], row[genes]) for row in X_train if len(genes)]
    return genes, np.argsort(distances, kind="stable")[:k]


def score_window(X_train, y_train, query, m, k, metric):
    genes, rows = select_window(X_train, query, m, k, metric)
    if len(set(y_train[rows])) < 2:
        return y_train[rows[0]] if len(genes) else np.nan
    scaler = StandardScaler().fit(window := X_train[np.ix_(rows, genes)])
    model = BernoulliNB().fit(scaler.transform(window), y_train[rows])
    return model.predict_proba(scaler.transform(query[None, genes]))[0, 1]


@for_each_metric
@given(values=arrays(float, (9, 5), elements=st.integers(0, 3).map(float), fill=st.nothing()))
def test_windows_match_scipy_with_ties_and_constant_vectors(metric, values):
    model = FloWPSClassifier(m_values=[0, 1, 3], k_values=[9], confidence=0, metric=metric)
    model.fit(values, Y[:9]).accountable_[:] = True
    queries = np.vstack([values[:3], np.full(5, 1.5)])
    for window in model.windows(queries).itertuples():
        genes, rows = select_window(values, queries[window.sample], window.m, 9, metric)
        assert (list(window.genes), list(window.neighbours)) == (list(genes), list(rows))


@for_each_metric
@pytest.mark.parametrize("engine", ["auto", "sklearn"])
def test_lattice_matches_the_literal_method(metric, engine):
    values, y = X[:20], Y[:20]
    expected = [
        [score_window(np.delete(values, i, 0), np.delete(y, i), values[i], m, 9, metric)]
        for m in (0, 5)
        for i in range(20)
    ]
    cells = loo_lattice(values, y, BernoulliNB(), [0, 5], [9], metric=metric, engine=engine)
    np.testing.assert_allclose(cells.ravel(), np.ravel(expected), atol=1e-9)


def test_importances_use_the_metric():
    model = FloWPSClassifier(Ridge(), m_values=[0], k_values=[12], metric="manhattan")
    _, rows = select_window(X[1:], X[0], 0, 12, "manhattan")
    expected = Ridge().fit(StandardScaler().fit_transform(X[1:][rows]), Y[1:][rows]).coef_
    importances = model.fit(X[1:], Y[1:]).importances(X[:1])
    np.testing.assert_allclose(importances.loc[0], np.abs(expected), rtol=1e-5)


@for_each_metric
def test_protocols_use_the_metric(metric):
    switches = {"metric": metric, "n_top": None, "grid": Grid(m_values=[0], k_values=[12])}
    trial = Trial(X, Y, replace(NESTED, repeats=1, tau=None, **switches))
    folds = [
        (test, [score_window(X[train], Y[train], query, 0, 12, metric) for query in X[test]])
        for train, test in trial.make_outer_splits()
    ]
    scores = trial.run({"bnb": BernoulliNB()})["bnb"].scores["flowps"]
    np.testing.assert_allclose(scores, np.concatenate([scores for _, scores in folds]))
    expected_auc = np.mean([roc_auc_score(Y[test], scores) for test, scores in folds])
    assert compute_held_out_auc_map(trial, BernoulliNB(), None).loc[0, 12] == pytest.approx(
        expected_auc
    )

    shared = Trial(X, Y, replace(PUBLISHED, **switches)).run({"bnb": BernoulliNB()})["bnb"]
    votes = loo_lattice(X, Y, BernoulliNB(), [0], [12], scores="votes", metric=metric)
    np.testing.assert_array_equal(shared.scores["flowps"], votes.ravel())


def test_callable_equals_named_metric_and_plain_score_ignores_both():
    forest = RandomForestClassifier(5, random_state=0)
    classifier = partial(FloWPSClassifier, forest, m_values=[0, 4], k_values=[12, 30])
    default, manhattan, cityblock = (
        classifier(metric=metric).fit(X[:30], Y[:30]).score_details(X[30:])
        for metric in ("euclidean", "manhattan", distance.cityblock)
    )
    assert cityblock.equals(manhattan)
    assert manhattan["plain"].equals(default["plain"])
    assert not manhattan["flowps"].equals(default["flowps"])


def test_callable_may_modify_its_arguments_and_run_in_processes():
    def subtract_in_place(query, row):
        query -= row
        return np.abs(query).sum()

    lattice = partial(loo_lattice, X, Y, BernoulliNB(), [0, 4], [12])
    np.testing.assert_array_equal(
        lattice(metric=subtract_in_place, n_jobs=2), lattice(metric="manhattan")
    )


@pytest.mark.parametrize(
    ("metric", "message"),
    [
        ("cosine", "one of .*'manhattan'.* got 'cosine'"),
        (["euclidean"], "or a callable"),
        (lambda query, row: np.nan, "returned NaN"),
        (lambda query, row: None, "returned NaN or None"),
        (np.subtract, r"one number; got shape \(6,\)"),
    ],
)
def test_invalid_metric_is_rejected(metric, message):
    with pytest.raises(ValueError, match=message):
        FloWPSClassifier(metric=metric).fit(X, Y)


def test_model_file_rejects_a_metric_that_it_cannot_store():
    trial = Trial(X, Y, replace(NESTED, metric="manhattan"))
    with pytest.raises(ValueError, match="only metric='euclidean'"):
        adapt_learner(BernoulliNB(), Y).export_scorer(trial, "bnb", [], {})
