"""The baseline: ridge regression on all standardised genes."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.linear_model import Ridge
from sklearn.utils import assert_all_finite
from sklearn.utils.validation import validate_data

from flowps._labels import encode_binary_labels
from flowps.gene_score.scaling import get_row_indices, shift_rows

PENALTIES = np.logspace(-1, 6, 15)
#: Tuning the penalty takes O(n_samples ** 3) time, so it uses at most this many samples.
_MAX_TUNING_SAMPLES = 1200
#: The limit with over twice as many genes as samples. The genes' noise then acts as a penalty
#: itself, and the best penalty depends little on the number of samples.
_MAX_WIDE_TUNING_SAMPLES = 420


class StandardisedRidge(ClassifierMixin, BaseEstimator):
    """`StandardScaler` and `RidgeClassifierCV` in one step, several times faster on many genes.

    The penalty is the one with the least leave-one-out squared error, among at most 1,200 of the
    patients, or 420 if there are over twice as many genes as patients.

    Attributes
    ----------
    mean_ : ndarray of shape (n_genes,)
        The training mean of each gene.
    scale_ : ndarray of shape (n_genes,)
        The training standard deviation of each gene; 1 for a constant gene.
    coef_ : ndarray of shape (n_genes,)
        The weights of the standardised genes.
    intercept_ : float
        The mean of the outcomes, encoded as -1 and 1.
    penalty_ : float
        The selected value from `PENALTIES`.
    """

    _releases_gil = True
    _fits_rows = True

    def fit(self, X: ArrayLike, y: ArrayLike, *, rows: ArrayLike | None = None) -> Self:
        """Fit to `X`, which must have no missing values, and the binary outcomes `y`.

        With `rows`, only those rows of `X` and `y` are used, and `X` is not copied.
        """
        values, outcomes = validate_data(self, X, y, dtype=np.float64, ensure_all_finite=False)
        rows = get_row_indices(values, rows)
        self.classes_, labels = encode_binary_labels(outcomes[rows])
        scaled, self.mean_, self.scale_ = standardise_rows(values, rows)
        self.intercept_ = float(2 * labels.mean() - 1)
        targets = 2 * labels - 1 - self.intercept_

        is_wide = scaled.dtype == np.float32
        tuning_count = _MAX_WIDE_TUNING_SAMPLES if is_wide else _MAX_TUNING_SAMPLES
        if len(rows) <= tuning_count:
            self.penalty_, duals = _tune_penalty(scaled, targets)
            coefficients = duals.astype(scaled.dtype) @ scaled
        else:
            positions = np.linspace(0, len(rows) - 1, tuning_count, dtype=int)
            tuning_rows = np.argsort(labels, kind="stable")[positions]
            self.penalty_, _ = _tune_penalty(scaled[tuning_rows], targets[tuning_rows])
            # Conjugate gradients need no Gram matrix, whose cost is quadratic in the samples.
            solver = "sparse_cg" if is_wide else "cholesky"
            ridge = Ridge(self.penalty_, fit_intercept=False, copy_X=False, solver=solver, tol=1e-4)
            coefficients = ridge.fit(scaled, targets).coef_
        self.coef_ = coefficients.astype(float)
        return self

    def decision_function(self, X: ArrayLike) -> np.ndarray:
        """Compute the regression's prediction, which is positive for the second class."""
        values = validate_data(self, X, dtype=np.float64, reset=False)
        slopes = self.coef_ / self.scale_
        return values @ slopes + (self.intercept_ - self.mean_ @ slopes)

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Predict the second class where `decision_function` is positive, else the first."""
        return self.classes_[(self.decision_function(X) > 0).astype(int)]


def standardise_rows(X: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the z-scores of the `rows` of `X`, and each gene's mean and scale (1 if constant).

    With over twice as many genes as rows, the Gram matrix is well conditioned, and the z-scores
    are in single precision.
    """
    scaled, origin = shift_rows(X, rows, np.float32 if X.shape[1] > 2 * len(rows) else float)
    offset = np.ones(len(rows), scaled.dtype) @ scaled / len(rows)
    assert_all_finite(offset, input_name="X")
    scaled -= offset
    mean, std = origin + offset, np.sqrt(np.einsum("pg,pg->g", scaled, scaled) / len(rows))
    scale = np.where(std > 1e-12 * np.abs(mean), std, 1)
    scaled *= 1 / scale
    return scaled, mean, scale.astype(float)


def _tune_penalty(scaled: np.ndarray, targets: np.ndarray) -> tuple[float, np.ndarray]:
    """Return the penalty with the least leave-one-out error, and its dual coefficients.

    `scaled` and `targets` are centred again, since they may be a subsample.
    """
    (n, n_genes), targets = scaled.shape, targets - targets.mean()
    if n_genes < n:
        vectors, singular_values, _ = np.linalg.svd(
            scaled - scaled.mean(axis=0), full_matrices=False
        )
        eigenvalues = singular_values**2
    else:
        gram = (scaled @ scaled.T).astype(float)
        gram -= gram.mean(axis=0)
        eigenvalues, vectors = np.linalg.eigh(gram - gram.mean(axis=1, keepdims=True))
        eigenvalues = np.maximum(eigenvalues, 0)

    # A column for each penalty. A leave-one-out error is a residual over (1 - leverage).
    shrinkage = eigenvalues[:, None] / (eigenvalues[:, None] + PENALTIES)
    residuals = targets[:, None] - vectors @ (shrinkage * (targets @ vectors)[:, None])
    errors = residuals / (1 - 1 / n - vectors**2 @ shrinkage)
    best = (errors**2).sum(axis=0).argmin()
    return float(PENALTIES[best]), residuals[:, best] / PENALTIES[best]
