"""Match gene names across spellings, map ids to symbols, and merge repeated genes."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from flowps.cohorts.reader import names
from flowps.cohorts.reader.names import match_names
from flowps.cohorts.reader.sources import Source, load_sheet
from flowps.errors import InputError
from flowps.notes import Note, list_names

_VERSIONED_ID = re.compile(r"^(ens[a-z]*\d+|[nx][mr]_\d+)\.\d+")
#: Separates the parts of a compound id: ``CD8A|925``, ``CD8A (925)`` or ``ENSG00000153563_CD8A``.
_ID_SEPARATOR = re.compile(r"\||\s\((?=\w+\)$)|\)$|(?<=\d{11})(?:\.\d+)?_")


def _remove_version(name: str) -> str:
    return _VERSIONED_ID.sub(r"\1", name.lower())


def _split_id(name: str) -> list[str]:
    return [_remove_version(part) for part in _ID_SEPARATOR.split(name) if part] or [""]


def match_genes(
    requested: Iterable[str],
    available: Iterable[str],
    current_symbols: Mapping[str, str] | None = None,
) -> dict[str, str]:
    """Return the available name of each requested gene that has exactly one.

    Names match across letter case, R's ``make.names``, versions of Ensembl and RefSeq ids, the
    parts of a compound id, and the symbol changes in `current_symbols` (see `GeneMap`).

    >>> match_genes(["HLA-A", "CD8A", "ENSG01.7", "KRT5"], ["CD8A|925", "HLA.A", "ENSG01.8"])
    {'HLA-A': 'HLA.A', 'CD8A': 'CD8A|925', 'ENSG01.7': 'ENSG01.8'}
    """
    requested, available = dict.fromkeys(requested), dict.fromkeys(available)
    pairs, current = {name: name for name in requested if name in available}, current_symbols or {}
    key_functions: list[Callable[[str], str]] = [
        str.lower,
        names.normalise_name,
        _remove_version,
        lambda name: current.get(part := _split_id(name)[0], part).lower(),
        lambda name: current.get(part := _split_id(name)[-1], part).lower(),
    ]
    for step, get_key in enumerate(key_functions):
        if len(pairs) in (len(requested), len(available)):
            break
        paired = set(pairs.values())
        left = {name: get_key(name) for name in requested if name not in pairs}
        right = {name: get_key(name) for name in available if name not in paired}
        key_counts = Counter([*left.values(), *right.values()])
        by_key = {key: name for name, key in right.items() if key_counts[key] == 2}
        for name, key in left.items():
            # Two compound ids that share one part, such as "A|1" and "B|1", are different genes.
            if key in by_key and (step < 3 or 1 in map(len, map(_split_id, (name, by_key[key])))):
                pairs[name] = by_key[key]
    return {name: pairs[name] for name in requested if name in pairs}


@dataclass(frozen=True)
class GeneMap:
    """The table of ``--gene-map``, as strings. An empty table renames nothing."""

    table: pd.DataFrame

    def _find_columns(self, pattern: str) -> list[str]:
        return list(self.table.columns[match_names(pattern, list(self.table))])

    @cached_property
    def current_symbols(self) -> dict[str, str]:
        """The current symbol for each lower-case previous one that is unambiguous and disused."""
        symbols, previous = map(self._find_columns, (names.SYMBOL, names.PREVIOUS_SYMBOL))
        if not (symbols and previous):
            return {}
        old_symbols = self.table[previous[0]].str.lower().str.findall(r"[^|,;\s]+")
        pairs = pd.DataFrame({"old": old_symbols, "new": self.table[symbols[0]]}).explode("old")
        pairs = pairs[~pairs["old"].isin(pairs["new"].str.lower())].dropna().drop_duplicates()
        return dict(pairs.drop_duplicates("old", keep=False).to_numpy())

    def resolve_names(self, genes: pd.Index, model_genes: list[str], notes: list[Note]) -> pd.Index:
        """Return the symbols of `genes`, spelled as in `model_genes` where they match."""
        symbols = self._map_to_symbols(genes, notes)
        matches = match_genes(model_genes, symbols, self.current_symbols)
        if renamed := {name: gene for gene, name in matches.items() if name != gene}:
            pairs = list_names([f"{name} for {gene}" for name, gene in renamed.items()], 5)
            message = t"Genes found under another name ({len(renamed):,}): {pairs}."
            notes.append(Note("genes_respelled", message))
            return pd.Index([renamed.get(name, name) for name in symbols], dtype=object)
        return symbols

    def _map_to_symbols(self, genes: pd.Index, notes: list[Note]) -> pd.Index:
        """Return the symbols of `genes`. A gene without exactly one symbol keeps its name."""
        table = self.table.drop(columns=self._find_columns(names.PREVIOUS_SYMBOL))
        if table.columns.empty:
            return genes
        targets = self._find_columns(names.SYMBOL)
        if self.table.shape[1] == 2:  # the header may be a pair like any other
            table = pd.concat([table, pd.DataFrame([table.columns], columns=table.columns)])
        elif not (targets := targets or self._find_columns("gene")):  # Xena's probeMap
            raise InputError("--gene-map needs two columns, or one named 'symbol' or 'gene'.")
        ids = {column: table[column].map(_remove_version) for column in table}
        keys = pd.Index([_split_id(gene)[0] for gene in genes], dtype=object)
        keys = keys.where(~genes.isin(table.to_numpy().ravel()), genes.map(_remove_version))
        current = keys.map(self.current_symbols.get)
        is_renamed = current.notna() & ~current.isin(genes)
        source = max(ids, key=lambda column: keys.isin(ids[column]).sum())
        target = [*targets, *table.columns.drop(source)][0]
        pairs = pd.DataFrame({"id": ids[source], "symbol": table[target]})
        pairs = pairs[~match_names("|NA|-+|.*(///|,).*", pairs["symbol"])].drop_duplicates()
        symbols = keys.map(pairs.drop_duplicates("id", keep=False).set_index("id")["symbol"])
        if not (keys.isin(ids[source]).any() or is_renamed.any()):
            raise InputError(
                f"No column of --gene-map holds the table's genes, such as {list_names(genes, 3)}. "
                "Give the map for this platform or id type."
            )
        symbols = np.where(is_renamed, current, symbols)
        message = (
            t"--gene-map ({source!r} to {target!r}) gave a symbol to {pd.notna(symbols).sum():,} "
            t"of {len(genes):,} genes. Genes with none or several keep their names."
        )
        if is_renamed.any():
            renamed = list_names(genes[is_renamed] + " to " + current[is_renamed])
            message += t" Previous symbols were renamed: {renamed}."
        notes.append(Note("genes_mapped", message))
        return pd.Index(np.where(pd.notna(symbols), symbols, genes), dtype=object)


def load_gene_map(source: Source | None) -> GeneMap:
    """Load ``--gene-map``, or return an empty map."""
    table = pd.DataFrame() if source is None else load_sheet(source, None, [])
    return GeneMap(table.loc[:, ~table.columns.duplicated()])


def merge_genes(expression: pd.DataFrame, symbols: pd.Index, notes: list[Note]) -> pd.DataFrame:
    """Name the columns by `symbols`. Average repeated ones, or sum unlogged transcripts."""
    values, is_repeated = expression.to_numpy(), symbols.duplicated(keep=False)
    if is_repeated.any():
        is_transcript = match_names(r"(ens[a-z]*t|[nx][mr]_)\d+.*", expression.columns)
        is_mapped = not symbols.equals(expression.columns)
        is_summed = is_mapped and is_transcript.mean() > 0.5 and np.fmax.reduce(values, None) > 50
        groups = pd.DataFrame(values[:, is_repeated].T).groupby(symbols[is_repeated], sort=False)
        merged = groups.sum(min_count=1) if is_summed else groups.mean()
        message = (
            t"Repeated genes were {'summed' if is_summed else 'averaged'} within each sample "
            t"({is_repeated.sum():,} columns into {len(merged):,}): {list_names(merged.index)}."
        )
        notes.append(Note("genes_merged", message))
        values, symbols = values.compress(~symbols.duplicated(), axis=1), symbols.unique()
        values[:, symbols.get_indexer(merged.index)] = merged.to_numpy().T
    return pd.DataFrame(values, expression.index, symbols, copy=False)
