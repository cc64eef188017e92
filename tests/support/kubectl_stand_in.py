"""What kubectl and etcdctl answer on the stand-in for a kubeadm cluster's nodes."""

import json

import yaml


class CommandError(Exception):
    def __init__(self, errors, output=""):
        super().__init__(errors)
        self.output = output


def merged(target, patch):
    if not isinstance(patch, dict):
        return patch
    kept = {key: value for key, value in (target or {}).items() if key not in patch}
    return kept | {key: merged((target or {}).get(key), value) for key, value in patch.items() if value is not None}


class Kubectl:
    """The part of `StandIn` that has one method for each of kubectl's verbs."""

    def kubectl_get(self, arguments, text):
        if arguments[0] == "nodes":
            marks = {name: node["metadata"].get("annotations", {}) for name, node in self.nodes.items()}
            return "".join(f"{name} {one.get('drydock/managed', '')}\n" for name, one in marks.items())
        if arguments[0] == "pods":
            return json.dumps({"items": self._pods_on(arguments[2].rpartition("=")[2])})
        if (node := self.nodes.get(arguments[1])) is None:
            return ""
        host = self.hosts[arguments[1]]
        is_ready = host.server.is_online and host.owner and self.manifests
        ready = {"type": "Ready", "status": "True" if is_ready else "Unknown"}
        return json.dumps(
            node | {"status": {"conditions": [ready], "nodeInfo": {"kubeletVersion": f"v{node['kubelet']}"}}}
        )

    def kubectl_patch(self, arguments, text):
        if arguments[0] == "configmap":
            self.config_maps[arguments[1]] = json.loads(arguments[-1].removeprefix("--patch="))["data"]
            return
        self.nodes[arguments[1]] = merged(self.nodes[arguments[1]], json.loads(arguments[3].removeprefix("--patch=")))

    def _pods_on(self, name):
        """Each node runs one pod, which is named after it, and gets another when it is uncordoned."""
        return [] if name in self._evicted else [{"metadata": {"namespace": "default", "name": name, "uid": name}}]

    def kubectl_create(self, arguments, text):
        name = json.loads(text)["metadata"]["name"]
        assert self.nodes[name]["spec"]["unschedulable"]
        self._act(self.hosts[name], "drain")
        self._evicted.add(name)

    def kubectl_delete(self, arguments, text):
        for name in arguments[1:]:
            (self.nodes if arguments[0] == "node" else self.tokens).pop(name, None)

    def kubectl_annotate(self, arguments, text):
        assert self.nodes.keys() >= set(arguments[1:-2])

    def kubectl_apply(self, arguments, text):
        body = yaml.safe_load(text)
        if "kind" not in body:
            raise CommandError('error: error validating "STDIN": error validating data: kind not set')
        if body["kind"] == "Node":
            self._apply_node(body, arguments[2].removeprefix("--field-manager="))
            return self.kubectl_get(["node", body["metadata"]["name"]], "")
        if body.get("type") == "bootstrap.kubernetes.io/token":
            self.tokens[body["metadata"]["name"]] = "{token-id}.{token-secret}".format_map(body["stringData"])
        else:
            self.manifests.append(text)
        return ""

    def _apply_node(self, body, manager):
        """Server-side apply, for labels and the cordon: a field goes when the last of its managers leaves it out."""
        name = body["metadata"]["name"]
        owned, spec = self._owned.setdefault(name, {}), self.nodes[name]["spec"]
        if spec.get("unschedulable") and not any("unschedulable" in fields for fields in owned.values()):
            owned["somebody"] = {"unschedulable"}
        before, owned[manager] = owned.get(manager, set()), {*body["metadata"].get("labels", ()), *body.get("spec", ())}
        dropped = dict.fromkeys(before - set().union(*owned.values()))
        self.nodes[name] = merged(merged(self.nodes[name], {"metadata": {"labels": dropped}, "spec": dropped}), body)
        if "unschedulable" in dropped:
            self._evicted.discard(name)

    def kubectl_exec(self, arguments, text):
        pod, _, *command = (word for word in arguments if not word.startswith("--"))
        if pod.removeprefix("etcd-") not in self.hosts:
            raise CommandError(f'pods "{pod}" not found')
        if command == ["member", "list"]:
            members = [
                {"ID": number, "name": one.name, "peerURLs": [f"https://{one.address}:2380"], "clientURLs": [_url(one)]}
                for number, one in self.etcd.items()
            ]
            return json.dumps({"members": members})
        if command == ["endpoint", "health"]:
            report = [{"endpoint": _url(one), "health": bool(self._is_up(one))} for one in self.etcd.values()]
            if not all(entry["health"] for entry in report):
                raise CommandError("connection refused\nError: unhealthy cluster", json.dumps(report))
            return json.dumps(report)
        self.acts.append(f"unenrol {self.etcd.pop(int(command[2], 16)).name}")
        return ""


def _url(host):
    return f"https://{host.address}:2379"
