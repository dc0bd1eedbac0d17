"""What a diff says of how cells changed, and of the rows in which they did."""

import datetime
import random

import pyarrow as pa
import pytest

import assay

START = datetime.datetime(2024, 1, 2, 3, 4, 5, 678900)
MOMENTS = [START + datetime.timedelta(days=n, minutes=n, microseconds=n * 123_457) for n in range(8)]
NAMES = ["Zoë Müller-Lüdenscheidt", "René de la Fontaine", "José Álvarez Núñez", "Søren Åby Kierkegård"]
PRICES = [12.3456, 7.891, 1234.5678, 0.0789, 99.127]


def patterns(left, right, **options):
    tables = (pa.table({"id": range(len(cells)), "x": cells}) for cells in (left, right))
    (column,) = assay.diff(*tables, key="id", **options).tables[0].columns
    return [(pattern.text, pattern.count) for pattern in column.patterns]


@pytest.mark.parametrize(
    ("cells", "damage", "words"),
    [
        (MOMENTS, lambda at: at + datetime.timedelta(hours=2), "is 2 hours later"),
        (MOMENTS, lambda at: at - datetime.timedelta(hours=5.5), "is 5 hours 30 minutes earlier"),
        (MOMENTS, lambda at: at.replace(year=1924), "is 100 years earlier"),
        (MOMENTS, lambda at: at.replace(day=at.month, month=at.day), "has its day and month swapped"),
        (MOMENTS, lambda at: at.replace(microsecond=0), "is cut to the second"),
        (MOMENTS, lambda at: at.date(), "has lost its time of day"),
        (NAMES, lambda name: name[:10], "is cut at 10 characters"),
        (NAMES, str.upper, "is in capitals"),
        (NAMES, lambda name: name.ljust(30), "has gained spaces at its end"),
        (NAMES, lambda name: name.encode().decode("latin-1"), "is garbled, as by a wrong encoding"),
        (NAMES, lambda name: name.encode("ascii", "replace").decode(), "is garbled, as by a wrong encoding"),
        (NAMES, lambda name: f"{name}'s", 'has gained "\'s" at its end'),
        (NAMES, lambda _: None, "is null where it had a value"),
        ([None, None], lambda _: "", "is empty where it was null"),
        (["N/A", "N/A"], lambda _: None, "is null where it was 'N/A'"),
        (["00501", "01234"], int, "has lost its leading zeros"),
        (PRICES, lambda price: round(price, 2), "is rounded to 2 decimal places"),
        (PRICES, lambda price: price * 100, "is multiplied by 100"),
        (PRICES, lambda price: -price, "has the opposite sign"),
        (PRICES, lambda price: pa.scalar(price, pa.float32()).as_py(), "differs as a 32-bit float would"),
        ([3, 50, 700], lambda count: count + 10, "is 10 more"),
    ],
)
def test_one_damage_is_named(cells, damage, words):
    assert patterns(cells, list(map(damage, cells))) == [(words, len(cells))]


@pytest.mark.parametrize(
    ("left", "right", "words"),
    [
        ([float("nan"), float("inf"), float("nan")], [0.0, 7.0, 55.0], []),
        ([20_000_000, 30_000_000], [19_999_999, 29_999_999], ["is 1 less"]),
        ([5_000, 5_001, 5_002], [5_001, 5_002, 5_003], ["is 1 more"]),
        ([2**63 - 2, 2**62 + 1], [2**63 - 3, 2**62 + 5], []),
        ([START.replace(day=1)], [START.replace(day=1, microsecond=1)], []),
        (["0"], [""], []),
    ],
)
def test_no_harmless_cause_is_made_up(left, right, words):
    assert [text for text, _ in patterns(left, right)] == words


def test_each_cell_is_counted_beyond_the_sample():
    left = [START + datetime.timedelta(hours=n) for n in range(3_000)]
    right = [at + datetime.timedelta(hours=2 if n < 1_901 else 1, seconds=n == 7) for n, at in enumerate(left)]
    assert patterns(left, right) == [("is 2 hours later", 1_900), ("is 1 hour later", 1_099)]


def test_changes_at_random_have_no_pattern():
    draw = random.Random(1)
    assert patterns(*([draw.randrange(10**6) for _ in range(300)] for _ in "lr")) == []


def test_no_pattern_quotes_a_cell_where_values_are_left_out():
    assert patterns(["N/A", "N/A"], [None, None], values=False) == [("is null where it had a value", 2)]


def orders():
    draw = random.Random(2)
    return [
        {
            "id": n,
            "region": draw.choice("NSEW"),
            "day": datetime.date(2024, 1, 1) + datetime.timedelta(draw.randrange(365)),
            "note": draw.choice([None, "a", "b", "c"]),
            "sold": draw.randrange(1_000),
        }
        for n in range(1, 3_001)
    ]


@pytest.mark.parametrize(
    ("is_lost", "words"),
    [
        (lambda row: row["id"] > 2_700, "id is 2701 or more"),
        (lambda row: 2_500 < row["id"] <= 2_510, "id is from 2501 to 2510"),
        (lambda row: row["day"].month == 1, "day is 2024-01-31 or earlier"),
        (lambda row: row["region"] == "W", "region is 'W'"),
        (lambda row: row["note"] is None, "note has no value"),
        (lambda row: row["id"] % 9 == 4, None),
        (lambda row: row["region"] == "W" or row["id"] == 2_999 or row["id"] == 2_998, None),
    ],
)
def test_what_missing_rows_have_in_common_is_named(is_lost, words):
    rows = orders()
    (table,) = assay.diff(*map(pa.Table.from_pylist, (rows, [row for row in rows if not is_lost(row)]))).tables
    found = table.only_left_pattern
    assert (found and f"{found.column} {found.text}") == words


def test_what_changed_rows_have_in_common_is_named():
    rows = orders()
    changed = [row | {"sold": 0} if row["region"] == "N" else row for row in rows]
    assert "In all of them, region is 'N'." in str(assay.diff(*map(pa.Table.from_pylist, (rows, changed))))
