import functools
import hashlib
import socket
import subprocess
import threading
import time
from contextlib import ExitStack, suppress
from email.utils import formatdate
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

from drydock.drivers.node.netboot.images import INITRD, KERNEL
from drydock.lab.hardware import Disk, Hardware
from drydock.lab.network import ip
from drydock.objects.sizes import GIB
from tests.support.lab_operator import signatures, wait_until
from tests.support.switch import late_port, port_channel

ON_THE_VLAN = "198.51.100.11"
DAY = 86_400
HARDWARE = Hardware(
    1,
    bmc="ipmi",
    guid_is_uuid=False,
    disks=(Disk("system", 32 * GIB, "scsi", paths=2),),
    nic_count=3,
    cables=((7001, 7002), (7003, 7004)),
    clock_error=-DAY,
)


def test_a_rude_machine_behind_a_slow_switch_is_installed_across_a_crash_of_the_service(
    start_lab, images, root_tree, tmp_path, request
):
    # Like a published image, this one lacks a package that the layout needs.
    subprocess.run(["chroot", root_tree, "dpkg", "--purge", "xfsprogs"], check=True)
    # With every driver in it, the initramfs takes a quarter of an hour to rebuild under software emulation.
    (root_tree / "etc/initramfs-tools/conf.d/few").write_text("MODULES=list\nCOMPRESSLEVEL=1\n")
    (root_tree / "etc/initramfs-tools/modules").write_text("virtio_pci\nvirtio_scsi\nsd_mod\next4\ncrc32c_generic\n")
    subprocess.run(["mksquashfs", root_tree, tmp_path / "root.squashfs", "-quiet", "-comp", "lz4"], check=True)
    operator = start_lab(HARDWARE, netboot="ntp_servers = 192.0.2.1")
    guest = operator.guest
    operator.add_image("squashed", tmp_path / "root.squashfs")
    request.addfinalizer(serve_packages(tmp_path / "repository", {"xfsprogs": "fsck.xfs", "lab-tool": "lab-tool"}))
    request.addfinalizer(announce_switch_ports(3))
    request.addfinalizer((switch := ExitStack()).close)
    held = switch.enter_context(late_port(guest, seconds=50))
    with operator.editing() as design:
        change(design)

    operator.run("prepare_site", "prepare_nodes")
    inventory = operator.get("nodes/node1")["inventory"]
    assert [nic["neighbour"] for nic in inventory["nics"][:3]] == [
        {"chassis": "52:54:00:ff:ff:02", "port": f"Eth1/{index}", "name": "tor"} for index in range(3)
    ]
    # The design has no boot_mac and the GUID is not the UUID, so nothing else says that this is the node's machine.
    assert inventory["bmc_address"] == HARDWARE.bmc_address

    boots = guest.boots
    guest.clock_error = -DAY
    ramdisk = images.directory / KERNEL, images.directory / INITRD
    switch.enter_context(port_channel(HARDWARE.cables, ["203.0.113.1/24"], *ramdisk, tmp_path))
    task = operator.post("deploy_nodes")
    wait_until(lambda: operator.console_shows("Unpacking the image"), "the install to begin")
    operator.lab.service.kill()
    wait_until(lambda: operator.console_shows("Configuring the system"), "the agent to miss the service")
    operator.lab.start_service()
    operator.finish(task)
    assert guest.boots == boots + 2  # To be installed, and from the disk.
    wait_until(lambda: len(held) == guest.boots, "the port to have been held at each boot", 120)
    assert "Unpacking the image" in guest.second_console.read_text(errors="replace")

    ssh = functools.partial(operator.ssh, host=ON_THE_VLAN)
    assert ssh("findmnt -no SOURCE,FSTYPE /").split() == ["/dev/mapper/main-root", "ext4"]
    assert ssh("findmnt -no SOURCE,FSTYPE,LABEL /srv").split() == ["/dev/mapper/main-srv", "xfs", "served"]
    assert ssh("lsblk -no MOUNTPOINT /dev/main/swap") == "[SWAP]"
    assert ssh("lab-tool") == "lab-tool"
    assert ssh("timedatectl show-timesync --property=SystemNTPServers --value") == "192.0.2.1"
    assert ssh("ip route show default").startswith("default via 198.51.100.1 dev bond0.100")
    assert abs(int(ssh("date +%s")) - time.time()) < 300
    check_ipv6_default_route()
    check_port_channel(ssh)
    assert ssh("cat /sys/class/net/bond0/bonding/mode /sys/class/net/bond0.100/mtu") == "active-backup 1\n1400"
    active = ssh("cat /sys/class/net/bond0/bonding/active_slave")
    operator.ssh(f"sudo ip link set {active} down")
    assert {active, ssh("cat /sys/class/net/bond0/bonding/active_slave")} == {"enp0s4", "enp0s5"}

    ssh("sync")
    switch.close()
    guest.power_off()
    guest.first_device = "network"
    guest.power_on()
    wait_until(
        lambda: operator.try_ssh("true", ON_THE_VLAN).returncode == 0, "the disk to boot though PXE is first", 600
    )

    operator.run("destroy_nodes")
    assert not guest.is_on
    assert signatures(guest.disk("system")) == []


def check_ipv6_default_route():
    """Only the link-local gateway leads the node's answer back to an address outside its network."""
    for address in ("fe80::1/64", "2001:db8:ffff::1/128"):
        ip("address", "add", address, "dev", "vlan", "nodad")
    ip("route", "add", "2001:db8::/64", "dev", "vlan")
    with socket.create_connection(("2001:db8::11", 22), 60, ("2001:db8:ffff::1", 0)) as server:
        assert server.recv(4) == b"SSH-"


def check_port_channel(ssh):
    wait_until(lambda: "Number of ports: 2" in ssh("sudo cat /proc/net/bonding/bond1"), "LACP", 120, 5)
    assert ssh("sudo cat /sys/class/net/bond1/bonding/ad_partner_mac") == "52:54:00:ff:fe:00"
    for slave in ("enp0s6", "enp0s7"):
        ssh(f"sudo ip link set {slave} down")
        # Nothing listens on the switch, so a refusal shows that frames pass both ways.
        wait_until(lambda: "refused" in ssh("timeout 5 bash -c '</dev/tcp/203.0.113.1/9' 2>&1; true"), "an answer", 180)
        ssh(f"sudo ip link set {slave} up")


def change(design):
    repository = {"url": "http://192.0.2.1:8080", "distributions": ["./"], "options": {"trusted": "yes"}}
    design["Region/lab"]["repositories"] = {"remove_unlisted": True, "lab": repository}
    design["BootAction/hello"]["assets"].append({"type": "pkg_list", "data": {"lab-tool": "1.0-1"}})
    design["NetworkLink/bond"] = {
        "bonding": {"mode": "active-backup"},
        "trunking": {"mode": "802.1q"},
        "allowed_networks": ["oam", "six"],
    }
    default_route = {"subnet": "0.0.0.0/0", "gateway": "198.51.100.1"}
    design["Network/oam"] = {"cidr": "198.51.100.0/24", "vlan": "100", "mtu": 1400, "routes": [default_route]}
    link_local = {"subnet": "::/0", "gateway": "fe80::1"}
    design["Network/six"] = {"cidr": "2001:db8::/64", "vlan": "100", "mtu": 1400, "routes": [link_local]}
    design["NetworkLink/channel"] = {
        "bonding": {"mode": "802.3ad", "peer_rate": "fast"},
        "trunking": {"mode": "disabled", "default_network": "storage"},
        "allowed_networks": ["storage"],
    }
    design["Network/storage"] = {"cidr": "203.0.113.0/24"}
    design["BaremetalNode/node1"]["addressing"] += [
        {"network": "oam", "address": ON_THE_VLAN},
        {"network": "six", "address": "2001:db8::11"},
        {"network": "storage", "address": "203.0.113.11"},
    ]
    profile = design["HostProfile/guest"]
    profile["primary_network"] = "oam"
    profile["platform"]["image"] = "squashed"
    profile["interfaces"]["bond0"] = {"device_link": "bond", "slaves": ["enp0s4", "enp0s5"], "networks": ["oam", "six"]}
    profile["interfaces"]["bond1"] = {"device_link": "channel", "slaves": ["enp0s6", "enp0s7"], "networks": ["storage"]}
    del profile["platform"]["kernel_params"]["quiet"]  # The late port goes by the kernel's first line.
    volumes = [
        {"name": "root", "size": "20g", "filesystem": {"mountpoint": "/"}},
        {"name": "swap", "size": "2%", "filesystem": {"fstype": "swap"}},
        {"name": "srv", "size": ">1GiB", "filesystem": {"mountpoint": "/srv", "fstype": "xfs", "fs_label": "served"}},
    ]
    profile["storage"] = {
        "physical_devices": {"lun": {"match": {"serial": "system"}, "volume_group": "main"}},
        "volume_groups": {"main": {"logical_volumes": volumes}},
    }


def serve_packages(directory, programs):
    """Serve a flat apt repository of stand-in packages, each with one program that prints its own name."""
    index = []
    for package, program in programs.items():
        tree, control = directory / package, f"Package: {package}\nVersion: 1.0-1\nArchitecture: all\n"
        script = tree / ("usr/sbin" if program.startswith("fsck") else "usr/bin") / program
        script.parent.mkdir(parents=True)
        script.write_text(f"#!/bin/sh\necho {program}\n")
        script.chmod(0o755)
        (tree / "DEBIAN").mkdir()
        (tree / "DEBIAN/control").write_text(control + "Maintainer: lab\nDescription: a stand-in\n")
        subprocess.run(["dpkg-deb", "--build", tree], check=True)
        deb = (directory / f"{package}.deb").read_bytes()
        index.append(f"{control}Filename: {package}.deb\nSize: {len(deb)}\nSHA256: {hashlib.sha256(deb).hexdigest()}\n")
    (directory / "Packages").write_bytes(packages := "\n".join(index).encode())
    # apt refuses a date that is still to come, as this one is by a clock that is a day behind.
    (directory / "Release").write_text(
        f"Date: {formatdate(usegmt=True)}\nSHA256:\n {hashlib.sha256(packages).hexdigest()} {len(packages)} Packages\n"
    )
    server = ThreadingHTTPServer(("192.0.2.1", 8080), functools.partial(SimpleHTTPRequestHandler, directory=directory))
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return server.shutdown


def announce_switch_ports(count):
    stop = threading.Event()

    def field(kind, value):
        return (kind << 9 | len(value)).to_bytes(2) + value

    def announce():
        switch = bytes.fromhex("525400ffff02")
        with socket.socket(socket.AF_PACKET, socket.SOCK_RAW) as port:
            while not stop.wait(1):
                for index in range(count):
                    fields = [(1, b"\4" + switch), (2, b"\5Eth1/%d" % index), (3, b"\0\x78"), (5, b"tor"), (0, b"")]
                    frame = bytes.fromhex("0180c200000e") + switch + b"\x88\xcc" + b"".join(field(*f) for f in fields)
                    with suppress(OSError):  # The guest is off.
                        port.sendto(frame, (f"node1-{index}", 0))

    threading.Thread(target=announce, daemon=True).start()
    return stop.set
