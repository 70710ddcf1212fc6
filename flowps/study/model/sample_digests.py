"""Recognise a training sample without storing its id or its values."""

from hashlib import blake2b
from typing import Self

import numpy as np
import pandas as pd
from msgspec import Struct
from msgspec.structs import replace

from flowps.study.model.scale import Scale

_SET_COUNT, _GENES_PER_SET = 3, 20
#: In fewer genes, a new sample would often equal a training sample by chance.
_MIN_GENE_COUNT = 3
#: z-scores are rounded to this step, so that a table with fewer decimals still matches. A set with
#: fewer genes needs the finer step to distinguish patients.
_STEP, _FINE_STEP = 0.25, 0.001


class SampleDigests(Struct, frozen=True, forbid_unknown_fields=True):
    """Sorted one-way digests of a training table's rounded values in one set of genes."""

    genes: list[str]
    scale: Scale
    digests: list[str]

    @classmethod
    def fit_sets(cls, expression: pd.DataFrame) -> list[Self]:
        """Compute the digests in up to three sets of the genes with the most distinct values."""
        if expression.shape[1] < _MIN_GENE_COUNT:
            return []
        sorted_values = np.sort(expression.to_numpy()[:100], axis=0)
        distinct_counts = (np.diff(sorted_values, axis=0) > 0).sum(axis=0)
        set_count = np.clip(np.count_nonzero(distinct_counts) // _GENES_PER_SET, 1, _SET_COUNT)
        selected = np.argsort(-distinct_counts, kind="stable")[: set_count * _GENES_PER_SET]
        result = []
        for columns in selected.reshape(set_count, -1):
            values = expression.iloc[:, columns]
            empty = cls(values.columns.tolist(), Scale.fit(values.to_numpy()), [])
            digests = set(empty._compute_digests(values)) - {""}
            result.append(replace(empty, digests=sorted(digests)))
        return result

    def match_samples(self, expression: pd.DataFrame) -> np.ndarray:
        """Return whether each sample was in the training table."""
        return np.isin(self._compute_digests(expression), self.digests)

    def _compute_digests(self, expression: pd.DataFrame) -> list[str]:
        """Return each sample's digest; empty if half of its values are missing or at the mean."""
        z = self.scale.standardise(expression.reindex(columns=self.genes).to_numpy(float))
        step = _STEP if len(self.genes) == _GENES_PER_SET else _FINE_STEP
        return [
            blake2b(row.tobytes(), digest_size=6).hexdigest() if np.mean(row != 0) > 0.5 else ""
            for row in np.nan_to_num(np.rint(z / step).clip(-1e9, 1e9)).astype("<i8")
        ]
