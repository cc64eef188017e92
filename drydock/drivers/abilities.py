"""How a step reaches an optional ability of a node's OOB driver, with the same guards as for its power.

An ability is a runtime-checkable protocol whose methods all take the `Bmc` first. A method counts as a change to the
machine unless the protocol marks it otherwise, so one that nobody has thought about gets every guard.
"""

from collections.abc import Callable
from enum import Enum, auto
from typing import Any, Protocol, TypeVar, cast, runtime_checkable

from drydock.drivers.oob.interface import Oob
from drydock.objects.errors import DrydockError
from drydock.objects.site import Bmc

Ability = TypeVar("Ability")
Method = TypeVar("Method", bound=Callable[..., object])


class Access(Enum):
    """What a method does to a machine, and so which guards come before it."""

    BEFORE_LOGIN = auto()
    """The design's password may not work yet, so the engine cannot look. The step sets `bmc.expected` where it can."""
    READ = auto()
    """The BMC must lead to the node's machine, if that is known."""
    HARMLESS_CHANGE = auto()
    """The machine is confirmed, even if the node is not yet bound to it."""
    CHANGE = auto()
    """As well as that, a lock or protection stops it."""


class LackingAbilityError(DrydockError):
    """The node's OOB driver does not implement an optional protocol."""


@runtime_checkable
class Lender(Protocol):
    """An `Oob` that stands in front of the drivers."""

    def has_ability(self, kind: type, bmc: Bmc) -> bool: ...

    def lend(self, kind: type, bmc: Bmc, access: Access) -> tuple[object, Bmc]:
        """Apply the guards for one call. Return the driver, and the `Bmc` to call it with."""


def before_login(method: Method) -> Method:
    """Mark a protocol's method as one that a step calls while it finds out or puts right how to log in."""
    vars(method)["access"] = Access.BEFORE_LOGIN
    return method


def changes_nothing(method: Method) -> Method:
    """Mark a protocol's method as a read."""
    vars(method)["access"] = Access.READ
    return method


def harmless(method: Method) -> Method:
    """Mark a protocol's method as a change that a running system cannot notice, so that a lock does not stop it."""
    vars(method)["access"] = Access.HARMLESS_CHANGE
    return method


# `kind` is typed as a callable because mypy takes no protocol where a `type[Ability]` is expected.
def ability(oob: Oob, kind: Callable[..., Ability]) -> Ability:
    """Return an object with the methods of the protocol `kind`. Each call is guarded afresh, so it can be kept."""
    return cast(Ability, _Guarded(oob, cast(type, kind)))


def has_ability(oob: Oob, kind: type, bmc: Bmc) -> bool:
    """Whether the driver for `bmc` implements `kind`. The BMC is not asked."""
    return oob.has_ability(kind, bmc) if isinstance(oob, Lender) else isinstance(oob, kind)


class _Guarded:
    def __init__(self, oob: Oob, kind: type) -> None:
        self._oob = oob
        self._kind = kind

    def __getattr__(self, name: str) -> Callable[..., Any]:
        oob, kind = self._oob, self._kind
        access = getattr(getattr(kind, name), "access", Access.CHANGE)

        def call(bmc: Bmc, *args: object, **kwargs: object) -> Any:
            if not has_ability(oob, kind, bmc):
                raise LackingAbilityError(f"oob.type {bmc.type} cannot {name.replace('_', ' ')}")
            driver, checked = oob.lend(kind, bmc, access) if isinstance(oob, Lender) else (oob, bmc)
            return getattr(driver, name)(checked, *args, **kwargs)

        return call
