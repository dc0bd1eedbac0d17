"""Stray quotes swallow no rows, and cells that really span lines stay whole."""

import csv

import engines
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from reading import read_one

from assay.engine import Engine
from assay.progress import silent
from assay.sources import ReadContext, ReadOptions, find_one, load, text
from assay.sources.csv import quoting


def unquoted(path, rows, delimiter=",", end="\n"):
    """As a program writes them that knows nothing of quotes."""
    path.write_bytes("".join(delimiter.join(row) + end for row in rows).encode())
    return path


def table_of(got):
    return [list(got.columns), *(list(row.values()) for row in got.table.to_pylist())]


@pytest.mark.parametrize("delimiter", [",", "\t", ";"])
@pytest.mark.parametrize(
    "titles",
    [
        ['"Big Al', "Bob", 'pipe 6"', "Ed"],
        ["Ed", '"Big Al', 'pipe 6"', "Bob"],
        ["Ed", '"', "Bob", '"', "Al"],
        ["Ed", '"', '"', '"', "Al"],
        ["Ed", '"Blue" at night', "Bob", '"Red" or "Green"'],
        ['"Big Al', "Bob", 'pipe 6"'] * 2,
        ['5" nail', '"Blue" at night', 'a "b" c'],
        ['5" nail', '""Blue"" at night', "Bob"],
        ['5" nail', '""Blue"" at night', '6" nail'],
    ],
)
def test_quotes_that_are_text_stay_in_their_cells(tmp_path, titles, delimiter):
    rows = [["id", "title", "year"], *([str(n), title, str(1990 + n)] for n, title in enumerate(titles))]
    got = read_one(unquoted(tmp_path / "t.csv", rows, delimiter))
    assert (table_of(got), got.log.malformed.count) == (rows, 0)
    assert "stray quote" in got.log.notes[0]


@pytest.mark.parametrize(
    "rows",
    [
        [["id", "item"], ["1", '"Big Al'], ["2", "Bob"], ["3", 'pipe 6"'], ["4", "Ed"]],
        [["name", "item"], ["Al", '"big'], ["Bo", "x"], ["Cy", "y"], ["Di", 'pipe 6"']],
        [["id", "a", "b"], ["0", "x", "y"], ["1", '"Big Al', "y"], ["2", "x", "y"], ["3", "x", 'pipe 6"']],
    ],
    ids=["in the last column", "among text alone", "in different columns"],
)
def test_two_stray_quotes_swallow_no_rows(tmp_path, rows):
    assert table_of(read_one(unquoted(tmp_path / "t.csv", rows))) == rows


@pytest.mark.parametrize(
    "cell",
    [
        "12 High St\nLondon, UK",
        "12 High St, Flat 2\nLondon, UK",
        "Dear Ann,\n\nthanks,\nBob",
        "a,b\n1,2",
        "a,b,c\n1,2,3\n4,5,6",
        "x\n1,2,3\n4,5,6\ny",
        '{\n"a": 1,\n"b": [2,3]\n}',
        "[1,2\n3,4]",
        "first\tpoint\nsecond\tpoint",
    ],
)
@pytest.mark.parametrize("columns", [("id", "note"), ("id", "note", "who"), ("who", "note"), ("note", "id")])
def test_cells_that_span_lines_stay_whole(tmp_path, cell, columns):
    records = [{"id": str(n), "who": "Ann", "note": cell if n % 3 == 1 else "plain"} for n in range(6)]
    rows = [list(columns), *([record[name] for name in columns] for record in records)]
    with (path := tmp_path / "t.csv").open("w", newline="") as file:
        csv.writer(file).writerows(rows)
    assert table_of(read_one(path)) == rows


def test_a_cell_that_may_hold_a_row_is_named(tmp_path):
    got = read_one(unquoted(tmp_path / "t.csv", [["name", "item"], ["Al", '"big'], ["Di", 'pipe 6"']]))
    assert got.columns["item"] == ["big\nDi,pipe 6"]
    assert "looks like a row: 1 (lines: 2)" in got.log.notes[0]


@pytest.mark.parametrize("plain_rows", [0, 300])
@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ('"The "Grand" hotel"', 'The "Grand" hotel'),
        ('"The \\"Grand\\" hotel"', 'The "Grand" hotel'),
        ('"12" pipe"', '12" pipe'),
        ('"North \\"""', 'North \\"'),
    ],
)
def test_quotes_inside_an_enclosed_cell(tmp_path, written, meant, plain_rows):
    rows = [["id", "name", "n"], *[["1", '"x"', "2"]] * plain_rows, ["1", written, "2"], ["1", written, "2"]]
    assert read_one(unquoted(tmp_path / "t.csv", rows)).columns["name"][plain_rows:] == [meant, meant]


def test_a_stray_quote_in_a_title_hides_no_header(tmp_path):
    rows = [["id", "name"], ["1", "Ann"], ["2", "Bob"]]
    assert table_of(read_one(unquoted(tmp_path / "t.csv", [['"Staff of 2024'], *rows]))) == rows


def test_a_quote_that_never_closes_costs_one_row_of_a_large_file(tmp_path, monkeypatch):
    monkeypatch.setattr(text, "CHUNK_BYTES", 1_000)
    monkeypatch.setattr(quoting, "_LONGEST_WAIT_BYTES", 2_000)
    monkeypatch.setattr("assay.sources.limits.MAX_LINE_BYTES", 4_000)
    got = read_one(unquoted(tmp_path / "t.csv", [["id", "name"], ["1", "x"], ["2", '"open'], *[["3", "x"]] * 5_000]))
    assert (got.table.num_rows, got.log.malformed.lines) == (5_001, [3])


@settings(max_examples=40)
@given(
    titles=st.lists(st.sampled_from(["plain", '"open', 'inch"', '"', '"Blue" sky', "plain"]), max_size=12),
    end=st.sampled_from(["\n", "\r\n"]),
    chunk=st.integers(20, 200),
    parts=st.integers(1, 5),
)
def test_no_quotes_lose_a_row_of_a_tsv_wherever_it_is_cut(tmp_path, monkeypatch, titles, end, chunk, parts):
    monkeypatch.setattr(text, "CHUNK_BYTES", chunk + 60)
    monkeypatch.setattr(engines, "PARTS", parts)
    rows = [["id", "title", "year"], *([str(n), title, "1990"] for n, title in enumerate(["a", "b", *titles]))]
    path = unquoted(tmp_path / "t.tsv", rows, "\t", end)
    for engine in (Engine(), engines.parts_engine()):
        with engine:
            context = ReadContext(engine, ReadOptions(), silent)
            table = load(find_one(path, context), context).table.to_arrow()
        assert [list(row.values()) for row in table.to_pylist()] == rows[1:]


def test_a_quoted_word_is_mended_only_where_it_starts_a_cell(tmp_path):
    (path := tmp_path / "t.csv").write_text('id,note\n1,"{\n""a"": 1}"\n2,"Blue" sky\n3,"x,""y"" z"\n4,"Blue" sky\n')
    got = read_one(path)
    assert got.columns["note"] == ['{\n"a": 1}', '"Blue" sky', 'x,"y" z', '"Blue" sky']
    assert "2 (lines: 4, 6)" in got.log.notes[0]
