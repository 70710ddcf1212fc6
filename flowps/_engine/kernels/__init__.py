"""Compiled kernels, one module for each estimator.

A module defines ``ESTIMATOR``, the scikit-learn class; ``SUPPORTED_PARAMETERS``, a check for each
parameter that may differ from its default; ``encode_parameters``, which converts those to numbers;
and ``score_sweep``, the kernel, which has `flowps._engine.window.KERNEL_SIGNATURE`. It may
also set ``MAX_GENES`` and ``HAS_IMPORTANCES``.
"""

from types import ModuleType
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator


def import_kernel_module(class_name: str) -> ModuleType | None:
    """Import only the module for the estimator class `class_name`, to save start-up time."""
    # Import statements, unlike importlib, are visible to the job cache's keys.
    match class_name:
        case "AdaBoostClassifier":
            from flowps._engine.kernels import ada

            return ada
        case "BernoulliNB":
            from flowps._engine.kernels import bnb

            return bnb
        case "RandomForestClassifier":
            from flowps._engine.kernels import forest

            return forest
        case "KNeighborsRegressor":
            from flowps._engine.kernels import knn

            return knn
        case "MLPClassifier":
            from flowps._engine.kernels import mlp

            return mlp
        case "KernelRidge":
            from flowps._engine.kernels import ridge

            return ridge
        case "LinearSVC":
            from flowps._engine.kernels import svm

            return svm
    return None


def find_kernel(
    estimator: BaseEstimator, n_genes: int, importances: bool = False
) -> tuple[Any, np.ndarray] | None:
    """Return the kernel that is equivalent to `estimator` and its encoded parameters, or None."""
    module = import_kernel_module(type(estimator).__name__)
    if module is None or module.ESTIMATOR is not type(estimator):
        return None
    if n_genes > getattr(module, "MAX_GENES", n_genes):
        return None
    if importances and not getattr(module, "HAS_IMPORTANCES", True):
        return None
    for name, default in vars(module.ESTIMATOR()).items():
        value, is_supported = getattr(estimator, name), module.SUPPORTED_PARAMETERS.get(name)
        if not (is_supported(value) if is_supported else repr(value) == repr(default)):
            return None
    return module.score_sweep, np.array(module.encode_parameters(estimator), dtype=float)
