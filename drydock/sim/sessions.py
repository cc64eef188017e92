"""Who may talk to a BMC."""

import base64
import math
import secrets
import time

from drydock.sim.components.accounts import Accounts
from drydock.sim.messages import ROOT, RefusalError, Reply, Request, resource
from drydock.sim.vendors.vendor import SessionRules

SESSIONS = f"{ROOT}/SessionService/Sessions"


class Sessions:
    """The logins to a BMC, and its open sessions."""

    def __init__(self, accounts: Accounts, rules: SessionRules) -> None:
        self.paths: dict[str, str] = {}
        """The path of each open session, by token."""
        self._accounts = accounts
        self._opened_with: dict[str, str] = {}
        self._rules = rules
        self._last_used: dict[str, float] = {}
        self._crowded_until: float | None = None
        self._failures = 0
        self._failed_at = -math.inf
        self._locked_until = -math.inf

    def log_in(self, request: Request) -> Reply:
        self._check_password(request.body == {"UserName": self._accounts.user, "Password": self._accounts.password})
        if (wait := self._seconds_until_free()) > 0:
            raise RefusalError(503, self._rules.full_message_id, "No session is free.", retry_after=math.ceil(wait))
        token, path = secrets.token_hex(16), f"{SESSIONS}/{secrets.token_hex(4)}"
        self.paths[token], self._last_used[token] = path, time.monotonic()
        self._opened_with[token] = self._accounts.password
        return Reply(201, resource(path), {"X-Auth-Token": token, "Location": path})

    def admit(self, request: Request) -> None:
        self._expire()
        if (token := request.headers.get("X-Auth-Token", "")) in self.paths:
            self._last_used[token] = time.monotonic()
        elif "Authorization" in request.headers:
            pair = f"{self._accounts.user}:{self._accounts.password}"
            self._check_password(
                request.headers["Authorization"] == f"Basic {base64.b64encode(pair.encode()).decode()}"
            )
        else:
            raise _no_session()

    def log_out(self, request: Request) -> Reply | None:
        token = request.headers.get("X-Auth-Token", "")
        if (request.method, request.path) != ("DELETE", self.paths.get(token)):
            return None
        self.paths.pop(token, None)
        return Reply(204)

    def _check_password(self, is_right: bool) -> None:
        now = time.monotonic()
        if now < self._locked_until:
            raise _no_session()
        if is_right or now - self._failed_at >= self._rules.lockout_seconds:
            self._failures = 0
        if is_right:
            return
        self._failures, self._failed_at = self._failures + 1, now
        self._accounts.failed_logins += 1
        if self._failures == self._rules.lockout_tries:
            self._failures, self._locked_until = 0, now + self._rules.lockout_seconds
            self._accounts.lockouts += 1
        raise _no_session()

    def _seconds_until_free(self) -> float:
        self._expire()
        now = time.monotonic()
        if self._crowded_until is None:
            self._crowded_until = now + self._rules.crowded_seconds
        if self._rules.limit and len(self.paths) >= self._rules.limit:
            return min(self._last_used.values()) + self._rules.idle_seconds - now
        return self._crowded_until - now

    def _expire(self) -> None:
        oldest = time.monotonic() - self._rules.idle_seconds
        self._last_used = {token: at for token, at in self._last_used.items() if at > oldest and token in self.paths}
        self._opened_with = {token: self._opened_with[token] for token in self._last_used}
        if self._accounts.rules.ends_sessions:
            password = self._accounts.password
            self._last_used = {
                token: at for token, at in self._last_used.items() if self._opened_with[token] == password
            }
        for token in self.paths.keys() - self._last_used.keys():
            self.paths.pop(token, None)


def _no_session() -> RefusalError:
    return RefusalError(401, "NoValidSession", "The session or the credentials are not valid.")
