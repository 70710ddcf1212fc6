"""k nearest neighbours, inside the standardised window."""

import numpy as np
from sklearn.neighbors import KNeighborsRegressor

from flowps._engine.compiled import cached_jit
from flowps._engine.kernels.parameter_checks import accept_any, is_positive_integer
from flowps._engine.window import Sweep

ESTIMATOR = KNeighborsRegressor
HAS_IMPORTANCES = False  # section 4.5 defines none
SUPPORTED_PARAMETERS = {
    "n_neighbors": is_positive_integer,
    "algorithm": accept_any,
    "leaf_size": accept_any,
    "n_jobs": accept_any,
}


def encode_parameters(model: KNeighborsRegressor) -> list[float]:
    """Encode the parameters of `model` as the numbers that `score_sweep` reads."""
    return [model.n_neighbors]


@cached_jit
def score_sweep(
    sweep: Sweep, parameters: np.ndarray, scores: np.ndarray, importances: np.ndarray
) -> None:
    """Average the labels of the nearest rows, by the sum of ((x - query) / scale) ** 2."""
    values, labels, query, k_values, _, scale, _ = sweep
    n_neighbors = int(parameters[0])
    if n_neighbors > k_values[0]:
        raise ValueError("Expected n_neighbors <= k: a window is too small for this kNN.")
    squares = (values - query.reshape(-1, 1)) ** 2
    distances = np.empty(len(labels))
    nearest_distances = np.empty(n_neighbors)
    votes = np.empty(n_neighbors)
    for j, k in enumerate(k_values):
        distances[:k] = 0.0
        for gene in range(len(query)):
            weight = 1 / scale[j, gene] ** 2
            for i in range(k):
                distances[i] += squares[gene, i] * weight
        nearest_distances[:] = np.inf
        for i in range(k):
            if distances[i] < nearest_distances[n_neighbors - 1]:
                index = n_neighbors - 1
                while index and distances[i] < nearest_distances[index - 1]:
                    nearest_distances[index] = nearest_distances[index - 1]
                    votes[index] = votes[index - 1]
                    index -= 1
                nearest_distances[index], votes[index] = distances[i], labels[i]
        scores[j, 0] = scores[j, 1] = votes.sum() / n_neighbors
