"""BIOS attributes, and which of them are secrets."""

import re

Value = bool | int | float | str | None
Attributes = dict[str, Value]

_SECRET_NAME = re.compile(
    r"(?<!by)pass_?(word|phrase|wd|code)|pwd|secret|salt|hash|token|credential|community|psk"
    r"|(private|api|auth|access|encryption|shared)_?key",
    re.I,
)
# A digest in hexadecimal, a hash as crypt(3) writes it, or a URL with a password, such as that of an HTTP boot.
_SECRET_VALUE = re.compile(r"^[0-9a-f]{32,}$|^\$\w{1,8}\$.|://[^/\s:]*:[^/\s]+@", re.I)
_SWITCH = re.compile(r"(en|dis)abled?|(un)?locked|on|off|yes|no|auto|none|setup|always|(not ?)?(installed|set)", re.I)


def is_secret(name: str, value: object) -> bool:
    """Whether an attribute may hold a password or its hash, as Dell's `SHA256SetupPassword` does.

    Switches such as `PasswordStatus: Unlocked` are settings like any other.
    """
    if _SECRET_NAME.search(name):
        return not (isinstance(value, bool) or (isinstance(value, str) and _SWITCH.fullmatch(value)))
    return isinstance(value, str) and bool(_SECRET_VALUE.search(value))


def without_secrets(attributes: Attributes) -> Attributes:
    return {name: value for name, value in attributes.items() if not is_secret(name, value)}
