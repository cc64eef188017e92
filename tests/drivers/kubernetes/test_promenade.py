from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from types import SimpleNamespace

import pytest

from drydock.drivers.kubernetes.promenade import PromenadeDriver
from drydock.objects.errors import BusyError, DrydockError, TransientError
from drydock.sim.faults import Fault
from drydock.sim.promenade import SimulatedPromenade
from tests.support.keystone_stand_in import keystone_stand_in
from tests.support.loopback import self_signed, serving
from tests.support.plugins import build_driver

NODES = [f"n{number}" for number in range(200)]


@pytest.fixture
def machines():
    return {name: SimpleNamespace(faults=set()) for name in NODES}


@pytest.fixture
def promenade(machines):
    return SimulatedPromenade(machines)


def driver_at(port, more="", scheme="http"):
    text = f"[promenade_driver]\nauth_type = none\nendpoint_override = {scheme}://127.0.0.1:{port}\n{more}"
    return closing(build_driver(PromenadeDriver, text))


def test_labels_replace_all_but_those_of_kubernetes(promenade):
    promenade.labels["n1"] = {"old": "x", "kubernetes.io/hostname": "n1"}
    with serving(promenade) as port, driver_at(port) as driver:
        driver.set_labels("n1", {"new": "y"})
    assert promenade.labels["n1"] == {"new": "y", "kubernetes.io/hostname": "n1"}


@pytest.mark.parametrize("path", ["", "/api/v1.0", "/api/v1.0/"])
def test_all_nodes_cost_one_login_and_a_revoked_token_one_more(promenade, path):
    def guarded(exchange):
        return promenade(exchange) if exchange.headers["X-Auth-Token"] == keystone.valid_token else exchange.reply(401)

    names = NODES if path == "" else NODES[:2]
    with (
        serving(guarded) as port,
        keystone_stand_in(internal=f"http://127.0.0.1:{port}{path}") as keystone,
        closing(build_driver(PromenadeDriver, keystone.account())) as driver,
        ThreadPoolExecutor(64) as pool,
    ):
        for logins in (1, 2):
            list(pool.map(driver.set_labels, names, [{"round": str(logins)}] * len(names)))
            assert keystone.logins == logins
            assert all(promenade.labels[name] == {"round": str(logins)} for name in names)
            keystone.valid_token = "revoked"


def test_a_second_401_is_final():
    with (
        serving(lambda exchange: exchange.reply(401)) as port,
        keystone_stand_in(public=f"http://127.0.0.1:{port}") as k,
    ):
        with pytest.raises(DrydockError, match="HTTP 401"):
            build_driver(PromenadeDriver, k.account(section="promenade_driver")).set_labels("n1", {})
        assert k.logins == 2


@pytest.mark.parametrize(
    ("body", "cause"),
    [({"status": "Failure", "message": "it broke"}, "it broke"), ("<html>", "not a Status"), (None, "not a Status")],
)
def test_a_200_without_success_is_a_failure(body, cause):
    with (
        serving(lambda e: e.reply(200, body)) as port,
        driver_at(port) as driver,
        pytest.raises(DrydockError, match=cause),
    ):
        driver.set_labels("n1", {"a": "b"})


@pytest.mark.parametrize(
    ("node", "fault", "error", "cause"),
    [
        ("absent", None, DrydockError, "Node not found"),
        ("n1?x=/..", None, DrydockError, "Node not found"),
        ("n1", Fault.PROMENADE_FAILS, TransientError, "Kubernetes API Error"),
        ("n1", Fault.PROMENADE_HANGS, TransientError, "in time"),
    ],
)
def test_a_failure_names_its_cause(promenade, machines, node, fault, error, cause):
    machines["n1"].faults.add(fault)
    timeout = "timeout = 0.2" if fault is Fault.PROMENADE_HANGS else ""
    with serving(promenade) as port, driver_at(port, timeout) as driver, pytest.raises(error, match=cause) as caught:
        driver.set_labels(node, {"a": "b"})
    assert not isinstance(caught.value, BusyError)
    assert promenade.labels["n1"] == {}


def test_a_busy_promenade_is_given_the_time_that_it_asks_for():
    with (
        serving(lambda e: e.reply(503, None, {"Retry-After": "7"})) as port,
        driver_at(port) as driver,
        pytest.raises(BusyError) as caught,
    ):
        driver.set_labels("n1", {"a": "b"})
    assert caught.value.retry_after == 7


def test_the_token_follows_no_redirect(promenade):
    with serving(promenade) as elsewhere:
        location = {"Location": f"http://127.0.0.1:{elsewhere}/api/v1.0/node-labels/n1"}
        with (
            serving(lambda e: e.reply(307, None, location)) as port,
            driver_at(port) as driver,
            pytest.raises(DrydockError, match="307"),
        ):
            driver.set_labels("n1", {"a": "b"})
    assert promenade.calls == []


def test_the_certificate_is_verified(promenade, tmp_path):
    certificate = self_signed(tmp_path)
    with serving(promenade, certificate) as port:
        with driver_at(port, scheme="https") as driver, pytest.raises(DrydockError, match="certificate"):
            driver.set_labels("n1", {"a": "b"})
        with driver_at(port, f"cafile = {certificate.path}", "https") as driver:
            driver.set_labels("n1", {"a": "b"})
    assert promenade.calls == ["n1"]


def test_without_an_endpoint_the_error_says_what_to_set():
    with pytest.raises(DrydockError, match="endpoint_override"):
        build_driver(PromenadeDriver).set_labels("n1", {})
    with keystone_stand_in() as keystone, pytest.raises(DrydockError, match="catalog"):
        build_driver(PromenadeDriver, keystone.account()).set_labels("n1", {})
