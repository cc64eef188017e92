"""What MAAS is told for a node, and what reaches the installed system."""

import pytest
import yaml

from drydock.console import keeper
from drydock.sim.components.serial_port import SerialPort
from drydock.sim.faults import Fault
from tests.support.data import DATA, needs_data
from tests.support.first_boot import CLOUD_CONFIG, with_user_data
from tests.support.maas.protocol import RefusalError
from tests.support.site import design_of, errors_of, eventually, messages_of, named

pytestmark = pytest.mark.slow

MIB = 2**20


def links_of(machine, name):
    return [(link["mode"], link.get("ip_address")) for link in machine.named(name)["links"]]


def prepared(open_maas_site, design=1, **options):
    site, maas = open_maas_site(design, **options)
    site.succeed("prepare_site")
    site.succeed("prepare_nodes")
    return site, maas


def test_a_node_gets_its_network_disks_tags_and_boot_actions(open_maas_site):
    documents = design_of(1)
    named(documents, "HostProfile", "worker")["metadata"]["owner_data"]["rack"] = "r1"
    packages = {"type": "pkg_list", "data": {"curl": None, "jq": "1.6-2"}}
    named(documents, "BootAction", "first-boot")["assets"].append(packages)
    site, maas = prepared(open_maas_site, documents)
    machine, metal = maas.machine("n1"), maas.metal["n1"]
    assert machine.options == {"enable_ssh": False, "skip_bmc_config": False}

    task = site.succeed("deploy_nodes")

    assert (machine.status, machine.hostname, machine.domain) == ("Deployed", "n1", "example.com")
    assert links_of(machine, "eno1") == [("static", "10.1.1.1")]
    assert machine.named("bond0")["parents"] == ["eno2", "eno3"]
    assert machine.named("bond0")["params"]["bond_xmit_hash_policy"] == "layer3+4"
    mtus = {name: machine.named(name)["params"]["mtu"] for name in ("eno2", "eno3", "bond0", "bond0.100", "bond0.200")}
    assert mtus == {"eno2": 9000, "eno3": 9000, "bond0": 9000, "bond0.100": 1500, "bond0.200": 9000}
    assert machine.gateway_link["ip_address"] == "10.2.1.1"
    assert links_of(machine, "bond0.200") == [("static", "10.3.1.1")]
    mounts = machine.mounts()
    types = {point: part["filesystem"]["fstype"] for point, part in mounts.items()}
    assert types == {"/boot/efi": "fat32", "/": "ext4", "/var/log": "ext4", "/srv": "xfs"}
    assert (mounts["/boot/efi"]["size"], mounts["/"]["size"]) == (512 * MIB, 47684 * MIB)
    assert machine.available(machine.named("sda")) == 0
    assert machine.tags == {"worker", "n1_kp"}
    assert maas.region.tags["n1_kp"]["kernel_opts"] == "console=ttyS0,115200"
    assert machine.annotations == {"rack": "r1"}
    assert any("example.com/role" in text for text in messages_of(site.subtasks(task["task_id"])["n1"]))
    assert metal.files["/usr/local/sbin/first-boot"][0] == 0o700
    assert "/usr/local/bin/drydock-signal" in metal.files
    assert ["systemctl", "start", "--no-block", "--", "first-boot.service"] in metal.commands
    assert metal.packages == ["curl", ["jq", "1.6-2"]]
    assert not any("__baid__" in f"{call} {call.params}" for call in maas.calls)
    generators = {data["generator"] for data in site.get("/nodes/n1/builddata")}
    assert generators == {
        "lshw",
        "lldp",
        "commission:maas-lshw",
        "commission:50-maas-01-commissioning",
        "deploy:/tmp/install.log",
    }
    (link,) = site.subtasks(task["task_id"])["n1"]["result"]["links"]
    assert [data["generator"] for data in site.get(link["href"].partition("/api/v1.0")[2])] == [
        "deploy:/tmp/install.log"
    ]


def test_the_installer_hook_finds_a_key_that_is_gone_afterwards(open_maas_site):
    site, maas = prepared(open_maas_site, config="installer_hook = true")
    maas.has_installer_hook = True

    site.succeed("deploy_nodes")

    assert {"/usr/local/sbin/first-boot", "/etc/systemd/system/first-boot.service"} < maas.metal["n1"].files.keys()
    assert "first-boot" not in maas.machine("n1").user_data
    assert maas.region.tags.keys() == {"worker", "n1_kp"}
    site.succeed("destroy_nodes", "n1")
    assert maas.region.tags.keys() == {"worker"}


def test_mirrors_swap_labels_and_a_dhcp_primary_network(open_maas_site):
    documents = design_of(1)
    root = {"mountpoint": "/", "fstype": "xfs", "fs_label": "system", "fs_uuid": "5a1d6c0e-1111-4222-8333-444455556666"}
    volumes = [
        {"name": "swap", "size": "4g", "filesystem": {"fstype": "swap"}},
        {"name": "root", "size": ">20g", "filesystem": root},
    ]
    named(documents, "HostProfile", "base")["storage"] = {
        "physical_devices": {name: {"raid_array": "md0"} for name in ("system-disk", "data-disk")},
        "raid_arrays": {"md0": {"level": 1, "volume_group": "system"}},
        "volume_groups": {"system": {"logical_volumes": volumes}},
    }
    del named(documents, "HostProfile", "worker")["storage"]
    named(documents, "BaremetalNode", "n1")["addressing"][2]["address"] = "dhcp"
    site, maas = prepared(open_maas_site, documents)

    site.succeed("deploy_nodes")

    machine = maas.machine("n1")
    assert machine.mounts().keys() == {"/boot/efi", "none", "/"}
    assert (
        machine.mounts()["/"]["filesystem"].items()
        >= {"fstype": "xfs", "label": "system", "uuid": root["fs_uuid"]}.items()
    )
    (group,) = machine.groups.values()
    assert 129 * MIB < group["available_size"] < 300 * MIB, "mdadm's header needs more room than MAAS allows for it"
    assert machine.named("md0")["filesystem"] == {"fstype": "lvm-pv"}
    assert links_of(machine, "bond0.100") == [("dhcp", None)]


def test_a_failed_install_is_released_and_tried_again_with_its_log_kept(open_maas_site):
    site, maas = prepared(open_maas_site)
    maas.failures["n1", "Deploying"] = ["Failed deployment"]

    site.succeed("deploy_nodes")

    assert site.machines["n1"].installs == 2
    logs = [data["data_element"] for data in site.get("/nodes/n1/builddata") if data["generator"].startswith("deploy:")]
    assert sorted(logs) == ["curtin: Installation finished.", "it went wrong"]


def test_an_install_that_keeps_failing_is_recorded_and_ends_with_the_last_screen(open_maas_site, monkeypatch):
    monkeypatch.setattr(keeper, "_HEAD_START_SECONDS", 0)
    site, maas = open_maas_site(1, config="[console]\nrecord_installs = true\n")
    site.succeed("prepare_site")
    site.succeed("prepare_nodes")
    maas.failures["n1", "Deploying"] = ["Failed deployment"] * 3
    maas.held.add("Deploying")
    task = site.post("deploy_nodes")
    eventually(lambda: site.get("/nodes/n1/console")["state"] == "open")
    site.machines["n1"].components[SerialPort].write_out(b"Kernel panic\r\n")
    eventually(lambda: "panic" in site.get("/nodes/n1/console")["text"])
    maas.held.clear()

    (failure,) = errors_of(site.wait(task))
    assert "Kernel panic" in failure.partition("The serial console last showed:")[2]


def test_busy_machines_share_one_poll_and_outlast_an_outage(open_maas_site):
    site, maas = prepared(open_maas_site, 3)
    maas.held.add("Deploying")
    task = site.post("deploy_nodes")
    eventually(lambda: any(len(call.params.all("id")) == 3 for call in maas.calls[-5:]), "a poll of all three")
    since = len(maas.calls)
    eventually(lambda: len(maas.calls) > since + 5)
    assert {(str(call), len(call.params.all("id"))) for call in maas.calls[since:]} == {("GET machines/", 3)}

    refused = []

    def refuse(call):
        refused.append(call)
        if len(refused) < 40:
            raise RefusalError(503, "restarting")
        maas.held.clear()

    maas.before = refuse
    assert site.wait(task)["result"]["status"] == "success"


def test_what_a_person_does_in_maas_is_not_undone(open_maas_site):
    site, maas = prepared(open_maas_site, 3)
    maas.held.add("Deploying")
    task = site.post("deploy_nodes")
    eventually(lambda: any(len(call.params.all("id")) == 3 for call in maas.calls[-5:]), "a poll of all three")
    with maas.lock:
        maas.machine("n1").become("Allocated")
        maas.machine("n2").become("Deployed", owner="alice")
        del maas.region.machines[maas.machine("n3").system_id]
        since = len(maas.calls)

    aborted, taken, deleted = sorted(errors_of(site.wait(task)))

    assert "should be Deployed" in aborted
    assert "alice took the machine" in taken
    assert "deleted from MAAS" in deleted
    assert maas.writes(since) == []


def test_a_running_machine_is_not_released_for_an_address_that_another_holds(open_maas_site):
    site, maas = open_maas_site(2)
    site.succeed("prepare_site")
    maas.already_deployed("n1")
    maas.already_deployed("n2").boot_interface["links"] = [{"mode": "static", "ip_address": "10.1.1.1"}]
    since = len(maas.calls)

    task = site.run("redeploy_nodes", "n1")

    (error,) = errors_of(task)
    assert "10.1.1.1 on network boot: machine n2" in error
    assert maas.writes(since) == []
    assert site.subtasks(task["task_id"])["n1"]["result"]["links"] == []


@needs_data
def test_seaworthy(open_maas_site):
    documents = list(filter(None, yaml.load_all((DATA / "sites" / "seaworthy.yaml").read_text(), yaml.CSafeLoader)))
    site, maas = open_maas_site(documents)
    site.succeed("verify_site")
    site.succeed("prepare_site")

    site.deploy()

    machine = maas.machine("cab23-r720-12")
    assert {entry["status_name"] for entry in site.get("/nodes")} == {"Deployed"}
    assert (machine.series, machine.kernel) == ("xenial", "hwe-16.04")
    sizes = {point: part["size"] for point, part in machine.mounts().items()}
    assert (sizes["/"], sizes["/boot"]) == (29_997_662_208, 998_244_352)
    assert links_of(machine, "bond0.21") == [("static", "10.23.21.12")]
    assert "/opt/promjoin.sh" in maas.metal["cab23-r720-12"].files


def test_a_bridge_takes_the_address_of_its_network(open_maas_site):
    documents = design_of(1)
    interfaces = named(documents, "HostProfile", "base")["interfaces"]
    interfaces["boot"]["bridges"], interfaces["bond0"]["bridges"] = {"br-boot": "boot"}, {"br-mgmt": "management"}
    site, maas = prepared(open_maas_site, documents)
    site.succeed("deploy_nodes")
    machine = maas.machine("n1")
    for bridge, port, address in (("br-boot", "eno1", "10.1.1.1"), ("br-mgmt", "bond0.100", "10.2.1.1")):
        assert (machine.named(bridge)["parents"], links_of(machine, port)) == ([port], [])
        assert machine.named(bridge)["params"] == {"bridge_stp": False, "bridge_fd": 0, "mtu": 1500}
        assert links_of(machine, bridge) == [("static", address)]
    assert links_of(machine, "bond0.200") == [("static", "10.3.1.1")]


@pytest.mark.parametrize("has_hook", [False, True])
def test_user_data_goes_along_with_the_boot_actions_and_its_error_fails_the_deploy(open_maas_site, has_hook):
    site, maas = prepared(open_maas_site, with_user_data(CLOUD_CONFIG, 2), config=f"installer_hook = {has_hook}")
    maas.has_installer_hook = has_hook
    site.machines["n2"].faults.add(Fault.CLOUD_INIT_FAILS)

    task = site.run("deploy_nodes")

    assert task["result"]["successes"] == ["n1"]
    assert "cloud-init reported a failure" in errors_of(task)[0]
    assert maas.metal["n1"].own_user_data == CLOUD_CONFIG.replace("{{ node.hostname }}", "n1")
    assert "/usr/local/sbin/first-boot" in maas.metal["n1"].files
