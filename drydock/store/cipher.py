"""Encrypts the secrets in the database, with a key that is kept outside it."""

import hashlib
import zlib
from pathlib import Path

import sqlalchemy as sa
from cryptography.fernet import Fernet, InvalidToken

from drydock.objects.codec import UnreadableError
from drydock.objects.errors import ConfigurationError
from drydock.store.database import Transaction
from drydock.store.private_files import create_once
from drydock.store.tables import key_check


class Cipher:
    """Compresses and encrypts stored values."""

    def __init__(self, key: bytes) -> None:
        self._fernet = Fernet(key)

    def seal(self, content: bytes) -> bytes:
        return self._fernet.encrypt(zlib.compress(content, 1))

    def open(self, sealed: bytes) -> bytes:
        try:
            return zlib.decompress(self._fernet.decrypt(bytes(sealed)))
        except InvalidToken:
            raise UnreadableError("an encrypted value is damaged, or was written with another key") from None


def fingerprint(secret: str) -> str:
    """Return the hash that is stored in place of a token. Tokens are long and random, so a plain hash is enough."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def cipher_for(transaction: Transaction, key_file: Path) -> Cipher:
    """Return the database's cipher. A key is made only for a database that has never had one."""
    sealed = transaction.execute(sa.select(key_check.c.sealed)).scalar()
    try:
        if sealed is None:
            create_once(key_file, Fernet.generate_key() + b"\n")
        cipher = Cipher(key_file.read_bytes().strip())
        if sealed is None:
            transaction.execute(key_check.insert().values(id=1, sealed=cipher.seal(b"drydock")))
        else:
            cipher.open(sealed)
    except OSError as error:
        raise ConfigurationError(
            f"cannot use the encryption key {key_file}: {error.strerror}. "
            "Every process on one database needs a copy of the key that its first start made."
        ) from error
    except (UnreadableError, ValueError) as error:
        raise ConfigurationError(f"{key_file} is not the key that this database is encrypted with") from error
    return cipher
