"""The template variable `cluster`."""

from collections.abc import Sequence
from dataclasses import replace

from drydock.design.clusters.placement import address_on
from drydock.objects.cluster_documents import Cluster, NodeGroup
from drydock.objects.clusters import Member
from drydock.objects.site import Node, Site


def member_of(node: Node, cluster: Cluster, group: NodeGroup) -> Member:
    return Member(
        node=node.name,
        group=group.name,
        rack=node.rack,
        address=address_on(node, cluster.network) or "",
        roles=group.roles,
        labels={**node.labels, **group.labels},
        taints=group.taints,
    )


def cluster_variables(
    name: str, cluster: Cluster, endpoint: str | None, own: Member, members: Sequence[Member]
) -> dict[str, object]:
    shown = [
        {"name": one.node, "group": one.group, "rack": one.rack, "ip": one.address, "roles": list(one.roles)}
        for one in members
    ]
    group = cluster.group(own.group)
    return {
        "name": name,
        "endpoint": endpoint,
        "group": own.group,
        "roles": list(own.roles),
        "ip": own.address,
        "labels": own.labels,
        "data_disks": group.data_disks.mountpoints if group and group.data_disks else [],
        "peers": [one for one in shown if one["name"] != own.node],
        "groups": {spec.name: [one for one in shown if one["group"] == spec.name] for spec in cluster.node_groups},
    }


def as_trial_member(site: Site, node: Node) -> Node:
    """Return the node as a member of a group that it fits, to try templates before any placement is known."""
    for name, cluster in site.clusters.items():
        for own in cluster.node_groups:
            if own.node_filter is None or own.node_filter.matches(node):
                others = [
                    member_of(replace(node, name=f"{group.name}-{number}"), cluster, group)
                    for group in cluster.node_groups
                    for number in range(1, min(group.count or 3, 9) + 1)
                ]
                variables = cluster_variables(name, cluster, cluster.endpoint, member_of(node, cluster, own), others)
                return replace(node, cluster=variables)
    return node
