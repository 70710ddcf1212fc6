"""Select and normalise cohorts, and set class weights, for the chapters' trials."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from sklearn.base import BaseEstimator, clone

from flowps.cohorts import EMBEDDED, Cohort, counts
from flowps.cohorts.directory import EXTRACTS


def select_independent(cohorts: Sequence[Cohort]) -> tuple[list[Cohort], dict[str, str]]:
    """Select the cohorts that give independent leak-free estimates.

    Of two that are known to share patients, the larger is kept. The second result maps the name of
    each excluded cohort to the reason.
    """
    selected: set[str] = set()
    reasons = {}
    for cohort in sorted(cohorts, key=lambda cohort: -len(cohort.outcome)):
        if cohort.known_preselected:
            reasons[cohort.name] = "its genes were preselected"
        elif shared := sorted(name for name in selected if _share_patients(name, cohort.name)):
            reasons[cohort.name] = f"it shares patients with {shared[0]}"
        else:
            selected.add(cohort.name)
    return [cohort for cohort in cohorts if cohort.name in selected], reasons


def _share_patients(first: str, second: str) -> bool:
    return any(
        EMBEDDED.get(name, {}).get("overlaps") == other_name
        or other_name in EXTRACTS.get(name, {}).get("overlaps", ())
        for name, other_name in ((first, second), (second, first))
    )


def normalise(cohort: Cohort) -> Cohort:
    """Apply the normalisation that `read_cohort` selects by default."""
    method = counts.choose_normalisation(cohort.expression, "auto", None, [])
    return replace(cohort, expression=counts.apply_normalisation(cohort.expression, method))


def normalise_counts(cohort: Cohort) -> Cohort:
    """Normalise `cohort` if it holds raw counts, and otherwise return it unchanged."""
    return cohort if (cohort.X % 1 > 0).any() else normalise(cohort)


@dataclass(frozen=True)
class WeightedIfUnequal:
    """A learner that gets class weights in a training set whose classes differ in size."""

    estimator: BaseEstimator
    class_weight: str = "balanced"

    def __call__(self, y: np.ndarray) -> BaseEstimator:
        """Return the estimator to fit to the outcomes `y`."""
        if 2 * y.sum() == len(y):
            return self.estimator
        return clone(self.estimator).set_params(class_weight=self.class_weight)
