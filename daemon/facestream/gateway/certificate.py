"""The self-signed certificate that the gateway serves beyond loopback when `tls` is not set."""

import ipaddress
import logging
import socket
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID

from facestream.core.errors import SetupError, describe_error
from facestream.core.files import write_atomically
from facestream.core.loopback import parse_host
from facestream.settings.models import Settings, Tls

logger = logging.getLogger(__name__)

# Clients pin this certificate, so each renewal is manual work for the operator.
VALIDITY_PERIOD = timedelta(days=3650)
RENEWAL_MARGIN = timedelta(days=365)
# A fixed start keeps the certificate valid if it was generated while the clock was ahead.
VALIDITY_START = datetime(2020, 1, 1, tzinfo=UTC)


def ensure_generated_certificate(settings: Settings) -> Tls:
    """Return the files in STATE/tls, after generating them unless they are valid for the configured names.

    The machine's host name is included but not required, because it changes with each new container.
    """
    directory = settings.state / "tls"
    files = Tls.model_construct(certificate=directory / "certificate.pem", key=directory / "key.pem")
    required_names = _convert_hosts(
        "localhost", "127.0.0.1", "::1", parse_host(settings.http), *settings.http_hosts
    )
    try:
        if not (certificate := _load_usable_certificate(files, required_names)):
            hostname = socket.gethostname()
            names = required_names | _convert_hosts(hostname, f"{hostname}.local")
            certificate = _generate_certificate(files, names)
    except OSError as error:
        raise SetupError(f"cannot store a certificate in {directory}: {describe_error(error)}") from None
    logger.info(
        "serving HTTPS with the self-signed certificate %s (SHA-256 fingerprint %s)",
        files.certificate,
        certificate.fingerprint(hashes.SHA256()).hex(":").upper(),
    )
    return files


def _convert_hosts(*hosts: str) -> set[x509.GeneralName]:
    """Return a subject alternative name for each of `hosts`, except wildcard addresses and invalid names."""
    names: set[x509.GeneralName] = set()
    for host in hosts:
        try:
            if not (address := ipaddress.ip_address(host)).is_unspecified:
                names.add(x509.IPAddress(address))
        except ValueError:
            with suppress(UnicodeError):
                names.add(x509.DNSName(host.lower().encode("idna").decode()))
    return names


def _load_usable_certificate(files: Tls, required_names: set[x509.GeneralName]) -> x509.Certificate | None:
    try:
        certificate = x509.load_pem_x509_certificate(files.certificate.read_bytes())
        key = serialization.load_pem_private_key(files.key.read_bytes(), None)
        names = certificate.extensions.get_extension_for_class(x509.SubjectAlternativeName).value
    except FileNotFoundError, ValueError, x509.ExtensionNotFound:
        return None
    is_current = certificate.not_valid_after_utc > datetime.now(UTC) + RENEWAL_MARGIN
    is_usable = is_current and required_names <= set(names) and certificate.public_key() == key.public_key()
    return certificate if is_usable else None


def _generate_certificate(files: Tls, names: set[x509.GeneralName]) -> x509.Certificate:
    key = ec.generate_private_key(ec.SECP256R1())
    subject = x509.Name.from_rfc4514_string("CN=facestream")
    certificate = (
        x509.CertificateBuilder(
            issuer_name=subject,
            subject_name=subject,
            public_key=key.public_key(),
            serial_number=x509.random_serial_number(),
            not_valid_before=VALIDITY_START,
            not_valid_after=datetime.now(UTC) + VALIDITY_PERIOD,
        )
        .add_extension(x509.SubjectAlternativeName(sorted(names, key=repr)), critical=False)
        # A client that trusts this certificate does not thereby trust others that its key signs.
        .add_extension(x509.BasicConstraints(ca=False, path_length=None), critical=True)
        .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
        .sign(key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    write_atomically(
        files.key, key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    )
    write_atomically(files.certificate, certificate.public_bytes(pem))
    return certificate
