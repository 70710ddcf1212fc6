"""Decisions that depend on the training set: a learner's settings, and the imputed values."""

from typing import Any

import numpy as np


def resolve_learner(learner: Any, y: np.ndarray) -> Any:
    """Call `learner` with the training outcomes `y` if it is a factory; else return it."""
    return learner(y) if callable(learner) else learner


def count_queries(sample_count: int) -> int:
    """Return how many samples of a training fold are scored to select its accountable cells.

    A query's cost is linear in `sample_count`. All samples are scored up to 420; beyond that, the
    number falls so that the total cost stays constant, to a minimum of 200.
    """
    return max(420**2 // sample_count, 200)


def fill_missing(X_train: np.ndarray, *others: np.ndarray, seed: int = 0) -> list[np.ndarray]:
    """Impute `X_train` and `others` with random training values of the same gene.

    A mean or median would reveal which values were missing, and missingness can depend on the
    outcome. A gene without training values is set to 0.
    """
    matrices = [X_train, *others]
    totals = np.sum([matrix.sum(axis=0) for matrix in matrices], axis=0)
    if not np.isnan(totals).any():
        return matrices
    genes = np.flatnonzero(np.isnan(totals))
    sorted_values = np.ascontiguousarray(X_train[:, genes].T)
    sorted_values.sort(axis=1)  # NaN sorts last
    n_observed = (~np.isnan(sorted_values)).sum(axis=1)
    sorted_values[np.isnan(sorted_values)] = 0
    # This order makes the draws independent of that of the columns.
    order = np.argsort(sorted_values.sum(axis=1))
    imputed = []
    for index, matrix in enumerate(matrices):
        rows, columns = np.nonzero(np.isnan(matrix)[:, genes[order]])
        columns, rng = order[columns], np.random.default_rng([seed, index])
        donors = (rng.random(len(rows)) * n_observed[columns]).astype(int)
        imputed.append(matrix.copy())
        imputed[-1][rows, genes[columns]] = sorted_values[columns, donors]
        imputed[-1][:, genes[n_observed == 0]] = 0
    return imputed
