"""Turns faults into replies, in Airship Drydock's error body."""

import logging
from typing import Any

import falcon

from drydock.net.waiting import CrowdedError
from drydock.objects.errors import ConflictError, DrydockError, NotFoundError, TransientError
from drydock.store.database import DatabaseUnavailableError

LOG = logging.getLogger(__name__)
_STATUS_OF = (
    (DatabaseUnavailableError, 503),
    (CrowdedError, 503),
    (NotFoundError, 404),
    (ConflictError, 409),
    (DrydockError, 400),
)


class ApiError(Exception):
    """A refusal with its HTTP status."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


def answer_error(request: falcon.Request, response: falcon.Response, error: Exception, params: dict[str, Any]) -> None:
    message, retry = str(error), isinstance(error, TransientError)
    if isinstance(error, ApiError):
        status, retry = error.status, error.status == 503
    else:
        status = next((status for kind, status in _STATUS_OF if isinstance(error, kind)), 500)
    if status == 500:
        LOG.error("%s %s failed", request.method, request.path, exc_info=error)
        message = "Internal error: the service's log has the details"
    elif isinstance(error, DatabaseUnavailableError):
        # The cause names the database's host and user, and the caller may be anybody.
        LOG.warning("%s", error)
        message = "The database is unavailable"
    if isinstance(error, DatabaseUnavailableError | CrowdedError):
        response.set_header("Retry-After", "2")
    response.status = status
    response.content_type = falcon.MEDIA_JSON
    response.media = {"type": "error", "message": message, "retry": retry}
