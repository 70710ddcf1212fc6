"""What the gene score's classifier and its survival model share: everything but the target."""

from abc import ABC, abstractmethod
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils import Tags, check_array
from sklearn.utils.validation import check_is_fitted, validate_data

from flowps.gene_score.panel import fit_panel_weights
from flowps.gene_score.scaling import (
    TrainingMatrix,
    compute_scores,
    compute_terms,
    get_row_indices,
    make_row_blocks,
)
from flowps.gene_score.weights import fit_weights

_COLUMNS = ["weight", "mean", "scale", "reach", "plain_centre", "flowps_centre"]
# Infinities are rejected as the rows in use are read, which saves a pass over the whole matrix.
MATRIX_CHECKS = {"dtype": [np.float64, np.float32], "order": "C", "ensure_all_finite": False}
_WEIGHTS_PER_BLOCK = 2**23


class BaseGeneScore(BaseEstimator, ABC):
    """A weighted sum of scaled genes. A subclass converts its outcomes to numeric targets."""

    threshold_: float

    def __init__(self, max_genes: int | None = None) -> None:
        self.max_genes = max_genes

    @abstractmethod
    def _compute_targets(self, training: TrainingMatrix, outcomes: np.ndarray) -> np.ndarray:
        """Convert `outcomes` of shape (n_outcomes, n_patients) to targets of the same shape."""

    def _fit_targets(self, training: TrainingMatrix, targets: np.ndarray) -> float:
        """Fit and store the weights, and return the expected slope of new scores on `targets`."""
        [weights], [slope] = self._compute_weights(training, targets[None])
        self.weights_, self.summaries_ = weights.astype(float), training.summaries
        if self.max_genes is not None:  # so that `no_gene` depends on the panel's genes alone
            self.summaries_ = {
                **self.summaries_,
                "reach": self.summaries_["reach"] * (weights != 0),
            }
        return float(slope)

    def _compute_weights(
        self, training: TrainingMatrix, targets: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        if self.max_genes is None:
            return fit_weights(training, targets)
        return fit_panel_weights(training, targets, self.max_genes)

    def score_details(self, X: ArrayLike, *, rows: ArrayLike | None = None) -> pd.DataFrame:
        """Compute the ``plain`` and ``flowps`` score of each patient, or of those in `rows`.

        ``no_gene`` flags a patient for whom trimming leaves no gene, and whose
        ``flowps`` score is therefore the plain one.
        """
        matrix = self._validate_queries(X)
        rows = get_row_indices(matrix, rows)
        index = X.index[rows] if isinstance(X, pd.DataFrame) else None
        return pd.DataFrame(compute_scores(matrix, rows, self.summaries_, self.weights_), index)

    def contributions(self, X: ArrayLike, *, rows: ArrayLike | None = None) -> pd.DataFrame:
        """Compute each gene's term of the ``flowps`` score of each patient, or of those in `rows`.

        A row sums to the score.
        """
        matrix = self._validate_queries(X)
        rows = get_row_indices(matrix, rows)
        contributions = np.empty((len(rows), matrix.shape[1]))
        for block in make_row_blocks(*contributions.shape):
            terms = compute_terms(matrix[rows[block]], self.summaries_)
            np.multiply(terms, self.weights_, out=contributions[block])
        index = X.index[rows] if isinstance(X, pd.DataFrame) else None
        return pd.DataFrame(contributions, index, self._get_gene_names(), copy=False)

    def gene_table(self) -> pd.DataFrame:
        """Return the fitted parameters, with a row per gene.

        A value x is scaled as z = (x - ``mean``) / ``scale``, and then clipped at 2. It adds
        ``weight`` * (z - ``plain_centre``) to the plain score. If abs(z) was below ``reach`` before
        clipping, it adds ``weight`` * (z - ``flowps_centre``) to the FloWPS score. The centres give
        each term a training mean of 0, so that omitting a missing value favours neither class.
        """
        check_is_fitted(self)
        return pd.DataFrame({"weight": self.weights_, **self.summaries_}, self._get_gene_names())

    @classmethod
    def from_gene_table(cls, table: pd.DataFrame, threshold: float = 0.0) -> Self:
        """Restore a fitted estimator from a `gene_table`."""
        if missing_columns := [name for name in _COLUMNS if name not in table]:
            raise ValueError(f"The gene table lacks the columns {', '.join(missing_columns)}.")
        columns = {name: table[name].to_numpy(float, copy=True) for name in _COLUMNS}
        if not np.isfinite(list(columns.values())).all() or (columns["scale"] <= 0).any():
            raise ValueError("The gene table must have finite values, and scales above 0.")
        model = cls()
        model.threshold_ = threshold
        model.weights_, model.summaries_ = columns.pop("weight"), columns
        model.n_features_in_ = len(table)
        if table.index.inferred_type == "string":
            model.feature_names_in_ = table.index.to_numpy(object)
        return model

    def scores_for_outcomes(
        self,
        X_train: ArrayLike,
        Y_train: ArrayLike,
        X_test: ArrayLike,
        sites: ArrayLike | None = None,
    ) -> np.ndarray:
        """Compute the ``flowps`` scores of a separate fit on each column of `Y_train`.

        The result has shape (n_test, n_outcomes). The estimator is not modified.
        """
        training = TrainingMatrix(check_array(X_train, **MATRIX_CHECKS), sites, None)
        outcomes = self._compute_targets(training, np.asarray(Y_train).T)
        test_values = check_array(X_test, **MATRIX_CHECKS)
        n_blocks = 1 + len(outcomes) * test_values.shape[1] // _WEIGHTS_PER_BLOCK
        terms = compute_terms(test_values, training.summaries).astype(np.float32)
        blocks = np.array_split(outcomes, min(n_blocks, len(outcomes)))
        return np.hstack(
            [terms @ self._compute_weights(training, block)[0].T for block in blocks], dtype=float
        )

    def _validate_queries(self, X: ArrayLike) -> np.ndarray:
        check_is_fitted(self)
        return validate_data(self, X, reset=False, **MATRIX_CHECKS)

    def _get_gene_names(self) -> pd.Index:
        names = getattr(self, "feature_names_in_", np.arange(self.n_features_in_))
        return pd.Index(names, name="gene")

    def __sklearn_tags__(self) -> Tags:
        """Declare that `X` may contain NaN."""
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags
