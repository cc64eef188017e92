"""The service against one machine of each maker. tests/services/test_vendors.py goes further."""

import pytest
import yaml

from drydock.sim.log import Happening
from drydock.sim.vendors.catalogue import VENDORS

pytestmark = pytest.mark.slow


def test_a_mixed_rack_is_installed_and_erased_over_tls(open_site):
    site = open_site(len(VENDORS), vendor="mixed", post_seconds=0.05)
    documents = yaml.safe_load_all(site.rack.design_path.read_text())
    pins = {one["data"]["oob"]["fingerprint"] for one in documents if "/BaremetalNode/" in one["schema"]}
    assert pins == {site.rack.certificate.fingerprint}

    site.deploy()
    for name, machine in site.machines.items():
        assert machine.running == "system"
        assert machine.hostname == name

    site.succeed("destroy_nodes", *site.machines)
    for machine in site.machines.values():
        assert all(disk.blank for disk in machine.disks.values())
        assert [entry.detail for entry in machine.log if entry.what is Happening.STALLED] == []
