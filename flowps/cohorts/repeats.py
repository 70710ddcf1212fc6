"""Find near-duplicates: samples similar enough to come from one patient."""

from collections.abc import Sequence
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
import pandas as pd

from flowps.cohorts.similarity import compute_similarity, estimate_null_std


class _Limits(NamedTuple):
    """An outlying similarity counts if it exceeds any one of these."""

    value: float
    std_count: float
    fourth_neighbour_ratio: float


# No number of standard deviations is conclusive: a small class with a strong signal reaches any.
_PROBABLE, _CONCLUSIVE = _Limits(0.2, 9, 3), _Limits(0.3, np.inf, 5.5)
#: Repeat biopsies are part of the design if this fraction of the samples has a probable partner.
_COMMON_FRACTION = 0.25
#: Or if this fraction are mutual nearest neighbours. Among unrelated patients it is about a half.
_MUTUAL_FRACTION = 0.66
#: The median lead of the nearest neighbour over the fourth, in standard deviations, that shows
#: pairs (with mutual nearest neighbours) and larger sets (alone). It is 0.7 among independent ones.
_PAIR_LEAD, _SET_LEAD = 1.2, 2.5
#: The z-score by which nearest neighbours share the outcome more often than the next three do,
#: and the fraction of mutual nearest neighbours from which that counts.
_CONCORDANCE_Z, _MIN_MUTUAL_FRACTION = 2.0, 0.55
_MIN_SAMPLE_COUNT_FOR_STRUCTURE, _MIN_GENE_COUNT_FOR_STRUCTURE = 20, 100


def find_repeats(
    expression: pd.DataFrame, patients: pd.Series | None = None, y: np.ndarray | None = None
) -> list[list[str]]:
    """Return the sample ids of each set of near-duplicates, given normalised values.

    Where repeat biopsies are common, a weaker similarity suffices: a false pair only shares a
    fold, while a missed pair inflates the AUC. Pairs that `patients` (by sample id) already
    declares are skipped. The outcomes `y` only help to decide whether repeats are common; the
    pairs are always chosen by similarity alone.
    """
    similarity = compute_similarity([expression], expression.columns)
    if similarity is None:
        return []
    patient = pd.factorize(expression.index if patients is None else patients[expression.index])[0]
    undeclared = patient != patient[:, None]
    linked = _find_outlying_pairs(similarity, expression.shape[1], _CONCLUSIVE) & undeclared
    probable = _find_outlying_pairs(similarity, expression.shape[1], _PROBABLE) & undeclared
    std = estimate_null_std(similarity)
    if probable.any(axis=1).sum() >= max(6, _COMMON_FRACTION * len(similarity)):
        limit = max(2 * std, 0.2 * float(np.median(similarity[probable])))
        linked = _link_nearest_neighbours(similarity, probable, limit)
    elif expression.shape[1] >= _MIN_GENE_COUNT_FOR_STRUCTURE and _has_repeat_structure(
        similarity * undeclared, std, y
    ):
        linked = _link_nearest_neighbours(similarity, probable, std)
    return [list(expression.index[rows]) for rows in _merge_pairs(similarity, linked)]


def find_shared_patients(tables: Sequence[pd.DataFrame]) -> list[list[tuple[int, str]]]:
    """Return the near-duplicates across tables, each as a list of (table index, sample id).

    Each table is standardised within itself, on the common genes. A sample has at most one
    partner in another table, which must be well ahead of the runner-up there.
    """
    genes = tables[0].columns
    for table in tables[1:]:
        genes = genes.intersection(table.columns, sort=False)
    similarity = compute_similarity(tables, genes)
    if similarity is None:
        return []
    source = np.repeat(np.arange(len(tables)), [len(table) for table in tables])
    ids = [(index, sample) for index, table in enumerate(tables) for sample in table.index]
    linked = _find_outlying_pairs(similarity, len(genes), _PROBABLE) & (source != source[:, None])
    for index in range(len(tables)):
        to_table = similarity[:, source == index]
        runner_up = np.sort(to_table, axis=1)[:, -2:-1].max(axis=1, keepdims=True, initial=0)
        linked[:, source == index] &= to_table > 1.5 * runner_up
    linked &= linked.T
    return [[ids[row] for row in rows] for rows in _merge_pairs(similarity, linked)]


def _get_max_set_size(sample_count: int) -> int:
    """Return the size beyond which similar samples are a subtype or a batch, not a patient."""
    return min(max(sample_count // 8, 3), 12)


def _find_outlying_pairs(similarity: np.ndarray, gene_count: int, limits: _Limits) -> np.ndarray:
    """Mask the pairs that exceed chance, and far exceed the other neighbours of both samples."""
    sample_count, std = len(similarity), estimate_null_std(similarity)
    # Bonferroni's limit at 1%, raised for the heavy tails of few samples or genes.
    chance_limit = -NormalDist().inv_cdf(0.01 / (sample_count * (sample_count - 1) / 2)) * std
    chance_limit *= 1 + 50 / min(sample_count, gene_count) ** 2
    fourth, outside_set = np.sort(similarity, axis=1)[:, [-4, -_get_max_set_size(sample_count)]].T
    limit = np.minimum(
        limits.fourth_neighbour_ratio * fourth, min(limits.value, limits.std_count * std)
    )
    outlying = similarity > np.maximum(limit, np.maximum(2 * outside_set, chance_limit))
    return outlying & outlying.T


def _has_repeat_structure(similarity: np.ndarray, std: float, y: np.ndarray | None) -> bool:
    """Return whether the cohort as a whole shows repeats, even if no single pair is outlying.

    Repeats set a sample's nearest neighbour apart from the next ones, in similarity and in
    outcome. A subtype or a predictive signal affects all close neighbours alike.
    """
    rows = np.arange(len(similarity))
    if len(rows) < _MIN_SAMPLE_COUNT_FOR_STRUCTURE:
        return False
    neighbours = np.argpartition(-similarity, range(4), axis=1)[:, :4]
    nearest = neighbours[:, 0]
    mutual_fraction = np.mean(nearest[nearest] == rows)
    lead = np.median(similarity[rows, nearest] - similarity[rows, neighbours[:, 3]]) / std
    if lead >= (_PAIR_LEAD if mutual_fraction >= _MUTUAL_FRACTION else _SET_LEAD):
        return True
    if y is None or mutual_fraction < _MIN_MUTUAL_FRACTION:
        return False
    concordant = y[neighbours] == y[:, None]
    excess = concordant[:, 0] - concordant[:, 1:].mean(axis=1)
    # A mutual pair is counted twice, which inflates the variance of the mean.
    standard_error = np.sqrt(excess.var() * (1 + mutual_fraction) / len(rows))
    return bool(excess.mean() > _CONCORDANCE_Z * standard_error)


def _link_nearest_neighbours(
    similarity: np.ndarray, linked: np.ndarray, limit: float
) -> np.ndarray:
    """Add mutual nearest neighbours, then those among the rest, then each sample's nearest."""
    nearest = (similarity == similarity.max(axis=1, keepdims=True)) & (similarity > limit)
    linked = linked | (nearest & nearest.T)
    unlinked = ~linked.any(axis=1)
    remaining = similarity[np.ix_(unlinked, unlinked)]
    best = remaining >= remaining.max(axis=1, keepdims=True, initial=limit)
    linked[np.ix_(unlinked, unlinked)] = best & best.T
    return linked | (nearest & ~linked.any(axis=1, keepdims=True))


def _merge_pairs(similarity: np.ndarray, linked: np.ndarray) -> list[list[int]]:
    """Merge linked samples, the most similar first, into sets no larger than one patient's."""
    pairs = np.argwhere(linked)
    labels, max_size = np.arange(len(similarity)), _get_max_set_size(len(similarity))
    for first, second in pairs[np.argsort(-similarity[linked], kind="stable")]:
        members = (labels == labels[first]) | (labels == labels[second])
        if members.sum() <= max_size:
            labels[members] = labels[members].min()
    repeated = np.flatnonzero(np.bincount(labels) > 1)
    return [np.flatnonzero(labels == label).tolist() for label in repeated]
