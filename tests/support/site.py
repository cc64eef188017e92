"""The real service and a simulated rack, driven over HTTP. Tests get one from the `open_site` fixture."""

import subprocess
import sys
import time
from contextlib import ExitStack
from importlib import resources

import requests
import yaml

from drydock.config import load_config
from drydock.design.compile.compiler import compile_design
from drydock.design.read.references import DesignFile
from drydock.server import ROLES, running
from drydock.sim.rack import Rack
from tests.support.programs import free_port

PATIENCE_SECONDS = 90


def eventually(look, what="a condition", seconds=PATIENCE_SECONDS, longest_pause=0.03):
    """Return the first true value of `look()`."""
    began = time.monotonic()
    while not (value := look()):
        waited = time.monotonic() - began
        assert waited < seconds, f"gave up waiting for {what}"
        time.sleep(min(0.03 + waited / 2, longest_pause))
    return value


def design_of(count, racks=2):
    """The example site with `count` workers, n1 to nN, dealt out over the racks."""
    example = (resources.files("drydock") / "examples" / "two-racks.yaml").read_text()
    documents = [
        one for one in yaml.load_all(example, yaml.CSafeLoader) if one["kind"] not in ("BaremetalNode", "Rack")
    ]
    networks = ["bmc", "boot", "management", "storage"]
    for index, name in enumerate(networks):
        spec = named(documents, "Network", name)
        spec["cidr"] = f"10.{index}.0.0/16"
        spec["ranges"] = [{"type": "dhcp", "start": "10.1.200.1", "end": "10.1.250.1"}] if name == "boot" else []
        for route in spec.get("routes", []):
            route["gateway"] = f"10.{index}.0.1"
    # By address, as most existing designs name their disks. Tests can then change a disk's size or kind.
    aliases = named(documents, "HardwareProfile", "1u-server")["device_aliases"]
    for target, (profile, name) in enumerate([("base", "system-disk"), ("worker", "data-disk")]):
        del named(documents, "HostProfile", profile)["storage"]["physical_devices"][name]["match"]
        aliases[name] = {"bus_type": "scsi", "address": f"0:2.{target}.0"}
    documents += [_document("Rack", f"rack{rack + 1}", {}) for rack in range(racks)]
    for number in range(count):
        host = f"{1 + number // 250}.{1 + number % 250}"
        addressing = [{"network": name, "address": f"10.{index}.{host}"} for index, name in enumerate(networks)]
        spec = {"host_profile": "worker", "metadata": {"rack": f"rack{number % racks + 1}"}, "addressing": addressing}
        documents.append(_document("BaremetalNode", f"n{number + 1}", spec))
    return documents


def named(documents, kind, name):
    """Return the editable body of one document, in either envelope."""
    for document in documents:
        if document["metadata"]["name"] == name and kind in (
            document.get("kind"),
            *document.get("schema", "").split("/"),
        ):
            return document["spec"] if "spec" in document else document["data"]
    raise KeyError((kind, name))


def by_name(*names):
    return {"filter_set_type": "union", "filter_set": [{"filter_type": "union", "node_names": list(names)}]}


def errors_of(task):
    return [message["message"] for message in task["result"]["details"]["messageList"] if message["error"]]


def messages_of(task):
    return [message["message"] for message in task["result"]["details"]["messageList"]]


def _document(kind, name, spec):
    return {"apiVersion": "drydock/v1", "kind": kind, "metadata": {"name": name}, "spec": spec}


class Site:
    def __init__(self, directory, documents, database_url=None, config="", rack_class=Rack, **rack_options):
        self.directory = directory
        self.state_dir = directory / "state"
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.http = requests.Session()
        self.http.trust_env = False
        self.service = None
        self._serving = ExitStack()
        self._processes = []
        design = compile_design([DesignFile("design.yaml", yaml.dump_all(documents, Dumper=yaml.CSafeDumper).encode())])
        self.rack = rack_class(design, directory / "rack", self.url, **rack_options)
        self.machines = self.rack.machines
        self.design_ref = self.rack.design_path.as_uri()
        directory.mkdir(parents=True, exist_ok=True)
        self.config_files = [self.rack.config_path, directory / "base.conf", directory / "test.conf"]
        self.config_files[2].write_text(config)
        self.use_database(database_url)

    def __enter__(self):
        self.rack.__enter__()
        return self

    def __exit__(self, *_):
        for process in self._processes:
            process.kill()
            process.wait()
        self.stop()
        self.rack.__exit__()
        self.http.close()

    def use_database(self, url):
        self.config_files[1].write_text(
            f"[DEFAULT]\nstate_dir = {self.state_dir}\npower_lag_seconds = 5\n"
            f"[api]\nbind = 127.0.0.1:{self.port}\n"
            "[console]\nrecord_installs = false\n"
            f"[database]\ndatabase_connect_string = {url or ''}\n"
        )

    def start(self, roles=ROLES):
        """Run the service in this process."""
        self.service = self._serving.enter_context(running(load_config(self.config_files, use_env=False), roles))

    def stop(self):
        self._serving.close()

    def spawn(self, role=None, module="drydock", env=None, wait=True):
        """Run the service as a process of its own, with its log at `process.log`."""
        files = [argument for file in self.config_files for argument in ("--config-file", file)]
        log = self.directory / f"service-{len(self._processes)}.log"
        with log.open("w") as output:
            command = [sys.executable, "-m", module, "serve", *files, *(["--role", role] if role else [])]
            process = subprocess.Popen(command, stdout=output, stderr=output, env=env)
        process.log = log
        self._processes.append(process)
        if wait:
            self.await_start(process)
        return process

    @staticmethod
    def await_start(process):
        def has_started():
            text = process.log.read_text()
            started = "The API is at" in text or "orchestrator is running" in text
            assert started or process.poll() is None, text
            return started

        eventually(has_started, "the service to start")

    @property
    def token(self):
        file = self.state_dir / "admin.token"
        return file.read_text().strip() if file.exists() else None

    def request(self, method, path, headers=None, **arguments):
        """`path` is under /api/v1.0."""
        headers = {"X-Auth-Token": self.token} | (headers or {})
        return self.http.request(method, f"{self.url}/api/v1.0{path}", headers=headers, timeout=60, **arguments)

    def get(self, path, **params):
        response = self.request("GET", path, params=params)
        assert response.status_code == 200, response.text
        return response.json()

    def post(self, action, *nodes, **body):
        """Post a task and return its id."""
        body = (
            {"action": action, "design_ref": self.design_ref}
            | ({"node_filter": by_name(*nodes)} if nodes else {})
            | body
        )
        response = self.request("POST", "/tasks", json=body)
        assert response.status_code == 201, response.text
        return response.json()["task_id"]

    def task(self, task_id):
        return self.get(f"/tasks/{task_id}")

    def subtasks(self, task_id):
        """By node name, or by action for those of a site task."""
        tree = self.get(f"/tasks/{task_id}", layers=2)
        return {tree[one]["node"] or tree[one]["action"]: tree[one] for one in tree[task_id]["subtask_id_list"]}

    def wait(self, task_id, seconds=PATIENCE_SECONDS):
        def finished():
            reply = self.request("GET", f"/tasks/{task_id}")
            # A busy host can miss the database's connect timeout, and the reply then says to ask again.
            if reply.status_code == 503:
                return None
            assert reply.status_code == 200, reply.text
            task = reply.json()
            return task if task["status"] in ("complete", "terminated") else None

        # An end cannot be missed, and asking often would take a quarter of the suite's CPU.
        return eventually(finished, f"task {task_id} to end", seconds, longest_pause=0.3)

    def run(self, action, *nodes, **body):
        return self.wait(self.post(action, *nodes, **body))

    def succeed(self, action, *nodes, **body):
        task = self.run(action, *nodes, **body)
        assert task["result"]["status"] == "success", errors_of(task)
        return task

    def deploy(self, *nodes):
        self.succeed("prepare_nodes", *nodes)
        return self.succeed("deploy_nodes", *nodes)

    def state_of(self, node):
        return self.get(f"/nodes/{node}")["state"]

    def edit_design(self, change):
        """Call `change(documents)` on the design that tasks fetch, and save it."""
        documents = list(yaml.load_all(self.rack.design_path.read_text(), yaml.CSafeLoader))
        change(documents)
        self.rack.design_path.write_text(yaml.dump_all(documents, Dumper=yaml.CSafeDumper, sort_keys=False))

    def counters(self):
        """All that has been done to each machine."""
        return {name: (one.power_changes, one.installs, one.erases) for name, one in self.machines.items()}
