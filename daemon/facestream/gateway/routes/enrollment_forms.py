"""The form fields and the response type that the enrollment routes share."""

from typing import Annotated, Self

import msgspec
from fastapi import Depends, Form
from starlette.formparsers import MultiPartParser

from facestream.enrollment.dates import parse_expiry_date
from facestream.enrollment.request import API_REMEDIES, EnrollmentOptions, RejectedInput
from facestream.gateway.uploads import MAX_IMPORT_BYTES
from facestream.storage.groups import normalize_groups
from facestream.storage.text_normalization import MAX_NAME_LENGTH, MAX_NOTE_LENGTH

# Starlette spools any file above this size to the temporary directory, and uploads must not reach the disk.
MultiPartParser.spool_max_size = MAX_IMPORT_BYTES


class RejectedUpload(msgspec.Struct):
    source: str
    reason: str
    can_force: bool = False
    """Whether `force` overrides the refusal."""

    @classmethod
    def from_rejection(cls, rejection: RejectedInput) -> Self:
        return cls(*rejection, can_force=rejection.reason.endswith(API_REMEDIES.force))


async def _parse_options(
    consent: Annotated[str, Form(max_length=MAX_NOTE_LENGTH)] = "",
    expires: Annotated[str, Form(max_length=MAX_NAME_LENGTH)] = "",
    groups: Annotated[list[str] | None, Form(description="Groups to which the people are added.")] = None,
    force: Annotated[
        bool, Form(description="Accept a face that does not match the person's other photos.")
    ] = False,
) -> EnrollmentOptions:
    return EnrollmentOptions(
        consent.strip() or None,
        parse_expiry_date(expires) if expires else None,
        normalize_groups(groups or ()),
        is_forced=force,
        remedies=API_REMEDIES,
    )


OptionsDependency = Annotated[EnrollmentOptions, Depends(_parse_options)]
