"""Pipeline steps that scikit-learn and imbalanced-learn do not provide."""

from typing import Any, Self

import joblib
import numpy as np
from scipy.linalg import qr
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.compose import ColumnTransformer, make_column_transformer
from sklearn.neural_network import MLPRegressor

#: The most recent fit of a `CachedSelector`, by a hash of the selector and its training data.
_fit_cache: dict[str, Any] = {}


class Autoencoder(TransformerMixin, MLPRegressor):
    """An `MLPRegressor` that is trained to reconstruct its input."""

    def fit(self, X: np.ndarray, y: Any = None) -> Self:
        """Fit the network with `X` as the target; `y` is ignored."""
        return super().fit(X, X)

    def transform(self, X: np.ndarray) -> np.ndarray:
        """Return the activations of the first ReLU layer."""
        return np.maximum(X @ self.coefs_[0] + self.intercepts_[0], 0)


class CachedSelector(TransformerMixin, BaseEstimator):
    """A wrapper that lets several pipelines share one fit of a slow, seeded `selector`."""

    def __init__(self, selector: Any) -> None:
        self.selector = selector

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        """Fit a clone of `selector`, unless the previous fit had the same parameters and data."""
        key = joblib.hash((self.selector, X, y))
        self.selector_ = _fit_cache.get(key) or clone(self.selector).fit(X, y)
        _fit_cache.clear()
        _fit_cache[key] = self.selector_
        return self

    def transform(self, X: np.ndarray) -> np.ndarray:
        """Return the selected columns of `X`."""
        return self.selector_.transform(X)


def freeze_selection(selector: Any) -> ColumnTransformer:
    """Return a step that keeps the genes of the fitted `selector` in every fold."""
    return make_column_transformer(("passthrough", selector.get_support(indices=True).tolist()))


def score_linear_independence(X: np.ndarray, y: Any = None) -> np.ndarray:
    """Compute each gene's distance from the span of the genes that precede it in a pivoted QR."""
    triangular, pivots = qr(X - X.mean(axis=0), mode="r", pivoting=True)
    distances = np.zeros(X.shape[1])
    distances[pivots[: min(X.shape)]] = np.abs(triangular.diagonal())
    return distances
