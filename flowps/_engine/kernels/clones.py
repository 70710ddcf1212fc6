"""The kernel for any scikit-learn estimator, and the test oracle of the compiled kernels."""

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.kernel_ridge import KernelRidge
from sklearn.naive_bayes import BernoulliNB
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import Pipeline

from flowps._engine.estimators import clone_with_seed, is_centred, predict_continuous
from flowps._engine.window import Sweep, standardise_window


def _compute_importances(model: BaseEstimator, genes: np.ndarray) -> np.ndarray:
    """Compute the importances of section 4.5 for `genes`; 0 for a gene that a pipeline drops."""
    if isinstance(model, Pipeline):
        inputs = genes
        for _, step in model.steps[:-1]:
            if hasattr(step, "get_feature_names_out"):
                inputs = step.get_feature_names_out(inputs)
        if not np.isin(inputs, genes).all():
            raise ValueError("The pipeline combines genes into features, so it has no importances.")
        importance_by_gene = dict(zip(inputs, _compute_importances(model[-1], inputs), strict=True))
        return np.array([importance_by_gene.get(gene, 0) for gene in genes])
    if isinstance(model, BernoulliNB):
        return model.feature_count_.sum(axis=0)
    if isinstance(model, KernelRidge):
        return np.abs(model.X_fit_).sum(axis=0)
    if isinstance(model, MLPClassifier):
        return np.abs(model.coefs_[0]).sum(axis=1)
    if hasattr(model, "coef_"):
        return np.abs(model.coef_).ravel()
    if hasattr(model, "feature_importances_"):
        return model.feature_importances_
    raise ValueError(f"{type(model).__name__} has no gene importances.")


def score_sweep(
    sweep: Sweep, estimator: BaseEstimator, scores: np.ndarray, importances: np.ndarray
) -> None:
    """Fit a clone on each standardised window."""
    for j, k in enumerate(sweep.k_values):
        window, query = standardise_window(sweep, j)
        model = clone_with_seed(estimator, (int(sweep.seed) + int(k)) % 2**32)
        model.fit(window, sweep.labels[:k])
        scores[j] = model.predict(query[None])[0], predict_continuous(model, query[None])[0]
        if is_centred(model):
            scores[j, 1] = np.clip(scores[j, 1] + sweep.labels[:k].mean(), 0, 1)
        if importances.size:
            importances[j] = _compute_importances(model, np.arange(len(query)).astype(str))
