"""From a file's bytes to a table of cells."""

import csv
import io
import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

from drydock.intake.sheets.columns import ROWS_ABOVE_HEADER, Chosen, Header, find_header, no_header
from drydock.objects.errors import DrydockError

MAX_FILE_BYTES = 16 * 2**20
MAX_CELLS = 4_000_000
"""Empty ones count, and so does each row."""
_DELIMITERS = ",;\t|"
_SNIFFED_CHARACTERS = 1000


class Number(str):
    """A workbook's cell that holds a number, so that its first spelling is lost."""


class Spoilt(str):
    """A workbook's cell that has no usable value. The text says why."""


@dataclass(frozen=True, slots=True)
class Table:
    """All the rows of a sheet, those above the header included."""

    rows: Sequence[Sequence[str]]
    header: Header
    is_delimited: bool = False
    """Whether a stray delimiter can have shifted a row's cells."""


def too_many_cells() -> DrydockError:
    return DrydockError(f"it has more than the limit of {MAX_CELLS:,} cells: delete unused rows and columns")


def read_csv(content: bytes, chosen: Chosen, encoding: str | None) -> Table:
    # Bytes that do not decode become U+FFFD, which is a fault only in a cell that is read.
    text = content.decode(encoding or json.detect_encoding(content), errors="replace").strip("\ufeff\x1a")
    if not text.strip():
        raise DrydockError("it is empty")
    headers = {delimiter: find_header(_top_rows(text, delimiter), chosen) for delimiter in _delimiters(text)}
    found = [(header, delimiter) for delimiter, header in headers.items() if header]
    if not found:
        raise no_header()
    header, delimiter = max(found, key=lambda pair: pair[0].known)
    if text.count(delimiter) + max(text.count("\n"), text.count("\r")) > MAX_CELLS:
        raise too_many_cells()
    # Where the header has a space after each delimiter, the rows have too, and it may stand before a quote.
    as_typed = next(islice(_top_rows(text, delimiter, skips_spaces=False), header.index, None), [])
    is_spaced = any(cell.startswith(" ") for cell in as_typed[1:])
    rows: list[list[str]] = []
    try:
        for cells in csv.reader(_lines(text), delimiter=delimiter, skipinitialspace=is_spaced, strict=True):
            rows.append(cells)
    except csv.Error as error:
        raise DrydockError(
            f"row {len(rows) + 1}: a quotation mark is misplaced or never closed ({error}). "
            "Put quotes around the whole cell, and double those inside it"
        ) from None
    return Table(rows, header, is_delimited=True)


def _delimiters(text: str) -> list[str]:
    """Sniff each of the top lines by itself: a title above the header misleads a look at all of them together."""
    found = []
    for line in islice(_lines(text), ROWS_ABOVE_HEADER + 1):
        with suppress(csv.Error):
            found.append(csv.Sniffer().sniff(line[:_SNIFFED_CHARACTERS], _DELIMITERS).delimiter)
    return [delimiter for delimiter in dict.fromkeys([*found, ","]) if delimiter in _DELIMITERS]


def _top_rows(text: str, delimiter: str, *, skips_spaces: bool = True) -> Iterator[list[str]]:
    with suppress(csv.Error):  # The reading that follows reports it, if this is the right delimiter.
        yield from csv.reader(_lines(text), delimiter=delimiter, skipinitialspace=skips_spaces)


def _lines(text: str) -> io.StringIO:
    return io.StringIO(text, newline="")
