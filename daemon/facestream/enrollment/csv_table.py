"""Reading a CSV file into a header and rows, in the dialects that HR systems and spreadsheets export."""

import csv
import io
import itertools
import re
from _csv import Reader
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import webencodings

from facestream.core.errors import InputError
from facestream.enrollment.csv_columns import Column, Header, parse_header
from facestream.media.discovery import PHOTO_SUFFIXES, VIDEO_SUFFIXES, require_nonempty_file

MAX_FILE_BYTES = 50_000_000
MAX_LINE_COUNT = 500_000
DELIMITERS = ",;\t|"
# A title and notes may precede the header.
MAX_HEADER_LINE_NUMBER = 50
# Labels may contain line breaks.
MAX_HEADER_LINE_COUNT = 100

_MEDIA_SUFFIXES = tuple(PHOTO_SUFFIXES | VIDEO_SUFFIXES)


class TableFormat(NamedTuple):
    """The header and the error messages of one kind of table."""

    parse_header: Callable[[list[str]], Header | None]
    """Returns None if a required column is missing. The column that identifies a row is `Column.NAME`."""
    required_columns_description: str
    quote_remedy: str
    """What to do about an unclosed quote."""


ENROLLMENT_FORMAT = TableFormat(
    parse_header,
    "the columns name and photo, or id and name (optional: groups, consent, expires)",
    "correct it and import the file again, because no row was imported",
)


class Row(NamedTuple):
    line_number: int
    """The row's first line, counted from 1."""
    cells: list[str]


def read_table(path: Path, table_format: TableFormat) -> tuple[Header, list[Row]]:
    """Return the header and the non-empty data rows. The first valid header and delimiter are used.

    An unclosed quote raises `InputError` for the whole file, because the row boundaries after it are unknown.
    """
    lines = _read_lines(path)
    header_indices = range(min(MAX_HEADER_LINE_NUMBER, len(lines)))
    for header_index, delimiter in itertools.product(header_indices, DELIMITERS):
        header_lines = lines[header_index : header_index + MAX_HEADER_LINE_COUNT]
        try:
            header = table_format.parse_header(next(_create_reader(header_lines, delimiter)))
        except csv.Error as error:
            raise InputError(f"line {header_index + 1} is not valid CSV ({error})") from None
        if header:
            parser = _RowParser(
                header, delimiter, f"{delimiter} " in lines[header_index], table_format.quote_remedy
            )
            rows = parser.parse_rows(lines, header_index)
            return header, select_data_rows(header, rows)
    raise InputError(f"the file has no header with {table_format.required_columns_description}")


def select_data_rows(header: Header, rows: Iterable[Row]) -> list[Row]:
    """Return `rows` without empty ones, and without the header, which paginated exports repeat."""
    return [row for row in rows if "".join(row.cells).strip() and row.cells != header.labels]


def read_table_bytes(path: Path) -> bytes:
    """Return the content of `path`. Raise `InputError` if it is unreadable, empty or too large."""
    require_nonempty_file(path)
    if path.stat().st_size > MAX_FILE_BYTES:
        raise InputError(f"the file exceeds the limit of {MAX_FILE_BYTES // 10**6} MB")
    try:
        return path.read_bytes()
    except OSError as error:
        raise InputError(str(error.strerror)) from None


def _read_lines(path: Path) -> list[str]:
    """Decode `path` as UTF-8, or in the encoding that its byte order mark specifies."""
    try:
        text = webencodings.decode(read_table_bytes(path), "utf-8", errors="strict")[0]
    except UnicodeError:
        raise InputError('the file is not UTF-8 text; save it as "CSV UTF-8"') from None
    lines = list(itertools.islice(io.StringIO(text, newline=""), MAX_LINE_COUNT + 1))
    if len(lines) > MAX_LINE_COUNT:
        raise InputError(f"the file exceeds the limit of {MAX_LINE_COUNT:,} lines")
    return lines


def _create_reader(lines: Iterable[str], delimiter: str, *, strict: bool = False) -> Reader:
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)


@dataclass(frozen=True)
class _RowParser:
    """Splits lines into rows, and distinguishes a multi-line cell from an unclosed quote."""

    header: Header
    delimiter: str
    has_space_after_delimiter: bool
    """Whether the header line does."""
    quote_remedy: str

    def parse_rows(self, lines: list[str], start_index: int) -> Iterator[Row]:
        """Yield the rows from `lines[start_index]` on. Raise `InputError` at the first unclosed quote."""
        # The appended line makes a quote that is open at the end of the file span lines, like any other.
        remaining_lines = [*lines[start_index:], "\n"]
        reader = _create_reader(remaining_lines, self.delimiter)
        line_number, consumed_line_count = start_index + 1, 0
        try:
            for cells in reader:
                row_lines = remaining_lines[consumed_line_count : reader.line_num]
                # Within one line, a quote that is closed too late merges cells.
                if len(row_lines) > 1 or ('"' in row_lines[0] and len(cells) < len(self.header.labels)):
                    self._require_closed_quotes(row_lines, line_number)
                yield Row(line_number, cells)
                line_number, consumed_line_count = line_number + len(row_lines), reader.line_num
        except csv.Error as error:
            raise InputError(
                f"line {line_number} has an unclosed quote or an invalid cell ({error}); {self.quote_remedy}"
            ) from None

    def _require_closed_quotes(self, row_lines: list[str], line_number: int) -> None:
        """Raise `csv.Error` for invalid quoting in `row_lines`, or `InputError` if they are several rows."""
        # Spaces after a closing quote are harmless, but strict mode rejects them.
        next(_create_reader([re.sub(r'" +', '"', line) for line in row_lines], self.delimiter, strict=True))
        # A stray quote at the end of a later cell makes the syntax valid, so the content is checked.
        first_line, *later_lines = row_lines
        before_quote, _, after_quote = first_line.rpartition('"')
        if not self._resembles_row(before_quote + after_quote):
            later_lines = later_lines[:-1]  # The last line holds the remaining cells of this row.
        for later_line_number, line in enumerate(later_lines, line_number + 1):
            if self._resembles_row(line):
                raise InputError(
                    f"line {line_number} has an unclosed quote, which makes the row on line "
                    f"{later_line_number} part of one cell; {self.quote_remedy}"
                )

    def _resembles_row(self, line: str) -> bool:
        """Return True if `line` has a name, and either a media file name or, outside prose, every column."""
        header, delimiter = self.header, self.delimiter
        # Prose has a space after each delimiter. It ends at the closing quote, if `line` has one.
        text = line.partition('"')[0].rstrip().removesuffix(delimiter)
        is_prose = not self.has_space_after_delimiter and (
            0 < text.count(delimiter) == text.count(f"{delimiter} ")
        )
        cells = next(_create_reader([text if is_prose else line], delimiter))
        if not (header.get_value(cells, Column.NAME) or header.get_value(cells, Column.LAST_NAME)):
            return False
        if header.get_value(cells, Column.PHOTO).lower().rstrip('"').endswith(_MEDIA_SUFFIXES):
            return True
        has_spaced_id = self.has_space_after_delimiter and " " in header.get_value(cells, Column.ID)
        is_row_remainder = delimiter not in text and len(cells) < len(header.labels)
        if is_prose or has_spaced_id or is_row_remainder:
            return False
        return len(cells) > max(map(max, header.indices_by_column.values()))
