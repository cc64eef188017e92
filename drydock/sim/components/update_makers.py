"""How each maker's BMC takes a firmware image, and what it then does.

The services are those in tests/mockups of github.com/NVIDIA/libredfish, and the parameters those in its src/. The
habits are from Ironic's redfish/firmware.py and its release notes, and github.com/NVIDIA/bare-metal-manager-core.
"""

from dataclasses import dataclass, field

from drydock.sim.components.firmware import UPDATE_SERVICE
from drydock.sim.messages import Document

_UPLOAD = f"{UPDATE_SERVICE}/upload"


@dataclass(frozen=True, slots=True)
class Maker:
    """One maker's UpdateService."""

    push_path: str | None = _UPLOAD
    pulls: bool = True
    members: Document = field(default_factory=dict)
    names_task_in_header: bool = False
    """In `Location`. The others name it in the body alone."""
    needs_inventory_target: bool = False
    forgets_settings: bool = False
    """Unless the request has the flags that preserve them."""
    needs_bmc_reset: bool = False
    nic_awaits_boot: bool = False
    """Whether a NIC's task stays at Starting until the host boots."""
    forgets_task: bool = False
    """Whether a task is gone once the image is staged."""


_MAKERS = {
    "dell": Maker(f"{UPDATE_SERVICE}/MultipartUpload", names_task_in_header=True, forgets_task=True),
    "hpe": Maker(None, nic_awaits_boot=True),
    "lenovo": Maker("/mfwupdate", members={"MaxImageSizeBytes": 250_000_000}, needs_bmc_reset=True),
    "supermicro": Maker(forgets_settings=True),
    "ami": Maker(members={"Oem": {"Ami": {}}}, names_task_in_header=True, needs_inventory_target=True),
    "openbmc": Maker(f"{UPDATE_SERVICE}/update-multipart", False, {"Oem": {"Nvidia": {}}}, forgets_task=True),
}


def maker_of(name: str) -> Maker:
    return _MAKERS.get(name, Maker())
