import random

import pytest
from flagging import flag

from assay.engine import BATCH_ROWS

TOWNS = [
    *("Ashford", "Bramley", "Carlton", "Dunmore", "Eastwick", "Fairham"),
    *("Glenrock", "Holmbury", "Ironvale", "Kingsmere", "Larkhill", "Millbrook"),
]
REGIONS = ["Uplands", "Coast", "Valley", "Marsh"]


def places(rows=600):
    return {
        "n": list(range(rows)),
        "town": [TOWNS[n % 12] for n in range(rows)],
        "region": [REGIONS[n % 4] for n in range(rows)],
    }


@pytest.mark.parametrize("rows", [600, BATCH_ROWS + 600])
def test_a_town_in_the_wrong_region(rows):
    table = places(rows)
    table["region"][-12] = wrong = REGIONS[(rows + 1) % 4]
    (cell,) = flag(table).cells
    assert tuple(cell.values())[:6] == (rows - 11, "region", wrong, "contradiction", REGIONS[rows % 4], False)


def test_two_towns_of_one_name_are_no_fault():
    table = places()
    table["region"][:120:12] = ["Coast"] * 10
    assert flag(table).cells == []


def test_a_tendency_accuses_nobody():
    r = random.Random(1)
    days = [r.randrange(100) for _ in range(3000)]
    status = ["closed" if day + r.randrange(8) < 50 else "open" for day in days]
    assert flag({"n": range(3000), "day": days, "status": status}).cells == []


def test_the_odd_one_of_three_columns_takes_the_blame():
    table = places() | {"code": [f"T{n % 12:02}" for n in range(600)], "zip": [f"{n % 12:05}" for n in range(600)]}
    table["code"][0] = "T05"
    assert flag(table).kinds == {(1, "code"): "contradiction"}


@pytest.mark.parametrize(("written", "fixed"), [("Ashfprd", "Ashford"), ("Ashfords", "Ashfords"), ("Zed", "Zed")])
def test_a_slip_is_mended_where_a_dependency_confirms_it(written, fixed):
    table = places() | {"code": [f"T{n % 12:02}" for n in range(600)]}
    table["town"][0] = written
    found = flag(table)
    assert [cell["suggestion"] for cell in found.cells] == ["Ashford"]
    assert found.fixed["town"][0].as_py() == fixed


def test_an_identifier_that_is_reused_settles_nothing():
    r = random.Random(2)
    table = {"n": range(800), "flight": [f"F{n // 20:02}" for n in range(800)]}
    for name in ("departure", "arrival", "distance"):
        seasons = [r.sample(range(100, 900), 2) for _ in range(40)]
        table[name] = [seasons[n // 20][n % 20 > 12] for n in range(800)]
    assert flag(table).cells == []


def test_a_running_total_does_not_settle_its_region():
    r = random.Random(3)
    totals, table = dict.fromkeys(TOWNS, 0), {"n": range(3600), "town": TOWNS * 300, "cases": []}
    for n, town in enumerate(table["town"]):
        totals[town] += r.randint(1, 60) * (n // 12 % 30 < 6)
        table["cases"].append(totals[town])
    assert "contradiction" not in flag(table).kinds.values()


def test_a_flag_that_disagrees_with_its_twin():
    is_open = random.Random(4).choices([0, 1], k=400)
    state = [["closed", "open"][each] for each in is_open]
    is_open[7] = 1 - is_open[7]
    table = {"n": range(400), "is_open": is_open, "state": state}
    assert flag(table).kinds == {(8, "is_open"): "contradiction", (8, "state"): "contradiction"}
    assert flag(table | {"code": [each[0].upper() for each in state]}).kinds == {(8, "is_open"): "contradiction"}


def test_rows_that_differ_on_a_value_still_agree_that_there_is_one():
    r = random.Random(5)
    truths = r.sample(range(100, 900), 40)
    heights = [truths[n // 20] + r.choice([0, 0, 0, 1, 2]) if r.random() > 0.15 else None for n in range(800)]
    found = flag({"n": range(800), "tower": [f"T{n // 20:02}" for n in range(800)], "height": heights})
    assert found.kinds == {(n + 1, "height"): "missing" for n, height in enumerate(heights) if height is None}


def test_cells_that_go_missing_together_are_found_by_a_filled_determinant():
    r = random.Random(6)
    table = {"n": range(800), "tower": [f"T{n // 20:02}" for n in range(800)]}
    is_lost = [n % 20 in r.sample(range(20), 3) for n in range(800)]
    surveys = [2 * (n // 20) + (r.random() < 0.25) for n in range(800)]
    for name in ("height", "width"):
        sizes = r.sample(range(100, 900), 80)
        table[name] = [None if lost else sizes[survey] for survey, lost in zip(surveys, is_lost, strict=True)]
    assert {row for row, _ in flag(table).kinds} == {n + 1 for n in range(800) if is_lost[n]}


def test_large_tables_take_another_way_to_the_same_cells(monkeypatch):
    table = places() | {"code": [f"T{n % 12:02}" for n in range(600)]}
    table["town"][0], table["region"][5], table["code"][9], table["region"][20] = "Ashfprd", "Marsh", "T03", None
    small = flag(table)
    monkeypatch.setattr("assay.engine.table._MOST_CELLS_AT_ONCE", 0)
    assert flag(table).cells == small.cells
    assert set(small.kinds) == {(1, "town"), (6, "region"), (10, "code"), (21, "region")}


def test_a_small_table_needs_no_sql(monkeypatch):
    monkeypatch.delattr("assay.engine.local.Engine.connect")
    net, tax = (random.Random(seed).choices(range(100, 900), k=600) for seed in (7, 8))
    table = places() | {"net": net, "tax": tax, "total": [a + b for a, b in zip(net, tax, strict=True)]}
    table["region"][5] = "Marsh"
    table["total"][9] += 20
    found = flag({name: [*cells, cells[-1]] for name, cells in table.items()})
    assert found.kinds.keys() == {(6, "region"), (10, "total"), (601, None)}
