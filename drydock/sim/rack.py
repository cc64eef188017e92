"""The simulated rack as a whole, and the files that point a service at it."""

import secrets
import socket
import tempfile
import threading
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Self
from urllib.parse import urlsplit

from drydock.design.compile.compiler import Design
from drydock.design.compile.snapshot import as_yaml
from drydock.design.layout.whole_disk import image_device
from drydock.drivers.node.netboot.images.store import SIGNED_LOADERS, ImageStore
from drydock.net.open_files import allow_open_files
from drydock.objects.documents import Document
from drydock.objects.errors import DrydockError
from drydock.sim import whole_disks
from drydock.sim.bmc import SimulatedBmc
from drydock.sim.certificate import self_signed
from drydock.sim.components.accounts import ACCOUNT
from drydock.sim.components.loaders import made_up_loader
from drydock.sim.components.raid import Raid
from drydock.sim.components.serial_port import SerialPort
from drydock.sim.faults import Fault
from drydock.sim.first_boot import TalosApi
from drydock.sim.hardware import make_up
from drydock.sim.machine import SimulatedMachine
from drydock.sim.promenade import SimulatedPromenade
from drydock.sim.rewriting import bmc_addresses, rewrite
from drydock.sim.server import Exchange, KeptExchange, Server
from drydock.sim.ssh.host_key import new_host_key
from drydock.sim.vendors.catalogue import VendorChoice, vendors_for

_FILES_PER_NODE = 5
_OTHER_FILES = 1024
_CONFIG = """\
# Written by the simulated rack, and good only while that runs.
[design]
file_roots = {directory}

[netboot]
image_dir = {directory}/images
url = {api_url}

[bootactions]
report_url = {api_url}/api/v1.0/bootactions/

[hardware]
allow_raid = true
firmware_settle_seconds = 0.3

[promenade_driver]
auth_type = none
endpoint_override = {promenade_url}

[redfish_driver]
use_ssl = {use_ssl}
ssh_port = {ssh_port}
"""


class Rack:
    """A machine and a BMC for each node of `design`, and a Promenade. They run inside a `with` block.

    `api_url` is the root of the service, which need not be up yet. `faults` gives a node one `Fault` or several.
    With a `vendor` the BMCs speak TLS. The BMCs' password is random unless `bmc_password` gives one.
    """

    def __init__(
        self,
        design: Design,
        directory: Path,
        api_url: str,
        install_seconds: float = 0.0,
        faults: Mapping[str, str | Iterable[str]] | None = None,
        *,
        vendor: VendorChoice = None,
        post_seconds: float = 0.0,
        bmc_password: str | None = None,
    ) -> None:
        # Rewriting could hide an error, such as two nodes with one BMC.
        if design.errors:
            raise design.invalid()
        self._design = design
        self._directory = _usable_directory(directory)
        self._api_url = _usable_url(api_url)
        self.design_path = self._directory / "design.yaml"
        self.config_path = self._directory / "drydock.conf"
        self.bmc_password = bmc_password or secrets.token_urlsafe(12)
        # All BMCs have one certificate. With one each, a pin would notice every swap before any identifier could.
        self.certificate = self_signed() if vendor else None
        self.host_key = new_host_key()
        site = design.site
        vendors = vendors_for(list(site.nodes), vendor)
        self.machines = {
            name: SimulatedMachine(make_up(site, node), self._api_url, install_seconds, vendors[name], post_seconds)
            for name, node in site.nodes.items()
        }
        for name, machine in self.machines.items():
            machine.components[Raid].fit(site.nodes[name].hardware.raid)
            if serial := site.nodes[name].serial:
                machine.hardware = machine.hardware.model_copy(update={"serial": serial})
        self.addresses = bmc_addresses(list(site.nodes))
        """Each node's BMC address in the design. A swap does not change these."""
        self.bmcs = {
            name: SimulatedBmc(self.machines[name], address, self.bmc_password)
            for name, address in self.addresses.items()
        }
        self._bmc_at = {bmc.address: bmc for bmc in self.bmcs.values()}
        self._cabling = threading.Lock()
        self.promenade = SimulatedPromenade(self.machines)
        for name, kinds in (faults or {}).items():
            if name not in self.machines:
                raise DrydockError(f"a fault names the node {name!r}, which the design lacks")
            self.machines[name].faults.update(map(Fault.named, [kinds] if isinstance(kinds, str) else kinds))

    def __enter__(self) -> Self:
        allow_open_files(_FILES_PER_NODE * len(self.machines) + _OTHER_FILES)
        self._server = Server()
        try:
            port = self._server.listen("127.0.0.1", 0, self.promenade)
            # A port that is taken on this address is not chosen by another rack, whose BMCs have our addresses.
            self.ssh_port = self._server.listen_raw("127.0.0.1", 0, lambda connection, closing: None)
            for machine in self.machines.values():
                machine.components[SerialPort].ssh_port = self.ssh_port
            for address in self._bmc_at:
                self._listen_for_ssh(address)
                self._server.listen(
                    address, port, self._serve_bmc, self.certificate.context if self.certificate else None, KeptExchange
                )
            talos = [name for name, node in self._design.site.nodes.items() if node.user_data_format == "talos"]
            self._talos_endpoints = {name: self._listen_as_talos(self.machines[name]) for name in talos}
            self._server.start()
            self._write_files(port)
        except BaseException:
            self._server.close()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self._server.close()
        for bmc in self.bmcs.values():
            bmc.halt()
        for machine in self.machines.values():
            machine.halt()

    def swap_bmcs(self, one: str, other: str) -> None:
        """Exchange the addresses of two machines' BMCs, and leave the design as it is. A second swap undoes it."""
        with self._cabling:
            first, second = self.bmcs[one], self.bmcs[other]
            for bmc, address in ((first, second.address), (second, first.address)):
                bmc.move_to(address)
                self._bmc_at[address] = bmc

    def _listen_for_ssh(self, address: str) -> None:
        self._server.listen_raw(address, self.ssh_port, self._serve_ssh)

    def _listen_as_talos(self, machine: SimulatedMachine) -> str:
        def serve(connection: socket.socket, closing: threading.Event) -> None:
            if machine.runs_talos:
                api.serve(connection, machine.faults)

        api = TalosApi()
        return f"127.0.0.1:{self._server.listen_raw('127.0.0.1', 0, serve)}"

    def _serve_bmc(self, exchange: Exchange) -> None:
        if bmc := self._bmc_for(exchange.local_address):
            bmc(exchange)

    def _bmc_for(self, address: str) -> SimulatedBmc | None:
        with self._cabling:
            return self._bmc_at[address]

    def _serve_ssh(self, connection: socket.socket, closing: threading.Event) -> None:
        from drydock.sim.ssh.server import serve  # Slow to import.

        with self._cabling:
            bmc = self._bmc_at[connection.getsockname()[0]]
        name = next(name for name, one in self.bmcs.items() if one is bmc)
        serve(connection, self.machines[name], self.host_key, closing)

    def _oob(self, name: str, port: int) -> dict[str, str]:
        """Return what an operator would write for this node's BMC."""
        oob = {"type": "redfish", "port": str(port), "account": ACCOUNT, "credential": self.bmc_password}
        if self.certificate:
            oob["fingerprint"] = self.certificate.fingerprint
            oob["ssh_fingerprint"] = self.host_key.fingerprint
        if (vendor := self.machines[name].vendor).baseboard_id:
            oob["system_id"] = vendor.system_id
        return oob

    def _write_files(self, port: int) -> None:
        """The configuration comes last, so whoever waits for it finds the rack ready."""
        values = {"directory": self._directory, "api_url": self._api_url, "promenade_url": f"http://127.0.0.1:{port}"}
        values["ssh_port"] = self.ssh_port
        values["use_ssl"] = "true" if self.certificate else "false"
        config = _CONFIG.format_map({key: str(value).replace("$", "$$") for key, value in values.items()})
        try:
            self._claim_directory()
            documents = rewrite(
                self._design.documents,
                self.addresses,
                lambda name: self._oob(name, port),
                self._directory / "assets",
                self._talos_endpoints,
            )
            config += self._write_design(documents, port)
            self._supply_images()
            write_whole(self.config_path, config.encode())
        except OSError as error:
            raise DrydockError(f"cannot write {error.filename or self._directory}: {error.strerror}") from error

    def _write_design(self, documents: Sequence[Document], port: int) -> str:
        """Return any more configuration that the files need."""
        write_whole(self.design_path, as_yaml(documents))
        return ""

    def _claim_directory(self) -> None:
        """Dummy images must never replace real ones, nor the rewritten design its original."""
        marker = self._directory / ".simulated-rack"
        ours = [self.design_path, self.config_path, self._directory / "images", self._directory / "assets"]
        if not marker.exists() and (found := next((path for path in ours if path.exists()), None)):
            raise DrydockError(f"the simulated rack would overwrite {found}: give it another directory")
        self._directory.mkdir(parents=True, exist_ok=True)
        marker.touch()
        self.config_path.unlink(missing_ok=True)
        (self._directory / "assets").mkdir(exist_ok=True)

    def _supply_images(self) -> None:
        store = ImageStore(self._directory / "images")
        with tempfile.TemporaryDirectory() as scratch:
            dummy = Path(scratch) / "dummy"
            dummy.write_text("The simulated rack's stand-in for an image.\n")
            for loader in SIGNED_LOADERS:
                Path(scratch, Path(loader).name).write_bytes(made_up_loader())
            store.add_ramdisk(dummy, dummy, Path(scratch))
            nodes = self._design.site.nodes.values()
            of_whole_disks = {node.image for node in nodes if image_device(node) is not None}
            for name in {node.image for node in nodes if node.image}:
                if name in of_whole_disks:
                    whole_disks.supply_image(store, name)
                else:
                    store.add(name, dummy)


def _usable_directory(directory: Path) -> Path:
    directory = directory.resolve()
    if "," in str(directory) or not str(directory).isprintable():
        raise DrydockError(f"a configuration file cannot name {str(directory)!r}: it has a comma or a line break")
    return directory


def _usable_url(url: str) -> str:
    try:
        parts = urlsplit(url)
        is_usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        is_usable = False
    if not is_usable or not url.isprintable() or " " in url:
        raise DrydockError(f"{url!r} is not the service's URL, such as http://127.0.0.1:9000")
    return url.rstrip("/").removesuffix("/api/v1.0")


def write_whole(path: Path, content: bytes) -> None:
    """For the owner alone, since a design holds secrets."""
    with tempfile.NamedTemporaryFile(dir=path.parent, prefix=".", delete=False) as file:
        file.write(content)
    Path(file.name).replace(path)
