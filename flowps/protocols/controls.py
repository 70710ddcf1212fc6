"""Control experiments for a trial: permuted outcomes, and the held-out AUC of each (m, k)."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from flowps._plans import Plan
from flowps.metrics import compute_row_aucs
from flowps.protocols import folds
from flowps.protocols.adapters import Learner, LearnerAdapter, adapt_learner
from flowps.protocols.folds import Split
from flowps.protocols.trial import Trial
from flowps.result import stack_tables, tabulate_aucs

_PERMUTATIONS_PER_JOB = 5
#: The AUC map scores at most this many rows of each fold.
_MAX_MAP_QUERIES = 110


def compute_permuted_aucs(
    trial: Trial,
    learners: Mapping[str, Learner],
    indices: range,
    splits: list[Split] | None = None,
) -> pd.DataFrame:
    """Rerun the trial on each permutation in `indices`, and tabulate the AUCs by ``shuffle``."""
    trial = trial.replace_protocol(tau=None)
    tables = {
        i: tabulate_aucs(trial.permute_outcomes(i).run(learners, splits=splits)) for i in indices
    }
    return stack_tables(tables, "shuffle")


def plan_permuted_aucs(
    trial: Trial,
    learners: Mapping[str, Learner],
    count: int,
    per_job: int,
    splits: list[Split] | None = None,
) -> Plan:
    """Plan `compute_permuted_aucs` for `count` permutations, `per_job` of them in each job."""
    job, indices = partial(compute_permuted_aucs, trial, learners, splits=splits), range(count)
    batches = [indices[start : start + per_job] for start in indices[::per_job]]
    return [partial(job, batch) for batch in batches], pd.concat


def plan_null_aucs(
    trial: Trial, learner: Learner, count: int, splits: list[Split] | None = None
) -> Plan:
    """Plan the mean fold AUC of the learner's primary method on each of `count` permutations.

    The plan's result has shape (count,). `splits` replaces the protocol's outer loop.
    """
    adapter = adapt_learner(learner, trial.get_target())
    if adapter.batches_permutations:
        outcomes = np.column_stack([trial.permute_outcomes(i).get_target() for i in range(count)])
        outcomes = outcomes.astype(np.int8) if trial.times is None else outcomes
        job = partial(_compute_split_aucs, trial, adapter, outcomes)
        jobs = [partial(job, train, test) for train, test in splits or trial.make_outer_splits()]
        return jobs, lambda aucs: pd.DataFrame(aucs).mean().to_numpy()

    def select_primary_aucs(tables: list[pd.DataFrame]) -> np.ndarray:
        return pd.concat(tables).set_index("method").loc[[adapter.primary_method], "auc"].to_numpy()

    jobs, _ = plan_permuted_aucs(trial, {"": learner}, count, _PERMUTATIONS_PER_JOB, splits)
    return jobs, select_primary_aucs


def _compute_split_aucs(
    trial: Trial, adapter: LearnerAdapter, outcomes: np.ndarray, train: np.ndarray, test: np.ndarray
) -> np.ndarray:
    scores = adapter.score_permutations(trial, outcomes, train, test)
    targets = outcomes[test].T
    y, times = (targets, None) if trial.times is None else (targets["event"], targets["time"])
    return compute_row_aucs(y, scores.T, folds.take_rows(trial.sites, test), times)


def compute_held_out_auc_map(
    trial: Trial, learner: Learner, markers: list[np.ndarray] | None
) -> pd.DataFrame:
    """Compute the held-out AUC of each single window (m, k), on the first training fold's grid.

    `markers` are those of each training fold; if None, they are selected again.
    """
    from flowps.accountable import label_auc_map, select_query_rows  # numba is slow to import
    from flowps.lattice import draw_seed, score_grid_and_plain

    y, auc_maps = trial.y, []
    grid: Any = None
    for fold, (train, held_out) in enumerate(trial.make_outer_splits()):
        test = held_out[select_query_rows(y[held_out], _MAX_MAP_QUERIES)]
        genes = markers[fold] if markers else trial.select_markers(train)
        X_train, X_test = trial.extract_split(genes, train, test)
        grid = grid or trial.protocol.grid.compute_values(X_train)
        estimator = adapt_learner(learner, y[train]).estimator
        options: dict[str, Any] = {"queries": X_test, "seed": draw_seed(trial.seed, estimator)}
        options["metric"] = trial.protocol.metric
        lattices = score_grid_and_plain(X_train, y[train], estimator, *grid, **options)
        cells, plain = (lattice.get_cells(trial.protocol.scores) for lattice in lattices)
        cells, sites = np.where(np.isnan(cells), plain, cells), folds.take_rows(trial.sites, test)
        aucs = compute_row_aucs(y[test], cells.reshape(-1, len(test)), sites)
        auc_maps.append(label_auc_map(aucs.reshape(cells.shape[:2]), grid))
    return pd.concat(auc_maps).groupby("m").mean()
