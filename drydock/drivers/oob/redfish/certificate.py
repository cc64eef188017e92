"""Looks at a BMC's certificate. Nothing but the TLS handshake is sent."""

import hashlib
import socket
import ssl
from contextlib import suppress
from dataclasses import replace

from cryptography import x509

from drydock.drivers.oob.redfish.endpoint import Defaults, Endpoint
from drydock.drivers.oob.survey import Certificate, Survey
from drydock.net.http import origin_of
from drydock.net.limits import seconds_left
from drydock.objects.findings import Level
from drydock.objects.site import Bmc

_HANDSHAKE_SECONDS = 10.0


def note_accepted(endpoint: Endpoint, der: bytes | None, survey: Survey) -> None:
    """Add the certificate of a connection that has carried a request to `survey`."""
    if endpoint.tls is None or der is None:
        remedy = "Turn HTTPS on, remove use_ssl = false, and probe again for the fingerprint."
        survey.note(Level.WARNING, "certificate", "plain HTTP carries the BMC's password unencrypted", remedy)
    else:
        _note(endpoint, der, None, survey)


def note_refused(bmc: Bmc, defaults: Defaults, survey: Survey) -> bool:
    """Fetch the certificate that a request has refused, and add it to `survey`. Return whether it is refused again."""
    endpoint, refusal = Endpoint.of(bmc, defaults), None
    try:
        try:
            der = _shown_by(endpoint)
        except ssl.SSLCertVerificationError as error:
            refusal = f"the BMC's certificate is not trusted ({error.verify_message.rstrip('.')})"
            der = _shown_by(Endpoint.of(_unverified(bmc), defaults))
    except OSError:
        return False
    return not _note(endpoint, der, refusal, survey)


def _note(endpoint: Endpoint, der: bytes, refusal: str | None, survey: Survey) -> bool:
    assert endpoint.tls is not None
    digest = hashlib.sha256(der).digest()
    if endpoint.fingerprint not in (None, digest.hex()):
        refusal = "the BMC's certificate is not the one in oob.fingerprint: it is new, or another machine answers"
    is_checked = endpoint.fingerprint is not None or endpoint.tls.verify_mode != ssl.CERT_NONE
    survey.certificate = _described(der, digest.hex(":").upper(), is_trusted=is_checked and not refusal)
    pin = f'If this is the right BMC, pin it in the node\'s oob: fingerprint: "{survey.certificate.fingerprint}"'
    if refusal:
        survey.note(Level.ERROR, "certificate", f"{refusal}, so the password was not sent", pin)
    elif not is_checked:
        survey.note(Level.WARNING, "certificate", "verify is false, so whoever answers gets the BMC's password", pin)
    return not refusal


def _shown_by(endpoint: Endpoint) -> bytes:
    assert endpoint.tls is not None
    _, host, port = origin_of(endpoint.url)
    with socket.create_connection((host, port), min(seconds_left(), _HANDSHAKE_SECONDS)) as connection:
        # The timeout bounds the whole handshake, so a trickle of bytes cannot stretch it.
        connection.settimeout(min(seconds_left(), _HANDSHAKE_SECONDS))
        with endpoint.tls.wrap_socket(connection, server_hostname=host) as secured:
            return secured.getpeercert(binary_form=True) or b""


def _unverified(bmc: Bmc) -> Bmc:
    settings = {key: value for key, value in bmc.settings.items() if key not in ("ca_file", "fingerprint")}
    return replace(bmc, settings=settings | {"use_ssl": "true", "verify": "false"})


def _described(der: bytes, fingerprint: str, is_trusted: bool) -> Certificate:
    # Factory certificates often break the rules of X.509, and can be pinned all the same.
    with suppress(ValueError, x509.InvalidVersion):
        parsed = x509.load_der_x509_certificate(der)
        names = parsed.subject.get_attributes_for_oid(x509.NameOID.COMMON_NAME)
        subject = str(names[0].value) if names else None
        return Certificate(fingerprint, is_trusted, subject, parsed.not_valid_after_utc.date().isoformat())
    return Certificate(fingerprint, is_trusted)
