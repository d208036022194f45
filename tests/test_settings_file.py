"""Loading and validating the configuration file."""

import re
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from facestream import settings_file
from facestream.core.errors import SetupError
from facestream.core.urls import add_credentials
from facestream.settings.cameras import Camera
from facestream.settings.models import Settings
from facestream.settings_file import load_settings
from tests.support.system import PROJECT_ROOT

CAMERA_YAML = "cameras:\n  door:\n    source: rtsp://192.0.2.1/live\n"


@pytest.fixture(scope="module")
def load_document(tmp_path_factory):
    """A function that writes a string or bytes to site.yaml, and returns the settings loaded from it."""
    path = tmp_path_factory.mktemp("settings") / "site.yaml"

    def write_and_load_document(document):
        path.write_bytes(document if isinstance(document, bytes) else document.encode())
        return load_settings(path, {})

    return write_and_load_document


@pytest.mark.parametrize("name", ["no", "on", "true", "null", "007", "1e3", "2027-01-04", "Zoë"])
def test_camera_name_is_not_type_converted(load_document, name):
    assert list(load_document(CAMERA_YAML.replace("door", name)).cameras) == [name]


@pytest.mark.parametrize(
    "password", ["0123", "1e3", "no", "12:30", "0x1F", "1_000", "1.10", "a#b", "p@ss/%41"]
)
def test_password_is_not_type_converted(load_document, password):
    camera = load_document(f"{CAMERA_YAML}    username: admin\n    password: {password}\n").cameras["door"]
    assert unquote(urlsplit(camera.reveal_address()).password) == password


@pytest.mark.parametrize("notation", ["16:9", '"16:9"', "16/9", "1920 / 1080", "1.7778", "1.7778:1"])
def test_aspect_ratio_is_width_over_height(load_document, notation):
    camera = load_document(f"{CAMERA_YAML}    aspect_ratio: {notation}").cameras["door"]
    assert camera.aspect_ratio == pytest.approx(16 / 9, abs=1e-4)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_byte_order_mark_and_crlf_are_accepted(load_document, encoding):
    assert list(
        load_document(CAMERA_YAML.replace("door", "tür").replace("\n", "\r\n").encode(encoding)).cameras
    ) == ["tür"]


@pytest.mark.parametrize(
    ("document", "expected_message"),
    [
        (CAMERA_YAML + "  door: other.mp4", "cameras.door (line 4): duplicate key"),
        (CAMERA_YAML + "cameras:", "cameras (line 4): duplicate key"),
        (CAMERA_YAML + "    fps: 0", "cameras.door.fps: 0 is too low (allowed: 0.1 to 60)"),
        (CAMERA_YAML + "    fps: 2,5", "cameras.door.fps: 2,5 is not a valid number"),
        (CAMERA_YAML + "    fsp: 2", "cameras.door.fsp: unknown key; did you mean fps?"),
        (CAMERA_YAML + "    ca_file: door.pem", "its source is not rtsps://"),
        (CAMERA_YAML + "    rotate: 45", "45 is not a multiple of 90 degrees"),
        (CAMERA_YAML + "    decoder: drm", "decoder: drm is no longer supported"),
        (CAMERA_YAML + "    aspect_ratio: 16x9", "aspect_ratio: 16x9 is not WIDTH:HEIGHT (such as 16:9)"),
        (CAMERA_YAML + "    aspect_ratio: 16:0", "aspect_ratio: 16:0 is not WIDTH:HEIGHT"),
        (CAMERA_YAML + "    aspect_ratio: 169", "is too high (allowed: 0.25 to 4)"),
        (
            CAMERA_YAML + "    watch: [[0, 0, 640, 360]]",
            "cameras.door.watch.0.2: 640 is too high (allowed: 0 to 1)",
        ),
        (CAMERA_YAML + "    password: #s3cret", "has no value"),
        (CAMERA_YAML + "    password: !s3cret", "put quotes around"),
        (CAMERA_YAML + "    password: &s3cret", "put quotes around"),
        (CAMERA_YAML + "    password: *s3cret", "not valid YAML"),
        (CAMERA_YAML + "    password: @s3cret", "not valid YAML"),
        (CAMERA_YAML + "\tpassword: s3cret", "line 4"),
        (
            "cameras:\n  - rtsp://admin:s3cret@192.0.2.1/live",
            "cameras: must be a mapping (`key: value` lines)",
        ),
        ("cameras:\n  door: rstp://admin:s3cret@192.0.2.1/live", "is not a supported source type"),
        ('state: "C:\\0ld"', "line 1: a backslash in double quotes"),
        ("state: ~no-one/faces", "a user who does not exist"),
        ("mqtt: {host: broker, password: s3cret}", "mqtt: has a password and no username"),
        ("events: tcp://127.0.0.1:87430", "is not a ZeroMQ endpoint"),
        pytest.param(
            "strangers_named: " + "1" * 900_000, "exceeds the limit of 4096 characters", id="long-scalar"
        ),
        ("state: null", "state (line 1): has no value"),
        ("workers: 1\n---\nworkers: 2", "not valid YAML"),
        ("a: &a [*a]", "more than the limit"),
        ("a: " + "[" * 5000, "nested deeper"),
        ("state: caf\xe9".encode("latin-1"), "not UTF-8"),
    ],
)
def test_error_message_is_one_line_without_password(load_document, document, expected_message):
    with pytest.raises(SetupError, match=re.escape(expected_message)) as exception_info:
        load_document(document)
    assert not re.search("\n|s3cret", str(exception_info.value))


def test_example_file_lists_every_setting_and_is_valid_when_uncommented(load_document):
    example = (PROJECT_ROOT / "config/facestream.yaml").read_text()
    assert load_document(example) == load_document("")
    uncommented_settings = load_document(
        re.sub(r"(?m)^( *)#(?= *[\w-]+:( |$)|  +\S)(?! [A-Z])", r"\1", example)
    )
    assert uncommented_settings.model_fields_set == set(Settings.model_fields) - {"output_kinds"}  # Derived.
    assert all(f" {name}: " in example for name in Camera.model_fields)


def test_file_in_system_config_directory_defaults_to_service_directories(tmp_path, monkeypatch):
    monkeypatch.setattr(settings_file, "SYSTEM_SETTINGS_FILE", tmp_path / "facestream.yaml")
    (path := tmp_path / "door.yaml").touch()
    defaults, overridden = load_settings(path, {}), load_settings(path, {"state": "/srv/other"})
    assert (defaults.state, defaults.runtime) == (Path("/var/lib/facestream"), Path("/run/facestream"))
    assert (overridden.state, overridden.runtime) == (Path("/srv/other"), None)


@given(
    st.text(st.characters(min_codepoint=1, exclude_categories=["Cs"]), min_size=1),
    st.sampled_from([None, '"', "'"]),
)
def test_any_password_round_trips_through_yaml(load_document, password, style):
    camera = {"source": "rtsp://192.0.2.1/live", "username": "admin", "password": password}
    loaded_settings = load_document(yaml.safe_dump({"cameras": {"door": camera}}, default_style=style))
    assert unquote(urlsplit(loaded_settings.cameras["door"].reveal_address()).password) == password


@given(st.text("aZ9@#/:?&+ ", min_size=1), st.sampled_from(["cam", "192.0.2.1:554", "[::1]:554"]))
def test_unescaped_password_in_url_is_percent_encoded(password, host):
    address = urlsplit(add_credentials(f"rtsp://admin:{password}@{host}/live?channel=1"))
    assert (unquote(address.password), address.netloc.rpartition("@")[2]) == (password, host)
    assert (address.path, address.query) == ("/live", "channel=1")


KEY_STRATEGY = st.sampled_from([*Settings.model_fields, *Camera.model_fields, "door", "<<", ""])
SCALAR_STRATEGY = st.text(max_size=8) | st.sampled_from(
    ["1", "-1", "nan", "1e999", "~nobody", "a\0b", "rtsp://[", "²"]
)
VALUE_STRATEGY = st.recursive(
    SCALAR_STRATEGY,
    lambda children: st.lists(children, max_size=4) | st.dictionaries(KEY_STRATEGY, children, max_size=2),
)
DOCUMENT_STRATEGY = st.one_of(
    st.dictionaries(KEY_STRATEGY, VALUE_STRATEGY, max_size=2).map(yaml.safe_dump),
    st.dictionaries(KEY_STRATEGY, VALUE_STRATEGY, max_size=2).map(
        lambda camera_fields: yaml.safe_dump({"cameras": {"d": {"source": "x"} | camera_fields}})
    ),
    st.text("ab:-[]{},&*!|>'\"#%?\\ \n\t", max_size=30),
    st.binary(max_size=30),
)


@settings(max_examples=500)
@given(DOCUMENT_STRATEGY)
def test_any_document_gives_settings_or_error_with_file_name(load_document, document):
    try:
        result = load_document(document)
    except SetupError as error:
        result = str(error)
    if isinstance(result, str):
        assert "site.yaml" in result
    else:  # `run` passes the settings to its child processes as JSON, so they must round-trip.
        assert Settings.model_validate_json(result.model_dump_json()) == result
