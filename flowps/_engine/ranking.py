"""Compute the AUCs of many rows of scores, on any subset of the samples, from one sort."""

import numpy as np

from flowps._engine.compiled import cached_jit

_ROWS_PER_BLOCK = 224  # rows sorted at once, so that they stay in the CPU cache


class Ranking:
    """The order of the samples in each row of `scores`, which is independent of the outcomes."""

    def __init__(self, scores: np.ndarray) -> None:
        starts = range(0, len(scores), _ROWS_PER_BLOCK)
        self._blocks = [_sort_block(scores[start : start + _ROWS_PER_BLOCK]) for start in starts]

    def count_wins(self, labels: np.ndarray) -> np.ndarray:
        """Count 2 x pairs x AUC, an integer, for each row. Samples labelled -1 are excluded."""
        labels = np.array(labels, np.int8)
        return np.concatenate([_count_wins(order, tied, labels) for order, tied in self._blocks])

    def count_leave_one_out_wins(self, labels: np.ndarray) -> np.ndarray:
        """Compute `count_wins` without each sample in turn, as (row, sample)."""
        labels = np.array(labels, np.int8)
        sample_wins = np.concatenate(
            [
                _count_sample_wins(order.T.copy(), tied.T.copy(), labels)
                for order, tied in self._blocks
            ]
        )
        return sample_wins @ (labels == 1)[:, None] - sample_wins


def _sort_block(scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    block = np.array(scores, float, order="C")
    index_type = np.uint16 if block.shape[1] <= 2**16 else np.uint32
    return _find_ties(block, np.argsort(block, axis=1).astype(index_type))


@cached_jit
def _find_ties(scores: np.ndarray, order: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the sample at each (rank, row), and whether it is tied with the next in rank."""
    n_rows, n_ranks = scores.shape
    samples, tied = np.empty((n_ranks, n_rows), order.dtype), np.empty((n_ranks, n_rows), np.bool_)
    for row in range(n_rows):
        next_score = np.nan
        for rank in range(n_ranks - 1, -1, -1):
            score = scores[row, order[row, rank]]
            samples[rank, row], tied[rank, row] = order[row, rank], score == next_score
            next_score = score
    return samples, tied


@cached_jit
def _count_wins(order: np.ndarray, tied: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Count 2 for each (0, 1) pair in which class 1 scores higher, and 1 for each tie.

    The labels are gathered in a separate loop, so that the second is vectorised across the rows.
    """
    n_ranks, n_rows = order.shape
    totals, ranked_labels = np.zeros(n_rows, np.int64), np.empty(n_rows, np.int8)
    # For each row: the negatives so far, and the class counts in the current run of ties.
    seen0 = np.zeros(n_rows, np.int32)
    run0, run1 = seen0.copy(), seen0.copy()
    for rank in range(n_ranks):
        samples, is_tied = order[rank], tied[rank]
        for row in range(n_rows):
            ranked_labels[row] = labels[samples[row]]
        for row in range(n_rows):
            is_negative = np.int32(ranked_labels[row] == 0)
            is_positive = np.int32(ranked_labels[row] == 1)
            seen, tied0, tied1, tie_mask = seen0[row], run0[row], run1[row], -np.int32(is_tied[row])
            totals[row] += np.int32((-is_positive & (2 * seen - tied0)) + (-is_negative & tied1))
            seen0[row] = seen + is_negative
            run0[row], run1[row] = (
                (tied0 + is_negative) & tie_mask,
                (tied1 + is_positive) & tie_mask,
            )
    return totals


@cached_jit
def _count_sample_wins(order: np.ndarray, tied: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Count the part of `_count_wins` that comes from the pairs of each sample."""
    sample_wins, n1 = np.empty(order.shape, np.int64), (labels == 1).sum()
    for row in range(len(order)):
        below0 = below1 = run0 = run1 = start = 0
        for rank in range(order.shape[1]):
            label = labels[order[row, rank]]
            run0, run1 = run0 + (label == 0), run1 + (label == 1)
            if not tied[row, rank]:
                wins1, wins0 = 2 * below0 + run0, 2 * (n1 - below1) - run1
                for position in range(start, rank + 1):
                    sample = order[row, position]
                    label = labels[sample]
                    sample_wins[row, sample] = (label == 1) * wins1 + (label == 0) * wins0
                below0, below1, run0, run1, start = below0 + run0, below1 + run1, 0, 0, rank + 1
    return sample_wins
