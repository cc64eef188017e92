"""Makes a machine's output safe to show. What passes is printable, or moves the cursor within its own line or down."""

import codecs
import re

_SEQUENCE = re.compile(
    r"\x1b\[(?P<row>\d{0,4})(?:;\d{0,4})?[Hf]"
    r"|\x1b\[[0-?]{0,64}[ -/]{0,4}[@-~]"
    r"|\x1b[\]PX^_][^\x07\x1b\n]{0,256}(?:\x07|\x1b\\)"
    r"|\x1b[ -/]{0,4}[0-~]"
)
_UNFINISHED = re.compile(r"\x1b(?:\[[0-?]{0,64}[ -/]{0,4}|[\]PX^_][^\x07\x1b\n]{0,256}\x1b?|[ -/]{0,4})\Z")
_SCREEN_LINES, _SCREEN_CHARACTERS, _LINE_CHARACTERS = 24, 2000, 200


class ConsoleDecoder:
    """Turns a console's bytes into text with no escape sequence. A character or a sequence may span two reads."""

    def __init__(self) -> None:
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._unfinished = ""
        self._row: int | None = None

    def decode(self, data: bytes) -> str:
        text = self._unfinished + self._decoder.decode(data)
        end = found.start() if (found := _UNFINISHED.search(text)) else len(text)
        text, self._unfinished = text[:end], text[end:]
        # That is how a shell rubs out a character.
        return harmless(_SEQUENCE.sub(self._in_place_of, text.replace("\b\x1b[K", "\b \b")))

    def _in_place_of(self, sequence: re.Match[str]) -> str:
        """Firmware draws its screen by moving the cursor, and its rows would otherwise run together."""
        if sequence["row"] is None:
            return ""
        before, self._row = self._row, int(sequence["row"] or 1)
        return " " if self._row == before else "\r\n"


def harmless(text: str) -> str:
    """Drop every control character but the four that a line of a terminal is edited with."""
    return "".join(character for character in text if character.isprintable() or character in "\n\r\t\b")


def lines_of(text: str) -> list[str]:
    """Return the lines as a terminal would be left showing them, with no control character at all."""
    return [_as_shown(line) for line in harmless(_SEQUENCE.sub("", text)).removesuffix("\n").split("\n")]


def last_screenful(text: str) -> list[str]:
    """Return the last lines that are not blank, few enough to fit in a task's message."""
    lines = [line[:_LINE_CHARACTERS] for line in lines_of(text) if line][-_SCREEN_LINES:]
    while sum(map(len, lines)) > _SCREEN_CHARACTERS:
        del lines[0]
    return lines


def _as_shown(line: str) -> str:
    cells: list[str] = []
    column = 0
    for part in re.split(r"([\r\b])", line.expandtabs()):
        if part in ("\r", "\b"):
            column = 0 if part == "\r" else max(column - 1, 0)
        else:
            cells[column : column + len(part)] = part
            column += len(part)
    return "".join(cells).rstrip()
