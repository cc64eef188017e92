import threading
from types import SimpleNamespace

import paramiko
import pytest

from drydock.drivers.cluster.kubeadm.ssh import Host, Reply, SshPool, UnknownHostError, UnreachableError
from drydock.net.limits import OutOfTimeError, time_limit
from tests.support.ssh_server import SshServer, key_from, new_key_text, public


@pytest.fixture
def link(tmp_path):
    ended, scripts = threading.Event(), []

    def answer(script):
        scripts.append(script)
        if script == "hang":
            ended.wait()
        return 3, script.upper(), "said"

    server = SshServer("127.0.0.1", 0, answer, lambda: [pool.public_key])
    section = SimpleNamespace(
        ssh_user="drydock", ssh_port=server.port, ssh_key_file=None, known_hosts_file=None, timeout=30
    )
    pool = SshPool(section, lambda: bytes(32))
    host = Host("127.0.0.1", public(server.key))
    yield SimpleNamespace(pool=pool, server=server, section=section, host=host, scripts=scripts)
    ended.set()
    pool.close()
    server.close()


def test_a_connection_is_shared_and_made_anew_once_lost(link):
    long = "x" * 300_000
    assert [link.pool.run(link.host, text) for text in ("a", long)] == [
        Reply(3, "A", "said"),
        Reply(3, long.upper(), "said"),
    ]
    assert link.server.logins == 1
    link.server.is_online = False
    link.server.hang_up()
    with pytest.raises(UnreachableError):
        link.pool.run(link.host, "a")
    link.server.is_online = True
    assert (link.pool.run(link.host, "b").output, link.server.logins) == ("B", 2)


def test_only_a_known_host_key_is_trusted(link, tmp_path):
    for key, why in [
        (public(key_from(new_key_text())), "not the node's"),
        (None, "no host key"),
        ("ssh-ed25519 =", "host key"),
    ]:
        with pytest.raises(UnknownHostError, match=why):
            link.pool.run(Host("127.0.0.1", key), "a")
    assert link.server.logins == 0
    link.section.known_hosts_file = tmp_path / "known_hosts"
    link.section.known_hosts_file.write_text(f"[127.0.0.1]:{link.server.port} {link.host.key}\n")
    assert link.pool.run(Host("127.0.0.1", None), "a").output == "A"


def test_a_call_that_is_stopped_while_the_shell_starts_sends_no_script(link, monkeypatch):
    stop, start = threading.Event(), paramiko.Channel.exec_command

    def start_and_stop(channel, command):
        start(channel, command)
        stop.set()

    monkeypatch.setattr(paramiko.Channel, "exec_command", start_and_stop)
    with time_limit(60, stop), pytest.raises(OutOfTimeError, match="stopped"):
        link.pool.run(link.host, "kubeadm reset")
    link.pool.run(link.host, "later")
    assert [script for script in link.scripts if script] == ["later"]


def test_a_command_that_hangs_is_cut_off(link):
    link.pool.run(link.host, "a")
    with pytest.raises(OutOfTimeError), time_limit(0.2):
        link.pool.run(link.host, "hang")
