"""Finds out which of a node's two passwords its BMC has."""

from collections.abc import Callable
from dataclasses import dataclass, field

from drydock.design.credentials import SecretSource
from drydock.drivers.accounts.interface import PasswordChangeRequiredError, WrongPasswordError, with_password
from drydock.drivers.accounts.ledger import LoginLedger
from drydock.drivers.oob.settings import required
from drydock.objects.errors import DrydockError
from drydock.objects.site import Bmc


@dataclass(frozen=True, slots=True)
class Login:
    """A password that a BMC has just accepted."""

    bmc: Bmc = field(repr=False)
    """With that password."""
    is_old: bool
    must_change: bool
    """Whether the BMC shows nothing until it has another."""


class Passwords:
    """The wanted and the old password of each BMC. `set_bmc_passwords` and `drydock probe` both go by this."""

    def __init__(self, secrets: SecretSource, ledger: LoginLedger) -> None:
        self._secrets = secrets
        self.ledger = ledger

    def wanted(self, bmc: Bmc) -> str:
        return required(self._secrets.resolve(bmc), "credential")

    def find(self, bmc: Bmc, log_in: Callable[[Bmc], object]) -> Login:
        """Call `log_in` with each password, until one is not refused. Raise WrongPasswordError if all are."""
        wanted, old, advice = self.wanted(bmc), None, ""
        try:
            old = self._secrets.old_credential(bmc)
        except DrydockError as error:
            # That is no fault once the password has been changed, since people then delete the old one.
            advice = f". The old password was not tried: {error}"
        # With nothing to go by, a BMC for which the design names an old password most likely still has that.
        candidates = self.ledger.likeliest_first(bmc, [old, wanted] if old else [wanted])
        for password in candidates:
            candidate = with_password(bmc, password)
            try:
                log_in(candidate)
            except WrongPasswordError as error:
                refusal = error
            except PasswordChangeRequiredError:
                return Login(candidate, password != wanted, must_change=True)
            else:
                return Login(candidate, password != wanted, must_change=False)
        both = "neither the credential nor the old one works: " if len(candidates) > 1 else ""
        raise WrongPasswordError(f"{both}{refusal}{advice}") from None
