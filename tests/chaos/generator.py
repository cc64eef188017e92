"""Makes a history from a seed.

Events that are drawn one by one seldom line up into anything dangerous. So a lane is a string of short stories, such as
"switch a node off, and cancel while its BMC is at it", whose parts are all drawn at random, with single events between.
"""

import itertools
import random
from dataclasses import dataclass

from tests.chaos.events import SITE_LANE, Event, History, nodes_of

DISRUPTIVE = ("prepare", "deploy", "redeploy", "destroy", "power_off", "reboot", "inspect")
ACTIONS = (*DISRUPTIVE, "deploy", "redeploy", "destroy", "adopt", "power_on", "verify", "relabel", "accept")
MID_TASK = ("reset", "reset", "ramdisk", "write", None)
BMC_FAULTS = ("dead-bmc", "dead-bmc", "hung-bmc", "server-errors", "boot-refusals")


@dataclass(frozen=True)
class Size:
    lanes: int = 6
    events_per_lane: int = 24
    longest_lag: float = 2.0


def generate(seed, database, size):
    numbers, choices = itertools.count(1), random.Random(seed)
    lanes = [NodeLane(lane, nodes_of(lane), choices, numbers, size) for lane in range(1, size.lanes + 1)]
    lanes.append(SiteLane(SITE_LANE, [node for lane in lanes for node in lane.nodes], choices, numbers, size))
    events = [event for lane in lanes for event in lane.write()]
    return History(seed, database, size.lanes, size.longest_lag, tuple(events))


class Lane:
    def __init__(self, lane, nodes, choices, numbers, size):
        self.lane, self.nodes, self.random, self.numbers, self.size = lane, nodes, choices, numbers, size
        self.events, self.tasks = [], []

    def add(self, kind, cue=None, pause=None, **arguments):
        """Return the event's number, by which later events refer to its task or plan."""
        if pause is None:
            pause = self.random.choice([0, 0, self.seconds(0.2), self.seconds(0.6)])
        self.events.append(Event(next(self.numbers), self.lane, kind, arguments, cue, pause))
        return self.events[-1].number

    def seconds(self, most):
        return round(self.random.uniform(0, most), 2)

    def chance(self, share):
        return self.random.random() < share

    def some(self, most=2):
        return sorted(self.random.sample(self.nodes, self.random.randint(1, min(most, len(self.nodes)))))

    def rollout(self):
        limits = {"canary": 1, "batch_size": 2, "max_per_rack": 1, "max_failures": self.random.randint(0, 1)}
        return dict(self.random.sample(sorted(limits.items()), self.random.randint(1, 2)))

    def task(self, action, nodes, cue=None, pause=None, **options):
        if action in ("prepare", "deploy", "redeploy", "destroy") and self.chance(0.25):
            options.setdefault("approve_wipes", [self.random.choice(nodes or self.nodes)])
        if action in ("power_off", "reboot") and len(self.events) % 3 == 0:
            options |= {"graceful": True, "force_after_seconds": self.size.longest_lag + 1}
        if (nodes is None or len(nodes) > 1) and self.chance(0.25):
            options.setdefault("rollout", self.rollout())
        self.tasks.append(self.add("task", cue, pause, action=action, nodes=nodes, **options))
        return self.tasks[-1]

    def apply(self, plan, cue=None, **options):
        options.setdefault("install_blank", self.chance(0.5))
        if self.chance(0.25):
            options["rollout"] = self.rollout()
        self.tasks.append(self.add("apply", cue, plan=plan, **options))
        return self.tasks[-1]


class NodeLane(Lane):
    def write(self):
        if self.chance(0.7):
            self.lag()
        if self.chance(0.15):
            self.miscable_a_new_rack()
        self.random.choice([self.install, self.install, self.install, self.take_over_a_live_site])(self.nodes)
        stories = [
            *[self.meddle] * 6,
            *[self.any_task, self.interrupt, self.meddle_then_ask] * 3,
            *[self.swap, self.change_the_design, self.lock] * 2,
            *[self.cancel_at_once] * 5,
            self.fail_and_retry,
            self.erase_with_proof,
            lambda: self.add("trespass", action=self.random.choice(DISRUPTIVE), nodes=self.some()),
            *[self.reuse_a_released_machine, self.protect_after_planning] * 2,
            self.protect,
            self.break_a_bmc,
            self.change_a_password,
            self.lag,
            self.look_back,
            *[self.configure] * 2,
            *[self.rescue] * 2,
            lambda: self.install(self.some(3)),
        ]
        while len(self.events) < self.size.events_per_lane:
            self.random.choice(stories)()
        return self.events

    def node(self):
        return self.random.choice(self.nodes)

    def often_idle(self):
        return "idle" if self.chance(0.7) else None

    def lag(self, nodes=None, least=0.2):
        seconds = round(self.random.uniform(least, 1) * self.size.longest_lag, 2)
        self.add("lag_bmcs", nodes=nodes or self.some(3), seconds=seconds, reports_changing=self.chance(0.3))

    def install(self, nodes):
        if self.chance(0.4):
            self.apply(self.add("plan", "idle", nodes=nodes))
        else:
            self.task("prepare", nodes)
            self.task("deploy", nodes)

    def miscable_a_new_rack(self):
        """No node has a record yet, so only the design can show that an address is wrong."""
        pair = self.random.sample(self.nodes, 2)
        self.add("swap_bmcs", nodes=pair)
        self.task(self.random.choice(["prepare", "prepare", "power_on"]), pair[: self.random.randint(1, 2)])
        self.add("swap_bmcs_back", "idle", nodes=pair)

    def take_over_a_live_site(self, nodes):
        for node in self.some(3):
            self.add("install_by_hand", node=node, running=self.chance(0.8))
        self.task(self.random.choice(["adopt", "adopt", "prepare"]), nodes)

    def any_task(self):
        self.task(self.random.choice(ACTIONS), self.some(), self.often_idle())

    def meddle(self, node=None, cue=None):
        node = node or self.node()
        kind, arguments = self.random.choice(
            [
                ("power_on_by_hand", {}),
                ("power_off_by_hand", {}),
                ("install_by_hand", {"running": self.chance(0.7)}),
                ("replace_disk", {"disk": self.random.choice(["sda", "sdb"]), "blank": self.chance(0.4)}),
            ]
        )
        self.add(kind, cue, node=node, **arguments)

    def meddle_then_ask(self):
        node = self.node()
        self.meddle(node, "idle")
        while self.chance(0.5):
            self.meddle(node)
        self.task(self.random.choice(ACTIONS), [node])

    def reuse_a_released_machine(self):
        """Its record says that it holds no system, and then somebody gives it one."""
        node = self.node()
        self.task("destroy", [node], approve_wipes=[node])
        if self.chance(0.3):
            self.task("prepare", [node])
        self.add("install_by_hand", "idle", node=node, running=self.chance(0.6))
        for action in self.random.sample(["prepare", "deploy", "destroy", "destroy", "adopt"], 2):
            self.task(action, [node])

    def interrupt(self):
        nodes = self.some()
        task = self.task(self.random.choice((*DISRUPTIVE, "redeploy", "reboot")), nodes, self.often_idle())
        cue = self.random.choice(MID_TASK)
        if self.chance(0.7):
            self.add("cancel", cue, task=task)
        else:
            self.meddle(nodes[0], cue)
        if self.chance(0.3):
            self.add("retry", "idle", task=task)

    def cancel_at_once(self):
        """Cancel while a slow BMC is still switching off a node that was running."""
        node = self.node()
        self.lag([node], least=0.8)
        self.add(self.random.choice(["power_on_by_hand", "install_by_hand"]), "idle", node=node)
        self.task("adopt", [node], pause=0.1)
        action = self.random.choice(["redeploy", "destroy", "reboot", "power_off", "power_off"])
        self.add("cancel", "reset", 0, task=self.task(action, [node], approve_wipes=[node]))
        if self.chance(0.3):
            self.task(self.random.choice(ACTIONS), [node])
        self.lag([node])

    def swap(self):
        pair = self.random.sample(self.nodes, 2)
        if self.chance(0.6):
            task = self.task(self.random.choice(DISRUPTIVE), pair[:1], "idle")
            self.add("swap_bmcs", self.random.choice(MID_TASK), nodes=pair)
            if self.chance(0.3):
                self.add("cancel", task=task)
        else:
            self.add("swap_bmcs", self.often_idle(), nodes=pair)
            self.task(self.random.choice(ACTIONS), pair[: self.random.randint(1, 2)])
        self.add("swap_bmcs_back", "idle", nodes=pair)

    def change_the_design(self):
        node = self.node()
        edit = self.random.choice(["change", "change", "relabel", "remove"])
        self.add("edit_design", node=node, edit=edit)
        plan = self.add("plan", "idle", nodes=sorted({node, self.node()}))
        since = self.random.choice(["meddle", "task", None])
        if since == "meddle":
            self.meddle(node)
        elif since == "task":
            self.task(self.random.choice(ACTIONS), [node])
        task = self.apply(plan)
        if self.chance(0.2):
            self.add("cancel", self.random.choice(MID_TASK), task=task)
        if edit == "remove":
            self.add("edit_design", "idle", node=node, edit="put_back")

    def configure(self):
        node, is_contested = self.node(), self.chance(0.3)
        self.add("edit_design", node=node, edit=self.random.choice(["smt_on", "smt_off", "firmware"]))
        if is_contested:
            self.add("stage_bios_change", "idle", node=node)
        task = (
            self.task("configure", [node]) if self.chance(0.6) else self.apply(self.add("plan", "idle", nodes=[node]))
        )
        if self.chance(0.3):
            self.add("cancel", self.random.choice(["reset", None]), task=task)
        if is_contested:
            self.add("withdraw_bios_change", "idle", node=node)

    def protect_after_planning(self):
        node = self.node()
        self.add("edit_design", node=node, edit="change")
        plan = self.add("plan", "idle", nodes=[node])
        self.add("edit_design", node=node, edit="protect")
        self.apply(plan)
        self.add("edit_design", self.often_idle(), node=node, edit="unprotect")

    def protect(self):
        node = self.node()
        self.add("edit_design", node=node, edit="protect")
        self.task(self.random.choice(DISRUPTIVE), sorted({node, self.node()}))
        self.add("edit_design", self.often_idle(), node=node, edit="unprotect")

    def lock(self):
        node = self.node()
        if self.chance(0.5):
            self.add("lock", node=node)
            self.task(self.random.choice(DISRUPTIVE), [node])
        else:
            self.task(self.random.choice(DISRUPTIVE), [node], self.often_idle())
            self.add("lock", self.random.choice(MID_TASK), node=node)
        self.add("unlock", "idle", node=node)

    def fail_and_retry(self):
        node, fault = self.node(), self.random.choice(["install-fails", "install-fails", "boot-action-fails"])
        self.add("break_machine", "idle", node=node, fault=fault)
        task = self.task("redeploy", [node])
        self.add("mend_machine", "idle", node=node)
        if self.chance(0.6):
            self.add("retry", task=task)
        else:
            self.task("deploy", [node])
        self.add("retry", self.often_idle(), task=task)

    def erase_with_proof(self):
        node = self.node()
        if self.chance(0.5):
            self.add("break_machine", "idle", node=node, fault="feigns-erasure")
        self.task("destroy", [node], erase=self.random.choice(["clear", "purge"]))
        self.add("mend_machine", "idle", node=node)

    def break_a_bmc(self):
        node = self.node()
        self.task(self.random.choice(ACTIONS), [node])
        fault, seconds = self.random.choice(BMC_FAULTS), self.seconds(2 * self.size.longest_lag)
        self.add("break_bmc", self.random.choice(MID_TASK), node=node, fault=fault, seconds=seconds)

    def rescue(self):
        node = self.node()
        task = self.task("rescue", [node], self.often_idle())
        if self.chance(0.25):
            self.add("cancel", self.random.choice(MID_TASK), task=task)
        if self.chance(0.3):
            self.meddle(node, "idle")
        self.task(self.random.choice([*ACTIONS, "rescue"]), [node])
        self.task("unrescue", [node])

    def change_a_password(self):
        node = self.node()
        self.add("reset_password", "idle", node=node)
        for _ in range(self.random.randint(0, 3)):
            self.task("verify", [node])
        self.task("set_password", [node])
        self.add("restore_password", "idle", node=node)

    def look_back(self):
        self.add(self.random.choice(["cancel", "retry", "retry"]), task=self.random.choice(self.tasks))


class SiteLane(Lane):
    def write(self):
        stories = [*[self.kill] * 4, *[self.cut_database, self.wide_task] * 2, self.wide_apply, self.go_back_in_time]
        while len(self.events) < self.size.events_per_lane / 2:
            self.random.choice(stories)()
        return self.events

    def later(self):
        """This spreads the lane over about the time that the others take."""
        return self.seconds(4 * self.size.longest_lag)

    def kill(self):
        self.add("kill", pause=self.later(), seconds=self.random.choice([0, 0, self.seconds(1)]))

    def cut_database(self):
        self.add("cut_database", pause=self.later(), seconds=self.seconds(1.5))

    def wide_task(self):
        task = self.task(self.random.choice(ACTIONS), None if self.chance(0.2) else self.some(6), pause=self.later())
        if self.chance(0.4):
            self.add("cancel", task=task)

    def wide_apply(self):
        self.apply(self.add("plan", pause=self.later(), nodes=self.some(6)))

    def go_back_in_time(self):
        backup = self.add("back_up", pause=self.later())
        if self.chance(0.5):
            self.wide_task()
        self.add("restore", pause=2 * self.later(), backup=backup, cancel_first=self.chance(0.5))
