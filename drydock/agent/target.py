"""The new system's tree, as seen from the ramdisk."""

import os
from pathlib import Path, PurePosixPath

from drydock.agent.session import OrderError
from drydock.agent.shell import Shell

_MOST_LINKS = 40


class Target:
    """The root filesystem of the system that is being installed."""

    def __init__(self, shell: Shell, root: Path) -> None:
        self.shell = shell
        self.root = root

    def path(self, inside: str) -> Path:
        """Follow links as the installed system would. Left to the kernel, an absolute one would lead to the ramdisk."""
        found = self.root
        rest = list(PurePosixPath(inside).parts)
        links = 0
        while rest:
            part = rest.pop(0)
            if part.startswith("/"):
                found = self.root
            elif part == "..":
                found = found if found == self.root else found.parent
            elif not (found / part).is_symlink():
                found /= part
            elif (links := links + 1) > _MOST_LINKS:
                raise OrderError(f"{inside} leads into a loop of links in the image")
            else:
                rest[:0] = (found / part).readlink().parts
        return found

    def has(self, inside: str) -> bool:
        return self.path(inside).exists()

    def write(self, inside: str, content: str | bytes, mode: int = 0o644) -> None:
        path = self._cleared(inside)
        with os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as stream:
            stream.write(content.encode() if isinstance(content, str) else content)
        path.chmod(mode)

    def link(self, inside: str, to: str) -> None:
        self._cleared(inside).symlink_to(to)

    def remove(self, directory: str, pattern: str) -> None:
        for path in self.path(directory).glob(pattern):
            path.unlink()

    def run(self, *command: str, check: bool = True) -> str:
        return self.shell.run("chroot", self.root, *command, check=check)

    def lend_kernel_filesystems(self) -> None:
        for name in ("/dev", "/proc", "/sys", "/run"):
            self.path(name).mkdir(exist_ok=True)
            self.shell.run("mount", "--bind", name, self.path(name))

    def _cleared(self, inside: str) -> Path:
        """A link of that name is replaced, not followed: a masked unit points to /dev/null."""
        wanted = PurePosixPath(inside)
        path = self.path(str(wanted.parent)) / wanted.name
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.unlink(missing_ok=True)
        except OSError as error:
            raise OrderError(f"cannot write {inside}: {error.strerror}") from error
        return path
