"""The BootAction document, and what it becomes for one node."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Literal

from pydantic import Field

from drydock.objects.fields import Closed
from drydock.objects.filters import NodeFilter

PipelineStep = Literal["base64_decode", "base64_encode", "utf8_decode", "utf8_encode", "template"]


class Asset(Closed):
    type: Literal["file", "unit", "pkg_list"]
    path: str | None = None
    permissions: str = Field(default="600", pattern=r"^0?[0-7]{1,4}$")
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
