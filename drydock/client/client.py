"""One method for each call of the API."""

import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Self, cast
from urllib.parse import quote

import requests

from drydock.client.errors import ClientError, ClientForbiddenError, ClientUnauthorizedError, WaitTimeoutError
from drydock.client.session import DrydockSession
from drydock.client.shapes import Json, Task, has_ended

_ERRORS = {401: ClientUnauthorizedError, 403: ClientForbiddenError}
_FIRST_PAUSE = 0.05
# The service fetches and compiles a design before it answers.
_DESIGN_SECONDS = 300


def select_nodes(names: Iterable[str] = (), racks: Iterable[str] = (), tags: Iterable[str] = ()) -> Json:
    """Return a filter for the nodes that match any of these. With none at all, it selects no node."""
    criteria = {"node_names": names, "rack_names": racks, "node_tags": tags}
    lists = {key: [values] if isinstance(values, str) else list(values) for key, values in criteria.items()}
    return {"filter_set_type": "intersection", "filter_set": [{"filter_type": "union", **lists}]}


class DrydockClient:
    """Methods return the reply's JSON, and raise `ClientError` for any status but 2xx."""

    def __init__(self, session: DrydockSession) -> None:
        self.session = session

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.session.close()

    def create_task(
        self,
        design_ref: str | None,
        task_action: str,
        node_filter: Mapping[str, Any] | None = None,
        *,
        idempotency_key: str | None = None,
        **options: Any,
    ) -> Task:
        """`options` are further keys of the body, such as `approve_wipes`."""
        body = {**options, "action": task_action, "design_ref": design_ref, "node_filter": node_filter}
        return cast(Task, _json(self.session.post("v1.0/tasks", data=body, headers=_once(idempotency_key))))

    def get_task(
        self, task_id: str, builddata: bool | None = None, subtaskerrors: bool | None = None, layers: int | None = None
    ) -> Any:
        """Return a `Task`, or with `layers` a map of tasks by id."""
        query = {"builddata": _flag(builddata), "subtaskerrors": _flag(subtaskerrors), "layers": layers or None}
        return _json(self.session.get(_path("tasks", task_id), query))

    def get_task_tree(self, task_id: str) -> tuple[Task, list[Task]]:
        """Return the task and its subtasks, as of one moment."""
        tasks = self.get_task(task_id, layers=2)
        root = tasks[tasks["init_task_id"]]
        return root, [tasks[subtask_id] for subtask_id in root["subtask_id_list"]]

    def get_tasks(
        self,
        *,
        status: str | None = None,
        action: str | None = None,
        node: str | None = None,
        roots: bool = False,
        limit: int | None = None,
        marker: str | None = None,
    ) -> list[Task]:
        """Oldest first. `marker` is the id of the last task of the page before."""
        query = {"status": status, "action": action, "node": node, "roots": _flag(roots), "limit": limit}
        return cast(list[Task], _json(self.session.get("v1.0/tasks", query | {"marker": marker})))

    def delete_tasks(self, days: int | None = None, *, build_data_days: int | None = None) -> str:
        """Build data is kept, unless `build_data_days` is given."""
        return _checked(self.session.delete("v1.0/tasks", {"days": days, "build_data_days": build_data_days})).text

    def get_task_build_data(self, task_id: str) -> list[Json]:
        return self._list(_path("tasks", task_id, "builddata"))

    def cancel(self, task_id: str) -> Task:
        """Ask the task to stop. It has stopped once `wait` returns."""
        return cast(Task, _json(self.session.post(_path("tasks", task_id, "cancel"))))

    def retry(self, task_id: str, *, idempotency_key: str | None = None) -> Task:
        """Return a new task for the nodes that failed, but for those that a later task has repaired or changed."""
        return cast(Task, _json(self.session.post(_path("tasks", task_id, "retry"), headers=_once(idempotency_key))))

    def wait(
        self,
        task_id: str,
        timeout: float | None = None,
        poll_interval: float = 5,
        *,
        outage_seconds: float = 300,
        on_progress: Callable[[Task, list[Task]], None] | None = None,
    ) -> Task:
        """Return the task once it has ended, however it ended. Polls quickly at first, then every `poll_interval`.

        Once the service has answered, it may be away for `outage_seconds`: tasks outlive a restart.
        `on_progress` is given the task and its subtasks after each poll.
        """
        answered = time.monotonic()
        deadline = float("inf") if timeout is None else answered + timeout
        task: Task | None = None
        pause = _FIRST_PAUSE
        while True:
            try:
                seen, subtasks = self.get_task_tree(task_id) if on_progress else (self.get_task(task_id), [])
            except ClientError as error:
                if task is None or not error.may_pass or time.monotonic() - answered > outage_seconds:
                    raise
            else:
                task, answered = seen, time.monotonic()
                if on_progress:
                    on_progress(task, subtasks)
                if has_ended(task):
                    return task
            if (left := deadline - time.monotonic()) <= 0:
                raise WaitTimeoutError(task)
            pause = min(pause * 1.3, poll_interval)
            time.sleep(min(pause, left))

    def get_events(self, after: int = 0, limit: int | None = None) -> list[Json]:
        return self._list("v1.0/events", after=after, limit=limit)

    def get_nodes(self, *, limit: int | None = None, marker: str | None = None) -> list[Json]:
        """With a `limit` or a `marker` they come in order of name. `marker` is the last name of the page before."""
        return cast(list[Json], _json(self.session.get("v1.0/nodes", {"limit": limit, "marker": marker})))

    def get_node(self, nodename: str) -> Json:
        return cast(Json, _json(self.session.get(_path("nodes", nodename))))

    def get_node_hardware(self, nodename: str) -> Json:
        """The last reading of the node's health, firmware, BIOS settings, storage, Secure Boot and log."""
        return cast(Json, _json(self.session.get(_path("nodes", nodename, "hardware"))))

    def forget_node(self, nodename: str) -> None:
        """Unbind the name from its machine, which is left as it is."""
        _checked(self.session.delete(_path("nodes", nodename)))

    def lock_node(self, nodename: str, reason: str) -> Json:
        """Stop every task from disrupting the node. The reply's `held_by` is a task that holds it now, or None."""
        return cast(Json, _json(self.session.put(_path("nodes", nodename, "lock"), {"reason": reason})))

    def unlock_node(self, nodename: str) -> None:
        _checked(self.session.delete(_path("nodes", nodename, "lock")))

    def accept_nodes(self, design_ref: str, names: Iterable[str], **options: Any) -> Task:
        """Take the design as the nodes' baseline. The option `new_boards` names those to bind anew."""
        return self.create_task(design_ref, "accept_nodes", select_nodes(names), **options)

    def inspect_nodes(self, design_ref: str, names: Iterable[str], **options: Any) -> Task:
        """Take the nodes' inventories anew. That reboots them. `options` are as for `create_task`."""
        return self.create_task(design_ref, "inspect_nodes", select_nodes(names), **options)

    def configure_nodes(self, design_ref: str, names: Iterable[str], **options: Any) -> Task:
        """Bring the nodes' hardware to their HardwareProfile. That reboots those that differ from it."""
        return self.create_task(design_ref, "configure_nodes", select_nodes(names), **options)

    def rescue_nodes(self, design_ref: str, names: Iterable[str], **options: Any) -> Task:
        """Boot the nodes into the ramdisk. Once the task has ended, `get_node` has each one's login under `rescue`."""
        return self.create_task(design_ref, "rescue_nodes", select_nodes(names), **options)

    def unrescue_nodes(self, design_ref: str, names: Iterable[str], **options: Any) -> Task:
        """Return the nodes to their systems, or with `leave_off=True` just end their rescue."""
        return self.create_task(design_ref, "unrescue_nodes", select_nodes(names), **options)

    def set_bmc_passwords(self, design_ref: str, node_filter: Mapping[str, Any] | None = None, **options: Any) -> Task:
        """Post a task that changes BMCs from their old password to the design's."""
        return self.create_task(design_ref, "set_bmc_passwords", node_filter, **options)

    def get_node_build_data(self, nodename: str, latest: bool = True) -> list[Json]:
        return self._list(_path("nodes", nodename, "builddata"), latest=_flag(latest))

    def get_certificate(self, nodename: str) -> Json:
        """Return the node's latest certificate of erasure, with its signature."""
        return cast(Json, _json(self.session.get(_path("nodes", nodename, "certificate"))))

    def get_certificates(self, nodename: str) -> list[Json]:
        """Newest first."""
        return self._list(_path("nodes", nodename, "certificates"))

    def get_certificate_key(self) -> Json:
        """The reply's `public_key`, in PEM form, checks this site's certificates."""
        return cast(Json, _json(self.session.get("v1.0/certificate-key")))

    def get_node_logs(
        self, nodename: str, cursor: str | None = None, *, task_id: str | None = None, follow: bool = False
    ) -> Json:
        """While the reply's `is_active` is true, ask again with its `cursor` for the next `lines`."""
        query = {"cursor": cursor, "task": task_id, "follow": _flag(follow)}
        return cast(Json, _json(self.session.get(_path("nodes", nodename, "logs"), query)))

    def get_console(self, nodename: str, after: int = 0) -> Json:
        """Return the console's `state`, and its `text` since an earlier reply's `position`. This opens nothing."""
        return cast(Json, _json(self.session.get(_path("nodes", nodename, "console"), {"after": after})))

    def attach_console(self, nodename: str, attachment_id: str) -> Json:
        """Have the console opened. Call this again, with the same id of your own, within the reply's `lapses_in`."""
        return cast(Json, _json(self.session.put(_attachment(nodename, attachment_id), {})))

    def detach_console(self, nodename: str, attachment_id: str) -> None:
        _checked(self.session.delete(_attachment(nodename, attachment_id)))

    def write_console(self, nodename: str, text: str) -> None:
        """Type on a console that is open, and that you are attached to. Enter is a carriage return."""
        _checked(self.session.post(_path("nodes", nodename, "console", "input"), data={"text": text}))

    def get_discovered(self) -> list[Json]:
        """Machines that booted from the network and belong to no node."""
        return self._list("v1.0/discovered")

    def get_nodes_for_filter(self, design_ref: str, node_filter: Mapping[str, Any] | None = None) -> list[str]:
        body = {"design_ref": design_ref, "node_filter": node_filter}
        return cast(list[str], self._post_about_design("v1.0/nodefilter", data=body))

    def validate_design(self, href: str) -> Json:
        """An invalid design raises, with the report as the error's `body`."""
        body = {"rel": "design", "href": href, "type": "application/x-yaml"}
        return cast(Json, self._post_about_design("v1.0/validatedesign", data=body))

    def upload_design(self, content: str | bytes) -> str:
        """Store a design's YAML in the service, and return its `design_ref`."""
        reply = self._post_about_design("v1.0/designs", body=content, headers={"Content-Type": "application/yaml"})
        return str(reply["design_ref"])

    def create_plan(
        self, design_ref: str, node_filter: Mapping[str, Any] | None = None, *, reinstall_outdated: bool = False
    ) -> Json:
        """Return what it would take to bring the nodes to the design. No node is touched.

        A node whose image has been replaced since its install gets a note, or with `reinstall_outdated` a reinstall.
        """
        body: Json = {"design_ref": design_ref, "node_filter": node_filter}
        if reinstall_outdated:
            body["reinstall_outdated"] = True
        return cast(Json, self._post_about_design("v1.0/plans", data=body))

    def get_plan(self, plan_id: str) -> Json:
        return cast(Json, _json(self.session.get(_path("plans", plan_id))))

    def apply_plan(self, plan_id: str, approve_wipes: Iterable[str] = (), **options: Any) -> Task:
        """`approve_wipes` must name every node that the plan reinstalls or removes. `options` are as for `create_task`.

        The option `install_blank=True` approves the plan's installs, and lets no unknown system or data be overwritten.
        `approve_reboots=True` approves the reboots of its `configure` changes.
        """
        return self.create_task(None, "apply_plan", plan_id=plan_id, approve_wipes=list(approve_wipes), **options)

    def get_clusters(self) -> list[Json]:
        return self._list("v1.0/clusters")

    def get_cluster(self, name: str) -> Json:
        return cast(Json, _json(self.session.get(_path("clusters", name))))

    def get_cluster_snapshots(self, name: str) -> list[Json]:
        """The newest comes first."""
        return self._list(_path("clusters", name, "snapshots"))

    def create_kubeconfig(self, name: str, minutes: int | None = None) -> Json:
        """The reply has the `kubeconfig` as text, and when it `expires`."""
        return cast(Json, _json(self.session.post(_path("clusters", name, "kubeconfig"), query={"minutes": minutes})))

    def create_token(
        self,
        name: str,
        roles: Iterable[str],
        *,
        racks: Sequence[str] | None = None,
        tags: Sequence[str] | None = None,
        expires_days: float | None = None,
    ) -> Json:
        """The reply's `token` cannot be read again. With `racks` or `tags`, it is for the nodes that match any."""
        limits = {"racks": racks, "tags": tags, "expires_days": expires_days}
        body = {"name": name, "roles": list(roles)} | {key: one for key, one in limits.items() if one is not None}
        return cast(Json, _json(self.session.post("v1.0/tokens", data=body)))

    def get_tokens(self) -> list[Json]:
        return self._list("v1.0/tokens")

    def revoke_token(self, name: str) -> None:
        _checked(self.session.delete(_path("tokens", name)))

    def _list(self, endpoint: str, **query: Any) -> list[Json]:
        return cast(list[Json], _json(self.session.get(endpoint, query)))

    def _post_about_design(self, endpoint: str, **content: Any) -> Any:
        seconds = max(self.session.default_timeout[1], _DESIGN_SECONDS)
        return _json(self.session.post(endpoint, timeout=seconds, **content))


def _path(collection: str, name: str, *rest: str) -> str:
    # These would address the collection, or something else entirely.
    if str(name) in ("", ".", "..") or "/" in str(name):
        raise ClientError(f"{name!r} names nothing under /{collection}", 404)
    return "/".join(("v1.0", collection, quote(str(name), safe="", errors="replace"), *rest))


def _attachment(nodename: str, attachment_id: str) -> str:
    return _path("nodes", nodename, "console", "attachments", quote(attachment_id, safe=""))


def _flag(value: bool | None) -> str | None:
    return "true" if value else None


def _once(idempotency_key: str | None) -> dict[str, str]:
    return {"Idempotency-Key": idempotency_key} if idempotency_key else {}


def _json(response: requests.Response) -> Any:
    try:
        return _checked(response).json()
    except ValueError:
        raise ClientError(f"{response.url} did not answer with JSON. Is that a Drydock service?", 502) from None


def _checked(response: requests.Response) -> requests.Response:
    if response.status_code < 300:
        return response
    try:
        body = response.json()
    except ValueError:
        body = None
    said = body if isinstance(body, dict) else {}
    cause = str(said.get("message") or said.get("description") or response.reason)
    # The text may quote a design or a machine, and is likely to end up on a terminal.
    cause = "".join(character if character.isprintable() else " " for character in cause)
    raise _ERRORS.get(response.status_code, ClientError)(
        f"{cause} (HTTP {response.status_code})", response.status_code, body
    )
