"""Reference implementations of the candidates for the gene score, not optimised for speed.

A candidate combines a scaling of the genes, a weighting of the scaled genes, and a trimming.
"""

from collections.abc import Callable

import numpy as np
import pandas as pd
from scipy.sparse.linalg import cg
from scipy.stats import rankdata

from flowps.metrics import compute_auc
from flowps.protocols.folds import Split

type Array = np.ndarray
type Weighting = Callable[[Array, Array], Array]


def _compute_ranks(centred: Array, train: Array) -> Array:
    """Rank each value among the `train` values of its gene, on a scale from -0.5 to 0.5."""
    ranks = np.empty_like(centred)
    ranks[train] = rankdata(centred[train], axis=0) - 0.5
    for row in np.delete(np.arange(len(centred)), train):
        ranks[row] = (np.sign(centred[row] - centred[train]).sum(axis=0) + len(train)) / 2
    return ranks / len(train) - 0.5


def _add_median(std: Array) -> Array:
    return std + np.median(std)


def _centre_rows(Z: Array) -> Array:
    return Z - Z.mean(axis=1, keepdims=True)


#: Each takes all values minus the training means, the training SDs, and the training rows.
SCALINGS: dict[str, Callable[[Array, Array, Array], Array]] = {
    "damped": lambda x, std, _: np.clip(x / _add_median(std), -2, 2),
    "standard": lambda x, std, _: np.clip(x / std, -2, 2),
    "moderated": lambda x, std, _: np.clip(x / np.hypot(std, np.median(std)), -2, 2),
    "winsorised": lambda x, std, _: np.clip(x, -1.5 * std, 1.5 * std) / _add_median(std),
    "ranks": lambda x, _, train: _compute_ranks(x, train),
    "damped ranks": lambda x, std, train: _compute_ranks(x, train) * std / _add_median(std),
    "damped twice": lambda x, std, _: np.clip(1.5 * x / (_add_median(std) + np.median(std)), -2, 2),
    "damped, levelled": lambda x, std, _: _centre_rows(np.clip(x / _add_median(std), -2, 2)),
}


def _average_standardised(Z: Array, *members: Array) -> Array:
    """Average the weight vectors `members`, each scaled so that its training score has SD 1."""
    return np.mean([weights / (Z @ weights).std() for weights in members], axis=0)


def _average_matched(Z: Array, y: Array, *members: Array) -> Array:
    """Average the weight vectors `members`, each scaled to the same difference of class means."""
    return np.mean([weights / (y @ Z @ weights) for weights in members], axis=0)


def _soft_threshold(
    effects: Array, fractions: tuple[float, ...] = (1, 0.2, 0.05, 0.01)
) -> list[Array]:
    """Soft-threshold `effects` once for each of the `fractions` of genes to keep."""
    magnitudes = np.r_[np.sort(np.abs(effects))[::-1], 0]
    thresholds = [magnitudes[int(np.ceil(fraction * len(effects)))] for fraction in fractions]
    return [effects - effects.clip(-threshold, threshold) for threshold in thresholds]


def _shrink_effects(Z: Array, effects: Array) -> Array:
    return _average_standardised(Z, *_soft_threshold(effects))


def _fit_ridge(Z: Array, y: Array, gene_scales: Array | float = 1.0) -> Array:
    """Fit ridge regression to `Z` times `gene_scales`; the penalty is the mean squared row norm."""
    scaled = Z * gene_scales
    gram = scaled @ scaled.T
    dual = np.linalg.solve(gram + gram.diagonal().mean() * np.eye(len(y)), y)
    return gene_scales * (dual @ scaled)


def _fit_iterative_ridge(Z: Array, y: Array, iteration_count: int) -> Array:
    """Approximate the weighted ridge by `iteration_count` steps of conjugate gradients."""
    prior = (y @ Z) ** 2
    gram = (Z * prior) @ Z.T
    dual, _ = cg(gram + gram.diagonal().mean() * np.eye(len(y)), y, maxiter=iteration_count)
    return prior * (dual @ Z)


def _compute_moderated_t(Z: Array, y: Array) -> Array:
    mean_differences = y @ Z / (y @ y)
    return mean_differences / _add_median((Z - np.outer(y, mean_differences)).std(axis=0))


def _compute_connectivity(Z: Array) -> Array:
    """Compute the root mean square of each gene's covariances with all genes, over its SD."""
    return np.sqrt((Z * (Z @ Z.T @ Z)).sum(axis=0) / (Z**2).sum(axis=0))


def _compute_smoothed_effects(Z: Array, y: Array) -> Array:
    """Add each gene's covariances with the outcome and with the shrunken score."""
    score = Z @ _shrink_effects(Z, y @ Z)
    return (y / y.std() + score / score.std()) @ Z


def _mask_largest(values: Array, count: int) -> Array:
    return values >= np.sort(values)[-count:][0]


def _mix_with_shrunken(weighting: Weighting) -> Weighting:
    """Make the weighting that averages `weighting` with the shrunken differences."""
    return lambda Z, y: _average_matched(
        Z, y, _average_matched(Z, y, *_soft_threshold(y @ Z)), weighting(Z, y)
    )


#: Each takes the centred training values and the centred outcomes, and returns the genes' weights.
WEIGHTINGS: dict[str, Weighting] = {
    "shrunken": lambda Z, y: _shrink_effects(Z, y @ Z),
    "covariance": lambda Z, y: y @ Z,
    "cubed": lambda Z, y: (y @ Z) ** 3,
    "moderated t": lambda Z, y: _shrink_effects(Z, _compute_moderated_t(Z, y)),
    "ridge": _fit_ridge,
    "weighted ridge": lambda Z, y: _fit_ridge(Z, y, np.abs(y @ Z)),
    "shrunken ridge": lambda Z, y: _shrink_effects(Z, _fit_ridge(Z, y)),
    "shrunken + ridge": lambda Z, y: _average_standardised(
        Z, _shrink_effects(Z, y @ Z), _fit_ridge(Z, y)
    ),
    "shrunken + weighted ridge": lambda Z, y: _average_standardised(
        Z, _shrink_effects(Z, y @ Z), _fit_ridge(Z, y, np.abs(y @ Z))
    ),
    "connected": lambda Z, y: _shrink_effects(Z, (y @ Z) * _compute_connectivity(Z)),
    "smoothed": lambda Z, y: _shrink_effects(Z, _compute_smoothed_effects(Z, y)),
    "matched: ridge": _mix_with_shrunken(_fit_ridge),
    "matched: ridge on 2,000 variable genes": _mix_with_shrunken(
        lambda Z, y: _fit_ridge(Z, y, _mask_largest(Z.std(axis=0), 2000))
    ),
    "matched: ridge on 200 best genes": _mix_with_shrunken(
        lambda Z, y: _fit_ridge(Z, y, _mask_largest(np.abs(y @ Z), 200))
    ),
    "matched: ridge times effect": _mix_with_shrunken(
        lambda Z, y: _fit_ridge(Z, y) * np.abs(y @ Z)
    ),
    "matched: weighted ridge, 2 steps": _mix_with_shrunken(
        lambda Z, y: _fit_iterative_ridge(Z, y, 2)
    ),
    "matched: weighted ridge, 3 steps": _mix_with_shrunken(
        lambda Z, y: _fit_iterative_ridge(Z, y, 3)
    ),
    "matched: 1% of genes + ridge": lambda Z, y: _average_matched(
        Z, y, *_soft_threshold(y @ Z, (0.01,)), _fit_ridge(Z, y)
    ),
}

#: A patient's gene is dropped at this many SDs from the training mean. Several limits are averaged.
TRIMMINGS: dict[str, list[float]] = {
    "none": [np.inf],
    "2 SD": [2],
    "2.5 SD": [2.5],
    "3 SD": [3],
    "4 SD": [4],
    "mean of 1.5, 2, 3 SD and none": [1.5, 2, 3, np.inf],
}

#: What the chapter displays for each key of `SCALINGS` and `WEIGHTINGS`, which the plan fixed.
DESCRIPTIONS = {
    "damped": "Divide by SD + median SD",
    "standard": "Divide by SD",
    "moderated": "Divide by √(SD² + median SD²)",
    "winsorised": "Clip at 1.5 SD, then divide by SD + median SD",
    "ranks": "Ranks",
    "damped ranks": "Ranks × SD / (SD + median SD)",
    "damped twice": "Divide by SD + 2 × median SD",
    "damped, levelled": "Divide by SD + median SD, then subtract the patient's mean",
    "shrunken": "Shrunken differences",
    "covariance": "Differences between the class means",
    "cubed": "Cubed differences",
    "moderated t": "Shrunken moderated t statistics",
    "ridge": "Ridge",
    "weighted ridge": "Weighted ridge (genes scaled by their differences)",
    "shrunken ridge": "Shrunken ridge coefficients",
    "shrunken + ridge": "Shrunken differences + ridge",
    "shrunken + weighted ridge": "Shrunken differences + weighted ridge",
    "connected": "Shrunken differences, favouring co-expressed genes",
    "smoothed": "Shrunken covariances with the outcome and a first score",
    "matched: ridge": "Shrunken differences + ridge on all genes",
    "matched: ridge on 2,000 variable genes": (
        "Shrunken differences + ridge on the 2,000 most variable genes"
    ),
    "matched: ridge on 200 best genes": "Shrunken differences + ridge on the top 200 genes",
    "matched: ridge times effect": "Shrunken differences + ridge coefficients × |difference|",
    "matched: weighted ridge, 2 steps": "Shrunken differences + weighted ridge, 2 iterations",
    "matched: weighted ridge, 3 steps": "Shrunken differences + weighted ridge, 3 iterations",
    "matched: 1% of genes + ridge": "Differences shrunk to 1% of the genes + ridge",
}


def _trim_values(Z: Array, distances: Array, train: Array, limits: list[float]) -> Array:
    """Average, over `limits`, the retained values centred on the retained training values."""
    trimmed = []
    for limit in limits:
        is_retained = distances < limit
        trimmed.append(is_retained * (Z - Z[train].mean(axis=0, where=is_retained[train])))
    return np.mean(trimmed, axis=0)


def compute_candidate_aucs(
    X: Array,
    y: Array,
    splits: list[Split],
    scaling: str,
    weightings: list[str],
    trimmings: list[str],
) -> pd.DataFrame:
    """Compute the mean ``auc`` over `splits` of each ``weighting`` and ``trimming``."""
    rows = []
    for train, test in splits:
        mean, std = np.nanmean(X[train], axis=0), np.nanstd(X[train], axis=0)
        varies = std > 1e-10 * np.abs(mean)
        centred, std = np.nan_to_num(X - mean)[:, varies], std[varies]
        Z = SCALINGS[scaling](centred, std, train)
        Z_train, y_train = Z[train] - Z[train].mean(axis=0), y[train] - y[train].mean()
        weights = {name: WEIGHTINGS[name](Z_train, y_train) for name in weightings}
        for trimming in trimmings:
            Z_test = _trim_values(Z, np.abs(centred) / std, train, TRIMMINGS[trimming])[test]
            rows += [
                (name, trimming, compute_auc(y[test], Z_test @ weights[name]))
                for name in weightings
            ]
    folds = pd.DataFrame(rows, columns=["weighting", "trimming", "auc"])
    return folds.groupby(["weighting", "trimming"], sort=False, as_index=False).mean()
