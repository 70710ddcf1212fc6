"""A cohort in memory."""

import hashlib
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike


def encode_categories(labels: pd.Series) -> np.ndarray:
    """Return an integer code for each label, ignoring letter case. Missing values share a code."""
    return pd.factorize(labels.astype("string").fillna("").str.lower())[0]


@dataclass(frozen=True)
class Cohort:
    """Expression values with a binary or a survival outcome.

    Attributes
    ----------
    name : str
        The cohort id or file name.
    expression : DataFrame of shape (n_samples, n_genes)
        The values, with NaN where missing.
    outcome : Series of 0 and 1
        Named ``response`` if 1 is the good outcome, and ``relapse`` if it is the bad one. With
        `times` it is named ``event``, and 0 means censored.
    samples : DataFrame
        The clinical columns. Repeat biopsies share a ``patient_id``.
    kind : {"embedded", "fetched", "extract", "table"}
        How the cohort was obtained.
    origin : str
        The public source of the values.
    preselected : bool
        Whether the genes may have been chosen upstream with these patients' outcomes.
    site_column : str or None
        The column of `samples` that holds the site or batch.
    near_duplicates : tuple of tuple of str
        Sets of sample ids whose profiles suggest one patient. Each set shares a fold.
    censoring_weights : Series or None
        For an outcome at a horizon, each sample's inverse probability of being uncensored.
    times : ndarray of shape (n_samples,) or None
        For a survival outcome, the time of each sample's event or censoring.
    """

    name: str
    expression: pd.DataFrame
    outcome: pd.Series
    samples: pd.DataFrame
    kind: str
    origin: str = ""
    preselected: bool = False
    site_column: str | None = None
    near_duplicates: tuple[tuple[str, ...], ...] = ()
    censoring_weights: pd.Series | None = None
    times: np.ndarray | None = None

    @property
    def X(self) -> np.ndarray:
        """The values, as an array."""
        return self.expression.to_numpy(dtype=float)

    @property
    def y(self) -> np.ndarray:
        """The outcomes, as an array."""
        return self.outcome.to_numpy(dtype=int)

    @property
    def patients(self) -> np.ndarray:
        """An integer code for each sample's declared patient, for counts and size checks."""
        return pd.factorize(self.samples.get("patient_id", self.samples.index))[0]

    @property
    def groups(self) -> np.ndarray | None:
        """An integer code for each set of samples that share a fold, or None if no two do.

        A group is a declared patient, merged with the patients of its near-duplicates.
        """
        groups = self.patients
        for sample_ids in self.near_duplicates:
            if len(merged := groups[self.samples.index.isin(sample_ids)]):
                groups = np.where(np.isin(groups, merged), merged[0], groups)
        groups, unique_groups = pd.factorize(groups)
        return groups if len(unique_groups) < len(groups) else None

    @property
    def weights(self) -> np.ndarray:
        """The censoring weight of each sample; all 1 if no sample was censored."""
        if self.censoring_weights is None:
            return np.ones(len(self.outcome))
        return self.censoring_weights[self.outcome.index].to_numpy(float)

    @property
    def sites(self) -> np.ndarray | None:
        """An integer code for each sample's site or batch, or None if there are fewer than two."""
        if self.site_column is None:
            return None
        sites = encode_categories(self.samples[self.site_column])
        return sites if sites.any() else None

    @property
    def known_preselected(self) -> bool:
        """Whether the genes are known to be preselected, rather than of unknown origin."""
        return self.preselected and self.origin != "unknown"

    @property
    def digest(self) -> str:
        """SHA-256 of the values and outcomes as loaded."""
        digest = hashlib.sha256(np.ascontiguousarray(self.X).data)
        digest.update(self.y.astype("<i8").tobytes())
        if self.times is not None:
            digest.update(self.times.astype("<f8").tobytes())
        return digest.hexdigest()

    def take(self, rows: ArrayLike) -> Self:
        """Return the samples at the indices, or in the boolean mask, `rows`."""
        rows = np.asarray(rows)
        return replace(
            self,
            expression=self.expression.iloc[rows],
            outcome=self.outcome.iloc[rows],
            samples=self.samples.iloc[rows],
            times=None if self.times is None else self.times[rows],
        )

    def equalised(self, seed: int) -> Self:
        """Return the smaller class and an equally large random subset of the larger one."""
        rng = np.random.default_rng(seed)
        classes = [np.flatnonzero(self.y == label) for label in (0, 1)]
        size = min(map(len, classes))
        return self.take(np.sort(np.concatenate([rng.permutation(c)[:size] for c in classes])))
