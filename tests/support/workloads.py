"""Plays the kubelets and the controllers of a real kube-apiserver."""

from uuid import uuid4

PODS = "/api/v1/namespaces/default/pods"
BUDGETS = "/apis/policy/v1/namespaces/default/poddisruptionbudgets"


class Workloads:
    def __init__(self, kubernetes):
        self.kubernetes = kubernetes
        for collection in (f"{PODS}?gracePeriodSeconds=0", BUDGETS, "/api/v1/nodes"):
            self.call("DELETE", collection)

    def call(self, *request):
        response = self.kubernetes.call(*request)
        assert response.ok, response.text
        return response.json()

    def join(self, node):
        self.call("POST", "/api/v1/nodes", {"metadata": {"name": node}})
        self.report(node)

    def report(self, node, ready="True", new_boot=True):
        status = {"conditions": [{"type": "Ready", "status": ready}]}
        status |= {"nodeInfo": {"bootID": str(uuid4())}} if new_boot else {}
        self.call("PATCH", f"/api/v1/nodes/{node}/status", {"status": status})

    def node(self, name):
        return self.call("GET", f"/api/v1/nodes/{name}")

    def is_cordoned(self, node):
        return self.node(node)["spec"].get("unschedulable", False)

    def set_cordon(self, node, value):
        """As kubectl does it."""
        self.call("PATCH", f"/api/v1/nodes/{node}", {"spec": {"unschedulable": value or None}})

    def run_pod(self, name, node="n1", grace=0, phase="Running", **metadata):
        spec = {"nodeName": node, "terminationGracePeriodSeconds": grace, "containers": [{"name": "c", "image": "i"}]}
        self.call("POST", PODS, {"metadata": {"name": name, "labels": {"app": name}, **metadata}, "spec": spec})
        status = {"phase": phase, "conditions": [{"type": "Ready", "status": "True"}]}
        self.call("PATCH", f"{PODS}/{name}/status", {"status": status})

    def pods(self):
        return [pod["metadata"]["name"] for pod in self.call("GET", PODS)["items"]]

    def protect(self, pod):
        spec = {"minAvailable": 1, "selector": {"matchLabels": {"app": pod}}}
        self.call("POST", BUDGETS, {"metadata": {"name": f"keep-{pod}"}, "spec": spec})
        self.allow_disruptions(pod, 0)

    def allow_disruptions(self, pod, count):
        health = {"currentHealthy": 1 + count, "desiredHealthy": 1, "expectedPods": 1 + count}
        status = {"observedGeneration": 1, "disruptionsAllowed": count, **health}
        self.call("PATCH", f"{BUDGETS}/keep-{pod}/status", {"status": status})
