"""Format CSV that is safe to open in a spreadsheet."""

import csv
import re

import pandas as pd

_FORMULA = re.compile(r"(?![+-]\d+(\.\d+)?\Z)(\s*[=+\-@]|[\t\r\n])")


def format_csv(frame: pd.DataFrame) -> str:
    """Format `frame` as CSV with a one-line header. The index is included if it has a name.

    Text is quoted and numbers are not, which is how CSV marks ``"007"`` as text. Text that a
    spreadsheet would run as a formula gets a leading apostrophe; nothing else is changed.
    """
    if frame.columns.nlevels > 1:
        frame = frame.set_axis([" ".join(map(str, key)).strip() for key in frame.columns], axis=1)
    if any(name is not None for name in frame.index.names):
        frame = frame.reset_index()
    escaped = frame.astype(object).map(_escape_formula).rename(columns=_escape_formula)
    return escaped.to_csv(index=False, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")


def _escape_formula(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell
