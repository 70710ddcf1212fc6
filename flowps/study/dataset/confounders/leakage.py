"""Find a clinical column that was read as a gene, by its values rather than its name."""

from collections.abc import Collection

import numpy as np
import pandas as pd
from scipy.special import ndtri

from flowps.cohorts import Cohort
from flowps.errors import InputError
from flowps.notes import list_names

_MIN_GENE_COUNT = 10
#: The genes' range of a statistic leaves out this fraction at each end, or at least 3 genes.
_TAIL_FRACTION = 0.005
#: A standard deviation is atypical beyond this multiple of the genes' range.
_STD_RATIO = 1.5
#: A property is atypical if at most this fraction of the columns has it.
_RARE_FRACTION = 0.01
_SIGNIFICANCE = 0.001
_COPY_CORRELATION = 0.999


def validate_gene_columns(cohort: Cohort, confirmed: Collection[str]) -> None:
    """Raise InputError for a column that is unlike the genes and predicts better than all of them.

    For survival, the predicted classes are the event, and a time above the median. Columns in
    `confirmed` are accepted as genes.
    """
    expression, times = cohort.expression, cohort.times
    is_suspect = _find_suspect_columns(expression, cohort.y)
    if times is not None:
        is_suspect |= _find_suspect_columns(expression, (times > np.median(times)).astype(int))
        is_suspect |= _find_copies(expression, times)
    if len(suspects := expression.columns[is_suspect].difference(list(confirmed), sort=False)):
        raise InputError(
            f"Columns {list_names(suspects)} of {cohort.name} predict the outcome better than any "
            "gene, and their values are distributed unlike the genes'. They were probably measured "
            "after treatment (target leakage). Exclude each with --drop, or confirm that it is a "
            "gene with --biological."
        )


def _find_copies(expression: pd.DataFrame, times: np.ndarray) -> np.ndarray:
    """Mask the columns that hold `times` in another unit, or on a logarithmic scale."""
    values = expression.to_numpy(float)
    centred = np.nan_to_num(values - expression.mean().to_numpy(), copy=False)
    norms, is_copy = np.sqrt(np.einsum("ij,ij->j", centred, centred)), np.zeros(len(values.T), bool)
    for copy in (times, np.log1p(times), np.log(np.maximum(times, 1e-9))):
        copy = copy - copy.mean()
        is_copy |= np.abs(copy @ centred) > _COPY_CORRELATION * norms * np.linalg.norm(copy) + 1e-9
    return is_copy


def _find_suspect_columns(expression: pd.DataFrame, y: np.ndarray) -> np.ndarray:
    """Mask the atypical columns that separate the classes `y` better than every other column."""
    no_columns = np.zeros(expression.shape[1], bool)
    if expression.shape[1] < _MIN_GENE_COUNT or not np.ptp(y):
        return no_columns
    counts, means, variances = _compute_class_moments(expression.to_numpy(float), y)
    within_variance = (counts * variances).sum(axis=0) / np.maximum(counts.sum(axis=0), 1)
    between_variance = counts.prod(axis=0) * np.diff(means, axis=0)[0] ** 2
    between_variance /= np.maximum(counts.sum(axis=0), 1) ** 2
    if (varies := within_variance + between_variance > 1e-20).sum() < _MIN_GENE_COUNT:
        return no_columns
    is_atypical = varies & _find_atypical_columns(expression, means, within_variance, varies)
    if not is_atypical.any():
        return no_columns
    # The z-score of each column's correlation with the outcome.
    z = np.sqrt(
        counts.sum(axis=0) * between_variance / (within_variance + between_variance + 1e-20)
    )
    limit = max(z[~is_atypical].max(), -ndtri(_SIGNIFICANCE / (2 * is_atypical.sum())))
    return is_atypical & (z > limit)


def _compute_class_moments(values: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Return the count, mean and variance of each class and column, as (3, 2, n_columns)."""
    moments = np.zeros((3, 2, values.shape[1]))
    origin = np.nan_to_num(np.fmin.reduce(values))  # keeps the sums of squares accurate
    for row, label in zip(values, y, strict=True):  # row by row, to avoid copies of the matrix
        observed = ~np.isnan(row)
        deviation = np.where(observed, row - origin, 0)
        moments[:, label] += observed, deviation, deviation**2
    counts = moments[0]
    means, squares = moments[1:] / np.maximum(counts, 1)
    return np.array([counts, means + origin, np.maximum(squares - means**2, 0)])


def _find_atypical_columns(
    expression: pd.DataFrame, means: np.ndarray, variance: np.ndarray, varies: np.ndarray
) -> np.ndarray:
    """Mask the columns whose level, spread, sign or rounding hardly any gene has.

    The statistics are taken within the classes, so a gene's effect does not make it atypical.
    """
    tail_size = max(3, int(_TAIL_FRACTION * varies.sum()))

    def get_range(statistic: np.ndarray) -> np.ndarray:
        return np.sort(statistic[varies])[[tail_size, -1 - tail_size]]

    std = np.sqrt(variance)
    (_, high_std), (low_mean, high_mean) = get_range(std), get_range(means.mean(axis=0))
    is_atypical = std > _STD_RATIO * high_std
    is_atypical |= (means.min(axis=0) > high_mean + high_std) | (
        means.max(axis=0) < low_mean - high_std
    )
    values = expression.to_numpy(float)
    sample = values[:: -(-len(values) // 50)]
    is_whole = ((sample == np.rint(sample)) | np.isnan(sample)).all(axis=0)
    is_negative = np.fmin.reduce(values) < 0
    for has_property in (is_whole & varies, is_negative):
        if has_property.sum() <= max(tail_size, _RARE_FRACTION * len(std)):
            is_atypical |= has_property
    return is_atypical
