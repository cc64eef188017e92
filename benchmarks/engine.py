"""The engine's speed. Each figure is the median of three runs. docs/explanation/performance.md explains them."""

import argparse
import os
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext

from benchmarks.harness import Figure, Setting
from benchmarks.rows.answers import history, latency
from benchmarks.rows.many_nodes import deploy, relabel, scale
from benchmarks.rows.one_node import cycle, redfish, starts
from benchmarks.rows.sending import sending
from tests.support.postgres import Postgres

_BOTH = ("sqlite", "postgresql")
_IDLE_LOAD = 0.5
BENCHMARKS: dict[str, tuple[Callable[[Setting], Iterator[Figure]], Sequence[str]]] = {
    "starts": (starts, ["sqlite"]),
    "cycle": (cycle, _BOTH),
    "redfish": (redfish, ["sqlite"]),
    "deploy": (deploy, _BOTH),
    "relabel": (relabel, _BOTH),
    "sending": (sending, ["sqlite"]),
    "scale": (scale, ["postgresql"]),
    "latency": (latency, _BOTH),
    "history": (history, _BOTH),
}
"""Each with the databases that it runs on."""
# These wait for self-tests nearly all the time. So their runs overlap, far enough apart for their work not to meet.
_OVERLAPPING = ("starts", "redfish")
_APART_SECONDS = 15


def run_once(name: str, database: str, is_tiny: bool) -> list[Figure]:
    # A new server each time, so that no run pays for vacuuming what an earlier one wrote.
    with Postgres(durable=True) if database == "postgresql" else nullcontext() as postgres:
        figures = list(BENCHMARKS[name][0](Setting(postgres, is_tiny)))
    results = ", ".join(f"{one.result:.4g} ({one.value:.5g})" for one in figures)
    print(f"One run of {name} on {database}: {results}", file=sys.stderr)
    return figures


def run_all(name: str, database: str, count: int, is_tiny: bool) -> list[list[Figure]]:
    if name not in _OVERLAPPING:
        return [run_once(name, database, is_tiny) for _ in range(count)]
    with ThreadPoolExecutor(count) as pool:
        runs = []
        for number in range(count):
            if number and not is_tiny:
                time.sleep(_APART_SECONDS)
            runs.append(pool.submit(run_once, name, database, is_tiny))
    return [run.result() for run in runs]


def report(name: str, database: str, runs: Sequence[Figure], is_tiny: bool) -> bool:
    """Print the median run with its own baseline, and every run's result. Return whether it misses its target."""
    median = sorted(runs, key=lambda run: run.result)[len(runs) // 2]
    is_missed = not is_tiny and median.target is not None and median.result > median.target
    value = f"{median.value:,.2f} {median.unit}".strip()
    baseline = "" if median.baseline is None else f"{median.baseline:,.2f} {median.unit}"
    target = "" if is_tiny or median.target is None else f"{median.target:.3g} {'MISSED' if is_missed else 'met'}"
    every = ", ".join(f"{run.result:.4g}" for run in runs)
    cells = (name, database, median.what, value, baseline, f"{median.result:.4g}", target, every)
    print(f"| {' | '.join(cells)} |", flush=True)
    return is_missed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(BENCHMARKS))
    parser.add_argument("--database", choices=_BOTH, action="append")
    parser.add_argument("--runs", type=int, choices=(1, 3, 5), default=3)
    parser.add_argument("--tiny", action="store_true", help="use sizes that only show whether a benchmark works")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - BENCHMARKS.keys():
        parser.error(f"there is no benchmark {', '.join(sorted(unknown))}")
    chosen = [
        (name, database)
        for name in arguments.names or BENCHMARKS
        for database in BENCHMARKS[name][1]
        if database in (arguments.database or _BOTH)
    ]
    if not chosen:
        parser.error("none of these benchmarks runs on that database")
    load = os.getloadavg()[0]
    print(f"{os.cpu_count()} cores, at a load of {load:.2f}{'' if load < _IDLE_LOAD else ', which is NOT IDLE'}.")
    print(f"The median of {arguments.runs}{', at sizes that measure nothing' if arguments.tiny else ''}.")
    print("Only `sending` uses an image of real size. The others install a dummy of a few bytes.\n")
    print("| Name | Database | Figure | Value | Baseline | Result | Target | Runs |\n" + "|---" * 8 + "|", flush=True)
    missed = 0
    for name, database in chosen:
        runs = run_all(name, database, arguments.runs, arguments.tiny)
        missed += sum(report(name, database, figures, arguments.tiny) for figures in zip(*runs, strict=True))
    raise SystemExit(1 if missed else 0)


if __name__ == "__main__":
    main()
