"""A logistic or Cox model of clinical covariates, optionally combined with a gene score.

The field names of `Term`, `Spline` and `ClinicalModel` are keys of the model file.
"""

from collections.abc import Callable
from functools import partial
from typing import Self

import numpy as np
import pandas as pd
from msgspec import Struct
from scipy.special import expit

from flowps.cohorts.reader.columns import parse_categories, require_numbers
from flowps.errors import InputError
from flowps.notes import list_names

CLINICAL, COMBINED = "clinical", "clinical+genes"

#: A numeric covariate with at most this many distinct values may be a coded category.
_MAX_CODES = 30
_SAMPLES_PER_CODE, _SAMPLES_PER_KNOT, _MAX_KNOTS = 3, 12, 12
#: Prior standard deviations of the coefficients, in log odds. A spline's is selected from the data.
_SPLINE_PRIORS, _SITE_PRIOR = (0.1, 1.5), 10.0
#: The penalty of the regression of the gene score on the covariates; it only resolves collinearity.
_ADJUSTMENT_PENALTY = 0.1
#: A new value may exceed the training range by this fraction of its width.
_RANGE_MARGIN = 0.25
#: The limit on a covariate's contribution, in log odds, if its training range was not stored.
_MAX_CONTRIBUTION = 5.0


class Term(Struct, frozen=True, forbid_unknown_fields=True):
    """A linear term: `weight` * (value - `mean`), or 0 if the value is missing.

    For one `category` of a covariate, the value is 1 in that category and 0 in the others.
    """

    covariate: str
    category: str | None
    mean: float
    weight: float


class Spline(Struct, frozen=True, forbid_unknown_fields=True):
    """A numeric covariate's deviation from its linear term, interpolated between the `knots`.

    The first and last knots enclose the training range.
    """

    knots: list[float]
    log_odds: list[float]

    def __post_init__(self) -> None:
        """Validate the fields."""
        if not 0 < len(self.knots) == len(self.log_odds):
            raise ValueError("a spline's knots and log odds differ in length")


class ClinicalModel(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """A penalised additive logistic regression or, for survival, Cox model.

    In a Cox model, every log odds is a log hazard ratio against the mean training patient.

    Attributes
    ----------
    terms : list of Term
        One for each numeric covariate, and for each category of the others.
    intercept : float
        The log odds at the mean covariates and a gene score of 0.
    gene_weight : float
        The coefficient of the gene score.
    splines : dict of str to Spline
        One for each numeric covariate. Model format 2 has none.
    """

    terms: list[Term]
    intercept: float
    gene_weight: float
    splines: dict[str, Spline] = {}

    @classmethod
    def fit(
        cls,
        covariates: pd.DataFrame,
        y: np.ndarray,
        gene_score: np.ndarray | None = None,
        sites: np.ndarray | None = None,
        *,
        weights: np.ndarray | None = None,
        times: np.ndarray | None = None,
    ) -> Self:
        """Fit the model.

        A numeric covariate gets a linear term and a linear spline. If it has few distinct values,
        each is a knot, so a coded category can have any effect.

        The gene score enters as its residual from a regression on the covariates. Genes that only
        reproduce a covariate then add nothing, however much the penalty shrinks that covariate.

        Parameters
        ----------
        covariates : DataFrame
            Columns of floats or of category labels, with NaN for missing values.
        y : ndarray of shape (n_samples,)
            The outcomes, 0 or 1.
        gene_score : ndarray of shape (n_samples,), optional
            Held-out scores of the same samples.
        sites : ndarray of shape (n_samples,), optional
            Each site has its own intercept during the fit. These intercepts are not kept.
        weights : ndarray of shape (n_samples,), optional
            Sample weights, such as `Cohort.weights`. Their scale is irrelevant.
        times : ndarray of shape (n_samples,), optional
            Follow-up times, for a Cox model that is stratified by `sites`. `y` is then the event
            indicator, and `weights` must be equal.
        """
        weights = np.ones(len(y)) if weights is None else weights / weights.mean()
        design = _Design(covariates, sites, weights)
        fit_matrix = partial(_fit_logistic, y=y, weights=weights)
        if times is not None:
            fit_matrix = partial(_fit_cox, events=y, times=times, sites=sites)
        priors = _select_priors(design, fit_matrix)
        matrix, adjustment = design.matrix, np.zeros(len(priors))
        gene_mean, gene_prior, residuals = 0.0, 0.0, np.zeros(len(y))
        if gene_score is not None and np.ptp(gene_score) > 0:
            gene_mean, gene_prior = np.average(gene_score, weights=weights), 1 / gene_score.std()
            gram = matrix.T * weights @ matrix + _ADJUSTMENT_PENALTY * np.eye(len(priors))
            adjustment = np.linalg.solve(gram, matrix.T * weights @ gene_score)
            residuals = gene_score - gene_mean - matrix @ adjustment
        coefficients, intercept, _ = fit_matrix(
            np.column_stack([matrix, residuals]), np.append(priors, gene_prior)
        )
        gene_weight = float(coefficients[-1])
        terms, splines = design.build_terms(coefficients[:-1] - gene_weight * adjustment)
        return cls(terms, float(intercept - gene_weight * gene_mean), gene_weight, splines)

    @property
    def covariates(self) -> list[str]:
        """The names of the required columns."""
        return list(dict.fromkeys(term.covariate for term in self.terms))

    def parse_covariates(self, samples: pd.DataFrame) -> pd.DataFrame:
        """Convert new patients' covariates to the training types; raise on an unknown category."""
        parsed = {}
        for name in self.covariates:
            categories = [term.category for term in self.terms if term.covariate == name]
            if categories == [None]:
                parsed[name] = require_numbers(samples[name])
                continue
            # Parsed together, since "-" is a missing value unless its column also has "+".
            cells = parse_categories(pd.Series([*categories, *samples[name]], dtype=object))
            keys = cells.iloc[: len(categories)].map(str.casefold)
            labels = cells.iloc[len(categories) :].set_axis(samples.index).dropna()
            matches = labels.map(str.casefold).map(dict(zip(keys, categories, strict=True)))
            if len(unknown := labels[matches.isna()].unique()):
                raise InputError(
                    f"The covariate {name!r}: expected one of {list_names(categories)}, got "
                    f"{list_names(unknown, 5)}. Write it as in the training table, or leave the "
                    "cell empty."
                )
            parsed[name] = matches.astype(object)
        return pd.DataFrame(parsed, samples.index)

    def find_out_of_range(self, covariates: pd.DataFrame) -> pd.DataFrame:
        """Return a mask of the values that are too far outside the training range to be scored."""
        mask = self.compute_contributions(covariates).abs() > _MAX_CONTRIBUTION
        mask &= (covariates.dtypes == "float64").reindex(mask.columns)
        for name, spline in self.splines.items():
            margin = _RANGE_MARGIN * np.ptp(spline.knots)
            low, high = spline.knots[0] - margin, spline.knots[-1] + margin
            mask[name] = (covariates[name] < low) | (covariates[name] > high)
        return mask

    def compute_contributions(self, covariates: pd.DataFrame) -> pd.DataFrame:
        """Return each covariate's contribution to each patient's log odds."""
        contributions = {name: np.zeros(len(covariates)) for name in self.covariates}
        for term in self.terms:
            values = _encode_column(covariates[term.covariate], term.category)
            contributions[term.covariate] += np.nan_to_num(term.weight * (values - term.mean))
        for name, spline in self.splines.items():
            values = covariates[name].to_numpy(float)
            contributions[name] += np.nan_to_num(np.interp(values, spline.knots, spline.log_odds))
        return pd.DataFrame(contributions, covariates.index)

    def compute_log_odds(
        self, covariates: pd.DataFrame, gene_score: np.ndarray | float = 0
    ) -> np.ndarray:
        """Return the log odds of the positive class."""
        clinical = self.compute_contributions(covariates).to_numpy().sum(axis=1)
        return self.intercept + clinical + self.gene_weight * gene_score


class _Design:
    """The centred design matrix: linear terms, then spline bases, then site indicators."""

    def __init__(
        self, covariates: pd.DataFrame, sites: np.ndarray | None, weights: np.ndarray
    ) -> None:
        self.keys = [
            (str(name), category)
            for name, column in covariates.items()
            for category in ([None] if column.dtype == float else sorted(column.dropna().unique()))
        ]
        columns = [_encode_column(covariates[name], category) for name, category in self.keys]
        scales = [
            pd.Series(column).std() if category is None else 1.0
            for column, (_, category) in zip(columns, self.keys, strict=True)
        ]
        self.knots: dict[str, np.ndarray] = {}
        self.spline_columns: dict[str, slice] = {}
        for name, column in covariates.items():
            if column.dtype == float and column.notna().any():
                knots = self.knots[str(name)] = _select_knots(column.dropna().to_numpy())
                self.spline_columns[str(name)] = slice(len(columns), len(columns) + len(knots))
                columns += [np.interp(column, knots, unit) for unit in np.eye(len(knots))]
        site_codes = np.empty(0) if sites is None else np.unique(sites)
        self.priors = np.r_[np.ones(len(columns)), np.full(len(site_codes), _SITE_PRIOR)]
        values = np.ma.masked_invalid(np.column_stack(columns + [sites == c for c in site_codes]))
        self.means = np.ma.filled(np.ma.average(values, axis=0, weights=weights), 0)
        self.scales = np.ones(len(self.means))
        self.scales[: len(scales)] = [scale if scale > 0 else 1.0 for scale in scales]
        self.matrix = ((values - self.means) / self.scales).filled(0)

    def build_terms(self, coefficients: np.ndarray) -> tuple[list[Term], dict[str, Spline]]:
        """Convert the coefficients of `matrix` to terms and splines on the covariates' scales."""
        coefficients = coefficients / self.scales
        terms = [
            Term(*key, float(self.means[index]), float(coefficients[index]))
            for index, key in enumerate(self.keys)
        ]
        splines = {}
        for name, columns in self.spline_columns.items():
            log_odds = coefficients[columns] - coefficients[columns] @ self.means[columns]
            splines[name] = Spline(self.knots[name].tolist(), log_odds.tolist())
        return terms, splines


def _encode_column(column: pd.Series, category: str | None) -> np.ndarray:
    """Return the numbers in `column`, or the indicator of `category`; NaN where it is missing."""
    if category is None:
        return column.to_numpy(float)
    return np.where(column.isna(), np.nan, column == category)


def _select_knots(values: np.ndarray) -> np.ndarray:
    """Return every distinct value if they may be codes, and evenly spaced quantiles otherwise."""
    distinct = np.unique(values)
    if len(distinct) <= min(_MAX_CODES, max(len(values) / _SAMPLES_PER_CODE, 4)):
        return distinct
    knot_count = np.clip(len(values) // _SAMPLES_PER_KNOT, 4, _MAX_KNOTS)
    # The knots are rounded, outward at the ends, so that a model holds no patient's exact value.
    step = 10 ** np.floor(np.log10(np.ptp(values) / 10))
    first, *interior, last = np.quantile(values, np.linspace(0, 1, knot_count)) / step
    return step * np.unique([np.floor(first), *np.rint(interior), np.ceil(last)])


def _select_priors(design: _Design, fit_matrix: Callable[..., tuple]) -> np.ndarray:
    """Return each column's prior. A spline gets the wide one if the marginal likelihood rises."""
    narrow, wide = _SPLINE_PRIORS
    priors = design.priors.copy()
    for columns in design.spline_columns.values():
        priors[columns] = narrow
    best_evidence = fit_matrix(design.matrix, priors)[2]
    for columns in design.spline_columns.values():
        candidate = priors.copy()
        candidate[columns] = wide
        if (evidence := fit_matrix(design.matrix, candidate)[2]) > best_evidence:
            priors, best_evidence = candidate, evidence
    return priors


def _fit_logistic(
    matrix: np.ndarray, priors: np.ndarray, y: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, float, float]:
    """Fit a logistic regression whose coefficients have normal priors with these deviations.

    Return the coefficients, the intercept and the Laplace approximation of the log evidence.
    """
    from sklearn.linear_model import LogisticRegression  # `predict` starts faster without it

    scaled = matrix * priors
    fitted = LogisticRegression(solver="newton-cholesky").fit(scaled, y, weights)
    coefficients, intercept = fitted.coef_[0], float(fitted.intercept_[0])
    log_odds = scaled @ coefficients + intercept
    variances = weights * expit(log_odds) * expit(-log_odds)
    hessian = scaled.T * variances @ scaled + np.eye(len(priors))
    log_likelihood = weights @ (y * log_odds - np.logaddexp(0, log_odds))
    evidence = log_likelihood - (coefficients @ coefficients + np.linalg.slogdet(hessian)[1]) / 2
    return coefficients * priors, intercept, float(evidence)


def _fit_cox(
    matrix: np.ndarray,
    priors: np.ndarray,
    events: np.ndarray,
    times: np.ndarray,
    sites: np.ndarray | None,
) -> tuple[np.ndarray, float, float]:
    """Fit a Cox model as `_fit_logistic` fits a logistic one. Its intercept is 0."""
    from flowps.learners.cox import PartialLikelihood  # `predict` starts faster without it

    likelihood, scaled = PartialLikelihood(events, times, sites), matrix * priors
    coefficients = likelihood.fit_ridge(
        scaled, 1, likelihood.compute_information(scaled).diagonal()
    )
    log_likelihood, _ = likelihood.compute_log_likelihood(scaled @ coefficients)
    hessian = likelihood.compute_information(scaled, scaled @ coefficients) + np.eye(len(priors))
    evidence = log_likelihood - (coefficients @ coefficients + np.linalg.slogdet(hessian)[1]) / 2
    return coefficients * priors, 0.0, float(evidence)
