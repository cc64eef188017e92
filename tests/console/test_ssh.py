"""The console over each simulated maker's SSH."""

from contextlib import closing, suppress
from functools import partial

import pytest
import yaml

from drydock.design.compile.compiler import compile_design
from drydock.design.read.references import DesignFile
from drydock.drivers.oob.redfish.console import session as ssh
from drydock.drivers.oob.redfish.driver import RedfishDriver
from drydock.net.limits import time_limit
from drydock.objects.errors import BusyError, DrydockError, TransientError
from drydock.sim.components.serial_port import SerialPort
from drydock.sim.rack import Rack
from tests.support.bmc_emulators import changed
from tests.support.plugins import build_driver
from tests.support.site import design_of, eventually

MAKERS = {"n1": "dell", "n2": "hpe", "n3": "lenovo", "n4": "supermicro", "n5": "openbmc", "n6": "ami"}
pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def rack(tmp_path_factory):
    design = compile_design([DesignFile("design.yaml", yaml.safe_dump_all(design_of(len(MAKERS))).encode())])
    with Rack(design, tmp_path_factory.mktemp("rack"), "http://127.0.0.1:1", vendor=MAKERS) as running:
        running.nodes = compile_design([DesignFile("design.yaml", running.design_path.read_bytes())]).site.nodes
        for machine in running.machines.values():
            machine.load_foreign_system()
        yield running


@pytest.fixture
def driver(rack, monkeypatch):
    monkeypatch.setattr(ssh, "_SETTLE_SECONDS", 0.3)
    with closing(build_driver(RedfishDriver, f"[redfish_driver]\nssh_port = {rack.ssh_port}")) as built, time_limit(80):
        yield built


def unless_busy(open_console):
    """The simulated iDRAC has no free session at first."""
    with suppress(BusyError):
        return open_console()
    return None


def read_until(session, wanted):
    seen = bytearray()
    eventually(lambda: seen.extend(session.read(0.1)) or wanted in seen, f"{wanted} on the console")


@pytest.mark.parametrize("name", ["n1", "n2", "n3", "n4", "n5"], ids=MAKERS.get)
def test_keys_reach_the_machine_and_never_the_shell(rack, driver, name):
    port = rack.machines[name].components[SerialPort]
    open_console = partial(driver.open_console, rack.nodes[name].bmc, take_over=True)
    with closing(eventually(partial(unless_busy, open_console))) as session:
        read_until(session, b"foreign login: ")
        commands = list(port.shell_commands)
        for keys in ("\x1c", "\x1b", "(", "(\r\x1b", "T", "x\rpower off\r", "done"):
            session.write(keys)
        read_until(session, b"done")
        assert b"power off\r" in port.typed
        if MAKERS[name] != "openbmc":
            port.holder = None
            eventually(session._channel.recv_ready)
            with pytest.raises(TransientError, match="has left the console"):
                session.write("power off\r")
    assert port.shell_commands == commands


def test_a_console_that_another_has_is_refused_with_the_bmcs_words(rack, driver, monkeypatch):
    monkeypatch.setattr(rack.machines["n2"].components[SerialPort], "holder", "a person")
    with pytest.raises(TransientError, match=r"did not open the console.*in use by another session"):
        driver.open_console(rack.nodes["n2"].bmc, take_over=False)


def test_a_bmc_with_no_known_console_says_what_to_set(rack, driver):
    with pytest.raises(DrydockError, match=r"no safe way.*oob\.console"):
        driver.open_console(rack.nodes["n6"].bmc, take_over=False)


def test_the_password_goes_only_to_a_host_key_that_is_vouched_for(rack, driver, tmp_path):
    bmc, port = changed(rack.nodes["n5"].bmc, ssh_fingerprint=""), rack.machines["n5"].components[SerialPort]
    logins = port.ssh_logins
    with pytest.raises(DrydockError, match="nothing vouches for") as refusal:
        driver.open_console(bmc, take_over=False)
    assert rack.host_key.fingerprint in str(refusal.value)
    with pytest.raises(DrydockError, match=r"and not oob\.ssh_fingerprint"):
        driver.open_console(changed(bmc, ssh_fingerprint="SHA256:another"), take_over=False)
    assert port.ssh_logins == logins

    (known := tmp_path / "known_hosts").write_text(f"[{bmc.address}]:{port.ssh_port} {rack.host_key.public}\n")
    with closing(build_driver(RedfishDriver, f"[redfish_driver]\nssh_known_hosts_file = {known}")) as trusting:
        trusting.open_console(bmc, take_over=False).close()
    assert port.ssh_logins == logins + 1
