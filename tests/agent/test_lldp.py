import threading

from drydock.agent import lldp
from drydock.agent.lldp import parse


def test_chassis_port_and_name_are_read():
    frame = bytes.fromhex("0207 04 001122334455") + b"\x04\x07\x05Gi1/24" + b"\x06\x02\x00\x78" + b"\x0a\x05tor\n1\0\0"
    assert parse(frame) == {"chassis": "00:11:22:33:44:55", "port": "Gi1/24", "name": "tor1"}


def test_a_frame_that_is_cut_short_gives_what_it_has():
    assert parse(b"\x04\x20\x05Gi") == {"chassis": None, "port": "Gi", "name": None}


def test_a_listener_holds_up_nobody(monkeypatch):
    frame_comes = threading.Event()
    monkeypatch.setattr(lldp, "listen", lambda names, seconds: frame_comes.wait(60) and dict.fromkeys(names, "tor"))
    listener = lldp.Listener(["eno1"], 35)
    assert (listener.has_ended.is_set(), listener.heard) == (False, {})
    frame_comes.set()
    assert listener.has_ended.wait(60)
    assert listener.heard == {"eno1": "tor"}
