"""Tells Drydock's own pending changes from somebody else's.

No BMC says who staged a value, and a record of ours could be lost or be out of date. So it goes by the effect: a
pending value is ours if it is the one that the design wants, since a reboot then does only what the task would do.
"""

from collections.abc import Callable, Collection, Iterator

from drydock.actions.hardware.bios.resolution import resolve
from drydock.actions.hardware.bios.values import is_same
from drydock.objects.errors import DrydockError
from drydock.objects.hardware.attributes import is_secret
from drydock.objects.hardware.bios_design import shown, switch_of
from drydock.objects.hardware.settings import JobState, Registry, Settings
from drydock.objects.site import Node
from drydock.objects.wording import listed

_OWN_DEVICES = ("Pxe", "Hdd")
"""A machine that no task expects is sent on from the network to its disk, so neither changes what a reboot does."""
_OWN_MEDIA = ("Cd", "UsbCd")


class ForeignChangeError(DrydockError):
    """Somebody else has staged a change, which the next reboot would apply."""

    def __init__(self, changes: list[str]) -> None:
        super().__init__(
            f"somebody else's change is pending, and would ride on a reboot: {listed(changes)}. It was left as it is. "
            "Have its owner apply it or withdraw it on the BMC, or put it in the design"
        )


def foreign_changes(
    node: Node,
    settings: Settings,
    registry: Callable[[], Registry | None],
    *,
    secure_boot: bool | None,
    installs: bool,
    own_job_types: Collection[str],
) -> list[str]:
    """Describe what is pending and not ours. `secure_boot` is the state that the task wants."""
    changes = list(_foreign_attributes(node, settings, registry, secure_boot, installs))
    is_staged = False
    if (state := settings.secure_boot) and None not in (state.enabled, state.active) and state.enabled != state.active:
        # With no platform key it stays off however often the machine starts.
        is_staged = not (state.enabled and state.mode == "SetupMode")
        if is_staged and state.enabled not in (secure_boot, node.hardware.secure_boot):
            changes.append(f"Secure Boot {'on' if state.enabled else 'off'}")
    if settings.boot_once and not _is_own_device(node, settings.boot_once):
        changes.append(f"a single boot from {settings.boot_once}")
    # A Dell can queue a job that changes no value for an override: github.com/ironcore-dev/metal-operator/issues/81.
    is_staged = is_staged or (installs and _is_own_device(node, settings.boot_once))
    for job in settings.jobs:
        # A BIOS job applies the pending values, which are judged above. With none, nothing shows what it would do.
        is_explained = job.is_for_bios and (settings.pending or is_staged or job.state is JobState.RUNNING)
        if job.state is not JobState.FAILED and job.type not in own_job_types and not is_explained:
            changes.append(str(job))
    return [*changes, *settings.other_pending]


def _foreign_attributes(
    node: Node, settings: Settings, registry: Callable[[], Registry | None], secure_boot: bool | None, installs: bool
) -> Iterator[str]:
    current, profile = settings.attributes or {}, node.hardware

    def is_own_side_effect(name: str) -> bool:
        if name in settings.boot_once_attributes:
            return _is_own_device(node, settings.boot_once)
        if name in settings.secure_boot_attributes and (switch := switch_of(settings.pending[name])) is not None:
            return switch in (secure_boot, profile.secure_boot)
        # Under an installed system a new boot mode is nobody's wish, even if the design has it.
        return installs and settings.boot_mode_attributes.get(name, "") == profile.boot_mode

    if not (unexplained := [name for name in settings.pending if not is_own_side_effect(name)]):
        return
    guessed = resolve(profile.bios, current, None).wanted
    if all(name in guessed and is_same(settings.pending[name], guessed[name]) for name in unexplained):
        return
    definitions = registry()
    wanted = resolve(profile.bios, current, definitions).wanted
    for name in unexplained:
        value, definition = settings.pending[name], (definitions or {}).get(name)
        if any(name in known and is_same(value, known[name], definition) for known in (wanted, current)):
            continue
        is_hidden = is_secret(name, value) or (definition and definition.type == "Password")
        yield name if is_hidden else f"{name}: {shown(current.get(name))} -> {shown(value)}"


def _is_own_device(node: Node, device: str | None) -> bool:
    uses_media = switch_of(node.bmc.settings.get("virtual_media"))
    return device in _OWN_DEVICES or bool(uses_media and device in _OWN_MEDIA)
