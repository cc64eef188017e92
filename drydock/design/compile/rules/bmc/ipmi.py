"""An IPMI node has an account, a credential and a static address on its OOB network."""

from collections.abc import Iterator

from drydock.design.compile.rules.bmc.bmcs import login_faults
from drydock.design.compile.rules.rule import Fault, Rule, Scope


def check(scope: Scope) -> Iterator[Fault]:
    for node in scope.site.nodes.values():
        if node.bmc.type == "ipmi":
            yield from login_faults(node)


RULE = Rule("DD4001", "Valid IPMI Configuration", "Set oob.network, account and credential, and the address.", check)
