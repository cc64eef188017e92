"""An erasure from start to end: choose, remove signatures, plant marks, erase in parallel, read back."""

import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from dataclasses import dataclass, field

from drydock.agent.erase.drive import Drive, Method
from drydock.agent.erase.marks import Marks, first_block
from drydock.agent.link import DismissedError
from drydock.agent.orders import ErasedDisk, Level
from drydock.agent.session import OrderError


@dataclass(slots=True)
class _Target:
    """A drive, with all that is known of it once its marks are planted."""

    drive: Drive
    methods: Sequence[Method]
    marks: Marks
    other_paths: list[str] = field(default_factory=list)


class Erasure:
    """The erasure of one machine's drives."""

    def __init__(self, drives: Sequence[Drive], progress: Callable[[str], None], report_seconds: float = 10) -> None:
        self._drives = drives
        self._progress = progress
        self._report_seconds = report_seconds
        self._stop = threading.Event()

    def run(self, level: Level | None, begin_writing: Callable[[], None]) -> list[ErasedDisk]:
        """With no `level` it only removes signatures, and so has nothing to show for it."""
        methods = self._choose(level) if level else []
        begin_writing()
        # Whatever happens in the hours that follow, no old system or pool can then come back to life.
        for drive in self._drives:
            self._progress(f"Removing the signatures of {drive.label}")
            with _blaming(drive):
                drive.remove_signatures()
        if level is None:
            return []
        units = defaultdict(list)
        for target in self._plant(methods):
            units[target.drive.unit].append(target)
        return self._in_parallel([_Job(targets, level, self._stop) for targets in units.values()])

    def _choose(self, level: Level) -> list[Sequence[Method]]:
        methods, lacking = [], defaultdict(list)
        for drive in self._drives:
            try:
                methods.append(drive.methods(level))
            except OrderError as error:
                lacking[str(error)].append(drive.label)
        if lacking:
            # A report is cut short, and a shelf of like drives has one reason.
            refusals = [f"{', '.join(labels)} cannot be purged: {reason}" for reason, labels in lacking.items()]
            advice = "No disk was written. To overwrite instead, which may miss spare blocks, ask for erase: clear"
            raise OrderError(". ".join([*refusals, advice]))
        return methods

    def _plant(self, methods: Sequence[Sequence[Method]]) -> list[_Target]:
        """A name that shows another's fresh marks is a second path to that drive, whatever the serials say."""
        targets: list[_Target] = []
        for drive, own in zip(self._drives, methods, strict=True):
            self._progress(f"Planting marks on {drive.label}")
            with _blaming(drive):
                first = first_block(drive)
                alike = (one for one in targets if one.drive.size == drive.size and one.marks.blocks[0] == first)
                if same := next((one for one in alike if one.marks.are_on(drive)), None):
                    same.other_paths.append(drive.name)
                else:
                    targets.append(_Target(drive, own, Marks.plant(drive)))
        return targets

    def _in_parallel(self, jobs: Sequence["_Job"]) -> list[ErasedDisk]:
        """A report renews the task's deadline, so there is none while every drive stands still."""
        pool, said = ThreadPoolExecutor(len(jobs), "erase"), ""
        try:
            futures = [pool.submit(job.run) for job in jobs]
            while wait(futures, self._report_seconds).not_done:
                states = "; ".join(job.state for job in jobs)
                if states != said or any(job.may_be_silent for job in jobs):
                    self._progress(said := states)
        finally:
            self._stop.set()
            pool.shutdown(wait=False)
        if faults := [str(fault) for future in futures if isinstance(fault := future.exception(), OrderError)]:
            raise OrderError(". ".join(faults))
        return [disk for future in futures for disk in future.result()]


class _Job:
    """Erases the disks of one device. It takes them in turn, since a device may refuse two such commands at once."""

    def __init__(self, targets: Sequence[_Target], level: Level, stop: threading.Event) -> None:
        self._targets = targets
        self._level = level
        self._stop = stop
        self._silent_until = 0.0
        self.state = f"{targets[0].drive.label}: starting"

    @property
    def may_be_silent(self) -> bool:
        return time.monotonic() < self._silent_until

    def run(self) -> list[ErasedDisk]:
        erased: list[ErasedDisk] = []
        outcome = "failed"
        try:
            while left := self._targets[len(erased) :]:
                erased += self._erase_first_of(left)
            outcome = "done"
        finally:
            self.state = f"{self._targets[0].drive.label}: {outcome}"
        return erased

    def _erase_first_of(self, left: Sequence[_Target]) -> list[ErasedDisk]:
        began, first = time.monotonic(), left[0]
        with _blaming(first.drive):
            method, reached = self._try_methods(left)
        for target in reached:
            with _blaming(target.drive, method):
                target.marks.check_gone(target.drive, expects_zeros=self._level == "clear")
                if self._level == "purge":
                    # The noise that a new key leaves can pass for a signature.
                    target.drive.remove_signatures()
        return [_evidence(target, method, time.monotonic() - began) for target in reached]

    def _try_methods(self, left: Sequence[_Target]) -> tuple[Method, Sequence[_Target]]:
        """A drive may refuse a command that it advertises (github.com/linux-nvme/nvme-cli/issues/2710).

        Another method of the same level is then tried, and the certificate says so.
        """
        faults: list[str] = []
        for method in left[0].methods:
            reached = left if method.takes_whole_unit else left[:1]
            try:
                if faults:
                    # The failed command may have removed the marks, and with them the test of this one.
                    for target in left:
                        target.marks = Marks.plant(target.drive)
                self._run(method, left[0].drive)
            except (OrderError, OSError) as error:
                faults.append(f"{method.name} failed: {error}")
            else:
                left[0].drive.notes += faults
                return method, reached
        raise OrderError("; ".join(faults))

    def _run(self, method: Method, drive: Drive) -> None:
        def advance(text: str) -> None:
            if self._stop.is_set():
                raise DismissedError("the erasure has been stopped")
            self.state = f"{drive.label}: {method.name}, {text}"

        advance("running")
        self._silent_until = time.monotonic() + method.silent_seconds
        try:
            method.run(advance)
        finally:
            self._silent_until = 0


@contextmanager
def _blaming(drive: Drive, after: Method | None = None) -> Iterator[None]:
    try:
        yield
    except (OrderError, OSError) as error:
        what = f"fails verification after {after.name}" if after else "was not erased"
        raise OrderError(f"{drive.label} {what}: {error}") from error


def _evidence(target: _Target, method: Method, seconds: float) -> ErasedDisk:
    drive = target.drive
    return ErasedDisk(
        name=drive.name,
        other_paths=target.other_paths,
        firmware=drive.firmware,
        is_raid_volume=drive.is_raid_volume,
        method=method.name,
        tool=method.tool,
        seconds=round(seconds),
        marks=len(target.marks.blocks),
        notes=drive.notes,
    )
