"""An endpoint, of two classes or of survival times, and the regression on it."""

import warnings
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from scipy.special import ndtr

from flowps.cohorts import Cohort
from flowps.gene_score.survival import compute_martingale_residuals, make_survival_target
from flowps.metrics import Z_95
from flowps.survival_models import RegressionFit, fit_cox

#: The standard error of a log ratio above which the data are separated and give no estimate.
_MAX_STANDARD_ERROR = 10.0


class Effect(NamedTuple):
    """An estimate, its 95% confidence limits, and the two-sided p-value."""

    estimate: float
    low: float
    high: float
    p: float

    def exponentiate(self) -> Effect:
        """Convert a log ratio to a ratio."""
        estimate, low, high = np.exp(self[:3]).tolist()
        return Effect(estimate, low, high, self.p)


NO_EFFECT_ESTIMATE = Effect(np.nan, np.nan, np.nan, np.nan)


@dataclass(frozen=True)
class Endpoint:
    """The samples for which an outcome is known. Each array has an item per such sample.

    Attributes
    ----------
    name : str
        The column of the times or, for two classes, of the outcome.
    is_adverse : bool
        Whether `y` = 1 is bad for the patient.
    rows : ndarray
        The sample's row in the cohort.
    y : ndarray
        The class, or the event indicator.
    times : ndarray or None
        The follow-up time; None for two classes.
    patients, groups, sites : ndarray
        The indices of `Cohort.patients`, for counts, and of `Cohort.groups` and `Cohort.sites`.
    """

    name: str
    is_adverse: bool
    rows: np.ndarray
    y: np.ndarray
    times: np.ndarray | None
    patients: np.ndarray
    groups: np.ndarray
    sites: np.ndarray

    @classmethod
    def from_cohort(cls, cohort: Cohort, name: str) -> Self:
        """Make the endpoint of a cohort's own outcome."""
        rows, groups, sites = np.arange(len(cohort.y)), cohort.groups, cohort.sites
        return cls(
            name,
            is_adverse=cohort.times is not None or cohort.outcome.name == "relapse",
            rows=rows,
            y=cohort.y,
            times=cohort.times,
            patients=cohort.patients,
            groups=rows if groups is None else groups,
            sites=np.zeros_like(rows) if sites is None else sites,
        )

    @property
    def measure(self) -> str:
        """The ratio whose logarithm `estimate_effects` returns."""
        return "odds ratio" if self.times is None else "hazard ratio"

    def take(self, mask: np.ndarray) -> Self:
        """Return the samples in the boolean `mask`."""
        return replace(
            self,
            rows=self.rows[mask],
            y=self.y[mask],
            times=None if self.times is None else self.times[mask],
            patients=self.patients[mask],
            groups=self.groups[mask],
            sites=self.sites[mask],
        )

    def count_patients(self, mask: np.ndarray | slice = slice(None)) -> int:
        """Count the patients, by default all, who have a sample in the boolean `mask`."""
        return len(np.unique(self.patients[mask]))

    def compute_residuals(self, strata: np.ndarray) -> np.ndarray:
        """Compute `y` minus its expected value in the sample's stratum."""
        if self.times is None:
            return self.y - pd.Series(self.y).groupby(strata).transform("mean").to_numpy()
        return compute_martingale_residuals(make_survival_target(self.y, self.times), strata)

    def estimate_effects(
        self, terms: np.ndarray, inflation: float = 1.0, *, robust: bool = False
    ) -> list[Effect]:
        """Fit a logistic or Cox model, stratified by site, and test each term's log ratio.

        Parameters
        ----------
        terms : ndarray of shape (n_samples, n_terms)
            A term that the sites and the earlier terms determine has no estimate.
        inflation : float, default=1
            Multiplies each variance.
        robust : bool, default=False
            Take the larger of the model's variance and the sandwich estimate by patient. This is
            always done if a patient has several samples.
        """
        is_informative = self._mask_informative_sites()
        endpoint, terms = self.take(is_informative), terms[is_informative].astype(float)
        effects = [NO_EFFECT_ESTIMATE] * terms.shape[1]
        if not (columns := _select_independent_columns(terms, endpoint.sites)):
            return effects
        is_clustered = robust or pd.Index(endpoint.groups).has_duplicates
        fit = endpoint._fit_regression(terms[:, columns], endpoint.groups if is_clustered else None)
        errors = np.sqrt(inflation * np.diag(np.fmax(fit.covariance, fit.model_covariance)))
        for column, estimate, error in zip(columns, fit.coefficients, errors, strict=True):
            if error < _MAX_STANDARD_ERROR:
                limits = estimate - Z_95 * error, estimate + Z_95 * error
                effects[column] = Effect(estimate, *limits, 2 * ndtr(-abs(estimate) / error))
        return effects

    def _mask_informative_sites(self) -> np.ndarray:
        """Mask the samples of the sites with an event or, for two classes, with both."""
        has_positive = np.isin(self.sites, self.sites[self.y == 1])
        if self.times is None:
            return has_positive & np.isin(self.sites, self.sites[self.y == 0])
        return has_positive

    def _fit_regression(self, terms: np.ndarray, groups: np.ndarray | None) -> RegressionFit:
        if self.times is None:
            return _fit_logistic(self.y, terms, self.sites, groups)
        return fit_cox(self.times, self.y, terms, self.sites, groups)


def _fit_logistic(
    y: np.ndarray, terms: np.ndarray, sites: np.ndarray, groups: np.ndarray | None
) -> RegressionFit:
    """Fit a logistic model with an intercept for each site; the arguments are as for `fit_cox`."""
    from statsmodels.genmod.families import Binomial  # slow to import
    from statsmodels.genmod.generalized_linear_model import GLM

    model = GLM(y, np.column_stack([terms, sites[:, None] == np.unique(sites)]), Binomial())
    sandwich = {"cov_type": "cluster", "cov_kwds": {"groups": groups, "use_correction": False}}
    with warnings.catch_warnings(action="ignore"):  # separation shows in the standard errors
        fit = model.fit(**({} if groups is None else sandwich))
    kept = slice(terms.shape[1])
    covariances = fit.cov_params()[kept, kept], fit.normalized_cov_params[kept, kept]
    return RegressionFit(fit.params[kept], *covariances)


def _select_independent_columns(terms: np.ndarray, sites: np.ndarray) -> list[int]:
    """Return the indices of the columns that the sites and the earlier columns do not determine."""
    centred = terms - pd.DataFrame(terms).groupby(sites).transform("mean").to_numpy()
    columns: list[int] = []
    for column in range(terms.shape[1] if len(terms) else 0):
        if np.linalg.matrix_rank(centred[:, [*columns, column]], tol=1e-8) > len(columns):
            columns.append(column)
    return columns
