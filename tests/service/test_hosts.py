"""Roles on separate hosts, CURVE authentication, and the service's outgoing connections."""

import json
import re
import signal
from contextlib import ExitStack
from types import SimpleNamespace

import pytest
import zmq
from zmq.utils import z85

from facestream.service.hub.authentication import CurveAuthenticator
from facestream.service.transport.keys import ZAP_DOMAIN, CurveKeyStore
from facestream.settings.models import Settings
from tests.service.assertions import assert_tracks_balanced
from tests.support.command import CommandRunner
from tests.support.network import VirtualNetwork
from tests.support.system import find_free_port, require_program, wait_until

# Each host's monotonic clock minus the hub's.
CLOCK_OFFSETS_S = {"capture": 100_000, "worker": 7, "subscriber": 0}
# Fixed ports are safe here, because each host is a private network namespace.
HUB_PORTS = {"hub": 8745, "events": 8743, "replay": 8744}


@pytest.fixture
def cluster(enrolled_cli, looping_camera):
    """Four hosts, each with a `CommandRunner`. All trust the hub's key, and the hub allows no key yet."""
    with VirtualNetwork() as network, ExitStack() as stack:
        hub_address, enrolled_cli.command_prefix = network.add_host()
        enrolled_cli.write_config(**{name: f"tcp://0.0.0.0:{port}" for name, port in HUB_PORTS.items()})
        hub_endpoints = {name: f"tcp://{hub_address}:{port}" for name, port in HUB_PORTS.items()}
        hub_key, hosts = enrolled_cli("keys", "show").stdout.strip(), {}
        for name, clock_offset_s in CLOCK_OFFSETS_S.items():
            (enrolled_cli.directory / name).mkdir()
            host = hosts[name] = stack.enter_context(CommandRunner(enrolled_cli.directory / name))
            host.address, namespace_prefix = network.add_host()
            host.command_prefix = [*namespace_prefix, "unshare", "--time", f"--monotonic={clock_offset_s}"]
            host.write_config(cameras={"door": looping_camera}, **hub_endpoints)
            host.public_key = CurveKeyStore(host.state_directory).get_public_key()
            host("keys", "trust", hub_key)
        yield SimpleNamespace(network=network, hub=enrolled_cli, hub_address=hub_address, **hosts)


def read_printed_seqs(watch_process):
    lines = watch_process.read_stdout().splitlines(keepends=True)
    return [json.loads(line)["seq"] for line in lines if line.endswith("\n")]


def test_cluster_handles_key_changes_clock_offsets_and_partitions(cluster):
    for name in ("capture", "subscriber"):
        cluster.hub("keys", "allow", name, getattr(cluster, name).public_key)
    collector, hub = cluster.hub.collect_events(), cluster.hub.start_process("hub")
    capture, worker = cluster.capture.start_process("capture"), cluster.worker.start_process("worker")
    watch_process = cluster.subscriber.start_process("watch", "--json", "--after", 0)

    # An unknown key is refused; once allowed, it is accepted without a restart.
    hub.wait_for_log(f"refused a connection with the key {cluster.worker.public_key}")
    worker.wait_for_log("is this host's key allowed?")
    assert {event["workers"] for event in collector.wait_for_events("stats")} == {0}
    cluster.hub("keys", "allow", "worker", cluster.worker.public_key)
    collector.wait_for_events("identified", 3, status="known")
    # Without clock offset correction, the latencies would be 0 or more than a day.
    assert all(0 < event["latency_ms"] < 30_000 for event in collector.wait_for_events("appeared"))

    for address in (cluster.capture.address, cluster.worker.address, cluster.hub_address):
        start_index = collector.get_next_index()
        cluster.network.set_connected(address, False)
        if address != cluster.worker.address:
            collector.wait_for_events("camera", start_index=start_index, status="offline")
        if address != cluster.capture.address:
            collector.wait_for_events("stats", start_index=start_index, workers=0)
        start_index = collector.get_next_index()
        cluster.network.set_connected(address, True)
        collector.wait_for_events("identified", start_index=start_index, status="known")
    last_seq = collector.filter_events("identified")[-1]["seq"]
    wait_until(lambda: last_seq in read_printed_seqs(watch_process), watch_process.read_log)
    assert read_printed_seqs(watch_process)[:last_seq] == list(range(1, last_seq + 1))

    # Revocation disconnects established clients, and the clients that are still allowed reconnect.
    for name in ("worker", "subscriber"):
        cluster.hub("keys", "revoke", name)
    hub.wait_for_log(f"refused a connection with the key {cluster.subscriber.public_key}")
    stats_event = collector.wait_for_events("stats", start_index=collector.get_next_index(), workers=0)[0]
    cluster.hub("keys", "allow", "worker", cluster.worker.public_key)
    collector.wait_for_events("identified", start_index=collector.get_next_index(), status="known")
    assert max(read_printed_seqs(watch_process)) <= stats_event["last_seq"]

    for process in (capture, worker, hub, watch_process):
        assert process.send_interrupt() == 0
        assert "Traceback" not in process.read_log()
    assert_tracks_balanced(cluster.hub.read_history())


@pytest.mark.parametrize(
    ("command", "option", "expected_error"),
    [
        ("hub", "--hub", "no key is allowed"),
        ("hub", "--events", "no key is allowed"),
        ("run", "--replay", "no key is allowed"),
        ("worker", "--hub", "no hub is trusted"),
        ("watch", "--events", "no hub is trusted"),
    ],
)
def test_non_loopback_endpoint_requires_keys(cli, command, option, expected_error):
    with VirtualNetwork() as network:
        address, cli.command_prefix = network.add_host()
        stderr = cli(command, option, f"tcp://{address}:8745", expected_exit_code=2).stderr
    assert stderr.count("\n") == 1
    assert f"is not a loopback address, and {expected_error}" in stderr


def test_keys_commands_show_allow_list_and_revoke(cli):
    def run_failing_command(*arguments):
        return cli("keys", *arguments, expected_exit_code=2).stderr

    host_key, client_key = cli("keys", "show").stdout.strip(), "ab" * 32
    assert re.fullmatch("[0-9a-f]{64}", host_key)
    assert cli("keys", "show").stdout.strip() == host_key
    assert (cli.state_directory / "keys/secret.key").stat().st_mode & 0o777 == 0o600
    cli("keys", "allow", "client", client_key)
    assert cli("keys", "list").stdout == f"{client_key}  client\n"
    assert "revoke it first" in run_failing_command("allow", "client", host_key)
    assert "is not a valid key:" in run_failing_command("allow", "other", "abc")
    assert "is not a valid key name" in run_failing_command("allow", "../secret", client_key)
    cli("keys", "allow", "alias", client_key)
    cli("keys", "revoke", "client")
    assert cli("keys", "list").stdout == ""
    assert "no key is allowed under" in run_failing_command("revoke", "client")


@pytest.mark.parametrize("profile_name", ["neural", "classic"])
def test_service_connects_only_to_configured_addresses(enrolled_cli, rtsp_server, clip, profile_name):
    rtsp_server.publish_clip(clip)
    enrolled_cli.write_config(
        profile=profile_name,
        cameras={"door": rtsp_server.get_url()},
        events=f"tcp://127.0.0.1:{find_free_port()}",
    )
    trace_path, syscall_filter = enrolled_cli.directory / "trace", "trace=connect,sendto,sendmsg,sendmmsg"
    strace_options = ["-f", "--seccomp-bpf", "-s0", "-e", syscall_filter, "-o", trace_path]
    enrolled_cli.command_prefix = [require_program("strace"), *strace_options]
    collector, service = enrolled_cli.collect_events(), enrolled_cli.start_service()
    collector.wait_for_events("identified")
    assert service.fetch_path("/metrics")[0] == service.fetch_path("/")[0] == 200
    service.list_children()[0].send_signal(signal.SIGTERM)
    assert service.wait() == 0

    trace = trace_path.read_text()
    addresses = re.findall(r"sa_family=AF_INET6?, sin6?_port=htons\((\d+)\).*?\"(.*?)\"", trace)
    assert set(addresses) == {(str(rtsp_server.port), "127.0.0.1")}
    socket_paths = set(re.findall(r'sun_path=@?"(.*?)"', trace))
    assert f"{enrolled_cli.state_directory}/run/hub.sock" in socket_paths
    external_paths = {path for path in socket_paths if not path.startswith(str(enrolled_cli.state_directory))}
    # glibc queries nscd before it reads /etc/passwd or /etc/hosts.
    assert external_paths <= {"/var/run/nscd/socket"}


def test_endpoint_host_may_be_interface_name(cli):
    cli.write_config(hub=f"tcp://lo:{find_free_port()}")
    collector = cli.collect_events()
    for role in ("hub", "worker"):
        cli.start_process(role)
    collector.wait_for_events("stats", workers=1)


def test_authenticator_recovers_after_corrupt_key_file_is_restored(directory):
    z85_key = z85.encode(bytes.fromhex(CurveKeyStore(directory).get_public_key()))
    secret_key_path = directory / "keys/secret.key"
    secret_key = secret_key_path.read_text()
    with zmq.Context() as context:
        authenticator = CurveAuthenticator(context, Settings(state=directory))
        try:
            secret_key_path.write_text("")
            assert not authenticator.callback(ZAP_DOMAIN, z85_key)
            secret_key_path.write_text(secret_key)
            assert authenticator.callback(ZAP_DOMAIN, z85_key)
        finally:
            authenticator.stop()
