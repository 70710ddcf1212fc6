"""Limit the gene score to a panel: a few genes whose weighted sum approximates the full score.

Genes are added one at a time to a ridge regression of the full model's training scores. A gene
that repeats those already selected is discounted, though only mildly: correlated genes also average
out each other's noise. data/panel_plan.toml lists the alternatives, and how this one was chosen.
"""

from collections.abc import Sequence
from numbers import Integral

import numpy as np

from flowps.gene_score.scaling import TrainingMatrix
from flowps.gene_score.weights import fit_weights, flag_differential_missingness

#: The candidates are this many genes with the largest absolute weights in the full model.
CANDIDATE_COUNT = 2000
#: The ridge penalty, as a multiple of a candidate's mean sum of squares.
PENALTY = 4.0
#: Beyond this many genes, whose cost is quadratic, a panel is filled in the order of the weights.
_MAX_STEPS = 200
#: Weights and gains within this relative difference are ties, whatever their rounding errors.
_TOLERANCE = 1e-5


def fit_panel_weights(
    training: TrainingMatrix, targets: np.ndarray, max_genes: int
) -> tuple[np.ndarray, np.ndarray]:
    """Fit at most `max_genes` nonzero weights for each row of `targets`; see `fit_weights`."""
    if isinstance(max_genes, bool) or not isinstance(max_genes, Integral) or max_genes < 1:
        raise ValueError(f"max_genes must be None or an integer of at least 1, got {max_genes!r}.")
    weights, expected = fit_weights(training, targets)
    for row, target in enumerate(targets):
        [panel] = reduce_weights(training, target, weights[row], [max_genes])
        # The expected slope on the target shrinks by the same factor as the training slope.
        covariances = target.astype(np.float32) @ training.values
        if expected[row] > 0:
            expected[row] *= max(covariances @ panel / (covariances @ weights[row]), 0)
        weights[row] = panel
    return weights, expected


def reduce_weights(
    training: TrainingMatrix,
    target: np.ndarray,
    weights: np.ndarray,
    sizes: Sequence[int],
    candidate_count: int = CANDIDATE_COUNT,
    penalty: float = PENALTY,
    scores: np.ndarray | None = None,
) -> np.ndarray:
    """Approximate the full model's score by a panel of each of `sizes`.

    Parameters
    ----------
    training : TrainingMatrix
        The scaled training values.
    target : ndarray of shape (n_patients,)
        The target that `weights` were fitted to.
    weights : ndarray of shape (n_genes,)
        The full model's weights. A panel with room for all nonzero ones keeps them unchanged.
    sizes : sequence of int
        The numbers of genes. A panel contains the smaller ones, and does not depend on them.
    candidate_count, penalty
        See `CANDIDATE_COUNT` and `PENALTY`.
    scores : ndarray of shape (n_patients,), optional
        The scores to approximate; by default, the full model's training scores.

    Returns
    -------
    ndarray of shape (n_sizes, n_genes)
        Each panel's weights, which are 0 outside it.
    """
    values, panels = training.values, np.tile(weights, (len(sizes), 1))
    if not (reduced := [size for size in sizes if size < np.count_nonzero(weights)]):
        return panels
    scores = (values @ weights if scores is None else scores).astype(float)
    genes = _rank_by_weight(values, weights, max(candidate_count, *reduced))
    candidates = values.take(genes[:candidate_count], axis=1).astype(float)
    ridge = penalty * np.einsum("pg,pg", candidates, candidates) / candidates.shape[1]
    step_count = min(max(reduced), _MAX_STEPS, candidates.shape[1])
    skews = _compute_differential_skews(training, target, genes[:candidate_count])
    selected = _select_forward(candidates, scores, ridge, skews, step_count)
    genes = np.r_[genes[selected], np.delete(genes, selected)]
    for panel, size in zip(panels, sizes, strict=True):
        if size in reduced:
            panel[:] = 0
            panel[genes[:size]] = _solve_ridge(values[:, genes[:size]].astype(float), scores, ridge)
    return panels


def _rank_by_weight(values: np.ndarray, weights: np.ndarray, count: int) -> np.ndarray:
    """Return the `count` genes of largest absolute weight. Their values break ties."""
    levels = np.rint(np.abs(weights) / np.abs(weights).max() / _TOLERANCE) + (weights != 0)
    cutoff = np.partition(levels, -count)[-count] if count < len(levels) else 0
    genes = np.flatnonzero(levels >= max(cutoff, 1))
    projections = np.cos(np.arange(len(values)) ** 2) @ values.take(genes, axis=1)
    return genes[np.lexsort([projections, -levels[genes]])[:count]]


def _compute_differential_skews(
    training: TrainingMatrix, target: np.ndarray, genes: np.ndarray
) -> np.ndarray:
    """Return the sign of each gene's skew if its missingness depends on `target`, and else 0."""
    if training.missing is None:
        return np.zeros(len(genes))
    site_means = training.members @ target / training.members.sum(axis=1)
    contrast = target - site_means[training.site]
    [flags] = flag_differential_missingness(training, contrast[None] / np.linalg.norm(contrast))
    moments = (training.values.take(genes, axis=1).astype(float) ** 3).mean(axis=0)
    return np.sign(moments) * np.isin(genes, training.incomplete[flags])


def _select_forward(
    values: np.ndarray, scores: np.ndarray, ridge: float, skews: np.ndarray, count: int
) -> list[int]:
    """Select `count` columns, each of which most reduces the penalised squared error of `scores`.

    This is a pivoted Cholesky factorisation of the penalised Gram matrix. `covariances` and
    `variances` are those of each column's residual on the selected columns.

    A missing value contributes the mean, 0. If the selected terms were skewed to one side, most
    complete samples would lie on the other, and missingness alone would order the scores. The
    terms of the columns with nonzero `skews` therefore alternate between the two sides.
    """
    covariances, variances = scores @ values, np.einsum("pg,pg->g", values, values) + ridge
    factor, selected = np.empty((count, values.shape[1])), list[int]()
    skew = 0.0
    for step in range(count):
        gains = covariances**2 / variances
        if skew:
            gains[skew * skews * covariances > 0] *= _TOLERANCE
        gains[selected] = -1
        best = int(np.argmax(gains >= gains.max() * (1 - _TOLERANCE)))
        selected.append(best)
        skew += skews[best] * np.sign(covariances[best])
        norm = np.sqrt(variances[best])
        factor[step] = (values[:, best] @ values - factor[:step, best] @ factor[:step]) / norm
        covariances -= factor[step] * (covariances[best] / norm)
        variances = np.maximum(variances - factor[step] ** 2, ridge)
    return selected


def _solve_ridge(values: np.ndarray, scores: np.ndarray, ridge: float) -> np.ndarray:
    """Return the ridge coefficients, from the smaller of the primal and dual systems."""
    identity = np.eye(min(values.shape))
    if values.shape[1] > len(values):
        return np.linalg.solve(values @ values.T + ridge * identity, scores) @ values
    return np.linalg.solve(values.T @ values + ridge * identity, scores @ values)
