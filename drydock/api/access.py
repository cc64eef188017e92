"""Guards every route. A responder that declares no rule is refused, so a new one cannot be left open by mistake."""

from collections.abc import Callable
from typing import Any, TypeVar
from uuid import UUID, uuid4

import falcon

from drydock.api.authentication import Authenticator, Principal
from drydock.api.errors import ApiError
from drydock.api.limits import Limited, Limits, Reach
from drydock.api.policy import Policy
from drydock.objects.tasks import Caller

Responder = TypeVar("Responder", bound=Callable[..., None])
OPEN = "open"
"""In place of a rule: anybody may call, or the responder checks a key of its own."""


def needs(rule: str, limited: Limited | None = None) -> Callable[[Responder], Responder]:
    """`limited` says what a token that is limited to racks or tags gets. Only an open route may leave it out."""

    def declare(responder: Responder) -> Responder:
        responder.__dict__.update(rule=rule, limited=limited)
        return responder

    return declare


def rule_of(resource: object, method: str) -> str | None:
    rule: str | None = getattr(getattr(resource, f"on_{method.lower()}", None), "rule", None)
    return rule


def limited_of(resource: object, method: str) -> Limited | None:
    limited: Limited | None = getattr(getattr(resource, f"on_{method.lower()}", None), "limited", None)
    return limited


class RequestId:
    """Middleware that gives each reply an ID, and the headers that all of them carry."""

    def process_request(self, request: falcon.Request, response: falcon.Response) -> None:
        response.set_header("X-Drydock-Req", str(uuid4()))
        response.set_header("X-Content-Type-Options", "nosniff")


class Access:
    """Middleware that authenticates a request and applies its policy rule and its token's limits."""

    def __init__(
        self, authenticator: Authenticator, policy: Policy, limits: Limits, self_guarding: list[object]
    ) -> None:
        self._limits = limits
        self._authenticator = authenticator
        self._policy = policy
        self._self_guarding = self_guarding

    def process_resource(
        self, request: falcon.Request, response: falcon.Response, resource: object, params: dict[str, Any]
    ) -> None:
        # Where there is no responder, Falcon answers by itself: 405, or 200 to OPTIONS.
        if resource in self._self_guarding or not hasattr(resource, f"on_{request.method.lower()}"):
            return
        rule = rule_of(resource, request.method)
        if rule == OPEN:
            return
        principal = self._authenticator.principal_of(request)
        if principal is None:
            if self._authenticator.challenge:
                response.set_header("WWW-Authenticate", self._authenticator.challenge)
            raise ApiError(401, "Unauthenticated")
        request.context.principal, request.context.policy = principal, self._policy
        if rule is None:
            raise ApiError(403, "Forbidden")
        require(request, rule)
        request.context.reach = self._limits.reach(principal.scope) if principal.scope else Reach()
        request.context.reach.enter(limited_of(resource, request.method), params)


def require(request: falcon.Request, rule: str) -> None:
    if not request.context.policy.allows(request.context.principal, rule):
        raise ApiError(403, "Forbidden")


def caller_of(request: falcon.Request) -> Caller:
    principal: Principal = request.context.principal
    end_user = (request.get_header("X-End-User") or principal.name)[:256]
    return Caller(principal.name, _marker(request.get_header("X-Context-Marker")), end_user, principal.scope)


def _marker(text: str | None) -> str | None:
    try:
        marker = UUID(text or "")
    except ValueError:
        return None
    return str(marker) if marker.version == 4 else None
