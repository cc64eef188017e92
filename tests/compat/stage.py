"""The surroundings that the release was recorded in: its rack, its service's address and a server of designs.

Stored designs, orders and references hold ports. They are nominal: nothing binds them, and each connection to one is
forwarded to a free port that this process listens on. So the encrypted values stay exactly as the release wrote them,
and tests can run side by side.
"""

import base64
import hashlib
import socket
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

import yaml
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from tests.compat.machines import OldMachine
from tests.support.loopback import reply_with, serving
from tests.support.site import Site
from tests.support.ssh_server import key_from, public

RELEASE = Path(__file__).with_name("release")

# These are below the range of free ports, so none can be mistaken for a real one.
SERVICE_PORT, BMC_PORT, DESIGN_PORT = 901, 902, 903
SERVICE_URL = f"http://127.0.0.1:{SERVICE_PORT}"
BMC_PASSWORD, DESIGN_PASSWORD, DESIGN_TOKEN = "bmc-test-password", "design-test-password", "design-test-token"
REF_WITH_PASSWORD = f"http://reader:{DESIGN_PASSWORD}@127.0.0.1:{DESIGN_PORT}/design.yaml"
REF_WITH_TOKEN = f"http://127.0.0.1:{DESIGN_PORT}/design.yaml?private_token={DESIGN_TOKEN}"

_CONFIG = f"""
[netboot]
url = {SERVICE_URL}
[bootactions]
report_url = {SERVICE_URL}/api/v1.0/bootactions/
"""


@contextmanager
def staged(directory, design, states, database_url, config=""):
    """Yield a `Site` that has not been started, and its machines by name. `design` is YAML."""
    documents = list(yaml.load_all(design, yaml.CSafeLoader))
    # The recorders run this on the release, whose rack cannot be given a password.
    with patch("drydock.sim.rack.secrets", token_urlsafe=lambda _: BMC_PASSWORD):
        site = Site(directory, documents, database_url, _CONFIG + config)
    machines = {name: OldMachine(site.machines[name], state, SERVICE_URL) for name, state in states.items()}
    with site, serving(lambda exchange: _serve_design(exchange, design)) as design_port:
        real = {SERVICE_PORT: site.port, BMC_PORT: _bmc_port(site), DESIGN_PORT: design_port}
        with _forwarding(real):
            site.url, site.design_ref = SERVICE_URL, REF_WITH_PASSWORD
            try:
                yield site, machines
            finally:
                site.stop()


def fix_host_keys(stand_in, site):
    """Give each of a kubeadm stand-in's nodes a host key that follows from its name, as the release has stored it."""
    for name, host in stand_in.hosts.items():
        key = Ed25519PrivateKey.from_private_bytes(hashlib.sha256(name.encode()).digest())
        host.server.key = key_from(key.private_bytes(Encoding.PEM, PrivateFormat.OpenSSH, NoEncryption()).decode())
        site.machines[name].host_key = public(host.server.key)


def _bmc_port(site):
    documents = yaml.load_all(site.rack.design_path.read_text(), yaml.CSafeLoader)
    return next(int(one["data"]["oob"]["port"]) for one in documents if "/BaremetalNode/" in one["schema"])


def _forwarding(ports):
    resolve = socket.getaddrinfo
    return patch.object(
        socket, "getaddrinfo", lambda host, port, *rest, **named: resolve(host, ports.get(port, port), *rest, **named)
    )


def _serve_design(exchange, design):
    """It insists on a secret, which shows whether a stored reference has kept its own."""
    login = "Basic " + base64.b64encode(f"reader:{DESIGN_PASSWORD}".encode()).decode()
    if exchange.headers.get("Authorization") == login or exchange.path.endswith(f"?private_token={DESIGN_TOKEN}"):
        reply_with(exchange, design.encode())
    else:
        exchange.reply(401)
