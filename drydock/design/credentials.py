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
        if (variable := bmc.settings.get("credential_env")) is not None:
            credential = self._from_variable(variable)
        elif (file := bmc.settings.get("credential_file")) is not None:
            credential = self._from_file(file)
        else:
            return bmc
        return replace(bmc, settings={**bmc.settings, "credential": credential})

    def _from_variable(self, name: str) -> str:
        check_variable_name(name)
        if not (value := self._environ.get(name)):
            raise DrydockError(f"oob.credential_env names {name}, which is empty or not set for the service")
        return value

    def _from_file(self, name: str) -> str:
        check_file_name(name)
        if self._directory is None:
            raise DrydockError("oob.credential_file needs [design] secrets_dir, which is not set")
        path = Path(os.path.realpath(self._directory / name))
        if not path.is_relative_to(os.path.realpath(self._directory)):
            raise DrydockError(f"oob.credential_file {name!r} is outside [design] secrets_dir")
        try:
            if not path.is_file():
                raise DrydockError(f"oob.credential_file {name!r} is not a file in [design] secrets_dir")
            if path.stat().st_size > MAX_SECRET_BYTES:
                raise DrydockError(f"oob.credential_file {name!r} is larger than {MAX_SECRET_BYTES // 2**10} KiB")
            value = path.read_text(encoding="utf-8-sig").rstrip("\n")
        except OSError as error:
            raise DrydockError(f"cannot read oob.credential_file {name!r}: {error.strerror}") from error
        except UnicodeError:
            # The original error holds the file's content.
            raise DrydockError(f"oob.credential_file {name!r} is not UTF-8 text") from None
        if not value:
            raise DrydockError(f"oob.credential_file {name!r} is empty")
        return value


def check_variable_name(name: str) -> None:
    # The name is not quoted: a common slip is to put the password itself here.
    if not re.fullmatch(rf"{VARIABLE_PREFIX}\w+", name, re.ASCII):
        raise DrydockError(f"oob.credential_env must name a variable that starts with {VARIABLE_PREFIX}")


def check_file_name(name: str) -> None:
    path = PurePosixPath(name)
    if not name or not name.isprintable() or path.is_absolute() or ".." in path.parts:
        raise DrydockError("oob.credential_file must be a path relative to [design] secrets_dir, without '..'")
