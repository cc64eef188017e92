"""A `netbox+https://` source: where NetBox is, and which of its devices are meant."""

from collections.abc import Mapping
from dataclasses import dataclass
from urllib.parse import parse_qs, urlsplit

from drydock.design.paths import quoted
from drydock.design.suggestions import did_you_mean
from drydock.objects.errors import DrydockError

PREFIX = "netbox+"
# NetBox ignores a filter that it does not know, or that is empty, and answers with every device. These are in its
# DeviceFilterSet (netbox/dcim/filtersets.py), but for `rack`: it takes a rack's id alone, so the client looks that up.
FILTERS = (
    *("site", "rack", "role", "status", "tag", "name", "serial", "location", "region", "tenant", "manufacturer"),
    *("device_type", "platform", "id", "site_id", "rack_id", "role_id", "location_id", "region_id", "tenant_id"),
)


@dataclass(frozen=True, slots=True)
class Selection:
    """NetBox's address, and the filters on its devices."""

    url: str
    filters: Mapping[str, list[str]]

    @classmethod
    def of(cls, source: str) -> "Selection":
        try:
            parts = urlsplit(source.removeprefix(PREFIX))
            is_valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and not parts.fragment
        except ValueError:
            is_valid = False
        if not is_valid or not source.startswith(PREFIX):
            raise DrydockError("a URL must have the form netbox+https://HOST/?site=SLUG&role=SLUG")
        if "@" in parts.netloc:
            raise DrydockError("leave the login out of the URL: the token goes in NETBOX_TOKEN or in --token-file")
        filters = parse_qs(parts.query, keep_blank_values=True)
        for name, values in filters.items():
            if name not in FILTERS:
                hint = did_you_mean(name, FILTERS) or f"; the filters are {', '.join(FILTERS)}"
                raise DrydockError(f"{quoted(name)} is not a filter on devices{hint}")
            if not all(map(str.strip, values)):
                raise DrydockError(f"the filter {name} is empty, which NetBox would take to mean every device")
        # People paste the address of the API, or that of the list of devices in their browser.
        path = parts.path.rstrip("/").removesuffix("/dcim/devices").removesuffix("/api")
        return cls(f"{parts.scheme}://{parts.netloc}{path}", filters)
