"""A ramdisk that the release built works with today's service."""

import json

import pytest

from tests.compat.machines import running
from tests.compat.stage import RELEASE, staged
from tests.compat.subsets import losses

ORDERS = json.loads((RELEASE / "orders.json").read_text())


def comparable(order):
    """Leave out what each install draws anew, and the image, which the machine checks against its digest."""
    text = json.dumps({key: value for key, value in order.items() if key not in ("image", "files")})
    if signals := order.get("signals"):
        for drawn in (signals["key"], *(action["id"] for action in signals["actions"])):
            text = text.replace(drawn, "")
    files = {file["path"]: file | {"base64": ""} for file in order.get("files", ())}
    return json.loads(text) | {"files": files, "image": dict.fromkeys(order.get("image", ()))}


@pytest.mark.slow
def test_the_releases_agent_inspects_installs_and_erases(tmp_path, new_database):
    # The recorded orders went to the node `deployed` and the node `erased`. Here both start blank.
    recorded = json.loads((RELEASE / "machines.json").read_text())
    states = {name: recorded[name] for name in ("deployed", "erased")}
    for state in states.values():
        state |= {"running": "nothing", "system": None, "installed_by": [], "erased_by": []}
        for disk in state["inventory"]["disks"]:
            disk["blank"] = True

    with staged(tmp_path, (RELEASE / "design.yaml").read_text(), states, new_database()) as (site, machines):
        site.start()
        with running(machines):
            site.succeed("prepare_nodes", *states)
            assert losses(states["deployed"]["inventory"], site.get("/nodes/deployed")["inventory"]) == []

            site.succeed("deploy_nodes", *states)
            (install,) = machines["deployed"].orders
            assert losses(comparable(ORDERS["install"]), comparable(install)) == []
            assert site.state_of("deployed") == "Deployed"
            assert "The log of an install." in [one["data_element"] for one in site.get("/nodes/deployed/builddata")]

            site.succeed("destroy_nodes", "erased")
            _, erase = machines["erased"].orders
            assert losses(ORDERS["erase"], erase) == []
            assert site.state_of("erased") == "Erased"
