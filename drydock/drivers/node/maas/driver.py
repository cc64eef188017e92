"""The `maas` driver."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, ClassVar

from oslo_config import cfg

from drydock.drivers.node.interface import NodeServices
from drydock.drivers.node.maas.cleanup import Cleanup
from drydock.drivers.node.maas.client import Client
from drydock.drivers.node.maas.deploy import MaasInstall
from drydock.drivers.node.maas.destroy import Destruction
from drydock.drivers.node.maas.fleet import Fleet
from drydock.drivers.node.maas.guards import Guards
from drydock.drivers.node.maas.images import Images
from drydock.drivers.node.maas.machine_steps import Maas
from drydock.drivers.node.maas.names import unsupported_names
from drydock.drivers.node.maas.node_network import unsupported_network
from drydock.drivers.node.maas.node_storage import unsupported_storage
from drydock.drivers.node.maas.options import OPTIONS, SECTION, Settings
from drydock.drivers.node.maas.prepare import Preparation
from drydock.drivers.node.maas.search import bmc_host
from drydock.drivers.node.maas.site import add_ssh_keys, configure_provisioner, verify_services
from drydock.drivers.node.maas.site_networks import SiteNetworks
from drydock.drivers.plugin import Environment
from drydock.drivers.steps import Recipe, Step
from drydock.objects.documents import DocumentId
from drydock.objects.errors import ConfigurationError, DrydockError
from drydock.objects.findings import Finding, Level
from drydock.objects.machines import NodeRecord
from drydock.objects.site import Node, Site
from drydock.objects.tasks import Action


class MaasDriver:
    options: ClassVar[Mapping[str, Sequence[cfg.Opt]]] = {SECTION: OPTIONS}

    def __init__(self, environment: Environment, services: NodeServices) -> None:
        settings = Settings.of(environment)
        try:
            self._client = Client(settings.url, settings.api_key, settings.call_seconds, settings.ca_file)
        except DrydockError as error:
            raise ConfigurationError(f"[{SECTION}] ca_file: {error}") from error
        self._maas = Maas(self._client, Fleet(self._client, settings.poll_seconds), settings, services)

    def site_steps(self) -> Mapping[Action, Sequence[Step]]:
        client = self._client
        return {
            Action.VERIFY_SITE: [Step("validate_node_services", lambda _: verify_services(client))],
            Action.PREPARE_SITE: [
                Step("create_network_template", lambda context: SiteNetworks(client, context.site).apply()),
                Step("configure_user_credentials", lambda context: add_ssh_keys(client, context.site.region)),
                Step("configure_node_provisioner", lambda context: configure_provisioner(client, context.site.region)),
            ],
        }

    def node_recipes(self) -> Mapping[Action, Recipe]:
        maas = self._maas
        guards, preparation, cleanup = Guards(maas), Preparation(maas).steps(), Cleanup(maas).steps()
        install = MaasInstall(maas).steps()
        return {
            Action.PREPARE_NODES: Recipe((*guards.steps(guards.before_prepare), *preparation), cleanup),
            Action.DEPLOY_NODES: Recipe((*guards.steps(guards.before_deploy), *install), cleanup),
            Action.REDEPLOY_NODES: Recipe((*guards.steps(guards.before_redeploy), *install), cleanup),
            Action.DESTROY_NODES: Recipe(
                (*guards.steps(guards.before_destroy), *Destruction(maas).steps(preparation)), cleanup
            ),
        }

    def check_design(self, site: Site) -> Sequence[Finding]:
        findings = []
        try:
            images: Images | None = Images(self._client)
        except DrydockError as error:
            images = None
            findings.append(Finding("DD3001", Level.WARNING, f"images and kernels were not checked: {error}"))
        affected: dict[tuple[str, str], list[DocumentId]] = defaultdict(list)
        for node in site.nodes.values():
            for fault in _faults(site, node, images):
                affected[fault].append(DocumentId("BaremetalNode", node.name))
        return findings + [
            Finding(code, Level.ERROR, f"{text}, so {len(nodes)} node(s) cannot be deployed", tuple(nodes))
            for (code, text), nodes in affected.items()
        ]

    def check_health(self) -> None:
        Images(self._client)

    def machine_routes(self) -> Mapping[str, object]:
        return {}

    def machines(self, records: Sequence[NodeRecord]) -> Sequence[Mapping[str, Any]]:
        """Every machine that MAAS has, whether or not it is a node."""
        bmcs = self._maas.fleet.bmcs.get()
        return [
            {
                "hostname": machine.hostname,
                "memory": machine.memory,
                "cpu_count": machine.cpu_count,
                "status_name": machine.status_name,
                "boot_mac": machine.boot_mac,
                "power_state": machine.power_state,
                "power_address": bmc_host(bmcs[machine.system_id]),
                "boot_ip": machine.boot_ip,
            }
            for machine in sorted(self._maas.fleet.machines(bmcs), key=lambda machine: machine.hostname)
        ]

    def close(self) -> None:
        self._client.close()


def _faults(site: Site, node: Node, images: Images | None) -> Iterator[tuple[str, str]]:
    try:
        if images:
            images.series_for(node)
    except DrydockError as error:
        yield "DD3001", str(error)
    yield from (("DD3101", fault) for fault in unsupported_storage(node))
    yield from (("DD3102", fault) for fault in unsupported_network(site, node))
    yield from (("DD3103", fault) for fault in unsupported_names(node))
