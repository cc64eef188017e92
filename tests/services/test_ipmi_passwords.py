"""`set_bmc_passwords` through the real ipmitool, against OpenIPMI's ipmi_sim."""

import subprocess

import pytest

from drydock.drivers import programs
from tests.support.bmc_emulators import PASSWORD, SERIAL, ipmi_sim
from tests.support.programs import program
from tests.support.site import errors_of, named


@pytest.fixture
def bmc(tmp_path):
    (tmp_path / "bmc").mkdir()
    with ipmi_sim(tmp_path / "bmc") as emulator:
        yield emulator.bmc


def works(bmc, user, password):
    command = [
        program("ipmitool"),
        *f"-I lanplus -C 3 -H 127.0.0.1 -p {bmc.settings['port']} -U {user} -L USER -E".split(),
    ]
    return (
        subprocess.run([*command, "mc", "info"], env={"IPMI_PASSWORD": password}, capture_output=True).returncode == 0
    )


def test_short_and_long_passwords_are_set_for_the_right_user_and_machine_only(open_site, bmc, monkeypatch):
    site, commands, popen = open_site(1), [], subprocess.Popen
    monkeypatch.setattr(
        programs.subprocess, "Popen", lambda command, **rest: commands.append(command) or popen(command, **rest)
    )

    def change(old, new, serial=SERIAL):
        def edit(documents):
            node = named(documents, "BaremetalNode", "n1")
            node["oob"] |= {
                **bmc.settings,
                "type": "ipmi",
                "credential": new,
                "old_credential_env": "DRYDOCK_SECRET_OLD",
            }
            node["addressing"][-1]["address"], node["metadata"]["serial"] = "127.0.0.1", serial
            named(documents, "Network", "simulated-bmcs")["cidr"] = "127.0.0.0/8"

        monkeypatch.setenv("DRYDOCK_SECRET_OLD", old)
        site.edit_design(edit)
        return " ".join(errors_of(site.run("set_bmc_passwords")))

    short, long = 'it\'s "16" # $(a)', "The-longest-of16"
    assert "metadata.serial is OTHER" in change(PASSWORD, short, serial="OTHER")
    assert "at most 16" in change(PASSWORD, f"{long}!")
    assert works(bmc, "admin", PASSWORD)
    for old, new in ((PASSWORD, short), (short, long)):
        assert change(old, new) == ""
        assert (works(bmc, "admin", new), works(bmc, "admin", old)) == (True, False)
    assert change(short, long) == ""
    assert works(bmc, "operator", PASSWORD)
    assert sum("exec" in command for command in commands) == 2
    assert not any(long in word or "0x54" in word for command in commands for word in command)
