"""Listening on the machine's own name, which Debian's /etc/hosts maps to 127.0.1.1."""

from contextlib import ExitStack

import pytest

from facestream.service.transport.host_names import find_loopback_alias_address
from facestream.service.transport.keys import CurveKeyStore
from tests.support.command import CommandRunner
from tests.support.network import VirtualNetwork


def configure_host(runner, network_prefix, hub_address):
    """Make `runner` use a private /etc/hosts, in which the name `nvr` has `hub_address`."""
    hosts_path = runner.directory / "hosts"
    hosts_path.write_text(f"127.0.0.1 localhost\n{hub_address} nvr\n")
    script = 'mount --bind "$0" /etc/hosts && exec "$@"'
    runner.command_prefix = [*network_prefix, "unshare", "--mount", "sh", "-c", script, hosts_path]
    # Fixed ports are safe here, because each host is a private network namespace.
    runner.write_config(profile="classic", hub="tcp://nvr:8745", http="nvr:8742")


def test_other_hosts_reach_a_hub_whose_name_resolves_locally_to_loopback(cli):
    (cli.directory / "remote").mkdir()
    with VirtualNetwork() as network, ExitStack() as stack:
        remote = stack.enter_context(CommandRunner(cli.directory / "remote"))
        hub_address, hub_prefix = network.add_host()
        configure_host(cli, hub_prefix, "127.0.1.1")
        configure_host(remote, network.add_host()[1], hub_address)
        hub_keys, remote_keys = CurveKeyStore(cli.state_directory), CurveKeyStore(remote.state_directory)
        hub_keys.allow_key("remote", remote_keys.get_public_key())
        remote_keys.trust_hub_key(hub_keys.get_public_key())
        collector, hub, gateway = cli.collect_events(), cli.start_process("hub"), cli.start_process("gateway")
        for runner in (cli, remote):
            runner.start_process("worker")
        collector.wait_for_events("stats", workers=2)
        hub.wait_for_log("nvr resolves to the loopback address 127.0.1.1 on this host; listening on 0.0.0.0")
        gateway.wait_for_log("http: nvr:8742 resolves to the loopback address 127.0.1.1, so other hosts")


@pytest.mark.parametrize(
    "host", ["localhost", "localhost.localdomain", "a.localhost", "ip6-loopback", "127.0.1.1", "[::1]", "*"]
)
def test_explicit_loopback_host_is_not_an_alias(host):
    assert find_loopback_alias_address(host) is None
