"""Routes that export a person's data."""

import os
from collections.abc import Iterator
from typing import IO

from fastapi import APIRouter, Response
from fastapi.responses import StreamingResponse

from facestream.application.access import Permission
from facestream.application.subject_access import open_person_export
from facestream.gateway.openapi import declare_response
from facestream.gateway.permissions import require
from facestream.gateway.routes.parameters import ContextDependency
from facestream.gateway.routes.people import PersonIdPath

_CHUNK_BYTES = 1 << 18

router = APIRouter()


# A person id may contain a slash, so no path below /people is free.
@router.get("/person-exports/{person:path}", **declare_response("application/zip"))
@require(Permission.EXPORT_PERSON)
def export_person(context: ContextDependency, person_id: PersonIdPath) -> Response:
    """Return all that is stored about a person: a page for them to read, their pictures, and JSON Lines."""
    file = open_person_export(context.settings, person_id)
    headers = {
        "Content-Disposition": 'attachment; filename="facestream-person.zip"',
        "Content-Length": str(os.fstat(file.fileno()).st_size),
    }
    return StreamingResponse(_read_chunks(file), media_type="application/zip", headers=headers)


def _read_chunks(file: IO[bytes]) -> Iterator[bytes]:
    with file:
        while chunk := file.read(_CHUNK_BYTES):
            yield chunk
