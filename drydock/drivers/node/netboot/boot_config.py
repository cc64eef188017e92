"""What a machine reads between power-on and the ramdisk: dnsmasq's configuration and the iPXE scripts."""

import ipaddress
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from drydock.design.layout.reservations import bmc_reservations
from drydock.design.layout.routes import routes_of
from drydock.drivers.node.netboot.files import write_if_changed
from drydock.drivers.node.netboot.images import INITRD, KERNEL
from drydock.drivers.node.netboot.loaders import BIOS_LOADER, UEFI_LOADER, place_loaders
from drydock.drivers.node.netboot.secure_boot.tftp import FIRST_LOADER, HOSTS, TAG
from drydock.objects.errors import DrydockError
from drydock.objects.fields import normalise_mac
from drydock.objects.networks import Network
from drydock.objects.site import Site

DNSMASQ_CONF = "dnsmasq.conf"

_SERVICE_URL = re.compile(r"https?://[A-Za-z0-9._:\[\]-]+(/[A-Za-z0-9._~%/-]*)?")
# iPXE has no quoting. It expands ${...}, joins lines at a backslash, and takes a word such as || or #x as its own
# (iPXE, src/core/exec.c). GRUB hands the kernel a quote or a backslash with one more backslash before it.
_KERNEL_ARGUMENT = re.compile(r"""\w(?:(?!["'\\]|\$\{)[!-~])*""", re.ASCII)
# The kernel cuts its command line off at 2048 bytes.
_MOST_ARGUMENT_BYTES = 1024
_DOWNLOAD_TRIES = 20
# Long, so that the BMCs stay in reach while the service's host is down.
_BMC_LEASE = "7d"

# A BIOS tries its next device after any exit. UEFI firmware does so only after a failure, and else opens its menu.
_LEAVE_IPXE = "iseq ${platform} efi && exit 1 || exit 0\n"

# Any other kind of client, such as arm64 or UEFI's HTTP boot, could run none of the loaders and is offered none.
_BOOT = (
    "dhcp-match=set:bios,option:client-arch,0",
    "dhcp-vendorclass=set:bios,PXEClient:Arch:00000",
    "dhcp-match=set:uefi,option:client-arch,7",
    "dhcp-match=set:uefi,option:client-arch,9",
    f"dhcp-boot=tag:!ipxe,tag:bios,{BIOS_LOADER}",
    f"dhcp-boot=tag:!ipxe,tag:uefi,tag:!{TAG},{UEFI_LOADER}",
    f"dhcp-boot=tag:!ipxe,tag:uefi,tag:{TAG},{FIRST_LOADER}",
    "dhcp-boot=tag:ipxe,boot.ipxe",
)
_UEFI_FILES = ((f"!ipxe,tag:!{TAG}", UEFI_LOADER), (f"!ipxe,tag:{TAG}", FIRST_LOADER))
_PROXY_BOOT = tuple(
    f'pxe-service=tag:{tags},{firmware},"Drydock",{file}'
    for firmware, files in (("x86PC", [("!ipxe", BIOS_LOADER)]), ("X86-64_EFI", _UEFI_FILES), ("BC_EFI", _UEFI_FILES))
    for tags, file in (*files, ("ipxe", "boot.ipxe"))
)


def write_boot_config(
    site: Site, directory: Path, service_url: str, proxy: bool = False, loader_dir: Path | None = None
) -> list[str]:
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
        f'dhcp-hostsdir="{directory / HOSTS}"',
        *(_PROXY_BOOT if proxy else _BOOT),
        *_networks(site, proxy, notes),
    ]
    write_if_changed(directory / "tftp" / "boot.ipxe", _first_script(service_url).encode())
    # The folder must be there when dnsmasq starts. dnsmasq skips a file whose name has a dot in front.
    write_if_changed(directory / HOSTS / ".keep", b"")
    notes += place_loaders(directory, loader_dir)
    write_if_changed(directory / DNSMASQ_CONF, "\n".join([*lines, ""]).encode())
    return notes


def ramdisk_script(
    service_url: str, mac: str, lldp_seconds: int = 0, extra: Sequence[str] = (), *, on_trial: bool = False
) -> str:
    """A machine that is `on_trial` may be nobody's, and then its agent restarts it.

    The BMC was told to boot from the network once, so a download that fails is tried again. `--timeout` counts from
    the last byte that arrived.
    """
    arguments = [*(["drydock.trial=1"] if on_trial else []), *kernel_arguments(service_url, mac, lldp_seconds, extra)]
    url = checked_url(service_url)
    return (
        "#!ipxe\n"
        "set fetches:int32 0\n"
        ":fetch\n"
        "imgfree\n"
        f"kernel --timeout 120000 {url}/images/{KERNEL} initrd=initrd {' '.join(arguments)} || goto again\n"
        f"initrd --timeout 120000 {url}/images/{INITRD} || goto again\n"
        "boot\n"
        ":again\n"
        "inc fetches\n"
        f"iseq ${{fetches}} {_DOWNLOAD_TRIES} && goto give_up ||\n"
        "sleep 10\n"
        "goto fetch\n"
        ":give_up\n" + _LEAVE_IPXE
    )


def kernel_arguments(service_url: str, mac: str | None, lldp_seconds: int, extra: Sequence[str] = ()) -> list[str]:
    """The agent configures the NIC that has `mac`. Without a valid one it tries them all."""
    arguments = [f"drydock.url={checked_url(service_url)}", f"drydock.lldp={lldp_seconds}"]
    with suppress(ValueError):
        arguments.append(f"drydock.mac={normalise_mac(mac or '')}")
    # The kernel writes only to the first serial port that is named (Linux, admin-guide/serial-console.rst).
    names_port = any(argument.startswith("console=ttyS") for argument in extra)
    return [*arguments, "console=tty0", *([] if names_port else ["console=ttyS0,115200"]), *extra]


def checked_arguments(text: str) -> tuple[str, ...]:
    """Split `[netboot] kernel_arguments` into words that both iPXE and GRUB pass on as they are."""
    if len(text) > _MOST_ARGUMENT_BYTES:
        raise DrydockError(f"[netboot] kernel_arguments may have at most {_MOST_ARGUMENT_BYTES} characters")
    for word in text.split():
        if not _KERNEL_ARGUMENT.fullmatch(word):
            raise DrydockError(
                f"[netboot] kernel_arguments has {word!r}, which the boot loaders would not pass on. "
                "An argument is ASCII, starts with a letter or digit, and has no quote, backslash or ${"
            )
    return tuple(text.split())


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
    reservations, serves_machines = bmc_reservations(site), False
    if proxy and reservations:
        notes.append("oob.mac reserves nothing, since [netboot] proxy_dhcp leaves addresses to the site's DHCP server")
    for index, (name, network) in enumerate(site.networks.items()):
        boots = network.is_managed and (proxy or any(entry.type == "dhcp" for entry in network.ranges))
        bmcs = {} if proxy else reservations.get(name, {})
        if not (boots or bmcs):
            continue
        try:
            subnet, tag = ipaddress.ip_network(network.cidr, strict=False), f"net{index}"
            if not isinstance(subnet, ipaddress.IPv4Network):
                why = "machines boot over IPv4 only" if boots else "oob.mac reserves IPv4 addresses only"
                notes.append(f"network {name} gets no DHCP: {why}")
                continue
            serves_machines |= boots
            if proxy:
                lines.append(f"dhcp-range={subnet.network_address},proxy,{subnet.netmask}")
                continue
            # In a static range dnsmasq answers only the MACs that it knows, so the network may have another server.
            static = f"dhcp-range=set:{tag},{subnet.network_address},static,{subnet.netmask}"
            lines += [*(_leases(tag, network, subnet) if boots else [static]), *_options(tag, network)]
            lines += [f"dhcp-host={mac},id:*,{ipaddress.IPv4Address(at)},{_BMC_LEASE}" for mac, at in bmcs.items()]
        except ValueError as error:
            raise DrydockError(f"network {name}: {error}") from error
    if not serves_machines:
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
    return lines


def _options(tag: str, network: Network) -> list[str]:
    lines = []
    gateways = [route.gateway for route in network.routes if route.is_default and route.gateway]
    # An option with no value keeps dnsmasq from offering itself in that role.
    for option, values in (("router", gateways[:1]), ("dns-server", network.dns.server_list)):
        addresses = [str(address) for address in map(ipaddress.ip_address, values) if address.version == 4]
        lines.append(",".join([f"dhcp-option=tag:{tag}", f"option:{option}", *addresses]))
    routes = list(routes_of(network))
    if any(route.to.prefixlen for route in routes):
        listed = ",".join(f"{route.to},{ipaddress.IPv4Address(route.via)}" for route in routes)
        lines.append(f"dhcp-option=tag:{tag},option:classless-static-route,{listed}")
    return lines
