"""Validate sample ids, and find the samples that share a patient or a site."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from flowps.cohorts.cohort import encode_categories
from flowps.cohorts.reader import names
from flowps.cohorts.reader.columns import find_missing
from flowps.cohorts.reader.names import find_column
from flowps.cohorts.repeats import find_repeats
from flowps.errors import InputError
from flowps.notes import Note, list_names


def note_excluded(ids: Collection[str], reason: str, notes: list[Note]) -> None:
    """Append a note that lists the excluded sample `ids`, if there are any."""
    if len(ids):
        message = t"Samples excluded for {reason} ({len(ids):,}): {list_names(ids, limit=50)}."
        notes.append(Note("samples_excluded", message))


def validate_ids(samples: pd.DataFrame, source_name: str) -> None:
    """Raise InputError if there is no sample, or if an id is empty or repeated."""
    ids = samples.index
    if ids.empty:
        raise InputError(f"There are no samples in {source_name}. Check it and --genes-in.")
    if (ids == "").any():
        raise InputError(f"A sample in {source_name} has no id. Add one, or remove the sample.")
    if len(repeated := ids[ids.duplicated()].unique()):
        hint = "Keep one of each, or give each sample a unique id and its patient in --groups."
        rows = samples[ids.isin(repeated)]
        if keys := [
            name
            for name, column in rows.items()
            if len(repeated) > 1
            and column.nunique() <= len(rows) / 2
            and pd.MultiIndex.from_arrays([rows.index, column]).is_unique
        ]:
            hint = (
                f"The table has one row per id and {keys[0]!r}. If that is a visit, keep the "
                "baseline rows. If it is a gene (long format), pivot to one column per gene."
            )
        raise InputError(
            f"These sample ids occur twice in {source_name}: {list_names(repeated)}. {hint}"
        )


def exclude_controls(
    samples: pd.DataFrame, is_unknown: np.ndarray, notes: list[Note]
) -> pd.DataFrame:
    """Exclude repeated ids whose outcome `is_unknown`, as in controls, and validate the others."""
    ids = samples.index
    is_control = ids.duplicated(keep=False) & ~ids.isin(ids[~is_unknown])
    note_excluded(ids[is_control].unique(), "a repeated id and no outcome", notes)
    validate_ids(samples[~is_control], "the table")
    return samples[~is_control]


def get_patients(samples: pd.DataFrame) -> pd.Series:
    """Return the declared patient of each sample, which by default is the sample id."""
    return samples.get("patient_id", samples.index.to_series())


def assign_patients(samples: pd.DataFrame, groups: str | None, notes: list[Note]) -> pd.DataFrame:
    """Copy the column `groups`, or else a patient column with repeats, to ``patient_id``."""
    if groups is None:
        candidates = samples.loc[:, names.match_names(names.PATIENT, samples.columns)].items()
        repeats = {
            str(name): ids[~find_missing(ids)].duplicated().sum() for name, ids in candidates
        }
        if any(repeats.values()):
            groups = max(repeats, key=repeats.__getitem__)
        elif (groups := "patient_id") not in samples:
            return samples
    elif groups == samples.index.name:
        return samples.drop(columns="patient_id", errors="ignore")
    groups = find_column(groups, samples.columns, "--groups")
    is_missing = find_missing(samples[groups])
    patients = samples[groups].mask(is_missing, "sample " + samples.index)
    if not patients.is_unique:
        message = (
            t"By the column {groups!r}, the {len(patients):,} samples come from "
            t"{patients.nunique():,} patients. A patient's samples share a fold."
        )
        notes.append(Note("patient_column", message))
    if is_missing.any():
        ids = list_names(samples.index[is_missing])
        message = t"Samples with no {groups!r} count as one patient each: {ids}."
        notes.append(Note("missing_patient", message))
    return samples.assign(patient_id=patients)


def find_near_duplicates(
    samples: pd.DataFrame, expression: pd.DataFrame, y: pd.Series, notes: list[Note]
) -> tuple[tuple[str, ...], ...]:
    """Return the sets of sample ids that look like one patient but are not declared as one."""
    patients = get_patients(samples)
    id_sets = find_repeats(expression, patients, y.to_numpy())
    id_sets = [ids for ids in id_sets if patients[ids].nunique() > 1]
    if id_sets:
        listed = sum((t"; {list_names(ids)}" for ids in id_sets[1:50]), t"{list_names(id_sets[0])}")
        message = (
            t"Sets of near-duplicate samples, each kept in one fold ({len(id_sets)}): {listed}."
        )
        notes.append(Note("near_duplicates", message))
    return tuple(map(tuple, id_sets))


def assign_sites(
    samples: pd.DataFrame, measured: pd.DataFrame, site: str | None, notes: list[Note]
) -> tuple[pd.DataFrame, pd.Series]:
    """Return `samples` with its site column, and that column for all the `measured` samples.

    It is `site`, or else the cross of the usable columns that are named like a site or batch.
    """
    if site is None:
        candidates = list(samples.columns[names.match_names(names.SITE, samples.columns)])
    else:
        candidates = [find_column(site, samples.columns, "--site")]
    # An AUC needs two patients in a site. A detected column must have that many on average.
    max_sites = len(samples) - 1 if site else get_patients(samples).nunique() // 2
    selected, site_count = list[str](), 1
    for name in candidates:
        column = samples[name]
        crossed_count = len(set(encode_categories(_cross_columns(samples[[*selected, name]]))))
        if len(set(encode_categories(column.dropna()))) < 2:
            notes.append(
                Note("site_unused", t"{name!r} is constant, so it is not used as the site.")
            )
        elif crossed_count > max_sites and site:
            raise InputError(f"--site: each sample has its own {name!r}. Name another column.")
        elif crossed_count > max_sites:
            message = t"{name!r} leaves too few patients per site, so it is not used as the site."
            notes.append(Note("site_unused", message))
        elif crossed_count > site_count:
            selected, site_count = [*selected, name], crossed_count
            if column.isna().any():
                ids = list_names(samples.index[column.isna()])
                message = t"Samples with no {name!r} count as one more site: {ids}."
                notes.append(Note("missing_site", message))
    if selected:
        hint = "" if site else " --site names another column, and --drop turns this off."
        message = t"By {' and '.join(selected)!r}, the samples come from {site_count:,} sites or "
        notes.append(Note("site_column", message + t"batches.{hint}"))
    sites = _cross_columns(measured[selected])
    return samples.assign(**{str(sites.name): sites}) if len(selected) > 1 else samples, sites


def _cross_columns(columns: pd.DataFrame) -> pd.Series:
    """Return one text column with a value for each combination of the values in `columns`."""
    values = [" / ".join(row) for row in columns.fillna("").to_numpy()]
    return pd.Series(values, columns.index, object, " and ".join(columns))
