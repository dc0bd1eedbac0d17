"""Faults that only another column reveals, each beside a sound table that looks like it."""

import datetime
import random

import numpy as np
import pytest
from flagging import flag

from assay.engine import BATCH_ROWS

ROWS = 400
START = datetime.date(2021, 1, 1)


def day(number):
    return START + datetime.timedelta(int(number))


def invoices():
    """Its figures are rounded as a shop's are: each by itself, to a cent."""
    r = random.Random(1)
    rows = []
    for n in range(ROWS):
        qty, price, discount = r.randint(1, 12), r.randint(500, 4000) / 100, r.choice([0, 0, 0.05, 0.1, 0.25])
        amount, shipping, refund = qty * price * (1 - discount), r.randint(100, 900) / 100, r.randint(0, 300) / 100
        ordered, wait = r.randrange(1200), r.randint(0, 20)
        lat, lon = r.uniform(40, 50), r.uniform(-9, 9)
        region, men, women = r.choice(["NW", "SE", "NE", "SW"]), r.randint(5, 60), r.randint(5, 60)
        money = {"price": price, "discount": discount, "amount": amount, "shipping": shipping, "refund": refund}
        money["total"] = amount + shipping - refund
        rows.append(
            {"n": n, "qty": qty}
            | {name: f"{value:.2f}" for name, value in money.items()}
            | {"ordered": day(ordered), "shipped": day(ordered + wait), "year": day(ordered).year}
            | {
                "lat": f"{lat:.4f}",
                "point": f"POINT ({lon:.6f} {lat:.6f})",
                "region": region,
                "ref": f"{region}-{n:04}",
            }
            | {"people": men + women, "men": men, "women": women, "pct_women": f"{100 * women / (men + women):.1f}"}
        )
    return {name: [row[name] for row in rows] for name in rows[0]}


def test_rounded_formulas_and_restatements_are_no_fault():
    assert flag(invoices()).cells == []


def test_each_breach_is_blamed_on_its_cell():
    table, right = invoices(), invoices()
    faults = [
        ("total", lambda row: f"{float(row['total']) + 0.5:.2f}", "miscalculated"),
        ("amount", lambda row: f"{float(row['amount']) + 3:.2f}", "miscalculated"),
        ("qty", lambda row: row["qty"] % 12 + 1, "miscalculated"),
        ("people", lambda row: row["people"] + 1, "miscalculated"),
        ("women", lambda row: row["women"] + 4, "miscalculated"),
        ("men", lambda row: row["men"] + 4, "miscalculated"),
        ("shipped", lambda row: row["ordered"] - datetime.timedelta(9), "out_of_order"),
        ("year", lambda row: 2021 if row["year"] > 2022 else 2024, "contradiction"),
        ("lat", lambda row: f"{90 - float(row['lat']):.4f}", "contradiction"),
        ("region", lambda row: "NW" if row["region"] != "NW" else "SE", "contradiction"),
    ]
    expected = {}
    for at, (name, spoil, kind) in enumerate(faults):
        table[name][30 * at] = spoil({name: cells[30 * at] for name, cells in right.items()})
        expected[30 * at + 1, name] = kind
    found = flag(table)
    assert found.kinds == expected
    for cell in found.cells:
        assert 0.5 <= cell["confidence"] <= 1
        assert not cell["safe"]
        if cell["column"] in ("qty", "people", "women", "men", "year"):
            assert cell["suggestion"] == str(right[cell["column"]][cell["row"] - 1])
    messages = {finding.column: finding.message for finding in found.flags.findings}
    assert messages["total"] == "In nearly all other rows, total = amount + shipping - refund."
    assert messages["shipped"] == "The date is before ordered, which it follows in nearly all other rows."


def test_a_finding_keeps_its_id_as_rows_come():
    table = invoices()
    table["total"][3] = f"{float(table['total'][3]) + 1:.2f}"
    (few,), (many,) = (flag({k: v[:rows] for k, v in table.items()}).flags.findings for rows in (150, ROWS))
    assert few.id == many.id


def test_a_breach_is_found_far_beyond_the_sample():
    a, b = np.random.default_rng(2).integers(0, 900, (2, BATCH_ROWS + 500))
    total = a + b
    total[-1] += 7
    assert flag({"n": range(len(a)), "a": a, "b": b, "total": total}).kinds == {(len(a), "total"): "miscalculated"}


def test_a_long_sum_of_adjacent_columns():
    parts = np.random.default_rng(3).integers(0, 50, (14, ROWS))
    everyone = parts.sum(axis=0)
    everyone[5] -= 3
    (finding,) = flag({"everyone": everyone} | {f"age{n}": part for n, part in enumerate(parts)}).flags.findings
    assert (finding.column, finding.rows) == ("everyone", [6])
    assert "age0 + age1 + ... + age13" in finding.message


def test_sums_that_are_often_off_by_one_were_rounded():
    a, b = np.random.default_rng(4).integers(10, 900, (2, ROWS))
    total = a + b - (np.arange(ROWS) % 14 == 0)
    total[9] += 40
    assert flag({"a": a, "b": b, "total": total}).kinds == {(10, "total"): "miscalculated"}


def test_ids_that_repeat_as_often_as_chance_has_it_are_no_key():
    users = np.random.default_rng(4).integers(0, 400_000, 2_000)
    assert len(set(users)) < len(users)
    assert flag({"n": range(2_000), "user_id": users}).cells == []


def test_thousands_that_are_rounded_apart_add_up():
    parts = np.random.default_rng(4).uniform(10, 900, (3, ROWS))
    table = dict(zip("abc", parts.round().astype(int), strict=True)) | {"total": parts.sum(axis=0).round().astype(int)}
    table["total"][9] += 40
    assert flag(table).kinds == {(10, "total"): "miscalculated"}


@pytest.mark.parametrize("seed", range(3))
def test_unrelated_columns_break_nothing(seed):
    r = np.random.default_rng(seed)
    table = {f"grade{n}": r.integers(1, 7, ROWS) for n in range(8)} | {f"x{n}": r.normal(50, 9, ROWS) for n in range(4)}
    table |= {"kind": r.choice(["tea", "coffee"], ROWS), "a": list(map(day, r.normal(500, 60, ROWS)))}
    table["b"] = list(map(day, r.normal(680, 60, ROWS)))
    assert flag(table).cells == []


def test_a_missed_deadline_and_other_terms_are_no_fault():
    r = random.Random(5)
    ordered = [r.randrange(150) for _ in range(800)]
    due = [each + r.choices([28, 14, 42], [90, 5, 5])[0] for each in ordered]
    shipped = [each + min(1 + r.expovariate(1 / 8), 40) for each in ordered]
    dates = {"ordered": ordered, "due": due, "shipped": shipped}
    assert flag({"n": range(800)} | {name: list(map(day, days)) for name, days in dates.items()}).cells == []


def test_a_hiring_before_the_birth():
    r = random.Random(6)
    born = [r.randrange(-20_000, -9_000) for _ in range(ROWS)]
    hired = [each + r.randrange(7_000, 9_000) for each in born]
    at = born.index(sorted(born)[-20])
    hired[at] = born[at] - 300
    table = {"born": list(map(day, born)), "hired": list(map(day, hired))}
    assert flag(table).kinds == {(at + 1, "hired"): "out_of_order"}


def test_a_rule_that_another_column_switches_off_is_no_fault():
    table = {name: cells for name, cells in invoices().items() if name in ("n", "men", "women", "people")}
    table["site"] = ["school" if n % 25 == 0 else "office" for n in range(ROWS)]
    table["people"] = [each + (n % 25 == 0) * (3 + n % 7) for n, each in enumerate(table["people"])]
    table["women"][25], table["people"][25] = 6, table["men"][25] + 45
    table["people"][1] += 5
    assert flag(table).kinds == {(2, "people"): "miscalculated"}


def test_a_flag_beside_a_twin_that_is_always_true():
    table = {"n": range(ROWS), "activebool": [True] * ROWS, "active": [int(n % 100 > 0) for n in range(ROWS)]}
    assert flag(table).kinds == {(n + 1, "active"): "contradiction" for n in range(0, ROWS, 100)}


@pytest.mark.parametrize(("percent", "factor"), [(2, 100), (25, 100), (40, 100), (15, 0.001)])
def test_a_second_unit(percent, factor):
    r = random.Random(7)
    right = [r.randint(1000, 9999) / 100 for _ in range(1000)]
    spoiled = set(r.sample(range(1000), 10 * percent))
    found = flag({"n": range(1000), "x": [round(x * factor, 5) if n in spoiled else x for n, x in enumerate(right)]})
    assert found.kinds == {(n + 1, "x"): "unit" for n in spoiled}
    assert all(float(cell["suggestion"]) == right[cell["row"] - 1] for cell in found.cells)


def test_two_real_humps_are_no_second_unit():
    r = np.random.default_rng(8)
    is_large = r.random(1000) < 0.25
    humps = {"bytes": np.where(is_large, r.normal(30_000, 4_000, 1000), r.normal(70, 9, 1000)).round()}
    assert flag(humps | {"wide": 10 ** r.uniform(0, 4, 1000)}).cells == []
    prices = r.integers(10, 99, 1000) * np.where(is_large, 100, 1)
    assert flag({"n": range(1000), "price": prices, "currency": np.where(is_large, "JPY", "EUR")}).cells == []


def test_a_wide_column_with_a_thin_place_is_no_second_unit():
    sizes = np.concatenate([np.linspace(4, 5.85, 70), np.linspace(6.1, 7.9, 150)])
    assert "unit" not in flag({"population": (10**sizes).round()}).kinds.values()


def test_an_outlier_within_its_group():
    r = np.random.default_rng(9)
    kinds = r.choice(["bicycle", "scooter", "car", "van"], ROWS)
    usual = {"bicycle": 14, "scooter": 110, "car": 1400, "van": 2100}
    weights = np.array([usual[kind] for kind in kinds]) * r.normal(1, 0.08, ROWS).round(3)
    table = {"n": range(ROWS), "kind": kinds, "kg": weights}
    assert flag(table).cells == []
    bicycle, van = (kinds.tolist().index(kind) for kind in ("bicycle", "van"))
    weights[[bicycle, van]] = 1390.5, 105.5
    assert flag(table).kinds == {(bicycle + 1, "kg"): "outlier", (van + 1, "kg"): "outlier"}


def test_a_dear_product_is_no_outlier():
    r = random.Random(10)
    prices = {f"P{n:02}": r.randint(800, 3000) / 100 for n in range(60)} | {"P60": 263.5}
    products = r.choices(list(prices), k=1000)
    assert flag({"n": range(1000), "product": products, "price": [prices[each] for each in products]}).cells == []


def test_an_empty_cell_that_another_column_explains_is_no_fault():
    r = random.Random(11)
    countries = r.choices(["France", "Spain", "Italy", "Ireland"], [30, 30, 30, 3], k=ROWS)
    postcodes = [None if each == "Ireland" else str(r.randint(10_000, 99_999)) for each in countries]
    postcodes[lost := countries.index("Spain")] = None
    rented = [day(n // 2) for n in range(ROWS)]
    returned = [None if n > 380 and n % 2 else day(n // 2 + r.randint(1, 9)) for n in range(ROWS)]
    table = {"n": range(ROWS), "country": countries, "postcode": postcodes, "rented": rented, "returned": returned}
    assert flag(table).kinds == {(lost + 1, "postcode"): "missing"}


def test_an_empty_cell_is_a_fault_where_its_group_has_a_value():
    firms = [f"F{n % 40:02}" for n in range(ROWS)]
    cities = [f"Town {chr(65 + n % 20)}" if n % 40 < 28 else None for n in range(ROWS)]
    cities[3] = None
    assert flag({"n": range(ROWS), "firm": firms, "city": cities}).kinds == {(4, "city"): "missing"}


def test_a_part_that_is_seldom_there_belongs_to_the_sum():
    ground, upper, attic = np.random.default_rng(12).integers(100, 900, (3, ROWS))
    attic[np.arange(ROWS) % 50 > 0] = 0
    assert flag({"area": ground + upper + attic, "ground": ground, "upper": upper, "attic": attic}).cells == []
