"""BMC credentials that a design names instead of holding.

A design chooses the name, and the value is then sent to a BMC that the design also chooses. So it may name only
what the operator has set aside for the purpose, never the service's other variables or files.
"""

import os
import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path, PurePosixPath

from drydock.objects.errors import DrydockError
from drydock.objects.site import Bmc

VARIABLE_PREFIX = "DRYDOCK_SECRET_"
MAX_SECRET_BYTES = 64 * 2**10


class SecretSource:
    """Reads BMC credentials from the service's environment and files."""

    def __init__(self, directory: Path | None, environ: Mapping[str, str]) -> None:
        self._directory = directory
        self._environ = environ

    def resolve(self, bmc: Bmc) -> Bmc:
        """Return `bmc` with the `credential` that its `credential_env` or `credential_file` names.

        The value is read on every call, so a rotated password needs no restart.
        """
        credential = self._named(bmc, "credential")
        return bmc if credential is None else replace(bmc, settings={**bmc.settings, "credential": credential})

    def old_credential(self, bmc: Bmc) -> str | None:
        """Return the password that `old_credential_env` or `old_credential_file` names.

        It is no part of `resolve`, so that its file can be deleted once the password has been changed.
        """
        return self._named(bmc, "old_credential")

    def _named(self, bmc: Bmc, stem: str) -> str | None:
        for key, read in ((f"{stem}_env", self._from_variable), (f"{stem}_file", self._from_file)):
            if (name := bmc.settings.get(key)) is not None:
                return read(name, key)
        return None

    def _from_variable(self, name: str, key: str) -> str:
        check_variable_name(name, key)
        if not (value := self._environ.get(name)):
            raise DrydockError(f"oob.{key} names {name}, which is empty or not set for the service")
        return value

    def _from_file(self, name: str, key: str) -> str:
        check_file_name(name, key)
        if self._directory is None:
            raise DrydockError(f"oob.{key} needs [design] secrets_dir, which is not set")
        path = Path(os.path.realpath(self._directory / name))
        if not path.is_relative_to(os.path.realpath(self._directory)):
            raise DrydockError(f"oob.{key} {name!r} is outside [design] secrets_dir")
        try:
            if not path.is_file():
                raise DrydockError(f"oob.{key} {name!r} is not a file in [design] secrets_dir")
            if path.stat().st_size > MAX_SECRET_BYTES:
                raise DrydockError(f"oob.{key} {name!r} is larger than {MAX_SECRET_BYTES // 2**10} KiB")
            value = path.read_text(encoding="utf-8-sig").rstrip("\n")
        except OSError as error:
            raise DrydockError(f"cannot read oob.{key} {name!r}: {error.strerror}") from error
        except UnicodeError:
            # The original error holds the file's content.
            raise DrydockError(f"oob.{key} {name!r} is not UTF-8 text") from None
        if not value:
            raise DrydockError(f"oob.{key} {name!r} is empty")
        return value


def check_variable_name(name: str, key: str = "credential_env") -> None:
    # The name is not quoted: a common slip is to put the password itself here.
    if not re.fullmatch(rf"{VARIABLE_PREFIX}\w+", name, re.ASCII):
        raise DrydockError(f"oob.{key} must name a variable that starts with {VARIABLE_PREFIX}")


def check_file_name(name: str, key: str = "credential_file") -> None:
    path = PurePosixPath(name)
    if not name or not name.isprintable() or path.is_absolute() or ".." in path.parts:
        raise DrydockError(f"oob.{key} must be a path relative to [design] secrets_dir, without '..'")
