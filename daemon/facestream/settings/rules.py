"""The settings of a rule and of snapshots. docs/rules.md describes them."""

from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, ByteSize, Field, StringConstraints, model_validator

from facestream.events import AlertStatus
from facestream.settings.durations import SECONDS_PER_DAY, convert_duration_setting
from facestream.settings.schedule import convert_schedule_setting, parse_schedule
from facestream.settings.secrets import SettingsModel
from facestream.settings.types import LOWERCASE_VALIDATOR, STRING_TO_LIST_VALIDATOR, CameraName, WebhookName

MAX_RULE_COUNT = 1000
MAX_COOLDOWN_S = 30 * SECONDS_PER_DAY
MQTT_OUTPUT_NAME = "mqtt"

type OutputKind = Literal["relay", "mqtt", "notification"]
"""Every kind except `notification` acts on an alert."""


def _validate_schedule(entries: tuple[str, ...]) -> tuple[str, ...]:
    parse_schedule(entries)
    return entries


_DURATION_VALIDATOR = BeforeValidator(convert_duration_setting, json_schema_input_type=float | str)
_Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=200)]
_TextList = Annotated[tuple[_Text, ...], Field(max_length=1000), STRING_TO_LIST_VALIDATOR]
_CameraList = Annotated[tuple[CameraName, ...], STRING_TO_LIST_VALIDATOR]
_Schedule = Annotated[
    tuple[_Text, ...],
    Field(max_length=50),
    AfterValidator(_validate_schedule),
    BeforeValidator(convert_schedule_setting, json_schema_input_type=str | list[str] | dict[str, Any]),
]


class Rule(SettingsModel):
    """A visit matches if it satisfies every condition that is set. Durations are in seconds."""

    groups: _TextList = ()
    people: _TextList = ()
    exclude_groups: _TextList = ()
    exclude_people: _TextList = ()
    status: Annotated[tuple[Annotated[AlertStatus, LOWERCASE_VALIDATOR], ...], STRING_TO_LIST_VALIDATOR] = (
        "known",
    )
    cameras: _CameraList = ()
    schedule: _Schedule = ()
    cooldown: Annotated[float, Field(ge=0, le=MAX_COOLDOWN_S), _DURATION_VALIDATOR] = 0
    max_age: Annotated[float, Field(ge=0.1, le=SECONDS_PER_DAY), _DURATION_VALIDATOR] = 3
    unknown_after: Annotated[float, Field(ge=0, le=3600), _DURATION_VALIDATOR] = 10
    outputs: Annotated[tuple[WebhookName, ...], STRING_TO_LIST_VALIDATOR] = ()
    liveness: Annotated[Literal["auto", "live", "any"], LOWERCASE_VALIDATOR] = "auto"
    picture: bool = False
    snapshot: bool = False
    enabled: bool = True

    @model_validator(mode="after")
    def _validate_status(self) -> Self:
        if not self.status:
            raise ValueError("has an empty status (allowed: known, unknown, spoof)")
        if "known" not in self.status and (self.groups or self.exclude_groups or self.person_references):
            raise ValueError("has groups or people, which apply only to the status known")
        return self

    @property
    def person_references(self) -> tuple[str, ...]:
        """The names and ids in `people` and `exclude_people`."""
        return self.people + self.exclude_people

    @property
    def needs_snapshot(self) -> bool:
        """An alert's picture is stored too, because its delivery may be retried after a restart."""
        return self.snapshot or self.picture


class Snapshots(SettingsModel):
    """The storage of each visit's best face picture. A rule can also request it."""

    cameras: _CameraList = ()
    strangers: bool = False
    retention_days: Annotated[float, Field(ge=0.01, le=36500)] = 7
    max_size: Annotated[ByteSize, Field(ge=100_000)] = ByteSize(200_000_000)
