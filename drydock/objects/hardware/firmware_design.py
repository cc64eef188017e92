"""What a design's `firmware` may say, and which of a machine's components each entry stands for."""

import re
from collections.abc import Iterable
from enum import StrEnum
from fnmatch import fnmatchcase
from typing import Annotated, Literal, Self
from urllib.parse import unquote, urlsplit

from pydantic import AfterValidator, field_validator, model_validator

from drydock.objects.fields import Closed
from drydock.objects.hardware.reading import Firmware

_MOST_COMPONENTS = 24
_LONGEST_TEXT = 200


class Role(StrEnum):
    """What kind of component an image is for, in the order in which they are updated."""

    BMC = "bmc"
    BIOS = "bios"
    OTHER = "other"


# The names in the six recordings under tests/mockups of github.com/NVIDIA/libredfish. HGX_FW_BMC_0 is a GPU tray's.
_NAMES = {
    Role.BMC: re.compile(
        r"BMC|BMC-Primary|HostBMC_0|FW_BMC_0|iDRAC\.Embedded\.1-1|iLO \d+|Integrated \w+ Remote Access.*"
    ),
    Role.BIOS: re.compile(r"BIOS|UEFI|HostBIOS_0|BIOS\.Setup\.1-1|System ROM"),
}


class FirmwareImage(Closed):
    """The version that one component is to run, and the file that holds it."""

    version: str
    """Exactly as the BMC reports it once it runs. Any other version is replaced, even a later one."""
    url: str
    """`http(s)://`, or `file://` for a BMC that takes uploads."""
    sha256: str
    """The file's digest, which is checked before the file goes to a BMC."""
    transfer: Literal["push", "pull"] | None = None
    """Whether Drydock uploads the file, or the BMC fetches it. By default it is uploaded if the BMC takes uploads."""

    @property
    def file_name(self) -> str:
        """Also what messages call the file, since a URL's query may hold a secret."""
        return re.sub(r"[^\w.+-]", "_", unquote(urlsplit(self.url).path).rpartition("/")[2], flags=re.ASCII)

    @property
    def is_local(self) -> bool:
        return urlsplit(self.url).scheme == "file"

    @field_validator("version")
    @classmethod
    def _check_version(cls, version: str) -> str:
        return _one_line(version)

    @field_validator("sha256")
    @classmethod
    def _check_digest(cls, digest: str) -> str:
        if not re.fullmatch(r"[0-9a-fA-F]{64}", digest):
            raise ValueError("must be 64 hexadecimal digits, as sha256sum prints them")
        return digest.lower()

    @field_validator("url")
    @classmethod
    def _check_url(cls, url: str) -> str:
        parts = urlsplit(url)
        is_whole = bool(parts.hostname) if parts.scheme in ("http", "https") else parts.scheme == "file"
        if not (is_whole and url.isprintable() and parts.path.startswith("/") and not parts.path.endswith("/")):
            raise ValueError("must lead to a file, as https://HOST/FILE or file:///PATH does")
        if "@" in parts.netloc:
            raise ValueError("must not hold a user or a password, which a BMC would put in its log")
        return url

    @model_validator(mode="after")
    def _check_transfer(self) -> Self:
        if self.transfer == "pull" and self.is_local:
            raise ValueError("a BMC cannot pull a file:// url. Serve the file over HTTP, or leave `transfer` out")
        return self


def role_of(entry: Firmware) -> Role:
    return next((role for role, names in _NAMES.items() if names.fullmatch(entry.component)), Role.OTHER)


def components_meant(key: str, running: Iterable[Firmware]) -> list[Firmware]:
    """Return the entries that a key stands for. One file may serve several, such as a card's ports."""
    pattern = key.casefold()
    if pattern in (Role.BMC, Role.BIOS):
        return [one for one in running if role_of(one) == pattern]
    # Only * and ? are special, since brackets occur in the names of cards.
    pattern = pattern.replace("[", "[[]")
    return [one for one in running if any(fnmatchcase(name.casefold(), pattern) for name in (one.component, one.name))]


def _one_line(text: str) -> str:
    if not text.strip() or len(text) > _LONGEST_TEXT or not text.isprintable():
        raise ValueError(f"{text[:40]!r} must be one line of 1 to {_LONGEST_TEXT} characters")
    return text.strip()


def _checked(images: dict[str, FirmwareImage]) -> dict[str, FirmwareImage]:
    if len(images) > _MOST_COMPONENTS:
        raise ValueError(f"has more than the limit of {_MOST_COMPONENTS} components")
    return {_one_line(key): image for key, image in images.items()}


FirmwareBaseline = Annotated[dict[str, FirmwareImage], AfterValidator(_checked)]
