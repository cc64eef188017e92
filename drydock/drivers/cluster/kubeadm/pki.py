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
from secrets import token_hex

import yaml
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat, PublicFormat
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

Secrets = Mapping[str, str]
_Key = ec.EllipticCurvePrivateKey | rsa.RSAPrivateKey

_AUTHORITIES = {"ca": "kubernetes", "front-proxy-ca": "front-proxy-ca", "etcd/ca": "etcd-ca"}
_NEXT, _RETIRED = "next-", "retired-"
"""Secrets whose names start like this are no files."""
_NEXT_KEY, _NEXT_AUTHORITY, RETIRED_LOGIN = f"{_NEXT}sa.key", f"{_NEXT}authority/", f"{_RETIRED}login"
DIRECTORY, SIGNING_AUTHORITY = "/etc/kubernetes/pki", "signing-ca.crt"
_CHAIN = "ca-chain.crt"
_LONGEST_CHAIN = 4
_ONE_YEAR = 365 * 86_400
_TEN_YEARS = 3650 * 86_400
# A node's clock may be behind the service's.
_BACKDATED_SECONDS = 3600
_ADMINISTRATORS = "kubeadm:cluster-admins"
_LONGEST_NAME = 64


def new_secrets() -> dict[str, str]:
    signing_key = _new_signing_key()
    return _new_authorities() | {"sa.key": signing_key, "sa.pub": _public_pem(signing_key)}


def control_plane_files(secrets: Secrets, *, by_next: bool = False) -> dict[str, str]:
    """During a rotation they trust both authorities, and sign with the old ones unless `by_next`."""
    signing, other = (_promoted(secrets), secrets) if by_next else (secrets, _promoted(secrets))
    files = {path: text for path, text in signing.items() if not path.startswith((_NEXT, _RETIRED))}
    if is_rotating(secrets):
        # kubeadm signs with the first of several. The controller manager refuses a file that has more than one.
        files |= {f"{path}.crt": signing[f"{path}.crt"] + other[f"{path}.crt"] for path in _AUTHORITIES}
        files[SIGNING_AUTHORITY] = signing["ca.crt"]
    return {f"{DIRECTORY}/{path}": text for path, text in files.items()}


def is_rotating(secrets: Secrets) -> bool:
    return f"{_NEXT_AUTHORITY}ca.crt" in secrets


def trusted(secrets: Secrets, authority: str = "ca") -> str:
    return secrets[f"{authority}.crt"] + secrets.get(f"{_NEXT_AUTHORITY}{authority}.crt", "")


def with_next_authorities(secrets: Secrets) -> dict[str, str]:
    """Add new authorities, and a certificate by which the cluster's old one vouches for its successor.

    A program in a pod reads the authority once, at its start. API servers send that certificate along with their own,
    so that such programs go on trusting them. It gives the old authority no say in whom an API server trusts.
    """
    following = _new_authorities(f"-{token_hex(4)}")
    successor, predecessor = (_certificate(one["ca.crt"]).subject for one in (following, secrets))
    chain = _signed(_authority(successor, predecessor, _private_key(following["ca.key"])), secrets)
    earlier = x509.load_pem_x509_certificates(secrets[_CHAIN].encode()) if _CHAIN in secrets else []
    following[_CHAIN] = chain + "".join(map(_pem, earlier[: _LONGEST_CHAIN - 1]))
    return {**secrets, **{f"{_NEXT_AUTHORITY}{path}": text for path, text in following.items()}}


def without_old_authorities(secrets: Secrets) -> dict[str, str]:
    """All that stays of them is a login with no rights, by which to prove that each API server has dropped them."""
    return _promoted(secrets) | {
        RETIRED_LOGIN: "".join(_login(secrets, "drydock:retired", None, _TEN_YEARS + time.time()))
    }


def kubelet_login(secrets: Secrets, node_name: str) -> str:
    """Return a certificate from the new authority, and its key. The kubelet renews them by itself."""
    return "".join(_login(_promoted(secrets), f"system:node:{node_name}", "system:nodes", time.time() + _ONE_YEAR))


def with_next_key_trusted(secrets: Secrets) -> dict[str, str]:
    """A rotation that failed half way goes on with the key that it made, since some control planes may sign with it."""
    following = secrets.get(_NEXT_KEY) or _new_signing_key()
    return {**secrets, _NEXT_KEY: following, "sa.pub": _public_pem(following) + _public_pem(secrets["sa.key"])}


def with_next_key_signing(secrets: Secrets) -> dict[str, str]:
    """The old key stays trusted until the next rotation: running pods hold tokens that it signed."""
    return {path: text for path, text in secrets.items() if path != _NEXT_KEY} | {"sa.key": secrets[_NEXT_KEY]}


def authority_hash(secrets: Secrets) -> str:
    key = _certificate(secrets["ca.crt"]).public_key()
    return "sha256:" + hashlib.sha256(key.public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo)).hexdigest()


def join_token(secrets: Secrets, task_id: str) -> str:
    """Derive the bootstrap token, so that every step of a join knows it and none has to store it."""
    digest = hmac.digest(secrets["ca.key"].encode(), f"join token {task_id}".encode(), "sha256")
    letters = base64.b32encode(digest).decode().lower()
    return f"{letters[:6]}.{letters[6:22]}"


def kubeconfig(
    secrets: Secrets, cluster: str, endpoint: str, user: str, expires: float, *, by_next: bool = False
) -> str:
    """The prefix keeps a caller from passing for one of Kubernetes' own users."""
    login = f"drydock:{user}".encode()[:_LONGEST_NAME].decode(errors="ignore")
    certificate, key = _login(_promoted(secrets) if by_next else secrets, login, _ADMINISTRATORS, expires)
    server = server_entry(secrets, endpoint)
    credentials = {"client-certificate-data": _encoded(certificate), "client-key-data": _encoded(key)}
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


def server_entry(secrets: Secrets, endpoint: str) -> dict[str, str]:
    """Return what a kubeconfig says of the cluster."""
    return {"server": f"https://{endpoint}", "certificate-authority-data": _encoded(trusted(secrets))}


def _promoted(secrets: Secrets) -> dict[str, str]:
    """Return the secrets as they are once the next authorities, if there are any, have taken over."""
    following = {
        path.removeprefix(_NEXT_AUTHORITY): text for path, text in secrets.items() if path.startswith(_NEXT_AUTHORITY)
    }
    return {path: text for path, text in secrets.items() if not path.startswith(_NEXT_AUTHORITY)} | following


def _new_authorities(suffix: str = "") -> dict[str, str]:
    """Some programs find an issuer by its name alone, so a successor's name has a `suffix`."""
    secrets = {}
    for path, common_name in _AUTHORITIES.items():
        key, name = ec.generate_private_key(ec.SECP256R1()), _name(common_name + suffix)
        secrets[f"{path}.key"] = _private_pem(key)
        secrets[f"{path}.crt"] = _pem(_authority(name, name, key).sign(key, hashes.SHA256()))
    return secrets


def _authority(subject: x509.Name, issuer: x509.Name, key: _Key) -> x509.CertificateBuilder:
    builder = _builder(subject, issuer, key, time.time() + _TEN_YEARS, is_authority=True)
    return builder.add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)


def _login(secrets: Secrets, user: str, group: str | None, expires: float) -> tuple[str, str]:
    """Return a client's certificate and its key."""
    key, issuer = ec.generate_private_key(ec.SECP256R1()), _certificate(secrets["ca.crt"]).subject
    builder = _builder(_name(user, group), issuer, key, expires, is_authority=False)
    builder = builder.add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.CLIENT_AUTH]), critical=False)
    return _signed(builder, secrets), _private_pem(key)


def _signed(builder: x509.CertificateBuilder, secrets: Secrets) -> str:
    key = _private_key(secrets["ca.key"])
    builder = builder.add_extension(
        x509.AuthorityKeyIdentifier.from_issuer_public_key(key.public_key()), critical=False
    )
    return _pem(builder.sign(key, hashes.SHA256()))


def _name(common_name: str, group: str | None = None) -> x509.Name:
    groups = [x509.NameAttribute(NameOID.ORGANIZATION_NAME, group)] if group else []
    # A kubelet's name may be longer than the 64 bytes that X.509 allows, and Kubernetes takes it.
    return x509.Name([*groups, x509.NameAttribute(NameOID.COMMON_NAME, common_name, _validate=False)])


def _certificate(pem: str) -> x509.Certificate:
    return x509.load_pem_x509_certificate(pem.encode())


def _pem(certificate: x509.Certificate) -> str:
    return certificate.public_bytes(Encoding.PEM).decode()


def _builder(
    subject: x509.Name, issuer: x509.Name, key: _Key, expires: float, is_authority: bool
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


def _private_key(pem: str) -> _Key:
    key = serialization.load_pem_private_key(pem.encode(), None)
    assert isinstance(key, _Key)
    return key


def _private_pem(key: _Key) -> str:
    return key.private_bytes(Encoding.PEM, PrivateFormat.TraditionalOpenSSL, NoEncryption()).decode()


def _public_pem(private_pem: str) -> str:
    return _private_key(private_pem).public_key().public_bytes(Encoding.PEM, PublicFormat.SubjectPublicKeyInfo).decode()


def _encoded(text: str) -> str:
    return base64.b64encode(text.encode()).decode()
