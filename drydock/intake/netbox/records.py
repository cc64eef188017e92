"""The parts of NetBox's replies that an import reads. A field that older releases lack has a default."""

from pydantic import BaseModel, ConfigDict


class Record(BaseModel):
    """Any of NetBox's objects."""

    model_config = ConfigDict(frozen=True, hide_input_in_errors=True)

    id: int


class Named(Record):
    """A rack, a role, a tag or a device, as another object refers to it."""

    name: str | None = None
    slug: str | None = None


class Port(Named):
    """The far end of a cable, or what an address is assigned to. Only some kinds belong to a device."""

    device: Named | None = None


class Address(Record):
    """An IP address, with its prefix length."""

    address: str
    assigned_object: Port | None = None


class Mac(Record):
    """A MAC address, which is an object of its own from NetBox 4.2."""

    mac_address: str


class Device(Record):
    """A server, or any other equipment."""

    name: str | None
    serial: str | None = None
    role: Named
    site: Named
    rack: Named | None = None
    position: float | None = None
    oob_ip: Address | None = None
    primary_ip4: Address | None = None
    primary_ip6: Address | None = None
    tags: tuple[Named, ...] = ()


class Interface(Record):
    """A device's NIC, its BMC's port, or a bond or VLAN on top of those."""

    device: Record
    name: str
    enabled: bool = True
    mgmt_only: bool = False
    mac_address: str | None = None
    mac_addresses: tuple[Mac, ...] | None = None
    connected_endpoints: tuple[Port, ...] | None = None
    """The far end of the whole path. `link_peers` would be the patch panel on the way."""
    connected_endpoints_type: str | None = None

    @property
    def mac(self) -> str | None:
        """`mac_address` is null until somebody has made one of the MACs the primary one."""
        others = self.mac_addresses or ()
        return self.mac_address or (others[0].mac_address if len(others) == 1 else None)
