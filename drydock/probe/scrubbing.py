"""Takes what identifies a site out of JSON data.

An identifier is known by its shape, as a MAC is, or by the key that it is stored under, as a serial number is. Vendors
repeat both kinds in other strings, keys and paths: `XCC-7Z23-<serial>` is a host name. So a `Scrubber` first learns
from all the data, and then replaces what it has learned wherever that occurs.
"""

import ipaddress
import re
from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum
from functools import lru_cache
from typing import Any
from urllib.parse import quote, quote_plus

from drydock.objects.identity import Identity
from drydock.probe.stand_ins import StandIns


class Kind(StrEnum):
    """A kind of value that has no shape to know it by. Its stand-ins are named after it."""

    SECRET = "secret"
    SERIAL = "serial"
    HOST = "host"
    NAME = "name"


_KEYS = {
    Kind.SECRET: r"(pass(word|wd|phrase)|secret|token|community(name|string)?|key(string)?|salt|hash(value)?"
    r"|certificatestring|credential)s?\d*$",
    Kind.SERIAL: r"(serial(number|num|no)?|service(tag|code|identification)|assettag|sku|nodeid|ppid|durablename"
    r"|wwn|wwpn|wwnn|eui|uuid|guid|sasaddress|iqn|nqn|initiatorname|extra)s?\d*$|^sn$",
    Kind.HOST: r"(host(name)?|fqdn|dns\w*name|servername|domain(name)?|commonname|searchlist|(ntp|name)server)s?\d*$",
    Kind.NAME: r"(user(name)?|account(name)?|owner(name)?|contact(name)?|email\w*|phone\w*|organi[sz]ation\w*"
    r"|image(name)?|subject|issuer|(rack|room|chassis|datacenter|enclosure)name)s?\d*$"
    r"|^(rack|row|room|aisle|building|datacenter|city|street|location|info)$",
}
_PLACES = re.compile(r"postaladdress|physicaladdress|placement|contacts", re.I)
_VERSION_KEY = re.compile(r"version|firmware|revision", re.I)
# The protocol's own words, and those that stand for "not set". They identify nobody, and a replay needs them.
_ORDINARY = frozenset(
    {"redfish", "v1", "system", "systems", "manager", "managers", "chassis", "session", "sessions", "server"}
    | {"bios", "uefi", "legacy", "pxe", "hdd", "cd", "dvd", "on", "off", "once", "continuous", "enabled", "disabled"}
    | {"true", "false", "yes", "no", "none", "null", "auto", "default", "unknown", "internal", "localhost"}
    | {"dell", "hpe", "lenovo", "supermicro"}
)
# Those that nearly every machine's Secure Boot trusts.
_AUTHORITY = re.compile(
    r"Microsoft Corporation|(Microsoft|Windows) [A-Za-z ]*CA 20\d\d|VMware(, Inc\.| Secure Boot Signing)"
)
_FACTORY_ACCOUNTS = frozenset({"root", "admin", "administrator", "userid", "operator"})
_IN_TEXT = (
    (Kind.SECRET, re.compile(r"(?:password|passwd|token|secret|key|sig|signature)=([^\s&;,\"']+)", re.I)),
    (Kind.SECRET, re.compile(r"://[^\s/:]*:([^\s/]+)@")),
    (Kind.SECRET, re.compile(r"-----BEGIN [A-Z ]+-----(.+?)(?:-----END|$)", re.S)),
    (Kind.NAME, re.compile(r"://([^\s/:@]+)[^\s/]*@")),
    (Kind.NAME, re.compile(r"(?<![\w.+-])([\w.+-]+@(?!odata\.|redfish\.|message\.)[a-z][\w-]*(?:\.[\w-]+)+)", re.I)),
    # A link may lead to a resource that was never read. OpenBMC names an account's after its user, and Cisco a
    # System's after its serial number.
    (Kind.NAME, re.compile(r"/Accounts/([\w.@-]*\w)")),
    (Kind.SERIAL, re.compile(r"/(?:Systems|Chassis|Managers)/(?=[A-Z]*\d)([A-Z\d]{7,})(?![\w-]|\.\w)")),
    (Kind.HOST, re.compile(r"\b(?:host(?:name)?|hstn(?:ame)?)=([\w.-]*\w)", re.I)),
    (Kind.HOST, re.compile(r"://(?:[^\s/]*@)?([a-z][\w-]*(?:\.[\w-]+)*)", re.I)),
    # Redfish's own dotted names, such as Base.1.8.GeneralError and NIC.Slot.1, have capitals or end in a number.
    (Kind.HOST, re.compile(r"(?<![\w./-])((?:[a-z0-9][a-z0-9-]*\.){2,}[a-z]{2,})(?![\w-]|\.\w)")),
)
_IPV4 = r"\d{1,3}(?:\.\d{1,3}){3}"
_SHAPES = re.compile(
    rf"""(?P<hexadecimal>
        [0-9a-f]{{8}}(?:-[0-9a-f]{{4}}){{3}}-[0-9a-f]{{12}}
      | (?<![0-9a-z]) [0-9a-f]{{2}} (?P<mark>[:_-]) [0-9a-f]{{2}} (?:(?P=mark)[0-9a-f]{{2}}){{4,}} (?![0-9a-f])
      | (?:[0-9a-f]{{2}}[:-]){{5}} [0-9a-f]{{2}} (?![:-][0-9a-f]{{2}})
      | (?<![0-9a-z]) [0-9a-f]{{4}} (?:\.[0-9a-f]{{4}}){{2}} (?![0-9a-z])
      | [0-9a-f]{{12,}})
    | (?P<ipv6> (?<![0-9a-z]) (?:[0-9a-f]{{0,4}}:){{2,7}} (?:{_IPV4}|[0-9a-f]{{1,4}}|(?<=::)))
    | (?P<ipv4> (?<!\d)(?<!\d\.) {_IPV4} (?!\.?\d))""",
    re.I | re.X | re.A,
)
_MAX_DEPTH = 40


@dataclass(frozen=True, slots=True)
class _Known:
    """A value that has been learned, and how far to look for it."""

    stand_in: str
    is_distinctive: bool
    """Whether it can be told from ordinary text, and so is replaced inside longer words and in keys too."""


class Scrubber:
    """Replaces identifiers and secrets, in the same way in all the data that it is given."""

    def __init__(self) -> None:
        self._stand_ins = StandIns()
        self._known: dict[str, _Known] = {}
        self._lengths: dict[str, list[int]] = {}
        """The lengths of the known values, longest first, by their first character."""
        self._models: set[str] = set()
        self._done: dict[tuple[str, bool, bool], str] = {}

    def learn(self, data: object) -> None:
        """Take note of the identifiers in `data`. Call this on everything before the first `scrub`."""
        for key, kind, text in sorted(_leaves(data, "", None, _MAX_DEPTH), key=lambda leaf: leaf[0] != "Model"):
            if key == "Model":  # Some vendors repeat it as the SKU, where Dell has its service tag.
                self._models.add(text)
            elif kind and _is_private(key, kind, text) and not (key == "SKU" and text in self._models):
                self.add(kind, text)
            for kind_in_text, pattern in _IN_TEXT:
                for found in pattern.findall(text):
                    self.add(kind_in_text, found)

    def add(self, kind: Kind, value: str, stand_in: str | None = None) -> None:
        """Take note of a value that the data may hold under any key."""
        value = value.strip()
        if _is_ordinary(kind, value) or (kind is not Kind.SECRET and _SHAPES.fullmatch(value)):
            return
        # A number of a few digits, or a word of two letters, would be found everywhere and gives nothing away.
        if kind is not Kind.SECRET and re.fullmatch(r"\d{1,4}|[A-Za-z]{1,2}|\W+", value):
            return
        known = _Known(stand_in or self._stand_ins.word(kind, value), _is_distinctive(kind, value))
        for spelling in {_folded(form) for form in (value, _quoted(value), _quoted(value, plus=True))}:
            if self._known.setdefault(spelling, known) is known:
                lengths = {*self._lengths.get(spelling[0], ()), len(spelling)}
                self._lengths[spelling[0]] = sorted(lengths, reverse=True)
        if kind is Kind.HOST and "." in value:
            host, _, domain = value.partition(".")
            self.add(kind, host if _is_distinctive(kind, host) or value.count(".") > 1 else "")
            self.add(kind, domain if "." in domain else "")

    def scrub(self, data: Any, key: str = "", inherited: Kind | None = None, depth: int = _MAX_DEPTH) -> Any:
        """Return a copy of `data` with stand-ins. What is nested too deeply to have been learned from is left out."""
        kind = inherited or _kind_of(key)
        if isinstance(data, dict | list | tuple) and not depth:
            return None
        if isinstance(data, dict):
            inner = _inherited(key, inherited)
            return {
                self._text(name, is_key=True): self.scrub(value, name, inner, depth - 1) for name, value in data.items()
            }
        if isinstance(data, list | tuple):
            return [self.scrub(value, key, inherited, depth - 1) for value in data]
        if isinstance(data, str):
            scrubbed = self._text(data, is_version=bool(_VERSION_KEY.search(key)))
            is_missed = kind and scrubbed == data and _is_private(key, kind, data)
            return self._stand_ins.word(str(kind), data.strip()) if is_missed else scrubbed
        if _is_serial_number(kind, data):
            return self._stand_ins.number(Kind.SERIAL, str(data))
        return data

    def _text(self, text: str, is_key: bool = False, is_version: bool = False) -> str:
        if (done := self._done.get((text, is_key, is_version))) is None:
            done = self._done[text, is_key, is_version] = "".join(self._pieces(text, is_key, is_version))
        return done

    def _pieces(self, text: str, is_key: bool, is_version: bool) -> Iterator[str]:
        """One pass, in which the longest match wins, so that no stand-in is replaced in its turn."""
        text = _with_colons(text)
        folded, at = _folded(text), 0
        while at < len(text):
            matches = (self._known_at(folded, at, is_key), self._shape_at(text, at, is_version), (1, text[at]))
            length, piece = max(filter(None, matches), key=lambda match: match[0])
            yield piece
            at += length

    def _known_at(self, folded: str, at: int, is_key: bool) -> tuple[int, str] | None:
        for length in self._lengths.get(folded[at], ()):
            if at + length <= len(folded) and (known := self._known.get(folded[at : at + length])):
                is_whole_word = not (folded[at - 1 : at].isalnum() or folded[at + length : at + length + 1].isalnum())
                if known.is_distinctive or (is_whole_word and not (is_key and folded.isalpha())):
                    return length, known.stand_in
        return None

    def _shape_at(self, text: str, at: int, is_version: bool) -> tuple[int, str] | None:
        if not (found := _SHAPES.match(text, at)):
            return None
        if found["hexadecimal"]:
            digits = sum(map(str.isalnum, found[0]))
            replace = {12: self._stand_ins.mac, 32: self._stand_ins.uuid}.get(digits, self._stand_ins.hexadecimal)
            return len(found[0]), replace(found[0])
        # Firmware versions, such as 7.10.30.5, look like addresses.
        if (found["ipv4"] and is_version) or (address := _address(found[0])) is None:
            return None
        return len(found[0]), self._stand_ins.address(address) or found[0]


def _leaves(data: object, key: str, inherited: Kind | None, depth: int) -> Iterator[tuple[str, Kind | None, str]]:
    """Yield each string in `data`, with its key and the kind of value that the key stands for."""
    kind = inherited or _kind_of(key)
    if isinstance(data, dict) and depth:
        for name, value in data.items():
            yield from _leaves(value, name, _inherited(key, inherited), depth - 1)
    elif isinstance(data, list | tuple) and depth:
        for value in data:
            yield from _leaves(value, key, inherited, depth - 1)
    elif isinstance(data, str) or _is_serial_number(kind, data):
        yield key, kind, str(data)


@lru_cache(maxsize=4096)
def _kind_of(key: str) -> Kind | None:
    if "@" in key:  # An annotation, such as the values that a field allows.
        return None
    plain = re.sub(r"[^a-z0-9]", "", key.lower())
    return next((kind for kind, pattern in _KEYS.items() if re.search(pattern, plain)), None)


def _inherited(key: str, inherited: Kind | None) -> Kind | None:
    """Every part of a postal address is private, whatever its key."""
    return Kind.NAME if _PLACES.fullmatch(key) else inherited


def _is_private(key: str, kind: Kind, text: str) -> bool:
    # iLO's service root shows how to log in with {"UserName": "username", "Password": "password"}.
    is_example = text.lower() == key.lower()
    is_link = re.match(r"(\w+://[^/]+)?/redfish/", text)
    return not (is_example or is_link or _is_ordinary(kind, text.strip()) or _SHAPES.fullmatch(text.strip()))


def _is_ordinary(kind: Kind, value: str) -> bool:
    if not value or value.lower() in _ORDINARY or value.lower().endswith("dmtf.org") or _AUTHORITY.fullmatch(value):
        return True
    if kind is Kind.SECRET:
        return False
    return value.lower() in _FACTORY_ACCOUNTS or Identity.of(serial=value).serial is None


def _is_distinctive(kind: Kind, value: str) -> bool:
    if value.isalpha():  # Some of Dell's service tags have no digit.
        return len(value) >= 12 or (kind is Kind.SERIAL and len(value) >= 7 and value.isupper())
    return len(value) >= 5


def _is_serial_number(kind: Kind | None, value: object) -> bool:
    return kind is Kind.SERIAL and type(value) is int and value != 0


def _address(text: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    if re.fullmatch(r"\d{3}(\.\d{3}){3}", text):  # Some BMCs pad each part with zeros.
        text = ".".join(str(int(part)) for part in text.split("."))
    try:
        return ipaddress.ip_address(text)
    except ValueError:
        return None


def _quoted(value: str, plus: bool = False) -> str:
    return (quote_plus if plus else quote)(value, safe="", errors="replace")


def _with_colons(text: str) -> str:
    """A path may have the colons of a MAC escaped."""
    return re.sub("%3a", ":", text, flags=re.I)


def _folded(text: str) -> str:
    """Lower the case of each character alone, since `lower` can change a string's length."""
    return "".join(character.lower()[0] for character in _with_colons(text))
