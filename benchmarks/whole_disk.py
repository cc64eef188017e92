"""The agent's writing of a whole-disk image, beside `zstd -d | dd` with the same image and target.

The image holds programs and libraries of this host, and is two thirds free space, as cloud images are. The two sides
take turns, and both end with an fsync. Exits with 1 if the target is missed.
"""

import argparse
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from drydock.agent.installers import config_drive
from drydock.agent.installers.pieces import Pieces
from drydock.agent.installers.raw_writer import write_image
from drydock.agent.link import Link
from drydock.agent.orders import RootImage
from drydock.agent.shell import Shell
from drydock.drivers.node.netboot.images import Image, ImageStore
from drydock.drivers.node.netboot.images.sources import no_progress
from drydock.drivers.node.netboot.images.whole_disk import add_whole_disk
from tests.support.disk_images import MIB, ROOT_START, loop_device, raw_disk
from tests.support.programs import accepts, free_port, running

TARGET = 1.3


def make_image(directory: Path, size: int) -> Image:
    raw = raw_disk(directory, size=size)
    with raw.open("r+b") as disk:
        disk.seek(ROOT_START)
        for path in Path("/usr").rglob("*"):
            if (room := size // 3 - disk.tell()) <= 0:
                break
            if path.is_file() and not path.is_symlink() and os.access(path, os.R_OK):
                disk.write(path.read_bytes()[:room])
    return add_whole_disk(ImageStore(directory / "images"), "bench", raw, None, no_progress)


@contextmanager
def serving(directory: Path) -> Iterator[Link]:
    port = free_port()
    command = [sys.executable, "-m", "http.server", "--bind", "127.0.0.1", str(port)]
    with running(command, directory, lambda: accepts(port)):
        yield Link(f"http://127.0.0.1:{port}")


def timed(work: Callable[[], object]) -> tuple[float, float]:
    """Return the seconds on the clock, and those of processor time."""

    def cpu() -> float:
        return sum(sum(resource.getrusage(who)[:2]) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))

    began, used = time.monotonic(), cpu()
    work()
    return time.monotonic() - began, cpu() - used


def one_round(image: Image, link: Link, target: Path) -> dict[str, tuple[float, float]]:
    facts = image.disk
    assert facts
    pipeline = 'set -o pipefail; zstd -dc "$0" | dd of="$1" bs=4M iflag=fullblock conv=notrunc,fsync status=none'
    times = {"zstd -d | dd": timed(lambda: subprocess.run(["bash", "-c", pipeline, image.path, target], check=True))}
    served = RootImage(path=image.url_path, sha256=facts.sha256, size=image.size, format=image.format)
    # The ramdisk's spool is in memory too.
    with tempfile.TemporaryFile(dir="/dev/shm") as spool:
        pieces = Pieces(link, served, facts.piece_size, facts.pieces, spool)
        drive = config_drive.make_filesystem(Shell(), "cidata", {"user-data": b""}, facts.sector_size)

        def write() -> None:
            write_image(pieces, target, facts.size, lambda done: None)
            config_drive.add(Shell(), target, drive, facts.size)

        times["fetch and check"] = timed(lambda: pieces.check(image.size, lambda done: None))
        times["write"] = timed(write)
    return times


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mib", type=int, default=3072, help="the size of the disk in the image")
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--loop", action="store_true", help="write to a loop device and not to a file; needs root")
    given = parser.parse_args()
    with ExitStack() as stack:
        directory = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        image = make_image(directory, given.mib * MIB)
        (target := directory / "target").touch()
        os.truncate(target, (given.mib + 65) * MIB)
        target = stack.enter_context(loop_device(target)) if given.loop else target
        link = stack.enter_context(serving(directory))
        # The first round allocates the target's blocks, which would count against whichever side went first.
        rounds = [one_round(image, link, target) for _ in range(given.runs + 1)][1:]
    medians = {name: [statistics.median(one[name][kind] for one in rounds) for kind in (0, 1)] for name in rounds[0]}
    print(f"A disk of {given.mib} MiB, compressed to {image.size // MIB} MiB. Load average {os.getloadavg()[0]:.0f}.")
    bare = medians["zstd -d | dd"]
    for name, (seconds, cpu) in medians.items():
        print(f"{name:16} {seconds:6.2f} s ({seconds / bare[0]:.2f})   processor {cpu:6.2f} s ({cpu / bare[1]:.2f})")
    ratio = medians["write"][0] / bare[0]
    print(f"Writing takes {ratio:.2f} times as long, against a target of {TARGET}.")
    return int(ratio > TARGET)


if __name__ == "__main__":
    sys.exit(main())
