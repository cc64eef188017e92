"""Orders an erasure, waits for it, and records it."""

from dataclasses import replace

from drydock.agent.orders import KNOWS_PATHS, PROVES_ERASURE, PURGE_VERSION
from drydock.design.layout.devices import is_one_disk
from drydock.drivers.node.netboot import disk_warnings, orders
from drydock.drivers.node.netboot.erasure.evidence import statement_of
from drydock.drivers.node.netboot.erasure.hidden import HIDDEN_DRIVES
from drydock.drivers.node.netboot.options import Settings
from drydock.drivers.node.netboot.ownership import describe, refuse_foreign, refuse_moved_keep
from drydock.drivers.node.netboot.ramdisk import abilities_of, await_agent, inventory_of, order_terms, send_order
from drydock.drivers.node.records import before_order, record_of, update
from drydock.drivers.steps import StepContext
from drydock.objects.effects import DropSignals, Effect, Say
from drydock.objects.erasure.certificates import Certify
from drydock.objects.erasure.levels import Erase
from drydock.objects.errors import DrydockError
from drydock.objects.machines import Inventory, NodeState
from drydock.objects.outcomes import Done, Failed, Outcome
from drydock.objects.progress import Namespace

_FOUND_BLANK = Namespace("netboot").key("found_blank", False)
_ERASED = {"blank": True, "content_id": None}
_NO_PROOF = Say(
    "Warning: the ramdisk is too old to verify the overwrite, so it earns no certificate. "
    "Rebuild it with `drydock image build --only ramdisk`."
)


def order_erase(context: StepContext, settings: Settings) -> Outcome:
    inventory, abilities, level = inventory_of(context), abilities_of(context), Erase.of(context.task.options)
    disks = orders.disks_to_erase(context.node, inventory)
    if not disks:
        but = " but those that the design keeps" if inventory.disks else ""
        return Failed(f"the ramdisk sees no disk{but}, so nothing could be erased")
    refuse_moved_keep(context.node, disks, record_of(context))
    if not context.wipe_is_approved:
        refuse_foreign(disks, record_of(context))
    is_full = level is not Erase.SIGNATURES
    insists = context.wipe_is_approved or is_full
    if record_of(context).state is NodeState.ERASED and all(disk.blank for disk in disks) and not insists:
        return Done(progress=_FOUND_BLANK.to(True), effects=[Say(f"Already erased: {describe(disks)} is still blank.")])
    # The agent looks only for signatures on the other paths, which says nothing of an overwrite.
    paths = orders.paths_to_erase(disks, inventory, is_checked=KNOWS_PATHS in abilities and not is_full)
    order = orders.erase_order(paths, is_full, order_terms(context, settings))
    if level is Erase.PURGE:
        order |= {"version": PURGE_VERSION, "purge": True}
    return Done(
        progress=before_order(context),
        effects=[
            update(context, state=NodeState.ERASING, owned_disks=paths),
            DropSignals(),
            send_order(context, order),
            Say(f"Erasing {describe(disks)}."),
            *disk_warnings.about_erase(context.node, inventory, is_full, abilities),
            *([_NO_PROOF] if is_full and PROVES_ERASURE not in abilities else []),
        ],
    )


def await_erasure(context: StepContext) -> Outcome:
    """The certificate is stored here and not at the end: the erasure is a fact, even if the BMC then fails."""
    if _FOUND_BLANK.of(context):
        return Done()
    outcome, level = await_agent(context, "destroy:erase", "the disks to be erased"), Erase.of(context.task.options)
    owes_proof = level is Erase.PURGE or (level is Erase.CLEAR and PROVES_ERASURE in abilities_of(context))
    if not (isinstance(outcome, Done) and owes_proof):
        return outcome
    try:
        return replace(outcome, effects=[*outcome.effects, *_certificate(context, level)])
    except DrydockError as error:
        return Failed(str(error), effects=outcome.effects)


def _certificate(context: StepContext, level: Erase) -> list[Effect]:
    inventory, reported = inventory_of(context), Inventory.model_validate(context.inbox["hello"])
    by_boot_name = {now.name: known for now, known in zip(reported.disks, inventory.disks, strict=True)}
    result, ordered = context.inbox["done"].get("result"), record_of(context).owned_disks
    statement = statement_of(result, level, ordered, inventory, by_boot_name)
    warnings = [Say(f"Warning: {hidden['behind']}: {hidden['note']}") for hidden in statement["hidden"]]
    statement["hidden"] += HIDDEN_DRIVES.of(context)
    if named := sum("drive" in one for one in HIDDEN_DRIVES.of(context)):
        warnings.append(Say(f"Warning: the BMC lists {named} drive(s) that are hidden from the ramdisk."))
    methods = ", ".join(f"{drive['name']} by {drive['method']}" for drive in statement["drives"])
    return [
        Certify(statement),
        *(Say(f"Warning: {drive['name']}: {note}.") for drive in statement["drives"] for note in drive["notes"]),
        *warnings,
        Say(f"Erased and verified {methods}. `drydock node certificate {context.node.name}` shows the record."),
    ]


def mark_erased(context: StepContext) -> Outcome:
    inventory = inventory_of(context)
    ordered = record_of(context).owned_disks
    blank = tuple(
        disk.model_copy(update=_ERASED) if any(is_one_disk(disk, one) for one in ordered) else disk
        for disk in inventory.disks
    )
    erased = inventory.model_copy(update={"disks": blank})
    # The design is let go only now, since a plan needs it to try a failed removal again.
    released = {"owned_disks": (), "written_disks": (), "design_digest": None, "relabelled": None, "image": None}
    return Done(effects=[update(context, state=NodeState.ERASED, inventory=erased, **released)])
