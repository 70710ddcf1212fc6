"""Load the paper's cohorts, and prepare each copy as the paper's experiments need it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.preprocessing import StandardScaler

from flowps.cohorts import Cohort, paper_cohorts
from flowps.cohorts.catalogue import load_catalogue
from flowps.cohorts.directory import EXTRACTS
from flowps.cohorts.repeats import find_repeats


def find_extract(name: str, origin: str) -> dict[str, Any]:
    """Find the entry of ``data/extracts.toml`` for a cohort's copy; empty if there is none."""
    copies = (EXTRACTS.get(key, {}) for key in (f"{name}/larger", name))
    return next((copy for copy in copies if copy.get("origin") == origin), {})


def _get_source_scale(cohort: Cohort) -> str | None:
    if cohort.kind == "fetched":
        return "log2"
    return find_extract(cohort.name, cohort.origin).get("scale")


def rescale_extract(cohort: Cohort) -> Cohort:
    """Log an extract's linear values, or standardise its sums of probes.

    Windows use Euclidean distances, which the genes with the largest values would dominate.
    """
    match _get_source_scale(cohort):
        case "linear":
            return replace(cohort, expression=cohort.expression.clip(lower=0).add(1).apply(np.log2))
        case "probe sums":
            scaler = StandardScaler().set_output(transform="pandas")
            return replace(cohort, expression=scaler.fit_transform(cohort.expression))
    return cohort


def is_logged(cohort: Cohort) -> bool:
    """Return whether the values are known to be on a log2 scale after `rescale_extract`."""
    return _get_source_scale(cohort) in ("log2", "linear")


def _prepare_cohort(cohort: Cohort) -> Cohort:
    """Select the paper's patients, rescale the values, and mark near-duplicate samples."""
    for column, value in find_extract(cohort.name, cohort.origin).get("paper_subset", {}).items():
        cohort = cohort.take(cohort.samples[column] == value)
    cohort = rescale_extract(cohort)
    if cohort.groups is not None:
        return cohort
    return replace(cohort, near_duplicates=tuple(map(tuple, find_repeats(cohort.expression))))


def load_equalised() -> list[Cohort]:
    """Load the cohorts of Tables 1 and 2 that are under ``FLOWPS_DATA``, before equalising."""
    return [_prepare_cohort(cohort) for cohort, equalised in paper_cohorts() if equalised]


def load_unbalanced() -> list[Cohort]:
    """Load the cohorts of Table 3 that are under ``FLOWPS_DATA``."""
    return [_prepare_cohort(cohort) for cohort, equalised in paper_cohorts() if not equalised]


def load_paper_cohorts() -> list[Cohort]:
    """Load the cohorts of Table 6 that are under ``FLOWPS_DATA``, before equalising."""
    return [_prepare_cohort(cohort) for cohort, _ in paper_cohorts()]


def is_equalised_in_paper(name: str) -> bool:
    """Return whether the paper equalised the classes of the cohort called `name`."""
    return any(e.equalised and name in (e.name, e.stand_in) for e in load_catalogue().values())


def vary_classes(
    cohorts: Sequence[Cohort], as_in_paper: bool, seed: int
) -> Iterator[tuple[str, Cohort]]:
    """Yield each cohort ``"equalised"`` and ``"unbalanced"``, or only as the paper used it."""
    for cohort in cohorts:
        if is_equalised_in_paper(cohort.name) or not as_in_paper:
            yield "equalised", cohort.equalised(seed)
    for cohort in cohorts:
        if not is_equalised_in_paper(cohort.name) or not as_in_paper:
            yield "unbalanced", cohort
