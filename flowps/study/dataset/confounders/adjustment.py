"""Test each candidate against the outcome, and stratify by the technical ones that predict it."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from flowps.cohorts import Cohort
from flowps.metrics import compute_auc
from flowps.study.dataset.confounders.batches import encode_levels
from flowps.study.dataset.confounders.candidates import Candidate
from flowps.study.dataset.confounders.outcome import compute_association_p, compute_level_auc

#: A candidate predicts the outcome below this p-value. It is not corrected for multiplicity,
#: because a needless adjustment costs a little power and a missed one gives a false claim.
_SIGNIFICANCE = 0.05
#: A number is binned until its own AUC within the bins is at most this. An effect of the same
#: size moves the C-index about half as far from 0.5.
_MAX_RESIDUAL_AUC, _MAX_RESIDUAL_C_INDEX = 0.55, 0.525
_BIN_COUNTS, _MIN_BIN_SIZE = (2, 3, 4, 5, 6, 8, 10, 12, 16, 20), 4


def compute_outcome_p(cohort: Cohort, candidate: Candidate) -> float:
    """Return the p-value of `candidate` against the outcome, within the cohort's sites."""
    design = candidate.values[:, None] if candidate.is_numeric else encode_levels(candidate.values)
    return compute_association_p(cohort, design)


def compute_outcome_auc(cohort: Cohort, candidate: Candidate) -> float:
    """Return the in-sample AUC or C-index of `candidate` alone, from 0.5 to 1."""
    if candidate.is_numeric:
        return 0.5 + abs(compute_auc(cohort.y, candidate.values, times=cohort.times) - 0.5)
    return 0.5 + abs(compute_level_auc(cohort, candidate.values) - 0.5)


def assign_strata(cohort: Cohort, candidate: Candidate) -> np.ndarray:
    """Return a stratum code for each sample: a category, or a bin of a number.

    Bins are quantiles of the range that both classes reach, and the fewest within which the number
    no longer predicts the outcome. Samples outside that range form a stratum on each side, which
    holds one class and so enters no AUC. For survival, the range holds all samples.
    """
    if not candidate.is_numeric:
        return candidate.values
    y, times = cohort.y, cohort.times
    values = candidate.values * (1 if compute_auc(y, candidate.values, times=times) >= 0.5 else -1)
    if times is None:
        low, high, limit = values[y == 1].min(), values[y == 0].max(), _MAX_RESIDUAL_AUC
    else:
        low, high, limit = values.min(), values.max(), _MAX_RESIDUAL_C_INDEX
    overlap = values[(low <= values) & (values <= high)]
    strata = np.where(values < low, 0, np.where(values > high, 2, 1))
    for bin_count in _BIN_COUNTS:
        residual_auc = compute_auc(y, values, cross_strata(cohort.sites, strata), times)
        if not residual_auc > limit or len(overlap) < bin_count * _MIN_BIN_SIZE:
            break
        edges = np.quantile(overlap, np.linspace(0, 1, bin_count + 1)[1:])
        strata = np.where(values < low, 0, 1 + np.searchsorted(edges, values))
    return np.unique(strata, return_inverse=True)[1]


def cross_strata(sites: np.ndarray | None, strata: np.ndarray) -> np.ndarray:
    """Return one code for each combination of a site and a stratum."""
    return strata if sites is None else pd.factorize(sites * len(strata) + strata)[0]


def stratify_cohort(cohort: Cohort, candidates: Sequence[Candidate]) -> tuple[Cohort, list[str]]:
    """Add the technical candidates that predict the outcome to the cohort's sites.

    The strongest goes first, and the others are tested again within the new strata. Returns the
    stratified cohort and the names of the added candidates.
    """
    pending = [candidate for candidate in candidates if candidate.kind == "technical"]
    adjusted_names = []
    while pending:
        p_values = [compute_outcome_p(cohort, candidate) for candidate in pending]
        if min(p_values) >= _SIGNIFICANCE:
            break
        candidate = pending.pop(int(np.argmin(p_values)))
        cohort = _add_strata(cohort, candidate)
        adjusted_names.append(candidate.name)
    return cohort, adjusted_names


def _add_strata(cohort: Cohort, candidate: Candidate) -> Cohort:
    """Return the cohort with a site column that also distinguishes the candidate's strata."""
    samples = cohort.samples.loc[:, ~cohort.samples.columns.duplicated()]
    name = candidate.name
    if candidate.source == "column" and not candidate.is_numeric:
        labels = samples[name].astype("string").fillna("")
    else:
        prefix = "bin" if candidate.is_numeric else "block"
        strata = assign_strata(cohort, candidate)
        labels = pd.Series([f"{prefix} {code + 1}" for code in strata], samples.index)
        name = f"{name} bin" if name in samples else name
    if cohort.sites is not None:
        labels = samples[cohort.site_column].astype("string").fillna("") + " / " + labels
        name = f"{cohort.site_column} and {name}"
    return replace(cohort, samples=samples.assign(**{name: labels}), site_column=name)
