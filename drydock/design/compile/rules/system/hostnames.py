"""A node's name and domain make a valid DNS name."""

import re
from collections import defaultdict
from collections.abc import Iterator

from drydock.design.compile.rules.rule import Fault, Rule, Scope, error_if, network_id, node_id
from drydock.design.paths import quoted

# A leading hyphen would also read as an option wherever the name is passed to a command.
_LABEL = re.compile(r"[A-Za-z0-9][A-Za-z0-9-]{0,62}")
_LONGEST_FQDN = 255


def check(scope: Scope) -> Iterator[Fault]:
    for name in scope.declared_nodes:
        if problem := _bad_label(name):
            yield Fault(node_id(name), (), problem)
    heirs = defaultdict(list)
    for node in scope.site.nodes.values():
        heirs[node.primary_network].append(node_id(node.name))
        if len(node.fqdn) > _LONGEST_FQDN:
            yield Fault(node_id(node.name), (), f"its FQDN has {len(node.fqdn)} characters, over {_LONGEST_FQDN}")
    for name, network in scope.site.networks.items():
        if problem := _bad_label(network.dns.domain):
            yield Fault(network_id(name), ("dns", "domain"), problem, error_if(name in heirs), tuple(heirs[name]))


def _bad_label(name: str) -> str | None:
    for label in name.split("."):
        if not _LABEL.fullmatch(label):
            return f"the DNS label {quoted(label)} must be 1 to 63 letters, digits or hyphens, and not start with '-'"
    return None


RULE = Rule("DD3003", "Hostname Validity", "Use letters, digits and hyphens in node names and DNS domains.", check)
