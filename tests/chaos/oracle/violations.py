"""A broken promise."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Violation:
    rule: str
    """Its name in docs/explanation/chaos.md."""
    node: str | None
    time: float
    text: str

    def __str__(self):
        return f"{self.rule}: {self.text}"
