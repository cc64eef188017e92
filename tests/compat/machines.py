"""Machines that run the release's agent.

The simulated rack supplies only their BMCs and power. What they hold is plain JSON, so that a machine can be stopped
in the middle of its work when the release is recorded, and carry on from there in a test.
"""

import hashlib
import threading
from contextlib import contextmanager, suppress

import requests

from drydock.objects.machines import Inventory, PowerState
from drydock.sim.faults import Fault
from tests.compat.release.link import DismissedError, Link
from tests.compat.release.session import OrderError, run_session


def blank_state(simulated):
    return {
        "inventory": simulated.hardware.model_dump(mode="json"),
        "running": "nothing",
        "agent_token": None,
        "system": None,
        # Each boot has its own token, so work that is taken up again counts once and work that is repeated twice.
        "installed_by": [],
        "erased_by": [],
    }


class OldMachine:
    def __init__(self, simulated, state, service_url):
        self.state = state
        self.orders = []
        self.install_fails = False
        self.stalls_at = None
        """One of firmware, install, erase, first_boot and boot_actions. It stays there until the power is cut."""
        self.has_stalled = False
        self._simulated = simulated
        self._url = service_url
        self._power_cut = threading.Event()
        self._threads = []
        simulated.hardware = Inventory.model_validate(state["inventory"])
        simulated.faults.add(Fault.NEVER_BOOTS)
        if state["running"] != "nothing":
            simulated.power_on()
        self._seen = self._power()

    def resume(self):
        if self.state["running"] != "nothing":
            self._power_cut = threading.Event()
            self._threads.append(threading.Thread(target=self._run, args=(self._power_cut,), daemon=True))
            self._threads[-1].start()

    def follow_power(self):
        if (power := self._power()) != self._seen:
            self._seen = power
            self.halt()
            self.state |= {"running": "firmware" if power[0] is PowerState.ON else "nothing", "agent_token": None}
            self.resume()

    def halt(self):
        self._power_cut.set()
        while self._threads:
            self._threads.pop().join()

    def inventory(self):
        return self.state["inventory"]

    def install(self, order, link):
        self._write(order, link, "installed_by", blank=False)
        link.report("progress", "writing the image")
        self._stall("install", link)
        with link.download(order["image"]["path"]) as image:
            if hashlib.sha256(image.read()).hexdigest() != order["image"]["sha256"]:
                raise OrderError("the image is not the one that the order describes")
        if self.install_fails:
            raise OrderError("input/output error while writing the image", "The log of a failed install.")
        self.state["system"] = {"hostname": order["hostname"], "token": link.token, "signals": order["signals"]}
        return "The log of an install."

    def erase(self, order, link):
        self._write(order, link, "erased_by", blank=True)
        self._stall("erase", link)
        return "The log of an erasure."

    def _power(self):
        return self._simulated.power, self._simulated.boots

    def _run(self, power_cut):
        state = self.state
        link = Link(self._url, state["agent_token"], power_cut)
        with suppress(DismissedError):
            if state["running"] == "firmware":
                self._stall("firmware", link)
                state["running"] = "ramdisk" if self._is_offered_the_ramdisk() else "system"
            if state["running"] == "ramdisk":
                state["agent_token"] = link.token
                run_session(self, link)
            elif state["system"]:
                self._report_first_boot(state["system"], power_cut)

    def _is_offered_the_ramdisk(self):
        inventory = self.state["inventory"]
        query = {"mac": inventory["boot_mac"], "uuid": inventory["uuid"], "serial": inventory["serial"]}
        script = _call("GET", f"{self._url}/boot/ipxe", params=query).text
        return any(line.startswith("kernel ") for line in script.splitlines())

    def _report_first_boot(self, system, power_cut):
        link = Link(self._url, system["token"], power_cut)
        if system["token"]:
            self._stall("first_boot", link)
            link.report("booted")
            system["token"] = None
        if signals := system["signals"]:
            self._stall("boot_actions", link)
            for action in signals["actions"]:
                key = {"X-Bootaction-Key": signals["key"]}
                _call("POST", signals["url"] + action["id"], headers=key, json={"status": "Success"})
            system["signals"] = None

    def _write(self, order, link, tally, blank):
        self.orders.append(order)
        disks = {disk["name"]: disk for disk in self.state["inventory"]["disks"]}
        for wanted in order["disks"]:
            if any(disks[wanted["name"]][key] != wanted[key] for key in ("size", "serial", "wwn")):
                raise OrderError(f"disk {wanted['name']} is not the one that the order describes")
            disks[wanted["name"]]["blank"] = blank
        self.state["system"] = None
        if link.token not in self.state[tally]:
            self.state[tally].append(link.token)

    def _stall(self, point, link):
        if self.stalls_at == point:
            self.has_stalled = True
            link.pause(None)


@contextmanager
def running(machines):
    """Let each machine carry on from its state, and boot or stop as its BMC switches the power."""
    done = threading.Event()

    def watch():
        while not done.wait(0.01):
            for machine in machines.values():
                machine.follow_power()

    for machine in machines.values():
        machine.resume()
    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    try:
        yield
    finally:
        done.set()
        watcher.join()
        for machine in machines.values():
            machine.halt()


def _call(method, url, **arguments):
    with requests.Session() as http:
        http.trust_env = False
        response = http.request(method, url, timeout=60, **arguments)
    response.raise_for_status()
    return response
