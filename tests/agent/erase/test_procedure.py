"""The erase procedure, on drives that are files."""

import os
import threading
from functools import partial

import pytest

from drydock.agent.erase import direct
from drydock.agent.erase.drive import Method
from drydock.agent.erase.marks import BLOCK, Marks
from drydock.agent.erase.procedure import Erasure
from drydock.agent.link import DismissedError
from drydock.agent.session import OrderError

SIZE = 2**20 + 512


class FileDrive:
    firmware, is_raid_volume = None, False

    def __init__(self, path, events, size=SIZE):
        if not path.exists():
            path.write_bytes(b"data" * (size // 4))
        self.path, self.events, self.size, self.notes = path, events, size, []
        self.name = self.label = self.unit = path.name
        self.offered = [self.method("zeros", partial(direct.overwrite, str(path), size))]

    def method(self, name, run, **more):
        def logged(advance):
            self.events.append(f"{name} {self.name}")
            run(advance)

        return Method(name, "test", logged, **more)

    def methods(self, level):
        if not self.offered:
            raise OrderError("it has no command")
        return self.offered

    def remove_signatures(self):
        self.events.append(f"signatures {self.name}")

    def write(self, blocks):
        direct.write(str(self.path), blocks)

    def read(self, offsets, length):
        return direct.read(str(self.path), offsets, length)

    def fill(self, make, end=None):
        with self.path.open("r+b") as file:
            file.write(make(end or self.size))


@pytest.fixture
def events():
    return []


@pytest.fixture
def drives(tmp_path, events):
    return [FileDrive(tmp_path / name, events) for name in "ab"]


def erase(drives, level, progress=lambda text: None):
    return Erasure(drives, progress, 0.005).run(level, lambda: drives[0].events.append("begin"))


def test_every_signature_goes_before_any_drive_is_overwritten(drives, events):
    erased = erase(drives, "clear")
    assert events[:3] == ["begin", "signatures a", "signatures b"]
    assert [(one["name"], one["method"], one["marks"]) for one in erased] == [("a", "zeros", 64), ("b", "zeros", 64)]
    assert all(drive.path.read_bytes() == bytes(SIZE) for drive in drives)


def test_removing_signatures_plants_nothing_and_proves_nothing(drives):
    assert erase(drives, None) == []
    assert drives[0].path.read_bytes() == b"data" * (SIZE // 4)


def test_drives_are_erased_at_the_same_time(drives):
    both = threading.Barrier(2, timeout=60)
    for drive in drives:
        drive.offered = [drive.method("noise", lambda advance, drive=drive: (both.wait(), drive.fill(os.urandom)))]
    assert len(erase(drives, "purge")) == 2


def test_one_drive_without_a_method_stops_the_purge_before_any_write(drives, events):
    drives[1].offered = []
    with pytest.raises(OrderError, match=r"^b cannot be purged: it has no command\. No disk was written"):
        erase(drives, "purge")
    assert events == []


@pytest.mark.parametrize(("erased_bytes", "left"), [(1, "64"), (SIZE // 2, "3[1-3]"), (SIZE - 512, "1")])
def test_a_drive_that_feigns_all_or_part_is_caught_and_the_other_finishes(drives, erased_bytes, left):
    drives[0].offered = [drives[0].method("lie", lambda advance: drives[0].fill(bytes, erased_bytes))]
    with pytest.raises(OrderError, match=f"^a fails verification after lie: .* but {left} of the 64 marks"):
        erase(drives, "purge")
    assert drives[1].path.read_bytes() == bytes(SIZE)


def test_an_overwrite_must_leave_zeros(drives):
    drives[0].offered = [drives[0].method("noise", lambda advance: drives[0].fill(os.urandom))]
    with pytest.raises(OrderError, match="do not read as zeros"):
        erase(drives, "clear")


def test_a_drive_that_drops_writes_cannot_pass_for_erased(drives):
    drives[0].write = lambda blocks: None
    with pytest.raises(OrderError, match="a was not erased: it does not keep what is written"):
        erase(drives, "purge")


def failing_after_erasing(drive):
    def run(advance):
        drive.fill(bytes)
        raise OrderError("Access Denied")

    return drive.method("sanitize", run)


def test_a_second_method_is_named_with_the_failure_of_the_first(drives):
    drives[0].offered.insert(0, failing_after_erasing(drives[0]))
    first, _ = erase(drives, "purge")
    assert (first["method"], first["notes"]) == ("zeros", ["sanitize failed: Access Denied"])


def test_a_second_method_gets_marks_of_its_own(drives):
    drives[0].offered = [failing_after_erasing(drives[0]), drives[0].method("lie", lambda advance: None)]
    with pytest.raises(OrderError, match="feigned"):
        erase(drives, "purge")


def test_a_command_for_the_whole_unit_runs_once_and_each_namespace_is_verified(drives, events):
    drives[1].unit = "a"
    drives[0].offered = [drives[0].method("all", lambda _: [one.fill(bytes) for one in drives], takes_whole_unit=True)]
    assert [one["method"] for one in erase(drives, "purge")] == ["all", "all"]
    assert [event for event in events if not event.startswith("signatures")] == ["begin", "all a"]

    drives[0].offered = [drives[0].method("one", lambda _: drives[0].fill(bytes), takes_whole_unit=True)]
    with pytest.raises(OrderError, match="b fails verification"):
        erase(drives, "purge")


def test_a_second_path_is_known_by_the_marks(drives, events, tmp_path):
    (tmp_path / "c").symlink_to("a")
    erased = erase([*drives, FileDrive(tmp_path / "c", events)], "clear")
    assert {one["name"]: one["other_paths"] for one in erased} == {"a": ["c"], "b": []}
    assert "zeros c" not in events


@pytest.mark.parametrize(("silent_seconds", "is_repeated"), [(0, False), (3600, True)])
def test_a_drive_that_stands_still_renews_the_deadline_only_within_its_allowance(drives, silent_seconds, is_repeated):
    reports, twice, drive = [], threading.Event(), drives[0]

    def progress(text):
        if text in reports:
            twice.set()
        reports.append(text)

    def run(advance):
        twice.wait(60 if is_repeated else 0.1)
        drive.fill(bytes)

    drive.offered = [drive.method("slow", run, silent_seconds=silent_seconds)]
    erase([drive], "purge", progress)
    assert twice.is_set() == is_repeated


def test_a_cancel_stops_the_writing(drives):
    stopped = threading.Event()

    def run(advance):
        try:
            while not stopped.wait(0.001):
                advance("busy")
        finally:
            stopped.set()

    def progress(text):
        if "busy" in text:
            raise DismissedError

    drives[0].offered = [drives[0].method("endless", run)]
    with pytest.raises(DismissedError):
        erase(drives, "clear", progress)
    assert stopped.wait(60)


@pytest.mark.parametrize("size", [BLOCK, 2 * BLOCK - 512, 2 * BLOCK, 3 * BLOCK + 512, 70 * BLOCK + 512])
def test_marks_fit_a_small_drive(tmp_path, size):
    drive = FileDrive(tmp_path / "small", [], size)
    assert Marks.plant(drive).are_on(drive)
    assert drive.path.stat().st_size == size


def test_the_reads_that_look_for_second_paths_grow_only_with_the_drives(tmp_path, monkeypatch):
    read, places = direct.read, []
    monkeypatch.setattr(direct, "read", lambda path, at, length: places.extend(at) or read(path, at, length))
    erase([FileDrive(tmp_path / str(bay), [], 70 * BLOCK) for bay in range(8)], "clear")
    assert len(places) == 8 * (1 + 64 + 64)


def test_drives_that_lack_a_purge_for_one_reason_share_a_sentence(drives):
    for drive in drives:
        drive.offered = []
    with pytest.raises(OrderError, match=r"^a, b cannot be purged: it has no command\. No disk"):
        erase(drives, "purge")


def test_a_drive_whose_signatures_cannot_be_removed_is_named(drives):
    drives[1].remove_signatures = lambda: os.fsync(10**6)
    with pytest.raises(OrderError, match=r"^b was not erased"):
        erase(drives, None)
