"""What a member is installed with beyond its own design: data disks, a firewall, and knowledge of its peers."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import replace
from ipaddress import ip_network

from drydock.design.clusters.firewall import firewall_action, firewall_rules
from drydock.design.clusters.variables import cluster_variables
from drydock.design.layout.devices import describe, each_once, find_disk, may_be_one_disk
from drydock.design.layout.disks import choose_disks, kept_disks
from drydock.objects.cluster_documents import CONTROL_PLANE, DataDisks, NodeGroup, Ports
from drydock.objects.clusters import ClusterRecord, Member, MemberState
from drydock.objects.errors import DrydockError
from drydock.objects.hosts import Filesystem, Partition, PhysicalDevice
from drydock.objects.machines import Disk, Inventory
from drydock.objects.site import Node, Site

_FIREWALL_ACTION = "drydock-cluster-firewall"
# Node records hold digests of this text, so it must never change. It looks like a ruleset, but is installed nowhere.
_DIGESTED_FIREWALL = (
    r"'table inet drydock\ndelete table inet drydock\ntable inet drydock {\n  chain input {\n"
    r"    type filter hook input priority filter; policy drop;\n    ct state established,related accept\n"
    r'    iifname "lo" accept\n    meta l4proto { 1, 58 } accept comment "ICMP and ICMPv6"\n'
    r"%s  }\n}\n'"
)


def config_digest(cluster: ClusterRecord, group: NodeGroup) -> str | None:
    """Return a digest of what only an install can give the group's members, or None if there is nothing.

    It depends on what the design asks for alone, so that rewording the generated firewall changes no member.
    """
    firewall = disks = "None"
    if group.open_ports is not None:
        firewall = _DIGESTED_FIREWALL % "".join(rf"    {one} accept\n" for one in _digested_openings(cluster, group))
    if wanted := group.data_disks:
        disks = "(['" + "', '".join(wanted.mountpoints) + f"'], '{wanted.fstype}', {wanted.least_bytes})"
    return None if firewall == disks else hashlib.sha256(f"({firewall}, {disks})".encode()).hexdigest()


def _digested_openings(cluster: ClusterRecord, group: NodeGroup) -> Iterator[str]:
    subnets, ports = [cluster.subnet], ["22", "68/udp", "546/udp", *(group.open_ports or ())]
    if cluster.template.engine == "kubeadm":
        subnets.append(cluster.template.pod_cidr)
        ports += ["6443"] if CONTROL_PLANE in group.roles else []
    for subnet in (ip_network(text, strict=False) for text in subnets):
        yield f"{'ip' if subnet.version == 4 else 'ip6'} saddr {subnet}"
    for protocol, first, last in sorted(set(map(Ports.parse, ports))):
        yield f"{protocol} dport {first}" + ("" if first == last else f"-{last}")


def group_of(cluster: ClusterRecord, node_name: str) -> NodeGroup | None:
    member = cluster.members.get(node_name)
    return cluster.spec.group(member.group) if member else None


def with_member_config(
    site: Site, cluster: ClusterRecord, node_name: str, inventory: Inventory | None, login_keys: Sequence[str]
) -> Site:
    """Return the site as the install of one member is to see it. Data disks are chosen once there is an inventory."""
    group = group_of(cluster, node_name)
    if group is None:
        return site
    node = site.nodes[node_name]
    if group.data_disks and inventory:
        added = data_devices(node, group.data_disks, inventory)
        node = replace(node, physical_devices={**node.physical_devices, **added})
    variables = cluster_variables(
        cluster.name, cluster.spec, cluster.endpoint, cluster.members[node_name], _peers(cluster)
    )
    rules = firewall_rules(cluster.template, cluster.subnet, group)
    return replace(
        site,
        nodes={**site.nodes, node_name: replace(node, cluster=variables)},
        boot_actions={**site.boot_actions, **({_FIREWALL_ACTION: firewall_action(rules)} if rules else {})},
        region=site.region.model_copy(update={"authorized_keys": (*site.region.authorized_keys, *login_keys)}),
    )


def data_devices(node: Node, wanted: DataDisks, inventory: Inventory) -> dict[str, PhysicalDevice]:
    """Take the smallest of the spare disks that are large enough. A disk that the design keeps is never spare."""
    used = [*choose_disks(node, inventory).values(), *kept_disks(node, inventory)]
    unused = (disk for disk in inventory.disks if not any(may_be_one_disk(disk, one) for one in used))
    spare = each_once(sorted(unused, key=_smallest_first), may_be_one_disk)
    fitting = [disk for disk in spare if disk.size >= wanted.least_bytes]
    if len(fitting) < wanted.count:
        size = f" of at least {wanted.min_size}" if wanted.min_size else ""
        there = "; ".join(map(describe, spare)) or "none"
        raise DrydockError(f"its group needs {wanted.count} data disk(s){size}, and its spare disks are: {there}")
    declared = {find_disk(node, name, inventory.disks).name: name for name in node.physical_devices}
    devices = {}
    for disk, mountpoint in zip(fitting, wanted.mountpoints, strict=False):
        # nofail: a dead data disk must not keep the node from booting.
        filesystem = Filesystem(mountpoint=mountpoint, fstype=wanted.fstype, mount_options="defaults,nofail")
        whole = (Partition(name="data", size=">1m", filesystem=filesystem),)
        name = declared.get(disk.name, f"/dev/{disk.name}")
        devices[name] = node.physical_devices.get(name, PhysicalDevice()).model_copy(update={"partitions": whole})
    return devices


def _smallest_first(disk: Disk) -> tuple[int, int, str]:
    return disk.size, len(disk.name), disk.name


def _peers(cluster: ClusterRecord) -> list[Member]:
    departing = set(cluster.departing)
    return [
        one for one in cluster.members.values() if one.state is not MemberState.LEAVING and one.node not in departing
    ]
