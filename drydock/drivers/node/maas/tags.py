"""Tags, which are also how MAAS is given kernel options, and how Airship's installer hook finds its key."""

from drydock.drivers.node.maas.client import Client, RefusedError
from drydock.drivers.node.maas.models import Machine, Tag, Tagged
from drydock.drivers.node.maas.names import tag_name
from drydock.objects.errors import DrydockError
from drydock.objects.site import Node

_KEY_MARK = "__baid__"


def apply_tags(client: Client, node: Node, machine: Machine) -> None:
    """Tags that the design does not give stay on the machine: they may be an operator's."""
    if node.kernel_arguments:
        _attach(client, machine, _kernel_tag(node), " ".join(node.kernel_arguments))
    else:
        drop_kernel_tag(client, node, machine)
    for tag in node.tags:
        _attach(client, machine, tag_name(tag))


def drop_kernel_tag(client: Client, node: Node, machine: Machine) -> None:
    if (own := _kernel_tag(node)) in machine.tag_names:
        client.delete(f"tags/{own}/")


def set_key_tag(client: Client, machine: Machine, key: str | None) -> None:
    """Every MAAS user can list tags, so a key stays there only while the installer needs it."""
    wanted = key and f"{machine.hostname}{_KEY_MARK}{key}"
    for name in machine.tag_names:
        if _KEY_MARK in name and name != wanted:
            client.delete(f"tags/{name}/")
    if wanted:
        _attach(client, machine, wanted)


def _kernel_tag(node: Node) -> str:
    return tag_name(f"{node.name}_kp")


def _attach(client: Client, machine: Machine, name: str, kernel_options: str | None = None) -> None:
    path = f"tags/{name}/"
    tag = client.find(Tag, path)
    if tag is None:
        try:
            client.post("tags/", None, {"name": name, "kernel_opts": kernel_options})
        except RefusedError:
            # Nodes that share a tag race to make it.
            if client.find(Tag, path) is None:
                raise
    elif kernel_options is not None and tag.kernel_opts != kernel_options:
        client.put(path, {"kernel_opts": kernel_options})
    if name in machine.tag_names:
        return
    if not client.create(Tagged, path, {"add": machine.system_id}, op="update_nodes").added:
        raise DrydockError(f"MAAS did not put the tag {name.partition(_KEY_MARK)[0]} on {machine}")
