"""What happens when the ramdisk and the service come from different releases."""

import pytest

from drydock.agent import link, session
from drydock.drivers.node.netboot import orders
from tests.support.site import errors_of, eventually, messages_of


def say_only_the_inventory(self, inventory, is_listening):
    self._call("/agent/hello", {"inventory": inventory})


@pytest.fixture
def deployed(open_site):
    site = open_site(1)
    site.deploy()
    return site


def require_version_2(monkeypatch, builder):
    build = getattr(orders, builder)
    monkeypatch.setattr(orders, builder, lambda *arguments: build(*arguments) | {"version": 2})


def assert_untouched(site):
    machine = site.machines["n1"]
    assert site.state_of("n1") == "Deployed"
    assert machine.installs == 1
    assert machine.erases == 0
    assert eventually(lambda: machine.running == "system")


@pytest.mark.parametrize(("action", "builder"), [("redeploy_nodes", "install_order"), ("destroy_nodes", "erase_order")])
@pytest.mark.slow
def test_an_order_that_is_too_new_for_the_ramdisk_is_not_sent(deployed, monkeypatch, action, builder):
    require_version_2(monkeypatch, builder)
    monkeypatch.setattr(link.Link, "hello", say_only_the_inventory)
    (error,) = errors_of(deployed.run(action, "n1"))
    assert "up to version 1, and this one needs 2. Rebuild it" in error
    assert len(deployed.machines["n1"].orders) == 1
    assert_untouched(deployed)


def test_the_service_believes_the_hello_and_the_agent_checks_again(deployed, monkeypatch):
    require_version_2(monkeypatch, "erase_order")
    monkeypatch.setattr(session, "VERSION", 1)
    (error,) = errors_of(deployed.run("destroy_nodes", "n1"))
    assert "destroy_node failed" in error
    assert "the ramdisk is too old" in error
    assert_untouched(deployed)


def test_an_old_ramdisk_installs_with_a_warning_that_it_checks_nothing(deployed, monkeypatch):
    monkeypatch.setattr(link.Link, "hello", say_only_the_inventory)
    (subtask_id,) = deployed.succeed("redeploy_nodes", "n1")["subtask_id_list"]
    assert "too old to set the clock" in str(messages_of(deployed.get(f"/tasks/{subtask_id}")))


def test_only_an_agent_that_says_so_is_counted_on_to_ask_before_it_writes(deployed, monkeypatch):
    monkeypatch.setattr(link.Link, "hello", say_only_the_inventory)
    deployed.succeed("destroy_nodes", "n1")
    install, erase = deployed.machines["n1"].orders
    assert install["asks_first"]
    assert not erase["asks_first"]
