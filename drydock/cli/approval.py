"""What the operator has approved of a plan, and the questions that get the rest."""

from dataclasses import dataclass

import click

from drydock.cli.progress import printable
from drydock.client.shapes import Json
from drydock.objects.errors import DrydockError


@dataclass(slots=True)
class Approval:
    """A name also lets an unknown system be overwritten, so names are never asked for, or suggested for, an install."""

    install_blank: bool
    names: list[str]
    reboots: bool = False

    def ask_about(self, plan: Json) -> None:
        if installs := self._missing_installs(plan):
            click.echo(printable(f"These nodes would be installed: {' '.join(installs)}"), err=True)
            click.echo("One that turns out to run a system or to hold data is left alone, and fails.", err=True)
            self.install_blank = click.confirm("Install those that are blank?", err=True)
            if not self.install_blank:
                return
        if reboots := self._missing_reboots(plan):
            click.echo(printable(f"These nodes would be rebooted: {' '.join(reboots)}"), err=True)
            self.reboots = click.confirm("Reboot them?", err=True)
            if not self.reboots:
                return
        if wipes := self._missing_wipes(plan):
            click.echo(printable(f"These nodes would be WIPED: {' '.join(wipes)}"), err=True)
            typed = click.prompt("Type their names to approve", default="", show_default=False, err=True)
            self.names = [*self.names, *(name for name in typed.replace(",", " ").split() if name in wipes)]

    def check(self, plan: Json) -> None:
        """Raise, naming the flags that are missing, unless all of the plan is approved."""
        missing = []
        if self._missing_installs(plan):
            missing.append("The installs are not approved: --install-blank")
        if self._missing_reboots(plan):
            missing.append("The reboots are not approved: --approve-reboots")
        if wipes := self._missing_wipes(plan):
            missing.append(f"These wipes are not approved: --approve-wipes {','.join(wipes)}")
        if missing:
            raise DrydockError(f"nothing was done. {'. '.join(missing)}")

    def _missing_installs(self, plan: Json) -> list[str]:
        unnamed = self._unnamed(plan)
        return [] if self.install_blank else [change["node"] for change in unnamed if _is_plain_install(change)]

    def _missing_wipes(self, plan: Json) -> list[str]:
        return [change["node"] for change in self._unnamed(plan) if not _is_plain_install(change)]

    def _missing_reboots(self, plan: Json) -> list[str]:
        rebooted = [change["node"] for change in plan["changes"] if change.get("reboots") and not change["wipes"]]
        return [] if self.reboots else rebooted

    def _unnamed(self, plan: Json) -> list[Json]:
        return [change for change in plan["changes"] if change["wipes"] and change["node"] not in self.names]


def _is_plain_install(change: Json) -> bool:
    """One that also wipes drives to make a volume cannot first see that they are blank."""
    return change["change"] == "install" and not change.get("drives")
