"""Designs with firmware baselines, and the simulated machines' side of them."""

import copy
import hashlib
from contextlib import contextmanager

from drydock.sim.components.updates import Updates
from drydock.sim.log import Happening
from tests.support.loopback import serving
from tests.support.site import eventually

ALLOWED = "[hardware]\nallow_firmware = true\n"
_EVERY_BYTE = bytes(range(256)) * 600
NIC_NAMES = {"dell": "NIC.Integrated.*", "hpe": "Intel Eth*", "lenovo": "Slot_15.1", "ami": "PCIeRetimer_0"}


class Shelf:
    """Firmware files on a web server."""

    def __init__(self):
        self.files = {}
        self.port = None

    def image(self, component, version, **more):
        """Return an entry of a design's `firmware`."""
        path, content = f"/{component}-{len(self.files)}.bin", f"{component} {version}\n".encode() + _EVERY_BYTE
        self.files[path] = content
        url = f"http://127.0.0.1:{self.port}{path}"
        return {"version": version, "url": url, "sha256": hashlib.sha256(content).hexdigest()} | more

    def __call__(self, exchange):
        if (content := self.files.get(exchange.path.partition("?")[0])) is None:
            return exchange.reply(404)
        return exchange.wfile.write(b"HTTP/1.0 200 OK\r\nContent-Length: %d\r\n\r\n%s" % (len(content), content))


@contextmanager
def firmware_shelf():
    shelf = Shelf()
    with serving(shelf) as shelf.port:
        yield shelf


def design_firmware(site, baselines, **models):
    """Give each node that `baselines` names a HardwareProfile of its own, for its machine's model unless told."""

    def change(documents):
        first = next(one for one in documents if "HardwareProfile" in one["schema"])
        documents[:] = [one for one in documents if one["metadata"]["name"] not in {f"of-{name}" for name in baselines}]
        for name, firmware in baselines.items():
            profile, vendor = copy.deepcopy(first), site.machines[name].vendor
            profile["metadata"]["name"] = f"of-{name}"
            profile["data"] |= {"model": models.get(name, vendor.model or vendor.manufacturer), "firmware": firmware}
            documents.append(profile)
            next(one for one in documents if one["metadata"]["name"] == name)["data"]["hardware_profile"] = f"of-{name}"

    site.edit_design(change)


def whole_baseline(site, shelf):
    """Give every node a new NIC, BIOS and BMC, in the order that is least safe."""
    nic, bios, bmc = shelf.image("nic", "22.1"), shelf.image("bios", "B 2.0 (01/02/2026)"), shelf.image("bmc", "7.10")
    names = {name: NIC_NAMES.get(machine.vendor.name, "NIC*") for name, machine in site.machines.items()}
    design_firmware(site, {name: {key: nic, "bios": bios, "BMC": bmc} for name, key in names.items()})
    return ["bmc 7.10", "bios B 2.0 (01/02/2026)", "nic 22.1"]


def updates_of(site, name):
    return site.machines[name].components[Updates]


def logged(site, name, what):
    return [entry.detail for entry in site.machines[name].log if entry.what is what]


def received(site, name):
    return logged(site, name, Happening.FIRMWARE_RECEIVED)


def flashed(site, name):
    """What the machine has put in force. No flash may have been broken off."""
    assert logged(site, name, Happening.FLASH_BROKEN) == [], name
    return logged(site, name, Happening.FIRMWARE_APPLIED)


def await_receipt(site, *names):
    eventually(lambda: all(received(site, name) for name in names), "the images to arrive")
