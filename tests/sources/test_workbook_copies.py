"""A workbook comes back marked or mended. openpyxl and calamine read the results, and XlsxWriter makes the sources."""

import datetime
import json
import re
import zipfile
from pathlib import Path
from xml.etree import ElementTree

import openpyxl
import pyarrow as pa
import pytest
import xlsxwriter
from python_calamine import CalamineWorkbook

import assay
from assay.sources.places import quoted_sheet
from assay.sources.workbook.copies import formulas, marked
from assay.sources.workbook.copies.package import RELATIONS, Package

pytestmark = pytest.mark.filterwarnings("ignore:Sparkline Group extension")

CITIES = ["Chicago", "Seattle", "Denver"]
SHEET = "xl/worksheets/sheet1.xml"
ROWS = 90
CHEAP = {"rules": [{"name": "cheap", "check": "price < 100"}]}


def orders(book, name="Orders"):
    """The header is in row 3 and starts in column B. Row 6 is blank, and C8 has a stray space."""
    sheet = book.add_worksheet(name)
    sheet.write("B1", "Orders, first quarter", book.add_format({"bold": True}))
    sheet.write_row("B3", ["id", "city", "price", "day"])
    day = book.add_format({"num_format": "dd.mm.yyyy"})
    for n, row in enumerate(row for row in range(3, ROWS + 4) if row != 5):
        sheet.write_row(row, 1, [n + 1, CITIES[n % 3], 10 + n * 7 % 31 + 0.5])
        sheet.write_datetime(row, 4, datetime.date(2024, 1, 1 + n % 28), day)
    sheet.write("C8", "Chicago ", book.add_format({"bg_color": "#00FF00", "italic": True}))
    return sheet


@pytest.fixture
def make(tmp_path):
    def made(change=lambda book, sheet: None, name="book.xlsx", **options):
        with xlsxwriter.Workbook(tmp_path / name, options) as book:
            change(book, orders(book))
        return tmp_path / name

    return made


def parts(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def rewrite(path, changes):
    old = parts(path)
    with zipfile.ZipFile(path, "w") as archive:
        for name, part in old.items():
            archive.writestr(name, changes[name](part) if name in changes else part)
    return path


def mark(path, **keywords):
    target = path.with_name(f"marked-{path.stem}.xlsx")
    assay.check(path, marked=target, **keywords)
    return target


def mend(path, **keywords):
    result = assay.fix(path, target := path.with_name(f"clean-{path.name}"), **keywords)
    return target, " ".join(note for table in result.tables for note in table.notes)


def listed(path, sheet="Findings"):
    rows = CalamineWorkbook.from_path(path).get_sheet_by_name(sheet).to_python()
    return rows[[row[0] for row in rows].index("Cell") + 1 :]


def notes(sheet):
    return {cell.coordinate: cell.comment.text for row in sheet for cell in row if cell.comment}


def differences(before, after):
    old, new = openpyxl.load_workbook(before), openpyxl.load_workbook(after)
    cells = ((sheet.title, cell) for sheet in old for row in sheet for cell in row)
    pairs = ((f"{name}!{cell.coordinate}", cell.value, new[name][cell.coordinate].value) for name, cell in cells)
    return {address: now for address, was, now in pairs if was != now}


def furnish(book, sheet):
    chart = book.add_chart({"type": "line"})
    chart.add_series({"values": "=Orders!$D$4:$D$20"})
    sheet.insert_chart("H3", chart)
    sheet.data_validation("C4:C20", {"validate": "list", "source": CITIES})
    sheet.add_sparkline("H1", {"range": "D4:D9"})
    sheet.add_table("B3:E94", {"columns": [{"header": name} for name in ("id", "city", "price", "day")]})
    book.define_name("Prices", "=Orders!$D$4:$D$94")
    staff = book.add_worksheet("Staff")
    staff.write_column("A1", ["hours", 30, 20])
    staff.write("B1", "double")
    staff.write_formula("B2", "=A2*2", None, 60)
    staff.write_formula("B3", "=A3*2", None, 40)
    staff.hide()


def test_marking_changes_no_value_and_copies_the_other_parts(make):
    source = make(furnish)
    before, after = parts(source), parts(result := mark(source))
    lists = {"[Content_Types].xml", "xl/workbook.xml", "xl/_rels/workbook.xml.rels", "xl/styles.xml"}
    assert {name for name in before if before[name] != after[name]} == {
        *lists,
        SHEET,
        "xl/worksheets/_rels/sheet1.xml.rels",
    }
    assert differences(source, result) == {}
    book = openpyxl.load_workbook(result)
    cell = book["Orders"]["C8"]
    assert (cell.fill.fgColor.rgb, cell.font.italic) == ("FFFFE49C", True)
    assert "Suggestion: Chicago" in notes(book["Orders"])["C8"]
    assert ["Orders!C8", "city", "Chicago␣", "Stray spaces", "Chicago"] in [row[:5] for row in listed(result)]
    assert "Orders!C8" in [row[0].hyperlink.location for row in book["Findings"] if row[0].hyperlink]
    order = [each.tag.partition("}")[2] for each in ElementTree.fromstring(after[SHEET])]
    assert order[-4:] == ["drawing", "legacyDrawing", "tableParts", "extLst"]


def test_a_fix_changes_only_the_mended_cells_of_all_sheets(make):
    source = make(lambda book, sheet: (furnish(book, sheet), orders(book, "Bo's")))
    result = assay.fix(source, clean := source.with_name("clean.xlsx"), changes=True)
    assert differences(source, clean) == {"Orders!C8": "Chicago", "Bo's!C8": "Chicago"}
    assert result.changes["address"].to_pylist() == ["Orders!C8", "'Bo''s'!C8"]
    before, after = parts(source), parts(clean)
    assert {name for name in after if before[name] != after[name]} == {SHEET, "xl/worksheets/sheet3.xml"}
    assert "Changed 2 cells" in str(result)
    with pytest.raises(assay.AssayError, match="Pick one with --table"):
        assay.fix(source, source.with_name("clean.csv"))


def test_every_report_names_the_cell(make):
    result = assay.check(make(lambda _, sheet: sheet.write("D20", 100.5)), rules=CHEAP, cells=True)
    (table,) = result.to_dict()["tables"]
    (spacing,) = (each for each in table["findings"] if each["kind"] == "spacing")
    assert (spacing["rows"], spacing["addresses"], spacing["examples"][0]["address"]) == (
        [4],
        ["Orders!C8"],
        "Orders!C8",
    )
    assert table["rules"][0]["addresses"] == ["Orders!D20"]
    assert "Orders!C8" in result.cells["address"].to_pylist()
    for report in (str(result), result.to_html(), result.to_junit()):
        assert "Orders!C8" in report
        assert "Orders!D20" in report


@pytest.mark.parametrize("sample", ["sequential,40", "every_nth,40,2", "random,85"])
def test_a_sample_is_marked_where_it_stands(make, sample):
    source = make(lambda _, sheet: sheet.write_column("D10", [100.5 + n for n in range(10)]))
    result = mark(source, rules=CHEAP, rules_only=True, sample=sample)
    sheet = openpyxl.load_workbook(result)["Orders"]
    assert len(listed(result)) >= 5
    for address, _, value, *_ in listed(result):
        cell = sheet[address.removeprefix("Orders!")]
        assert (cell.value, cell.fill.fgColor.rgb) == (float(value), "FFFFC4C9")


def test_checking_again_replaces_the_marks_and_keeps_peoples_notes(make):
    def change(book, sheet):
        sheet.write_comment("C8", "Ask Ada")
        sheet.write_comment("B4", "First")
        sheet.write("D20", 100.5)
        book.add_worksheet("Findings").write_column("A1", ["mine", 1, 2])

    first = mark(make(change), rules=CHEAP, table="Orders")
    seen = notes(openpyxl.load_workbook(first)["Orders"])
    assert (seen["B4"], "cheap" in seen["D20"]) == ("First", True)
    assert seen["C8"].startswith("Ask Ada\n\nAssay found:\nStray spaces")
    again = mark(first, rules=CHEAP, table="Orders")
    assert (notes(openpyxl.load_workbook(again)["Orders"]), listed(again, "Findings 2")) == (
        seen,
        listed(first, "Findings 2"),
    )
    last = mark(again, rules={"rules": [{"check": "id > 0"}]}, rules_only=True, table="Orders")
    book = openpyxl.load_workbook(last)
    sheet = book["Orders"]
    assert book.sheetnames == ["Orders", "Findings", "Findings 2"]
    assert notes(sheet) == {"B4": "First", "C8": "Ask Ada"}
    assert (sheet["C8"].fill.fgColor.rgb, sheet["D20"].fill.fill_type) == ("FF00FF00", None)
    assert parts(last)["xl/drawings/vmlDrawing1.vml"].count(b'ObjectType="Note"') == 2


def test_a_reply_below_a_note_stays_and_the_chain_of_a_replaced_list_goes(make):
    first = mark(make())
    relation = b'<Relationship Id="chain" Type="%b/calcChain" Target="calcChain.xml"/></Rel' % RELATIONS.encode()
    changes = {
        "xl/comments1.xml": lambda xml: xml.replace(b"note)</t>", b"note)\nAda will mend it</t>"),
        "xl/_rels/workbook.xml.rels": lambda xml: xml.replace(b"</Rel", relation),
    }
    with zipfile.ZipFile(rewrite(first, changes), "a") as archive:
        archive.writestr("xl/calcChain.xml", '<calcChain><c r="G9" i="2"/></calcChain>')
    again = mark(first, rules=CHEAP, rules_only=True)
    assert notes(openpyxl.load_workbook(again)["Orders"])["C8"] == "\nAda will mend it"
    assert "xl/calcChain.xml" not in parts(again)
    assert b"calcChain" not in parts(again)["xl/_rels/workbook.xml.rels"]


def test_the_stand_in_of_a_threaded_comment_is_left_alone(make):
    result = mark(make(lambda _, sheet: sheet.write_comment("C8", "[Threaded comment]", {"author": "tc={1}"})))
    cell = openpyxl.load_workbook(result)["Orders"]["C8"]
    assert (cell.comment.text, cell.fill.fgColor.rgb) == ("[Threaded comment]", "FFFFE49C")


def test_a_cell_that_the_sheet_leaves_out_is_added_in_its_columns_style(make):
    def change(book, sheet):
        sheet.set_column("B:E", None, book.add_format({"italic": True}))
        for row, column in ((9, 1), (10, 2), (10, 3), (11, 4)):
            del sheet.table[row][column]

    rules = {"rules": [{"check": f"{name} is not null"} for name in ("id", "city", "price", "day")]}
    result = mark(source := make(change), rules=rules, rules_only=True)
    sheet = openpyxl.load_workbook(result)["Orders"]
    assert list(notes(sheet)) == ["B10", "C11", "D11", "E12"]
    assert all(sheet[name].font.italic and sheet[name].fill.fill_type for name in notes(sheet))
    assert re.findall(rb'<c r="(\w)11"', parts(result)[SHEET]) == [b"B", b"C", b"D", b"E"]
    assert differences(source, result) == {}


def prefixed(xml):
    return re.sub(rb"<(/?)(?=\w+[\s/>])", rb"<\1x:", xml).replace(b' xmlns="', b' xmlns:x="')


def without_places(xml):
    return re.sub(rb'<c r="[C-E]\d+"|(<row) r="(?![37]")\d+"', lambda found: found[1] or b"<c", xml)


@pytest.mark.parametrize(
    "changes",
    [
        dict.fromkeys([SHEET, "xl/styles.xml", "xl/workbook.xml", "xl/sharedStrings.xml"], prefixed),
        {SHEET: without_places},
    ],
)
def test_other_programs_xml_is_patched_too(make, changes):
    source = rewrite(make(), changes)
    assert differences(source, mend(source)[0]) == {"Orders!C8": "Chicago"}
    assert "C8" in notes(openpyxl.load_workbook(mark(source))["Orders"])


@pytest.mark.parametrize("options", [{}, {"date_1904": True}])
def test_a_mended_cell_is_of_its_columns_kind_and_keeps_its_letters_formats(make, options):
    def change(book, sheet):
        sheet.write_string("D10", "12.5 ")
        sheet.write_string("E11", "2024-01-07 ")
        sheet.write_rich_string("C12", " Sea", book.add_format({"bold": True}), "ttle")

    clean, _ = mend(source := make(change, **options))
    mended = {"C8": "Chicago", "D10": 12.5, "E11": datetime.datetime(2024, 1, 7), "C12": "Seattle"}
    assert differences(source, clean) == {f"Orders!{name}": value for name, value in mended.items()}
    plain, bold = openpyxl.load_workbook(clean, rich_text=True)["Orders"]["C12"].value
    assert (plain, bold.text, bold.font.b) == ("Sea", "ttle", True)


def test_a_formula_is_never_replaced_and_a_merged_cell_is_mended_once(make):
    def change(book, sheet):
        sheet.write_formula("C11", '="Chicago"&" "', None, "Chicago ")
        for row in (13, 14):
            del sheet.table[row][2]
        sheet.merge_range("C14:C15", "Denver ", book.add_format())

    clean, said = mend(source := make(change))
    assert differences(source, clean) == {"Orders!C8": "Chicago", "Orders!C14": "Denver"}
    assert "1 of the cells with a safe suggestion, such as C11" in said
    assert {"C11", "C14"} <= notes(openpyxl.load_workbook(mark(source))["Orders"]).keys()


@pytest.mark.parametrize("stored", [0, 8])
def test_results_that_may_be_stale_are_named_and_calculated_on_opening(make, stored):
    def change(book, _):
        sums = book.add_worksheet("Sums")
        sums.write("A1", "length")
        sums.write_formula("A2", "=LEN(Orders!C8)", None, stored)

    def warned(path):
        return [table.name for table in assay.profile(path).tables if "out of date" in " ".join(table.notes)]

    source = make(change)
    rewrite(source, {"xl/workbook.xml": lambda xml: re.sub(rb"<calcPr[^>]*>", b"", xml)})
    clean, said = mend(source)
    assert "Sums!A2" in said
    assert b'</sheets><calcPr fullCalcOnLoad="true"/>' in parts(clean)["xl/workbook.xml"]
    assert (warned(source), warned(clean)) == ([], ["Sums"])
    assert assay.fix(clean, table="Sums").fixed["length"].cast(pa.int64()).to_pylist() == [stored]


@pytest.mark.parametrize(
    ("formula", "reads"),
    [
        *((text, True) for text in ("C8", "SUM($B$2:$D$9)", "COUNTA(C:C)", "SUM(8:8)", "'Orders'!C8", "Prices")),
        *((text, True) for text in ('INDIRECT("C"&8)', "SUM(T[city])", "SUM(A:Z!C1)", "SUM(Orders!B2:Orders!D9)")),
        *((text, False) for text in ("C9", "SUM(D:D)", "Staff!C8", '"C8"', "LOG10(C80)", "AC8")),
    ],
)
def test_which_formulas_read_a_cell(tmp_path, formula, reads):
    with xlsxwriter.Workbook(tmp_path / "book.xlsx") as book:
        book.add_worksheet("Orders").write_formula("A1", formula)
        book.define_name("Prices", "=Orders!$C$8")
    assert bool(formulas.first_reader(Package(tmp_path / "book.xlsx"), {"Orders": [(7, 2)]})) == reads


def test_a_shared_formula_reads_what_any_of_its_cells_does(make):
    source = make(lambda _, sheet: sheet.write_formula("G4", "=LEN(C4)"))
    assert not formulas.first_reader(Package(source), {"Orders": [(7, 2)]})
    rewrite(source, {SHEET: lambda xml: xml.replace(b"<f>", b'<f t="shared" ref="G4:G9" si="0">')})
    assert formulas.first_reader(Package(source), {"Orders": [(7, 2)]}) == "Orders!G4"


def test_macros_stay_in_xlsm_only(make, tmp_path):
    (tmp_path / "macros.bin").write_bytes(b"macros")
    source = make(lambda book, _: book.add_vba_project(tmp_path / "macros.bin"), "book.xlsm")
    assert parts(mend(source)[0])["xl/vbaProject.bin"] == b"macros"
    result = assay.fix(source, tmp_path / "clean.xlsx")
    without = parts(tmp_path / "clean.xlsx")
    assert "xl/vbaProject.bin" not in without
    assert b"macroEnabled" not in without["[Content_Types].xml"]
    assert "macros were left out" in " ".join(result.tables[0].notes)


def test_other_sources_give_a_plain_workbook_whose_list_is_masked_and_holds_only_text(tmp_path):
    rows = pa.table({"password": ["hunter2secret", "x"], "text": ["=1+1", "<&\x07_x0041_"]})
    rules = {"rules": [{"name": "never", "check": "password = text"}]}
    result = assay.check(rows, rules=rules, rules_only=True, marked=(target := tmp_path / "marked.xlsx"))
    assert "a plain one" in result.tables[0].notes[0]
    values = [row[2] for row in listed(target)]
    assert values[1::2] == ["=1+1", "<&\\x07_x0041_"]
    assert b"hunter2secret" not in parts(target)["xl/worksheets/sheet2.xml"] + parts(target)["xl/comments1.xml"]
    assert not any(b"<f>" in part for part in parts(target).values())
    assert list(notes(openpyxl.load_workbook(target).worksheets[0])) == ["A2", "B2", "A3", "B3"]


def test_notes_and_links_stop_at_their_limits(make, monkeypatch):
    monkeypatch.setattr(marked, "MOST_NOTES", 3)
    monkeypatch.setattr(marked, "MOST_LINKS", 5)
    book = openpyxl.load_workbook(mark(make(), rules={"rules": [{"check": "price < 0"}]}, rules_only=True))
    assert len(notes(book["Orders"])) == 3
    assert sum(cell.fill.fgColor.rgb == "FFFFC4C9" for cell in book["Orders"]["D"]) == ROWS
    assert sum(bool(cell.hyperlink) for cell in book["Findings"]["A"]) == 5


def test_a_damaged_part_or_a_changed_source_leaves_no_output(make, tmp_path):
    source = make(lambda _, sheet: sheet.write_comment("B4", "First"))
    with pytest.raises(assay.AssayError, match="was changed while"):
        mark(source, progress=lambda stage, *_: stage.startswith("Writing") and source.touch())
    with pytest.raises(assay.AssayError, match="a part of it is damaged"):
        mark(rewrite(source, {"xl/comments1.xml": lambda xml: xml[:-9]}))
    with pytest.raises(assay.AssayError, match="also an input"):
        assay.check(source, marked=source)
    assert list(tmp_path.glob("*.xlsx")) == [source]


@pytest.mark.parametrize("name", ["Q1", "R2C3", "2024", "a b", "a-b"])
def test_a_sheets_name_is_quoted_as_in_a_formula(name):
    assert quoted_sheet(name) == f"'{name}'"


@pytest.mark.parametrize(
    ("between", "cell"), [([], "C8"), ([{"use": "change-case", "columns": "day", "case": "lower"}], "B5")]
)
def test_the_check_step_marks_the_source_unless_a_step_came_between(make, tmp_path, between, cell):
    target = tmp_path / "marked.xlsx"
    (job := tmp_path / "job.json").write_text(
        json.dumps({"steps": [{"use": "read", "source": str(make())}, *between, {"use": "check", "to": str(target)}]})
    )
    assay.run(job)
    assert cell in notes(openpyxl.load_workbook(target).worksheets[0])


def test_an_older_format_has_addresses_and_gives_plain_workbooks(tmp_path):
    source = Path(__file__).with_name("workbooks") / "orders.ods"
    result = assay.check(source, rules={"rules": [{"check": "1 = 2"}]}, marked=tmp_path / "marked.xlsx")
    (table,) = result.tables
    assert re.fullmatch(rf".+!A{table.reading.header_line + 1}:[B-Z]\d+", table.rules[0].addresses[0])
    assert "A2" in notes(openpyxl.load_workbook(tmp_path / "marked.xlsx").worksheets[0])
    assert "plain workbook" in assay.fix(source, tmp_path / "clean.xlsx").tables[0].notes[-1]
