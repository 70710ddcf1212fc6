"""Load the patients of a study, from one table or several, and check them for confounding."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from flowps.cohorts import Cohort
from flowps.cohorts.read import Reading, read_cohort
from flowps.cohorts.reader import names
from flowps.errors import InputError
from flowps.notes import Note, list_names
from flowps.study.dataset.confounders.candidates import ROW_ORDER, is_named_technical
from flowps.study.dataset.confounders.check import ConfounderCheck, check_confounders
from flowps.study.dataset.confounders.leakage import validate_gene_columns
from flowps.study.dataset.confounders.summaries import SUMMARIES
from flowps.study.dataset.covariates import parse_covariates, validate_covariate_names
from flowps.study.dataset.pooling import STUDY, pool_readings


@dataclass(frozen=True)
class StudyData:
    """The input of `evaluate` and `fit`.

    Attributes
    ----------
    cohort : Cohort
        All patients. Pooled tables hold their common genes, each standardised within its table.
        Its sites include the strata of the technical confounders.
    readings : list of Reading
        How each table was read. The first gives the names of the outcome and its classes.
    covariates : DataFrame
        The clinical columns to model, as numbers or text; it may have no column.
    confounders : ConfounderCheck
        The candidate confounders.
    notes : list of Note
        What was decided or excluded in reading.
    """

    cohort: Cohort
    readings: list[Reading]
    covariates: pd.DataFrame
    confounders: ConfounderCheck
    notes: list[Note]

    @property
    def pooled(self) -> bool:
        """Whether there are several tables."""
        return len(self.readings) > 1

    @property
    def studies(self) -> np.ndarray | None:
        """The name of each sample's table, if there are several."""
        return self.cohort.samples[STUDY].to_numpy(object) if self.pooled else None


def read_study(
    tables: Any,
    covariates: str | Sequence[str] | None,
    *,
    biological: str | Sequence[str] = (),
    clinical_columns: Sequence[str] = (),
    exempt_columns: Sequence[str] = (),
    adjust_confounders: bool = True,
    **reading_options: Any,
) -> StudyData:
    """Read and pool tables, and run the confounder check.

    Parameters
    ----------
    tables : path, cohort id or DataFrame, or a list of them
        Each is read by `read_cohort` with the `reading_options`.
    covariates : str or sequence of str, optional
        Clinical columns to model; a string separates them by commas.
    biological : str or sequence of str
        Genes, columns or other candidates of the check that are confirmed to be biological.
    clinical_columns : sequence of str
        Further columns to keep in ``cohort.samples``, in any letter case. A table may lack them.
    exempt_columns : sequence of str
        Those of `clinical_columns` that are never strata, such as the arm and the endpoints.
    adjust_confounders : bool, default=True
        Whether to stratify by the technical candidates that predict the outcome.
    **reading_options
        The options of `read_cohort`.
    """
    if isinstance(covariates, str):
        covariates = covariates.split(",")
    covariates = list(dict.fromkeys(name.strip() for name in covariates or () if name.strip()))
    validate_covariate_names(covariates)
    readings = _read_tables(
        tables, covariates=covariates, clinical_columns=clinical_columns, **reading_options
    )
    biological = _resolve_biological_names(biological, readings)
    for reading in readings:
        validate_gene_columns(reading.cohort, biological)
    cohort, notes = readings[0].cohort, list(readings[0].notes)
    if len(readings) > 1:
        cohort, notes = pool_readings(readings, clinical_columns)
    clinical = parse_covariates(
        cohort.samples[readings[0].covariates], cohort.y, notes, cohort.times
    )
    exempt = [*biological, *(name for name in clinical if not is_named_technical(name))]
    exempt_keys = {name.strip().lower() for name in exempt_columns}
    exempt += [name for name in cohort.samples if name.lower() in exempt_keys]
    cohort, confounders = check_confounders(cohort, readings, exempt, adjust=adjust_confounders)
    if biological:
        confirmed = list_names(biological)
        notes.append(Note("confirmed_biological", t"Confirmed with --biological: {confirmed}."))
    return StudyData(cohort, readings, clinical, confounders, notes)


def _read_tables(tables: Any, **options: Any) -> list[Reading]:
    """Read each table. With several, an error names its table."""
    tables = list(tables) if isinstance(tables, list | tuple) else [tables]
    if not tables:
        raise InputError("Give at least one table.")
    readings = []
    for number, table in enumerate(tables, 1):
        try:
            readings.append(read_cohort(table, **options))
        except InputError as error:
            if len(tables) == 1:
                raise
            name = f"table {number}" if isinstance(table, pd.DataFrame) else table
            raise InputError(f"In {name}: {error}") from error
    return readings


def _resolve_biological_names(requested: str | Sequence[str], readings: list[Reading]) -> list[str]:
    """Return the names as the tables spell them, or raise InputError for an unknown one."""
    if not (requested := [requested] if isinstance(requested, str) else list(requested)):
        return []
    available = dict.fromkeys([ROW_ORDER, *SUMMARIES])
    for reading in readings:
        available |= dict.fromkeys([*reading.cohort.samples, *reading.cohort.expression])
    resolved = [names.find_column(name, available, "--biological") for name in requested]
    for reading in readings:
        if (site := reading.cohort.site_column) in resolved:
            raise InputError(
                f"--biological: {site!r} is the site column. Exclude it with --drop, or name "
                "another with --site."
            )
    return resolved
