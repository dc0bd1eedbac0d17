"""Rows are named by their key, wherever a check's result shows."""

import contextlib
import random
import sqlite3
from xml.etree import ElementTree

import openpyxl
import pyarrow as pa
import pytest

import assay
from assay.quality.key_words import key_list
from assay.quality.listings import fetched_rows
from assay.quality.model import RuleResult
from assay.quality.row_keys import in_key_order
from assay.quality.shown_values import Showing
from assay.workspace.access.viewers import shown_to_viewer

POSITIVE = {"rules": [{"name": "positive", "check": "v > 0"}]}
CARD = "4111111111111111"


@pytest.fixture
def shop(tmp_path):
    """The rows are stored against the order of their keys. Even ids fail, and the id 93 has a stray space."""
    with contextlib.closing(sqlite3.connect(path := tmp_path / "shop.db")) as database, database:
        database.executescript("""
            CREATE TABLE customers (customer int PRIMARY KEY, code text, v int, side text);
            CREATE TABLE lines (customer int REFERENCES customers, line int NOT NULL, part int NOT NULL, v int,
                PRIMARY KEY (part, line));
            CREATE TABLE notes (customer int, v int);
            INSERT INTO lines VALUES (1, 2, 7, 0), (1, 1, 8, 0), (1, 1, 7, 1);
            INSERT INTO notes VALUES (5, 0);""")
        sides = random.Random(1).choices(["North", "South"], k=101)
        sides[93] = "North "
        rows = [(id, f"c{id}", id % 2, sides[id]) for id in range(100, 0, -1)]
        database.executemany("INSERT INTO customers VALUES (?, ?, ?, ?)", rows)
    return path


def keys_of(result):
    return {table.name: table.rules[0].failing_keys[:2] for table in result.tables}


def test_a_declared_key_shows_everywhere(shop, tmp_path):
    result = assay.check(shop, table="customers", rules=POSITIVE, cells=True, marked=tmp_path / "marked.xlsx")
    (table,) = result.tables
    (finding,) = table.findings
    assert table.key == ["customer"]
    assert table.rules[0].failing_keys == [{"customer": str(id)} for id in range(2, 41, 2)]
    assert table.rules[0].rows == list(range(1, 40, 2))
    assert finding.keys == [finding.examples[0].key] == [{"customer": "93"}]
    assert all(row.key == {"customer": str(101 - row.row)} for row in table.marked_rows)
    assert result.cells["key"].to_pylist() == ["customer=93"]
    for text in (str(result), result.to_html(), result.to_junit()):
        assert "customer = 2, 4, 6" in text
        assert "customer = 93" in text
        assert "Malformed" not in text
    assert [case.get("name") for case in ElementTree.fromstring(result.to_junit()).iter("testcase")] == ["positive"]
    listed = {row[0]: row[-1] for row in openpyxl.load_workbook(tmp_path / "marked.xlsx")["Findings"].values}
    assert [listed[cell] for cell in ("Cell", "customers!C2", "customers!D9")] == ["Key", "customer=100", "customer=93"]


@pytest.mark.parametrize("rules_only", [False, True])
def test_a_given_key_names_the_tables_that_it_fits(shop, rules_only):
    def keys(key, **more):
        return keys_of(assay.check(shop, rules=POSITIVE, rules_only=rules_only, key=key, **more))

    lines = [{"part": "7", "line": "2"}, {"part": "8", "line": "1"}]
    assert keys("CODE") == {"customers": [{"code": "c10"}, {"code": "c100"}], "lines": lines, "notes": []}
    assert keys("customer") == {
        "customers": [{"customer": "2"}, {"customer": "4"}],
        "lines": lines,
        "notes": [{"customer": "5"}],
    }
    assert keys("customer", table="lines") == {"lines": [{"customer": "1"}] * 2}
    with pytest.raises(assay.AssayError, match="No table that was checked has the key 'cod'"):
        keys("cod")
    with pytest.raises(assay.AssayError, match="Did you mean 'code'"):
        keys("cod", table="customers")


def test_a_row_with_neither_key_nor_number_is_named_by_its_cells(shop):
    rules = {"rules": [*POSITIVE["rules"], {"name": "hashed", "check": "md5(v::text) <> ''"}]}
    result = assay.check(shop, table="notes", rules=rules, rules_only=True)
    for text in (" ".join(str(result).split()), result.to_html()):
        assert "v = 0" in text
        assert "The database ran 1 of 2 tests." in text
        assert "hashed: tested on" in text


def test_keys_are_masked_or_left_out():
    rows = pa.table({"card": [CARD], "password": ["hunter2!x"], "v": [0]})
    for keywords, shown in [({}, False), ({"values": False}, False), ({"show_sensitive": True}, True)]:
        result = assay.check(rows, rules=POSITIVE, key=["card", "password"], **keywords)
        assert bool(result.tables[0].rules[0].failing_keys) == result.values_shown
        for text in (result.to_json(), result.to_html(), result.to_junit(), str(result)):
            assert (CARD in text) == ("hunter2" in text) == shown


def test_a_viewer_gets_single_values_only(shop):
    seen = shown_to_viewer(assay.check(shop, rules=POSITIVE).to_dict())
    customers, lines, _ = seen["tables"]
    assert customers["rules"][0]["failing_keys"][0] == {"customer": "2"}
    assert lines["rules"][0]["failing_keys"] == customers["findings"][0]["keys"] == []
    assert customers["findings"][0]["examples"][0]["key"] is None


def test_key_order():
    def rank(cell):
        if isinstance(cell, str):
            is_number = cell.isascii() and cell.isdigit()
            return False, not is_number, len(cell) * is_number, cell.encode()
        return cell is None, cell

    chance = random.Random(3)
    texts, numbers = ["2", "10", "007", "", "-1", "a", "B", "é", "٣", "1a", None], [-3, 2, 10, None]
    for size in (1, 5, 19, 21, 60):
        rows = [{"a": chance.choice(texts), "b": chance.choice(numbers)} for _ in range(size)]
        table = pa.Table.from_pylist(rows, pa.schema({"a": pa.string(), "b": pa.int64()}))
        for key in (["a", "b"], ["b", "a"]):
            expected = sorted(rows, key=lambda row: [rank(row[name]) for name in key])[:20]
            assert in_key_order(pa.concat_tables([table[:3], table[3:]]), key).to_pylist() == expected


def test_rows_without_numbers():
    rules = [RuleResult(name, "check", name, [name], "error", False, 2, 9) for name in ("v", "w")]
    rows = pa.table({"id": [10, 2, 7], "v": [0, 0, 1], "w": [1, 0, 0]})
    columns, marked = fetched_rows(
        ["id"], {0: rows[:2], 1: rows[1:]}, rules, Showing.of([], values=True, sensitive=False)
    )
    assert columns == ["id", "v", "w"]
    assert [(row.row, row.key["id"], row.rules) for row in marked] == [
        (None, "2", ["v", "w"]),
        (None, "7", ["w"]),
        (None, "10", ["v"]),
    ]


@pytest.mark.parametrize(
    ("keys", "count", "words"),
    [
        ([{"id": "20"}, {"id": "30"}, {"id": "40"}], 3, "id = 20, 30, 40"),
        ([{"id": "20"}, {"id": "30"}, {"id": "40"}], 1_002, "id = 20, 30 and 1,000 more"),
        ([{"a": "007", "b": None}, {"a": "x,\ny", "b": "null"}], 2, r"(a, b) = ('007', null), ('x,\ny', 'null')"),
    ],
)
def test_keys_in_words(keys, count, words):
    assert key_list(keys, count, 2) == words
