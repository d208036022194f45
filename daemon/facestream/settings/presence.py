"""The settings from which the presence report derives who is on the site."""

import itertools
import re
from typing import Annotated, Literal, Self, get_args

from pydantic import AfterValidator, model_validator

from facestream.settings.secrets import SettingsModel
from facestream.settings.types import STRING_TO_LIST_VALIDATOR, CameraName

PresenceRole = Literal["entry", "exit", "line"]
"""Each visit to the camera is an entry, or an exit, or whichever its crossing of the camera's line shows."""


def _normalize_time_of_day(text: str) -> str:
    if not re.fullmatch(r"([01]?[0-9]|2[0-3]):[0-5][0-9]", text):
        raise ValueError("is not a time of day (allowed: 00:00 to 23:59)")
    return text.zfill(len("HH:MM"))


class Presence(SettingsModel):
    entry: Annotated[tuple[CameraName, ...], STRING_TO_LIST_VALIDATOR] = ()
    exit: Annotated[tuple[CameraName, ...], STRING_TO_LIST_VALIDATOR] = ()
    line: Annotated[tuple[CameraName, ...], STRING_TO_LIST_VALIDATOR] = ()
    reset: Annotated[str, AfterValidator(_normalize_time_of_day)] = "04:00"
    """In the site's time zone. The default is later than midnight, when people may still be on the site."""

    @model_validator(mode="after")
    def _reject_shared_camera(self) -> Self:
        for first, second in itertools.combinations(get_args(PresenceRole), 2):
            if shared_names := sorted(set(getattr(self, first)) & set(getattr(self, second))):
                raise ValueError(f"has the camera {shared_names[0]} in both {first} and {second}")
        return self

    @property
    def roles_by_camera(self) -> dict[str, PresenceRole]:
        return {name: role for role in get_args(PresenceRole) for name in getattr(self, role)}
