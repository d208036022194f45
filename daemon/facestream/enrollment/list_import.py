"""Reading a list of people, from a CSV file or a workbook, into enrollment requests."""

import itertools
from dataclasses import dataclass, field, replace
from pathlib import Path

from facestream.core.errors import InputError
from facestream.enrollment.csv_columns import Header
from facestream.enrollment.csv_table import ENROLLMENT_FORMAT, Row, read_table
from facestream.enrollment.employment_status import describe_unknown_statuses
from facestream.enrollment.list_rows import RowReader
from facestream.enrollment.request import EnrollmentOptions, EnrollmentRequest, InputNotice, RejectedInput
from facestream.media.skipped_files import SkippedFiles
from facestream.storage.groups import normalize_groups
from facestream.storage.text_normalization import compute_id_key, compute_name_key
lazy from facestream.enrollment.xlsx_table import read_worksheet

# The formats other than .xlsx and .xlsm are listed so that they get the message to convert them.
_WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".xlsb", ".ods", ".numbers")
_LIST_SUFFIXES = (".csv", ".tsv", ".txt", *_WORKBOOK_SUFFIXES)


@dataclass
class PersonList:
    path: Path
    requests: list[EnrollmentRequest] = field(default_factory=list)
    rejections: list[RejectedInput] = field(default_factory=list)
    notices: list[InputNotice] = field(default_factory=list)
    rejected_rows: list[list[str]] = field(default_factory=list)
    """The cells of each invalid row that may hold its id or name."""
    damage_description: str | None = None
    """Why a person who is absent from the rows may nevertheless belong on the list."""


def is_list_file(path: Path) -> bool:
    return path.suffix.lower() in _LIST_SUFFIXES


def read_person_list(path: Path, options: EnrollmentOptions, skipped_files: SkippedFiles) -> PersonList:
    """Return one request per person, and a rejection per invalid row. Raise `InputError` for an invalid file.

    Rows with the same name and equivalent ids, or no id, are merged into one request. The files that are
    skipped in a photo directory are added to `skipped_files`.
    """
    if path.suffix.lower() in _WORKBOOK_SUFFIXES:
        _, header, rows, messages = read_worksheet(path, options)
        row_noun = "row"
    else:
        (header, rows), messages, row_noun = read_table(path, ENROLLMENT_FORMAT), [], "line"
    header.require_unambiguous_columns()
    if unused_labels := header.list_unused_labels([row.cells for row in rows]):
        messages.append(f"unused columns: {', '.join(unused_labels)}")
    if status_message := describe_unknown_statuses(header, rows):
        messages.append(status_message)
    person_list = PersonList(path, notices=[InputNotice(str(path), message) for message in messages])
    if _is_last_row_truncated(header, rows):
        person_list.damage_description = f"the file ends in the middle of line {rows[-1].line_number}"

    reader = RowReader(path, header, rows, skipped_files)
    requests_by_person: dict[tuple[str, str], list[EnrollmentRequest]] = {}
    names_by_id: dict[str, str] = {}
    for row in rows:
        location = f"{path} {row_noun} {row.line_number}"
        try:
            request = reader.build_request(row.cells, location)
            name_key, id_key = compute_name_key(request.name), compute_id_key(request.person_id or "")
            if request.person_id and not request.is_inactive:
                first_name = names_by_id.setdefault(request.person_id, request.name)
                if compute_name_key(first_name) != name_key:
                    raise InputError(
                        f"the id {request.person_id} is assigned to both {first_name} and {request.name}"
                    )
            requests_by_person.setdefault((id_key, name_key), []).append(request)
        except InputError as error:
            person_list.rejections.append(RejectedInput(location, str(error)))
            person_list.rejected_rows.append(reader.list_identity_cells(row.cells))
            if reader.is_unidentifiable(row.cells):
                person_list.damage_description = f"{row_noun} {row.line_number} has no readable id or name"
    for requests in requests_by_person.values():
        try:
            person_list.requests.append(_merge_requests(requests))
        except InputError as error:
            person_list.rejections.append(RejectedInput(requests[0].csv_location, str(error)))
            person_list.rejected_rows.append([requests[0].person_id or "", requests[0].name])
    return person_list


def _is_last_row_truncated(header: Header, rows: list[Row]) -> bool:
    """Return True if only the last of `rows` has fewer cells than `header`."""
    short_rows = [row for row in rows if len(row.cells) < len(header.labels)]
    return bool(short_rows) and short_rows == rows[-1:]


def _merge_requests(requests: list[EnrollmentRequest]) -> EnrollmentRequest:
    """Combine one person's rows: all paths and groups, the first consent note and the earliest expiry date.

    A refusal in any row applies to the person, and the request has that row's location and note. An
    inactive row beside an active one is an earlier employment, and is ignored.
    """
    requests = [request for request in requests if not request.is_inactive] or requests
    requests_by_priority = sorted(requests, key=lambda request: not request.is_consent_declined)
    entries = [request.list_entry for request in requests if request.list_entry]
    known_groups = [entry.groups for entry in entries if entry.groups is not None]
    groups = normalize_groups(itertools.chain.from_iterable(known_groups))
    entry = entries[0]._replace(
        groups=groups if len(known_groups) == len(entries) else None,
        has_blank_expiry=all(entry.has_blank_expiry for entry in entries),
    )
    return replace(
        requests_by_priority[0],
        list_entry=entry,
        name=requests[0].name,
        person_id=requests[0].person_id,
        paths=tuple(path for request in requests for path in request.paths),
        consent=next((request.consent for request in requests_by_priority if request.consent), None),
        expiry_date=min((request.expiry_date for request in requests if request.expiry_date), default=None),
    )
