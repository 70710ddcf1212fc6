"""Leave-one-study-out cross-validation, with a random-effects summary of the studies' AUCs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from flowps import metrics
from flowps.errors import InputError
from flowps.metrics import Z_95, Interval
from flowps.protocols import Trial
from flowps.protocols.folds import Split, make_splits, take_rows
from flowps.result import Result

_MIN_TRAINING_CLASS_SIZE = 3


def split_by_masks(trial: Trial, train_mask: np.ndarray, test_mask: np.ndarray) -> Split:
    """Return the split of two row masks. A patient in both is only tested."""
    groups = np.arange(len(trial.y)) if trial.groups is None else trial.groups
    is_tested = np.isin(groups, groups[test_mask])
    return np.flatnonzero(train_mask & ~is_tested), np.flatnonzero(test_mask)


def _can_train(trial: Trial, rows: np.ndarray) -> bool:
    groups = rows if trial.groups is None else trial.groups[rows]
    labels = (0, 1) if trial.times is None else (1,)
    class_sizes = (len(set(groups[trial.y[rows] == label])) for label in labels)
    return min(class_sizes) >= _MIN_TRAINING_CLASS_SIZE


def make_study_splits(trial: Trial, studies: np.ndarray) -> list[Split]:
    """Hold out one study at a time, in the order of the tables."""
    splits = []
    for name in pd.unique(studies):
        splits.append(split_by_masks(trial, studies != name, studies == name))
        if not _can_train(trial, splits[-1][0]):
            raise InputError(
                f"Nearly all patients of the other tables are also in {name}, so none are left to "
                "train on when it is held out. Give each study once."
            )
    return splits


def make_transfer_splits(trial: Trial, studies: np.ndarray) -> dict[tuple[str, str], list[Split]]:
    """Make the splits for each (training study, test study); within a study, five folds."""
    splits = {}
    for source, target in product(pd.unique(studies), repeat=2):
        train, test = split_by_masks(trial, studies == source, studies == target)
        if source == target:
            groups, sites = take_rows(trial.groups, test), take_rows(trial.sites, test)
            times = take_rows(trial.times, test)
            folds = make_splits(trial.y[test], groups, 5, 1, trial.seed, sites, times)
            splits[source, target] = [(test[first], test[second]) for first, second in folds]
        elif _can_train(trial, train):
            splits[source, target] = [(train, test)]
    return splits


def combine_estimates(
    intervals: Sequence[Interval], *, hartung_knapp: bool = True
) -> tuple[Interval, np.ndarray]:
    """Return the random-effects summary (Paule and Mandel) of studies' estimates, and its weights.

    Few studies say little about the variance between studies, so the normal interval is too
    narrow. With `hartung_knapp`, the interval is the wider of that and Hartung and Knapp's, which
    has a t quantile on one degree of freedom fewer than there are studies.
    """
    from statsmodels.stats.meta_analysis import combine_effects  # slow to import

    estimates, lows, highs = np.array(intervals).T
    defined, weights = ~np.isnan(estimates), np.zeros(len(estimates))
    if defined.sum() < 2:
        return intervals[defined.argmax()], defined.astype(float)
    variances = ((highs - lows)[defined] / (2 * Z_95)) ** 2
    with np.errstate(invalid="ignore", divide="ignore"):  # its I² is 0 / 0 for equal estimates
        summary = combine_effects(estimates[defined], variances, method_re="iterated")
    weights[defined] = summary.weights_rel_re
    mean, half_width = float(summary.mean_effect_re), Z_95 * float(summary.sd_eff_w_re)
    if hartung_knapp:
        t_quantile = stdtrit(defined.sum() - 1, 0.975)
        half_width = max(half_width, float(t_quantile * summary.sd_eff_w_re_hksj))
    return (mean, mean - half_width, mean + half_width), weights


@dataclass(frozen=True)
class CrossStudyResult(Result):
    """A result whose folds are whole studies."""

    def compute_study_intervals(
        self, method: str, minus: tuple[Result, str] | None = None
    ) -> list[Interval]:
        """Compute each study's AUC, or its difference from another result's, with an interval."""
        intervals = []
        for fold in np.unique(self.scores["fold"]):
            comparator = minus and (select_fold(minus[0], fold), minus[1])
            intervals.append(select_fold(self, fold).interval(method, comparator))
        return intervals

    def auc(self, method: str) -> float:
        """Compute the random-effects summary of the studies' AUCs."""
        return self.interval(method)[0]

    def interval(self, method: str, minus: tuple[Result, str] | None = None) -> Interval:
        """Compute the random-effects summary, never narrower than the class sizes allow."""
        summary, _ = combine_estimates(self.compute_study_intervals(method, minus))
        sizes = self.compute_class_sizes()
        if minus:
            return metrics.widen_difference_interval(summary, sizes)
        # Each pair of studies contributes twice, since each trains the model that scores the other.
        return metrics.widen_auc_interval(summary, sizes, inflation=2)


def select_fold(result: Result, fold: int) -> Result:
    """Return the result of one `fold`, whose intervals come from a jackknife over its patients."""
    scores = result.scores[result.scores["fold"] == fold].assign(fold=0)
    return replace(Result(**vars(result)), scores=scores)


def tabulate_studies(result: Result, method: str, studies: np.ndarray) -> pd.DataFrame:
    """Return each study's held-out AUC, its weight, and whether it differs from the others'."""
    intervals, rows = CrossStudyResult(**vars(result)).compute_study_intervals(method), []
    for index, (estimate, low, high) in enumerate(intervals):
        others = intervals[:index] + intervals[index + 1 :]
        (others_auc, others_low, others_high), _ = combine_estimates(others, hartung_knapp=False)
        if estimate < others_auc:
            margin = np.hypot(high - estimate, others_auc - others_low)
        else:
            margin = np.hypot(estimate - low, others_high - others_auc)
        rows.append((estimate, low, high, others_auc, bool(abs(estimate - others_auc) > margin)))
    table = pd.DataFrame(rows, columns=["auc", "auc_low", "auc_high", "others_auc", "disagrees"])
    outcomes = result.scores.groupby("fold")["outcome"]
    counts = {"study": pd.unique(studies), "samples": outcomes.size(), "positives": outcomes.sum()}
    table = pd.DataFrame(counts).join(table).reset_index(drop=True)
    return table.assign(weight=combine_estimates(intervals)[1])
