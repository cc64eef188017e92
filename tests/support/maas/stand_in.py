"""The stand-in's HTTP side, and the handles that tests use."""

import json
import re
import threading
import time
from collections import defaultdict
from contextlib import ExitStack
from ipaddress import ip_network
from typing import NamedTuple
from urllib.parse import parse_qsl, unquote, urlsplit

from tests.support.loopback import serving
from tests.support.maas import interfaces, lifecycle, storage  # noqa: F401 - importing them adds their routes.
from tests.support.maas.metal import Metal
from tests.support.maas.protocol import ROUTES, Params, RefusalError
from tests.support.maas.region import Region

API_KEY = "stand-in-consumer:stand-in-token:stand-in-secret"
_PREFIX = "/MAAS/api/2.0/"


class Call(NamedTuple):
    method: str
    path: str
    op: str | None
    params: Params

    def __str__(self):
        return f"{self.method} {self.path}" + (f" {self.op}" if self.op else "")


class MaasStandIn:
    """Runs inside a `with` block, at `url`."""

    def __init__(self, certificate=None):
        self.region = Region()
        self.lock = threading.RLock()
        self.metal = {}
        """By node name."""
        self.calls = []
        self.held = set()
        """Statuses that machines stay in, such as "Deploying"."""
        self.failures = defaultdict(list)
        """By host name and status: how the next runs end, such as ["Failed commissioning"]."""
        self.has_installer_hook = False
        self.before = self.after = lambda call: None
        """Called around each request. They may raise a RefusalError, or ConnectionError to send no answer."""
        self._certificate, self._nonces, self._stack = certificate, set(), ExitStack()

    def __enter__(self):
        port = self._stack.enter_context(serving(self._serve, self._certificate))
        self.url = f"{'https' if self._certificate else 'http'}://127.0.0.1:{port}/MAAS"
        closing = threading.Event()
        thread = threading.Thread(target=self._run, args=(closing,), daemon=True)
        thread.start()
        self._stack.callback(thread.join)
        self._stack.callback(closing.set)
        return self

    def __exit__(self, *_):
        self._stack.close()

    def attach(self, rack, site, service_url):
        """Give MAAS the design's images, a rack controller on each DHCP network, and the rack's machines to boot."""
        served = {}
        for name, network in site.networks.items():
            if any(span.type == "dhcp" for span in network.ranges):
                cidr = ip_network(network.cidr, strict=False)
                fabric = self.region.add_fabric() if served else self.region.fabrics[0]
                served[name] = self.region.add_subnet(str(cidr), fabric["vlans"][0])
                self.region.add_rack(f"maas-rack{len(served)}", served[name], str(cidr[-2]))
        for name, node in site.nodes.items():
            self.region.add_image(f"ubuntu/{node.image or 'focal'}", node.kernel or "ga-22.04")
            networks = [network for interface in node.interfaces.values() for network in interface.networks]
            subnet = next((served[network] for network in networks if network in served), None)
            self.metal[name] = Metal(self, rack.machines[name], rack.bmcs[name].address, subnet, service_url)

    def machine(self, node_name):
        """MAAS's record of the node's machine, or None."""
        return self.metal[node_name].machine

    def already_deployed(self, node_name, fqdn=None, **options):
        """Make the node's machine one that MAAS deployed before the service ever ran."""
        with self.lock:
            machine = self.metal[node_name].enlist()
            machine.deployed_as(fqdn or f"{node_name}.example.com", **options)
            self.metal[node_name].simulated.load_foreign_system(machine.hostname)
        return machine

    def writes(self, since=0):
        return [call for call in self.calls[since:] if call.method != "GET"]

    def next_failure(self, machine, status):
        queued = self.failures[machine.hostname, status]
        return queued.pop(0) if queued else None

    def answer(self, call):
        """Return a status and a body, or raise a RefusalError."""
        for pattern, handlers in ROUTES.items():
            if match := pattern.fullmatch(call.path):
                if all(method != call.method for method, _ in handlers):
                    raise RefusalError(405)
                if (call.method, call.op) not in handlers:
                    raise RefusalError(400, f"Unrecognised signature: method={call.method} op={call.op}")
                body = handlers[call.method, call.op](self.region, call.params, *match.groups())
                return body if isinstance(body, tuple) else (204, "") if body is None else (200, body)
        raise RefusalError(404, f"Unknown API endpoint: {_PREFIX}{call.path}.")

    def _run(self, closing):
        while not closing.wait(0.01):
            for metal in list(self.metal.values()):
                metal.advance()

    def _serve(self, exchange):
        url = urlsplit(exchange.path)
        query = parse_qsl(url.query, keep_blank_values=True)
        # The body of a GET is ignored.
        form = [] if exchange.command == "GET" else parse_qsl(exchange.body.decode(), keep_blank_values=True)
        pairs = [*query, *form]
        params = Params([pair for pair in pairs if pair[0] != "op"])
        call, headers = Call(exchange.command, url.path.removeprefix(_PREFIX), dict(pairs).get("op"), params), {}
        try:
            self.before(call)
            with self.lock:
                self.calls.append(call)
                if call.path != "version/":
                    self._authenticate(exchange.headers.get("Authorization", ""))
                status, body = self.answer(call)
                kind, content = _encoded(body)
            self.after(call)
        except RefusalError as refusal:
            status, headers, (kind, content) = refusal.status, refusal.headers, _encoded(refusal.body)
        exchange.send_response_only(status)
        for name, value in {"Content-Type": kind, "Content-Length": str(len(content)), **headers}.items():
            exchange.send_header(name, value)
        exchange.end_headers()
        exchange.wfile.write(content)

    def _authenticate(self, header):
        fields = {name: unquote(value) for name, value in re.findall(r'oauth_(\w+)="([^"]*)"', header)}
        consumer, token, secret = API_KEY.split(":")
        if not header.startswith("OAuth ") or fields.get("signature_method") != "PLAINTEXT":
            raise RefusalError(401, "Forbidden")
        if (fields["consumer_key"], fields["token"]) != (consumer, token):
            raise RefusalError(401, "Authorization Error: Invalid API key.")
        if fields["signature"] != f"&{secret}":
            raise RefusalError(
                401, f"Authorization Error: 'Invalid signature. Expected signature base string: &{secret}'"
            )
        if time.time() - int(fields["timestamp"]) > 300:
            raise RefusalError(401, "Authorization Error: 'Expired timestamp'")
        if fields["nonce"] in self._nonces:
            raise RefusalError(401, f"Authorization Error: 'Nonce already used: {fields['nonce']}'")
        self._nonces.add(fields["nonce"])


def _encoded(body):
    if isinstance(body, bytes):
        return "application/bson", body
    return ("text/plain", body.encode()) if isinstance(body, str) else ("application/json", json.dumps(body).encode())
