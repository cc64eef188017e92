"""The option `erase`, of the actions that erase disks."""

from dataclasses import replace
from typing import Self

from pydantic import Field, model_validator

from drydock.actions.options import Options
from drydock.drivers.node.interface import NodeDriver, Purger
from drydock.objects.erasure.levels import Erase
from drydock.objects.errors import BadRequestError
from drydock.objects.tasks import TaskOptions


class EraseOptions(Options):
    """The options of an action that erases disks."""

    erase: Erase | None = Field(
        None, description="How to erase: remove signatures (the default), overwrite, or have each drive purge itself."
    )

    @model_validator(mode="after")
    def _agrees_with_full_erase(self) -> Self:
        if self.full_erase and self.erase not in (None, Erase.CLEAR):
            raise ValueError(f"full_erase means erase: clear, which contradicts erase: {self.erase}")
        return self

    def stored(self) -> TaskOptions:
        """A node driver from before this option knows a `clear` by `full_erase`."""
        stored = super().stored()
        is_full = self.full_erase or self.erase is Erase.CLEAR
        return replace(stored, full_erase=is_full, extra={"erase": self.erase.value} if self.erase else {})


def refuse_what_the_driver_lacks(options: Options, driver: NodeDriver) -> None:
    is_purge = isinstance(options, EraseOptions) and options.erase is Erase.PURGE
    if is_purge and not (isinstance(driver, Purger) and driver.can_purge):
        raise BadRequestError(
            "This site's node driver cannot promise a purge: MAAS, for one, overwrites a drive that has no secure "
            "erase and reports success. Ask for erase: clear, or use the netboot driver"
        )
