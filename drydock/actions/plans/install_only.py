"""Differences that need not cost a reinstall, since sites often keep these settings up to date by other means."""

from collections.abc import Sequence

from drydock.objects.plans import FieldChange
from drydock.objects.site import Node


def setting_of(change: FieldChange, node: Node) -> str | None:
    """Return the name by which `platform.install_only` can list the change, if it can."""
    networks = (name for interface in node.interfaces.values() for name in interface.networks)
    paths = {
        "authorized_keys": ["region.authorized_keys"],
        "dns": ["domain", *(f"networks.{name}.dns" for name in networks)],
        "ntp_servers": ["region.ntp_servers"],
        "proxy": ["region.proxy"],
        "repositories": ["region.repositories"],
        "user_data": ["platform.user_data", "platform.user_data_format"],
    }
    for setting, own in paths.items():
        if any(change.field == path or change.field.startswith(f"{path}.") for path in own):
            return setting
    return None


def needs_a_reinstall(changes: Sequence[FieldChange], node: Node) -> bool:
    return any(setting_of(change, node) not in node.install_only for change in changes)


def ways_out(changes: Sequence[FieldChange], node: Node) -> list[str]:
    """Return the note for a reinstall that is planned, wholly or in part, for settings that could be listed."""
    unlisted = sorted({setting for one in changes if (setting := setting_of(one, node))} - set(node.install_only))
    if not unlisted:
        return []
    settings = ", ".join(unlisted)
    return [
        f"a change of {settings} needs no wipe. Make it by other means and run `drydock node accept {node.name}`, "
        f"or list {settings} in the profile's platform.install_only"
    ]


def waiting_for_an_install(changes: Sequence[FieldChange]) -> str:
    fields = ", ".join(change.field for change in changes)
    return f"it gets the change of {fields} at its next install (platform.install_only)"
