"""Notifications through Apprise, against loopback SMTP and HTTP servers."""

import html
import json
import re
from contextlib import closing

import pytest
from apprise.plugins.slack import NotifySlack
from apprise.plugins.telegram import NotifyTelegram

from facestream.core.errors import SetupError
from facestream.events import Person
from facestream.gateway.outputs.notification import NotificationSink
from facestream.gateway.outputs.sink import DeliveryError
from facestream.settings.outputs import Notification
from facestream.storage.gallery import Gallery
from tests.gateway.alert_outputs import SmtpServer, build_alert, build_mail_url
from tests.gateway.clients import ApiClient, read_state_bytes
from tests.gateway.webhook_receiver import WebhookReceiver
from tests.support.system import find_free_port, wait_until

MARKUP_NAME = "<b>Zoë</b> *&* <!channel> @everyone [a](b)\r\nBcc: other@example.org"
MARKUP_ALERT = build_alert(person=Person("1", MARKUP_NAME), time="2027-01-07T12:00:00.000Z")
PICTURE = b"\xff\xd8 picture"
TELEGRAM_TOKEN = "123456789:abcdefg_hijklmnop"


def create_sink(url):
    return NotificationSink("guard", Notification(url=url), None)


def build_ntfy_url(port):
    return f"ntfy://127.0.0.1:{port}/s3cret"


def forget_person(outputs, name):
    with Gallery(outputs.state_directory) as gallery:
        gallery.forget_people([outputs.get_person(name).id])


def assert_contains_name_as_text(text):
    assert " ".join(MARKUP_NAME.split()) in text.replace("\u200b", "").replace("\xa0", " ")
    assert not re.search(r"@everyone|<!channel|\]\(", text)


def test_email_has_the_name_as_text_and_the_picture():
    port = find_free_port()
    with closing(SmtpServer(port)) as server:
        create_sink(build_mail_url(port)).send_notification(MARKUP_ALERT, PICTURE)
    (message,) = server.messages
    assert (server.recipients, message["Subject"]) == (["guard@example.org"], "facestream: lab")
    assert message.get_body(("html",)) is None
    assert_contains_name_as_text(server.list_texts()[0])
    assert [part.get_content() for part in message.iter_attachments()] == [PICTURE]


def test_ntfy_message_has_the_name_as_text_and_no_external_url(http_receiver):
    create_sink(build_ntfy_url(http_receiver.server_port)).send_notification(MARKUP_ALERT, None)
    (request,) = http_receiver.accepted_requests
    assert_contains_name_as_text(json.loads(request.body)["message"])
    assert not re.search("(?i)http|markdown", f"{request.headers}{request.body}")


def test_telegram_message_has_the_name_as_text(http_receiver, monkeypatch):
    monkeypatch.setattr(NotifyTelegram, "notify_url", f"{http_receiver.url}/bot")
    create_sink(f"tgram://{TELEGRAM_TOKEN}/42").send_notification(MARKUP_ALERT, None)
    (request,) = http_receiver.accepted_requests
    payload = json.loads(request.body)
    assert payload["parse_mode"] == "HTML"
    assert_contains_name_as_text(html.unescape(re.sub("<.*?>", "", payload["text"])))


def test_slack_message_has_the_name_as_text_and_no_external_url(http_receiver, monkeypatch):
    monkeypatch.setattr(NotifySlack, "webhook_url", http_receiver.url)
    http_receiver.response_body = b"ok"
    create_sink("slack://T1JJ3T3L2/A1BRTD4JD/TIiajkdnlazkcOXrIdevi7FQ").send_notification(MARKUP_ALERT, None)
    (request,) = http_receiver.accepted_requests
    payload = json.loads(request.body)
    assert payload["mrkdwn"] is False
    assert not re.search(b"<|http", request.body)
    assert_contains_name_as_text(html.unescape(payload["attachments"][0]["text"]))


def test_redirect_is_not_followed_and_the_error_omits_the_url(http_receiver, caplog):
    http_receiver.status_code = 307
    with pytest.raises(DeliveryError, match=r"did not accept the notification: status 307$"):
        create_sink(build_ntfy_url(http_receiver.server_port)).send_notification(build_alert(), None)
    assert http_receiver.requested_paths == ["/"]
    assert "s3cret" not in caplog.text


def test_target_that_refuses_pictures_receives_the_text(http_receiver):
    http_receiver.select_status_code = lambda handler: 400 if "filename" in handler.path else 200
    sink = create_sink(build_ntfy_url(http_receiver.server_port))
    sink.send_notification(build_alert(), PICTURE)
    (request,) = http_receiver.accepted_requests
    assert json.loads(request.body)["message"].startswith("Ada at door")


def test_outage_does_not_cause_an_attempt_without_the_picture(http_receiver):
    http_receiver.status_code = 503
    with pytest.raises(DeliveryError, match="status 503"):
        create_sink(build_ntfy_url(http_receiver.server_port)).send_notification(build_alert(), PICTURE)
    assert len(http_receiver.requested_paths) == 1


@pytest.mark.parametrize(
    ("url", "expected_error"),
    [
        ("s3cret", "is not a complete Apprise URL"),
        ("unknown://s3cret@127.0.0.1", "is not a complete Apprise URL"),
        ("ntfy://s3cret", "needs a server and a topic"),
        (f"tgram://{TELEGRAM_TOKEN}", "needs a chat id"),
        ("slack://xoxb-1234-1234-s3cret", "needs a channel"),
    ],
)
def test_url_that_names_no_recipient_is_a_setup_error(url, expected_error, caplog):
    with pytest.raises(SetupError, match=f"notifications.guard.url: {expected_error}") as error_info:
        create_sink(url)
    assert not re.search(f"s3cret|{TELEGRAM_TOKEN}", f"{error_info.value}{caplog.text}")


def test_backlog_survives_a_restart_and_omits_a_forgotten_person(outputs):
    smtp_port, http_port = find_free_port(), find_free_port()
    settings = {
        "notifications": {"guard": {"url": build_mail_url(smtp_port)}},
        "webhooks": {"log": {"url": f"http://127.0.0.1:{http_port}/log", "kind": "notification"}},
        "time_zone": "Asia/Tokyo",
    }
    outputs.apply_settings(**settings)
    fields = {"outputs": ("guard", "log"), "time": "2020-01-01T00:00:00.000Z", "actionable": False}
    outputs.publish_alert("forgotten", "Ben", **fields)
    outputs.publish_alert("known", **fields)
    outputs.publish_alert("print", None, status="spoof", liveness="spoof", **fields)
    wait_until(lambda: all("refused" in (status.error or "") for status in outputs.manager.list_statuses()))
    outputs.close()
    forget_person(outputs, "Ben")
    outputs.apply_settings(**settings)
    with closing(SmtpServer(smtp_port)) as smtp_server, closing(WebhookReceiver(http_port)) as receiver:
        outputs.wait_for_empty_backlog()
    assert receiver.list_tracks("/log") == ["known", "print"]
    assert smtp_server.list_texts() == [
        f"{subject} at door, 2020-01-01 09:00:00 JST" for subject in ("Ada", "A photo or screen")
    ]


def test_person_who_is_forgotten_during_the_delivery_of_a_backlog_is_not_named(outputs, http_receiver):
    def forget_ben_and_accept(_handler):
        forget_person(outputs, "Ben")
        http_receiver.select_status_code = lambda _handler: 200
        return 200

    http_receiver.status_code = 503
    outputs.apply_settings(webhooks={"relay": {"url": f"{http_receiver.url}/log", "kind": "notification"}})
    for name in ("Ada", "Ben", "Zoë Ng"):
        outputs.publish_alert(name, name)
    request_count = len(http_receiver.requested_paths)
    wait_until(lambda: len(http_receiver.requested_paths) > request_count)
    http_receiver.select_status_code = forget_ben_and_accept
    outputs.wait_for_empty_backlog()
    assert http_receiver.list_tracks("/log") == ["Ada", "Zoë Ng"]


def test_after_an_outage_the_relay_receives_nothing_stale_and_the_notification_target_everything(
    enrolled_cli, clip
):
    relay_port, ntfy_port = find_free_port(), find_free_port()
    enrolled_cli.write_config(
        cameras={"door": {"source": str(clip), "loop": True}},
        webhooks={"relay": {"url": f"http://127.0.0.1:{relay_port}/s3cret", "headers": {"X-Key": "s3cret"}}},
        notifications={"guard": {"url_env": "GUARD_URL"}},
        rules={"lab": {"outputs": ["relay", "guard"], "picture": True, "liveness": "any"}},
    )
    unreachable_proxy = {"http_proxy": f"http://127.0.0.1:{find_free_port()}", "no_proxy": ""}
    enrolled_cli.environment |= {"GUARD_URL": build_ntfy_url(ntfy_port)} | unreachable_proxy
    service = enrolled_cli.start_service()
    expired_series = 'alerts_dropped_total{output="webhook relay",reason="expired"}'
    wait_until(lambda: service.get_metric(expired_series) >= 2)
    with ApiClient(enrolled_cli, service) as api:
        health_text = api.get("health").text
    assert health_text.count("Connection refused") == 2
    expired_count = service.get_metric(expired_series)

    with closing(WebhookReceiver(relay_port)) as relay, closing(WebhookReceiver(ntfy_port)) as ntfy:
        first_alert = wait_until(lambda: relay.list_events("/s3cret"))[0]
        wait_until(lambda: len(ntfy.accepted_requests) >= first_alert["seq"])
        assert service.send_interrupt() == 0
    assert first_alert["seq"] > expired_count
    assert relay.accepted_requests[0].headers["X-Key"] == "s3cret"
    assert len(relay.list_events("/s3cret")) == len(relay.accepted_requests)
    assert {request.body[:2] for request in ntfy.accepted_requests} == {b"\xff\xd8"}
    assert not re.search("s3cret|Traceback", f"{service.read_log()}{health_text}")
    assert "s3cret" not in str(read_state_bytes(enrolled_cli))
