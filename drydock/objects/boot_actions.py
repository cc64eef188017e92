"""The BootAction document, and what it becomes for one node."""

import re
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from drydock.objects.fields import Closed
from drydock.objects.filters import NodeFilter

PipelineStep = Literal["base64_decode", "base64_encode", "utf8_decode", "utf8_encode", "template"]


def _octal(text: str) -> str:
    if not re.fullmatch("0?[0-7]{1,4}", text):
        raise ValueError("must be octal digits, such as 644")
    return text


class Asset(Closed):
    type: Literal["file", "unit", "pkg_list"]
    path: str | None = None
    permissions: Annotated[str, AfterValidator(_octal)] = "600"
    data: str | dict[str, str | None] | None = Field(default=None, repr=False)
    location: str | None = Field(default=None, repr=False)
    location_pipeline: tuple[Literal["template"], ...] = ()
    data_pipeline: tuple[PipelineStep, ...] = ()


class BootAction(Closed):
    signaling: bool = True
    node_filter: NodeFilter | None = None
    assets: tuple[Asset, ...]


class SignalStatus(StrEnum):
    INCOMPLETE = "incomplete"
    SUCCESS = "success"
    FAILURE = "failure"
    UNREPORTED = "unreported"
    """The boot action does not signal, so nothing waits for it."""


@dataclass(frozen=True, slots=True)
class Signal:
    """One boot action of one deployment."""

    action_id: str
    name: str
    status: SignalStatus


@dataclass(frozen=True, slots=True)
class RenderedFile:
    path: str
    mode: int
    content: bytes = field(repr=False)


@dataclass(frozen=True, slots=True)
class RenderedAssets:
    files: tuple[RenderedFile, ...]
    units: tuple[RenderedFile, ...]
    packages: dict[str, str | None]
