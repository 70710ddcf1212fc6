"""Operations that the engine needs from any scikit-learn estimator."""

import numpy as np
from scipy.special import expit
from sklearn.base import BaseEstimator, clone
from sklearn.kernel_ridge import KernelRidge
from sklearn.pipeline import Pipeline


def is_centred(model: BaseEstimator) -> bool:
    """Return whether `model` has no intercept, so that its output on a window is centred on 0."""
    if isinstance(model, Pipeline):
        return is_centred(model[-1])
    if isinstance(model, KernelRidge):
        return model.kernel == "linear"
    return not hasattr(model, "decision_function") and not getattr(model, "fit_intercept", True)


def predict_continuous(model: BaseEstimator, X: np.ndarray) -> np.ndarray:
    """Predict the probability of class 1, else the logistic of the decision, else the target."""
    if hasattr(model, "predict_proba"):
        return model.predict_proba(X)[:, 1]
    if hasattr(model, "decision_function"):
        return expit(model.decision_function(X))
    return model.predict(X)


def clone_with_seed(estimator: BaseEstimator, seed: int) -> BaseEstimator:
    """Clone `estimator`, and set every ``random_state`` that is None to `seed`."""
    unset = [
        name
        for name, value in estimator.get_params().items()
        if name.endswith("random_state") and value is None
    ]
    return clone(estimator).set_params(**dict.fromkeys(unset, seed))
