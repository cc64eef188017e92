import threading

import falcon
import pytest
from falcon.testing import TestClient, create_req

from drydock.drivers.node.netboot.downloads import Images
from drydock.drivers.node.netboot.images import ImageStore
from drydock.drivers.node.netboot.media import uplink_arguments
from drydock.drivers.node.netboot.secure_boot.tftp import SignedPxe
from drydock.net.limits import OutOfTimeError, time_limit
from tests.support.hardware import site_with


@pytest.mark.parametrize(
    ("service", "expected"),
    [
        ("http://203.0.113.1:9001", ["drydock.ip=203.0.113.10/24"]),
        ("http://far.example", ["drydock.vlan=21", "drydock.ip=192.0.2.10/24", "drydock.gateway=192.0.2.1"]),
    ],
)
def test_the_cd_uses_the_services_network_or_else_the_primary_one(service, expected):
    oam = {"cidr": "192.0.2.0/24", "vlan": "21", "routes": [{"subnet": "0.0.0.0/0", "gateway": "192.0.2.1"}]}
    site, node = site_with(
        networks={"oam": oam, "pxe": {"cidr": "203.0.113.0/24"}},
        interfaces={"eth": {"device_link": "link", "networks": ["oam", "pxe"]}},
        addressing=[{"network": "oam", "address": "192.0.2.10"}, {"network": "pxe", "address": "203.0.113.10"}],
    )
    assert uplink_arguments(site, node, service) == expected


def test_a_stopped_step_neither_offers_nor_withdraws_a_boot_script(tmp_path):
    def files():
        return {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}

    pxe, stop = SignedPxe(tmp_path, tmp_path / "images"), threading.Event()
    pxe.offer("n1", ["02:00:00:00:00:01"], [])
    before = files()
    stop.set()
    for change in (lambda: pxe.withdraw("n1"), lambda: pxe.offer("n2", ["02:00:00:00:00:02"], [])):
        with time_limit(60, stop), pytest.raises(OutOfTimeError):
            change()
    assert files() == before


@pytest.mark.parametrize(
    ("method", "wanted", "status", "length", "content"),
    [
        ("GET", None, 200, "10", "0123456789"),
        ("HEAD", None, 200, "10", ""),
        ("GET", "2-4", 206, "3", "234"),
        ("GET", "8-99", 206, "2", "89"),
        ("GET", "7-", 206, "3", "789"),
        ("GET", "-2", 206, "2", "89"),
        ("GET", "10-", 416, "0", ""),
    ],
)
def test_a_bmc_can_read_an_image_in_pieces(method, wanted, status, length, content, tmp_path):
    (tmp_path / "file").write_text("0123456789")
    store = ImageStore(tmp_path)
    app = falcon.App()
    app.set_error_serializer(lambda *_: None)
    app.add_route("/images/{relative:path}", Images(store))
    headers = {"Range": f"bytes={wanted}"} if wanted else {}
    reply = TestClient(app).simulate_request(method, store.add("a", tmp_path / "file").url_path, headers=headers)
    assert (reply.status_code, reply.headers["Content-Length"], reply.text) == (status, length, content)


def test_a_ninth_download_waits_until_one_is_dropped(tmp_path):
    (tmp_path / "file").write_bytes(bytes(2**20))
    store = ImageStore(tmp_path)
    route, relative = Images(store), store.add("a", tmp_path / "file").url_path.removeprefix("/images/")

    def download():
        route.on_get(create_req(), response := falcon.Response(), relative)
        return response.stream

    under_way = [download() for _ in range(8)]
    with pytest.raises(falcon.HTTPServiceUnavailable):
        download()
    under_way[0].close()
    assert sum(map(len, download())) == 2**20
