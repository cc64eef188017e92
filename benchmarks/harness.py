"""A service in a process of its own, its rack in this one, and the means to measure the first."""

import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import psutil

from tests.support.postgres import Postgres
from tests.support.site import Site, design_of, errors_of


@dataclass(frozen=True)
class Cost:
    seconds: float
    """From the POST to the task's end, by the service's own record."""
    cpu: float
    peak_mb: float
    peak_threads: int


class Bench:
    def __init__(self, site: Site) -> None:
        self.site = site
        self.process = psutil.Process(site.spawn().pid)

    def run(self, action: str, *nodes: str, **body: Any) -> Cost:
        cpu, threads, started = cpu_of(self.process), 0, time.time()
        task_id = self.site.post(action, *nodes, **body)
        # Reading a large task is work for the service too, so the wait looks only at the queue's depth.
        while self._is_busy():
            threads = max(threads, self.process.num_threads())
            time.sleep(1)
        cpu = cpu_of(self.process) - cpu
        peak = self.peak_mb()
        task = self.site.task(task_id)
        if task["result"]["status"] != "success":
            raise SystemExit(f"{action} did not succeed: {errors_of(task)[:3]}")
        return Cost(seconds_of(task["updated"]) - started, cpu, peak, threads)

    def peak_mb(self) -> float:
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(status.partition("VmHWM:")[2].split()[0]) / 1000

    def _is_busy(self) -> bool:
        page = self.site.http.get(f"{self.site.url}/metrics", headers={"X-Auth-Token": self.site.token}).text
        return any(line.startswith("drydock_queue_depth") and not line.endswith(" 0.0") for line in page.splitlines())


@contextmanager
def bench(nodes: int, postgres: Postgres | None, **options: Any) -> Iterator[Bench]:
    with tempfile.TemporaryDirectory() as directory:
        url = postgres.new_database() if postgres else None
        with Site(Path(directory), design_of(nodes), url, **options) as site:
            yield Bench(site)


def cpu_of(process: psutil.Process) -> float:
    """With its children, those that have ended too."""
    return sum(sum(one.cpu_times()[:4]) for one in (process, *process.children(recursive=True)))


def seconds_of(timestamp: str) -> float:
    return datetime.fromisoformat(timestamp).replace(tzinfo=UTC).timestamp()
