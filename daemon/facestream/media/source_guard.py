"""Making FFmpeg connect only to a checked address when it opens a `StoredCamera`.

FFmpeg is never given the host name, because it would resolve the name again.
"""

import socket
import ssl
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from facestream.core.address_guard import connect_to_addresses, resolve_host, select_address
from facestream.core.errors import InputError
from facestream.media.ffmpeg_errors import SourceTimeoutError
from facestream.media.live_stream import NetworkTarget, build_network_options, find_system_ca_file
from facestream.media.rtsp_relay import RtspRelay
from facestream.settings.stored_camera import StoredCamera

REDIRECT_REASON = "the camera redirects to another address, which is not followed"
# Python's default excludes RSA key exchange, the only kind that some cameras have. The others are preferred.
_TLS_1_2_CIPHERS = "ECDHE+AES:ECDHE+CHACHA20:DHE+AES:kRSA+AES:!aNULL:!aDSS:@SECLEVEL=2"


@contextmanager
def pin_http_target(camera: StoredCamera, timeout_s: float) -> Iterator[NetworkTarget]:
    """Yield a target with a checked address. FFmpeg may request it repeatedly until the block exits."""
    url = camera.parse_url()
    pinned_url = url._replace(host=select_address(url.host, url.port, timeout_s))
    options = build_network_options(camera) | {
        "headers": f"Host: {url.authority}\r\n",
        "verifyhost": camera.certificate_name or url.host,
    }
    with ExitStack() as stack:
        if camera.ca_certificate:
            # FFmpeg needs a path. A file without a name cannot be left behind.
            ca_file = stack.enter_context(tempfile.TemporaryFile(buffering=0))
            ca_file.write(camera.ca_certificate.encode())
            options["ca_file"] = f"/proc/self/fd/{ca_file.fileno()}"
        yield NetworkTarget(pinned_url.format_url(camera.username, camera.read_secret()), options)


@contextmanager
def relay_rtsp_target(camera: StoredCamera, timeout_s: float) -> Iterator[NetworkTarget]:
    """Yield the target of an `RtspRelay`, which FFmpeg must open in the block. It outlives the block."""
    url = camera.parse_url()
    camera_socket = connect_to_addresses(resolve_host(url.host), url.port, timeout_s)
    if camera.is_encrypted:
        camera_socket = _start_tls(camera_socket, camera, timeout_s)
    relay = RtspRelay(camera_socket)
    relay.start()
    relay_url = url._replace(scheme="rtsp", host="127.0.0.1", explicit_port=relay.port)
    try:
        # With RTP over UDP, the camera would choose an address to which FFmpeg sends packets.
        options = {"protocol_whitelist": "tcp"}
        yield NetworkTarget(relay_url.format_url(camera.username, camera.read_secret()), options)
    except InputError:
        if relay.is_redirected:
            raise InputError(REDIRECT_REASON) from None
        raise
    finally:
        relay.end_handshake()


def create_tls_context(ca_certificate: str | None, check_certificate: bool) -> ssl.SSLContext:
    """Unlike the default context, it accepts the incomplete extensions of a camera's own certificate."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.set_ciphers(_TLS_1_2_CIPHERS)
    if not check_certificate:
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    elif ca_certificate:
        context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
        context.load_verify_locations(cadata=ca_certificate)
    elif ca_file := find_system_ca_file():
        context.load_verify_locations(ca_file)
    return context


def _start_tls(camera_socket: socket.socket, camera: StoredCamera, timeout_s: float) -> ssl.SSLSocket:
    with camera_socket:  # `wrap_socket` detaches it, so it is closed only after an error.
        try:
            return create_tls_context(camera.ca_certificate, camera.check_certificate).wrap_socket(
                camera_socket, server_hostname=camera.certificate_name or camera.parse_url().host
            )
        except ssl.SSLCertVerificationError as error:
            cause = error.verify_message.partition(",")[0]  # After a mismatch, the rest names the host.
            advice = "see ca_certificate and certificate_name"
            raise InputError(f"the certificate is not trusted: {cause} ({advice})") from None
        except TimeoutError:
            raise SourceTimeoutError(timeout_s) from None
        except OSError, ValueError:
            raise InputError("the TLS handshake failed") from None
