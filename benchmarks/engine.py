"""The engine's speed, each figure as a ratio. docs/explanation/performance.md explains them.

python -m benchmarks.engine [--database sqlite|postgresql] [NAME ...]
"""

import argparse
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from functools import cache

import sqlalchemy as sa

from benchmarks import ironic_peer
from benchmarks.harness import Bench, bench, seconds_of
from drydock.config import load_config
from drydock.store.database import Database, DatabaseSettings
from drydock.store.tables import messages, tasks
from tests.support.postgres import Postgres

AIRSHIP_SECONDS_TO_RUNNING = 3.4
_BARE_LOOP = """
import sys, time, requests
from concurrent.futures import ThreadPoolExecutor
http = requests.Session()
http.trust_env = False
http.mount("http://", requests.adapters.HTTPAdapter(pool_maxsize=64))
def put(number):
    http.put(f"{sys.argv[1]}/api/v1.0/node-labels/n{number}", json={"example.com/role": "worker"}).raise_for_status()
started = time.time()
with ThreadPoolExecutor(64) as pool:
    list(pool.map(put, range(1, 1001)))
print(time.time() - started)
"""

Line = tuple[str, float, float]
"""What was measured, the value, and the most that it may be."""


def relabel(postgres: Postgres | None) -> Iterator[Line]:
    with bench(1000, postgres) as small:
        small.site.rack.promenade.delay_seconds = 0.05
        promenade = small.site.rack.config_path.read_text().partition("endpoint_override = ")[2].split()[0]
        bare = float(subprocess.check_output([sys.executable, "-c", _BARE_LOOP, promenade]))
        cost = small.run("relabel_nodes")
    yield f"relabel 1,000: {cost.seconds:.2f} s over a bare loop's {bare:.2f} s", cost.seconds / bare, 5
    with bench(10_000, postgres) as large:
        large.site.rack.promenade.delay_seconds = 0.05
        cpu = large.run("relabel_nodes").cpu
    yield f"relabel 10,000: {cpu:.1f} s of CPU over 1,000's {cost.cpu:.2f} s", cpu / cost.cpu, 12


def cycle(postgres: Postgres | None) -> Iterator[Line]:
    with bench(100, postgres) as hundred:
        actions = ("prepare_nodes", "deploy_nodes", "destroy_nodes")
        ours = sum(hundred.run(action, all_nodes=True).cpu for action in actions) / 100
    theirs = _ironic_cpu()
    yield f"cycle of 100: {ours * 1000:.0f} ms of CPU a node over Ironic's {theirs * 1000:.0f} ms", ours / theirs, 1 / 5


def deploy(postgres: Postgres | None) -> Iterator[Line]:
    with bench(1001, postgres, install_seconds=120, config="[DEFAULT]\nmax_concurrent_installs = 10000") as site:
        site.run("prepare_nodes")
        one = site.run("deploy_nodes", "n1001")
        many = site.run("deploy_nodes", *(f"n{number}" for number in range(1, 1001)))
    yield f"deploy 1,000: {many.seconds:.0f} s over one node's {one.seconds:.0f} s", many.seconds / one.seconds, 1.5
    yield "deploy 1,000: peak MB", many.peak_mb, 300
    yield "deploy 1,000: peak threads", many.peak_threads, 200


def latency(postgres: Postgres | None) -> Iterator[Line]:
    with bench(12, postgres) as idle:
        samples = []
        for _ in range(31):
            time.sleep(0.2)
            started = time.time()
            task = idle.site.wait(idle.site.post("verify_site"))
            samples.append(seconds_of(task["steps"][0]["started"]) - started)
    median = statistics.median(samples)
    yield (
        f"POST to running: {median * 1000:.1f} ms over Airship Drydock's 3.4 s",
        median / AIRSHIP_SECONDS_TO_RUNNING,
        1 / 30,
    )


def history(postgres: Postgres | None) -> Iterator[Line]:
    with bench(1000, postgres) as site:
        site.run("relabel_nodes")
        root = site.site.get("/tasks", limit=1)[0]
        paths = {"one task": f"/tasks/{root['subtask_id_list'][0]}", "layers=-1": f"/tasks/{root['task_id']}?layers=-1"}
        fresh = {name: _median_seconds(site, path) for name, path in paths.items()}
        _add_old_tasks(site, copies=1000)
        for name, path in paths.items():
            aged = _median_seconds(site, path)
            yield (
                f"GET {name} among a million: {aged * 1000:.1f} ms over {fresh[name] * 1000:.1f} ms",
                aged / fresh[name],
                1.25,
            )
        before = site.peak_mb()
        with site.site.request("GET", "/tasks", stream=True) as listing:
            size = sum(map(len, listing.iter_content(2**20)))
        yield (
            f"GET /tasks of a million ({size / 1e6:.0f} MB): peak memory over that before",
            site.peak_mb() / before,
            1.25,
        )


BENCHMARKS: dict[str, Callable[[Postgres | None], Iterator[Line]]] = {
    one.__name__: one for one in (relabel, cycle, deploy, latency, history)
}


@cache
def _ironic_cpu() -> float:
    return ironic_peer.cpu_per_node(100)


def _median_seconds(site: Bench, path: str) -> float:
    samples = []
    ends = time.perf_counter() + 3
    while (started := time.perf_counter()) < ends:
        site.site.request("GET", path).raise_for_status()
        samples.append(time.perf_counter() - started)
    return statistics.median(samples)


def _add_old_tasks(site: Bench, copies: int) -> None:
    """Copy the one finished task, with its subtasks and messages."""
    url = load_config(site.site.config_files).database.database_connect_string
    database = Database(DatabaseSettings(url or site.site.state_dir / "drydock.db"))
    with database.write() as transaction:
        for table, renamed in ((tasks, ("id", "parent_id")), (messages, ("task_id",))):
            last = transaction.execute(sa.select(sa.func.max(table.c.seq))).scalar_one()
            columns = [column for column in table.c if column.name != "seq"]
            for copy in range(copies):
                values = [column + f"-{copy}" if column.name in renamed else column for column in columns]
                transaction.execute(table.insert().from_select(columns, sa.select(*values).where(table.c.seq <= last)))
        # What autovacuum would have done during the years that such a history takes.
        if not database.is_sqlite:
            transaction.execute(sa.text("ANALYZE"))
    database.close()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(BENCHMARKS))
    parser.add_argument("--database", choices=["sqlite", "postgresql"], action="append")
    arguments = parser.parse_args()
    missed = 0
    for kind in arguments.database or ("sqlite", "postgresql"):
        with Postgres(durable=True) if kind == "postgresql" else nullcontext() as postgres:
            for name in arguments.names or BENCHMARKS:
                for what, value, target in BENCHMARKS[name](postgres):
                    missed += value > target
                    verdict = "ok" if value <= target else "MISSED"
                    print(f"{kind:<11}{what:<80}{value:8.3f}  target {target:<6.3g}{verdict}", flush=True)
    raise SystemExit(1 if missed else 0)


if __name__ == "__main__":
    main()
