"""Puts iPXE's loaders into the TFTP root, and leaves alone any that the operator has put there."""

import hashlib
from pathlib import Path

from drydock.drivers.node.netboot.files import write_if_changed
from drydock.objects.errors import DrydockError

BIOS_LOADER = "undionly.kpxe"
UEFI_LOADER = "snponly.efi"

_OF_PACKAGE = (Path("/usr/lib/ipxe"), Path("/usr/share/ipxe"))


def place_loaders(boot_dir: Path, loader_dir: Path | None) -> list[str]:
    """Take each from `loader_dir`, or else from the ipxe package. Return what the operator should know."""
    if loader_dir and not loader_dir.is_dir():
        raise DrydockError(f"[netboot] loader_dir, {loader_dir}, is not a directory")
    notes = []
    for name in (BIOS_LOADER, UEFI_LOADER):
        served, stamp = boot_dir / "tftp" / name, boot_dir / f"{name}.sha256"
        places = (loader_dir, *_OF_PACKAGE) if loader_dir else _OF_PACKAGE
        offered = {place: content for place in places if (content := _content(place / name)) is not None}
        present = _content(served)
        if not offered:
            if present is None:
                notes.append(f"iPXE's {name} was not found: install the ipxe package, or set [netboot] loader_dir")
            continue
        place, wanted = next(iter(offered.items()))
        # The stamp tells an older copy of ours from a file that somebody put there.
        if present is None or present in offered.values() or _digest(present) == _content(stamp):
            write_if_changed(served, wanted)
            write_if_changed(stamp, _digest(wanted))
            if loader_dir and place != loader_dir:
                notes.append(f"{loader_dir} has no {name}, so the one in {place} is served")
        else:
            notes.append(f"{served} is not Drydock's copy, and was kept. Delete it to have the one in {place} served")
    return notes


def _digest(content: bytes) -> bytes:
    return hashlib.sha256(content).hexdigest().encode()


def _content(path: Path) -> bytes | None:
    try:
        return path.read_bytes()
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        raise DrydockError(f"cannot read {path}: {error.strerror}") from error
