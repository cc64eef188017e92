"""The boot override of one System."""

from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from drydock.drivers.oob.firmware import minds_disk_override
from drydock.drivers.oob.redfish import quirks
from drydock.drivers.oob.redfish.changes import Change
from drydock.drivers.oob.redfish.replies import (
    Document,
    RefusedError,
    UnexplainedError,
    link,
    links,
    member,
    strings,
    text,
)
from drydock.drivers.oob.redfish.service import OptionalReads
from drydock.drivers.oob.redfish.system import Host
from drydock.drivers.oob.redfish.tasks import UnderWayError
from drydock.objects.errors import BusyError, DrydockError
from drydock.objects.machines import BootMode

_TARGET, _DURATION, _MODE = "BootSourceOverrideTarget", "BootSourceOverrideEnabled", "BootSourceOverrideMode"
_MODES = {"bios": "Legacy", "uefi": "UEFI"}
_NO_OVERRIDE = ("None", "Disabled")


class NoImportActionError(DrydockError):
    """An iDRAC has no way to boot its virtual CD."""


@dataclass(frozen=True, slots=True)
class _Form:
    """One way to word an override. Each names the target, and the mode if that is to change."""

    names_mode: bool
    names_same_duration: bool
    """Some BMCs refuse a duration that is already set: storyboard.openstack.org/#!/story/2007355."""
    resource: str | None
    """Where to send it. None sends each field to the Settings resource if that has it, and else to the System."""


class BootOverride:
    """Points a System at a boot device, in whichever form its BMC takes. A `mode` of None keeps the present one."""

    def __init__(self, host: Host, change: Change, mode: BootMode | None) -> None:
        self._host = host
        self._change = change
        self._forms = host.service.forms
        self._settings_path = link(host.document, "@Redfish.Settings", "SettingsObject")
        self._read(host.document)
        if not self._boot and not self._settings_path:
            raise DrydockError(f"{host.path} has no boot settings. If it is not the host, set oob.system_id")
        self._old_mode = change.notes.setdefault(_MODE, text(self._boot, _MODE))
        self._old_duration = change.notes.setdefault(_DURATION, text(self._boot, _DURATION))
        self._mode = _MODES[mode] if mode else self._old_mode
        if mode and (allowed := self._allowed(_MODE)) and self._mode not in allowed:
            raise DrydockError(f"the hardware profile's boot_mode is {mode}, but {host.path} offers only {allowed}")

    def to_network(self) -> None:
        # Should the override outlast this boot, a node that no task expects is sent on to its disk.
        self._set(["Pxe"], ["Once", "Continuous"])

    def to_disk(self) -> None:
        if self._mode == "UEFI" and any(minds_disk_override(maker, "uefi") for maker in self._host.makers):
            return self._withdraw()
        try:
            return self._set(["Hdd"], ["Continuous", "Once"])
        except RefusedError:
            # The machine's own boot order may still lead to the disk, unless an older override is in the way.
            with suppress(RefusedError):
                self._withdraw()
            raise

    def to_virtual_cd(self) -> None:
        if action := idrac_import(self._host):
            return self._import(*action)
        offered = [target for target in self._host.vendor.cd_targets if target in self._allowed(_TARGET)]
        return self._set(offered or ["Cd"], ["Once", "Continuous"])

    @property
    def _changes_mode(self) -> bool:
        return self._old_mode not in (None, self._mode)

    def _read(self, system: Document) -> None:
        settings = OptionalReads(self._host.service).get(self._settings_path)
        self._documents = {self._host.path: system} | ({self._settings_path or "": settings} if settings else {})
        # A System may hold its override fields, and their allowed values, in its Settings resource instead.
        pending = {name: value for name, value in (member(settings, "Boot") or {}).items() if value is not None}
        self._boot = {**(member(system, "Boot") or {}), **pending}

    def _allowed(self, field: str) -> list[str]:
        return strings(self._boot, f"{field}@Redfish.AllowableValues")

    def _set(self, targets: list[str], durations: list[str]) -> None:
        offered = [one for one in durations if one in self._allowed(_DURATION)] or durations
        overrides = [(target, duration) for target in targets for duration in offered]
        try:
            override = self._forms.first_accepted((self._host.path, *targets, self._mode), overrides, self._request)
        except RefusedError as error:
            message = f"it refuses every request to boot from {targets[0]} ({error}). {self._advice()}"
            raise RefusedError(message) from error
        self._read_back(override)

    def _advice(self) -> str:
        if self._changes_mode:
            return f"If the mode is the cause, set {self._mode} in the firmware, or change the profile's boot_mode"
        if self._mode is None:
            return "It reports no boot mode. If it needs one, give the hardware profile a boot_mode"
        return "Check in the firmware's setup that the machine may boot from that device"

    def _withdraw(self) -> None:
        is_in_the_way = text(self._boot, _DURATION) != "Disabled" and text(self._boot, _TARGET) not in (None, "None")
        if is_in_the_way or self._changes_mode:
            overrides = [_NO_OVERRIDE, (text(self._boot, _TARGET) or "None", "Disabled"), ("None", "Once")]
            self._forms.first_accepted((self._host.path, "None"), overrides, self._request)

    def _request(self, override: tuple[str, str]) -> None:
        needs_all = self._host.vendor.needs_whole_boot_request
        resources = [None, *([self._host.path, self._settings_path] if self._settings_path else [])]
        wordings = [(needs_all, True), (not needs_all, True), (False, False)]
        forms = [_Form(*wording, resource) for resource in resources for wording in wordings]
        # Forms that come to the same request cost nothing, since a change sends each request only once.
        self._forms.first_accepted((self._host.path, "boot"), forms, partial(self._patch, override))

    def _patch(self, override: tuple[str, str], form: _Form, copy: int = 1) -> None:
        target, duration = override
        fields = {_TARGET: target}
        if form.names_same_duration or duration != self._old_duration:
            fields[_DURATION] = duration
        if (form.names_mode or self._changes_mode) and (mode := self._mode or self._only_mode()):
            fields[_MODE] = mode
        bodies: dict[str, dict[str, str]] = defaultdict(dict)
        for name, value in fields.items():
            bodies[form.resource or self._home_of(name)][name] = value
        for path, body in bodies.items():
            self._change.write("PATCH", path, {"Boot": body}, text(self._documents.get(path), "@odata.etag"), copy)

    def _only_mode(self) -> str | None:
        """AMI's firmware reports no mode until it is given one."""
        allowed = self._allowed(_MODE)
        return allowed[0] if len(allowed) == 1 else None

    def _home_of(self, field: str) -> str:
        in_settings = field in (member(self._documents.get(self._settings_path or ""), "Boot") or ())
        return self._settings_path if self._settings_path and in_settings else self._host.path

    def _read_back(self, override: tuple[str, str]) -> None:
        """Ask once more, in full, if the BMC ignored the request or reset the mode.

        A BMC that still shows something else is believed to hold the change for the next boot, as many do.
        """
        if self._is_shown(override[0]) is not False:
            return
        whole = _Form(not self._host.vendor.minds_needless_mode, True, None)
        try:
            self._patch(override, whole, copy=2)
        except UnderWayError:
            raise
        except (RefusedError, UnexplainedError, BusyError):
            pass  # One that holds the first request may refuse a second.
        if self._is_shown(override[0]):
            self._forms.remember((self._host.path, "boot"), whole)
        elif self._has_stray_mode(self._boot):
            raise DrydockError(
                f"it changes the boot mode to {self._boot[_MODE]} when asked to boot from {override[0]}, and would not "
                f"keep {self._mode}. Update its firmware, or change the hardware profile's boot_mode"
            )

    def _has_stray_mode(self, boot: object) -> bool:
        """The old mode is no fault, since a change of mode may show only after the next boot."""
        return self._mode is not None and text(boot, _MODE) not in (None, self._mode, self._old_mode)

    def _is_shown(self, target: str) -> bool | None:
        if (system := OptionalReads(self._host.service).get(self._host.path)) is None:
            return None
        self._read(system)
        return any(
            text(document, "Boot", _TARGET) == target
            and text(document, "Boot", _DURATION) != "Disabled"
            and not self._has_stray_mode(member(document, "Boot"))
            for document in self._documents.values()
        )

    def _import(self, target: str, manager_id: str) -> None:
        bodies = quirks.idrac_virtual_cd_forms(manager_id)
        self._forms.first_accepted(
            target, range(len(bodies)), lambda form: self._change.write("POST", target, bodies[form])
        )
        # The import has no say in the mode. It goes first, since the job that changes the mode would block it.
        if self._changes_mode:
            self._withdraw()


def idrac_import(host: Host) -> tuple[str, str] | None:
    """Return the target of Dell's import action and the Manager's Id, if only that action boots the virtual CD."""
    if host.vendor is not quirks.DELL:
        return None
    managers = map(OptionalReads(host.service).get, links(host.document, "Links", "ManagedBy"))
    known = [(manager, version) for manager in managers if (version := text(manager, "FirmwareVersion"))]
    if not known or any(quirks.idrac_boots_virtual_cd_as_cd(version) for _, version in known):
        return None
    manager, version = known[0]
    actions = member(manager, "Actions", "Oem")
    for name, action in actions.items() if isinstance(actions, dict) else ():
        if name.endswith(quirks.IDRAC_IMPORT_ACTION) and (target := text(action, "target")):
            return target, text(manager, "Id") or "iDRAC.Embedded.1"
    raise NoImportActionError(
        f"iDRAC firmware {version} boots its virtual CD only through Dell's action "
        f"{quirks.IDRAC_IMPORT_ACTION}, which it does not offer. Update it, or leave oob.virtual_media out"
    )
