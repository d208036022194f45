"""Routes that list and edit rules."""

from typing import Annotated, Any

import msgspec
from fastapi import APIRouter, Body, Path, Query, Response

from facestream.application import rules
from facestream.application.access import Permission
from facestream.application.rules import RuleDetails
from facestream.gateway.context import GatewayContext
from facestream.gateway.openapi import declare_response
from facestream.gateway.permissions import require
from facestream.gateway.routes.parameters import MAX_INTEGER, ContextDependency
from facestream.gateway.routes.responses import MsgspecResponse
from facestream.settings.rules import OutputKind

router = APIRouter(tags=["rules"])

RuleNamePath = Annotated[str, Path(alias="rule")]
RevisionQuery = Annotated[int | None, Query(alias="revision", ge=0, le=MAX_INTEGER)]


class RulesResponse(msgspec.Struct):
    rules: list[RuleDetails]
    output_kinds: dict[str, OutputKind] = msgspec.field(name="outputs")
    """The outputs that a rule may name."""
    camera_names: list[str] = msgspec.field(name="cameras")
    """The cameras that a rule may name."""


@router.get("/rules", **declare_response(RulesResponse))
@require(Permission.VIEW_STATUS)
def list_rules(context: ContextDependency) -> Response:
    settings = context.settings
    return MsgspecResponse(
        RulesResponse(rules.list_rules(settings), settings.output_kinds, rules.list_camera_names(settings))
    )


@router.put("/rules/{rule}", **declare_response(RuleDetails))
@require(Permission.MANAGE_RULES)
def save_rule(
    context: ContextDependency,
    name: RuleNamePath,
    values: Annotated[dict[str, Any], Body()],
    expected_revision: RevisionQuery = None,
) -> Response:
    """Create or replace a rule. The body has the keys and notations of a rule in the YAML file.

    Status 409 means that the rule is read-only, or that `revision` is not its current one (0 if it is new).
    """
    details = rules.save_rule(context.settings, name, values, expected_revision)
    _announce_change(context, name)
    return MsgspecResponse(details)


@router.delete("/rules/{rule}", status_code=204)
@require(Permission.MANAGE_RULES)
def delete_rule(
    context: ContextDependency, name: RuleNamePath, expected_revision: RevisionQuery = None
) -> None:
    """Delete a rule. Its stored alerts remain."""
    rules.delete_rule(context.settings, name, expected_revision)
    _announce_change(context, name)


def _announce_change(context: GatewayContext, rule_name: str) -> None:
    context.refresh_outputs()
    context.broadcast_hint("rules", {"rule": rule_name})
