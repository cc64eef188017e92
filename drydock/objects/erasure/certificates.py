"""The certificate of an erasure, and its signature. Anybody who has the site's public key can check one."""

import base64
import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from drydock.objects.errors import DrydockError

KIND = "drydock/ErasureCertificate/v1"
_ALGORITHM = "Ed25519"
Json = dict[str, Any]


@dataclass(frozen=True, slots=True)
class Certify:
    """The effect that issues a certificate. The store adds the node, the task, who and when, and signs it."""

    statement: Mapping[str, Any]


@dataclass(frozen=True, slots=True)
class PublicKey:
    """The key that checks a site's certificates."""

    key: Ed25519PublicKey

    @classmethod
    def from_pem(cls, pem: bytes) -> "PublicKey":
        try:
            key = serialization.load_pem_public_key(pem)
        except (ValueError, UnsupportedAlgorithm):
            key = None
        if not isinstance(key, Ed25519PublicKey):
            raise DrydockError("that is no Ed25519 public key in PEM form, as `drydock certificate key` prints")
        return cls(key)

    @property
    def pem(self) -> str:
        return self._encoded(serialization.Encoding.PEM).decode()

    @property
    def id(self) -> str:
        return f"sha256:{hashlib.sha256(self._encoded(serialization.Encoding.DER)).hexdigest()}"

    def verify(self, text: bytes) -> Json:
        """Return the signed document in `text`, or raise unless this key signed exactly that."""
        try:
            document: Json = json.loads(text, object_pairs_hook=_without_repeats)
            signed, signature = signed_bytes(document["certificate"]), document["signature"]
            key_id, value = signature["key_id"], base64.b64decode(signature["value"], validate=True)
        except (ValueError, LookupError, TypeError, RecursionError) as error:
            raise DrydockError(
                f"that is no certificate as `drydock node certificate NAME --json` prints ({error!s:.100})"
            ) from error
        if key_id != self.id:
            raise DrydockError(f"the certificate names the key {key_id!r:.80}, and the one given is {self.id}")
        try:
            self.key.verify(value, signed)
        except InvalidSignature:
            raise DrydockError("the signature does not match: the certificate has been altered") from None
        if document != _envelope(document["certificate"], self, value):
            raise DrydockError("the certificate has been altered: it holds something that the signature does not cover")
        return document

    def _encoded(self, encoding: serialization.Encoding) -> bytes:
        return self.key.public_bytes(encoding, serialization.PublicFormat.SubjectPublicKeyInfo)


def sign(certificate: Mapping[str, Any], key: Ed25519PrivateKey) -> Json:
    return _envelope(certificate, PublicKey(key.public_key()), key.sign(signed_bytes(certificate)))


def signed_bytes(certificate: Mapping[str, Any]) -> bytes:
    """Sorted keys, no spaces and ASCII alone, so that any JSON tool can make the same bytes."""
    return json.dumps(certificate, sort_keys=True, separators=(",", ":")).encode()


def _envelope(certificate: Mapping[str, Any], key: PublicKey, value: bytes) -> Json:
    signature = {"algorithm": _ALGORITHM, "key_id": key.id, "value": base64.b64encode(value).decode()}
    return {"certificate": certificate, "signature": signature}


def _without_repeats(pairs: list[tuple[str, Any]]) -> Json:
    """A person would read the first of two values, and the signature would be checked against the second."""
    if len(fields := dict(pairs)) < len(pairs):
        raise ValueError("it has a key twice")
    return fields
