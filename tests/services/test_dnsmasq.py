"""What the real dnsmasq offers each kind of firmware, in a network namespace of the test's own."""

import json
import shutil
import subprocess
import sys
from dataclasses import replace

import pytest

from drydock.drivers.node.netboot.boot_config import write_boot_config
from drydock.objects.site import Bmc
from tests.support.hardware import site_with

SERVER = """
ip link set lo up
ip link add name service up type veth peer name router
ip link set router up
ip address add 192.0.2.1/24 dev service
ip address add 192.0.2.2/32 dev router
dnsmasq --no-daemon --no-ping --conf-file="$1" 2>/dev/null &
trap "kill $!" EXIT
shift
"$@"
"""
RELAY = """
import json, socket, struct
offers = {}
with socket.socket(type=socket.SOCK_DGRAM) as relay:
    relay.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    relay.bind(("192.0.2.2", 67))
    relay.settimeout(0.2)
    while wanted := [arch for arch in (0, 7, 9, 11, 16) if str(arch) not in offers]:
        head = struct.pack("!4BI16x4s6B202x", 1, 1, 6, 1, wanted[0], socket.inet_aton("192.0.2.2"), 2, 0, 0, 0, 0, 1)
        relay.sendto(head + bytes.fromhex(f"63825363 350101 5d02{wanted[0]:04x} ff"), ("192.0.2.1", 67))
        try:
            reply = relay.recv(1500)
        except TimeoutError:
            continue
        offers[str(reply[7])] = reply[108:236].rstrip(bytes(1)).decode()
print(json.dumps(offers))
"""


@pytest.mark.skipif(not (shutil.which("dnsmasq") and shutil.which("ip")), reason="needs dnsmasq and iproute2")
def test_a_loader_is_offered_only_to_firmware_that_can_run_it(tmp_path):
    ranges = [{"type": "dhcp", "start": "192.0.2.100", "end": "192.0.2.200"}]
    site, _ = site_with(networks={"oam": {"cidr": "192.0.2.0/24", "ranges": ranges}})
    write_boot_config(site, tmp_path, "http://192.0.2.1:9001")
    inside = ["sh", "-ec", SERVER, "-", tmp_path / "dnsmasq.conf", "timeout", "60", sys.executable, "-c", RELAY]
    offers = json.loads(subprocess.check_output(["unshare", "--net", "--map-root-user", *inside]))
    # 11 is arm64, and 16 is UEFI's HTTP boot (RFC 4578, and IANA's list of processor architecture types).
    assert offers == {"0": "undionly.kpxe", "7": "snponly.efi", "9": "snponly.efi", "11": "", "16": ""}


SIGNED_RELAY = """
import itertools, json, pathlib, socket, struct, sys
from drydock.drivers.node.netboot.secure_boot.tftp import SignedPxe
pxe, numbers = SignedPxe(pathlib.Path(sys.argv[1]), pathlib.Path("images")), itertools.count()
def offered(mac):
    for number in numbers:
        head = struct.pack("!4BI16x4s6B202x", 1, 1, 6, 1, number, socket.inet_aton("192.0.2.2"), 2, 0, 0, 0, 0, mac)
        relay.sendto(head + bytes.fromhex("63825363 350101 5d020007 ff"), ("192.0.2.1", 67))
        try:
            while (reply := relay.recv(1500))[4:8] != head[4:8]:
                pass
        except TimeoutError:
            continue
        return reply[108:236].rstrip(bytes(1)).decode()
with socket.socket(type=socket.SOCK_DGRAM) as relay:
    relay.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    relay.bind(("192.0.2.2", 67))
    relay.settimeout(1)
    offers = [offered(1)]
    for _ in range(2):
        pxe.offer("n1", ["02:00:00:00:00:01"], [])
        offers += [offered(2), offered(1)]
        pxe.withdraw("n1")
        offers += [offered(2), offered(1)]
print(json.dumps(offers))
"""


@pytest.mark.skipif(not (shutil.which("dnsmasq") and shutil.which("ip")), reason="needs dnsmasq and iproute2")
def test_a_running_dnsmasq_offers_shim_to_a_mac_only_while_it_is_expected(tmp_path):
    ranges = [{"type": "dhcp", "start": "192.0.2.100", "end": "192.0.2.200"}]
    site, _ = site_with(networks={"oam": {"cidr": "192.0.2.0/24", "ranges": ranges}})
    write_boot_config(site, tmp_path, "http://192.0.2.1:9001")
    client = ["timeout", "300", sys.executable, "-c", SIGNED_RELAY, tmp_path]
    inside = ["sh", "-ec", SERVER, "-", tmp_path / "dnsmasq.conf", *client]
    offers = json.loads(subprocess.check_output(["unshare", "--net", "--map-root-user", *inside]))
    assert offers == ["snponly.efi", *["snponly.efi", "shimx64.efi", "snponly.efi", "snponly.efi"] * 2]


BMC_RELAY = """
import json, socket, struct
def ask(relay, mac):
    head = struct.pack("!4BI16x4s6B202x", 1, 1, 6, 1, mac, socket.inet_aton("192.0.2.2"), 2, 0, 0, 0, 0, mac)
    relay.sendto(head + bytes.fromhex(f"63825363 350101 3d0200{mac:02x} ff"), ("192.0.2.1", 67))
def answer(relay):
    reply = relay.recv(1500)
    return reply[7], socket.inet_ntoa(reply[16:20]), bytes([3, 4, 192, 0, 2, 254]) in reply[240:]
with socket.socket(type=socket.SOCK_DGRAM) as relay:
    relay.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    relay.bind(("192.0.2.2", 67))
    relay.settimeout(0.2)
    answers = []
    # The stranger asks first, so any offer to it comes before the BMC's.
    while not any(mac == 1 for mac, *_ in answers):
        ask(relay, 9), ask(relay, 1)
        try:
            while True:
                answers.append(answer(relay))
        except TimeoutError:
            pass
print(json.dumps({mac: rest for mac, *rest in answers}))
"""


@pytest.mark.skipif(not (shutil.which("dnsmasq") and shutil.which("ip")), reason="needs dnsmasq and iproute2")
@pytest.mark.parametrize("has_pool", [False, True])
def test_a_bmc_is_offered_its_designed_address_and_a_stranger_only_one_from_a_pool(tmp_path, has_pool):
    pool = {"ranges": [{"type": "dhcp", "start": "192.0.2.100", "end": "192.0.2.100"}]}
    routes = [{"subnet": "0.0.0.0/0", "gateway": "192.0.2.254"}]
    network = {"cidr": "192.0.2.0/24", "routes": routes, **(pool if has_pool else {"labels": {"noconfig": "enabled"}})}
    site, node = site_with(networks={"oam": network})
    bmc = Bmc("redfish", "192.0.2.31", {"network": "oam", "mac": "02-00-00-00-00-01"})
    write_boot_config(replace(site, nodes={node.name: replace(node, bmc=bmc)}), tmp_path, "http://192.0.2.1:9001")
    inside = ["sh", "-ec", SERVER, "-", tmp_path / "dnsmasq.conf", "timeout", "60", sys.executable, "-c", BMC_RELAY]
    offers = json.loads(subprocess.check_output(["unshare", "--net", "--map-root-user", *inside]))
    assert offers == {"1": ["192.0.2.31", True], **({"9": ["192.0.2.100", True]} if has_pool else {})}
