"""A bond's options suit its mode, and its delays are no shorter than its monitoring interval."""

from collections.abc import Iterator

from drydock.design.compile.rules.rule import Fault, Rule, Scope, error_if, link_id
from drydock.design.paths import quoted
from drydock.design.suggestions import did_you_mean
from drydock.objects.findings import Level
from drydock.objects.networks import Bonding

_TIMERS = ("mon_rate", "up_delay", "down_delay")
_LACP_CHOICES = {
    "hash": ("layer2", "layer2+3", "layer3+4", "encap2+3", "encap3+4", "vlan+srcmac"),
    "peer_rate": ("slow", "fast"),
}


def check(scope: Scope) -> Iterator[Fault]:
    for name, link in scope.site.links.items():
        for key, detail, level in _faults(link.bonding, is_used=name in scope.used_links and link.is_managed):
            yield Fault(link_id(name), ("bonding", key), detail, level)


def _faults(bonding: Bonding, is_used: bool) -> Iterator[tuple[str, str, Level]]:
    is_lacp = bonding.mode == "802.3ad"
    ignored = [*(() if is_lacp else _LACP_CHOICES), *(_TIMERS if bonding.mode == "disabled" else ())]
    for key in ignored:
        if key in bonding.model_fields_set:
            yield key, f"it has no effect in mode {bonding.mode}", Level.WARNING
    for key, choices in _LACP_CHOICES.items():
        if is_lacp and (value := getattr(bonding, key)) not in choices:
            detail = f"{quoted(value)} is not one of {', '.join(choices)}{did_you_mean(value, choices)}"
            yield key, detail, error_if(is_used)
    for key in _TIMERS if bonding.mode != "disabled" else ():
        if (value := getattr(bonding, key)) < 0:
            yield key, f"{value} ms is negative", Level.ERROR
        elif value < bonding.mon_rate:
            yield key, f"{value} ms is less than mon_rate, {bonding.mon_rate} ms", error_if(is_lacp)


RULE = Rule(
    "DD1006", "Network Bond Rationality", "Set only the mode's options, with delays of mon_rate or more.", check
)
