"""Schemathesis hooks. They fix each address that the service connects to, and bound each request's time."""

import os

import schemathesis

from facestream.settings.stored_camera import LOCAL_SETTING_NAMES, StoredCamera

# The HOST:PORT of the test's own servers.
CAMERA_ADDRESS, ONVIF_ADDRESS = os.environ["FUZZING_CAMERA_ADDRESS"], os.environ["FUZZING_ONVIF_ADDRESS"]


@schemathesis.hook
def before_load_schema(context, raw_schema):
    """The published body of a camera is any object, which would never pass validation."""
    schema = StoredCamera.model_json_schema(ref_template="#/components/schemas/Fuzzed{model}")
    raw_schema["components"]["schemas"] |= {
        f"Fuzzed{name}": definition for name, definition in schema.pop("$defs", {}).items()
    }
    for name in LOCAL_SETTING_NAMES:
        del schema["properties"][name]
    operation = raw_schema["paths"]["/api/camera-settings/{camera}"]["put"]
    operation["requestBody"]["content"]["application/json"]["schema"] = schema


@schemathesis.hook
def before_call(context, case, kwargs):
    body = case.body if isinstance(case.body, dict) else {}
    match case.operation.label:
        case "PUT /api/camera-settings/{camera}":
            _replace_sources(body)
            case.path_parameters, case.query = {"camera": case.id}, {}
        case "POST /api/cameras/{camera}/test" if isinstance(body.get("settings"), dict):
            _replace_sources(body["settings"])
        case "POST /api/onvif/streams":
            body["address"] = ONVIF_ADDRESS
        case "POST /api/onvif/discovery" if isinstance(body.get("timeout_s"), int | float):
            body["timeout_s"] = min(body["timeout_s"], 1)
        case "GET /api/events":
            # The client disconnects after the first event, and a resumed stream might send none.
            case.query = (case.query or {}) | {"stats": "true"}


def _replace_sources(camera):
    camera["source"] = f"http://{CAMERA_ADDRESS}/main"
    if camera.get("substream") is not None:
        camera["substream"] = f"http://{CAMERA_ADDRESS}/sub"
