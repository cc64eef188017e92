"""The kinds of hardware change, in the order in which they are made."""

from drydock.actions.declaration import Backend
from drydock.actions.hardware.bios.configurer import BiosConfigurer
from drydock.actions.hardware.configurer import Configurer
from drydock.actions.hardware.firmware.configurer import FirmwareConfigurer
from drydock.actions.hardware.raid.configurer import RaidConfigurer

# Firmware goes before the settings, which a new BIOS may reset. RAID goes after, since a setting may show a controller.
_KINDS: tuple[type[Configurer], ...] = (FirmwareConfigurer, BiosConfigurer, RaidConfigurer)


def configurers(backend: Backend) -> list[Configurer]:
    return [kind(backend) for kind in _KINDS]
