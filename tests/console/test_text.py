"""What a machine writes cannot drive a terminal, and what a user types cannot leave the console."""

import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from drydock.drivers.oob.redfish.console.dialects import KeyFilter
from drydock.objects.console.text import ConsoleDecoder, last_screenful, lines_of

SEQUENCES = b"\x1b]0;title\x07a\x1b[31mb\x1b]52;c;eA==\x1b\\\x1b[6n\x1bP$q\x1b\\\x1bc"
OUTPUT = SEQUENCES + b"\xc2\x9b\x07\x05\xe2\x80\xae\xc3\xa9\xff\r\n"


@pytest.mark.parametrize("size", [1, 2, 3, len(OUTPUT)])
def test_sequences_and_control_characters_go_however_the_reads_fall(size):
    decoder = ConsoleDecoder()
    pieces = (decoder.decode(OUTPUT[start : start + size]) for start in range(0, len(OUTPUT), size))
    assert "".join(pieces) == "ab\xe9\ufffd\r\n"


def test_a_sequence_that_never_ends_does_not_swallow_what_follows():
    assert ConsoleDecoder().decode(b"\x1b]0;" + b"x" * 300 + b"Kernel panic").endswith("Kernel panic")


def test_a_firmware_screen_reads_as_lines():
    drawn = ConsoleDecoder().decode(b"\x1b[2J\x1b[1;1HBoot\x1b[1;9Hmenu\x1b[2;1H10%\r99%\b\b\b100%\x1b[3;1H")
    assert last_screenful(drawn) == ["Boot menu", "100%"]


def test_a_screenful_is_bounded_and_keeps_the_end():
    assert last_screenful("".join(f"{number}\n" for number in range(99))) == list(map(str, range(75, 99)))
    assert sum(map(len, last_screenful(("x" * 5000 + "\n") * 30))) == 2000
    assert lines_of("a\x1b[0m\x00\tb\n") == ["a       b"]


@settings(max_examples=60, deadline=None, database=None)
@given(st.lists(st.text("\x1b\x1c(Tt\r\x00a\xdc\xdb\xa8", max_size=6)))
def test_no_way_of_typing_puts_together_a_key_that_leaves_the_console(writes):
    keys = KeyFilter()
    sent = bytes(byte & 0x7F for text in writes for byte in keys.passed(text))
    assert not re.search(rb"\x1c|\x1b[\x00-\x1f]*[(Tt]", sent)


def test_other_keys_pass():
    assert KeyFilter().passed("\x1b[A\x1b:wq\r\x03(T)\xe9") == "\x1b[A\x1b:wq\r\x03(T)\xe9".encode()
