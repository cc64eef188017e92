"""The calls that find, name, commission, deploy, release and delete machines."""

import base64
import re

from tests.support.maas.machine import machine_in
from tests.support.maas.protocol import RefusalError, require, route
from tests.support.maas.region import USER

_RELEASABLE = (
    "Allocated",
    "Deploying",
    "Deployed",
    "Failed deployment",
    "Releasing failed",
    "Failed disk erasing",
    "Broken",
)
_POWER_FIELDS = {
    "ipmi": (),
    "redfish": ("power_address", "power_user", "power_pass"),
    "virsh": ("power_address", "power_id"),
    "manual": (),
}
_AFTER_ABORT = {
    "Commissioning": "New",
    "Testing": "New",
    "Deploying": "Allocated",
    "Disk erasing": "Failed disk erasing",
}


@route("GET", "machines/")
def list_machines(region, params):
    values = {
        "id": lambda machine: {machine.system_id},
        "hostname": lambda machine: {machine.hostname},
        "mac_address": lambda machine: {interface["mac_address"] for interface in machine.interfaces.values()},
    }
    for name in params:
        require(name in values, name, "No such constraint.")
    for mac in params.all("mac_address"):
        require(re.fullmatch(r"([0-9a-fA-F]{2}[:-]?){6}", mac), "mac_address", f"'{mac}' is not a valid MAC address.")
    return [
        machine.view()
        for machine in region.machines.values()
        if all(values[name](machine) & set(params.all(name)) for name in params)
    ]


@route("GET", "machines/", "power_parameters")
def power_parameters(region, params):
    return {key: machine.power for key, machine in region.machines.items() if key in (params.all("id") or [key])}


@route("GET", "machines/{}/")
def read(region, params, key):
    return machine_in(region, key).view()


@route("GET", "machines/{}/", "query_power_state")
def query_power_state(region, params, key):
    return {"state": machine_in(region, key).read_power()}


@route("PUT", "machines/{}/")
def update(region, params, key):
    machine = machine_in(region, key)
    hostname, _, domain = params.get("hostname", machine.hostname).partition(".")
    domain, kind = domain or params.get("domain", machine.domain), params.get("power_type", machine.power_type)
    require("_" not in hostname, "hostname", f"Host label cannot contain underscore: '{hostname}'.")
    is_free = all(other.hostname != hostname or other is machine for other in region.machines.values())
    require(is_free, "hostname", "Node with this Hostname already exists.")
    is_known = "domain" not in params or any(one["name"] == domain for one in region.domains.values())
    require(is_known, "domain", f"Unable to find domain {domain}")
    require(kind in _POWER_FIELDS, "power_type")
    power = dict(machine.power) if kind == machine.power_type else {}
    power |= {name[17:]: value for name, value in params.items() if name.startswith("power_parameters_")}
    require(all(power.get(field) for field in _POWER_FIELDS[kind]), "power_parameters", "This field is required.")
    vars(machine).update(hostname=hostname, domain=domain, power_type=kind, power=power)
    return machine.view()


def _unlocked(region, key):
    if (machine := machine_in(region, key)).locked:
        raise RefusalError(403)
    return machine


@route("DELETE", "machines/{}/")
def delete(region, params, key):
    del region.machines[_unlocked(region, key).system_id]


@route("POST", "machines/{}/", "commission")
def commission(region, params, key):
    machine = machine_in(region, key)
    is_allowed = machine.status in ("New", "Ready", "Broken", "Failed commissioning")
    require(is_allowed, "__all__", "Commission is not available because of the current state of the node.")
    options = {name: params.flag(name) for name in ("enable_ssh", "skip_bmc_config")}
    machine.script_statuses = dict.fromkeys(machine.script_statuses, "Pending")
    machine.become("Commissioning", owner=USER, options=options)
    return machine.view()


@route("POST", "machines/", "allocate")
def allocate(region, params):
    for name in params:
        require(name == "system_id", name, "No such constraint.")
    for key, machine in region.machines.items():
        if machine.status == "Ready" and key == params.get("system_id", key):
            machine.become("Allocated", owner=USER)
            return machine.view()
    raise RefusalError(409, f"No machine with system ID {params.get('system_id')} available.")


@route("POST", "machines/{}/", "set_owner_data")
@route("POST", "machines/{}/", "set_workload_annotations")
def annotate(region, params, key):
    machine = machine_in(region, key)
    if machine.owner is None:
        raise RefusalError(409, "Cannot set workload annotation: it hasn't been acquired.")
    if not all(re.fullmatch(r"[\w.-]+", name) for name in params):
        raise RefusalError(500, "Invalid character in key name")
    machine.annotations = {name: value for name, value in (machine.annotations | params).items() if value}
    return machine.view()


@route("POST", "machines/{}/", "deploy")
def deploy(region, params, key):
    machine = machine_in(region, key, "Ready", "Allocated")
    series, kernel = params.get("distro_series", "focal"), params.get("hwe_kernel", "")
    names = [series.removeprefix("custom/")] if "/" in series else [f"ubuntu/{series}"]
    kernels = [image["architecture"].partition("/")[2] for image in region.images if image["name"] in names]
    require(kernels, "distro_series", f"'{series}' is not a valid distro_series.")
    kernels = ["ga-22.04"] if series.startswith("custom/") else kernels
    # Any other kind of name is ignored.
    kernel = kernel if re.match("ga|hwe", kernel) else kernels[0]
    require(kernel in kernels, "hwe_kernel", f"{kernel} is not available for {series}.")
    require("/" in machine.mounts(), "storage", "Mount the root '/' filesystem to be able to deploy this node.")
    links = [link for interface in machine.interfaces.values() for link in interface["links"]]
    require(any(link["mode"] != "link_up" for link in links), "network", "Node must be configured to use a network")
    user_data = params.get("user_data", "")
    user_data = user_data if user_data.startswith("#") else base64.b64decode(user_data).decode()
    machine.become("Deploying", owner=USER, series=series.rpartition("/")[2], kernel=kernel, user_data=user_data)
    return machine.view()


@route("POST", "machines/{}/", "release")
def release(region, params, key):
    machine = _unlocked(region, key)
    if machine.status not in ("Ready", "Releasing"):
        machine_in(region, key, *_RELEASABLE)
        machine.options = {name: params.flag(name) for name in ("erase", "quick_erase")}
        if machine.options["erase"]:
            machine.become("Disk erasing")
        elif machine.is_on:
            machine.become("Releasing", series="", kernel=None)
        else:
            machine.released()
    return machine.view()


@route("POST", "machines/{}/", "abort")
def abort(region, params, key):
    machine = machine_in(region, key, *_AFTER_ABORT)
    before = machine.view()
    machine.script_statuses |= {stage: "Aborted" for stage, now in machine.script_statuses.items() if now == "Pending"}
    machine.become(_AFTER_ABORT[machine.status], is_on=False)
    return before


@route("GET", "machines/{}/", "details")
def details(region, params, key):
    body = b""
    for name, xml in machine_in(region, key).details.items():
        value = b"" if xml is None else len(xml).to_bytes(4, "little") + b"\0" + xml
        body += (b"\x0a" if xml is None else b"\x05") + name.encode() + b"\0" + value
    return (len(body) + 5).to_bytes(4, "little") + body + b"\0"


@route("GET", "nodes/{}/results/current-{}/")
def results(region, params, key, stage):
    scripts = machine_in(region, key).results.get(stage)
    if scripts is None:
        raise RefusalError(400, f'Unknown id "current-{stage}"')
    return {
        "results": [
            {"name": name} | ({"output": base64.b64encode(output).decode()} if "include_output" in params else {})
            for name, output in scripts.items()
            if name in (params.words("filters") or [name])
        ]
    }
