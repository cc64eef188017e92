"""Makes a CD start under UEFI through shim, with Secure Boot on or off."""

from pathlib import Path

from drydock.drivers.node.netboot.images.store import CD_GRUB, SHIM
from drydock.drivers.programs import run_program
from drydock.objects.errors import DrydockError

_SPARE_BYTES = 2**20
_SECONDS = 60


def add_signed_loaders(tree: Path, image_dir: Path) -> list[str]:
    """Put an EFI partition into the CD's tree. Return grub-mkrescue's options for using it in place of its own."""
    files = {"BOOTX64.EFI": image_dir / SHIM, "grubx64.efi": image_dir / CD_GRUB}
    partition = str(tree / "efi.img")
    tracks = (sum(path.stat().st_size for path in files.values()) + _SPARE_BYTES) // (32 * 512)
    for command in (
        ["mformat", "-i", partition, "-C", "-t", str(tracks), "-h", "1", "-s", "32", "::"],
        ["mmd", "-i", partition, "::/EFI", "::/EFI/BOOT"],
        *(["mcopy", "-i", partition, str(path), f"::/EFI/BOOT/{name}"] for name, path in files.items()),
    ):
        if (done := run_program(command, _SECONDS)).returncode:
            raise DrydockError(f"{command[0]} failed: {done.stderr.strip()[-500:]}")
    # The signed GRUB knows its CD by this file.
    (tree / ".disk").mkdir()
    (tree / ".disk/info").write_text("Drydock\n")
    return ["--directory=/usr/lib/grub/i386-pc", "--efi-boot", "efi.img", "-efi-boot-part", "--efi-boot-image"]
