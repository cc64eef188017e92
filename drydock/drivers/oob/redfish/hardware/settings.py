"""Reads and writes the BIOS settings and Secure Boot of one System.

"The recordings" are under tests/mockups of github.com/NVIDIA/libredfish, and "Dell's scripts" are
github.com/dell/iDRAC-Redfish-Scripting.
"""

import re
from collections.abc import Iterator
from functools import cached_property

from drydock.drivers.oob.redfish import quirks
from drydock.drivers.oob.redfish.changes import Change
from drydock.drivers.oob.redfish.hardware.bios_state import attributes_in
from drydock.drivers.oob.redfish.hardware.jobs import queue_of, read_jobs
from drydock.drivers.oob.redfish.replies import Document, RefusedError, link, member, messages_in, strings, text
from drydock.drivers.oob.redfish.system import Host
from drydock.drivers.oob.redfish.tasks import POLL_SECONDS, UnderWayError
from drydock.objects.errors import DrydockError
from drydock.objects.hardware.attributes import Attributes
from drydock.objects.hardware.reading import SecureBoot
from drydock.objects.hardware.settings import Job, JobState, Settings

_ANNOTATION = "@Redfish.Settings"
# The names in the recordings of Dell, HPE, Lenovo, Supermicro and AMI.
_SECURE_BOOT = re.compile(r"SecureBoot(Status|Configuration_SecureBootSetting|Enable_\w{4}|Support)?")
_BOOT_MODE = re.compile(r"(BootModes_System)?BootMode")
_BOOT_ONCE = re.compile(r"OneTime(\w*Boot\w*|HddSeqDev)")
_KEEPS_OLD_ORDER = re.compile(r"nvidia|openbmc", re.I)
_SELF_TEST = {
    **dict.fromkeys(("InPost", "Reset", "PrimaryProcessorInitializationStarted", "BusInitializationStarted"), True),
    **dict.fromkeys(("MemoryInitializationStarted", "SecondaryProcessorInitializationStarted"), True),
    "PCIResourceConfigStarted": True,
    **dict.fromkeys(("InPostDiscoveryComplete", "FinishedPost", "SystemHardwareInitializationComplete"), False),
    **dict.fromkeys(("SetupEntered", "OSBootStarted", "OSRunning"), False),
}
# This model can hang unless its power stays off for a while: src/lenovo.rs of github.com/NVIDIA/libredfish.
_SLOW_TO_DRAIN, _DRAIN_SECONDS = re.compile(r"SR675 V3"), 10


def in_self_test(system: Document) -> bool | None:
    progress = text(system, "Oem", "Hpe", "PostState") or text(system, "BootProgress", "LastState")
    return _SELF_TEST.get(progress or "") if text(system, "PowerState") == "On" else None


class SystemSettings:
    """The settings of a System. Each resource is read once, when it is first needed."""

    def __init__(self, host: Host) -> None:
        self._host = host
        self._service = host.service
        self._bios_path = link(host.document, "Bios")
        self._secure_boot_path = link(host.document, "SecureBoot")

    def read(self) -> Settings:
        system, current, pending = self._host.document, attributes_in(self._bios), self._pending
        boot = {**(member(system, "Boot") or {}), **_present(member(self._system_staged, "Boot"))}
        target = text(boot, "BootSourceOverrideTarget")
        modes = {name: str(value).lower() for name, value in pending.items() if _BOOT_MODE.fullmatch(name)}
        return Settings(
            attributes=current or None,
            pending=pending,
            shows_pending=self._staged is not None,
            secure_boot=self._secure_boot_state(),
            secure_boot_attributes=frozenset(filter(_SECURE_BOOT.fullmatch, current)),
            boot_once=target if text(boot, "BootSourceOverrideEnabled") == "Once" and target != "None" else None,
            boot_once_attributes=frozenset(filter(_BOOT_ONCE.fullmatch, pending)),
            boot_mode_attributes={name: "uefi" if "uefi" in mode else "bios" for name, mode in modes.items()},
            is_uefi=_is_uefi(current),
            other_pending=tuple(self._other_pending()),
            # They are read after the values, which a job that fails takes back.
            jobs=tuple(self._jobs().values()),
            in_self_test=in_self_test(system),
            last_attempt=text(self._bios, _ANNOTATION, "Time"),
            complaints=_complaints(member(self._bios, _ANNOTATION)),
            off_seconds=_DRAIN_SECONDS if _SLOW_TO_DRAIN.search(text(system, "Model") or "") else 0,
        )

    def write(self, change: Change, attributes: Attributes, secure_boot: bool | None) -> None:
        queue, next_values = queue_of(self._staged), attributes_in(self._bios) | self._pending
        if queue and secure_boot is not None and attributes and "SecureBoot" in next_values:
            # The first write would commit a job, which takes no second one (iDRAC-Redfish-Scripting#249).
            attributes, secure_boot = attributes | {"SecureBoot": "Enabled" if secure_boot else "Disabled"}, None
        if lacking := {name: value for name, value in attributes.items() if next_values.get(name) != value}:
            self._patch_attributes(change, lacking)
        if secure_boot is not None:
            self._patch_secure_boot(change, secure_boot)
        if queue:
            self._schedule(change, queue)

    def withdraw(self, change: Change, attributes: Attributes, secure_boot: bool | None) -> None:
        if queue_of(self._staged):
            for path in self._bios_jobs():
                change.write("DELETE", path, None)  # Its values go with it.
            self._forget()
            if self._pending and (clear := _clear_action(self._staged)):
                others = self._pending.keys() - attributes.keys()
                if all(_SECURE_BOOT.fullmatch(name) or _BOOT_ONCE.fullmatch(name) for name in others):
                    change.write("POST", clear, {})
                    return
            attributes = {name: value for name, value in attributes.items() if name in self._pending}
        # There is no standard way to cancel a value but to write the old one over it.
        if attributes:
            self._patch_attributes(change, attributes, schedules=not queue_of(self._staged))
        if secure_boot is not None:
            self._patch_secure_boot(change, secure_boot)

    @cached_property
    def _bios(self) -> Document | None:
        return self._optional(self._bios_path)

    @cached_property
    def _staged_path(self) -> str | None:
        """It is never built from the name, since each vendor has its own, and HPE's is in lower case."""
        return link(self._bios, _ANNOTATION, "SettingsObject")

    @cached_property
    def _staged(self) -> Document | None:
        return self._service.get_if_present(self._staged_path)

    @cached_property
    def _secure_boot(self) -> Document | None:
        return self._optional(self._secure_boot_path)

    @cached_property
    def _system_staged(self) -> Document | None:
        return self._service.get_if_present(link(self._host.document, _ANNOTATION, "SettingsObject"))

    @property
    def _pending(self) -> Attributes:
        """When nothing is pending, HPE, Lenovo and AMI hold a copy of every value, and Supermicro some old ones."""
        current = attributes_in(self._bios)
        return {
            name: value for name, value in _present(attributes_in(self._staged)).items() if value != current.get(name)
        }

    def _forget(self) -> None:
        for name in ("_bios", "_staged", "_secure_boot"):
            self.__dict__.pop(name, None)

    def _optional(self, path: str | None) -> Document | None:
        """sushy-tools links resources that its backend lacks, and answers 501 for them."""
        try:
            return self._service.get_if_present(path)
        except RefusedError as error:
            if error.status not in (405, 501):
                raise
            return None

    def _jobs(self) -> dict[str, Job]:
        return read_jobs(self._service, queue_of(self._staged))

    def _bios_jobs(self) -> dict[str, Job]:
        return {path: job for path, job in self._jobs().items() if job.is_for_bios and job.state is not JobState.FAILED}

    def _secure_boot_state(self) -> SecureBoot | None:
        if self._secure_boot is None:
            return None
        enabled, word = self._secure_boot.get("SecureBootEnable"), self._pending.get("SecureBoot")
        active = {"Enabled": True, "Disabled": False}.get(text(self._secure_boot, "SecureBootCurrentBoot") or "")
        # A Dell's resource stays as it is until the job has run.
        enabled = word == "Enabled" if word else enabled if isinstance(enabled, bool) else None
        return SecureBoot(enabled=enabled, active=active, mode=text(self._secure_boot, "SecureBootMode"))

    def _other_pending(self) -> Iterator[str]:
        if member(self._bios, "ResetBiosToDefaultsPending") is True:
            yield "a reset of the BIOS to its defaults"
        now, then = (strings(one, "Boot", "BootOrder") for one in (self._host.document, self._system_staged))
        # The idle GB200 of the recordings has another order in each, so there a difference shows nothing.
        if now and then and now != then and not any(map(_KEEPS_OLD_ORDER.search, self._host.makers)):
            yield "a new boot order"

    def _patch_attributes(self, change: Change, attributes: Attributes, schedules: bool = True) -> None:
        body: dict[str, object] = {"Attributes": attributes}
        # Without it a Dell accepts the values and never applies them (iDRAC-Redfish-Scripting#84). Others refuse it.
        if schedules and "OnReset" in strings(self._bios, _ANNOTATION, "SupportedApplyTimes"):
            body["@Redfish.SettingsApplyTime"] = {"ApplyTime": "OnReset"}
        if (path := self._staged_path or self._bios_path) is None:
            raise DrydockError(f"{self._host.path} has no BIOS settings")
        change.write("PATCH", path, body, text(self._staged or self._bios, "@odata.etag"))

    def _patch_secure_boot(self, change: Change, wanted: bool) -> None:
        if self._secure_boot_path is None or (state := self._secure_boot_state()) is None:
            raise DrydockError(f"{self._host.path} has no Secure Boot")
        if state.enabled is not wanted:
            etag = text(self._secure_boot, "@odata.etag")
            change.write("PATCH", self._secure_boot_path, {"SecureBootEnable": wanted}, etag)

    def _schedule(self, change: Change, queue: str) -> None:
        """Values that were pending already get no job by themselves: github.com/dsx-ai-factory/libredfish/issues/97."""
        if not (jobs := self._bios_jobs()):
            self._forget()
            if not self._pending:
                return
            change.write("POST", queue, {"TargetSettingsURI": self._staged_path})
            if not (jobs := self._bios_jobs()):
                raise change.not_shown_yet("it lists no job for the pending BIOS settings")
        for job in jobs.values():
            if job.state is JobState.QUEUED:
                raise UnderWayError(f"{job} is not {quirks.JOB_AWAITS_BOOT} yet", POLL_SECONDS)


def _present(values: object) -> Attributes:
    return {name: value for name, value in values.items() if value is not None} if isinstance(values, dict) else {}


def _is_uefi(attributes: Attributes) -> bool | None:
    """The System's own boot mode is only that of an override, and Supermicro's says Legacy on a UEFI machine."""
    return next(
        ("uefi" in str(value).lower() for name, value in attributes.items() if _BOOT_MODE.fullmatch(name)), None
    )


def _complaints(annotation: object) -> str:
    listed = member(annotation, "Messages")
    bad = [one for one in listed if "Success" not in (text(one, "MessageId") or "")] if isinstance(listed, list) else []
    return messages_in({"Messages": bad})


def _clear_action(staged: Document | None) -> str | None:
    actions = member(staged, "Actions", "Oem")
    named = actions.items() if isinstance(actions, dict) else ()
    return next((text(action, "target") for name, action in named if name.endswith(".ClearPending")), None)
