import pytest

from drydock.design.compile.rules import RULES
from drydock.objects.findings import Level
from tests.design.broken_designs import (
    ACTION,
    BROKEN,
    DISKS,
    GROUPS,
    KEY,
    KEYS,
    LIBVIRT,
    N1,
    N2,
    ONE_BMC,
    PARAMS,
    PARTS,
    ROOT_ON_LVM,
    ROOT_VOLUME,
    SIX,
    E,
    P,
    matched,
)
from tests.support.site_documents import DROP, PASSWORD, compiled, design_with, line_of, said, site_text

SOUND = {
    "matches that overlap only in part": matched({"kind": "ssd", "max_size": "1t"}, {"min_size": "500g"}),
    "twins with a pick": matched(*[{"kind": "nvme", "pick": "smallest"}] * 2),
    "a pick beside one disk's serial": matched({"pick": "smallest"}, {"serial": "S1"}),
    "two models": matched({"model": "PM9A3*"}, {"model": "Micron*"}),
    "time servers and a proxy": {
        "Region/lab ntp_servers": ["2001:db8::1", "ntp.example.com"],
        "Region/lab proxy": {"url": "http://me:p%23ss@[2001:db8::2]:3128/", "no_proxy": [".example.com", "10.0.0.0/8"]},
    },
    "usual mount options": {f"{PARTS} 0 filesystem mount_options": "noatime,errors=remount-ro,x-systemd.growfs"},
    "as it is": {},
    "root on a logical volume": ROOT_ON_LVM,
    "root by any name": {f"{PARTS} 0 name": "system"},
    **{
        f"root of {size}": {PARTS: [{**ROOT_VOLUME, "size": size}]} for size in (">30g", "50%", "19GiB", "30Gb", ">10%")
    },
    "shares counted by group": {
        f"{key} {name}": value
        for name in ("vdb", "vdc")
        for key, value in (
            (DISKS, {"volume_group": name}),
            (GROUPS, {"logical_volumes": [{"name": "a", "size": "90%"}]}),
        )
    },
    "two swap partitions": {
        f"{PARTS} {n}": {"name": f"s{n}", "size": "1g", "filesystem": {"fstype": "swap", "mountpoint": "none"}}
        for n in (2, 3)
    },
    "BMCs told apart by port": {**ONE_BMC, f"{N1} oob port": 8001, f"{N2} oob port": 8002},
    "BMCs told apart by system": {**ONE_BMC, f"{N1} oob system_id": "1", f"{N2} oob system_id": "2"},
    "a plain package version": {f"{ACTION} assets 1 data": {"jq": "1.2", "libc6": "2:2.36-9+deb12u1"}},
    "a named credential": {f"{N1} oob credential_env": "DRYDOCK_SECRET_BMC"},
    "a quoted kernel value": {f"{PARAMS} acpi_osi": '"Windows 2009"'},
    "a template that tests a name": {
        f"{ACTION} assets 0 data": "{{ x | default(1) }}{% if y %}{% endif %}{{ 1 if z }}"
    },
    "a key that ends in a line break": {"Region/lab authorized_keys 0": "ssh-ed25519 AAAA admin\n"},
    "keys with options and comments": {KEYS: f'# The operators\n{KEY}\nfrom="192.0.2.0/24",no-pty {KEY} a b'},
    "a link-local gateway": SIX,
    "a gateway on the link": {"Network/oam routes 0 gateway": "203.0.113.1", "Network/oam routes 0 on_link": True},
    "a network of one address": {
        "Network/own": {"cidr": "203.0.113.9/32", "routes": [{"subnet": "0.0.0.0/0", "gateway": "203.0.113.1"}]}
    },
    "dual stack on a VLAN": {**SIX, "Network/six vlan": 100, "NetworkLink/trunk allowed_networks 1": "six"},
    "dual stack with no trunk": {**SIX, "NetworkLink/pxe allowed_networks 1": "six"},
    "libvirt": LIBVIRT | {f"{node} addressing 0": DROP for node in (N1, N2)},
}


@pytest.mark.parametrize(
    ("rule", "level", "changes", "expected"),
    [pytest.param(rule, *case, id=f"{rule}-{n}") for rule, cases in BROKEN.items() for n, case in enumerate(cases)],
)
def test_a_broken_rule_is_named(rule, level, changes, expected):
    design = design_with(changes)
    assert [line for line in said(design) if line.startswith(f"{level} {rule}: ") and expected in line], said(design)
    assert bool(design.errors) == (level is E), said(design)
    assert PASSWORD not in str(design.findings)


def test_every_rule_has_a_design_that_breaks_it():
    assert list(BROKEN) == [f"{rule.code} {rule.title}" for rule in RULES]


@pytest.mark.parametrize("name", SOUND)
def test_a_sound_design_draws_no_complaint(name):
    assert said(design_with(SOUND[name])) == []


def test_each_rule_without_an_error_says_that_it_passed():
    findings = design_with({f"{PARAMS} hugepages": 4, ACTION: DROP}).findings
    passed = [finding.message for finding in findings if finding.level is Level.INFO]
    assert passed == [f"{rule.title}: Validation successful." for rule in RULES if rule.title != "Hugepages"]


def test_a_fault_in_a_profile_is_reported_once_where_it_was_written():
    text = site_text({f"{PARTS} 0 size": "5g"})
    (finding,) = compiled(text).errors
    assert (
        "HostProfile worker (used by n1, n2): storage.physical_devices.bootdisk.partitions.root.size" in finding.message
    )
    assert [document.name for document in finding.documents] == ["n1", "n2", "worker"]
    assert str(finding.source) == f"site.yaml:{line_of(text, 'size: 5g')}"


def test_a_node_that_overrides_its_profile_is_checked_by_itself():
    (finding,) = design_with(
        {f"{N2} storage physical_devices bootdisk partitions": [{"name": "root", "size": "5g"}]}
    ).errors
    assert [document.name for document in finding.documents] == ["n2"]


def test_a_repeated_node_is_reported_at_the_repeat():
    text = site_text()
    (finding,) = compiled(text + text[text.rindex("---") :]).errors
    assert "BaremetalNode n2 is already defined at site.yaml:" in finding.message
    assert finding.source.line == text.count("\n") + 2


def test_a_broken_document_hides_no_other_fault_and_causes_none():
    design = design_with({f"{P} platfrom": {}, "Network/oam cidr": [], f"{N2} addressing 1 address": "192.0.2.11"})
    assert [(finding.code, finding.documents[0].name) for finding in design.findings] == [
        ("DD001", "oam"),
        ("DD001", "worker"),
        ("DD2005", "n2"),
    ]
    assert not design.is_whole


def test_a_design_that_only_breaks_rules_is_whole():
    assert design_with({f"{PARTS} 0 size": "5g"}).is_whole
    assert not design_with({f"{N1} host_profile": "gone"}).is_whole


def test_a_bond_that_is_named_after_an_alias_needs_no_slaves():
    alias = {"HardwareProfile/r720 device_aliases bond0": {"bus_type": "pci", "address": "0000:09:00.0"}}
    assert not design_with({f"{P} interfaces bond0 slaves": DROP, **alias}).errors
