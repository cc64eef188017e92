"""tests/services/test_agent_network.py has the addresses and routes, on real links."""

import signal
import subprocess
from unittest.mock import Mock

from drydock.agent import uplink
from tests.support.recording_shell import RecordingShell


def test_only_the_dhcp_client_that_reached_the_service_is_left_running(tmp_path, monkeypatch):
    daemons = []

    class Leasing(RecordingShell):
        def run(self, *command, check=True):
            if "udhcpc" in command:
                daemons.append(subprocess.Popen(["sleep", "60"]))
                command[command.index("-p") + 1].write_text(f"{daemons[-1].pid}\n")
            return super().run(*command, check=check)

    monkeypatch.setattr(uplink, "_DHCP_PID", tmp_path / "pid")
    monkeypatch.setattr(uplink, "Shell", lambda: Leasing(ip='[{"addr_info": [{"local": "192.0.2.9"}]}]'))
    monkeypatch.setattr(uplink, "list_nics", lambda: [{"name": name, "mac": name} for name in ("one", "two")])
    monkeypatch.setattr(uplink, "socket", Mock(create_connection=Mock(side_effect=[ConnectionRefusedError, Mock()])))
    try:
        assert uplink.connect({"url": "http://127.0.0.1:9001"}) == ("two", "192.0.2.9")
        assert daemons[0].wait(10) == -signal.SIGKILL
        assert daemons[1].poll() is None
    finally:
        for daemon in daemons:
            daemon.kill()
            daemon.wait()
