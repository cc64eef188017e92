"""Keeps a sheet's passwords in files that only their owner can read."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from drydock.design.credentials import MAX_SECRET_BYTES
from drydock.intake.rows import BadValueError
from drydock.objects.errors import DrydockError

_SUFFIX = ".password"


def file_name(node: str) -> str:
    """`node` is a checked host name, so this is never a path."""
    return node + _SUFFIX


def is_imported(name: str) -> bool:
    """Whether an import could have chosen this name. Any other file is a person's, and is left alone."""
    return name.endswith(_SUFFIX) and "/" not in name


class PasswordFiles:
    """The files under `--secrets-dir`. None is ever replaced: it may hold the only copy of a password in use."""

    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self.missing: dict[str, str] = {}
        try:
            self._present = {path.name for path in directory.iterdir()} if directory.exists() else set()
        except OSError as error:
            raise DrydockError(f"cannot read --secrets-dir {directory}: {error.strerror}") from error

    def offer(self, name: str, password: str) -> bool:
        """Plan to write the file if it is missing. Return False if it holds another password."""
        if name not in self._present:
            self.missing[name] = password
            return True
        path = self.directory / name
        try:
            if path.is_symlink() and not path.resolve().is_relative_to(self.directory.resolve()):
                raise BadValueError(f"{path} is a link that leads out of --secrets-dir")
            if not path.is_file() or path.stat().st_size > MAX_SECRET_BYTES:
                raise BadValueError(f"{path} is not a password file")
            return path.read_text(encoding="utf-8-sig", errors="replace").rstrip("\n") == password
        except OSError as error:
            raise BadValueError(f"cannot read {path}: {error.strerror}") from error

    @contextmanager
    def written(self) -> Iterator[None]:
        """Write the missing files, and take them back if that, or what is done inside, fails."""
        made: list[str] = []
        try:
            if self.missing:
                self._write(made)
            yield
        except BaseException:
            for name in made:
                (self.directory / name).unlink(missing_ok=True)
            raise

    def _write(self, made: list[str]) -> None:
        try:
            self.directory.mkdir(mode=0o700, parents=True, exist_ok=True)
            for name, password in self.missing.items():
                descriptor = os.open(f"{self.directory}/{name}", os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
                made.append(name)
                with os.fdopen(descriptor, "wb", buffering=0) as stream:
                    if stream.write(content := password.encode()) != len(content):
                        raise DrydockError(f"cannot write to --secrets-dir {self.directory}: the disk is full")
        except OSError as error:
            raise DrydockError(f"cannot write to --secrets-dir {self.directory}: {error.strerror}") from error
