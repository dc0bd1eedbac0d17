import itertools
import json
import random

import numpy as np
import pyarrow as pa
import pytest
from commands import ROOT
from commands import assay as run
from hypothesis import given
from hypothesis import strategies as st

import assay


def keys(options=None, **columns):
    return assay.keys(pa.table(columns), **options or {}).tables[0]


@given(st.lists(st.tuples(*[st.integers(0, 3)] * 4, st.none() | st.integers(0, 9)), min_size=2, max_size=9))
def test_keys_are_unique_and_minimal_and_one_is_found_if_there_is_any(rows):
    columns = dict(zip("abcde", map(list, zip(*rows, strict=True)), strict=True))

    def is_key(names):
        values = list(zip(*(columns[name] for name in names), strict=True))
        return len(set(values)) == len(rows) and None not in itertools.chain(*values)

    unique = [set(names) for size in (1, 2, 3) for names in itertools.combinations(columns, size) if is_key(names)]
    minimal = [key for key in unique if not any(other < key for other in unique)]
    found = keys(**columns).keys
    assert all(set(key) in minimal for key in found)
    assert bool(found) == bool(minimal)


@pytest.mark.parametrize(
    ("cells", "is_key"),
    [
        (["1", "2", "1.0"], False),
        (["0.0", "-0.0", "1.5"], False),
        (["2024-01-31", "31 Jan 2024", "2024-02-01"], False),
        (["a", "b", None], False),
        (["1", "2", "3", "N/A"], False),
        (["007", "7", "07"], True),
        (["a", "A", "b"], True),
        (["1", "2", "3", "4", "x5"], True),
        (["9007199254740992", "9007199254740993"], True),
        ([str(10**45), str(10**45 + 1)], True),
        (["x" * 100 + middle + "x" * 100 for middle in "ab"], True),
        ([], False),
    ],
)
def test_values_compare_typed(cells, is_key):
    assert keys(v=pa.array(cells, pa.string())).keys == [["v"]] * is_key


def test_the_primary_key_comes_first_and_accidents_are_left_out():
    draw, rows = random.Random(1), range(300)
    table = keys(
        note=[f"a remark of several words, number {n}" for n in rows],
        price=[draw.random() for _ in rows],
        login=[f"u{n}" for n in rows],
        **{name: [draw.randrange(200) for _ in rows] for name in "xyz"},
        id=list(rows),
    )
    assert (table.keys, table.near_keys) == ([["id"], ["login"]], [])


def test_a_near_key_names_its_offending_rows_and_is_not_mended_by_another_column():
    table = keys(id=[*range(1, 99), 7, None], colour=["red", "blue"] * 49 + ["blue", "red"])
    (near,) = table.near_keys
    assert (table.keys, near.columns, near.missing.rows) == ([], ["id"], [100])
    assert vars(near.repeated) == {"count": 2, "rows": [7, 99], "examples": [["7"]], "keys": []}


def test_a_rare_second_version_makes_a_key_of_two_columns():
    table = keys(id=[*range(200), 5], version=[1] * 200 + [2])
    assert (table.keys, table.near_keys) == ([["id", "version"]], [])


@pytest.mark.parametrize("repeats", [False, True])
def test_the_last_row_of_a_long_table_has_a_say(repeats):
    numbers = np.random.default_rng(0).permutation(300_000)
    numbers[-1] = numbers[0] if repeats else numbers[-1]
    table = keys({"memory": "200MB"}, order=numbers // 3, line=numbers % 3)
    assert table.keys == [["order", "line"]] * (not repeats)
    assert [near.repeated.rows for near in table.near_keys] == [[1, 300_000]] * repeats


def test_a_bounded_search_says_so():
    draw = random.Random(1)
    table = keys(**{f"q{n}": [draw.randrange(3) for _ in range(100)] for n in range(200)})
    assert table.keys == []
    assert "24 likeliest of 200 columns" in table.bounded[0]


def test_the_command_on_the_examples(tmp_path):
    sources = [ROOT / "examples" / name for name in ("customers.csv", "orders.csv")]
    (link,) = json.loads(run("keys", *sources, "--json").stdout)["foreign_keys"]
    assert (link["table"], link["columns"], link["to"]) == ("orders", ["customer_id"], ["customer_id"])
    assert "3 orphans" in run("keys", *sources, "-o", tmp_path / "keys.html").stdout
    assert "<svg" in (tmp_path / "keys.html").read_text(encoding="utf-8")
    assert ".html" in run("keys", *sources, "-o", tmp_path / "keys.png", status=2).stderr
