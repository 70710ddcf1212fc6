"""The location and scale of the training values and of the held-out scores."""

from typing import Annotated, Self

import numpy as np
import pandas as pd
from msgspec import Meta, Struct

from flowps.errors import InputError

#: Numbers in a model file. The bounds exclude NaN and the infinities.
Number = Annotated[float, Meta(ge=-1e100, le=1e100)]
NonNegative = Annotated[float, Meta(ge=0, le=1e100)]
Positive = Annotated[float, Meta(gt=0, le=1e100)]

MIN_REFERENCE_SIZE = 15
_MIN_BATCH_SIZE = 8
#: Values are on another scale past these limits on the median absolute z-score, for many genes
#: and for a few markers, and on the ratio of a batch's standard deviations to the training ones.
_MAX_DISTANCE, _MAX_MARKER_DISTANCE, _MAX_STD_RATIO = 1.5, 3.0, 4.0
#: A model with fewer genes than this consists of markers, which move together with the outcome.
MANY_GENES = 50
_VALUES_PER_BLOCK = 2**20


class Scale(Struct, frozen=True, forbid_unknown_fields=True):
    """Each gene's mean and standard deviation; the latter is 0 for a constant gene."""

    mean: list[Number]
    sd: list[NonNegative]

    @classmethod
    def fit(cls, X: np.ndarray) -> Self:
        """Compute the scale of `X`, of shape (n_samples, n_genes), ignoring NaN."""
        blocks = np.array_split(X, -(-X.size // _VALUES_PER_BLOCK), axis=1)
        mean, sd = np.hstack([_compute_moments(block) for block in blocks])
        return cls(mean.tolist(), np.where(sd > 1e-10 * np.abs(mean), sd, 0).tolist())

    def standardise(self, X: np.ndarray) -> np.ndarray:
        """Convert `X` to z-scores, which are NaN for a constant gene."""
        sd = np.array(self.sd)
        return (X - self.mean) / np.where(sd > 0, sd, np.nan)

    def is_compatible(self, X: np.ndarray) -> bool:
        """Return whether `X` could be on this scale, apart from a moderate batch effect."""
        z = np.ma.masked_invalid(self.standardise(X))
        limit = _MAX_DISTANCE if X.shape[1] >= MANY_GENES else _MAX_MARKER_DISTANCE
        std_ratio = np.ma.median(z.std(axis=0)) if len(X) >= _MIN_BATCH_SIZE else 1
        is_distant = np.ma.median(np.abs(z)) > limit
        return not is_distant and bool(1 / _MAX_STD_RATIO <= std_ratio <= _MAX_STD_RATIO)

    def map_from_reference(self, X: np.ndarray, reference: np.ndarray) -> np.ndarray:
        """Apply to `X` the linear map that puts each gene of `reference` on this scale."""
        if len(reference) < MIN_REFERENCE_SIZE:
            raise InputError(
                f"--reference: expected at least {MIN_REFERENCE_SIZE} samples from the new "
                f"platform, got {len(reference)}. They need no outcomes."
            )
        z = self.fit(reference).standardise(X)
        z[:, (~np.isnan(reference)).sum(axis=0) < MIN_REFERENCE_SIZE / 2] = np.nan
        return z * self.sd + self.mean


class ScoreSpread(Struct, frozen=True, forbid_unknown_fields=True):
    """The class means and the standard deviation of the training cohort's held-out scores."""

    means: tuple[Number, Number]
    sd: Number

    @classmethod
    def fit(cls, scores: pd.Series, outcomes: np.ndarray) -> Self:
        """Summarise held-out `scores` by their 0/1 `outcomes`."""
        means = scores.groupby(outcomes).mean().tolist()
        return cls((means[0], means[-1]), float(scores.std()))

    def is_shifted(self, scores: pd.Series) -> bool:
        """Return whether no mixture of the two classes explains the mean of a batch of `scores`.

        The limit is half a standard deviation plus two standard errors beyond the class means.
        """
        if len(scores) < _MIN_BATCH_SIZE:
            return False
        margin = self.sd * (0.5 + 2 / np.sqrt(len(scores))) + 1e-9
        return not min(self.means) - margin <= scores.mean() <= max(self.means) + margin


def _compute_moments(X: np.ndarray) -> np.ndarray:
    """Return each column's mean and standard deviation; 0 where there are too few values."""
    values = np.ma.masked_invalid(X) if np.isnan(X).any() else X
    return np.array([np.ma.filled(moment, 0) for moment in (values.mean(0), values.std(0, ddof=1))])
