import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.base import clone
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from flowps import GeneScoreSurvival
from flowps.gene_score import make_survival_target
from flowps.gene_score.survival import compute_martingale_residuals
from flowps.metrics import compute_auc

follow_ups = st.lists(
    st.tuples(st.booleans(), st.integers(0, 6), st.integers(0, 2)), min_size=1, max_size=25
)


def simulate_cohort(sample_count=160, gene_count=200, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(sample_count, gene_count))
    event_times = rng.exponential(np.exp(-0.6 * X[:, :5].sum(axis=1)))
    censoring_times = rng.exponential(3, sample_count)
    return X, make_survival_target(
        event_times < censoring_times, np.minimum(event_times, censoring_times)
    )


@given(follow_ups)
def test_gehan_scores_count_the_pairs_within_each_site(rows):
    event, time, sites = map(np.array, zip(*rows, strict=True))
    same_site = sites[:, None] == sites
    fails_first = event[:, None] & (time[:, None] <= time) & same_site
    expected = (fails_first.sum(axis=1) - fails_first.sum(axis=0)) / same_site.sum(axis=1)
    scores = compute_martingale_residuals(make_survival_target(event, time), sites, gehan=True)
    np.testing.assert_allclose(scores, expected, atol=1e-12)


def test_martingale_residuals_match_r():
    # residuals(coxph(Surv(time, event) ~ strata(site), ties = "breslow")) in R's survival package
    target = make_survival_target([1, 1, 0, 1, 0, 1, 1, 0], [1, 2, 2, 2, 5, 3, 4, 4])
    residuals = compute_martingale_residuals(target, np.array([0, 0, 0, 0, 0, 1, 1, 1]))
    expected = [0.8, 0.3, -0.7, 0.3, -0.7, 0.6666667, 0.1666667, -0.8333333]
    np.testing.assert_allclose(residuals, expected, atol=1e-6)


def test_higher_score_is_higher_risk_in_a_pipeline():
    def compute_c_index(model, X, y):
        return compute_auc(y["event"].astype(int), model.predict(X), times=y["time"])

    pipeline = make_pipeline(StandardScaler(), GeneScoreSurvival())
    assert (
        cross_val_score(pipeline, *simulate_cohort(gene_count=40), scoring=compute_c_index).mean()
        > 0.65
    )


def test_fit_depends_on_the_order_of_times_and_not_on_field_names():
    X, y = simulate_cohort()
    renamed = np.rec.fromarrays([y["event"], np.sqrt(y["time"]) * 30], names="Status,Days")
    expected = GeneScoreSurvival().fit(X, y).weights_
    np.testing.assert_array_equal(GeneScoreSurvival().fit(X, renamed).weights_, expected)


def test_site_with_another_hazard_and_expression_gets_no_weight():
    X, y = simulate_cohort()
    sites = np.arange(len(y)) % 2
    X[:, -1] += 3 * sites
    y["time"] *= np.where(sites, 0.02, 1)
    assert GeneScoreSurvival().fit(X, y).weights_.argmax() == X.shape[1] - 1
    assert GeneScoreSurvival().fit(X, y, sites).weights_.argmax() < 5


@pytest.mark.parametrize("max_genes", [None, 8])
def test_batched_fits_and_restored_model_equal_one_fit(max_genes):
    X, y = simulate_cohort()
    X = pd.DataFrame(X).add_prefix("g")
    estimator = GeneScoreSurvival(max_genes)
    model = clone(estimator).fit(X, y, rows=np.arange(120))
    expected = model.predict(X[120:])
    batched = estimator.scores_for_outcomes(X[:120], np.column_stack([y, y[::-1]])[:120], X[120:])
    np.testing.assert_allclose(batched[:, 0], expected, atol=1e-4)
    restored = GeneScoreSurvival.from_gene_table(model.gene_table())
    np.testing.assert_allclose(restored.predict(X[120:]), expected)
    assert np.count_nonzero(model.weights_) == (max_genes or X.shape[1])


@pytest.mark.parametrize(
    ("event", "time", "message"),
    [
        ([1, 0, 1], [1, -2, 3], "not negative"),
        ([1, 0, 1], [1, np.nan, 3], "finite"),
        ([1, 2, 1], [1, 2, 3], "0 .censored. or 1 .event."),
        ([0, 0, 0], [1, 2, 3], "no event"),
    ],
)
def test_invalid_target_is_rejected(event, time, message):
    with pytest.raises(ValueError, match=message):
        GeneScoreSurvival().fit(np.eye(3), np.rec.fromarrays([event, time]))


def test_unstructured_target_names_the_remedy():
    with pytest.raises(ValueError, match="make_survival_target"):
        GeneScoreSurvival().fit(np.eye(3), [1.0, 2.0, 3.0])
