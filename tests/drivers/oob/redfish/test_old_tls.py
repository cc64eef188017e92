"""BMCs whose TLS is older than Python's defaults."""

import socketserver
import ssl
import threading

import pytest

from drydock.drivers.oob.redfish.driver import RedfishDriver
from drydock.net.tls import Handshake, trusting
from drydock.objects.errors import ConfigurationError, DrydockError
from drydock.objects.machines import PowerState
from drydock.objects.site import Bmc
from tests.support.loopback import self_signed
from tests.support.plugins import build_driver

pytestmark = pytest.mark.filterwarnings("ignore:ssl.TLSVersion:DeprecationWarning")


@pytest.fixture
def old_bmc(start_bmc, tmp_path):
    def start(version):
        certificate = self_signed(tmp_path)
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.minimum_version = context.maximum_version = version
        context.set_ciphers("ECDHE-ECDSA-AES256-SHA:@SECLEVEL=0")
        return start_bmc(certificate=certificate, context=context), str(certificate.path)

    return start


@pytest.mark.parametrize(
    ("version", "key", "value"),
    [(ssl.TLSVersion.TLSv1_2, "tls_ciphers", "DEFAULT"), (ssl.TLSVersion.TLSv1, "tls_min_version", "1.0")],
)
def test_the_failure_names_the_setting_that_helps(old_bmc, driver, version, key, value):
    server, ca_file = old_bmc(version)
    with pytest.raises(DrydockError, match=f"oob.{key}") as caught:
        driver.power_state(server.bmc(verify="false"))
    assert "use_ssl" not in str(caught.value)
    for trust in ({"verify": "false"}, {"ca_file": ca_file}):
        assert driver.power_state(server.bmc(**trust, **{key: value})) is PowerState.OFF
    with pytest.raises(DrydockError, match="certificate was not accepted"):
        driver.power_state(server.bmc(**{key: value}))
    for_all_nodes = build_driver(RedfishDriver, f"[redfish_driver]\n{key} = {value}")
    assert for_all_nodes.power_state(server.bmc(verify="false")) is PowerState.OFF


class WithoutSecureRenegotiation(socketserver.StreamRequestHandler):
    """Sends a ServerHello with no extensions, which OpenSSL's own server never does, and hangs up."""

    def handle(self):
        self.rfile.read(int.from_bytes(self.rfile.read(5)[3:]))
        tls_1_2, no_session, ecdhe_rsa_aes128_gcm, no_compression = b"\x03\x03", b"\x00", b"\xc0\x2f", b"\x00"
        hello = tls_1_2 + bytes(32) + no_session + ecdhe_rsa_aes128_gcm + no_compression
        message = b"\x02" + len(hello).to_bytes(3) + hello
        self.wfile.write(b"\x16" + tls_1_2 + len(message).to_bytes(2) + message)


def test_a_bmc_without_secure_renegotiation_is_refused_unless_that_is_allowed(driver):
    with socketserver.TCPServer(("127.0.0.1", 0), WithoutSecureRenegotiation) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        settings = {"account": "root", "credential": "x", "verify": "false", "port": str(server.server_address[1])}
        for_all_nodes = build_driver(RedfishDriver, "[redfish_driver]\ntls_legacy_renegotiation = true")
        try:
            with pytest.raises(DrydockError, match=r"set oob\.tls_legacy_renegotiation: true$"):
                driver.power_state(Bmc("redfish", "127.0.0.1", settings))
            for allowing, more in ((driver, {"tls_legacy_renegotiation": "true"}), (for_all_nodes, {})):
                with pytest.raises(DrydockError, match="closed the TLS connection"):
                    allowing.power_state(Bmc("redfish", "127.0.0.1", settings | more))
        finally:
            server.shutdown()


def test_no_cipher_list_lets_a_server_do_without_a_certificate():
    ciphers = trusting(None, Handshake("ALL:eNULL:@SECLEVEL=0")).get_ciphers()
    assert len(ciphers) > 10
    assert [one["name"] for one in ciphers if one["auth"] == "auth-null" or not one["strength_bits"]] == []


@pytest.mark.parametrize("key", ["tls_ciphers", "tls_min_version"])
def test_a_bad_setting_is_named(server, driver, key):
    with pytest.raises(DrydockError, match=f"oob.{key}"):
        driver.power_state(server.bmc(use_ssl="true", **{key: "nonsense"}))


def test_a_bad_cipher_list_stops_the_start():
    with pytest.raises(ConfigurationError, match="tls_ciphers"):
        build_driver(RedfishDriver, "[redfish_driver]\ntls_ciphers = nonsense")
