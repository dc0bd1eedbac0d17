"""Each operation gives Python's answer on every engine."""

import datetime
import decimal
import math
import random
from collections import Counter

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest
from engines import InProcess, parts_engine

from assay import AssayError
from assay.engine import (
    count_ahead,
    count_duplicate_rows,
    count_values,
    join_split,
    least_per_key,
    look_up,
    possible_repeats,
    transform_groups,
)
from assay.engine.binder import QueryError, attempt

DRAW = random.Random(1)
KEYS = [DRAW.randrange(40) for _ in range(200)]
WORDS = [DRAW.choice(["a", "B", "é", "", "z ", "\U0001f600", "\uffff", None]) for _ in KEYS]
LONG_DECIMALS = pa.table({"k": [decimal.Decimal(DRAW.randrange(10**24)).scaleb(-22) for _ in range(30)]})
NUMBERS = pa.schema([("n", pa.int64())])


def loaded(engine, **columns):
    table = pa.table(columns)
    return engine.load(table.schema, table.to_batches())


def values(table):
    return table.to_arrow().to_pydict()


def rows(table):
    return list(zip(*values(table).values(), strict=True))


def test_kernels_see_each_row_once_and_know_where_it_stands(engine):
    def odd_positions(batch, before):
        positions = np.arange(before, before + len(batch))[batch["k"].to_numpy() % 2 == 1]
        return pa.record_batch([positions], NUMBERS), len(batch)

    table = loaded(engine, k=KEYS)
    made, sizes = engine.tally(table, NUMBERS, odd_positions)
    assert values(made)["n"] == [at for at, key in enumerate(KEYS) if key % 2]
    assert sum(sizes) == len(KEYS)
    assert (
        np.concatenate(list(engine.gather(table, lambda batch: batch[0].to_numpy(), np.concatenate))).tolist() == KEYS
    )
    assert not engine.transform(table, table.schema, lambda batch, _: batch[:0]).rows


def test_views_and_tables_side_by_side(engine):
    table = loaded(engine, k=KEYS, w=WORDS)
    shifted = table.select(["k"]).derive(
        NUMBERS, lambda batch, at: pa.record_batch([batch[0].to_numpy() + np.arange(at, at + len(batch))], NUMBERS)
    )
    ordered = engine.sort(table.select(["k"]), ["k"]).rename(["o"]).cast(pa.schema([("o", pa.string())]))
    small = engine.store(pa.schema([("s", pa.int64())]), [pa.record_batch({"s": KEYS[::-1]})])
    both = engine.beside([table, shifted, ordered, small]).numbered()
    assert values(both.select(["o", "row", "w", "n", "s"])) == {
        "o": list(map(str, sorted(KEYS))),
        "row": list(range(1, 201)),
        "w": WORDS,
        "n": [key + at for at, key in enumerate(KEYS)],
        "s": KEYS[::-1],
    }
    assert [n for batch in both.select(["row"]).take(np.array([0, 150, 199])) for n in batch[0].to_pylist()] == [
        1,
        151,
        200,
    ]
    chained = engine.chain([table.select(["k"]), small.rename(["k"]), table.select(["k"])])
    assert [key for batch in chained.stream() for key in batch[0].to_pylist()] == KEYS + KEYS[::-1] + KEYS


def test_text_sorts_by_code_point_and_nulls_come_last(engine):
    expected = sorted(zip(WORDS, KEYS, strict=True), key=lambda row: (row[0] is None, row[0], -row[1]))
    assert rows(engine.sort(loaded(engine, w=WORDS, k=KEYS), ["w", "k"], descending=["k"])) == expected
    floats = loaded(engine, x=[1.5, None, math.nan, -math.inf, 0.0] * 3)
    assert str(values(engine.sort(floats, ["x"], ["x"]))["x"][::3]) == "[nan, 1.5, 0.0, -inf, None]"


def test_groups_stay_in_one_batch(engine):
    grouped = engine.grouped(loaded(engine, k=KEYS), "k")
    found = engine.gather(grouped, lambda batch: Counter(batch[0].to_pylist()))
    assert sorted(pair for counts in found for pair in counts.items()) == sorted(Counter(KEYS).items())


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (pa.array(range(30), pa.int32()), [decimal.Decimal(n * 100) / 100 for n in range(30)]),
        ([datetime.date(2020, 1, n) for n in range(1, 31)], [datetime.datetime(2020, 1, n) for n in range(1, 31)]),
        (pa.array([n / 10 for n in range(30)], pa.float32()), [decimal.Decimal(n) / 10 for n in range(30)]),
        (range(30), [f"0{n}" for n in range(30)]),
        ([pa.MonthDayNano([n, 0, 0]) for n in range(30)], [pa.MonthDayNano([0, 30 * n, 0]) for n in range(30)]),
        (duckdb.sql("SELECT k::DOUBLE FROM LONG_DECIMALS").to_arrow_table()[0], LONG_DECIMALS[0].to_pylist()),
    ],
    ids=["decimal", "date", "float32", "text", "interval", "long decimal"],
)
@pytest.mark.parametrize("engine", ["duckdb", "parts"], indirect=True)
def test_keys_of_different_types_meet(engine, ours, theirs):
    sql = "SELECT l.row, r.row AS other FROM l LEFT JOIN r ON l.a = r.b"
    left, right = loaded(engine, a=ours).numbered(), loaded(engine, b=theirs[::-1]).numbered()
    found = engine.query(sql, {"l": ["a"], "r": ["b"]}, l=left, r=right)
    assert sorted(rows(found)) == [(n, 31 - n) for n in range(1, 31)]


def test_queries_in_stretches_keep_the_order_and_see_all_of_other_tables(engine):
    table, wanted = loaded(engine, k=KEYS).numbered(), loaded(engine, k=[1, 2, 3, 4])
    sql = "SELECT row FROM t WHERE k IN (FROM wanted) AND k NOT IN (FROM barred) ORDER BY row"
    found = engine.query(sql, {"t": []}, t=table, wanted=wanted, barred=pa.table({"k": [2]}))
    assert values(found)["row"] == [row for row, key in enumerate(KEYS, 1) if key in (1, 3, 4)]
    assert values(engine.rows_at(table, found))["k"] == [key for key in KEYS if key in (1, 3, 4)]
    assert rows(engine.query("SELECT count(DISTINCT k) FROM t", {}, t=table)) == [(len(set(KEYS)),)]


def test_counts_and_repeats(engine):
    table = loaded(engine, k=KEYS, w=WORDS)
    count_ahead(table, table.names)
    assert dict(rows(count_values(engine, table, "w"))) == Counter(WORDS)
    assert dict(rows(count_values(engine, table, "k"))) == Counter(KEYS)
    assert sum(values(count_values(engine, table, "w", "k"))["count"]) == sum(KEYS)
    pairs = Counter(zip(KEYS, WORDS, strict=True))
    assert count_duplicate_rows(engine, table, ["k"]) == len(KEYS) - len(pairs)
    tied = rows(possible_repeats(engine, table, ["k", "w"]))
    assert [row for row in tied if pairs[row] > 1] == [row for row in zip(KEYS, WORDS, strict=True) if pairs[row] > 1]


def test_the_first_failure_arrives_as_it_was_raised(engine):
    def failing(batch, before):
        if (at := pc.index(batch[0], KEYS[90]).as_py()) >= 0:
            raise QueryError(f"Row {before + at}.", is_overflow=True)
        return batch

    table = loaded(engine, k=KEYS, w=WORDS)
    with pytest.raises(QueryError, match=rf"^Row {KEYS.index(KEYS[90])}\.$") as raised:
        engine.transform(table, table.schema, failing)
    assert raised.value.is_overflow
    with pytest.raises(AssayError, match=r"^The SQL failed on some of the data \(conversion error\)\.$"):
        attempt(engine, "SELECT w::INT FROM t", {"t": ["k"]}, t=table)


@pytest.mark.parametrize("most_copied", [0, 100])
def test_a_look_up_copies_a_small_table_and_shuffles_a_large_one(engine, monkeypatch, most_copied):
    monkeypatch.setattr("assay.engine.local._MOST_COPIED_ROWS", most_copied)
    known = loaded(engine, k=range(0, 40, 2))
    split = join_split({"t": ["k"], "known": ["k"]}, known)
    assert ("known" in split) == (not most_copied)
    found = engine.query("FROM t ANTI JOIN known USING (k)", split, t=loaded(engine, k=KEYS), known=known)
    assert sorted(values(found)["k"]) == sorted(key for key in KEYS if key % 2)


def test_a_task_that_gives_other_rows_when_it_is_run_again_fails_the_work():
    class Speculating(InProcess):
        def keep(self, frame):
            return frame

    def fickle(batch, _):
        return batch[: random.randrange(10, 60)]

    random.seed(1)
    with parts_engine(backend=Speculating()) as engine:
        table = loaded(engine, k=KEYS)
        with pytest.raises(AssayError, match="ran a task twice"):
            engine.transform(table, table.schema, fickle).to_arrow()


@pytest.fixture(params=["in Arrow", "in SQL"])
def either_way(request, monkeypatch):
    """Gives an engine of several parts, for which no table is small in the second case."""
    if request.param == "in SQL":
        monkeypatch.setattr("assay.engine.table._MOST_CELLS_AT_ONCE", 0)
        monkeypatch.setattr("assay.engine.local._MOST_COPIED_ROWS", 0)
    with parts_engine() as opened:
        yield opened


def test_a_look_up_by_two_keys(either_way):
    words, numbers = [word or "" for word in WORDS], list(range(len(KEYS)))
    known = {pair: n for n, pair in enumerate(zip(KEYS, words, strict=True)) if n % 3 == 0}
    listed = loaded(either_way, k=[k for k, _ in known], w=[w for _, w in known], found=list(known.values()))
    table = loaded(either_way, n=numbers, k=KEYS, w=words)
    left = [(n, k, w, known.get((k, w))) for n, k, w in zip(numbers, KEYS, words, strict=True)]
    expected = {
        "left": left,
        "inner": [row for row in left if row[-1] is not None],
        "anti": [row[:-1] for row in left if row[-1] is None],
    }
    assert {join: sorted(rows(look_up(either_way, table, listed, ["k", "w"], join))) for join in expected} == expected


def test_a_kernel_sees_whole_groups(either_way):
    table = loaded(either_way, n=list(range(len(KEYS), 0, -1)), k=KEYS, w=WORDS)
    last = {(k, w): n for n, k, w in rows(table)}
    least = transform_groups(either_way, table, ["k", "w"], table.schema, lambda b: least_per_key(b, ["k", "w"], "n"))
    assert rows(either_way.sort(least, ["n"])) == sorted((n, *pair) for pair, n in last.items())
