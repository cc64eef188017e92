"""Text that ends up in a path, a command or a configuration file cannot be taken for anything else there."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from drydock.design.compile.assembly import of_kind
from drydock.design.compile.rules.rule import (
    Fault,
    Rule,
    Scope,
    network_id,
    node_id,
)
from drydock.design.compile.rules.storage.volumes import volumes
from drydock.objects.documents import DocumentId, FieldPath, Region
from drydock.objects.hosts import Partition
from drydock.objects.networks import Network
from drydock.objects.site import Node


@dataclass(frozen=True, slots=True)
class _Form:
    """A pattern that a value must match, and its description for messages."""

    pattern: str
    description: str

    def fits(self, text: str) -> bool:
        return text.isprintable() and ".." not in text.split("/") and re.fullmatch(self.pattern, text) is not None


_LINE = _Form(".*", "one line of text with no control character and no '..' as part of a path")
_WORD = _Form(r"[^\s]+", "text with no space, no control character and no '..' as part of a path")
_NAME = _Form(r"(?a)\w[\w.:@+-]*", "letters, digits and '_.:@+-', starting with a letter or digit")
_LVM_NAME = _Form(r"(?a)[\w+][\w.+-]*", "letters, digits and '_.+-', not starting with '-' or '.'")
_PATH_LIKE = _Form(r"(?a)[\w/.][\w.:@+=~/-]*", "letters, digits and '_.:@+=~/-', with no leading '-' and no '..'")
_LABEL = _Form(r"\w[\w .:@+/-]*|/[\w./-]*", "letters, digits, spaces and '_.:@+/-', not starting with '-'")
_MOUNTPOINT = _Form(r"/[\w.:@+=~,/-]*|none|swap", "an absolute path of letters, digits and '_.:@+=~,-' with no '..'")
_HOST = _Form(r"(?a)[\w:][\w.:/-]*", "an address or a host name")

_Text = tuple[FieldPath, str | None, _Form]


def check(scope: Scope) -> Iterator[Fault]:
    for document in scope.documents:
        if not document.id.name.isprintable():
            yield Fault(document.id, (), "the name holds a line break or another control character")
    for name, region in of_kind(scope.documents, Region).items():
        yield from _faults(DocumentId("Region", name), _of_region(region))
    for name, network in of_kind(scope.documents, Network).items():
        yield from _faults(network_id(name), _of_network(network))
    for name, action in scope.site.boot_actions.items():
        paths = ((("assets", i, "path"), asset.path, _LINE) for i, asset in enumerate(action.assets))
        yield from _faults(DocumentId("BootAction", name), paths)
    yield from scope.each_node(lambda n: _faults(node_id(n.name), _of_storage(n)), "storage", "hardware_profile")
    yield from scope.each_node(
        lambda n: _faults(node_id(n.name), _of_system(n)), "interfaces", "platform", "hardware_profile"
    )
    yield from scope.each_node(lambda n: _faults(node_id(n.name), _of_metadata(n)), "metadata")


def _faults(identity: DocumentId, texts: Iterable[_Text]) -> Iterator[Fault]:
    for field, text, form in texts:
        if text and not form.fits(text):
            # The text is not quoted: a repository's URL may hold a password.
            yield Fault(identity, field, f"it must be {form.description}")


def _of_region(region: Region) -> Iterator[_Text]:
    for position, entry in enumerate(region.authorized_keys):
        for key in entry.strip().replace("\t", " ").split("\n"):
            yield ("authorized_keys", position), key, _LINE
    for name, repository in (region.repositories.model_extra or {}).items():
        yield ("repositories", name), name, _LABEL
        yield ("repositories", name, "url"), repository.url, _WORD
        for key in ("distributions", "components", "subrepos", "arches"):
            yield from ((("repositories", name, key, item), item, _PATH_LIKE) for item in getattr(repository, key))
        for key, value in repository.options.items():
            yield ("repositories", name, "options", key), key + value, _LINE


def _of_network(network: Network) -> Iterator[_Text]:
    yield ("vlan",), network.vlan, _NAME
    yield ("dns", "domain"), network.dns.domain, _HOST
    yield from ((("dns", "servers"), server, _HOST) for server in network.dns.server_list)
    yield from ((("dhcp_relay", key), value, _HOST) for key, value in network.dhcp_relay or ())
    for position, span in enumerate(network.ranges):
        yield from ((("ranges", position, key), getattr(span, key), _LINE) for key in ("start", "end"))


def _of_storage(node: Node) -> Iterator[_Text]:
    for name, device in node.physical_devices.items():
        yield ("storage", "physical_devices", name), name, _LINE if name in node.hardware.device_aliases else _PATH_LIKE
        yield ("storage", "physical_devices", name, "volume_group"), device.volume_group, _LVM_NAME
    for name, group in node.volume_groups.items():
        yield ("storage", "volume_groups", name), name, _LVM_NAME
        yield ("storage", "volume_groups", name, "vg_uuid"), group.vg_uuid, _NAME
    for field, volume in volumes(node):
        if isinstance(volume, Partition):
            yield (*field, "name"), volume.name, _LABEL
            yield (*field, "part_uuid"), volume.part_uuid, _NAME
            yield (*field, "volume_group"), volume.volume_group, _LVM_NAME
        else:
            yield (*field, "name"), volume.name, _LVM_NAME
            yield (*field, "lv_uuid"), volume.lv_uuid, _NAME
        if filesystem := volume.filesystem:
            yield (*field, "filesystem", "mountpoint"), filesystem.mountpoint, _MOUNTPOINT
            yield (*field, "filesystem", "fstype"), filesystem.fstype, _NAME
            yield (*field, "filesystem", "mount_options"), filesystem.mount_options, _WORD
            yield (*field, "filesystem", "fs_uuid"), filesystem.fs_uuid, _NAME
            yield (*field, "filesystem", "fs_label"), filesystem.fs_label, _LABEL


def _of_system(node: Node) -> Iterator[_Text]:
    yield ("platform", "image"), node.image, _PATH_LIKE
    yield ("platform", "kernel"), node.kernel, _PATH_LIKE
    for name, interface in node.interfaces.items():
        yield ("interfaces", name), name, _NAME
        for nic in interface.slaves:
            yield ("interfaces", name, "slaves", nic), nic, _LINE if nic in node.hardware.device_aliases else _NAME


def _of_metadata(node: Node) -> Iterator[_Text]:
    yield ("metadata", "rack"), node.rack, _LINE
    yield from ((("metadata", "tags", tag), tag, _LINE) for tag in node.tags)


RULE = Rule("DD5009", "Safe Text", "Remove spaces, quotes, control characters and '..' from the value.", check)
