"""Validate an estimator's outcomes, and encode them as 0 and 1."""

import numpy as np
from sklearn.utils.multiclass import type_of_target


def is_survival_target(y: np.ndarray) -> bool:
    """Return whether `y` is a structured array of events and times, rather than class labels."""
    return np.asarray(y).dtype.names is not None


def encode_binary_labels(y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the two classes, and `y` encoded as 0 and 1."""
    target_type = type_of_target(y, input_name="y", raise_unknown=True)
    if target_type != "binary":
        raise ValueError(
            f"Only binary classification is supported. The type of y is {target_type}."
        )
    classes, labels = np.unique(y, return_inverse=True)
    if len(classes) < 2:
        raise ValueError("y has one class only; expected 2 classes.")
    return classes, labels
