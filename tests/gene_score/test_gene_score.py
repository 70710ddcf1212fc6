"""The gene score: its definition, its invariances, and what must give it no signal."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.metrics import recall_score, roc_auc_score
from sklearn.utils.estimator_checks import parametrize_with_checks

from flowps import GeneScoreClassifier
from flowps_book.response.candidates import WEIGHTINGS


def make_cohort(n=60, genes=300, effect=1.0, positive_fraction=0.5, seed=0):
    """Make a synthetic cohort whose first 20 genes predict the outcome."""
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.arange(n) < positive_fraction * n).astype(int)
    X = rng.normal(size=(n, genes))
    X[:, :20] += effect * y[:, None]
    return 8 + X * np.random.default_rng(0).uniform(0.5, 2, genes), y


def fit_and_score(X, y, X_test, **options):
    return GeneScoreClassifier().fit(X, y, **options).score_details(X_test)[["plain", "flowps"]]


@parametrize_with_checks([GeneScoreClassifier()])
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


@pytest.mark.parametrize("shape", [(40, 2500), (150, 30)])
def test_the_weights_are_those_of_the_chosen_candidate(shape):
    X, y = make_cohort(*shape, positive_fraction=0.3)
    std = X.std(axis=0)
    Z = np.clip((X - X.mean(axis=0)) / (std + np.median(std)), -2, 2)
    expected = WEIGHTINGS["matched: ridge on 2,000 variable genes"](
        Z - Z.mean(axis=0), y - y.mean()
    )
    actual = GeneScoreClassifier().fit(X, y).weights_
    assert actual / np.abs(actual).max() == pytest.approx(
        expected / np.abs(expected).max(), abs=1e-4
    )


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.integers(0, 1000), st.integers(6, 40), st.integers(1, 600), st.sampled_from([0, 0.2]))
def test_order_units_and_constant_genes_do_not_matter(seed, n, genes, missing):
    rng = np.random.default_rng(seed)
    X, y = make_cohort(n, genes, seed=seed)
    X[rng.random(X.shape) < missing] = np.nan
    constants = np.tile([0, 0.1, 1e6, np.nan], (n, 100))
    other = np.hstack([1e3 * X + 1e6, constants])[:, rng.permutation(genes + 400)]
    rows = rng.permutation(n)
    np.testing.assert_allclose(
        fit_and_score(other[rows], y[rows], other), fit_and_score(X, y, X), atol=2e-3
    )


def test_the_order_of_standardised_genes_does_not_matter():
    X, y = make_cohort(30, 3000)
    X = (X - X.mean(axis=0)) / X.std(axis=0)
    np.testing.assert_allclose(
        fit_and_score(X[:, ::-1], y, X[:, ::-1]), fit_and_score(X, y, X), atol=1e-4
    )


def test_a_patient_scores_the_same_alone_and_contributions_add_up():
    X, y = make_cohort()
    model, X_test = GeneScoreClassifier().fit(X, y), make_cohort(8, seed=1)[0]
    X_test[0, :50] = np.nan
    batched = model.score_details(X_test)
    alone = pd.concat([model.score_details(row[None]) for row in X_test], ignore_index=True)
    pd.testing.assert_frame_equal(alone, batched, check_exact=True)
    contributions = model.contributions(X_test)
    np.testing.assert_allclose(contributions.sum(axis=1), batched["flowps"], atol=1e-12)
    assert not contributions.iloc[0, :50].any()


def test_an_extreme_gene_is_trimmed_and_no_gene_falls_back_on_the_plain_score():
    X, y = make_cohort()
    model = GeneScoreClassifier().fit(X, y)
    X_test = np.tile(X.mean(axis=0), (4, 1))
    X_test[0, 0], X_test[1, 0], X_test[2], X_test[3] = 100, np.nan, 100, np.nan
    details = model.score_details(X_test)
    assert details["flowps"][0] == details["flowps"][1]
    assert details["plain"][0] > details["plain"][1]
    assert list(details["no_gene"]) == [False, False, True, True]
    assert details["flowps"][2] == details["plain"][2] != 0 == details["flowps"][3]


@pytest.mark.parametrize("method", ["plain", "flowps"])
@pytest.mark.parametrize("rate", [0.5, 0.95])
def test_outcome_dependent_missingness_gives_no_signal_on_skewed_values(method, rate):
    aucs = []
    for seed in range(30):
        rng = np.random.default_rng(seed)
        X, y = rng.lognormal(0, 1.5, (200, 300)), (np.arange(200) % 3 == 0).astype(int)
        X[(rng.random(X.shape) < rate) & (y[:, None] == 1)] = np.nan
        aucs.append(roc_auc_score(y[80:], fit_and_score(X[:80], y[:80], X[80:])[method]))
    assert np.mean(aucs) == pytest.approx(0.5, abs=0.03)


@pytest.mark.parametrize("missing", [0, 0.2])
def test_a_difference_between_sites_gets_no_weight(missing):
    rng = np.random.default_rng(0)
    X, y = make_cohort(200)
    sites = np.where(rng.random(200) < 0.8, y, 1 - y)
    X[:, -20:] += 4 * sites[:, None]
    X[rng.random(X.shape) < missing] = np.nan
    unadjusted = GeneScoreClassifier().fit(X, y).weights_
    adjusted = GeneScoreClassifier().fit(X, y, np.array(["north", "south"])[sites]).weights_
    assert unadjusted[-20:].mean() > 0.3 * unadjusted[:20].mean()
    assert abs(adjusted[-20:].mean()) < 0.05 * adjusted[:20].mean()
    assert not GeneScoreClassifier().fit(X, y, sites=y).weights_.any()


@pytest.mark.parametrize("positive_fraction", [0.1, 0.9])
@pytest.mark.parametrize(("genes", "effect"), [(30, 1.5), (2000, 2.0)])
def test_predict_recalls_both_imbalanced_classes(positive_fraction, genes, effect):
    model = GeneScoreClassifier().fit(*make_cohort(150, genes, effect, positive_fraction))
    X, y = make_cohort(400, genes, effect, seed=1)
    assert recall_score(y, model.predict(X), average=None).min() > 0.9


def test_scores_of_different_training_sets_share_a_scale():
    X, y = make_cohort(400, effect=0.7)
    sets = [slice(0, 90), slice(90, 210), slice(150, 300)]
    stds = [fit_and_score(X[rows], y[rows], X[300:])["flowps"].std() for rows in sets]
    assert max(stds) < 1.4 * min(stds)


def test_fitting_on_rows_equals_fitting_on_a_copy():
    X, y = make_cohort()
    sites, rows = np.arange(60) % 3, np.arange(10, 50)
    expected = fit_and_score(X[rows], y[rows], X[50:], sites=sites[rows])
    X[:10] = np.inf
    before = X.copy()
    model = GeneScoreClassifier().fit(X, y, sites, rows=rows)
    result = model.score_details(X, rows=np.arange(50, 60))
    pd.testing.assert_frame_equal(result[["plain", "flowps"]], expected)
    assert np.array_equal(X, before)
    with pytest.raises(ValueError, match="infinity"):
        model.score_details(X)
    with pytest.raises(ValueError, match="infinity"):
        model.fit(X, y)


@pytest.mark.parametrize("sites", [None, np.arange(50) % 2])
def test_many_outcomes_at_once_equal_separate_fits(sites, monkeypatch):
    monkeypatch.setattr("flowps.gene_score.base._WEIGHTS_PER_BLOCK", 1000)
    rng = np.random.default_rng(0)
    X, y = make_cohort()
    X[rng.random(X.shape) < 0.05] = np.nan
    outcomes = np.column_stack([rng.permutation(y)[:50] for _ in range(7)])
    batched = GeneScoreClassifier().scores_for_outcomes(X[:50], outcomes, X[50:], sites)
    separate = [
        fit_and_score(X[:50], column, X[50:], sites=sites)["flowps"] for column in outcomes.T
    ]
    np.testing.assert_allclose(batched, np.transpose(separate), atol=1e-4)


def test_gene_table_restores_the_model_and_contains_no_input_value():
    X, y = make_cohort()
    X[1:, -1] = np.nan
    frame = pd.DataFrame(X).add_prefix("gene")
    model = GeneScoreClassifier().fit(frame, y)
    table = model.gene_table()
    restored = GeneScoreClassifier.from_gene_table(table, model.threshold_)
    assert np.array_equal(restored.predict_proba(frame), model.predict_proba(frame))
    assert not np.isin(table, X).any()
    with pytest.raises(ValueError, match="lacks the columns scale"):
        GeneScoreClassifier.from_gene_table(table.drop(columns="scale"))
    with pytest.raises(ValueError, match="scales above 0"):
        GeneScoreClassifier.from_gene_table(table.assign(scale=0))


def test_import_does_not_load_numba():
    code = "import sys, flowps.gene_score; sys.exit('numba' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
