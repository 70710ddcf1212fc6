"""Convert a cross-validation's `Result` to the scores that `flowps.study.analyses` takes."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from flowps.protocols.folds import Split
from flowps.result import Result
from flowps.study.analyses import HeldOutScores


def pool_folds(table: pd.DataFrame) -> HeldOutScores:
    """Pool cross-validated scores, given a table of ``fold``, ``row``, ``score`` and ``cutoff``.

    Each fold has its own model, whose offset reflects the training outcomes, and so is negatively
    correlated with the test outcomes. Scores are therefore standardised within their fold, which
    uses no outcome. A sample is high if it exceeds its folds' cut-offs on average.
    """
    by_fold = table.groupby("fold")["score"]
    is_constant = by_fold.transform("nunique") < 2
    std = by_fold.transform("std").mask(is_constant, np.inf)
    values = _stack_repeats(table, (table["score"] - by_fold.transform("mean")) / std)
    margins = _stack_repeats(table, (table["score"] - table["cutoff"]) / std).mean(axis=0)
    is_high = None if np.isnan(margins).all() else (margins > 0).astype(float)
    return HeldOutScores(values, is_high=is_high, is_cross_validated=True)


def _stack_repeats(table: pd.DataFrame, values: pd.Series) -> np.ndarray:
    """Reshape the `values` of the rows of `table` to (n_repeats, n_samples)."""
    order = np.argsort(table["row"].to_numpy(), kind="stable")
    return values.to_numpy(float)[order].reshape(table["row"].nunique(), -1).T


def convert_result(result: Result, method: str) -> HeldOutScores:
    """Convert a fitted learner's scores.

    A fold's cut-off is the median of the scores on which the protocol chooses its thresholds, and
    its calls weight the classes equally. A result without thresholds has neither.
    """
    table = result.scores.assign(score=result.scores[method])
    training = _get_training_scores(result)
    cutoffs = {fold: scores[method].median() for fold, scores in training.items()}
    held_out = pool_folds(table.assign(cutoff=table["fold"].map(cutoffs)))
    held_out = replace(held_out, outcome_interval=result.interval(method))
    if not training or result.times is not None:
        return held_out
    thresholds = {
        fold: replace(result, scores=scores).choose_threshold(method)
        for fold, scores in training.items()
    }
    calls = table["score"] > table["fold"].map(thresholds)
    return replace(held_out, calls=_stack_repeats(table, calls))


def _get_training_scores(result: Result) -> Mapping[int, pd.DataFrame]:
    if result.tau == "same":
        return dict.fromkeys(result.scores["fold"].unique(), result.scores)
    return {} if result.inner_scores is None else dict(list(result.inner_scores.groupby("fold")))


def convert_signature(result: Result, splits: list[Split]) -> HeldOutScores:
    """Convert a signature's scores, which use no outcome. Cut-offs are training medians."""
    table = result.scores
    values = _stack_repeats(table, table["plain"])
    cutoffs = np.array([np.median(values[:, train]) for train, _ in splits])
    margins = _stack_repeats(table, table["plain"] - cutoffs[table["fold"]]).mean(axis=0)
    is_high = (margins > 0).astype(float)
    return HeldOutScores(values, is_high=is_high, outcome_interval=result.interval("plain"))
