"""The genes that drive the primary result: in each training set, and for each held-out sample."""

from functools import partial

import numpy as np
import pandas as pd

from flowps._plans import Plan
from flowps.protocols import NESTED
from flowps.protocols.effects import find_largest_effects
from flowps.result import Result
from flowps.study.evaluation.experiment import Experiment


def get_top_genes(experiment: Experiment, result: Result) -> list[np.ndarray]:
    """Return the genes that each training set selected; if it kept all, its core markers."""
    trial = experiment.trial
    splits = experiment.splits
    if trial.protocol.n_top is None and len(result.markers[0]) == trial.X.shape[1]:
        return [
            trial.replace_protocol(n_top=NESTED.n_top).select_markers(train) for train, _ in splits
        ]
    return result.markers * (len(splits) // len(result.markers))


def plan_explanations(experiment: Experiment, top_genes: list[np.ndarray]) -> Plan:
    """Plan ``genes_up`` and ``genes_down`` by row, from the first split that holds out each row.

    Each gene is marked "high" or "low" against its training mean.
    """
    trial, adapter = experiment.trial, experiment.adapters[experiment.primary]
    splits = experiment.splits
    split_count = np.searchsorted(np.cumsum([len(test) for _, test in splits]), len(trial.y)) + 1
    jobs = [
        partial(find_largest_effects, trial, adapter, *splits[index], top_genes[index])
        for index in range(split_count)
    ]
    gene_names = experiment.data.cohort.expression.columns.to_numpy(object)

    def name_genes(row: int, columns: np.ndarray, train: np.ndarray) -> str:
        means = np.nanmean(trial.X[train[:, None], columns], axis=0)
        levels = np.where(trial.X[row, columns] > means, " high", " low")
        return "; ".join(gene_names[columns] + levels)

    def tabulate_genes(outputs: list[pd.DataFrame]) -> pd.DataFrame:
        rows = {
            row: [name_genes(row, columns, train) for columns in gene_sets]
            for output, (train, _) in zip(outputs, splits, strict=False)
            for row, *gene_sets in output.itertuples()
        }
        return pd.DataFrame(rows.values(), list(rows), outputs[0].columns).sort_index()

    return jobs, tabulate_genes
