import email
import json

import pytest
import yaml

from drydock.design.layout.first_boot import talos_endpoint
from drydock.design.read.provenance import Provenance
from drydock.design.report.explanation import explain
from drydock.design.report.render import site_view
from drydock.design.templates.user_data import user_data_of
from drydock.objects.findings import Level
from tests.support.first_boot import (
    CLOUD_CONFIG,
    IGNITION,
    SECRET,
    TALOS,
    compiled,
    drive_of,
    order_of,
    whole_disk,
    with_user_data,
)
from tests.support.site import design_of, named
from tests.support.ssh_server import key_from, new_key_text, public

MIME = "Content-Type: multipart/mixed; boundary=a\nMIME-Version: 1.0\n\n"


def archive_of(config, kind="cloud-config"):
    return (
        f"{MIME}--a\nContent-Type: text/x-shellscript\n\n#!/bin/sh\n--a\nContent-Type: text/{kind}\n\n{config}\n--a--\n"
    )


def faults_of(documents, code="DD5030"):
    found = [one.message for one in compiled(documents).findings if one.code == code and one.level is not Level.INFO]
    assert SECRET not in "".join(found)
    return "\n".join(found)


def settings_of(documents):
    *_, ours = email.message_from_string(drive_of(order_of(documents))["user-data"]).walk()
    return yaml.safe_load(ours.get_payload(decode=True))


def test_it_is_inherited_replaced_and_removed_and_never_shown():
    documents = with_user_data(CLOUD_CONFIG, 3)
    named(documents, "BaremetalNode", "n2")["platform"] = {"user_data": "\ufeff\n#!/bin/sh\r\necho {{ node.domain }}"}
    named(documents, "BaremetalNode", "n3")["platform"] = {"user_data": "!"}
    design = compiled(documents)
    site, nodes = design.site, list(design.site.nodes.values())
    first, second, third = (user_data_of(site, node) for node in nodes)
    assert ("# For n1," in first, second, third) == (True, "#!/bin/sh\necho example.com\n", None)
    view, sources = site_view(site, nodes, ""), explain(Provenance(design.documents), nodes[0])
    assert (view["nodes"]["n1"]["user_data"], "user_data" in view["nodes"]["n3"]) == ("***", False)
    assert [one["document"] for one in sources if one["field"] == "platform.user_data"] == ["HostProfile base"]
    assert SECRET not in json.dumps([view, sources]) + repr(design)


def test_an_undefined_name_is_found_by_its_line():
    said = faults_of(with_user_data("#!/bin/sh\necho {{ node.hostnam }} {{ node['" + SECRET + "'] }}", 2))
    assert "HostProfile base (used by n1, n2): platform.user_data: line 2 uses a name that is undefined" in said
    assert "did you mean 'hostname'" in said


@pytest.mark.parametrize(
    ("kind", "user_data", "fault"),
    [
        ("ignition", f"variant: flatcar\npassword: {SECRET}", "give the JSON that `butane` makes"),
        ("ignition", '{\n"a": ' + SECRET, "not valid JSON in line 2"),
        ("ignition", IGNITION.replace("3.2.0", "2.3.0"), "no Ignition config of version 3"),
        ("cloud-init", IGNITION, "set platform.user_data_format"),
        ("cloud-init", archive_of(f"a: [{SECRET}"), "part 2 of the user data is not valid YAML"),
        ("cloud-init", archive_of("#cloud-config\nusers: bob", "plain"), "`users` in part 2 of the user data must be"),
        ("cloud-init", MIME + CLOUD_CONFIG, "MIME archive has no part"),
        ("cloud-init", archive_of("a: b").replace("MIME-Version", "A"), "needs the header MIME-Version"),
        ("talos", None, "Talos needs its machine configuration"),
        ("talos", CLOUD_CONFIG, "Talos would ignore"),
        ("talos", f"context: {SECRET}", "is no machine configuration"),
    ],
)
def test_user_data_of_the_wrong_kind(kind, user_data, fault):
    assert fault in faults_of(whole_disk(user_data, kind))


def test_what_ignition_and_talos_cannot_honour_is_an_error():
    assert faults_of(whole_disk(IGNITION, "ignition")) == faults_of(whole_disk(TALOS, "talos")) == ""
    documents = whole_disk(IGNITION, "ignition")
    assets = named(documents, "BootAction", "first-boot")["assets"]
    assets += [{"type": "pkg_list", "data": {"jq": None}}, assets[0] | {"path": "/srv/a"}]
    assert "Ignition installs no packages" in faults_of(documents)
    assert "before /srv is mounted over it" in faults_of(documents)
    named(documents, "HostProfile", "base")["platform"] |= {"user_data_format": "talos", "user_data": TALOS}
    named(documents, "BaremetalNode", "n1")["addressing"][2]["address"] = "dhcp"
    named(documents, "HostProfile", "base")["interfaces"]["boot"]["bridges"] = {"br0": "boot"}
    named(documents, "Region", "example")["ntp_servers"] = ["ntp.test"]
    for fault in ("cannot carry out boot action", "mounts only", "API cannot be found", "takes bridges", "ntp_servers"):
        assert fault in faults_of(documents)


@pytest.mark.parametrize(
    ("given", "endpoint"),
    [(None, ("10.2.1.1", 50000)), ("[fd00::1]:7", ("fd00::1", 7)), ("a.test", ("a.test", 50000))]
    + [(wrong, None) for wrong in ("https://a.test", "fd00::1", "a:b", "a..b")],
)
def test_where_talos_is_asked(given, endpoint):
    documents = whole_disk(TALOS, "talos")
    named(documents, "HostProfile", "base")["platform"]["talos_endpoint"] = given
    if endpoint:
        assert talos_endpoint(compiled(documents).site.nodes["n1"]) == endpoint
    else:
        assert "it must be HOST or HOST:PORT" in faults_of(documents)


def test_an_rpm_repository_draws_a_warning_unless_a_node_can_take_it():
    designs = design_of(1), whole_disk(None, "ignition"), whole_disk()
    for documents in designs:
        named(documents, "Region", "example")["repositories"] = {"a": {"repo_type": "rpm", "url": "http://a.test/"}}
    assert ["is left out" in faults_of(documents, "DD5021") for documents in designs] == [True, True, False]


@pytest.mark.parametrize(
    ("kind", "user_data", "left_out"),
    [("cloud-init", None, []), ("ignition", None, ["DD5021"]), ("talos", TALOS, ["DD5020", "DD5021"])],
)
def test_what_nodes_do_not_take_from_the_region_draws_one_warning_for_them_all(kind, user_data, left_out):
    documents = whole_disk(user_data, kind, count=5)
    region = named(documents, "Region", "example")
    region["authorized_keys"] = [public(key_from(new_key_text())) for _ in range(2)]
    region["repositories"] = {name: {"url": f"http://{name}.test/"} for name in "ab"}
    found = [one for one in compiled(documents).findings if "left out on n1, n2, n3 and 2 more" in one.message]
    assert [(one.code, one.level) for one in found] == [(code, Level.WARNING) for code in left_out]

    region.update(authorized_keys=[], repositories={})
    assert faults_of(documents, "DD5020") == faults_of(documents, "DD5021") == ""


def test_a_whole_disk_takes_the_names_of_rpm_packages():
    documents = whole_disk()
    packages = {"sg3_utils": None, "NetworkManager-ovs": "1.42.2-1.el9_2"}
    named(documents, "BootAction", "first-boot")["assets"].append({"type": "pkg_list", "data": packages})
    assert settings_of(documents)["packages"] == [["NetworkManager-ovs", "1.42.2-1.el9_2"], "sg3_utils"]


@pytest.mark.parametrize(
    ("kind", "mountpoint", "is_refused"),
    [
        ("ignition", "/home", True),
        ("ignition", "/opt", True),
        ("ignition", "/opt/data", False),
        ("cloud-init", "/home", False),
        ("cloud-init", "/usr/local", True),
        ("cloud-init", "/usr/lib", True),
        ("cloud-init", "/var/lib/docker", False),
    ],
)
def test_no_mount_hides_what_the_first_boot_has_written(kind, mountpoint, is_refused):
    documents = whole_disk(None, kind)
    [volume] = named(documents, "HostProfile", "worker")["storage"]["volume_groups"]["data"]["logical_volumes"]
    volume["filesystem"]["mountpoint"] = mountpoint
    assert ("an empty filesystem would hide" in faults_of(documents, "DD2009")) is is_refused


def test_users_in_an_archive_replace_the_images_own_account():
    assert [user["name"] for user in settings_of(whole_disk(archive_of("users: [{name: a}]")))["users"]] == ["drydock"]


def test_a_file_may_hold_bytes_that_are_no_text():
    assert faults_of(whole_disk("#cloud-config\nwrite_files:\n- path: /a\n  content: !!binary |\n    H4sIAP//")) == ""
