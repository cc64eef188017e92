"""Fetches the root image into memory, where it is checked before any disk is touched, and unpacks it."""

import errno
import hashlib
import http.client
import os
import shutil
import time
import urllib.error
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from drydock.agent.installers.mirrors import MirrorError, blocks_from, pass_over
from drydock.agent.link import Link
from drydock.agent.orders import RootImage
from drydock.agent.session import OrderError
from drydock.agent.shell import Shell

_STALL_SECONDS = 180.0
_RETRY_SECONDS = 2.0
_REPORT_SECONDS = 60.0
_COMPRESSORS = {b"\x28\xb5\x2f\xfd": "zstd", b"\xfd7zXZ": "xz", b"\x1f\x8b": "gzip"}
_SUFFIXES = {"zstd": ".zst", "xz": ".xz", "gzip": ".gz"}


def fetch(link: Link, image: RootImage, destination: Path) -> None:
    """A download that breaks off is resumed, until none has brought a new byte for some minutes."""
    if image["size"] > (free := shutil.disk_usage(destination.parent).free):
        raise OrderError(f"the image takes {image['size'] >> 20} MiB, and the ramdisk has room for {free >> 20} MiB")
    for mirror in image.get("mirrors", ()):
        try:
            _copy_from_mirror(link, mirror, image, destination)
        except MirrorError as error:
            pass_over(link, mirror, error)
        else:
            return
    destination.write_bytes(b"")
    furthest, stalled = 0, 0.0
    while True:
        began = time.monotonic()
        fault = _download(link, image, destination)
        if (size := destination.stat().st_size) >= image["size"]:
            break
        fault = fault or f"it ended after {size} of {image['size']} bytes"
        stalled = 0 if size > furthest else stalled + time.monotonic() - began + _RETRY_SECONDS
        furthest = max(furthest, size)
        if stalled > _STALL_SECONDS:
            raise OrderError(f"cannot fetch {image['path']}: {fault}. No disk was written")
        link.pause(_RETRY_SECONDS)
        # A report waits until the service answers, so the time that the service is down does not count.
        link.report("progress", f"Fetching the image again: {fault}")
    with destination.open("rb") as stream:
        if (found := hashlib.file_digest(stream, "sha256").hexdigest()) != image["sha256"]:
            raise OrderError(f"the image's SHA-256 is {found}, not {image['sha256']}. No disk was written")


def unpack(shell: Shell, archive: Path, image_format: str, root: Path) -> None:
    if image_format == "tar":
        extract(shell, archive, root)
    else:
        with mounted(shell, archive, image_format) as tree:
            shell.run("cp", "--archive", f"{tree}/.", root)


def extract(shell: Shell, archive: Path, root: Path, left_out: Sequence[str] = ()) -> None:
    keep_all = ("--numeric-owner", "--preserve-permissions", "--xattrs", "--xattrs-include=*")
    options = [f"--use-compress-program={compressor}"] if (compressor := _compressor(archive)) else []
    options += [f"--exclude={pattern}" for pattern in left_out]
    shell.run("tar", "--extract", *keep_all, *options, "--warning=no-timestamp", "-f", archive, "-C", root)


@contextmanager
def mounted(shell: Shell, archive: Path, image_format: str) -> Iterator[Path]:
    """Mount the image of a filesystem, read-only. A compressed one is first replaced by its content."""
    if compressor := _compressor(archive):
        packed = archive.rename(f"{archive}{_SUFFIXES[compressor]}")
        try:
            shell.run(compressor, "--decompress", packed)
        except OrderError as error:
            if os.strerror(errno.ENOSPC) not in str(error):
                raise
            advice = "A tar archive or a squashfs image needs room only for the download"
            raise OrderError(f"the machine has too little memory to decompress the image. {advice}") from error
        packed.unlink(missing_ok=True)
    tree = archive.with_name("mounted")
    tree.mkdir(exist_ok=True)
    shell.run("modprobe", "loop", check=False)
    shell.run("mount", "-t", image_format, "-o", "loop,ro", archive, tree)
    try:
        yield tree
    finally:
        shell.run("umount", tree, check=False)


def _copy_from_mirror(link: Link, mirror: str, image: RootImage, destination: Path) -> None:
    digest, reported = hashlib.sha256(), time.monotonic()
    with destination.open("wb") as stream:
        for block in blocks_from(mirror, image):
            stream.write(block)
            digest.update(block)
            if time.monotonic() > reported + _REPORT_SECONDS:
                link.report("progress", f"Fetching the image from {mirror}: {100 * stream.tell() // image['size']}%")
                reported = time.monotonic()
    if digest.hexdigest() != image["sha256"]:
        raise MirrorError(f"its copy has the SHA-256 {digest.hexdigest()}")


def _download(link: Link, image: RootImage, destination: Path) -> str | None:
    """Add to what `destination` holds, and return the fault if there was one that may pass."""
    try:
        with (
            link.download(image["path"], destination.stat().st_size) as response,
            destination.open("ab" if response.status == http.HTTPStatus.PARTIAL_CONTENT else "wb") as stream,
        ):
            reported = time.monotonic()
            # Unlike `read`, this hands over what has arrived before the connection breaks.
            while block := response.read1(2**20):
                stream.write(block)
                if time.monotonic() > reported + _REPORT_SECONDS:
                    link.report("progress", f"Fetching the image: {100 * stream.tell() // image['size']}%")
                    reported = time.monotonic()
    except urllib.error.HTTPError as error:
        error.close()
        if error.code < 500:
            raise OrderError(f"cannot fetch {image['path']}: HTTP {error.code}. No disk was written") from error
        return f"HTTP {error.code}"
    except (OSError, http.client.HTTPException) as error:
        return str(error) or type(error).__name__
    return None


def _compressor(archive: Path) -> str | None:
    with archive.open("rb") as stream:
        start = stream.read(8)
    return next((name for magic, name in _COMPRESSORS.items() if start.startswith(magic)), None)
