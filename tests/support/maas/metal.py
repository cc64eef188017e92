"""What MAAS does to a machine of the simulated rack: enlisting, installing, erasing, and the first boot."""

import base64
import email
import gzip
import io
import json
import re
import tarfile
from contextlib import suppress

import requests
import yaml

from drydock.objects.machines import PowerState
from drydock.sim.faults import Fault
from tests.support.maas.machine import Machine

_BUSY = ("Commissioning", "Deploying", "Disk erasing", "Releasing")


class Metal:
    """The simulated machine's counters and faults mean what they do under netboot."""

    own_user_data = _hook = None

    def __init__(self, maas, simulated, bmc_address, boot_subnet, service_url):
        self.maas, self.simulated, self.bmc_address, self.boot_subnet = maas, simulated, bmc_address, boot_subnet
        self.files, self.commands, self.packages = {}, [], []
        """What the installed system was given. A file is its mode and its content."""
        self._api = f"{service_url}/api/v1.0"
        self._machine, self._working_on, self._has_reports = None, None, False
        self._switch_on, simulated.power_on = simulated.power_on, self._on_power_button

    @property
    def machine(self):
        return self._machine and self.maas.region.machines.get(self._machine.system_id)

    def enlist(self):
        self._machine = Machine(self.maas.region, self.simulated.hardware, self.bmc_address, self.boot_subnet)
        self._machine.read_power = lambda: self.simulated.power.value
        return self._machine

    def _on_power_button(self):
        simulated = self.simulated
        from_network = simulated.hostname is None or simulated.boot_override["BootSourceOverrideTarget"] == "Pxe"
        was_off = simulated.power is PowerState.OFF
        self._switch_on()
        with self.maas.lock:
            has_dhcp = self.boot_subnet and self.boot_subnet["vlan"]["dhcp_on"]
            if was_off and from_network and has_dhcp and not self.machine and Fault.NEVER_BOOTS not in simulated.faults:
                self.enlist().become("Commissioning", is_on=True, is_enlisting=True)
                self._working_on = "Commissioning"

    def advance(self):
        """Begin or finish what the machine's status calls for. Calls to the service are made without the lock."""
        if self._has_reports:
            self._report()
        if self._working_on == "Deploying" and self.maas.has_installer_hook:
            self._run_hook()
        with self.maas.lock:
            machine = self.machine
            status = machine.status if machine and machine.status in _BUSY else None
            if status != self._working_on:
                self._begin(machine, status)
            elif status and status not in self.maas.held:
                self._working_on = None
                self._finish(machine, status)

    def _begin(self, machine, status):
        simulated, self._working_on = self.simulated, status
        if status != "Releasing":
            self._power(machine, on=False)
        if status in ("Commissioning", "Deploying", "Disk erasing"):
            self._power(machine, on=True)
        if status in ("Deploying", "Disk erasing"):
            self.files, self.commands, self.packages = {}, [], []
            simulated.installs += status == "Deploying"
            simulated.mark(frozenset(simulated.disks), blank=False)

    def _finish(self, machine, status):
        simulated = self.simulated
        failure = self.maas.next_failure(machine, status)
        if status == "Deploying" and Fault.INSTALL_FAILS in simulated.faults:
            failure = "Failed deployment"
        if failure:
            stage = {"Failed deployment": "installation", "Failed testing": "testing"}.get(failure, "commissioning")
            machine.results[stage] = {"/tmp/install.log" if stage == "installation" else "script": b"it went wrong"}
            self._power(machine, on=False)
            machine.become(failure, "simulated fault")
        elif status == "Deploying":
            machine.results["installation"] = {"/tmp/install.log": b"curtin: Installation finished."}
            simulated.load_foreign_system(machine.hostname)
            self._run_cloud_init(machine.user_data)
            machine.become("Deployed")
        elif status == "Disk erasing":
            simulated.erases += 1
            simulated.mark(frozenset(simulated.disks), blank=True)
            machine.become("Releasing")
        else:
            self._power(machine, on=False)
            if status == "Releasing":
                machine.released()
            else:
                machine.passed(list(simulated.disks.values()))

    def _power(self, machine, on):
        if machine:
            machine.is_on = on
        if not on:
            self.simulated.power_off()
        elif self.simulated.power is PowerState.OFF:
            self.simulated.power, self.simulated.running = PowerState.ON, "ramdisk"
            self.simulated.power_changes += 1
            self.simulated.boots += 1

    def _run_hook(self):
        """Airship's hook looks for the key in a tag, and unpacks the two archives that it opens."""
        with self.maas.lock:
            hostname, tags = (self.machine.hostname, list(self.machine.tags)) if self.machine else ("", [])
        for key in (tag.partition("__baid__")[2] for tag in tags if tag.startswith(f"{hostname}__baid")):
            for kind in ("units", "files"):
                with suppress(requests.RequestException):
                    reply = _call("GET", f"{self._api}/bootactions/nodes/{hostname}/{kind}", key)
                    reply.raise_for_status()
                    with tarfile.open(fileobj=io.BytesIO(reply.content)) as archive:
                        self.files |= {one.name: (one.mode, archive.extractfile(one).read()) for one in archive}

    def _run_cloud_init(self, user_data):
        if user_data.startswith("Content-Type: multipart"):
            parts = email.message_from_string(user_data).get_payload()
            texts = {part.get_filename(): part.get_payload(decode=True).decode() for part in parts}
            self.own_user_data, user_data = texts.get("user-data"), texts.get("drydock-settings", "")
            self._hook = json.loads(re.search(r'^\{"url".*', texts["drydock-report"], re.MULTILINE)[0])
        config = yaml.safe_load(user_data) if user_data.startswith("#cloud-config\n") else {}
        for file in config.get("write_files", ()):
            assert file["encoding"] == "gz+b64"
            self.files[file["path"]] = (int(file["permissions"], 8), gzip.decompress(base64.b64decode(file["content"])))
        self.packages, self.commands, self._has_reports = config.get("packages", []), config.get("runcmd", []), True

    def _report(self):
        """No script is run. One that holds a key and a report URL of the service under test is taken to use them."""
        status = "Failure" if Fault.BOOT_ACTION_FAILS in self.simulated.faults else "Success"
        with suppress(requests.RequestException):
            if hook := self._hook:
                result = "Failure" if Fault.CLOUD_INIT_FAILS in self.simulated.faults else "Success"
                _call("POST", hook["url"], hook["headers"]["X-Bootaction-Key"], json={"status": result})
            for text in (content.decode(errors="replace") for _, content in self.files.values()):
                if key := re.search(r"\b[0-9a-f]{64}\b", text):
                    for url in re.findall(rf"{re.escape(self._api)}/bootactions/[0-9A-Z]{{26}}", text):
                        _call("POST", url, key[0], json={"status": status})
            self._has_reports = False


def _call(method, url, key, **arguments):
    with requests.Session() as http:
        http.trust_env = False
        return http.request(method, url, headers={"X-Bootaction-Key": key}, timeout=30, **arguments)
