"""Compute held-out scores by cross-validation.

To check for leakage, read `score_split`: each learner is fitted on the training rows only. Inner
scores come from fits that exclude the test rows of the outer fold that they serve.
"""

from collections.abc import Mapping
from functools import partial
from itertools import batched

import numpy as np
import pandas as pd

from flowps._plans import Plan
from flowps.protocols import folds
from flowps.protocols.adapters import Learner, SplitScores, adapt_learner
from flowps.protocols.data import TrialData
from flowps.protocols.folds import InnerSplit, Split
from flowps.result import Result, stack_tables

_PATIENTS_PER_JOB = 16
#: With tau="inner_subset", an inner fit scores this many rows, or more if that is necessary to
#: expect this many of the smaller class. A fold's threshold then rests on twice as many.
_INNER_ROW_COUNT, _INNER_CLASS_SIZE = 210, 40


def score_split(
    trial: TrialData,
    learners: Mapping[str, Learner],
    train: np.ndarray,
    test: np.ndarray,
    markers: np.ndarray | None = None,
) -> dict[str, SplitScores]:
    """Fit each learner on the `train` rows, and score the `test` rows.

    Only the paper's protocols pass `markers`, which they select on all patients.
    """
    results = {}
    for name, learner in learners.items():
        adapter = adapt_learner(learner, trial.get_target(train))
        if markers is None and adapter.uses_windows:
            markers = trial.select_markers(train)
        scores, genes = adapter.score_split(trial, train, test, markers)
        results[name] = SplitScores(scores.assign(row=test, outcome=trial.y[test]), genes)
    return results


def plan_folds(
    trial: TrialData,
    learners: Mapping[str, Learner],
    markers: np.ndarray | None,
    splits: list[Split] | None,
) -> Plan:
    """Plan a fit on each outer training set and, if `tau` requires it, on each inner one."""
    outer = splits or trial.make_outer_splits()
    folds_per_repeat = 1 if splits else len(outer) // trial.protocol.repeats
    if trial.protocol.tau in ("same", None):
        inner = []
    elif folds_per_repeat > 2:
        inner = folds.pair_outer_folds(outer, folds_per_repeat)
    else:
        inner = folds.draw_inner_splits(
            outer, trial.y, trial.groups, trial.seed, trial.sites, trial.times
        )
    if trial.protocol.tau == "inner_subset":
        inner = [split._replace(test=_subsample_rows(trial, split.test)) for split in inner]

    fits = []
    for train, test in [*outer, *((split.train, split.test) for split in inner)]:
        target = trial.get_target(train)
        adapters = {name: adapt_learner(learner, target) for name, learner in learners.items()}
        fits.append((adapters, train, test))
    batch_size = len(fits) // len(outer) if trial.protocol.folds else _PATIENTS_PER_JOB
    batches = batched(fits, batch_size, strict=False)
    jobs = [partial(_score_splits, trial, batch, markers) for batch in batches]
    return jobs, partial(_build_results, trial, outer, inner)


def _subsample_rows(trial: TrialData, rows: np.ndarray) -> np.ndarray:
    """Draw enough of `rows` to choose a threshold. The draw ignores each row's outcome."""
    smaller_fraction = np.bincount(trial.y).min() / len(trial.y)
    count = max(_INNER_ROW_COUNT, round(_INNER_CLASS_SIZE / smaller_fraction))
    return np.sort(np.random.default_rng(trial.seed).permutation(rows)[:count])


def _score_splits(
    trial: TrialData, fits: tuple[tuple, ...], markers: np.ndarray | None
) -> list[dict[str, SplitScores]]:
    return [score_split(trial, learners, train, test, markers) for learners, train, test in fits]


def _build_results(
    trial: TrialData, outer: list[Split], inner: list[InnerSplit], outputs: list[list[dict]]
) -> dict[str, Result]:
    fits, results = [fit for output in outputs for fit in output], {}
    for name in fits[0]:
        learner_fits = [fit[name] for fit in fits]
        outer_fits, inner_fits = learner_fits[: len(outer)], learner_fits[len(outer) :]
        scores = stack_tables({fold: fit.scores for fold, fit in enumerate(outer_fits)}, "fold")
        if not trial.protocol.folds:  # leave-one-out scores are pooled
            scores = scores.assign(fold=0).sort_values("row", ignore_index=True)
        results[name] = Result(
            scores,
            thresholds=pd.DataFrame(),
            markers=[fit.markers for fit in outer_fits],
            groups=trial.groups,
            sites=trial.sites,
            inner_scores=_collect_inner_scores(outer, inner, inner_fits) if inner else None,
            weights=trial.weights,
            times=trial.times,
        ).assign_thresholds("inner" if inner else trial.protocol.tau)
    return results


def _collect_inner_scores(
    outer: list[Split], inner: list[InnerSplit], fits: list[SplitScores]
) -> pd.DataFrame:
    """Collect, for each outer fold, the held-out scores of its training rows."""
    scores_by_fold = {}
    for fold, (train, _) in enumerate(outer):
        pairs = zip(inner, fits, strict=True)
        scores = pd.concat(fit.scores for split, fit in pairs if fold in split.outer_folds)
        scores_by_fold[fold] = scores[scores["row"].isin(train)]
    return stack_tables(scores_by_fold, "fold")
