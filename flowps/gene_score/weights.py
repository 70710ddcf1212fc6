"""Fit the gene score's weights: half ridge regression, half soft-thresholded mean differences."""

import math

import numpy as np
from scipy.linalg import cholesky, lapack

from flowps.gene_score.scaling import TrainingMatrix

#: The fractions of the genes that the averaged scores keep.
KEPT_FRACTIONS = (1.0, 0.2, 0.05, 0.01)
#: The ridge regression takes this many of the most variable genes.
RIDGE_GENES = 2000

_MISSINGNESS_CUTOFF = 2.5  # standard errors between the classes' missing fractions


def fit_weights(training: TrainingMatrix, outcomes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Fit a row of gene weights for each row of 0/1 `outcomes`.

    Returns
    -------
    weights : ndarray of shape (n_outcomes, n_genes)
        The weights of the scaled genes.
    expected : ndarray of shape (n_outcomes,)
        The expected difference between the classes' mean scores, for new patients.
    """
    n, variance = len(training.rows), training.variance
    # A row of `contrasts` times any values gives their difference between the classes.
    contrasts = outcomes.astype(np.float32)
    contrasts -= (contrasts @ training.members.T / training.members.sum(axis=1))[:, training.site]
    sums_of_squares = np.maximum((contrasts**2).sum(axis=1), 1e-6)
    contrasts /= sums_of_squares[:, None]
    mean_differences = contrasts @ training.values

    # The tolerance keeps genes of equal variance together, whatever their order and rounding.
    min_variance = np.sort(variance)[-RIDGE_GENES:][0] * (1 - 1e-4)
    variable = np.flatnonzero(variance > max(min_variance, 1e-10))
    weights, expected = np.zeros_like(mean_differences), np.zeros(len(mean_differences))
    if not len(variable):
        return weights, expected
    ridges, ridge_leverage = _fit_ridge(training.values.take(variable, axis=1), n * contrasts)
    unit_contrasts = contrasts * np.sqrt(sums_of_squares)[:, None]
    differential = flag_differential_missingness(training, unit_contrasts)
    for row, (differences, ridge) in enumerate(zip(mean_differences, ridges, strict=True)):
        fitted = float(ridge @ differences[variable])  # the class difference on training rows
        if fitted < 1e-9:
            continue
        exempt_genes = training.incomplete[differential[row]]
        shrunken, slopes = _soft_threshold(differences, int(training.varies.sum()), exempt_genes)
        weights[row] = shrunken * (fitted / 2)
        weights[row, variable] += ridge / 2
        # Leverage biases training scores toward their own class; new patients have no such bias.
        leverage = (ridge_leverage + fitted * (slopes @ variance) / n) / 2
        expected[row] = max(fitted - leverage * n / sums_of_squares[row], 0) / max(
            1 - leverage, 0.1
        )
    return weights, expected


def flag_differential_missingness(training: TrainingMatrix, contrasts: np.ndarray) -> np.ndarray:
    """Flag the incomplete genes whose missingness differs by class, for unit-norm `contrasts`.

    If the total number of missing values differs by class, every incomplete gene is flagged.
    """
    if training.missing is None:
        return np.zeros((len(contrasts), 0), bool)
    missing = training.missing[:, training.incomplete].astype(np.float32)
    fractions, counts = missing.mean(axis=0), missing.sum(axis=1, dtype=float)
    counts -= counts.mean()
    std = np.sqrt(fractions * (1 - fractions))
    by_gene = np.abs(contrasts @ missing) > _MISSINGNESS_CUTOFF * std
    overall = np.abs(contrasts @ counts) > _MISSINGNESS_CUTOFF * counts.std()
    return by_gene | overall[:, None]


def _soft_threshold(
    mean_differences: np.ndarray, n_genes: int, exempt_genes: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Average the soft-thresholded `mean_differences`, each scaled to separate the classes by 1.

    The `exempt_genes` are not thresholded. Their missingness differs by class, and if their values
    are skewed, their largest differences tend to share a sign, so that missingness alone would
    shift the score. The second return value is each weight's derivative by its mean difference.
    """
    sizes = np.abs(mean_differences)
    ordered = np.append(np.sort(sizes)[::-1], 0).astype(np.float32)
    weights, slopes = np.zeros_like(mean_differences), np.zeros_like(mean_differences)
    for fraction in KEPT_FRACTIONS:
        # The cutoff stays below the maximum, so that genes tied for the maximum keep a weight.
        cutoff = min(ordered[math.ceil(fraction * n_genes)], 0.999 * ordered[0])
        shrunk = mean_differences - mean_differences.clip(-cutoff, cutoff)
        factor = 1 / (len(KEPT_FRACTIONS) * (shrunk @ mean_differences))
        weights += factor * shrunk
        slopes += factor * (sizes > cutoff)
    slopes[exempt_genes] = 1 / (mean_differences @ mean_differences)
    weights[exempt_genes] = mean_differences[exempt_genes] * slopes[exempt_genes]
    return weights, slopes


def _fit_ridge(values: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, float]:
    """Return the ridge coefficients for each row of `targets`, and the rows' mean leverage.

    The penalty is the mean squared norm of a row. The smaller of the primal and dual systems is
    solved.
    """
    is_wide = values.shape[1] > len(values)
    gram = values @ values.T if is_wide else values.T @ values
    penalty = np.trace(gram) / len(values)
    gram.flat[:: len(gram) + 1] += penalty
    factor = cholesky(gram.T, lower=True, overwrite_a=True, check_finite=False)
    inverse_factor, _ = lapack.strtri(factor, lower=True, overwrite_c=True)
    leverage = float(len(gram) - penalty * (inverse_factor**2).sum()) / len(values)
    if is_wide:
        return targets @ inverse_factor.T @ inverse_factor @ values, leverage
    return targets @ values @ inverse_factor.T @ inverse_factor, leverage
