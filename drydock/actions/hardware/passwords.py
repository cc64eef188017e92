"""`set_bmc_passwords`: from the old or factory password to the one that the design wants.

Both passwords are the design's, so whenever the service is killed the BMC has one that is known. Each step asks the
BMC which that is, and so the same change is never made twice.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import cast

from drydock.actions.declaration import Backend
from drydock.actions.node_action import NodeAction
from drydock.drivers.abilities import ability, has_ability
from drydock.drivers.accounts.interface import PasswordChanger, SerialAnnouncer, WrongPasswordError
from drydock.drivers.accounts.passwords import Login
from drydock.drivers.binding import WrongMachineError, confirm_boot_mac, confirm_machine, expectation, location_of
from drydock.drivers.oob.interface import Oob
from drydock.drivers.steps import Pool, Recipe, Step, StepContext
from drydock.objects.effects import Effect, SaveBmc, Say
from drydock.objects.errors import DrydockError, TransientError, reworded
from drydock.objects.identity import Identity
from drydock.objects.machines import PowerState
from drydock.objects.outcomes import Done, Failed, Outcome, Wait
from drydock.objects.progress import Key, Namespace
from drydock.objects.site import Bmc
from drydock.objects.tasks import Action

_KEYS = Namespace("password")
_WAS_OLD = _KEYS.key("was_old", False)
_WAS_FORCED = _KEYS.key("was_forced", False)
_IS_PROVED = _KEYS.key("is_proved", False)
_LOOK_AGAIN_AT: Key[float | None] = _KEYS.key("look_again_at", None)
_CHANGE = "change_password"
# A BMC may answer before its login service knows of the change. Each look before then is a failed login.
_TAKES_EFFECT_SECONDS = 10.0


class _Steps:
    """The steps for one node."""

    def __init__(self, backend: Backend) -> None:
        self._oob = backend.services.oob
        self._owners = backend.services.owners
        self._passwords = backend.passwords
        self._account = ability(self._oob, PasswordChanger)

    def recipe(self) -> Recipe:
        steps = (
            Step("find_password", self._find, Pool.OOB, is_guard=True),
            Step(_CHANGE, self._change, Pool.OOB),
            Step("prove_password", self._prove, Pool.OOB),
            Step("confirm_machine", self._confirm, Pool.OOB),
        )
        return Recipe(steps, cleanup=(Step("report_password", _report, Pool.ENGINE),))

    def _find(self, context: StepContext) -> Outcome:
        bmc = context.node.bmc
        if not has_ability(self._oob, PasswordChanger, bmc):
            return Failed(f"oob.type {bmc.type} has no password that Drydock can change")
        self._refuse_another_nodes_bmc(context)
        login = self._log_in(context)
        if not login.must_change:
            with _just_after_a_login():
                self._identify(context, login.bmc)
        elif not login.is_old:
            return Failed(
                "the BMC demands that the credential itself be changed. Give that password as "
                "oob.old_credential_file or oob.old_credential_env, and another as the credential"
            )
        return Done(progress=_WAS_OLD.to(login.is_old) | _WAS_FORCED.to(login.must_change))

    def _change(self, context: StepContext) -> Outcome:
        if _WAS_OLD.of(context) and (login := self._log_in(context)).is_old:
            bmc, wanted = login.bmc, self._passwords.wanted(context.node.bmc)
            if login.must_change and not _WAS_FORCED.of(context):
                return Failed("the BMC has begun to demand a new password, and may be another one. Nothing was changed")
            with _just_after_a_login():
                if not login.must_change:
                    bmc = replace(bmc, expected=expectation(context.node, self._identify(context, bmc)))
                with self._passwords.ledger.changing(bmc, wanted):
                    self._account.change_password(bmc, wanted)
        return Done()

    def _prove(self, context: StepContext) -> Outcome:
        if not _WAS_OLD.of(context):
            return Done()
        reason, again_at = "the BMC to take the new password", _LOOK_AGAIN_AT.of(context)
        if again_at is not None and context.now < again_at:
            return Wait(again_at - context.now, reason)
        try:
            login = self._log_in(context)
            if not (login.is_old or login.must_change):
                return Done(progress=_IS_PROVED.to(True))
            cause = "it still has the old password" if login.is_old else "it demands yet another"
        except WrongPasswordError as error:
            cause = str(error)
        if again_at is None:
            return Wait(_TAKES_EFFECT_SECONDS, reason, progress=_LOOK_AGAIN_AT.to(context.now + _TAKES_EFFECT_SECONDS))
        return Failed(f"the BMC accepted the change, but {cause}")

    def _confirm(self, context: StepContext) -> Outcome:
        """After a forced change this is the first look at the machine. Otherwise the address may have moved since."""
        bmc, record = context.node.bmc, context.record
        said = "The BMC already has the wanted password."
        if _WAS_OLD.of(context):
            said = "The password was changed, and a fresh login proved it."
            try:
                self._identify(context, bmc)
            except DrydockError as error:
                why = ", since it showed nothing until then" if _WAS_FORCED.of(context) else ""
                change = f"The BMC's password was changed first{why}: it now has the credential of {context.node.name}"
                raise reworded(error, f"{error}. {change}") from error
        effects: list[Effect] = [Say(said)]
        if record and record.design_digest:
            effects.append(SaveBmc(record.design_digest, bmc.address, dict(bmc.settings)))
        return Done(effects=effects)

    def _log_in(self, context: StepContext) -> Login:
        return self._passwords.find(context.node.bmc, self._account.log_in_afresh)

    def _identify(self, context: StepContext, bmc: Bmc) -> Identity:
        seen = confirm_machine(context, cast(Oob, _LoggedIn(self._oob, bmc)), self._owners)
        if context.record is None:
            confirm_boot_mac(context.node, seen)
        return seen

    def _refuse_another_nodes_bmc(self, context: StepContext) -> None:
        """Its passwords would be refused there, which looks like a wrong password and counts against that account."""
        node = context.node
        if not node.serial or not has_ability(self._oob, SerialAnnouncer, node.bmc):
            return
        seen = Identity.of(serial=ability(self._oob, SerialAnnouncer).announced_serial(node.bmc))
        for other in context.site.nodes.values() if seen.serial and not seen.has_serial(node.serial) else ():
            if other.serial and seen.has_serial(other.serial) and other.bmc.address != node.bmc.address:
                raise WrongMachineError(
                    f"the BMC at {location_of(node.bmc)} announces the serial {seen.serial}, which is the "
                    f"metadata.serial of node {other.name}. No password was sent. Correct the BMC's address or cable"
                )


@dataclass(frozen=True, slots=True)
class _LoggedIn:
    """The reads that `confirm_machine` makes, with the password that works for one node's BMC."""

    oob: Oob
    own: Bmc

    def identify(self, bmc: Bmc) -> Identity:
        return self.oob.identify(self.own if bmc.node_name == self.own.node_name else bmc)

    def power_state(self, bmc: Bmc) -> PowerState:
        return self.oob.power_state(self.own if bmc.node_name == self.own.node_name else bmc)


@contextmanager
def _just_after_a_login() -> Iterator[None]:
    """If the password is refused now, it has just been changed, as by the task of another node on the same BMC."""
    try:
        yield
    except WrongPasswordError as error:
        raise TransientError(str(error)) from None


def _report(context: StepContext) -> Outcome:
    """Whatever stopped the task, the operator must learn which password the BMC was left with."""
    if not (_WAS_OLD.of(context) and context.has_entered(_CHANGE)):
        return Done()
    where = f"The BMC at {location_of(context.node.bmc)}"
    if _IS_PROVED.of(context):
        return Done(effects=[Say(f"{where} now has the credential of {context.node.name}, and not the old password.")])
    return Done(effects=[Say(f"{where} may have either password. Keep both in the design, and run the task again.")])


@dataclass(frozen=True, kw_only=True)
class _PasswordAction(NodeAction):
    """Its steps need the passwords themselves, which no plugin's steps are lent."""

    def register(self, backend: Backend) -> None:
        NodeAction.register(replace(self, recipe=lambda _: _Steps(backend).recipe()), backend)


SET_BMC_PASSWORDS = _PasswordAction(
    name=Action.SET_BMC_PASSWORDS.value,
    summary="Change BMCs from their old or factory password to the design's.",
    subtask="set_bmc_password",
    recipe=None,
)
