"""Saves what the BMCs answered, in a form that is fit to publish."""

import json
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import fields
from importlib.metadata import version
from pathlib import Path
from typing import Any

from drydock.drivers.oob.survey import Reply
from drydock.objects.errors import DrydockError
from drydock.objects.hosts import CREDENTIAL_KEYS, OLD_CREDENTIAL_KEYS
from drydock.objects.site import Site
from drydock.probe.report import Report, as_json
from drydock.probe.scrubbing import Kind, Scrubber

FORMAT = 1
# The keys of `oob` that say how a BMC is spoken to, and nothing of where it is or who may use it.
_SAVED_SETTINGS = (
    *("type", "system_id", "virtual_media", "use_ssl", "verify"),
    *("tls_ciphers", "tls_min_version", "tls_legacy_renegotiation", "cipher_suite", "privilege_level"),
)


def make_room(directory: Path) -> None:
    """Find out before the probe whether its recording can be saved. Old files would get attached with the new ones."""
    try:
        directory.mkdir(parents=True, exist_ok=True)
        if any(directory.iterdir()):
            raise DrydockError(f"{directory} is not empty: give --record a new directory")
        tempfile.TemporaryFile(dir=directory).close()
    except OSError as error:
        raise DrydockError(f"cannot record in {directory}: {error.strerror}") from error


def record(directory: Path, site: Site, reports: Sequence[Report]) -> None:
    """Write a file for each node, numbered in the order of `reports`."""
    aliases = {report.node.name: f"node-{number}" for number, report in enumerate(reports, 1)}
    contents = {report.node.name: _content(report, site) for report in reports}
    scrubber = _scrubber_for(site, reports, aliases)
    for content in contents.values():
        scrubber.learn(content)
    heading = {"format": FORMAT, "drydock": version("drydock-metal")}
    try:
        for name, content in contents.items():
            text = json.dumps(heading | scrubber.scrub(content), indent=1)
            (directory / f"{aliases[name]}.json").write_text(text + "\n")
    except OSError as error:
        raise DrydockError(f"cannot record in {directory}: {error.strerror}") from error


def _content(report: Report, site: Site) -> dict[str, Any]:
    node, verdict = report.node, as_json(report, site)
    for finding in verdict["findings"]:
        del finding["remedy"]  # It is Drydock's own text, which the reader of a bug report has.
    design = {
        "address": node.bmc.address,
        "oob": {key: node.bmc.settings[key] for key in _SAVED_SETTINGS if key in node.bmc.settings},
        "boot_mode": node.hardware.boot_mode,
        "boot_mac": node.boot_mac,
        "serial": node.serial,
    }
    return {"design": design, "report": verdict, "replies": [_as_data(reply) for reply in report.survey.replies]}


def _as_data(reply: Reply) -> dict[str, Any]:
    return {field.name: getattr(reply, field.name) for field in fields(reply)} | {"headers": dict(reply.headers)}


def _scrubber_for(site: Site, reports: Sequence[Report], aliases: Mapping[str, str]) -> Scrubber:
    """Start with what the design says of the site, since a BMC may repeat that under any key."""
    scrubber = Scrubber()
    for secret in sorted(site.secrets.union(*(report.survey.secrets for report in reports))):
        scrubber.add(Kind.SECRET, secret)
    for name, alias in aliases.items():
        scrubber.add(Kind.HOST, name, alias)
    for node in site.nodes.values():
        for host in (node.name, node.bmc.address or "", node.domain if "." in node.domain else ""):
            scrubber.add(Kind.HOST, host)
        if node.bmc.type != "redfish":  # Elsewhere it is the machine's name, and no part of a path.
            scrubber.add(Kind.HOST, node.bmc.settings.get("system_id", ""))
        for key, value in node.bmc.settings.items():
            if key not in (*_SAVED_SETTINGS, "network", "port"):
                scrubber.add(Kind.SECRET if key in CREDENTIAL_KEYS + OLD_CREDENTIAL_KEYS else Kind.NAME, value)
    for network in site.networks.values():
        scrubber.add(Kind.HOST, network.dns.domain if "." in (network.dns.domain or "") else "")
    return scrubber
