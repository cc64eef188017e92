"""`set_bmc_passwords` on the simulated vendors: n1 to n6 are Dell, HPE, Lenovo, Supermicro, AMI and OpenBMC."""

import json
import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path

import pytest
from click.testing import CliRunner

from drydock.cli.design import load_design
from drydock.cli.main import main
from drydock.client import DrydockClient, DrydockSession
from drydock.config import load_config
from drydock.drivers.oob.survey import Survey
from drydock.objects.errors import DrydockError
from drydock.probe.drivers import Drivers
from drydock.sim.vendors.catalogue import VENDORS
from tests.support.passwords import WANTED, accounts_of, open_fresh_site
from tests.support.site import errors_of, messages_of, named


def probe(site):
    files = [argument for file in site.config_files for argument in ("--config-file", str(file))]
    return json.loads(CliRunner().invoke(main, ["probe", str(site.rack.design_path), "--json", *files]).stdout)["nodes"]


def said_of(site, task):
    return {name: " ".join(messages_of(one)) for name, one in site.subtasks(task["task_id"]).items()}


@pytest.mark.slow
def test_every_vendor_goes_from_its_factory_password_to_the_wanted_one_once(open_site, tmp_path):
    site = open_fresh_site(open_site, tmp_path)
    accounts = accounts_of(site)
    site.request("PUT", "/nodes/n2/lock", json={"reason": "it runs the payroll"})
    site.succeed("set_bmc_passwords")
    for name in accounts:
        (site.secrets / f"{name}.old").unlink()
    again = site.succeed("set_bmc_passwords")
    assert all("already has" in said for said in said_of(site, again).values())
    for one in accounts.values():
        assert (one.password, one.changes, one.failed_logins) == (WANTED, [one.user], 0)
    assert set(site.counters().values()) == {(0, 0, 0)}
    assert all(len(bmc.sessions) <= 1 for bmc in site.rack.bmcs.values())


@pytest.mark.slow
def test_wrong_machines_and_bad_passwords_are_named_and_nothing_is_locked(open_site, tmp_path, monkeypatch):
    monkeypatch.setattr("drydock.actions.hardware.passwords._TAKES_EFFECT_SECONDS", 0.1)
    site = open_fresh_site(open_site, tmp_path, 9)
    accounts = accounts_of(site)

    def spoil(documents):
        for name in ("n3", "n7"):
            named(documents, "BaremetalNode", name)["metadata"]["serial"] = f"TYPO{name}"
        for name, password in {"n5": "Short-Passw0rd"[:12], "n9": "nocapitalsordigits", "n6": "x" * 21}.items():
            named(documents, "BaremetalNode", name)["oob"]["credential_file"] = f"{name}.new"
            (site.secrets / f"{name}.new").write_text(password)

    site.edit_design(spoil)
    site.rack.swap_bmcs("n1", "n2")
    (site.secrets / "n4.old").write_text("misread label")
    accounts["n8"].drops_changes = True
    first = site.post("set_bmc_passwords")
    others = [site.post(action, "n4") for action in ("verify_nodes", "set_bmc_passwords", "verify_nodes")]
    # The probe races the tasks for the few tries that the account has.
    finding = probe(site)["n4"]["findings"][0]["message"]
    assert "authentication failed" in finding or "another might lock the account" in finding
    task = site.wait(first)
    said = said_of(site, task)
    assert task["result"]["successes"] == []
    assert "metadata.serial of node n2. No password was sent" in said["n1"]
    assert any("serial is TYPOn3" in one and "it now has the credential of n3" in one for one in errors_of(task))
    assert "neither the credential nor the old one works" in said["n4"]
    assert all("PropertyValueFormatError" in said[name] for name in ("n5", "n6", "n9"))
    assert "metadata.serial is TYPOn7" in said["n7"]
    assert "accepted the change, but it still has the old password" in said["n8"]
    assert [name for name, one in accounts.items() if one.password == WANTED] == ["n3"]
    assert not any(secret in str(said) for secret in (WANTED, "nocapitals", "Short-Pass", "misread", "Label-of"))
    assert all("not sent again" in errors_of(site.wait(one))[0] for one in others)
    assert (accounts["n4"].failed_logins, sum(one.lockouts for one in accounts.values())) == (2, 0)


@pytest.mark.exhaustive
def test_a_probe_uses_the_factory_password_and_tells_a_swap_from_a_wrong_password(open_site, tmp_path):
    site = open_fresh_site(open_site, tmp_path, start=False)
    site.rack.swap_bmcs("n1", "n5")
    nodes = probe(site)
    found = {name: {one["code"]: one for one in node["findings"]} for name, node in nodes.items()}
    assert (nodes["n2"]["ready"], nodes["n2"]["serial"]) == (True, site.machines["n2"].hardware.serial)
    assert (found["n2"]["password"]["level"], found["n3"]["password"]["level"]) == ("warning", "error")
    assert "answers at the BMC address of n5" in found["n1"]["serial"]["message"]
    assert "announces the serial of n1" in found["n5"]["serial"]["message"]
    assert not any(one.changes or one.lockouts for one in accounts_of(site).values())
    assert not any(bmc.sessions for bmc in site.rack.bmcs.values())


@pytest.mark.slow
def test_a_node_that_leaves_the_design_is_removed_with_its_later_password(open_site, monkeypatch):
    site = open_site(2)
    site.deploy("n1")
    monkeypatch.setenv("DRYDOCK_SECRET_OLD", site.rack.bmc_password)
    changed = {"credential": WANTED, "old_credential_env": "DRYDOCK_SECRET_OLD"}
    site.edit_design(lambda documents: named(documents, "BaremetalNode", "n1")["oob"].update(changed))
    with DrydockClient(
        DrydockSession("127.0.0.1", site.port, auth_gen=lambda: [("X-Auth-Token", site.token)])
    ) as client:
        site.wait(client.set_bmc_passwords(site.design_ref)["task_id"])
        assert [change["node"] for change in client.create_plan(site.design_ref)["changes"]] == ["n2"]
        monkeypatch.delenv("DRYDOCK_SECRET_OLD")
        site.edit_design(
            lambda documents: documents.remove(next(d for d in documents if d["metadata"]["name"] == "n1"))
        )
        plan = client.create_plan(site.design_ref)
        removal = site.wait(client.apply_plan(plan["plan_id"], ["n1"], install_blank=True)["task_id"])
    assert removal["result"]["status"] == "success", errors_of(removal)
    assert (site.machines["n1"].erases, accounts_of(site)["n1"].password) == (1, WANTED)
    assert accounts_of(site)["n1"].failed_logins == 0


@pytest.mark.exhaustive
def test_probes_that_run_all_through_the_change_lock_nothing(open_site, tmp_path):
    site = open_fresh_site(open_site, tmp_path, 1, vendor="supermicro")
    (account,) = accounts_of(site).values()
    bmc, is_over = load_design(str(site.rack.design_path)).site.nodes["n1"].bmc, threading.Event()

    def keep_probing():
        with closing(Drivers(load_config(site.config_files, use_env=False), {"redfish"})) as drivers:
            while not is_over.wait(0.05):
                with suppress(DrydockError):
                    drivers.survey(bmc, Survey())

    with ThreadPoolExecutor() as pool:
        probes = [pool.submit(keep_probing) for _ in range(3)]
        try:
            site.succeed("set_bmc_passwords")
        finally:
            is_over.set()
        assert [one.result() for one in probes] == [None] * 3
    assert (account.password, len(account.changes), account.lockouts) == (WANTED, 1, 0)


@pytest.mark.exhaustive
@pytest.mark.parametrize("vendor", VENDORS)
def test_a_kill_at_every_step_and_inside_the_login_and_the_change(open_site, tmp_path, monkeypatch, vendor):
    config = "[DEFAULT]\nlease_seconds = 1\nbmc_lockout_seconds = 31"
    site = open_fresh_site(open_site, tmp_path, 1, start=False, config=config, vendor=vendor)
    site.start(["api"])
    (seen := tmp_path / "seen").mkdir()
    environment = os.environ | {"CRASH_DIRECTORY": str(seen)}
    crashing = site.spawn("orchestrator", "tests.support.crashing", environment, wait=False)
    bmc, unanswered = site.rack.bmcs["n1"], ["POST", "PATCH"]
    reply_to = bmc._reply_to

    def carry_out_and_kill(request):
        reply = reply_to(request)
        if request.method in unanswered:
            unanswered.remove(request.method)
            life = Path(f"/proc/{crashing.pid}/task/{crashing.pid}/children").read_text()
            os.kill(int(life), signal.SIGKILL)
        return reply

    monkeypatch.setattr(bmc, "_reply_to", carry_out_and_kill)
    try:
        task = site.wait(site.post("set_bmc_passwords"), 600)
    finally:
        crashing.terminate()
        crashing.wait()
    assert task["result"]["status"] == "success", errors_of(task)
    steps = [step["name"] for step in site.subtasks(task["task_id"])["n1"]["steps"]]
    kills = {f"set_bmc_password.{step}.{side}" for step in steps for side in ("before", "after")}
    assert (len(kills), unanswered) == (8, []) and kills <= {mark.name for mark in seen.iterdir()}
    assert (bmc.accounts.password, len(bmc.accounts.changes), bmc.accounts.lockouts) == (WANTED, 1, 0)
