"""The BIOS settings and the state of Secure Boot, as they are now."""

import math
from contextlib import suppress

from drydock.drivers.oob.redfish.hardware.resources import Resources, id_of, last_segment, words
from drydock.drivers.oob.redfish.replies import Document, RefusedError, UnexplainedError, link, member, text
from drydock.objects.errors import DrydockError
from drydock.objects.hardware.attributes import Attributes
from drydock.objects.hardware.reading import Bios, SecureBoot

_MAX_ATTRIBUTES = 20_000
_MAX_CHARACTERS = 2000
_IN_FORCE: dict[str | None, bool] = {"Enabled": True, "Disabled": False}


def read_bios(resources: Resources) -> Bios | None:
    if (bios := resources.get(link(resources.system, "Bios"))) is None:
        return None
    current = attributes_in(bios)
    # When nothing is pending, some Settings resources are empty, and others are a copy of all the values.
    staged = attributes_in(resources.get(link(bios, "@Redfish.Settings", "SettingsObject")))
    pending = {name: value for name, value in staged.items() if current.get(name) != value}
    return Bios(attributes=current, pending=pending)


def read_secure_boot(resources: Resources, is_for_a_boot: bool = False) -> SecureBoot | None:
    """The authorities take several requests, and have no bearing on a boot with Secure Boot off."""
    if (document := resources.get(link(resources.system, "SecureBoot"))) is None:
        return None
    enabled = document.get("SecureBootEnable")
    state = SecureBoot(
        enabled=enabled if isinstance(enabled, bool) else None,
        active=_IN_FORCE.get(text(document, "SecureBootCurrentBoot")),
        mode=words(document, "SecureBootMode"),
    )
    if not (is_for_a_boot and state.will_enforce is False):
        with suppress(RefusedError, UnexplainedError):  # Some BMCs want a licence for the list.
            return state.model_copy(update={"authorities": _authorities(resources, document)})
    return state


def _authorities(resources: Resources, secure_boot: Document) -> tuple[str, ...] | None:
    databases = resources.paths_in(link(secure_boot, "SecureBootDatabases"))
    trusted = next((path for path in databases if last_segment(path).lower() == "db"), None)
    if (certificates := link(resources.get(trusted), "Certificates")) is None:
        return None
    return tuple(
        words(one, "Subject", "CommonName") or words(one, "Subject", "Organization") or id_of(one)
        for one in resources.members(certificates)
    )


def attributes_in(document: Document | None) -> Attributes:
    given = member(document, "Attributes")
    if not isinstance(given, dict):
        return {}
    if len(given) > _MAX_ATTRIBUTES:
        raise DrydockError(f"its BIOS has more than {_MAX_ATTRIBUTES} attributes")
    return {
        _storable(name): _storable(value) if isinstance(value, str) else value
        for name, value in given.items()
        if "@" not in name and _is_plain(value)
    }


def _is_plain(value: object) -> bool:
    return math.isfinite(value) if isinstance(value, float) else not isinstance(value, dict | list)


def _storable(value: str) -> str:
    """Padding stays, since a setting is compared, and written back, exactly as the BMC has it."""
    return value[:_MAX_CHARACTERS].encode(errors="replace").decode()
