"""The outputs of the authors' program; see reference/README.md."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.dummy import DummyRegressor
from sklearn.kernel_ridge import KernelRidge
from sklearn.naive_bayes import BernoulliNB
from sklearn.svm import LinearSVC

from flowps import evaluate, loo_lattice

REFERENCE = Path(__file__).parent / "reference"
LEARNERS = {
    "BernoulliNB": BernoulliNB(fit_prior=False),
    "KernelRidge": KernelRidge(),
    "LinearSVC": LinearSVC(C=1),
    "knn": DummyRegressor(),
}


@pytest.mark.parametrize("name", LEARNERS)
def test_lattice(name):
    cohort = pd.read_csv(REFERENCE / "cohort.csv", index_col=0)
    X, y = cohort.drop(columns="response"), cohort["response"] // 100
    actual = loo_lattice(X, y, LEARNERS[name], range(1, 14), range(32, 48), scores="votes")
    expected = np.loadtxt(REFERENCE / f"{name}.lattice.csv", delimiter=",")
    np.testing.assert_allclose(100 * actual.reshape(expected.shape), expected, atol=1e-4)


def test_final_scores_from_the_authors_file():
    names = {"bnb": "BernoulliNB", "rr": "KernelRidge", "svm": "LinearSVC"}
    options = {"protocol": "published", "markers": "all", "m": range(1, 14), "k": range(32, 48)}
    evaluation = evaluate(REFERENCE / "cohort.csv", learners=list(names), jobs=1, **options)
    for learner, actual in evaluation.predictions.groupby("learner"):
        expected = pd.read_csv(REFERENCE / f"{names[learner]}.scores.csv")
        assert list(actual["sample"]) == list(expected["names"])
        np.testing.assert_allclose(100 * actual["flowps"], expected["flowps_score"], atol=1e-4)
    summary = evaluation.summary
    assert summary["optimistic"].equals(summary["kind"] == "model")  # the baseline is nested
    assert evaluation.verdict[0].startswith("Optimistic")
    assert not evaluation.better_than_chance
