"""The `replay` and `hub` endpoints require a key on loopback too, where every local user can reach them."""

import pytest
import zmq
from zmq.utils.monitor import recv_monitor_message

from facestream.service.client import send_replay_request
from facestream.service.transport.keys import CurveKeyStore
from facestream.settings.models import Settings
from tests.support.system import TIMEOUT_S, find_free_port, wait_until
from tests.support.visits import store_visits


@pytest.fixture
def endpoints(enrolled_cli):
    """Start a hub whose history has a visit by Ada, and return its TCP endpoints by name."""
    addresses = {name: f"tcp://127.0.0.1:{find_free_port()}" for name in ("replay", "hub")}
    store_visits(enrolled_cli.state_directory, ("Ada", "door", 0))
    enrolled_cli.write_config(**addresses)
    collector = enrolled_cli.collect_events()
    enrolled_cli.start_process("hub")
    collector.wait_for_events("stats")
    return addresses


def request_history(settings):
    with zmq.Context() as context:
        return send_replay_request(context, settings, b'{"after": 0}')


def test_handshake_without_a_key_fails(endpoints, subtests):
    for name, endpoint in endpoints.items():
        with subtests.test(name), zmq.Context() as context, context.socket(zmq.DEALER) as socket:
            socket.linger = 0
            event_mask = zmq.EVENT_HANDSHAKE_SUCCEEDED | zmq.EVENT_DISCONNECTED
            with socket.get_monitor_socket(event_mask) as monitor:
                socket.connect(endpoint)
                assert monitor.poll(TIMEOUT_S * 1000)
                assert recv_monitor_message(monitor)["event"] == zmq.EVENT_DISCONNECTED
                socket.disable_monitor()


def test_client_on_the_hub_host_needs_no_key_setup(enrolled_cli, endpoints):
    settings = Settings(state=enrolled_cli.state_directory, **endpoints)
    assert b"Ada" in wait_until(lambda: request_history(settings))
    collector = enrolled_cli.collect_events()
    enrolled_cli.start_process("worker")
    collector.wait_for_events("stats", workers=1)


def test_client_with_another_state_directory_needs_an_allowed_key(enrolled_cli, endpoints, caplog):
    settings = Settings(state=enrolled_cli.directory / "other", **endpoints)
    hub_keys, client_keys = CurveKeyStore(enrolled_cli.state_directory), CurveKeyStore(settings.state)
    assert request_history(settings) is None
    assert "requires a key, and no hub is trusted" in caplog.text
    client_keys.trust_hub_key(hub_keys.get_public_key())
    assert request_history(settings) is None
    hub_keys.allow_key("other", client_keys.get_public_key())
    assert b"Ada" in wait_until(lambda: request_history(settings))
