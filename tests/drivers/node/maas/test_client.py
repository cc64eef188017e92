import json
from types import SimpleNamespace

import pytest
import responses

from drydock.config.loading import load_config, register
from drydock.drivers.node.maas import models
from drydock.drivers.node.maas.client import Client, RefusedError
from drydock.drivers.node.maas.driver import MaasDriver
from drydock.drivers.node.maas.hardware import details_of, inventory_of
from drydock.drivers.node.maas.options import Settings
from drydock.drivers.plugin import Environment
from drydock.objects.errors import BusyError, ConfigurationError, DrydockError, TransientError
from tests.support.data import DATA, needs_data
from tests.support.loopback import self_signed
from tests.support.maas import API_KEY, MaasStandIn
from tests.support.maas.protocol import RefusalError


@pytest.fixture
def maas():
    with MaasStandIn() as maas:
        yield maas


def refusing(*refusal):
    def refuse(call):
        raise RefusalError(*refusal)

    return refuse


def test_a_wrong_secret_does_not_bring_the_right_one_into_the_error(maas):
    with pytest.raises(DrydockError, match="refused the API key") as caught:
        Client(maas.url, API_KEY + "x", 5).get(list, "subnets/")
    assert "stand-in-secret" not in str(caught.value)


@pytest.mark.parametrize(
    ("refusal", "kind", "words"),
    [
        ((409, "in the 'New' state"), RefusedError, "in the 'New' state"),
        ((409, "", {"Retry-After": "5"}), BusyError, "HTTP 409"),
        ((503, "No rack controllers"), BusyError, "No rack controllers"),
        ((429, "Slow down"), BusyError, "HTTP 429"),
        ((504, "The rack timed out"), TransientError, "HTTP 504"),
        ((400, {"power": ["hunter2 is too short"]}), RefusedError, "power: *** is too short"),
        ((403, ""), RefusedError, "locked"),
        ((302, "", {"Location": "/elsewhere"}), RefusedError, "HTTP 302"),
    ],
)
def test_refusals(maas, refusal, kind, words):
    maas.after = refusing(*refusal)
    with pytest.raises(kind) as caught:
        Client(maas.url, API_KEY, 5).post("fabrics/", None, {"name": "a", "power_parameters_power_pass": "hunter2"})
    assert type(caught.value) is kind
    assert words in str(caught.value)
    assert len(maas.calls) == 1


def test_https_needs_a_trusted_certificate(tmp_path):
    certificate = self_signed(tmp_path)
    with MaasStandIn(certificate) as maas:
        assert Client(maas.url, API_KEY, 5, str(certificate.path)).user == "drydock"
        with pytest.raises(DrydockError, match="certificate") as caught:
            Client(maas.url, API_KEY, 5).get(list, "subnets/")
    assert not isinstance(caught.value, TransientError)


def settings_of(tmp_path, text):
    (tmp_path / "drydock.conf").write_text(f"[maasdriver]\n{text}")
    conf = load_config([tmp_path / "drydock.conf"])
    register(conf, MaasDriver.options)
    return Settings.of(Environment(conf, tmp_path, 1))


def test_the_environment_overrides_the_key(tmp_path, monkeypatch):
    monkeypatch.setenv("MAAS_API_KEY", "d:e:f\n")
    settings = settings_of(tmp_path, "maas_api_url = http://127.0.0.1/MAAS/api/2.0/\nmaas_api_key = a:b:c")
    assert (settings.url, settings.api_key) == ("http://127.0.0.1/MAAS", "d:e:f")


@pytest.mark.parametrize(
    ("url", "key", "option"),
    [
        ("127.0.0.1", "a:b:c", "url"),
        ("http://u:hunter2@127.0.0.1", "a:b:c", "url"),
        ("http://127.0.0.1", "a:hunter2", "key"),
    ],
)
def test_a_wrong_setting_is_named_and_not_quoted(tmp_path, monkeypatch, url, key, option):
    monkeypatch.delenv("MAAS_API_KEY", raising=False)
    with pytest.raises(ConfigurationError, match=f"maas_api_{option}") as caught:
        settings_of(tmp_path, f"maas_api_url = {url}\nmaas_api_key = {key}")
    assert "hunter2" not in str(caught.value)


@needs_data
@pytest.mark.parametrize(
    ("name", "shape"),
    [
        ("version.anonymous", models.Version),
        ("auth.whoami", models.User),
        ("boot_resources.list", list[models.BootResource]),
        ("rackcontrollers.list", list[models.Controller]),
        ("fabrics.list", list[models.Fabric]),
        ("vlans.relay", models.Vlan),
        ("subnets.update.clear_gateway", models.Subnet),
        ("ipranges.list", list[models.IpRange]),
        ("static_routes.list", list[models.StaticRoute]),
        ("machines.power_parameters.all", dict[str, models.PowerParameters]),
        ("machines.create", models.Machine),
        ("machine.read.ready", models.Machine),
        ("machine.read.deployed", models.Machine),
        ("blockdevice.read.partitioned", models.Space),
        ("volume_group.read", models.Space),
        ("results.current_installation", models.ScriptResults),
    ],
)
@responses.activate
def test_recorded_replies_can_be_read(name, shape):
    body = next(one["body"] for one in json.loads((DATA / "maas-exchanges.json").read_text()) if one["name"] == name)
    responses.get("http://127.0.0.1/MAAS/api/2.0/path/", json=body)
    assert Client("http://127.0.0.1/MAAS", API_KEY, 5).get(shape, "path/")


def test_devices_below_a_pci_function_have_its_address():
    lshw = b"""<list><node class="bridge"><businfo>pci@0000:00:01.0</businfo>
      <node class="network"><businfo>pci@0000:01:00.0</businfo><logicalname>eth7</logicalname>
        <serial>52:54:00:00:00:0A</serial></node>
      <node class="network"><businfo>pci@0000:02:00.0</businfo>
        <node class="network"><businfo>virtio@0</businfo><logicalname>ens3</logicalname></node></node>
      <node class="storage"><businfo>pci@0000:03:00.0</businfo>
        <node class="disk"><businfo>nvme@0:1</businfo><logicalname>/dev/nvme0n1</logicalname></node></node>
    </node></list>"""
    nics = [
        {"id": 1, "name": name, "type": "physical", "mac_address": f"52:54:00:00:00:0{digit}"}
        for name, digit in (("renamed", "a"), ("ens3", "b"))
    ]
    machine = models.Machine(
        system_id="a",
        hostname="n",
        fqdn="n.maas",
        status=4,
        status_name="Ready",
        interface_set=nics,
        physicalblockdevice_set=[{"id": 1, "name": "nvme0n1", "size": 1}],
    )

    found = inventory_of(machine, {"lshw": lshw})

    assert [nic.bus_addresses for nic in found.nics] == [("pci@0000:01:00.0",), ("virtio@0", "pci@0000:02:00.0")]
    assert found.disks[0].bus_addresses == ("nvme@0:1", "pci@0000:03:00.0")


@pytest.mark.parametrize("body", [b"", b"<html>", b"\x20\0\0\0\x05lshw\0\xff\0\0\0\0<list"])
def test_details_that_are_not_bson(body):
    with pytest.raises(DrydockError, match="cannot be read"):
        details_of(SimpleNamespace(download=lambda *_, **__: body), SimpleNamespace(path=""))
