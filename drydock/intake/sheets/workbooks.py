"""From an xlsx workbook to a table of cells."""

import io
import warnings
import zipfile
from collections.abc import Iterator
from typing import Any
from xml.etree.ElementTree import Element, iterparse

from openpyxl.reader.excel import ExcelReader
from openpyxl.utils.cell import range_boundaries
from openpyxl.utils.escape import unescape
from openpyxl.worksheet._reader import FORMULA_TAG, INLINE_STRING, ROW_TAG, WorkSheetParser
from openpyxl.xml.constants import SHARED_STRINGS, SHEET_MAIN_NS

from drydock.design.paths import quoted
from drydock.design.suggestions import did_you_mean
from drydock.intake.sheets.columns import Chosen, find_header, no_header
from drydock.intake.sheets.tables import MAX_CELLS, Number, Spoilt, Table, too_many_cells
from drydock.intake.values import RETYPE
from drydock.objects.errors import DrydockError

MAX_UNPACKED_BYTES = 64 * 2**20
_STRING, _RUN, _TEXT, _MERGED = (f"{{{SHEET_MAIN_NS}}}{name}" for name in ("si", "r", "t", "mergeCell"))
_DATE = Spoilt(f"has been turned into a date or a time by the spreadsheet: {RETYPE}")
_NO_RESULT = Spoilt("is a formula whose result was not saved: open the workbook in a spreadsheet, and save it")


def read_workbook(content: bytes, chosen: Chosen, worksheet: str | None) -> Table:
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive, warnings.catch_warnings():
            # openpyxl warns of styles and extensions that it would lose if the workbook were saved.
            warnings.simplefilter("ignore")
            # zipfile unpacks no more of a member than its declared size, so the declared sizes can be trusted.
            if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
                raise DrydockError(f"the workbook unpacks to more than the limit of {MAX_UNPACKED_BYTES // 2**20} MiB")
            return _table(content, chosen, worksheet)
    except DrydockError:
        raise
    except Exception as error:  # noqa: BLE001 - openpyxl passes on whatever its parsers raise for a damaged file.
        # The error's own text may quote a cell.
        kind = type(error).__name__
        raise DrydockError(f"it is damaged, or is no xlsx workbook ({kind}): save it again as xlsx or CSV") from None


def _table(content: bytes, chosen: Chosen, wanted: str | None) -> Table:
    workbook = _Workbook(io.BytesIO(content), read_only=True, data_only=True, keep_links=False)
    workbook.read()
    sheets = {sheet.title: sheet for sheet in workbook.wb.worksheets}
    if wanted is not None and wanted not in sheets:
        raise DrydockError(f"it has no worksheet {quoted(wanted)}{did_you_mean(wanted, sheets)}")
    titles = [wanted] if wanted else [title for title, sheet in sheets.items() if sheet.sheet_state == "visible"]
    headers = {title: header for title in titles if (header := find_header(_Sheet(sheets[title]).rows(), chosen))}
    # A cover sheet may well have a cell that says "Name".
    headers = {title: header for title, header in headers.items() if header.known > 1} or headers
    if not headers:
        raise no_header()
    if len(headers) > 1:
        raise DrydockError(f"the worksheets {', '.join(map(quoted, headers))} list machines: choose with --worksheet")
    ((title, header),) = headers.items()
    sheet = _Sheet(sheets[title])
    rows = list(sheet.rows())
    _fill_merged(rows, sheet.merged, header.index)
    return Table(rows, header)


class _Workbook(ExcelReader):  # type: ignore[misc]
    """openpyxl's reader, with a quicker way to the strings that the worksheets share."""

    def read_strings(self) -> None:
        if (part := self.package.find(SHARED_STRINGS)) is not None:
            self.shared_strings = list(map(_string, _elements(self.archive.read(part.PartName[1:]), _STRING)))


class _Sheet(WorkSheetParser):  # type: ignore[misc]
    """One pass over a worksheet. openpyxl's public streaming tells of no merged cells, nor of a missing result."""

    def __init__(self, sheet: Any) -> None:
        dates = sheet.parent._date_formats
        with sheet._get_source() as source:
            super().__init__(source.read(), sheet._shared_strings, data_only=True, date_formats=dates)
        self.merged: list[str] = []
        """Ranges such as F2:F9. They follow the rows in the file."""

    def rows(self) -> Iterator[list[str]]:
        left, last = MAX_CELLS, 0
        for element in _elements(self.source, ROW_TAG, _MERGED):
            if element.tag == _MERGED:
                self.merged.append(element.attrib["ref"])
                continue
            number, cells = self.parse_row(element)
            skipped = max(number - last - 1, 0)
            filled = [cell for cell in cells if cell["value"] is not None]
            width = max((cell["column"] for cell in filled), default=0)
            if (left := left - skipped - max(width, len(cells)) - 1) < 0:
                raise too_many_cells()
            yield from ([] for _ in range(skipped))
            row, last = [""] * width, last + skipped + 1
            for cell in filled:
                row[cell["column"] - 1] = _text(cell["value"])
            yield row

    def parse_cell(self, element: Element) -> dict[str, Any]:
        if (inline := element.find(INLINE_STRING)) is not None:
            element.remove(inline)
        cell: dict[str, Any] = super().parse_cell(element)
        if inline is not None:
            cell["value"] = _string(inline)
        # A formula that gave empty text has the type "str".
        elif cell["value"] is None and element.get("t") != "str" and element.find(FORMULA_TAG) is not None:
            cell["value"] = _NO_RESULT
        return cell


def _elements(markup: bytes, *tags: str) -> Iterator[Element]:
    """defusedxml, which guards the small parts, parses in Python. With no document type there are no entities."""
    if b"<!DOCTYPE" in markup.replace(b"\0", b""):  # Without its zeros, UTF-16 reads as ASCII.
        raise DrydockError("it declares a document type, which no spreadsheet writes: save it again as xlsx or CSV")
    for _, element in iterparse(io.BytesIO(markup)):
        if element.tag in tags:
            yield element
            element.clear()


def _string(element: Element) -> str:
    """openpyxl would build an object for each string, which takes most of its time. A run has a font of its own."""
    text = "".join([part.findtext(_TEXT, "") for part in (element, *element.findall(_RUN))])
    # Excel writes a carriage return, as pasted text often ends in, as _x000D_.
    return unescape(text) if "_x" in text else text


def _text(value: object) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, int | float):
        return Number(int(value) if isinstance(value, float) and value.is_integer() else value)
    return _DATE


def _fill_merged(rows: list[list[str]], merged: list[str], header_index: int) -> None:
    """Give a cell that is merged down over several machines, as a rack's name often is, to each of them."""
    left = MAX_CELLS
    for column, top, _, bottom in map(range_boundaries, merged):
        if not header_index + 1 < top <= len(rows) or column > len(rows[top - 1]):
            continue
        for row in rows[top:bottom]:
            if (left := left - column) < 0:
                raise too_many_cells()
            if any(row):
                row += [""] * (column - len(row))
                row[column - 1] = rows[top - 1][column - 1]
