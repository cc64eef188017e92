"""An operator for any action."""

import hashlib
import time
from collections.abc import Mapping, Sequence
from typing import Any

from airflow.sdk import BaseOperator
from airflow.sdk.log import mask_secret

from drydock.airflow.hooks import DEFAULT_CONNECTION, DrydockHook
from drydock.airflow.triggers import OUTAGE_SECONDS, DrydockTaskTrigger, cancel_if_running
from drydock.client import DrydockClient, Task, WaitTimeoutError, has_ended, has_succeeded, select_nodes
from drydock.client.shapes import errors_of, remarks_of
from drydock.net.http import without_password
from drydock.objects.errors import DrydockError

_ERRORS_QUOTED = 10


class DrydockOperator(BaseOperator):
    """Posts a task and waits for it. Returns its `task_id`, `status`, `successes` and `failures`.

    `node_names` is short for a `node_filter`; an empty list selects no node. `options` are further keys of the
    request, such as `install_blank`. After `timeout` seconds the task is cancelled.
    """

    template_fields: Sequence[str] = ("action", "design_ref", "node_names", "node_filter", "options")

    def __init__(
        self,
        *,
        action: str,
        design_ref: str | None = None,
        node_names: Sequence[str] | None = None,
        node_filter: Mapping[str, Any] | None = None,
        options: Mapping[str, Any] | None = None,
        allow_partial_success: bool = False,
        timeout: float | None = None,
        poll_interval: float = 10,
        deferrable: bool = False,
        drydock_conn_id: str = DEFAULT_CONNECTION,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        if node_names is not None and node_filter is not None:
            raise ValueError("give node_names or node_filter, not both")
        self.action, self.design_ref, self.options = action, design_ref, options
        self.node_names, self.node_filter = node_names, node_filter
        self.allow_partial_success = allow_partial_success
        self.timeout, self.poll_interval, self.deferrable = timeout, poll_interval, deferrable
        self.drydock_conn_id = drydock_conn_id
        self._has_selection = node_names is not None or node_filter is not None
        self._running_id: str | None = None
        self._is_killed = False

    def render_template_fields(self, context: Any, jinja_env: Any = None) -> None:
        super().render_template_fields(context, jinja_env)
        # Airflow stores the rendered fields and shows them, before it calls `execute`.
        if isinstance(self.design_ref, str) and without_password(self.design_ref) != self.design_ref:
            mask_secret(self.design_ref)

    def execute(self, context: Any) -> dict[str, Any]:
        with DrydockHook(self.drydock_conn_id).get_conn() as client:
            task, done_before = self._post_or_attach(client, context)
            self._running_id = task_id = task["task_id"]
            # A kill that came during the post had no task to cancel.
            if self._is_killed:
                cancel_if_running(client, task_id)
            self.log.info("Drydock task %s is %s", task_id, task["status"])
            for remark in remarks_of(task):
                self.log.info("%s", remark)
            if self.deferrable and not has_ended(task):
                deadline = None if self.timeout is None else time.time() + self.timeout
                trigger = DrydockTaskTrigger(self.drydock_conn_id, task_id, self.poll_interval, deadline, done_before)
                self.defer(trigger=trigger, method_name="execute_complete")
            return self._outcome(self._wait(client, task_id), done_before)

    def execute_complete(self, context: Any, event: Mapping[str, Any]) -> dict[str, Any]:
        if "error" in event:
            raise DrydockError(f"lost sight of Drydock task {event['task_id']}: {event['error']}")
        with DrydockHook(self.drydock_conn_id).get_conn() as client:
            return self._outcome(client.get_task(event["task_id"]), event["done_before"])

    def on_kill(self) -> None:
        self._is_killed = True
        if self._running_id:
            with DrydockHook(self.drydock_conn_id).get_conn() as client:
                cancel_if_running(client, self._running_id)

    def _post_or_attach(self, client: DrydockClient, context: Any) -> tuple[Task, list[str]]:
        """Return the task to wait for, and the nodes that earlier tries have done.

        Airflow keeps nothing between tries. So each try replays the posts of those before it, under the same
        idempotency keys, up to the first task that has not failed.
        """
        instance = context["ti"]
        # Clearing raises `max_tries`, and so starts afresh.
        place = (instance.dag_id, instance.run_id, instance.task_id, instance.map_index, instance.max_tries)
        key = hashlib.sha256(repr((place, context["dag_run"].start_date.timestamp())).encode()).hexdigest()
        task = client.create_task(
            self.design_ref, self.action, self._selection(), idempotency_key=key, **(self.options or {})
        )
        done_before: list[str] = []
        for number in range(1, min(instance.try_number, instance.try_number - instance.max_tries + self.retries)):
            if task["terminate"]:
                task = client.wait(task["task_id"], poll_interval=self.poll_interval)
            if not has_ended(task) or self._passes(task):
                break
            done_before += task["result"]["successes"]
            task = client.retry(task["task_id"], idempotency_key=f"{key}/{number}")
        return task, done_before

    def _selection(self) -> Mapping[str, Any] | None:
        if self.node_names is not None:
            return select_nodes(self.node_names)
        if self.node_filter is None and self._has_selection:
            raise DrydockError("node_names or node_filter was rendered as None, which would select every node")
        return self.node_filter

    def _wait(self, client: DrydockClient, task_id: str) -> Task:
        try:
            return client.wait(task_id, self.timeout, self.poll_interval, outage_seconds=OUTAGE_SECONDS)
        except WaitTimeoutError:
            self.log.error("Cancelling Drydock task %s after %s s", task_id, self.timeout)
            cancel_if_running(client, task_id)
            return client.wait(task_id, poll_interval=self.poll_interval)

    def _passes(self, task: Task) -> bool:
        is_partial = task["status"] == "complete" and task["result"]["status"] == "partial_success"
        return has_succeeded(task) or (is_partial and self.allow_partial_success)

    def _outcome(self, task: Task, done_before: list[str]) -> dict[str, Any]:
        result, errors = task["result"], errors_of(task)
        for error in errors:
            self.log.error("%s", error)
        if not self._passes(task):
            ending = "was cancelled" if task["terminate"] else f"ended in {result['status']}"
            raise DrydockError(f"Drydock task {task['task_id']} {ending}: {'; '.join(errors[:_ERRORS_QUOTED])}")
        return {
            "task_id": task["task_id"],
            "status": result["status"],
            "successes": done_before + result["successes"],
            "failures": result["failures"],
        }
