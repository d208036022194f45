"""Webhook delivery: ordering, retries, filters, signatures and configuration errors."""

import base64
import hmac
import queue
import signal
import time
from contextlib import closing
from datetime import UTC, datetime
from types import SimpleNamespace

import pytest

from facestream.events import CameraChanged
from facestream.gateway.outputs import delivery, webhook
from facestream.gateway.outputs.delivery import DeliveryWorker
from facestream.gateway.outputs.sink import DeliveryError
from facestream.gateway.outputs.webhook import MAX_RETRY_AFTER_S, WebhookSink
from facestream.settings.outputs import Webhook
from facestream.storage.history import EventStore
from tests.gateway.clients import ApiClient, read_state_bytes
from tests.gateway.webhook_receiver import WebhookReceiver
from tests.support.system import TIMEOUT_S, find_free_port, wait_until

SIGNING_KEY = b"signing key"
SECRET = "whsec_" + base64.b64encode(SIGNING_KEY).decode()
RESTORED_STREAM_EVENT = CameraChanged(
    time="", seq=8, stream="ab.7", camera="door", status="online", reason=""
)


@pytest.fixture(scope="module")
def receiver():
    with closing(WebhookReceiver(0)) as server:
        yield server


@pytest.fixture(scope="module")
def sink(receiver):
    return WebhookSink("a", Webhook(url=f"http://127.0.0.1:{receiver.server_port}/", secret=SECRET))


def test_no_event_is_lost_in_a_receiver_outage_or_a_service_restart(enrolled_cli, clip):
    port = find_free_port()
    webhooks = {
        name: {"url": f"http://127.0.0.1:{port}/{name}", "secret_env": "WEBHOOK_SECRET"}
        for name in ("all", "impostors", "unresponsive", "redirect", "yard")
    }
    webhooks["impostors"] |= {"types": "identified", "statuses": ["unknown"], "cameras": "back door"}
    webhooks["yard"] |= {"cameras": "yard"}
    enrolled_cli.write_config(cameras={"back door": {"source": str(clip), "loop": True}}, webhooks=webhooks)
    unreachable_proxy = {"http_proxy": f"http://127.0.0.1:{find_free_port()}", "no_proxy": ""}
    enrolled_cli.environment |= {"WEBHOOK_SECRET": SECRET} | unreachable_proxy
    service = enrolled_cli.start_service()
    with ApiClient(enrolled_cli, service) as api:
        api.wait_for_event(type="left", status="unknown")
        assert "Ada" in api.get("history").text
        output_status = api.request_json("health")["outputs"][0]
        assert output_status["error"] == "cannot reach the receiver: Connection refused"
        assert service.get_metric('output_backlog{output="webhook all"}') > 3
    assert service.send_interrupt() == 0
    enrolled_cli("people", "forget", "Ada", "--yes")

    with closing(WebhookReceiver(port)) as receiver:
        receiver.status_code = 503
        service = enrolled_cli.start_service()
        wait_until(lambda: receiver.requested_paths.count("/all") >= 2)
        receiver.status_code = 200
        wait_until(lambda: receiver.list_events("/all"))
        service.list_children("gateway")[0].send_signal(signal.SIGKILL)
        service.wait_for_log("starting another")
        stored_events = enrolled_cli.read_history()
        wait_until(lambda: receiver.list_events("/all")[-1]["seq"] > stored_events[-1]["seq"])
        impostor_events = [
            event
            for event in stored_events
            if (event["type"], event.get("status")) == ("identified", "unknown")
        ]
        wait_until(lambda: len(receiver.list_events("/impostors")) >= len(impostor_events) > 0)
        assert service.send_interrupt() == 0

    assert receiver.list_events("/all")[: len(stored_events)] == stored_events
    assert receiver.list_events("/impostors")[: len(impostor_events)] == impostor_events
    assert set(receiver.requested_paths) == {"/all", "/impostors", "/unresponsive", "/redirect"}
    for _, headers, body, _ in receiver.accepted_requests:
        signed_content = f"{headers['webhook-id']}.{headers['webhook-timestamp']}.".encode() + body
        signature = base64.b64encode(hmac.digest(SIGNING_KEY, signed_content, "sha256")).decode()
        assert headers["webhook-signature"] == f"v1,{signature}"
        assert b"Ada" not in body
    log_and_state = service.read_log() + str(read_state_bytes(enrolled_cli))
    assert SECRET not in log_and_state
    assert f":{port}/" not in log_and_state
    assert "Traceback" not in service.read_log()


def test_webhook_added_by_a_reload_receives_only_later_events(cli):
    port, unreachable_url = find_free_port(), f"rtsp://127.0.0.1:{find_free_port()}/"
    cli.write_config(cameras={"first": unreachable_url})
    service = cli.start_service()
    service.wait_for_log("first is offline")
    with closing(WebhookReceiver(port)) as receiver:
        webhooks = {"new": {"url": f"http://127.0.0.1:{port}/new", "secret": "plain"}}
        cli.write_config(cameras={"first": unreachable_url}, webhooks=webhooks)
        service.send_signal(signal.SIGHUP)
        wait_until(lambda: service.get_metric('output_up{output="webhook new"}'))
        cli.write_config(cameras={"first": unreachable_url, "second": unreachable_url}, webhooks=webhooks)
        service.send_signal(signal.SIGHUP)
        assert [event["camera"] for event in wait_until(lambda: receiver.list_events("/new"))] == ["second"]


def test_unstored_event_is_delivered(directory):
    delivered_events = queue.SimpleQueue()
    worker = DeliveryWorker("test", directory, SimpleNamespace(send_event=delivered_events.put))
    worker.start()
    event = CameraChanged(time="", seq=None, camera="door", status="offline", reason="")
    worker.handle_event(event)
    assert delivered_events.get(timeout=TIMEOUT_S) == event
    worker.stop()
    worker.join()


def test_backoff_resets_for_each_event(directory, monkeypatch):
    """Without the reset, 40 doublings of the retry delay would add up to years."""
    monkeypatch.setattr(delivery, "INITIAL_RETRY_DELAY_S", 0.001)
    monkeypatch.setattr(delivery, "MAX_RETRY_DELAY_S", 1e9)
    attempted_seqs = []

    def fail_first_attempt(event):
        attempted_seqs.append(event.seq)
        if attempted_seqs.count(event.seq) == 1:
            raise DeliveryError("first attempt")

    worker = DeliveryWorker("test", directory, SimpleNamespace(send_event=fail_first_attempt))
    with EventStore(directory) as event_store:
        event_store.append_events([CameraChanged(time="", camera="door", status="online", reason="")] * 40)
    worker.start()
    wait_until(lambda: len(attempted_seqs) == 80)
    worker.stop()
    worker.join()
    assert attempted_seqs == sorted(2 * list(range(1, 41)))


def test_message_id_of_a_restored_stream_contains_no_signature_delimiter(receiver, sink):
    receiver.status_code = 200
    sink.send_event(RESTORED_STREAM_EVENT)
    assert receiver.accepted_requests[-1].headers["webhook-id"] == "ab_7-8"


@pytest.mark.parametrize(
    ("status_code", "retry_after", "expected_delay_s"),
    [
        (429, "120", 120),
        (503, "9" * 400, MAX_RETRY_AFTER_S),
        (503, "Fri, 31 Dec 2999 23:59:59 GMT", MAX_RETRY_AFTER_S),
        (503, "Fri, 31 Dec 1999 23:59:59 GMT", 0),
        (500, "malformed", 0),
        (410, "", MAX_RETRY_AFTER_S),
    ],
)
def test_response_sets_the_minimum_retry_delay(receiver, sink, status_code, retry_after, expected_delay_s):
    receiver.status_code, receiver.response_headers = status_code, {"Retry-After": retry_after}
    with pytest.raises(DeliveryError, match=str(status_code)) as error_info:
        sink.send_event(RESTORED_STREAM_EVENT)
    assert error_info.value.retry_after_s == expected_delay_s


@pytest.fixture(params=["EST5", "JST-9"])
def non_utc_time_zone(request):
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setenv("TZ", request.param)
        time.tzset()
        yield
    time.tzset()


@pytest.mark.usefixtures("non_utc_time_zone")
@pytest.mark.parametrize(
    "retry_after",
    [
        "Sun Nov  6 08:49:37 1994",
        "Sunday, 06-Nov-94 08:49:37 GMT",
        "Sun, 06 Nov 1994 08:49:37 GMT",
        "Sun, 06 Nov 1994 08:49:37 -0000",
        "Sun, 06 Nov 1994 09:49:37 +0100",
    ],
)
def test_retry_after_date_is_independent_of_the_local_time_zone(receiver, sink, monkeypatch, retry_after):
    retry_time = datetime(1994, 11, 6, 8, 49, 37, tzinfo=UTC).timestamp()
    monkeypatch.setattr(webhook, "time", SimpleNamespace(time=lambda: retry_time - 120))
    receiver.status_code, receiver.response_headers = 503, {"Retry-After": retry_after}
    with pytest.raises(DeliveryError) as error_info:
        sink.send_event(RESTORED_STREAM_EVENT)
    assert error_info.value.retry_after_s == 120


@pytest.mark.parametrize(
    ("url_template", "options", "expected_error"),
    [
        ("ftp://user:s3cret@{}/", {"secret": "x"}, "webhooks.a.url: is not an http:// or https:// URL"),
        ("http://{}/s3cret", {"types": "left"}, "webhooks.a: needs a secret"),
        ("http://{}/", {"auth": {"username": "a", "password_env": "UNSET"}}, "a.auth.password_env: UNSET is"),
        ("http://{}/", {"headers": {"X-Key": "s3cret\nX-Other: 1"}}, "headers.X-Key: is not a header value"),
        ("http://{}/", {"body": '{"key": "s3cret", "name": ${name}}'}, "webhooks.a.body: is not JSON"),
        ("http://{}/", {"secret_env": "UNSET"}, "webhooks.a.secret_env: UNSET is not set"),
        ("http://{}/", {"secret": "x", "statuses": "invalid"}, "invalid is not 'known', 'unknown'"),
    ],
)
def test_invalid_webhook_is_a_setup_error_that_omits_secrets(
    cli, receiver, url_template, options, expected_error
):
    url = url_template.format(f"127.0.0.1:{receiver.server_port}")
    cli.write_config(webhooks={"a": {"url": url, **options}})
    result = cli("run", "--http", f"127.0.0.1:{find_free_port()}", expected_exit_code=2)
    assert expected_error in result.stderr
    assert "s3cret" not in result.stderr
