"""Designs and orders for first-boot configuration, and a scratch system in which its scripts can run."""

import json
import os
import subprocess
import tempfile
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import yaml

from drydock.agent.seed.drive import drive_files
from drydock.design.compile.compiler import compile_design
from drydock.design.read.references import DesignFile
from drydock.design.templates.assets import render_assets
from drydock.design.templates.rendering import ActionVariables
from drydock.drivers.node.netboot.first_boot.steps import with_first_boot
from drydock.drivers.node.netboot.images import ImageStore
from drydock.drivers.node.netboot.orders import install_order
from drydock.drivers.node.netboot.system_settings import PlatformSettings
from drydock.sim.hardware import make_up
from drydock.sim.whole_disks import supply_image
from tests.support.site import design_of, named

SECRET = "correct-horse-9"
TOKEN = "7a" * 32
CLOUD_CONFIG = f"#cloud-config\n# For {{{{ node.hostname }}}}, with ünïcode.\nruncmd:\n  - enrol --password {SECRET}\n"
IGNITION = json.dumps({"ignition": {"version": "3.2.0"}, "passwd": {"users": [{"name": "a", "passwordHash": SECRET}]}})
TALOS = f"version: v1alpha1\nmachine: {{type: worker, token: {SECRET}}}\n"


def with_user_data(user_data, count=1, **platform):
    documents = design_of(count)
    named(documents, "HostProfile", "base")["platform"] |= {"user_data": user_data, **platform}
    return documents


def whole_disk(user_data=None, user_data_format="cloud-init", count=1):
    """The example's worker, with an image on its first disk. Talos takes no data disk and no boot action."""
    documents = with_user_data(user_data, count, user_data_format=user_data_format, kernel_params={})
    named(documents, "HostProfile", "base")["storage"] = {"physical_devices": {"system-disk": {"image": True}}}
    if user_data_format == "talos":
        del named(documents, "HostProfile", "worker")["storage"]
        return [document for document in documents if document["kind"] != "BootAction"]
    return documents


def compiled(documents):
    return compile_design([DesignFile("design.yaml", yaml.dump_all(documents, Dumper=yaml.CSafeDumper).encode())])


def order_of(documents, url="http://127.0.0.1:9", **platform):
    design = compiled(documents)
    assert not design.errors
    site, node = design.site, design.site.nodes["n1"]
    actions = {name: ActionVariables("1" * 26, "2" * 64, f"{url}/", "") for name in site.boot_actions}
    assets = render_assets(site, node, actions, None)
    with tempfile.TemporaryDirectory() as directory:
        supply_image(store := ImageStore(Path(directory)), "a")
        image = store.find("a")
    order = install_order(
        site, node, make_up(site, node), image, assets, PlatformSettings(**platform), {}, {"version": 1}
    )
    return with_first_boot(order, site, node, url)


def drive_of(order):
    return {path: content.decode() for path, content in drive_files(order["config_drive"], TOKEN).items()}


class Scratch:
    """A directory that stands for a system's root. Its systemctl and cloud-init only note how they were called."""

    def __init__(self, root):
        self.root = root
        for folder in ("bin", "etc/systemd/system", "var/log", "var/lib/drydock"):
            (root / folder).mkdir(parents=True)
        self.answer("systemctl", '[ "$1" != show ] || echo loaded')
        self.answer("cloud-init", r"printf '..\nstatus: done\ndetail:\nDataSourceNoCloud\n'")

    def answer(self, program, script):
        (self.root / "bin" / program).write_text(f'#!/bin/sh\necho "{program} $*" >>{self.root}/calls\n{script}\n')
        (self.root / "bin" / program).chmod(0o755)

    @property
    def calls(self):
        return (self.root / "calls").read_text().splitlines()

    def run_script(self, text, *arguments, **variables):
        for folder in ("/etc/", "/var/l", "/usr/local/"):
            text = text.replace(folder, f"{self.root}{folder}")
        (self.root / "script").write_text(text)
        return self.run("sh", self.root / "script", *arguments, **variables)

    def run(self, *command, **variables):
        environment = {"PATH": f"{self.root}/bin:{os.defpath}", **variables}
        return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=60, check=False)


@contextmanager
def listening(*statuses):
    """Yield a URL, and the path, headers and body of each POST to it. After `statuses` it answers 200."""
    posts, statuses = [], list(statuses)

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            posts.append((self.path, self.headers, json.loads(self.rfile.read(int(self.headers["Content-Length"])))))
            self.send_response_only(statuses.pop(0) if statuses else 200)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", posts
        finally:
            server.shutdown()
