import ipaddress
import signal
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from click.testing import CliRunner
from oslo_config import cfg

from drydock.cli.design import load_design
from drydock.cli.main import main
from drydock.design.compile.compiler import compile_design
from drydock.design.read.references import DesignFile, FileAccess, Resolver
from drydock.design.templates.assets import render_assets
from drydock.design.templates.rendering import ActionVariables
from drydock.drivers.kubernetes.promenade import PromenadeDriver
from drydock.drivers.node.netboot.images import ImageStore
from drydock.net.limits import time_limit
from drydock.objects.errors import DrydockError, TransientError
from drydock.objects.findings import Level
from drydock.objects.machines import BootDevice, PowerState
from drydock.sim.faults import Fault
from drydock.sim.rack import Rack
from tests.support.data import DATA, needs_data
from tests.support.plugins import build_driver, configured, eventually

REMOTE_ASSETS = """
---
apiVersion: drydock/v1
kind: BootAction
metadata: {name: remote}
spec:
  assets:
    - {type: file, path: /a, location: 'https://assets.invalid/a', data_pipeline: [base64_decode, template]}
    - {type: file, path: /b, location: 'http://p.invalid/{{ node.hostname }}', location_pipeline: [template]}
    - {type: pkg_list, location: 'https://assets.invalid/packages'}
"""


def rewritten_site(rack):
    design = load_design(str(rack.design_path))
    assert design.errors == []
    return design.site


def rendered_offline(rack, site, node):
    def fetch(location):
        assert location.startswith("file://")
        return Resolver(FileAccess([rack.design_path.parent])).read(location)

    action = ActionVariables("id", "key", "http://127.0.0.1/", "file:///design.yaml")
    return render_assets(site, node, dict.fromkeys(site.boot_actions_of(node), action), fetch)


def test_the_example_draws_no_warning(example):
    assert [finding for finding in example.findings if finding.level is not Level.INFO] == []
    assert len(example.site.nodes) == 12


def test_the_redfish_driver_runs_a_machine_through_its_own_bmc(rack, redfish, service):
    bmc, machine = rewritten_site(rack).nodes["r2n4"].bmc, rack.machines["r2n4"]
    assert redfish.identify(bmc) == machine.hardware.identity
    machine.load_foreign_system(running=False)
    redfish.set_boot_device(bmc, BootDevice.NETWORK, "bios")
    redfish.set_power(bmc, PowerState.ON)
    assert eventually(lambda: service.inventories)[0]["boot_mode"] == "bios"
    assert [name for name, other in rack.machines.items() if other.power is PowerState.ON] == ["r2n4"]
    before = rack.bmcs["r2n4"].requests
    assert redfish.power_state(bmc) is PowerState.ON
    assert rack.bmcs["r2n4"].requests == before + 1
    redfish.close()
    assert rack.bmcs["r2n4"].sessions == {}


@pytest.mark.parametrize("fault", [Fault.DEAD_BMC, Fault.HUNG_BMC, Fault.TRICKLING_BMC])
def test_a_faulty_bmc_fails_alone(start_rack, example, redfish, fault):
    nodes = rewritten_site(start_rack(example, faults={"r1n1": fault})).nodes
    with time_limit(0.2), pytest.raises(TransientError, match=nodes["r1n1"].bmc.address):
        redfish.power_state(nodes["r1n1"].bmc)
    assert redfish.power_state(nodes["r1n2"].bmc) is PowerState.OFF


def test_a_bmc_checks_the_password(rack, redfish):
    bmc = rewritten_site(rack).nodes["r1n1"].bmc
    with pytest.raises(DrydockError, match="authentication failed"):
        redfish.power_state(replace(bmc, settings={**bmc.settings, "credential": "wrong"}))


def test_the_configuration_leads_to_the_racks_promenade_and_images(rack):
    text = rack.config_path.read_text()
    build_driver(PromenadeDriver, text).set_labels("r1n1", {"a": "b"})
    assert rack.promenade.labels["r1n1"] == {"a": "b"}
    images = ImageStore(Path(configured({"netboot": [cfg.StrOpt("image_dir")]}, text).netboot.image_dir))
    assert images.has_ramdisk()
    assert images.find("debian")


def test_remote_assets_become_local_and_still_pass_their_pipelines(start_rack, example_path):
    rack = start_rack(compile_design([DesignFile("site", example_path.read_bytes() + REMOTE_ASSETS.encode())]))
    site = rewritten_site(rack)
    assets = rendered_offline(rack, site, site.nodes["r1n1"])
    assert [file.path for file in assets.files if b"stand-in" in file.content] == ["/a", "/b"]
    assert list(assets.packages) == ["simulated-package"]


@needs_data
@pytest.mark.parametrize("name", ["seaworthy", "seaworthy-virt", "airsloop"])
def test_a_real_site_is_rewritten_to_loopback(start_rack, redfish, name):
    design = load_design(str(DATA / "sites" / f"{name}.yaml"))
    rack = start_rack(design)
    site = rewritten_site(rack)
    assert b"dummy-bmc-password" not in rack.design_path.read_bytes()
    for node in site.nodes.values():
        original = design.site.nodes[node.name]
        assert replace(node, bmc=original.bmc, addressing=node.addressing[:-1]) == original
        assert ipaddress.ip_address(node.bmc.address).is_loopback
        assert redfish.identify(node.bmc) == rack.machines[node.name].hardware.identity
        assert rendered_offline(rack, site, node).files


def test_it_overwrites_only_its_own_files(example, service, tmp_path):
    for _ in range(2):
        with Rack(example, tmp_path / "ours", service.url) as rack:
            assert rack.bmc_password in rack.design_path.read_text()
    (tmp_path / "design.yaml").write_text("precious")
    with pytest.raises(DrydockError, match="would overwrite"):
        Rack(example, tmp_path, service.url).__enter__()
    assert (tmp_path / "design.yaml").read_text() == "precious"


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        (["--fault", "r1n1=on-fire"], 2, "dead-bmc"),
        (["--fault", "nobody=dead-bmc"], 1, "nobody"),
        (["--api", "localhost:9000"], 1, "not the service's URL"),
    ],
)
def test_the_command_explains_bad_arguments(example_path, service, tmp_path, arguments, status, cause):
    result = CliRunner().invoke(
        main, ["sim", str(example_path), f"--dir={tmp_path}", f"--api={service.url}", *arguments]
    )
    assert (result.exit_code, cause in result.output) == (status, True)


def test_the_command_is_ready_when_its_configuration_appears(example_path, service, redfish, tmp_path):
    command = [sys.executable, "-m", "drydock", "sim", example_path, "--dir", tmp_path, "--api", service.url]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        try:
            eventually((tmp_path / "drydock.conf").exists, 60)
            bmc = load_design(str(tmp_path / "design.yaml")).site.nodes["r1n1"].bmc
            assert redfish.power_state(bmc) is PowerState.OFF
        finally:
            process.send_signal(signal.SIGTERM)
    assert process.returncode == 0
