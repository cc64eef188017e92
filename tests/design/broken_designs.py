"""For each rule, the changes that break it: the finding's level, the changes, and words of its message."""

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

from drydock.objects.findings import Level
from tests.support.cluster_documents import BROKEN_CLUSTERS
from tests.support.site_documents import DROP, PASSWORD

P, N1, N2, ACTION = "HostProfile/worker", "BaremetalNode/n1", "BaremetalNode/n2", "BootAction/hello"
DISKS = f"{P} storage physical_devices"
PARTS = f"{DISKS} bootdisk partitions"
GROUPS = f"{P} storage volume_groups"
PARAMS = f"{P} platform kernel_params"
BRIDGES = f"{P} interfaces bond0 bridges"
BOND = "NetworkLink/trunk bonding"
LIBVIRT = {f"{P} oob": {"type": "libvirt", "libvirt_uri": "qemu+ssh://127.0.0.1/system"}}
ONE_BMC = {f"{P} oob type": "redfish", f"{N2} addressing 0 address": "127.0.0.11"}
ROOT_VOLUME = {"name": "system", "size": "30g", "filesystem": {"mountpoint": "/"}}
ROOT_ON_LVM = {f"{DISKS} bootdisk": {"volume_group": "vg"}, f"{GROUPS} vg": {"logical_volumes": [ROOT_VOLUME]}}
SIX = {"Network/six cidr": "2001:db8:6::/64", "Network/six routes": [{"subnet": "::/0", "gateway": "fe80::1"}]}
KEYS, REPOSITORY = "Region/lab authorized_keys 0", "Region/lab repositories extra"
KEY = Ed25519PrivateKey.generate().public_key().public_bytes(Encoding.OpenSSH, PublicFormat.OpenSSH).decode()
ALIAS = "HardwareProfile/r720 device_aliases eno1"
E, W = Level.ERROR, Level.WARNING
UUID = "5f890d9f-eb16-4a7d-a61b-f7f8064b1586"
XFS = {"mountpoint": "/", "fstype": "xfs"}
DATA = {"partitions": [{"name": "data", "size": ">1g"}]}


def matched(first, second):
    return {f"{DISKS} bootdisk match": first, f"{DISKS} data": DATA | {"match": second}}


BROKEN = {
    "DD000 Profile Inheritance": [
        (
            E,
            {f"{N1} host_profile": "wroker"},
            "n1: host_profile: there is no HostProfile 'wroker'; did you mean 'worker'?",
        ),
        (
            E,
            {f"{P} host_profile": "base", "HostProfile/base host_profile": "worker"},
            "cycle: worker -> base -> worker",
        ),
        (E, {f"{P} hardware_profile": "r72"}, "there is no HardwareProfile 'r72'; did you mean 'r720'?"),
        (E, {f"{N1} hardware_profile": "!"}, "n1: neither it nor its host profiles name a hardware_profile"),
        (W, {"HostProfile/spare host_profile": "gone"}, "spare: host_profile: there is no HostProfile 'gone'"),
        (W, {"HostProfile/spare host_profile": "spare"}, "cycle: spare -> spare"),
    ],
    "DD1001 Rational Boot Storage": [
        (E, {f"{PARTS} 0": DROP}, "no partition or logical volume is mounted at /"),
        (W, {f"{PARTS} 0 filesystem": DROP}, "no partition or logical volume is mounted at /"),
        (E, {f"{PARTS} 0 size": "19999m"}, "root.size: 19999m is less than the 20 GB"),
        (E, {**ROOT_ON_LVM, f"{GROUPS} vg logical_volumes 0 size": "5g"}, "system.size: 5g is less than the 20 GB"),
        (E, {f"{PARTS} 1 size": "512m"}, "boot.size: 512m is less than the 1 GB"),
        (W, {PARTS: [{"name": "boot", "size": "512m"}, {**ROOT_VOLUME, "name": "root"}]}, "less than the 1 GB"),
    ],
    "DD2006 CIDR Validity": [
        (E, {"Network/pxe cidr": "192.0.2.1/24"}, "has host bits set; did you mean '192.0.2.0/24'?"),
        (E, {"Network/pxe cidr": "192.0.2.0/33"}, "'192.0.2.0/33' is not a network"),
    ],
    "DD1008 Hugepages": [
        (E, {f"{PARAMS} hugepages": 4}, "hugepages: it is set without hugepagesz"),
        (E, {f"{PARAMS} hugepagesz": "1G"}, "hugepagesz: it is set without hugepages"),
    ],
    "DD2002 IP Locality Check": [
        (E, {"Network/oam routes 0 gateway": DROP}, "routes[0]: the route has no gateway"),
        (E, {"Network/oam routes 0 gateway": "192.0.2.1"}, "192.0.2.1 is outside network oam (198.51.100.0/24)"),
        (E, {"Network/oam routes 0 gateway": "192.0.2.1"}, "set on_link: true"),
        (E, {"Network/oam routes 0 gateway": "fe80::1"}, "IPv6 needs a Network of its own"),
        (E, {**SIX, "Network/six routes 0 gateway": "fe80::1%eno1"}, "leave out the zone"),
        (E, {f"{N1} addressing 1 address": "2001:db8::1"}, "addressing[1].address: 2001:db8::1 is outside network pxe"),
        (E, {f"{N1} addressing 1 address": "DHCP"}, "'DHCP' is not an IP address; did you mean 'dhcp'?"),
        (E, {f"{N1} addressing 1 address": "fe80::1%$(id)"}, "is not an IP address"),
        (E, {f"{N1} addressing 1 network": "pxee"}, "there is no Network 'pxee'; did you mean 'pxe'?"),
        (W, {f"{N1} addressing 3": {"network": "gone", "address": "dhcp"}}, "there is no Network 'gone'"),
    ],
    "DD2003 MTU Rationality": [
        (E, {"NetworkLink/pxe mtu": 1279}, "NetworkLink pxe: mtu: 1279 is outside 1280..65536"),
        (E, {"Network/oob mtu": 65537}, "Network oob: mtu: 65537 is outside"),
        (E, {"Network/pxe mtu": 9000}, "9000 is above the MTU of its link pxe, 1500"),
        (W, {"Network/oob mtu": 9100, "NetworkLink/trunk allowed_networks 1": "oob"}, "its link trunk, 9000"),
    ],
    "DD2004 Network Trunking Rationalty": [
        (E, {"NetworkLink/pxe allowed_networks 1": "oob"}, "a link carries only one network"),
        (E, {**SIX, "Network/six vlan": 6, "NetworkLink/pxe allowed_networks 1": "six"}, "IPv6 with no vlan"),
        (E, {"NetworkLink/pxe trunking": DROP}, "a link needs a default_network"),
        (E, {"Network/pxe vlan": 5}, "trunking is disabled, but network pxe has a vlan"),
        (W, {"Network/oob vlan": 100, "NetworkLink/trunk allowed_networks 1": "oob"}, "oam and oob both use VLAN"),
    ],
    "DD2005 Duplicated IP Check": [
        (E, {f"{N2} addressing 1 address": "192.0.2.11"}, "Duplicate IP Address Found: 192.0.2.11 is also given to n1"),
        (E, ONE_BMC, "127.0.0.11 is also given to n1"),
        (E, {f"{N2} oob port": 6230, f"{N2} addressing 1 address": "127.0.0.11"}, "127.0.0.11 is also given to n1"),
    ],
    "DD1006 Network Bond Rationality": [
        (E, {f"{BOND} up_delay": 50}, "up_delay: 50 ms is less than mon_rate, 100 ms"),
        (E, {f"{BOND} mon_rate": 300}, "down_delay: 200 ms is less than mon_rate, 300 ms"),
        (E, {f"{BOND} mon_rate": -1}, "-1 ms is negative"),
        (E, {f"{BOND} hash": "layer34"}, "did you mean 'layer3+4'?"),
        (
            W,
            {BOND: {"mode": "active-backup", "peer_rate": "fast"}},
            "peer_rate: it has no effect in mode active-backup",
        ),
        (W, {"NetworkLink/pxe bonding mon_rate": 100}, "mon_rate: it has no effect in mode disabled"),
    ],
    "DD2002 Storage Partitioning": [
        (E, {f"{DISKS} sdb": {"labels": {"a": "b"}}}, "sdb: the disk has neither partitions nor a volume_group"),
        (E, {f"{N1} storage physical_devices bootdisk volume_group": "vg"}, "both partitions and a volume_group"),
        (E, {f"{PARTS} 1 volume_group": "vg"}, "boot: the partition has both a filesystem and a volume_group"),
        (E, {f"{GROUPS} vg": {}}, "volume_groups.vg: no disk or partition belongs to it"),
        (W, {**ROOT_ON_LVM, f"{DISKS} sdb volume_group": "vg1"}, "no volume group 'vg1'; did you mean 'vg'?"),
        (W, {f"{PARTS} 2": {"name": "boot", "size": "1g"}}, "boot: 2 volumes have this name"),
    ],
    "DD2003 Storage Sizing": [
        (E, {f"{PARTS} 2": {"name": "var", "size": "lots"}}, "var.size: 'lots' is not a size"),
        (E, {f"{PARTS} 1 size": "-5%"}, "'-5%' is not a size"),
        (E, {f"{PARTS} 1 size": DROP}, "the volume needs a size"),
        (E, {f"{PARTS} 1 size": "0%"}, "the size is zero"),
        (E, {f"{PARTS} 0 size": "60%", f"{PARTS} 1 size": "40%"}, "the shares sum to 100%"),
        (E, {f"{PARTS} 0 size": ">30g"}, ">30g takes all that is left, so nothing remains for 'boot'"),
    ],
    "DD2004 Storage Mountpoint": [
        (E, {f"{PARTS} 1 filesystem mountpoint": "//"}, "'/' is also the mount point of 'root'"),
    ],
    "DD1007 Allowed Network Check": [
        (E, {"NetworkLink/trunk allowed_networks 1": "pxe"}, "the network is also allowed on link pxe"),
        (E, {f"{P} interfaces pxe networks 1": "oob"}, "networks.oob: the network is not allowed on link pxe"),
        (E, {f"{P} interfaces bond0 device_link": "trnk"}, "no NetworkLink 'trnk'; did you mean 'trunk'?"),
        (E, {f"{P} interfaces bond0 device_link": DROP}, "has networks but no device_link"),
    ],
    "DD3003 Hostname Validity": [
        (E, {"BaremetalNode/n_3": {"addressing": [{"network": "pxe", "address": "dhcp"}]}}, "the DNS label 'n_3'"),
        (E, {"BaremetalNode/-rf": {"addressing": [{"network": "pxe", "address": "dhcp"}]}}, "the DNS label '-rf'"),
        (E, {"Network/oam dns domain": "a" * 64}, "dns.domain: the DNS label"),
        (E, {"Network/oam dns domain": ".".join(["a" * 63] * 4)}, "its FQDN has 258 characters"),
        (W, {"Network/oob dns domain": "my_lab"}, "the DNS label 'my_lab'"),
    ],
    "DD4001 Valid IPMI Configuration": [
        *((E, {f"{P} oob {key}": DROP}, f"ipmi needs oob.{key}") for key in ("account", "credential", "network")),
        (E, {f"{N1} addressing 0 address": "dhcp"}, "n1: addressing: it has no static address on oob.network 'oob'"),
    ],
    "DD4002 Valid Libvirt Configuration": [
        (E, {f"{P} oob type": "libvirt"}, "libvirt needs oob.libvirt_uri"),
        (E, {**LIBVIRT, f"{P} oob libvirt_uri": "qemu:///system"}, "must start with qemu+ssh"),
        (E, {**LIBVIRT, f"{P} oob libvirt_uri": "qemu+ssh://127.0.0.1/system?command=x"}, "would run a program"),
        (E, {**LIBVIRT, f"{N1} metadata": DROP}, "n1: a libvirt node needs metadata.boot_mac"),
    ],
    "DD4001 Bootaction Definition": [(W, {ACTION: DROP}, "n1: no boot action applies to it, nor to n2")],
    "DD4002 Bootaction pkg_list Validation": [
        (E, {f"{ACTION} assets 1 data": DROP}, "neither packages nor a location"),
        (E, {f"{ACTION} assets 1 data": "jq"}, "must map each package to a version"),
        (E, {f"{ACTION} assets 1 data jq": "1.2 beta"}, "'1.2 beta' is not a version"),
        (E, {f"{ACTION} assets 1 data --purge": None}, "'--purge' is not a package name"),
    ],
    "DD5001 Unique Identity": [
        (E, {f"{N2} metadata boot_mac": "52-54-00-AA-00-01"}, "52:54:00:aa:00:01 is also the boot_mac of n1"),
        (E, {f"{N1} metadata serial": "cz123", f"{N2} metadata serial": "CZ123"}, "'CZ123' is also the serial of n1"),
        (E, {f"{N1} metadata serial": "Default string"}, "is a placeholder"),
        (E, {f"{N1} metadata serial": "CZ\n123"}, "control character"),
        (E, {"BaremetalNode/N1": {"addressing": [{"network": "pxe", "address": "dhcp"}]}}, "n1 is already defined at"),
        (E, ONE_BMC, "its BMC at '127.0.0.11' is also that of n1"),
        (E, {**ONE_BMC, f"{N1} oob port": 443}, "is also that of n1"),
        (E, {**ONE_BMC, f"{N1} oob system_id": "1"}, "is also that of n1"),
        (E, {**ONE_BMC, f"{N1} oob system_id": "1", f"{N2} oob system_id": "/redfish/v1/Systems/1/"}, "that of n1"),
        (E, {**ONE_BMC, f"{P} oob type": "ipmi", f"{N1} oob system_id": "1", f"{N2} oob system_id": "2"}, "that of n1"),
        (E, {**LIBVIRT, f"{N2} oob system_id": "n1"}, "the libvirt domain 'n1' is also that of n1"),
        (W, {"Region/other": {}}, "only the last counts"),
    ],
    "DD5002 References": [
        (E, {f"{P} primary_network": "aom"}, "primary_network: there is no Network 'aom'"),
        (W, {"NetworkLink/trunk allowed_networks 1": "gone"}, "there is no Network 'gone'"),
        (W, {"HostProfile/spare hardware_profile": "gone"}, "there is no HardwareProfile 'gone'"),
        (W, {"Rack/rack1": {}, f"{N1} metadata rack": "rack2"}, "there is no Rack 'rack2'; did you mean 'rack1'?"),
        (W, {"Network/oam routes 0 routedomain": "east"}, "no network is in route domain 'east'"),
        (
            W,
            {f"{ACTION} node_filter": {"filter_set_type": "union", "filter_set": [{"filter_type": "union"}]}}
            | {f"{ACTION} node_filter filter_set 0 node_names": ["n1", "n2", "n9"]},
            "there is no BaremetalNode 'n9'",
        ),
    ],
    "DD5003 Address Plan": [
        (W, {"Network/part cidr": "192.0.2.128/25"}, "192.0.2.128/25 overlaps network pxe (192.0.2.0/24)"),
        (E, {"Network/pxe ranges 0 end": "192.0.3.1"}, "192.0.2.100 to 192.0.3.1 is not inside 192.0.2.0/24"),
        (E, {"Network/pxe ranges 0 end": "192.0.2.99"}, "it starts at 192.0.2.100, after its end"),
        (W, {"Network/pxe ranges 1": {"type": "static", "start": "a", "end": "z"}}, "'a' is not an IP address"),
        (W, {"Network/pxe ranges 1": {"type": "static", "start": "192.0.2.9", "end": "192.0.2.100"}}, "it overlaps"),
        (W, {f"{N1} addressing 1 address": "192.0.2.200"}, "is in the DHCP range 192.0.2.100 to 192.0.2.200"),
        (W, {f"{N1} addressing 1 address": "192.0.2.255"}, "is the broadcast address of network pxe"),
        (W, {f"{N1} addressing 2 address": "198.51.100.1"}, "is a gateway of network oam"),
        (E, {"Network/oam vlan": 4095}, "'4095' is not a VLAN id"),
        (E, {"Network/oam routes 0 subnet": "default"}, "'default' is not a network"),
        (W, {"Network/oam routes 0 subnet": "2001:db8::/32"}, "an IPv4 gateway cannot lead to 2001:db8::/32"),
        (W, {"Network/oam routes 0 subnet": DROP}, "the route has no effect"),
        (W, {"Network/oam dns servers": "ns1.lab.test"}, "'ns1.lab.test' is not an IP address"),
    ],
    "DD5004 Interfaces": [
        (W, {f"{N1} interfaces pxe slaves": ["eno4"]}, "there are 2 slaves, but link pxe is not bonded"),
        (W, {f"{P} interfaces bond0 slaves 0": "eno1"}, "bond0.slaves.eno1: it is also on interface 'pxe'"),
        (
            W,
            {
                f"HardwareProfile/r720 device_aliases {nic}": {"bus_type": "pci", "address": "0000:01:00.0"}
                for nic in ("eno2", "eno3")
            },
            "bond0.slaves.eno3: it is also on interface 'bond0'",
        ),
        (E, {f"{P} interfaces bond0 slaves 0": "52:54:00:aa:00:09"}, "a NIC cannot be chosen by its MAC address"),
        (E, {f"{P} interfaces bond0 slaves 0": "0000:01:00.0"}, "it is no device alias, and a NIC's name is"),
        (E, {f"{P} interfaces bond0 slaves": DROP}, "bond0: its link is bonded, so it needs slaves"),
        (E, {f"{P} interfaces bond0 slaves 0": "bond0"}, "a bond cannot have the name of one of its NICs"),
        (E, {f"{P} interfaces storage-backbone": {"device_link": "trunk", "slaves": ["eno4"]}}, "at most 15 letters"),
        (E, {ALIAS: {"bus_type": "pci", "address": "regexp:0000:(01"}}, "is not a regular expression"),
        (W, {ALIAS: {"bus_type": "pci", "address": "01:00.0"}}, "'01:00.0' is not of the form 0000:01:00.0"),
        (E, {f"{P} interfaces eno4": {"device_link": "pxe", "networks": ["pxe"]}}, "only one can have the node's"),
        (
            W,
            {
                f"{N1} interfaces eno4": {"device_link": "pxe", "networks": ["pxe"]},
                f"{N1} addressing 1 address": "dhcp",
            },
            "eno4.networks.pxe: it is also on interface 'pxe'",
        ),
        (W, {"NetworkLink/trunk labels noconfig": True}, "no interface is configured on network oam"),
        (W, {f"{DISKS} bootdsk partitions": [{"name": "a", "size": "1g"}]}, "alias; did you mean 'bootdisk'?"),
        (W, {f"{N1} interfaces !pxe": {}}, "no interface joins network pxe"),
        (W, {f"{N1} addressing 3": {"network": "pxe", "address": "192.0.2.13"}}, "already has an address on network"),
        (W, {f"{N1} addressing 2": DROP}, "no address on its primary network, oam"),
    ],
    "DD5005 Kernel Parameters": [
        (E, {f"{PARAMS} isolcpus": "hardwareprofile:cpuset.kmv"}, "did you mean 'hardwareprofile:cpuset.kvm'?"),
        (
            E,
            {f"{PARAMS} a": "hardwareprofile.hugepages.dpdk.size"},
            "did you mean 'hardwareprofile:hugepages.dpdk.size'",
        ),
        *((E, {f"{PARAMS} console": f"a{c}b"}, f"the value holds {c!r}") for c in "\n$`\"';|&\\"),
        (E, {PARAMS: {"a b": "c"}}, "the name is empty or holds a space"),
        (W, {f"{PARAMS} console": "tty0 console=ttyS0"}, "it becomes several parameters"),
    ],
    "DD5006 Boot Action Assets": [
        (E, {f"{ACTION} assets 0 path": "etc/motd"}, "assets[0].path: a file asset needs the absolute path of a file"),
        (E, {f"{ACTION} assets 0 data": {"a": "b"}}, "the data of a file asset must be text"),
        (E, {f"{ACTION} assets 0 location": "/srv/motd"}, "a location starts with one of file://"),
        (E, {f"{ACTION} assets 0 data": "a\n{% if %}"}, "assets[0].data: its template failed: line 2 of the template"),
        (E, {f"{ACTION} assets 0 data": "{{ node.network.calico.ip }}"}, "has no attribute 'calico'"),
        (E, {f"{ACTION} assets 0 data_pipeline": ["base64_decode"]}, "content that is not base64"),
        (W, {f"{ACTION} assets 0 data": "{{ node.hostnme }}"}, "renders as nothing; did you mean 'hostname'?"),
        (W, {f"{ACTION} assets 0 data": "{{ node.labels.zone }}", f"{N1} metadata owner_data zone": "a"}, "'zone'"),
        (W, {f"{ACTION} assets 0 data": "{{ ", N1: DROP, N2: DROP}, "line 1 of the template"),
    ],
    "DD5007 Node Labels": [
        (W, {f"{P} metadata owner_data role": "a b"}, "label 'role': the value 'a b' must be at most 63"),
        (W, {f"{P} metadata owner_data My.Org/a": "b"}, "the part before '/' must be a lower-case DNS name"),
        (E, {f"{P} metadata owner_data role": "a\nb"}, "the value 'a\\nb'"),
    ],
    "DD5008 Out-of-band Access": [
        (W, {f"{P} oob type": "impi"}, "'impi' is not a built-in driver, so it needs a plugin; did you mean 'ipmi'?"),
        (W, {f"{P} oob": DROP}, "oob.type is not set"),
        (E, {f"{P} oob type": "redfish", f"{P} oob credential": DROP}, "redfish needs oob.credential"),
        (E, {f"{P} oob network": "ob"}, "there is no Network 'ob'; did you mean 'oob'?"),
        (E, {f"{P} oob port": 65536}, "it must be a number from 1 to 65535"),
        (E, {f"{P} oob type": "redfish", f"{P} oob verify": "never"}, "oob.verify: it must be true or false"),
        (E, {f"{P} oob privilege_level": "root"}, "it must be one of ADMINISTRATOR, OPERATOR, USER"),
        (W, {f"{P} oob privilege_level": "user"}, "but not switched"),
        (W, {f"{P} oob type": "redfish", f"{P} oob tls_ciphers": "old"}, "oob.tls_ciphers: it selects no cipher"),
        (W, {f"{P} oob type": "redfish", f"{P} oob tls_min_version": "TLSv1"}, "it must be one of 1.0, 1.1"),
        (W, {f"{P} oob systemid": "1"}, "did you mean 'system_id'?"),
        (W, {f"{P} oob credential": f"{PASSWORD}\n"}, "the value holds a line break"),
        (E, {f"{P} oob credential_file": "bmc"}, "give only one of credential and credential_file"),
        (E, {f"{N1} oob credential_env": PASSWORD}, "must name a variable that starts with DRYDOCK_SECRET_"),
        (E, {f"{N1} oob credential_file": "../key"}, "without '..'"),
        (E, {f"{N1} oob old_credential_env": PASSWORD}, "oob.old_credential_env must name a variable"),
        (E, {f"{N1} oob old_credential_file": "/key"}, "oob.old_credential_file must be a path relative"),
        (W, {f"{N1} oob mac": "52:54"}, "oob.mac: it is not a MAC address"),
        (W, {f"{N2} oob mac": "52-54-00-AA-00-01"}, "52:54:00:aa:00:01 is also the boot_mac of n1"),
        (W, {f"{P} oob mac": "52:54:00:bb:00:01"}, "is also the oob.mac of n1"),
    ],
    "DD5009 Safe Text": [
        (E, {"Rack/a\nb": {}}, "Rack 'a\\nb': the name holds a line break"),
        (E, {f"{ACTION} assets 0 path": "/etc/../../motd"}, "assets[0].path: it must be one line"),
        (E, {f"{P} platform image": "../image"}, "platform.image: it must be"),
        (E, {f"{P} interfaces pxe slaves 0": "eno1;id"}, "interfaces.pxe.slaves['eno1;id']: it must be"),
        (E, {f"{PARTS} 1 name": 'a", type=82'}, "name: it must be"),
        (E, {f"{PARTS} 1 filesystem mountpoint": "/a b"}, "mountpoint: it must be an absolute path"),
        (E, {f"{PARTS} 1 filesystem mount_options": "ro\n/dev/sdb"}, "mount_options: it must be"),
        (E, {f"{DISKS} sdb volume_group": "--force"}, "volume_group: it must be"),
        (E, {"Network/oam dns servers": "198.51.100.2\ndhcp-script=/x"}, "dns.servers: it must be"),
        (E, {"Region/lab repositories main url": f"http://a:{PASSWORD}@b/\ndeb c"}, "main.url: it must be"),
        (E, {f"{N1} metadata tags": ["a\x1b"]}, "it must be one line"),
    ],
    "DD5010 Unknown Keys": [
        (W, {f"{P} interfaces pxe slave": ["eno1"]}, "pxe.slave: the key is ignored; did you mean 'slaves'?"),
        (W, {"Region/lab repositories main": {"gpg_key": "k"}}, "did you mean 'gpgkey'?"),
    ],
    "DD5020 SSH Keys": [
        (W, {KEYS: "gh:someone"}, "keys are not fetched"),
        (W, {KEYS: "~/.ssh/id_ed25519.pub"}, "it is not an OpenSSH public key"),
        (W, {KEYS: f"-----BEGIN OPENSSH PRIVATE KEY-----\n{PASSWORD}"}, "it is a private key"),
        *((W, {KEYS: f"{KEY[:cut]} {KEY[cut:]}"}, "the key is cut short") for cut in range(60, 64)),
        (W, {KEYS: KEY.replace("ssh-ed25519", "ssh-rsa")}, "the key is of the type ssh-ed25519"),
    ],
    "DD5021 Package Repositories": [
        (W, {REPOSITORY: {"repo_type": "rpm", "url": "http://mirror.test/"}}, "the rpm repository is left out"),
        (W, {REPOSITORY: {"components": ["main"]}}, "it has no url"),
        (W, {REPOSITORY: {"url": f"a:{PASSWORD}@mirror.test/"}}, "it does not start with a scheme"),
        (W, {REPOSITORY: {"url": "ppa:team/stable"}}, "only MAAS understands ppa:"),
        (W, {REPOSITORY: {"url": "http://mirror.test/", "gpgkey": "http://mirror.test/key"}}, "keys are not fetched"),
        (W, {"Region/lab repositories a/b url": "http://mirror.test/"}, "the name becomes a file's"),
    ],
    "DD5030 User Data": [
        (E, {f"{N1} platform": {"user_data": text, **more}}, said)
        for text, more, said in (
            (f"password: {PASSWORD}", {}, "its first line must be #cloud-config"),
            (f"#cloud-config\na: b\npassword: {PASSWORD}: c", {}, "not valid YAML in line 3"),
            (f"#cloud-config\n{PASSWORD}: 1\n{PASSWORD}: 2", {}, "repeats a key in line 3"),
            (f"#cloud-config\n- {PASSWORD}", {}, "must be one YAML map"),
            (f"#cloud-config\nusers: {PASSWORD}", {}, "`users` in the user data must be a list"),
            ("#!/bin/sh\n{% " + PASSWORD + " %}", {}, "has a syntax error in line 2"),
            ("#!/bin/sh\n{{ node['" + PASSWORD + "'].a }}", {}, "fails as it is rendered"),
            ("#!{{ 'a' * 2000000 }}", {}, "larger than the limit of 1 MiB"),
            ('{"ignition": {"version": "3.3.0"}}', {"user_data_format": "ignition"}, "needs a whole-disk image"),
        )
    ],
    "DD2007 Filesystems": [
        (W, {f"{PARTS} 0 filesystem fstype": "zfs"}, "has the fstype 'zfs'. Choose one of ext2,"),
        (W, {f"{PARTS} 0 filesystem fstype": "vfat"}, "vfat cannot hold a system's links"),
        (W, {f"{PARTS} 0 filesystem fs_label": "seventeen-letters"}, "at most 16 ASCII characters for ext4"),
        (W, {f"{PARTS} 0 filesystem fs_uuid": "1A2B-3C4D"}, "which must be a UUID"),
        (W, {f"{PARTS} {n} filesystem fs_uuid": UUID for n in (0, 1)}, "has the fs_uuid of partition root"),
        (W, {f"{PARTS} 0 filesystem mount_options": "nodev,noatme"}, "'noatme'; did you mean 'noatime'?"),
        (W, {f"{PARTS} 0 filesystem": XFS | {"mount_options": "nobarrier"}}, "xfs has no known mount option"),
        (W, {f"{PARTS} 1": {"name": "a", "size": "200m", "filesystem": {"fstype": "xfs"}}}, "xfs needs 300 MiB"),
        (W, ROOT_ON_LVM | {f"{GROUPS} vg": {"logical_volumes": [ROOT_VOLUME | {"name": "snapshots"}]}}, "LVM accepts"),
    ],
    "DD5011 Bridges": [
        (E, {BRIDGES: {"br0": "pxe"}}, "is for pxe, which is not among the interface's networks"),
        (E, {BRIDGES: {"br0": "oam", "br1": "oam"}}, "br0 and br1 are for one VLAN"),
        (E, {BRIDGES: {"bond0": "oam"}}, "a NIC, a bond or another bridge of the node has this name"),
        (E, {BRIDGES: {"br0": "oam"}, f"{N1} interfaces pxe bridges br0": "pxe"}, "another bridge of the node"),
        (E, {BRIDGES: {"bridge-for-guests": "oam"}}, "at most 15 letters"),
    ],
    "DD5012 Time Servers and Proxy": [
        (E, {"Region/lab ntp_servers": ["192.0.2.1, 192.0.2.2"]}, "one host name or address"),
        (E, {"Region/lab proxy url": "proxy.test:3128"}, "of the form http://HOST:PORT"),
        (E, {"Region/lab proxy url": f'http://me:{PASSWORD}"@proxy.test'}, "percent-encoded"),
        (E, {"Region/lab proxy": {"url": "http://proxy.test", "no_proxy": ["a,b"]}}, "one host name, domain"),
    ],
    "DD2008 Disk Choice": [
        (E, matched({"kind": "nvme"}, {"kind": "nvme", "pick": "largest"}), "Give both `pick: smallest`"),
        (E, matched(*[{"serial": "S1", "pick": "largest"}] * 2), "cannot each fit one disk of their own"),
        (E, matched({"kind": "nvme"}, {"kind": "nvme"}), "cannot each fit one disk of their own"),
        (E, matched({"kind": "nvme", "min_size": "2t"}, {"kind": "ssd"}), "cannot each fit one disk of their own"),
        (E, {f"{DISKS} bootdisk match": {"min_size": "2t", "max_size": "1t"}}, "min_size is more than max_size"),
        (E, {f"{DISKS} bootdisk match": {"max_size": "10g"}}, "which is more than max_size"),
        (W, {f"{DISKS} sdb": {"keep": True}}, "sdb: the kernel hands out this name in an order that differs"),
        (W, {f"{DISKS} vdb": DATA, f"{DISKS} /dev/vdb": {"keep": True}}, "it is the same disk as"),
    ],
    "DD2009 Whole-Disk Image": [
        (E, {f"{DISKS} bootdisk image": True}, "the disk has both partitions and image: true"),
    ],
    **BROKEN_CLUSTERS,
}
