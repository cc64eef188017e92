"""A client for the API, with the class and method names of Airship Drydock's. It imports none of the server."""

from drydock.client.client import DrydockClient, select_nodes
from drydock.client.errors import (
    ClientError,
    ClientForbiddenError,
    ClientUnauthorizedError,
    UnreachableError,
    WaitTimeoutError,
)
from drydock.client.keystone import KeystoneClient, KeystoneLogin
from drydock.client.session import DrydockSession
from drydock.client.shapes import Task, has_ended, has_succeeded

__all__ = [
    "ClientError",
    "ClientForbiddenError",
    "ClientUnauthorizedError",
    "DrydockClient",
    "DrydockSession",
    "KeystoneClient",
    "KeystoneLogin",
    "Task",
    "UnreachableError",
    "WaitTimeoutError",
    "has_ended",
    "has_succeeded",
    "select_nodes",
]
