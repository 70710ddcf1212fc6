"""Split a cohort and permute its outcomes, keeping the samples of each patient together."""

import warnings
from itertools import combinations
from typing import NamedTuple

import numpy as np
from sklearn.model_selection import LeaveOneGroupOut, StratifiedGroupKFold, StratifiedKFold

#: The training rows and the test rows.
Split = tuple[np.ndarray, np.ndarray]


class InnerSplit(NamedTuple):
    """A split whose training rows exclude the test rows of its `outer_folds`."""

    train: np.ndarray
    test: np.ndarray
    outer_folds: tuple[int, ...]


def make_splits(
    y: np.ndarray,
    groups: np.ndarray | None,
    folds: int | None,
    repeats: int,
    seed: int,
    sites: np.ndarray | None = None,
    times: np.ndarray | None = None,
) -> list[Split]:
    """Make repeated folds, stratified by outcome and site; leave-one-out if `folds` is None.

    `folds` is capped at the number of patients in the smaller class or, with `times`, of those
    with an event.
    """
    patients = np.arange(len(y)) if groups is None else groups
    if folds is None:
        return list(LeaveOneGroupOut().split(y, y, patients))
    labels = (0, 1) if times is None else (1,)
    folds = min(folds, *(len(np.unique(patients[y == label])) for label in labels))
    strata = y if sites is None else _make_strata(y, sites, folds)
    splitter = StratifiedKFold if groups is None else StratifiedGroupKFold
    state = np.random.RandomState(seed)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The least populated class")
        return [
            split
            for _ in range(repeats)
            for split in splitter(folds, shuffle=True, random_state=state).split(y, strata, groups)
        ]


def _make_strata(y: np.ndarray, sites: np.ndarray, folds: int) -> np.ndarray:
    """Label each (site, class) stratum; those with fewer than `folds` rows are pooled by class."""
    strata = 2 * (sites + 1) + y
    return np.where(np.bincount(strata)[strata] < folds, y, strata)


def pair_outer_folds(outer: list[Split], per_repeat: int) -> list[InnerSplit]:
    """Make inner splits from the other outer folds of the same repeat.

    One fit without folds i and j gives the inner scores of j for fold i, and of i for fold j.
    """
    return [
        InnerSplit(
            train=np.intersect1d(outer[i][0], outer[j][0]),
            test=np.union1d(outer[i][1], outer[j][1]),
            outer_folds=(i, j),
        )
        for start in range(0, len(outer), per_repeat)
        for i, j in combinations(range(start, start + per_repeat), 2)
    ]


def draw_inner_splits(
    outer: list[Split],
    y: np.ndarray,
    groups: np.ndarray | None,
    seed: int,
    sites: np.ndarray | None,
    times: np.ndarray | None = None,
) -> list[InnerSplit]:
    """Draw five inner folds within each outer training set."""
    return [
        InnerSplit(rows[train], rows[test], outer_folds=(fold,))
        for fold, (rows, _) in enumerate(outer)
        for train, test in make_splits(
            y[rows],
            take_rows(groups, rows),
            5,
            1,
            seed,
            take_rows(sites, rows),
            take_rows(times, rows),
        )
    ]


def take_rows(labels: np.ndarray | None, rows: np.ndarray | slice) -> np.ndarray | None:
    """Index the optional array `labels` by `rows`."""
    return None if labels is None else labels[rows]


def permute_by_patient(
    y: np.ndarray,
    groups: np.ndarray | None,
    seed: int | list[int],
    sites: np.ndarray | None = None,
) -> np.ndarray:
    """Permute the outcomes between whole patients of the same site and sample count."""
    rng = np.random.default_rng(seed)
    groups = np.arange(len(y)) if groups is None else groups
    order = np.argsort(groups, kind="stable")
    first_sample = order[np.searchsorted(groups[order], groups[order])]
    row_sites = np.zeros(len(y), int) if sites is None else sites[first_sample]
    sizes, permuted = np.bincount(groups)[groups[order]], y.copy()
    for group_size, group_site in np.unique(np.column_stack([sizes, row_sites]), axis=0):
        rows = order[(sizes == group_size) & (row_sites == group_site)].reshape(-1, group_size)
        permuted[rows] = y[rng.permutation(rows)]
    return permuted
