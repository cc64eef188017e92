"""Gives the release a history, stops it with work in flight, and saves what it leaves. README.md says how to run it."""

import json
import shutil
import sys
import tempfile
import time
import zlib
from contextlib import chdir
from pathlib import Path

import yaml
from cryptography.fernet import Fernet

from tests.compat import rows
from tests.compat.machines import blank_state, running
from tests.compat.stage import BMC_PASSWORD, BMC_PORT, REF_WITH_PASSWORD, REF_WITH_TOKEN, staged
from tests.support.clusters import document
from tests.support.site import Site, by_name, design_of, eventually

SETTLED = ["deployed", "applied", "member", "adopted", "ready", "broken", "cancelled", "planned", "erased"]
# The task that has each of the others, where its machine stalls, and the step that is left waiting for it.
IN_FLIGHT = {
    "booting": ("deploy", "firmware", "identify_node"),
    "installing": ("deploy", "install", "deploy_node"),
    "starting": ("deploy", "first_boot", "first_boot"),
    "signalling": ("deploy", "boot_actions", "bootaction_report"),
    "canary": ("rollout", "install", "deploy_node"),
    "gated1": ("rollout", None, None),
    "gated2": ("rollout", None, None),
    "applying": ("apply", "firmware", "identify_node"),
    "unapplied": ("apply", None, None),
    "joining1": ("cluster", "install", "deploy_node"),
    "joining2": ("cluster", "firmware", "identify_node"),
    "erasing": ("destroy", "erase", "destroy_node"),
}


def record(output, scratch):
    design, states = _design_and_machines(scratch / "draft")
    url = f"sqlite:///{scratch}/drydock.db"
    # Tasks quote `boot_dir` as it is configured, and by its absolute path if a loader is missing from it.
    (scratch / "netboot" / "tftp").mkdir(parents=True)
    for loader in ("snponly.efi", "undionly.kpxe"):
        (scratch / "netboot" / "tftp" / loader).touch()
    with staged(scratch / "site", design, states, url, "[netboot]\nboot_dir = netboot") as (site, machines):
        site.start()
        with running(machines):
            facts = _make_history(site, machines)
            facts["in_flight"] = _start_work(site, machines)
            site.stop()
        facts["stopped_at"] = time.time()
        site.start(["api"])
        facts["in_flight"]["queued_with_password"] = site.post("verify_site", design_ref=REF_WITH_PASSWORD)
        facts["in_flight"]["queued_with_token"] = site.post("verify_site", design_ref=REF_WITH_TOKEN)
        replies = {path: site.get(path) for path in _paths(site, facts)}
    rows.dump(url, output / "database.jsonl")
    shutil.copyfile(site.state_dir / "encryption.key", output / "throwaway.key")
    (output / "design.yaml").write_text(design)
    images = scratch / "site" / "rack" / "images"
    facts["images"] = {str(file.relative_to(images)): file.read_text() for file in sorted(images.glob("*/*"))}
    orders = {"install": machines["deployed"].orders[0], "erase": machines["erased"].orders[-1]}
    for name, content in {"facts": facts, "machines": states, "replies": replies, "orders": orders}.items():
        lines = (f"{json.dumps(key)}: {json.dumps(value)}" for key, value in content.items())
        (output / f"{name}.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
    refuse_local_paths(output, scratch)


def _design_and_machines(directory):
    names = [*SETTLED, *IN_FLIGHT]
    documents = design_of(len(names))
    for node, name in zip((one for one in documents if one["kind"] == "BaremetalNode"), names, strict=True):
        node["metadata"]["name"] = name
    documents.append(document("ClusterTemplate", "plain", {"engine": "generic"}))
    for cluster, members in {"built": ["member"], "growing": ["joining1", "joining2"]}.items():
        group = {"name": "osd", "roles": ["osd"], "count": len(members), "node_filter": by_name(*members)}
        group |= {"data_disks": {"count": 2, "min_size": "2t"}, "open_ports": ["6800-7300"]}
        spec = {"template": "plain", "network": "management", "node_groups": [group]}
        documents.append(document("Cluster", cluster, spec))
    with Site(directory, documents) as draft:
        documents = list(yaml.safe_load_all(draft.rack.design_path.read_text()))
    for node in (one for one in documents if "/BaremetalNode/" in one["schema"]):
        node["data"]["oob"] |= {"port": str(BMC_PORT), "credential": BMC_PASSWORD}
    design = yaml.safe_dump_all(documents, sort_keys=False, default_flow_style=None, width=120)
    states = {name: blank_state(machine) for name, machine in draft.machines.items()}
    states["adopted"] |= {"running": "system", "system": {"hostname": "adopted", "token": None, "signals": None}}
    for disk in states["adopted"]["inventory"]["disks"]:
        disk["blank"] = False
    return design, states


def _make_history(site, machines):
    upload = _created(site, "/designs", data=site.http.get(REF_WITH_TOKEN).content)["design_ref"]
    site.design_ref = upload
    token = _created(site, "/tokens", json={"name": "pipeline", "roles": ["admin"]})["token"]
    finished = {
        "with_password": site.succeed("validate_design", design_ref=REF_WITH_PASSWORD),
        "with_token": site.succeed("prepare_nodes", "ready", design_ref=REF_WITH_TOKEN),
        "adopt": site.succeed("prepare_nodes", "adopted", adopt=True),
        "deploy": site.deploy("deployed", "erased", "erasing"),
        "destroy": site.succeed("destroy_nodes", "erased"),
        "cluster": site.succeed("deploy_cluster", cluster="built"),
    }
    applied = _plan(site, upload, "applied")
    finished["apply"] = site.succeed("apply_plan", design_ref=None, plan_id=applied, approve_wipes=["applied"])

    machines["broken"].install_fails = True
    site.succeed("prepare_nodes", "broken")
    finished["failed"] = site.run("deploy_nodes", "broken")
    assert finished["failed"]["result"]["status"] == "failure"

    machines["cancelled"].stalls_at = "firmware"
    cancelled = site.post("prepare_nodes", "cancelled")
    eventually(lambda: machines["cancelled"].has_stalled)
    site.request("POST", f"/tasks/{cancelled}/cancel").raise_for_status()
    finished["cancelled"] = site.wait(cancelled)

    site.http.get(f"{site.url}/boot/ipxe", params={"mac": "52:54:00:12:34:56"}).raise_for_status()
    return {
        "upload": upload,
        "token": token,
        "finished": {name: task["task_id"] for name, task in finished.items()},
        "applied_plan": applied,
        "unapplied_plan": _plan(site, REF_WITH_TOKEN, "planned"),
    }


def _start_work(site, machines):
    def nodes_of(task):
        return [name for name, (its_task, _, _) in IN_FLIGHT.items() if its_task == task]

    site.succeed("prepare_nodes", *nodes_of("deploy"), *nodes_of("rollout"))
    for name, (_, point, _) in IN_FLIGHT.items():
        machines[name].stalls_at = point
    plan = {"plan_id": _plan(site, REF_WITH_PASSWORD, *nodes_of("apply")), "approve_wipes": nodes_of("apply")}
    tasks = {
        "deploy": site.post("deploy_nodes", *nodes_of("deploy"), design_ref=REF_WITH_TOKEN),
        "rollout": site.post("deploy_nodes", *nodes_of("rollout"), rollout={"canary": 1, "batch_size": 1}),
        "apply": site.post("apply_plan", design_ref=None, rollout={"batch_size": 1}, **plan),
        "cluster": site.post("deploy_cluster", cluster="growing"),
        "destroy": site.post("destroy_nodes", *nodes_of("destroy")),
    }

    def is_in_place(name, task, point, step):
        subtask = site.subtasks(tasks[task]).get(name)
        if point is None:
            return subtask and subtask["status"] == "requested"
        last = machines[name].has_stalled and subtask and subtask["steps"][-1]
        return last and last["name"] == step and last["waiting_for"]

    eventually(lambda: all(is_in_place(name, *place) for name, place in IN_FLIGHT.items()), "each node's step")
    return tasks


def _paths(site, facts):
    yield from ("/tasks", "/nodes", "/plans", "/clusters", "/tokens", "/discovered", "/overview/nodes")
    yield from ("/overview/tasks", "/events?limit=40", "/nodes/member/design")
    yield from (f"/nodes/{name}" for name in SETTLED if name != "planned")
    yield from (f"/nodes/{name}/builddata" for name in ("deployed", "broken"))
    yield from (f"/plans/{facts[plan]}" for plan in ("applied_plan", "unapplied_plan"))
    yield f"/overview/tasks/{facts['in_flight']['rollout']}"
    yield f"/tasks/{facts['finished']['failed']}?subtaskerrors=true"


def _plan(site, design_ref, *nodes):
    return _created(site, "/plans", json={"design_ref": design_ref, "node_filter": by_name(*nodes)})["plan_id"]


def _created(site, path, **content):
    response = site.request("POST", path, **content)
    assert response.status_code == 201, response.text
    return response.json()


def refuse_local_paths(output, scratch):
    cipher = Fernet((output / "throwaway.key").read_bytes().strip())
    texts = [file.read_text() for file in output.iterdir() if file.is_file()]
    for _, row in map(json.loads, (output / "database.jsonl").read_text().splitlines()):
        sealed = [value for value in row.values() if str(value).startswith("gAAAAA")]
        texts += [zlib.decompress(cipher.decrypt(value)).decode(errors="replace") for value in sealed]
    for path in (scratch, Path(__file__).parents[2], sys.prefix):
        assert not any(str(path) in text for text in texts), f"the recording holds the path {path}"


if __name__ == "__main__":
    destination = Path(sys.argv[1]).resolve()
    with tempfile.TemporaryDirectory() as temporary, chdir(temporary):
        record(destination, Path(temporary).resolve())
