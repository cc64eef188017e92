"""A service in processes of its own, its rack in this one, and the means to measure the first."""

import shutil
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, TypeVar

import psutil

from benchmarks.racks import SlowRack
from drydock.config import load_config
from tests.support.postgres import Postgres, dump, restore
from tests.support.site import Site, design_of, errors_of

T = TypeVar("T")
# The tests' sites change these two, to be quick.
_DEFAULTS = "[DEFAULT]\npower_lag_seconds = 60\n[console]\nrecord_installs = true\n"


@dataclass(frozen=True)
class Figure:
    """One result of one run."""

    what: str
    value: float
    unit: str
    baseline: float | None = None
    """In the same unit, and from the same run."""
    target: float | None = None
    """The most that `result` may be."""

    @property
    def result(self) -> float:
        return self.value if self.baseline is None else self.value / self.baseline


@dataclass(frozen=True)
class Cost:
    seconds: float
    """From the POST to the task's end, by the service's own record."""
    cpu: float
    database_cpu: float
    """PostgreSQL's."""
    peak_mb: float
    peak_threads: int


class Bench:
    def __init__(self, site: Site, postgres: Postgres | None, roles: Sequence[str | None]) -> None:
        self.site = site
        self._processes = [psutil.Process(site.spawn(role).pid) for role in roles]
        self._database = [psutil.Process(postgres.pid)] if postgres else []

    def run(self, action: str, *nodes: str, **body: Any) -> Cost:
        cpu, database_cpu = sum(map(cpu_of, self._processes)), sum(map(cpu_of, self._database))
        threads, started = 0, time.time()
        task_id = self.site.post(action, *nodes, **body)
        # Reading a large task is work for the service too, so the wait looks only at the queue's depth.
        while self._is_busy():
            threads = max(threads, sum(process.num_threads() for process in self._processes))
            time.sleep(1)
        cpu = sum(map(cpu_of, self._processes)) - cpu
        database_cpu = sum(map(cpu_of, self._database)) - database_cpu
        peak = self.peak_mb()
        task = self.site.task(task_id)
        if task["result"]["status"] != "success":
            raise SystemExit(f"{action} did not succeed: {errors_of(task)[:3]}")
        if len(task["result"]["successes"]) != (len(nodes) or len(self.site.machines)):
            raise SystemExit(f"{action} left out some nodes")
        return Cost(seconds_of(task["updated"]) - started, cpu, database_cpu, peak, threads)

    def back_up(self, directory: Path) -> None:
        """Copy the site's PostgreSQL database and its keys, for other runs to start from."""
        dump(load_config(self.site.config_files).database.database_connect_string, directory / "dump")
        shutil.copytree(self.site.state_dir, directory / "state")

    def peak_mb(self) -> float:
        statuses = (Path(f"/proc/{process.pid}/status").read_text() for process in self._processes)
        return sum(int(status.partition("VmHWM:")[2].split()[0]) for status in statuses) / 1000

    def _is_busy(self) -> bool:
        reply = self.site.http.get(f"{self.site.url}/metrics", headers={"X-Auth-Token": self.site.token})
        depths = [line for line in reply.text.splitlines() if line.startswith("drydock_queue_depth")]
        if reply.status_code != 503:
            reply.raise_for_status()
        return not depths or any(not line.endswith(" 0.0") for line in depths)


@dataclass(frozen=True)
class Setting:
    """What one run of a benchmark is given."""

    postgres: Postgres | None
    is_tiny: bool = False
    """Whether the run is only to show that the benchmark works."""

    def size(self, real: T, tiny: T) -> T:
        return tiny if self.is_tiny else real

    @contextmanager
    def instant(
        self,
        nodes: int,
        roles: Sequence[str | None] = (None,),
        config: str = "",
        backup: Path | None = None,
        **options: Any,
    ) -> Iterator[Bench]:
        """A new service on a new database. Unless `options` say otherwise, its BMCs answer at once over plain HTTP."""
        with tempfile.TemporaryDirectory() as directory:
            url = self.postgres.new_database() if self.postgres else None
            with Site(Path(directory), design_of(nodes), url, config, **options) as site:
                if backup:
                    restore(url, backup / "dump")
                    shutil.copytree(backup / "state", site.state_dir)
                yield Bench(site, self.postgres, roles)

    @contextmanager
    def realistic(self, nodes: int, post_seconds: float, config: str = "", **options: Any) -> Iterator[Bench]:
        """The same with a `SlowRack`, a self-test that takes time, and the default configuration."""
        options = {"rack_class": SlowRack, "post_seconds": post_seconds} | options
        with self.instant(nodes, config=_DEFAULTS + config, **options) as bench:
            yield bench


def cpu_of(process: psutil.Process) -> float:
    """With its children, those that have ended too."""
    while True:
        try:
            return sum(sum(one.cpu_times()[:4]) for one in (process, *process.children(recursive=True)))
        except psutil.NoSuchProcess as error:
            # A child has just ended, and its time has moved to its parent.
            if error.pid == process.pid:
                raise


def seconds_of(timestamp: str) -> float:
    return datetime.fromisoformat(timestamp).replace(tzinfo=UTC).timestamp()
