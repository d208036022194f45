"""Parameter types that several routes share. An `alias` is the name that HTTP clients use."""

from typing import Annotated

from fastapi import Depends, Query, Request
from pydantic import Field

from facestream.application.access import Principal
from facestream.gateway.context import GatewayContext
from facestream.gateway.permissions import get_request_access
from facestream.storage.text_normalization import MAX_NAME_LENGTH

# JavaScript numbers represent every integer up to this one exactly.
MAX_INTEGER = 2**53
MAX_QUERY_TEXT_LENGTH = 200
# Above the limit of the password rules, whose message is clearer.
MAX_SECRET_LENGTH = 1024


async def _get_context(request: Request) -> GatewayContext:
    return request.app.state.context


async def _get_principal(request: Request) -> Principal:
    principal = get_request_access(request.scope).principal
    assert principal, "a public route has no principal"
    return principal


ContextDependency = Annotated[GatewayContext, Depends(_get_context)]
PrincipalDependency = Annotated[Principal, Depends(_get_principal)]
AfterSeqQuery = Annotated[int | None, Query(alias="after", ge=0, le=MAX_INTEGER)]
TextQuery = Annotated[str | None, Query(max_length=MAX_QUERY_TEXT_LENGTH)]
Secret = Annotated[str, Field(max_length=MAX_SECRET_LENGTH)]
NameOrId = Annotated[str, Field(min_length=1, max_length=MAX_NAME_LENGTH)]
