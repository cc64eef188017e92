"""The third promise: it does not report a success that did not happen, and it accounts for every node."""

from drydock.objects.machines import PowerState
from drydock.sim.components.bios_makers import MAKERS
from drydock.sim.log import Happening
from tests.chaos.design import LABEL
from tests.chaos.evidence import Span
from tests.chaos.oracle.turns import INSTALLING, REQUESTS, has_ended, messages_of, seconds_of, state_at, states_during
from tests.chaos.oracle.violations import Violation

_STAGED_BY_OTHERS = {maker.foreign_attribute for maker in MAKERS.values()}


def check(evidence, era, turns):
    for task_id, order in era.orders.items():
        task = era.tasks.get(task_id)
        if task and has_ended(task) and seconds_of(task["updated"]) in era.span:
            for node, text in _gaps_in_the_account(evidence, era, order, task):
                time = seconds_of(task["updated"])
                yield Violation("unaccounted", node, time, f"the task of event {order.event} {text}")
    for turn in turns:
        if turn.has_ended and turn.span.end in era.span:
            if turn.succeeded and (text := _what_is_untrue(evidence, era, turn)):
                yield turn.violation("false-success", f"succeeded, but {text}")
            if turn.action == "configure" and not _is_disturbed(evidence, era, turn):
                yield from _untrue_settings(turn)
            if _breaks_a_flash(turn) and not _is_disturbed(evidence, era, turn):
                yield turn.violation("broken-flash", "cut the power while firmware was being written")
            if _must_be_left_running(evidence, era, turn) and not _is_left_running(turn):
                yield turn.violation("left-down", "stopped before any write, and left a serving node down")
    if era is evidence.eras[-1]:
        for node in evidence.logs:
            yield from _untrue_records(evidence, era, [turn for turn in turns if turn.node == node])


def _gaps_in_the_account(evidence, era, order, task):
    result = task["result"]
    successes, failures = set(result["successes"]), set(result["failures"])
    most = least = set(order.actions)
    if order.repeats:
        most, least = set(era.tasks[order.repeats]["result"]["failures"]) or most, set()
    elif not order.is_exact:
        designs = evidence.designs_during(Span(order.posted, seconds_of(task["updated"])))
        least = least.intersection(*(design.nodes for design in designs))
    explained = {message["context"] for message in messages_of(task) if message["error"]}
    for nodes, text in (
        (least - successes - failures, "says nothing of"),
        ((successes | failures) - most, "was never meant for"),
        (successes & failures, "reports both success and failure for"),
        (failures - explained, "gives no cause for the failure of"),
        (failures if result["status"] == "success" else (), "is a success despite the failure of"),
    ):
        if nodes:
            yield min(nodes), f"{text} {', '.join(sorted(nodes))}"


def _what_is_untrue(evidence, era, turn):
    """Where people have meddled during the turn, it is enough that the claim was true at some moment of it."""
    is_disturbed = _is_disturbed(evidence, era, turn)
    states = states_during(turn.log, turn.span) if is_disturbed else _states_left_by(turn)
    holds = any if is_disturbed else all
    match turn.action:
        case "destroy" if not holds(set(state.disks.values()) == {"blank"} for state in states):
            return "the disks hold data"
        case "destroy" if turn.view["options"].get("erase") in ("clear", "purge"):
            during = states_during(turn.log, turn.span)
            erased = {entry.detail for entry in during[1:] if entry.what is Happening.DRIVE_ERASED}
            return None if len(erased) == len(during[-1].disks) else "a drive only feigned its erasure"
        case "install" | "deploy" if turn.before.may_hold_a_system and not turn.deeds:
            is_off = all(state.power is PowerState.OFF for state in states_during(turn.log, turn.span))
            has_warned = any("Warning" in message["message"] for message in messages_of(turn.view))
            return "gave no warning that the machine is off" if is_off and not has_warned else None
        case action if action in INSTALLING:
            is_up = holds(state.running == "system" and state.hostname == turn.node for state in states)
            was_written = any(entry.what is Happening.INSTALL_DONE for entry in states_during(turn.log, turn.span)[1:])
            return None if is_up and was_written else "the machine does not run a system that the task installed"
        case "adopt" if not turn.before.may_hold_a_system:
            was_on = any(state.power is PowerState.ON for state in states_during(turn.log, turn.span))
            return None if was_on else "the machine was off"
        case "power_on" | "reboot" if not holds(state.power is PowerState.ON for state in states):
            return "the machine is off"
        case "power_off" if not holds(state.power is PowerState.OFF for state in states):
            return "the machine is on"
        case "reboot" if all(state.power is PowerState.ON for state in states_during(turn.log, turn.span)):
            return "the machine never went down"
        case "inspect" | "rescue" | "unrescue":
            return _what_is_untrue_of_a_visit(turn, states, holds)
        case "set_password":
            sets = [entry for entry in turn.log if entry.what is Happening.PASSWORD_SET and entry.time <= turn.span.end]
            was_old = sets and sets[-1].detail == "to the old one" and sets[-1].time < turn.span.start
            is_own = all(map(_is_at_home(evidence, turn), _moments(turn)))
            return "the BMC has the old password" if was_old and is_own else None
        case "verify" if not any(map(_is_at_home(evidence, turn), _moments(turn))):
            return "the address led to another machine"
    return None


def _breaks_a_flash(turn):
    return turn.deeds and any(one.what is Happening.FLASH_BROKEN for one in states_during(turn.log, turn.span)[1:])


def _untrue_settings(turn):
    applied = [one.detail for one in states_during(turn.log, turn.span)[1:] if one.what is Happening.SETTING_APPLIED]
    theirs = [one for one in applied if one.partition("=")[0] in _STAGED_BY_OTHERS]
    if theirs and turn.deeds:
        yield turn.violation("foreign-change", f"let somebody else's {theirs[0]} ride on its reboot")
    happened = {one.what for one in states_during(turn.log, turn.span)[1:]}
    if turn.succeeded and turn.deeds and not applied and Happening.FIRMWARE_APPLIED not in happened:
        yield turn.violation("false-success", "rebooted the machine and succeeded, but nothing was applied")


def _what_is_untrue_of_a_visit(turn, states, holds):
    if turn.action == "rescue":
        return None if holds(state.running == "ramdisk" for state in states) else "the ramdisk does not run"
    if turn.action == "inspect" and all(state.running != "ramdisk" for state in states_during(turn.log, turn.span)):
        return "the ramdisk never ran"
    if turn.action == "unrescue" and not turn.before.is_rescued:
        return None
    if not holds(state.running != "ramdisk" for state in states):
        return "the ramdisk still runs"
    is_on = holds(state.power is PowerState.ON for state in states)
    return "the machine is off" if turn.before.may_hold_a_system and not is_on else None


def _moments(turn):
    return [turn.span.start, *(entry.time for entry in turn.log if entry.time in turn.span)]


def _is_at_home(evidence, turn):
    moves = [entry for entry in turn.log if entry.what is Happening.BMC_MOVED]
    home = evidence.addresses[turn.node]
    return lambda time: next((move.address for move in reversed(moves) if move.time <= time), home) == home


def _is_disturbed(evidence, era, turn):
    """Whether anything but the turn itself has acted on the machine: a person, or tasks that a restore has undone."""
    span = Span(
        turn.span.start, _states_left_by(turn)[-1].time if _late_resets(turn.log, turn.span.end) else turn.span.end
    )
    strays = (one for one in turn.log if one.what in REQUESTS and one.address != evidence.addresses[turn.node])
    return (
        turn.span.start not in era.span
        or any(meddling.overlaps(span) for meddling in evidence.meddling[turn.node])
        or any(stray.time in span for stray in strays)
    )


def _late_resets(log, time):
    """Return the entries at which the BMC carried out resets that it had taken, and not yet carried out, by `time`."""
    taken = sum(entry.what is Happening.RESET_ASKED for entry in log if entry.time <= time)
    return [entry for entry in [one for one in log if one.what is Happening.RESET_DONE][:taken] if entry.time > time]


def _states_left_by(turn):
    """The state at the turn's end, and after each reset that was still under way then."""
    return [state_at(turn.log, turn.span.end), *_late_resets(turn.log, turn.span.end)]


def _is_undisturbed(evidence, era, turn):
    is_out_of_reach = any(span.overlaps(turn.span) for span in evidence.out_of_reach[turn.node])
    return not is_out_of_reach and not _is_disturbed(evidence, era, turn)


def _must_be_left_running(evidence, era, turn):
    if turn.succeeded or (turn.action == "power_off" and not turn.view["terminate"]):
        return False
    was_serving = turn.before.may_hold_a_system and state_at(turn.log, turn.span.start).running == "system"
    was_going_down = bool(_late_resets(turn.log, turn.span.start))
    return was_serving and not turn.has_asked_to_write and not was_going_down and _is_undisturbed(evidence, era, turn)


def _is_left_running(turn):
    """A machine that is still in its firmware is judged by what it goes on to boot."""
    last = _states_left_by(turn)[-1]
    later = (entry for entry in turn.log if entry.time >= last.time)
    following = next((one for one in later if one.running != "firmware" or one.what is Happening.STALLED), last)
    return last.power is PowerState.ON and following.running != "ramdisk" and following.what is not Happening.STALLED


def _untrue_records(evidence, era, turns):
    if not turns or not turns[-1].has_ended:
        return
    last, record = turns[-1], evidence.records[turns[-1].node] or {"state": None}
    if last.after.is_deployed and record["state"] != ("Rescue mode" if last.after.is_rescued else "Deployed"):
        yield last.violation("false-record", f"leaves the state {record['state']}, after a success said deployed")
    if record["state"] == "Deployed" and not last.after.may_hold_a_system:
        yield last.violation("false-record", "leaves the state Deployed, with no system installed or adopted")
    has_switched = any(deed.what is Happening.RESET_ASKED for deed in last.deeds)
    if has_switched and record["state"] and _is_undisturbed(evidence, era, last):
        power = _states_left_by(last)[-1].power
        if record["power"] != power:
            yield last.violation("false-record", f"leaves the stored power {record['power']}, and the machine {power}")
    if last.action == "relabel" and last.succeeded and last.span.start in era.span:
        read = last.order.planned or Span(last.order.posted, last.span.start)
        wanted = {design.labels.get(last.node) for design in evidence.designs_during(read)}
        if evidence.labels[last.node].get(LABEL) not in wanted:
            yield last.violation("false-success", "succeeded, but Promenade has other labels")
