"""Designs with BIOS settings, and the simulated machines' side of them."""

from drydock.sim.components.bios import Bios
from drydock.sim.vendors.catalogue import VENDORS

EVERY_VENDOR = {f"n{number}": name for number, name in enumerate(VENDORS, 1)}


def design_hardware(site, **keys):
    """Set keys in every HardwareProfile of the site's design."""

    def change(documents):
        for document in documents:
            if "HardwareProfile" in document["schema"]:
                document["data"] |= keys

    site.edit_design(change)


def bios_of(site, name):
    return site.machines[name].components[Bios]


def efforts(site):
    """The boots of each machine, and the writes to its settings."""
    return {name: (machine.boots, bios_of(site, name).writes) for name, machine in site.machines.items()}


def applied(site, name):
    """All that the machine's firmware has ever changed, as NAME=VALUE."""
    return [entry.detail for entry in site.machines[name].log if entry.what == "setting applied"]


def adopt_running(site, *names):
    for name in names or site.machines:
        site.machines[name].load_foreign_system()
    site.succeed("prepare_nodes", *names, adopt=True)


def failure_of(task, name):
    messages = task["result"]["details"]["messageList"]
    return " ".join(one["message"] for one in messages if one["error"] and one["message"].startswith(f"{name}:"))
