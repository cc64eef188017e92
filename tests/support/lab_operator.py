"""Works a lab as a person would: through HTTP, SSH and the design file."""

import json
import os
import subprocess
import sys
import time
from contextlib import contextmanager

import requests
import yaml


def wait_until(condition, what, seconds=3600, pause=1):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(pause)
    return result


def install_packages(packages):
    if packages and os.geteuid() == 0:
        quietly = os.environ | {"DEBIAN_FRONTEND": "noninteractive"}
        subprocess.run(["apt-get", "update"], check=False)
        subprocess.run(["apt-get", "install", "--yes", "--no-install-recommends", *packages], env=quietly, check=True)


class Operator:
    def __init__(self, lab):
        self.lab = lab
        self.guest = lab.guests["node1"]
        self._http = requests.Session()
        self._http.trust_env = False
        self._http.headers.update({"X-Auth-Token": lab.token, "Connection": "close"})

    @contextmanager
    def editing(self):
        """Yield each document's data by "Kind/name". A new key makes a new document."""
        documents = yaml.safe_load_all(self.lab.design.read_text())
        design = {f"{d['schema'].split('/')[1]}/{d['metadata']['name']}": d["data"] for d in documents}
        yield design
        edited = [
            {"schema": f"drydock/{key.split('/')[0]}/v1", "metadata": {"name": key.split("/")[1]}, "data": data}
            for key, data in design.items()
        ]
        self.lab.design.write_text(yaml.safe_dump_all(edited, sort_keys=False))

    def get(self, path):
        response = self._http.get(f"{self.lab.url}/api/v1.0/{path}", timeout=60)
        assert response.ok, response.text
        return response.json()

    def post(self, action, **options):
        body = {"action": action, "design_ref": self.lab.design.as_uri(), "all_nodes": True, **options}
        body = {key: value for key, value in body.items() if value is not None}
        response = self._http.post(f"{self.lab.url}/api/v1.0/tasks", json=body, timeout=60)
        assert response.status_code == 201, response.text
        return response.json()["task_id"]

    def has_ended(self, task_id):
        return self.get(f"tasks/{task_id}")["status"] in ("complete", "terminated")

    def finish(self, task_id, expected="success"):
        """Return the task's messages."""
        wait_until(lambda: self.has_ended(task_id), "the task to end")
        result = self.get(f"tasks/{task_id}")["result"]
        assert "Traceback" not in (self.lab.directory / "service.log").read_text()
        assert result["status"] == expected, json.dumps(result, indent=2)
        return "\n".join(message["message"] for message in result["details"]["messageList"])

    def run(self, *actions, **options):
        for action in actions:
            began = time.monotonic()
            self.finish(self.post(action, **options))
            print(f"{action} took {time.monotonic() - began:.0f} s")

    def drydock(self, *arguments):
        login = {"DD_URL": self.lab.url, "OS_TOKEN": self.lab.token}
        subprocess.run([sys.executable, "-m", "drydock", *arguments], env=os.environ | login, check=True)

    def add_image(self, name, path):
        self.drydock("image", "add", "--config-file", self.lab.directory / "drydock.conf", name, path)

    def reconfigure(self, sections):
        with (self.lab.directory / "drydock.conf").open("a") as conf:
            print(sections, file=conf)
        self.lab.service.stop()
        self.lab.start_service()

    def try_ssh(self, command, host="node1"):
        options = ["-F", self.lab.ssh_config, "-oBatchMode=yes", "-oConnectTimeout=60"]
        return subprocess.run(["ssh", *options, host, command], capture_output=True, text=True, timeout=300)

    def ssh(self, command, host="node1"):
        done = self.try_ssh(command, host)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout.strip()

    def console_shows(self, text, times=1):
        return self.guest.console.exists() and self.guest.console.read_text(errors="replace").count(text) >= times

    def print_logs(self):
        guests = [log for guest in self.lab.guests.values() for log in (guest.directory / "qemu.log", guest.console)]
        for log in (self.lab.directory / "service.log", *guests):
            if log.exists():
                print(f"--- {log}", *log.read_text(errors="replace").splitlines()[-30:], sep="\n")


def signatures(disk):
    return subprocess.check_output(["wipefs", "--no-act", "--noheadings", "--output=TYPE", disk], text=True).split()
