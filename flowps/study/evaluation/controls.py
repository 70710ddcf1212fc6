"""Control experiments of an evaluation: each (m, k), each pair of studies, and permutations."""

from collections.abc import Mapping
from functools import partial

import numpy as np
import pandas as pd

from flowps._plans import Plan, join_plans
from flowps.protocols import controls
from flowps.result import Result
from flowps.study.evaluation.cross_study import make_transfer_splits
from flowps.study.evaluation.experiment import Experiment


def plan_auc_map(experiment: Experiment, results: Mapping[str, Result]) -> Plan:
    """Plan AUC(m, k) of the first windowed learner: held out, or of the cohort's own lattice."""
    if not experiment.windowed_learners:
        return [], lambda _: pd.DataFrame(columns=["m", "k", "auc"], dtype=float)
    trial, (name, learner) = experiment.trial, next(iter(experiment.windowed_learners.items()))
    if trial.protocol.folds:
        # The map uses the protocol's folds, so a pooled result's markers do not apply.
        markers = None if experiment.data.pooled else results[name].markers
        job = partial(controls.compute_held_out_auc_map, trial, learner, markers)
        return [job], lambda auc_maps: _stack_auc_map(auc_maps[0])
    jobs, combine = trial.replace_protocol(shared_lattice=True).plan({name: learner})
    return jobs, lambda outputs: _stack_auc_map(combine(outputs)[name].auc_map)


def _stack_auc_map(auc_map: pd.DataFrame) -> pd.DataFrame:
    return auc_map.stack().reset_index(name="auc")


def plan_transfer(experiment: Experiment) -> Plan:
    """Plan the AUC of the primary learner for each pair of training study and test study."""
    trial, studies, name = experiment.trial, experiment.data.studies, experiment.primary
    pair_splits = {} if studies is None else make_transfer_splits(trial, studies)
    jobs, combine = join_plans(
        trial.replace_protocol(tau=None).plan({name: experiment.learners[name]}, splits=splits)
        for splits in pair_splits.values()
    )

    def tabulate_pairs(outputs: list) -> pd.DataFrame:
        rows = [
            (*pair, *results[name].interval(experiment.primary_method))
            for pair, results in zip(pair_splits, combine(outputs), strict=True)
        ]
        return pd.DataFrame(rows, columns=["trained_on", "tested_on", "auc", "auc_low", "auc_high"])

    return jobs, tabulate_pairs


def run_permutation_test(experiment: Experiment, result: Result, count: int) -> tuple[float, float]:
    """Return the p-value of the primary `result` on `count` permutations, and their mean AUC."""
    splits = experiment.nested_splits if experiment.data.pooled else None
    learner = experiment.learners[experiment.primary]
    plan = controls.plan_null_aucs(experiment.trial, learner, count, splits)
    [null_aucs] = experiment.run_plans([plan], "Permuting")
    observed_auc = pd.Series(result.compute_fold_aucs(experiment.primary_method)).mean()
    p = (1 + (null_aucs >= observed_auc - 1e-12).sum()) / (1 + count)
    return float(p), float(np.nanmean(null_aucs))
