"""What Drydock writes on a config drive, given to the real cloud-init, Ignition and talosctl. Nothing boots."""

import base64
import configparser
import gzip
import json
import subprocess
import sys
from email.mime.multipart import MIMEMultipart
from email.mime.text import MIMEText
from pathlib import Path
from urllib.parse import unquote

import pytest

from drydock.agent.seed import root
from drydock.agent.seed.report import judge
from drydock.agent.shell import Shell
from drydock.agent.target import Target
from tests.support.first_boot import CLOUD_CONFIG, IGNITION, SECRET, TOKEN, drive_of, order_of, whole_disk
from tests.support.programs import program
from tests.support.repairs import KEY
from tests.support.site import named
from tests.support.tool_environments import programs_of

PLATFORM = {"ntp_servers": ("ntp.test",), "http_proxy": "http://proxy.test:3128", "no_proxy": ("near.test",)}


def full_design(user_data=None, kind="cloud-init"):
    """A bond with VLANs of two MTUs, a bridge, both families, a data disk, keys and both kinds of repository."""
    documents = whole_disk(user_data, kind)
    named(documents, "Region", "example")["authorized_keys"] = [KEY]
    named(documents, "Region", "example")["repositories"] = {
        "remove_unlisted": True,
        "debs": {"url": "http://near.test/debian", "gpgkey": "A KEY"},
        "rpms": {"repo_type": "rpm", "url": "http://near.test/a%20b/$basearch", "gpgkey": "A KEY"},
    }
    named(documents, "Network", "storage").update(
        cidr="fd00:3::/64", routes=[{"subnet": "::/0", "gateway": "fd00:3::1"}]
    )
    named(documents, "BaremetalNode", "n1")["addressing"][3]["address"] = "fd00:3::7"
    named(documents, "HostProfile", "base")["interfaces"]["boot"]["bridges"] = {"br0": "boot"}
    return documents


def run(*command, directory, **options):
    ran = subprocess.run(command, cwd=directory, capture_output=True, text=True, check=False, **options)
    assert ran.returncode == 0, ran.stdout + ran.stderr
    return ran


def cloud_init(directory, *arguments):
    library = programs_of("readers").parent / "usr/lib/python3/dist-packages"
    return run(sys.executable, *arguments, directory=directory, env={"PYTHONPATH": str(library), "PATH": ""})


def read(directory, user_data):
    (directory / "user-data").write_text(user_data)
    ran = cloud_init(directory, Path(__file__).with_name("read_with_cloud_init.py"))
    assert ran.stderr == ""
    return json.loads(ran.stdout)


def test_with_no_user_data_the_design_is_a_valid_cloud_config(tmp_path):
    documents = full_design()
    assets = named(documents, "BootAction", "first-boot")["assets"]
    assets += [{"type": "pkg_list", "data": {"jq": "1.6-2", "mdadm": None}}, assets[0] | {"path": "/srv/a"}]
    order = order_of(documents, **PLATFORM)
    config = read(tmp_path, drive_of(order)["user-data"])["config"]

    assert (config["fqdn"], config["users"][0], config["users"][1]["ssh_authorized_keys"]) == (
        "n1.example.com",
        "default",
        [KEY],
    )
    assert [mount[:3] for mount in config["mounts"]] == [[f"UUID={order['filesystems'][0]['uuid']}", "/srv", "xfs"]]
    assert (config["packages"], config["ntp"]["servers"]) == ([["jq", "1.6-2"], "mdadm"], ["ntp.test"])
    assert config["apt"]["sources"]["drydock-debs.list"]["source"].endswith("http://near.test/debian $RELEASE main")
    assert [file["path"] for file in config["write_files"] if file.get("defer")] == ["/srv/a"]
    files = {
        file["path"]: gzip.decompress(base64.b64decode(file["content"])).decode() for file in config["write_files"]
    }
    repository = configparser.RawConfigParser()
    repository.read_string(files["/etc/yum.repos.d/drydock-rpms.repo"])
    assert repository["drydock-rpms"]["baseurl"] == "http://near.test/a%20b/$basearch"
    assert files[repository["drydock-rpms"]["gpgkey"].removeprefix("file://")] == "A KEY"


def test_the_users_lists_are_joined_with_ours_and_nothing_displaces_the_report(tmp_path):
    own = "users: [{name: é}]\nhostname: mine\nwrite_files: [{path: /a}]\nbootcmd: [a]\nvendor_data: {enabled: false}\n"
    found = read(tmp_path, drive_of(order_of(full_design(CLOUD_CONFIG + own)))["user-data"])
    config, paths = found["config"], [file["path"] for file in found["config"]["write_files"]]
    assert found["types"] == ["text/cloud-boothook", "text/cloud-config", "text/cloud-config"]
    assert ([user["name"] for user in config["users"]], config["hostname"]) == (["é", "drydock"], "mine")
    assert (paths[0], "/usr/local/sbin/first-boot" in paths) == ("/a", True)
    assert config["runcmd"] == [f"enrol --password {SECRET}"]


@pytest.mark.parametrize("is_archive", [False, True])
def test_a_script_arrives_as_it_was_written(tmp_path, is_archive):
    script = "#!/bin/sh\necho é\nFrom here\n--\n"
    archive = MIMEMultipart(_subparts=[MIMEText(script, "x-shellscript", "utf-8")]).as_string()
    found = read(tmp_path, drive_of(order_of(full_design(archive if is_archive else script)))["user-data"])
    assert found["types"] == ["text/cloud-boothook", "text/x-shellscript", "text/cloud-config"]
    assert (tmp_path / "script").read_text() == script


def test_the_settings_for_a_root_filesystem_are_valid(tmp_path):
    target = Target(Shell(), tmp_path)
    target.write("/usr/bin/cloud-init", "")
    root.configure(target, {"hostname": "n1", "user_data": "#!/bin/sh\n"})
    settings = target.path("/etc/cloud/cloud.cfg.d/zz-drydock.cfg").read_text()
    assert read(tmp_path, f"#cloud-config\n{settings}")["config"]["datasource_list"] == ["NoCloud", "None"]


@pytest.mark.parametrize(
    ("errors", "verdict"), [([], ""), ([f"('runcmd', '{SECRET}')"], "cloud-init failed: ('runcmd', '<line 4>')")]
)
def test_the_report_understands_the_real_status_command(tmp_path, errors, verdict):
    stages = {"stage": None, "datasource": "DataSourceNoCloud", "init": {"errors": errors, "start": 1, "finished": 2}}
    for name in ("status.json", "result.json"):
        (tmp_path / name).write_text(json.dumps({"v1": stages}))
    ask = "from cloudinit import helpers; from cloudinit.cmd import status as s; "
    ask += "s.read_cfg_paths = lambda: helpers.Paths({'run_dir': '.'}); "
    ask += "print(s.handle_status_args('', s.get_parser().parse_args()), end='')"
    output, _, status = cloud_init(tmp_path, "-c", ask, "--wait", "--long").stdout.rpartition("\n")
    assert judge(int(status), output, "", CLOUD_CONFIG).error == verdict


ADDRESSES = ("10.1.1.1", "10.2.1.1", "fd00:3::7", "10.2.0.1")


@pytest.mark.parametrize(
    ("renderer", "distribution", "kept"),
    [
        ("netplan", "ubuntu", (*ADDRESSES, "mode: 802.3ad", "lacp-rate: fast", "mtu: 9000", "id: 200")),
        ("sysconfig", "rhel", (*ADDRESSES, "mode=802.3ad", "miimon=100", "MTU=9000", "VLAN=yes")),
        ("eni", "debian", (*ADDRESSES, "bond-mode 802.3ad", "mtu 9000", "vlan-raw-device bond0")),
        # These two lose settings in cloud-init 22.4, which is why the first boot reports the bond as it is.
        ("network-manager", "rhel", (*ADDRESSES, "mode=802.3ad", "id=200")),
        ("networkd", "debian", ADDRESSES),
    ],
)
def test_each_renderer_takes_the_network(tmp_path, renderer, distribution, kept):
    network = drive_of(order_of(full_design()))["network-config"]
    (tmp_path / "network-config").write_text(network)
    nics = [f"--mac={name},{one['match']['macaddress']}" for name, one in json.loads(network)["ethernets"].items()]
    # The networkd renderer would hand its files to a user that this machine may lack.
    convert = "from cloudinit import util; util.chownbyname = print; from cloudinit.cmd.devel import net_convert as c; "
    convert += "c.handle_args('', c.get_parser().parse_args())"
    options = ["-p", "network-config", "-k", "yaml", "-D", distribution, "-O", renderer, "-d", tmp_path / "out"]
    cloud_init(tmp_path, "-c", convert, *options, *nics)
    written = "".join(file.read_text() for file in (tmp_path / "out").rglob("*") if file.is_file())
    assert [text for text in kept if text not in written] == []
    if renderer == "netplan":
        run(program("netplan"), "generate", "--root-dir", tmp_path / "out", directory=tmp_path)


def ignition_configs(order):
    whole = drive_of(order)["openstack/latest/user_data"]
    return [whole, *(unquote(part["source"][6:]) for part in json.loads(whole)["ignition"]["config"]["merge"])]


def test_ignition_takes_each_config_with_no_warning(tmp_path):
    configs = ignition_configs(order_of(full_design(IGNITION, "ignition"), **PLATFORM))
    for config in configs:
        ran = run(programs_of("readers") / "ignition-validate", "-", directory=tmp_path, input=config)
        assert ran.stdout + ran.stderr == ""
    assert (configs[2], TOKEN in configs[3]) == (IGNITION + "\n", True)


def test_the_files_for_networkd_say_what_netplans_own_do(tmp_path):
    def settings(text):
        return {line.replace("=yes", "=true").replace("=no", "=false") for line in text.splitlines() if "=" in line}

    order = order_of(full_design(None, "ignition"))
    (tmp_path / "etc/netplan").mkdir(parents=True)
    (tmp_path / "etc/netplan/a.yaml").write_text(json.dumps(order["netplan"]))
    run(program("netplan"), "generate", "--root-dir", tmp_path, directory=tmp_path)
    ours = {Path(file["path"]).name: file for file in json.loads(ignition_configs(order)[1])["storage"]["files"]}
    theirs = list((tmp_path / "run/systemd/network").glob("*.net*"))
    assert len(theirs) == 11
    for file in theirs:
        own = settings(unquote(ours[file.name.replace("netplan", "drydock")]["contents"]["source"][6:]))
        lacking = {line.partition("=")[0] for line in settings(file.read_text()) - own}
        # netplan renames each NIC, and gives a bond its address twice.
        assert lacking <= {"Name", "MACAddress", "ConfigureWithoutCarrier"}, file.name


def test_a_real_machine_configuration_reaches_talos_whole(tmp_path):
    talosctl, options = program("talosctl"), {"directory": tmp_path, "env": {"HOME": str(tmp_path)}}
    run(talosctl, "gen", "config", "test", "https://127.0.0.1:6443", **options)
    config = (tmp_path / "controlplane.yaml").read_text()
    drive = drive_of(order_of(whole_disk(config, "talos")))
    (tmp_path / "user-data").write_text(drive["user-data"])
    run(talosctl, "validate", "--strict", "--mode", "cloud", "--config", "user-data", **options)
    assert (drive["user-data"], json.loads(drive["meta-data"])["hostname"]) == (config, "n1")
