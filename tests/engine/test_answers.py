"""The places where Spark's own SQL and readers differ from DuckDB's. Every engine gives the same, expected answer."""

import datetime
import random
import statistics
import zoneinfo

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from deltalake import write_deltalake

from assay.engine import BATCH_ROWS
from assay.profiling.distribution import Distribution, runs_schema, sorted_run
from assay.profiling.model import ProfileOptions
from assay.profiling.run import profile_sources
from assay.progress import silent
from assay.sources import ReadContext, ReadOptions, find_one, load


def read(engine, source):
    context = ReadContext(engine, ReadOptions(), silent)
    loaded = load(find_one(source, context), context)
    assert loaded.table.is_spread == bool(engine.cluster)
    return loaded


def test_casts_and_regular_expressions_are_duckdbs(engine):
    cells = pa.table({"Text": ["1.5", "2024", "a-b-c"]})
    sql = r"""SELECT try_cast(text AS INT) AS whole, try_cast(TEXT AS DATE) AS day,
        regexp_replace(text, '-', '+') AS once, regexp_full_match(text, '[[:digit:]]+') AS digits,
        1 / (length(text) - 3) AS ratio FROM t"""
    found = engine.query(sql, {"t": []}, t=engine.load(cells.schema, cells.to_batches()))
    assert found.to_arrow().to_pydict() == {
        "whole": [2, 2024, None],
        "day": [None, None, None],
        "once": ["1.5", "2024", "a+b-c"],
        "digits": [False, True, False],
        "ratio": [float("inf"), 1, 0.5],
    }


def test_parquet_keeps_case_zones_and_nanoseconds(engine, tmp_path):
    night = datetime.datetime(2024, 10, 27, 2, 30, tzinfo=zoneinfo.ZoneInfo("Europe/Berlin"))
    moments = pa.array([night, night.replace(fold=1), None], pa.timestamp("us", "Europe/Berlin"))
    table = pa.table({"At": moments, "at": pa.array([1, 2, 3], pa.timestamp("ns")), "a.b `c`": ["x", "X", None]})
    (folder := tmp_path / "events").mkdir()
    for number in range(3):
        pq.write_table(table[number : number + 1], folder / f"part-{number}.parquet")
    loaded = read(engine, folder).table
    assert loaded.to_arrow() == table.rename_columns(["At", "at_2", "a.b `c`"])
    hours = engine.query('SELECT hour("At") AS hour FROM t', {"t": []}, t=loaded.select(["At"]))
    assert hours.to_arrow()["hour"].to_pylist() == [0, 1, None]


def test_delta_rows_come_in_one_order(engine, tmp_path):
    for step in range(3):
        rows = pa.table({"n": range(4 * step, 4 * step + 4), "zone": ["b", "a", None, "c"]})
        write_deltalake(tmp_path, rows, partition_by=["zone"], mode="append")
    found = read(engine, tmp_path).table.to_arrow()
    assert found.sort_by("n").to_pydict() == {"n": list(range(12)), "zone": ["b", "a", None, "c"] * 3}
    assert found == read(engine.local, tmp_path).table.to_arrow()


def test_a_profile_of_quoted_line_breaks_and_malformed_rows(engine, tmp_path):
    note = "first\n" + "1,looks like a row\n" * 30 + "last"
    rows = [f'{n},"{note}"' if n % 4 == 1 else f"{n},é" for n in range(10)]
    lines = "\n".join(["Report", "", "id,note", *rows[:9], "9,too,many", rows[9], rows[0], "1,x"]).split("\n")
    (path := tmp_path / "notes.csv").write_bytes("\n".join(lines).encode("cp1252"))
    (table,) = profile_sources([path], ReadContext(engine, ReadOptions(), silent), ProfileOptions()).tables
    assert (table.rows, table.duplicate_rows, table.reading.encoding) == (12, 1, "cp1252")
    assert (table.malformed.lines, table.skipped.lines) == ([lines.index("9,too,many") + 1], [1, 2])
    ids, notes = table.columns
    numbers = [*range(10), 0, 1]
    assert (ids.type, ids.distinct, ids.median) == ("integer", 10, statistics.median(numbers))
    assert (ids.mean, ids.stddev) == pytest.approx((statistics.mean(numbers), statistics.stdev(numbers)))
    assert [(entry.value, entry.count) for entry in notes.values] == [("é", 8), (note, 3), ("x", 1)]


@pytest.mark.parametrize("engine", ["duckdb", "parts"], indirect=True)
def test_ranks_among_many_short_runs(engine):
    draw = random.Random(1)
    keys = pa.array([draw.gauss(0, 1) for _ in range(2 * BATCH_ROWS)])
    counts = pa.array([draw.randint(1, 3) for _ in keys])
    table = pa.table([keys, counts], schema=runs_schema(pa.float64()))

    def in_short_runs(local, t):
        batches = t.to_arrow().to_batches(100)
        return local.store(t.schema, (sorted_run(each[0].to_numpy(), each[1].to_numpy()) for each in batches))

    runs = engine.in_parts(in_short_runs, {"t": []}, t=engine.load(table.schema, table.to_batches()))
    cells = sorted(key for key, count in zip(keys.to_pylist(), counts.to_pylist(), strict=True) for _ in range(count))
    ranks = [0, 7, len(cells) // 2, len(cells) - 1]
    assert Distribution(engine, runs).at_ranks(pa.array(ranks).to_numpy()) == [cells[rank] for rank in ranks]
