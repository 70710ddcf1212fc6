"""The plan of the audit's comparison with other models, and its ensembles."""

import tomllib
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from sklearn.pipeline import Pipeline

from flowps._io.files import ASSETS
from flowps.result import Result

#: The search for a better method, as it was fixed before any candidate ran.
PLAN = tomllib.loads((ASSETS / "data" / "audit_plan.toml").read_text("utf-8"))


def predict_on_label_scale(ridge: Pipeline, X: np.ndarray) -> dict[str, np.ndarray]:
    """Rescale a ridge classifier's score to the 0/1 outcome, so that it can join an ensemble."""
    return {"plain": (ridge.decision_function(X) + 1) / 2}


def compute_ensemble_auc(members: Sequence[tuple[Result, str]]) -> float:
    """Compute the AUC of the mean score of `members`: (result, method) pairs on the same folds."""
    mean = np.mean([result.scores[method] for result, method in members], axis=0)
    first_result, _ = members[0]
    return replace(first_result, scores=first_result.scores.assign(plain=mean)).auc("plain")
