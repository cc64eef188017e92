"""A node's user data renders, is in the format that it names, and goes with the rest of the node."""

from collections.abc import Iterator
from dataclasses import replace

from drydock.design.clusters.variables import as_trial_member
from drydock.design.compile.rules.rule import Fault, Rule, Scope, node_id
from drydock.design.compile.rules.system.assets import grouped, keys_in, kinds_of
from drydock.design.layout.first_boot import first_boot_faults
from drydock.design.suggestions import did_you_mean
from drydock.design.templates import sandbox
from drydock.design.templates.user_data import user_data_of, variables_for
from drydock.objects.errors import DrydockError, TransientError
from drydock.objects.findings import Level
from drydock.objects.site import Node, Site

_FIELD = ("platform", "user_data")


def check(scope: Scope) -> Iterator[Fault]:
    users: dict[tuple[str, str], list[Node]] = {}
    for node in scope.site.nodes.values():
        for field, detail in first_boot_faults(scope.site, node):
            yield Fault(node_id(node.name), field, detail)
        if node.user_data_format == "talos" and (scope.site.region.ntp_servers or scope.site.region.proxy):
            detail = "Talos does not get the Region's ntp_servers or proxy: set machine.time and machine.env yourself"
            yield Fault(node_id(node.name), ("platform", "user_data_format"), detail, Level.WARNING)
        if node.user_data:
            users.setdefault((node.user_data, node.user_data_format), []).append(node)
    for group in (group for nodes in users.values() for group in grouped(nodes, kinds_of(nodes))):
        try:
            faults = list(_trial(scope.site, as_trial_member(scope.site, group[0])))
        except sandbox.LimitError as error:
            # Stop here, since each further template could run into the limit too.
            yield Fault(node_id(group[0].name), _FIELD, f"{error}; later user data was not checked")
            return
        yield from (replace(fault, document=node_id(node.name)) for fault in faults for node in group)


def _trial(site: Site, node: Node) -> Iterator[Fault]:
    undefined: list[str] = []
    try:
        user_data_of(site, node, undefined.append)
    except (sandbox.LimitError, TransientError):
        raise
    except DrydockError as error:
        yield Fault(None, _FIELD, str(error))
    for name in undefined:
        # The name is not quoted, since it may be part of a password that happens to hold braces.
        lines = enumerate((node.user_data or "").splitlines(), 1)
        place = next((f"line {number}" for number, line in lines if name in line and "{" in line), "the template")
        hint = did_you_mean(name, (key for key in keys_in(variables_for(site, node)) if key != name))
        yield Fault(None, _FIELD, f"{place} uses a name that is undefined and renders as nothing{hint}", Level.WARNING)


RULE = Rule("DD5030", "User Data", "Give user data that renders, in the format that platform names.", check)
