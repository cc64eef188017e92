"""What each node costs: starts of its firmware, time, requests to its BMC, and CPU."""

from collections.abc import Iterator

from benchmarks import ironic_peer
from benchmarks.harness import Figure, Setting
from tests.support.plans import plan

_CYCLE = ("prepare_nodes", "deploy_nodes", "destroy_nodes")


def starts(setting: Setting) -> Iterator[Figure]:
    """A plan installs blank machines. A real self-test takes five to ten minutes, and would hide more of our time."""
    post_seconds, install_seconds = setting.size((60, 120), (1, 1))
    for how, config, most_starts in (("", "", 2), (" with kexec", "[netboot]\nkexec = true\n", 1)):
        with setting.realistic(setting.size(8, 1), post_seconds, config, install_seconds=install_seconds) as bench:
            cost = bench.run("apply_plan", plan_id=plan(bench.site)["plan_id"], install_blank=True)
            machines = bench.site.machines.values()
            if any(machine.running != "system" for machine in machines):
                raise SystemExit("the plan succeeded, and a machine does not run its system")
            count = max(machine.boots for machine in machines)
        yield Figure(f"firmware starts, blank to running{how}", count, "", target=most_starts)
        own = count * post_seconds + install_seconds
        yield Figure(f"blank to running{how}, over the hardware's own time", cost.seconds, "s", own, 1.05)


def cycle(setting: Setting) -> Iterator[Figure]:
    """Ironic's fake drivers call no BMC at all, so here the BMCs answer at once over plain HTTP."""
    nodes = setting.size(100, 2)
    with setting.instant(nodes) as bench:
        ours = sum(bench.run(action, all_nodes=True).cpu for action in _CYCLE) / nodes
    theirs = ironic_peer.cpu_per_node(nodes)
    yield Figure(f"CPU a node for a cycle of {nodes}, over Ironic's", ours * 1000, "ms", theirs * 1000, 0.15)


def redfish(setting: Setting) -> Iterator[Figure]:
    """Counted at the BMCs. The makers' quirks cost further requests, for which there is no target."""
    nodes = setting.size(6, 1)
    for whose, vendor, targets in (("a plain BMC", None, (40, 10)), ("the makers' BMCs", "mixed", (None, None))):
        with setting.realistic(nodes, setting.size(30, 1), vendor=vendor, install_seconds=setting.size(30, 1)) as bench:
            for action in _CYCLE:
                bench.run(action, all_nodes=True)
            counts = {"requests": bench.site.rack.requests, "connections": bench.site.rack.connections}
        for (what, count), target in zip(counts.items(), targets, strict=True):
            yield Figure(f"Redfish {what} a node in a cycle, to {whose}", count / nodes, "", target=target)
