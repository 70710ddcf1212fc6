"""Detect batch structure in expression values: by a given grouping, or along the row order.

Both tests use the statistic u'Su, where S is the similarity matrix of the samples and u is a unit
contrast between groups. Without a batch effect it has mean 0 and variance 2 mean(S²).
"""

from functools import cached_property
from itertools import pairwise

import numpy as np
import pandas as pd
from scipy.linalg import orth
from scipy.special import chdtri

from flowps.cohorts import Cohort
from flowps.cohorts.similarity import compute_similarity, standardise_genes, subsample_genes

#: The z-score that a segment of rows must reach. It allows for the scan over all segments.
SEGMENT_Z = 6.0
_MIN_SEGMENT_SIZE, _MAX_BLOCK_COUNT = 5, 24
#: A genome-wide shift explains this fraction of the median gene's variance, beyond chance.
_GENOME_WIDE_VARIANCE, _MIN_GENOME_WIDE_GENES = 0.05, 200


def compute_batch_similarity(cohort: Cohort) -> np.ndarray:
    """Compute the samples' similarity, with 0 within a patient and for too small a table."""
    similarity = compute_similarity([cohort.expression], cohort.expression.columns, max_values=0)
    if similarity is None:
        return np.zeros((len(cohort.y), len(cohort.y)))
    if (groups := cohort.groups) is not None:
        similarity[groups == groups[:, None]] = 0
    return similarity


def encode_levels(levels: np.ndarray) -> np.ndarray:
    """Return one indicator column for each distinct level."""
    return pd.get_dummies(levels, dtype=float).to_numpy()


def get_residual_basis(design: np.ndarray, conditions: np.ndarray) -> np.ndarray:
    """Return an orthonormal basis for the part of `design` that `conditions` do not span."""
    basis = orth(conditions)
    left, singular_values, _ = np.linalg.svd(
        design - basis @ (basis.T @ design), full_matrices=False
    )
    return left[:, singular_values > 1e-6]


def encode_conditions(cohort: Cohort) -> np.ndarray:
    """Return the indicator columns of the cohort's sites, or an intercept if it has none."""
    return encode_levels(0 * cohort.y if cohort.sites is None else cohort.sites)


class BatchTest:
    """Tests whether a grouping of samples shifts expression, beyond the outcome and the sites.

    A numeric `outcome`, such as martingale residuals, replaces the cohort's classes.
    """

    def __init__(
        self, cohort: Cohort, similarity: np.ndarray, outcome: np.ndarray | None = None
    ) -> None:
        self._cohort, self._similarity = cohort, similarity
        self._outcome = cohort.y if outcome is None else outcome

    def score(self, levels: np.ndarray) -> float:
        """Return the z-score for a difference in expression between the `levels`."""
        sites = encode_conditions(self._cohort)  # the outcome may act differently in each site
        conditions = np.column_stack([sites * self._outcome[:, None], sites])
        contrasts = get_residual_basis(encode_levels(levels), conditions)
        variance = 2 * contrasts.shape[1] * np.mean(self._centred**2)
        if not variance:
            return 0.0
        return float(np.sum(contrasts * (self._centred @ contrasts)) / np.sqrt(variance))

    @cached_property
    def classes_differ_genome_wide(self) -> bool:
        """Whether most genes differ between the outcome classes, as they do between batches."""
        cohort = self._cohort
        z = standardise_genes(subsample_genes(cohort.expression))
        z = z[:, z.any(axis=0)]
        if z.shape[1] < _MIN_GENOME_WIDE_GENES or cohort.known_preselected:
            return False
        contrast = get_residual_basis(self._outcome[:, None], encode_conditions(cohort))
        explained = np.median(((contrast.T @ z) ** 2).sum(axis=0) / (z**2).sum(axis=0))
        by_chance = chdtri(1, 0.5) / (len(z) - 1)
        return bool(explained > max(by_chance + _GENOME_WIDE_VARIANCE, 3 * by_chance))

    @cached_property
    def _centred(self) -> np.ndarray:
        return _double_centre(self._similarity)


def find_row_blocks(similarity: np.ndarray) -> np.ndarray:
    """Label runs of consecutive rows that differ in expression (circular binary segmentation)."""
    boundaries, pending = {0}, [(0, len(similarity))]
    while pending and len(boundaries) < _MAX_BLOCK_COUNT:
        start, stop = pending.pop(0)
        if segment := _find_segment(similarity[start:stop, start:stop]):
            edges = sorted({start, start + segment[0], start + segment[1], stop})
            boundaries |= set(edges[:-1])
            pending += pairwise(edges)
    return np.searchsorted(sorted(boundaries), np.arange(len(similarity)), side="right") - 1


def _find_segment(similarity: np.ndarray) -> tuple[int, int] | None:
    """Return the (start, stop) of the rows that differ most from the rest, if significant."""
    row_count = len(similarity)
    if row_count < 2 * _MIN_SEGMENT_SIZE or not similarity.any():
        return None
    centred = _double_centre(similarity)
    sums = np.pad(centred.cumsum(axis=0).cumsum(axis=1), ((1, 0), (1, 0)))
    best_z, best_segment = SEGMENT_Z, None
    null_std = np.sqrt(2 * np.mean(centred**2))
    for size in range(_MIN_SEGMENT_SIZE, row_count - _MIN_SEGMENT_SIZE + 1):
        # The rows of `centred` sum to 0, so u'Su is the sum within the segment, rescaled.
        within = sums.diagonal()[size:] + sums.diagonal()[:-size] - 2 * sums.diagonal(size)
        z = within * row_count / (size * (row_count - size)) / null_std
        z[1:_MIN_SEGMENT_SIZE] = z[-_MIN_SEGMENT_SIZE:-1] = 0  # these would leave a short block
        if z[start := int(z.argmax())] > best_z:
            best_z, best_segment = z[start], (start, start + size)
    return best_segment


def _double_centre(similarity: np.ndarray) -> np.ndarray:
    """Make each row and column sum to 0, with a diagonal of 0 (U-centring)."""
    row_count, row_sums = len(similarity), similarity.sum(axis=1)
    offsets = (row_sums - row_sums.sum() / (2 * (row_count - 1))) / (row_count - 2)
    centred = similarity - offsets - offsets[:, None]
    np.fill_diagonal(centred, 0)
    return centred
