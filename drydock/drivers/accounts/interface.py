"""The optional abilities of an OOB driver that `set_bmc_passwords` uses."""

from dataclasses import replace
from typing import Protocol, runtime_checkable

from drydock.drivers.abilities import before_login
from drydock.drivers.oob.interface import LoginError
from drydock.objects.hosts import CREDENTIAL_KEYS
from drydock.objects.site import Bmc


class WrongPasswordError(LoginError):
    """The BMC refuses the name or the password. It does not say which, nor whether the account is locked."""


class ConsoleLoginError(LoginError):
    """The console refuses the login. That counts towards a lockout, but the password may be right for all else."""


class PasswordChangeRequiredError(LoginError):
    """The password is right, but the BMC allows nothing until it has been changed."""


@runtime_checkable
class PasswordChanger(Protocol):
    """Changes the password of the account that Drydock logs in with."""

    @before_login
    def log_in_afresh(self, bmc: Bmc) -> None:
        """Log in with no help from an open session, and log out. Raise one of this module's errors if refused."""

    @before_login
    def change_password(self, bmc: Bmc, new: str) -> None:
        """Ask for the change, if the BMC leads to `bmc.expected`. Only a later login shows that it was made."""


@runtime_checkable
class SerialAnnouncer(Protocol):
    """Reads the serial number that some BMCs tell anybody who asks."""

    @before_login
    def announced_serial(self, bmc: Bmc) -> str | None:
        """Send no password. The answer is a hint, since it may come from a name that people can edit."""


def with_password(bmc: Bmc, password: str) -> Bmc:
    """Return `bmc` such that a driver logs in with `password`, whatever the design names."""
    settings = {key: value for key, value in bmc.settings.items() if key not in CREDENTIAL_KEYS}
    return replace(bmc, settings=settings | {"credential": password})
