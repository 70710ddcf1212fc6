"""Per-sample technical summaries of an expression table."""

import numpy as np
import pandas as pd

from flowps.cohorts.read import Reading
from flowps.cohorts.similarity import standardise_genes, subsample_genes

SUMMARIES = (
    MISSING_FRACTION := "missing fraction",
    FLOOR_FRACTION := "floor fraction",
    DETECTION_LIMIT := "detection limit",
    LIBRARY_SIZE := "library size",
    MEDIAN_LEVEL := "median level",
    PROFILE_CORRELATION := "profile correlation",
)
#: A gene has a floor if this fraction of the samples, and at least 3, tie at its minimum.
_MIN_TIED_FRACTION = 0.05
#: In fewer genes, these summaries would measure the biology of those genes.
_MIN_FLOOR_GENES, _MIN_LEVEL_GENES = 50, 200
#: The smallest standard deviation of the samples' median z-scores that counts as a level shift.
_MIN_LEVEL_STD = 0.1


def rank_summaries(reading: Reading, *, include_quality: bool) -> pd.DataFrame:
    """Return the summaries that apply to a table, as percentile ranks with mean 0.5.

    `include_quality` adds each sample's correlation with the median profile. Tumour subtypes also
    differ in it, so it is a candidate only where a batch effect is already suspected.
    """
    expression = reading.cohort.expression
    values = expression.to_numpy(float)
    summaries = {MISSING_FRACTION: np.isnan(values).mean(axis=1), **_summarise_floor(values)}
    if reading.library_sizes is not None:
        summaries[LIBRARY_SIZE] = reading.library_sizes[expression.index].to_numpy()
    subsample = subsample_genes(expression)
    z = standardise_genes(subsample)
    if (gene_count := z.any(axis=0).sum()) >= _MIN_LEVEL_GENES:
        levels = np.median(z[:, z.any(axis=0)], axis=1)
        if levels.std() > max(_MIN_LEVEL_STD, 3 / np.sqrt(gene_count)):
            summaries[MEDIAN_LEVEL] = levels
    if include_quality:
        profiles = pd.DataFrame(subsample)
        summaries[PROFILE_CORRELATION] = profiles.corrwith(profiles.median(), axis=1).to_numpy()
    return (pd.DataFrame(summaries).rank() - 0.5) / len(values)


def _summarise_floor(values: np.ndarray) -> dict[str, np.ndarray]:
    """Compute the fraction of undetected genes, and the first percentile of the detected values.

    In TPM, the smallest detected values are those of a single read, and so measure the depth.
    """
    at_minimum = values == np.fmin.reduce(values)
    tie_counts = at_minimum.sum(axis=0)
    min_tie_count = max(3, _MIN_TIED_FRACTION * len(values))
    has_floor = (tie_counts >= min_tie_count) & (tie_counts < len(values))
    if has_floor.sum() < _MIN_FLOOR_GENES:
        return {}
    at_floor, index = at_minimum[:, has_floor], has_floor.sum() // 100
    detected = np.where(at_floor, np.nan, values[:, has_floor])
    return {
        FLOOR_FRACTION: at_floor.mean(axis=1),
        DETECTION_LIMIT: np.partition(detected, index, axis=1)[:, index],
    }
