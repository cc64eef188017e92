"""Writes the fingerprints that a probe saw into the nodes' own documents, for a person to review."""

import copy
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from drydock.design.compile.compiler import Design, compile_design
from drydock.design.read.envelopes import Envelope, read_envelopes
from drydock.design.read.references import ANY_FILE, DesignFile, Resolver, as_reference
from drydock.design.read.yaml_reader import read_documents
from drydock.intake.files import EditedFile
from drydock.objects.errors import DrydockError
from drydock.probe.report import Report


@dataclass(slots=True)
class Pinned:
    """What was done with each certificate that the design did not yet trust."""

    written: dict[str, list[str]] = field(default_factory=dict)
    """The nodes, by file."""
    left: dict[str, str] = field(default_factory=dict)
    """Why a node's fingerprint was not written."""


def pin(design: str, site: str | None, probed: Design, reports: Sequence[Report]) -> Pinned:
    """Only add lines. A fingerprint that the design already has is never replaced: another machine may be answering."""
    pinned = Pinned()
    files = {one.id.name: one.source.file for one in probed.documents if one.source and one.id.kind == "BaremetalNode"}
    wanted: dict[str, dict[str, str]] = defaultdict(dict)
    for report in reports:
        if (certificate := report.survey.certificate) is None or certificate.is_trusted:
            continue
        if "fingerprint" in report.node.bmc.settings:
            pinned.left[report.node.name] = "it has another one. If the certificate is new, delete that line first"
        else:
            wanted[files[report.node.name]][report.node.name] = certificate.fingerprint
    edited = {name: EditedFile(Path(name)) for name in wanted}
    contents = {name: _with_fingerprints(edited[name], wanted[name], pinned.left) for name in wanted}
    added = {node: value for nodes in wanted.values() for node, value in nodes.items() if node not in pinned.left}
    if added:
        _confirm(design, site, probed, contents, added)
    for name, file in edited.items():
        if nodes := [node for node in wanted[name] if node in added]:
            file.replace(contents[name])
            pinned.written[name] = nodes
    return pinned


def _confirm(
    design: str, site: str | None, probed: Design, contents: Mapping[str, bytes], added: Mapping[str, str]
) -> None:
    """Layering may carry a line to other nodes, and somebody may have moved an address since the probe began."""
    files = Resolver(ANY_FILE).design_files(as_reference(design))
    edited = compile_design([DesignFile(file.name, contents.get(file.name, file.content)) for file in files], site)
    if edited.errors:
        raise DrydockError(f"no fingerprint was written, since {edited.invalid()}")
    for name, node in probed.site.nodes.items():
        expected = {**node.bmc.settings, **({"fingerprint": added[name]} if name in added else {})}
        if not (now := edited.site.nodes.get(name)) or (now.bmc.address, now.bmc.settings) != (
            node.bmc.address,
            expected,
        ):
            raise DrydockError(
                f"no fingerprint was written: the BMC settings of {name} would not be those that were probed. "
                "Either the design was edited meanwhile, or the node's oob comes from layering"
            )


def _with_fingerprints(file: EditedFile, fingerprints: Mapping[str, str], left: dict[str, str]) -> bytes:
    lines = re.findall(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+", file.text)
    envelopes, _ = read_envelopes([DesignFile(str(file.path), file.content)])
    missing = dict(fingerprints)
    # From the bottom up, so that a new line does not move the documents that are still to come.
    for envelope in reversed(envelopes if file.path.suffix.lower() != ".json" else []):
        is_wanted = envelope.id is not None and envelope.id.kind == "BaremetalNode" and envelope.name in missing
        if is_wanted and (insertion := _insertion(envelope, missing[envelope.name])):
            line, column, text = insertion
            at = envelope.yaml.first_line - 1 + line
            lines[at] = lines[at][:column] + text.replace("\n", file.newline) + lines[at][column:]
            del missing[envelope.name]
    left |= dict.fromkeys(missing, "its document is JSON, or has a form that cannot safely be edited. Add it by hand")
    return file.encoded("".join(lines))


def _insertion(envelope: Envelope, fingerprint: str) -> tuple[int, int, str] | None:
    """Return the line and column in the document, and the text to put there, if that changes nothing else."""
    if envelope.root:
        return None
    try:
        body = _member(yaml.compose(envelope.yaml.text, Loader=yaml.CSafeLoader), envelope.body_key)
        oob, entry = _member(body, "oob"), f'fingerprint: "{fingerprint}"'
        holder, entry = (body, f"oob: {{{entry}}}") if oob is None else (oob, entry)
        if not isinstance(holder, yaml.MappingNode):
            return None
        if holder.value:
            mark = holder.value[0][0].start_mark
            line, column, text = (
                mark.line,
                mark.column,
                entry + (", " if holder.flow_style else "\n" + " " * mark.column),
            )
        else:
            line, column, text = holder.end_mark.line, holder.end_mark.column - 1, entry
        lines = envelope.yaml.text.split("\n")
        lines[line] = lines[line][:column] + text + lines[line][column:]
        result = [document.value for document in read_documents("\n".join(lines).encode())]
    except (yaml.YAMLError, DrydockError, IndexError):
        return None
    expected: Any = copy.deepcopy(envelope.yaml.value)
    data = expected[envelope.body_key]
    data["oob"] = {**(data.get("oob") or {}), "fingerprint": fingerprint}
    return (line, column, text) if result == [expected] else None


def _member(node: object, key: str) -> object:
    pairs = node.value if isinstance(node, yaml.MappingNode) else ()
    return next((value for name, value in pairs if name.value == key), None)
