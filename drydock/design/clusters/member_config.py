"""What a member is installed with beyond its own design: data disks, a firewall, and knowledge of its peers."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace

from drydock.design.clusters.firewall import firewall_action, firewall_rules
from drydock.design.clusters.variables import cluster_variables
from drydock.design.layout.devices import describe, find_disk
from drydock.design.layout.disks import choose_disks, kept_disks
from drydock.objects.cluster_documents import DataDisks, NodeGroup
from drydock.objects.clusters import ClusterRecord, Member, MemberState
from drydock.objects.errors import DrydockError
from drydock.objects.hosts import Filesystem, Partition, PhysicalDevice
from drydock.objects.machines import Disk, Inventory
from drydock.objects.site import Node, Site

_FIREWALL_ACTION = "drydock-cluster-firewall"


def config_digest(cluster: ClusterRecord, group: NodeGroup) -> str | None:
    """Return a digest of what only an install can give the group's members, or None if there is nothing."""
    rules = firewall_rules(cluster.template, cluster.subnet, group)
    disks = group.data_disks and (group.data_disks.mountpoints, group.data_disks.fstype, group.data_disks.least_bytes)
    return hashlib.sha256(repr((rules, disks)).encode()).hexdigest() if rules or disks else None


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
    spare = sorted((disk for disk in inventory.disks if disk not in used), key=_smallest_first)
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
