"""Takes a publisher's image of a whole disk into the store.

It is converted once, to raw bytes compressed with zstd. So the ramdisk needs no qemu-img, and no room for the image.
"""

import hashlib
import subprocess
from contextlib import suppress
from pathlib import Path

from drydock.drivers.node.netboot.images import qcow2
from drydock.drivers.node.netboot.images.disk_facts import DiskFacts
from drydock.drivers.node.netboot.images.disk_loaders import find_loaders
from drydock.drivers.node.netboot.images.partition_table import HEAD_BYTES, PartitionTable, read_table
from drydock.drivers.node.netboot.images.programs import program
from drydock.drivers.node.netboot.images.sources import (
    Progress,
    blocks_of,
    check_size,
    is_compressed,
    unpack,
    unpacked,
)
from drydock.drivers.node.netboot.images.store import Image, ImageStore, digest_of
from drydock.objects.errors import DrydockError

PIECE_SIZE = 16 * 2**20


def add_whole_disk(store: ImageStore, name: str, source: Path, sha256: str | None, progress: Progress) -> Image:
    """The image is known by the digest of `source`, which is the one that its publisher lists."""
    try:
        _check_start(source)
        found = digest_of(source, sha256, progress)
        with store.scratch() as scratch:
            # A task may be sending the file of an earlier add, which another version of zstd would not repeat.
            if kept := store.intact_disk(name, found):
                return store.add_disk(name, found, None, kept)
            raw = _as_raw(source, scratch, progress)
            head, size = _head_of(raw), raw.stat().st_size
            table = _checked_table(head, size)
            loaders = tuple(find_loaders(raw, head, table)) if table else ()
            packed = scratch / "packed"
            padded_size = _compress(raw, packed, table.sector_size if table else 512, progress)
            whole, pieces = digests_of(packed)
            facts = DiskFacts(
                size=padded_size,
                sector_size=table.sector_size if table else 512,
                table=table.kind if table else None,
                has_free_entry=table is not None and len(table.partitions) < table.entries,
                loaders=loaders,
                sha256=whole,
                piece_size=PIECE_SIZE,
                pieces=pieces,
            )
            return store.add_disk(name, found, packed, facts)
    except OSError as error:
        raise DrydockError(f"cannot add {source.name}: {error.filename}: {error.strerror}") from error
    except DrydockError as error:
        raise DrydockError(f"cannot add {source.name}: {error}") from error


def digests_of(packed: Path) -> tuple[str, tuple[str, ...]]:
    """Return the SHA-256 of the file, and of each of its pieces."""
    whole, pieces = hashlib.sha256(), []
    with packed.open("rb") as stream:
        while piece := stream.read(PIECE_SIZE):
            whole.update(piece)
            pieces.append(hashlib.sha256(piece).hexdigest())
    return whole.hexdigest(), tuple(pieces)


def _check_start(source: Path) -> None:
    """Refuse what the first bytes rule out, before minutes go into the rest."""
    head = _head_of(source)
    check_size(source.stat().st_size)
    if head.startswith(qcow2.MAGIC):
        check_size(qcow2.disk_size(head))
    elif table := read_table(head):
        check_size(table.disk_size)
        if not is_compressed(source):
            _checked_table(head, source.stat().st_size)


def _head_of(path: Path) -> bytes:
    with unpacked(path) as stream:
        return stream.read(HEAD_BYTES)


def _as_raw(source: Path, scratch: Path, progress: Progress) -> Path:
    plain = source
    if is_compressed(source):
        unpack(source, plain := scratch / "plain", progress)
    if not _head_of(plain).startswith(qcow2.MAGIC):
        return plain
    size = qcow2.disk_size(_head_of(plain))
    qcow2.convert(plain, raw := scratch / "raw", lambda share: progress("Converting", int(share * size), size))
    return raw


def _checked_table(head: bytes, size: int) -> PartitionTable | None:
    table = read_table(head)
    if table and table.disk_size > size:
        raise DrydockError(f"it is truncated: it has {size} bytes, and its partition table describes {table.disk_size}")
    return table


def _compress(raw: Path, packed: Path, sector_size: int, progress: Progress) -> int:
    """Return the size of what was compressed, which zeros bring to a whole number of sectors."""
    size = raw.stat().st_size
    padding = -size % sector_size
    command = [program("zstd", "zstd"), "--quiet", "--threads=0", f"--stream-size={size + padding}", "--stdout"]
    with (
        packed.open("wb") as output,
        subprocess.Popen(command, stdin=subprocess.PIPE, stdout=output, stderr=subprocess.PIPE) as zstd,
    ):
        assert zstd.stdin
        with suppress(BrokenPipeError):  # zstd says why.
            zstd.stdin.writelines(blocks_of(raw, "Compressing", progress))
        complaint = zstd.communicate(bytes(padding))[1]
    if zstd.returncode:
        raise DrydockError(f"zstd cannot compress it: {complaint.decode(errors='replace').strip()}")
    return size + padding
