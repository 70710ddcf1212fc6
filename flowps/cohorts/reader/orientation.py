"""Put the samples of a table in rows, using the labels, the outcome or a model's genes."""

from collections.abc import Callable, Sequence, Sized
from dataclasses import replace
from functools import partial
from typing import Any, Literal

import numpy as np
import pandas as pd

from flowps.cohorts.counts import Normalisation
from flowps.cohorts.reader import limits, names
from flowps.cohorts.reader.cells import CellTable, find_non_genes, split_table
from flowps.cohorts.reader.genes import GeneMap, match_genes
from flowps.cohorts.reader.labels import estimate_labelled_fraction
from flowps.cohorts.reader.names import match_names
from flowps.cohorts.reader.samples import validate_ids
from flowps.cohorts.reader.sources import Source, get_source_name, load_cells
from flowps.cohorts.reader.values import validate_distinct_samples
from flowps.errors import InputError
from flowps.notes import Note, list_names

GenesIn = Literal["rows", "columns"] | None


def load_cohort_table(
    source: Source,
    sheet: pd.DataFrame | None,
    outcome: str | None,
    named: list[str],
    genes_in: GenesIn,
    notes: list[Note],
) -> tuple[CellTable, pd.DataFrame]:
    """Return the samples by genes, and the clinical columns, which include the `named` ones."""
    verbatim = f"{names.PATIENT}|{names.SITE}|{names.build_pattern(named)}"
    cells = load_cells(source, verbatim, genes_in, notes)
    if cells.samples is None:
        genes_in = genes_in or _infer_orientation(cells, named, sheet)
        notes.append(Note("orientation", t"The genes are in {genes_in}."))
        cells = cells if genes_in == "columns" else cells.transpose()
    columns = cells.numbers.columns
    excluded = find_non_genes(cells, notes) | match_names(verbatim, columns)
    if sheet is None and cells.samples is None and not outcome:
        has_outcome = match_names(names.OUTCOME, columns).any()
        excluded[:1] |= _starts_with_outcome(cells) and not has_outcome
    cells, samples = split_table(cells, excluded, notes)
    limits.validate_size(*cells.numbers.shape)
    return cells, samples


def load_patient_table(
    source: Source,
    requested: list[str],
    covariates: Sequence[str],
    genes_in: GenesIn,
    gene_map: GeneMap,
    normalisation: Normalisation | None,
    notes: list[Note],
) -> tuple[CellTable, pd.DataFrame]:
    """Return the samples by genes, oriented by the `requested` genes, and the clinical columns."""
    name, verbatim = get_source_name(source), names.build_pattern(covariates)
    cells = load_cells(source, verbatim, genes_in, notes)
    cells = _orient_by_genes(cells, requested, genes_in, gene_map, notes)
    cells = _select_unit(cells, name, (normalisation or {}).get("genes"), notes)
    ids, columns = cells.numbers.axes
    excluded = find_non_genes(cells, []) | match_names(verbatim, columns)
    genes, samples = split_table(cells, excluded & ~columns.isin(requested), notes)
    limits.validate_size(*genes.numbers.shape)
    validate_ids(samples, name)
    # A few markers can be equal by chance, so samples are compared on the whole table.
    validate_distinct_samples(cells.numbers[ids.isin(samples.index)])
    return genes, samples


def _infer_orientation(cells: CellTable, named: list[str], sheet: pd.DataFrame | None) -> GenesIn:
    """Return the axis of the genes, from the ids in `sheet` or from the `named` columns."""

    def score_samples_in_rows(table: CellTable) -> tuple[Any, ...]:
        text_columns = table.texts["column"].value_counts().index[:20]
        texts = table.texts[table.texts["column"].isin(text_columns)].groupby("column")["text"]
        return (
            0 if sheet is None else estimate_labelled_fraction(table.numbers.index, sheet),
            match_names(names.build_pattern(named), table.numbers.columns).sum(),
            match_names(names.OUTCOME, table.numbers.columns).any(),
            _starts_with_outcome(table),
            sheet is None and any(len(text) > 2 * text.nunique() for _, text in texts),
        )

    score, transposed_score = map(score_samples_in_rows, (cells, cells.transpose()))
    if score != transposed_score:
        return "columns" if score > transposed_score else "rows"
    cause = (
        "Cannot determine whether the genes are in rows or in columns. Give --outcome, --labels "
        "or --genes-in."
    )
    if sheet is not None:
        ids = list_names(sheet.iloc[:, int(np.argmax(sheet.nunique()))], 3)
        cause = f"The ids of the table and of --labels differ: make them equal. --labels has {ids}."
    elif named and not score[1]:
        cause = f"No row or column is named {list_names(named)}. {cause}"
    rows, columns = (list_names(axis, 3) for axis in cells.numbers.axes)
    raise InputError(f"{cause} The rows are {rows}; the columns are {columns}.")


def _starts_with_outcome(cells: CellTable) -> bool:
    """Return whether the first column holds 100 and 0, or 1 and 0, as in the authors' format."""
    first = cells.numbers.to_numpy()[:, :1]
    return set(np.unique(first[~np.isnan(first)])) in ({0, 100}, {0, 1}, {100})


def _orient_by_genes(
    cells: CellTable, genes: list[str], genes_in: GenesIn, gene_map: GeneMap, notes: list[Note]
) -> CellTable:
    """Put samples in rows, and name the columns by the id set that contains most of `genes`."""
    candidates = [("columns", ids) for ids in (cells.numbers.columns, *cells.gene_aliases)]
    if cells.samples is None:
        text_counts = np.bincount(cells.texts["column"], minlength=cells.numbers.shape[1])
        is_named = match_names(f"{names.ID}|ensembl.*|entrez.*", cells.numbers.columns)
        id_columns = cells.format_columns(is_named | (text_counts > max(len(cells.numbers) / 2, 1)))
        row_ids = [cells.numbers.index, *(pd.Index(c.fillna("")) for _, c in id_columns.items())]
        candidates += [("rows", ids) for ids in row_ids]
        candidates = [(axis, ids) for axis, ids in candidates if genes_in in (None, axis)]
    # In order of reliability. The last only selects the ids to show in the error message.
    matchers: list[Callable[[pd.Index], Sized]] = [
        set(genes).intersection,
        partial(match_genes, genes, current_symbols=gene_map.current_symbols),
        (set(gene_map.table.to_numpy().flat) - {""}).intersection,
        list,
    ]
    match = next((match for match in matchers if any(match(ids) for _, ids in candidates)), list)
    axis, ids = max(candidates, key=lambda candidate: len(match(candidate[1])))
    column = t", under {ids.name!r}" if ids.name else ""
    notes.append(Note("orientation", t"The genes are in {axis}{column}."))
    cells = cells.transpose() if axis == "rows" else cells
    numbers = pd.DataFrame(cells.numbers.to_numpy(), cells.numbers.index, ids, copy=False)
    return replace(cells, numbers=numbers)


def _select_unit(
    cells: CellTable, file_name: str, training_cpm: dict[str, float] | None, notes: list[Note]
) -> CellTable:
    """If the rows are one sample in several units, keep TPM or the closest to `training_cpm`."""
    units = cells.numbers.index
    patterns = "tpm(_unstranded)?", names.ABUNDANCE, names.COUNTS
    rows = list(dict.fromkeys(i for p in patterns for i in np.flatnonzero(match_names(p, units))))
    if not rows:
        return cells
    is_numeric = np.isfinite(cells.numbers.to_numpy()).any(axis=1)
    if len(rows) == 1 and (is_numeric & ~match_names(names.GENE_ANNOTATION, units)).sum() > 1:
        return cells
    row = rows[0]
    if training_cpm:
        rows.reverse()  # counts win a tie
        ranks = cells.numbers.iloc[rows].T.groupby(level=0).sum().rank()
        row = rows[ranks.corrwith(pd.Series(training_cpm).rank()).fillna(-1).argmax()]
    message = t"{file_name!r} holds one sample, whose values were read from {units[row]!r}."
    notes.append(Note("unit_selected", message))
    cells = cells.select(rows=np.arange(len(units)) == row)
    return CellTable(cells.numbers.set_axis([file_name.partition(".")[0]]), cells.texts)
