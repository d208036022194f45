"""The page of a person's export: one HTML file with its pictures embedded, and no scripts or requests."""

import base64
import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from string.templatelib import Template

from facestream.events import parse_timestamp
from facestream.settings.models import Settings
from facestream.storage.person_export import PersonRowReader, Row
from facestream.storage.person_tables import Erasure
from facestream.storage.records import PersonDetails

_CONTENT_SECURITY_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_STYLE = Template("""
body { font: 1rem/1.5 system-ui, sans-serif; max-width: 60rem; margin: 2rem auto; padding: 0 1rem; }
table { border-collapse: collapse; width: 100%; }
th, td { text-align: start; vertical-align: top; padding: .3rem .6rem; border-bottom: 1px solid #8886; }
h1, td { overflow-wrap: anywhere; unicode-bidi: plaintext; }
figure { display: inline-block; margin: 0 1rem 1rem 0; }
:root { color-scheme: light dark; }
""")
_EVENT_LABELS = {
    "appeared": "Came into view",
    "identified": "Compared with the gallery",
    "left": "Left the view",
}


@dataclass(frozen=True)
class ExportPage:
    settings: Settings
    person: PersonDetails
    reader: PersonRowReader
    row_counts: dict[str, int]
    """By the keys of `reader.tables`."""

    def generate_fragments(self) -> Iterator[Template]:
        yield t"""<!doctype html><html lang="en"><meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{_CONTENT_SECURITY_POLICY}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Data about {self.person.name}</title><style>{_STYLE}</style>
<h1>Data about {self.person.name}</h1>
<p>This is what a face recognition service stored about you on {self._format_time(time.time())}.
It compares faces on camera with your portraits. A match can be wrong. Ask whoever gave you this file why
your data is used, who receives it, and how to have it corrected or erased.</p>
"""
        yield from _generate_table("Your record", ("Item", "Value"), self._list_record_rows())
        yield from self._generate_figures("Your portraits", "gallery/photos")
        event_headings = ("Time", "Camera", "Visit", "Event", "Result")
        yield from _generate_table("Your visits", event_headings, self._generate_event_rows())
        yield from self._generate_figures("Pictures of your visits", "history/snapshots")
        yield from self._generate_columns(
            "Alerts", "history/alerts", time="Time", camera="Camera", track="Visit", rule="Rule"
        )
        yield from self._generate_columns(
            "Rules that refer to you", "site/rules", name="Rule", you_are="You are"
        )
        yield from self._generate_columns(
            "Changes to your record", "gallery/changes", time="Time", action="Change", person="Id"
        )
        yield from self._generate_columns(
            "Access to your data",
            "audit/records",
            time="Time",
            action="Action",
            outcome="Outcome",
            count="Times",
        )
        yield from _generate_table(
            "Files in this archive", ("File", "Content", "Rows", "Erased with you"), self._list_file_rows()
        )
        yield t"""<p>Each file has one JSON object on each line, with binary values in Base64.
Other people's data is left out. If a visit may have been someone else's, only its events with your name are
here, and no picture.</p>
</html>
"""

    def _list_record_rows(self) -> list[tuple[str, object]]:
        person, settings = self.person, self.settings
        return [
            ("Name", person.name),
            ("Id", person.id),
            ("Recognized by the cameras", "yes" if person.is_recognizable else "no"),
            ("Consent", "declined" if person.is_consent_declined else "not declined"),
            ("Consent note", person.consent or "none"),
            ("Last day", person.expires or "none"),
            ("Groups", ", ".join(person.groups) or "none"),
            ("Lists", ", ".join(person.list_names) or "none"),
            ("Left your list", self._format_time(person.left_time) if person.left_time else "no"),
            ("Your record and portraits are kept", "until they are erased"),
            ("Visits and alerts are kept", f"{settings.retention_days:g} days"),
            ("Pictures of visits are kept", f"up to {settings.snapshots.retention_days:g} days"),
            ("Audit records are kept", f"{settings.audit_retention_days:g} days"),
        ]

    def _generate_event_rows(self) -> Iterator[tuple[object, ...]]:
        corrected_track_ids = {row["track"] for row in self.reader.iterate_rows("history/corrections")}
        for row in self.reader.iterate_rows("history/events"):
            result = "not recognized" if row["status"] else ""
            if row["person"]:
                is_corrected = row["track"] in corrected_track_ids
                result = "recognized as you, later marked as wrong" if is_corrected else "recognized as you"
            event_label = _EVENT_LABELS.get(row["type"], row["type"])
            yield self._format_time(row["time"]), row["camera"], row["track"], event_label, result

    def _list_file_rows(self) -> list[tuple[object, ...]]:
        return [
            (
                f"data/{key}.jsonl",
                table.description,
                self.row_counts[key],
                "no" if table.erasure is Erasure.RETAIN else "yes",
            )
            for key, table in self.reader.tables.items()
        ]

    def _generate_columns(self, title: str, key: str, **headings_by_column: str) -> Iterator[Template]:
        def format_row(row: Row) -> list[object]:
            return [
                self._format_time(row[column]) if column == "time" else row[column] or ""
                for column in headings_by_column
            ]

        rows = map(format_row, self.reader.iterate_rows(key))
        return _generate_table(title, list(headings_by_column.values()), rows)

    def _generate_figures(self, title: str, key: str) -> Iterator[Template]:
        yield t"<h2>{title}</h2>\n"
        if not self.row_counts[key]:
            yield t"<p>None.</p>\n"
        for row_number, row in enumerate(self.reader.iterate_rows(key), 1):
            if "jpeg" in row:
                caption = self._format_time(row["time"]) if "time" in row else f"Portrait {row_number}"
                source = f"data:image/jpeg;base64,{base64.b64encode(row['jpeg']).decode()}"
                image = t'<img src="{source}" alt="A face">'
                yield t"<figure>{image}<figcaption>{caption}</figcaption></figure>\n"

    def _format_time(self, value: str | float) -> str:
        """Format a timestamp or a Unix time in the site's time zone."""
        time_s = parse_timestamp(value) if isinstance(value, str) else value
        return f"{datetime.fromtimestamp(time_s).astimezone(self.settings.zone_info):%Y-%m-%d %H:%M:%S %Z}"


def _generate_table(
    title: str, headings: Sequence[str], rows: Iterable[Sequence[object]]
) -> Iterator[Template]:
    yield t"<h2>{title}</h2>\n"
    has_rows = False
    for row in rows:
        if not has_rows:
            has_rows = True
            yield t"<table><tr>{sum((t'<th>{heading}</th>' for heading in headings), t'')}</tr>\n"
        yield t"<tr>{sum((t'<td>{cell}</td>' for cell in row), t'')}</tr>\n"
    yield t"</table>\n" if has_rows else t"<p>None.</p>\n"
