"""From an xlsx workbook to a table of cells."""

import io
import re
import warnings
import zipfile
from collections.abc import Iterator
from typing import Any

import openpyxl
from openpyxl.utils.cell import range_boundaries

from drydock.design.paths import quoted
from drydock.design.suggestions import did_you_mean
from drydock.intake.sheets.columns import Chosen, find_header, no_header
from drydock.intake.sheets.tables import MAX_CELLS, Number, Spoilt, Table, too_many_cells
from drydock.intake.values import RETYPE
from drydock.objects.errors import DrydockError

MAX_UNPACKED_BYTES = 64 * 2**20
_MERGED = re.compile(rb'<(?:\w+:)?mergeCell ref="([A-Z]{1,3}[0-9]{1,7}:[A-Z]{1,3}[0-9]{1,7})"')
_FORMULA = re.compile(rb"<(?:\w+:)?f[ />]")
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
            return _table(content, archive, chosen, worksheet)
    except DrydockError:
        raise
    except Exception as error:  # noqa: BLE001 - openpyxl passes on whatever its parsers raise for a damaged file.
        # The error's own text may quote a cell.
        kind = type(error).__name__
        raise DrydockError(f"it is damaged, or is no xlsx workbook ({kind}): save it again as xlsx or CSV") from None


def _table(content: bytes, archive: zipfile.ZipFile, chosen: Chosen, wanted: str | None) -> Table:
    sheets = {sheet.title: sheet for sheet in _open(content, results=True).worksheets}
    if wanted is not None and wanted not in sheets:
        raise DrydockError(f"it has no worksheet {quoted(wanted)}{did_you_mean(wanted, sheets)}")
    titles = [wanted] if wanted else [title for title, sheet in sheets.items() if sheet.sheet_state == "visible"]
    headers = {title: header for title in titles if (header := find_header(_rows(sheets[title]), chosen))}
    # A cover sheet may well have a cell that says "Name".
    headers = {title: header for title, header in headers.items() if header.known > 1} or headers
    if not headers:
        raise no_header()
    if len(headers) > 1:
        raise DrydockError(f"the worksheets {', '.join(map(quoted, headers))} list machines: choose with --worksheet")
    ((title, header),) = headers.items()
    rows = list(_rows(sheets[title]))
    # In its streaming mode openpyxl tells of no merged cells, and of either formulas or their results.
    markup = archive.read(sheets[title]._worksheet_path)
    if _FORMULA.search(markup):
        _mark_missing_results(rows, sheets[title], _open(content, results=False)[title])
    _fill_merged(rows, markup, header.index)
    return Table(rows, header)


def _open(content: bytes, *, results: bool) -> Any:
    return openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=results, keep_links=False)


def _cells(sheet: Any, *, values_only: bool = False) -> Iterator[Any]:
    sheet.reset_dimensions()  # Many programs declare a wrong size, at which openpyxl would stop.
    left = MAX_CELLS
    for cells in sheet.iter_rows(values_only=values_only):
        if (left := left - len(cells) - 1) < 0:
            raise too_many_cells()
        yield cells


def _rows(sheet: Any) -> Iterator[list[str]]:
    return (list(map(_text, values)) for values in _cells(sheet, values_only=True))


def _text(value: object) -> str:
    if value is None or isinstance(value, str):
        return value or ""
    if isinstance(value, int | float):
        return Number(int(value) if isinstance(value, float) and value.is_integer() else value)
    return _DATE


def _mark_missing_results(rows: list[list[str]], results: Any, formulas: Any) -> None:
    for row, saved, written in zip(rows, _cells(results), _cells(formulas), strict=True):
        for column, (result, formula) in enumerate(zip(saved, written, strict=True)):
            # A formula that gave empty text has the type "str".
            if formula.data_type == "f" and result.value is None and result.data_type != "str":
                row[column] = _NO_RESULT


def _fill_merged(rows: list[list[str]], markup: bytes, header_index: int) -> None:
    """Give a cell that is merged down over several machines, as a rack's name often is, to each of them."""
    left = MAX_CELLS
    for reference in _MERGED.findall(markup):
        column, top, _, bottom = range_boundaries(reference.decode())
        if not header_index + 1 < top <= len(rows) or column > len(rows[top - 1]):
            continue
        for row in rows[top:bottom]:
            if (left := left - column) < 0:
                raise too_many_cells()
            if any(row):
                row += [""] * (column - len(row))
                row[column - 1] = rows[top - 1][column - 1]
