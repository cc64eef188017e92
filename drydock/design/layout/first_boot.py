"""What a node's first boot cannot be asked for, by the format of its user data. Validation and deploys share this."""

from collections.abc import Iterator
from pathlib import PurePosixPath
from urllib.parse import urlsplit

from drydock.design.layout.storage_limits import holders, mountpoint_of
from drydock.design.layout.whole_disk import image_device
from drydock.objects.documents import FieldPath
from drydock.objects.errors import DrydockError
from drydock.objects.site import Node, Site

TALOS_PORT = 50000
_FORMAT = ("platform", "user_data_format")
_NARROW = "Leave the node out with the boot action's node_filter"

_Fault = tuple[FieldPath, str]


def first_boot_faults(site: Site, node: Node) -> Iterator[_Fault]:
    if node.user_data_format == "cloud-init":
        return
    if image_device(node) is None:
        yield _FORMAT, f"{node.user_data_format} needs a whole-disk image: mark the disk that takes it with image: true"
    elif node.user_data_format == "ignition":
        yield from _ignition_faults(site, node)
    else:
        yield from _talos_faults(site, node)


def mountpoints(node: Node) -> list[str]:
    """Return where the node's filesystems are mounted at boot."""
    filesystems = [holder.filesystem for _, holder in holders(node) if holder.filesystem]
    places = (mountpoint_of(one) for one in filesystems if "noauto" not in one.mount_options.split(","))
    return [place for place in places if place and place.startswith("/")]


def talos_endpoint(node: Node) -> tuple[str, int]:
    if node.talos_endpoint is None:
        entry = node.address_on(node.primary_network or "")
        if entry is None or not entry.is_static:
            raise DrydockError("Talos's API cannot be found without it, or a static address on the primary network")
        return entry.address, TALOS_PORT
    try:
        parts = urlsplit(f"//{node.talos_endpoint}")
        if parts.hostname and parts.netloc == node.talos_endpoint and "@" not in parts.netloc:
            return parts.hostname.encode("idna").decode(), parts.port or TALOS_PORT
    except ValueError:
        pass
    raise DrydockError("it must be HOST or HOST:PORT, with an IPv6 address in brackets")


def _ignition_faults(site: Site, node: Node) -> Iterator[_Fault]:
    places = mountpoints(node)
    for name, action in site.boot_actions_of(node).items():
        for asset in action.assets:
            if asset.type == "pkg_list":
                yield _FORMAT, f"Ignition installs no packages, and boot action {name} lists some. {_NARROW}"
            elif place := next((one for one in places if PurePosixPath(asset.path or "").is_relative_to(one)), None):
                yield _FORMAT, f"Ignition writes {asset.path} of boot action {name} before {place} is mounted over it"


def _talos_faults(site: Site, node: Node) -> Iterator[_Fault]:
    if not node.user_data:
        yield _FORMAT, "Talos needs its machine configuration in platform.user_data"
    for name in site.boot_actions_of(node):
        yield _FORMAT, f"Talos has no shell or systemd, so it cannot carry out boot action {name}. {_NARROW}"
    for place, holder in holders(node):
        if holder.filesystem:
            yield (*place.field, "filesystem"), "Talos mounts only the volumes of its machine configuration"
    for name, interface in node.interfaces.items():
        if interface.bridges:
            yield ("interfaces", name, "bridges"), "Talos takes bridges only from its machine configuration"
    try:
        talos_endpoint(node)
    except DrydockError as error:
        yield ("platform", "talos_endpoint") if node.talos_endpoint else _FORMAT, f"platform.talos_endpoint: {error}"
