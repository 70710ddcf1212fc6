"""The survival baseline: a ridge Cox model on all standardised genes."""

from collections.abc import Iterator
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import minimize
from sklearn.base import BaseEstimator
from sklearn.utils import check_consistent_length
from sklearn.utils.validation import validate_data

from flowps.gene_score.scaling import get_row_indices
from flowps.gene_score.survival import validate_survival_target
from flowps.learners.ridge import standardise_rows

#: The candidate penalties, divided by the number of genes. With independent genes, the prior
#: standard deviation of the log hazard ratio ranges from 3 to 0.1.
RELATIVE_PENALTIES = np.logspace(-1, 2, 25)
#: Tuning the penalty takes O(n_samples ** 3) time, so it uses at most this many samples.
_MAX_TUNING_SAMPLES = 1200


class PartialLikelihood:
    """Cox's partial likelihood, stratified by site, with Breslow's treatment of ties.

    statsmodels has no practical ridge penalty for thousands of genes, and no score test.

    Parameters
    ----------
    events, times : ndarray of shape (n_samples,)
        The event indicators, and the times of the events or of censoring.
    sites : ndarray of shape (n_samples,), optional
        Site labels. Each site has its own baseline hazard.
    """

    def __init__(
        self, events: np.ndarray, times: np.ndarray, sites: np.ndarray | None = None
    ) -> None:
        self._events = np.asarray(events, float)
        # For each site: its rows by descending time, and where each row's tied times start and end.
        self._strata = []
        sites = np.zeros(len(times)) if sites is None else sites
        for site in np.unique(sites):
            rows = np.flatnonzero(sites == site)
            rows = rows[np.argsort(-times[rows])]
            keys = -times[rows]
            self._strata.append(
                (rows, keys.searchsorted(keys), keys.searchsorted(keys, "right") - 1)
            )

    def compute_log_likelihood(self, log_hazards: np.ndarray) -> tuple[float, np.ndarray]:
        """Compute the log likelihood and its gradient, which is the martingale residuals."""
        log_likelihood, residuals = self._events @ log_hazards, self._events.copy()
        for rows, _, log_totals, expected_events in self._sum_risk_sets(log_hazards):
            log_likelihood -= self._events[rows] @ log_totals
            residuals[rows] -= expected_events
        return float(log_likelihood), residuals

    def compute_null_residuals(self) -> np.ndarray:
        """Compute the martingale residuals of the model without covariates."""
        return self.compute_log_likelihood(np.zeros(len(self._events)))[1]

    def compute_information(
        self, matrix: np.ndarray, log_hazards: np.ndarray | None = None
    ) -> np.ndarray:
        """Compute the information matrix of the coefficients of `matrix`, by default at 0."""
        log_hazards = np.zeros(len(matrix)) if log_hazards is None else log_hazards
        information = np.zeros((matrix.shape[1], matrix.shape[1]))
        for rows, tie_ends, _, expected_events in self._sum_risk_sets(log_hazards):
            values, ends = matrix[rows], tie_ends[self._events[rows] == 1]
            hazards = np.exp(log_hazards[rows] - log_hazards[rows].max())[:, None]
            means = (hazards * values).cumsum(axis=0)[ends] / hazards.cumsum(axis=0)[ends]
            information += values.T * expected_events @ values - means.T @ means
        return information

    def compute_score_test(self, matrix: np.ndarray) -> tuple[float, int]:
        """Compute the chi-squared statistic for no effect of `matrix`, and its degrees of freedom.

        For indicator columns, this is the log-rank test.
        """
        information, vectors = np.linalg.eigh(self.compute_information(matrix))
        scores, used = self.compute_null_residuals() @ matrix @ vectors, information > 1e-8
        return float((scores[used] ** 2 / information[used]).sum()), int(used.sum())

    def _sum_risk_sets(self, log_hazards: np.ndarray) -> Iterator[tuple[np.ndarray, ...]]:
        """Yield each site's rows and tie ends, log total hazards at risk, and expected events."""
        for rows, tie_starts, tie_ends in self._strata:
            log_totals = np.logaddexp.accumulate(log_hazards[rows])[tie_ends]
            log_increments = np.where(self._events[rows], -log_totals, -np.inf)
            log_baselines = np.logaddexp.accumulate(log_increments[::-1])[::-1][tie_starts]
            yield rows, tie_ends, log_totals, np.exp(log_hazards[rows] + log_baselines)

    def fit_ridge(
        self, matrix: np.ndarray, penalty: float, information: np.ndarray | float = 0.0
    ) -> np.ndarray:
        """Maximise log likelihood - `penalty` / 2 * |b|² over the coefficients b of `matrix`.

        `information` approximates the diagonal of the information matrix, and only preconditions.
        """
        scales = 1 / np.sqrt(information + penalty)

        def compute_loss(parameters: np.ndarray) -> tuple[float, np.ndarray]:
            coefficients = parameters * scales
            log_likelihood, residuals = self.compute_log_likelihood(matrix @ coefficients)
            gradient = penalty * coefficients - residuals @ matrix
            return penalty / 2 * coefficients @ coefficients - log_likelihood, gradient * scales

        start, options = np.zeros(matrix.shape[1]), {"ftol": 1e-12}
        return (
            scales * minimize(compute_loss, start, jac=True, method="L-BFGS-B", options=options).x
        )


class RidgeCox(BaseEstimator):
    """A Cox model with a ridge penalty on standardised genes, with scikit-survival's interface.

    Parameters
    ----------
    penalty : float, optional
        ``theta`` of R's ``survival::ridge``, or glmnet's ``lambda`` times the number of samples. By
        default, it maximises the marginal likelihood of the training patients (empirical Bayes),
        with the log partial likelihood expanded to second order at 0.

    Attributes
    ----------
    mean_ : ndarray of shape (n_genes,)
        The training mean of each gene.
    scale_ : ndarray of shape (n_genes,)
        The training standard deviation of each gene; 1 for a constant gene.
    coef_ : ndarray of shape (n_genes,)
        The log hazard ratios of the standardised genes.
    penalty_ : float
        The penalty that was used.
    """

    _releases_gil = True
    _fits_rows = True

    def __init__(self, penalty: float | None = None) -> None:
        self.penalty = penalty

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sites: ArrayLike | None = None,
        *,
        rows: ArrayLike | None = None,
    ) -> Self:
        """Fit to `X`, which must have no missing values, and the structured (event, time) `y`.

        With `sites`, each site has its own baseline hazard. With `rows`, only those rows are used,
        and `X` is not copied.
        """
        values = validate_data(self, X, dtype=np.float64, ensure_all_finite=False)
        target = validate_survival_target(y)
        sites = np.zeros(len(target)) if sites is None else np.asarray(sites)
        check_consistent_length(values, target, sites)
        rows = get_row_indices(values, rows)
        scaled, self.mean_, self.scale_ = standardise_rows(values, rows)
        target, sites = target[rows], sites[rows]

        step = -(-len(scaled) // _MAX_TUNING_SAMPLES)
        subset = np.argsort(~target["event"], kind="stable")[::step] if step > 1 else slice(None)
        tuning = PartialLikelihood(target["event"][subset], target["time"][subset], sites[subset])
        components, information = _diagonalise_information(scaled[subset], tuning)
        penalties = scaled.shape[1] * RELATIVE_PENALTIES
        self.penalty_ = self.penalty or _select_penalty(components, information, tuning, penalties)
        if step > 1:
            likelihood = PartialLikelihood(target["event"], target["time"], sites)
            self.coef_ = likelihood.fit_ridge(scaled.astype(float, copy=False), self.penalty_)
        else:  # at the optimum, the penalty's gradient equals the likelihood's
            log_hazards = components @ tuning.fit_ridge(components, self.penalty_, information)
            residuals = tuning.compute_log_likelihood(log_hazards)[1].astype(scaled.dtype)
            self.coef_ = (residuals @ scaled).astype(float) / self.penalty_
        return self

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Compute the log hazard ratio against a patient with the mean training values."""
        values = validate_data(self, X, dtype=np.float64, reset=False)
        return (values - self.mean_) @ (self.coef_ / self.scale_)


def _diagonalise_information(
    scaled: np.ndarray, likelihood: PartialLikelihood
) -> tuple[np.ndarray, np.ndarray]:
    """Rotate the genes to at most n_samples components whose information at 0 is diagonal.

    A rotation leaves the ridge penalty unchanged. Returns the components and that diagonal.
    """
    if scaled.shape[1] > len(scaled):
        eigenvalues, vectors = np.linalg.eigh((scaled @ scaled.T).astype(float))
        scaled = vectors * np.sqrt(np.maximum(eigenvalues, 0))
    eigenvalues, vectors = np.linalg.eigh(likelihood.compute_information(scaled))
    return scaled @ vectors, np.maximum(eigenvalues, 0)


def _select_penalty(
    components: np.ndarray,
    information: np.ndarray,
    likelihood: PartialLikelihood,
    penalties: np.ndarray,
) -> float:
    """Return the one of `penalties` with the largest approximate marginal likelihood."""
    scores = likelihood.compute_null_residuals() @ components
    column = penalties[:, None]
    evidence = scores**2 / (information + column) - np.log1p(information / column)
    return float(penalties[evidence.sum(axis=1).argmax()])
