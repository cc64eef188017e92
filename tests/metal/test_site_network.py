import socket
import struct
import subprocess
from contextlib import contextmanager

from drydock.drivers.node.netboot.images import ImageStore
from drydock.lab.hardware import Hardware
from drydock.lab.network import BRIDGE, ip
from tests.support.lab_operator import wait_until


@contextmanager
def second_host(address, command):
    """Run `command` on another host of the lab's bridge."""
    script = f"echo; read _; ip link set eth0 up; ip address add {address}/24 dev eth0; exec {command}"
    with subprocess.Popen(
        ["unshare", "--net", "sh", "-c", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as host:
        try:
            host.stdout.readline()
            ip("link", "add", "second", "type", "veth", "peer", "name", "eth0", "netns", str(host.pid))
            ip("link", "set", "second", "master", BRIDGE, "up")
            host.stdin.close()
            yield
        finally:
            host.terminate()


def test_beside_the_sites_own_dhcp_a_damaged_image_writes_nothing_and_leaves_the_ramdisk_open(start_lab, tmp_path):
    settings = "lldp_seconds = 0\nproxy_dhcp = true\nkeep_failed_ramdisk = true"
    operator = start_lab(Hardware(1, boot_mode="uefi"), netboot=settings)
    guest = operator.guest
    with ImageStore(tmp_path / "images").find("debian").path.open("r+b") as image:
        image.seek(1000)
        image.write(b"something else")
    untouched = guest.disk("system").stat().st_mtime_ns
    dhcp = "dnsmasq --no-daemon --conf-file=/dev/null --port=0 --leasefile-ro --dhcp-range=192.0.2.50,192.0.2.50"

    with second_host("192.0.2.2", dhcp):
        operator.run("prepare_site", "prepare_nodes")
        assert operator.get("nodes/node1")["inventory"]["boot_ip"] == "192.0.2.50"

        assert "SHA-256" in operator.finish(operator.post("deploy_nodes"), "failure")
        assert guest.disk("system").stat().st_mtime_ns == untouched
        logs = {entry["generator"]: entry["data_element"] for entry in operator.get("nodes/node1/builddata")}
        assert "Fetching the image" in logs["deploy:install"]
        assert "drydock.url=" in operator.ssh("cat /proc/cmdline", "root@192.0.2.50")

        operator.run("destroy_nodes")
    assert not guest.is_on


def test_a_rack_added_to_the_design_is_served_through_its_relay(start_lab):
    operator = start_lab(Hardware(1))
    ip("link", "add", "router", "up", "type", "bridge")
    ip("address", "add", "203.0.113.1/32", "dev", "router")
    operator.run("prepare_site")
    wait_until(lambda: "DHCP, IP range" in (operator.lab.directory / "dnsmasq.log").read_text(), "dnsmasq", 60)
    assert relayed_offer() is None

    with operator.editing() as design:
        only_one = {"type": "dhcp", "start": "203.0.113.77", "end": "203.0.113.77"}
        design["Network/far"] = {"cidr": "203.0.113.0/24", "ranges": [only_one]}
    operator.run("prepare_site")
    assert wait_until(relayed_offer, "an offer", 60) == "203.0.113.77"


def relayed_offer():
    """Pass on a DHCPDISCOVER as the far rack's router would, and return the address that is offered."""
    relay = socket.inet_aton("203.0.113.1")
    discover = struct.pack("!4BI16x4s6s202x", 1, 1, 6, 1, 42, relay, bytes.fromhex("525400aabbcc"))
    with socket.socket(type=socket.SOCK_DGRAM) as router:
        router.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        router.bind(("203.0.113.1", 67))
        router.settimeout(6)
        router.sendto(discover + bytes.fromhex("63825363 350101 ff"), ("192.0.2.1", 67))
        try:
            return socket.inet_ntoa(router.recv(1500)[16:20])
        except TimeoutError:
            return None
