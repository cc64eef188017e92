"""What a machine reads between power-on and the ramdisk: dnsmasq's configuration and the iPXE scripts."""

import ipaddress
import re
from contextlib import suppress
from pathlib import Path

from drydock.drivers.node.netboot.files import write_if_changed
from drydock.drivers.node.netboot.images import INITRD, KERNEL
from drydock.objects.errors import DrydockError
from drydock.objects.fields import normalise_mac
from drydock.objects.networks import Network
from drydock.objects.site import Site

DNSMASQ_CONF = "dnsmasq.conf"

_BIOS_LOADER = "undionly.kpxe"
_UEFI_LOADER = "snponly.efi"
_IPXE_DIRECTORIES = (Path("/usr/lib/ipxe"), Path("/usr/share/ipxe"))
_SERVICE_URL = re.compile(r"https?://[A-Za-z0-9._:\[\]-]+(/[A-Za-z0-9._~%/-]*)?")

# A BIOS tries its next device after any exit. UEFI firmware does so only after a failure, and else opens its menu.
_LEAVE_IPXE = "iseq ${platform} efi && exit 1 || exit 0\n"

_BOOT = (
    "dhcp-match=set:uefi,option:client-arch,7",
    "dhcp-match=set:uefi,option:client-arch,9",
    f"dhcp-boot=tag:!ipxe,tag:!uefi,{_BIOS_LOADER}",
    f"dhcp-boot=tag:!ipxe,tag:uefi,{_UEFI_LOADER}",
    "dhcp-boot=tag:ipxe,boot.ipxe",
)
_PROXY_BOOT = tuple(
    f'pxe-service=tag:{tag},{firmware},"Drydock",{file}'
    for firmware, loader in (("x86PC", _BIOS_LOADER), ("X86-64_EFI", _UEFI_LOADER), ("BC_EFI", _UEFI_LOADER))
    for tag, file in (("!ipxe", loader), ("ipxe", "boot.ipxe"))
)


def write_boot_config(site: Site, directory: Path, service_url: str, proxy: bool = False) -> list[str]:
    """Write `dnsmasq.conf` and its TFTP root, and return what the operator should know.

    With `proxy`, dnsmasq gives out no addresses: it adds boot instructions to those of the site's own DHCP server.
    """
    directory = directory.absolute()
    if not re.fullmatch(r'[^\x00-\x1f"\\,]+', str(directory)):
        raise DrydockError(f"dnsmasq cannot use {str(directory)!r}: its path has a quote, comma or backslash")
    notes: list[str] = []
    lines = [
        "# Written by Drydock's prepare_site, which will overwrite any change.",
        "port=0",
        "bind-dynamic",
        "log-dhcp",
        f'dhcp-leasefile="{directory / "leases"}"',
        "dhcp-lease-max=65536",
        "enable-tftp",
        f'tftp-root="{directory / "tftp"}"',
        "dhcp-userclass=set:ipxe,iPXE",
        *(_PROXY_BOOT if proxy else _BOOT),
        *_networks(site, proxy, notes),
    ]
    write_if_changed(directory / "tftp" / "boot.ipxe", _first_script(service_url).encode())
    for loader in (_BIOS_LOADER, _UEFI_LOADER):
        if source := next((path for place in _IPXE_DIRECTORIES if (path := place / loader).is_file()), None):
            write_if_changed(directory / "tftp" / loader, source.read_bytes())
        elif not (directory / "tftp" / loader).is_file():
            notes.append(f"iPXE's {loader} was not found: install the ipxe package, or copy it to {directory / 'tftp'}")
    write_if_changed(directory / DNSMASQ_CONF, "\n".join([*lines, ""]).encode())
    return notes


def ramdisk_script(service_url: str, mac: str, lldp_seconds: int = 0, *, on_trial: bool = False) -> str:
    """A machine that is `on_trial` may be nobody's, and then its agent restarts it."""
    arguments = " ".join(
        [*kernel_arguments(service_url, mac, lldp_seconds), *(["drydock.trial=1"] if on_trial else [])]
    )
    url = checked_url(service_url)
    return f"#!ipxe\nkernel {url}/images/{KERNEL} initrd=initrd {arguments}\ninitrd {url}/images/{INITRD}\nboot\n"


def kernel_arguments(service_url: str, mac: str | None, lldp_seconds: int) -> list[str]:
    """The agent configures the NIC that has `mac`. Without a valid one it tries them all."""
    arguments = [f"drydock.url={checked_url(service_url)}", f"drydock.lldp={lldp_seconds}"]
    with suppress(ValueError):
        arguments.append(f"drydock.mac={normalise_mac(mac or '')}")
    return [*arguments, "console=tty0", "console=ttyS0,115200", "quiet"]


def local_disk_script() -> str:
    return "#!ipxe\n" + _LEAVE_IPXE


def checked_url(service_url: str) -> str:
    if not _SERVICE_URL.fullmatch(service_url):
        raise DrydockError("[netboot] url must be of the form http://HOST:PORT, with no user name or query")
    return service_url.rstrip("/")


def _first_script(service_url: str) -> str:
    """Ask the service what to boot. It may be restarting, but if it stays away a deployed node must still come up."""
    query = "mac=${netX/mac}&uuid=${uuid}&serial=${serial:uristring}"
    return (
        "#!ipxe\n"
        "set tries:int32 0\n"
        ":ask\n"
        f"chain --autofree --replace --timeout 15000 {checked_url(service_url)}/boot/ipxe?{query} ||\n"
        "inc tries\n"
        "iseq ${tries} 6 && goto give_up ||\n"
        "sleep 5\n"
        "goto ask\n"
        ":give_up\n" + _LEAVE_IPXE
    )


def _networks(site: Site, proxy: bool, notes: list[str]) -> list[str]:
    lines: list[str] = []
    for index, (name, network) in enumerate(site.networks.items()):
        has_range = any(entry.type == "dhcp" for entry in network.ranges)
        if not network.is_managed or not (has_range or proxy):
            continue
        try:
            subnet = ipaddress.ip_network(network.cidr, strict=False)
            if not isinstance(subnet, ipaddress.IPv4Network):
                notes.append(f"network {name} gets no DHCP: machines boot over IPv4 only")
            elif proxy:
                lines.append(f"dhcp-range={subnet.network_address},proxy,{subnet.netmask}")
            else:
                lines += _leases(f"net{index}", network, subnet)
        except ValueError as error:
            raise DrydockError(f"network {name}: {error}") from error
    if not lines:
        notes.append("no network has a range of type dhcp, so dnsmasq will answer no machine")
    return lines


def _leases(tag: str, network: Network, subnet: ipaddress.IPv4Network) -> list[str]:
    lines = []
    for entry in network.ranges:
        if entry.type == "dhcp":
            start, end = ipaddress.IPv4Address(entry.start), ipaddress.IPv4Address(entry.end)
            if start not in subnet or end not in subnet or start > end:
                raise ValueError(f"{start} to {end} is not a range inside {subnet}")
            # With the netmask given, dnsmasq also serves a rack that it hears only through a relay.
            lines.append(f"dhcp-range=set:{tag},{start},{end},{subnet.netmask},1h")
    gateways = [route.gateway for route in network.routes if route.is_default and route.gateway]
    # An option with no value keeps dnsmasq from offering itself in that role.
    for option, values in (("router", gateways[:1]), ("dns-server", network.dns.server_list)):
        addresses = [str(address) for address in map(ipaddress.ip_address, values) if address.version == 4]
        lines.append(",".join([f"dhcp-option=tag:{tag}", f"option:{option}", *addresses]))
    routes = [
        f"{ipaddress.IPv4Network(route.subnet, strict=False)},{ipaddress.IPv4Address(route.gateway)}"
        for route in network.routes
        if route.subnet and route.gateway
    ]
    if any(route.subnet and not route.is_default for route in network.routes):
        lines.append(f"dhcp-option=tag:{tag},option:classless-static-route,{','.join(routes)}")
    return lines
