"""What a call to the API can raise."""

from typing import Any

from drydock.client.shapes import Task
from drydock.objects.errors import DrydockError


class ClientError(DrydockError):
    """`body` is the reply's JSON, if it had any: for an invalid design, the whole validation report."""

    def __init__(self, msg: str, code: int = 500, body: Any = None) -> None:
        super().__init__(msg)
        self.message = msg
        self.status_code = code
        self.body = body

    @property
    def may_pass(self) -> bool:
        """Whether the same call may well work later."""
        return self.status_code in (429, 502, 503, 504)


class ClientUnauthorizedError(ClientError):
    def __init__(self, msg: str, code: int = 401, body: Any = None) -> None:
        super().__init__(msg, code, body)


class ClientForbiddenError(ClientError):
    def __init__(self, msg: str, code: int = 403, body: Any = None) -> None:
        super().__init__(msg, code, body)


class UnreachableError(ClientError):
    """No reply came. The request may have been carried out all the same."""

    def __init__(self, msg: str, code: int = 503, body: Any = None) -> None:
        super().__init__(msg, code, body)


class WaitTimeoutError(DrydockError):
    """The task is still running. `task` is how it was last seen."""

    def __init__(self, task: Task) -> None:
        super().__init__(f"task {task['task_id']} is still {task['status']}")
        self.task = task
