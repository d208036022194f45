"""Exporting everything that is stored about one person, as a ZIP archive for that person."""

import tempfile
import time
import zipfile
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import IO

import msgspec

from facestream.application.person_details import load_person_details
from facestream.application.subject_access_page import ExportPage
from facestream.core.audit_context import set_audit_target
from facestream.core.errors import SetupError, describe_error
from facestream.core.files import write_unnamed_then_replace
from facestream.core.html import render_html
from facestream.settings.models import Settings
from facestream.storage.person_export import PersonRowReader, open_person_rows

_ARCHIVE_COMMENT = b"facestream person export 1"


def export_person(settings: Settings, person_id: str, output_path: Path) -> None:
    """Write the archive of `person_id` to `output_path`, which must be new or an earlier export."""
    if output_path.exists() and not _is_export(output_path):
        raise SetupError(f"{output_path} exists and is not an earlier export; specify another file")
    with write_unnamed_then_replace(output_path.absolute()) as file:
        _write_archive(settings, person_id, file)


def open_person_export(settings: Settings, person_id: str) -> IO[bytes]:
    """Return the archive of `person_id` in an unlinked file of the state directory. The caller closes it."""
    try:
        with ExitStack() as stack:
            file = stack.enter_context(tempfile.TemporaryFile(dir=settings.state))
            _write_archive(settings, person_id, file)
            file.seek(0)
            stack.pop_all()
    except OSError as error:
        raise SetupError(f"cannot write the export in {settings.state}: {describe_error(error)}") from None
    return file


def _is_export(path: Path) -> bool:
    with suppress(zipfile.BadZipFile):
        if path.is_file():
            with zipfile.ZipFile(path) as archive:
                return archive.comment == _ARCHIVE_COMMENT
    return False


def _write_archive(settings: Settings, person_id: str, file: IO[bytes]) -> None:
    """Raise `NotFoundError` if `person_id` is not enrolled."""
    with (
        open_person_rows(settings.state, person_id) as reader,
        zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive,
    ):
        person = load_person_details(reader.gallery, person_id)
        set_audit_target("person", person_id)
        archive.comment = _ARCHIVE_COMMENT
        row_counts = {key: _write_table(archive, reader, key) for key in reader.tables}
        with _open_member(archive, "index.html") as member:
            for fragment in ExportPage(settings, person, reader, row_counts).generate_fragments():
                member.write(render_html(fragment).encode())


def _write_table(archive: zipfile.ZipFile, reader: PersonRowReader, key: str) -> int:
    """Write the table `key` as JSON Lines, and its pictures as files. Return its row count."""
    row_count, has_images = 0, False
    with _open_member(archive, f"data/{key}.jsonl") as member:
        for row_count, row in enumerate(reader.iterate_rows(key), 1):
            if "jpeg" in row:
                has_images = True
                row["jpeg"] = _build_image_path(key, row_count)
            member.write(msgspec.json.encode(row) + b"\n")
    # A ZIP archive is written one member at a time.
    for row_number, row in enumerate(reader.iterate_rows(key) if has_images else (), 1):
        if "jpeg" in row:
            with _open_member(archive, _build_image_path(key, row_number)) as member:
                member.write(row["jpeg"])
    return row_count


def _build_image_path(key: str, row_number: int) -> str:
    return f"pictures/{key.partition('/')[2]}/{row_number}.jpg"


def _open_member(archive: zipfile.ZipFile, name: str) -> IO[bytes]:
    member = zipfile.ZipInfo(name, time.localtime()[:6])  # By default, a member is dated 1980.
    member.compress_type = zipfile.ZIP_STORED if name.endswith(".jpg") else zipfile.ZIP_DEFLATED
    return archive.open(member, "w")
