import numpy as np
import pytest
from helpers import make_synthetic_data
from sklearn.linear_model import RidgeClassifier, RidgeClassifierCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from flowps.learners.ridge import PENALTIES, StandardisedRidge


@pytest.mark.parametrize("shape", [(40, 2000), (12, 14), (60, 9)])
def test_baseline_matches_scikit_learn(shape):
    X, y = make_synthetic_data(*shape, positive_interval=3)
    X[:, -1] = 3
    X_test = make_synthetic_data(5, shape[1], seed=1)[0]
    expected = make_pipeline(StandardScaler(), RidgeClassifierCV(PENALTIES)).fit(X, y)
    result = StandardisedRidge().fit(X, y).decision_function(X_test)
    np.testing.assert_allclose(result, expected.decision_function(X_test), atol=1e-5)


@pytest.mark.parametrize("n_genes", [20, 100, 400])
def test_baseline_tunes_on_a_subsample_and_fits_on_all_rows(n_genes, monkeypatch):
    monkeypatch.setattr("flowps.learners.ridge._MAX_TUNING_SAMPLES", 50)
    monkeypatch.setattr("flowps.learners.ridge._MAX_WIDE_TUNING_SAMPLES", 50)
    X, y = make_synthetic_data(90, n_genes, positive_interval=3)
    result, X_test = StandardisedRidge().fit(X, y), make_synthetic_data(5, n_genes, seed=1)[0]
    expected = make_pipeline(StandardScaler(), RidgeClassifier(result.penalty_)).fit(X, y)
    np.testing.assert_allclose(
        result.decision_function(X_test), expected.decision_function(X_test), atol=1e-3
    )


@pytest.mark.parametrize("n_genes", [20, 400])
def test_baseline_ignores_the_values_outside_rows(n_genes):
    X, y = make_synthetic_data(40, n_genes)
    expected = StandardisedRidge().fit(X[10:], y[10:]).decision_function(X)
    altered = np.vstack([np.full((10, n_genes), 1e9), X[10:]])
    model = StandardisedRidge().fit(altered, y, rows=np.arange(10, 40))
    np.testing.assert_array_equal(model.decision_function(X), expected)
