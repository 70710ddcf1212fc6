"""The candidate survival scores of the plan. Each changes the target or the weights."""

from collections.abc import Callable

import numpy as np
from scipy.special import xlogy
from sklearn.decomposition import PCA
from sklearn.linear_model import Ridge

from flowps.gene_score import GeneScoreSurvival
from flowps.gene_score.scaling import TrainingMatrix
from flowps.gene_score.survival import compute_martingale_residuals
from flowps.gene_score.weights import RIDGE_GENES

type Weighting = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]


def compute_null_residuals(target: np.ndarray) -> np.ndarray:
    """Compute the martingale residuals of a cohort with one site."""
    return compute_martingale_residuals(target, np.zeros(len(target)))


def compute_deviance_residuals(target: np.ndarray) -> np.ndarray:
    """Compute the deviance residuals, a more symmetric form of the martingale residuals."""
    residuals, event = compute_null_residuals(target), target["event"]
    deviances = -2 * (residuals + xlogy(event, event - residuals))
    return np.sign(residuals) * np.sqrt(deviances.clip(0))


def compute_peto_scores(target: np.ndarray) -> np.ndarray:
    """Compute S(t-) + S(t) - 1 for an event at t, and S(t) - 1 if censored; S is Kaplan-Meier's."""
    _, time_index, counts = np.unique(target["time"], return_inverse=True, return_counts=True)
    hazards = np.bincount(time_index, target["event"]) / counts[::-1].cumsum()[::-1]
    survival = np.r_[1, (1 - hazards).cumprod()]
    return target["event"] * survival[time_index] + survival[time_index + 1] - 1


def fit_ridge_only(values: np.ndarray, targets: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Replace `weights` by a ridge regression on the most variable genes."""
    genes = np.argsort(values.var(axis=0))[-RIDGE_GENES:]
    penalty = (values[:, genes] ** 2).sum() / len(values)
    ridge_weights = np.zeros_like(weights)
    ridge_weights[genes] = Ridge(penalty).fit(values[:, genes], targets).coef_
    return ridge_weights


def add_principal_component(
    values: np.ndarray, targets: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Add the first component of the top 5% of genes, scaled to the training scores' variance."""
    genes = np.argsort(np.abs(targets @ values))[-max(values.shape[1] // 20, 1) :]
    loadings = np.zeros_like(weights)
    [loadings[genes]] = PCA(1, random_state=0).fit(values[:, genes]).components_
    component = values @ loadings
    return (
        weights
        + loadings * np.sign(component @ targets) * (values @ weights).std() / component.std()
    )


class CandidateScore(GeneScoreSurvival):
    """`GeneScoreSurvival` with another `target` and, optionally, a `weighting` step."""

    def __init__(
        self, target: Callable[[np.ndarray], np.ndarray], weighting: Weighting | None = None
    ) -> None:
        super().__init__()
        self.target, self.weighting = target, weighting

    def _compute_targets(self, training: TrainingMatrix, outcomes: np.ndarray) -> np.ndarray:
        return np.array([self.target(outcome) for outcome in outcomes])

    def _fit_targets(self, training: TrainingMatrix, targets: np.ndarray) -> float:
        slope = super()._fit_targets(training, targets)
        if self.weighting is not None:
            self.weights_ = self.weighting(training.values, targets, self.weights_)
        return slope


CANDIDATES = {
    "martingale residuals": CandidateScore(compute_null_residuals),
    "deviance residuals": CandidateScore(compute_deviance_residuals),
    "Gehan scores": GeneScoreSurvival(),
    "Peto scores": CandidateScore(compute_peto_scores),
    "Peto scores, ridge only": CandidateScore(compute_peto_scores, fit_ridge_only),
    "Peto scores, with a principal component": CandidateScore(
        compute_peto_scores, add_principal_component
    ),
}
