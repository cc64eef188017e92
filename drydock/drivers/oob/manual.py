"""The `manual` driver: a person presses the button, and says so by writing `on` or `off` to a file.

Until then each call raises the instruction, which the task shows while it waits.
"""

import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import ClassVar
from urllib.parse import quote

from oslo_config import cfg

from drydock.drivers.oob.settings import machine_name_of
from drydock.drivers.oob.survey import Survey
from drydock.drivers.plugin import Environment
from drydock.objects.errors import DrydockError, PersonNeededError
from drydock.objects.findings import Level
from drydock.objects.identity import Identity
from drydock.objects.machines import BootDevice, BootMode, PowerState
from drydock.objects.site import Bmc


class ManualDriver:
    """The OOB driver for a machine that has no BMC."""

    options: ClassVar[Mapping[str, Sequence[cfg.Opt]]] = {}

    def __init__(self, environment: Environment) -> None:
        self._directory = environment.state_dir / "manual"

    def identify(self, bmc: Bmc) -> Identity:
        """Nothing is known, so the node needs a `boot_mac`."""
        return Identity()

    def power_state(self, bmc: Bmc) -> PowerState:
        said = self._read(bmc, "power")
        if said not in (PowerState.ON, PowerState.OFF):
            raise PersonNeededError(
                f"say whether {machine_name_of(bmc)} is powered on: "
                f"run `{self._confirmation(bmc, PowerState.OFF)}`, or the same with `on`"
            )
        return PowerState(said)

    def set_power(self, bmc: Bmc, state: PowerState) -> None:
        if self._read(bmc, "power") == state:
            return
        boot = self._read(bmc, "boot") if state is PowerState.ON else None
        raise PersonNeededError(
            f"power {machine_name_of(bmc)} {state} by hand{f' and boot it from {boot}' if boot else ''}, "
            f"then run `{self._confirmation(bmc, state)}`"
        )

    def set_boot_device(self, bmc: Bmc, device: BootDevice, mode: BootMode | None) -> None:
        """Remember the device, to name it when the operator is next asked to power the machine on."""
        path = self._file(bmc, "boot")
        try:
            path.write_text(f"the {device}" + (f" in {mode} mode" if mode else ""))
        except OSError as error:
            raise DrydockError(f"cannot write {path}: {error.strerror}") from error

    def survey(self, bmc: Bmc, survey: Survey) -> None:
        survey.identity = Identity()
        message = "the machine has no BMC, so nothing was checked, and a task will ask a person to switch it"
        survey.note(Level.INFO, "manual", message, "Check its boot mode, PXE and Secure Boot in the firmware's setup.")

    def close(self) -> None:
        """Nothing is held open."""

    def _confirmation(self, bmc: Bmc, state: PowerState) -> str:
        return f"echo {state} > {shlex.quote(str(self._file(bmc, 'power')))}"

    def _read(self, bmc: Bmc, kind: str) -> str | None:
        path = self._file(bmc, kind)
        try:
            return path.read_text(errors="replace").strip().lower()
        except FileNotFoundError:
            return None
        except OSError as error:
            raise DrydockError(f"cannot read {path}: {error.strerror}") from error

    def _file(self, bmc: Bmc, kind: str) -> Path:
        try:
            self._directory.mkdir(exist_ok=True)
        except OSError as error:
            raise DrydockError(f"cannot create {self._directory}: {error.strerror}") from error
        return self._directory.absolute() / f"{quote(machine_name_of(bmc), safe='')}.{kind}"
