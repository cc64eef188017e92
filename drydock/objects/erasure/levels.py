"""How thoroughly a task erases."""

from enum import StrEnum

from drydock.objects.tasks import TaskOptions


class Erase(StrEnum):
    """The values of a request's `erase`. The last two are NIST SP 800-88's terms."""

    SIGNATURES = "signatures"
    CLEAR = "clear"
    PURGE = "purge"

    @classmethod
    def of(cls, options: TaskOptions) -> "Erase":
        return cls(options.extra.get("erase") or (cls.CLEAR if options.full_erase else cls.SIGNATURES))
