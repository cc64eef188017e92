"""A node's netplan document as files for systemd-networkd, since Ignition takes no description of a network."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

_KINDS = {"bonds": "bond", "vlans": "vlan", "bridges": "bridge"}
_BOND = {
    "mode": "Mode={}",
    "mii-monitor-interval": "MIIMonitorSec={}ms",
    "up-delay": "UpDelaySec={}ms",
    "down-delay": "DownDelaySec={}ms",
    "transmit-hash-policy": "TransmitHashPolicy={}",
    "lacp-rate": "LACPTransmitRate={}",
}
_BRIDGE = {"stp": "STP={}", "forward-delay": "ForwardDelaySec={}"}
_ROUTE = {"to": "Destination={}", "via": "Gateway={}", "metric": "Metric={}", "on-link": "GatewayOnLink={}"}
_DHCP = {(True, True): "yes", (True, False): "ipv4", (False, True): "ipv6", (False, False): "no"}

_Device = Mapping[str, Any]


def networkd_files(netplan: Mapping[str, Any]) -> dict[str, str]:
    """Return the text of each file by its path."""
    network, files = netplan["network"], {}
    for section in ("ethernets", *_KINDS):
        for name, device in network.get(section, {}).items():
            stem = f"/etc/systemd/network/10-drydock-{name}"
            files[f"{stem}.network"] = _text(_network(name, device, network))
            if section in _KINDS:
                files[f"{stem}.netdev"] = _text(_netdev(name, device, _KINDS[section]))
    return files


def _netdev(name: str, device: _Device, kind: str) -> Iterator[str]:
    yield from ("[NetDev]", f"Name={name}", f"Kind={kind}")
    yield from _lines(device, {"mtu": "MTUBytes={}", "macaddress": "MACAddress={}"})
    if kind == "vlan":
        yield from ("[VLAN]", f"Id={device['id']}")
    else:
        yield f"[{kind.title()}]"
        yield from _lines(device.get("parameters", {}), _BOND if kind == "bond" else _BRIDGE)


def _network(name: str, device: _Device, network: Mapping[str, Any]) -> Iterator[str]:
    # The image names its NICs by its own rules, and a bond gives all its members one address.
    yield "[Match]"
    yield f"PermanentMACAddress={device['match']['macaddress']}" if "match" in device else f"Name={name}"
    yield from ("[Link]", f"MTUBytes={device['mtu']}")
    masters = [
        f"{_KINDS[section].title()}={master}"
        for section in ("bonds", "bridges")
        for master, settings in network.get(section, {}).items()
        if name in settings["interfaces"]
    ]
    dhcp = _DHCP["dhcp4" in device, "dhcp6" in device]
    if dhcp == "no" and "addresses" not in device:
        yield "RequiredForOnline=no"
    yield from ("[Network]", f"DHCP={dhcp}", *masters, *_lines(device, {"accept-ra": "IPv6AcceptRA={}"}))
    yield f"LinkLocalAddressing={'no' if masters else 'ipv6'}"
    yield from (f"VLAN={vlan}" for vlan, settings in network.get("vlans", {}).items() if settings["link"] == name)
    yield from (f"Address={address}" for address in device.get("addresses", ()))
    if resolver := device.get("nameservers"):
        yield from (*(f"DNS={server}" for server in resolver["addresses"]), f"Domains={' '.join(resolver['search'])}")
    if "dhcp4" in device:
        yield from ("[DHCPv4]", "ClientIdentifier=mac")
        yield from _lines(device["dhcp4-overrides"], {"use-routes": "UseRoutes={}"})
    for route in device.get("routes", ()):
        yield from ("[Route]", *_lines(route, _ROUTE))


def _lines(settings: _Device, forms: Mapping[str, str]) -> Iterator[str]:
    for key, form in forms.items():
        if (value := settings.get(key)) is not None:
            yield form.format(str(value).lower() if isinstance(value, bool) else value)


def _text(lines: Iterable[str]) -> str:
    return "".join(f"\n{line}\n" if line.startswith("[") else f"{line}\n" for line in lines).lstrip()
