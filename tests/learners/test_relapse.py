import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.metrics import roc_auc_score

from flowps.learners.relapse import edit_nearest_neighbours, make_baseline, make_final_model


def make_cohort(n_patients, n_genes, shift=0.0):
    X, y = np.random.default_rng(0).normal(size=(n_patients, n_genes)), np.arange(n_patients) % 2
    X[:, :3] += shift * y[:, None]
    return X, y


@pytest.mark.parametrize("make_model", [make_baseline, make_final_model])
def test_learners_detect_a_planted_signal_reproducibly(make_model):
    X, y = make_cohort(120, 200, shift=2)
    first, second = (
        make_model(0).fit(X[:80], y[:80]).predict_proba(X[80:])[:, 1] for _ in range(2)
    )
    assert roc_auc_score(y[80:], first) > 0.9
    assert_array_equal(first, second)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("make_model", [make_baseline, make_final_model])
@pytest.mark.parametrize(("n_patients", "n_genes"), [(3, 5), (4, 2), (6, 300), (8, 10)])
def test_learners_support_tiny_cohorts_and_a_constant_gene(make_model, n_patients, n_genes):
    X, y = make_cohort(n_patients, n_genes)
    X[:, 0] = 1
    scores = make_model(0).fit(X, y).predict_proba(X)
    assert scores.shape == (n_patients, 2)
    assert np.allclose(scores.sum(axis=1), 1)


def test_enn_drops_a_sample_whose_neighbours_are_of_the_other_class():
    X = np.array([[0, 1, 2, 3, 4, 21.5, 20, 21, 22, 23]]).T
    y = np.array([0] * 6 + [1] * 4)
    assert sorted(edit_nearest_neighbours(X, y)[0].ravel()) == [0, 1, 2, 3, 4, 20, 21, 22, 23]


def test_every_bag_is_a_different_bootstrap_of_each_class():
    X, y = make_cohort(30, 5, shift=9)
    y[:10] = 0
    X[:10, :3] = X[10::2, :3] + 0.01
    samplers = [bag[0] for bag in make_final_model(0).fit(X, y)[-1].estimators_]
    assert all(sampler.sampling_strategy_ == {0: 20, 1: 10} for sampler in samplers)
    assert all(len(set(sampler.sample_indices_)) < 30 for sampler in samplers)
    assert len({tuple(sampler.sample_indices_) for sampler in samplers}) == len(samplers)
