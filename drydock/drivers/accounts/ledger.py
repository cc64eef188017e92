"""Stands before every login to a BMC, and keeps the failures in a row below the count that locks an account.

A login is noted before it is sent, so a process that is killed cannot lose one. No lock is held while the BMC answers.
"""

import hashlib
import logging
import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from typing import Protocol

from drydock.drivers.accounts.history import HOLD_FACTOR, MAX_FAILURES, Attempt, History
from drydock.drivers.accounts.interface import ConsoleLoginError, PasswordChangeRequiredError, WrongPasswordError
from drydock.net.limits import OutOfTimeError
from drydock.objects.codec import Format, UnreadableError
from drydock.objects.errors import BusyError, DrydockError, TransientError
from drydock.objects.hosts import OLD_CREDENTIAL_KEYS
from drydock.objects.site import Bmc

LOG = logging.getLogger(__name__)

_HISTORY = Format("the history of an account's logins", History)
_USUAL_PORTS = ("80", "443", "623")
# Others wait for a change this long at most, since its process may have been killed.
_CHANGE_SECONDS = 30.0

_is_changing: ContextVar[bool] = ContextVar("is_changing_password", default=False)


class Shelf(Protocol):
    """A place that keeps histories by key."""

    def change(self, key: str, change: Callable[[bytes], bytes]) -> None:
        """Replace what is kept, which is empty at first, with nobody else in between. If `change` raises, keep it."""


class LoginLedger:
    """The histories of all accounts. Each is written to every shelf, and read from the one that has the latest."""

    def __init__(self, shelf: Shelf, window_seconds: float, clock: Callable[[], float] = time.time) -> None:
        """`window_seconds` is how long a BMC remembers a failed login."""
        self._shelves = [shelf]
        self._window = window_seconds
        self._clock = clock

    def add_shelf(self, shelf: Shelf) -> None:
        self._shelves.append(shelf)

    @contextmanager
    def guard(self, bmc: Bmc) -> Iterator[None]:
        """Surround one login with `bmc`'s credential. Raise, before the block, if it must not be sent now.

        The block reports by how it ends. No error means that the password works, and WrongPasswordError that it does
        not. After ConsoleLoginError the BMC has counted a failure, and after OutOfTimeError it may have. Any other
        error is no verdict.
        """
        attempts: list[Attempt] = []

        def begin(history: History, now: float) -> None:
            attempts.append(Attempt(history.digest(bmc.settings["credential"]), now))
            self._check(bmc, history, attempts[0])
            history.attempts.append(attempts[0])

        self._edit(bmc, begin)
        try:
            yield
        except DrydockError as error:
            self._settle(bmc, attempts[0], error)
            raise
        self._settle(bmc, attempts[0], None)

    @contextmanager
    def changing(self, bmc: Bmc, new: str) -> Iterator[None]:
        """Surround a change of the password. Other threads and processes wait, since they cannot know which to use."""

        def begin(history: History, now: float) -> None:
            self._wait_for_change(history, now)
            history.changing_until = now + _CHANGE_SECONDS

        def end(history: History, now: float) -> None:
            history.changing_until = 0.0
            if may_be_changed:
                history.accepted, history.refusals = history.digest(new), []
                history.change = Attempt(history.accepted, now)
                history.retired = Attempt(history.digest(bmc.settings["credential"]), now)

        self._edit(bmc, begin)
        token, may_be_changed = _is_changing.set(True), True
        try:
            yield
        except DrydockError as error:
            may_be_changed = isinstance(error, TransientError) and not isinstance(error, BusyError)
            raise
        finally:
            _is_changing.reset(token)
            self._edit_if_possible(bmc, end)

    def likeliest_first(self, bmc: Bmc, passwords: Sequence[str]) -> list[str]:
        """Put the one that last worked first, leave the others in their order, and drop repeats."""
        ordered = list(dict.fromkeys(passwords))
        self._edit(bmc, lambda history, _: ordered.sort(key=lambda one: history.digest(one) != history.accepted))
        return ordered

    def _check(self, bmc: Bmc, history: History, attempt: Attempt) -> None:
        account, now = bmc.settings["account"], attempt.began
        self._wait_for_change(history, now)
        if history.retired and history.retired.password == attempt.password:
            raise WrongPasswordError(f"set_bmc_passwords has just replaced this password of {account!r}")
        # Where there is another password, the last try is kept for that one.
        has_old = any(key in bmc.settings for key in OLD_CREDENTIAL_KEYS)
        if len(refused := history.refusals_of(attempt.password)) >= (1 if has_old else MAX_FAILURES):
            left = math.ceil(min(refused) + self._window * HOLD_FACTOR - now)
            raise WrongPasswordError(
                f"authentication failed for {account!r} with this password {now - max(refused):.0f} s ago. "
                f"Lest the account be locked, it is not sent again for {left} s: check oob.account and the credential"
            )
        if wait := history.seconds_until_free(now, self._window):
            raise BusyError(
                f"{MAX_FAILURES} logins as {account!r} have just failed or are unanswered, and another might lock "
                f"the account. The next waits for up to {self._window:g} s ([DEFAULT] bmc_lockout_seconds)",
                wait,
            )
        if has_old and history.awaits_verdict_on(attempt.password, now):
            raise BusyError(f"a login as {account!r} is still unanswered, and another might lock the account", 1.0)

    @staticmethod
    def _wait_for_change(history: History, now: float) -> None:
        if now < history.changing_until and not _is_changing.get():
            raise BusyError("a task is changing the account's password", 1.0)

    def _settle(self, bmc: Bmc, attempt: Attempt, error: DrydockError | None) -> None:
        def settle(history: History, now: float) -> None:
            with suppress(ValueError):
                history.attempts.remove(attempt)
            if error is None or isinstance(error, PasswordChangeRequiredError):
                history.note_acceptance(attempt)
            elif isinstance(error, WrongPasswordError):
                history.note_refusal(attempt, now)
            elif isinstance(error, ConsoleLoginError):
                history.failures.append(now)
            elif isinstance(error, OutOfTimeError):
                history.attempts.append(Attempt(attempt.password, now))

        self._edit_if_possible(bmc, settle)

    def _edit_if_possible(self, bmc: Bmc, edit: Callable[[History, float], None]) -> None:
        """What the BMC has done stays done. Without the note, the ledger only errs on the side of waiting."""
        try:
            self._edit(bmc, edit)
        except DrydockError as error:
            LOG.warning("A login to the BMC at %s could not be noted: %s", bmc.address, error)

    def _edit(self, bmc: Bmc, edit: Callable[[History, float], None]) -> None:
        key, found, written = _key_of(bmc), list[History](), list[bytes]()

        def through(shelves: Sequence[Shelf], stored: bytes) -> bytes:
            with suppress(UnreadableError):
                found.append(_HISTORY.read(stored))
            if shelves:
                shelves[0].change(key, lambda more: through(shelves[1:], more))
            else:
                history, now = max(found, key=lambda one: one.updated, default=None) or History(), self._clock()
                history.expire(now, self._window)
                edit(history, now)
                history.updated = max(now, math.nextafter(history.updated, math.inf))
                written.append(_HISTORY.write_text(history).encode())
            return written[0]

        self._shelves[0].change(key, lambda stored: through(self._shelves[1:], stored))


def tells_of_failures(stored: bytes) -> bool:
    history = _HISTORY.salvage(stored, History())
    return bool(history.attempts or history.failures or history.refusals)


def _key_of(bmc: Bmc) -> str:
    """IPMI and Redfish share a BMC's accounts. An unusual port may lead to another BMC at the same address."""
    port = bmc.settings.get("port", "").lstrip("0")
    account = (bmc.address, "" if port in _USUAL_PORTS else port, bmc.settings.get("account"))
    return hashlib.sha256(repr(account).encode()).hexdigest()[:32]
