"""The parts of /openapi.json that FastAPI cannot generate: msgspec schemas and published names."""

from collections.abc import Callable
from typing import Any

import msgspec
from fastapi import Response

from facestream.application.access import Permission
from facestream.gateway.permissions import DeclaredRoute

# Generated clients depend on the published schema names and operation ids, so these must not change.
# A class or route function that is not listed is published under its Python name.
PUBLISHED_SCHEMA_NAMES = {
    "CorrectionRequest": "Correction",
    "EnrollmentResponse": "Enrolment",
    "ErrorResponse": "Problem",
    "EventsResponse": "Events",
    "HealthResponse": "Health",
    "MergeRequest": "Merger",
    "OutputStatus": "Delivery",
    "PeopleResponse": "People",
    "PersonUpdateRequest": "Amendment",
    "RejectedUpload": "Refused",
    "SessionResponse": "Session",
    "StatsSample": "Sample",
}
PUBLISHED_OPERATION_IDS = {
    "check_liveness": "health",
    "check_readiness": "readiness",
    "correct_identification": "correct",
    "enroll_person": "enrol",
    "get_metrics": "metrics",
    "identify_photo": "identify",
    "stream_events": "follow_events",
    "update_person": "amend_person",
}

_REFERENCE_PREFIX = "#/components/schemas/"
_REFERENCE_TEMPLATE = _REFERENCE_PREFIX + "{name}"
_response_types: list[Any] = []


def get_operation_id(function_name: str) -> str:
    return PUBLISHED_OPERATION_IDS.get(function_name, function_name)


def describe_json_response(response_type: Any, description: str = "OK") -> dict[str, Any]:
    """Return the OpenAPI response object for the msgspec type `response_type`, and register its schemas."""
    _response_types.append(response_type)
    (schema,), _ = msgspec.json.schema_components([response_type], ref_template=_REFERENCE_TEMPLATE)
    return {"description": description, "content": {"application/json": {"schema": schema}}}


def declare_response(response_type: Any) -> dict[str, Any]:
    """Return the route options that document `response_type`: a msgspec type, or a media type string."""
    if isinstance(response_type, str):
        response: dict[str, Any] = {"content": {response_type: {}}}
    else:
        response = describe_json_response(response_type)
    return {"response_class": Response, "responses": {200: response}}


def build_openapi_document(
    generate_base_document: Callable[[], dict[str, Any]], routes: list[DeclaredRoute]
) -> dict[str, Any]:
    """Return FastAPI's document with the registered msgspec schemas added, under their published names."""
    document = generate_base_document()
    _add_permissions(document["paths"], routes)
    _, response_schemas = msgspec.json.schema_components(_response_types, ref_template=_REFERENCE_TEMPLATE)
    published_schemas = {}
    for class_name, schema in (document["components"]["schemas"] | response_schemas).items():
        published_name = PUBLISHED_SCHEMA_NAMES.get(class_name, class_name)
        published_schemas[published_name] = schema | {"title": published_name}
    components = document["components"] | {"schemas": published_schemas}
    return _rename_references(document | {"components": components})


def _add_permissions(paths: dict[str, Any], routes: list[DeclaredRoute]) -> None:
    for context, permission in routes:
        for method, operation in paths.get(str(context.path_format), {}).items():
            if method.upper() in (context.methods or ()):
                operation["x-permission"] = permission
                if permission is Permission.PUBLIC:
                    operation.pop("security", None)


def _rename_references(node: Any) -> Any:
    """Return a copy of the JSON value `node` in which each schema reference uses the published name."""
    if isinstance(node, dict):
        return {key: _rename_references(value) for key, value in node.items()}
    if isinstance(node, list):
        return [_rename_references(item) for item in node]
    if isinstance(node, str) and node.startswith(_REFERENCE_PREFIX):
        class_name = node.removeprefix(_REFERENCE_PREFIX)
        return _REFERENCE_PREFIX + PUBLISHED_SCHEMA_NAMES.get(class_name, class_name)
    return node
