"""Select the prediction-accountable set: the cells of a lattice that a score is averaged over."""

import numpy as np
import pandas as pd

from flowps._engine.ranking import Ranking


def select_query_rows(y: np.ndarray, max_count: int | None) -> np.ndarray:
    """Select at most `max_count` rows, evenly spaced within each class.

    The classes are as equal in size as possible, which minimises the variance of an AUC.
    """
    if max_count is None or len(y) <= max_count:
        return np.arange(len(y))
    smaller, larger = sorted((np.flatnonzero(y == label) for label in (0, 1)), key=len)
    smaller_count = min(len(smaller), max_count // 2)
    classes = (smaller, smaller_count), (larger, max_count - smaller_count)
    selected = [rows[np.arange(count) * len(rows) // count] for rows, count in classes]
    return np.sort(np.concatenate(selected))


def _rank_cells(cells: np.ndarray, plain: np.ndarray) -> Ranking:
    """Rank the samples in each cell; a sample with no gene is ranked by its `plain` score."""
    return Ranking(np.where(np.isnan(cells), plain, cells).reshape(-1, len(plain)))


def compute_cell_aucs(cells: np.ndarray, plain: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Compute AUC(m, k) of a leave-one-out lattice."""
    aucs = _rank_cells(cells, plain).count_wins(y) / (2 * np.bincount(y).prod())
    return aucs.reshape(cells.shape[:2])


def label_auc_map(aucs: np.ndarray, grid: tuple[np.ndarray, np.ndarray]) -> pd.DataFrame:
    """Label the axes of `aucs` with the m and k values of `grid`."""
    return pd.DataFrame(aucs, pd.Index(grid[0], name="m"), pd.Index(grid[1], name="k"))


def select_accountable_cells(aucs: np.ndarray, confidence: float) -> np.ndarray:
    """Mask the best cells, and those above `confidence` x the best; (m, k) are the first axes."""
    best = aucs.max(axis=(0, 1))
    return (aucs > (confidence + 1e-12) * best) | (aucs == best)  # rounding must not break a tie


def select_shared_cells(
    cells: np.ndarray,
    plain: np.ndarray,
    y: np.ndarray,
    confidence: float,
    groups: np.ndarray | None = None,
) -> np.ndarray:
    """Mask each sample's accountable cells as (m, k, sample), excluding its group's own columns."""
    ranking = _rank_cells(cells, plain)
    if groups is None:
        wins = ranking.count_leave_one_out_wins(y)
    else:
        wins = np.stack(
            [ranking.count_wins(np.where(groups == group, -1, y)) for group in groups], axis=1
        )
    return select_accountable_cells(wins.reshape(cells.shape), confidence)


def average_cells(
    cells: np.ndarray, accountable: np.ndarray, plain: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Average each query's non-NaN `accountable` cells.

    A query without any gets its `plain` score, and is flagged in the second return value.
    """
    usable = accountable & ~np.isnan(cells)
    counts = usable.sum(axis=(0, 1))
    totals = np.where(usable, cells, 0).sum(axis=(0, 1))
    return np.where(counts, totals / np.maximum(counts, 1), plain), counts == 0
