"""The released version, installed with systemd and in use, is upgraded by the changelog's steps."""

import json
import shutil
import subprocess
import tempfile
from contextlib import ExitStack, closing
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.gateway.clients import encode_sample_photo
from tests.gateway.mqtt_broker import MqttBroker
from tests.gateway.webhook_receiver import WebhookReceiver
from tests.support.debian import DebianContainer, build_bundle
from tests.support.docs import find_example
from tests.support.events import find_unbalanced_tracks, list_names
from tests.support.faces import ENROLLED_SUBJECTS, create_people_directory
from tests.support.system import PROJECT_ROOT, TIMEOUT_S, require_program, wait_until

RELEASED_COMMIT = "c3ffa76"
CONFIG_PATH = "/etc/facestream/facestream.yaml"
CLIP_NAMES = ("Ada", "Ben")
STORED_EVENT_TOPICS = "facestream/door/(appeared|identified|left|camera)"


def read_history(debian):
    return [json.loads(line) for line in debian("facestream history --json").splitlines()]


def list_people(debian):
    return json.loads(debian("facestream people list --json"))


def write_config(debian, settings):
    debian(f"echo '{json.dumps(settings)}' >{CONFIG_PATH}")


def prepare_bundles(directory, clip):
    """Fill `directory / "bundle"` with both versions and their inputs. Return the released source tree."""
    released_root, bundle = directory / "released", directory / "bundle"
    subprocess.run(["git", "clone", "--quiet", "--no-checkout", PROJECT_ROOT, released_root], check=True)
    subprocess.run(["git", "-C", released_root, "checkout", "--quiet", RELEASED_COMMIT], check=True)
    # The released version runs on Debian 12's own Python.
    build_bundle(bundle / "released", released_root, PIP_PYTHON=require_program("python3.11"))
    build_bundle(bundle / "current")
    shutil.copy(clip, bundle)
    create_people_directory(bundle / "people", ENROLLED_SUBJECTS, photo_numbers=range(1, 10))
    return released_root


@pytest.fixture(scope="module")
def site(clip):
    """An upgraded, running site, with what the released version reported just before the upgrade."""
    with ExitStack() as stack:
        directory = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="fs-")))
        debian = stack.enter_context(DebianContainer(directory))
        released_root = prepare_bundles(directory, clip)
        debian.start()
        stack.enter_context(debian.enter_network())
        broker = stack.enter_context(MqttBroker(directory))
        broker.start()
        collector, receiver = broker.collect_messages(), stack.enter_context(closing(WebhookReceiver(0)))
        camera = {"source": "/mnt/bundle/door.mp4", "loop": True}
        settings = {
            "cameras": {"door": camera},
            "mqtt": broker.mqtt_settings,
            "webhooks": {"log": {"url": f"{receiver.url}/log", "secret": "s3cret"}},
        }

        debian("/mnt/bundle/released/install.sh; facestream enroll /mnt/bundle/people")
        write_config(debian, settings)
        debian("systemctl enable --now facestream")
        debian.wait_for_name("Ada")
        wait_until(lambda: receiver.accepted_requests)
        # Both outputs are down during the upgrade, so the released version leaves a backlog.
        receiver.status_code = 503
        broker.stop()
        debian.wait_for_name("Ben")
        debian("facestream backup /root/released.zip; systemctl stop facestream")
        released = SimpleNamespace(
            docs_directory=released_root / "docs",
            events=read_history(debian),
            people=list_people(debian),
            token=debian("facestream token"),
            delivered_count=len(receiver.accepted_requests),
        )

        # The clip is a slide show, for which the changelog says to turn the liveness check off.
        write_config(debian, settings | {"cameras": {"door": camera | {"liveness": False}}})
        debian("/mnt/bundle/current/install.sh; systemctl start facestream")
        receiver.status_code = 200
        broker.start()
        for name in CLIP_NAMES:
            debian.wait_for_name(name)
        yield SimpleNamespace(
            debian=debian, directory=directory, released=released, collector=collector, receiver=receiver
        )


def assert_fields_kept(released_records, current_records):
    for released_record, current_record in zip(released_records, current_records, strict=True):
        assert released_record == {key: current_record.get(key) for key in released_record}


def test_people_and_history_are_kept(site):
    assert site.debian("ls /opt/facestream/lib") == "python3.15"
    assert_fields_kept(site.released.people, list_people(site.debian))
    events, released_events = read_history(site.debian), site.released.events
    assert set(CLIP_NAMES) <= set(list_names(released_events))
    assert_fields_kept(released_events, events[: len(released_events)])
    assert [event["seq"] for event in events] == list(range(1, len(events) + 1))
    assert not find_unbalanced_tracks(events[: len(released_events)])
    assert site.debian("find /var/lib/facestream ! -user facestream") == ""
    assert "Traceback" not in site.debian("journalctl --unit facestream")


def test_webhook_gets_every_event_once_and_in_order(site):
    expected_seqs = [event["seq"] for event in read_history(site.debian)]
    assert 0 < site.released.delivered_count < len(site.released.events) < len(expected_seqs)
    requests = site.receiver.accepted_requests
    wait_until(lambda: len(requests) >= len(expected_seqs))
    assert [json.loads(request.body)["seq"] for request in requests[: len(expected_seqs)]] == expected_seqs


def test_broker_gets_every_event_in_order(site):
    """The manual allows a repeat of an event whose acknowledgment was lost, as when the broker stops."""
    expected_seqs = [event["seq"] for event in read_history(site.debian)]

    def list_seqs():
        return [event["seq"] for event in site.collector.list_json_payloads(STORED_EVENT_TOPICS)]

    wait_until(lambda: expected_seqs[-1] in list_seqs())
    seqs = list_seqs()
    assert list(dict.fromkeys(seqs))[: len(expected_seqs)] == expected_seqs
    assert {seq for seq in seqs if seqs.count(seq) > 1} <= {event["seq"] for event in site.released.events}


@pytest.mark.parametrize("substring", ["zmq.SUB", "Subscriber("])
def test_released_python_examples_print_names(site, substring):
    script = find_example(site.released.docs_directory / "events.md", substring)
    (site.directory / "bundle/example.py").write_text(script)
    command = "timeout 30 /opt/facestream/bin/python -u /mnt/bundle/example.py"
    assert site.debian(f"{command} | grep --max-count 1 Ada").endswith(" Ada")


def test_released_api_examples_run_with_the_released_token(site):
    *commands, stream_command = find_example(
        site.released.docs_directory / "dashboard.md", "curl"
    ).splitlines()
    script = "\n".join([*commands, f"{stream_command} | grep --max-count 1 'event: left'"])
    for file_name, photo_number in {"grace.jpg": 1, "group.jpg": 2}.items():
        (site.directory / file_name).write_bytes(encode_sample_photo(13, photo_number))
    output = subprocess.check_output(
        ["sh", "-ec", script.replace("$(facestream token)", site.released.token)],
        cwd=site.directory,
        env={"PATH": f"{Path(require_program('curl')).parent}:/bin"},
        text=True,
        timeout=TIMEOUT_S,
    )
    assert '"person":{"id":"e1042","name":"Grace Lin"}' in output
    assert ",door," in (site.directory / "door.csv").read_text()


def test_released_backup_restores(site):
    command = "facestream --state /root/restored"
    site.debian(f"{command} restore --yes /root/released.zip")
    assert_fields_kept(site.released.people, json.loads(site.debian(f"{command} people list --json")))
    assert "Ada" in site.debian(f"{command} history --status known")
