"""The way from every step to a BMC. It confirms the machine, applies the gate, and tracks power requests."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from typing import Any, Protocol

from drydock.drivers.abilities import Access, Lender
from drydock.drivers.adoption import is_adoption
from drydock.drivers.binding import Owners, confirm_expected, confirm_machine, expectation
from drydock.drivers.oob.interface import Oob, VirtualMedia, VirtualMediaCheck
from drydock.drivers.steps import StepContext
from drydock.objects.effects import SavePower
from drydock.objects.errors import DrydockError, PersonNeededError, PowerIsChangingError, TransientError
from drydock.objects.identity import Identity
from drydock.objects.machines import BootDevice, BootMode, PowerState
from drydock.objects.power import PowerRequest
from drydock.objects.progress import Key, Namespace
from drydock.objects.site import Bmc
from drydock.orchestrator.gate import if_barred, is_stoppable

MACHINE: Key[dict[str, Any]] = Namespace("engine", was_flat=False).key("machine", {})
"""In a task's progress: the identity that its first step saw. It stands in for a record where the node has none."""


class _Drivers(Oob, VirtualMedia, Lender, Protocol):
    pass


@dataclass(slots=True)
class PowerWatch:
    """What one call of a step has learnt of its node's power, and asked of it."""

    context: StepContext
    now: Callable[[], float]
    request: PowerRequest | None
    power: PowerState | None = None
    """The last reading, or None if there has been none."""
    has_sent: bool = False

    def effects(self) -> list[SavePower]:
        context = self.context
        stored = context.record.power if context.record else None
        is_news = self.has_sent or self.request != context.power_request or self.power is not stored
        return [SavePower(self.power, self.request)] if self.power and is_news else []


_watch: ContextVar[PowerWatch | None] = ContextVar("power_watch", default=None)


@contextmanager
def watching(watch: PowerWatch) -> Iterator[None]:
    """Have the calls that this thread makes to its node's BMC guarded, and noted in `watch`."""
    token = _watch.set(watch)
    try:
        yield
    finally:
        _watch.reset(token)


class GuardedOob:
    """The `Oob` that drivers are lent. A call from outside a step, or about another node, is passed on as it is."""

    def __init__(
        self,
        drivers: _Drivers,
        owners: Owners,
        save_request: Callable[[str, PowerRequest], None],
        lag_seconds: float,
        check_change: Callable[[StepContext, Bmc, bool], None] = lambda context, bmc, is_harmless: None,
    ) -> None:
        """`check_change` is a feature's last word on each change. It raises if the machine must be left alone."""
        self._check_change = check_change
        self._drivers = drivers
        self._owners = owners
        self._save_request = save_request
        self._lag_seconds = lag_seconds

    def identify(self, bmc: Bmc) -> Identity:
        return self._drivers.identify(bmc)

    def power_state(self, bmc: Bmc) -> PowerState:
        """Report CHANGING for as long as a request may still take effect, whatever the BMC says."""
        if (watch := _watch_of(bmc)) is None:
            return self._drivers.power_state(bmc)
        reported = self._drivers.power_state(replace(bmc, expected=_expected(watch.context) or bmc.expected))
        watch.request = watch.request and watch.request.after_reading(reported, watch.now())
        watch.power = PowerState.CHANGING if watch.request else reported
        return watch.power

    def set_power(self, bmc: Bmc, state: PowerState) -> None:
        if (watch := _watch_of(bmc)) is None:
            return self._drivers.set_power(bmc, state)
        checked = self._for_a_change(bmc, is_harmless=state is PowerState.ON)
        if watch.power is None or watch.has_sent:
            self.power_state(bmc)
        earlier = watch.request
        if earlier and earlier.wanted is not state:
            raise PowerIsChangingError(f"the BMC to carry out the request to power {earlier.wanted}")
        if watch.power is not state and (earlier is None or earlier.is_worth_repeating(watch.now())):
            self._send(watch, checked, state)
        return None

    def _send(self, watch: PowerWatch, bmc: Bmc, state: PowerState) -> None:
        """The request is stored first, with time to spare for the sending itself: this call may never return."""
        name, lag, before = bmc.node_name or "", self._lag_seconds, (watch.request, watch.power)
        request = PowerRequest.sending(state, watch.now(), 2 * lag, watch.request)
        self._save_request(name, request)
        watch.request, watch.power, watch.has_sent = request, PowerState.CHANGING, True

        def note_sent(is_accepted: bool) -> None:
            watch.request = replace(request, is_accepted=is_accepted, expires=watch.now() + lag)
            if watch.request.expires > request.expires:
                self._save_request(name, watch.request)

        try:
            self._drivers.set_power(bmc, state)
        except DrydockError as error:
            if isinstance(error, TransientError) and not isinstance(error, PersonNeededError):
                note_sent(is_accepted=False)  # It may be only the reply that was lost.
            else:
                watch.request, watch.power = before
            raise
        note_sent(is_accepted=True)

    def set_boot_device(self, bmc: Bmc, device: BootDevice, mode: BootMode | None) -> None:
        self._drivers.set_boot_device(self._for_a_change(bmc), device, mode)

    def boot_from_image(self, bmc: Bmc, url: str, mode: BootMode | None) -> None:
        self._drivers.boot_from_image(self._for_a_change(bmc), url, mode)

    def eject_image(self, bmc: Bmc) -> None:
        self._drivers.eject_image(self._for_a_change(bmc))

    def check_virtual_media(self, bmc: Bmc) -> None:
        if isinstance(self._drivers, VirtualMediaCheck):
            self._drivers.check_virtual_media(bmc)

    def has_ability(self, kind: type, bmc: Bmc) -> bool:
        return self._drivers.has_ability(kind, bmc)

    def lend(self, kind: type, bmc: Bmc, access: Access) -> tuple[object, Bmc]:
        if access is Access.BEFORE_LOGIN:
            return self._drivers.lend(kind, bmc, access)
        if access is not Access.READ:
            bmc = self._for_a_change(bmc, is_harmless=access is Access.HARMLESS_CHANGE)
        elif watch := _watch_of(bmc):
            bmc = replace(bmc, expected=_expected(watch.context) or bmc.expected)
        return self._drivers.lend(kind, bmc, access)

    def _for_a_change(self, bmc: Bmc, is_harmless: bool = False) -> Bmc:
        """Raise if the node must be left alone. Otherwise return `bmc` such that only its own machine will obey."""
        if (watch := _watch_of(bmc)) is None:
            return bmc
        context = watch.context
        if is_adoption(context):
            raise DrydockError("the node driver did not adopt the machine, and an adoption never switches it")
        if not is_harmless and is_stoppable(context) and (why := if_barred(context)):
            raise DrydockError(why)
        checked = replace(bmc, expected=(expected := _expected(context)))
        if expected is None:
            confirm_machine(context, self._drivers, self._owners)
        elif expected.macs and bool(expected.uuid) != bool(expected.serial):
            # A driver may be content with that one value, and it may be shared with a machine that nobody has seen.
            confirm_expected(checked, self._drivers.identify(bmc))
        self._check_change(context, checked, is_harmless)
        return checked


def _watch_of(bmc: Bmc) -> PowerWatch | None:
    watch = _watch.get()
    return watch if watch and bmc.node_name and bmc.node_name == watch.context.task.node_name else None


def _expected(context: StepContext) -> Identity | None:
    record = context.record
    if record and (bound := record.reported).keys:
        return expectation(context.node, bound, record.shared_identifiers)
    seen = Identity.model_validate(MACHINE.of(context))
    return expectation(context.node, seen) if seen.keys else None
