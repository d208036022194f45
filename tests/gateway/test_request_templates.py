"""A webhook's method, authentication, and the templates of its URL, headers and body."""

import base64
import hashlib
import json
from urllib.parse import parse_qs, unquote
from urllib.request import parse_http_list, parse_keqv_list
from xml.etree import ElementTree

import httpx2
import pytest
import yaml
from hypothesis import example, given, strategies

from facestream.core.errors import SetupError
from facestream.events import Person
from facestream.gateway.outputs.request_template import RequestTemplate
from facestream.gateway.outputs.webhook import WebhookSink
from facestream.settings.outputs import Webhook
from tests.gateway.alert_outputs import build_alert
from tests.support.docs import find_example

PASSWORD = "s3cret"


def render_request(name, **settings):
    template = RequestTemplate("relay", Webhook(**{"url": "http://127.0.0.1/"} | settings))
    return template.render_alert_request(build_alert(person=Person("1", name)))


def send_documented_request(receiver, webhook_name):
    """Send an alert to `receiver` with the manual's settings, and return the accepted request."""
    settings = yaml.safe_load(find_example("integrations.md", "Switch.Set"))["webhooks"][webhook_name]
    settings["url"] = f"{receiver.url}/{settings['url'].split('/', 3)[3]}"
    if "auth" in settings:
        settings["auth"] |= {"password": PASSWORD, "password_file": None}
    WebhookSink(webhook_name, Webhook(**settings)).send_command(build_alert(), 60)
    (request,) = receiver.accepted_requests
    return request


@given(strategies.text(min_size=1))
@example("..")
@example('", "on": false, "x": "${rule}')
@example("a&on=false#/../\r\nX-Injected: 1")
def test_name_stays_text_in_the_url_the_headers_and_the_body(name):
    request = render_request(
        name,
        url="http://127.0.0.1/door/${name}/open?name=${name}&on=true",
        headers={"X-Name": "<${name}>"},
        body='{"name": "${name}", "on": true}',
    )
    path, _, query = httpx2.URL(request.url).raw_path.decode().partition("?")
    assert [unquote(segment) for segment in path.split("/")] == ["", "door", name, "open"]
    assert parse_qs(query) == {"name": [name], "on": ["true"]}
    assert request.headers["x-name"].isascii()
    assert request.headers["x-name"].isprintable()
    assert unquote(request.headers["x-name"]) == f"<{name}>"
    assert json.loads(request.body) == {"name": name, "on": True}
    form_headers = {"Content-Type": "application/x-www-form-urlencoded"}
    form_request = render_request(name, headers=form_headers, body="name=${name}&on=true")
    assert parse_qs(form_request.body.decode()) == {"name": [name], "on": ["true"]}


def test_name_stays_text_in_xml_and_on_one_line_in_plain_text():
    name = '</a><b c="&">'
    request = render_request(name, headers={"Content-Type": "text/xml"}, body='<a b="${name}">${name}</a>')
    element = ElementTree.fromstring(request.body)
    assert (element.text, element.get("b")) == (name, name)
    assert render_request("Zoë\nOPEN", body="${name} at ${camera}").body.decode() == "Zoë OPEN at door"


@pytest.mark.parametrize(
    ("settings", "expected_error"),
    [
        ({"body": "${name.__class__}"}, "body: has an unknown placeholder"),
        ({"headers": {"X-Name": "${nmae}"}}, "headers: has an unknown placeholder"),
        ({"url": "http://${name}/"}, "url: has a placeholder outside its path and query"),
        ({"auth": {"scheme": "bearer", "password": "a\nb"}}, "auth: the bearer token is not"),
    ],
)
def test_invalid_template_is_a_setup_error(settings, expected_error):
    with pytest.raises(SetupError, match=f"webhooks.relay.{expected_error}"):
        WebhookSink("relay", Webhook(**{"url": "http://127.0.0.1/"} | settings))


def test_shelly_example_passes_sha256_digest_authentication(http_receiver):
    def compute_hash(*parts):
        return hashlib.sha256(":".join(parts).encode()).hexdigest()

    def verify_digest(handler):  # RFC 7616, section 3.4.1.
        if "Authorization" not in handler.headers:
            return 401
        fields = parse_keqv_list(parse_http_list(handler.headers["Authorization"].removeprefix("Digest ")))
        ha1, ha2 = compute_hash("admin", "shelly", PASSWORD), compute_hash("GET", handler.path)
        expected_response = compute_hash(ha1, "60dc59c6", fields["nc"], fields["cnonce"], "auth", ha2)
        return 200 if fields["response"] == expected_response else 401

    http_receiver.select_status_code = verify_digest
    challenge = 'Digest qop="auth", realm="shelly", nonce="60dc59c6", algorithm=SHA-256'
    http_receiver.response_headers = {"WWW-Authenticate": challenge}
    request = send_documented_request(http_receiver, "shelly")
    assert (request.method, request.body) == ("GET", b"")
    assert request.path == "/rpc/Switch.Set?id=0&on=true&toggle_after=3"


def test_tasmota_example_sends_its_command_in_the_query(http_receiver):
    request = send_documented_request(http_receiver, "tasmota")
    assert (request.method, parse_qs(request.path)["cmnd"]) == ("GET", ["Power On"])


def test_esphome_example_posts_no_body_with_basic_authentication(http_receiver):
    request = send_documented_request(http_receiver, "esphome")
    assert (request.method, request.headers["Content-Length"]) == ("POST", "0")
    assert request.headers["Authorization"] == "Basic " + base64.b64encode(b"admin:s3cret").decode()
    assert "Content-Type" not in request.headers


def test_controller_example_sends_json_with_a_bearer_token(http_receiver):
    request = send_documented_request(http_receiver, "controller")
    assert (request.method, request.headers["Authorization"]) == ("PUT", f"Bearer {PASSWORD}")
    assert (request.headers["X-Door"], request.headers["Content-Type"]) == ("door", "application/json")
    assert json.loads(request.body) == {"unlock": True, "for": "Ada"}
