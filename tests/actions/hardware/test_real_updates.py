"""Firmware designs, and the requests that they lead to, against the replies that six real BMCs gave."""

import json
from contextlib import closing, contextmanager

import pytest
from pydantic import ValidationError

from drydock.drivers.oob.redfish.driver import RedfishDriver
from drydock.objects.hardware.firmware_design import Role, components_meant
from drydock.objects.hardware.updates import Delivery, UpdateState
from drydock.objects.hosts import HardwareProfile
from drydock.objects.site import Bmc
from tests.support.data import DATA, needs_data
from tests.support.loopback import serving
from tests.support.plugins import build_driver

IMAGE = {"version": "1", "url": "https://files.example/bios.bin", "sha256": "A" * 64}
SERVICE = "/redfish/v1/UpdateService"


@contextmanager
def recording(vendor, **more):
    """Yield a driver, its BMC, and the path and body of each POST to anything but the sessions."""
    root, posts = DATA / "redfish" / vendor, []
    documents = json.loads((root / "hardware.json").read_text())
    documents |= {f"/{one.parent.relative_to(root)}": json.loads(one.read_text()) for one in root.rglob("index.json")}
    documents = {path.lower().rstrip("/"): body for path, body in documents.items()}
    documents[SERVICE.lower()] |= more

    def answer(exchange):
        if exchange.command == "POST" and "session" not in exchange.path.lower():
            posts.append((exchange.path, exchange.body))
            return exchange.reply(200, {})
        body = documents.get(exchange.path.lower().rstrip("/")) if exchange.command == "GET" else None
        return exchange.reply(200, body) if body else exchange.reply(404)

    with serving(answer) as port, closing(build_driver(RedfishDriver)) as driver:
        login = {"account": "admin", "credential": "secret", "port": str(port), "use_ssl": "false"}
        system = {"ami-nvidia-dgx": {"system_id": "DGX"}, "openbmc-nvidia-gb200": {"system_id": "System_0"}}
        yield driver, Bmc("redfish", "127.0.0.1", login | system.get(vendor, {})), posts


@needs_data
@pytest.mark.parametrize(
    ("vendor", "bmc_name", "bios_name", "target", "words"),
    [
        ("dell-idrac", "iDRAC.Embedded.1-1", "BIOS.Setup.1-1", f"{SERVICE}/MultipartUpload", b'ApplyTime": "OnReset"'),
        ("hpe-ilo", "iLO 5", "System ROM", f"{SERVICE}/Actions/UpdateService.SimpleUpdate", b'Protocol": "HTTPS"'),
        ("lenovo-xcc", "BMC-Primary", "UEFI", "/mfwupdate", b'"Targets": []'),
        ("supermicro", "BMC", "BIOS", f"{SERVICE}/upload", b'"PreserveNVRAM": true'),
        ("ami-nvidia-dgx", "HostBMC_0", "HostBIOS_0", f"{SERVICE}/upload", b'FirmwareInventory/HostBIOS_0"]'),
        ("openbmc-nvidia-gb200", "FW_BMC_0", "UEFI", f"{SERVICE}/update-multipart", b'"ForceUpdate": true'),
    ],
)
def test_each_recording_has_one_bmc_and_one_bios_and_a_way_to_update(
    tmp_path, vendor, bmc_name, bios_name, target, words
):
    (file := tmp_path / "image").write_bytes(b"\r\n\xff--")
    with recording(vendor) as (driver, bmc, posts):
        service = driver.read_update_service(bmc)
        meant = {role: tuple(components_meant(role, service.running)) for role in ("bmc", "bios")}
        assert [[one.component for one in found] for found in meant.values()] == [[bmc_name], [bios_name]]
        assert service.model and [one for one in driver.list_updates(bmc) if not one.state.has_ended] == []

        source = file if service.takes_push else IMAGE["url"]
        driver.send_firmware(bmc, Delivery(Role.BIOS, meant["bios"], "bios.bin", source))

    ((path, body),) = posts
    assert path == target and words in body
    assert (b'filename="bios.bin"' in body and b"\r\n\r\n\r\n\xff--\r\n--" in body) is service.takes_push


@needs_data
@pytest.mark.parametrize(("word", "state"), [("Writing", UpdateState.RUNNING), ("Error", UpdateState.FAILED)])
def test_an_ilo_that_names_no_task_is_followed_in_its_update_service(word, state):
    with recording("hpe-ilo", Oem={"Hpe": {"State": word}}) as (driver, bmc, _):
        path = driver.send_firmware(bmc, Delivery(Role.BIOS, (), "bios.bin", IMAGE["url"]))
        assert driver.read_update(bmc, path).state is state


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"sha256": "abc"}, "64 hexadecimal digits"),
        ({"url": "bios.bin"}, "must lead to a file"),
        ({"url": "deckhand+https://deckhand.example/revisions/1/documents"}, "must lead to a file"),
        ({"url": "promenade+http://promenade.example/join"}, "must lead to a file"),
        ({"url": "ftp://files.example/bios.bin"}, "must lead to a file"),
        ({"url": "https://me:secret@files.example/bios.bin"}, "must not hold a user"),
        ({"url": "file:///srv/bios.bin", "transfer": "pull"}, "cannot pull"),
        ({"version": " "}, "one line"),
        ({}, "needs `model`"),
    ],
)
def test_a_bad_baseline_is_an_error_in_the_design(change, words):
    with pytest.raises(ValidationError, match=words):
        HardwareProfile(model="R640" if change else None, firmware={"bios": IMAGE | change})
