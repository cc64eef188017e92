"""A design's templates, and the variables that they see."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from drydock.design.templates import sandbox
from drydock.objects.errors import DrydockError
from drydock.objects.site import Node, Site


@dataclass(frozen=True, slots=True)
class ActionVariables:
    """The template variable `action`."""

    action_id: str
    action_key: str = field(repr=False)
    report_url: str
    design_ref: str = field(repr=False)


def node_variables(site: Site, node: Node) -> dict[str, object]:
    """Return the template variable `node`."""
    networks = {}
    for entry in node.addressing:
        if entry.is_static and (network := site.networks.get(entry.network)):
            networks[entry.network] = {"ip": entry.address, "cidr": network.cidr, "dns_suffix": network.dns.domain}
            if entry.network == node.primary_network:
                networks["default"] = networks[entry.network]
    interfaces: dict[str, dict[str, object]] = {}
    for name, interface in node.interfaces.items():
        interfaces[name] = {"sriov": interface.sriov is not None}
        if interface.sriov:
            interfaces[name] |= {"vf_count": interface.sriov.vf_count, "trustedmode": interface.sriov.trustedmode}
    return {
        "hostname": node.name,
        "domain": node.domain,
        "tags": list(node.tags),
        "labels": dict(node.labels),
        "network": networks,
        "interfaces": interfaces,
    }


def render_template(text: str, variables: Mapping[str, object]) -> tuple[str, list[str]]:
    """Return the output, and the undefined names that were rendered as nothing."""
    try:
        output, undefined = sandbox.run("render", text=text, variables=variables)
    except DrydockError as error:
        raise type(error)(f"its template failed: {error}") from error
    return output, undefined
