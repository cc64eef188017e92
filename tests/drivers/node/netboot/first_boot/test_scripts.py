"""The programs on a config drive, run by a real shell in a scratch directory."""

import email
import json
import re
import shlex
from urllib.parse import unquote

import pytest

from tests.support.first_boot import CLOUD_CONFIG, SECRET, TOKEN, Scratch, drive_of, listening, order_of, whole_disk
from tests.support.programs import program

pytestmark = pytest.mark.slow

START = "systemctl start --no-block -- first-boot.service"


def boot_with_cloud_init(system, url):
    archive = email.message_from_string(drive_of(order_of(whole_disk(CLOUD_CONFIG), url))["user-data"])
    hook = archive.get_payload(0).get_payload()
    assert system.run_script(hook, INSTANCE_ID="one").returncode == 0
    unit = (system.root / "etc/systemd/system/drydock-first-boot.service").read_text()
    ran = system.run(*shlex.split(re.search("ExecStart=(.*)", unit)[1]))
    assert ran.returncode == 0, ran.stderr
    return hook


def ignition_script(url, path):
    program("curl")
    config = json.loads(drive_of(order_of(whole_disk(None, "ignition"), url))["openstack/latest/user_data"])
    parts = [json.loads(unquote(part["source"][6:])) for part in config["ignition"]["config"]["merge"]]
    (file,) = (file for part in parts for file in part["storage"]["files"] if file["path"] == path)
    return unquote(file["contents"]["source"][6:])


def test_the_hook_installs_a_report_that_runs_once(tmp_path):
    system = Scratch(tmp_path)
    with listening() as (url, posts):
        hook = boot_with_cloud_init(system, url)
        signal = system.run(tmp_path / "usr/local/bin/drydock-signal", f"{url}/a", "success", BOOTACTION_KEY="k")
    (_, _, progress), (path, headers, booted), (_, _, signalled) = posts
    assert (progress["kind"], path, headers["X-Agent-Token"]) == ("progress", "/agent/report", TOKEN)
    assert (booted["kind"], signal.returncode, signalled["status"]) == ("booted", 0, "Success")
    assert re.search(r"^lo/mtu:\d+$.*^/$", booted["result"]["survey"], re.MULTILINE | re.DOTALL)
    assert system.calls[-1] == START
    calls = system.calls
    system.run_script(hook, INSTANCE_ID="one")
    assert (system.calls, (tmp_path / "var/lib/drydock/first-boot.json").exists()) == (calls, False)


def test_an_error_of_cloud_init_is_sent_with_its_log_and_no_user_data(tmp_path):
    system = Scratch(tmp_path)
    system.answer("cloud-init", "printf 'status: error\\ndetail:\\nscripts-user'; exit 1")
    (tmp_path / "var/log/cloud-init.log").write_text(f"a[DEBUG]: noise\nb[WARNING]: cannot run {SECRET}\n")
    with listening() as (url, posts):
        boot_with_cloud_init(system, url)
    report = posts[-1][2]
    assert (report["kind"], report["message"]) == ("boot_failed", "cloud-init failed: scripts-user")
    assert report["log"].endswith("--- cloud-init.log\nb[WARNING]: cannot run <line 4>")
    assert START not in system.calls


def test_ignitions_report_waits_for_the_service_and_then_removes_its_token(tmp_path):
    system = Scratch(tmp_path)
    system.answer("sleep", "")
    with listening(503) as (url, posts):
        assert system.run_script(ignition_script(url, "/var/lib/drydock/report.sh")).returncode == 0
    _, (path, headers, booted) = posts
    assert (path, headers["X-Agent-Token"], booted["kind"]) == ("/agent/report", TOKEN, "booted")
    assert "/" in booted["result"]["survey"].splitlines()
    assert (system.calls[-1], (tmp_path / "script").exists()) == (START, False)


def test_ignitions_report_says_why_a_unit_cannot_be_enabled(tmp_path):
    system = Scratch(tmp_path)
    system.answer("systemctl", r"""printf '%s\n' 'a "b" \c' d >&2; exit 1""")
    with listening() as (url, posts):
        system.run_script(ignition_script(url, "/var/lib/drydock/report.sh"))
    ((_, _, report),) = posts
    assert (report["kind"], report["message"].partition(": ")[2]) == ("boot_failed", 'a "b" \\c\nd')


def test_the_shells_drydock_signal_takes_the_same_arguments(tmp_path):
    system = Scratch(tmp_path)
    with listening(200, 200, 403) as (url, posts):
        script = ignition_script(url, "/opt/bin/drydock-signal")
        calls = (["success"], ["run", "sh", "-c", "exit 3"], ["failure", 'a "b"'], ["run"])
        assert [system.run_script(script, url, *one, BOOTACTION_KEY="k").returncode for one in calls] == [0, 3, 1, 2]
    assert [body for _, _, body in posts] == [
        {"status": "success", "details": []},
        {"status": "failure", "details": [{"message": "sh ended with status 3", "error": True}]},
        {"status": "failure", "details": [{"message": 'a "b"', "error": True}]},
    ]
