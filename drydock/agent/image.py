"""Fetches the root image into memory, where it is checked before any disk is touched, and unpacks it."""

import hashlib
import http.client
import shutil
import urllib.error
from pathlib import Path

from drydock.agent.link import Link
from drydock.agent.orders import RootImage
from drydock.agent.session import OrderError
from drydock.agent.shell import Shell

_TRIES = 5
_RETRY_SECONDS = 2.0
_COMPRESSORS = {b"\x28\xb5\x2f\xfd": "zstd", b"\xfd7zXZ": "xz", b"\x1f\x8b": "gzip"}
_SUFFIXES = {"zstd": ".zst", "xz": ".xz", "gzip": ".gz"}


def fetch(link: Link, image: RootImage, destination: Path) -> None:
    if image["size"] > (free := shutil.disk_usage(destination.parent).free):
        raise OrderError(f"the image takes {image['size'] >> 20} MiB, and the ramdisk has room for {free >> 20} MiB")
    for _ in range(_TRIES):
        try:
            size, found = _download(link, image["path"], destination)
        except urllib.error.HTTPError as error:
            error.close()
            fault = f"HTTP {error.code}"
            if error.code < 500:
                break
        except (OSError, http.client.HTTPException) as error:
            fault = str(error) or type(error).__name__
        else:
            if found == image["sha256"]:
                return
            if size >= image["size"]:
                raise OrderError(f"the image's SHA-256 is {found}, not {image['sha256']}. No disk was written")
            fault = f"it ended after {size} of {image['size']} bytes"
        link.pause(_RETRY_SECONDS)
        # A report waits until the service answers, so a restart of the service costs only one try.
        link.report("progress", f"Fetching the image again: {fault}")
    raise OrderError(f"cannot fetch {image['path']}: {fault}. No disk was written")


def unpack(shell: Shell, archive: Path, image_format: str, root: Path) -> None:
    compressor = _compressor(archive)
    if image_format == "tar":
        keep_all = ("--numeric-owner", "--preserve-permissions", "--xattrs", "--xattrs-include=*")
        decompress = [f"--use-compress-program={compressor}"] if compressor else []
        shell.run("tar", "--extract", *keep_all, *decompress, "--warning=no-timestamp", "-f", archive, "-C", root)
        return
    if compressor:
        shell.run(compressor, "--decompress", archive.rename(f"{archive}{_SUFFIXES[compressor]}"))
    mounted = archive.with_name("mounted")
    mounted.mkdir()
    shell.run("modprobe", "loop", check=False)
    shell.run("mount", "-t", image_format, "-o", "loop,ro", archive, mounted)
    shell.run("cp", "--archive", f"{mounted}/.", root)
    shell.run("umount", mounted)


def _download(link: Link, path: str, destination: Path) -> tuple[int, str]:
    digest = hashlib.sha256()
    with link.download(path) as response, destination.open("wb") as stream:
        while block := response.read(2**20):
            digest.update(block)
            stream.write(block)
        return stream.tell(), digest.hexdigest()


def _compressor(archive: Path) -> str | None:
    with archive.open("rb") as stream:
        start = stream.read(8)
    return next((name for magic, name in _COMPRESSORS.items() if start.startswith(magic)), None)
