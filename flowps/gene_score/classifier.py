"""The gene score as a scikit-learn classifier."""

from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import expit
from sklearn.base import ClassifierMixin
from sklearn.utils import Tags, check_array
from sklearn.utils.validation import validate_data

from flowps._labels import encode_binary_labels
from flowps.gene_score.base import MATRIX_CHECKS, BaseGeneScore
from flowps.gene_score.scaling import TrainingMatrix


class GeneScoreClassifier(ClassifierMixin, BaseGeneScore):
    """Score a patient by a weighted sum of genes, with no tuned hyperparameters.

    Each gene is centred, divided by its standard deviation plus the median standard deviation, and
    clipped at 2. Half of the score is a ridge regression on the 2,000 most variable genes. The
    other half weights each gene by its difference of class means, soft-thresholded to keep 100%,
    20%, 5% and 1% of the genes, and averages those four sums.

    The ``plain`` score uses every gene. The ``flowps`` score omits the genes on which the patient
    is 3 standard deviations or more from the training mean. This trimming resembles FloWPS's m,
    but uses no windows: there are no neighbours and no refit, and all patients share one set of
    weights. In both scores, a missing value contributes 0, and the training mean is 0.

    Parameters
    ----------
    max_genes : int, optional
        The panel size: the number of genes with a nonzero weight. By default, all genes.

    Attributes
    ----------
    classes_ : ndarray of shape (2,)
        The class labels. A higher score indicates the second.
    weights_ : ndarray of shape (n_genes,)
        The weight of each scaled gene.
    summaries_ : dict of ndarray of shape (n_genes,)
        The other columns of `gene_table`.
    threshold_ : float
        The midpoint of the two classes' expected scores for new patients.

    Examples
    --------
    >>> from sklearn.datasets import make_classification
    >>> X, y = make_classification(80, 500, random_state=0)
    >>> model = GeneScoreClassifier().fit(X[:70], y[:70])
    >>> np.allclose(model.contributions(X[70:]).sum(axis=1), model.score_details(X[70:])["flowps"])
    True
    """

    _releases_gil = True

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sites: ArrayLike | None = None,
        *,
        rows: ArrayLike | None = None,
    ) -> Self:
        """Fit the weights of the genes.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_genes)
            Expression values; NaN marks a missing value.
        y : array-like of shape (n_samples,)
            Outcomes of two classes.
        sites : array-like of shape (n_samples,), optional
            Site or batch labels. The classes are then compared within each site.
        rows : array-like of int or bool, optional
            Fit on these rows of `X`, `y` and `sites` only, without copying `X`.
        """
        matrix, outcomes = validate_data(self, X, y, **MATRIX_CHECKS)
        training = TrainingMatrix(matrix, sites, rows)
        self.classes_, labels = encode_binary_labels(outcomes[training.rows])
        self.threshold_ = self._fit_targets(training, labels) * float(0.5 - labels.mean())
        return self

    def decision_function(self, X: ArrayLike) -> np.ndarray:
        """Compute the ``flowps`` score minus ``threshold_``."""
        return self.score_details(X)["flowps"].to_numpy() - self.threshold_

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """Compute the logistic of `decision_function` for each class. It is uncalibrated."""
        score = self.decision_function(X)
        return expit(np.column_stack([-score, score]))

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Predict the second class where the score is above ``threshold_``, else the first."""
        above = self.decision_function(X) > 0
        return self.classes_[above.astype(int)]

    @classmethod
    def from_gene_table(cls, table: pd.DataFrame, threshold: float = 0.0) -> Self:
        """Restore a fitted classifier for the classes 0 and 1 from a `gene_table`."""
        model = super().from_gene_table(table, threshold)
        model.classes_ = np.array([0, 1])
        return model

    def _compute_targets(self, training: TrainingMatrix, outcomes: np.ndarray) -> np.ndarray:
        return check_array(outcomes)

    def __sklearn_tags__(self) -> Tags:
        """Declare that only binary outcomes are supported."""
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags
