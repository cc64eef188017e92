"""Sizes of partitions and logical volumes: `30g`, `512MiB`, `40%`, `>100g`."""

import re
from dataclasses import dataclass

MIB = 2**20
GIB = 2**30

_SIZE = re.compile(r"(>?)([0-9]{1,18})(?:(%)|([mgt])(i?)b?)", re.IGNORECASE)
_POWERS = {"m": 2, "g": 3, "t": 4}


@dataclass(frozen=True, slots=True)
class Size:
    amount: int
    """Bytes, or per cent if `is_share`."""
    is_share: bool
    takes_the_rest: bool

    @classmethod
    def parse(cls, text: str) -> "Size":
        match = _SIZE.fullmatch(text)
        if not match:
            raise ValueError(f"{text!r} is not a size: write a whole number and a unit, as in 30g, 512MiB, 40% or >10g")
        rest, number, share, unit, binary = match.groups()
        scale = 1 if share else (1024 if binary else 1000) ** _POWERS[unit.lower()]
        return cls(int(number) * scale, is_share=bool(share), takes_the_rest=bool(rest))

    def least_bytes(self, total: int) -> int:
        return total * self.amount // 100 if self.is_share else self.amount
