import numpy as np
import pandas as pd
import pytest
from joblib import parallel_config
from numpy.testing import assert_array_equal
from sklearn.feature_selection import SelectKBest
from sklearn.utils.estimator_checks import parametrize_with_checks

from flowps.errors import InputError
from flowps.stability import StabilitySelector


@pytest.fixture
def planted_cohort():
    X, y = np.random.default_rng(0).normal(size=(60, 40)), np.arange(60) % 2
    X[:, [3, 7]] += 2 * y[:, None]
    return X, y


@parametrize_with_checks([StabilitySelector(n_genes=2, n_splits=2, n_repeats=1)])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def test_planted_genes_are_selected_at_any_scale(planted_cohort):
    X, y = planted_cohort
    X[:, 3] /= 1000
    genes = pd.DataFrame(X).add_prefix("g")
    selector = StabilitySelector(n_genes=2, n_repeats=2, random_state=0).fit(genes, y)
    assert list(selector.get_feature_names_out()) == ["g3", "g7"]
    assert_array_equal(selector.frequencies_[[3, 7]], 1)
    assert np.median(selector.frequencies_) == 0


def test_frequencies_count_the_selections_of_a_custom_selector(planted_cohort):
    selector = StabilitySelector(SelectKBest(k=5), n_repeats=2, random_state=0).fit(*planted_cohort)
    assert selector.frequencies_.sum() == pytest.approx(5)
    assert ((selector.frequencies_ > 0) & (selector.frequencies_ < 1)).any()


def test_the_result_depends_on_the_seed_and_not_on_the_workers(planted_cohort):
    def compute_frequencies(**settings):
        return StabilitySelector(SelectKBest(k=5), n_repeats=1, **settings).fit(X, y).frequencies_

    X, y = planted_cohort
    with parallel_config(backend="threading"):
        assert_array_equal(
            compute_frequencies(random_state=0), compute_frequencies(random_state=0, n_jobs=2)
        )
    assert (compute_frequencies(random_state=0) != compute_frequencies(random_state=1)).any()


@pytest.mark.filterwarnings("error")
def test_unselected_genes_are_ranked_by_f_statistic(planted_cohort):
    X, y = (
        planted_cohort[0][:8],
        planted_cohort[1][:8],
    )  # too few patients for the L1 model to keep a gene
    X[:, 0] = 0.1
    X[:, 5] += 50 * y
    selector = StabilitySelector(n_repeats=1, random_state=0).fit(X, y)
    assert not selector.frequencies_.any()
    assert_array_equal(selector.ranking_[[5, 0]], [1, 40])
    assert selector.transform(X).shape == (8, 10)


@pytest.mark.parametrize("y", [[0] * 6, [0, 0, 0, 0, 0, 1], [0, 0, 1, 1, 2, 2]])
def test_invalid_class_sizes_are_rejected(planted_cohort, y):
    with pytest.raises(InputError, match="two classes"):
        StabilitySelector().fit(planted_cohort[0][:6], y)


@pytest.mark.parametrize("setting", [{"n_genes": 0}, {"n_splits": 1}, {"n_repeats": 2.5}])
def test_errors_name_the_invalid_parameter(planted_cohort, setting):
    with pytest.raises(InputError, match=next(iter(setting))):
        StabilitySelector(**setting).fit(*planted_cohort)
