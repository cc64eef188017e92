from types import SimpleNamespace

import pytest

from drydock.drivers.node.netboot.design_checks import check_images
from drydock.drivers.node.netboot.images import ImageStore
from drydock.drivers.node.netboot.system_settings import PlatformSettings
from tests.support.hardware import site_with

ROUTE = {"routes": [{"subnet": "0.0.0.0/0", "gateway": "192.0.2.1"}]}
DNS = {"dns": {"servers": "192.0.2.2"}}


@pytest.mark.parametrize(
    ("has_kernel", "network", "proxy", "warns"),
    [
        (False, ROUTE, None, True),
        (False, DNS, None, True),
        (False, ROUTE | DNS, None, False),
        (False, {}, "http://192.0.2.3:3128", False),
        (True, {}, None, False),
        (None, {}, None, False),
    ],
)
def test_an_image_with_no_kernel_needs_a_way_to_a_mirror(has_kernel, network, proxy, warns, tmp_path):
    ranges = [{"type": "dhcp", "start": "192.0.2.100", "end": "192.0.2.200"}]
    networks = {"oam": {"cidr": "192.0.2.0/24", "ranges": ranges, **network}}
    site, _ = site_with(networks=networks, platform={"image": "noble"})
    (tmp_path / "file").touch()
    (store := ImageStore(tmp_path)).add("noble", tmp_path / "file", has_kernel=has_kernel)
    settings = SimpleNamespace(platform=PlatformSettings(http_proxy=proxy), proxy_dhcp=False)
    found = ["the PXE network (oam) lacks" in finding.message for finding in check_images(site, store, settings)]
    assert found == ([True] if warns else [])
