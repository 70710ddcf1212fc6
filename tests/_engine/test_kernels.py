"""Each kernel against scikit-learn's own estimator, on the same windows."""

import numpy as np
import pytest
from helpers import draw_degenerate_cohort, make_synthetic_data
from hypothesis import given
from sklearn import config_context
from sklearn.base import clone
from sklearn.ensemble import AdaBoostClassifier, RandomForestClassifier
from sklearn.kernel_ridge import KernelRidge
from sklearn.model_selection import ParameterGrid
from sklearn.naive_bayes import BernoulliNB
from sklearn.neighbors import KNeighborsRegressor
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC
from threadpoolctl import threadpool_limits

from flowps import loo_lattice
from flowps._engine.kernels import find_kernel
from flowps.lattice import score_windows
from flowps.learners import DEFAULTS, make_learner

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

PAPER_LEARNERS = ["svm", "knn", "rf", "rr", "bnb", "ada", "mlp"]
# The 20 settings of section 4.3.
ADVANCED = {
    "rf": ParameterGrid({"n_estimators": [10, 30, 100], "criterion": ["gini", "entropy"]}),
    "bnb": ParameterGrid(
        {"alpha": [1e-10, 1.0], "binarize": [0.0, 1.0], "fit_prior": [True, False]}
    ),
    "mlp": ParameterGrid({"hidden_layer_sizes": [30, 100], "alpha": [0.01, 0.001, 0.0001]}),
}
EXACT = [
    *((BernoulliNB(**setting), 1e-9) for setting in ADVANCED["bnb"]),
    (KNeighborsRegressor(), 1e-9),
    (KernelRidge(), 1e-9),
    (KernelRidge(alpha=0.1), 1e-9),
    (LinearSVC(), 2e-3),
    (LinearSVC(C=0.1, class_weight="balanced"), 2e-3),
]


@pytest.fixture
def skip_input_checks():
    """Skip scikit-learn's checks of valid arguments, which take much of each tiny fit."""
    with config_context(assume_finite=True, skip_parameter_validation=True), threadpool_limits(1):
        yield


def compute_lattice(X, y, estimator, m_values, k_values, engine, seed=0, **options):
    importances = not isinstance(estimator, KNeighborsRegressor | AdaBoostClassifier)
    return score_windows(
        X,
        y,
        estimator,
        m_values,
        k_values,
        engine=engine,
        seed=seed,
        importances=importances,
        **options,
    )


@pytest.mark.parametrize(("estimator", "tolerance"), EXACT, ids=repr)
def test_deterministic_kernels_agree(estimator, tolerance):
    X, y = make_synthetic_data(45, positive_interval=3)
    assert find_kernel(estimator, 8)
    compiled, reference = (
        compute_lattice(X, y, estimator, [0, 9], [6, 20, 44], e) for e in ("auto", "sklearn")
    )
    np.testing.assert_allclose(compiled.get_cells(), reference.get_cells(), atol=tolerance, rtol=0)
    np.testing.assert_allclose(
        compiled.importances, reference.importances, atol=tolerance, rtol=1e-6
    )
    decisive = np.abs(reference.get_cells() - 0.5) > tolerance
    np.testing.assert_allclose(
        compiled.get_cells("votes")[decisive], reference.get_cells("votes")[decisive], atol=1e-9
    )


@pytest.mark.parametrize(
    ("estimator", "tolerance"),
    [(BernoulliNB(), 1e-9), (KernelRidge(), 1e-9), (LinearSVC(tol=1e-4), 2e-3)],
    ids=repr,
)
@given(draw_degenerate_cohort())
def test_kernels_agree_on_degenerate_cohorts(estimator, tolerance, cohort):
    compiled, reference = (
        loo_lattice(*cohort, estimator, [0, 1, 3], [2, 6], engine=engine, random_state=0)
        for engine in ("auto", "sklearn")
    )
    np.testing.assert_allclose(compiled, reference, atol=tolerance, rtol=0)


@pytest.mark.parametrize("name", PAPER_LEARNERS)
@given(draw_degenerate_cohort())
def test_every_kernel_scores_degenerate_windows(name, cohort):
    result = loo_lattice(*cohort, DEFAULTS[name], [0, 2, 7], [5, 13], random_state=0)
    no_gene = np.isnan(loo_lattice(*cohort, BernoulliNB(), [0, 2, 7], [5, 13]))
    assert (np.isnan(result) == no_gene).all()
    assert ((result[~no_gene] >= 0) & (result[~no_gene] <= 1)).all()


def test_the_svm_finds_the_exact_optimum_of_separable_and_wide_windows():
    X, y = make_synthetic_data(30, 40, effect=3)
    exact = LinearSVC(tol=1e-10, max_iter=100_000, dual=False)
    result, expected = (loo_lattice(X, y, e, [0, 4], [12, 13, 29]) for e in (LinearSVC(), exact))
    np.testing.assert_allclose(result, expected, atol=1e-6)


@pytest.mark.parametrize(
    ("estimator", "n", "k"),
    [
        (RandomForestClassifier(), 60, 40),
        (RandomForestClassifier(10, criterion="entropy"), 120, 100),
        (
            RandomForestClassifier(30, criterion="entropy", class_weight="balanced_subsample"),
            90,
            70,
        ),
        (MLPClassifier(), 80, 40),
        (MLPClassifier(30, alpha=0.01), 100, 40),
        (MLPClassifier(30, max_iter=60), 230, 215),  # two batches an epoch
        (AdaBoostClassifier(), 150, 20),
    ],
    ids=repr,
)
@pytest.mark.usefixtures("skip_input_checks")
def test_random_kernels_differ_no_more_than_another_seed(estimator, n, k):
    X, y = make_synthetic_data(n, 10, positive_interval=3)
    assert find_kernel(estimator, 10)
    first, second = (compute_lattice(X, y, estimator, [3], [k], "sklearn", seed) for seed in (1, 2))
    compiled_runs = [compute_lattice(X, y, estimator, [3], [k], "auto", seed) for seed in range(3)]
    for get_values in (lambda result: result.get_cells(), lambda result: result.importances):
        if get_values(first).size:
            seed_distance = np.nanmean(np.abs(get_values(first) - get_values(second)))
            distances = [
                np.abs(get_values(a) - get_values(b))
                for a in compiled_runs
                for b in (first, second)
            ]
            assert np.nanmean(distances) <= 1.25 * seed_distance


@pytest.mark.usefixtures("skip_input_checks")
def test_adaboost_is_exact_where_no_splits_tie():
    X, y = make_synthetic_data(150, 1, effect=0.5)  # one gene: no order of genes can break a tie
    compiled, reference = (
        compute_lattice(X, y, AdaBoostClassifier(), [0], [120], engine, rows=slice(50))
        for engine in ("auto", "sklearn")
    )
    np.testing.assert_allclose(compiled.scores, reference.scores, atol=1e-6)


def test_a_forest_scores_the_same_with_importances():
    X, y = make_synthetic_data()
    full_trees, branch = (
        score_windows(X, y, DEFAULTS["rf"], [2], [40], importances=requested)
        for requested in (True, False)
    )
    np.testing.assert_array_equal(full_trees.scores, branch.scores)


def test_every_setting_of_the_paper_has_a_kernel():
    learners = [make_learner(name, np.array([0, 1, 1])) for name in PAPER_LEARNERS]
    learners += [clone(DEFAULTS[n]).set_params(**s) for n in ADVANCED for s in ADVANCED[n]]
    assert len(learners) == 27
    assert all(find_kernel(learner, 20) for learner in learners)


@pytest.mark.parametrize(
    "estimator",
    [
        RandomForestClassifier(max_depth=2),
        RandomForestClassifier(class_weight={0: 1, 1: 3}),
        MLPClassifier((5, 5)),
        MLPClassifier(activation="tanh"),
        LinearSVC(loss="hinge"),
        KernelRidge(kernel="rbf"),
        BernoulliNB(class_prior=np.array([0.2, 0.8])),
        KNeighborsRegressor(weights="distance"),
        make_pipeline(BernoulliNB()),
        type("Subclass", (BernoulliNB,), {})(),
    ],
    ids=repr,
)
def test_other_settings_fit_clones(estimator):
    assert find_kernel(estimator, 10) is None


@pytest.mark.parametrize(
    ("estimator", "message"),
    [
        (LinearSVC(C=-1), "'C'"),
        (KNeighborsRegressor(30), "n_neighbors"),
        (KNeighborsRegressor(2.5), "n_neighbors"),
        (RandomForestClassifier(criterion="best"), "criterion"),
        (BernoulliNB(alpha=np.nan), "alpha"),
        (MLPClassifier(0), "hidden_layer_sizes"),
    ],
    ids=repr,
)
def test_invalid_parameters_raise_as_in_scikit_learn(estimator, message):
    with pytest.raises(ValueError, match=message):
        loo_lattice(*make_synthetic_data(), estimator, [0], [20])


@pytest.mark.parametrize("estimator", [KernelRidge(), LinearSVC()])
def test_linear_kernels_support_more_genes_than_patients(estimator):
    X, y = make_synthetic_data(30, 150)
    assert find_kernel(estimator, 150)
    compiled, reference = (
        loo_lattice(X, y, estimator, [2], [25], engine=e) for e in ("auto", "sklearn")
    )
    np.testing.assert_allclose(compiled, reference, atol=2e-3)
