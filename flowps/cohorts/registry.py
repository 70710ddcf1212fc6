"""List and load the embedded cohorts and those under ``FLOWPS_DATA``."""

from pathlib import Path
from typing import NamedTuple

import pandas as pd

from flowps._io.files import get_cohorts_directory
from flowps.cohorts.catalogue import load_catalogue
from flowps.cohorts.cohort import Cohort
from flowps.cohorts.directory import (
    find_cohort_directories,
    identify_cohort,
    load_directory,
    read_outcomes,
)
from flowps.cohorts.embedded import EMBEDDED, load_embedded
from flowps.cohorts.fetch.rules import match_field_patterns
from flowps.errors import InputError


class PaperCohort(NamedTuple):
    """A cohort as the paper used it.

    Attributes
    ----------
    cohort : Cohort
        The samples that the paper counted.
    equalised : bool
        Whether the paper then subsampled the classes to equal sizes.
    """

    cohort: Cohort
    equalised: bool


def load_cohort(name: str) -> Cohort:
    """Load a cohort by its id.

    Parameters
    ----------
    name : str
        The id of an embedded cohort, or the name of a directory under ``FLOWPS_DATA``.
    """
    if name in EMBEDDED:
        return load_embedded(name)
    directories = find_cohort_directories()
    if name in directories:
        return load_directory(directories[name])
    hint = f"Download it with: flowps fetch {name}. " if name in load_catalogue() else ""
    raise InputError(
        f"There is no cohort {name!r} in {get_cohorts_directory()}. {hint}"
        f"The available cohorts are {', '.join([*EMBEDDED, *directories])}."
    )


def paper_cohorts() -> list[PaperCohort]:
    """Load the paper's cohorts that are under ``FLOWPS_DATA``, in the order of Table 6."""
    directories, cohorts = find_cohort_directories(), {}
    for entry in load_catalogue().values():
        name = entry.name if entry.name in directories else entry.stand_in
        if entry.row and name in directories and name not in cohorts:
            cohort = load_directory(directories[name])
            # An extract that lacks a filter's column has already been filtered by its publisher.
            filters = {key: text for key, text in entry.reading.items() if key in cohort.samples}
            subset = cohort.take(match_field_patterns(cohort.samples, filters))
            cohorts[name] = PaperCohort(subset, entry.equalised)
    return list(cohorts.values())


def _format_counts(*counts: int) -> str:
    return " / ".join(map(str, counts))


def _summarise_cohort(name: str, directory: Path | None) -> dict[str, object]:
    """Get a cohort's status and class sizes, without parsing the expression in `directory`."""
    try:
        if name in EMBEDDED:
            status, outcome = "embedded", load_embedded(name).outcome
        elif directory:
            status, outcome = identify_cohort(directory)["kind"], read_outcomes(directory)[0]
        else:
            return {"status": "not fetched"}
    except InputError as error:
        return {"status": "unusable" if directory else "not installed", "about": str(error)}
    return {
        "status": status,
        "samples": len(outcome),
        "1 / 0": _format_counts(outcome.sum(), (1 - outcome).sum()),
    }


def list_cohorts() -> pd.DataFrame:
    """List every cohort that is embedded, in the catalogue or under ``FLOWPS_DATA``.

    Returns
    -------
    DataFrame
        The text columns ``id``, ``status``, ``samples`` (the number with an outcome), ``1 / 0``
        (their class sizes), ``paper`` (the paper's class sizes) and ``about`` (the disease, or the
        error that makes the cohort unusable).
    """
    directories = find_cohort_directories()
    metadata = {name: {"about": entry["disease"]} for name, entry in EMBEDDED.items()} | {
        name: {"about": entry.disease, "paper": _format_counts(*entry.paper_counts)}
        for name, entry in load_catalogue().items()
    }
    rows = [
        {"id": name, **metadata.get(name, {}), **_summarise_cohort(name, directories.get(name))}
        for name in {**metadata, **directories}
    ]
    columns = ["id", "status", "samples", "1 / 0", "paper", "about"]
    return pd.DataFrame([{key: str(row.get(key, "")) for key in columns} for row in rows])
