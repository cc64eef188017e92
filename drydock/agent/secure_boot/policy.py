"""Asks the machine's UEFI variables whether Secure Boot would start a chain of loaders."""

import struct
import uuid
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from drydock.agent.secure_boot.loaders import Loader, generations_in, names_in
from drydock.agent.session import OrderError

VARIABLES = Path("/sys/firmware/efi/efivars")

_STATE = "SecureBoot-8be4df61-93ca-11d2-aa0d-00e098032b8c"
_TRUSTED = "db-d719b2cb-3d3a-4596-a3bc-dad00e67656f"
_REVOKED = "dbx-d719b2cb-3d3a-4596-a3bc-dad00e67656f"
_OLDEST = "SbatLevelRT-605dab50-e046-4300-abb6-3dd810dd8b23"
_X509 = uuid.UUID("a5c059a1-94e4-4aa7-87b5-ab155c2bf072").bytes_le
_SHA256 = uuid.UUID("c1c41626-504c-4092-aca9-41f936934328").bytes_le
_LIST_HEADER = struct.Struct("<16sIII")
_OWNER_BYTES = 16


@dataclass(frozen=True)
class Policy:
    """What a machine starts under Secure Boot. Its lists hold certificates' names and programs' digests."""

    trusted: frozenset[str]
    revoked: frozenset[str] = frozenset()
    oldest: Mapping[str, int] = field(default_factory=dict)
    """The oldest SBAT generation of each component that shim still starts."""

    def check(self, loaders: Mapping[str, Loader]) -> None:
        """Raise if one would be refused. The firmware starts the first, and that vouches for the others."""
        for position, (name, loader) in enumerate(loaders.items()):
            if fault := self._fault(loader, is_first=position == 0):
                raise OrderError(f"Secure Boot would refuse the image's {name}: {fault}")

    def _fault(self, loader: Loader, is_first: bool) -> str | None:
        marks = {loader["digest"], *loader["certificates"]}
        if marks & self.revoked:
            return "the firmware's dbx revokes it. Use a newer image"
        for component, generation in loader["generations"].items():
            if generation < (oldest := self.oldest.get(component, 0)):
                return f"its {component} has SBAT generation {generation}, and shim wants {oldest}. Use a newer image"
        if marks & self.trusted:
            return None
        if not loader["authorities"]:
            return "it is not signed. Use an image with signed loaders, or turn Secure Boot off"
        if is_first:
            signers = " and ".join(loader["authorities"])
            return f"it is signed by {signers}, which the firmware's db lacks. Enrol that, or use another image"
        return None


def is_enforced(variables: Path = VARIABLES) -> bool:
    return _read(variables, _STATE) == b"\x01"


def read(variables: Path = VARIABLES) -> Policy:
    """The firmware shows its lists with Secure Boot off too."""
    trusted, revoked = (frozenset(_entries(_read(variables, name))) for name in (_TRUSTED, _REVOKED))
    return Policy(trusted, revoked, generations_in(_read(variables, _OLDEST)))


def _read(variables: Path, name: str) -> bytes:
    """A variable's file starts with four bytes of attributes."""
    try:
        return (variables / name).read_bytes()[4:]
    except FileNotFoundError:
        return b""


def _entries(lists: bytes) -> Iterator[str]:
    """Read a series of EFI_SIGNATURE_LISTs. An entry that is damaged names nothing."""
    while len(lists) >= _LIST_HEADER.size:
        kind, size, header, each = _LIST_HEADER.unpack_from(lists)
        if size < _LIST_HEADER.size or each <= _OWNER_BYTES:
            return
        for at in range(_LIST_HEADER.size + header, min(size, len(lists)), each):
            entry = lists[at + _OWNER_BYTES : at + each]
            if kind == _SHA256:
                yield entry.hex()
            elif kind == _X509:
                with suppress(ValueError, IndexError):
                    yield names_in(entry)[0]
        lists = lists[size:]
