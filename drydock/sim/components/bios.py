"""A machine's BIOS settings and Secure Boot. A change waits for the end of the next self-test."""

from datetime import UTC, datetime
from typing import TYPE_CHECKING

from drydock.objects.hardware.attributes import Attributes
from drydock.sim.board import ENABLED, MODE
from drydock.sim.components.bios_makers import MAKERS
from drydock.sim.components.bios_registry import REGISTRIES, check_write, is_unlocked, registry_document
from drydock.sim.components.component import Component
from drydock.sim.components.jobs import Job, Jobs
from drydock.sim.components.loaders import trusted_authorities
from drydock.sim.faults import Fault
from drydock.sim.log import Happening
from drydock.sim.messages import ROOT, Document, RefusalError, Reply, Request, collection, link, present, resource
from drydock.sim.vendors.dell import Dell

if TYPE_CHECKING:
    from drydock.sim.machine import SimulatedMachine

_JOB_TYPE = "BIOSConfiguration"
_APPLY_TIME = "@Redfish.SettingsApplyTime"
_CLEAR = "Actions/Oem/DellManager.ClearPending"
_WORDS = {True: "Enabled", False: "Disabled"}


class Bios(Component):
    """The BIOS. Tests read `attributes`, `pending` and `writes`, and play another administrator with `stage`."""

    def __init__(self, machine: "SimulatedMachine") -> None:
        super().__init__(machine)
        self.maker = MAKERS.get(machine.vendor.name, MAKERS["plain"])
        self.attributes: Attributes = {name: one.default for name, one in self.maker.attributes.items()}
        self.pending: Attributes = {}
        self.pending_secure_boot: bool | None = None
        self.secure_boot_mode = "DeployedMode"
        self.writes = 0
        """The requests to change a setting that the BMC has accepted."""
        self._path = f"{machine.vendor.system_path}/{self.maker.name}"
        self._settings_path = f"{self._path}/{self.maker.settings_name}"
        self._secure_boot_path = f"{machine.vendor.system_path}/SecureBoot"
        self._dell = machine.vendor if isinstance(machine.vendor, Dell) else None
        self._attempt: Document = {"Messages": []}
        self._note_boot_mode()

    @property
    def secure_boot(self) -> bool:
        """Whether it is in force."""
        return Fault.SECURE_BOOT in self.machine.faults

    @property
    def changes_pending(self) -> Attributes:
        """What the next self-test would change, Secure Boot included."""
        changes = {name: value for name, value in self.pending.items() if value != self.attributes[name]}
        is_switched = self.pending_secure_boot not in (None, self.secure_boot)
        return changes | ({"secure_boot": self.pending_secure_boot} if is_switched else {})

    def stage(self, values: Attributes, with_job: bool = True) -> None:
        """Make values pending. A Dell applies them only if they have a job."""
        self.pending |= values
        if self.maker.secure_boot in values:
            self.pending_secure_boot = self.pending.pop(self.maker.secure_boot or "") == "Enabled"
        if self._dell and with_job:
            self._queue_job().scheduled_at = 0

    def members(self, path: str) -> Document:
        if path == self.machine.vendor.system_path:
            return {"Bios": link(self._path), "SecureBoot": link(self._secure_boot_path)}
        return {"Registries": link(REGISTRIES)} if path == ROOT else {}

    def intercept(self, request: Request) -> Reply | None:
        if self._dell and self._dell.has_bios_job and not self._job:
            # Naming a boot mode in an override has queued a job.
            self.stage({"BootMode": "Uefi" if self.machine.board.override[MODE] == "UEFI" else "Bios"})
        if Fault.FOREIGN_BIOS_CHANGE in self.machine.faults:
            self.machine.faults.discard(Fault.FOREIGN_BIOS_CHANGE)
            name = self.maker.foreign_attribute
            self.stage({name: next(one for one in self.maker.attributes[name].choices if one != self.attributes[name])})
        return None

    def document(self, path: str) -> Document | None:
        maker, databases = self.maker, f"{self._secure_boot_path}/SecureBootDatabases"
        if path == self._path:
            annotation = {
                "SettingsObject": link(self._settings_path),
                **(self._attempt if maker.reports_attempts else {}),
            }
            annotation |= present(SupportedApplyTimes=list(maker.apply_times) or None)
            named = present(AttributeRegistry=maker.registry_named)
            return resource(path, Attributes=self._shown(), **named) | {"@Redfish.Settings": annotation}
        if path == self._settings_path:
            return self._settings_document()
        if path == self._secure_boot_path:
            # A Dell's shows a change only once its job has run (Ironic's redfish/management.py).
            staged = None if self._dell else self.pending_secure_boot
            return resource(
                path,
                SecureBootEnable=self.secure_boot if staged is None else staged,
                SecureBootCurrentBoot=_WORDS[self.secure_boot],
                SecureBootMode=self.secure_boot_mode,
                **present(SecureBootDatabases=link(databases) if self._lists_authorities else None),
            )
        if self._lists_authorities and path.startswith(databases):
            return self._databases(databases).get(path)
        return registry_document(path, maker, self.attributes, is_live=self._dell is not None)

    @property
    def _lists_authorities(self) -> bool:
        """iLO 5 and XClarity have no such list."""
        return self.machine.vendor.name not in ("hpe", "lenovo")

    def _databases(self, top: str) -> dict[str, Document]:
        folder, names = f"{top}/db/Certificates", trusted_authorities(self.machine.faults)
        subjects = {f"{folder}/{number}": {"CommonName": name} for number, name in enumerate(names, start=1)}
        return {
            top: collection(top, [f"{top}/db"]),
            f"{top}/db": resource(f"{top}/db", Certificates=link(folder)),
            folder: collection(folder, subjects),
            **{path: resource(path, Subject=subject) for path, subject in subjects.items()},
        }

    def write(self, request: Request) -> Reply | None:
        route, jobs = (request.method, request.path), self.machine.components[Jobs]
        if route == ("PATCH", self._path):
            raise RefusalError(405, "OperationNotAllowed", "Settings are changed through the settings resource.")
        if route == ("PATCH", self._settings_path):
            return self._patch(request)
        if route == ("PATCH", self._secure_boot_path):
            return self._patch_secure_boot(request)
        if self._dell and route == ("POST", f"{self._settings_path}/{_CLEAR}"):
            self._refuse_if_committed()
            self.drop_pending()
            return Reply(200, {})
        if route == ("POST", jobs.path) and request.member("TargetSettingsURI") == self._settings_path:
            self._refuse_if_committed()
            return Reply(200, {}, {"Location": self._queue_job().path})
        return None

    def self_test_ended(self) -> None:
        if not self._dell and (self.pending or self.pending_secure_boot is not None):
            messages = [{"MessageId": "Base.1.0.Success"}]
            try:
                self._apply()
            except RefusalError as refusal:
                messages = [refusal.message]
                self.drop_pending()
            self._attempt = {"Time": datetime.now(UTC).isoformat(), "Messages": messages}
        self._note_boot_mode()

    @property
    def _job(self) -> Job | None:
        return self.machine.components[Jobs].open_job(_JOB_TYPE)

    def _shown(self) -> Attributes:
        values = self.attributes | self._mirror(self.secure_boot)
        if (job := self._job) and job.outcome:
            # A Dell shows the new values before its job has ended (github.com/dsx-ai-factory/libredfish/issues/25).
            values |= self.pending
        definitions = self.maker.attributes
        return {
            name: value
            for name, value in values.items()
            if not definitions[name].is_hidden_meanwhile or is_unlocked(definitions[name], values)
        }

    def _mirror(self, secure_boot: bool | None) -> Attributes:
        name = self.maker.secure_boot
        return {name: _WORDS[secure_boot]} if name and secure_boot is not None else {}

    def _settings_document(self) -> Document:
        values, path = self.pending | self._mirror(self.pending_secure_boot), self._settings_path
        if self.maker.when_idle == "copy":
            return resource(path, Attributes=self._shown() | values)
        if not self._dell:
            return resource(path, **({} if self.maker.when_idle == "absent" and not values else {"Attributes": values}))
        if self.machine.board.override[ENABLED] == "Once":
            # The mockup's BIOS has this attribute for a single boot. That an override shows in it is an assumption.
            values |= {"OneTimeBootMode": "OneTimeUefiBootSeq"}
        clear = {"DellManager.v1_0_0#DellManager.ClearPending": {"target": f"{path}/{_CLEAR}"}}
        queue = {"Dell": {"Jobs": link(self.machine.components[Jobs].path or "")}}
        return resource(path, Attributes=values, Oem=queue, Actions={"Oem": clear})

    def _patch(self, request: Request) -> Reply:
        values, apply_time = request.member("Attributes"), request.member(_APPLY_TIME)
        if not isinstance(values, dict):
            raise RefusalError(400, "PropertyMissing", "Attributes is required.", "Attributes")
        if apply_time and not self.maker.apply_times:
            raise RefusalError(400, "PropertyUnknown", f"{_APPLY_TIME} is not a property.", _APPLY_TIME)
        self._check_moment()
        for name, value in values.items():
            check_write(name, value, self.maker, self.attributes)
        self.writes += 1
        were_pending = values.items() <= self.pending.items()
        self.stage(values, with_job=False)
        if not self.maker.keeps_pending:
            self.pending = {name: value for name, value in self.pending.items() if value != self.attributes[name]}
        # A Dell makes no job without an apply time (github.com/dell/iDRAC-Redfish-Scripting/issues/84), nor for values
        # that were pending already (github.com/dsx-ai-factory/libredfish/issues/97).
        if self._dell and apply_time and not were_pending:
            return Reply(202, {}, {"Location": self._queue_job().path})
        return Reply(200, {})

    def _patch_secure_boot(self, request: Request) -> Reply:
        if not isinstance(wanted := request.member("SecureBootEnable"), bool):
            raise RefusalError(400, "PropertyValueTypeError", "It is true or false.", "SecureBootEnable")
        if wanted and self.machine.vendor.boot_mode(self.machine.board) != "UEFI":
            raise RefusalError(400, "PropertyValueConflict", "Secure Boot needs UEFI mode.", "SecureBootEnable")
        self._check_moment()
        self.writes += 1
        self.pending_secure_boot = None if wanted is self.secure_boot else wanted
        if self._dell and self.pending_secure_boot is not None:
            self._queue_job()
        return Reply(200, {})

    def _check_moment(self) -> None:
        if self.machine.vendor.name == "hpe" and self.machine.board.in_self_test:
            raise RefusalError(400, "iLO.2.14.UnableToModifyDuringSystemPOST", "The self-test is running.")
        self._refuse_if_committed()

    def _refuse_if_committed(self) -> None:
        # github.com/dell/iDRAC-Redfish-Scripting/issues/249.
        if self._job:
            raise RefusalError(400, "IDRAC.2.8.SYS011", "Pending configuration values are already committed.")

    def _queue_job(self) -> Job:
        if self._dell:
            self._dell.has_bios_job = True
        return self._job or self.machine.components[Jobs].add(_JOB_TYPE, self._apply, self.drop_pending)

    def _apply(self) -> None:
        changes = self.changes_pending
        if changes and Fault.BIOS_DROPS_CHANGES in self.machine.faults:
            raise RefusalError(400, "PropertyValueConflict", "The firmware could not apply the settings.", *changes)
        self.attributes |= self.pending
        if "secure_boot" in changes:
            self.machine.faults ^= {Fault.SECURE_BOOT}
        if (mode := self.maker.boot_mode) and mode[0] in changes:
            board = self.machine.board
            board.setup_mode = board.override[MODE] = "UEFI" if changes[mode[0]] == mode[1] else "Legacy"
        self.drop_pending()
        for name, value in changes.items():
            self.machine.note(Happening.SETTING_APPLIED, f"{name}={value}")

    def drop_pending(self) -> None:
        self.pending, self.pending_secure_boot = {}, None
        if self._dell:
            self._dell.has_bios_job = False

    def _note_boot_mode(self) -> None:
        if mode := self.maker.boot_mode:
            self.attributes[mode[0]] = mode[1 if self.machine.vendor.boot_mode(self.machine.board) == "UEFI" else 2]
