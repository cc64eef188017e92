"""From NetBox's devices, interfaces and addresses to rows of machines."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import TypeVar

from drydock.design.compile.rules.rule import IpAddress
from drydock.design.paths import quoted
from drydock.design.suggestions import did_you_mean
from drydock.intake import values
from drydock.intake.netbox.client import NetBox, RefusedError
from drydock.intake.netbox.records import Address, Device, Interface, Named
from drydock.intake.profiles import Catalogue, Profile
from drydock.intake.rows import MAX_ROWS, BadValueError, Remarks, Row
from drydock.objects.errors import DrydockError
from drydock.objects.hosts import Cable
from drydock.objects.site import Node
from drydock.objects.wording import listed

_Value = TypeVar("_Value")
_DEVICES, _ADDRESSES = "dcim/devices", "ipam/ip-addresses"


@dataclass(frozen=True, slots=True)
class Roles:
    """How a device's role leads to a profile: by `--role`, else by having a profile's name, else by `--profile`."""

    mapped: Mapping[str, str]
    default: str | None

    def profile_of(self, role: Named, catalogue: Catalogue) -> Profile:
        names = [name.casefold() for name in (role.slug, role.name) if name]
        mapped = (profile for key, profile in self.mapped.items() if key.casefold() in names)
        if profile := next(mapped, None) or next(filter(catalogue.has_profile, names), None) or self.default:
            return catalogue.profile(profile)
        raise BadValueError(
            f"its role {quoted(role.slug)} has no profile: give --role ROLE=PROFILE or --profile, or filter by role"
        )


class Reader:
    """Reads the devices that some filters select."""

    def __init__(self, netbox: NetBox, catalogue: Catalogue, roles: Roles, remarks: Remarks, *, can_name: bool) -> None:
        """`can_name` says that a pattern names the devices whose own name is missing, or is no host name."""
        self._can_name = can_name
        self._netbox = netbox
        self._catalogue = catalogue
        self._roles = roles
        self._remarks = remarks
        self._node_names = {name.lower() for name in catalogue.nodes}

    def rows(self, filters: Mapping[str, list[str]]) -> list[Row]:
        devices = self._devices(filters)
        self._check_roles(devices)
        self._check_racks(devices)
        ids = [device.id for device in devices]
        interfaces, addresses = defaultdict(list), defaultdict(list)
        for interface in self._netbox.with_any("dcim/interfaces", Interface, "device_id", ids):
            interfaces[interface.device.id].append(interface)
        for address in self._netbox.with_any(_ADDRESSES, Address, "device_id", ids):
            if address.assigned_object and address.assigned_object.device:
                addresses[address.assigned_object.device.id].append(address)
        rows = []
        for number, device in enumerate(devices, start=1):
            row = Row(number, f"device {quoted(device.name)}" if device.name else f"device {device.id}")
            if not device.name and not self._can_name:
                self._remarks.note(row, "left out, since it has no name. --name-pattern can give it one")
            elif not self._may_be_a_server(device, interfaces[device.id]):
                self._remarks.note(row, "left out, since it has no serial, no BMC address and no BMC MAC")
            else:
                self._fill(row, device, interfaces[device.id], addresses[device.id])
                rows.append(row)
        return rows

    def reserve_addresses(self) -> None:
        """Keep the design's static ranges from handing out an address that NetBox has given to anything else."""
        pools = self._catalogue.pools
        subnets = [str(subnet) for name, subnet in pools.subnets.items() if pools.has(name, "static")]
        pools.reserve(_parsed(self._netbox.with_any(_ADDRESSES, Address, "parent", subnets)))

    def _devices(self, filters: Mapping[str, list[str]]) -> list[Device]:
        sent: dict[str, Sequence[object]] = {name: given for name, given in filters.items() if name != "rack"}
        racks = {rack.casefold() for rack in filters.get("rack", ())}
        if racks and "rack_id" not in sent:
            with suppress(RefusedError):  # The look-up only saves reading the other racks' devices.
                sent["rack_id"] = self._rack_ids(filters["rack"])
        devices = self._netbox.all(_DEVICES, Device, sent)
        devices = [one for one in devices if not racks or (one.rack and (one.rack.name or "").casefold() in racks)]
        if len(devices) > MAX_ROWS:
            raise DrydockError(f"the filters select more than the limit of {MAX_ROWS:,} devices")
        return sorted(devices, key=lambda device: device.id)

    def _rack_ids(self, names: Sequence[str]) -> list[int]:
        racks = self._netbox.all("dcim/racks", Named, {"name__ie": names})
        known = {(rack.name or "").casefold() for rack in racks}
        if unknown := [quoted(name) for name in names if name.casefold() not in known]:
            raise DrydockError(f"it has no rack {listed(unknown)}")
        return [rack.id for rack in racks]

    def _check_roles(self, devices: Sequence[Device]) -> None:
        """A misspelt `--role` would give its devices the default profile."""
        roles = {name.casefold() for device in devices for name in (device.role.slug, device.role.name) if name}
        for role in (role for role in self._roles.mapped if role.casefold() not in roles):
            self._remarks.note(
                None, f"--role: no selected device has the role {quoted(role)}{did_you_mean(role, roles)}"
            )

    def _check_racks(self, devices: Sequence[Device]) -> None:
        ids = defaultdict(set)
        for rack in (device.rack for device in devices if device.rack):
            ids[(rack.name or "").casefold()].add(rack.id)
        for name in (name for name, same in ids.items() if len(same) > 1):
            problem = f"several racks are called {quoted(name)}, and the design would take them for one"
            self._remarks.fault(None, f"{problem}: filter by site or location, or rename one")

    def _may_be_a_server(self, device: Device, interfaces: Sequence[Interface]) -> bool:
        has_bmc = device.oob_ip or any(interface.mgmt_only and interface.mac for interface in interfaces)
        return bool(device.serial or has_bmc or (device.name or "").lower() in self._node_names)

    def _fill(self, row: Row, device: Device, interfaces: Sequence[Interface], addresses: Sequence[Address]) -> None:
        def read(what: str, parse: Callable[[str], _Value], text: str | None) -> _Value | None:
            try:
                return parse(text.strip()) if text and text.strip() else None
            except BadValueError as error:
                self._remarks.fault(row, f"its {what} {quoted(text)} {error}")
                return None

        if not self._can_name or values.is_host_name(device.name or ""):
            row.hostname = read("name", values.host_name, device.name)
        row.serial = read("serial", values.text, device.serial)
        row.rack = read("rack", values.name, device.rack.name if device.rack else None)
        row.position = device.position
        row.tags = tuple(filter(None, (read("tag", values.name, tag.slug or tag.name) for tag in device.tags)))
        row.bmc_address = read("oob_ip", values.address, device.oob_ip.address if device.oob_ip else None)
        row.bmc_mac = read("BMC MAC", values.mac, _bmc_mac(device, interfaces, addresses))
        try:
            profile = self._roles.profile_of(device.role, self._catalogue)
            row.profile = profile.name
            row.addresses = self._addresses(row, device, addresses, profile)
            nics = {_nic_name(one, profile): one for one in interfaces if one.enabled and not one.mgmt_only}
            row.cabling = self._cables(row, nics, profile)
        except BadValueError as error:
            self._remarks.fault(row, str(error))
        else:
            # NetBox has no field for the NIC that boots, so the profile says which it is.
            row.boot_mac = read(
                "boot MAC", values.mac, nics[profile.boot_nic].mac if profile.boot_nic in nics else None
            )

    def _addresses(
        self, row: Row, device: Device, assigned: Sequence[Address], profile: Profile
    ) -> tuple[IpAddress, ...]:
        """Return the primary addresses, and for each other network of the profile the device's first address there."""
        subnets = self._catalogue.pools.subnets
        found = _parsed(filter(None, (device.primary_ip4, device.primary_ip6)))
        networks = [subnets[name] for name in profile.networks if name in subnets]
        if unusable := [one for one in found if all(subnet.version != one.version for subnet in networks)]:
            self._remarks.note(
                row, f"HostProfile {profile.name} has no IPv{unusable[0].version} network for its address"
            )
            found.remove(unusable[0])
        for subnet in networks:
            if not any(address in subnet for address in filter(None, (row.bmc_address, *found))):
                found += [address for address in _parsed(assigned) if address in subnet][:1]
        return tuple(found)

    def _cables(self, row: Row, nics: Mapping[str, Interface], profile: Profile) -> dict[str, Cable]:
        cables = {}
        for name, interface in nics.items():
            ends = interface.connected_endpoints or ()
            if interface.connected_endpoints_type != "dcim.interface" or not ends:
                continue
            switch, port = ends[0].device.name if ends[0].device else None, ends[0].name
            if len(ends) > 1 or not (switch and port):
                self._remarks.note(row, f"the cable of {quoted(name)} is left out: it has no single, named far end")
                continue
            if name.startswith("!") or not (name + switch + port).isprintable():
                raise BadValueError(f"the cable of {quoted(name)} has a control character or a leading '!' in a name")
            if name not in profile.nics:
                self._remarks.note(
                    row,
                    f"HostProfile {profile.name} has no NIC {quoted(name)}. Unless Linux calls it that, add a device "
                    "alias of this name, so that drift can check its cable",
                )
            cables[name] = Cable(switch=switch, port=port)
        return cables


def known_nodes(netbox: NetBox, nodes: Iterable[Node]) -> set[str]:
    """Return the names of those nodes that NetBox has, whatever the filters select."""
    spellings = {text.lower(): node.name for node in nodes for text in (node.name, node.fqdn)}
    devices = netbox.with_any(_DEVICES, Named, "name", list(spellings))
    return {spellings[name] for device in devices if (name := (device.name or "").lower()) in spellings}


def _bmc_mac(device: Device, interfaces: Sequence[Interface], addresses: Sequence[Address]) -> str | None:
    """Return that of the management port. Of several, it is the one that has the BMC's address."""
    ports = [interface for interface in interfaces if interface.mgmt_only]
    bmc = next((address for address in addresses if device.oob_ip and address.id == device.oob_ip.id), None)
    if bmc and bmc.assigned_object:
        # A BMC that shares the host's port has a MAC of its own, which NetBox then does not know.
        ports = [port for port in ports if port.id == bmc.assigned_object.id]
    return ports[0].mac if len(ports) == 1 else None


def _nic_name(interface: Interface, profile: Profile) -> str:
    return next((nic for nic in profile.nics if nic.casefold() == interface.name.casefold()), interface.name)


def _parsed(addresses: Iterable[Address]) -> list[IpAddress]:
    try:
        return [values.address(one.address) for one in addresses]
    except BadValueError as error:
        raise DrydockError(f"an entry of {_ADDRESSES} {error}") from None
