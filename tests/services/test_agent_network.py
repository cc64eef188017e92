"""The agent's look at the network, with Linux at both ends of a cable in network namespaces of the test's own."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

import drydock
from drydock.drivers.node.netboot.images.build import SCRIPTS

OURS, THEIRS, UNPLUGGED = "02:00:00:00:00:01", "02:00:00:00:00:02", "02:00:00:00:00:03"
ISOLATED = ["unshare", "--net", "--mount", "--map-root-user"]
WIRING = f"""
mount -t sysfs sysfs /sys
mount -t tmpfs tmpfs /run
ip netns add other
ip link add name eno1 address {OURS} type veth peer name eth0 address {THEIRS} netns other
ip link add name eno2 address {UNPLUGGED} type veth peer name loose
ip -n other link set eth0 up
ip -n other address add 192.0.2.10/24 dev eth0
ip -n other address add 2001:db8::10/64 dev eth0 nodad
exec "$@"
"""
AGENT = """
import json, socket, sys, time, types
from drydock.agent.checks import network
from drydock.agent.session import OrderError
from drydock.agent.shell import Shell
network._LINK_SECONDS = 2
link, said = types.SimpleNamespace(pause=time.sleep, warnings=[]), None
try:
    network.check_network(Shell(), *json.loads(sys.argv[1]), link)
except OrderError as error:
    said = str(error)
print(json.dumps([said, link.warnings, sorted(name for _, name in socket.if_nameindex())]))
"""


@pytest.fixture(autouse=True, scope="module")
def namespaces():
    if subprocess.run(["sh", "-c", '"$@" ip link', "-", *ISOLATED], capture_output=True).returncode:
        pytest.skip("needs iproute2 and network namespaces")


def check(ethernets, more_macs=(), wiring=WIRING, **sections):
    nics = [{"name": "eno1", "mac": OURS}, {"name": "eno2", "mac": UNPLUGGED}]
    nics += [{"name": "eno3", "mac": mac} for mac in more_macs]
    matched = {nic["name"]: {"match": {"macaddress": nic["mac"]}} | ethernets.get(nic["name"], {}) for nic in nics}
    given = json.dumps([{"network": {"ethernets": matched, **sections}}, nics])
    command = [*ISOLATED, "sh", "-ec", wiring, "-", sys.executable, "-c", AGENT, given]
    error, warnings, devices = json.loads(subprocess.check_output(command, cwd=Path(drydock.__file__).parents[1]))
    assert devices == ["eno1", "eno2", "lo", "loose"]
    return error, warnings


def test_free_addresses_pass():
    assert check({"eno1": {"addresses": ["192.0.2.11/24", "2001:db8::11/64"]}}) == (None, [])


def test_an_address_of_either_family_that_another_machine_has_is_refused():
    error, _ = check({"eno1": {"addresses": ["192.0.2.10/24", "2001:db8::10/64"]}})
    assert f"192.0.2.10 is in use by {THEIRS}, 2001:db8::10 is in use by {THEIRS}" in error
    assert "[netboot] check_network" in error


def test_a_bond_is_probed_through_the_member_that_has_a_link():
    error, _ = check({}, bonds={"bond0": {"interfaces": ["eno2", "eno1"], "addresses": ["192.0.2.10/24"]}})
    assert f"192.0.2.10 is in use by {THEIRS}" in error


def test_an_answer_with_one_of_the_machines_own_macs_is_no_clash():
    assert check({"eno1": {"addresses": ["192.0.2.10/24"]}}, more_macs=[THEIRS]) == (None, [])


def test_a_router_that_answers_for_every_address_is_no_clash():
    wiring = WIRING.replace("exec", "ip -n other route add local 192.0.2.0/24 dev eth0\nexec")
    error, warnings = check({"eno1": {"addresses": ["192.0.2.11/24"]}}, wiring=wiring)
    assert error is None
    assert warnings == [f"192.0.2.11 was not checked, as {THEIRS} answers for any address"]


def test_a_missing_link_is_a_warning_unless_no_other_is_left():
    _, warnings = check({"eno1": {"dhcp4": True}, "eno2": {"dhcp4": True}})
    assert warnings == ["there is no link on eno2 (on eno2)"]
    error, _ = check({"eno2": {"dhcp4": True}})
    assert "the new system would have no network" in error


def in_namespace(script, *arguments):
    command = [*ISOLATED, "sh", "-ec", WIRING, "-", "sh", "-ec", script, "-", *arguments]
    return subprocess.check_output(command, cwd=Path(drydock.__file__).parents[1], text=True, timeout=120)


def test_a_static_ipv6_uplink_reaches_the_service_at_the_first_try(tmp_path):
    program = """
import pathlib, socket, subprocess, sys
from drydock.agent import uplink
from drydock.agent.shell import Shell
listen = "import socket; s = socket.create_server(('::', 9001), family=socket.AF_INET6); print(flush=True); input()"
pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
service = subprocess.Popen(["ip", "netns", "exec", "other", sys.executable, "-c", listen], **pipes)
service.stdout.readline()
uplink._RESOLV_CONF = pathlib.Path(sys.argv[1])
uplink.bring_up(Shell(), "eno1")
settings = {"ip": "2001:db8::11/64", "gateway": "fe80::1", "url": "http://[2001:db8::10]:9001"}
print(uplink._configure(Shell(), "eno1", settings))
"""
    assert in_namespace('"$@"', sys.executable, "-c", program, tmp_path / "resolv.conf") == "2001:db8::11\n"


def test_a_lease_may_name_a_gateway_outside_its_network(tmp_path):
    script = (SCRIPTS / "dhcp.sh").read_text().replace("/etc/resolv.conf", str(tmp_path / "resolv.conf"))
    lease = "interface=eno1 ip=192.0.2.11 mask=24 router=198.51.100.1"
    routes = in_namespace(f'ip link set eno1 up; {lease} sh -c "$1" - bound; ip route', script)
    assert "default via 198.51.100.1 dev eno1" in routes
