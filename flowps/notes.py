"""Structured messages, which keep the names from a user's files apart from the text around them."""

import re
from ast import literal_eval
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from string.templatelib import Template
from typing import Any, Self

import msgspec

_MAX_NAME_LENGTH = 80
#: The `repr` of a string, and a list of them, as stored formats 1 and 2 have them in a note.
_ESCAPE = r"\\(?:[\\'nrt]|x[0-9a-f]{2}|u[0-9a-f]{4}|U00(?:0[0-9a-f]|10)[0-9a-f]{4})"
_REPR = rf"""(?<!\w)(?:'(?:[^'\\\n]|{_ESCAPE})*'|"(?:[^"\\\n]|{_ESCAPE})*")(?!\w)"""
_REPR_LIST = rf"(?P<names>{_REPR}(?:, {_REPR})*)(?: and (?P<omitted>[1-9][\d,]*) more)?"


@dataclass(frozen=True)
class Names:
    """Sample ids, column names, labels or genes from a user's files. Any may identify a patient.

    Attributes
    ----------
    values : tuple of str
        The names.
    omitted_count : int
        The number of further names, which are not listed.
    quoted : bool
        Whether the text of a note quotes each name.
    """

    values: tuple[str, ...]
    omitted_count: int = 0
    quoted: bool = True

    def __str__(self) -> str:
        """Return the names, followed by the number omitted."""
        omitted = f" and {self.omitted_count:,} more" if self.omitted_count else ""
        return ", ".join(map(repr if self.quoted else str, self.values)) + omitted


def list_names(names: Iterable[object], limit: int = 10) -> Names:
    """Return the first `limit` names, for a note or an error message.

    >>> print(list_names(["007", "1E5", "NA"], limit=2))
    '007', '1E5' and 1 more
    """
    names = list(names)
    values = tuple(str(name)[:_MAX_NAME_LENGTH] for name in names[:limit])
    return Names(values, len(names) - len(values))


class Note(str):
    """A message about an input or a result. As a string, it is the full text.

    Parameters
    ----------
    kind : str
        A stable identifier of the finding, such as ``"samples_excluded"``.
    message : Template or iterable of str and Names
        In a template string, ``{name!r}`` and `Names` mark values from the user's files, and
        another note is spliced in.

    Attributes
    ----------
    kind : str
        The identifier of the finding.
    parts : tuple of str and Names
        The literal text and the names, in order. A report formats or withholds the names.

    Examples
    --------
    >>> column, ids = "arm", ["P1", "P2"]
    >>> note = Note("missing_values", t"{column!r} is missing for {list_names(ids)}.")
    >>> note
    "'arm' is missing for 'P1', 'P2'."
    >>> [part.values for part in note.parts if isinstance(part, Names)]
    [('arm',), ('P1', 'P2')]
    """

    kind: str
    parts: tuple[str | Names, ...]

    def __new__(cls, kind: str, message: Template | Iterable[str | Names]) -> Self:
        """Create the note and its text."""
        parts = tuple(_split_template(message) if isinstance(message, Template) else message)
        note = super().__new__(cls, "".join(map(str, parts)))
        note.kind, note.parts = kind, parts
        return note

    def __reduce__(self) -> tuple:
        """Pickle and copy the parts, not only the text."""
        return type(self), (self.kind, self.parts)


@dataclass(frozen=True)
class _StoredNote:
    kind: str
    parts: tuple[str | Names, ...]


def encode_note(note: str) -> Any:
    """Return the JSON value of a note. A string that is no `Note` stays a string.

    >>> decode_note(encode_note(Note("sample_excluded", t"Excluded: {'P1'!r}."))).parts
    ('Excluded: ', Names(values=('P1',), omitted_count=0, quoted=True), '.')
    """
    if not isinstance(note, Note):
        return note
    parts = tuple(part if isinstance(part, Names) else str(part) for part in note.parts)
    return msgspec.to_builtins(_StoredNote(note.kind, parts))


def decode_note(value: Any) -> str:
    """Invert `encode_note`.

    Raises
    ------
    ValueError
        If `value` is no encoded note.
    """
    stored = msgspec.convert(value, str | _StoredNote)
    return stored if isinstance(stored, str) else Note(stored.kind, stored.parts)


def migrate_note(text: str, table_names: Iterable[str] = ()) -> Note:
    """Convert a note of stored format 1 or 2 into a `Note` with the same text.

    Those formats quote every name from a user's files with `repr`, except the `table_names`.

    >>> migrate_note("It's missing for 'P1', 'P2' and 3 more.").parts
    ("It's missing for ", Names(values=('P1', 'P2'), omitted_count=3, quoted=True), '.')
    """
    longest_first = sorted(filter(None, table_names), key=len, reverse=True)
    unquoted = (rf"(?<!\w){re.escape(name)}(?!\w)" for name in longest_first)
    parts: list[str | Names] = []
    start = 0
    for match in re.finditer("|".join([_REPR_LIST, *unquoted]), text):
        if match["names"]:
            omitted_count = int((match["omitted"] or "0").replace(",", ""))
            names = Names(literal_eval(f"({match['names']},)"), omitted_count)
        if not match["names"] or str(names) != match[0]:
            names = Names((match[0],), quoted=False)
        parts += [text[start : match.start()], names]
        start = match.end()
    return Note("migrated", [*parts, text[start:]])


def _split_template(template: Template) -> Iterator[str | Names]:
    for item in template:
        if isinstance(item, str):
            yield item
        elif item.conversion == "r":
            yield list_names([item.value])
        elif isinstance(item.value, Note):
            yield from item.value.parts
        elif isinstance(item.value, Template):
            yield from _split_template(item.value)
        elif isinstance(item.value, Names):
            yield item.value
        else:
            yield format(item.value, item.format_spec)
