"""Talos runs none of Drydock's programs, so its API is the sign that it has booted."""

import socket
import ssl

from drydock.net.limits import seconds_left

_PATIENCE_SECONDS = 2.0
# The second is what Go sent before 1.21, and sends under TLS 1.2.
_WANTS_CERTIFICATE = ("TLSV13_ALERT_CERTIFICATE_REQUIRED", "SSLV3_ALERT_BAD_CERTIFICATE")


def api_fault(host: str, port: int) -> str | None:
    """Return why this is not yet the API of a configured Talos, which turns away a caller with no certificate.

    In maintenance mode, where Talos stays when it finds no usable configuration, it lets anybody in.
    """
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    # Nothing is sent, so there is nothing to keep from an impostor.
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    context.set_alpn_protocols(["h2"])
    try:
        with (
            socket.create_connection((host, port), min(_PATIENCE_SECONDS, seconds_left())) as plain,
            context.wrap_socket(plain) as stream,
        ):
            greeting = stream.recv(1)
    except ssl.SSLError as error:
        return None if error.reason in _WANTS_CERTIFICATE else "what answers there does not speak Talos's TLS"
    except OSError as error:
        return error.strerror or "no answer"
    return "it asks for no certificate, as in maintenance mode" if greeting else "it hangs up"
