"""Tasks on a thousand nodes, and on ten thousand."""

import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.harness import Cost, Figure, Setting
from benchmarks.racks import RackWithoutSsh, SlowRackWithoutSsh

# It is part of the baseline too, so a long one would make any ratio look good.
_POST_SECONDS = 5
_APART = ("api", "orchestrator", "orchestrator")
_backups: dict[int, TemporaryDirectory[str]] = {}
"""By size. A `Setting` cannot be part of the key, since each run has a PostgreSQL of its own."""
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
    list(pool.map(put, range(1, int(sys.argv[2]) + 1)))
print(time.time() - started)
"""


def deploy(setting: Setting) -> Iterator[Figure]:
    nodes, install_seconds, post_seconds = setting.size((1000, 120, _POST_SECONDS), (2, 1, 1))
    config = "[DEFAULT]\nmax_concurrent_installs = 10000\n"
    with setting.realistic(nodes + 1, post_seconds, config, install_seconds=install_seconds) as bench:
        bench.run("prepare_nodes")
        one = bench.run("deploy_nodes", f"n{nodes + 1}")
        many = bench.run("deploy_nodes", *(f"n{number + 1}" for number in range(nodes)))
    yield Figure(f"{nodes:,} installs of {install_seconds} s, over one", many.seconds, "s", one.seconds, 1.15)
    yield Figure("peak memory meanwhile", many.peak_mb, "MB", target=300)
    yield Figure("peak threads meanwhile", many.peak_threads, "")


def relabel(setting: Setting) -> Iterator[Figure]:
    """Each service is new, so its task has to fetch, compile and store the design."""
    few, many = setting.size((1000, 10_000), (2, 20))
    with setting.instant(few) as bench:
        bench.site.rack.promenade.delay_seconds = 0.05
        promenade = bench.site.rack.config_path.read_text().partition("endpoint_override = ")[2].split()[0]
        bare = float(subprocess.check_output([sys.executable, "-c", _BARE_LOOP, promenade, str(few)]))
        cost = bench.run("relabel_nodes")
    yield Figure(f"relabel {few:,} from a new design, over the bare calls", cost.seconds, "s", bare, 2)
    with setting.instant(many, rack_class=RackWithoutSsh) as bench:
        bench.site.rack.promenade.delay_seconds = 0.05
        cpu = bench.run("relabel_nodes").cpu
    yield Figure(f"CPU to relabel {many:,}, over that for {few:,}", cpu, "s", cost.cpu, 12)


def scale(setting: Setting) -> Iterator[Figure]:
    """One API process and two orchestrators. Work that grows faster than the site could hide in PostgreSQL."""
    few, many = setting.size((1000, 10_000), (1, 3))
    small, large = _deploy_apart(setting, few), _deploy_apart(setting, many)
    yield Figure(f"CPU to deploy {many:,}, over that for {few:,}", large.cpu, "s", small.cpu, 11)
    yield Figure("the same with PostgreSQL's", large.cpu + large.database_cpu, "s", small.cpu + small.database_cpu, 11)
    yield Figure(f"time to deploy {many:,}, over that for {few:,}", large.seconds, "s", small.seconds)
    yield Figure("peak memory of the three processes together", large.peak_mb, "MB")


def _deploy_apart(setting: Setting, nodes: int) -> Cost:
    config = "[DEFAULT]\nmax_concurrent_installs = 1000\n[console]\nrecord_installs = false\n"
    seconds, backup = setting.size(_POST_SECONDS, 1), _prepared(setting, nodes)
    options = {"roles": _APART, "backup": backup, "install_seconds": seconds, "rack_class": SlowRackWithoutSsh}
    with setting.realistic(nodes, seconds, config, **options) as bench:
        return bench.run("deploy_nodes")


def _prepared(setting: Setting, nodes: int) -> Path:
    """Return the backup of a prepared site. Each rack of that size has the same machines, so all runs share it."""
    if nodes not in _backups:
        _backups[nodes] = TemporaryDirectory()
        with setting.instant(nodes, _APART, rack_class=RackWithoutSsh) as bench:
            bench.run("prepare_nodes")
            bench.back_up(Path(_backups[nodes].name))
    return Path(_backups[nodes].name)
