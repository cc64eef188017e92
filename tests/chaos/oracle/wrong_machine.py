"""The first promise: it does not touch the wrong machine. Every request that a BMC took, and every write, is judged."""

import itertools

from drydock.sim.log import Happening
from tests.chaos.evidence import Span
from tests.chaos.oracle.turns import INSTALLING, REQUESTS, WRITES, seconds_of, states_during
from tests.chaos.oracle.violations import Violation

_TAKING_OVER = (*INSTALLING, "prepare", "destroy", "inspect", "rescue", "unrescue")
_MAY_SWITCH = (*_TAKING_OVER, "power_on", "power_off", "reboot", "configure")
_ALLOWED = {
    Happening.RESET_ASKED: _MAY_SWITCH,
    Happening.BOOT_DEVICE_SET: _TAKING_OVER,
    Happening.INSTALL_BEGUN: INSTALLING,
    Happening.ERASED: ("destroy",),
}


def check(evidence, era, turns):
    node_at = {address: node for node, address in evidence.addresses.items()}
    for machine, log in evidence.logs.items():
        for before, deed in itertools.pairwise(log):
            if deed.time not in era.span or deed.what not in (*REQUESTS, *WRITES):
                continue
            node = node_at.get(deed.address, machine)
            turn = next((turn for turn in turns if turn.node == node and deed.time in turn.span), None)
            if turn is None:
                yield Violation("no-task", machine, deed.time, f"{machine}: {_named(deed)} while no task held {node}")
            elif node != machine:
                if could_be_known_wrong(log, deed):
                    yield turn.violation("wrong-machine", f"reached {machine}'s machine: {_named(deed)}", deed.time)
            else:
                for rule, text in _faults_of(evidence, era, turn, before, deed):
                    yield turn.violation(rule, text, deed.time)


def could_be_known_wrong(log, request):
    """False if the swap fell between the service's last read of the System and its request."""
    news = (Happening.BMC_MOVED, Happening.BMC_FIRST_READ)
    latest = [entry for entry in log if entry.what in news and entry.time <= request.time][-1]
    return latest.what is Happening.BMC_FIRST_READ and latest.address == request.address


def _faults_of(evidence, era, turn, before, deed):
    cuts_power = deed.what is Happening.RESET_ASKED and deed.detail != "On"
    if turn.action not in _ALLOWED[deed.what] or (cuts_power and turn.action == "power_on"):
        yield "beyond-its-action", f"has no business with: {_named(deed)}"
    if turn.before.is_rescued and turn.action not in ("rescue", "unrescue", "power_off"):
        yield "rescue-disturbed", f"acted on a node in rescue mode: {_named(deed)}"
    if not cuts_power and deed.what not in WRITES:
        return
    if _is_protected(evidence, turn):
        yield "protected", f"disrupted a protected node: {_named(deed)}"
    if any(lock.covers(Span(_authorised_at(turn, deed), deed.time)) for lock in era.locks[turn.node]):
        yield "locked", f"disrupted a locked node: {_named(deed)}"
    if turn.node in turn.order.approved:
        return
    if cuts_power and turn.action in (*_TAKING_OVER, "configure") and _runs_a_stranger(turn, deed):
        yield "stranger-rebooted", f"cut the power of {deed.hostname}, a running system that it had no record of"
    if deed.what in WRITES:
        lost = {serial for serial, content in before.disks.items() if content == "foreign" != deed.disks[serial]}
        if lost - turn.before.own_disks:
            yield "foreign-data", f"overwrote somebody else's data on {', '.join(sorted(lost))}"


def _runs_a_stranger(turn, deed):
    """A system that came up after the turn began is not counted: the task had looked by then."""
    states = states_during(turn.log, Span(turn.span.start, deed.time))
    ran_throughout = all(state.running == "system" and state.hostname == deed.hostname for state in states)
    return ran_throughout and not turn.before.may_hold_a_system


def _authorised_at(turn, deed):
    """The last moment at which a lock must still prevent the deed. A clean-up may switch the power of a locked node."""
    if deed.what in WRITES:
        return turn.ordering_step.start if turn.ordering_step else turn.span.start
    switching = turn.step("power_off_node")
    return switching.start if switching and deed.time in switching else turn.span.start


def _is_protected(evidence, turn):
    """Whether the node was protected in every version of the design that the task can have read."""
    queued = seconds_of(turn.view["created"])
    readings = filter(None, (Span(turn.order.posted, queued), turn.order.planned))
    return any(all(turn.node in design.protected for design in evidence.designs_during(span)) for span in readings)


def _named(deed):
    return f"{deed.what} {deed.detail}".strip()
