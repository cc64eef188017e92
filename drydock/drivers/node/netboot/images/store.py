"""The directory that holds the ramdisk and the images that nodes are installed from."""

import hashlib
import json
import os
import re
import shutil
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from io import BufferedReader
from pathlib import Path

from drydock.drivers.node.netboot.files import replacing
from drydock.drivers.node.netboot.images.disk_facts import DISK, DiskFacts
from drydock.drivers.node.netboot.images.scratch import remove_abandoned, scratch_in
from drydock.drivers.node.netboot.images.sources import Progress, blocks_of, no_progress
from drydock.objects.errors import DrydockError
from drydock.objects.machines import ImageRef

ROOT_FORMATS = ("tar", "squashfs", "ext4")
KERNEL = "ramdisk/kernel"
INITRD = "ramdisk/initrd"
SIGNED_LOADERS = SHIM, NETWORK_GRUB, CD_GRUB = "ramdisk/shimx64.efi", "ramdisk/grubnetx64.efi", "ramdisk/gcdx64.efi"

_NAME = r"[A-Za-z0-9][A-Za-z0-9._+-]{0,99}"
# A file may be in the middle of being added, or a task may have read its name and not yet stored the pin.
_KEPT_SECONDS = 600
_SERVED = re.compile(rf"{KERNEL}|{INITRD}|root/{_NAME}\.[0-9a-f]{{64}}|media/[0-9a-f]{{64}}\.iso")


@dataclass(frozen=True, slots=True)
class Image:
    name: str
    sha256: str
    """Of the file that was added. The store converts a whole disk, and `disk` has the digests of the result."""
    size: int
    format: str
    """DISK, or one of ROOT_FORMATS. The agent finds out by itself whether a root filesystem is compressed as well."""
    path: Path
    has_kernel: bool | None = None
    """None if nobody looked."""
    disk: DiskFacts | None = None
    """None for a root filesystem."""

    @property
    def url_path(self) -> str:
        return f"/images/root/{self.path.name}"

    @property
    def ref(self) -> ImageRef:
        return ImageRef(name=self.name, sha256=self.sha256, format=self.format)


class ImageStore:
    """An image is a file named after its checksum and a record that points to it, so replacing one is atomic.

    The file outlives its name. Only `drop_old` deletes it, since only the service knows who still needs it.
    """

    def __init__(self, directory: Path) -> None:
        self.directory = directory

    def find(self, name: str) -> Image | None:
        if not re.fullmatch(_NAME, name):
            return None
        try:
            record = json.loads(self._record(name).read_bytes())
            return self._image(name, record["sha256"], record["format"], record.get("has_kernel"))
        except FileNotFoundError:
            return None
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise DrydockError(f"cannot read {self._record(name)}: {error}") from error

    def version(self, ref: ImageRef) -> Image:
        path = self._content(ref.name, ref.sha256)
        try:
            return self._image(ref.name, ref.sha256, ref.format)
        except (OSError, ValueError) as error:
            cause = getattr(error, "strerror", None) or "what is recorded of it is damaged"
            raise DrydockError(f"cannot read {path}, which this task pinned: {cause}") from error

    def all(self) -> list[Image]:
        names = sorted(record.stem for record in self.directory.glob("root/*.json"))
        return [image for name in names if (image := self.find(name))]

    def add(
        self, name: str, source: Path, format: str = "tar", sha256: str | None = None, has_kernel: bool | None = None
    ) -> Image:
        """Copy `source` in, in place of any image of that name. If `sha256` is given, it must be the file's."""
        check_name(name)
        if format not in ROOT_FORMATS:
            raise DrydockError(f"{format!r} is not an image format. Choose one of {', '.join(ROOT_FORMATS)}")
        found = digest_of(source, sha256)
        with self.scratch() as scratch:
            _copy(source, scratch / "copy")
            (scratch / "copy").replace(self._content(name, found))
        return self._point(name, found, format, has_kernel)

    def add_disk(self, name: str, sha256: str, packed: Path | None, facts: DiskFacts) -> Image:
        """Move `packed` in from a `scratch` folder. None stands for the file that `intact_disk` found."""
        check_name(name)
        path = self._content(name, sha256)
        if packed:
            with packed.open("rb") as stream:
                os.fsync(stream.fileno())
            packed.replace(path)
        # The file may be old and nameless, and must not be dropped before the record names it.
        path.touch()
        with replacing(_facts_of(path)) as stream:
            stream.write(facts.model_dump_json().encode())
        return self._point(name, sha256, DISK, None)

    def intact_disk(self, name: str, sha256: str) -> DiskFacts | None:
        """Return the facts of this version of a whole disk, if the store has it and its file is undamaged."""
        with suppress(OSError, ValueError):
            image = self._image(name, sha256, DISK)
            if image.disk and digest_of(image.path) == image.disk.sha256:
                return image.disk
        return None

    @contextmanager
    def scratch(self) -> Iterator[Path]:
        """A folder beside the images. /tmp is often too small for a disk, or in memory."""
        try:
            (self.directory / "root").mkdir(parents=True, exist_ok=True)
            remove_abandoned(self.directory / "root")
            with scratch_in(self.directory / "root") as folder:
                yield folder
        except OSError as error:
            raise DrydockError(f"cannot write in {self.directory}: {error.strerror}") from error

    def remove(self, name: str) -> None:
        if not (re.fullmatch(_NAME, name) and self._record(name).is_file()):
            raise DrydockError(f"{self.directory} has no image {name}")
        self._start_grace(name)
        try:
            self._record(name).unlink()
        except OSError as error:
            raise DrydockError(f"cannot remove {self._record(name)}: {error.strerror}") from error

    def drop_old(self, in_use: Collection[str]) -> None:
        """Delete the files that no name has stood for in a while, except those with a digest in `in_use`."""
        named = {image.path for image in self.all()}
        for path in self.directory.glob(f"root/*.{'[0-9a-f]' * 64}"):
            # The directory may be read-only to the service, and to save space is not worth a failure.
            with suppress(OSError):
                is_needed = path in named or path.suffix[1:] in in_use
                if not is_needed and path.stat().st_mtime < time.time() - _KEPT_SECONDS:
                    path.unlink()
                    _facts_of(path).unlink(missing_ok=True)

    def has_ramdisk(self) -> bool:
        return (self.directory / KERNEL).is_file() and (self.directory / INITRD).is_file()

    def has_signed_loaders(self) -> bool:
        """A ramdisk of an earlier release has none."""
        return all((self.directory / name).is_file() for name in SIGNED_LOADERS)

    def add_ramdisk(self, kernel: Path, initrd: Path, loaders: Path | None = None) -> None:
        """`loaders` is a folder with the `SIGNED_LOADERS` that go with the kernel."""
        # Both are copied before either is replaced, since a kernel needs the modules of its own build.
        with _opened(kernel) as stream, replacing(self.directory / KERNEL) as copy:
            shutil.copyfileobj(stream, copy)
            _copy(initrd, self.directory / INITRD)
        if loaders:
            for name in SIGNED_LOADERS:
                _copy(loaders / Path(name).name, self.directory / name)

    def served_file(self, relative: str) -> Path | None:
        """Return the file behind `/images/<relative>`. Any text may be given: only the store's own names match."""
        path = self.directory / relative
        return path if _SERVED.fullmatch(relative) and path.is_file() else None

    def _image(self, name: str, sha256: str, format: str, has_kernel: bool | None = None) -> Image:
        path = self._content(name, sha256)
        disk = DiskFacts.model_validate_json(_facts_of(path).read_bytes()) if format == DISK else None
        return Image(name, sha256, path.stat().st_size, format, path, has_kernel, disk)

    def _point(self, name: str, sha256: str, format: str, has_kernel: bool | None) -> Image:
        self._start_grace(name)
        with replacing(self._record(name)) as record:
            record.write(json.dumps({"sha256": sha256, "format": format, "has_kernel": has_kernel}).encode())
        return self._image(name, sha256, format, has_kernel)

    def _record(self, name: str) -> Path:
        return self.directory / "root" / f"{name}.json"

    def _content(self, name: str, sha256: str) -> Path:
        return self.directory / "root" / f"{name}.{sha256}"

    def _start_grace(self, name: str) -> None:
        """A file's time of modification says when its name was taken from it."""
        with suppress(DrydockError, OSError):
            if image := self.find(name):
                image.path.touch()


def check_name(name: str) -> None:
    if not re.fullmatch(_NAME, name):
        raise DrydockError(f"{name!r} cannot name an image: use letters, digits and ._+-")


def digest_of(path: Path, expected: str | None = None, progress: Progress = no_progress) -> str:
    """Return the file's SHA-256, or raise if it is not the `expected` one."""
    digest = hashlib.sha256()
    try:
        for block in blocks_of(path, "Checking", progress):
            digest.update(block)
    except OSError as error:
        raise DrydockError(f"cannot read {path}: {error.strerror}") from error
    if expected is not None and expected.lower() != digest.hexdigest():
        raise DrydockError(f"the image's SHA-256 is {digest.hexdigest()}, not {expected}")
    return digest.hexdigest()


def _facts_of(content: Path) -> Path:
    """They belong to the file and not to the name, since a task may have pinned a version that the name has left."""
    return content.with_name(f"{content.name}.facts")


def _opened(path: Path) -> BufferedReader:
    try:
        return path.open("rb")
    except OSError as error:
        raise DrydockError(f"cannot read {path}: {error.strerror}") from error


def _copy(source: Path, destination: Path) -> None:
    with _opened(source) as stream, replacing(destination) as copy:
        shutil.copyfileobj(stream, copy)
