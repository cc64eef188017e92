"""The real service and a simulated rack, in one process, driven over HTTP as any client would."""

import socket
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import requests

from drydock.api.views import PREFIX
from drydock.config import load_config
from drydock.config.loading import admin_token_file
from drydock.design.compile.compiler import Design
from drydock.objects.errors import DrydockError
from drydock.objects.tasks import Action, TaskStatus
from drydock.server import running
from drydock.sim.components.raid import Raid
from drydock.sim.rack import Rack

_POLL_SECONDS = 0.1
_CONFIG = """\
[DEFAULT]
state_dir = {directory}/state
[api]
bind = 127.0.0.1:{port}
auth = token
[timeouts]
drydock_timeout = {minutes}
identify_node = {minutes}
deploy_node = {install_minutes}
bootaction_final_status = {minutes}
destroy_node = {minutes}
relabel_node = {minutes}
"""

Json = dict[str, Any]


class Rehearsal:
    def __init__(self, url: str, token_file: Path, design_ref: str, stop: threading.Event) -> None:
        self.url = url
        self.token_file = token_file
        self.design_ref = design_ref
        self._stop = stop
        self._last_event = 0
        self._http = requests.Session()
        self._http.trust_env = False
        self._http.headers["X-Auth-Token"] = token_file.read_text().strip()

    def run(self, action: Action, nodes: Sequence[str], on_progress: Callable[[Json, list[Json]], None]) -> Json:
        """Return the finished task. `on_progress` is given the task so far, and the events since the last call."""
        body: Json = {"action": action, "design_ref": self.design_ref}
        if action.acts_on_nodes:
            by_name = {"filter_type": "union", "node_names": list(nodes)}
            body["node_filter"] = {"filter_set_type": "union", "filter_set": [by_name]}
        task_id = self._call("POST", "/tasks", json=body)["task_id"]
        while not self._stop.wait(_POLL_SECONDS * (1 + len(nodes) // 100)):
            task: Json = self._call("GET", f"/tasks/{task_id}")
            on_progress(task, list(self._new_events()))
            if TaskStatus(task["status"]).is_final:
                return task
        raise DrydockError("the rehearsal was interrupted")

    def close(self) -> None:
        self._http.close()

    def _new_events(self) -> Iterator[Json]:
        while events := self._call("GET", "/events", params={"after": self._last_event}):
            self._last_event = events[-1]["id"]
            yield from events

    def _call(self, method: str, path: str, **arguments: Any) -> Any:
        response = self._http.request(method, f"{self.url}{PREFIX}{path}", timeout=60, **arguments)
        if not response.ok:
            raise DrydockError(f"{method} {path} gave HTTP {response.status_code}: {response.text}")
        return response.json()


@contextmanager
def rehearsing(
    design: Design,
    directory: Path,
    install_seconds: float,
    faults: Mapping[str, Iterable[str]],
    stop: threading.Event,
    vendor: str | None = None,
    post_seconds: float = 0.0,
) -> Iterator[Rehearsal]:
    with _reserved_port() as port:
        # Simulated machines are quick, so a fault need not take the real timeouts to show.
        # A change of a BIOS setting costs a second self-test.
        minutes = 0.3 + len(design.site.nodes) / 200 + 2 * post_seconds / 60
        settings = {"port": port, "minutes": minutes, "install_minutes": minutes + install_seconds / 60}
        own_config = directory / "service.conf"
        own_config.write_text(_CONFIG.format(directory=str(directory).replace("$", "$$"), **settings))
        url = f"http://127.0.0.1:{port}"
        with Rack(
            design, directory / "rack", url, install_seconds, faults, vendor=vendor, post_seconds=post_seconds
        ) as rack:
            for machine in rack.machines.values():
                machine.components[Raid].make_designed()
            # A variable meant for the real service could point this one at the real database.
            conf = load_config([rack.config_path, own_config], use_env=False)
            with running(conf):
                rehearsal = Rehearsal(url, admin_token_file(conf), rack.design_path.as_uri(), stop)
                try:
                    yield rehearsal
                finally:
                    rehearsal.close()


@contextmanager
def _reserved_port() -> Iterator[int]:
    """Bound but not listening: the service can still take it, and no outgoing connection can."""
    with socket.socket() as holder:
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(("127.0.0.1", 0))
        yield holder.getsockname()[1]
