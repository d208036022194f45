"""Self-signed TLS certificates, as cameras and small servers use."""

import ssl
import subprocess

from tests.support.system import require_program


def create_self_signed_certificate(directory, common_name, *extensions):
    """Return the paths of the new certificate and its private key."""
    certificate_path, key_path = directory / f"{common_name}.pem", directory / f"{common_name}.key"
    command = [require_program("openssl"), "req", "-x509", "-newkey", "rsa:2048", "-nodes"]
    command += ["-subj", f"/CN={common_name}", "-out", certificate_path, "-keyout", key_path]
    command += [argument for extension in extensions for argument in ("-addext", extension)]
    subprocess.run(command, check=True, capture_output=True)
    return certificate_path, key_path


def enable_tls(server, certificate):
    """Make the `socketserver` `server` use `certificate`, a result of `create_self_signed_certificate`."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(*certificate)
    server.socket = context.wrap_socket(server.socket, server_side=True)
