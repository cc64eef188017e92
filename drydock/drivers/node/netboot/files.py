"""Writes files so that a reader, or a crash, sees the old one or the new one and never a part."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

from drydock.objects.errors import DrydockError


@contextmanager
def replacing(path: Path) -> Iterator[IO[bytes]]:
    """Yield a new file, which becomes `path` if the block ends without an error."""
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent, prefix=".") as scratch:
            draft = Path(scratch, "draft")
            with draft.open("w+b") as stream:
                yield stream
                stream.flush()
                os.fsync(stream.fileno())
            draft.replace(path)
    except OSError as error:
        raise DrydockError(f"cannot write {path}: {error.strerror or error}") from error


def write_if_changed(path: Path, content: bytes) -> None:
    if not (os.access(path, os.R_OK) and path.read_bytes() == content):
        with replacing(path) as stream:
            stream.write(content)


def link(path: Path, target: Path) -> None:
    """Make `path` a symbolic link, in place of whatever it is."""
    try:
        if not (path.is_symlink() and path.readlink() == target):
            path.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=path.parent, prefix=".") as scratch:
                Path(scratch, "draft").symlink_to(target)
                Path(scratch, "draft").replace(path)
    except OSError as error:
        raise DrydockError(f"cannot write {path}: {error.strerror or error}") from error
