"""Workbooks in each format, as other programs write them, and damaged or built to exhaust memory."""

import io
import random
import re
import struct
import subprocess
import sys
import zipfile
from pathlib import Path

import olefile
import openpyxl
import pytest
from reading import read_all, read_one

from assay import AssayError

SAVED = Path(__file__).with_name("workbooks")
ORDERS = {
    "region": ["North", "North", "North", "South"],
    "zip": ["00501", "00501", "10001", "2134.5"],
    "ssn": ["012-34-5678", "123-45-6789", "123-45-6789", "000-00-0007"],
    "budget": ["500", "", "", "40"],
    "ratio": ["#DIV/0!", "0.7", "#N/A", "0.333333333333333"],
    "price": ["0.3", "2.345", "2.345", "1000"],
    "founded": ["1850-01-01", "1850-01-01 07:00:00", "2024-02-29", "1800-05-06"],
}
SHEET = "xl/worksheets/sheet1.xml"


def parts_of(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def packed(path, parts):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in parts.items():
            archive.writestr(name, data)
    return path


def edited(folder, name, part, pattern, replacement):
    parts = parts_of(SAVED / name)
    parts[part], count = re.subn(pattern, replacement, parts[part], flags=re.DOTALL)
    assert count
    return packed(folder / name, parts)


def record(kind, data=b""):
    def short(number):
        return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + short(number >> 7)

    return short(kind) + short(len(data)) + data


def xlsb_parts(rows, merged=()):
    """As [MS-XLSB] lays it out. A cell is a text, an error's code as bytes, or a number and its style."""

    def wide(text):
        return struct.pack("<I", len(text)) + text.encode("utf-16-le")

    def cell(column, value):
        if isinstance(value, tuple):
            return record(5, struct.pack("<IId", column, value[1], value[0]))
        start = struct.pack("<II", column, 0)
        return record(6, start + wide(value)) if isinstance(value, str) else record(3, start + value)

    def style(number_format):
        return record(47, struct.pack("<HH12x", 0, number_format))

    sheet = record(129) + record(148, bytes(16)) + record(145)
    for row, cells in rows.items():
        sheet += record(0, struct.pack("<I4xH7x", row, 300)) + b"".join(cell(*each) for each in cells.items())
    sheet += record(146) + record(177, struct.pack("<I", len(merged)))
    sheet += b"".join(record(176, struct.pack("<4I", *corners)) for corners in merged) + record(178) + record(130)
    styles = record(278) + record(615, b"\1\0\0\0") + record(44, struct.pack("<H", 164) + wide("00000")) + record(616)
    styles += record(626, b"\1\0\0\0") + style(0) + record(627)
    styles += record(617, b"\2\0\0\0") + style(0) + style(164) + record(618) + record(279)
    listed = record(156, struct.pack("<II", 0, 1) + wide("rId1") + wide("s"))
    relations = '<Relationships xmlns="http://schemas.openxmlformats.org/package/2006/relationships">{}</Relationships>'
    relation = '<Relationship Id="rId1" Type="http://schemas.openxmlformats.org/officeDocument/2006/relationships/{}/>'
    return {
        "_rels/.rels": relations.format(relation.format('officeDocument" Target="xl/workbook.bin"')),
        "xl/workbook.bin": record(131) + record(143) + listed + record(144) + record(157, bytes(26)) + record(132),
        "xl/_rels/workbook.bin.rels": relations.format(relation.format('worksheet" Target="worksheets/sheet1.bin"')),
        "xl/styles.bin": styles,
        "xl/worksheets/sheet1.bin": sheet,
    }


XLSB_ROWS = {
    0: {0: "region", 1: "zip", 2: "n"},
    1: {0: "North" * 20, 1: (501, 1), 2: (7, 0)},
    2: {1: (10001, 1), 2: b"\7"},
}


@pytest.mark.parametrize("name", ["orders.xlsx", "orders.xls", "orders.ods"])
def test_each_format_keeps_codes_merges_errors_and_digits(name):
    assert read_one(SAVED / name).columns == ORDERS


def test_xlsb_keeps_codes_merges_and_errors(tmp_path):
    got = read_one(packed(tmp_path / "t.xlsb", xlsb_parts(XLSB_ROWS, [(1, 2, 0, 0)])))
    assert got.columns == {"region": ["North" * 20] * 2, "zip": ["00501", "10001"], "n": ["7", "#DIV/0!"]}


@pytest.mark.parametrize(
    ("pattern", "replacement"),
    [
        (rb'<(c|row) r="\w+"', rb"<\1"),
        (rb'<c (r="\w+") ([^>/]*)', rb"<c\n\2 \1"),
        (rb'="([^"]*)"', rb"='\1'"),
        (rb"(<c |<v>|<row )", rb"\n  \1"),
        (rb"<(/?)(?=\w)|(xmlns)(?==)", lambda tag: b"xmlns:x" if tag[2] else b"<%bx:" % tag[1]),
    ],
    ids=["no references", "other order", "single quotes", "indented", "prefixed"],
)
def test_a_sheet_may_be_spelt_in_other_ways(tmp_path, pattern, replacement):
    assert read_one(edited(tmp_path, "orders.xlsx", SHEET, pattern, replacement)).columns == ORDERS


@pytest.mark.parametrize(("old", "new"), [("xl/", "book/"), ("workbook.xml", "workbook2.xml")])
def test_parts_may_have_other_names(tmp_path, old, new):
    parts = parts_of(SAVED / "orders.xlsx").items()
    renamed = {name.replace(old, new): data.replace(old.encode(), new.encode()) for name, data in parts}
    assert read_one(packed(tmp_path / "t.xlsx", renamed)).columns == ORDERS


def test_zip_headers_may_differ_in_their_clock(tmp_path):
    data = bytearray((SAVED / "orders.xlsx").read_bytes())
    with zipfile.ZipFile(SAVED / "orders.xlsx") as archive:
        data[archive.getinfo(SHEET).header_offset + 10] ^= 1
    (path := tmp_path / "t.xlsx").write_bytes(data)
    assert read_one(path).columns == ORDERS


def test_an_archive_whose_directory_points_before_its_start_is_damaged(tmp_path):
    data = (SAVED / "orders.xlsx").read_bytes()
    (path := tmp_path / "t.xlsx").write_bytes(data[:-6] + struct.pack("<IH", 1 << 30, 0))
    with pytest.raises(AssayError, match="damaged"):
        read_all(path)


def test_a_password_is_named_in_each_format(tmp_path):
    xls = (SAVED / "orders.xls").read_bytes()
    with olefile.OleFileIO(file := io.BytesIO(xls), write_mode=True) as container:
        records = container.openstream("Workbook").read()
        container.write_stream("Workbook", records[:20] + b"\x2f\0" + records[22:])  # FilePass follows BOF
        (tmp_path / "t.xls").write_bytes(file.getvalue())
    name = "EncryptedPackage\0".encode("utf-16-le")
    at = xls.index("Workbook\0".encode("utf-16-le"))
    (tmp_path / "t.xlsx").write_bytes(xls[:at] + struct.pack("<64sH", name, len(name)) + xls[at + 66 :])
    edited(tmp_path, "orders.ods", "META-INF/manifest.xml", b"(?=</manifest:manifest)", b"<manifest:encryption-data/>")
    for name in ("t.xls", "t.xlsx", "orders.ods"):
        with pytest.raises(AssayError, match="protected by a password"):
            read_all(tmp_path / name)


@pytest.mark.parametrize(("far", "name"), [("CV990000", "column_100"), ("XFD1048576", "column_8")])
def test_a_stray_cell_far_from_the_table_takes_no_room(tmp_path, far, name):
    workbook = openpyxl.load_workbook(SAVED / "orders.xlsx", data_only=True)
    workbook.active[far] = 9
    workbook.save(path := tmp_path / "t.xlsx")
    got = read_one(path, header_row=2, exact_layout=True)
    assert {name: got.table[name].to_pylist()[:4] for name in ORDERS} == ORDERS
    assert got.table[name].to_pylist() == ["", "", "", "", "9"]
    assert got.log.skipped.count == workbook.active[far].row - 6


ODS_NUMBER = b'<table:table-cell office:value-type="float" office:value="1" table:number-columns-repeated="%d"/>'
ODS_ROWS = b'<table:table-row table:number-rows-repeated="%d">%b</table:table-row>'
ODS_TEXT = b'<table:table-cell office:value-type="string"><text:p>%b</text:p></table:table-cell>'


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (ODS_ROWS % (90_000, ODS_NUMBER % 1000), "unpacks to more"),
        (ODS_ROWS % (10**12, ODS_NUMBER % 10**12), "unpacks to more"),
        (ODS_ROWS % (900_000, ODS_TEXT % (b"x" * 30_000)), "unpacks to more"),
        (ODS_ROWS % (1, ODS_TEXT % b'x<text:s text:c="2000000000"/>'), "unpacks to more"),
        (ODS_ROWS % (990_000, b"<table:table-cell/>") + ODS_ROWS % (1, ODS_NUMBER % 90), "Clear any stray cells"),
    ],
    ids=["numbers", "beyond integers", "text", "spaces", "stray"],
)
def test_repeats_in_ods_are_counted_before_they_are_made(tmp_path, rows, message):
    with pytest.raises(AssayError, match=message):
        read_all(edited(tmp_path, "orders.ods", "content.xml", b"(?=</table:table>)", rows))


def test_a_shared_string_counts_once_for_each_cell(tmp_path):
    parts = parts_of(SAVED / "orders.xlsx")
    parts["xl/sharedStrings.xml"] = parts["xl/sharedStrings.xml"].replace(b"Orders", b"x" * 30_000)
    rows = b"<row>%b</row>" % (b'<c t="s"><v>0</v></c>' * 100) * 1000
    parts[SHEET] = parts[SHEET].replace(b"</sheetData>", rows + b"</sheetData>")
    with pytest.raises(AssayError, match="unpacks to more"):
        read_all(packed(tmp_path / "t.xlsx", parts))


def test_cells_that_are_scattered_everywhere_are_refused(tmp_path):
    rows = b"".join(b'<row r="%d"><c r="%c%c%c%d"><v>1</v></c></row>' % scattered for scattered in diagonal())
    with pytest.raises(AssayError, match="fewer than one in 100"):
        read_all(edited(tmp_path, "orders.xlsx", SHEET, b"(?=</sheetData>)", rows))
    with pytest.raises(AssayError, match="990,001 rows and 100 columns"):
        read_all(packed(tmp_path / "t.xlsb", xlsb_parts({**XLSB_ROWS, 990_000: {99: "far"}})))


def diagonal():
    for at in range(5000):
        yield at + 10, 65 + at // 676, 65 + at // 26 % 26, 65 + at % 26, at + 10


@pytest.mark.parametrize("name", ["orders.xlsx", "orders.xls", "orders.ods", "orders.xlsb"])
def test_a_damaged_workbook_gives_rows_or_a_refusal(tmp_path, name):
    chance, outcomes = random.Random(name), set()

    def damaged(data):
        data = bytearray(data.encode() if isinstance(data, str) else data)
        for _ in range(chance.randint(1, 4)):
            data[chance.randrange(len(data))] = chance.choice([chance.randrange(256), chance.choice(data)])
        return bytes(data)

    for _ in range(60):
        if name.endswith(".xls"):
            (tmp_path / name).write_bytes(damaged((SAVED / name).read_bytes()))
        else:
            parts = xlsb_parts(XLSB_ROWS) if name.endswith(".xlsb") else parts_of(SAVED / name)
            part = chance.choice([part for part in parts if re.search("sheet|content|book|Strings|xl/styles", part)])
            packed(tmp_path / name, parts | {part: damaged(parts[part])})
        try:
            outcomes.add(bool(read_all(tmp_path / name)))
        except AssayError:
            outcomes.add(False)
    assert outcomes == {True, False}


@pytest.mark.skipif(sys.platform != "linux", reason="it needs /dev/full")
def test_a_full_disk_is_an_error_of_the_system_with_nothing_printed():
    program = """
import pathlib, pyarrow
from assay.engine import open_engine
from assay.sources.model import CsvStyle, Output, Stream
from assay.sources.stored import Stored
from assay.sources.workbook.writer import write
rows = pyarrow.record_batch({"a": ["x"]})
with open_engine() as engine:
    try:
        stream = Stream(rows.schema, iter([rows]))
        write(Output(pathlib.Path("/dev/full"), stream, [Stored()], ["a"], CsvStyle()), engine)
    except OSError as error:
        print(error.strerror)
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True)
    assert (done.stdout, done.stderr) == ("No space left on device\n", "")


def test_an_ods_column_keeps_several_currencies(tmp_path):
    cell = '<table:table-cell office:value-type="{}" office:value="{}"><text:p>{}</text:p></table:table-cell>'
    cells = ['<table:table-cell office:value-type="string"><text:p>paid</text:p></table:table-cell>']
    cells += [cell.format("currency", 5, "5,00 €"), cell.format("float", 7.5, "$7.50")]
    rows = "".join(f"<table:table-row>{each}</table:table-row>" for each in cells)
    path = edited(tmp_path, "orders.ods", "content.xml", rb"<table:table-row.*</table:table-row>", rows.encode())
    assert read_one(path).columns == {"paid": ["5 €", "7.5 $"]}
