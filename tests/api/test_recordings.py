"""Replays exchanges recorded from Airship Drydock. Each one matches, or is listed here with its reason."""

import json
import re

import pytest
import yaml

from drydock.sim.boot import Boot
from drydock.sim.faults import Fault
from tests.support.data import DATA, needs_data
from tests.support.loopback import reply_with, serving
from tests.support.site import eventually, named

CRASH = "upstream bug: a crash where the request is at fault"
NEEDLESS_CRASH = "upstream bug: a crash on a request that is in order"
STALE_KEY = "upstream bug: a node's key outlives its deployment"
DEAD_ROUTE = "upstream bug: a route that never worked"

# By position in the recording: our status, and why the reply differs.
DIFFERENT = {
    **dict.fromkeys((9, 11, 12, 19, 37, 39, 40, 42, 48, 49, 51, 52, 64), (400, CRASH)),
    **dict.fromkeys((13, 14, 35), (201, NEEDLESS_CRASH)),
    **dict.fromkeys((43, 54, 79), (200, NEEDLESS_CRASH)),
    **dict.fromkeys((22, 23, 24, 25), (404, DEAD_ROUTE)),
    **dict.fromkeys((58, 65), (400, "deliberate: a malformed filter is refused")),
    **dict.fromkeys((38, 41), (400, "upstream bug: an empty file or a 404 passes as an empty site")),
    84: (403, STALE_KEY),
    89: (404, STALE_KEY),
    17: (404, CRASH),
    21: (405, DEAD_ROUTE),
    28: (400, DEAD_ROUTE),
    34: (200, "upstream bug: without authentication, a token is refused"),
    63: (200, "deliberate: rack_labels works"),
    66: (200, "upstream bug: validate_design always fails"),
    68: (200, "upstream bug: a root lists its nodes only at the very end"),
    74: (403, CRASH),
    87: (200, "deliberate: a number is a usable password"),
    88: (400, "upstream bug: a load error has a shape of its own"),
    90: (200, "upstream bug: a node is in both lists"),
}
# These need MAAS to be down, which tests/services/test_shipyard.py brings about.
WITH_MAAS_DOWN = {2, 3, 4}
EXACT = {"kind", "apiVersion", "type", "title", "description", "code", "reason", "metadata", "action_name", "status"}
EXACT |= {"action_status", "node_name", "terminate", "extra", "rel"}
TIME = re.compile(r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d\.\d{6}(\+00:00)?")


def differences(theirs, ours, path=()):
    """Ours may add keys. Values must be of the same form, and equal where they do not tell of one particular run."""
    key = path[-1] if path else None
    if key == "subtask_errors":
        yield from differences(list(theirs.values()), list(ours.values()), (*path, "values"))
    elif isinstance(theirs, dict) and isinstance(ours, dict):
        for name, value in theirs.items():
            yield from differences(value, ours[name], (*path, name)) if name in ours else [(*path, name, "is missing")]
    elif isinstance(theirs, list) and isinstance(ours, list):
        if theirs and isinstance(theirs[0], dict):
            yield from [] if ours or key == "messageList" else [(*path, "is empty")]
            for item in ours:
                yield from differences(theirs[0], item, (*path, 0))
        elif key in (None, "successes", "failures") and sorted(theirs) != sorted(ours):
            yield (*path, theirs, ours)
    # A simulated machine has no address.
    elif key != "boot_ip" and not _is_alike(theirs, ours, exactly=key in EXACT or path in ((), ("message",))):
        yield (*path, theirs, ours)


def _is_alike(theirs, ours, exactly):
    if isinstance(theirs, str) and (time := TIME.fullmatch(theirs)):
        return bool((own := TIME.fullmatch(str(ours))) and own[1] == time[1])
    return theirs == ours if exactly else type(theirs) is type(ours)


class Replay:
    """Brings the service to the state in which each exchange was recorded, and translates the recorded names."""

    def __init__(self, site, exchanges, web_port):
        self.site, self.exchanges = site, exchanges
        folder = site.rack.design_path.parent
        self.names = {
            "file:///srv/designs/lab.yaml": site.design_ref,
            "file:///srv/designs": folder.as_uri(),
            "upstream.invalid": f"127.0.0.1:{web_port}",
        }
        self.tokens = {"admin": site.token}
        for name, role in (("viewer", "reader"), ("a.rather.long.username", "admin")):
            self.tokens[name] = site.request("POST", "/tokens", json={"name": name, "roles": [role]}).json()["token"]
        _write_variants(folder, site.rack.design_path.read_text())

    def prepare(self, position):
        site = self.site
        match position:
            case 5:
                site.succeed("prepare_nodes", "n2")
            case 7 | 83:
                site.wait(self.names[self._task_in(position)])
            case 66:
                self._stands_for(66, site.run("validate_design")["task_id"])
            case 67:
                site.machines["n3"].faults.add(Fault.NEVER_BOOTS)
                self._stands_for(67, site.post("prepare_nodes", "n3"))
                eventually(lambda: site.machines["n3"].boots)
            case 68:
                # With n1 the root runs on, while n3 fails.
                site.request("POST", f"/tasks/{self.names[self._task_in(67)]}/cancel")
                site.machines["n1"].faults.add(Fault.NEVER_BOOTS)
                task_id = site.post("prepare_nodes", "n1", "n3")
                self._stands_for(67, task_id)
                site.request("POST", f"/tasks/{eventually(lambda: site.subtasks(task_id))['n3']['task_id']}/cancel")
                eventually(lambda: site.task(task_id)["result"]["failures"])
            case 69:
                site.machines["n1"].faults.clear()
                site.request("POST", f"/tasks/{self.names[self._task_in(67)]}/cancel")
                self._stands_for(70, site.succeed("prepare_nodes", "n1")["subtask_id_list"][0])
            case 72:
                self._deploy()
            case 89:
                site.succeed("destroy_nodes", "n1")
            case 90:
                self._stands_for(90, site.run("prepare_nodes", "n1", "absent")["task_id"])

    def send(self, exchange):
        headers = {"X-Auth-Token": "admin", **exchange.get("request_headers", {})}
        headers["X-Auth-Token"] = None if exchange.get("note") == "no token" else self.tokens[headers["X-Auth-Token"]]
        body = exchange.get("request")
        data = body if isinstance(body, str | None) else json.dumps(body)
        url = self.site.url + exchange["path"]
        reply = self.site.http.request(exchange["method"], url, headers=headers, data=data, timeout=60)
        if exchange["status"] == 201:
            self.names[exchange["response"]["task_id"]] = reply.json()["task_id"]
        return reply

    def localised(self, exchange):
        text = json.dumps(exchange)
        for theirs, ours in self.names.items():
            text = text.replace(theirs, ours)
        return json.loads(text)

    def _deploy(self):
        self.site.machines["n2"].faults.add(Fault.INSTALL_FAILS)
        self._stands_for(83, self.site.post("deploy_nodes", "n1", "n2"))
        orders = self.site.machines["n1"].orders
        signals = eventually(lambda: orders and orders[-1]["signals"])
        self.names["<64 hex digits>"] = signals["key"]
        self.names[self.exchanges[80]["response"]["action_id"]] = signals["actions"][0]["id"]

    def _stands_for(self, position, task_id):
        self.names[self._task_in(position)] = task_id

    def _task_in(self, position):
        return re.search(r"/tasks/([\w-]+)", self.exchanges[position]["path"])[1]


def _write_variants(folder, design):
    """The recording names these files and does not hold them. Each has the fault that its reply tells of."""

    def changed(kind, name, change):
        documents = list(yaml.safe_load_all(design))
        change(named(documents, kind, name))
        return yaml.safe_dump_all(documents)

    def take_n1s_address(node):
        next(one for one in node["addressing"] if one["network"] == "pxe")["address"] = "127.0.1.11"

    variants = {
        "empty": "",
        "bad": "a: [",
        "trail": design + "---\n",
        "invalid": changed("BaremetalNode", "n3", take_n1s_address),
        "numcred": changed("HostProfile", "p", lambda profile: profile["oob"].update(credential=12345678)),
        "noprof": changed("BaremetalNode", "n3", lambda node: node.update(host_profile="zz")),
        "raw-seaworthy": changed("BaremetalNode", "n2", take_n1s_address),
    }
    for name, text in variants.items():
        (folder / f"{name}.yaml").write_text(text)


def _mismatches(exchange, reply):
    if reply.status_code != exchange["status"]:
        return [("status", exchange["status"], reply.status_code)]
    # Only Keystone has a challenge to give, and the request id is new each time.
    wanted = {name: value for name, value in exchange["headers"].items() if name != "www-authenticate"}
    wanted["x-drydock-req"] = reply.headers["X-Drydock-Req"]
    found = [(name, reply.headers.get(name)) for name, value in wanted.items() if reply.headers.get(name) != value]
    theirs = exchange["response"]
    if theirs == "<gzip>":
        return found + ([] if reply.content.startswith(b"\x1f\x8b") else ["not gzip"])
    if isinstance(theirs, dict) and "init_task_id" in theirs:
        # The trees differ on purpose below the root.
        theirs = {key: theirs[key] for key in ("init_task_id", theirs["init_task_id"])}
    return found + list(differences(theirs, reply.text if isinstance(theirs, str) else reply.json()))


@needs_data
@pytest.mark.slow
def test_each_exchange_matches_or_differs_for_a_reason(open_site, monkeypatch):
    exchanges = json.loads((DATA / "api-recordings.json").read_text())
    site = open_site(list(yaml.safe_load_all((DATA / "api-recordings.design.yaml").read_text())))
    # The recorded reports stand in for those of the machines.
    call = Boot._call
    monkeypatch.setattr(Boot, "_call", lambda boot, request: b"" if request.data else call(boot, request))

    def web(exchange):
        if exchange.path.endswith("rendered-documents"):
            reply_with(exchange, site.rack.design_path.read_bytes())
        else:
            exchange.reply(404, {})

    surprises = {}
    with serving(web) as port:
        replay = Replay(site, exchanges, port)
        for position in sorted(set(range(len(exchanges))) - WITH_MAAS_DOWN):
            replay.prepare(position)
            reply = replay.send(replay.localised(exchanges[position]))
            mismatches = _mismatches(replay.localised(exchanges[position]), reply)
            if position not in DIFFERENT and mismatches:
                surprises[position] = mismatches
            elif position in DIFFERENT and (not mismatches or reply.status_code != DIFFERENT[position][0]):
                surprises[position] = ("is listed wrongly", reply.status_code, reply.text[:300])
    assert not surprises, "\n".join(map(str, surprises.items()))
