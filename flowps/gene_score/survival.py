"""The gene score for censored survival times, with scikit-survival's interface."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import Tags, check_consistent_length
from sklearn.utils.validation import validate_data

from flowps.gene_score.base import MATRIX_CHECKS, BaseGeneScore
from flowps.gene_score.scaling import TrainingMatrix
from flowps.survival_models import validate_follow_up


def make_survival_target(event: ArrayLike, time: ArrayLike) -> np.ndarray:
    """Combine event indicators and times of one shape into scikit-survival's structured array.

    >>> make_survival_target([1, 0], [2.5, 7])["event"]
    array([ True, False])
    """
    time, event = validate_follow_up(time, event)
    target = np.empty(time.shape, [("event", bool), ("time", float)])
    target["event"], target["time"] = event, time
    return target


def validate_survival_target(y: ArrayLike) -> np.ndarray:
    """Validate a structured array of (event, time), and name its fields ``event`` and ``time``."""
    fields = getattr(getattr(y, "dtype", None), "names", None)
    if fields is None or len(fields) != 2:
        raise ValueError(
            "y must be a structured array with an event field and then a time field; "
            "use flowps.gene_score.make_survival_target(event, time)."
        )
    return make_survival_target(*(np.asarray(y)[field] for field in fields))


def compute_martingale_residuals(
    target: np.ndarray, sites: np.ndarray, *, gehan: bool = False
) -> np.ndarray:
    """Compute each event indicator minus the Nelson-Aalen cumulative hazard of its site.

    A gene's sum of products with these residuals is the score statistic of its stratified Cox
    model, with Breslow's treatment of ties. With `gehan`, each event is weighted by the fraction of
    its site that is still at risk. The result is then Gehan's score: the fraction of the site known
    to outlive the patient, minus the fraction that the patient is known to outlive.

    >>> target = make_survival_target([1, 0, 1, 0], [1, 2, 3, 4])
    >>> compute_martingale_residuals(target, np.zeros(4), gehan=True)
    array([ 0.75, -0.25,  0.  , -0.5 ])
    """
    residuals = target["event"].astype(float)
    for site in np.unique(sites):
        members = sites == site
        _, time_index, counts = np.unique(
            target["time"][members], return_inverse=True, return_counts=True
        )
        at_risk = counts[::-1].cumsum()[::-1]
        if gehan:
            residuals[members] *= at_risk[time_index] / at_risk[0]
        hazards = np.bincount(time_index, residuals[members]) / at_risk
        residuals[members] -= hazards.cumsum()[time_index]
    return residuals


class GeneScoreSurvival(BaseGeneScore):
    """Score a patient's risk of an event by a weighted sum of genes.

    The scaling, weights and trimming are those of `GeneScoreClassifier`. In place of the class,
    the target is Gehan's score, which counts the pairs of patients that the C-index compares. A
    higher score is a higher risk.

    Parameters
    ----------
    max_genes : int, optional
        The panel size: the number of genes with a nonzero weight. By default, all genes.

    Attributes
    ----------
    weights_ : ndarray of shape (n_genes,)
        The weight of each scaled gene.
    summaries_ : dict of ndarray of shape (n_genes,)
        The other columns of `gene_table`.
    threshold_ : float
        The mean training score, which is 0. It separates high risk from low risk.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(100, 50))
    >>> y = make_survival_target(rng.random(100) < 0.8, rng.exponential(np.exp(-X[:, 0])))
    >>> int(GeneScoreSurvival().fit(X, y).weights_.argmax())
    0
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
        y : structured array of shape (n_samples,)
            The event indicator in the first field, and the time of the event or of censoring in
            the second; see `make_survival_target`.
        sites : array-like of shape (n_samples,), optional
            Site or batch labels. Each site then has its own baseline hazard.
        rows : array-like of int or bool, optional
            Fit on these rows of `X`, `y` and `sites` only, without copying `X`.
        """
        matrix, target = validate_data(self, X, **MATRIX_CHECKS), validate_survival_target(y)
        check_consistent_length(matrix, target)
        training = TrainingMatrix(matrix, sites, rows)
        if not target["event"][training.rows].any():
            raise ValueError("y has no event: every training patient is censored.")
        [gehan_scores] = self._compute_targets(training, target[None, training.rows])
        self._fit_targets(training, gehan_scores)
        self.threshold_ = 0.0
        return self

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Compute each patient's risk score, which is the ``flowps`` column of `score_details`."""
        return self.score_details(X)["flowps"].to_numpy()

    def _compute_targets(self, training: TrainingMatrix, outcomes: np.ndarray) -> np.ndarray:
        targets, sites = validate_survival_target(outcomes), training.site
        return np.array([compute_martingale_residuals(row, sites, gehan=True) for row in targets])

    def __sklearn_tags__(self) -> Tags:
        """Declare that `fit` requires `y`."""
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags
