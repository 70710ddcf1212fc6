"""The relapse thesis's baseline and final model: the learners relapse-l1 and relapse-bagging.

Both are whole pipelines, so gene selection and resampling use the training set only.
"""

import warnings
from collections import Counter
from typing import Any, Self

import numpy as np
from imblearn import FunctionSampler
from imblearn.ensemble import BalancedBaggingClassifier
from imblearn.pipeline import Pipeline, make_pipeline
from imblearn.under_sampling import EditedNearestNeighbours
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler

from flowps.stability import compute_f_statistics, make_l1_regression


class SelectAtMostK(SelectKBest):
    """`SelectKBest` that keeps every gene, without a warning, if there are fewer than `k`."""

    def fit(self, X: Any, y: Any = None) -> Self:
        """Score the genes of `X` against `y`."""
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "k=.* is greater than n_features")
            return super().fit(X, y)


def edit_nearest_neighbours(X: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Drop each majority-class sample that has the other class among its 3 nearest neighbours.

    No sample is dropped if that would leave a class with fewer than 2.
    """
    if len(y) > 3:  # a patient and three neighbours
        X_kept, y_kept = EditedNearestNeighbours().fit_resample(X, y)
        if all(np.sum(y_kept == label) >= 2 for label in np.unique(y)):
            return X_kept, y_kept
    return X, y


def make_stratified_bagging(
    estimator: BaseEstimator, n_estimators: int, random_state: int | None = None
) -> BalancedBaggingClassifier:
    """Make an ensemble of `estimator` on bootstrap samples that are stratified by class."""
    return BalancedBaggingClassifier(
        estimator,
        n_estimators=n_estimators,
        max_samples=None,
        bootstrap=False,
        sampling_strategy=Counter,  # keeps the size of each class
        replacement=True,
        random_state=random_state,
    )


def make_baseline(random_state: int | None = None) -> Pipeline:
    """Make the thesis's baseline: a balanced L1 logistic regression with C = 0.1, on all genes."""
    return make_pipeline(StandardScaler(), make_l1_regression(random_state))


def make_final_model(random_state: int | None = None) -> Pipeline:
    """Make the thesis's final model: 50 genes by ANOVA, edited nearest neighbours, and bagging."""
    regression = LogisticRegression(C=30, class_weight="balanced", max_iter=1000)
    return make_pipeline(
        SelectAtMostK(compute_f_statistics, k=50),
        StandardScaler(),
        FunctionSampler(func=edit_nearest_neighbours),
        make_stratified_bagging(regression, 25, random_state),
    )
