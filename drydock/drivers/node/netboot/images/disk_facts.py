"""What is learnt of a whole-disk image when it is added, so that no task has to open it."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

from drydock.objects.machines import BootMode

DISK = "disk"
"""The format of every whole-disk image in the store, whatever it was added from: raw, compressed with zstd."""
ARCHITECTURE = "x86-64"
"""That of the ramdisk, and so of every machine that netboot installs."""


class Loader(BaseModel):
    """A program in the image that firmware can start."""

    model_config = ConfigDict(frozen=True)

    boot_mode: BootMode
    name: str
    """Under UEFI, its path in the partition."""
    partition: int | None = None
    architecture: str = ARCHITECTURE
    chain: dict[str, dict[str, Any]] = {}
    """What Secure Boot judges it by, and the GRUB that it starts if it is shim. The keys are their paths."""


class DiskFacts(BaseModel):
    """The layout of a whole-disk image, and the digests of the file that the store made of it."""

    model_config = ConfigDict(frozen=True)

    size: int
    """Of the disk in the image, in bytes."""
    sector_size: int
    table: Literal["gpt", "mbr"] | None
    has_free_entry: bool
    """Whether the partition table can take the config drive."""
    loaders: tuple[Loader, ...]
    """The best for each boot mode comes first."""
    sha256: str
    piece_size: int
    pieces: tuple[str, ...]

    @property
    def boot_modes(self) -> list[BootMode]:
        return sorted({loader.boot_mode for loader in self.loaders if loader.architecture == ARCHITECTURE})

    def loader_for(self, mode: BootMode) -> Loader | None:
        return next((one for one in self.loaders if (one.boot_mode, one.architecture) == (mode, ARCHITECTURE)), None)

    @property
    def obstacle(self) -> str | None:
        """Why no machine can take this image, if that is so."""
        if self.table is None:
            return "it has no partition table, to which the config drive would be added"
        if not self.has_free_entry:
            return "its partition table has no free entry for the config drive"
        if self.loaders and not self.boot_modes:
            return f"it is made for {self.loaders[0].architecture}, and Drydock installs {ARCHITECTURE} machines"
        return None
