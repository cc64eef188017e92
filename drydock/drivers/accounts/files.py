"""Keeps each account's history in a file, which the service and `drydock probe` on one host both use."""

import fcntl
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from drydock.objects.errors import DrydockError

DIRECTORY = "bmc-logins"
_MAX_BYTES = 2**20


class HistoryFiles:
    """One private file for each account, under the state directory."""

    def __init__(self, state_dir: Path) -> None:
        self._directory = state_dir / DIRECTORY

    def is_writable(self) -> bool:
        try:
            nearest = next(path for path in (self._directory, *self._directory.parents) if path.exists())
        except OSError:
            return False
        return nearest.is_dir() and os.access(nearest, os.R_OK | os.W_OK | os.X_OK)

    def change(self, key: str, change: Callable[[bytes], bytes]) -> None:
        """Replace the file's content, which is empty at first, while no other thread or process can."""
        try:
            descriptor = self._open(self._directory / key)
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX)
                before = os.read(descriptor, _MAX_BYTES)
                # One write, padded in place of a truncation, so that a kill leaves the old content or the new.
                os.pwrite(descriptor, change(before).ljust(len(before)), 0)
            finally:
                os.close(descriptor)
        except OSError as error:
            raise DrydockError(
                f"failed logins cannot be counted in {self._directory} ({error.strerror}), so none is risked. "
                "Run as a user who may write to [DEFAULT] state_dir"
            ) from error

    def remove_unless(self, matters: Callable[[bytes], bool]) -> None:
        """Remove the whole state directory, if all that it holds is histories that do not matter."""
        state_dir = self._directory.parent
        with suppress(OSError):
            files = list(self._directory.iterdir())
            if list(state_dir.iterdir()) == [self._directory] and not any(matters(one.read_bytes()) for one in files):
                for file in files:
                    file.unlink()
                self._directory.rmdir()
                state_dir.rmdir()

    def _open(self, path: Path) -> int:
        try:
            return os.open(path, os.O_RDWR | os.O_NOFOLLOW)
        except FileNotFoundError:
            state_dir = self._directory.parent
        # Others may pass through the state directory, since dnsmasq reads its TFTP root in there.
        state_dir.mkdir(mode=0o711, parents=True, exist_ok=True)
        self._directory.mkdir(mode=0o700, exist_ok=True)
        descriptor = os.open(path, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o600)
        if os.geteuid() == 0 and (owner := state_dir.stat()).st_uid != 0:
            # A probe under sudo must not leave files that the service cannot open.
            os.lchown(self._directory, owner.st_uid, owner.st_gid)
            os.fchown(descriptor, owner.st_uid, owner.st_gid)
        return descriptor
