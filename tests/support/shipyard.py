"""Calls the API as Airship's Shipyard does, over plain HTTP and with none of our client."""

from uuid import uuid4

import requests

from tests.support.site import by_name, eventually


class Shipyard:
    def __init__(self, url, token, design_ref):
        """`url` is the catalog's."""
        self.design_ref = design_ref
        self.notes, self.links = [], []
        self._url = url
        self._headers = {"X-Auth-Token": token, "X-Context-Marker": str(uuid4()), "X-End-User": "an-operator"}

    def deploy_site(self, *groups):
        """Each group is a selector. Returns the nodes that worked, by group."""
        assert requests.get(f"{self._url}/health", timeout=30).status_code == 204
        body = {"rel": "design", "href": self.design_ref, "type": "application/x-yaml"}
        assert self.call("POST", "/validatedesign", body)["status"].lower() == "success"
        self.run("verify_site")
        self.run("prepare_site")
        return [self.run("deploy_nodes", self.run("prepare_nodes", self.select(group))) for group in groups]

    def update_site(self, *groups):
        assert self.statuses(), "an empty list of nodes blocks an update"
        return self.deploy_site(*groups)

    def redeploy_server(self, name):
        return self.run("destroy_nodes", [name])

    def relabel_nodes(self, *names):
        return self.run("relabel_nodes", names)

    def statuses(self):
        return {node["hostname"]: (node["status_name"], node["power_state"]) for node in self.call("GET", "/nodes")}

    def select(self, selector):
        unused = {"node_names": [], "node_tags": [], "node_labels": {}, "rack_names": []}
        node_filter = {
            "filter_set_type": "union",
            "filter_set": [{"filter_type": "intersection", **unused, **selector}],
        }
        return self.call("POST", "/nodefilter", {"design_ref": self.design_ref, "node_filter": node_filter})

    def run(self, action, names=None):
        body = {
            "action": action,
            "design_ref": self.design_ref,
            "node_filter": None if names is None else by_name(*names),
        }
        task_id = self.call("POST", "/tasks", body)["task_id"]
        eventually(lambda: self.call("GET", f"/tasks/{task_id}")["status"] in ("complete", "terminated"), action, 300)
        result = self._take_notes(task_id)
        assert result["status"] in ("success", "partial_success"), result["details"]["messageList"]
        return sorted(set(result["successes"]) - set(result["failures"]))

    def failed_subtasks(self):
        """Its report after a failure, which needs every subtask in the one list."""
        tasks = {task["task_id"]: task for task in self.call("GET", "/tasks")}
        subtasks = [tasks[subtask_id] for task in tasks.values() for subtask_id in task["subtask_id_list"]]
        return [task for task in subtasks if task["result"]["status"] == "failure"]

    def call(self, method, path, body=None):
        url = path if "://" in path else self._url + path
        reply = requests.request(method, url, headers=self._headers, json=body, timeout=300)
        assert reply.ok, f"{url}: {reply.status_code} {reply.text}"
        return reply.json()

    def _take_notes(self, task_id):
        task = self.call("GET", f"/tasks/{task_id}")
        for message in task["result"]["details"]["messageList"]:
            self.notes.append([message[key] for key in ("context_type", "context", "message", "error", "ts")])
        self.links += [link["href"] for link in task["result"]["links"]]
        for subtask_id in task["subtask_id_list"]:
            self._take_notes(subtask_id)
        return task["result"]
