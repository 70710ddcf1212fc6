"""A grid search by pooled F1, which fits an ensemble once for all values of ``n_estimators``."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.ensemble import AdaBoostClassifier, ExtraTreesClassifier, RandomForestClassifier
from sklearn.metrics import f1_score
from sklearn.model_selection import ParameterGrid
from sklearn.pipeline import Pipeline

from flowps._plans import Plan, join_plans
from flowps.jobs import Runner
from flowps.protocols import Trial
from flowps_book.relapse.scoring import plan_predictions, score_models

type Setting = dict[str, Any]
#: With a fixed seed, the first n trees of these ensembles equal the ensemble of n trees.
_INCREMENTAL_ENSEMBLES = (AdaBoostClassifier, ExtraTreesClassifier, RandomForestClassifier)


class Search(NamedTuple):
    """The definition of one grid search.

    Attributes
    ----------
    model : estimator
        A classifier or a pipeline.
    grid : dict or list of dict
        The parameter grid of the model's last step.
    thesis_setting : dict, optional
        The best setting in the thesis.
    """

    model: Any
    grid: Setting | list[Setting]
    thesis_setting: Setting | None = None

    def sample_settings(self, sample_size: int | None, seed: int) -> list[Setting]:
        """Return the thesis's setting or the grid's first, and `sample_size` others (None: all)."""
        first = self.thesis_setting or ParameterGrid(self.grid)[0]
        others = [setting for setting in ParameterGrid(self.grid) if setting != first]
        indices = np.random.default_rng(seed).permutation(len(others))[:sample_size]
        return [first, *(others[index] for index in indices)]

    def make_model(self, setting: Setting) -> Any:
        """Return an unfitted clone of the model with the parameters in `setting`."""
        model = clone(self.model)
        (model[-1] if isinstance(model, Pipeline) else model).set_params(**setting)
        return model


def _predict_calls(model: Any, X: np.ndarray) -> dict[str, np.ndarray]:
    return {"plain": model.predict(X)}


def _predict_calls_by_size(sizes: list[int], ensemble: Any, X: np.ndarray) -> dict[str, np.ndarray]:
    """Predict with the first n trees of `ensemble`, for each n in `sizes`."""
    X = np.ascontiguousarray(X, np.float32)  # the conversion that check_input=False skips
    if isinstance(ensemble, AdaBoostClassifier):
        stages = list(ensemble.staged_predict(X))  # fewer than n_estimators after early stopping
        calls = [stages[:size][-1] for size in sizes]
    else:
        votes = [tree.predict_proba(X, check_input=False) for tree in ensemble.estimators_]
        calls = [np.mean(votes[:size], axis=0).argmax(axis=1) for size in sizes]
    columns = {f"{size} trees": column for size, column in zip(sizes, calls, strict=True)}
    return columns | {"plain": calls[-1]}


def plan_f1_scores(trial: Trial, search: Search, settings: list[Setting]) -> Plan:
    """Plan the pooled F1 of each of `settings`, which is NaN if the fit fails."""
    indices_by_fit = defaultdict(list)  # the indices of the settings that share one fit
    is_incremental = type(search.model) in _INCREMENTAL_ENSEMBLES
    for index, setting in enumerate(settings):
        other_parameters = sorted(item for item in setting.items() if item[0] != "n_estimators")
        indices_by_fit[repr(other_parameters) if is_incremental else index].append(index)

    plans = []
    call_columns: dict[int, str] = {}  # by the index of an ensemble's setting
    for indices in indices_by_fit.values():
        model = search.make_model(settings[indices[0]])
        predict: Callable = _predict_calls
        if is_incremental:
            sizes = {i: settings[i].get("n_estimators", model.n_estimators) for i in indices}
            call_columns |= {index: f"{size} trees" for index, size in sizes.items()}
            model.set_params(n_estimators=max(sizes.values()))
            predict = partial(_predict_calls_by_size, sorted(sizes.values()))
        plans.append(plan_predictions(trial, model, predict))
    jobs, combine = join_plans(plans)

    def compute_f1_scores(outputs: list) -> pd.Series:
        f1_scores = pd.Series(np.nan, range(len(settings)))
        for indices, predictions in zip(indices_by_fit.values(), combine(outputs), strict=True):
            if isinstance(predictions, pd.DataFrame):
                for index in indices:
                    calls = predictions[call_columns.get(index, "plain")]
                    f1_scores[index] = f1_score(predictions["outcome"], calls, zero_division=0)
        return f1_scores

    return jobs, compute_f1_scores


def run_searches(
    runner: Runner, trial: Trial, searches: Mapping[str, Search], sample_size: int | None
) -> pd.DataFrame:
    """Return `score_models` at each model's best setting, with a summary of its search."""
    settings = {
        name: search.sample_settings(sample_size, trial.seed) for name, search in searches.items()
    }
    plans = [plan_f1_scores(trial, search, settings[name]) for name, search in searches.items()]
    best_models, summaries = {}, []
    for (name, search), f1 in zip(searches.items(), runner.gather(plans, "Searching"), strict=True):
        best = settings[name][f1.fillna(-1).idxmax()]
        best_models[name] = search.make_model(best)
        parameters = [f"{key.removeprefix('estimator__')}={best[key]}" for key in sorted(best)]
        summaries.append(
            {
                "setting": ", ".join(parameters) or "none",
                "evaluated_count": len(f1),
                "grid_size": len(search.sample_settings(None, trial.seed)),
                "failed_count": f1.isna().sum(),
                "thesis_setting_f1": np.nan if search.thesis_setting is None else f1[0],
            }
        )
    return score_models(runner, trial, best_models).join(pd.DataFrame(summaries))
