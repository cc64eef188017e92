"""What the steps make of an agent's reports."""

from types import SimpleNamespace

from drydock.drivers.node.netboot.deploy import _await_first_boot
from drydock.drivers.node.netboot.ramdisk import await_agent


def report(message, at):
    return {"message": message, "log": "", "at": at}


def context(saved=None, **inbox):
    return SimpleNamespace(inbox=inbox, progress=saved or {})


def test_each_report_renews_the_deadline_once_even_if_its_text_is_the_same():
    progress, renewals = {}, []
    for inbox in ({}, *({"progress": report("Overwriting sda: 1%", at)} for at in (1.0, 1.0, 2.0))):
        outcome = await_agent(context(progress, **inbox), "log", "the erase")
        progress |= outcome.progress
        renewals.append(outcome.renews)
    assert renewals == [False, True, False, True]


def test_the_agents_warnings_become_the_tasks():
    outcome = await_agent(context(done=report("one\ntwo.", 1.0)), "log", "the install")
    assert [effect.text for effect in outcome.effects[1:]] == ["Warning: one.", "Warning: two."]


def test_a_system_that_has_booted_is_told_from_one_that_has_not():
    last = report("Installing the boot loader", 1.0)
    progress = await_agent(context(progress=last, done=report("", 2.0)), "log", "the install").progress
    assert "Secure Boot" in _await_first_boot(context(progress, progress=last)).advice
    booted = _await_first_boot(context(progress, progress=report("the system has booted", 3.0)))
    assert "which has booted" in booted.reason
