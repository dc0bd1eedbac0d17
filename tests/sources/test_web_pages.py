import quopri

import pytest
from reading import read_all, read_one

from assay import AssayError

TABLE = """<table border=1>
<tr><th>id<th>city
<tr><td>1</td><td> <b>Tromsø</b> &amp;
  Bodø </td></tr>
<tr><td>2</td><td>Upper<br>Town</td></tr>
<tr><td>3</td><td>&nbsp;</td></tr>
</table>"""
COLUMNS = {"id": ["1", "2", "3"], "city": ["Tromsø & Bodø", "Upper\nTown", ""]}
ARCHIVE = (
    b'MIME-Version: 1.0\r\nContent-Type: multipart/related; boundary="part"\r\n\r\n--part\r\n'
    b"Content-Type: text/html; charset=windows-1252\r\nContent-Transfer-Encoding: quoted-printable\r\n\r\n"
    + quopri.encodestring(TABLE.encode("cp1252"))
    + b"\r\n--part--\r\n"
)


@pytest.fixture
def saved(tmp_path):
    def saved(content, name="export.xls"):
        (path := tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return saved


@pytest.mark.parametrize(
    "page",
    [
        TABLE,
        TABLE.encode("utf-16"),
        TABLE.removesuffix("</table>"),
        f"<div>\r\n\t{TABLE}</div>",
        f"<style>td {{ color: red }}</style><h1>Towns</h1>{TABLE}",
        f"<!DOCTYPE html><html><script>write('<table><tr><td>x')</script><table><tr><td>{TABLE}</table></html>",
        f"<table><tr><td>Towns</td></tr></table>{TABLE}",
        ARCHIVE,
    ],
    ids=range(8),
)
def test_a_page_saved_as_xls_gives_its_table(saved, page):
    got = read_one(saved(page))
    assert (got.columns, got.log.reading.format) == (COLUMNS, "html")


def test_spans_name_columns_and_hold_for_each_row(saved):
    page = """<table><tr><td colspan=3>Sales in the north
    <tr><th rowspan=2>Shop<th colspan=2>Sold<tr><th>Tea<th>Cake
    <tr><td rowspan="2">Oslo<td>1<td>2<tr><td>3<td>4<tr><td>Bergen<td>5<td>6</table>"""
    columns = {"Shop": ["Oslo", "Oslo", "Bergen"], "Sold Tea": ["1", "3", "5"], "Sold Cake": ["2", "4", "6"]}
    assert read_one(saved(page)).columns == columns


def test_an_amount_that_spans_rows_counts_once(saved):
    page = "<table><tr><th>item<th>shipping<tr><td>nail<td rowspan=2>12.50<tr><td>bolt<tr><td>rope<td>4.00</table>"
    assert read_one(saved(page)).columns["shipping"] == ["12.50", "", "4.00"]


def test_each_table_of_a_page_is_one(saved):
    assert {name: got.columns for name, got in read_all(saved(TABLE * 2)).items()} == {
        "export_1": COLUMNS,
        "export_2": COLUMNS,
    }


def test_cells_that_hold_markup_are_text(saved):
    for name in ("t.csv", "t.xls"):
        assert read_one(saved("id\tpage\n1\t<table><tr><td>x\n", name)).columns["page"] == ["<table><tr><td>x"]


@pytest.mark.parametrize(
    ("page", "name", "cause"),
    [
        ("<html><p>Please sign in", "t.xls", "holds no table"),
        (f"<div>{TABLE}</div>", "t.csv", "HTML"),
        (ARCHIVE, "t.txt", "HTML"),
        ('<?xml version="1.0"?><Workbook xmlns="x"><Table>', "t.xls", "XML format of 2003"),
        ("<table><tr>" + "<td colspan=1000>x" * 19 + "<tr>" * 500, "t.xls", "span too far"),
    ],
    ids=range(5),
)
def test_other_markup_is_named(saved, page, name, cause):
    with pytest.raises(AssayError, match=cause):
        read_all(saved(page, name))
