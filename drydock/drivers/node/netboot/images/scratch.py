"""Folders for an image that is being added. Each has a lock, which the kernel frees when its process dies."""

import fcntl
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_PREFIX, _LOCK, _FILES = ".drydock-scratch-", "lock", "files"


@contextmanager
def scratch_in(parent: Path) -> Iterator[Path]:
    folder = Path(tempfile.mkdtemp(dir=parent, prefix=_PREFIX))
    try:
        # The lock gets its name once it is held, so that a folder is never taken for abandoned while it is made.
        with (folder / "draft").open("wb") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            (folder / "draft").rename(folder / _LOCK)
            (folder / _FILES).mkdir()
            yield folder / _FILES
    finally:
        _remove(folder)


def remove_abandoned(parent: Path) -> None:
    """Remove the scratch folders that no live process has. One that belongs to another user stays."""
    for folder in parent.glob(f"{_PREFIX}*"):
        with suppress(OSError):
            # NFS gives an exclusive lock only on a file that is open for writing.
            with (folder / _LOCK).open("r+b") as lock:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            _remove(folder)


def _remove(folder: Path) -> None:
    """The lock goes last, so that a removal which is killed in its turn is taken up again."""
    shutil.rmtree(folder / _FILES, ignore_errors=True)
    shutil.rmtree(folder, ignore_errors=True)
