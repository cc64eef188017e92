import hashlib
import json
from contextlib import ExitStack, closing
from importlib.resources import files
from pathlib import Path

import pytest

from drydock.cli.design import load_design
from drydock.drivers.oob.redfish.driver import RedfishDriver
from drydock.sim.rack import Rack
from tests.support.loopback import serving
from tests.support.plugins import build_driver


class ScriptedService:
    """The service's side of the boot and agent protocols, with answers that the test sets."""

    def __init__(self):
        self.script = "#!ipxe\nkernel vmlinuz\nboot\n"
        self.order = {}
        self.boot_queries = []
        self.inventories = []
        self.reports = []
        self.tokens = set()
        self.signals = []
        self.image = {"path": "/images/debian", "sha256": hashlib.sha256(json.dumps("image").encode()).hexdigest()}
        self.url = None

    def __call__(self, exchange):
        path, _, query = exchange.path.partition("?")
        if path == "/boot/ipxe":
            self.boot_queries.append(query)
            return exchange.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n" + self.script.encode())
        if path.endswith(".iso"):
            return exchange.reply(200, "a CD")
        if path.startswith("/api/v1.0/bootactions/"):
            self.signals.append(
                (path.rpartition("/")[2], exchange.headers["X-Bootaction-Key"], exchange.json()["status"])
            )
            return exchange.reply(200, {})
        self.tokens.add(exchange.headers["X-Agent-Token"])
        if path == "/agent/hello":
            self.inventories.append(exchange.json()["inventory"])
        elif path == "/agent/report":
            self.reports.append((exchange.json()["kind"], exchange.json()["message"]))
        return exchange.reply(200, {"/agent/order": self.order, "/images/debian": "image"}.get(path, {}))

    def said(self, kind):
        return next((message or True for reported, message in self.reports if reported == kind), None)


@pytest.fixture(scope="session")
def example_path():
    return Path(str(files("drydock.examples") / "two-racks.yaml"))


@pytest.fixture(scope="session")
def example(example_path):
    return load_design(str(example_path))


@pytest.fixture
def service():
    scripted = ScriptedService()
    with serving(scripted) as port:
        scripted.url = f"http://127.0.0.1:{port}"
        yield scripted


@pytest.fixture
def start_rack(service, tmp_path):
    with ExitStack() as stack:
        yield lambda design, **more: stack.enter_context(Rack(design, tmp_path / "a $rack", service.url, **more))


@pytest.fixture
def rack(start_rack, example):
    return start_rack(example)


@pytest.fixture
def redfish():
    with closing(build_driver(RedfishDriver, "[redfish_driver]\nuse_ssl = false")) as driver:
        yield driver
