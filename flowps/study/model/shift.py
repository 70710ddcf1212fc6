"""Detect a sample whose expression values are distributed unlike the training samples'.

Each sample is tested alone, so the result does not depend on the other samples in its table.
"""

from typing import Self

import numpy as np
import pandas as pd
from msgspec import Struct
from scipy.special import stdtrit

from flowps.study.model.scale import Number, Scale

_MAX_GENES, _MAX_FIT_SAMPLES, _FOLD_COUNT = 1000, 500, 5
_MAX_Z = 4.0
#: The nominal probability that a sample from the training distribution exceeds one limit.
_TAIL_PROBABILITY = 0.0005
_MIN_STRATUM_SIZE = 5
#: Deviations that always pass: of the shift, and of the log distance downward and upward.
_SHIFT_TOLERANCES, _DISTANCE_TOLERANCES = (0.25, 0.25), (np.log(3), np.log(1.5))


class ShiftDetector(Struct, frozen=True, forbid_unknown_fields=True):
    """Limits on two statistics of a sample's z-scores.

    The *shift* estimates a constant added to all genes, in units of the median standard deviation.
    It is a generalised least-squares estimate, so correlated biological variation cancels in it.
    The *distance* is the mean absolute z-score, which gene-specific batch effects increase.

    Attributes
    ----------
    genes : list of str
        The genes that are tested.
    scale : Scale
        Their training means and standard deviations.
    loadings : list of float
        The coefficients of the z-scores in the shift.
    shift_limits : tuple of float
        The lowest and highest accepted shift.
    log_distance_limits : tuple of float
        The lowest and highest accepted natural logarithm of the distance.
    """

    genes: list[str]
    scale: Scale
    loadings: list[Number]
    shift_limits: tuple[Number, Number]
    log_distance_limits: tuple[Number, Number]

    def __post_init__(self) -> None:
        """Validate the fields."""
        if not len(self.genes) == len(self.loadings) == len(self.scale.mean) == len(self.scale.sd):
            raise ValueError("a shift detector's genes do not match its values")

    @classmethod
    def fit(cls, expression: pd.DataFrame, strata: np.ndarray) -> Self:
        """Set the limits from the cross-validated statistics of the training samples.

        The limits cover each of the `strata`, such as the classes within the sites.
        """
        expression = expression.iloc[:, _select_genes(expression.columns)]
        X = expression.to_numpy(float)
        folds, statistics = np.arange(len(X)) % _FOLD_COUNT, np.empty((2, len(X)))
        for fold in range(_FOLD_COUNT):
            X_train, X_test = X[folds != fold], X[folds == fold]
            scale = Scale.fit(X_train)
            loadings = _fit_loadings(X_train, scale)
            statistics[:, folds == fold] = _compute_statistics(X_test, scale, loadings)
        scale = Scale.fit(X)
        return cls(
            expression.columns.tolist(),
            scale,
            _fit_loadings(X, scale).tolist(),
            _compute_limits(statistics[0], strata, _SHIFT_TOLERANCES),
            _compute_limits(statistics[1], strata, _DISTANCE_TOLERANCES),
        )

    @classmethod
    def from_scale(cls, genes: list[str], scale: Scale) -> Self:
        """Build a less sensitive detector for a model that stored only each gene's `scale`.

        The limit is 3.5 standard deviations of a mean of z-scores that have a correlation of 0.04.
        """
        columns = _select_genes(pd.Index(genes))
        scale = Scale([scale.mean[i] for i in columns], [scale.sd[i] for i in columns])
        loadings = _fit_loadings(np.empty((0, len(columns))), scale)
        limit = float(3.5 * np.sqrt(0.04 + 1 / len(columns)))
        distance_limits = -2 * limit - 0.5, float(np.log(0.8 + limit))
        genes = [genes[i] for i in columns]
        return cls(genes, scale, loadings.tolist(), (-limit, limit), distance_limits)

    def detect(self, X: np.ndarray) -> np.ndarray:
        """Return whether each row of `X`, with a column for each of `genes`, exceeds a limit."""
        shift, log_distance = _compute_statistics(X, self.scale, np.array(self.loadings))
        return (
            (shift < self.shift_limits[0])
            | (shift > self.shift_limits[1])
            | (log_distance < self.log_distance_limits[0])
            | (log_distance > self.log_distance_limits[1])
        )


def _select_genes(genes: pd.Index) -> np.ndarray:
    """Return the indices of at most `_MAX_GENES` genes, evenly spaced in alphabetical order."""
    return genes.argsort()[:: -(-len(genes) // _MAX_GENES)]


def _standardise(X: np.ndarray, scale: Scale) -> tuple[np.ndarray, np.ndarray]:
    """Return clipped z-scores, and the change in each that a shift of 1 causes."""
    sd = np.array(scale.sd)
    median_sd = np.median(sd[sd > 0]) if sd.any() else 1.0
    # The floor keeps nearly constant genes from dominating.
    divisors = np.where(sd > 0, np.maximum(sd, median_sd / 2), np.nan)
    return ((X - scale.mean) / divisors).clip(-_MAX_Z, _MAX_Z), np.nan_to_num(median_sd / divisors)


def _fit_loadings(X: np.ndarray, scale: Scale) -> np.ndarray:
    """Return (C + I)⁻¹ d, scaled to a unit response to d; C is the covariance, d a unit shift."""
    z, direction = _standardise(X[:: 1 + len(X) // _MAX_FIT_SAMPLES], scale)
    z = np.nan_to_num(z)
    loadings = direction - z.T @ np.linalg.solve(z @ z.T + len(z) * np.eye(len(z)), z @ direction)
    return loadings / (loadings @ direction or 1)


def _compute_statistics(X: np.ndarray, scale: Scale, loadings: np.ndarray) -> np.ndarray:
    """Return each row's shift and log distance; NaN if over 90% or 50% of it is missing."""
    z, direction = _standardise(X, scale)
    counts, gene_count = (~np.isnan(z)).sum(axis=1), np.count_nonzero(direction)
    shift = np.where(counts > 0.1 * gene_count, np.nansum(z * loadings, axis=1), np.nan)
    distance = np.nansum(np.abs(z), axis=1) / np.where(counts > 0.5 * gene_count, counts, np.nan)
    return np.array([shift, np.log(distance + 1e-9)])


def _compute_limits(
    values: np.ndarray, strata: np.ndarray, tolerances: tuple[float, float]
) -> tuple[float, float]:
    """Return a prediction interval around the strata's medians that is robust to outliers."""
    by_stratum = pd.Series(values).groupby(strata)
    is_large = by_stratum.transform("count") >= _MIN_STRATUM_SIZE
    medians = by_stratum.transform("median").where(is_large, by_stratum.obj.median()).fillna(0)
    std = np.nan_to_num(1.4826 * (medians - values).abs().median())
    # The median absolute deviation is about half as efficient as the standard deviation.
    margin = std * stdtrit(len(values) / 2, 1 - _TAIL_PROBABILITY)
    lower_margin, upper_margin = np.maximum(margin, tolerances)
    return float(medians.min() - lower_margin), float(medians.max() + upper_margin)
