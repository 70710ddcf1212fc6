"""Read gene signatures, and match their genes to those of a table."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import dropwhile, zip_longest
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from flowps.cohorts.reader import names
from flowps.cohorts.reader.files import open_table
from flowps.cohorts.reader.genes import match_genes
from flowps.cohorts.reader.names import match_names
from flowps.cohorts.reader.text import split_record
from flowps.errors import InputError
from flowps.notes import Note, list_names
from flowps.study.dataset.named_signatures import NAMED_SIGNATURES, find_named_signature

_MAX_SIGNATURES = 100


class _Description(str):
    """The second field of a GMT or GMX record. It is a member only if it names a table's gene."""


def read_signatures(sources: Any, taken: Iterable[str]) -> dict[str, list[str]]:
    """Return the members of each signature by its name, which must not be in `taken`.

    `sources` is ``NAME=GENE,-GENE``, ``NAME=FILE``, the path of a GMT file, GMX file or gene list,
    a list of those, or a mapping from names to genes.
    """
    if isinstance(sources, Mapping):
        entries = list(sources.items())
    else:
        arguments = [sources] if isinstance(sources, str | PathLike) else sources or ()
        entries = [entry for argument in arguments for entry in _parse_argument(str(argument))]
    if len(entries) > _MAX_SIGNATURES:
        raise InputError(
            f"There are {len(entries):,} signatures, and the limit is {_MAX_SIGNATURES}. Keep "
            "those that you chose before seeing the outcomes."
        )
    signatures: dict[str, list[str]] = {}
    for key, members in entries:
        if (name := str(key).strip()) in signatures or name in taken:
            raise InputError(f"Two rows would be named {name!r}. Give the signature another name.")
        members = re.split(r",|;(?![ud]\b)", members) if isinstance(members, str) else members
        signatures[name] = [member for member in members if member.strip()]
        if not (name and signatures[name]):
            raise InputError(f"The signature {name!r} needs a name and genes: NAME=GENE,-GENE.")
    return signatures


def _parse_argument(argument: str) -> list[tuple[str, Any]]:
    """Return the name and the members of each signature in one ``--signature`` argument."""
    name, equals, value = argument.partition("=")
    if (path := Path(argument).expanduser()).is_file():
        return list(_read_file(path))
    if named := find_named_signature(argument):
        return [named]
    if equals and (path := Path(value.strip()).expanduser()).is_file():
        if len(entries := list(_read_file(path))) > 1:
            raise InputError(f"{path.name} holds several signatures. Give it without '{name}='.")
        return [(name, members) for _, members in entries]
    if not equals or re.search(r"(?i)\.(gm[tx]|grp|txt|[ct]sv|xlsx)$", value):
        raise InputError(
            f"--signature: {argument!r} is neither NAME=GENE,-GENE nor an existing file (GMT, GMX "
            f"or a gene list), nor one of: {', '.join(NAMED_SIGNATURES)}."
        )
    return [(name, value)]


def _read_file(path: Path) -> Iterator[tuple[str, list[str]]]:
    """Yield the signatures of a file, which has one per row, one per column, or a single list."""
    text = open_table(path, [])
    text.stream.seek(0)
    lines = [line for line in text.stream if line.strip()]
    is_list = 2 * sum(text.delimiter in line.strip() for line in lines) < len(lines)
    # Sniffing assumes rows of equal length, and no ";u" or ";d" suffix.
    if is_list or re.search(r"\t|^[^,]*;[ud]$", "".join(lines)):
        text = replace(text, delimiter="\t")
    rows = [split_record(record) for _, record in text.read_records() if record[0] != "#"]
    if not is_list:  # a title has a single cell
        rows = list(dropwhile(lambda row: not any(row[1:]), rows)) or rows
    suffixes = {suffix.lower() for suffix in path.suffixes}
    columns = [list(column) for column in zip_longest(*rows, fillvalue="") if any(column)]
    in_rows = len(columns) > 2 and _are_descriptions(columns[1])
    in_columns = len(rows) > 2 and _are_descriptions(rows[1])
    if in_rows == in_columns:
        in_rows, in_columns = ".gmt" in suffixes and len(columns) > 1, ".gmx" in suffixes
    has_header = bool(rows) and match_names(f"{names.FEATURE_ID}|genes|x", rows[0][:1])[0]
    if (in_rows or in_columns) and not has_header:
        for name, *fields in rows if in_rows else columns:
            yield name, [*map(_Description, fields[:1]), *fields[1:]]
    elif 1 in (len(rows), len(columns)):
        members = rows[0] if len(rows) == 1 else columns[0]
        yield path.name.partition(".")[0], members[int(has_header) :]
    else:
        raise InputError(
            f"Cannot determine the layout of {path.name}. Name it .gmt (a signature per row) or "
            ".gmx (one per column), or list one gene per line, with '-' before a down gene."
        )


def _are_descriptions(cells: list[str]) -> bool:
    """Return whether at least half of the cells are missing, URLs, phrases or lower-case words."""
    is_description = match_names(rf"{names.MISSING}|.*(\s|://).*", cells)
    is_description |= [cell.isalpha() and cell.islower() for cell in cells]
    return bool(is_description.mean() >= 0.5)


def _parse_member(member: str) -> tuple[str, int]:
    """Return the gene and the sign of ``GENE``, ``-GENE``, or ssGSEA's ``GENE;u``, ``GENE;d``."""
    member = member.strip().replace("−", "-")
    sign = -1 if member.startswith("-") or member.endswith(";d") else 1
    return re.sub(r"^[-+ ]+|;[ud]$", "", member), sign


def match_signatures(
    signatures: Mapping[str, list[str]],
    genes: pd.Index,
    notes: list[Note],
    current_symbols: Mapping[str, str] | None = None,
) -> dict[str, pd.Series]:
    """Return the signs (+1 or -1), by name in `genes`, of each signature that is half covered."""
    result, errors = {}, []
    for name, members in signatures.items():
        signs = dict(map(_parse_member, members))
        matches = match_genes(signs, genes, current_symbols)
        descriptions = [_parse_member(m)[0] for m in members if isinstance(m, _Description)]
        absent = [gene for gene in signs if gene not in matches and gene not in descriptions]
        total = len(matches) + len(absent)
        if len(absent) > len(matches) or not matches:
            message = (
                t"The signature {name!r} lacks {len(absent):,} of its {total:,} genes: "
                t"{list_names(absent)}. At least half are required"
            )
            notes.append(Note("signature_excluded", message + t", so it was excluded."))
            errors.append((Note("signature_excluded", message), bool(matches)))
            continue
        message = t"The signature {name!r} uses {len(matches):,} of its {total:,} genes."
        message += t" The table lacks {list_names(absent)}." if absent else t""
        notes.append(Note("signature_genes", message))
        result[name] = pd.Series({matches[gene]: signs[gene] for gene in matches})
    if errors and not result:
        hint = "The table does not measure them."
        if not any(has_match for _, has_match in errors):
            hint = f"The table has {list_names(genes, 3)}; if those are ids, give --gene-map."
        raise InputError(f"{errors[0][0]}. {hint}")
    return result
