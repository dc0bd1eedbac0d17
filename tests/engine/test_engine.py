import datetime
import decimal
import random
from collections import Counter

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from assay import AssayError
from assay.engine import (
    BATCH_ROWS,
    Engine,
    count_duplicate_rows,
    count_values,
    parse_size,
    possible_repeats,
    quote_name,
    quote_text,
)
from assay.engine.codes import with_codes
from assay.engine.storage import StoredTable, TableStorage

ROWS = BATCH_ROWS + 9_000
KINDS = {
    "text": (pa.string(), lambda n: f"{'long prefix ' * (n % 9)}{n}{'é' * (n % 3)}"),
    "integer": (pa.int32(), lambda n: n - 50),
    "float": (pa.float64(), lambda n: n / 7 if n > 1 else [0.0, -0.0][n]),
    "decimal": (pa.decimal256(50, 2), lambda n: decimal.Decimal(n) / 100),
    "timestamp": (pa.timestamp("ms"), lambda n: datetime.datetime(2020, 1, 1) + datetime.timedelta(seconds=n)),
}


def stored(engine, **columns):
    table = pa.table(columns)
    return engine.store(table.schema, table.to_batches(30_000))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("spread", [5, 50_000, 20_000_000])
def test_each_way_of_counting_agrees_with_python(kind, spread):
    arrow_type, make = KINDS[kind]
    draw = random.Random(1)
    values = [make(draw.randrange(spread)) for _ in range(ROWS)] + [None, None, make(0), make(1)]
    with Engine() as engine:
        counted = count_values(engine, stored(engine, v=pa.array(values, arrow_type)), "v").to_arrow()
    assert counted.schema[0].type == arrow_type
    assert counted.num_rows == len(set(values))
    assert dict(zip(*counted.to_pydict().values(), strict=True)) == Counter(values)


@pytest.mark.parametrize("rows", [0, 900, ROWS])
def test_duplicate_rows(rows):
    draw = random.Random(1)
    records = [(draw.randrange(rows // 9), draw.choice(["x", "", None]), draw.randrange(9)) for _ in range(rows)]
    with Engine() as engine:
        table = stored(engine, **{name: [record[at] for record in records] for at, name in enumerate(["h", 'b"', "n"])})
        assert count_duplicate_rows(engine, table, ["h"]) == len(records) - len(set(records))


def test_a_table_past_the_budget_spills_and_leaves_nothing():
    storage, table = TableStorage(budget=2_000), pa.table({"a": range(1_000), "b": [str(n) for n in range(1_000)]})
    held = StoredTable(storage, table.schema, table.to_batches(100))
    folder = storage.new_path().parent
    assert len(list(folder.iterdir())) == 1
    assert held.select(["b", "a"]).to_arrow() == table.select(["b", "a"])
    del held
    assert not list(folder.iterdir())
    assert storage.reserve(2_000)
    storage.close()
    assert not folder.exists()


def test_queries_reach_no_file(tmp_path):
    (path := tmp_path / "secret.txt").write_text("x")
    with Engine() as engine, pytest.raises(Exception, match="disabled by configuration"):
        engine.query(f"FROM read_text('{path}')")


@settings(max_examples=10)
@given(st.lists(st.text(), min_size=20, max_size=20))
def test_text_stays_text_in_a_query(texts):
    with Engine() as engine:
        sql = ", ".join(quote_text(text) + " AS " + quote_name(f'{n}"; --') for n, text in enumerate(texts))
        assert [column[0].as_py() for column in engine.query(f"SELECT {sql}").to_arrow()] == texts


def test_sizes():
    assert [parse_size(text) for text in ("500MB", "1.5 gb", "2GiB", "4g")] == [5e8, 1.5e9, 2**31, 4e9]
    with pytest.raises(AssayError, match="such as 500MB"):
        parse_size("500")


@pytest.mark.parametrize("kind", ["text", "decimal", "timestamp"])
def test_values_too_many_for_buckets_are_counted_by_a_query(kind, monkeypatch):
    arrow_type, make = KINDS[kind]
    values = [make(n * 7 % 20_000) for n in range(ROWS)] + [None]
    with Engine() as engine:
        table = stored(engine, v=pa.array(values, arrow_type))
        monkeypatch.setattr(engine, "memory", 10**6)
        monkeypatch.setattr(engine, "connect", Engine().connect)
        counted = count_values(engine, table, "v").to_arrow()
        assert engine._database
    assert sorted(zip(*counted.to_pydict().values(), strict=True), key=str) == sorted(Counter(values).items(), key=str)


@pytest.mark.parametrize("memory", [10**9, 10**7], ids=["one pass", "several"])
@pytest.mark.parametrize("repeats", [0, 3, 100_000])
def test_possible_repeats_are_all_that_repeat_and_few_more(repeats, memory):
    """Among so many, some hashes share their upper half by chance."""
    keys = random.Random(1).sample(range(10**12), 400_000)
    keys += keys[:repeats]
    with Engine() as engine:
        engine.memory = memory
        found = possible_repeats(engine, stored(engine, k=keys), ["k"]).to_arrow()["k"].to_pylist()
    assert {key for key, count in Counter(found).items() if count == 2} == set(keys[:repeats])
    assert len(found) <= 2 * repeats + (2_500 if repeats else 0)


@pytest.mark.parametrize("budget", [10**9, 500_000], ids=["in memory", "spilled"])
def test_columns_held_as_codes_read_and_count_as_any_other(budget):
    draw = random.Random(1)
    cells = {
        "flag": lambda n: draw.choice(["y", "n"] if n < ROWS - 5 else ["", "yn"]),
        "word": lambda n: draw.choice(["né", "yes", "", None]),
        "two bytes": lambda n: draw.choice(["é", "ab"]),
        "few at first": lambda n: str(draw.randrange(3 if n < 30_000 else 5_000)),
        "many": lambda n: str(draw.randrange(25_000)),
        "number": lambda n: n % 2,
    }
    table = pa.table({name: [make(n) for n in range(ROWS)] for name, make in cells.items()})
    table = table.cast(table.schema.set(0, table.schema[0].with_nullable(False)))
    rows, storage = list(zip(*table.to_pydict().values(), strict=True)), TableStorage(budget)
    with Engine() as engine:
        held = StoredTable(storage, table.schema, with_codes(engine, table.to_batches(30_000)))
        assert list(map(pa.types.is_dictionary, next(held.as_held()).schema.types)) == [True] * 4 + [False] * 2
        assert held.to_arrow() == table
        for name in cells:
            counted = count_values(engine, held, name).to_arrow().to_pydict().values()
            assert Counter(zip(*counted, strict=True)) == Counter(Counter(table[name].to_pylist()).items())
        assert count_duplicate_rows(engine, held, ["word", "many"]) == len(rows) - len(set(rows)) > 0
    storage.close()


@pytest.mark.parametrize("method", ["map", "overlap"])
def test_work_on_the_engine_s_threads_may_ask_for_more(method):
    with Engine(threads=2) as engine:
        run = getattr(engine, method)
        assert list(run(lambda n: sum(run(abs, [-n, n])), range(5))) == [0, 2, 4, 6, 8]
