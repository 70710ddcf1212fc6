"""The candidate confounders of a cohort: its columns, per-sample summaries and row blocks."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import pandas as pd
from scipy.linalg import block_diag
from sklearn.metrics import adjusted_rand_score

from flowps.cohorts import Cohort
from flowps.cohorts.cohort import encode_categories
from flowps.cohorts.read import Reading
from flowps.cohorts.reader import names
from flowps.cohorts.reader.columns import parse_categories, parse_numbers
from flowps.metrics import compute_class_sizes
from flowps.study.dataset.confounders import batches
from flowps.study.dataset.confounders.outcome import compute_level_auc, encode_outcome
from flowps.study.dataset.confounders.summaries import rank_summaries

type Kind = Literal["technical", "biological", "other"]

ROW_ORDER = "row order"
#: A column is categorical if its values have this many samples on average. A biological column
#: with more distinct numbers than `_MAX_CODE_COUNT`, such as age, is a measurement.
_MIN_MEAN_LEVEL_SIZE, _MAX_CODE_COUNT = 3, 10
#: The z-scores at which a column, and row blocks (chosen for their z-score), shift expression.
_COLUMN_Z, _BLOCK_Z = 2.0, 4.0
#: Row blocks are a biological column's categories above this adjusted Rand index.
_SAME_PARTITION = 0.6
_MIN_COMPARABLE_PATIENTS = 5
#: Categories with this C-index may be derived from the survival time. A median split has 0.75.
_DERIVED_C_INDEX = 0.7


@dataclass(frozen=True)
class Candidate:
    """A variable that may explain the outcome without the biology of interest.

    Attributes
    ----------
    name : str
        The column's name, a sample summary's name, or `ROW_ORDER`.
    source : {"column", "sample summary", "row order"}
        Where the values come from.
    kind : {"technical", "biological", "other"}
        Only technical candidates are adjusted for. "other" has no effect on expression.
    values : ndarray of shape (n_samples,)
        Integer category codes, or floats: the percentile ranks of a number within each table.
    """

    name: str
    source: str
    kind: Kind
    values: np.ndarray

    @property
    def is_numeric(self) -> bool:
        """Whether the values are ranks rather than categories."""
        return self.values.dtype == float


def is_confounded(cohort: Cohort, strata: np.ndarray | None) -> bool:
    """Return whether too few patients share a stratum with the other class to compare them."""
    comparable_count, smaller_class_size = (
        compute_class_sizes(cohort.y, cohort.patients, sites, cohort.times).min(axis=1).sum()
        for sites in (strata, None)
    )
    return bool(comparable_count < min(_MIN_COMPARABLE_PATIENTS, smaller_class_size / 2))


def _may_encode_outcome(cohort: Cohort, levels: np.ndarray) -> bool:
    """Return whether the categories `levels` predict the outcome as if derived from it."""
    if cohort.times is None:
        return is_confounded(cohort, levels)
    return compute_level_auc(cohort, levels) >= _DERIVED_C_INDEX


def find_candidates(cohort: Cohort, readings: Sequence[Reading]) -> list[Candidate]:
    """Return all candidates of `cohort`, whose rows are those of the `readings` in order."""
    similarities = [batches.compute_batch_similarity(reading.cohort) for reading in readings]
    test = batches.BatchTest(cohort, block_diag(*similarities), encode_outcome(cohort))
    tables = np.repeat(np.arange(len(readings)), [len(matrix) for matrix in similarities])
    columns = list(_find_column_candidates(cohort, tables, test))
    blocks = _label_row_blocks(similarities)
    if len(set(blocks)) > len(readings):
        kind = _classify_blocks(cohort, blocks, columns, test)
        columns.append(Candidate(ROW_ORDER, ROW_ORDER, kind, blocks))
    summaries = pd.concat(
        rank_summaries(reading, include_quality=test.classes_differ_genome_wide)
        for reading in readings
    ).fillna(0.5)
    return columns + [
        Candidate(str(name), "sample summary", "technical", ranks.to_numpy(float))
        for name, ranks in summaries.items()
        if ranks.nunique() > 1
    ]


def _find_column_candidates(
    cohort: Cohort, tables: np.ndarray, test: batches.BatchTest
) -> Iterator[Candidate]:
    """Yield the categorical columns, and the numeric ones with technical names.

    `tables` holds each sample's table index.
    """
    samples = cohort.samples.loc[:, ~cohort.samples.columns.duplicated()]
    sites = 0 * cohort.y if cohort.sites is None else cohort.sites
    is_patient = names.match_names(names.PATIENT, samples.columns)
    for name in samples.columns[~is_patient]:
        categories, numbers = parse_categories(samples[name]), parse_numbers(samples[name])
        levels, is_technical = encode_categories(categories), is_named_technical(name)
        is_constant_within_sites = pd.Series(levels).groupby(sites).nunique().max() == 1
        if is_constant_within_sites or names.is_post_treatment(name):
            continue
        is_present = categories.notna().to_numpy()
        has_column = np.isin(tables, tables[is_present])
        # Whole numbers may be the codes of batches, but many distinct fractions are measurements.
        is_measurement = numbers.nunique() > _MAX_CODE_COUNT and (numbers.dropna() % 1).any()
        if is_measurement or levels.max() >= has_column.sum() / _MIN_MEAN_LEVEL_SIZE:
            if is_technical and numbers.nunique() > 1:
                ranks = numbers.rank(pct=True).fillna(0.5).to_numpy(float)
                yield Candidate(name, "column", "technical", ranks)
        elif is_technical:
            yield Candidate(name, "column", "technical", levels)
        elif not _is_named_biological(name, categories, cohort.expression.columns):
            subsets = [is_present & (tables == table) for table in np.unique(tables[is_present])]
            yield Candidate(name, "column", _classify_column(cohort, levels, subsets, test), levels)
        elif numbers.nunique() <= _MAX_CODE_COUNT:
            yield Candidate(name, "column", "biological", levels)


def is_named_technical(name: str) -> bool:
    """Return whether a column is named like a study, a laboratory step or a quality metric."""
    return names.contains_words(names.TECHNICAL, name)


def _is_named_biological(name: str, categories: pd.Series, genes: pd.Index) -> bool:
    """Return whether a column's name or labels describe the patient, the tumour or a gene."""
    return bool(
        names.contains_words(names.BIOLOGICAL, name)
        or any(len(word) > 2 and word in genes for word in re.split(r"[\W_]+", name.upper()))
        or names.match_names(names.BIOLOGICAL_LABEL, categories.dropna().tolist()).any()
    )


def _classify_column(
    cohort: Cohort, levels: np.ndarray, subsets: Sequence[np.ndarray], test: batches.BatchTest
) -> Kind:
    """Classify a column whose name says nothing: it is technical if it shifts expression.

    Stronger evidence is required if the column may be another coding of the outcome, in the cohort
    or in one of the row masks `subsets`: the samples of one table that have a value.
    """
    outcomes = replace(cohort, expression=cohort.expression.iloc[:, :0])  # cheap to subset
    if _may_encode_outcome(cohort, levels) or any(
        _may_encode_outcome(outcomes.take(rows), levels[rows]) for rows in subsets
    ):
        shifts = test.score(levels) > batches.SEGMENT_Z or test.classes_differ_genome_wide
    else:
        shifts = test.score(levels) > _COLUMN_Z
    return "technical" if shifts else "other"


def _label_row_blocks(similarities: Sequence[np.ndarray]) -> np.ndarray:
    """Return a block code for each row, given each table's similarity matrix."""
    labels: list[np.ndarray] = []
    for similarity in similarities:
        offset = labels[-1][-1] + 1 if labels else 0
        labels.append(offset + batches.find_row_blocks(similarity))
    return np.concatenate(labels)


def _classify_blocks(
    cohort: Cohort, blocks: np.ndarray, columns: Sequence[Candidate], test: batches.BatchTest
) -> Kind:
    """Classify row blocks, allowing for a file that is sorted by subtype or by outcome."""
    for column in columns:
        if column.kind == "biological" and (
            adjusted_rand_score(column.values, blocks) > _SAME_PARTITION
        ):
            return "biological"
    is_sorted = np.count_nonzero(np.diff(cohort.y)) == 1
    if is_sorted or _may_encode_outcome(cohort, blocks):
        return "technical" if test.classes_differ_genome_wide else "other"
    return "technical" if test.score(blocks) > _BLOCK_Z else "other"
