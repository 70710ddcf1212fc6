"""Read the columns that ``--survival``, ``--treatment`` and ``--subgroup`` name."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from flowps.cohorts import Cohort
from flowps.cohorts.follow_up import read_endpoint, split_endpoint
from flowps.cohorts.read import Reading
from flowps.cohorts.reader.names import find_column
from flowps.notes import Note
from flowps.study.analyses.endpoint import Endpoint
from flowps.study.analyses.subgroups import read_subgroups
from flowps.study.analyses.treatment import Treatment, read_treatment, split_treatment
from flowps.study.dataset.pooling import SITE


@dataclass(frozen=True)
class AnalysisOptions:
    """The options ``survival``, ``treatment`` and ``subgroups`` of `flowps.evaluate`, as text."""

    survival: tuple[str, ...] = ()
    treatment: str | None = None
    subgroups: tuple[str, ...] = ()

    @classmethod
    def parse(
        cls,
        survival: str | Sequence[str | Sequence[str]] | None,
        treatment: str | None,
        subgroups: str | Sequence[str] | None,
    ) -> Self:
        """Validate the syntax. An endpoint is ``"TIME,EVENT"`` or a pair of column names."""
        endpoints = [
            item if isinstance(item, str) else ",".join(item) for item in _wrap_string(survival)
        ]
        if len(endpoints) == 2 and "," not in "".join(endpoints):  # a single pair
            endpoints = [",".join(endpoints)]
        for endpoint in endpoints:
            split_endpoint(endpoint)
        if treatment is not None:
            split_treatment(treatment)
        columns = (name.strip() for item in _wrap_string(subgroups) for name in item.split(","))
        return cls(tuple(endpoints), treatment, tuple(filter(None, columns)))

    @property
    def exempt_columns(self) -> list[str]:
        """The columns of the endpoints and the arm, by which no analysis may be stratified."""
        columns = [name for endpoint in self.survival for name in split_endpoint(endpoint)[:2]]
        return columns + ([] if self.treatment is None else [split_treatment(self.treatment)[0]])

    @property
    def columns(self) -> list[str]:
        """The columns that the options name, none of which is a gene."""
        return list(dict.fromkeys([*self.exempt_columns, *self.subgroups]))


def _wrap_string(value: str | Iterable | None) -> list:
    return [] if value is None else [value] if isinstance(value, str) else list(value)


@dataclass(frozen=True)
class Design:
    """The clinical data by which held-out scores are judged.

    Attributes
    ----------
    outcome : Endpoint
        The cohort's own outcome, for all samples.
    weights : ndarray of shape (n_samples,)
        The censoring weights of an outcome at a horizon.
    endpoints : list of Endpoint
        The outcome, and then each requested survival endpoint.
    covariates : DataFrame
        The clinical columns to adjust for, as floats or categories; it may have no column.
    treatment : Treatment or None
        The arms.
    subgroups : dict of str to Categorical
        Each sample's subgroup, by column.
    columns : list of str
        The columns that the options name, as the table spells them.
    settings : dict
        The options, as they are stored with a result.
    """

    outcome: Endpoint
    weights: np.ndarray
    endpoints: list[Endpoint]
    covariates: pd.DataFrame
    treatment: Treatment | None
    subgroups: dict[str, pd.Categorical]
    columns: list[str]
    settings: dict[str, Any]

    @property
    def baseline_columns(self) -> list[str]:
        """The columns of the treatment and the subgroups."""
        return [*([self.treatment.column] if self.treatment else []), *self.subgroups]

    @property
    def has_analyses(self) -> bool:
        """Whether there is a survival endpoint, a treatment or a subgroup."""
        has_survival = any(endpoint.times is not None for endpoint in self.endpoints)
        return has_survival or bool(self.baseline_columns)


def read_design(
    options: AnalysisOptions,
    cohort: Cohort,
    reading: Reading,
    covariates: pd.DataFrame | None,
    notes: list[Note],
) -> Design:
    """Read the columns of ``cohort.samples`` that `options` name.

    Parameters
    ----------
    options : AnalysisOptions
        The requested analyses.
    cohort : Cohort
        The samples that have scores.
    reading : Reading
        Gives the names of the outcome and of the declared site.
    covariates : DataFrame, optional
        A row per sample, of floats or categories. The categorical ones are also subgroups.
    notes : list of Note
        Receives what was decided or excluded.
    """
    outcome = Endpoint.from_cohort(cohort, reading.time or reading.outcome)
    covariates = pd.DataFrame() if covariates is None else covariates
    endpoints = [outcome]
    for text in options.survival:
        endpoint = _read_survival_endpoint(cohort, outcome, text, notes)
        if not any(_are_equal(endpoint, other) for other in endpoints):
            is_ambiguous = any(endpoint.name == other.name for other in endpoints)
            endpoints.append(replace(endpoint, name=text) if is_ambiguous else endpoint)
    treatment = None
    if options.treatment is not None:
        site_column = SITE if SITE in cohort.samples else reading.cohort.site_column
        treatment = read_treatment(options.treatment, cohort.samples, site_column, endpoints, notes)
    subgroups = read_subgroups(options.subgroups, cohort.samples, covariates, notes)
    settings = {
        "survival": list(options.survival),
        "treatment": treatment and treatment.settings,
        "subgroups": list(subgroups),
    }
    columns = [find_column(name, cohort.samples, "The analysis") for name in options.columns]
    return Design(
        outcome, cohort.weights, endpoints, covariates, treatment, subgroups, columns, settings
    )


def _read_survival_endpoint(
    cohort: Cohort, outcome: Endpoint, text: str, notes: list[Note]
) -> Endpoint:
    times, events = read_endpoint(cohort.samples, text, notes)
    name = find_column(split_endpoint(text)[0], cohort.samples, "--survival")
    y = (events == 1).astype(int)
    return replace(outcome, name=name, is_adverse=True, y=y, times=times).take(~np.isnan(times))


def _are_equal(first: Endpoint, second: Endpoint) -> bool:
    fields = "rows", "y", "times"
    return all(np.array_equal(getattr(first, name), getattr(second, name)) for name in fields)
