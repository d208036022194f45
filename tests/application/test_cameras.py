"""Stored cameras, without a service. No test here opens a connection or resolves a name."""

import ipaddress
import typing
from contextlib import suppress
from pathlib import Path

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from facestream.application import cameras, rules
from facestream.application.camera_edit import build_stored_camera
from facestream.application.errors import NotFoundError
from facestream.core.errors import ConflictError, InputError, SetupError
from facestream.core.network_url import redact_camera_url
from facestream.service.capture import stored_cameras
from facestream.service.capture.stored_cameras import StoredCameraWatcher
from facestream.settings.cameras import Camera
from facestream.settings.models import Settings
from facestream.settings.stored_camera import LOCAL_SETTING_NAMES, StoredCamera
from facestream.settings_file import load_settings
from facestream.storage.known_cameras import KnownCameraStore
from facestream.storage.site import SiteStore
from tests.support.certificates import create_self_signed_certificate

URL = "rtsp://192.0.2.10/stream1"
LOGIN = {"username": "viewer", "password": "hunter2"}


@pytest.fixture
def settings(tmp_path):
    return Settings(state=tmp_path, cameras={"yard": "rtsp://root:hunter2@192.0.2.11/live?token=hunter2"})


def build_camera(previous=None, **values):
    return build_stored_camera("door", {"source": URL} | values, previous)


@pytest.mark.parametrize("key", ["source", "substream"])
@pytest.mark.parametrize(
    "source",
    [
        *(
            "/etc/passwd",
            "clip.mp4",
            "~/clip.mp4",
            "0",
            "/dev/video0",
            "file:///etc/passwd",
            "FILE:/etc/passwd",
        ),
        *(
            "concat:a|b",
            "subfile,,start,0,end,0,,:/etc/passwd",
            "hls+http://a/b",
            "pipe:0",
            "udp://192.0.2.1:1",
        ),
        *(
            "rtsp://",
            "rtsp:///etc/passwd",
            "http://a:0/",
            "http://a:65536/",
            "http://a/b\r\nHost: c",
            "http://a/b c",
        ),
        *("http://[fe80::1%25eth0]/", "http://169.254.169.254\\.example.org/", "http://169。254。169。254/"),
        *("http://%31%36%39.254.169.254/", "http://a/" + "b" * 2000, "http://a/\ud800", ["rtsp://a"]),
    ],
    ids=lambda source: ascii(source)[:40],
)
def test_only_network_urls_are_accepted(key, source):
    with pytest.raises(InputError, match=f"^{key}: "):
        build_camera(**{key: source})


@pytest.mark.parametrize(
    "host",
    [
        *(
            "169.254.169.254",
            "169.254.0.1",
            "2852039166",
            "0xa9fea9fe",
            "0251.0376.0251.0376",
            "169.254.43518",
        ),
        *("[fe80::1]", "[FEBF::1]", "[::ffff:169.254.169.254]", "[::ffff:a9fe:a9fe]", "[::a9fe:a9fe]"),
        *(
            "[64:ff9b::a9fe:a9fe]",
            "[2002:a9fe:a9fe::]",
            "[fd00:ec2::254]",
            "100.100.100.200",
            "168.63.129.16",
        ),
        *("[fd00:ec2::23]", "[fd00:c1::a9fe:a9fe]", "[fd00:a9fe:a9fe::1]", "[fd00:42::42]", "192.0.0.192"),
        *("0.0.0.0", "[::]", "224.0.0.1", "[ff02::1]", "user:pass@169.254.169.254", "a@b@169.254.169.254:80"),
    ],
)
def test_forbidden_address_is_refused(host):
    with pytest.raises(InputError, match="address, which only the configuration file may name"):
        build_camera(source=f"HTTP://{host}/latest")


@given(
    st.ip_addresses(network="169.254.0.0/16"), st.sampled_from(["{}", "{:#x}", "0{:o}"]), st.integers(1, 4)
)
def test_link_local_address_is_refused_in_every_numeric_notation(address, number_format, part_count):
    parts = [*address.packed[: part_count - 1], int.from_bytes(address.packed[part_count - 1 :])]
    with pytest.raises(InputError, match="link-local"):
        build_camera(source=f"rtsp://{'.'.join(map(number_format.format, parts))}/")


@given(
    st.lists(st.sampled_from([*"@:/?#\\[] ", "169.254.169.254", "camera", "192.0.2.1", "554"]), max_size=9)
)
def test_accepted_url_never_has_a_link_local_host(parts):
    try:
        camera = build_camera(source=f"rtsp://{''.join(parts)}")
    except InputError:
        return
    # FFmpeg takes the host from between the last @ and the first of / ? #.
    authority = camera.reveal_address().removeprefix("rtsp://").replace("?", "/").split("/")[0]
    host = authority.rpartition("@")[2].split(":")[0].strip("[]")
    assert host == camera.parse_url().host or ":" in camera.parse_url().host
    with suppress(ValueError):
        assert not ipaddress.ip_address(host).is_link_local


@pytest.mark.parametrize(
    "host", ["192.168.1.9", "127.0.0.1:8554", "[::1]", "[fd12::1]:554", "nvr_1.example.org"]
)
def test_private_loopback_and_named_hosts_are_accepted(host):
    assert build_camera(source=f" RTSP://{host}/a ").reveal_address() == f"rtsp://{host}/a"


def test_settings_that_read_this_host_are_refused():
    for key in LOCAL_SETTING_NAMES:
        with pytest.raises(InputError, match=f"^{key}: is allowed only in the configuration file"):
            build_camera(**{key: "HOME"})
    field_types = typing.get_type_hints(Camera)
    path_keys = {key for key, field_type in field_types.items() if Path in typing.get_args(field_type)}
    assert {"ca_file", "password_file"} <= path_keys <= set(LOCAL_SETTING_NAMES)


@pytest.mark.parametrize(
    ("url", "expected_path"),
    [
        ("rtsp://admin:p@ss#w/1@192.0.2.10/Streaming/Channels/101", "/Streaming/Channels/101"),
        ("rtsp://192.0.2.10/cam/realmonitor?channel=1&subtype=0", "/cam/realmonitor?channel=1&subtype=0"),
        ("rtsp://192.0.2.10/h264Preview_01_main", "/h264Preview_01_main"),
        ("rtsp://192.0.2.10/user=admin_password=123_channel=1", "/…"),
        ("rtsp://192.0.2.10/video.cgi?channel=1&pwd=123&stream=0", "/video.cgi?channel=1&…"),
        ("rtsp://192.0.2.10/aB3dE5gH7jK9?enableSrtp", "/…"),
        ("rtsp://192.0.2.10/live/123456", "/live/…"),
        ("rtsp://192.0.2.10", ""),
    ],
)
def test_redaction_keeps_only_conventional_path_parts(url, expected_path):
    assert redact_camera_url(url) == f"rtsp://192.0.2.10{expected_path}"


def test_listed_settings_have_no_credentials_and_can_be_saved_again(settings):
    values = {"source": "rtsp://viewer:hunter2@192.0.2.10/?pwd=hunter2", "watch": [[0, 0, 0.5, 1]]}
    saved = cameras.save_camera(settings, "door", values, 0)
    listed_json = msgspec.json.encode(cameras.list_cameras(settings)).decode()
    assert not any(secret in listed_json for secret in ("hunter2", "viewer", "root"))
    assert "192.0.2" not in repr(cameras.list_cameras(settings, include_addresses=False))
    before = cameras.load_all_cameras(settings)["door"]
    cameras.save_camera(settings, "door", saved.settings | {"fps": 3, "password": ""}, saved.revision)
    after = cameras.load_all_cameras(settings)["door"]
    assert isinstance(after, StoredCamera)
    assert (after.fps, after.watch) == (3, before.watch)
    assert after.reveal_address() == values["source"]


@pytest.mark.parametrize(
    "changes",
    [
        {"source": "rtsps://192.0.2.99/stream1"},
        {"source": "rtsps://192.0.2.10:8322/stream1"},
        {"source": "rtsp://192.0.2.10:322/stream1"},
        {"source": "rtsps://other@192.0.2.99/stream1"},
        {"substream": "rtsps://192.0.2.99/stream2"},
        {"check_certificate": False},
        {"certificate_name": "other"},
    ],
)
def test_stored_password_is_not_sent_to_a_changed_peer(changes):
    values = {"source": "rtsps://192.0.2.10/stream1"}
    previous = build_camera(**values, **LOGIN)
    with pytest.raises(InputError, match=r"^password: enter it again"):
        build_camera(previous, **values | changes)
    assert build_camera(previous, **values | changes, password="new").read_secret() == "new"
    assert build_camera(previous, **values | changes, password=None).read_secret() is None
    assert build_camera(previous, source="rtsps://192.0.2.10:322/other").read_secret() == "hunter2"


def test_hidden_part_of_a_url_is_not_sent_to_a_changed_host():
    with pytest.raises(InputError, match="enter the whole URL"):
        build_camera(build_camera(source=f"{URL}?token=hunter2"), source="rtsp://192.0.2.99/stream1?…")


def test_stored_password_is_not_inserted_into_a_changed_url():
    """A camera can display a query parameter, for example as a text overlay in its picture."""
    source = "http://192.0.2.10/video?pwd={password}"
    previous = build_camera(source=source, **LOGIN)
    assert build_camera(previous, source=redact_camera_url(source)).read_secret() == "hunter2"
    with pytest.raises(InputError, match=r"^password: enter it again"):
        build_camera(previous, source="http://192.0.2.10/video?text={password}")


def test_password_placeholder_is_replaced():
    camera = build_camera(source=f"{URL}?pwd={{password}}", username="a", password="b&c")
    assert camera.reveal_address() == "rtsp://a:b%26c@192.0.2.10/stream1?pwd=b%26c"


@pytest.mark.parametrize(
    "values",
    [
        {"source": "rtps://a:hunter2@192.0.2.10/"},
        {"source": "a:hunter2@192.0.2.10"},
        {"source": "rtsp://a:hunter2@192.0.2.10/", "password": "other"},
        {"password": ["hunter2"]},
        {"password": "hunter2\ud800"},
        {"passwd": "hunter2"},
        {"ca_certificate": "hunter2"},
        {"source": f"{URL}/{{password}}", "password": "hunter2" * 200},
    ],
)
def test_error_does_not_quote_a_password(settings, values):
    with pytest.raises(InputError) as error:
        cameras.save_camera(settings, "door", {"source": URL} | values, 0)
    assert "hunter2" not in str(error.value)


def test_private_key_beside_a_certificate_is_not_stored(tmp_path):
    certificate, key = (path.read_text() for path in create_self_signed_certificate(tmp_path, "camera"))
    assert build_camera(ca_certificate=key + certificate).ca_certificate == certificate


def test_stale_edits_and_name_clashes_are_refused(settings):
    values = {"source": URL}
    KnownCameraStore(settings.state).update_cameras({"attic": "other"}, [])
    old_revision = cameras.save_camera(settings, "door", values, 0).revision
    revision = cameras.save_camera(settings, "door", values, old_revision).revision
    for name, stale_revision in [("door", old_revision), ("door", 0), ("DOOR", 0), ("yard", 0), ("attic", 0)]:
        with pytest.raises(ConflictError):
            cameras.save_camera(settings, name, values, stale_revision)
    for name, stale_revision in [("door", old_revision), ("yard", None), ("attic", None)]:
        with pytest.raises(ConflictError):
            cameras.delete_camera(settings, name, stale_revision)
    cameras.delete_camera(settings, "door", revision)
    with pytest.raises(ConflictError, match="changed or removed"):
        cameras.save_camera(settings, "door", values, revision)
    with pytest.raises(NotFoundError):
        cameras.delete_camera(settings, "door")
    assert [(item.name, item.origin) for item in cameras.list_cameras(settings)] == [
        ("attic", "capture"),
        ("yard", "yaml"),
    ]


def test_yaml_camera_shadows_a_stored_one_until_that_is_removed(settings):
    cameras.save_camera(Settings(state=settings.state), "yard", {"source": URL}, 0)
    assert cameras.load_all_cameras(settings) == settings.cameras
    assert [(item.origin, item.is_shadowed) for item in cameras.list_cameras(settings)] == [
        ("yaml", False),
        ("api", True),
    ]
    cameras.delete_camera(settings, "yard")
    assert [item.origin for item in cameras.list_cameras(settings)] == ["yaml"]


def test_removal_erases_the_password(settings):
    cameras.save_camera(settings, "door", {"source": URL, **LOGIN}, 0)
    assert b"hunter2" in (settings.state / "site.db").read_bytes()
    cameras.delete_camera(settings, "door")
    assert not any(b"hunter2" in path.read_bytes() for path in settings.state.iterdir())


def test_rules_may_name_a_stored_camera_even_after_its_removal(settings, tmp_path):
    (path := tmp_path / "site.yaml").write_text(
        f"{{cameras: {{yard: '{URL}'}}, rules: {{a: {{cameras: door}}}}}}"
    )

    def load_file():
        return load_settings(path, {"state": settings.state}, cameras.list_stored_camera_names)

    with pytest.raises(SetupError, match="door is not a camera"):
        load_file()
    cameras.save_camera(settings, "door", {"source": URL}, 0)
    assert rules.save_rule(load_file(), "b", {"cameras": ["door"]}).warnings == []
    cameras.delete_camera(settings, "door")
    assert "door is not a camera" in rules.list_rules(load_file())[0].warnings[0]
    load_settings(path, {"state": settings.state})


def test_watcher_follows_a_restored_database_with_the_same_revision(settings, tmp_path, monkeypatch):
    monkeypatch.setattr(stored_cameras, "POLL_INTERVAL_S", 0)
    other_settings = Settings(state=tmp_path / "other")
    cameras.save_camera(settings, "door", {"source": URL}, 0)
    cameras.save_camera(other_settings, "door", {"source": URL, "rotate": 90}, 0)
    with StoredCameraWatcher(settings.state) as watcher:
        assert watcher.poll_if_due()
        with SiteStore(other_settings.state) as source, SiteStore(settings.state) as target:
            source.connection.backup(target.connection)
        assert watcher.poll_if_due()
        assert watcher.cameras["door"].rotate == 90


def test_exactly_one_watcher_has_the_cameras(settings, monkeypatch):
    monkeypatch.setattr(stored_cameras, "POLL_INTERVAL_S", 0)
    with StoredCameraWatcher(settings.state) as standby:
        with StoredCameraWatcher(settings.state) as owner:
            assert not owner.poll_if_due()
            cameras.save_camera(settings, "door", {"source": URL}, 0)
            assert [owner.poll_if_due(), standby.poll_if_due(), owner.poll_if_due()] == [True, False, False]
            assert (list(owner.cameras), standby.cameras) == (["door"], {})
        assert standby.poll_if_due()
        assert list(standby.cameras) == ["door"]
        cameras.delete_camera(settings, "door")
        assert standby.poll_if_due()
        assert standby.cameras == {}
