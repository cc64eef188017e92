"""What is remembered of the logins to one account, and what that allows. Pure: no clock and no I/O."""

import hmac
import secrets
from dataclasses import dataclass, field

# Three in a row lock a Supermicro, and no BMC is known to ship with a lower count.
MAX_FAILURES = 2
# A password that was refused is held back for this many times as long as the BMC remembers a failure.
HOLD_FACTOR = 5
# A login with the password that last worked is presumed to fail only for as long as it may be on its way.
_ON_ITS_WAY_SECONDS = 2.0
# How long it is worth waiting for the answer to another caller's login. That caller may have been killed.
_ANSWER_SECONDS = 5.0


@dataclass(frozen=True, slots=True)
class Attempt:
    """A login that has been noted, and whose answer has not. It may never be, so it counts as a failure."""

    password: str
    began: float


@dataclass(slots=True)
class History:
    """The recent logins to one account. Passwords appear only as their `digest`."""

    salt: str = field(default_factory=lambda: secrets.token_hex(16))
    updated: float = 0.0
    attempts: list[Attempt] = field(default_factory=list)
    failures: list[float] = field(default_factory=list)
    """When each login failed that the BMC may still be counting."""
    refusals: list[Attempt] = field(default_factory=list)
    accepted: str | None = None
    """The password that last worked, or that the BMC was last asked to take."""
    changing_until: float = 0.0
    change: Attempt | None = None
    """The password that Drydock last asked for, and when it had done so."""
    retired: Attempt | None = None
    """The password before that one. Calls that began with it would spend both tries on logging in again."""

    def digest(self, password: str) -> str:
        return hmac.new(self.salt.encode(), password.encode(errors="replace"), "sha256").hexdigest()

    def expire(self, now: float, window: float) -> None:
        """A BMC starts its count again once `window` has passed since the last failure."""
        self.failures += [one.began for one in self._in_doubt(now) if now - one.began >= window]
        self.attempts = [one for one in self.attempts if now - one.began < window]
        if now - max([*self.failures, *(one.began for one in self._in_doubt(now))], default=now) >= window:
            self.failures = []
        if self.retired and now - self.retired.began >= window:
            self.retired = None
        self.refusals = [one for one in self.refusals if now - one.began < window * HOLD_FACTOR]

    def seconds_until_free(self, now: float, window: float) -> float:
        """Return how long it is until another login can be risked, or a moment if an answer may change that."""
        if len(self.failures) + len(self._in_doubt(now)) < MAX_FAILURES:
            return 0.0
        return 1.0 if len(self.failures) < MAX_FAILURES else max(max(self.failures) + window - now, 1.0)

    def awaits_verdict_on(self, password: str, now: float) -> bool:
        is_being_tried = any(one.password == password and now - one.began < _ANSWER_SECONDS for one in self.attempts)
        return is_being_tried and password != self.accepted

    def refusals_of(self, password: str) -> list[float]:
        """A BMC may take a moment to apply a change, so a refusal of what was just asked for proves nothing."""
        is_new = self.change is not None and self.change.password == password == self.accepted
        return [] if is_new else [one.began for one in self.refusals if one.password == password]

    def note_acceptance(self, attempt: Attempt) -> None:
        """A failure that was noted since the attempt began may have reached the BMC after it, and still counts."""
        self.failures = [at for at in self.failures if at > attempt.began]
        if not self._is_overtaken(attempt):
            self.accepted, self.refusals = attempt.password, []
            if self.change and self.change.password == attempt.password:
                self.change = None

    def note_refusal(self, attempt: Attempt, now: float) -> None:
        self.failures.append(now)
        if not self._is_overtaken(attempt):
            self.refusals.append(Attempt(attempt.password, now))
            if attempt.password == self.accepted:
                self.retired = None  # The change may not have been made after all.

    def _is_overtaken(self, attempt: Attempt) -> bool:
        return self.change is not None and attempt.began < self.change.began

    def _in_doubt(self, now: float) -> list[Attempt]:
        return [one for one in self.attempts if one.password != self.accepted or now - one.began < _ON_ITS_WAY_SECONDS]
