"""Pool several tables into one cohort, without using any outcome."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd

from flowps.cohorts import Cohort
from flowps.cohorts.read import Reading
from flowps.cohorts.reader.genes import match_genes
from flowps.cohorts.repeats import find_shared_patients
from flowps.errors import InputError
from flowps.notes import Names, Note, list_names

#: The columns of a pooled cohort's samples that name each one's table, and its site within that.
STUDY, SITE = "study", "study and site"
_MIN_GENE_COUNT, _TIME_UNIT_RATIO = 5, 8
_ACCESSION = re.compile(r"GSM\d|[SED]RR\d|TCGA-|TARGET-")


def standardise_expression(expression: pd.DataFrame) -> pd.DataFrame:
    """Return each gene's z-scores. A constant gene is 0."""
    return (expression - expression.mean()) / expression.std().replace(0, 1)


def pool_readings(
    readings: list[Reading], clinical_columns: Sequence[str] = ()
) -> tuple[Cohort, list[Note]]:
    """Return the pooled cohort, and notes on the pooling and on each table.

    The covariates and `clinical_columns` are spelled as in the first table that has them.
    """
    cohorts = _make_names_unique([reading.cohort for reading in readings])
    _validate_outcome_directions(readings, cohorts)
    tables = [standardise_expression(table) for table in _select_common_genes(cohorts)]
    pooled_ids = _assign_pooled_ids(cohorts)
    index = pd.Index(pooled_ids.values(), name="sample")
    matches = find_shared_patients(tables) + _match_patient_ids(cohorts)
    shared = list(dict.fromkeys(tuple(pooled_ids[key] for key in match) for match in matches))
    within_tables = [
        tuple(pooled_ids[table_index, sample] for sample in sample_ids)
        for table_index, cohort in enumerate(cohorts)
        for sample_ids in cohort.near_duplicates
    ]
    spellings = _match_spellings(cohorts, clinical_columns)
    samples = pd.concat(
        _label_samples(
            cohort, spellings | dict(zip(reading.covariates, readings[0].covariates, strict=True))
        )
        for cohort, reading in zip(cohorts, readings, strict=True)
    )
    is_censored = any(cohort.censoring_weights is not None for cohort in cohorts)
    weights = pd.Series(np.concatenate([cohort.weights for cohort in cohorts]), index)
    times = [cohort.times for cohort in cohorts if cohort.times is not None]
    pooled = Cohort(
        " + ".join(cohort.name for cohort in cohorts),
        pd.concat(tables).set_axis(index),
        pd.concat(cohort.outcome for cohort in cohorts).set_axis(index),
        samples.set_axis(index),
        kind="table",
        preselected=any(cohort.known_preselected for cohort in cohorts),
        site_column=SITE,
        near_duplicates=(*within_tables, *shared),
        censoring_weights=weights if is_censored else None,
        times=np.concatenate(times) if times else None,
    )
    notes = _describe_pooling(pooled, len(cohorts), shared) + _describe_time_units(times)
    for cohort, reading in zip(cohorts, readings, strict=True):
        table_name = Names((cohort.name,), quoted=False)
        notes += [Note(note.kind, t"{table_name}: {note}") for note in reading.notes]
    return pooled, notes


def _describe_pooling(pooled: Cohort, table_count: int, shared: list[tuple]) -> list[Note]:
    sample_count, gene_count = pooled.expression.shape
    notes = [
        Note(
            "tables_pooled",
            t"{table_count} tables were pooled, with {sample_count:,} samples and "
            t"{gene_count:,} common genes. Each gene was standardised within its table, without "
            t"the outcomes, and each table counts as a site.",
        )
    ]
    if shared:
        sample_ids = list_names((sample for match in shared for sample in match), limit=40)
        notes.append(
            Note(
                "patients_in_two_tables",
                t"Patients who seem to be in two tables, by their values or ids ({len(shared):,}), "
                t"were excluded from training whenever one of their tables was held out: "
                t"{sample_ids}.",
            )
        )
    return notes


def _describe_time_units(times: list[np.ndarray]) -> list[Note]:
    """Note if the tables' follow-up `times` differ as much as months and years do."""
    longest = [table_times.max() for table_times in times]
    if not times or max(longest) < _TIME_UNIT_RATIO * min(longest):
        return []
    message = (
        t"The tables' longest follow-up ranges from {min(longest):,g} to {max(longest):,g}, so "
        t"their units of time may differ. A C-index within tables is unaffected, but survival "
        t"curves and probabilities need one unit."
    )
    return [Note("time_units", message)]


def _match_spellings(cohorts: list[Cohort], requested: Sequence[str]) -> dict[str, str]:
    """Map each table's spelling of the `requested` columns to the first table's."""
    spellings: dict[str, str] = {}
    for name in map(str.strip, requested):
        matches = [
            name if name in cohort.samples else column
            for cohort in cohorts
            for column in cohort.samples
            if column.lower() == name.lower()
        ]
        spellings |= dict.fromkeys(matches, next(iter(matches), name))
    return spellings


def _make_names_unique(cohorts: list[Cohort]) -> list[Cohort]:
    """Append its number to each table whose name occurs twice."""
    counts = Counter(cohort.name for cohort in cohorts)
    return [
        replace(cohort, name=f"{cohort.name} {number}") if counts[cohort.name] > 1 else cohort
        for number, cohort in enumerate(cohorts, 1)
    ]


def _assign_pooled_ids(cohorts: list[Cohort]) -> dict[tuple[int, str], str]:
    """Map (table index, sample id) to an id, prefixed with the table's name if ids collide."""
    keys = [(index, sample) for index, c in enumerate(cohorts) for sample in c.outcome.index]
    collide = len({sample for _, sample in keys}) < len(keys)
    return {
        (index, sample): f"{cohorts[index].name}: {sample}" if collide else sample
        for index, sample in keys
    }


def _validate_outcome_directions(readings: list[Reading], cohorts: list[Cohort]) -> None:
    """Raise InputError unless class 1 has one direction, or one definition, in all tables."""
    for (first, first_cohort), (second, second_cohort) in combinations(
        zip(readings, cohorts, strict=True), 2
    ):
        definitions = [f"{reading.outcome} = {reading.positive}" for reading in (first, second)]
        if first.direction and second.direction:
            if first.direction == second.direction:
                continue
            relation = f"One is a {first.direction} outcome and the other a {second.direction} one"
        elif first.outcome.casefold() == second.outcome.casefold():
            continue
        else:
            relation = "Nothing shows that both point in the same direction"
        raise InputError(
            f"The positive class is {definitions[0]!r} in {first_cohort.name}, and "
            f"{definitions[1]!r} in {second_cohort.name}. {relation}. Give the outcome the same "
            "name and coding in all tables."
        )


def _select_common_genes(cohorts: list[Cohort]) -> list[pd.DataFrame]:
    """Return each table's values of the common genes, under the first table's names."""
    genes, matches = list(cohorts[0].expression.columns), []
    for cohort in cohorts:
        matches.append(match_genes(genes, cohort.expression.columns))
        if len(matches[-1]) < _MIN_GENE_COUNT:
            raise InputError(
                f"{cohort.name} shares only {len(matches[-1])} genes with the tables before it. It "
                f"has {list_names(cohort.expression.columns, 3)}, and they have "
                f"{list_names(genes, 3)}. Give --gene-map to convert their ids to symbols."
            )
        genes = [gene for gene in genes if gene in matches[-1]]
    return [
        cohort.expression[[column_names[gene] for gene in genes]].set_axis(genes, axis=1)
        for cohort, column_names in zip(cohorts, matches, strict=True)
    ]


def _get_patient_ids(cohort: Cohort) -> pd.Series:
    return cohort.samples.get("patient_id", cohort.samples.index.to_series()).astype(str)


def _label_samples(cohort: Cohort, column_names: dict[str, str]) -> pd.DataFrame:
    """Return a table's metadata, with its patients and sites prefixed by the table's name."""
    samples = cohort.samples.rename(columns=column_names)
    samples = samples.loc[:, ~samples.columns.duplicated()]
    if STUDY in samples:  # the table's own column remains a candidate confounder
        samples = samples.rename(columns={STUDY: f"{STUDY} within table"})
    sites = np.full(len(samples), cohort.name, object)
    if cohort.site_column:
        sites += ": " + cohort.samples[cohort.site_column].fillna("").astype(str).to_numpy(object)
    patients = f"{cohort.name}: " + _get_patient_ids(cohort)
    return samples.assign(**{STUDY: cohort.name, SITE: sites, "patient_id": patients})


def _match_patient_ids(cohorts: list[Cohort]) -> list[list[tuple[int, str]]]:
    """Return the patients whose id occurs in two tables, each as (table index, sample id) twice.

    If over a quarter of the ids recur, both tables merely number their patients, and only public
    accessions count.
    """
    matches = []
    for (i, first), (j, second) in combinations(enumerate(map(_get_patient_ids, cohorts)), 2):
        common = sorted(set(first) & set(second))
        if len(common) > min(first.nunique(), second.nunique()) / 4:
            common = list(filter(_ACCESSION.match, common))
        matches += [[(i, (first == p).idxmax()), (j, (second == p).idxmax())] for p in common]
    return matches
