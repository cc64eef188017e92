"""What the steps make of an agent's reports."""

from types import SimpleNamespace

import falcon
from falcon.testing import TestClient

from drydock.drivers.node.netboot.first_boot.steps import await_first_boot
from drydock.drivers.node.netboot.ramdisk import await_agent
from drydock.drivers.node.netboot.routes import Report


def report(message, at):
    return {"message": message, "log": "", "at": at}


def context(saved=None, **inbox):
    node = SimpleNamespace(user_data=None, user_data_format="cloud-init", physical_devices={})
    return SimpleNamespace(inbox=inbox, progress=saved or {}, node=node)


def test_each_report_renews_the_deadline_once_even_if_its_text_is_the_same():
    inbox, saved, renewals = {}, {}, []
    app = falcon.App()
    app.add_route("/", Report(SimpleNamespace(post=lambda token, kind, message: inbox.update({kind: message}) or True)))
    for reports in (False, True, False, True):
        if reports:
            body = {"kind": "progress", "message": "Overwriting sda: 1%"}
            TestClient(app).simulate_post("/", json=body, headers={"X-Agent-Token": "0" * 64})
        outcome = await_agent(context(saved, **inbox), "log", "the erase")
        saved |= outcome.progress
        renewals.append(outcome.renews)
    assert renewals == [False, True, False, True]


def test_the_agents_warnings_become_the_tasks():
    outcome = await_agent(context(done=report("one\ntwo.", 1.0)), "log", "the install")
    assert [effect.text for effect in outcome.effects[1:]] == ["Warning: one.", "Warning: two."]


def test_a_system_that_has_booted_is_told_from_one_that_has_not():
    last = report("Installing the boot loader", 1.0)
    progress = await_agent(context(progress=last, done=report("", 2.0)), "log", "the install").progress
    assert "Secure Boot" in await_first_boot(context(progress, progress=last)).advice
    booted = await_first_boot(context(progress, progress=report("the system has booted", 3.0)))
    assert "which has booted" in booted.reason
