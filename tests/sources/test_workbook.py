import datetime

import openpyxl
import pytest
from reading import read_all, read_one

from assay import AssayError


@pytest.fixture
def book(tmp_path):
    def book(**sheets):
        workbook = openpyxl.Workbook()
        workbook.remove(workbook.active)
        for name, rows in sheets.items():
            sheet = workbook.create_sheet(name)
            for row in rows:
                sheet.append(row)
        workbook.save(path := tmp_path / "book.xlsx")
        return path

    return book


@pytest.mark.parametrize(
    ("cell", "text"),
    [
        (12, "12"),
        (1.23456789012e-7, "1.23456789012e-07"),
        (123456789012345, "123456789012345"),
        ("007", "007"),
        (True, "TRUE"),
        ("#DIV/0!", "#DIV/0!"),
        ("=A2*2", "#NOT-CALCULATED"),
        (None, ""),
        (datetime.date(2024, 2, 29), "2024-02-29"),
        (datetime.datetime(2024, 2, 29, 13, 5), "2024-02-29 13:05:00"),
        (datetime.time(13, 5), "13:05:00"),
        (datetime.timedelta(hours=30, minutes=5), "30:05:00"),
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
    workbook = openpyxl.load_workbook(path)
    workbook.active["XFD1000000"] = "far"
    workbook.save(path)
    with pytest.raises(AssayError, match="1,000,000 rows and 16,384 columns"):
        read_all(path)
    path.write_bytes(path.read_bytes()[:500])
    with pytest.raises(AssayError, match="damaged"):
        read_all(path)
