"""What can be made to go wrong with one node."""

from enum import StrEnum

from drydock.objects.errors import DrydockError


class Fault(StrEnum):
    DEAD_BMC = "dead-bmc"
    HUNG_BMC = "hung-bmc"
    TRICKLING_BMC = "trickling-bmc"
    NO_CONSOLE = "no-console"
    NEVER_BOOTS = "never-boots"
    IGNORES_SHUTDOWN = "ignores-shutdown"
    SECURE_BOOT = "secure-boot"
    NO_THIRD_PARTY_CA = "no-third-party-ca"
    FOREIGN_BIOS_CHANGE = "foreign-bios-change"
    BIOS_DROPS_CHANGES = "bios-drops-changes"
    FLASH_FAILS = "flash-fails"
    FLASH_STALLS = "flash-stalls"
    FLASH_CHANGES_NOTHING = "flash-changes-nothing"
    INSTALL_FAILS = "install-fails"
    KEXEC_LOCKED_DOWN = "kexec-locked-down"
    KEXEC_HANGS = "kexec-hangs"
    DISK_FAILING = "disk-failing"
    MEMORY_FAILING = "memory-failing"
    BOOT_ACTION_FAILS = "boot-action-fails"
    CLOUD_INIT_FAILS = "cloud-init-fails"
    BOND_LOSES_SETTINGS = "bond-loses-settings"
    MOUNT_FAILS = "mount-fails"
    TALOS_UNCONFIGURED = "talos-unconfigured"
    CANNOT_PURGE = "cannot-purge"
    FEIGNS_ERASURE = "feigns-erasure"
    ERASURE_STALLS = "erasure-stalls"
    PROMENADE_FAILS = "promenade-fails"
    PROMENADE_HANGS = "promenade-hangs"
    PROMENADE_TRICKLES = "promenade-trickles"

    @classmethod
    def named(cls, name: str) -> "Fault":
        try:
            return cls(name)
        except ValueError:
            raise DrydockError(f"there is no fault {name!r}: choose from {', '.join(cls)}") from None
