"""Jobs that isolate the causes of the gains under the `published` protocol."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from flowps.accountable import average_cells
from flowps.grid import Grid
from flowps.lattice import score_windows
from flowps.metrics import compute_auc
from flowps.protocols import Learner, Trial
from flowps.protocols.training import fill_missing, resolve_learner
from flowps_book.paper.agreement import EACH, KINDS, correlations


def score_random_windows(trial: Trial, learner: Learner) -> np.ndarray:
    """Compute each patient's FloWPS score with every window replaced by a random one.

    A random window has as many genes and other patients as the accountable window that it
    replaces. The protocol of `trial` must have a shared lattice.
    """
    [result] = trial.run({"learner": learner}).values()
    if result.accountable is None or result.auc_map is None:
        raise ValueError("Random windows require a windowed learner and shared_lattice=True.")
    y, estimator, rng = (
        trial.y,
        resolve_learner(learner, trial.y),
        np.random.default_rng(trial.seed),
    )
    [X] = fill_missing(trial.X[:, result.markers[0]], seed=trial.seed)
    patients = np.arange(len(y)) if trial.groups is None else trial.groups
    m_values, k_values = result.auc_map.index.to_numpy(), result.auc_map.columns.to_numpy()
    votes, no_trimming = np.full(result.accountable.shape, np.nan), np.array([0])
    for m_index, k_index, query in np.argwhere(result.accountable):
        train = np.flatnonzero(patients != patients[query])
        depths = np.minimum((X[train] > X[query]).sum(axis=0), (X[train] < X[query]).sum(axis=0))
        genes = rng.permutation(X.shape[1])[: (depths >= m_values[m_index]).sum()]
        rows = rng.permutation(train)[: k_values[k_index]]
        window = X[np.ix_(rows, genes)], y[rows], estimator, no_trimming, k_values[[k_index]]
        lattice = score_windows(
            *window, queries=X[[query]][:, genes], seed=int(rng.integers(2**31))
        )
        votes[m_index, k_index, query] = lattice.get_cells(trial.protocol.scores).item()
    return average_cells(votes, result.accountable, result.scores["plain"].to_numpy())[0]


def compute_random_window_aucs(trial: Trial, learners: Mapping[str, Learner]) -> pd.DataFrame:
    """Compute the ``auc`` of `score_random_windows` for each ``learner``."""
    scores = (score_random_windows(trial, learner) for learner in learners.values())
    aucs = [compute_auc(trial.y, score, trial.sites) for score in scores]
    return pd.DataFrame({"learner": list(learners), "auc": aucs})


def correlate_importances(trial: Trial, learners: Mapping[str, Learner]) -> pd.DataFrame:
    """Compute the mean ``correlation`` of two learners' importances, by ``method`` and ``kind``."""
    # The authors' "no trimming" drops a gene on which the patient is the extreme: our m = 1.
    minimal_trial = trial.replace_protocol(grid=Grid(m_values=[1], k_values=[len(trial.y)]))
    pairs, minimal_pairs = (
        correlations(variant.run(learners, importances=True)).set_index("reading").loc[[EACH]]
        for variant in (trial, minimal_trial)
    )
    pairs = pd.concat(
        [pairs, minimal_pairs.query("method == 'flowps'").assign(method="plain at m = 1")]
    )
    means = pairs.groupby("method", sort=False)[KINDS].mean().reset_index()
    return means.melt("method", var_name="kind", value_name="correlation")


def measure_biopsy_leakage(trial: Trial, learners: Mapping[str, Learner]) -> pd.DataFrame:
    """Compute each ``learner``'s ``auc`` with FloWPS, with biopsies ``grouped`` or not."""
    rows = [
        (groups is not None, name, result.auc("flowps"))
        for groups in (None, trial.groups)
        for name, result in replace(trial, groups=groups).run(learners).items()
    ]
    return pd.DataFrame(rows, columns=["grouped", "learner", "auc"])
