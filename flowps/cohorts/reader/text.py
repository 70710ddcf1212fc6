"""Split delimited text into records, whose cells are unquoted and joined by one separator."""

import csv
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, islice
from typing import IO, Any

from flowps.errors import InputError

type Row = list[str]

#: Joins the cells of a record. It is ASCII's unit separator, which Python treats as whitespace.
CELL_SEPARATOR = "\x1f"
#: The delimiters, in order of precedence.
_DELIMITERS = "\t;,| "
#: The layout is inferred from this many lines or, if they are long, from this many characters.
_HEAD_LINES, _HEAD_SIZE = 200, 1_000_000


def _read_head_lines(stream: IO[str]) -> list[str]:
    stream.seek(0)
    lines, size = list[str](), 0
    while len(lines) < _HEAD_LINES and size < _HEAD_SIZE and (line := stream.readline()):
        lines.append(line)
        size += min(len(line), _HEAD_SIZE // 8)
    return lines


def sniff_delimiter(stream: IO[str]) -> str:
    """Return the delimiter of the first lines that agree on one, which skips any titles."""
    text = re.sub(r'"[^"\t]*"', "x", "".join(_read_head_lines(stream)))
    if re.search(r"( -?\d+,\d+){2}\n", text):  # decimal commas between spaces
        return " "
    lines = [line for line in text.split("\n") if line.strip(_DELIMITERS) and line[0] not in "#!^"]
    # In a line with another delimiter, a space only separates words.
    lines = [line.replace(" ", "") if re.search("[\t;,]", line) else line for line in lines]
    candidates = "".join(mark for mark in _DELIMITERS if any(mark in line for line in lines))
    if len(candidates) < 2:
        return candidates or ","
    # The sniffer would take apostrophes for quotes, and digits only slow it down.
    lines = [line.translate(str.maketrans("", "", "'\"0123456789.")) for line in lines]
    sniffer = csv.Sniffer()
    sniffer.preferred = list(candidates)
    for start in range(len(lines)):
        first, *following = lines[start : start + 10]
        with suppress(csv.Error):
            return sniffer.sniff("\n".join([first, *following]), candidates).delimiter
        # The rows are ragged. If the first one has their delimiter too, it is not a title.
        common = [mark for mark in candidates if all(mark in line for line in following)]
        if common and common[0] in first:
            return common[0]
    return candidates[0]


@dataclass(frozen=True)
class DelimitedText:
    """The decoded text of a table, and its delimiter."""

    file_name: str
    stream: IO[str]
    delimiter: str

    @cached_property
    def row_count(self) -> int:
        """The number of non-empty lines, which is an upper bound on the number of records."""
        self.stream.seek(0)
        return sum(bool(line.lstrip(f"{self.delimiter}\t\n ")) for line in self.stream)

    def read_head(self) -> dict[int, Row]:
        """Return the cells of the first records, stripped, by line number."""
        records = islice(self.read_records(), len(_read_head_lines(self.stream)))
        return {line_number: split_record(record) for line_number, record in records}

    def read_records(self) -> Iterator[tuple[int, str]]:
        """Yield the line number and the text of each non-empty record."""
        delimiter, line_number = self.delimiter, 1
        # Repeated spaces are padding, unless equal counts show that they delimit empty cells.
        head = _read_head_lines(self.stream) if delimiter == " " else []
        is_padded = len({line.count(" ") for line in head}) != 1 or "  " in head[0]
        options: dict[str, Any] = {
            "delimiter": delimiter,
            "skipinitialspace": is_padded,
            "strict": delimiter != "\t",
        }
        self.stream.seek(0)
        for line in self.stream:
            # The csv module makes an object of each cell, so it is spared those after the last
            # quote. It continues into `rest` and the next lines only if that quote is still open.
            end = -1 if delimiter == " " else line.find(delimiter, line.rfind('"') + 1)
            start, rest = (line, "") if end < 0 else (line[:end], line[end:])
            reader = csv.reader(chain([start, rest], self.stream), **options)
            try:
                record = CELL_SEPARATOR.join(next(reader))
                if reader.line_num == 1:
                    record += rest.rstrip("\r\n").replace(delimiter, CELL_SEPARATOR)
                elif "\t" in record:
                    raise csv.Error("a quote is not closed")
            except csv.Error as error:
                raise InputError(
                    f"{self.file_name}, line {line_number}: {error}. Correct its quotes or, if the "
                    "file is truncated, copy it again."
                ) from error
            if record.lstrip():
                yield line_number, record
            line_number += max(reader.line_num - 1, 1)


def split_record(record: str) -> Row:
    """Return the cells of a record, without surrounding spaces."""
    return list(map(str.strip, record.split(CELL_SEPARATOR)))
