import functools
import hashlib
import socket
import subprocess
import threading
from contextlib import suppress
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

from drydock.lab.guests import Hardware
from tests.support.lab_operator import signatures, wait_until

ON_THE_VLAN = "198.51.100.11"


def test_a_bonded_machine_with_root_on_lvm_is_installed_across_a_crash_of_the_service(
    start_lab, root_tree, tmp_path, request
):
    # Like a published image, this one lacks a package that the layout needs.
    subprocess.run(["chroot", root_tree, "dpkg", "--purge", "xfsprogs"], check=True)
    subprocess.run(["mksquashfs", root_tree, tmp_path / "root.squashfs", "-quiet", "-comp", "lz4"], check=True)
    operator = start_lab(Hardware(1, bmc="ipmi", nic_count=3), netboot="ntp_servers = 192.0.2.1")
    guest = operator.guest
    operator.add_image("squashed", tmp_path / "root.squashfs")
    request.addfinalizer(serve_packages(tmp_path / "repository", {"xfsprogs": "fsck.xfs", "lab-tool": "lab-tool"}))
    request.addfinalizer(announce_switch_ports(3))
    with operator.editing() as design:
        change(design)

    operator.run("prepare_site", "prepare_nodes")
    assert [nic["neighbour"] for nic in operator.get("nodes/node1")["inventory"]["nics"]] == [
        {"chassis": "52:54:00:ff:ff:02", "port": f"Eth1/{index}", "name": "tor"} for index in range(3)
    ]

    task = operator.post("deploy_nodes")
    wait_until(lambda: operator.console_shows("Unpacking the image"), "the install to begin")
    operator.lab.service.kill()
    wait_until(lambda: operator.console_shows("Configuring the system"), "the agent to miss the service")
    operator.lab.start_service()
    operator.finish(task)
    assert guest.boots == 3  # To be inspected, to be installed, and from the disk.

    ssh = functools.partial(operator.ssh, host=ON_THE_VLAN)
    assert ssh("findmnt -no SOURCE,FSTYPE /").split() == ["/dev/mapper/main-root", "ext4"]
    assert ssh("findmnt -no SOURCE,FSTYPE,LABEL /srv").split() == ["/dev/mapper/main-srv", "xfs", "served"]
    assert ssh("lsblk -no MOUNTPOINT /dev/main/swap") == "[SWAP]"
    assert ssh("lab-tool") == "lab-tool"
    assert ssh("timedatectl show-timesync --property=SystemNTPServers --value") == "192.0.2.1"
    assert ssh("ip route show default").startswith("default via 198.51.100.1 dev bond0.100")
    assert "2001:db8::11/64" in ssh("ip -brief address show bond0.100")
    assert ssh("cat /sys/class/net/bond0/bonding/mode /sys/class/net/bond0.100/mtu") == "active-backup 1\n1400"
    active = ssh("cat /sys/class/net/bond0/bonding/active_slave")
    operator.ssh(f"sudo ip link set {active} down")
    assert {active, ssh("cat /sys/class/net/bond0/bonding/active_slave")} == {"enp0s4", "enp0s5"}

    ssh("sync")
    guest.power_off()
    guest.first_device = "network"
    guest.power_on()
    wait_until(
        lambda: operator.try_ssh("true", ON_THE_VLAN).returncode == 0, "the disk to boot though PXE is first", 600
    )

    operator.run("destroy_nodes")
    assert (guest.is_on, signatures(guest.disk("system"))) == (False, [])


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
    design["Network/six"] = {"cidr": "2001:db8::/64", "vlan": "100", "mtu": 1400}
    design["BaremetalNode/node1"]["addressing"] += [
        {"network": "oam", "address": ON_THE_VLAN},
        {"network": "six", "address": "2001:db8::11"},
    ]
    profile = design["HostProfile/guest"]
    profile["primary_network"] = "oam"
    profile["platform"]["image"] = "squashed"
    profile["interfaces"]["bond0"] = {"device_link": "bond", "slaves": ["enp0s4", "enp0s5"], "networks": ["oam", "six"]}
    volumes = [
        {"name": "root", "size": "20g", "filesystem": {"mountpoint": "/"}},
        {"name": "swap", "size": "2%", "filesystem": {"fstype": "swap"}},
        {"name": "srv", "size": ">1GiB", "filesystem": {"mountpoint": "/srv", "fstype": "xfs", "fs_label": "served"}},
    ]
    profile["storage"] = {
        "physical_devices": {"bootdisk": {"volume_group": "main"}},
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
    (directory / "Packages").write_text("\n".join(index))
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
