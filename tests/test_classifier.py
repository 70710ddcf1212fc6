import numpy as np
import pandas as pd
import pytest
from helpers import compute_reference_score, make_synthetic_data, make_synthetic_table
from sklearn.feature_selection import SelectKBest
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import BernoulliNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC
from sklearn.utils.estimator_checks import parametrize_with_checks

from flowps import CoreMarkers, FloWPSClassifier, loo_lattice
from flowps.accountable import select_query_rows


@parametrize_with_checks([CoreMarkers(), FloWPSClassifier(), FloWPSClassifier(LinearSVC())])
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


def test_a_pipeline_on_names_and_text_labels_explains_its_scores():
    table = make_synthetic_table(50)
    X, y = table.drop(columns="response"), table["response"]
    pipeline = make_pipeline(CoreMarkers().set_output(transform="pandas"), FloWPSClassifier())
    pipeline.fit(X[:45], y[:45])
    assert set(pipeline.predict(X[45:])) <= {"R", "NR"}
    windows = pipeline[-1].windows(pipeline[0].transform(X[45:]))
    means = windows.groupby("sample")["score"].mean()
    np.testing.assert_allclose(means, pipeline.predict_proba(X[45:])[:, 1])
    for row in windows[::25].itertuples():
        values, labels = X.loc[row.neighbours, row.genes], y[row.neighbours] == "R"
        query = X.loc[row.sample, row.genes].to_numpy()
        refitted = compute_reference_score(
            values.to_numpy(), labels.to_numpy(int), query, BernoulliNB(fit_prior=False), 0, row.k
        )
        assert row.score == pytest.approx(refitted)


def test_grid_search_sets_nested_estimator_parameters():
    grid = {"estimator__alpha": [0.1, 1000.0], "confidence": [0.9, 1.0]}
    search = GridSearchCV(FloWPSClassifier(KernelRidge()), grid, scoring="roc_auc", cv=3)
    scores = search.fit(*make_synthetic_data()).cv_results_["mean_test_score"]
    assert len(set(scores)) > 1
    assert scores.min() > 0.7


def test_default_grid_is_bounded_and_includes_the_plain_window():
    model = FloWPSClassifier().fit(*make_synthetic_data(200))
    assert model.auc_.shape == (8, 12)
    assert (model.m_values_[0], model.k_values_[-1]) == (0, 200)


def test_max_queries_scores_balanced_classes_in_windows_of_all_patients():
    X, y = make_synthetic_data(90, positive_interval=9)
    rows = select_query_rows(y, 30)
    assert np.bincount(y[rows]).tolist() == [20, 10]
    model = FloWPSClassifier(m_values=[0], k_values=[40, 80], max_queries=30).fit(X, y)
    [cells] = loo_lattice(X, y, model.estimator_, [0], [40, 80])
    expected = [roc_auc_score(y[rows], cell[rows]) for cell in cells]
    np.testing.assert_allclose(model.auc_[0], expected)


def test_a_patient_beyond_every_gene_gets_the_plain_score_and_a_flag():
    X, y = make_synthetic_data()
    details = FloWPSClassifier(m_values=[1, 2]).fit(X, y).score_details([X[0], X[0] + 50])
    assert details["no_gene"].tolist() == [False, True]
    assert details["flowps"][1] == details["plain"][1]


def test_a_dropped_gene_has_no_importance():
    X, y = make_synthetic_data()
    query = np.median(X, axis=0)
    query[3] = 99
    result = FloWPSClassifier(LinearSVC(), m_values=[2, 4]).fit(X, y).importances([query])
    assert (result.loc[0] == 0).tolist() == [gene == 3 for gene in range(8)]


def test_groups_prevent_leakage_between_duplicates():
    X, y = make_synthetic_data(40, effect=0)
    X, y, groups = (
        np.repeat(X, 2, axis=0),
        np.repeat(y, 2),
        pd.Series(np.arange(80) // 2).astype(str),
    )
    model = FloWPSClassifier(m_values=[0], k_values=[1])
    assert model.fit(X, y).auc_.item() == 1
    assert model.fit(X, y, groups).auc_.item() < 0.75


def test_ridge_votes_are_offset_by_the_prevalence():
    X, y = make_synthetic_data(120, effect=1.2)
    model = FloWPSClassifier(KernelRidge(), scores="votes").fit(X[:80], y[:80])
    assert model.score(X[80:], y[80:]) > 0.85


def test_a_pipeline_has_the_importances_of_its_last_step():
    X, y = make_synthetic_data(30, 4)
    grid = {"m_values": [0], "k_values": [30]}
    alone, scaled, selected = (
        FloWPSClassifier(estimator, **grid).fit(X, y).importances(X[:2])
        for estimator in (
            LogisticRegression(),
            make_pipeline(StandardScaler(), LogisticRegression()),
            make_pipeline(SelectKBest(k=1), LogisticRegression()),
        )
    )
    np.testing.assert_allclose(scaled, alone, rtol=1e-4)
    assert (selected > 0).sum(axis=1).tolist() == [1, 1]
