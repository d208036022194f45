"""Response classes. JSON bodies are msgspec types, as events are."""

from typing import Any

import msgspec
from fastapi import Response

from facestream import events


class ErrorResponse(msgspec.Struct):
    detail: str


class MsgspecResponse(Response):
    media_type = "application/json"

    def render(self, content: Any) -> bytes:
        return events.encode(content)


class JpegResponse(Response):
    media_type = "image/jpeg"
