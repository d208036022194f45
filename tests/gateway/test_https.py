"""Beyond loopback, the gateway serves HTTPS unless a reverse proxy is declared."""

import ssl
from datetime import timedelta
from functools import partial

import httpx2
import pytest

from facestream.gateway import certificate
from facestream.gateway.certificate import ensure_generated_certificate
from facestream.settings.models import Settings
from tests.support.certificates import create_self_signed_certificate
from tests.support.network import VirtualNetwork
from tests.support.system import TIMEOUT_S, find_free_port

# A fixed port is safe, because each host is a private network namespace.
PORT = 8742
send_get_request = partial(httpx2.get, trust_env=False, timeout=TIMEOUT_S)


@pytest.fixture
def network():
    with VirtualNetwork() as virtual_network:
        yield virtual_network


def start_service(cli, **settings):
    """Return the service's process, and the headers of an administrator's request."""
    cli.write_config(profile="classic", http=f"0.0.0.0:{PORT}", **settings)
    service = cli.start_process("run")
    service.wait_for_log("events:")
    return service, {"Authorization": f"Bearer {cli('token').stdout.strip()}"}


def fetch_hsts_header(url, tls_context, host):
    response = send_get_request(url, verify=tls_context, headers={"Host": host}).raise_for_status()
    return response.headers.get("strict-transport-security")


def test_configured_certificate_is_required_and_served(cli):
    cli.write_config(
        tls={"certificate": "site.pem", "key": "site.key"},
        http_hosts=["nvr.example.org", "192.0.2.1", "localhost"],
    )
    result = cli("run", "--http", f"127.0.0.1:{find_free_port()}", expected_exit_code=2)
    assert "tls: cannot use" in result.stderr
    certificate_path, _ = create_self_signed_certificate(cli.directory, "site", "subjectAltName=IP:127.0.0.1")
    url = cli.start_service().url.replace("http:", "https:")
    tls_context = ssl.create_default_context(cafile=certificate_path)
    assert send_get_request(f"{url}/healthz", verify=tls_context).text == "ok\n"
    hosts = "nvr.example.org", "nvr.example.org:8742", "192.0.2.1", "[::1]", "localhost"
    assert [fetch_hsts_header(url, tls_context, host) for host in hosts] == ["max-age=31536000", *[None] * 4]


def test_other_host_gets_https_with_a_generated_certificate(cli, network):
    address, cli.command_prefix = network.add_host()
    service, headers = start_service(cli, http_hosts=[address, "nvr.example.org"])
    service.wait_for_log("SHA-256 fingerprint")
    assert cli("token", "--link").stdout.startswith("https://")
    assert (cli.state_directory / "tls/key.pem").stat().st_mode & 0o077 == 0
    tls_context = ssl.create_default_context(cafile=cli.state_directory / "tls/certificate.pem")
    with network.enter_host(network.add_host()[0]):
        response = send_get_request(
            f"https://{address}:{PORT}/api/people", headers=headers, verify=tls_context
        )
        assert response.status_code == 200
        assert fetch_hsts_header(f"https://{address}:{PORT}", tls_context, "nvr.example.org") is None
        with pytest.raises(httpx2.TransportError):
            send_get_request(f"http://{address}:{PORT}/healthz")


def test_plain_http_is_served_only_to_a_declared_proxy_that_terminates_tls(cli, network):
    address, cli.command_prefix = network.add_host()
    proxy_address, other_address = network.add_host()[0], network.add_host()[0]
    _, headers = start_service(cli, reverse_proxies=proxy_address)

    def fetch_status_code(source_address, path, scheme):
        forwarded_headers = {"X-Forwarded-Proto": scheme, "X-Forwarded-For": "192.0.2.7"}
        with network.enter_host(source_address):
            url = f"http://{address}:{PORT}{path}"
            return send_get_request(url, headers=headers | forwarded_headers).status_code

    for path in ("/", "/api/people"):
        assert fetch_status_code(proxy_address, path, "https") == 200
        assert fetch_status_code(proxy_address, path, "http") == 403
        assert fetch_status_code(other_address, path, "https") == 403
    assert fetch_status_code(other_address, "/healthz", "http") == 200


def test_generated_certificate_is_replaced_only_when_it_is_unusable(directory, monkeypatch):
    def read_certificate(*hosts):
        settings = Settings(state=directory, http=f"0.0.0.0:{PORT}", http_hosts=hosts)
        files = ensure_generated_certificate(settings)
        ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(files.certificate, files.key)
        return files.certificate.read_bytes()

    certificates = [read_certificate("nvr.example.org")]
    monkeypatch.setattr("socket.gethostname", lambda: "new-container")
    assert read_certificate("NVR.example.org") == read_certificate() == certificates[0]
    certificates.append(read_certificate("tür.example.org", "2001:db8::1"))
    (directory / "tls/key.pem").write_text("")
    certificates.append(read_certificate())
    monkeypatch.setattr(certificate, "RENEWAL_MARGIN", certificate.VALIDITY_PERIOD + timedelta(days=1))
    certificates.append(read_certificate())
    assert len(set(certificates)) == 4


@pytest.mark.parametrize(
    ("settings", "expected_url"),
    [
        ({}, "http://127.0.0.1:8742"),
        ({"http": "localhost:80"}, "http://localhost:80"),
        ({"http": "[::1]:80"}, "http://[::1]:80"),
        ({"http": "[::]:80"}, "https://[::1]:80"),
        ({"http": "nvr:80"}, "https://nvr:80"),
        ({"http": "0.0.0.0:80", "reverse_proxies": "10.0.0.0/8"}, "http://127.0.0.1:80"),
    ],
)
def test_url_scheme_follows_the_listen_address(settings, expected_url):
    assert Settings(**settings).url == expected_url
