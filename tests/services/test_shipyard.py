"""Shipyard's workflows on Airship's seaworthy site, with real Keystone and PostgreSQL and an Airship drydock.conf.

MAAS, Deckhand and Promenade are stand-ins. The last two have Keystone check the token that they are sent.
"""

from contextlib import ExitStack

import pytest
import requests
import yaml

from drydock.sim.faults import Fault
from tests.support.data import DATA, needs_data
from tests.support.loopback import reply_with, serving
from tests.support.maas import API_KEY, MaasStandIn, site_of
from tests.support.maas.protocol import RefusalError
from tests.support.shipyard import Shipyard
from tests.support.site import eventually, named

pytestmark = needs_data

MASTERS = ["cab23-r720-12", "cab23-r720-13"]
WORKERS = ["cab23-r720-14", "cab23-r720-16", "cab23-r720-17"]
GROUPS = ({"node_tags": ["masters"]}, {"node_tags": ["workers"], "rack_names": ["cab23"]}, {"rack_names": ["none"]})
ANOTHER_SERVICES_SECRET = b"""---
schema: deckhand/Passphrase/v1
metadata: {schema: metadata/Document/v1, name: ceph, storagePolicy: encrypted}
data: not-for-drydock
"""
CONFIG = """\
[DEFAULT]
poll_interval = 10
[logging]
log_level = DEBUG
global_logger_name = drydock
oobdriver_logger_name = ${{global_logger_name}}.oobdriver
[database]
database_connect_string = {database}
[plugins]
ingester = drydock_provisioner.ingester.plugins.deckhand.DeckhandIngester
oob_driver = drydock_provisioner.drivers.oob.pyghmi_driver.driver.PyghmiDriver
oob_driver = drydock_provisioner.drivers.oob.redfish_driver.driver.RedfishDriver
node_driver = drydock_provisioner.drivers.node.maasdriver.driver.MaasNodeDriver
kubernetes_driver = drydock_provisioner.drivers.kubernetes.promenade_driver.driver.PromenadeDriver
[maasdriver]
maas_api_url = {maas}
maas_api_key = override_this
poll_interval = 1
[redfish_driver]
use_ssl = false
[bootactions]
report_url = {url}/api/v1.0/bootactions/
[timeouts]
drydock_timeout = 5
deploy_node = 45
{account}"""


@pytest.fixture
def airship(open_site, keystone, postgres, monkeypatch):
    site = open_site(
        list(yaml.load_all((DATA / "sites" / "seaworthy.yaml").read_text(), yaml.CSafeLoader)), start=False
    )
    known_tokens = set()

    def deckhand_and_promenade(exchange):
        if (token := exchange.headers["X-Auth-Token"]) not in known_tokens:
            assert (
                keystone.call("GET", "/auth/tokens", token, subject=token).json()["token"]["user"]["name"] == "drydock"
            )
            known_tokens.add(token)
        if exchange.path.endswith("/rendered-documents"):
            reply_with(exchange, site.rack.design_path.read_bytes() + ANOTHER_SERVICES_SECRET)
        elif "/join-scripts?" in exchange.path:
            reply_with(exchange, f"#!/bin/sh\n# {exchange.path}\n".encode())
        else:
            site.rack.promenade(exchange)

    with ExitStack() as stack:
        api = f"http://127.0.0.1:{stack.enter_context(serving(deckhand_and_promenade))}/api/v1.0"

        def join_through_promenade(documents):
            for asset in named(documents, "BootAction", "promjoin")["assets"]:
                if "location" in asset:
                    asset["location"] = (
                        f"promenade+{api}/join-scripts?{asset['location'].partition('join-scripts?')[2]}"
                    )

        site.edit_design(join_through_promenade)
        maas = stack.enter_context(MaasStandIn())
        maas.has_installer_hook = True
        maas.attach(site.rack, site_of(site.rack), site.url)
        keystone.register("kubernetesprovisioner", api)
        database = postgres.new_database().replace("postgresql:", "postgresql+psycopg2:")
        airship_conf = site.directory / "drydock.conf"
        airship_conf.write_text(
            CONFIG.format(database=database, maas=maas.url, url=site.url, account=keystone.account())
        )
        monkeypatch.setenv("MAAS_API_KEY", API_KEY)
        # The first file only keeps the service on loopback, and its state in the test's directory.
        site.config_files = [site.config_files[1], airship_conf]
        site.process = site.spawn()
        design_ref = f"deckhand+{api}/revisions/1/rendered-documents"
        yield site, maas, Shipyard(f"{site.url}/api/v1.0", keystone.token("shipyard"), design_ref)


def installs(site):
    return [site.machines[name].installs for name in MASTERS + WORKERS]


def test_deploy_update_redeploy_and_relabel(airship):
    site, maas, shipyard = airship
    broken, replaced = WORKERS[2], WORKERS[0]
    site.machines[broken].faults.add(Fault.INSTALL_FAILS)

    assert shipyard.deploy_site(*GROUPS) == [MASTERS, WORKERS[:2], []]
    (failed,) = shipyard.failed_subtasks()
    assert (failed["action"], failed["result"]["failures"]) == ("deploy_node", [broken])
    assert failed["result"]["details"]["errorCount"] > 0
    assert shipyard.links
    assert all(shipyard.call("GET", link) for link in shipyard.links)
    for name in MASTERS:
        assert f"hostname={name}".encode() in maas.metal[name].files["/opt/promjoin.sh"][1]

    site.machines[broken].faults.clear()
    before = site.counters()
    assert shipyard.update_site(*GROUPS) == [MASTERS, WORKERS, []]
    assert [name for name, counts in site.counters().items() if counts != before[name]] == [broken]
    assert shipyard.statuses().items() >= dict.fromkeys(MASTERS + WORKERS, ("Deployed", "on")).items()

    assert shipyard.redeploy_server(replaced) == shipyard.redeploy_server(replaced) == [replaced]
    assert (maas.machine(replaced), site.machines[replaced].hostname) == (None, None)
    assert shipyard.update_site(*GROUPS) == [MASTERS, WORKERS, []]
    assert installs(site)[:4] == [1, 1, 2, 1]

    def add_a_label(documents):
        named(documents, "BaremetalNode", replaced)["metadata"]["owner_data"] = {"gpu": "enabled"}

    site.edit_design(add_a_label)
    assert shipyard.relabel_nodes(replaced) == site.rack.promenade.calls == [replaced]
    assert site.rack.promenade.labels[replaced].items() >= {"gpu": "enabled", "openvswitch": "enabled"}.items()
    said = site.process.log.read_text() + str(shipyard.notes)
    assert not [secret for secret in ("not-for-drydock", site.rack.bmc_password, "stand-in-secret") if secret in said]


def test_a_site_that_airship_drydock_deployed_is_updated_untouched(airship):
    site, maas, shipyard = airship
    for name, node in site_of(site.rack).nodes.items():
        maas.already_deployed(name, node.fqdn)
    before = site.counters()
    assert shipyard.update_site(*GROUPS) == [MASTERS, WORKERS, []]
    assert site.counters() == before

    def refuse(call):
        raise RefusalError(503, "down")

    maas.before = refuse
    eventually(lambda: requests.get(f"{site.url}/api/v1.0/health", timeout=30).status_code == 503)
    for path in ("/health/extended", "/nodes"):
        with pytest.raises(AssertionError, match=r"503 .*MAAS"):
            shipyard.call("GET", path)
