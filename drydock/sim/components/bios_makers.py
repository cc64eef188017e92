"""Each maker's BIOS: a few of its attributes, and how its Redfish resources differ.

The names, paths and habits are those of the makers' folders under tests/mockups in github.com/NVIDIA/libredfish.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from drydock.objects.hardware.attributes import Value
from drydock.objects.hardware.bios_design import NEUTRAL_NAMES, attributes_meant

_ENABLED, _ENABLE = ("Enabled", "Disabled"), ("Enable", "Disable")


@dataclass(frozen=True, slots=True)
class Attribute:
    """One BIOS attribute. Its type follows from its first value."""

    default: Value
    choices: tuple[str, ...] = ()
    bounds: tuple[int, int] | None = None
    """Of a number, or of a text's length."""
    is_read_only: bool = False
    needs: tuple[str, str] | None = None
    """It can be written only while that other attribute has that value."""
    is_hidden_meanwhile: bool = False
    """Whether it is then not listed at all."""


def _one_of(*choices: str) -> Attribute:
    return Attribute(choices[0], choices)


@dataclass(frozen=True, slots=True)
class BiosMaker:
    """How one maker's BIOS looks through its BMC."""

    attributes: Mapping[str, Attribute]
    name: str = "Bios"
    settings_name: str = "Settings"
    when_idle: Literal["empty", "copy", "absent"] = "empty"
    """What the settings resource has for `Attributes` while nothing is pending."""
    apply_times: tuple[str, ...] = ()
    registry_named: str | None = "BiosAttributeRegistry.1.0.0"
    registry_listed: str = "BiosAttributeRegistry.1.0.0"
    numbers_values: bool = False
    """Whether the registry's values are numbers, while the machine reads and takes their display names."""
    keeps_pending: bool = False
    """Whether a value that equals the present one stays listed."""
    reports_attempts: bool = False
    boot_mode: tuple[str, str, str] | None = None
    """The attribute that holds the boot mode, and its values for UEFI and for legacy."""
    secure_boot: str | None = None
    """The attribute that mirrors Secure Boot."""

    @property
    def foreign_attribute(self) -> str:
        """The one that the fault `foreign-bios-change` stages. No neutral name stands for it."""
        neutral = {name for key in NEUTRAL_NAMES for name in attributes_meant(key, self.attributes)}
        return next(name for name, one in self.attributes.items() if one.choices and name not in neutral)


MAKERS: Mapping[str, BiosMaker] = {
    "plain": BiosMaker(
        {
            "LogicalProc": _one_of(*_ENABLED),
            "Sriov": _one_of(*reversed(_ENABLED)),
            "ProcVirtualization": _one_of(*_ENABLED),
            "IommuSupport": _one_of(*_ENABLED),
            "PowerProfile": _one_of("Balanced", "Performance"),
            "QuietBoot": Attribute(True),
            "BootTimeout": Attribute(5, bounds=(0, 60)),
            "AssetTag": Attribute("", bounds=(0, 32)),
            "MemorySize": Attribute("256 GB", is_read_only=True),
        }
    ),
    "dell": BiosMaker(
        {
            "LogicalProc": _one_of(*_ENABLED),
            "SriovGlobalEnable": _one_of(*reversed(_ENABLED)),
            "ProcVirtualization": _one_of(*_ENABLED),
            "SysProfile": _one_of("PerfPerWattOptimizedDapc", "PerfOptimized", "Custom"),
            "ProcCStates": Attribute("Enabled", _ENABLED, needs=("SysProfile", "Custom")),
            "NumLock": _one_of("On", "Off"),
            "SerialComm": _one_of("Off", "OnNoConRedir", "OnConRedir"),
            "AcPwrRcvryUserDelay": Attribute(60, bounds=(60, 600)),
            "AssetTag": Attribute("", bounds=(0, 63)),
            "SysMemSize": Attribute("256 GB", is_read_only=True),
            "BootMode": _one_of("Uefi", "Bios"),
            "OneTimeBootMode": _one_of("Disabled", "OneTimeUefiBootSeq"),
            "SecureBoot": _one_of(*reversed(_ENABLED)),
            "SHA256SetupPassword": Attribute("5e" * 32, bounds=(0, 64)),
            "SHA256SetupPasswordSalt": Attribute("a7" * 16, bounds=(0, 32)),
        },
        apply_times=("OnReset", "AtMaintenanceWindowStart", "InMaintenanceWindowOnReset"),
        registry_named="BiosAttributeRegistry.v1_0_3",
        registry_listed="BiosAttributeRegistry.v1_0_0",
        boot_mode=("BootMode", "Uefi", "Bios"),
        secure_boot="SecureBoot",
    ),
    "hpe": BiosMaker(
        {
            "ProcHyperthreading": _one_of(*_ENABLED),
            "Sriov": _one_of(*reversed(_ENABLED)),
            "ProcVirtualization": _one_of(*_ENABLED),
            "IntelProcVtd": _one_of(*_ENABLED),
            "WorkloadProfile": _one_of("GeneralPowerEfficientCompute", "LowLatency", "Custom"),
            "SerialConsoleBaudRate": _one_of("115200", "57600", "9600"),
            "MinimumSevAsid": Attribute(1, bounds=(1, 510)),
            "ServerAssetTag": Attribute("", bounds=(0, 32)),
            "BootMode": _one_of("Uefi", "LegacyBios"),
            "SecureBootStatus": Attribute("Disabled", _ENABLED, is_read_only=True),
        },
        name="bios",
        settings_name="settings",
        when_idle="copy",
        registry_named="BiosAttributeRegistryU32.v1_2_68",
        registry_listed="BiosAttributeRegistryU32.v1_2_68",
        reports_attempts=True,
        boot_mode=("BootMode", "Uefi", "LegacyBios"),
        secure_boot="SecureBootStatus",
    ),
    "lenovo": BiosMaker(
        {
            "Processors_HyperThreading": _one_of(*_ENABLED),
            "DevicesandIOPorts_SRIOV": _one_of(*reversed(_ENABLED)),
            "Processors_IntelVirtualizationTechnology": _one_of(*_ENABLED),
            "DevicesandIOPorts_IntelVTforDirectedIOVTd": _one_of(*_ENABLED),
            "OperatingModes_ChooseOperatingMode": _one_of("Efficiency_FavorPerformance", "MaximumPerformance"),
            "SystemRecovery_POSTWatchdogTimerValue": Attribute(5, bounds=(5, 20)),
            "TrustedComputingGroup_DeviceStatus": Attribute("TPM2.0 Device present.", is_read_only=True),
            "BootModes_SystemBootMode": _one_of("UEFIMode", "LegacyMode"),
            "SecureBootConfiguration_SecureBootSetting": _one_of(*reversed(_ENABLED)),
        },
        settings_name="Pending",
        when_idle="copy",
        apply_times=("OnReset",),
        reports_attempts=True,
        boot_mode=("BootModes_SystemBootMode", "UEFIMode", "LegacyMode"),
        secure_boot="SecureBootConfiguration_SecureBootSetting",
    ),
    "supermicro": BiosMaker(
        {
            "Hyper_Threading_ALL__F27F": _one_of(*_ENABLE),
            "SR_IOVSupport_0047": _one_of(*reversed(_ENABLED)),
            "IntelVirtualizationTechnology_3C6F": _one_of(*_ENABLE),
            "IntelVTforDirectedI_O_VT_d__1E32": _one_of(*_ENABLE),
            "QuietBoot_002E": Attribute(True),
            "WatchDogFunction_0033": _one_of(*reversed(_ENABLED)),
            "WatchDogAction_0034": Attribute(
                "Reset", ("Reset", "NMI"), needs=("WatchDogFunction_0033", "Enabled"), is_hidden_meanwhile=True
            ),
        },
        settings_name="SD",
        when_idle="absent",
        registry_named="BiosAttributeRegistry.v1_0_0",
        registry_listed="BiosAttributeRegistry",
        numbers_values=True,
        keeps_pending=True,
    ),
    "ami": BiosMaker(
        {
            "ProcessorHyperThreadingDisable": _one_of(*_ENABLED),
            "SriovSupport": _one_of(*reversed(_ENABLED)),
            "SRIOVEnable": _one_of(*reversed(_ENABLE)),
            "ProcessorVmxEnable": _one_of(*_ENABLE),
            "VTdSupport": _one_of(*_ENABLE),
            "AcpiSpcrBaudRate": _one_of("115200", "19200", "9600"),
            "ConsoleRedirectionEnable0": Attribute(True),
        },
        settings_name="SD",
        when_idle="copy",
    ),
    # The GB200's processor has no SMT, and none of its attributes has a neutral meaning. This tray is an x86 one.
    "openbmc": BiosMaker(
        {
            "Hyper-Threading": _one_of(*_ENABLED),
            "SriovSupport": _one_of(*reversed(_ENABLED)),
            "ProcessorVmxEnable": _one_of(*_ENABLED),
            "VTdSupport": _one_of(*_ENABLED),
            "EmbeddedUefiShell": _one_of(*_ENABLED),
            "ResizableBar": Attribute(False),
            "MemoryTestBitFadeDelay": Attribute(0, bounds=(0, -1)),
            "ProductAssetTag": Attribute("", bounds=(0, 32)),
        },
        registry_named=None,
        registry_listed="BiosAttributeRegistry",
    ),
}
