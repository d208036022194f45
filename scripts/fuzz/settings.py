"""Fuzz targets for the configuration file, the rules and cameras of the API, and request templates."""

import json
import re
from contextlib import suppress
from urllib.parse import urlsplit

import msgspec

from facestream.application import cameras, rules
from facestream.core.errors import InputError, SetupError
from facestream.events import Alert, Person
from facestream.gateway.outputs.request_template import JSON_CONTENT_TYPE, RequestTemplate
from facestream.pipeline.line_crossing import CrossingLine, compute_line_position
from facestream.service.hub.validation import _is_valid_line
from facestream.service.transport import endpoints
from facestream.settings.cameras import AnalysisSettings
from facestream.settings.models import Settings
from facestream.settings.validation import validate_settings
from facestream.settings_file import load_settings
from facestream.storage.gallery import Gallery
from facestream.storage.records import PersonRecord
from facestream.vision.detection.region_mask import rasterize_regions
from scripts.fuzz.mutation import mutate_values
from scripts.fuzz.target import TEMPORARY_DIRECTORY, FuzzTarget
from tests.support.system import PROJECT_ROOT

SITE_SETTINGS = Settings(
    state=TEMPORARY_DIRECTORY / "site",
    cameras={"door": "rtsp://camera.invalid/main"},
    webhooks={"relay": {"url": "http://relay.invalid/"}},
)
FRAME_SIZE_WH = (640, 360)
REGIONS_SEED = {
    "watch": [[0.1, 0.1, 0.9, 0.9], [[0.1, 0.1], [0.8, 0.2], [0.5, 0.5], [0.7, 0.9], [0.2, 0.8]]],
    "ignore": [[[0.0, 0.0], [0.2, 0.0], [0.0, 0.2]]],
    "line": {"start": [0.3, 0.9], "end": [1.0, 0.9], "inward": "down", "anchor": "feet"},
}
CAMERA_SEED = {
    "source": "rtsps://admin:pass%40word@camera.invalid:322/live?token={password}",
    "substream": "rtsp://[2001:db8::1]/sub",
    "username": "admin",
    "password": "pass@word",
    "ca_certificate": "",
    "certificate_name": "camera",
    "aspect_ratio": "16:9",
    "rotate": 90,
    "fps": 6.0,
    "min_face": 40,
    "decoder": "cpu",
    "presence": "entry",
}
RULE_SEED = {
    "people": ["Ada"],
    "groups": "Lab",
    "exclude_people": ["ben"],
    "status": ["known", "spoof"],
    "cameras": ["door"],
    "schedule": ["Mon-Fri 8am-6pm", {"Sat": ["9-12", "22:00-06:00"]}],
    "cooldown": "1h30m",
    "max_age": 3.0,
    "outputs": "relay",
    "liveness": "auto",
    "snapshot": True,
}
TEMPLATE_SEED = {
    "webhook": {
        "url": "http://relay.invalid:8080/open/${name}?door=${camera}",
        "method": "put",
        "headers": {"X-Name": "${name}; ${groups}", "Content-Type": JSON_CONTENT_TYPE},
        "body": '{"text": "${name} at ${camera}", "id": ["${person_id}"]}',
    },
    "person": {"id": "7", "name": 'Zoe "Z" Ng', "groups": ["Lab"]},
}


def fuzz_settings(data):
    config_path = TEMPORARY_DIRECTORY / "site.yaml"
    config_path.write_bytes(data)
    settings = load_settings(config_path, {})
    assert Settings.model_validate_json(settings.model_dump_json()) == settings
    endpoints.is_non_loopback(endpoints.get_connect_endpoint(settings, "hub"))
    for camera in settings.cameras.values():
        if not camera.password_file:  # Fuzzed input must not select a file to read.
            with suppress(LookupError):
                camera.reveal_address()
    return True


def fuzz_rule(values):
    """An accepted rule must be listed, and must be accepted again as the API returns it."""
    details = rules.save_rule(SITE_SETTINGS, "rule", values)
    msgspec.json.encode(details)
    return _run_accepted_input(rules.save_rule, SITE_SETTINGS, "rule", details.settings)


def fuzz_camera(values):
    """An accepted camera must be stored and loaded, and must be accepted again as the API returns it."""
    details = cameras.save_camera(SITE_SETTINGS, "lobby", values, 0)
    try:
        msgspec.json.encode(details)
        for stream in cameras.load_all_cameras(SITE_SETTINGS)["lobby"].list_streams():
            _run_accepted_input(stream.reveal_address)
        arguments = (SITE_SETTINGS, "lobby", details.settings, details.revision)
        return _run_accepted_input(cameras.save_camera, *arguments)
    finally:
        cameras.delete_camera(SITE_SETTINGS, "lobby", None)


def fuzz_regions(values):
    """Accepted regions must be usable by capture, and an accepted line must be valid for the hub."""
    camera_values = values | {"source": "rtsp://camera.invalid/"}
    camera = validate_settings({"cameras": {"door": camera_values}}, "", TEMPORARY_DIRECTORY).cameras["door"]
    dumped_values = camera.model_dump(mode="json", include=set(REGIONS_SEED))
    assert (
        AnalysisSettings(**dumped_values).model_dump(mode="json", include=set(REGIONS_SEED)) == dumped_values
    )
    rasterize_regions([*camera.watch, *camera.ignore], (9, 16), 0.05)
    if camera.line:
        line = CrossingLine(camera.line.oriented_segment, camera.line.anchor)
        assert _is_valid_line(line.segment, FRAME_SIZE_WH)
        position = compute_line_position(line, (10, 10, 40, 40), FRAME_SIZE_WH, None)
        compute_line_position(line, (500, 300, 40, 40), FRAME_SIZE_WH, position)
    return True


def fuzz_request_template(values):
    """No field of a person may change the request's host, add a header or break a JSON body."""
    try:
        person = msgspec.json.decode(msgspec.json.encode(values.get("person")), type=Person)
    except ValueError, OverflowError:
        return False
    settings = validate_settings({"webhooks": {"relay": values.get("webhook")}}, "", TEMPORARY_DIRECTORY)
    webhook = settings.webhooks["relay"]
    alert = Alert(
        time="2027-01-04T08:00:00.000Z", camera="door", rule="r", track="t", status="known", person=person
    )
    content = RequestTemplate("relay", webhook).render_alert_request(alert)
    assert urlsplit(content.url)[:2] == urlsplit(webhook.url.get_secret_value())[:2]
    assert all(re.fullmatch("[ -~]*", value) for value in content.headers.values())
    if content.body and content.headers["content-type"] == JSON_CONTENT_TYPE:
        json.loads(content.body)
    return True


def _run_accepted_input(function, *arguments):
    try:
        return function(*arguments)
    except InputError as error:
        raise AssertionError("an input that was accepted is rejected") from error


def build_settings_seed():
    """Return the example configuration with every setting uncommented and the other comments removed."""
    example_text = (PROJECT_ROOT / "config/facestream.yaml").read_text()
    uncommented_text = re.sub(r"(?m)^( *)#(?=  +\w|\w)", r"\1", example_text)
    return re.sub(r"(?m) *# .*", "", uncommented_text).encode()


def build_rule_seed():
    with Gallery(SITE_SETTINGS.state) as gallery:
        for name in ("Ada", "Ben"):
            gallery.enroll_person(PersonRecord(name.lower(), name), [], "model")
    return RULE_SEED


FUZZ_TARGETS = {
    "settings": FuzzTarget(fuzz_settings, build_settings_seed, rejection_errors=(SetupError,)),
    "rule": FuzzTarget(fuzz_rule, build_rule_seed, mutate_values, (InputError,)),
    "camera": FuzzTarget(fuzz_camera, CAMERA_SEED.copy, mutate_values, (InputError,)),
    "regions": FuzzTarget(fuzz_regions, REGIONS_SEED.copy, mutate_values, (SetupError,)),
    "template": FuzzTarget(fuzz_request_template, TEMPLATE_SEED.copy, mutate_values, (SetupError,)),
}
