import json

import pytest

from drydock.drivers.node.netboot.images import ImageStore
from tests.support.site import named


@pytest.fixture
def mixed(site):
    """A site whose plan reinstalls n1, and installs n2 and n3."""
    site.deploy("n1")
    site.edit_design(
        lambda documents: named(documents, "BaremetalNode", "n1").update(platform={"kernel_params": {"a": "b"}})
    )
    return site


def installs(site):
    return [machine.installs for machine in site.machines.values()]


@pytest.mark.slow
def test_a_refusal_names_only_the_nodes_that_are_known_to_hold_something(mixed, drydock):
    def refusal(*flags):
        return drydock("apply", mixed.design_ref, *flags, status=1).stderr.splitlines()[-1]

    assert refusal().endswith("--install-blank. These wipes are not approved: --approve-wipes n1")
    assert "--install-blank" not in refusal("--install-blank")
    assert "--approve-wipes" not in refusal("--approve-wipes", "n1,n2")
    assert mixed.get("/tasks", action="apply_plan") == []
    drydock("apply", mixed.design_ref, "--approve-wipes", "n1,n2,n3")
    assert installs(mixed) == [2, 1, 1]


@pytest.mark.slow
def test_a_terminal_is_asked_yes_or_no_for_installs_and_a_stranger_stays_safe(mixed, on_a_terminal):
    mixed.machines["n3"].load_foreign_system()
    declined = on_a_terminal("apply", mixed.design_ref, typed="n\n", status=1)
    assert "Type their names" not in declined
    assert mixed.get("/tasks", action="apply_plan") == []

    shown = on_a_terminal("apply", mixed.design_ref, typed="y\nn1 n3\n", status=1)
    assert "would be installed: n2 n3\r" in shown
    assert "would be WIPED: n1\r" in shown
    assert installs(mixed) == [2, 1, 0]


def test_an_outdated_image_is_a_note_unless_a_reinstall_is_asked_for(site, drydock, tmp_path):
    site.deploy("n1")
    (tmp_path / "newer").write_text("newer")
    ImageStore(site.directory / "rack" / "images").add(site.get("/nodes/n1")["image"]["name"], tmp_path / "newer")
    only_n1 = (site.design_ref, "-n", "n1")
    made = json.loads(drydock("plan", *only_n1, "--json").stdout)
    (note,) = made["notes"]
    assert drydock("plan", *only_n1, "--detailed-exit-code").stdout == f"Note on n1: {note['note']}\nNo changes.\n"
    assert "! n1: reinstall" in drydock("plan", *only_n1, "--reinstall-outdated").stdout
    drydock("apply", "--plan", made["plan_id"], "--reinstall-outdated", status=2)
    drydock("apply", *only_n1, "--reinstall-outdated", "--approve-wipes", "n1")
    assert installs(site) == [2, 0, 0]
