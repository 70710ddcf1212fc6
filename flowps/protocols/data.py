"""The inputs of a trial, and the splits and markers that are derived from them."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from flowps.gene_score import make_survival_target
from flowps.markers import CoreMarkers, SortedGenes
from flowps.protocols import folds
from flowps.protocols.folds import Split
from flowps.protocols.presets import NESTED, Protocol
from flowps.protocols.training import fill_missing


@dataclass(frozen=True)
class TrialData:
    """The part of a `Trial` that learners and jobs read. The fields are documented there."""

    X: np.ndarray
    y: np.ndarray
    protocol: Protocol = NESTED
    groups: np.ndarray | None = None
    seed: int = 0
    sites: np.ndarray | None = None
    weights: np.ndarray | None = None
    times: np.ndarray | None = None
    _sorted: Any = field(default=None, repr=False, compare=False)  # shared by copies of `replace`

    def __post_init__(self) -> None:
        """Make `X` row-major, since folds select whole rows, and attach its lazy sort."""
        object.__setattr__(self, "X", np.ascontiguousarray(self.X))
        if self._sorted is None or self._sorted.X is not self.X:
            object.__setattr__(self, "_sorted", SortedGenes(self.X))

    def replace_protocol(self, **switches: Any) -> Self:
        """Return a copy in which the given fields of the protocol are replaced."""
        return replace(self, protocol=replace(self.protocol, **switches))

    def get_target(self, rows: np.ndarray | slice = slice(None)) -> np.ndarray:
        """Return the ``y`` that a learner is fitted to: classes, or structured events and times."""
        if self.times is None:
            return self.y[rows]
        return make_survival_target(self.y[rows], self.times[rows])

    def permute_outcomes(self, index: int) -> Self:
        """Return a copy whose outcomes, with their times, are permuted by `index` and `seed`."""
        rows = np.arange(len(self.y))
        rows = folds.permute_by_patient(rows, self.groups, [self.seed, index], self.sites)
        return replace(self, y=self.y[rows], times=folds.take_rows(self.times, rows))

    def make_outer_splits(self) -> list[Split]:
        """Make the splits of the protocol's outer loop."""
        loop = self.protocol.folds, self.protocol.repeats
        return folds.make_splits(self.y, self.groups, *loop, self.seed, self.sites, self.times)

    def select_markers(self, rows: np.ndarray | None = None) -> np.ndarray:
        """Select the core markers on `rows`, by default all, and return their column indices."""
        if (n_top := self.protocol.n_top) is None:
            return np.arange(self.X.shape[1])
        rows = np.arange(len(self.y)) if rows is None else rows
        genes = self._sorted.find_candidates(self.y, rows, n_top)
        [values] = fill_missing(self.X[np.ix_(rows, genes)], seed=self.seed)
        return genes[CoreMarkers(n_top).fit(values, self.y[rows]).get_support()]

    def extract_split(
        self, genes: np.ndarray, train: np.ndarray, test: np.ndarray
    ) -> list[np.ndarray]:
        """Return the `genes` of the `train` and `test` rows, imputed from the `train` rows."""
        X_train, X_test = self.X[np.ix_(train, genes)], self.X[np.ix_(test, genes)]
        return fill_missing(X_train, X_test, seed=self.seed)
