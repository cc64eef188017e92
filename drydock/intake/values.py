"""Turns a source's text into a field's value. Each function raises BadValueError with the cause.

No message here quotes the text, since a password may have slipped into any column.
"""

import re
import unicodedata
from ipaddress import ip_address, ip_network

from drydock.design.compile.rules.rule import IpAddress
from drydock.intake.rows import BadValueError
from drydock.objects.identity import Identity

_LONGEST_TEXT = 255
_HOST_NAME = re.compile(r"[a-z0-9][a-z0-9-]{0,62}(\.[a-z0-9][a-z0-9-]{0,62})*")
# A spreadsheet writes a plus sign or a decimal point. A real serial such as 00E12345 has neither.
_SCIENTIFIC = re.compile(r"\d+([.,]\d+)?E\+\d+|\d[.,]\d+E-?\d+", re.IGNORECASE)
_GROUPED_OR_DECIMAL = re.compile(r"\d{1,3}(,\d{3})+|\d+[.,]0+")
_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)"
_DATE = re.compile(rf"\d\d?[-. ]{_MONTH}(-\d+)?|{_MONTH}-\d\d|\d\d?/\d\d?/\d{{4}}", re.IGNORECASE)
_DIGIT = re.compile("[1-9]")
_MAC_SEPARATORS = re.compile(r"[-:. \u2010-\u2015]+")
_MAC_DIGITS = re.compile(r"[0-9a-f]{12}")
_POSITION = re.compile(r"(?:r?u|unit|slot)?[ -]*([0-9]{1,3}(?:[.,][05]0*)?) *(?:r?u)?", re.IGNORECASE)
_LIST_SEPARATORS = re.compile(r"[,;|\n]")
RETYPE = "format the column as text, and enter the value again from its origin"


def text(given: str) -> str:
    if not given.isprintable():
        raise BadValueError("holds a line break or another control character")
    if len(given) > _LONGEST_TEXT:
        raise BadValueError(f"is longer than {_LONGEST_TEXT} characters")
    return given


def name(given: str) -> str:
    """For a rack, a profile, a tag or a label."""
    if given.startswith("!") or given == "-1":
        raise BadValueError("would read as an order to remove the profile's value, as '-1' and a leading '!' do")
    if _DATE.fullmatch(given):
        raise BadValueError(f"has been turned into a date by a spreadsheet: {RETYPE}")
    return text(unicodedata.normalize("NFC", given))


def is_host_name(given: str) -> bool:
    return given.isascii() and len(given) <= _LONGEST_TEXT and _HOST_NAME.fullmatch(given.lower()) is not None


def host_name(given: str) -> str:
    if not is_host_name(given):
        raise BadValueError("is not a host name: use up to 63 letters, digits and hyphens, with no hyphen first")
    return given.lower()


def serial(given: str) -> str:
    _refuse_a_number(given)
    if _GROUPED_OR_DECIMAL.fullmatch(given) or _DATE.fullmatch(given):
        raise BadValueError(f"has been turned into a number or a date by a spreadsheet: {RETYPE}")
    # Only text with no digit from 1 to 9, or with digits alone, can be one of the placeholders that firmware reports.
    if (given.isdigit() or not _DIGIT.search(given)) and Identity.of(serial=text(given)).serial is None:
        raise BadValueError(f"identifies no machine: leave it out or, if a spreadsheet has spoilt it, {RETYPE}")
    return text(given)


def password(given: str) -> str:
    _refuse_a_number(given)
    if not given.isprintable():
        raise BadValueError("holds a line break, a no-break space or another character that cannot be typed")
    return text(given)


def _refuse_a_number(given: str) -> None:
    if _SCIENTIFIC.fullmatch(given):
        raise BadValueError(f"has been turned into a number in scientific notation by a spreadsheet: {RETYPE}")


def mac(given: str) -> str:
    groups = _MAC_SEPARATORS.split(given.lower().removeprefix("0x"))
    # BSD's and Solaris's tools leave out the leading zero of each pair.
    digits = "".join([group.zfill(2) for group in groups] if len(groups) == 6 and all(groups) else groups)
    if not _MAC_DIGITS.fullmatch(digits):
        _refuse_a_number(given)
        if given.isdigit() and len(given) < 12:
            raise BadValueError(f"has under 12 digits, as when a spreadsheet drops leading zeros: {RETYPE}")
        raise BadValueError("is not a MAC address, which has 12 hex digits")
    octets = bytes.fromhex(digits)
    if not any(octets) or octets == b"\xff" * 6:
        raise BadValueError("is a placeholder, which identifies no machine: leave it out")
    return octets.hex(":")


def address(given: str) -> IpAddress:
    """Take an address with or without a prefix length."""
    bare = re.sub(r"/[0-9]{1,3}$", "", given) if "/" in given else given
    try:
        if "%" not in bare:
            return ip_address(bare)
    except ValueError:
        if re.fullmatch(r"[0-9,]{7,}", bare):
            raise BadValueError(f"is not an IP address. If a spreadsheet took it for a number, {RETYPE}") from None
        if re.fullmatch(r"([0-9]{1,3}\.){3}[0-9]{1,3}", bare) and re.search(r"\b0[0-9]", bare):
            raise BadValueError("has leading zeros, which some programs read as octal: remove them") from None
    raise BadValueError("is not an IP address")


def addresses(given: str) -> tuple[IpAddress, ...]:
    return tuple(address(item) for item in re.split(r"[;|\s]+|,(?=\s|[^,]*[.:])", given) if item)


def endpoint(given: str) -> tuple[IpAddress, int | None]:
    """Take a BMC's address, which may have a port and may be written as the URL of its web page."""
    bare = re.sub(r"(?i)^https://|/$", "", given)
    if found := re.fullmatch(r"(?:\[(.*)\]|([0-9.]+))(?::([0-9]+))?", bare):
        return address(found[1] or found[2] or ""), port(found[3]) if found[3] else None
    return address(bare), None


def port(given: str) -> int:
    if not (found := re.fullmatch(r"([0-9]{1,5})([.,]0)?", given)) or not 0 < int(found[1]) < 2**16:
        raise BadValueError("is not a port, from 1 to 65535")
    return int(found[1])


def prefix_length(given: str) -> int:
    try:
        return ip_network(f"{'0.0.0.0' if '.' in given else '::'}/{given.removeprefix('/')}").prefixlen
    except ValueError:
        raise BadValueError("is neither a netmask nor a prefix length") from None


def position(given: str) -> float:
    if found := _POSITION.fullmatch(given) if not given.startswith("-") else None:
        return float(found[1].replace(",", "."))
    # A machine that is several units high is often given with all of them.
    if found := re.fullmatch(r"(?i)r?u? ?([0-9]{1,3}) ?[-\u2013] ?r?u? ?([0-9]{1,3})", given):
        return float(min(int(found[1]), int(found[2])))
    if _DATE.fullmatch(given):
        raise BadValueError("has been turned into a date by a spreadsheet: enter the lowest unit alone")
    raise BadValueError("is not a rack unit, such as 12, U12 or 12.5")


def tags(given: str) -> tuple[str, ...]:
    return tuple(dict.fromkeys(name(item) for item in _items(given)))


def labels(given: str) -> dict[str, str]:
    pairs = [item.partition("=") for item in _items(given)]
    if not all(key and equals for key, equals, _ in pairs):
        raise BadValueError("must be pairs such as type=worker, with a vertical bar between them")
    return {name(key.strip()): text(value.strip()) for key, _, value in pairs}


def _items(given: str) -> list[str]:
    return [item for part in _LIST_SEPARATORS.split(given) if (item := part.strip())]
