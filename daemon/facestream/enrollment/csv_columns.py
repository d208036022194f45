"""Matching the labels of a CSV header to the columns that enrollment reads."""

import re
from dataclasses import dataclass
from enum import StrEnum

from facestream.core.errors import InputError


class Column(StrEnum):
    ID = "id"
    NAME = "name"
    FIRST_NAME = "first name"
    LAST_NAME = "last name"
    PHOTO = "photo"
    CONSENT = "consent"
    OPT_OUT = "opt out"
    """The inverse of `CONSENT`: any value other than a negative answer is a refusal."""
    EXPIRES = "expires"
    GROUPS = "groups"
    DEPARTMENT = "department"
    """Like `GROUPS`, except that a comma is part of the name."""
    STATUS = "status"
    ACTIVE = "active"
    """Like `STATUS`, except that a negative answer also means inactive."""
    INACTIVE = "inactive"
    """Like `STATUS`, except that a positive answer also means inactive."""


STATUS_COLUMNS = (Column.STATUS, Column.ACTIVE, Column.INACTIVE)


_CONSENT_PREFIX = r"(?:has|gave|given|signed|gdpr|biometrics?|photo|fac(?:e|ial)(?:recognition)?)?"
_END_EVENT = r"(?:expiry|expiration|termination|term|leaving|leave|leaver|exit|separation|departure|end)"
# A label is matched in lower case, without punctuation and spaces.
_LABEL_PATTERNS = {
    Column.ID: (
        r"(?:employee|staff|person|personnel|badge)?id|(?:employee|staff|personnel|badge)(?:number|no)"
    ),
    Column.NAME: r"(?:full|display|employee|staff)?name",
    Column.FIRST_NAME: r"(?:first|given|fore)name",
    Column.LAST_NAME: r"(?:last|family|sur)name",
    Column.PHOTO: r"(?:photo|picture|image)s?(?:file|path|filename)?|file(?:name)?",
    Column.CONSENT: (
        rf"{_CONSENT_PREFIX}(?:consent(?:s|ed)?|opt(?:ed)?in)"
        r"(?:notes?|given|granted|obtained|received|provided|signed|status|flag|form(?:signed)?)?(?:yn|yesno)?"
    ),
    Column.OPT_OUT: (
        rf"{_CONSENT_PREFIX}(?:opt(?:ed)?out|consent(?:withdrawn|withdrawal|revoked|declined|refused))"
        r"(?:on|date|yn|yesno)?"
    ),
    Column.EXPIRES: (
        rf"(?:contract|employment|assignment|access|badge|consent)?(?:{_END_EVENT}date|(?:expires|ends)(?:on|at)?)"
        rf"|(?:contract|employment|assignment|access|badge|consent)(?:end|expiry)|date(?:of)?{_END_EVENT}"
        r"|expiry|expiration|valid(?:until|till|to|through|thru)|endof(?:contract|employment)|dateleft"
        r"|(?:terminated|left)(?:on|date)|last(?:working)?day(?:worked|ofwork|ofemployment)?"
    ),
    Column.GROUPS: r"(?:access|security)?groups?(?:names?|\d+)?",
    Column.DEPARTMENT: r"(?:department|dept)s?(?:name)?",
    Column.STATUS: r"(?:employee|employment|staff|worker|person|position|assignment|hr)?status",
    Column.ACTIVE: r"(?:is|currently)?(?:active|employed)(?:status|flag)?(?:yn|yesno)?",
    Column.INACTIVE: r"(?:is)?(?:inactive|terminated|leaver)(?:flag)?(?:yn|yesno)?",
}
_REPEATABLE_COLUMNS = frozenset(
    {Column.CONSENT, Column.OPT_OUT, Column.EXPIRES, Column.GROUPS, Column.DEPARTMENT, *STATUS_COLUMNS}
)
# As in `End Date (YYYY-MM-DD)`. Other remarks, as in `Consent (marketing)`, make it a different column.
_FORMAT_HINT_PATTERN = re.compile(r"(?i)\((?:[dmy ./-]{5,12}|true ?/ ?false|if any|if applicable|optional)\)")
# The null markers of spreadsheets and databases.
_NULL_PATTERN = re.compile(r"-?|n/a|#?N/A|null|NULL|\\N|0000-00-00(?: 00:00:00)?")


@dataclass(frozen=True)
class Header:
    labels: list[str]
    indices_by_column: dict[str, list[int]]
    """The indices of the matching labels, for each column that has any."""

    def has_surplus_cells(self, cells: list[str]) -> bool:
        """Return True if `cells` has a value beyond the last label."""
        return any(cell.strip() for cell in cells[len(self.labels) :])

    def require_unambiguous_columns(self) -> None:
        """Raise `InputError` if several labels match a column that holds one value per row."""
        for column, indices in self.indices_by_column.items():
            if len(indices) > 1 and column not in _REPEATABLE_COLUMNS:
                labels = ", ".join(self.labels[index] for index in indices)
                raise InputError(f"more than one column matches `{column}` ({labels}); keep only one")

    def get_values(self, cells: list[str], column: str) -> list[str]:
        """Return the stripped `cells` of `column`, without empty ones and null markers."""
        return [text for text in self.get_cells(cells, column) if not _NULL_PATTERN.fullmatch(text)]

    def get_cells(self, cells: list[str], column: str) -> list[str]:
        """Return the stripped `cells` of `column`."""
        return [
            cells[index].strip() for index in self.indices_by_column.get(column, ()) if index < len(cells)
        ]

    def get_value(self, cells: list[str], column: str) -> str:
        """Return the first value of `column` in `cells`, or "" if there is none."""
        return next(iter(self.get_values(cells, column)), "")

    def list_unused_labels(self, rows: list[list[str]]) -> list[str]:
        """Return the labels that match no column. A blank label with data in `rows` is numbered."""
        used_indices = {index for indices in self.indices_by_column.values() for index in indices}
        return [
            " ".join(label.split()) or f"column {index + 1}"
            for index, label in enumerate(self.labels)
            if index not in used_indices
            and (label.strip() or any(index < len(cells) and cells[index].strip() for cells in rows))
        ]


def parse_header(labels: list[str]) -> Header | None:
    """Return None unless there is a name, and a photo or an id. An id suffices to update a stored record."""
    indices_by_column: dict[str, list[int]] = {}
    for index, label in enumerate(labels):
        column = _match_label(label) or _match_label(_FORMAT_HINT_PATTERN.sub("", label))
        if column:
            indices_by_column.setdefault(column, []).append(index)
    columns = indices_by_column.keys()
    has_name = Column.NAME in columns or {Column.FIRST_NAME, Column.LAST_NAME} <= columns
    if has_name and (Column.PHOTO in columns or Column.ID in columns):
        return Header(labels, indices_by_column)
    return None


def compute_label_key(label: str) -> str:
    """Return `label` in lower case, without punctuation and spaces."""
    return re.sub(r"[\W_]+", "", label.casefold())


def _match_label(label: str) -> Column | None:
    key = compute_label_key(label)
    return next((column for column, pattern in _LABEL_PATTERNS.items() if re.fullmatch(pattern, key)), None)
