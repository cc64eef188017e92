import pytest

from drydock.cli.design import load_design
from drydock.sim.faults import Fault
from tests.support.site import named


@pytest.mark.slow
def test_the_exit_status_tells_no_drift_from_drift_and_from_a_failed_check(site, drydock):
    design = site.rack.design_path
    site.deploy()
    assert "No drift was found." in drydock("drift", design).stdout

    site.machines["n2"].power_off()
    assert "1 finding(s) on 1 node(s)." in drydock("drift", design, status=3).stdout
    report = drydock.json("drift", design, "--json", "-n", "n2,n9", status=1)
    assert [(one["node"], one["kind"], one["observed"]) for one in report["findings"]] == [("n2", "power", "off")]
    assert [(one["node"], one["kind"]) for one in report["unchecked"]] == [("n2", "label")]
    assert "no such node" in report["errors"][0]


def test_two_cables_in_one_port_draw_a_warning(open_site):
    site = open_site(2, start=False)

    def share_a_port(documents):
        for name in ("n1", "n2"):
            named(documents, "BaremetalNode", name)["cabling"] = {"eth0": {"switch": "tor1", "port": 1}}

    site.edit_design(share_a_port)
    (finding,) = [one for one in load_design(str(site.rack.design_path), None).findings if "cabl" in one.message]
    assert (finding.level, "of n1 is cabled to the same port" in finding.message) == ("Warning", True)


@pytest.mark.slow
def test_the_hardware_that_drift_read_can_be_shown(site, drydock, on_a_terminal):
    site.machines["n1"].faults.add(Fault.MEMORY_FAILING)
    site.deploy("n1")
    report = drydock.json("drift", site.rack.design_path, "--json", "--hardware", "-n", "n1", status=3)
    assert report["hardware"] == {"n1": drydock.json("node", "hardware", "n1", "--json")}
    assert "NIC1: 21.80.16" in drydock("node", "hardware", "n1").stdout
    shown = on_a_terminal("node", "show", "n1")
    assert "Memory: Critical" in shown
    assert "Uncorrectable memory error" in shown
