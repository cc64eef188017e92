"""A cluster's certificate authorities and service account keys.

They are made here and kept in the database, so any control plane can be replaced, and a kubeconfig needs none of them.
Each secret is named by its path under /etc/kubernetes/pki.
"""

import base64
import hashlib
import hmac
import time
from collections.abc import Mapping
from datetime import UTC, datetime

import yaml
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat, PublicFormat
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

Secrets = Mapping[str, str]

_AUTHORITIES = {"ca": "kubernetes", "front-proxy-ca": "front-proxy-ca", "etcd/ca": "etcd-ca"}
_NEXT_KEY = "next-sa.key"
_TEN_YEARS = 3650 * 86_400
# A node's clock may be behind the service's.
_BACKDATED_SECONDS = 3600
_ADMINISTRATORS = "kubeadm:cluster-admins"
_LONGEST_NAME = 64


def new_secrets() -> dict[str, str]:
    secrets = {}
    for path, common_name in _AUTHORITIES.items():
        key, name = (
            ec.generate_private_key(ec.SECP256R1()),
            x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, common_name)]),
        )
        builder = _builder(name, name, key, time.time() + _TEN_YEARS, is_authority=True)
        builder = builder.add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
        secrets[f"{path}.key"] = _private_pem(key)
        secrets[f"{path}.crt"] = builder.sign(key, hashes.SHA256()).public_bytes(Encoding.PEM).decode()
    signing_key = _new_signing_key()
    return secrets | {"sa.key": signing_key, "sa.pub": _public_pem(signing_key)}


def control_plane_files(secrets: Secrets) -> dict[str, str]:
    return {f"/etc/kubernetes/pki/{path}": text for path, text in secrets.items() if path != _NEXT_KEY}


def with_next_key_trusted(secrets: Secrets) -> dict[str, str]:
    """A rotation that failed half way goes on with the key that it made, since some control planes may sign with it."""
    following = secrets.get(_NEXT_KEY) or _new_signing_key()
    return {**secrets, _NEXT_KEY: following, "sa.pub": _public_pem(following) + _public_pem(secrets["sa.key"])}


def with_next_key_signing(secrets: Secrets) -> dict[str, str]:
    """The old key stays trusted until the next rotation: running pods hold tokens that it signed."""
    return {path: text for path, text in secrets.items() if path != _NEXT_KEY} | {"sa.key": secrets[_NEXT_KEY]}


def authority_hash(secrets: Secrets) -> str:
    key = x509.load_pem_x509_certificate(secrets["ca.crt"].encode()).public_key()
    return "sha256:" + hashlib.sha256(key.public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo)).hexdigest()


def join_token(secrets: Secrets, task_id: str) -> str:
    """Derive the bootstrap token, so that every step of a join knows it and none has to store it."""
    digest = hmac.digest(secrets["ca.key"].encode(), f"join token {task_id}".encode(), "sha256")
    letters = base64.b32encode(digest).decode().lower()
    return f"{letters[:6]}.{letters[6:22]}"


def kubeconfig(secrets: Secrets, cluster: str, endpoint: str, user: str, expires: float) -> str:
    """The prefix keeps a caller from passing for one of Kubernetes' own users."""
    key, login = (
        ec.generate_private_key(ec.SECP256R1()),
        f"drydock:{user}".encode()[:_LONGEST_NAME].decode(errors="ignore"),
    )
    subject = x509.Name(
        [x509.NameAttribute(NameOID.ORGANIZATION_NAME, _ADMINISTRATORS), x509.NameAttribute(NameOID.COMMON_NAME, login)]
    )
    issuer = x509.load_pem_x509_certificate(secrets["ca.crt"].encode()).subject
    builder = _builder(subject, issuer, key, expires, is_authority=False)
    builder = builder.add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.CLIENT_AUTH]), critical=False)
    certificate = builder.sign(_private_key(secrets["ca.key"]), hashes.SHA256()).public_bytes(Encoding.PEM).decode()
    server = {"server": f"https://{endpoint}", "certificate-authority-data": _encoded(secrets["ca.crt"])}
    credentials = {"client-certificate-data": _encoded(certificate), "client-key-data": _encoded(_private_pem(key))}
    return yaml.safe_dump(
        {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": cluster,
            "contexts": [{"name": cluster, "context": {"cluster": cluster, "user": f"{login}@{cluster}"}}],
            "clusters": [{"name": cluster, "cluster": server}],
            "users": [{"name": f"{login}@{cluster}", "user": credentials}],
        },
        sort_keys=False,
    )


def _builder(
    subject: x509.Name, issuer: x509.Name, key: ec.EllipticCurvePrivateKey, expires: float, is_authority: bool
) -> x509.CertificateBuilder:
    usage = x509.KeyUsage(
        digital_signature=True,
        key_cert_sign=is_authority,
        content_commitment=False,
        key_encipherment=False,
        data_encipherment=False,
        key_agreement=False,
        crl_sign=False,
        encipher_only=False,
        decipher_only=False,
    )
    return (
        x509.CertificateBuilder(issuer, subject, key.public_key(), x509.random_serial_number())
        .not_valid_before(datetime.fromtimestamp(time.time() - _BACKDATED_SECONDS, UTC))
        .not_valid_after(datetime.fromtimestamp(expires, UTC))
        .add_extension(x509.BasicConstraints(is_authority, None), critical=True)
        .add_extension(usage, critical=True)
    )


def _new_signing_key() -> str:
    """Return an RSA key, since some programs that verify a cluster's tokens accept no other kind."""
    return _private_pem(rsa.generate_private_key(65537, 2048))


def _private_key(pem: str) -> ec.EllipticCurvePrivateKey | rsa.RSAPrivateKey:
    key = serialization.load_pem_private_key(pem.encode(), None)
    assert isinstance(key, ec.EllipticCurvePrivateKey | rsa.RSAPrivateKey)
    return key


def _private_pem(key: ec.EllipticCurvePrivateKey | rsa.RSAPrivateKey) -> str:
    return key.private_bytes(Encoding.PEM, PrivateFormat.TraditionalOpenSSL, NoEncryption()).decode()


def _public_pem(private_pem: str) -> str:
    return _private_key(private_pem).public_key().public_bytes(Encoding.PEM, PublicFormat.SubjectPublicKeyInfo).decode()


def _encoded(text: str) -> str:
    return base64.b64encode(text.encode()).decode()
