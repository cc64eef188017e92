"""A BMC's accounts: their passwords, the rules for a new one, and the change that the factory may demand."""

import re
from dataclasses import dataclass
from typing import TYPE_CHECKING

from drydock.sim.components.component import Component
from drydock.sim.log import Happening
from drydock.sim.messages import ROOT, Document, RefusalError, Reply, Request, collection, link, present, resource

if TYPE_CHECKING:
    from drydock.sim.machine import SimulatedMachine

ACCOUNT = "admin"
SERVICE = f"{ROOT}/AccountService"
_ACCOUNTS = f"{SERVICE}/Accounts"
_KINDS_OF_CHARACTER = ("[a-z]", "[A-Z]", "[0-9]", "[^a-zA-Z0-9]")


@dataclass(frozen=True, slots=True)
class Rules:
    """How one maker keeps accounts. The Ids and lengths are those in tests/mockups of github.com/NVIDIA/libredfish."""

    own_id: str | None = "1"
    """None if an account's Id is its user's name."""
    others: tuple[tuple[str, str], ...] = ()
    """The Id and the user of each other account."""
    shortest: int = 8
    longest: int | None = 20
    needs_every_kind: bool = False
    """Whether a password needs both cases, a digit and a symbol."""
    ends_sessions: bool = False
    """Whether a change logs the account out everywhere."""
    factory_user: str = ACCOUNT
    factory_password: str | None = None
    """One that all machines have, and that must be changed at the first login. Otherwise each has its own."""
    names_account: bool = False
    """Whether the demand for a change says where the account is, as the standard has it."""


_BLANK_SLOTS = tuple((str(slot), "") for slot in range(1, 17) if slot != 2)
# The forced changes are those that github.com/NVIDIA/bare-metal-manager-core meets, and Lenovo's kinds of character
# are in bmc_config.py of github.com/canonical/maas. The factory passwords are made up.
_RULES = {
    "dell": Rules("2", _BLANK_SLOTS, 0, 40, ends_sessions=True, factory_user="root"),
    "hpe": Rules("2", (("1", "monitor"),), longest=None, factory_user="Administrator"),
    "lenovo": Rules("1", (), 10, 32, needs_every_kind=True, factory_user="USERID", factory_password="Lenovo-factory-0"),
    "supermicro": Rules("2", (("4", "monitor"),), ends_sessions=True, factory_user="ADMIN"),
    "ami": Rules("2", (("1", "service"),), 13, factory_password="ami-factory-000"),
    "openbmc": Rules(
        None, (("ipmiuser", "ipmiuser"),), factory_user="root", factory_password="openbmc-factory", names_account=True
    ),
}


class Accounts(Component):
    """The account that Drydock logs in with, among others that it must leave alone."""

    def __init__(self, machine: "SimulatedMachine") -> None:
        super().__init__(machine)
        self.rules = _RULES.get(machine.vendor.name, Rules())
        self.user = ACCOUNT
        self.password = ""
        self.must_change = False
        self.changes: list[str] = []
        """The user of each account whose password was changed."""
        self.drops_changes = False
        """Whether it accepts a change and keeps the password that it has."""
        self.failed_logins = 0
        self.lockouts = 0

    def reset_to_factory(self, own_password: str) -> None:
        """`own_password` is for the label of a maker that gives each machine its own."""
        self.user, self.password = self.rules.factory_user, self.rules.factory_password or own_password
        self.must_change = self.rules.factory_password is not None

    def members(self, path: str) -> Document:
        if path != ROOT:
            return {}
        # What these two tell a caller who has not logged in (the mockups).
        serial = self.machine.hardware.serial
        oem = {"dell": {"Dell": {"ServiceTag": serial}}, "hpe": {"Hpe": {"Manager": [{"HostName": f"ILO{serial}"}]}}}
        return present(AccountService=link(SERVICE), Oem=oem.get(self.machine.vendor.name))

    def document(self, path: str) -> Document | None:
        if not path.startswith(SERVICE):
            return None
        if path == SERVICE:
            logins = self.machine.vendor.sessions
            lengths = present(MinPasswordLength=self.rules.shortest, MaxPasswordLength=self.rules.longest)
            return resource(
                path, Accounts=link(_ACCOUNTS), AccountLockoutThreshold=logins.lockout_tries or 0, **lengths
            )
        if path == _ACCOUNTS:
            return collection(path, self._users())
        user = self._users().get(path)
        return None if user is None else resource(path, UserName=user, Password=None, RoleId="Administrator")

    def intercept(self, request: Request) -> Reply | None:
        if self.must_change and (request.method, request.path) != ("PATCH", self._own_path):
            named = [self._own_path] if self.rules.names_account else []
            raise RefusalError(403, "PasswordChangeRequired", " ".join(["Change the password first.", *named]), *named)
        return None

    def write(self, request: Request) -> Reply | None:
        if request.method != "PATCH" or (user := self._users().get(request.path)) is None:
            return None
        if not self._allows(new := request.member("Password")):
            # The registry's message quotes the value, and not every BMC masks it.
            raise RefusalError(
                400, "PropertyValueFormatError", f"The value {new} is not allowed.", str(new), "Password"
            )
        self.changes.append(user)
        if request.path == self._own_path and not self.drops_changes:
            self.password, self.must_change = new, False
            self.machine.note(Happening.PASSWORD_SET, user, request.address)
        return Reply(204)

    @property
    def _own_path(self) -> str:
        return f"{_ACCOUNTS}/{self.rules.own_id or self.user}"

    def _users(self) -> dict[str, str]:
        users = {f"{_ACCOUNTS}/{name}": user for name, user in self.rules.others} | {self._own_path: self.user}
        return dict(sorted(users.items()))

    def _allows(self, new: object) -> bool:
        """The present password may not be set again (github.com/dsx-ai-factory/infra-controller/issues/3848)."""
        rules = self.rules
        if not isinstance(new, str) or new == self.password or not rules.shortest <= len(new) <= (rules.longest or 64):
            return False
        return not rules.needs_every_kind or all(re.search(kind, new) for kind in _KINDS_OF_CHARACTER)
