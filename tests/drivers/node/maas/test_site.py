"""verify_site, prepare_site and the checks of a design, called without the service."""

import itertools
import json
from dataclasses import replace

import pytest
import yaml

from drydock.design.compile.compiler import compile_design
from drydock.design.read.references import DesignFile
from drydock.drivers.node.maas.client import Client
from drydock.drivers.node.maas.images import Images
from drydock.drivers.node.maas.site import add_ssh_keys, configure_provisioner, set_repositories, verify_services
from drydock.drivers.node.maas.site_networks import SiteNetworks
from drydock.objects.documents import Region
from drydock.objects.errors import DrydockError, TransientError
from drydock.objects.outcomes import Done, Failed
from tests.support.maas import API_KEY, MaasStandIn
from tests.support.site import design_of, named


@pytest.fixture
def maas():
    with MaasStandIn() as maas:
        region = maas.region
        region.add_rack("rack1", region.add_subnet("10.1.0.0/16", region.vlans[1]), "10.1.0.2")
        region.add_image("ubuntu/jammy", "ga-22.04")
        maas.client = Client(maas.url, API_KEY, 5)
        yield maas


def compiled(documents):
    return compile_design([DesignFile("design.yaml", yaml.dump_all(documents, Dumper=yaml.CSafeDumper).encode())]).site


def apply(maas, documents):
    return SiteNetworks(maas.client, compiled(documents)).apply()


def subnet(maas, name):
    return next(one for one in maas.region.subnets.values() if one["name"] == name)


def routed_design():
    documents = design_of(1)
    storage = named(documents, "Network", "storage")
    storage["routes"] = [{"subnet": "10.2.0.0/16", "gateway": "10.3.0.1"}]
    storage["ranges"] = [{"type": "dhcp", "start": "10.3.9.1", "end": "10.3.9.9"}]
    storage["dhcp_relay"] = {"upstream_target": "10.1.0.2"}
    return documents


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda region: setattr(region, "is_admin", False), "not a MAAS administrator"),
        (lambda region: setattr(region, "is_importing", True), "still importing"),
        (lambda region: setattr(region, "version", "2.3.7 from source"), "2.3.7 is too old"),
        (lambda region: region.images.pop(), "no operating system image"),
        (lambda region: region.racks["rack01"]["service_set"][0].update(status="dead"), "no healthy rack"),
    ],
)
def test_verify(maas, spoil, cause):
    maas.region.version = "None"
    assert isinstance(verify_services(maas.client), Done)
    spoil(maas.region)
    assert cause in verify_services(maas.client).cause


def test_networks_are_made_once_though_every_write_loses_its_answer(maas):
    def hang_up(call):
        if call.method != "GET":
            raise ConnectionError

    maas.after, site = hang_up, compiled(routed_design())
    for tries in itertools.count():
        assert tries < 30
        try:
            assert isinstance(SiteNetworks(maas.client, site).apply(), Done)
            break
        except TransientError:
            continue

    writes = [f"{call} {json.dumps(call.params)}" for call in maas.writes()]
    assert len(writes) == len(set(writes)) == tries
    assert [fabric["name"] for fabric in maas.region.fabrics.values()] == ["boot", "uplink"]
    boot, management, storage = (subnet(maas, name) for name in ("boot", "management", "storage"))
    assert (boot["vlan"]["dhcp_on"], boot["vlan"]["primary_rack"]) == (True, "rack01")
    assert (management["vlan"]["vid"], management["vlan"]["mtu"], management["gateway_ip"]) == (100, 1500, "10.2.0.1")
    assert (storage["vlan"]["mtu"], storage["vlan"]["relay_vlan"]) == (9000, boot["vlan"])
    assert [(one["source"], one["destination"], one["metric"]) for one in maas.region.routes.values()] == [
        (storage, management, 100)
    ]
    assert {one["name"]: one["authoritative"] for one in maas.region.domains.values()}["example.com"] is False


def test_what_the_design_drops_is_cleared(maas):
    documents = routed_design()
    apply(maas, documents)
    del named(documents, "Network", "management")["routes"], named(documents, "Network", "storage")["dhcp_relay"]
    named(documents, "Network", "storage")["routes"][0]["gateway"] = "10.3.0.254"
    maas.region.add_rack("rack2", subnet(maas, "storage"), "10.3.0.2")

    assert isinstance(apply(maas, documents), Done)

    assert subnet(maas, "management")["gateway_ip"] == ""
    assert subnet(maas, "storage")["vlan"].items() >= {"relay_vlan": None, "dhcp_on": True}.items()
    assert [route["gateway_ip"] for route in maas.region.routes.values()] == ["10.3.0.254"]


def test_an_untagged_vlan_that_was_renumbered_gets_its_0_back(maas):
    fabric = maas.region.add_fabric()
    fabric["vlans"][0]["vid"] = 100
    maas.region.add_subnet("10.2.0.0/16", fabric["vlans"][0])

    assert isinstance(apply(maas, design_of(1)), Done)

    assert [vlan["vid"] for vlan in fabric["vlans"]] == [0, 100, 200]
    assert subnet(maas, "management")["vlan"] is fabric["vlans"][1]


def test_each_fault_is_named_and_the_rest_is_set_up(maas):
    for cidr in ("10.2.0.0/16", "10.3.0.0/16"):
        maas.region.add_subnet(cidr, maas.region.add_fabric()["vlans"][0])
    maas.region.racks.clear()

    outcome = apply(maas, design_of(1))

    assert isinstance(outcome, Failed)
    assert "link uplink: its networks are spread over the fabrics fabric-1, fabric-2" in outcome.cause
    assert "network boot: no healthy rack controller" in outcome.cause
    assert len(maas.region.ranges) == 1


def test_keys_and_repositories(maas):
    maas.client.post("account/prefs/sshkeys/", None, {"key": "ssh-rsa AAAAold\n"})
    maas.client.post("package-repositories/", None, {"name": "stale", "url": "http://127.0.0.1/stale"})
    repositories = {
        "remove_unlisted": True,
        "main_archive": {
            "url": "http://127.0.0.1/ubuntu",
            "components": ["main", "universe"],
            "subrepos": ["security"],
        },
        "extra": {"url": "http://127.0.0.1/extra", "components": ["stable"], "gpgkey": "KEY\n"},
    }
    region = Region(authorized_keys=["ssh-rsa AAAAold", "ssh-rsa AAAAnew\n"], repositories=repositories)

    for _ in range(2):
        since = len(maas.calls)
        add_ssh_keys(maas.client, region)
        set_repositories(maas.client, region)

    assert maas.writes(since) == []
    assert [one["key"] for one in maas.region.keys.values()] == ["ssh-rsa AAAAold\n", "ssh-rsa AAAAnew"]
    main, _, extra = maas.region.repositories.values()
    assert (main["disabled_components"], main["disabled_pockets"]) == (
        ["restricted", "multiverse"],
        ["updates", "backports"],
    )
    assert (extra["name"], extra["components"], extra["disabled_pockets"]) == ("extra", ["stable"], [])


def test_a_list_that_the_design_drops_is_emptied_where_maas_allows_it(maas):
    def set_lists(**lists):
        repositories = {name: {"url": f"http://127.0.0.1/{name}", **lists} for name in ("main_archive", "extra")}
        return set_repositories(maas.client, Region(repositories=repositories))

    set_lists(distributions=["jammy"], components=["main"])
    outcome = set_lists(arches=[])
    since = len(maas.calls)
    set_lists(arches=[])

    assert "main_archive keeps its distributions" in str(outcome.effects)
    _, _, extra = maas.region.repositories.values()
    assert extra.items() >= {"distributions": [], "components": []}.items()
    assert maas.writes(since) == []


def test_a_key_or_repository_that_is_refused_keeps_no_other_out(maas):
    repositories = {"odd": {"url": "http://127.0.0.1/a", "arches": ["vax"]}, "good": {"url": "http://127.0.0.1/b"}}
    keys = ["gh:someone", "# The operators\nssh-rsa AAAAone\n\nssh-rsa AAAAtwo"]
    region = Region(authorized_keys=keys, repositories=repositories)

    assert add_ssh_keys(maas.client, region).cause.startswith("authorized_keys[0]: MAAS answered HTTP 400")
    assert set_repositories(maas.client, region).cause.startswith("repository odd: MAAS answered HTTP 400")

    assert [one["key"] for one in maas.region.keys.values()] == ["ssh-rsa AAAAone", "ssh-rsa AAAAtwo"]
    assert [one["name"] for one in maas.region.repositories.values()][2:] == ["good"]


def test_images_and_kernels(maas):
    maas.region.add_image("site-image")
    images, node = Images(maas.client), compiled(design_of(1)).nodes["n1"]

    def series(image, kernel=None):
        return images.series_for(replace(node, image=image, kernel=kernel))

    assert (series("jammy", "ga-22.04"), series("site-image"), series(None)) == (
        "ubuntu/jammy",
        "custom/site-image",
        None,
    )
    with pytest.raises(DrydockError, match="no kernel generic"):
        series("jammy", "generic")
    with pytest.raises(DrydockError, match="no image pxe"):
        series("pxe")


def test_the_regions_time_servers_and_proxy_are_set_once_and_only_if_given(maas):
    before = dict(maas.region.settings)
    assert configure_provisioner(maas.client, Region()) == Done(effects=[])
    assert maas.region.settings == before
    proxy = {"url": "http://me:hidden@192.0.2.3:3128", "no_proxy": ["example.com"]}
    region = Region(ntp_servers=("192.0.2.1", "ntp.example.com"), proxy=proxy)
    first, again = configure_provisioner(maas.client, region), configure_provisioner(maas.client, region)
    changes = {"ntp_servers": "192.0.2.1 ntp.example.com", "ntp_external_only": True, "http_proxy": proxy["url"]}
    assert maas.region.settings == before | changes
    assert [said.text[:30] for said in again.effects] == ["Warning: the Region's no_proxy"]
    refused = configure_provisioner(maas.client, Region(proxy={"url": "hidden"}))
    assert isinstance(refused, Failed)
    assert "hidden" not in f"{first} {refused}"
