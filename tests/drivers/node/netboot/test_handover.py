"""A finished install, on a BMC that will not set the boot device or eject the CD."""

from types import SimpleNamespace
from unittest.mock import Mock

import pytest

from drydock.drivers.binding import WrongMachineError
from drydock.drivers.node.netboot import handover
from drydock.drivers.node.netboot.images import ImageStore
from drydock.drivers.node.netboot.media import Media
from drydock.drivers.oob.interface import VirtualMedia
from drydock.objects.errors import BusyError, DrydockError
from drydock.objects.machines import PowerState
from drydock.objects.outcomes import Done
from drydock.objects.tasks import Run, StepRecord
from tests.support.hardware import site_with


@pytest.fixture
def run_step(monkeypatch):
    def run(name, error, now=0, vendor="Acme"):
        monkeypatch.setattr(handover, "inventory_of", lambda _: SimpleNamespace(vendor=vendor, boot_mode="uefi"))
        oob = Mock(**{"power_state.return_value": PowerState.OFF, "set_boot_device.side_effect": error})
        (step,) = (
            one for one in handover.handover_steps(oob, Mock(**{"eject.side_effect": error}), 1) if one.name == name
        )
        return step.run(
            Mock(now=now, inbox={}, progress={}, task=Mock(run=Run(deadline=300, history=(StepRecord(name, 0),))))
        )

    return run


@pytest.mark.parametrize("name", ["stop_installer", "set_disk_boot"])
@pytest.mark.parametrize(("error", "now"), [(DrydockError("No."), 0), (BusyError("No."), 150)])
def test_a_refusal_or_a_fault_that_lasts_is_a_warning(run_step, name, error, now):
    outcome = run_step(name, error, now)
    assert isinstance(outcome, Done)
    assert outcome.effects[0].text.startswith("Warning: ")
    assert outcome.effects[0].text.endswith(": No.")


@pytest.mark.parametrize(("error", "now"), [(BusyError("No."), 149), (WrongMachineError("No."), 299)])
def test_a_fault_that_may_pass_is_retried_and_another_machine_is_never_passed_over(run_step, error, now):
    with pytest.raises(type(error)):
        run_step("set_disk_boot", error, now)


def test_a_lenovo_in_uefi_mode_gets_no_override_by_any_protocol(run_step):
    outcome = run_step("set_disk_boot", AssertionError("it was sent"), vendor="Lenovo")
    assert "UEFI entry" in outcome.effects[0].text


def test_where_the_design_has_no_boot_mode_the_disk_is_booted_in_the_installers(monkeypatch):
    monkeypatch.setattr(handover, "inventory_of", lambda _: SimpleNamespace(vendor="Supermicro", boot_mode="uefi"))
    oob, context = Mock(), Mock(now=0, task=Mock(run=Run()), **{"node.hardware.boot_mode": None})
    handover.handover_steps(oob, Mock(), 1)[1].run(context)
    assert oob.set_boot_device.call_args.args[2] == "uefi"


def test_the_cd_is_not_rebuilt_while_the_bmc_may_be_reading_it(tmp_path, monkeypatch):
    site, node = site_with(
        oob={"type": "redfish", "virtual_media": "true"},
        networks={"pxe": {"cidr": "203.0.113.0/24"}},
        interfaces={"eth": {"device_link": "link", "networks": ["pxe"]}},
        addressing=[{"network": "pxe", "address": "203.0.113.10"}],
    )
    images = ImageStore(tmp_path)
    (images.directory / "media").mkdir(exist_ok=True)
    make_cd = Mock(side_effect=lambda images, name, _: (images.directory / name).touch())
    monkeypatch.setattr("drydock.drivers.node.netboot.media.make_cd", make_cd)
    media = Media(
        Mock(VirtualMedia), images, Mock(url="http://203.0.113.1:9001", kernel_arguments=(), boot_dir=tmp_path)
    )
    for _ in range(2):
        media.insert(Mock(site=site, node=node), 0, None)
    assert make_cd.call_count == 1
