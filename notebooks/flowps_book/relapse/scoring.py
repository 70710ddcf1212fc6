"""Score a pipeline as the thesis does, on the pooled predictions of all folds."""

import warnings
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.metrics import precision_recall_fscore_support

from flowps._plans import Plan
from flowps.jobs import Runner
from flowps.metrics import compute_auc
from flowps.protocols import AllGenes, Trial
from flowps.protocols.folds import Split

METRICS = ("precision", "recall", "f1", "auc")


def fit_clone(model: Any, X: np.ndarray, y: np.ndarray) -> Any:
    """Fit a clone of `model`. Unlike a function in a cell, this can run as a cached job."""
    return clone(model).fit(X, y)


def _predict_calls_and_scores(model: Any, X: np.ndarray) -> dict[str, np.ndarray]:
    if hasattr(model, "decision_function"):  # probabilities would saturate at 0 or 1, and tie
        return {"call": model.predict(X), "plain": model.decision_function(X)}
    return {"call": model.predict(X), "plain": model.predict_proba(X)[:, 1]}


def _run_catching_errors(job: partial) -> Any:
    """Return the result of `job`, or the first line of its error message."""
    # Some settings in the thesis's grids never converge, or overflow.
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)
        warnings.simplefilter("ignore", RuntimeWarning)
        try:
            return job()
        except (ValueError, RuntimeError) as error:
            return str(error).strip().partition("\n")[0]


def plan_predictions(
    trial: Trial, model: Any, predict: Callable, splits: list[Split] | None = None
) -> Plan:
    """Plan the held-out predictions of `model` on `splits`, by default those of `trial`.

    The plan's result has the columns of ``predict(fitted_model, X)`` for all held-out patients. If
    the fit fails in any fold, as SMOTE does with few relapses, the result is the error message.
    """
    pooled_trial = trial.replace_protocol(folds=None, repeats=1, tau=None)
    jobs, combine = pooled_trial.plan(
        {"model": AllGenes(model, predict)}, splits=splits or trial.make_outer_splits()
    )

    def combine_predictions(outputs: list) -> pd.DataFrame | str:
        errors = [output for output in outputs if isinstance(output, str)]
        return errors[0] if errors else combine(outputs)["model"].scores

    return [partial(_run_catching_errors, job) for job in jobs], combine_predictions


def plan_metrics(trial: Trial, model: Any, splits: list[Split] | None = None) -> Plan:
    """Plan the pooled `METRICS` of `model`. If a fit fails, they are NaN and ``failure`` is set."""
    jobs, combine_predictions = plan_predictions(trial, model, _predict_calls_and_scores, splits)

    def compute_metrics(outputs: list) -> dict[str, Any]:
        predictions = combine_predictions(outputs)
        if isinstance(predictions, str):
            return dict.fromkeys(METRICS, np.nan) | {"failure": predictions}
        y, calls, scores = (predictions[name].to_numpy() for name in ("outcome", "call", "plain"))
        rates = precision_recall_fscore_support(y, calls, average="binary", zero_division=0)
        return dict(zip(METRICS, [*rates[:3], compute_auc(y, scores)], strict=True)) | {
            "failure": None
        }

    return jobs, compute_metrics


def tabulate_metrics(
    runner: Runner, key_column: str, rows: Mapping[Any, Mapping[str, Plan]]
) -> pd.DataFrame:
    """Run each row's `plan_metrics` plans. A plan's key prefixes its columns: ``test_auc``."""
    plans = [plan for row in rows.values() for plan in row.values()]
    results = iter(runner.gather(plans, "Scoring"))
    metrics = [{name: next(results) for name in row} for row in rows.values()]
    table = pd.json_normalize(metrics, sep="_")
    return table.set_axis(pd.Index(rows, name=key_column)).reset_index()


def score_models(runner: Runner, trial: Trial, models: Mapping[str, Any]) -> pd.DataFrame:
    """Compute each model's metrics on its own training data, and by cross-validation."""
    all_rows = np.arange(len(trial.y))
    plans = {
        name: {
            "training": plan_metrics(trial, model, [(all_rows, all_rows)]),
            "validation": plan_metrics(trial, model),
        }
        for name, model in models.items()
    }
    return tabulate_metrics(runner, "model", plans)
