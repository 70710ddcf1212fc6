"""Decompress and decode a file, detect its format, and open it as delimited text."""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any
from zipfile import ZipFile

from charset_normalizer import from_bytes
from python_calamine import CalamineWorkbook, SheetVisibleEnum
from xopen import xopen

from flowps.cohorts.reader import limits
from flowps.cohorts.reader.names import match_names
from flowps.cohorts.reader.text import DelimitedText, sniff_delimiter
from flowps.errors import InputError
from flowps.notes import Note, list_names

_ENCODINGS = ["utf_8", "utf_16", "cp1252", "latin_1"]
#: The leading bytes of each format. Any other file is text.
_FORMATS = {rb"\x89HDF": "h5ad", rb".{,50}!Series_": "geo", rb"PK\x03\x04|\xd0\xcf": "workbook"}
#: The leading bytes of unsupported formats, and the message for each.
_UNSUPPORTED_FORMATS = {
    rb"\W*<Header>": "a NanoString RCC file. Export a table of counts from nSolver",
    rb"(?i)\W*<(!doctype|html|head|\?xml)": "a web page or XML, not a table. Download it again",
    rb"\^(DATABASE|SERIES|SAMPLE)": "a SOFT file. Give the series matrix",
    rb"\d+\s\d+\s1\s+#": "a CLS file, which has no sample ids. Give a table of sample,response",
    rb"RD[XA]\d|X\n\0\0": "an R data file. Save the table with write.csv",
    rb"PAR1|ARROW1|%%MatrixMarket": "a Parquet, Arrow or Matrix Market file. Save it as CSV",
    rb"%PDF|\x89PNG|\xff\xd8\xff": "a PDF or an image. Give the table as CSV or xlsx",
    rb".{257}ustar|7z\xbc|Rar!": "a tar, 7z or RAR archive. Extract it",
    rb'[\[\s]*\{\s*"': "JSON. Save the table as CSV",
    rb"version https://git-lfs": "a Git LFS pointer. Download the file itself",
}


@contextmanager
def open_binary(path: Path) -> Iterator[IO[bytes]]:
    """Open a file as decompressed bytes. Any error while reading becomes an InputError."""
    try:
        # Given a descriptor, xopen detects compression by content rather than by extension.
        with path.open("rb") as file, open(file.fileno(), "rb", closefd=False) as unnamed:
            if unnamed.peek(4).startswith(b"PK\x03\x04"):
                yield _open_zip_member(unnamed, path.name)
            else:
                yield xopen(unnamed, "rb", threads=0)
    except InputError, MemoryError:
        raise
    except Exception as error:  # every codec and workbook format has its own exception types
        raise InputError(
            f"{path.name} cannot be read ({error}). If it is truncated, copy it again."
        ) from error


def _open_zip_member(stream: IO[bytes], file_name: str) -> IO[bytes]:
    """Open the only file of a zip archive. Return `stream` itself if it is a workbook."""
    archive = ZipFile(stream)
    members = [name for name in archive.namelist() if not re.search(r"/$|^__MACOSX|/?\.DS_", name)]
    if {"[Content_Types].xml", "mimetype"} & set(members):
        stream.seek(0)
        return stream
    if len(members) != 1:
        raise InputError(f"{file_name} is a zip archive of {list_names(members)}. Extract it.")
    return archive.open(members[0])


def detect_format(path: Path) -> str:
    """Return "text" or a value of `_FORMATS`; raise InputError for an unsupported format."""
    with open_binary(path) as stream:
        prefix = stream.read(512)
    for pattern, description in _UNSUPPORTED_FORMATS.items():
        if re.match(pattern, prefix, re.DOTALL):
            raise InputError(f"{path.name} is {description}.")
    return next((_FORMATS[magic] for magic in _FORMATS if re.match(magic, prefix, re.S)), "text")


def _read_bytes(path: Path) -> bytes:
    """Return a decompressed file. Stop as soon as both of its sides exceed the sample limit."""
    data, line_count, column_count = io.BytesIO(), 1, 0
    with open_binary(path) as stream:
        while chunk := stream.read(2**22):
            line_count += chunk.count(b"\n")
            if not data.tell():
                column_count = next(filter(None, map(chunk.count, b"\t;,")), 0) // line_count
            limits.validate_size(min(line_count, column_count) - limits.MAX_METADATA, 0)
            data.write(chunk)
    return data.getvalue()


def decode_file(path: Path, newline: str | None = None) -> IO[str]:
    """Return the text of a file as a seekable stream."""
    data = _read_bytes(path)
    # Tables are not prose, so scoring is turned off: the first encoding that decodes is taken.
    match = from_bytes(
        data,
        steps=1,
        chunk_size=1,
        threshold=10,
        cp_isolation=_ENCODINGS,
        preemptive_behaviour=False,
    ).best()
    if match is None or not data or data.isspace() or (b"\0" in data[:512] and not match.bom):
        raise InputError(f"{path.name} is empty or not text. Save it as xlsx or UTF-8 CSV.")
    encoding = match.encoding.replace("utf_8", "utf_8_sig")
    return io.TextIOWrapper(io.BytesIO(data), encoding, newline=newline)


def open_table(path: Path, notes: list[Note], *sheet_patterns: str) -> DelimitedText:
    """Load a text file, or the sheet of a workbook that best matches `sheet_patterns`."""
    if detect_format(path) == "workbook":
        return DelimitedText(path.name, _convert_sheet(path, sheet_patterns, notes), ",")
    stream = decode_file(path)
    return DelimitedText(path.name, stream, sniff_delimiter(stream))


def _convert_sheet(path: Path, patterns: tuple[str, ...], notes: list[Note]) -> IO[str]:
    """Return as CSV the visible sheet whose top cells match `patterns`, or else the widest."""

    def rank_sheet(sheet: Any) -> tuple[Any, ...]:
        cells = [str(cell) for row in sheet.to_python(nrows=10) for cell in row]
        return *(match_names(pattern, cells).any() for pattern in patterns), sheet.width

    with open_binary(path) as stream:
        book = CalamineWorkbook.from_filelike(stream)
        visible = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
        sheets = (book.get_sheet_by_name(name, load_merged_cells=False) for name in visible)
        sheet = max(sheets, key=rank_sheet)
    if len(visible) > 1:
        message = (
            t"Of the sheets of {path.name!r} ({list_names(visible)}), {sheet.name!r} was read."
        )
        notes.append(Note("sheet_selected", message))
    text = io.StringIO(newline=None)
    csv.writer(text).writerows(
        [str(cell).removesuffix(".0") if isinstance(cell, float) else cell for cell in row]
        for row in (sheet.iter_rows(preserve_errors=True) if sheet.height else [])
    )
    return text
