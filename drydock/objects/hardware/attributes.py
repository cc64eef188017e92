"""BIOS attributes, and which of them are secrets."""

import re

Value = bool | int | float | str | None
Attributes = dict[str, Value]

_SECRET_NAME = re.compile(r"pass_?(word|phrase|wd|code)|pwd|secret|salt|hash|token|credential|private_?key|psk", re.I)
_SWITCH = re.compile(r"(en|dis)abled?|(un)?locked|on|off|yes|no|auto|none|(not ?)?(installed|set)", re.I)


def is_secret(name: str, value: object) -> bool:
    """Whether an attribute may hold a password or its hash, as Dell's `SHA256SetupPassword` does.

    Switches such as `PasswordStatus: Unlocked` are settings like any other.
    """
    is_switch = isinstance(value, bool) or (isinstance(value, str) and _SWITCH.fullmatch(value))
    return not is_switch and bool(_SECRET_NAME.search(name))


def without_secrets(attributes: Attributes) -> Attributes:
    return {name: value for name, value in attributes.items() if not is_secret(name, value)}
