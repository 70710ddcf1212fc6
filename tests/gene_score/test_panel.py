"""The selection of a gene panel."""

import numpy as np
import pytest
from helpers import make_synthetic_data
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.linear_model import Ridge

from flowps.gene_score import GeneScoreClassifier, GeneScoreSurvival, make_survival_target
from flowps.gene_score.panel import PENALTY
from flowps.gene_score.scaling import TrainingMatrix
from flowps.metrics import compute_auc

X, Y = make_synthetic_data(80, 300, effect=1.5)


def test_panel_equals_literal_forward_selection():
    X_small = X[:, :20]
    values = TrainingMatrix(X_small, None, None).values.astype(float)
    scores = values @ GeneScoreClassifier().fit(X_small, Y).weights_
    ridge = Ridge(PENALTY * (values**2).sum(axis=0).mean(), fit_intercept=False)

    def compute_loss(genes):
        residuals = scores - ridge.fit(values[:, genes], scores).predict(values[:, genes])
        return residuals @ residuals + ridge.alpha * ridge.coef_ @ ridge.coef_

    selected = []
    for _ in range(5):
        selected = min(([*selected, g] for g in range(20) if g not in selected), key=compute_loss)
    expected = np.zeros(20)
    expected[selected] = ridge.fit(values[:, selected], scores).coef_
    assert GeneScoreClassifier(5).fit(X_small, Y).weights_ == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("size", [1, 8, 250, np.int64(299)])
def test_panel_has_the_requested_size_and_ignores_other_genes(size):
    model = GeneScoreClassifier(size).fit(X, Y)
    assert np.count_nonzero(model.weights_) == size
    assert np.count_nonzero(model.weights_[:8]) == min(size, 8)
    assay = np.where(model.weights_ != 0, X, np.nan)
    assert model.score_details(assay).equals(model.score_details(X))


@pytest.mark.parametrize("size", [300, 10**9])
def test_panel_with_room_for_all_genes_is_the_full_model(size):
    panel, full = GeneScoreClassifier(size).fit(X, Y), GeneScoreClassifier().fit(X, Y)
    assert panel.decision_function(X) == pytest.approx(full.decision_function(X))


@pytest.mark.parametrize("size", [0, -1, 2.5, 3.0, True, "5"])
def test_invalid_size_is_rejected(size):
    with pytest.raises(ValueError, match="max_genes must be"):
        GeneScoreClassifier(size).fit(X, Y)


def test_constant_genes_give_an_empty_panel():
    assert not GeneScoreClassifier(2).fit(np.ones((80, 5)), Y).weights_.any()


@settings(max_examples=25)
@given(st.integers(0, 2**32 - 1), st.integers(1, 8))
def test_ties_ignore_column_order(seed, size):
    rng, y = np.random.default_rng(seed), np.arange(8) % 2
    values = np.unique(rng.integers(0, 2, (8, 40)), axis=1).astype(float)
    order = rng.permutation(values.shape[1])
    weights = GeneScoreClassifier(size).fit(values, y).weights_
    reordered = GeneScoreClassifier(size).fit(values[:, order], y).weights_
    assert reordered == pytest.approx(weights[order], abs=1e-5)


def test_batched_outcomes_equal_separate_fits():
    outcomes = np.column_stack([Y, np.random.default_rng(0).permutation(Y)])[:60]
    batched = GeneScoreClassifier(10).scores_for_outcomes(X[:60], outcomes, X[60:])
    for y, scores in zip(outcomes.T, batched.T, strict=True):
        expected = GeneScoreClassifier(10).fit(X[:60], y).score_details(X[60:])["flowps"]
        assert scores == pytest.approx(expected.to_numpy(), abs=1e-5)


def test_survival_panel_finds_the_prognostic_genes():
    times = np.random.default_rng(0).exponential(np.exp(-3.0 * Y))
    model = GeneScoreSurvival(5).fit(X, make_survival_target(times < 2, times))
    assert np.count_nonzero(model.weights_) == (model.weights_[:8] > 0).sum() == 5


def test_outcome_dependent_missingness_gives_no_signal_on_skewed_values():
    aucs, y = [], (np.arange(200) % 3 == 0).astype(int)
    for seed in range(40):
        rng = np.random.default_rng(seed)
        values = rng.lognormal(0, 1.5, (200, 300))
        values[(rng.random(values.shape) < 0.95) & (y[:, None] == 1)] = np.nan
        model = GeneScoreClassifier(30).fit(values[:80], y[:80])
        aucs.append(compute_auc(y[80:], model.decision_function(values[80:])))
    assert np.mean(aucs) == pytest.approx(0.5, abs=0.03)
