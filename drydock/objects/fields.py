"""Field types that design documents share."""

import re
from typing import Annotated

from pydantic import AfterValidator, BaseModel, ConfigDict, model_validator

_MAC = re.compile(r"[0-9a-f]{2}(:[0-9a-f]{2}){5}")


class BareBoolean(str):
    """An unquoted `true`, `no` or `off`: text in a text field, a flag as a kernel parameter."""

    @property
    def truth(self) -> bool:
        return self.lower() in ("true", "yes", "on")


class Closed(BaseModel):
    """A frozen model that refuses unknown keys and reads an empty key as an absent one."""

    model_config = ConfigDict(frozen=True, extra="forbid", hide_input_in_errors=True)

    @model_validator(mode="before")
    @classmethod
    def _drop_empty_keys(cls, given: object) -> object:
        if isinstance(given, dict) and None in given.values():
            return {key: value for key, value in given.items() if value is not None or key not in cls.model_fields}
        return given


class Open(Closed):
    """For maps in which Airship Drydock accepts unknown keys, so that existing designs stay valid."""

    model_config = ConfigDict(extra="allow")


def normalise_mac(text: str) -> str:
    """Return `text` in lower case with colons, or raise ValueError."""
    mac = text.strip().lower().replace("-", ":")
    if not _MAC.fullmatch(mac):
        raise ValueError("is not a MAC address (six pairs of hex digits)")
    return mac


Mac = Annotated[str, AfterValidator(normalise_mac)]
