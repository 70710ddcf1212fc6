"""The number of patients that a study needs to confirm an estimated accuracy."""

from bisect import bisect_left

import numpy as np
from scipy.special import ndtri

from flowps import metrics
from flowps.cohorts import Cohort
from flowps.formatting import format_estimate_and_bounds
from flowps.metrics import Z_95, Interval
from flowps.notes import Note

_POWER = 0.8
#: A study reports the wider of Newcombe's and the jackknife interval, which costs some power.
_VARIANCE_MARGIN = 1.1
_MIN_CLASS_SIZE, _MAX_PATIENT_COUNT = 5, 10_000


def estimate_sample_size(auc: float, class_fractions: np.ndarray) -> int | None:
    """Find the fewest patients with which the 95% interval of a true `auc` excludes 0.5.

    The power is 80%, and the variance is Newcombe's under the null hypothesis. `class_fractions`
    holds each class's effective size per patient. The result is None above 10,000 patients.

    >>> estimate_sample_size(0.7, np.array([0.5, 0.5]))
    73
    """
    inflation = _VARIANCE_MARGIN * (1 + ndtri(_POWER) / Z_95) ** 2

    def is_sufficient(patient_count: int) -> bool:
        sizes = patient_count * class_fractions[None]
        if sizes.min() < _MIN_CLASS_SIZE:
            return False
        return metrics.widen_auc_interval((auc, auc, auc), sizes, inflation)[1] > 0.5

    patient_count = bisect_left(range(_MAX_PATIENT_COUNT + 1), True, key=is_sufficient)
    return patient_count if patient_count <= _MAX_PATIENT_COUNT else None


def describe_sample_size(interval: Interval, cohort: Cohort) -> list[Note]:
    """State the size of a confirmatory study, if the AUC or C-index `interval` is above 0.5.

    The study has the class proportions of `cohort`, or its censoring, and one sample per patient.
    """
    if not interval[0] > 0.5:
        return []
    patients = cohort.take(np.unique(cohort.patients, return_index=True)[1])
    [sizes] = metrics.compute_class_sizes(patients.y, times=patients.times)
    estimate_count, low_count = (
        estimate_sample_size(value, sizes / len(patients.y)) for value in interval[:2]
    )
    estimate, low, _ = format_estimate_and_bounds(interval, null=0.5)
    measure = "AUC" if cohort.times is None else "C-index"
    size = f"about {estimate_count:,}" if estimate_count else f"over {_MAX_PATIENT_COUNT:,}"
    message = (
        t"If the true {measure} is {estimate}, a confirmatory study needs {size} patients like "
        t"these for {_POWER:.0%} power to show that it exceeds 0.5"
    )
    if low_count:
        message += t"; if it is {low}, about {low_count:,}"
    return [Note("sample_size", message + t".")]
