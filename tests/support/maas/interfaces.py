"""The calls that set up a machine's network interfaces."""

from tests.support.maas.machine import machine_in
from tests.support.maas.protocol import RefusalError, chosen, found, require, route
from tests.support.maas.region import covers, is_within

_OPEN = ("New", "Ready", "Allocated", "Broken", "Failed testing")
_BOND_MODES = ("balance-rr", "active-backup", "balance-xor", "broadcast", "802.3ad", "balance-tlb", "balance-alb")
_HASHES = ("layer2", "layer2+3", "layer3+4", "encap2+3", "encap3+4")


@route("POST", "machines/{}/", "restore_networking_configuration")
def restore(region, params, key):
    machine = machine_in(region, key, "Ready", "Failed testing")
    machine.restore_networking()
    return machine.view()


def _move(region, interface, vlan):
    left = interface["vlan"]
    if vlan is not left:
        interface.update(vlan=vlan, links=[])
        region.drop_if_empty(left)
    return interface


def _mtu(params):
    return {"mtu": int(params["mtu"])} if "mtu" in params else {}


def _bond_of(machine, interface):
    bonds = (one for one in machine.interfaces.values() if one["type"] == "bond")
    return next((bond for bond in bonds if interface["name"] in bond["parents"]), None)


@route("PUT", "nodes/{}/interfaces/{}/")
def update(region, params, key, interface_id):
    interface = found(machine_in(region, key, *_OPEN).interfaces, interface_id, "Interface")
    vlan = chosen(region.vlans, params["vlan"], "vlan") if "vlan" in params else interface["vlan"]
    interface["params"].update(_mtu(params))
    return _move(region, interface, vlan)


@route("POST", "nodes/{}/interfaces/{}/", "disconnect")
def disconnect(region, params, key, interface_id):
    return _move(region, found(machine_in(region, key, *_OPEN).interfaces, interface_id, "Interface"), None)


@route("POST", "nodes/{}/interfaces/", "create_bond")
def create_bond(region, params, key):
    machine = machine_in(region, key, *_OPEN)
    parents = [chosen(machine.interfaces, parent, "parents") for parent in params.all("parents")]
    options = {
        name: int(text) if text.isdecimal() else text for name, text in params.items() if name.startswith("bond_")
    }
    require(options.get("bond_mode", "balance-rr") in _BOND_MODES, "bond_mode")
    require(options.get("bond_xmit_hash_policy", "layer2") in _HASHES, "bond_xmit_hash_policy")
    require(not any(_bond_of(machine, parent) for parent in parents), "parents", "Interfaces already in-use.")
    require(
        all(one["vlan"] is parents[0]["vlan"] for one in parents),
        "parents",
        "All parents must belong to the same VLAN.",
    )
    vlan = chosen(region.vlans, params["vlan"], "vlan") if "vlan" in params else parents[0]["vlan"]
    for parent in parents:
        parent["links"] = []
    names = [parent["name"] for parent in parents]
    return machine.add_interface(
        params["name"], "bond", parents[0]["mac_address"], vlan, names, **options, **_mtu(params)
    )


@route("POST", "nodes/{}/interfaces/", "create_vlan")
def create_vlan(region, params, key):
    machine = machine_in(region, key, *_OPEN)
    parent, vlan = chosen(machine.interfaces, params["parent"], "parent"), chosen(region.vlans, params["vlan"], "vlan")
    tagged = region.fabrics[parent["vlan"]["fabric_id"]]["vlans"][1:]
    require(
        vlan in tagged, "vlan", "A VLAN interface can only belong to a tagged VLAN on the same fabric as its parent."
    )
    takes_a_name = not region.version.startswith(("2.", "3.0."))
    name = (takes_a_name and params.get("name")) or f"{parent['name']}.{vlan['vid']}"
    require(all(one["name"] != name for one in machine.interfaces.values()), "name", f"It already has '{name}'.")
    return machine.add_interface(name, "vlan", parent["mac_address"], vlan, [parent["name"]], **_mtu(params))


@route("POST", "nodes/{}/interfaces/", "create_bridge")
def create_bridge(region, params, key):
    machine = machine_in(region, key, *_OPEN)
    parent = chosen(machine.interfaces, params["parent"], "parent")
    children = [one["type"] for one in machine.interfaces.values() if parent["name"] in one["parents"]]
    require(parent["type"] != "bridge", "parent", "Its parent is a bridge.")
    require(not {"bond", "bridge"} & set(children), "parent", "Its parent is already in a bond or a bridge.")
    vlan = chosen(region.vlans, params["vlan"], "vlan") if "vlan" in params else parent["vlan"]
    options = {"bridge_stp": params.flag("bridge_stp"), "bridge_fd": int(params.get("bridge_fd", 15)), **_mtu(params)}
    parent["links"] = []
    return machine.add_interface(params["name"], "bridge", parent["mac_address"], vlan, [parent["name"]], **options)


@route("POST", "nodes/{}/interfaces/{}/", "link_subnet")
def link_subnet(region, params, key, interface_id):
    machine = machine_in(region, key, *_OPEN)
    interface, mode = found(machine.interfaces, interface_id, "Interface"), params["mode"].lower()
    require(mode in ("auto", "dhcp", "static", "link_up"), "mode")
    require(not _bond_of(machine, interface), "bond", "Cannot link interface when interface is in a bond.")
    link = {"mode": mode}
    if "subnet" in params or mode == "static":
        on_vlan = {key: subnet for key, subnet in region.subnets.items() if subnet["vlan"] is interface["vlan"]}
        link["subnet"] = chosen(on_vlan, params.get("subnet"), "subnet")
    if params.flag("default_gateway"):
        require(mode in ("static", "auto") and link["subnet"]["gateway_ip"], "default_gateway")
    kept = [] if params.flag("force") else [one for one in interface["links"] if one["mode"] != "link_up"]
    require(mode != "link_up" or not kept, "mode", "Cannot configure interface to link up while other links exist.")
    if mode == "static":
        link["ip_address"] = _free_address(region, params["ip_address"], link["subnet"])
    interface["links"] = [*kept, link]
    if params.flag("default_gateway"):
        machine.gateway_link = link
    return interface


def _free_address(region, address, subnet):
    require(is_within(address, subnet), "ip_address", "IP address is not in the given subnet.")
    dynamic = [span for span in region.ranges.values() if span["type"] == "dynamic" and span["subnet"] is subnet]
    require(not any(covers(span, address, address) for span in dynamic), "ip_address", "It is inside a dynamic range.")
    if any(link.get("ip_address") == address for interface in region.interfaces() for link in interface["links"]):
        raise RefusalError(404, "IP address is already in use.")
    return address
