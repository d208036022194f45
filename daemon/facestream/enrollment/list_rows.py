"""Building an enrollment request from one row of a list."""

import re
from contextlib import suppress
from dataclasses import replace
from datetime import date
from pathlib import Path

from facestream.core.errors import InputError
from facestream.enrollment.consent import is_consent_declined, is_negative_answer
from facestream.enrollment.csv_columns import STATUS_COLUMNS, Column, Header
from facestream.enrollment.csv_table import Row
from facestream.enrollment.dates import parse_expiry_date
from facestream.enrollment.employment_status import has_inactive_status
from facestream.enrollment.photo_paths import create_path_resolver
from facestream.enrollment.request import EnrollmentRequest, ListEntry
from facestream.media.discovery import find_media_files
from facestream.media.skipped_files import SkippedFiles
from facestream.storage.groups import normalize_groups
from facestream.storage.text_normalization import normalize_text

# Databases and spreadsheets export an empty date as 0001-01-01, 1753-01-01, 1899-12-30 or 1900-01-01.
MAX_PLACEHOLDER_YEAR = 1900

# Spreadsheets round a long numeric id and write it in this notation.
_SCIENTIFIC_NOTATION_PATTERN = re.compile(r"(?i)\d[.,]\d+e\+\d+")
# The result of a failed formula, such as `#REF!`, or of a column that is too narrow for its value.
_ERROR_PATTERN = re.compile(r"#[A-Z/0]+[!?]|#{3,}|Err:\d+")
# The result of a failed lookup. The value is unknown, so it clears nothing.
_UNKNOWN_VALUE = "#N/A"
_IDENTITY_COLUMNS = (Column.ID, Column.NAME, Column.FIRST_NAME, Column.LAST_NAME)
_GROUP_SEPARATOR_PATTERNS = {Column.DEPARTMENT: r"[;|\r\n]", Column.GROUPS: r"[,;|\r\n]"}


class RowReader:
    """Validates the `rows` of the list at `path`."""

    def __init__(self, path: Path, header: Header, rows: list[Row], skipped_files: SkippedFiles) -> None:
        self.path, self.header, self.skipped_files = path, header, skipped_files
        path_texts = (header.get_value(row.cells, Column.PHOTO) for row in rows)
        self._resolve_photo_path = create_path_resolver(path.parent, path_texts)

    def list_identity_cells(self, cells: list[str]) -> list[str]:
        """Return the id and name cells, or all `cells` if their count suggests that they are shifted."""
        if len(cells) != len(self.header.labels):
            return cells
        return [text for column in _IDENTITY_COLUMNS for text in self.header.get_values(cells, column)]

    def is_unidentifiable(self, cells: list[str]) -> bool:
        """Return True if `cells` describe a person, but contain neither a readable id nor a name."""
        texts = (text for column in _IDENTITY_COLUMNS for text in self.header.get_values(cells, column))
        return all(map(_ERROR_PATTERN.fullmatch, texts)) and any(
            any(self.header.get_cells(cells, column)) for column in (*_IDENTITY_COLUMNS, Column.PHOTO)
        )

    def build_request(self, cells: list[str], location: str) -> EnrollmentRequest:
        """Return the request for the row with `cells`. Raise `InputError` if the row is invalid."""
        columns = self.header.indices_by_column
        if self.header.has_surplus_cells(cells):
            raise InputError("the row has more cells than the header; quote cells that contain a delimiter")
        name = self._read_name(cells)
        consent_values = self.header.get_values(cells, Column.CONSENT)
        request = EnrollmentRequest(
            name,
            (),
            self._read_id(cells, name),
            "; ".join(dict.fromkeys(consent_values)) or None,
            csv_location=location,
            list_entry=ListEntry(self.path, None, has_blank_expiry=False),
            is_consent_declined=any(map(is_consent_declined, consent_values))
            or not all(map(is_negative_answer, self.header.get_values(cells, Column.OPT_OUT))),
            allows_rename_by_id=Column.PHOTO not in columns,
        )
        if has_inactive_status(self.header, cells):
            consent = request.consent if request.is_consent_declined else None
            request = replace(request, consent=consent, is_inactive=True, allows_rename_by_id=False)
            # Without an id, only an enrolled file identifies the person.
            with suppress(InputError):
                request = replace(request, paths=() if request.person_id else self._find_photos(cells))
            return request
        if request.is_consent_declined:
            # A refusal applies even if the row has no valid photo or date.
            with suppress(InputError):
                request = replace(request, paths=self._find_photos(cells))
            with suppress(InputError):
                request = replace(request, expiry_date=self._read_expiry_date(cells))
            return request
        # A row with an id needs no photo to update a stored record.
        if not request.person_id and not self.header.get_value(cells, Column.PHOTO):
            raise InputError(f"{name} has no photo")
        expiry_date = self._read_expiry_date(cells)
        try:
            for column in (Column.CONSENT, *STATUS_COLUMNS):
                self._require_valid_results(cells, column)
            has_blank_expiry = not expiry_date and self._has_known_value(cells, Column.EXPIRES)
            entry = ListEntry(self.path, self._read_groups(cells), has_blank_expiry)
            return replace(request, paths=self._find_photos(cells), expiry_date=expiry_date, list_entry=entry)
        except InputError:
            # A past date applies even if the rest of the row is invalid, as after a lookup of a leaver.
            ending_request = replace(request, consent=None, expiry_date=expiry_date)
            if ending_request.person_id and ending_request.is_ending:
                return ending_request
            raise

    def _require_valid_results(self, cells: list[str], column: Column) -> None:
        for text in filter(_ERROR_PATTERN.fullmatch, self.header.get_values(cells, column)):
            raise InputError(f"the `{column}` cell contains the spreadsheet error {text}")

    def _has_known_value(self, cells: list[str], *columns: Column) -> bool:
        """Return True if the list has one of `columns`, and no lookup in them has failed."""
        return not self.header.indices_by_column.keys().isdisjoint(columns) and not any(
            _UNKNOWN_VALUE in self.header.get_cells(cells, column) for column in columns
        )

    def _read_groups(self, cells: list[str]) -> tuple[str, ...] | None:
        if not self._has_known_value(cells, *_GROUP_SEPARATOR_PATTERNS):
            return None
        names = []
        for column, separator_pattern in _GROUP_SEPARATOR_PATTERNS.items():
            self._require_valid_results(cells, column)
            names += re.split(separator_pattern, ";".join(self.header.get_values(cells, column)))
        return normalize_groups(names)

    def _read_single_line(self, cells: list[str], column: Column) -> str:
        self._require_valid_results(cells, column)
        text = self.header.get_value(cells, column)
        if "\n" in text or "\r" in text:
            raise InputError(f"the `{column}` cell spans several lines; check it for an unclosed quote")
        return text

    def _read_name(self, cells: list[str]) -> str:
        full_name = self._read_single_line(cells, Column.NAME) or " ".join(
            self._read_single_line(cells, column) for column in (Column.FIRST_NAME, Column.LAST_NAME)
        )
        if not full_name.strip():
            raise InputError("the row has no name")
        return normalize_text(full_name, "name")

    def _read_id(self, cells: list[str], name: str) -> str | None:
        if Column.ID not in self.header.indices_by_column:
            return None
        if not (person_id := self._read_single_line(cells, Column.ID)):
            raise InputError(f"{name} has no id")
        if _SCIENTIFIC_NOTATION_PATTERN.fullmatch(person_id):
            raise InputError(f"a spreadsheet has rounded the id to {person_id}; export that column as text")
        return normalize_text(person_id, "id")

    def _find_photos(self, cells: list[str]) -> tuple[Path, ...]:
        if not (path_text := self._read_single_line(cells, Column.PHOTO)):
            return ()
        return tuple(find_media_files(self._resolve_photo_path(path_text), self.skipped_files))

    def _read_expiry_date(self, cells: list[str]) -> date | None:
        """Return the earliest date in the expiry columns, or None if they are empty."""
        texts = self.header.get_values(cells, Column.EXPIRES)
        expiry_date = min(
            (parse_expiry_date(text, allow_ambiguous_past=True) for text in texts), default=None
        )
        if expiry_date and expiry_date.year <= MAX_PLACEHOLDER_YEAR:
            raise InputError(
                f"the expiry date {expiry_date} is a placeholder for an empty date; "
                "clear the cell, or write the actual date"
            )
        return expiry_date
