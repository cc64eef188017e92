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
    """A `unit` is a systemd unit, which is also enabled."""
    path: str | None = None
    """An absolute path on the node."""
    permissions: Annotated[str, AfterValidator(_octal)] = "600"
    """Octal digits."""
    data: str | dict[str, str | None] | None = Field(default=None, repr=False)
    """The content. For a `pkg_list`, a map of package to version or null."""
    location: str | None = Field(default=None, repr=False)
    """A reference to fetch the content from. Wins over `data`."""
    location_pipeline: tuple[Literal["template"], ...] = ()
    data_pipeline: tuple[PipelineStep, ...] = ()
    """Steps that the content passes through, in order."""


class BootAction(Closed):
    """Files, units and packages that a node receives when it is deployed."""

    signaling: bool = True
    """The deployment waits for the node to report on this action."""
    node_filter: NodeFilter | None = None
    """Absent for all nodes."""
    assets: tuple[Asset, ...]


USER_DATA_SIGNAL = "(user data)"
"""The name under which cloud-init's result is awaited, where no agent reports the first boot."""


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
