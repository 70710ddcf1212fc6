"""One learner's held-out scores, and the variance that cross-validation adds to their tests.

A test statistic of cross-validated scores is a sum over pairs of patients, of one's endpoint times
the other's training outcome. Each pair occurs in both orders, since each patient trains the model
that scores the other, but a test for independent scores counts the variance of one order only.
Under the null hypothesis, the true variance is 1 + c ρ² times as large, where ρ is the correlation
of the endpoint with the training outcome. For a score that is linear in the training outcomes, c is
1. Selecting genes makes it larger: on random outcomes it was 1.0 to 1.5 for the gene score.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from flowps import metrics
from flowps.metrics import Interval
from flowps.study.analyses.endpoint import Endpoint

#: The constant c of the variance factor.
_DEPENDENCE = 1.5


@dataclass(frozen=True)
class HeldOutScores:
    """The scores of a cohort's samples, each from a model that was fitted without that patient.

    Attributes
    ----------
    values : ndarray of shape (n_repeats, n_samples)
        The scores, on a scale that all folds share.
    calls : ndarray of shape (n_repeats, n_samples), optional
        The predicted class, 0 or 1; NaN if there is none.
    is_high : ndarray of shape (n_samples,), optional
        1 above a cut-off from the training patients, and 0 otherwise; NaN if unknown.
    is_cross_validated : bool, default=False
        Whether the models were fitted to the outcomes of this cohort's other patients.
    outcome_interval : tuple of float, optional
        The AUC or C-index for the cohort's own outcome, if it is already estimated.
    """

    values: np.ndarray
    calls: np.ndarray | None = None
    is_high: np.ndarray | None = None
    is_cross_validated: bool = False
    outcome_interval: Interval | None = None

    @classmethod
    def from_fixed(cls, scores: ArrayLike, calls: ArrayLike | None = None) -> Self:
        """Wrap the scores of a model that is independent of the cohort, and its `calls`."""
        values = np.asarray(scores, float)[None]
        if calls is None:
            return cls(values)
        return cls(values, np.asarray(calls, float)[None], np.asarray(calls, float))

    def standardise(self, endpoint: Endpoint) -> np.ndarray:
        """Average the repeats, and return the z-scores of the `endpoint`'s samples."""
        means = self.values[:, endpoint.rows].mean(axis=0)
        if np.ptp(means) == 0:
            return np.zeros(len(means))
        return (means - means.mean()) / means.std(ddof=1)

    def split_at_cutoff(self, endpoint: Endpoint) -> dict[str, Endpoint]:
        """Return the ``high`` and the ``low`` scorers, omitting an empty group."""
        if self.is_high is None:
            return {}
        is_high = self.is_high[endpoint.rows]
        masks = {"high": is_high == 1, "low": is_high == 0}
        return {name: endpoint.take(mask) for name, mask in masks.items() if mask.any()}

    def compute_inflation(self, endpoint: Endpoint, outcome: Endpoint) -> float:
        """Compute the variance factor 1 + c ρ² for `endpoint`, given the training `outcome`.

        If the endpoint has only some of the samples, ρ² shrinks in proportion.
        """
        if not self.is_cross_validated:
            return 1.0
        training, tested = np.zeros((2, self.values.shape[1]))
        training[outcome.rows] = outcome.compute_residuals(outcome.sites)
        tested[endpoint.rows] = endpoint.compute_residuals(endpoint.sites)
        squared_norms = (training @ training) * (tested @ tested)
        return 1 + _DEPENDENCE * float((training @ tested) ** 2 / (squared_norms or np.inf))

    def estimate_discrimination(
        self, endpoint: Endpoint, inflation: float = 1.0, sign: int = 1
    ) -> Interval:
        """Estimate the AUC or C-index of `sign` times the scores, averaged over the repeats."""
        y, groups, sites, times = endpoint.y, endpoint.groups, endpoint.sites, endpoint.times
        pseudo_values = [
            metrics.compute_jackknife_aucs(y, values, groups, sites, times)
            for values in sign * self.values[:, endpoint.rows]
        ]
        estimate, low, _ = metrics.compute_mean_interval(np.mean(pseudo_values, axis=0))
        margin = (estimate - low) * np.sqrt(inflation)
        interval = float(np.clip(estimate, 0, 1)), estimate - margin, estimate + margin
        sizes = metrics.compute_class_sizes(y, groups, sites, times)
        return metrics.widen_auc_interval(interval, sizes, inflation)
