"""What a design's `raid` may say."""

import re
from contextlib import suppress
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from drydock.objects.fields import Closed
from drydock.objects.hardware.storage import Drive
from drydock.objects.sizes import Size

MOST_VOLUMES = 64
# The fewest drives of each level, and whether their number must be even.
_LEVELS = {
    "0": (1, False),
    "1": (2, True),
    "5": (3, False),
    "6": (4, False),
    "10": (4, True),
    "50": (6, True),
    "60": (8, True),
}
# Dell's BOSS cards take no longer name: src/dell.rs of github.com/NVIDIA/libredfish.
_NAME = re.compile(r"[A-Za-z0-9][\w-]{0,14}", re.A)


def _level(given: object) -> str:
    if (level := re.sub(r"^raid ?|\+", "", str(given).lower())) not in _LEVELS:
        raise ValueError(f"must be one of {', '.join(_LEVELS)}")
    return level


def _plain_size(text: str) -> str:
    with suppress(ValueError):
        if not ((size := Size.parse(text)).is_share or size.takes_the_rest):
            return text
    raise ValueError("is not a plain size, such as 480g")


class DriveMatch(Closed):
    """The drives of a hardware RAID volume. Each must fit all that is given."""

    count: int = Field(default=2, ge=1, le=256)
    kind: Literal["hdd", "ssd", "nvme"] | None = None
    """As for a disk, `ssd` includes `nvme`."""
    model: str | None = None
    """Text that the drive's model must contain, in either case."""
    min_size: Annotated[str, AfterValidator(_plain_size)] | None = None
    max_size: Annotated[str, AfterValidator(_plain_size)] | None = None

    @model_validator(mode="after")
    def _has_room(self) -> Self:
        if self.min_size and self.max_size and Size.parse(self.min_size).amount > Size.parse(self.max_size).amount:
            raise ValueError("has a min_size that is more than its max_size")
        return self

    def fits(self, drive: Drive, if_unknown: bool = False) -> bool:
        """`if_unknown` is the verdict on a fact that the BMC does not give, as for a drive that has died."""
        kinds = {drive.media, *(("ssd", "nvme") if drive.protocol == "nvme" else ())} - {None}
        return all(
            (
                not self.kind or (self.kind in kinds if kinds else if_unknown),
                not self.model or (self.model.lower() in drive.model.lower() if drive.model else if_unknown),
                not self.min_size or (drive.size >= Size.parse(self.min_size).amount if drive.size else if_unknown),
                not self.max_size or (drive.size <= Size.parse(self.max_size).amount if drive.size else if_unknown),
            )
        )


class RaidVolume(Closed):
    """A volume on a hardware RAID controller, which takes the whole of its drives."""

    level: Annotated[str, BeforeValidator(_level)]
    """`0`, `1`, `5`, `6`, `10`, `50` or `60`."""
    drives: DriveMatch = DriveMatch()
    controller: str | None = None
    """The controller's `id`, as `drydock node hardware` shows it. By default, any that offers the level."""

    @model_validator(mode="after")
    def _has_enough_drives(self) -> Self:
        (least, is_even), count = _LEVELS[self.level], self.drives.count
        if self.level == "1" and count != least:
            raise ValueError("takes two drives at level 1: for more, use level 10")
        if count < least or (is_even and count % 2):
            raise ValueError(
                f"needs a{'n even' if is_even else ''} drives.count of {least} or more at level {self.level}"
            )
        return self

    @property
    def raid_type(self) -> str:
        return f"RAID{self.level}"

    @property
    def can_lose(self) -> int:
        """The most drives that such a volume can outlive."""
        return {"0": 0, "5": 1, "6": 2, "50": 2, "60": 4}.get(self.level, self.drives.count // 2)

    def __str__(self) -> str:
        facts = ", ".join(f"{key} {value}" for key, value in self.drives if value and key != "count")
        return f"{self.raid_type} of {self.drives.count} drive(s){f' ({facts})' if facts else ''}"


def _named_well(volumes: dict[str, RaidVolume]) -> dict[str, RaidVolume]:
    if len(volumes) > MOST_VOLUMES:
        raise ValueError(f"has more than {MOST_VOLUMES} volumes")
    if not all(map(_NAME.fullmatch, volumes)):
        raise ValueError("must name each volume with up to 15 letters, digits, hyphens and underscores")
    return volumes


RaidVolumes = Annotated[dict[str, RaidVolume], AfterValidator(_named_well)]
