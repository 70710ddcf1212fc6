"""Compute scores as the authors' program does, from one leave-one-out lattice of all patients."""

from functools import partial

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from flowps._plans import Plan
from flowps.accountable import average_cells, compute_cell_aucs, label_auc_map, select_shared_cells
from flowps.lattice import Lattice, draw_seed, score_grid_and_plain
from flowps.protocols.data import TrialData
from flowps.protocols.training import fill_missing
from flowps.result import Result

_CELLS_PER_JOB = 20_000


def plan_lattice(
    trial: TrialData, name: str, estimator: BaseEstimator, markers: np.ndarray, importances: bool
) -> Plan:
    """Plan the lattice of one learner, with a job for each block of patients."""
    [values] = fill_missing(trial.X[:, markers], seed=trial.seed)
    grid = trial.protocol.grid.compute_values(values, trial.groups, left_out=1)
    block_size = max(4, _CELLS_PER_JOB // (len(grid[0]) * len(grid[1])))
    job = partial(score_grid_and_plain, values, trial.y, estimator, *grid, groups=trial.groups)
    seed = draw_seed(trial.seed, estimator)
    job = partial(job, importances=importances, metric=trial.protocol.metric, seed=seed)

    def combine_blocks(blocks: list[tuple[Lattice, Lattice]]) -> dict[str, Result]:
        lattice, plain = (Lattice.concatenate(parts) for parts in zip(*blocks, strict=True))
        return {name: _build_result(trial, lattice, plain, grid, markers)}

    starts = range(0, len(values), block_size)
    return [partial(job, rows=slice(start, start + block_size)) for start in starts], combine_blocks


def _build_result(
    trial: TrialData,
    lattice: Lattice,
    plain_lattice: Lattice,
    grid: tuple[np.ndarray, np.ndarray],
    markers: np.ndarray,
) -> Result:
    """Average each patient's accountable cells."""
    y, protocol = trial.y, trial.protocol
    cells, plain = (
        lattice.get_cells(protocol.scores),
        plain_lattice.get_cells(protocol.scores)[0, 0],
    )
    accountable = select_shared_cells(cells, plain, y, protocol.confidence, trial.groups)
    score, no_gene = average_cells(cells, accountable, plain)
    scores = pd.DataFrame({"row": np.arange(len(y)), "fold": 0, "outcome": y})
    scores = scores.assign(plain=plain, flowps=score, no_gene=no_gene)
    importances = None
    if lattice.importances.size:
        plain_importances = plain_lattice.importances[:, 0, 0].astype(float)
        importances = pd.DataFrame(
            {
                "plain": plain_importances.ravel(),
                "flowps": lattice.average_importances(accountable, plain_importances).ravel(),
            },
            pd.MultiIndex.from_product([scores["row"], markers], names=["row", "gene"]),
        )
    return Result(
        scores,
        thresholds=pd.DataFrame(),
        markers=[markers],
        auc_map=label_auc_map(compute_cell_aucs(cells, plain, y), grid),
        importances=importances,
        groups=trial.groups,
        sites=trial.sites,
        accountable=accountable & ~np.isnan(cells),
        weights=trial.weights,
    ).assign_thresholds(protocol.tau)
