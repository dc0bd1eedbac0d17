import csv
import datetime
from decimal import Context, Decimal

import numpy as np
import openpyxl
import pytest
import xlsxwriter
from reading import read_all, read_one

import assay
from assay import AssayError


@pytest.fixture
def book(tmp_path):
    def book(*, merged=(), formats=None, **sheets):
        workbook = openpyxl.Workbook()
        workbook.remove(workbook.active)
        for name, rows in sheets.items():
            sheet = workbook.create_sheet(name)
            for row in rows:
                sheet.append(row)
            for cells in merged:
                sheet.merge_cells(cells)
            for cell, number_format in (formats or {}).items():
                sheet[cell].number_format = number_format
        workbook.save(path := tmp_path / "book.xlsx")
        return path

    return book


@pytest.mark.parametrize(
    ("cell", "text"),
    [
        (12, "12"),
        (1.23456789012e-7, "1.23456789012e-07"),
        (123456789012345, "123456789012345"),
        (1234567890123456, "1234567890123456"),
        (7 * 0.1, "0.7"),
        (100 * 4.35, "435"),
        (-1 / 3, "-0.333333333333333"),
        (1e22, "1e+22"),
        ("007", "007"),
        (True, "TRUE"),
        ("#DIV/0!", "#DIV/0!"),
        ("=A2*2", "#NOT-CALCULATED"),
        (None, ""),
        (datetime.date(2024, 2, 29), "2024-02-29"),
        (datetime.datetime(2024, 2, 29, 13, 5), "2024-02-29 13:05:00"),
        (datetime.date(1850, 1, 1), "1850-01-01"),
        (datetime.datetime(1850, 1, 1, 6), "1850-01-01 06:00:00"),
        (datetime.time(13, 5), "13:05:00"),
        (datetime.timedelta(hours=30, minutes=5), "30:05:00"),
        (datetime.timedelta(seconds=61.25), "0:01:01.250"),
    ],
)
def test_cells_arrive_as_text(book, cell, text):
    assert read_one(book(s=[["n", "cell"], [1, cell]])).columns["cell"] == [text]


def test_titles_margins_and_footnotes(book):
    rows = [
        [],
        [None, "Stock"],
        [],
        [None, "id", "item"],
        [None, 1, "nail"],
        [],
        [None, 2, "bolt"],
        [],
        [None, "Source: us"],
    ]
    got = read_one(book(s=rows))
    assert got.columns == {"id": ["1", "2"], "item": ["nail", "bolt"]}
    assert (got.log.reading.header_line, got.log.skipped.lines) == (4, [1, 2, 3, 6, 8, 9])


def test_sheets_are_tables(book):
    rows = [["a", "b"], [1, 2]]
    assert list(read_all(book(one=rows, blank=[], two=rows))) == ["one", "two"]
    assert list(read_all(book(one=rows, two=rows), tables=("T*",))) == ["two"]
    assert list(read_all(book(only=rows), tables=("only",))) == ["book"]


def test_text_that_is_named_like_a_workbook(tmp_path):
    (path := tmp_path / "export.xls").write_text("a\tb\n1\t2\n")
    assert read_one(path).columns == {"a": ["1"], "b": ["2"]}


def test_refusals(book):
    with pytest.raises(AssayError, match="sheets are empty"):
        read_all(book(s=[]))
    path = book(s=[["a"], [1]])
    path.write_bytes(path.read_bytes()[:500])
    with pytest.raises(AssayError, match="damaged"):
        read_all(path)


def test_numbers_have_15_significant_digits(book):
    chance = np.random.default_rng(0)
    numbers = (chance.uniform(-1, 1, 300) * 10.0 ** chance.integers(-9, 15, 300)).tolist()
    numbers = [float(f"{number:.{chance.integers(1, 17)}g}") for number in numbers]
    got = read_one(book(s=[["x"], *([number] for number in numbers)])).columns["x"]
    assert list(map(Decimal, got)) == list(map(Context(prec=15).create_decimal_from_float, numbers))


@pytest.mark.parametrize(
    ("number", "number_format", "text"),
    [
        (501, "00000", "00501"),
        (0, "000", "000"),
        (1234567, "00000", "1234567"),
        (12345678, "000-00-0000", "012-34-5678"),
        (5011234, r"00000\-0000", "00501-1234"),
        (501, r"[<=99999]00000;00000\-0000", "00501"),
        (5011234, r"[<=99999]00000;00000\-0000", "00501-1234"),
        (612345678, '0#" "##" "##" "##" "##', "06 12 34 56 78"),
        (1234567890, r"000\.000\.000\-00", "012.345.678-90"),
        (42, '"ID-"0000', "ID-0042"),
        (612345678, r"\0#", "0612345678"),
        (7, "[Blue][$-409]000_);(000)", "007"),
        ("501", "00000", "501"),
        (501.5, "00000", "501.5"),
        (-5, "00000", "-5"),
        (-0.25, "hh:mm", "-6:00:00"),
        (2.345, "0.0", "2.345"),
        (5, "00.00", "5"),
        (1234, "#,##0", "1234"),
        (1234, "0,000", "1234"),
        (5, '0" kg"', "5"),
        (5, '"$"00', "5"),
        (1, "00%", "1"),
        (1200, "00E+00", "1200"),
    ],
)
def test_a_format_changes_a_number_only_where_it_spells_a_code(book, number, number_format, text):
    assert read_one(book(s=[["n", "cell"], [1, number]], formats={"B2": number_format})).columns["cell"] == [text]


def test_codes_are_written_back_as_codes(book, tmp_path):
    source = book(s=[["n", "zip"], [1, 501], [2, 10001]], formats={"B2": "00000", "B3": "00000"})
    assay.fix(source, out := tmp_path / "out.xlsx", sample="sequential,2")  # A sample is written as rows.
    assert list(openpyxl.load_workbook(out).active.values)[1:] == [(1, "00501"), (2, "10001")]


def test_merged_labels_fill_their_rows_and_merged_amounts_count_once(book):
    day = datetime.date(2024, 3, 1)
    rows = [
        ["Orders of March"],
        [],
        ["order", "day", "customer_id", "item", "shipping", "fee", "qty"],
        [1001, day, 7, "nail", 12, "$1.50", 1],
        [None, None, None, "bolt", None, None, 2],
        [1002, day, 8, "tack", 5, "$2.00", 3],
        [None, None, None, "rope", None, None, 4],
        [],
        ["Source: the ledger"],
    ]
    merged = ["A1:G2", *(f"{at}4:{at}5" for at in "ABCEF"), "A9:G11"]
    got = read_one(book(s=rows, merged=merged))
    assert got.columns == {
        "order": ["1001", "1001", "1002", ""],
        "day": ["2024-03-01", "2024-03-01", "2024-03-01", ""],
        "customer_id": ["7", "7", "8", ""],
        "item": ["nail", "bolt", "tack", "rope"],
        "shipping": ["12", "", "5", ""],
        "fee": ["$1.50", "", "$2.00", ""],
        "qty": ["1", "2", "3", "4"],
    }
    assert any("'shipping', 'fee'" in note and "counts it once" in note for note in got.log.notes)


def test_an_amount_in_the_first_column_counts_once(book):
    rows = [["budget", "team"], [500, "a"], [None, "b"]]
    assert read_one(book(s=rows, merged=["A2:A3"])).columns["budget"] == ["500", ""]


@pytest.mark.parametrize(("name", "second"), [("Cost per year", ""), ("Hours/week", ""), ("Fiscal year", "2020")])
def test_a_merged_number_is_a_label_only_under_the_name_of_a_period_itself(book, name, second):
    rows = [["item", name], ["a", 2020], ["b"], ["c", 2021]]
    assert read_one(book(s=rows, merged=["B2:B3"])).columns[name] == ["2020", second, "2021"]


def test_amounts_keep_their_currencies_where_a_column_has_several(book):
    rows = [["mixed", "alike"], [5, 1], [-7.5, 2], [9, 3], [4, 4]]
    formats = {"A2": '"$"#,##0.00', "A3": "[$€-407]#,##0.00", "A4": '0" CHF"', "B2": '"$"0', "B3": "[$$-409]0"}
    got = read_one(book(s=rows, formats=formats))
    assert got.columns == {"mixed": ["5 $", "-7.5 €", "9 CHF", "4"], "alike": ["1", "2", "3", "4"]}


def test_a_record_that_is_two_rows_high_is_one_row(book):
    rows = [["name", "n"], ["Ann", 1], [], ["Bob", 2], [], ["Cy", 3]]
    got = read_one(book(s=rows, merged=["A2:A3", "B2:B3", "A4:A5", "B4:B5"]))
    assert got.columns == {"name": ["Ann", "Bob", "Cy"], "n": ["1", "2", "3"]}


def test_merged_header_cells_name_their_columns(book):
    rows = [["region", "Sales", None, "Costs"], [None, "Q1", "Q2", "Q1", "Q2"], ["N", 1, 2, 3, 4], ["S", 5, 6, 7, 8]]
    got = read_one(book(s=rows, merged=["A1:A2", "B1:C1", "D1:E1"]))
    assert list(got.columns) == ["region", "Sales Q1", "Sales Q2", "Costs Q1", "Costs Q2"]
    assert got.columns["region"] == ["N", "S"]


@pytest.mark.parametrize("name", ["out.xlsx", "out.csv", "out.parquet"])
def test_a_formula_without_a_result_is_not_written_as_text(book, tmp_path, name):
    source = book(s=[["n", "double"], [1, "=A2*2"]])
    with pytest.raises(AssayError, match="'double' holds formulas that were never calculated"):
        assay.fix(source, tmp_path / name, sample="sequential,2")
    assert list(tmp_path.iterdir()) == [source]


def test_a_total_that_was_never_calculated_is_no_row(book):
    (table,) = assay.profile(book(s=[["id", "n"], *([n, 2 * n] for n in range(9)), ["Total", "=SUM(B2:B10)"]])).tables
    assert (table.rows, table.skipped.count) == (9, 1)


@pytest.mark.parametrize(("results", "texts"), [((0, 0), ["#NOT-CALCULATED"] * 2), ((0, 2), ["0", "2"])])
def test_the_zero_that_xlsxwriter_stores_for_every_formula_is_no_result(tmp_path, results, texts):
    with xlsxwriter.Workbook(path := tmp_path / "t.xlsx") as workbook:
        sheet = workbook.add_worksheet()
        sheet.write_row(0, 0, ["n", "double"])
        for row, result in enumerate(results, 1):
            sheet.write(row, 0, row - 1)
            sheet.write_formula(row, 1, f"=A{row + 1}*2", value=result)
    assert read_one(path).columns["double"] == texts


def test_a_cell_too_long_for_a_sheet_is_not_cut(tmp_path):
    with (source := tmp_path / "in.csv").open("w", encoding="utf-8") as file:
        csv.writer(file).writerows([["n", "text"], [1, "😀" * 20_000]])
    with pytest.raises(AssayError, match="Column 2 of row 2"):
        assay.fix(source, tmp_path / "out.xlsx")
