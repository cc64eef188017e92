"""From a file to rows of machines."""

import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from drydock.design.paths import quoted
from drydock.intake import values
from drydock.intake.rows import MAX_ROWS, BadValueError, Remarks, Row
from drydock.intake.sheets.columns import Chosen
from drydock.intake.sheets.tables import MAX_FILE_BYTES, Number, Spoilt, Table, read_csv
from drydock.objects.errors import DrydockError

_PARSERS: Mapping[str, Callable[[str], object]] = {
    "hostname": values.host_name,
    "serial": values.serial,
    "bmc_mac": values.mac,
    "bmc_address": values.endpoint,
    "bmc_port": values.port,
    "user": values.text,
    "password": values.password,
    "boot_mac": values.mac,
    "rack": values.name,
    "position": values.position,
    "profile": values.name,
    "tags": values.tags,
    "labels": values.labels,
    "address": values.addresses,
    "switch": values.text,
    "switch_port": values.text,
    "netmask": values.prefix_length,
    "gateway": values.address,
    "nameservers": values.addresses,
    "disk": values.text,
}
_ZIP, _OLE = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_BLANK = frozenset({"-", "--", "\u2013", "\u2014", "n/a", "tbd", "?"})
_BLANK_UNLESS_A_NAME = frozenset({"na", "none", "null"})
_NAMES = ("hostname", "user", "rack", "profile", "tags")
_FORMULA_ERRORS = frozenset({"#N/A", "#NAME?", "#REF!", "#VALUE!", "#DIV/0!", "#NUM!", "#NULL!", "#SPILL!", "#ERROR!"})
# Text that is copied from a web page or a PDF brings these along.
_SPACE = " \t\r\n\u00a0\u202f\u200b\u200e\u200f\ufeff"
_COMMENT = re.compile(r"#(?!\d+$)|```")
_TOTAL = re.compile(r"(sub|grand )?totals?\b(?![-.\d])", re.IGNORECASE)
_CANNOT_BE_A_PASSWORD = re.compile(r"[\d.,]+E[+-]\d+|[\da-f]+([-:.][\da-f]+){2,}", re.IGNORECASE)
_IDENTIFYING = ("serial", "bmc_mac", "bmc_address", "boot_mac", "address")
_OF_ONE_MACHINE = frozenset({*_IDENTIFYING, "hostname", "bmc_port", "password"})


def read_sheet(
    path: Path, chosen: Chosen, remarks: Remarks, *, encoding: str | None = None, worksheet: str | None = None
) -> list[Row]:
    """Return a row for each machine. A bad row is among them, with the cells that could be read."""
    try:
        return _Reader(_table(path, chosen, encoding, worksheet), chosen, remarks).rows()
    except DrydockError as error:
        raise DrydockError(f"{path}: {error}") from None


def _table(path: Path, chosen: Chosen, encoding: str | None, worksheet: str | None) -> Table:
    try:
        with path.open("rb") as stream:
            content = stream.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise DrydockError(f"cannot read it: {error.strerror}") from error
    if len(content) > MAX_FILE_BYTES:
        raise DrydockError(f"it is larger than the limit of {MAX_FILE_BYTES // 2**20} MiB")
    if content.startswith(_OLE):
        raise DrydockError("it is an old .xls workbook, or one with a password: save it as xlsx or CSV, with none")
    if not content.startswith(_ZIP):
        return read_csv(content, chosen, encoding)
    # Importing openpyxl takes longer than reading most CSV files.
    from drydock.intake.sheets.workbooks import read_workbook

    return read_workbook(content, chosen, worksheet)


class _Reader:
    """Reads the rows below a table's header."""

    def __init__(self, table: Table, chosen: Chosen, remarks: Remarks) -> None:
        self._table = table
        self._header = table.header
        self._columns = table.header.columns(chosen)
        self._remarks = remarks
        self._heading = self._words(table.header.cells)

    def rows(self) -> list[Row]:
        if unread := self._header.unread(self._columns):
            self._remarks.note(None, f"these columns are not read: {unread}. To read one, use --column FIELD=HEADER")
        rows = []
        for index in range(self._header.index + 1, len(self._table.rows)):
            if any(cells := self._table.rows[index]) and (row := self._row(index + 1, cells)):
                rows.append(row)
            if len(rows) > MAX_ROWS:
                raise DrydockError(f"it has more than the limit of {MAX_ROWS:,} rows")
        if not rows:
            raise DrydockError(f"it has no machine below its header, in row {self._header.index + 1}")
        self._note_gaps(rows)
        return rows

    def _row(self, number: int, cells: Sequence[str]) -> Row | None:
        row = Row(number, f"row {number}")
        given = {field: cells[at] for field, at in self._columns.items() if at < len(cells) and cells[at].strip(_SPACE)}
        if not self._is_a_machine(row, cells, given):
            return None
        if fault := self._misshapen(cells, given):
            self._remarks.fault(row, fault)
            return row
        row.tags = () if "tags" in self._columns else None
        for field, cell in given.items():
            try:
                text = self._password(row, cell, cells) if field == "password" else _plain(field, cell)
                if field in ("bmc_address", "address") and text.lower() == "dhcp":
                    self._remarks.note(row, "'DHCP' counts as an empty cell, so the Network's ranges decide")
                elif text:
                    _assign(row, field, _PARSERS[field](text))
            except BadValueError as error:
                title = self._header.title(self._columns[field])
                self._remarks.fault(row, f"{title}: {self._shown(field, cell)} {error}")
        return row

    def _misshapen(self, cells: Sequence[str], given: Mapping[str, str]) -> str | None:
        """Cells that have shifted could put a password, or a part of one, into the design."""
        if self._table.is_delimited and any(map(str.strip, cells[len(self._header.cells) :])):
            return "it has more cells than the header: put quotes around a cell that holds a delimiter"
        if given.keys() == {"hostname"} and not self._columns.keys().isdisjoint(_IDENTIFYING):
            return "it has a host name and nothing else: fill it in or, if it is a note, delete it"
        if given.keys() == {"serial"} and len(self._columns) > 1 and " " in given["serial"].strip(_SPACE):
            return "it has some words in the column of serials, and nothing else: if it is a note, delete it"
        if self._table.is_delimited and len(cells) <= self._columns.get("password", -1):
            return "it ends before the column of passwords: give it as many cells as the header has"
        return None

    def _is_a_machine(self, row: Row, cells: Sequence[str], given: Mapping[str, str]) -> bool:
        if not (first := next(filter(None, map(str.strip, cells)), "")):
            return False
        if first.casefold() == self._heading[0] and self._words(cells) == self._heading:
            return False  # The header again, as where two lists were joined.
        is_comment = _COMMENT.match(first) and first not in (*_FORMULA_ERRORS, given.get("password", "").strip())
        if not given or is_comment or (_TOTAL.match(first) and len(given) <= 2):
            self._remarks.note(row, "skipped as a comment or a total")
            return False
        # A name pattern would make a node of a rack's empty unit, or of its rails.
        own = _OF_ONE_MACHINE & self._columns.keys()
        if own and all(given.get(field, "-").strip(_SPACE).lower() in _BLANK for field in own):
            self._remarks.note(row, "skipped as no machine, since it has no name, serial, MAC, address or password")
            return False
        return True

    @staticmethod
    def _words(cells: Sequence[str]) -> list[str]:
        return [word for cell in cells if (word := cell.strip(_SPACE).casefold())]

    def _password(self, row: Row, cell: str, cells: Sequence[str]) -> str:
        text = _unwrapped("password", cell)
        if text.lower() in _BLANK:
            self._remarks.note(row, "the password looks like a mark for an empty cell, and is kept")
        if text != text.strip(" "):
            # Spaces around other cells too are padding. Around the password alone, they may belong to it.
            if any(other != other.strip(" ") for other in cells if other is not cell):
                return text.strip(" ")
            self._remarks.note(row, "the password begins or ends with a space, which is kept")
        return text

    def _shown(self, field: str, cell: str) -> str:
        """In a sheet with passwords, one may have slipped into another column."""
        is_harmless = "password" not in self._columns or _CANNOT_BE_A_PASSWORD.fullmatch(cell)
        return quoted(cell) if is_harmless and field != "password" and not isinstance(cell, Spoilt) else "the value"

    def _note_gaps(self, rows: Sequence[Row]) -> None:
        sound = [row for row in rows if row not in self._remarks.bad_rows]
        for field in ("serial", "bmc_mac", "password", "rack", "position"):
            lacking = [row for row in sound if getattr(row, field) is None] if field in self._columns else []
            for row in lacking if len(lacking) < len(sound) else ():
                self._remarks.note(row, f"{self._header.title(self._columns[field])} is empty")
        # In a CSV file nothing else shows that a spreadsheet has dropped a serial's leading zeros.
        padded = max((len(row.serial) for row in sound if row.serial and row.serial[0] == "0"), default=0)
        lengths = [len(row.serial) for row in sound if row.serial]
        usual = max(padded, sorted(lengths)[len(lengths) // 2] if lengths else 0)
        for row in sound:
            if row.serial and row.serial.isdigit() and row.serial[0] != "0" and len(row.serial) < usual:
                self._remarks.note(row, "the serial is a number, and shorter than others. Did it lose leading zeros?")


def _plain(field: str, cell: str) -> str:
    # A leading apostrophe is how one types text that a spreadsheet is to leave alone.
    text = _unwrapped(field, cell).strip(_SPACE).removeprefix("'")
    is_blank = text.lower() in _BLANK or (text.lower() in _BLANK_UNLESS_A_NAME and field not in _NAMES)
    return "" if is_blank else text


def _unwrapped(field: str, cell: str) -> str:
    """Return what was typed into the cell, or raise if that is lost."""
    if isinstance(cell, Spoilt):
        raise BadValueError(cell)
    # The MAC 0025900000E4 becomes 259000000000, which has 12 digits too.
    if isinstance(cell, Number) and (field in ("serial", "password") or (field.endswith("_mac") and cell[-1] == "0")):
        raise BadValueError(f"is stored as a number, which loses leading zeros and an E: {values.RETYPE}")
    if cell in _FORMULA_ERRORS:
        raise BadValueError(f"is the error of a formula, as when text starts with '=', '+' or '-': {values.RETYPE}")
    if "\ufffd" in cell:
        raise BadValueError("is in another encoding: save the sheet as CSV UTF-8, or give --encoding, such as cp1252")
    # Programs that export for Excel protect leading zeros in this way.
    return cell[2:-1] if cell.startswith('="') and cell.endswith('"') else cell


def _assign(row: Row, field: str, value: object) -> None:
    if field == "bmc_address":
        assert isinstance(value, tuple)
        row.bmc_address, row.bmc_port = value[0], row.bmc_port or value[1]
    else:
        setattr(row, "addresses" if field == "address" else field, value)
