"""The site-wide objects: fabrics, VLANs, subnets, ranges, routes, domains, repositories, keys and tags."""

import json
import re
from collections import Counter
from ipaddress import ip_address, ip_network

from tests.support.maas.protocol import RefusalError, chosen, found, require, route

USER = "drydock"
_ARCHES = {"amd64", "arm64", "armhf", "i386", "ppc64el", "s390x"}
_REPOSITORY_LISTS = ("distributions", "components", "arches", "disabled_pockets", "disabled_components")


class Region:
    """As MAAS is after its installation. Objects are the dictionaries that the API shows."""

    def __init__(self):
        self.next_ids = Counter()
        self.version, self.is_importing, self.is_admin = "3.4.10", False, True
        self.images = [
            {"name": name, "architecture": "amd64/generic"} for name in ("pxelinux/pxe", "grub-efi-signed/uefi")
        ]
        self.fabrics, self.vlans, self.subnets, self.ranges, self.routes = {}, {}, {}, {}, {}
        self.domains, self.repositories, self.keys, self.tags, self.racks, self.machines = {}, {}, {}, {}, {}, {}
        self.settings = {"ntp_servers": "ntp.ubuntu.com", "ntp_external_only": False}
        self.settings |= {"http_proxy": None, "enable_http_proxy": True, "use_peer_proxy": False}
        self.other_addresses = []
        """Those that are reserved or observed, and on no interface."""
        self.next_ids.update(fabric=-1, domain=-1)
        self.add_fabric()
        self.add(self.domains, "domain", name="maas", authoritative=True)
        for name in ("main_archive", "ports_archive"):
            self.add(
                self.repositories, "repository", name=name, url="", key="", **{key: [] for key in _REPOSITORY_LISTS}
            )

    def new_id(self, kind):
        self.next_ids[kind] += 1
        return self.next_ids[kind]

    def add(self, table, kind, /, **fields):
        made = {"id": self.new_id(kind), **fields}
        table[made["id"]] = made
        return made

    def add_fabric(self, name=None):
        fabric = self.add(self.fabrics, "fabric", vlans=[])
        fabric["name"] = name or f"fabric-{fabric['id']}"
        self.add_vlan(fabric, 0, "untagged")
        return fabric

    def add_vlan(self, fabric, vid, name, mtu=1500):
        dhcp = {"dhcp_on": False, "primary_rack": None, "secondary_rack": None, "relay_vlan": None}
        fabric["vlans"].append(
            self.add(self.vlans, "vlan", vid=vid, name=name, mtu=mtu, fabric_id=fabric["id"], **dhcp)
        )
        return fabric["vlans"][-1]

    def add_subnet(self, cidr, vlan):
        return self.add(self.subnets, "subnet", name=cidr, cidr=cidr, vlan=vlan, gateway_ip=None, dns_servers=[])

    def add_rack(self, hostname, subnet=None, address=None, system_id=None):
        number = self.new_id("rack")
        links = [{"mode": "static", "ip_address": address, "subnet": subnet}] if subnet else []
        nic = {"id": self.new_id("interface"), "name": "eth0", "type": "physical", "links": links}
        nic |= {"mac_address": f"52:54:00:00:00:{255 - number:02x}", "vlan": subnet and subnet["vlan"]}
        services = [{"name": name, "status": "running"} for name in ("rackd", "http", "tftp", "dhcpd")]
        rack = {"system_id": system_id or f"rack{number:02}", "hostname": hostname, "fqdn": f"{hostname}.maas"}
        self.racks[rack["system_id"]] = rack | {"interface_set": [nic], "service_set": services}
        return self.racks[rack["system_id"]]

    def add_image(self, name, kernel="generic"):
        if (image := {"name": name, "architecture": f"amd64/{kernel}"}) not in self.images:
            self.images.append(image)

    def interfaces(self):
        yield from (interface for rack in self.racks.values() for interface in rack["interface_set"])
        yield from (interface for machine in self.machines.values() for interface in machine.interfaces.values())

    def drop_if_empty(self, vlan):
        """Called when an interface has left `vlan`."""
        users = [*self.subnets.values(), *self.interfaces()]
        if vlan and not any(user["vlan"] and user["vlan"]["fabric_id"] == vlan["fabric_id"] for user in users):
            for gone in self.fabrics.pop(vlan["fabric_id"])["vlans"]:
                del self.vlans[gone["id"]]


def _lists(path, table):
    route("GET", path)(lambda region, params: list(getattr(region, table).values()))


for _path, _table in {
    "fabrics/": "fabrics",
    "subnets/": "subnets",
    "ipranges/": "ranges",
    "static-routes/": "routes",
    "domains/": "domains",
    "package-repositories/": "repositories",
    "account/prefs/sshkeys/": "keys",
    "tags/": "tags",
    "rackcontrollers/": "racks",
}.items():
    _lists(_path, _table)
route("GET", "version/")(lambda region, params: {"version": region.version})
route("GET", "users/", "whoami")(lambda region, params: {"username": USER, "is_superuser": region.is_admin})
route("GET", "boot-resources/")(lambda region, params: region.images)
route("GET", "boot-resources/", "is_importing")(lambda region, params: region.is_importing)
route("GET", "rackcontrollers/", "power_parameters")(lambda region, params: {key: {} for key in region.racks})
route("GET", "fabrics/{}/")(lambda region, params, key: found(region.fabrics, key, "Fabric"))
route("GET", "tags/{}/")(lambda region, params, name: found(region.tags, name, "Tag"))


def _unique(table, name, kind, own=None):
    is_free = all(other["name"] != name or other is own for other in table.values())
    require(is_free, "name", f"{kind} with this Name already exists.")


def _fabric_name(region, name, own=None):
    require(re.fullmatch(r"[\w-]+", name) and not re.fullmatch(r"fabric-\d+", name), "name", "Invalid fabric name.")
    _unique(region.fabrics, name, "Fabric", own)
    return name


@route("POST", "fabrics/")
def create_fabric(region, params):
    return region.add_fabric(_fabric_name(region, params["name"]))


@route("PUT", "fabrics/{}/")
def rename_fabric(region, params, key):
    fabric = found(region.fabrics, key, "Fabric")
    fabric["name"] = _fabric_name(region, params["name"], fabric)
    return fabric


def _vid(fabric, text, own=None):
    require(0 <= int(text) <= 4094, "vid", "VID must be between 0 and 4094.")
    is_free = all(vlan["vid"] != int(text) or vlan is own for vlan in fabric["vlans"])
    require(is_free, "__all__", "A VLAN with the specified VID already exists in the destination fabric.")
    return int(text)


def _check_vlan_name(params):
    require(re.fullmatch(r"[ \w-]*", params.get("name", "")), "name")


@route("POST", "fabrics/{}/vlans/")
def create_vlan(region, params, key):
    _check_vlan_name(params)
    fabric = found(region.fabrics, key, "Fabric")
    return region.add_vlan(fabric, _vid(fabric, params["vid"]), params.get("name"), int(params.get("mtu", 1500)))


@route("PUT", "fabrics/{}/vlans/{}/")
def update_vlan(region, params, key, vid):
    _check_vlan_name(params)
    fabric = found(region.fabrics, key, "Fabric")
    vlan = found({vlan["vid"]: vlan for vlan in fabric["vlans"]}, vid, "VLAN")
    new = vlan | {"dhcp_on": params.flag("dhcp_on", vlan["dhcp_on"]), "mtu": int(params.get("mtu", vlan["mtu"]))}
    new["vid"] = _vid(fabric, params.get("vid", vid), vlan)
    if vlan is not fabric["vlans"][0]:
        new["name"] = params.get("name", vlan["name"])
    for field in {"primary_rack", "secondary_rack"} & params.keys():
        interfaces = region.racks.get(params[field], {}).get("interface_set", [])
        require(not params[field] or any(one["vlan"] is vlan for one in interfaces), field, "Select a valid choice.")
        new[field] = params[field] or None
    if "relay_vlan" in params:
        new["relay_vlan"] = chosen(region.vlans, params["relay_vlan"], "relay_vlan") if params["relay_vlan"] else None
    require(
        not new["primary_rack"] or new["primary_rack"] != new["secondary_rack"], "__all__", "The racks must differ."
    )
    if new["dhcp_on"]:
        has_range = any(span["type"] == "dynamic" and span["subnet"]["vlan"] is vlan for span in region.ranges.values())
        require(has_range, "dhcp_on", "dhcp can only be turned on when a dynamic IP range is defined.")
        require(new["primary_rack"], "__all__", "dhcp can only be turned on when a primary rack controller is set.")
    vlan.update(new)
    return vlan


def is_within(address, subnet):
    return ip_address(address) in ip_network(subnet["cidr"])


def _subnet_fields(region, params, cidr):
    fields = {key: params[key] for key in ("name", "gateway_ip") if key in params}
    require(re.fullmatch(r"[.: \w/-]*", params.get("name", "")), "name")
    if gateway := fields.get("gateway_ip"):
        is_link_local = ":" in cidr and is_within(gateway, {"cidr": "fe80::/10"})
        require(is_link_local or is_within(gateway, {"cidr": cidr}), "gateway_ip")
    if "dns_servers" in params:
        fields["dns_servers"] = params.words("dns_servers")
    if "vlan" in params:
        fields["vlan"] = chosen(region.vlans, params["vlan"], "vlan")
    return fields


@route("POST", "subnets/")
def create_subnet(region, params):
    require("/" in params["cidr"], "cidr", "Required format: <network>/<prefixlen>.")
    cidr = str(ip_network(params["cidr"], strict=False))
    require(
        all(one["cidr"] != cidr for one in region.subnets.values()), "cidr", "Subnet with this Cidr already exists."
    )
    fields = {"name": params["cidr"]} | _subnet_fields(region, params, cidr)
    subnet = region.add_subnet(cidr, region.fabrics[min(region.fabrics)]["vlans"][0])
    subnet.update(fields)
    return subnet


@route("PUT", "subnets/{}/")
def update_subnet(region, params, key):
    subnet = found(region.subnets, key, "Subnet")
    subnet.update(_subnet_fields(region, params, subnet["cidr"]))
    return subnet


@route("GET", "subnets/{}/", "ip_addresses")
def addresses_in_use(region, params, key):
    subnet = found(region.subnets, key, "Subnet")
    hosts = [(key, rack["hostname"], rack["interface_set"]) for key, rack in region.racks.items()]
    hosts += [(key, machine.hostname, machine.interfaces.values()) for key, machine in region.machines.items()]
    held = [
        {"ip": link["ip_address"], "alloc_type": 1, "node_summary": {"system_id": system_id, "hostname": hostname}}
        for system_id, hostname, interfaces in hosts
        for interface in interfaces
        for link in interface["links"]
        if link.get("ip_address")
    ]
    return [one for one in (*held, *region.other_addresses) if is_within(one["ip"], subnet)]


def covers(span, first, last):
    return ip_address(span["start_ip"]) <= ip_address(last) and ip_address(first) <= ip_address(span["end_ip"])


@route("POST", "ipranges/")
def create_range(region, params):
    subnet, start, end = chosen(region.subnets, params["subnet"], "subnet"), params["start_ip"], params["end_ip"]
    require(params["type"] in ("dynamic", "reserved"), "type")
    require(is_within(start, subnet) and is_within(end, subnet), "start_ip", "IP addresses must be within subnet.")
    clash = any(span["subnet"] is subnet and covers(span, start, end) for span in region.ranges.values())
    gateway = params["type"] == "dynamic" and subnet["gateway_ip"]
    require(not clash and not (gateway and covers(params, gateway, gateway)), "start_ip", "Requested range conflicts.")
    return region.add(region.ranges, "range", type=params["type"], subnet=subnet, start_ip=start, end_ip=end)


@route("POST", "static-routes/")
def create_route(region, params):
    ends = {field: chosen(region.subnets, params[field], field) for field in ("source", "destination")}
    ends["gateway_ip"] = params["gateway_ip"]
    require(is_within(ends["gateway_ip"], ends["source"]), "gateway_ip")
    require((":" in ends["source"]["cidr"]) == (":" in ends["destination"]["cidr"]), "__all__", "The versions differ.")
    require(not any(ends.items() <= one.items() for one in region.routes.values()), "__all__", "It already exists.")
    return region.add(region.routes, "route", metric=int(params["metric"]), **ends)


@route("PUT", "static-routes/{}/")
def update_route(region, params, key):
    found(region.routes, key, "StaticRoute")["metric"] = int(params["metric"])
    return region.routes[int(key)]


@route("DELETE", "static-routes/{}/")
def delete_route(region, params, key):
    del region.routes[found(region.routes, key, "StaticRoute")["id"]]


@route("POST", "domains/")
def create_domain(region, params):
    _unique(region.domains, params["name"], "Domain")
    return region.add(region.domains, "domain", name=params["name"], authoritative=params.flag("authoritative", True))


def _repository_fields(params, is_default):
    fields = {key: params[key] for key in ("name", "url", "key") if key in params}
    if blank := [key for key in ("distributions", "components", "arches") if params.get(key) == ""]:
        raise RefusalError(400, {key: ["Item 1 in the array did not validate."] for key in blank})
    fields |= {key: params.words(key) for key in _REPOSITORY_LISTS if key in params}
    require(set(fields.get("arches", ())) <= _ARCHES, "arches")
    require(set(fields.get("disabled_pockets", ())) <= {"updates", "security", "backports"}, "disabled_pockets")
    refused = "components" if is_default else "disabled_components"
    require(not fields.get(refused), refused)
    return fields


@route("POST", "package-repositories/")
def create_repository(region, params):
    _unique(region.repositories, params["name"], "Package repository")
    fields = {key: [] for key in _REPOSITORY_LISTS} | _repository_fields(params, is_default=False)
    return region.add(region.repositories, "repository", **fields)


@route("PUT", "package-repositories/{}/")
def update_repository(region, params, key):
    repository = found(region.repositories, key, "PackageRepository")
    repository.update(_repository_fields(params, is_default=repository["id"] <= 2))
    return repository


@route("DELETE", "package-repositories/{}/")
def delete_repository(region, params, key):
    if found(region.repositories, key, "PackageRepository")["id"] <= 2:
        raise RefusalError(400, "Cannot delete default Ubuntu archives.")
    del region.repositories[int(key)]


@route("POST", "account/prefs/sshkeys/")
def create_key(region, params):
    require(re.match(r"\S+ AAAA", params["key"]), "key", "Invalid SSH public key.")
    require(all(one["key"] != params["key"] for one in region.keys.values()), "__all__", "It has already been added.")
    return 201, region.add(region.keys, "key", key=params["key"])


@route("POST", "tags/")
def create_tag(region, params):
    name = params["name"]
    require(re.fullmatch(r"[A-Za-z0-9_-]{1,256}", name), "name")
    _unique(region.tags, name, "Tag")
    region.tags[name] = {"name": name, "kernel_opts": params.get("kernel_opts", "")}
    return region.tags[name]


@route("PUT", "tags/{}/")
def update_tag(region, params, name):
    found(region.tags, name, "Tag")["kernel_opts"] = params["kernel_opts"]
    return region.tags[name]


@route("DELETE", "tags/{}/")
def delete_tag(region, params, name):
    del region.tags[found(region.tags, name, "Tag")["name"]]
    for machine in region.machines.values():
        machine.tags.discard(name)


@route("POST", "tags/{}/", "update_nodes")
def tag_machines(region, params, name):
    found(region.tags, name, "Tag")
    added, removed = (
        [region.machines[key] for key in params.all(f) if key in region.machines] for f in ("add", "remove")
    )
    for machine in added:
        machine.tags.add(name)
    for machine in removed:
        machine.tags.discard(name)
    return {"added": len(added), "removed": len(removed)}


@route("GET", "maas/", "get_config")
def get_config(region, params):
    require(params["name"] in region.settings, "name")
    return json.dumps(region.settings[params["name"]])


@route("POST", "maas/", "set_config")
def set_config(region, params):
    name, value = params["name"], params["value"]
    is_switch = isinstance(region.settings[name], bool)
    require(name != "http_proxy" or "://" in value, name, f"{value} is no valid URL.")
    region.settings[name] = params.flag("value") if is_switch else value
    return "OK"
