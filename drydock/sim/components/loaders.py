"""Secure Boot on a simulated machine. Its made-up UEFI programs hold no code, and their signatures sign nothing."""

import struct
from collections.abc import Collection, Mapping, Sequence
from datetime import UTC, datetime
from typing import Any

from cryptography import x509
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.serialization import Encoding, pkcs7

from drydock.agent.secure_boot.loaders import describe
from drydock.agent.secure_boot.policy import Policy
from drydock.sim.faults import Fault

THIRD_PARTY_CA = "Microsoft Corporation UEFI CA 2011"
WINDOWS_CA = "Microsoft Windows Production PCA 2011"

_HEADER_BYTES = 512


def trusted_authorities(faults: Collection[Fault]) -> list[str]:
    return [WINDOWS_CA] if Fault.NO_THIRD_PARTY_CA in faults else [WINDOWS_CA, THIRD_PARTY_CA]


def check_loaders(order: Mapping[str, Any], faults: Collection[Fault]) -> None:
    """Judge them as the agent does. An image whose loaders the order does not describe is taken to have shim."""
    chain = dict(order.get("whole_disk", {}).get("loader_chain", ())) or {"shimx64.efi": describe(made_up_loader())}
    Policy(frozenset(trusted_authorities(faults))).check(chain)


def made_up_loader(authorities: Sequence[str] = (THIRD_PARTY_CA,), sbat: str = "") -> bytes:
    body, table = _padded(sbat.encode()), b""
    for authority in authorities:
        signature = _padded(pkcs7.serialize_certificates([made_up_certificate("Signer", authority)], Encoding.DER))
        table += struct.pack("<IHH", 8 + len(signature), 0x200, 2) + signature
    header = struct.pack("<2s58xI4sHH12xH2x", b"MZ", 64, b"PE\0\0", 0x8664, 1, 240)
    header += struct.pack("<H142xII88x", 0x20B, _HEADER_BYTES + len(body) if table else 0, len(table))
    header += struct.pack("<8s8xII", b".sbat", len(body), _HEADER_BYTES)
    return header.ljust(_HEADER_BYTES, b"\0") + body + table


def made_up_certificate(subject: str, issuer: str) -> x509.Certificate:
    key, day = Ed25519PrivateKey.generate(), datetime(2011, 1, 1, tzinfo=UTC)
    issuer_name, subject_name = (
        x509.Name([x509.NameAttribute(x509.OID_COMMON_NAME, one)]) for one in (issuer, subject)
    )
    return x509.CertificateBuilder(issuer_name, subject_name, key.public_key(), 1, day, day).sign(key, None)


def _padded(content: bytes) -> bytes:
    return content + bytes(-len(content) % 8)
