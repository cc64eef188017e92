"""The verdict on each node, and its JSON form."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from drydock.design.report.masking import MASK, masked
from drydock.drivers.binding import location_of
from drydock.drivers.oob.survey import Survey
from drydock.objects.findings import Finding, Level, errors_in
from drydock.objects.hardware.reading import HardwareReading
from drydock.objects.hardware.view import hardware_view
from drydock.objects.identity import Identity
from drydock.objects.site import Node, Site
from drydock.probe.checks import check
from drydock.probe.clashes import clashes

_WORST_FIRST = (Level.ERROR, Level.WARNING, Level.INFO)
_MAX_FACT_CHARACTERS = 200
_MAX_MESSAGE_CHARACTERS = 2000


@dataclass(frozen=True, slots=True)
class Report:
    """What was learned of one node, and all that was found wrong with it."""

    node: Node
    survey: Survey
    findings: Sequence[Finding]

    @property
    def is_ready(self) -> bool:
        return not errors_in(self.findings)


def judge(site: Site, surveys: Mapping[str, Survey], node_driver: str) -> list[Report]:
    """Hold each survey against the design, and against the others."""
    between_nodes = clashes(site, surveys)
    reports = []
    for name, survey in surveys.items():
        findings = [*survey.findings, *check(site.nodes[name], survey, node_driver), *between_nodes.get(name, ())]
        findings.sort(key=lambda finding: _WORST_FIRST.index(finding.level))
        reports.append(Report(site.nodes[name], survey, findings))
    return reports


def as_json(report: Report, site: Site) -> dict[str, Any]:
    """Return a node's entry in the output of `--json`. It holds no secret, even if the BMC repeated one."""
    survey, identity = report.survey, report.survey.identity or Identity()

    def shown(text: str | None, limit: int = _MAX_FACT_CHARACTERS) -> str | None:
        for secret in sorted(survey.secrets, key=len, reverse=True):
            text = text and re.sub(rf"(?<![^\W_]){re.escape(secret)}(?![^\W_])", MASK, text)
        return text and masked(text, site.secrets)[:limit]

    certificate = survey.certificate and {
        "fingerprint": survey.certificate.fingerprint,
        "trusted": survey.certificate.is_trusted,
        "subject": shown(survey.certificate.subject),
        "expires": survey.certificate.expires,
    }
    return {
        "ready": report.is_ready,
        "bmc": shown(location_of(report.node.bmc)),
        "reachable": survey.is_reachable,
        "certificate": certificate,
        "logged_in": survey.is_logged_in,
        "vendor": shown(survey.vendor),
        "model": shown(survey.model),
        "serial": shown(identity.serial),
        "uuid": identity.uuid,
        "macs": list(identity.macs),
        "bios_version": shown(survey.bios_version),
        "bmc_version": shown(survey.bmc_version),
        "power": survey.power,
        "boot_mode": survey.boot_mode,
        **hardware_view(survey.hardware or HardwareReading()),
        "secure_boot": survey.secure_boot,
        "virtual_media": survey.has_virtual_cd,
        "findings": [
            {
                "level": finding.level.lower(),
                "code": finding.code,
                "message": shown(finding.message, _MAX_MESSAGE_CHARACTERS),
                "remedy": finding.remedy,
            }
            for finding in report.findings
        ],
    }
