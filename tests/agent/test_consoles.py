import os
import termios

import pytest

from drydock.agent.consoles import open_consoles


@pytest.fixture
def terminals(tmp_path):
    """The far ends of a screen and three serial ports. ttyS0 is the kernel's console, and ttyS2 has no UART."""
    (tmp_path / "dev").mkdir()
    pairs = {name: os.openpty() for name in ("tty0", "ttyS0", "ttyS1", "ttyS2")}
    for name, (far, near) in pairs.items():
        (tmp_path / "dev" / name).symlink_to(os.ttyname(near))
        os.set_blocking(far, name != "ttyS2")
    for name, content in {
        "console/active": "tty0 ttyS0",
        "ttyS0/type": "4",
        "ttyS1/type": "4",
        "ttyS2/type": "0",
    }.items():
        (path := tmp_path / "class/tty" / name).parent.mkdir(parents=True)
        path.write_text(content + "\n")
    yield {name: far for name, (far, _) in pairs.items()}
    for pair in pairs.values():
        for descriptor in pair:
            os.close(descriptor)


def test_a_message_reaches_the_screen_and_each_port_that_exists(terminals, tmp_path):
    open_consoles(tmp_path, tmp_path / "dev").write("hello")
    assert [os.read(terminals[name], 99) for name in ("tty0", "ttyS0", "ttyS1")] == [b"hello"] * 3
    with pytest.raises(BlockingIOError):
        os.read(terminals["ttyS2"], 99)


def test_only_a_port_that_the_kernel_has_not_set_up_gets_a_speed(terminals, tmp_path):
    before = termios.tcgetattr(terminals["ttyS0"])
    open_consoles(tmp_path, tmp_path / "dev")
    assert termios.tcgetattr(terminals["ttyS0"]) == before
    assert termios.tcgetattr(terminals["ttyS1"])[5] == termios.B115200


def test_a_port_that_nobody_reads_holds_up_no_other(terminals, tmp_path):
    consoles = open_consoles(tmp_path, tmp_path / "dev")
    for _ in range(500):
        consoles.write("x" * 500)
        heard = b""
        while len(heard) < 500:
            heard += os.read(terminals["tty0"], 500)
        assert heard == b"x" * 500


def test_with_no_terminal_the_output_stays_where_it_was(tmp_path):
    assert open_consoles(tmp_path, tmp_path) is None
