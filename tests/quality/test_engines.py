"""Checks, fixes and keys on a cluster: the planted faults are found, and all else is as on one machine."""

import csv
import random
import statistics

import pyarrow as pa
import pytest
from engines import parts_engine
from rule_checks import outcome_of

import assay
from assay.engine import BATCH_ROWS, Engine

TOWNS = ["Ashford", "Bramley", "Carlton", "Dunmore", "Eastwick", "Fairham", "Glenrock", "Holmbury"]
REGIONS = ["Uplands", "Coast", "Valley", "Marsh"]
ROWS = 400
RULES = """
rules:
  - {unique: id}
  - {column: amount, min: 0, where: region <> 'Marsh'}
  - {column: shop_id, references: {source: shops.csv, column: id}}
  - {check: id > lag(id) over (order by n)}
metrics:
  - {value: sum(n) // count(*)}
  - {value: median(n), where: n > 1}
"""


@pytest.fixture
def on_both(request, monkeypatch):
    """Runs some work on the cluster and locally, and gives the result that both must have."""
    backend = request.getfixturevalue("spark_backend") if getattr(request, "param", None) == "spark" else None
    if not backend:
        monkeypatch.setattr("assay.engine.local._MOST_COPIED_ROWS", 0)  # so that every look-up shuffles

    def run(work):
        results = []
        for make in (lambda memory: parts_engine(memory, backend), Engine):
            monkeypatch.setattr("assay.engine.factory._by_default", make)
            results.append(work())
        assert results[0] == results[1]
        return results[0]

    if backend:  # with real limits, small results come to the driver and cost no further job
        monkeypatch.setattr("engines.TinyLimits.is_small", lambda _, table: True)
    return run


@pytest.fixture
def orders(tmp_path):
    draw = random.Random(1)
    rows = [
        [n + 1, 1000 + n, TOWNS[n % 8], REGIONS[n % 4], draw.randrange(10, 90), 7001 + 3 * draw.randrange(30)]
        for n in range(ROWS)
    ]
    rows[4][2], rows[200][3], rows[204][4], rows[300][5], rows[398][1] = " Eastwick", "Coast", "oops", 7002, 1001
    rows = [[*row, 3 * row[4] if row[4] != "oops" else 90] for row in rows]
    rows[10][2], rows[100][6] = "Carltn", rows[100][6] + 20
    with (tmp_path / "orders.csv").open("w", newline="") as file:
        csv.writer(file).writerows([["n", "id", "town", "region", "amount", "shop_id", "price"], *rows])
    (tmp_path / "shops.csv").write_text("id,size\n" + "".join(f"{7001 + 3 * n},{n % 3}\n" for n in range(30)))
    (tmp_path / "rules.yaml").write_text(RULES)
    return tmp_path / "orders.csv"


def lines(path):
    return [line.split(",") for line in path.read_text("utf-8-sig").splitlines()[1:]]


@pytest.mark.parametrize("on_both", ["parts", "spark"], indirect=True)
def test_a_check_and_its_lists(on_both, orders):
    cells, bad_rows, rules = map(orders.with_name, ["cells.csv", "bad.csv", "rules.yaml"])

    def check():
        (table,) = assay.check(orders, rules=rules, cells=cells, bad_rows=bad_rows).tables
        return table, lines(cells), lines(bad_rows)

    table, flagged, broken = on_both(check)
    assert [rule.rows for rule in table.rules] == [[2, 399], [205], [301], [399]]
    assert [metric.value for metric in table.metrics] == [200, 201]
    assert [int(row[1]) for row in broken] == [2, 205, 301, 399]
    planted = {("5", "spacing"), ("201", "contradiction"), ("205", "wrong_type"), ("399", "repeated_key")}
    planted |= {("11", "misspelling"), ("101", "contradiction")}
    assert planted <= {(cell[1], cell[4]) for cell in flagged}


def test_a_fix(on_both, orders):
    def fix():
        return assay.fix(orders, output := orders.with_name("out.csv")).tables, lines(output)

    expected = lines(orders)
    expected[4][2] = "Eastwick"
    assert on_both(fix)[1] == expected


def test_keys_and_links(on_both, orders):
    def keys():
        found = assay.keys(orders, orders.with_name("shops.csv"))
        return found.tables, found.foreign_keys

    (table, _), (link,) = on_both(keys)
    assert (table.near_keys[0].columns, table.near_keys[0].repeated.rows) == (["id"], [2, 399])
    assert (link.columns, link.references, link.checked, link.orphans.rows) == (["shop_id"], "shops", ROWS, [301])


def test_common_aggregates_need_no_machine_to_see_all_rows(on_both, tmp_path, monkeypatch):
    def refusing(engine, sql, split=None, **tables):
        assert split or not tables["t"].is_spread
        return engine.query(sql, split, **tables)

    monkeypatch.setattr("assay.quality.rules.partials.attempt", refusing)
    numbers = list(range(-3, 60, 7))
    expected = {
        "sum(n) // 2": sum(numbers) // 2,
        "avg(n)": statistics.mean(numbers),
        "avg(tenth)": 0.1,
        "max(n) - min(n)": numbers[-1] - numbers[0],
        "count(*) filter (where n > 50)": 1,
        "count_if(n < 0) + count(n)": 1 + len(numbers),
        "sum(n) filter (where n > 99)": None,
    }
    rules = "metrics:\n" + "".join(f"  - value: {sql}\n" for sql in expected)
    table = pa.table({"n": numbers, "tenth": ["0.10"] * len(numbers)})
    assert on_both(lambda: [each.value for each in outcome_of(tmp_path, table, rules).metrics]) == [*expected.values()]


def test_more_suspects_and_keys_than_fit_one_batch(on_both, tmp_path):
    rows = 3 * BATCH_ROWS + 9_000
    padded = range(0, rows, 3)
    table = pa.table({"id": [f"{n} " if n in padded else str(n) for n in range(rows)] + ["1"]})
    (rules := tmp_path / "rules.yaml").write_text("rules: [{unique: id}]")
    (found,) = on_both(lambda: assay.check(table, rules=rules).tables)
    assert (found.findings[0].count, found.findings[0].rows[:3]) == (len(padded), [1, 4, 7])
    assert found.rules[0].rows == [2, rows + 1]
