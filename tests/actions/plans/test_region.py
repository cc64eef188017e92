from drydock.actions.plans.install_only import needs_a_reinstall
from drydock.design.report.differences import Comparison
from tests.support.site_documents import PASSWORD, design_with


def test_time_servers_and_a_proxy_cost_a_reinstall_unless_they_are_install_only():
    given = {"Region/lab ntp_servers": ["192.0.2.1"], "Region/lab proxy url": f"http://me:{PASSWORD}@proxy.test"}
    listed = {"BaremetalNode/n2 platform install_only": ["ntp_servers", "proxy"]}
    old, new = design_with({}).site, design_with(given | listed).site
    changes = Comparison(old, new).of_system(old.nodes["n1"], new.nodes["n1"])
    assert [change.field for change in changes] == ["region.ntp_servers", "region.proxy"]
    assert PASSWORD not in repr(changes)
    assert [needs_a_reinstall(changes, node) for node in new.nodes.values()] == [True, False]
