"""How soon the API answers, on a new database and after years of tasks."""

import statistics
import time
from collections.abc import Iterator

import sqlalchemy as sa

from benchmarks.harness import Bench, Figure, Setting, seconds_of
from drydock.config import load_config
from drydock.store.database import Database, DatabaseSettings
from drydock.store.tables import messages, tasks

_AIRSHIP_MS_TO_RUNNING = 3400


def latency(setting: Setting) -> Iterator[Figure]:
    with setting.instant(12) as idle:
        samples = []
        for _ in range(setting.size(31, 3)):
            time.sleep(0.2)
            started = time.time()
            task = idle.site.wait(idle.site.post("verify_site"))
            samples.append(seconds_of(task["steps"][0]["started"]) - started)
    median = statistics.median(samples) * 1000
    yield Figure("POST to running, over Airship Drydock's recorded time", median, "ms", _AIRSHIP_MS_TO_RUNNING, 1 / 30)


def history(setting: Setting) -> Iterator[Figure]:
    nodes, seconds = setting.size((1000, 3), (3, 0.1))
    with setting.instant(nodes) as site:
        site.run("relabel_nodes")
        root = site.site.get("/tasks", limit=1)[0]
        paths = {
            "one task": f"/tasks/{root['subtask_id_list'][0]}",
            "layers=-1": f"/tasks/{root['task_id']}?layers=-1",
            "the running tasks": "/tasks?status=running",
            "the tasks of a rare action": "/tasks?action=destroy_nodes",
            "the racks page": "/overview/nodes",
        }
        fresh = {name: _median_ms(site, path, seconds) for name, path in paths.items()}
        _add_old_tasks(site, copies=nodes)
        among = f"among {nodes * nodes:,} tasks"
        for name, path in paths.items():
            aged = _median_ms(site, path, seconds)
            yield Figure(f"GET {name} {among}, over among {nodes:,}", aged, "ms", fresh[name], 1.25)
        before = site.peak_mb()
        with site.site.request("GET", "/tasks", stream=True) as listing:
            listing.raise_for_status()
            sum(map(len, listing.iter_content(2**20)))
        yield Figure("peak memory after listing them all, over that before", site.peak_mb(), "MB", before, 1.25)


def _median_ms(site: Bench, path: str, seconds: float) -> float:
    samples = []
    ends = time.perf_counter() + seconds
    while (started := time.perf_counter()) < ends:
        site.site.request("GET", path).raise_for_status()
        samples.append(time.perf_counter() - started)
    return statistics.median(samples) * 1000


def _add_old_tasks(site: Bench, copies: int) -> None:
    """Copy the one finished task, with its subtasks and messages."""
    url = load_config(site.site.config_files).database.database_connect_string
    database = Database(DatabaseSettings(url or site.site.state_dir / "drydock.db"))
    with database.write(patient=True) as transaction:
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
