import ast
import base64
from email.mime.multipart import MIMEMultipart
from email.mime.text import MIMEText
from importlib import resources

import pytest

from drydock.agent import first_boot
from drydock.agent.link import Link
from drydock.agent.seed import root
from drydock.agent.seed.report import judge, without
from drydock.agent.session import OrderError
from drydock.agent.shell import Shell
from drydock.agent.target import Target
from tests.support.first_boot import Scratch

USER_DATA = f"""\
#cloud-config
# Nothing here has failed.
password: hunter2
chpasswd: {{list: 'root:a$b!c'}}
runcmd:
  - [curl, 'https://user:t0ps3cret@mirror.test/a']
write_files:
  - content: {base64.b64encode(b"key = wrapped-up").decode()}
bootcmd: [KEY=S3cr-et!9 enrol]
"""


@pytest.mark.parametrize(
    ("log", "shown"),
    [
        ("sh: 1: hunter2: not found", "sh: 1: <line 3>: not found"),
        ("'root:a$b!c' is not of type", "'<line 4>' is not of type"),
        ("Command: ['curl', 'https://user:t0ps3cret@mirror.test/a']", "Command: ['<line 6>', '<line 6>']"),
        ("login=t0ps3cret; refused", "login=<line 6>; refused"),
        ("bad key wrapped-up.", "bad key <line 8>."),
        ("+ login --key=S3cr-et!9", "+ login --key=<line 9>"),
        ("module runcmd has failed", "module runcmd has failed"),
    ],
)
def test_a_log_names_the_line_of_the_user_data_and_not_its_words(log, shown):
    assert without(USER_DATA, log) == shown


def test_a_secret_in_a_mime_archive_is_found_wherever_its_base64_is_broken():
    for padding in range(120):
        part = MIMEText(f"#!/bin/sh\necho {'.' * padding} é\nenrol Tr0ub4dor\n", "x-shellscript", "utf-8")
        archive = MIMEMultipart(_subparts=[part]).as_string()
        assert "Tr0ub4dor" not in without(archive, "Tr0ub4dor was refused"), padding


@pytest.mark.parametrize(
    ("status", "output", "error", "warning"),
    [
        (0, "...\nstatus: done\ndetail:\nDataSourceNoCloud", "", ""),
        (2, "status: done\ndetail: x\nWARNING: hunter2", "", "cloud-init ended with warnings: x WARNING: <line 3>"),
        (1, "status: error\ndetail:\n('ntp', 'hunter2')", "cloud-init failed: ('ntp', '<line 3>')", ""),
        (0, "status: disabled\ndetail:\nby a marker", "cloud-init failed: by a marker", ""),
        (2, "Traceback", "cloud-init failed: Traceback", ""),
        (
            0,
            "status: done\ndetail:\nDataSourceNone",
            "cloud-init did not find its configuration, and ran with none",
            "",
        ),
    ],
)
def test_only_a_run_that_ended_with_its_configuration_counts(status, output, error, warning):
    verdict = judge(status, output, "hunter2", USER_DATA)
    assert (verdict.error, verdict.warning, "hunter2" in verdict.log) == (error, warning, False)


@pytest.mark.parametrize("name", ["seed/report.py", "reporter.py"])
def test_what_goes_into_other_images_has_the_syntax_of_python_3_6(name):
    source = resources.files("drydock.agent").joinpath(name).read_text()
    assert source.isascii()
    assert "END" not in source.splitlines(), "it would end the hook's here-document"
    ast.parse(source, feature_version=(3, 6))


def test_cloud_init_in_a_root_filesystem_runs_only_for_user_data(tmp_path):
    target, order = Target(Shell(), tmp_path), {"hostname": "n1", "user_data": USER_DATA}
    with pytest.raises(OrderError, match="the image has no cloud-init"):
        root.check(target, order)
    target.write("/usr/bin/cloud-init", "")
    target.write("/etc/cloud/cloud.cfg", "")
    root.configure(target, {})
    assert (target.has("/etc/cloud/cloud-init.disabled"), target.has("/var/lib/cloud")) == (True, False)
    root.configure(target, order)
    seed = target.path("/var/lib/cloud/seed/nocloud/user-data")
    assert (seed.read_text(), seed.stat().st_mode & 0o777) == (USER_DATA, 0o600)
    assert not target.has("/etc/cloud/cloud-init.disabled")


def test_an_error_in_a_root_filesystem_is_reported_even_after_a_reboot(tmp_path, monkeypatch):
    system, link, reports = Scratch(tmp_path), Link("http://127.0.0.1:9"), []
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    monkeypatch.setattr(first_boot, "HOME", tmp_path)
    monkeypatch.setattr("drydock.agent.seed.report._LOGS", tmp_path)
    monkeypatch.setattr(link, "service_time", lambda: None)
    monkeypatch.setattr(link, "report", lambda *report: reports.append(report))
    (tmp_path / "cloud-init-output.log").write_text("hunter2: not found\n")
    for answer in ("echo status: error; exit 1", "echo status: done"):
        system.answer("cloud-init", answer)
        assert first_boot.finish_install({"user_data": USER_DATA, "packages": [], "units": []}, Shell(), link) == []
        kind, message, log = reports[-1]
        assert (kind, message) == ("boot_failed", "cloud-init failed: status: error")
        assert "<line 3>: not found" in log
