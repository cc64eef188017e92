"""Storage controllers with their drives and volumes, as a BMC reports them."""

from pydantic import BaseModel, ConfigDict


class Reported(BaseModel):
    """A frozen value that came from a BMC. None means "not known", and never "no"."""

    model_config = ConfigDict(frozen=True, hide_input_in_errors=True)


class Drive(Reported):
    """A physical drive."""

    id: str
    """Unique on its controller. It names a bay, so it outlasts the drive."""
    name: str | None = None
    model: str | None = None
    serial: str | None = None
    size: int | None = None
    """In bytes."""
    media: str | None = None
    """`hdd` or `ssd`."""
    protocol: str | None = None
    """Such as `sata`, `sas` or `nvme`."""
    health: str | None = None
    is_foreign: bool = False
    """Whether it holds part of an array that another controller made."""
    is_spare: bool = False
    is_pass_through: bool = False
    """Whether its controller must convert it before it can join a volume."""

    def __str__(self) -> str:
        return f"{self.id} (serial {self.serial})" if self.serial else self.id


class Volume(Reported):
    """Something that a controller shows to the host as a disk."""

    id: str
    name: str | None = None
    level: str | None = None
    """Such as `RAID1`."""
    size: int | None = None
    drives: tuple[str, ...] = ()
    """The `id` of each member."""
    is_raw: bool = False
    """Whether it is a plain drive that the BMC lists as a volume."""
    wwn: str | None = None
    health: str | None = None

    def __str__(self) -> str:
        return self.name or self.id


class Controller(Reported):
    """A storage controller, or a group of drives that are attached without one."""

    id: str
    name: str | None = None
    levels: tuple[str, ...] = ()
    """The RAID levels that it can make."""
    drives: tuple[Drive, ...] = ()
    volumes: tuple[Volume, ...] = ()
    health: str | None = None
    needs_reboot: bool = False
    """Whether a change to its volumes takes effect only at the next self-test."""
