"""Waits for a task in the triggerer, so that no worker is held."""

import asyncio
import time
from collections.abc import AsyncIterator
from typing import Any

from airflow.triggers.base import BaseTrigger, TriggerEvent

from drydock.airflow.hooks import DrydockHook, client_for
from drydock.client import ClientError, DrydockClient, has_ended

OUTAGE_SECONDS = 300


class DrydockTaskTrigger(BaseTrigger):
    """Fires once the task has ended, or cannot be seen.

    At `deadline`, in seconds since the epoch, it cancels the task. `done_before` is handed back in the event.
    """

    def __init__(
        self,
        drydock_conn_id: str,
        drydock_task_id: str,
        poll_interval: float,
        deadline: float | None,
        done_before: list[str],
    ) -> None:
        super().__init__()
        self.drydock_conn_id = drydock_conn_id
        self.drydock_task_id = drydock_task_id
        self.poll_interval = poll_interval
        self.deadline = deadline
        self.done_before = done_before

    def serialize(self) -> tuple[str, dict[str, Any]]:
        names = ("drydock_conn_id", "drydock_task_id", "poll_interval", "deadline", "done_before")
        return f"{__name__}.DrydockTaskTrigger", {name: getattr(self, name) for name in names}

    async def run(self) -> AsyncIterator[TriggerEvent]:
        try:
            with await self._client() as client:
                await self._wait(client)
        except ClientError as error:
            yield TriggerEvent({"task_id": self.drydock_task_id, "error": str(error)})
        else:
            yield TriggerEvent({"task_id": self.drydock_task_id, "done_before": self.done_before})

    async def on_kill(self) -> None:
        with await self._client() as client:
            await asyncio.to_thread(cancel_if_running, client, self.drydock_task_id)

    async def _client(self) -> DrydockClient:
        return await asyncio.to_thread(client_for, await DrydockHook.aget_connection(self.drydock_conn_id))

    async def _wait(self, client: DrydockClient) -> None:
        answered = time.monotonic()
        while True:
            try:
                task = await asyncio.to_thread(client.get_task, self.drydock_task_id)
                if has_ended(task):
                    return
                if self.deadline is not None and time.time() >= self.deadline and not task["terminate"]:
                    await asyncio.to_thread(cancel_if_running, client, self.drydock_task_id)
                answered = time.monotonic()
            except ClientError as error:
                if not error.may_pass or time.monotonic() - answered > OUTAGE_SECONDS:
                    raise
            await asyncio.sleep(self.poll_interval)


def cancel_if_running(client: DrydockClient, task_id: str) -> None:
    try:
        client.cancel(task_id)
    except ClientError as error:
        if error.status_code != 409:
            raise
