"""Reads from a UEFI program what Secure Boot judges it by. No signature is verified: the firmware does that."""

import hashlib
import struct
from collections.abc import Iterator
from typing import TypedDict

_PE32_PLUS = 0x20B
_PKCS7 = 2
_FIRST_OPTIONAL = 0xA0
_COMMON_NAME, _ORGANISATION = b"\x55\x04\x03", b"\x55\x04\x0a"
_BMP_STRING = 0x1E


class Loader(TypedDict):
    """What the firmware and shim look at before they start a program."""

    digest: str
    """Its Authenticode SHA-256, by which the firmware's lists may name it."""
    authorities: list[str]
    """Who issued the certificate of each signature. An unsigned program has none."""
    certificates: list[str]
    """The subject and the issuer of every certificate in its signatures. The firmware may trust any of them."""
    generations: dict[str, int]
    """The SBAT generation of each of its components."""


def describe(content: bytes) -> Loader:
    """Raise ValueError if it is no PE file, or a damaged one."""
    try:
        return _describe(content)
    except (struct.error, IndexError, ValueError) as error:
        raise ValueError("it is not a whole UEFI program") from error


def names_in(certificate: bytes) -> tuple[str, str]:
    """Return the subject and the issuer of an X.509 certificate, each by its common name, as BMCs list them."""
    fields = [value for tag, value in _members(_at(certificate, 0, 0)) if tag != _FIRST_OPTIONAL]
    _serial, _algorithm, issuer, _validity, subject = fields[:5]
    return _name(subject), _name(issuer)


def generations_in(sbat: bytes) -> dict[str, int]:
    """Read a program's SBAT section, or shim's list of the oldest generations that it starts (shim, SBAT.md)."""
    rows = (line.split(",") for line in sbat.rstrip(b"\0").decode(errors="replace").splitlines())
    return {row[0]: int(row[1]) for row in rows if len(row) > 1 and row[1].isdecimal()}


def _describe(content: bytes) -> Loader:
    [start] = struct.unpack_from("<I", content, 0x3C)
    mark, section_count, header_size, magic = struct.unpack_from("<4s2xH12xH2xH", content, start)
    if content[:2] != b"MZ" or mark != b"PE\0\0":
        raise ValueError
    header = start + 24
    checksum, entry = header + 64, header + (144 if magic == _PE32_PLUS else 128)
    table, table_size = struct.unpack_from("<II", content, entry)
    if table + table_size > len(content):
        raise ValueError
    # Signing changes the checksum and the table of signatures, so the digest leaves them out.
    signed = content[:checksum] + content[checksum + 4 : entry] + content[entry + 8 : table if table_size else None]
    chains = [list(map(names_in, _certificates(one))) for one in _signatures(content[table : table + table_size])]
    sections = (struct.unpack_from("<8s8xII", content, header + header_size + 40 * n) for n in range(section_count))
    sbat = b"".join(content[at : at + size] for name, size, at in sections if name == b".sbat\0\0\0")
    return {
        "digest": hashlib.sha256(signed).hexdigest(),
        "authorities": list(dict.fromkeys(name for chain in chains for name in _issuers_of_leaves(chain))),
        "certificates": sorted({name for chain in chains for names in chain for name in names}),
        "generations": generations_in(sbat),
    }


def _issuers_of_leaves(chain: list[tuple[str, str]]) -> Iterator[str]:
    issuing = {issuer for subject, issuer in chain if issuer != subject}
    return (issuer for subject, issuer in chain if subject not in issuing)


def _signatures(table: bytes) -> Iterator[bytes]:
    at = 0
    while at + 8 <= len(table):
        size, kind = struct.unpack_from("<I2xH", table, at)
        if size < 8:
            return
        if kind == _PKCS7:
            yield table[at + 8 : at + size]
        at += (size + 7) // 8 * 8


def _certificates(signature: bytes) -> Iterator[bytes]:
    rest = dict(_members(_at(signature, 0, 1, 0))).get(_FIRST_OPTIONAL, b"")
    while rest:
        end = _first(rest)[2]
        yield rest[:end]
        rest = rest[end:]


def _name(name: bytes) -> str:
    parts = {}
    for _, group in _members(name):
        for _, pair in _members(group):
            (_, kind), (tag, value) = _members(pair)
            parts[kind] = value.decode("utf-16-be" if tag == _BMP_STRING else "utf-8", "replace")
    text = parts.get(_COMMON_NAME) or parts.get(_ORGANISATION) or "a nameless authority"
    return "".join(filter(str.isprintable, text))[:200]


def _at(der: bytes, *path: int) -> bytes:
    """Go down through DER values by their positions. Whatever follows the wanted one, such as padding, is not read."""
    for position in path:
        for _ in range(position):
            der = der[_first(der)[2] :]
        der = _first(der)[1]
    return der


def _members(der: bytes) -> Iterator[tuple[int, bytes]]:
    while der:
        tag, value, end = _first(der)
        yield tag, value
        der = der[end:]


def _first(der: bytes) -> tuple[int, bytes, int]:
    """Return the tag and the content of the first DER value, and where it ends."""
    start, size = 2, der[1]
    if size & 0x80:
        start += size & 0x7F
        size = int.from_bytes(der[2:start])
    if start + size > len(der):
        raise ValueError("a value is cut off")
    return der[0], der[start : start + size], start + size
