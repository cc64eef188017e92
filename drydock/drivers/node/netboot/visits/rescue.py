"""Into rescue mode and out of it. The record says `Rescue mode` only once somebody can log in."""

from drydock.agent.orders import RESCUE_VERSION, RescueOrder
from drydock.drivers.node.netboot.options import Settings
from drydock.drivers.node.netboot.ramdisk import LOOK_AGAIN_SECONDS, boot_mode_of, check_version, order_terms
from drydock.drivers.node.netboot.visits.guards import HAS_SYSTEM, leaving
from drydock.drivers.node.netboot.visits.logins import login_of
from drydock.drivers.node.records import record_of, save
from drydock.drivers.steps import StepContext
from drydock.objects.effects import Announce, SaveBuildData, Say, SendOrder
from drydock.objects.machines import Inventory, NodeState, Rescue
from drydock.objects.outcomes import Done, Failed, Finished, Outcome, Wait


def order(context: StepContext, settings: Settings) -> Outcome:
    """The record keeps its inventory: a broken machine may have lost a disk, whose name must stay that disk's."""
    wanted: RescueOrder = {
        **order_terms(context, settings),
        "kind": "rescue",
        "version": RESCUE_VERSION,
        "ssh_keys": list(context.site.region.authorized_keys),
    }
    check_version(context, wanted)
    seen = Inventory.model_validate(context.inbox["hello"]).model_dump_json()
    return Done(effects=[SendOrder(wanted), SaveBuildData("rescue:inventory", "application/json", seen)])


def await_login(context: StepContext) -> Outcome:
    if failed := context.inbox.get("failed"):
        return Failed(failed["message"], effects=[SaveBuildData("rescue", "text/plain", failed["log"])])
    if "done" not in context.inbox:
        return Wait(LOOK_AGAIN_SECONDS, "the ramdisk to start its SSH server")
    if (login := login_of(context)) is None:
        return Failed("the ramdisk reported no valid address and host key")
    record = record_of(context)
    rescue = record.rescue or Rescue(
        former_state=record.state.meaning.on_failure or record.state,
        had_system=HAS_SYSTEM.of(context),
        boot_mode=boot_mode_of(context),
        since=context.now,
        login=None,
    )
    rescue = rescue.model_copy(update={"login": login, "keys": tuple(context.site.region.authorized_keys)})
    saved = save(record, state=NodeState.RESCUE, rescue=rescue)
    return Done(effects=[saved, Announce("rescued"), Say(f"In rescue mode: {login}.")])


def end_unless_booting(context: StepContext) -> Outcome:
    record = record_of(context)
    if record.rescue and record.rescue.had_system and not context.task.options.extra.get("leave_off"):
        return Done()
    return Finished(effects=[*leaving(record), Say("Left off.")])
