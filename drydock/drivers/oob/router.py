"""Passes each call to the driver for the BMC's type."""

from collections.abc import Callable, Mapping

from drydock.drivers.abilities import Access
from drydock.drivers.binding import confirm_expected
from drydock.drivers.oob.interface import Oob, VirtualMedia, VirtualMediaCheck
from drydock.objects.errors import DrydockError
from drydock.objects.identity import Identity
from drydock.objects.machines import BootDevice, BootMode, PowerState
from drydock.objects.site import Bmc


class OobRouter:
    """An `Oob` that picks the driver by the BMC's type and fills in its credential."""

    def __init__(self, drivers: Mapping[str, Oob], with_credential: Callable[[Bmc], Bmc]) -> None:
        self._drivers = drivers
        self._with_credential = with_credential

    def identify(self, bmc: Bmc) -> Identity:
        return self._driver(bmc).identify(self._with_credential(bmc))

    def power_state(self, bmc: Bmc) -> PowerState:
        return self._driver(bmc).power_state(self._confirmed(bmc))

    def set_power(self, bmc: Bmc, state: PowerState) -> None:
        self._driver(bmc).set_power(self._confirmed(bmc), state)

    def set_boot_device(self, bmc: Bmc, device: BootDevice, mode: BootMode | None) -> None:
        self._driver(bmc).set_boot_device(self._confirmed(bmc), device, mode)

    def boot_from_image(self, bmc: Bmc, url: str, mode: BootMode | None) -> None:
        self._drive(bmc).boot_from_image(self._confirmed(bmc), url, mode)

    def eject_image(self, bmc: Bmc) -> None:
        self._drive(bmc).eject_image(self._confirmed(bmc))

    def check_virtual_media(self, bmc: Bmc) -> None:
        if isinstance(drive := self._drive(bmc), VirtualMediaCheck):
            drive.check_virtual_media(self._with_credential(bmc))

    def has_ability(self, kind: type, bmc: Bmc) -> bool:
        return isinstance(self._driver(bmc), kind)

    def lend(self, kind: type, bmc: Bmc, access: Access) -> tuple[object, Bmc]:
        return self._driver(bmc), self._confirmed(bmc)

    def _confirmed(self, bmc: Bmc) -> Bmc:
        """Return `bmc` with its credential, after checking `bmc.expected` for a driver that does not do so itself."""
        driver, bmc = self._driver(bmc), self._with_credential(bmc)
        if bmc.expected and not getattr(driver, "checks_identity", False):
            confirm_expected(bmc, driver.identify(bmc))
        return bmc

    def _drive(self, bmc: Bmc) -> VirtualMedia:
        driver = self._driver(bmc)
        if not isinstance(driver, VirtualMedia):
            raise DrydockError(f"oob.type {bmc.type} has no virtual media")
        return driver

    def _driver(self, bmc: Bmc) -> Oob:
        if bmc.type is None or bmc.type not in self._drivers:
            given = "the node has no oob.type" if bmc.type is None else f"oob.type {bmc.type!r} has no driver"
            raise DrydockError(f"{given}; this service has {', '.join(sorted(self._drivers)) or 'none'}")
        return self._drivers[bmc.type]
