import contextlib
import random
import sqlite3

import pyarrow as pa
import pytest
from commands import assay
from hypothesis import given, settings
from hypothesis import strategies as st
from rule_checks import csv_of, outcome_of

from assay import check, suggest

CARDS = ["4111111111111111", "5555555555554444", "4012888888881881"]


def orders(day, /, rows=1_000, **changes):
    chance, first = random.Random(day), 9_000 + 1_000 * day
    columns = {
        "id": [str(first + n) for n in range(rows)],
        "ref": [f"INV-{first + n}" for n in range(rows)],
        "email": [f"user{chance.randrange(10**4)}@example.org" for _ in range(rows)],
        "status": chance.choices(["open", "paid", "NO"], k=rows),
        "period": chance.choices([f"2024-Q{day + 1}", f"2024-Q{day + 2}"], k=rows),
        "zip": [f"{chance.randrange(10**5):05}" for _ in range(rows)],
        "amount": [f"{chance.uniform(5, 400):.2f}" for _ in range(rows)],
        "visits": [str(int(chance.paretovariate(1.1))) for _ in range(rows)],
        "age": [chance.choices([str(chance.randrange(18, 90)), "", "N/A"], [95, 3, 2])[0] for _ in range(rows)],
        "day": [f"2024-0{day + 1}-{chance.randrange(10, 28)}" for _ in range(rows)],
        "card": chance.choices(CARDS, k=rows),
        "note": chance.choices(["none given", f"paid by {CARDS[0]}"], k=rows),
    }
    return pa.table({name: [changes.get(name, cells[0]), *cells[1:]] for name, cells in columns.items()})


@pytest.fixture(scope="module")
def rules():
    return suggest(orders(0))


def broken(tmp_path, table, rules):
    return [rule.name for rule in outcome_of(tmp_path, table, rules).rules if not rule.passed]


@pytest.mark.parametrize(("day", "rows"), [(0, 1_000), (1, 400), (2, 1_000), (3, 8_000)])
def test_ordinary_data_passes(tmp_path, rules, day, rows):
    assert broken(tmp_path, orders(day, rows), rules) == []


@pytest.mark.parametrize(
    "change",
    [
        {"id": "9001"},
        {"email": ""},
        {"email": "x"},
        {"status": "Paid"},
        {"zip": "123"},
        {"amount": "35000"},
        {"day": "?!"},
    ],
    ids=str,
)
def test_breakage_fails(tmp_path, rules, change):
    assert {name.split()[0] for name in broken(tmp_path, orders(0, **change), rules)} == set(change)


def test_values_stay_out(rules):
    assert not any(card in rules for card in CARDS)
    assert "paid" in rules
    assert "paid" not in suggest(orders(0), values=False)


@settings(max_examples=25, deadline=None)
@given(st.text(min_size=1, max_size=6), st.lists(st.text(max_size=5) | st.sampled_from(["1", "01", "NA"]), max_size=4))
def test_any_text_survives_the_file(tmp_path_factory, name, values):
    table = pa.table({name: pa.array(values * 15, pa.string())})
    assert broken(tmp_path_factory.mktemp("any"), table, suggest(table)) == []


def test_the_command_covers_several_tables(tmp_path):
    (tmp_path / "a.csv").write_text(csv_of(x="1|2"))
    (tmp_path / "b [1].csv").write_text(csv_of(y="one|two"))
    assay("suggest", tmp_path, "-o", path := tmp_path / "rules.yaml")
    assay("check", tmp_path, "--rules", path)
    (tmp_path / "a.csv").write_text(csv_of(z="1|2"))
    assay("check", tmp_path, "--rules", path, status=1)


def test_malformed_rows_are_named_as_the_reason_why_the_file_will_fail(tmp_path):
    (path := tmp_path / "t.csv").write_text("a,b\n1,2\n3,4\n5,6,7\n8,9\n10,11\n")
    assert "fails the check as it is. It has 1 malformed row, on line 4." in suggest(path)


def rules_by_name(suggested, table):
    return {rule.pop("name"): rule for rule in suggested.to_dict()["tables"][table]["rules"]}


def test_declared_keys_and_references_become_rules(tmp_path):
    with contextlib.closing(sqlite3.connect(path := tmp_path / "shop.sqlite")) as connection:
        connection.executescript("""
            CREATE TABLE zone (a int NOT NULL, b int NOT NULL, PRIMARY KEY (a, b));
            CREATE TABLE site (x int, y int, FOREIGN KEY (x, y) REFERENCES zone (a, b));
            INSERT INTO zone VALUES (1, 1), (2, 2);
            INSERT INTO site VALUES (1, 1);""")
    rules = suggest(path)
    assert rules_by_name(rules, "zone")["a + b is unique"] == {"unique": ["a", "b"]}
    assert rules_by_name(rules, "site")["x + y is in zone"]["references"] == {"table": "zone", "column": ["a", "b"]}
    assert check(path, rules=rules, rules_only=True).passed
    assert "references" not in suggest(path, table="site")


def test_keys_and_references_are_found_among_files(tmp_path):
    (tmp_path / "orders.csv").write_text("order_id\n" + "".join(f"{n}\n" for n in range(500, 600)))
    lines = "order_id,line\n" + "".join(f"{n},{line}\n" for n in range(500, 600) for line in (1, 2, 3))
    (tmp_path / "lines.csv").write_text(lines)
    rules = suggest(tmp_path)
    assert check(tmp_path, rules=rules, rules_only=True).passed
    (tmp_path / "lines.csv").write_text(lines + "500,1\n999,1\n")
    results = [rule for table in check(tmp_path, rules=rules, rules_only=True).tables for rule in table.rules]
    assert [rule.name for rule in results if not rule.passed] == ["order_id + line is unique", "order_id is in orders"]


def test_a_typed_column_gets_no_rule_on_its_type():
    rules = suggest(pa.table({"typed": range(30), "text": list(map(str, range(30)))})).to_dict()["rules"]
    assert [rule["column"] for rule in rules if "type" in rule] == ["text"]
