"""Compute scores at every (m, k), for left-out patients or for new ones."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from numbers import Integral
from typing import Any, Self

import numpy as np
from joblib import Parallel, delayed, effective_n_jobs
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state, check_X_y, gen_even_slices

from flowps._engine.compiled import compile_for_signature
from flowps._engine.kernels import find_kernel
from flowps._engine.neighbours import make_sorter
from flowps._engine.window import KERNEL_SIGNATURE, SCAN_SIGNATURE, Sweep, scan_windows
from flowps._io.signals import get_worker_options
from flowps.grid import validate_grid_values

SCORES = ("votes", "continuous")


@dataclass(frozen=True)
class Lattice:
    """The scores of each query at every (m, k), with each distinct window stored once.

    Attributes
    ----------
    slots : ndarray of shape (n_queries, n_m)
        The slot that stores each set of genes. The empty set has slot -1, which is all NaN.
    scores : ndarray of shape (n_queries, n_slots, n_k, 2)
        The vote and the continuous score.
    importances : ndarray of shape (n_queries, n_slots, n_k, n_genes)
        The last axis has length 0 unless importances were requested.
    """

    slots: np.ndarray
    scores: np.ndarray
    importances: np.ndarray

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        """Concatenate the queries of `parts`."""
        return cls(
            np.concatenate([part.slots for part in parts]),
            np.concatenate([part.scores for part in parts]),
            np.concatenate([part.importances for part in parts]),
        )

    def get_cells(self, scores: str = "continuous") -> np.ndarray:
        """Return the `scores` of one kind, as (m, k, query)."""
        if scores not in SCORES:
            raise ValueError(f"scores must be one of {SCORES}; got {scores!r}.")
        queries = np.arange(len(self.slots))
        return self.scores[queries, self.slots.T, :, SCORES.index(scores)].transpose(0, 2, 1)

    def average_importances(self, accountable: np.ndarray, plain: np.ndarray) -> np.ndarray:
        """Average over the `accountable` (m, k, query) cells, as (query, gene).

        A query whose cells have no importances gets those of `plain`.
        """
        means = plain.astype(float)
        for query, slots in enumerate(self.slots):
            m_indices, k_indices = np.nonzero(accountable[:, :, query])
            cell_importances = self.importances[query, slots[m_indices], k_indices]
            if len(cell_importances := cell_importances[~np.isnan(cell_importances[:, 0])]):
                means[query] = cell_importances.mean(axis=0, dtype=float)
        return means


def draw_seed(random_state: Any, estimator: BaseEstimator) -> int:
    """Return the estimator's integer ``random_state``, or else draw a seed from `random_state`."""
    estimator_seed = getattr(estimator, "random_state", None)
    if isinstance(estimator_seed, Integral):
        return int(estimator_seed)
    source = estimator_seed if random_state is None else random_state
    return int(check_random_state(source).randint(2**31))


def _call_kernel(kernel: Callable, sweep: Sweep, *arguments: Any) -> None:
    """Call `kernel` from Python, where numba has converted the sweep's seed to a signed integer."""
    kernel(sweep._replace(seed=np.uint64(sweep.seed)), *arguments)


def score_windows(
    X: np.ndarray,
    y: np.ndarray,
    estimator: BaseEstimator,
    m_values: np.ndarray,
    k_values: np.ndarray,
    *,
    queries: np.ndarray | None = None,
    rows: slice | np.ndarray = slice(None),
    groups: np.ndarray | None = None,
    importances: bool = False,
    metric: str | Callable = "euclidean",
    engine: str = "auto",
    n_jobs: int | None = None,
    seed: int = 0,
) -> Lattice:
    """Fit every window of new `queries`, or else of the training `rows`, each without its group.

    `m_values` and `k_values` must be ascending. Each k is capped at the number of available rows.
    """
    if engine not in ("auto", "sklearn"):
        raise ValueError(f"engine must be 'auto' or 'sklearn'; got {engine!r}.")
    groups = np.arange(len(X)) if groups is None else np.unique(groups, return_inverse=True)[1]
    if queries is None and not groups.any():
        raise ValueError("Leave-one-out requires at least 2 patients; got 1 sample or group.")
    query_groups = groups[rows].copy() if queries is None else np.full(len(queries), -1)
    queries = np.array(X[rows] if queries is None else queries, float, order="C")
    training = np.array(X.T, float, order="C"), np.array(y, np.int64), groups
    grid = np.array(m_values, np.int64), np.array(k_values, np.int64)

    sorter = make_sorter(metric)
    kernel = find_kernel(estimator, X.shape[1], importances) if engine == "auto" else None
    if kernel:
        learner = compile_for_signature(kernel[0], KERNEL_SIGNATURE), kernel[1]
    else:
        from flowps._engine.kernels import clones  # imports most of scikit-learn

        learner = clones.score_sweep, estimator
    is_compiled = bool(kernel) and not callable(metric)
    if is_compiled:
        scan = compile_for_signature(scan_windows, SCAN_SIGNATURE)
    else:
        scan, learner = scan_windows.py_func, (partial(_call_kernel, learner[0]), learner[1])

    def score_block(part: slice) -> Lattice:
        shape = len(query_groups[part]), min(len(m_values), X.shape[1]) + 1, len(k_values)
        lattice = Lattice(
            np.full((shape[0], len(m_values)), -1),
            np.full((*shape, len(SCORES)), np.nan),
            np.full((*shape, X.shape[1] * importances), np.nan, np.float32),
        )
        query_arrays = queries[part], query_groups[part]
        outputs = lattice.slots, lattice.scores, lattice.importances
        scan(*learner, np.uint64(seed), sorter, *training, *query_arrays, *grid, *outputs)
        return lattice

    if (n_workers := effective_n_jobs(n_jobs)) == 1:
        return score_block(slice(None))
    parts = gen_even_slices(len(queries), 4 * n_workers)
    pool = Parallel(
        n_workers, prefer="threads" if is_compiled else "processes", **get_worker_options()
    )
    return Lattice.concatenate(pool(delayed(score_block)(part) for part in parts))


def score_grid_and_plain(
    X: np.ndarray,
    y: np.ndarray,
    estimator: BaseEstimator,
    m_values: np.ndarray,
    k_values: np.ndarray,
    *,
    metric: str | Callable = "euclidean",
    **options: Any,
) -> tuple[Lattice, Lattice]:
    """Compute the lattice of the grid, and that of the plain window (m = 0, all training rows).

    The plain window ignores `metric`, since the order of its rows affects a randomised learner.
    """
    lattice = score_windows(X, y, estimator, m_values, k_values, metric=metric, **options)
    if metric == "euclidean" and m_values[0] == 0 and k_values[-1] >= len(X):  # already computed
        corner = np.s_[:, :1, -1:]
        plain = Lattice(lattice.slots[:, :1], lattice.scores[corner], lattice.importances[corner])
        return lattice, plain
    return lattice, score_windows(X, y, estimator, np.array([0]), np.array([len(X)]), **options)


def loo_lattice(
    X: ArrayLike,
    y: ArrayLike,
    estimator: BaseEstimator,
    m_values: ArrayLike,
    k_values: ArrayLike,
    *,
    scores: str = "continuous",
    metric: str | Callable = "euclidean",
    engine: str = "auto",
    n_jobs: int | None = None,
    random_state: Any = None,
) -> np.ndarray:
    """Compute every patient's leave-one-out score at every (m, k).

    Parameters
    ----------
    X : array-like of shape (n_patients, n_genes)
        Expression values, without NaN.
    y : array-like of shape (n_patients,)
        Outcomes, 0 or 1.
    estimator : estimator
        Any unfitted scikit-learn classifier, regressor or pipeline.
    m_values : array-like of int
        A gene is kept if at least m other patients lie strictly above the patient's value, and at
        least m strictly below.
    k_values : array-like of int
        The number of nearest patients that the learner is fitted on, capped at those available.
    scores : {"continuous", "votes"}, default="continuous"
        ``votes`` is the learner's ``predict``. ``continuous`` is its ``predict_proba``, else the
        logistic of its ``decision_function``, else its ``predict``.
    metric : {"euclidean", "manhattan", "correlation"} or callable, default="euclidean"
        The distance that selects the neighbours; see `FloWPSClassifier`.
    engine : {"auto", "sklearn"}, default="auto"
        ``auto`` uses a compiled kernel where one matches the estimator; ``sklearn`` fits clones.
    n_jobs : int, optional
        The number of cores; 1 by default. The result does not depend on it.
    random_state : int or RandomState, optional
        Seeds an estimator whose own ``random_state`` is not set.

    Returns
    -------
    ndarray of shape (n_m, n_k, n_patients)
        NaN where a patient has no gene left.

    Examples
    --------
    >>> from sklearn.dummy import DummyRegressor
    >>> X, y = [[1.0], [2.0], [4.0], [8.0]], [0, 0, 1, 1]
    >>> loo_lattice(X, y, DummyRegressor(), m_values=[0, 1], k_values=[2])[:, 0]
    array([[0.5, 0.5, 0. , 0.5],
           [nan, 0.5, 0. , nan]])
    """
    values, labels = check_X_y(X, y, dtype=np.float64)
    if not np.isin(labels, (0, 1)).all():
        raise ValueError("y must contain 0 and 1 only.")
    m_values = validate_grid_values(m_values, "m_values", 0)
    k_values = validate_grid_values(k_values, "k_values", 1)
    unique_m, m_indices = np.unique(m_values, return_inverse=True)
    unique_k, k_indices = np.unique(k_values, return_inverse=True)
    options: dict[str, Any] = {"metric": metric, "engine": engine, "n_jobs": n_jobs}
    seed = draw_seed(random_state, estimator)
    lattice = score_windows(values, labels, estimator, unique_m, unique_k, seed=seed, **options)
    return lattice.get_cells(scores)[np.ix_(m_indices, k_indices)]
