"""A sheet as people save it gives the same rows as a clean one, or a message that names the cause."""

import dataclasses
import datetime
import io
import zipfile

import openpyxl
import pytest

from drydock.intake import values
from drydock.intake.rows import BadValueError, Remarks
from drydock.intake.sheets import reader, workbooks
from drydock.intake.sheets.columns import field_named
from drydock.objects.errors import DrydockError
from tests.support.intake import HEADER, ROWS, as_csv

SHEET = [HEADER, *ROWS]
CLEAN = as_csv(SHEET).encode()


def workbook(rows, change=lambda book: None):
    book, content = openpyxl.Workbook(), io.BytesIO()
    for row in rows:
        book.active.append(row)
    change(book)
    book.save(content)
    return content.getvalue()


@pytest.fixture
def read(tmp_path):
    def read(content, chosen=None, **options):
        (path := tmp_path / "sheet").write_bytes(content)
        read.remarks = Remarks()
        rows = reader.read_sheet(path, chosen or {}, read.remarks, **options)
        return [dataclasses.astuple(row)[2:] for row in rows] if not read.remarks.faults else read.remarks.faults

    return read


def rack_merged(book):
    book.active.merge_cells("F2:F3")
    book.create_sheet("Cover", 0).append(["Name", "Order 17"])


def as_excel_saves(rows, prologue=""):
    """With shared strings, each in two fonts and with a phonetic guide. A serial ends in a carriage return."""
    space = 'xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main"'
    texts = [cell + "_x000D_" * (at == 1) for row in rows for at, cell in enumerate(row)]
    strings = "".join(f"<si><r><t>{t[:1]}</t></r><r><t>{t[1:]}</t></r><rPh><t>x</t></rPh></si>" for t in texts)
    places = iter(range(len(texts)))
    cells = "".join("<row>" + "".join(f'<c t="s"><v>{next(places)}</v></c>' for _ in row) + "</row>" for row in rows)
    with zipfile.ZipFile(io.BytesIO(workbook([]))) as empty:
        parts = {name: empty.read(name) for name in empty.namelist()}
    listed = f'<Override PartName="/xl/sharedStrings.xml" ContentType="{workbooks.SHARED_STRINGS}"/></Types>'
    parts["[Content_Types].xml"] = parts["[Content_Types].xml"].replace(b"</Types>", listed.encode())
    parts["xl/sharedStrings.xml"] = f"{prologue}<sst {space}>{strings}</sst>"
    parts["xl/worksheets/sheet1.xml"] = f"<worksheet {space}><sheetData>{cells}</sheetData></worksheet>"
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        for name, part in parts.items():
            archive.writestr(name, part)
    return content.getvalue()


SAVED = {
    "semicolons": as_csv(SHEET, delimiter=";").encode(),
    "tabs in UTF-16": as_csv(SHEET, delimiter="\t").encode("utf-16"),
    "UTF-16 with no mark": as_csv(SHEET).encode("utf-16-be"),
    "a byte-order mark": as_csv(SHEET).encode("utf-8-sig"),
    "old Mac line ends": as_csv(SHEET, lineterminator="\r").encode(),
    "a title in cp1252": ("sep=;\nLieferung für Halle 2, Teil 1\nRack;r1\n\n" + as_csv(SHEET, delimiter=";")).encode(
        "cp1252"
    ),
    "empty rows and columns": as_csv([[], *(["", *row, ""] for row in SHEET), [""] * 10, [" "]]).encode(),
    "capitals": as_csv([[cell.upper() for cell in HEADER], *([row[0].upper(), *row[1:]] for row in ROWS)]).encode(),
    "a wrapped header": as_csv([[cell.replace(" ", "\n") for cell in HEADER], *ROWS], delimiter=";").encode(),
    "padding": as_csv([[f" {cell} " for cell in row] for row in SHEET]).encode(),
    "a second header and a total": as_csv([*SHEET[:2], HEADER, ["# spare"], *SHEET[2:], ["Total", "3"]]).encode(),
    "protected zeros": as_csv([HEADER, *([row[0], f'="{row[1]}"', *row[2:]] for row in ROWS)]).encode(),
    "a workbook": workbook([["Packing list"], [], HEADER, *([*row[:6], int(row[6]), row[7]] for row in ROWS)]),
    "shared strings": as_excel_saves(SHEET),
    "an empty unit and a switch": as_csv(
        [*SHEET, [*[""] * 5, "r1", "41", ""], ["", "n/a", "-", "", "", "r1"]]
    ).encode(),
    "the customer's account": as_csv([[*HEADER, "Account"], *([*row, "998877"] for row in ROWS)]).encode(),
    "BMCs on DHCP": as_csv([[*HEADER, "BMC IP"], *([*row, "DHCP"] for row in ROWS)]).encode(),
    "a cover and a merged rack": workbook(SHEET, rack_merged),
}


@pytest.mark.parametrize("how", SAVED)
def test_the_way_of_saving_makes_no_difference(read, how):
    clean = read(CLEAN)
    assert [row[:3] for row in clean] == [tuple(row[:3]) for row in ROWS]
    assert read(SAVED[how]) == clean


@pytest.mark.parametrize(
    "spelling", ["00005E00530A", "00-00-5e-00-53-0a", "0000.5e00.530a", "0:0:5e:0:53:a", "00 00 5E 00 53 0A"]
)
def test_a_mac_may_have_any_spelling(spelling):
    assert values.mac(spelling) == "00:00:5e:00:53:0a"


@pytest.mark.parametrize("given", ["00:00:5e:00:53", "00:00:5e:00:53:", "00:00:5e:00:53:0g", "000000000000"])
def test_what_is_no_mac_is_refused(given):
    with pytest.raises(BadValueError):
        values.mac(given)


@pytest.mark.parametrize(
    ("header", "cell", "as_workbook", "cause"),
    [
        ("Serial", "0.00E+00", False, "scientific notation"),
        ("Serial", "1,23457E+11", False, "scientific notation"),
        ("Serial", "0", False, "identifies no machine"),
        ("BMC MAC", "1122334455", False, "drops leading zeros"),
        ("BMC IP", "192168100101", False, "took it for a number"),
        ("Password", "#NAME?", False, "error of a formula"),
        ("Rack", "01-Feb", False, "into a date"),
        ("Serial", 12345, True, "stored as a number"),
        ("BMC MAC", float("0025900000E4"), True, "stored as a number"),
        ("Password", 7, True, "stored as a number"),
        ("U", datetime.date(2026, 1, 2), True, "into a date"),
        ("Serial", "=A2", True, "result was not saved"),
    ],
)
def test_a_spoilt_value_is_named_with_its_row_and_cause(read, header, cell, as_workbook, cause):
    rows = [["Delivery"], ["Name", header], ["n1", cell]]
    (fault,) = read(workbook(rows) if as_workbook else as_csv(rows).encode())
    assert fault.startswith(f"row 3: column B ('{header}')") and cause in fault


def test_a_password_in_an_unknown_encoding_is_not_guessed(read):
    content = "Name,Password\nn1,Paßwort\n".encode("cp1252")
    assert "--encoding" in read(content)[0]
    assert "Paßwort" in read(content, encoding="cp1252")[0]


def test_a_space_at_the_end_of_a_password_alone_is_kept_and_pointed_out(read):
    assert "hunter2 " in read(b"Name,Password\nn1,hunter2 \n")[0] and "space" in read.remarks.notes[0]


def test_a_title_of_two_lines_does_not_cost_a_password_its_space(read):
    assert " hunter2" in read(b'"Delivery\nhall 2, row 1"\nName,Password\nn1, hunter2\n')[0]


def test_a_footer_is_not_taken_for_a_serial(read):
    assert "row 3: it has some words" in read(b"Serial,BMC MAC\nA1,00005E005301\nPage 1 of 1,\n")[0]


def test_an_ambiguous_column_needs_a_choice(read):
    content = b"Serial,Service Tag,MAC Address,Geheim\nA1,B1,00005E005301,hunter2\n"
    with pytest.raises(DrydockError, match=r"row 1.*column C.*BMC's MAC or the host's.*column A.*column B.*the serial"):
        read(content)
    (row,) = read(content, {"serial": "service tag", field_named("BMC-MAC"): "MAC Address", "password": "Geheim"})
    assert row[1:3] == ("B1", "00:00:5e:00:53:01") and "hunter2" in row
    with pytest.raises(DrydockError, match="no column is headed 'Geheym'; did you mean 'Geheim'"):
        read(content, {"password": "Geheym"})


def test_of_two_lists_in_a_workbook_one_must_be_chosen(read):
    content = workbook(SHEET, lambda book: book.copy_worksheet(book.active))
    with pytest.raises(DrydockError, match="choose with --worksheet"):
        read(content)
    assert read(content, worksheet="Sheet Copy") == read(CLEAN)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "it is empty"),
        (as_csv(ROWS).encode(), "none of the first 50 rows is a header"),
        (as_csv([HEADER]).encode(), "no machine below its header"),
        (b'Name,Password\nn1,"hunter2\nn2,x\n', "row 2: a quotation mark"),
        (b"\xd0\xcf\x11\xe0", "old .xls workbook"),
        (as_excel_saves(SHEET, '<!DOCTYPE sst [<!ENTITY a "aaaa">]>'), "declares a document type"),
        (workbook(SHEET)[:-40], "it is damaged"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_cannot_be_read_says_why(read, content, cause):
    with pytest.raises(DrydockError, match=cause):
        read(content)


def test_the_limits(read, monkeypatch):
    with pytest.raises(DrydockError, match="limit of 16 MiB"):
        read(CLEAN.ljust(reader.MAX_FILE_BYTES + 1))
    swollen = io.BytesIO(workbook(SHEET))
    with zipfile.ZipFile(swollen, "a", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("xl/more.xml", bytes(workbooks.MAX_UNPACKED_BYTES))
    with pytest.raises(DrydockError, match="unpacks to more than the limit of 64 MiB"):
        read(swollen.getvalue())
    with pytest.raises(DrydockError, match="limit of 4,000,000 cells"):
        read(CLEAN + b"," * 4_000_000)
    monkeypatch.setattr(workbooks, "MAX_CELLS", 1000)
    for far in ("XFD9", "A2000"):
        with pytest.raises(DrydockError, match="cells: delete unused"):
            read(workbook(SHEET, lambda book, far=far: book.active.__setitem__(far, "x")))
    monkeypatch.setattr(reader, "MAX_ROWS", 2)
    with pytest.raises(DrydockError, match="limit of 2 rows"):
        read(CLEAN)


def test_a_row_that_lacks_a_cell_does_not_put_its_password_in_another_field(read):
    assert "row 2: it ends before the column of passwords" in read(b"Name,User,Password\nn1,hunter2\n")[0]


def test_only_comments_and_totals_are_skipped(read):
    rows = read(b"Rack,Name,Serial\n#3,n1,A1\n#r1,n2,A2\nTotal Systems,null,A3\nTotal,,3\n")
    assert [row[0] for row in rows] == ["n1", "null"] and "row 3, row 5: skipped" in read.remarks.notes[0]
