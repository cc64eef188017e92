"""References to the hardware profile resolve, and the command line holds nothing that a boot loader would run."""

import re
from collections.abc import Iterator

from drydock.design.compile.assembly import HARDWARE_REFERENCE
from drydock.design.compile.rules.rule import Fault, Rule, node_id
from drydock.design.paths import quoted
from drydock.design.suggestions import did_you_mean
from drydock.objects.findings import Level
from drydock.objects.hosts import HardwareProfile
from drydock.objects.site import Node

# The command line passes through a shell script, GRUB's configuration and iPXE's.
_SPECIAL = re.compile(r"""[$`\\'";|&<>]""")
_ANY_REFERENCE = re.compile(r"hardware_?profile[:.]", re.IGNORECASE)


def _faults(node: Node) -> Iterator[Fault]:
    identity = node_id(node.name)
    for key, value in node.kernel_params.items():
        field, text = ("platform", "kernel_params", key), value if isinstance(value, str) else ""
        is_quoted = len(text) > 1 and text[0] == text[-1] == '"'
        if not key or " " in key or _unsafe(key):
            yield Fault(identity, field, "the name is empty or holds a space, a control or a shell character")
        elif _ANY_REFERENCE.match(text):
            hint = did_you_mean(text, _references(node.hardware))
            detail = f"{quoted(text)} refers to nothing in HardwareProfile {node.hardware_profile}{hint}"
            yield Fault(identity, field, detail)
        elif character := _unsafe(text[1:-1] if is_quoted else text):
            yield Fault(identity, field, f"the value holds {character!r}, which is unsafe on a kernel command line")
        elif " " in text and not is_quoted:
            yield Fault(identity, field, "the value holds a space, so it becomes several parameters", Level.WARNING)


def _unsafe(text: str) -> str | None:
    return next((character for character in text if _SPECIAL.match(character) or not character.isprintable()), None)


def _references(hardware: HardwareProfile) -> Iterator[str]:
    yield from (f"{HARDWARE_REFERENCE}cpuset.{name}" for name in hardware.cpu_sets)
    for name in hardware.hugepages:
        yield from (f"{HARDWARE_REFERENCE}hugepages.{name}.{attribute}" for attribute in ("size", "count"))


RULE = Rule(
    "DD5005",
    "Kernel Parameters",
    "Use plain text, hardwareprofile:cpuset.NAME, or hardwareprofile:hugepages.NAME.size or .count.",
    lambda scope: scope.each_node(_faults, "platform", "hardware_profile"),
)
