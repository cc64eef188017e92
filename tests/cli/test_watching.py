"""`node console` and `node logs`, and the console in a failure, through the whole service."""

import os
import pty
import select
import subprocess
import sys
import termios

import pytest
from click.testing import CliRunner

from drydock.agent import link
from drydock.cli.main import main
from drydock.cli.nodes import console
from drydock.client import DrydockClient, DrydockSession
from drydock.console import keeper
from drydock.sim.components.serial_port import SerialPort
from drydock.sim.faults import Fault
from drydock.store.tables import tasks
from tests.support.site import errors_of, eventually


def hurry(site, step):
    """Bring on the deadline of the subtasks that wait in `step`."""
    with site.service.store.database.write() as transaction:
        for row in transaction.execute(tasks.select().where(tasks.c.node_lock.is_not(None))).all():
            assert (row.run["step"], row.lease) == (step, None)
            late = {"run": row.run | {"deadline": 0}, "due_at": transaction.now}
            transaction.execute(tasks.update().where(tasks.c.id == row.id).values(late))
        transaction.made_work_due = True


def test_a_node_that_does_not_boot_fails_with_its_last_screen_and_a_lost_console_fails_nothing(
    open_site, command_for, monkeypatch
):
    monkeypatch.setattr(keeper, "_HEAD_START_SECONDS", 0)
    faults = {"n1": "never-boots", "n2": ["never-boots", "no-console"], "n3": "no-console"}
    site = open_site(3, faults=faults, config="[console]\nrecord_installs = true\n")
    task_id = site.post("prepare_nodes")
    eventually(lambda: site.machines["n1"].boots)
    site.machines["n1"].components[SerialPort].write_out(b"\x1b]0;owned\x07PXE-E61: Media test failure\r\n")
    eventually(lambda: site.task(task_id)["result"]["successes"] == ["n3"])
    eventually(lambda: "PXE-E61" in site.get("/nodes/n1/console")["text"])
    eventually(lambda: site.get("/nodes/n2/console")["state"] == "unavailable")
    hurry(site, "identify_node")
    first, second = sorted(errors_of(site.wait(task_id)))
    screen = [
        "Simulated firmware",
        "Running the self-test",
        "No bootable device was found",
        "PXE-E61: Media test failure",
    ]
    assert first.endswith("\n| ".join(["The serial console last showed:", *screen]))
    assert "The serial console cannot be had: the BMC's SSH at" in second

    drydock = command_for(site)
    eventually(lambda: site.get("/nodes/n1/console")["state"] == "closed")
    assert drydock("node", "console", "n1", "--recorded").stdout.strip().splitlines() == screen
    assert "task  | PXE-E61" in drydock("node", "logs", "n1").stdout
    assert "cannot be had" in drydock("node", "console", "n2", status=1).stderr

    site.rack.swap_bmcs("n1", "n3")
    site.machines["n3"].faults.discard(Fault.NO_CONSOLE)
    assert "now reports" in drydock("node", "console", "n1", status=1).stderr
    assert site.machines["n3"].components[SerialPort].ssh_logins == 0


@pytest.mark.slow
def test_people_share_one_session_and_hold_no_thread(open_site, monkeypatch):
    monkeypatch.setattr(console, "_QUIET_SECONDS", 0.2)
    site = open_site(1, vendor="dell", config="[api]\nthreads = 1\n")
    site.machines["n1"].load_foreign_system()
    site.succeed("prepare_nodes", "n1", adopt=True)
    port, login = site.machines["n1"].components[SerialPort], {"DD_URL": site.url, "OS_TOKEN": site.token}
    ours, theirs = pty.openpty()
    modes, shown = termios.tcgetattr(theirs), bytearray()

    def shows(text):
        shown.extend(os.read(ours, 2**16) if select.select([ours], [], [], 0.1)[0] else b"")
        return text in shown

    command = [sys.executable, "-m", "drydock", "node", "console", "n1"]
    with subprocess.Popen(command, stdin=theirs, stdout=theirs, stderr=theirs, env=os.environ | login) as person:
        try:
            eventually(lambda: shows(b"foreign login: "))
            piped = CliRunner().invoke(main, ["node", "console", "n1"], "from a pipe\n", login, catch_exceptions=False)
            assert (piped.exit_code, "foreign login: " in piped.stdout) == (0, True)
            eventually(lambda: shows(b"from a pipe"))
            assert port.ssh_logins == 1

            port.holder = None
            eventually(lambda: shows(b"The console is back"))
            port.write_out(b"\x1b[2J\x1b[6nafter")
            os.write(ours, b"\x03\x1cracadm\r")
            eventually(lambda: shows(b"after") and shows(b"racadm\r"))
            os.write(ours, b"\x1d")
            assert person.wait(90) == 0
        finally:
            person.kill()
    assert termios.tcgetattr(theirs) == modes
    os.close(ours)
    os.close(theirs)
    assert b"\x1b" not in shown
    assert (port.typed, port.shell_commands) == (b"from a pipe\r\x03racadm\r", ["connect com2"] * 2)
    eventually(lambda: port.holder is None)
    assert sum("watched on its console by admin" in event["message"] for event in site.get("/events")) == 2


@pytest.mark.slow
def test_a_log_is_shown_as_it_is_written_and_a_later_task_does_not_hide_it(open_site, command_for, monkeypatch):
    monkeypatch.setattr(link, "_LOG_SECONDS", 0.05)
    site = open_site(2, install_seconds=600)
    drydock = command_for(site)
    site.succeed("prepare_nodes")
    task_id = site.post("deploy_nodes", "n1")
    with DrydockClient(DrydockSession.from_url(site.url, site.token)) as client:
        lines = []
        page = client.get_node_logs("n1", follow=True)
        while "Writing the image: 0%" not in (lines := lines + [line["text"] for line in page["lines"]]):
            assert page["is_active"]
            page = client.get_node_logs("n1", page["cursor"])
        assert lines.count("identify_node done") == 1
    token = {"X-Agent-Token": "0" * 64}
    assert site.http.post(f"{site.url}/agent/log", json={"start": 0, "text": "x"}, headers=token).status_code == 403
    assert site.request("GET", "/nodes/n1/logs?cursor=1-2").status_code == 400
    site.request("POST", f"/tasks/{task_id}/cancel")

    site.machines["n2"].install_seconds = 0
    site.post("deploy_nodes", "n2")
    followed = drydock("node", "logs", "n2", "--follow").stdout
    assert followed.index("agent Simulated an install") < followed.index("task  first_boot done")
    later = site.succeed("verify_nodes", "n2")["task_id"]
    assert drydock("node", "logs", "n2").stdout.splitlines() == followed.splitlines()
    assert "Simulated" not in drydock("node", "logs", "n2", "--task", later).stdout
    assert "not known" in drydock("node", "logs", "n9", status=1).stderr
