"""A stand-in for an ONVIF camera: WS-Discovery, the device and media services, and both kinds of login."""

import base64
import hashlib
import re
import socket
import threading
import time
from contextlib import ExitStack, suppress
from datetime import UTC, datetime
from http.server import ThreadingHTTPServer
from xml.sax.saxutils import escape

from lxml import etree

from tests.support.cameras import CameraRequestHandler
from tests.support.certificates import enable_tls

USERNAME, PASSWORD = "operator", "s3cret &pass"
# (video source, profile token, encoding, width, height), deliberately not ordered by size.
CAMERA_PROFILES = (
    ("vs1", "third", "H264", 1280, 720),
    ("vs1", "main", "H264", 1920, 1080),
    ("vs1", "thumbnail", "JPEG", 160, 90),
    ("vs1", "sub", "H264", 640, 360),
)
_NAMESPACES = {
    "s": "http://www.w3.org/2003/05/soap-envelope",
    "d": "http://schemas.xmlsoap.org/ws/2005/04/discovery",
    "tds": "http://www.onvif.org/ver10/device/wsdl",
    "dn": "http://www.onvif.org/ver10/network/wsdl",
    "trt": "http://www.onvif.org/ver10/media/wsdl",
    "tr2": "http://www.onvif.org/ver20/media/wsdl",
    "tt": "http://www.onvif.org/ver10/schema",
    "ter": "http://www.onvif.org/ver10/error",
    "wsse": "http://docs.oasis-open.org/wss/2004/01/oasis-200401-wss-wssecurity-secext-1.0.xsd",
}
_MAX_CLOCK_DIFFERENCE_S = 600


def build_envelope(body):
    declarations = " ".join(f'xmlns:{prefix}="{uri}"' for prefix, uri in _NAMESPACES.items())
    return f"<s:Envelope {declarations}><s:Body>{body}</s:Body></s:Envelope>".encode()


def build_probe_match(addresses, scopes="onvif://www.onvif.org/name/Front%20door"):
    match = _element("d:ProbeMatch", _element("d:Scopes", scopes), _element("d:XAddrs", addresses))
    return build_envelope(_element("d:ProbeMatches", match))


def _element(name, *children, **attributes):
    attribute_text = "".join(f' {key}="{value}"' for key, value in attributes.items())
    return f"<{name}{attribute_text}>{''.join(map(str, children))}</{name}>"


def _build_fault(subcode):
    code = _element(
        "s:Code", _element("s:Value", "s:Sender"), _element("s:Subcode", _element("s:Value", subcode))
    )
    return build_envelope(_element("s:Fault", code, _element("s:Reason", _element("s:Text", subcode))))


class OnvifDevice(ExitStack):
    """Serves on `host`, in the calling thread's network namespace.

    A legacy device has only GetCapabilities, Media and WS-UsernameToken, and a clock that is a year slow.
    Another has GetServices, Media, Media2 and HTTP digest authentication.
    """

    def __init__(self, host="127.0.0.1", *, is_legacy=False, profiles=CAMERA_PROFILES, certificate=None):
        super().__init__()
        self._host, self._is_legacy, self._profiles = host, is_legacy, profiles
        self._clock_offset_s = -365 * 86400 * is_legacy
        server = self.enter_context(ThreadingHTTPServer((host, 0), CameraRequestHandler))
        if certificate:
            enable_tls(server, certificate)
        server.handle_get = self._handle_request
        threading.Thread(target=server.serve_forever, args=(0.05,)).start()
        self.callback(server.shutdown)
        self.address = f"{host}:{server.server_port}"
        self.media_url = f"http://{self.address}/onvif/media"
        self.stream_url_template = f"rtsp://{host}/{{token}}"
        self.refused_login_count, self.probe_count, self.requests = 0, 0, []
        # A test changes these attributes to reproduce a deviation from the specification.
        self.authentication_fault = 400 if is_legacy else 401, "ter:NotAuthorized"
        self.clock_element = "tt:UTCDateTime"
        self.media2_profiles = profiles
        """With None, GetProfiles of Media2 returns a fault."""
        self.unavailable_tokens = set()

    def answer_probes(self):
        """Join the WS-Discovery multicast group. Call this only inside a `VirtualNetwork` host."""
        probe_socket = self.enter_context(socket.socket(socket.AF_INET, socket.SOCK_DGRAM))
        probe_socket.bind(("239.255.255.250", 3702))
        membership = socket.inet_aton("239.255.255.250") + socket.inet_aton(self._host)
        probe_socket.setsockopt(socket.IPPROTO_IP, socket.IP_ADD_MEMBERSHIP, membership)
        probe_socket.settimeout(0.1)
        stop_event = threading.Event()

        def serve_probes():
            while not stop_event.is_set():
                with suppress(TimeoutError):
                    self._answer_probe(probe_socket, *probe_socket.recvfrom(65535))

        (thread := threading.Thread(target=serve_probes)).start()
        self.callback(thread.join)
        self.callback(stop_event.set)

    def _answer_probe(self, probe_socket, datagram, sender):
        self.probe_count += 1
        types = etree.fromstring(datagram).find("s:Body/d:Probe/d:Types", _NAMESPACES)
        prefix, name = types.text.split(":")
        expected_prefix, expected_name = (
            ("dn", "NetworkVideoTransmitter") if self._is_legacy else ("tds", "Device")
        )
        if (types.nsmap[prefix], name) == (_NAMESPACES[expected_prefix], expected_name):
            addresses = " ".join(
                f"http://{host}/onvif/device_service" for host in ("169.254.7.7", self.address)
            )
            scopes = "onvif://www.onvif.org/name/Front%20door onvif://www.onvif.org/hardware/%3Cb%3EX1"
            probe_socket.sendto(build_probe_match(addresses, scopes), sender)

    def _handle_request(self, request):
        body = request.rfile.read(int(request.headers["Content-Length"]))
        self.requests.append(bytes(request.headers) + body)
        envelope = etree.fromstring(body)
        operation = envelope.find("s:Body", _NAMESPACES)[0]
        name, headers = etree.QName(operation).localname, {"Content-Type": "application/soap+xml"}
        is_public = name in ("GetSystemDateAndTime", "GetServices", "GetCapabilities")
        expected_path = "/onvif/device_service" if is_public else "/onvif/media"
        if not is_public and not self._is_authorized(request, envelope):
            status_code, reply = self.authentication_fault[0], _build_fault(self.authentication_fault[1])
            if not self._is_legacy:
                headers["WWW-Authenticate"] = 'Digest realm="camera", nonce="abc", qop="auth"'
        elif request.path == expected_path and (content := self._build_content(name, operation)) is not None:
            prefix = "tds" if is_public else "trt" if self._is_legacy or not _is_media2(operation) else "tr2"
            assert etree.QName(operation).namespace == _NAMESPACES[prefix]
            status_code, reply = 200, build_envelope(_element(f"{prefix}:{name}Response", content))
        else:
            status_code, reply = 500, _build_fault("ter:ActionNotSupported")
        request.send_headers(status_code, headers | {"Content-Length": len(reply)})
        request.wfile.write(reply)

    def _is_authorized(self, request, envelope):
        token, authorization = envelope.find(".//{*}UsernameToken"), request.headers["Authorization"]
        assert token is None or authorization is None
        if self._is_legacy:
            is_valid = token is not None and self._is_valid_token(token)
        else:
            is_valid = authorization and _is_valid_digest(authorization)
        self.refused_login_count += not is_valid and (token is not None or authorization is not None)
        return is_valid

    def _is_valid_token(self, token):
        username, digest, nonce, created = (
            token.findtext(f"{{*}}{name}") for name in ("Username", "Password", "Nonce", "Created")
        )
        expected_digest = hashlib.sha1(base64.b64decode(nonce) + (created + PASSWORD).encode()).digest()
        age_s = time.time() + self._clock_offset_s - datetime.fromisoformat(created).timestamp()
        is_current = abs(age_s) < _MAX_CLOCK_DIFFERENCE_S
        return is_current and (username, base64.b64decode(digest)) == (USERNAME, expected_digest)

    def _build_content(self, name, operation):
        match name:
            case "GetSystemDateAndTime":
                now = datetime.fromtimestamp(time.time() + self._clock_offset_s, UTC)
                clock, date = (
                    [_element(f"tt:{field.title()}", getattr(now, field)) for field in fields.split()]
                    for fields in ("hour minute second", "year month day")
                )
                return _element(
                    "tds:SystemDateAndTime",
                    _element("tt:DateTimeType", "Manual"),
                    _element("tt:DaylightSavings", "false"),
                    _element(self.clock_element, _element("tt:Time", *clock), _element("tt:Date", *date)),
                )
            case "GetServices" if not self._is_legacy:
                version = _element("tds:Version", _element("tt:Major", 21), _element("tt:Minor", 6))
                address = _element("tds:XAddr", self.media_url)
                return "".join(
                    _element("tds:Service", _element("tds:Namespace", _NAMESPACES[prefix]), address, version)
                    for prefix in ("trt", "tr2")
                )
            case "GetCapabilities":
                return _element(
                    "tds:Capabilities", _element("tt:Media", _element("tt:XAddr", self.media_url))
                )
            case "GetProfiles" if not _is_media2(operation):
                # The schema of Media has no H.265 encoding.
                return "".join(_build_profile(False, *item) for item in self._profiles if item[2] != "H265")
            case "GetProfiles" if self.media2_profiles is not None:
                # Media2 returns only the configurations that the request names.
                includes_video = operation.find("{*}Type") is not None
                return "".join(_build_profile(True, *item) for item in self.media2_profiles if includes_video)
            case "GetStreamUri" if operation.findtext("{*}ProfileToken") not in self.unavailable_tokens:
                uri = escape(self.stream_url_template.format(token=operation.findtext("{*}ProfileToken")))
                if _is_media2(operation):
                    return _element("tr2:Uri", uri)
                return _element("trt:MediaUri", _element("tt:Uri", uri))
        return None


def _is_media2(operation):
    return etree.QName(operation).namespace == _NAMESPACES["tr2"]


def _build_profile(is_media2, source_token, token, encoding, width, height):
    header = _element("tt:Name", token) + _element("tt:UseCount", 1)
    bounds = _element("tt:Bounds", x=0, y=0, width=1920, height=1080)
    source = header + _element("tt:SourceToken", source_token) + bounds
    resolution = _element("tt:Resolution", _element("tt:Width", width), _element("tt:Height", height))
    encoder = header + _element("tt:Encoding", encoding) + resolution + _element("tt:Quality", 4)
    if not is_media2:
        return _element(
            "trt:Profiles",
            _element("tt:Name", token),
            _element("tt:VideoSourceConfiguration", source, token="s"),
            _element("tt:VideoEncoderConfiguration", encoder, token="e"),
            token=token,
        )
    configurations = _element("tr2:VideoSource", source, token="s") + _element(
        "tr2:VideoEncoder", encoder, token="e"
    )
    return _element(
        "tr2:Profiles",
        _element("tr2:Name", token),
        _element("tr2:Configurations", configurations),
        token=token,
    )


def _is_valid_digest(authorization):
    def compute_hash(*parts):
        return hashlib.md5(":".join(parts).encode()).hexdigest()

    fields = dict(re.findall(r'(\w+)="?([^",]*)', authorization))
    return fields.get("response") == compute_hash(
        compute_hash(USERNAME, "camera", PASSWORD),
        "abc",
        fields["nc"],
        fields["cnonce"],
        "auth",
        compute_hash("POST", fields["uri"]),
    )
