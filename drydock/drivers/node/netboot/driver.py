"""The `netboot` driver: Drydock's own installer, over iPXE and a ramdisk."""

import ipaddress
from collections.abc import Collection, Mapping, Sequence
from typing import Any, ClassVar
from urllib.parse import urlsplit

from oslo_config import cfg

from drydock.drivers.node.interface import NodeServices
from drydock.drivers.node.netboot import downloads, routes
from drydock.drivers.node.netboot.boot_config import DNSMASQ_CONF, write_boot_config
from drydock.drivers.node.netboot.design_checks import check_images
from drydock.drivers.node.netboot.images import ImageStore
from drydock.drivers.node.netboot.options import OPTIONS, SECTION, Settings
from drydock.drivers.node.netboot.recipes import node_recipes
from drydock.drivers.node.netboot.secure_boot.tftp import SignedPxe
from drydock.drivers.node.netboot.system_settings import system_settings
from drydock.drivers.plugin import Environment
from drydock.drivers.steps import Recipe, Step, StepContext
from drydock.objects.effects import Say
from drydock.objects.findings import Finding
from drydock.objects.machines import ImageRef, NodeRecord, NodeState
from drydock.objects.outcomes import Done, Outcome
from drydock.objects.site import Site
from drydock.objects.tasks import Action


class NetbootDriver:
    options: ClassVar[Mapping[str, Sequence[cfg.Opt]]] = {SECTION: OPTIONS}
    can_purge = True

    def __init__(self, environment: Environment, services: NodeServices) -> None:
        self._settings = Settings.of(environment)
        self._services = services
        self._images = ImageStore(self._settings.image_dir)

    def site_steps(self) -> Mapping[Action, Sequence[Step]]:
        return {
            Action.VERIFY_SITE: [Step("validate_node_services", self._verify)],
            Action.PREPARE_SITE: [
                Step("create_network_template", self._write_boot_config),
                Step("configure_node_provisioner", self._check_system_settings),
            ],
        }

    def node_recipes(self) -> Mapping[Action, Recipe]:
        return node_recipes(self._services, self._images, self._settings)

    def check_design(self, site: Site) -> Sequence[Finding]:
        return list(check_images(site, self._images, self._settings))

    def check_health(self) -> None:
        """It needs no other service."""

    def machine_routes(self) -> Mapping[str, object]:
        mailroom = self._services.mailroom
        return {
            "/boot/ipxe": routes.BootScript(
                mailroom, self._settings.url, self._settings.lldp_seconds, self._settings.kernel_arguments
            ),
            "/agent/hello": routes.Hello(mailroom),
            "/agent/order": routes.Order(mailroom),
            "/agent/report": routes.Report(mailroom),
            "/agent/log": routes.Log(mailroom),
            "/agent/alive": routes.Alive(mailroom),
            "/agent/wake": routes.Wake(mailroom),
            "/images/{relative:path}": downloads.Images(self._images),
        }

    def machines(self, records: Sequence[NodeRecord]) -> Sequence[Mapping[str, Any]]:
        return [_machine(record) for record in records if record.state is not NodeState.ERASED]

    def current_images(self) -> Mapping[str, ImageRef]:
        return {image.name: image.ref for image in self._images.all()}

    def drop_old_images(self, in_use: Collection[str]) -> None:
        self._images.drop_old(in_use)

    def close(self) -> None:
        """Nothing is held open."""

    def _verify(self, context: StepContext) -> Outcome:
        warnings = [finding.message for finding in self.check_design(context.site)]
        if not self._images.has_ramdisk():
            warnings.append("there is no installer ramdisk, so no node can be prepared: run `drydock image build`")
        elif not self._images.has_signed_loaders() and self._wants_signed_loaders(context.site):
            warnings.append(
                "the ramdisk has no signed loaders for Secure Boot: run `drydock image build --only ramdisk`"
            )
        for network in sorted({name for name, _ in self._settings.image_mirrors} - context.site.networks.keys()):
            warnings.append(f"[netboot] image_mirrors names {network}, which is no Network of this design")
        if _is_local_only(self._settings.url):
            warnings.append(
                f"machines are told to call {self._settings.url}, which only this host can: see [netboot] url"
            )
        return Done(effects=[Say(f"Warning: {warning}.") for warning in warnings])

    def _wants_signed_loaders(self, site: Site) -> bool:
        return self._settings.signed_boot or any(node.hardware.secure_boot for node in site.nodes.values())

    def _write_boot_config(self, context: StepContext) -> Outcome:
        settings = self._settings
        if settings.signed_boot:
            SignedPxe(settings.boot_dir, settings.image_dir).place()
        notes = write_boot_config(
            context.site, settings.boot_dir, settings.url, settings.proxy_dhcp, settings.loader_dir
        )
        return Done(effects=[*map(Say, notes), Say(f"Wrote {settings.boot_dir / DNSMASQ_CONF}.")])

    def _check_system_settings(self, context: StepContext) -> Outcome:
        """Keys and repositories travel with each install, so here they are only checked."""
        system_settings(context.site.region, self._settings.platform)
        if context.site.region.authorized_keys:
            return Done()
        return Done(effects=[Say("Warning: the Region has no authorized_keys, so nobody will be able to log in.")])


def _machine(record: NodeRecord) -> dict[str, Any]:
    inventory = record.inventory
    return {
        "hostname": record.name,
        "memory": inventory.memory_mib if inventory else 0,
        "cpu_count": inventory.cpu_count if inventory else 0,
        "status_name": record.state,
        "boot_mac": (inventory and inventory.boot_mac) or record.boot_mac,
        "power_state": record.power or "unknown",
        "power_address": record.bmc and record.bmc.split()[0],
        # That was the ramdisk's lease, which an installed system does not keep.
        "boot_ip": inventory.boot_ip if inventory and not record.state.meaning.is_installed else None,
    }


def _is_local_only(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host == "localhost"
    return address.is_loopback or address.is_unspecified
