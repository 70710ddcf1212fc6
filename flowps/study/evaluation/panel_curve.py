"""Held-out accuracy against the size of a gene panel."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from flowps._plans import Plan
from flowps.gene_score.panel import reduce_weights
from flowps.gene_score.scaling import TrainingMatrix, compute_terms
from flowps.gene_score.weights import fit_weights
from flowps.protocols.adapters import GeneScoreLearner
from flowps.protocols.data import TrialData
from flowps.result import Result
from flowps.study.evaluation.experiment import Experiment
from flowps.study.evaluation.panel_learner import REFERENCE_GENE_COUNT, CountPanelLearner

SIZES = (5, 10, 20, 30, 50, 100, 200)
COLUMNS = [
    *("genes", "requested", "auc", "auc_low", "auc_high"),
    *("vs_all_genes", "vs_all_genes_low", "vs_all_genes_high"),
]


def plan_panel_curve(experiment: Experiment, results: Mapping[str, Result]) -> Plan:
    """Plan the AUC of the first gene panel among the learners, at `SIZES` and at its own size.

    The plan's result has the `COLUMNS`, and its last row is the model on all genes. It has no row
    if no learner is a panel.
    """
    panels = {
        name: adapter
        for name, adapter in experiment.adapters.items()
        if isinstance(adapter, GeneScoreLearner) and adapter.estimator.max_genes
    }
    if not panels:
        return [], lambda _: pd.DataFrame(columns=COLUMNS)
    trial, (name, adapter) = experiment.nested_trial, next(iter(panels.items()))
    gene_count = trial.X.shape[1]
    requested = min(
        _count_reference_genes(adapter) + (adapter.estimator.max_genes or 0), gene_count
    )
    sizes = sorted(size for size in {*SIZES, requested} if size < gene_count)
    jobs = [
        partial(score_panels, trial, adapter, sizes, train, test)
        for train, test in experiment.nested_splits
    ]

    def tabulate_sizes(fold_scores: list[np.ndarray]) -> pd.DataFrame:
        result = results[name]  # its rows are those of the same splits, in the same order
        curve = [
            replace(result, scores=result.scores.assign(flowps=scores))
            for scores in np.vstack(fold_scores).T
        ]
        rows = [
            (
                *(size, size == requested, *panel.interval("flowps")),
                *(
                    panel.interval("flowps", (curve[-1], "flowps"))
                    if size in sizes
                    else [np.nan] * 3
                ),
            )
            for size, panel in zip([*sizes, gene_count], curve, strict=True)
        ]
        return pd.DataFrame(rows, columns=COLUMNS)

    return jobs, tabulate_sizes


def score_panels(
    trial: TrialData,
    adapter: GeneScoreLearner,
    sizes: Sequence[int],
    train: np.ndarray,
    test: np.ndarray,
) -> np.ndarray:
    """Score `test` by a panel of each of `sizes`, and by all genes, as (n_test, n_sizes + 1).

    All sizes share one scaling and one order of selection, and equal separate fits.
    """
    if isinstance(adapter, CountPanelLearner):
        weighted_sizes = [size - REFERENCE_GENE_COUNT for size in sizes]
        rescaled, plain_adapter = (
            adapter.rescale_trial(trial, train),
            GeneScoreLearner(adapter.estimator),
        )
        scores = score_panels(rescaled, plain_adapter, weighted_sizes, train, test)
        scores[:, -1:] = score_panels(trial, plain_adapter, [], train, test)  # by the library size
        return scores
    training = TrainingMatrix(trial.X, trial.sites, train)
    targets = adapter.estimator._compute_targets(training, trial.get_target(train)[None])
    [weights], _ = fit_weights(training, targets)
    columns = []
    for panel in [*reduce_weights(training, targets[0], weights, sizes), weights]:
        genes = np.flatnonzero(panel) if panel.any() else np.arange(1)
        summaries = {key: values[genes] for key, values in training.summaries.items()}
        terms = compute_terms(trial.X[np.ix_(test, genes)], summaries)
        columns.append(np.einsum("pg,g", terms, panel[genes].astype(float)))
    return np.column_stack(columns)


def _count_reference_genes(adapter: GeneScoreLearner) -> int:
    return REFERENCE_GENE_COUNT if isinstance(adapter, CountPanelLearner) else 0
