"""Finds a table's header, and the field that each column holds."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice

from drydock.design.paths import quoted
from drydock.design.suggestions import did_you_mean
from drydock.objects.errors import DrydockError
from drydock.objects.wording import listed

ROWS_ABOVE_HEADER = 50

_BMC = r"(bmc|ipmi|i?drac|ilo|ilom|xcc|imm|cimc|irmc|oob|redfish|pm)\d?"
_NUMBER = "(number|num|no|nr)?"
_MAC = "mac(address|addr|id)?"
_IP = "(ip(v[46])?(address|addr)?|address|addr)"
_FIRST = "(default|factory|initial|unique)?"
_PASSWORD = "(password|passwd|pass|pwd|pw)"
_HEADERS = {
    "hostname": "(host|node|server|device|machine)?name|host|node|fqdn",
    "serial": f"(system|chassis|server|product)?(serial{_NUMBER}|sn)|(dell)?(service|svc)tag|serialnumberservicetag",
    "bmc_mac": f"{_BMC}(nic|lan|port)?{_MAC}|{_MAC}{_BMC}",
    "bmc_address": f"{_BMC}({_IP}|host|url)|{_IP}{_BMC}|{_BMC}",
    "bmc_port": f"{_BMC}(tcp|udp)port|bmcport|pmport",
    # On a packing list, "Account" alone is the customer's.
    "user": f"{_FIRST}({_BMC})?{_FIRST}(user(name|id)?|login)|{_BMC}account",
    "password": f"{_FIRST}({_BMC})?{_FIRST}{_PASSWORD}|{_PASSWORD}{_BMC}|{_BMC}credential",
    "boot_mac": f"(boot|pxe|host|provisioning|(nic|lan|lom|eno)1?|eth0)(nic)?{_MAC}|{_MAC}(boot|pxe)",
    "rack": f"(rack|cabinet)(name|id|location|{_NUMBER})",
    "position": "(rack)?(u|ru|unit|slot|elevation|u?pos(ition)?)|ru(position|number)|u(number|location)",
    "profile": "(host)?profile",
    "tags": "tags?",
    "labels": "labels",
    "address": "(host|primary|node|os|mgmt|management)?ip(v[46])?(address|addr)?",
    "switch": "(boot|pxe|tor)?switch(name)?",
    "switch_port": "(boot|pxe|tor)?switchport",
    "netmask": "netmask|subnetmask",
    "gateway": "(default)?gateway",
    "nameservers": "nameservers?|dnsservers?",
    "disk": "disk",
}
FIELDS = tuple(_HEADERS)
_EITHER_MAC = "either_mac"
_PATTERNS = {
    field: re.compile(pattern)
    for field, pattern in {**_HEADERS, _EITHER_MAC: f"(mgmt|management|ethernet)?{_MAC}"}.items()
}
_OTHER_NAMES = {"bmc_ip": "bmc_address", "ip_address": "address", "mac": "boot_mac"}

Chosen = Mapping[str, str]
"""The header that `--column` gives for a field. An empty one says that the sheet's column is not to be read."""


def field_named(given: str) -> str:
    """Return the field that the left side of `--column` means. Any header that is known for a field will do."""
    plain = given.strip().lower().replace("-", "_")
    field = _OTHER_NAMES.get(plain) or _usual_field(plain)
    if field not in FIELDS:
        hint = did_you_mean(plain, FIELDS) or f"; the fields are {', '.join(FIELDS)}"
        raise DrydockError(f"there is no field {quoted(given)}{hint}")
    return field


@dataclass(frozen=True, slots=True)
class Header:
    """The row of a table that names its columns."""

    index: int
    cells: Sequence[str]
    known: int
    """How many different fields it names."""

    def title(self, column: int) -> str:
        return f"column {letters(column)} ({quoted(self.cells[column].strip())})"

    def columns(self, chosen: Chosen) -> dict[str, int]:
        """Return the column of each field, or raise with everything that is ambiguous."""
        found = {field: self._headed(header) for field, header in chosen.items() if header}
        taken = {column for columns in found.values() for column in columns}
        usual: dict[str, list[int]] = defaultdict(list)
        for column, cell in enumerate(self.cells):
            if column not in taken and (field := _usual_field(cell)) and field not in chosen:
                usual[field].append(column)
        found |= usual
        problems = [
            f"no column is headed {quoted(chosen[field])}{did_you_mean(chosen[field], self.cells)}"
            for field, columns in found.items()
            if not columns
        ]
        problems += self._settle_plain_macs(found, chosen)
        problems += [
            f"{' and '.join(map(self.title, columns))} could each be the {field}: "
            f"choose one with --column {field}=HEADER, or rename the other"
            for field, columns in found.items()
            if len(columns) > 1
        ]
        if problems:
            raise DrydockError(f"row {self.index + 1}, the header, is ambiguous or incomplete: {'; '.join(problems)}")
        return {field: columns[0] for field, columns in found.items()}

    def _headed(self, header: str) -> list[int]:
        exact = [column for column, cell in enumerate(self.cells) if cell.strip() == header.strip()]
        return exact or [column for column, cell in enumerate(self.cells) if _key(cell) == _key(header) != ""]

    def _settle_plain_macs(self, found: dict[str, list[int]], chosen: Chosen) -> list[str]:
        """A vendor's "MAC" is often the BMC's, and EKS Anywhere's is the host's. A wrong guess would go unnoticed."""
        plain = found.pop(_EITHER_MAC, [])
        if not plain or "boot_mac" in chosen or {"boot_mac", "bmc_mac"} <= found.keys():
            return []
        keys = set(map(_key, self.cells))
        is_eks = {"hostname", "mac", "ipaddress"} <= keys and not keys.isdisjoint({"bmcip", "netmask"})
        if ("bmc_mac" in found or is_eks) and "boot_mac" not in found:
            found["boot_mac"] = plain
            return []
        header = quoted(self.cells[plain[0]].strip())
        return [
            f"{self.title(plain[0])} could be the BMC's MAC or the host's: "
            f"say which with --column bmc_mac={header} or --column boot_mac={header}"
        ]

    def unread(self, columns: Mapping[str, int]) -> str:
        read = set(columns.values())
        return listed([quoted(cell.strip()) for at, cell in enumerate(self.cells) if cell.strip() and at not in read])


def find_header(rows: Iterable[Sequence[str]], chosen: Chosen) -> Header | None:
    """Return the first of the top rows that names the most fields. Those above it are a title."""
    by_header = {_key(header): field for field, header in chosen.items() if header}
    best = None
    for index, cells in enumerate(islice(rows, ROWS_ABOVE_HEADER + 1)):
        fields = {by_header.get(_key(cell)) or _usual_field(cell) for cell in cells if cell} - {None}
        # One word alone may be a machine's password or user, in a sheet that has no header.
        is_header = len(fields) > 1 or not fields.isdisjoint({"hostname", "serial", "bmc_mac"})
        if is_header and (best is None or len(fields) > best.known):
            best = Header(index, cells, len(fields))
    return best


def no_header() -> DrydockError:
    return DrydockError(
        f"none of the first {ROWS_ABOVE_HEADER} rows is a header, with names such as Hostname, Serial or BMC MAC: "
        "add one, or name the columns with --column FIELD=HEADER"
    )


def letters(column: int) -> str:
    """Return a column's name in a spreadsheet: A to Z, and then AA."""
    return (letters(column // 26 - 1) if column >= 26 else "") + chr(ord("A") + column % 26)


def _usual_field(header: str) -> str | None:
    # Words in brackets may decide, as in "MAC (BMC)", or only explain, as in "Serial (10 characters)".
    for key in (_key(header), _key(re.sub(r"\(.*\)", "", header[:200]))):
        for field, pattern in _PATTERNS.items():
            if pattern.fullmatch(key):
                return field
    return None


def _key(header: str) -> str:
    return re.sub(r"[\W_]+", "", header[:200].casefold())
