"""Has the release build a kubeadm cluster on its stand-in, and saves what it leaves. README.md says how to run it."""

import json
import shutil
import sys
import tempfile
from contextlib import ExitStack, chdir
from pathlib import Path

import yaml

from tests.compat import rows
from tests.compat.record_database import refuse_local_paths
from tests.compat.stage import BMC_PASSWORD, BMC_PORT, fix_host_keys, staged
from tests.support.kubeadm_stand_in import StandIn
from tests.support.site import Site

GROUPS = (
    {"name": "control", "roles": ["control-plane"], "count": 1},
    {"name": "workers", "roles": ["worker"], "count": 1, "labels": {"tier": "a"}, "taints": ["db=1:NoSchedule"]},
)


def record(output, scratch):
    url = f"sqlite:///{scratch}/drydock.db"
    (scratch / "netboot" / "tftp").mkdir(parents=True)
    for loader in ("snponly.efi", "undionly.kpxe"):
        (scratch / "netboot" / "tftp" / loader).touch()
    with ExitStack() as stack:

        def open_site(documents, start, config):
            (output / "design.yaml").write_text(design := _design(scratch / "draft", documents))
            site, _ = stack.enter_context(
                staged(scratch / "site", design, {}, url, f"[netboot]\nboot_dir = netboot\n{config}")
            )
            site.start()
            return site

        nodes = StandIn(5)
        cluster = nodes.open_cluster(open_site, *GROUPS, endpoint="api.example.test")
        stack.callback(nodes.close)
        fix_host_keys(nodes, cluster.site)
        cluster.succeed()
        images = scratch / "site" / "rack" / "images"
        facts = {
            "stopped_at": cluster.site.service.store.clusters.get("c").updated,
            "images": {str(file.relative_to(images)): file.read_text() for file in sorted(images.glob("*/*"))},
            "hosts": {name: _state_of(nodes.hosts[name]) for name in cluster.members()},
            "logins": {name: cluster.site.machines[name].orders[-1]["authorized_keys"] for name in cluster.members()},
            "nodes": nodes.nodes,
            "etcd": {host.name: number for number, host in nodes.etcd.items()},
            "manifests": nodes.manifests,
        }
    rows.dump(url, output / "database.jsonl")
    shutil.copyfile(cluster.site.state_dir / "encryption.key", output / "throwaway.key")
    (output / "facts.json").write_text(json.dumps(facts, indent=1) + "\n")
    refuse_local_paths(output, scratch)


def _design(directory, documents):
    with Site(directory, documents) as draft:
        documents = list(yaml.safe_load_all(draft.rack.design_path.read_text()))
    for node in (one for one in documents if "/BaremetalNode/" in one["schema"]):
        node["data"]["oob"] |= {"port": str(BMC_PORT), "credential": BMC_PASSWORD}
    return yaml.safe_dump_all(documents, sort_keys=False, default_flow_style=None, width=120)


def _state_of(host):
    """The private keys are left out, since the database has them."""
    files = {path: text for path, text in host.files.items() if not path.endswith(".key")}
    return {"owner": host.owner, "packages": host.packages, "api_version": host.api_version, "files": files}


if __name__ == "__main__":
    (destination := Path(sys.argv[1]).resolve()).mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as temporary, chdir(temporary):
        record(destination, Path(temporary).resolve())
