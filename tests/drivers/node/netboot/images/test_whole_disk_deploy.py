"""Nodes that take a whole-disk image: what their design may say, and their deploy on the simulated rack."""

import json

import pytest
import yaml
from click.testing import CliRunner

from drydock.agent import link
from drydock.cli.main import main
from drydock.design.compile.compiler import compile_design
from drydock.design.layout.disks import lay_out_disks
from drydock.design.read.references import DesignFile
from drydock.drivers.node.maas.node_storage import unsupported_storage
from drydock.drivers.node.netboot.images import ImageStore
from drydock.drivers.node.netboot.images.fit import plan_whole_disk
from drydock.drivers.node.netboot.images.sources import no_progress
from drydock.drivers.node.netboot.images.whole_disk import add_whole_disk
from drydock.objects.errors import DrydockError
from drydock.sim.components.loaders import made_up_loader
from drydock.sim.faults import Fault
from tests.support.disk_images import MIB, put, raw_disk
from tests.support.hardware import disk, inventory, site_with
from tests.support.site import design_of, errors_of, messages_of, named

SRV = {"name": "data", "size": ">1g", "filesystem": {"mountpoint": "/srv/more"}}


def changed(documents, profile, name, **use):
    """Return the same disk with another use."""
    device = named(documents, "HostProfile", profile)["storage"]["physical_devices"][name]
    return {"match": device.get("match"), **use}


def whole_disk_design():
    documents = design_of(1)
    base = named(documents, "HostProfile", "base")
    base["storage"] = {"physical_devices": {"system-disk": changed(documents, "base", "system-disk", image=True)}}
    base["platform"] = {"image": "cloud"}
    return documents


def errors_with(**node):
    documents = whole_disk_design()
    named(documents, "BaremetalNode", "n1").update(node)
    design = compile_design([DesignFile("site.yaml", yaml.safe_dump_all(documents).encode())])
    return " ".join(error.message for error in design.errors)


def devices(**entries):
    return {"storage": {"physical_devices": {name.replace("_", "-"): entry for name, entry in entries.items()}}}


def test_a_design_with_an_image_disk_needs_no_root_and_keeps_its_other_disks():
    assert errors_with(**devices(sdx={"partitions": [SRV]}, sdy={"keep": True})) == ""


@pytest.mark.parametrize(
    ("node", "cause"),
    [
        (devices(system_disk={"partitions": [SRV]}), "both partitions and image: true"),
        (devices(system_disk={"volume_group": "data"}), "both a volume_group and image: true"),
        (devices(system_disk={"keep": True}), "both keep: true and image: true"),
        (devices(sdx={"image": True}), "only one disk can take the image"),
        (devices(sdx={"partitions": [SRV | {"bootable": True}]}), "it gets no boot loader"),
        (devices(sdx={"partitions": [SRV], "labels": {"bootdrive": "true"}}), "cannot be the bootdrive"),
        (devices(sdx={"partitions": [SRV | {"filesystem": {"mountpoint": "/"}}]}), "brings /, which"),
        (devices(sdx={"partitions": [SRV | {"filesystem": {"mountpoint": "/var/"}}]}), "brings /var, which"),
        ({"platform": {"kernel_params": {"quiet": True}}}, "so quiet cannot apply"),
        ({"platform": {"kernel": "hwe-24.04"}}, "brings its own kernel"),
    ],
)
def test_what_a_whole_disk_cannot_honour_is_an_error_of_the_design(node, cause):
    assert cause in errors_with(**node)


def test_maas_says_that_it_cannot_write_the_image():
    _, node = site_with(**devices(sda={"image": True}))
    assert "needs the netboot driver" in next(unsupported_storage(node))


def plan_for(tmp_path, target, mode="uefi", **layout):
    image = add_whole_disk(ImageStore(tmp_path / "images"), "os", raw_disk(tmp_path, **layout), None, no_progress)
    _, node = site_with(**devices(sdb={"partitions": [SRV]}, sda={"image": True}))
    return plan_whole_disk(image, lay_out_disks(node, inventory([target, disk("sdb")], boot_mode=mode)), mode)


def test_the_smallest_disk_that_fits_has_its_config_drive_right_after_the_image(tmp_path):
    plan = plan_for(tmp_path, disk(size=73 * MIB, sector_size=512))
    assert (plan["disk"], plan["config_drive_start"]) == (1, 8 * MIB)
    assert (plan["loader"]["partition"], plan["loader"]["path"]) == (15, r"\EFI\BOOT\BOOTX64.EFI")


def test_with_an_mbr_the_config_drive_stays_within_its_reach(tmp_path):
    assert plan_for(tmp_path, disk(size=8 * 10**12), table="dos")["config_drive_start"] == 2**41 - 65 * MIB


@pytest.mark.parametrize("mode", ["bios", "uefi"])
def test_an_image_with_no_known_loader_is_tried_in_either_mode(mode, tmp_path):
    assert plan_for(tmp_path, disk(), mode, esp=None, boot_code=b"")["loader"] is None


@pytest.mark.parametrize(
    ("target", "mode", "layout", "cause"),
    [
        ({"size": 73 * MIB - 512}, "uefi", {}, "does not fit: with its config drive it needs 73 MiB"),
        ({"sector_size": 4096}, "uefi", {}, "made for sectors of 512 bytes"),
        ({"sector_size": 512}, "uefi", {"sector": 4096}, "made for sectors of 4096 bytes"),
        ({}, "uefi", {"esp": None}, "a boot loader only for bios"),
        ({}, "bios", {"boot_code": b""}, "a boot loader only for uefi"),
    ],
)
def test_an_image_that_does_not_suit_the_machine_is_refused(target, mode, layout, cause, tmp_path):
    with pytest.raises(DrydockError, match=cause):
        plan_for(tmp_path, disk(**target), mode, **layout)


@pytest.fixture
def site(open_site):
    return open_site(whole_disk_design())


@pytest.fixture
def images(site):
    return ImageStore(site.directory / "rack/images")


def said_by(site, task):
    return str(messages_of(site.get(f"/tasks/{task['subtask_id_list'][0]}")))


@pytest.mark.slow
def test_a_whole_disk_is_deployed_and_a_twin_that_it_leaves_behind_draws_a_warning(site, images, tmp_path):
    image = add_whole_disk(images, "cloud", raw_disk(tmp_path), None, no_progress)
    assert "twin" not in said_by(site, site.deploy())
    (order,) = site.machines["n1"].orders
    assert order["version"] == 3
    assert order["disks"][order["whole_disk"]["disk"]]["partitions"] == []
    assert [filesystem["mountpoint"] for filesystem in order["filesystems"]] == ["/srv"]
    assert site.get("/nodes/n1")["image"] == {"name": "cloud", "sha256": image.sha256}

    def move_the_image(documents):
        system = changed(documents, "base", "system-disk", image=False, keep=True)
        data = changed(documents, "worker", "data-disk", image=True)
        named(documents, "HostProfile", "worker").update(devices(system_disk=system, data_disk=data))

    site.edit_design(move_the_image)
    said = said_by(site, site.succeed("redeploy_nodes", "n1"))
    assert "holds a twin of the image" in said
    assert "is another config drive" in said


@pytest.mark.slow
def test_an_image_that_cannot_work_costs_a_running_node_neither_its_power_nor_its_system(site, images, tmp_path):
    site.deploy()
    before = site.counters()

    def refusal():
        (error,) = errors_of(site.run("redeploy_nodes", "n1"))
        assert site.counters() == before
        return error

    add_whole_disk(images, "cloud", raw_disk(tmp_path, esp=None), None, no_progress)
    assert "a boot loader only for bios" in refusal()
    images.add("cloud", tmp_path / "disk.raw")
    assert "is a root filesystem, not a whole disk" in refusal()
    assert "n1 cannot be deployed" in said_by(site, site.succeed("verify_site"))


def test_a_whole_disk_is_not_written_over_a_designs_partitions(open_site, tmp_path):
    site = open_site(1)
    site.succeed("prepare_nodes")
    before = site.counters()
    add_whole_disk(ImageStore(site.directory / "rack/images"), "debian", raw_disk(tmp_path), None, no_progress)
    (error,) = errors_of(site.run("deploy_nodes"))
    assert "Mark the disk that is to take it with image: true" in error
    assert site.counters() == before


@pytest.mark.slow
def test_a_damaged_image_and_an_old_ramdisk_write_nothing(site, images, monkeypatch):
    site.succeed("prepare_nodes")
    put(images.find("cloud").path, 3, b"damage")
    (error,) = errors_of(site.run("deploy_nodes"))
    assert "piece 1 of 1 of the image has the SHA-256" in error
    assert "No disk was written" in error

    monkeypatch.setattr(link, "VERSION", 2)
    (error,) = errors_of(site.run("deploy_nodes"))
    assert "the ramdisk is too old" in error
    assert site.machines["n1"].installs == 0


@pytest.mark.slow
def test_a_design_with_a_whole_disk_rehearses(tmp_path):
    (design := tmp_path / "site.yaml").write_text(yaml.safe_dump_all(whole_disk_design()))
    result = CliRunner().invoke(main, ["rehearse", str(design), "--json"])
    assert result.exit_code == 0, result.output
    succeeded = {task["action"]: task["result"]["successes"] for task in json.loads(result.stdout)["tasks"]}
    assert succeeded["deploy_nodes"] == succeeded["destroy_nodes"] == ["n1"]


@pytest.mark.slow
def test_secure_boot_judges_a_whole_disk_by_its_shim_and_the_grub_beside_it(site, images, tmp_path):
    site.machines["n1"].faults.add(Fault.SECURE_BOOT)
    site.succeed("prepare_nodes")
    esp = {"EFI/BOOT/BOOTX64.EFI": made_up_loader(sbat="shim,4\n"), "EFI/BOOT/grubx64.efi": made_up_loader([])}
    add_whole_disk(images, "cloud", raw_disk(tmp_path, esp), None, no_progress)
    (error,) = errors_of(site.run("deploy_nodes"))
    assert "Secure Boot would refuse the image's /EFI/BOOT/grubx64.efi: it is not signed" in error
    assert site.machines["n1"].installs == 0
