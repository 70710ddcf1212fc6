"""Join a table of labels to the samples, whose ids may differ in a systematic way."""

import re
from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd

from flowps.cohorts.reader import names
from flowps.cohorts.reader.columns import VALUE_SEPARATOR, find_missing
from flowps.cohorts.reader.header import is_row_numbers
from flowps.cohorts.reader.limits import MAX_SAMPLES
from flowps.cohorts.reader.names import match_names, normalise_name
from flowps.cohorts.reader.outcome import MIN_PATIENTS
from flowps.cohorts.reader.samples import note_excluded
from flowps.cohorts.reader.sources import Source, load_sheet
from flowps.errors import InputError
from flowps.notes import Note, list_names

_FILE_SUFFIXES = re.compile(
    r"(\.?aligned|\.(sort\w*|out|dedup|markdup|bam|sam|cram|cel|gz|txt|tsv|tab|rcc|fastq|fq|sf"
    r"|counts?|htseq|quant|genes|results|readspergene|abundance|accepted\.hits))+$"
)


class _IdMatch(NamedTuple):
    """The join keys of both sides, at the level of normalisation that matches most ids."""

    match_count: int
    level: int
    table_keys: pd.Series
    sheet_keys: pd.Series


def read_labels(labels: Source | pd.Series, outcome: str | None, notes: list[Note]) -> pd.DataFrame:
    """Read the labels as strings. The column `outcome` shows whether samples are in rows."""
    if isinstance(labels, pd.Series):
        name = labels.name if isinstance(labels.name, str) else outcome or "outcome"
        labels = labels.to_frame(name)
    sheet = load_sheet(labels, outcome, notes)
    outcomes = f"{names.build_pattern([outcome])}|{names.OUTCOME}"
    has_outcome_column = match_names(outcomes, sheet.columns[1:]).any()
    if not has_outcome_column and (
        len(sheet) == 1 or match_names(outcomes, sheet.iloc[:, 0]).any()
    ):
        cells = np.vstack([sheet.columns, sheet]).T
        sheet = pd.DataFrame(cells[1:], columns=cells[0])
    if is_row_numbers(sheet.columns[0], list(sheet.iloc[:, 0])):
        others = sheet.iloc[:, 1:]
        for name, ids in others.iloc[:, _find_id_columns(others)].items():
            is_unique_text = ids.is_unique and not match_names(names.NUMBER, ids).any()
            if is_unique_text or match_names(names.ID_LIKE, [name])[0]:
                return others  # row numbers serve as ids only if there are no other ids
    return sheet


def _extract_stem(path: str) -> str:
    """Return the sample id within the path of its reads, counts or array."""
    parts = [_FILE_SUFFIXES.sub("", f".{normalise_name(p)}")[1:] for p in re.split(r"[/\\]", path)]
    return re.sub(r"^(gsm\d+)\..*", r"\1", next(filter(None, reversed(parts)), ""))


def _count_common_words(files: list[list[str]]) -> int:
    """Return the length, up to 10 words, of the common prefix of `files`."""
    is_common = [len(set(words)) == 1 for words in zip(*files, strict=False)]
    return [*is_common[:10], False].index(False)


def _extract_stems(ids: list[str], other_ids: list[str]) -> list[str]:
    """Return the stem of each id. File names also lose common words, to match `other_ids`."""
    stems = {name: _extract_stem(name) for name in ids}
    files = {n: stems[n].split(".") for n in ids if _FILE_SUFFIXES.search(normalise_name(n))}
    prefix_length = _count_common_words(list(files.values()))
    suffix_length = _count_common_words([words[::-1] for words in files.values()])
    candidates = [
        {name: ".".join(words[i : len(words) - j]) for name, words in files.items()}
        for i, j in product(range(prefix_length + 1), range(suffix_length + 1))
    ]
    # A bare number would match any numeric column.
    targets = {name for name in map(normalise_name, other_ids) if name and not name.isdecimal()}
    stems |= max(candidates, key=lambda candidate: len(targets.intersection(candidate.values())))
    return [stems[name] for name in ids]


def _build_keys(ids: list[str], other_ids: list[str]) -> list[list[str]]:
    """Return `ids` at four increasing levels of normalisation, for matching with `other_ids`."""
    lengths = [len(name) for name in ids + other_ids if name.upper().startswith(("TCGA", "TARGET"))]
    barcode_length, stems = min(lengths, default=0), _extract_stems(ids, other_ids)
    barcodes = [re.match(r"(tcga|target)\.\w+\.\w+", stem) for stem in stems]
    shortened = [
        stem[: max(barcode.end(), barcode_length)] if barcode else stem.lstrip("0") or stem
        for stem, barcode in zip(stems, barcodes, strict=True)
    ]
    return [ids, list(map(normalise_name, ids)), stems, shortened]


def _find_id_columns(sheet: pd.DataFrame) -> list[int]:
    """Return the indices of the columns with enough distinct values to be ids."""
    return [i for i, n in enumerate(sheet.nunique()) if n >= min(2 * MIN_PATIENTS, len(sheet)) / 2]


def estimate_labelled_fraction(ids: pd.Index, sheet: pd.DataFrame) -> float:
    """Return the approximate fraction of `ids` that occur in `sheet`, in any spelling."""
    if len(ids) > 2 * max(len(sheet), MAX_SAMPLES):  # Entrez ids would match a numeric column
        return 0
    cells = set(sheet.iloc[:, _find_id_columns(sheet)].to_numpy().flat) - {""}
    if (fraction := ids.isin(cells).mean()) > 0.9:
        return fraction
    subset = ids[:: len(ids) // 300 + 1]
    match = _match_ids(subset, pd.Series(list(cells), dtype=object))
    return max(fraction, match.match_count / len(subset))


def _match_ids(ids: pd.Index, column: pd.Series) -> _IdMatch:
    table_keys, sheet_keys = _build_keys([*ids], [*column]), _build_keys([*column], [*ids])
    counts = [len(set(a) & set(b) - {""}) for a, b in zip(table_keys, sheet_keys, strict=True)]
    level = counts.index(max(counts))
    keys = pd.Series(table_keys[level], ids), pd.Series(sheet_keys[level], column.index)
    return _IdMatch(counts[level], level, *keys)


def _select_join_column(ids: pd.Index, sheet: pd.DataFrame) -> tuple[int, _IdMatch]:
    """Return the index of the column that contains most of `ids`, and its match."""
    matches = {i: _match_ids(ids, sheet.iloc[:, i]) for i in _find_id_columns(sheet) or [0]}
    ranks = {i: (m.match_count, -m.level, m.sheet_keys.is_unique) for i, m in matches.items()}
    best = max(ranks, key=ranks.__getitem__)
    rows = {
        index: pd.Index(match.sheet_keys).get_indexer(match.table_keys)
        for index, match in matches.items()
        if match.match_count > matches[best].match_count / 2 and match.sheet_keys.is_unique
    }
    for index in rows if best in rows else ():
        if ((rows[index] != rows[best]) & (np.minimum(rows[index], rows[best]) >= 0)).any():
            raise InputError(
                f"Both {list_names(sheet.columns[[best, index]])} of --labels hold the table's "
                "ids, but pair them differently. Exclude the wrong one with --drop."
            )
    return best, matches[best]


def _merge_rows(labels: pd.DataFrame, named: list[str], notes: list[Note]) -> pd.DataFrame:
    """Merge the rows that share an id, such as one per treatment. `named` columns must agree."""
    if labels.index.is_unique:
        return labels
    groups = labels.groupby(level=0, sort=False).indices
    merged = labels[~labels.index.duplicated()].copy()
    for index, (name, column) in enumerate(labels.items()):
        cells, is_present = column.to_numpy(), ~find_missing(column)
        values = [pd.unique(cells[groups[i][is_present[groups[i]]]]) for i in merged.index]
        conflicts = merged.index[[len(distinct) > 1 for distinct in values]]
        if len(conflicts) and match_names(names.build_pattern(named), [name])[0]:
            raise InputError(
                f"--labels has several rows per id (such as visits or treatments), and {name!r} "
                f"differs between them for {list_names(conflicts)}. Keep one row per sample."
            )
        merged.iloc[:, index] = [VALUE_SEPARATOR.join(distinct) for distinct in values]
    message = t"The {len(labels):,} rows of --labels were merged into {len(merged):,}, one per id."
    notes.append(Note("label_rows_merged", message))
    return merged


def join_labels(
    ids: pd.Index, sheet: pd.DataFrame, min_matches: int, named: list[str], notes: list[Note]
) -> pd.DataFrame:
    """Return one row of `sheet` for each of `ids` that it contains, at least `min_matches`."""
    ids = ids.unique()
    id_index, (_, _, table_keys, sheet_keys) = _select_join_column(ids, sheet)
    name, sheet_ids = sheet.columns[id_index], sheet.iloc[:, id_index]
    is_labelled, is_used = table_keys.isin(sheet_keys).to_numpy(), sheet_keys.isin(table_keys)
    unused_ids = sheet_ids[~is_used & (sheet_ids != "")].unique()
    if name in ids:
        raise InputError(f"--labels starts with sample {name!r}. Add a header: sample,response")
    if is_labelled.sum() < min(min_matches, len(ids)) and (
        len(unused_ids) or not is_labelled.any()
    ):
        raise InputError(
            f"Only {is_labelled.sum()} sample ids match. The table has "
            f"{list_names(ids[~is_labelled], 3)}, and --labels {list_names(unused_ids, 3)}. "
            "Make them equal, and check --genes-in."
        )
    is_first = is_used & ~sheet_ids.duplicated()
    used_keys, matched_keys = sheet_keys[is_first], table_keys[is_labelled]
    if clashes := [*matched_keys[matched_keys.duplicated()], *used_keys[used_keys.duplicated()]]:
        raise InputError(
            f"The ids of the table and of --labels differ, and do not pair one to one: the table "
            f"has {list_names(ids[table_keys == clashes[0]])} where --labels has "
            f"{list_names(sheet_ids[sheet_keys == clashes[0]])}. Use the table's ids in --labels."
        )
    labels = sheet.loc[is_used, (np.arange(sheet.shape[1]) != id_index) & (sheet.columns != "")]
    labels = _merge_rows(labels.set_axis(sheet_ids[is_used]), named, notes)
    labels = labels.iloc[pd.Index(used_keys).get_indexer(matched_keys)]
    pairs = zip(ids[is_labelled], labels.index, strict=True)
    example = next((t", matching for example {a!r} to {b!r}" for a, b in pairs if a != b), "")
    column = t"{name!r}" if name else "its unnamed column"
    notes.append(Note("labels_joined", t"--labels was joined on {column}{example}."))
    note_excluded(ids[~is_labelled], "no outcome in --labels", notes)
    note_excluded(unused_ids, "being only in --labels", notes)
    return labels.set_axis(ids[is_labelled].rename(name))


def add_labels(samples: pd.DataFrame, labels: pd.DataFrame) -> pd.DataFrame:
    """Return `samples` with the columns of `labels`, which replace any of the same name."""
    others = samples.drop(columns=labels.columns, errors="ignore")
    return pd.concat([labels.reindex(others.index), others], axis=1).rename_axis(labels.index.name)
