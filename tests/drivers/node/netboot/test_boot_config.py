import shutil
import subprocess

import pytest

from drydock.drivers.node.netboot.boot_config import checked_arguments, ramdisk_script, write_boot_config
from drydock.objects.errors import DrydockError
from tests.support.hardware import site_with

URL = "http://192.0.2.1:9001"


def site(start="192.0.2.100", **more):
    routes = [{"subnet": "0.0.0.0/0", "gateway": "192.0.2.1"}, {"subnet": "203.0.113.0/24", "gateway": "192.0.2.2"}]
    ranges = [{"type": "dhcp", "start": start, "end": "192.0.2.200"}]
    return site_with(networks={"oam": {"cidr": "192.0.2.0/24", "ranges": ranges, "routes": routes, **more}})[0]


def lines(directory):
    return (directory / "dnsmasq.conf").read_text().splitlines()


def test_a_dhcp_range_is_served_with_its_router_and_chains_to_the_service(tmp_path):
    write_boot_config(site(), tmp_path, URL + "/")
    assert "dhcp-range=set:net0,192.0.2.100,192.0.2.200,255.255.255.0,1h" in lines(tmp_path)
    assert "dhcp-option=tag:net0,option:router,192.0.2.1" in lines(tmp_path)
    assert f" {URL}/boot/ipxe?mac=" in (tmp_path / "tftp/boot.ipxe").read_text()


def test_a_route_that_validation_leaves_out_is_not_served(tmp_path):
    routes = [{"subnet": to, "gateway": "192.0.2.1"} for to in ("2001:db8::/32", "203.0.113.0/24")]
    write_boot_config(site(routes=routes), tmp_path, URL)
    assert "dhcp-option=tag:net0,option:classless-static-route,203.0.113.0/24,192.0.2.1" in lines(tmp_path)


def test_a_proxy_gives_out_no_address(tmp_path):
    write_boot_config(site(), tmp_path, URL, proxy=True)
    assert [line for line in lines(tmp_path) if "range" in line] == ["dhcp-range=192.0.2.0,proxy,255.255.255.0"]


def test_a_network_that_is_not_ours_gets_no_dhcp(tmp_path):
    notes = write_boot_config(site(labels={"noconfig": "yes"}), tmp_path, URL)
    assert "no network has a range of type dhcp, so dnsmasq will answer no machine" in notes
    assert not [line for line in lines(tmp_path) if "range" in line]


def test_neither_a_repeat_nor_a_fault_replaces_the_file(tmp_path):
    write_boot_config(site(), tmp_path, URL)
    before = (tmp_path / "dnsmasq.conf").stat()
    write_boot_config(site(), tmp_path, URL)
    for faulty in (site("203.0.113.1"), site(dns={"servers": "192.0.2.2\ndhcp-script=/bin/sh"})):
        with pytest.raises(DrydockError, match="network oam"):
            write_boot_config(faulty, tmp_path, URL)
    after = (tmp_path / "dnsmasq.conf").stat()
    assert (after.st_ino, after.st_mtime_ns) == (before.st_ino, before.st_mtime_ns)


@pytest.mark.skipif(not shutil.which("dnsmasq"), reason="needs dnsmasq")
@pytest.mark.parametrize("proxy", [False, True])
def test_dnsmasq_accepts_the_syntax(proxy, tmp_path):
    write_boot_config(site(), tmp_path / "a #b", URL, proxy)
    assert subprocess.run(["dnsmasq", "--test", f"--conf-file={tmp_path}/a #b/dnsmasq.conf"]).returncode == 0


def test_what_a_machine_calls_its_mac_cannot_add_to_its_script():
    assert "drydock.mac=52:54:00:aa:bb:cc " in ramdisk_script(URL, "52-54-00-AA-BB-CC")
    assert "shell" not in ramdisk_script(URL, "x\nshell")


def kernel_line(script):
    (line,) = (line for line in script.splitlines() if line.startswith("kernel "))
    return line.split()


def test_a_failed_download_leads_to_another_try():
    script = ramdisk_script(URL, "").splitlines()
    assert [line.split(" || ")[1] for line in script if "/images/" in line] == ["goto again"] * 2
    assert {f":{line.split('goto ')[1].split()[0]}" for line in script if "goto " in line} <= set(script)


def test_the_operators_serial_port_takes_the_place_of_ours():
    assert kernel_line(ramdisk_script(URL, ""))[-5:-3] == ["console=tty0", "console=ttyS0,115200"]
    words = kernel_line(ramdisk_script(URL, "", extra=checked_arguments("console=ttyS1,57600\nmemmap=1G$2G")))
    assert words[-7:-3] == ["drydock.lldp=0", "console=tty0", "console=ttyS1,57600", "memmap=1G$2G"]


@pytest.mark.parametrize("text", ["a || shell", "a ; b", "a && b", "#a", "a=${uuid}", "a\\", 'a="b"', "é", "a" * 2000])
def test_a_kernel_argument_that_a_loader_would_act_on_is_refused(text):
    with pytest.raises(DrydockError, match=r"\[netboot\] kernel_arguments"):
        checked_arguments(text)
