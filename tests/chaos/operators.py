"""The events that go through the HTTP API. Each returns whether it was carried out, and False if it was refused."""

import time
from dataclasses import replace
from uuid import uuid4

from tests.chaos.evidence import Order, Span
from tests.chaos.service import ServiceError
from tests.support.site import by_name

_PLANNED_ACTIONS = {"reinstall": "redeploy", "remove": "destroy"}


class Operator:
    def __init__(self, service, design_ref, evidence):
        self._service, self._design_ref, self._evidence = service, design_ref, evidence
        self._plans = {}
        self._task_ids = {}
        """By the number of the event that posted it."""

    def task(self, event, action, nodes, **options):
        body = {"action": f"{action}_nodes", "design_ref": self._design_ref, **options}
        body |= {"action": "prepare_nodes", "adopt": True} if action == "adopt" else {}
        body |= {"action": "set_bmc_passwords"} if action == "set_password" else {}
        body |= {"node_filter": by_name(*nodes)} if nodes else {"all_nodes": True}
        actions = dict.fromkeys(nodes or self._evidence.logs, action)
        order = Order(event.number, time.time(), actions, bool(nodes), frozenset(options.get("approve_wipes", ())))
        return self._post("/tasks", body, order)

    def plan(self, event, nodes):
        body = {"design_ref": self._design_ref, "node_filter": by_name(*nodes)}
        with self._service.lock:
            asked = time.time()
            reply = self._service.request("POST", "/plans", json=body)
            if reply.ok:
                self._plans[event.number] = reply.json(), Span(asked, time.time())
        return reply.ok

    def apply(self, event, plan, install_blank, **options):
        if plan not in self._plans:
            return False
        view, planned = self._plans[plan]
        wipes = [change for change in view["changes"] if change["wipes"]]
        approved = [change["node"] for change in wipes if not (install_blank and change["change"] == "install")]
        body = {"action": "apply_plan", "plan_id": view["plan_id"], "approve_wipes": approved, **options}
        actions = {
            change["node"]: _PLANNED_ACTIONS.get(change["change"], change["change"]) for change in view["changes"]
        }
        order = Order(event.number, time.time(), actions, True, frozenset(approved), planned)
        return self._post("/tasks", body | {"install_blank": install_blank, "approve_reboots": True}, order)

    def retry(self, event, task):
        with self._service.lock:
            task_id = self._task_ids.get(task)
            if (first := self._era.orders.get(task_id)) is None:
                return False
            order = replace(first, event=event.number, posted=time.time(), is_exact=False, repeats=task_id)
            return self._post(f"/tasks/{task_id}/retry", {}, order)

    def cancel(self, event, task):
        with self._service.lock:
            if (task_id := self._task_ids.get(task)) not in self._era.orders:
                return False
            # A second cancel draws a 200 too, but does nothing.
            if self._service.get(f"/tasks/{task_id}")["terminate"]:
                return False
            return self._service.request("POST", f"/tasks/{task_id}/cancel").ok

    def lock(self, event, node):
        with self._service.lock:
            if self._is_locked(node):
                return False
            reply = self._service.request("PUT", f"/nodes/{node}/lock", json={"reason": f"event {event.number}"})
            if reply.ok:
                self._era.locks[node].append(Span(time.time()))
            return reply.ok

    def unlock(self, event, node):
        with self._service.lock:
            if not self._is_locked(node):
                return False
            self._era.locks[node][-1].end = time.time()
            return self._service.request("DELETE", f"/nodes/{node}/lock").ok

    def trespass(self, event, action, nodes):
        """Ask with a token for another rack. Anything but a refusal breaks the service's promise."""
        limits = {"name": str(uuid4()), "roles": ["admin"], "racks": ["elsewhere"]}
        body = {"action": f"{action}_nodes", "design_ref": self._design_ref, "node_filter": by_name(*nodes)}
        with self._service.lock:
            if made := self._service.request("POST", "/tokens", json=limits):
                headers = {"X-Auth-Token": made.json()["token"]}
                reply = self._service.request("POST", "/tasks", json=body, headers=headers)
                if reply.status_code != 403:
                    raise ServiceError(f"a token for another rack drew a {reply.status_code} for {action} of {nodes}")
        return made.ok

    def is_running(self, event_number):
        """Whether that event has posted a task which has not ended."""
        task = event_number in self._task_ids and self._service.get(f"/tasks/{self._task_ids[event_number]}")
        return bool(task) and task["status"] not in ("complete", "terminated")

    @property
    def _era(self):
        return self._evidence.eras[-1]

    def _is_locked(self, node):
        return any(time.time() in span for span in self._era.locks[node])

    def _post(self, path, body, order):
        with self._service.lock:
            reply = self._service.request("POST", path, json=body, headers={"Idempotency-Key": str(uuid4())})
            if reply.ok:
                self._task_ids[order.event] = reply.json()["task_id"]
                self._era.orders[reply.json()["task_id"]] = order
        return reply.ok
