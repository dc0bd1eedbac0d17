"""Values that Arrow has no plain type for, or that are easily cut, keep their meaning on the way in and out."""

import datetime
import json

import duckdb
import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from reading import read_one

import assay
from assay import AssayError
from assay.sources.parquet.file import opened
from assay.sources.parquet.sizes import BatchSizes

NANOSECONDS = [1704067200123456789, 1704067200123456001]
MOMENTS = ["2024-01-01 00:00:00.123456789", "2024-01-01 00:00:00.123456001"]
TABLE = pa.table({"t": pa.array(NANOSECONDS, pa.timestamp("ns"))})
VARIANTS = [{"a": 1, "b": [1, "x", None], "c": {"d": 'é"'}}, {"a": "text", "z": True}, [1, {"a": 2}], {}, 4.5, 'a"b']


def parquet(path, table=TABLE, **options):
    pq.write_table(table, path := path / "t.parquet", **options)
    return path


def duckdb_file(path):
    with duckdb.connect(path := path / "t.duckdb") as database:
        database.from_arrow(TABLE).create("t")
    return path


SOURCES = {
    "parquet": parquet,
    "int96": lambda path: parquet(path, use_deprecated_int96_timestamps=True, store_schema=False),
    "duckdb": duckdb_file,
    "pandas": lambda _: TABLE.to_pandas(),
    "pandas objects": lambda _: pd.DataFrame({"t": pd.Series(map(pd.Timestamp, MOMENTS), dtype=object)}),
    "polars": lambda _: pl.from_arrow(TABLE),
}


@pytest.mark.parametrize("source", SOURCES)
def test_nanoseconds_are_read(tmp_path, source):
    assert read_one(SOURCES[source](tmp_path)).table["t"].cast(pa.string()).to_pylist() == MOMENTS


def test_moments_with_and_without_a_zone_are_not_forced_into_one():
    moments = [datetime.datetime(2024, 1, 1, tzinfo=datetime.UTC), datetime.datetime(2024, 1, 2)]
    frame = pd.DataFrame({"t": pd.Series(moments, dtype=object)})
    assert read_one(frame).columns == {"t": ["2024-01-01 00:00:00+00:00", "2024-01-02 00:00:00"]}


def test_int96_beyond_the_range_of_nanoseconds_keeps_its_year(tmp_path):
    ends = [datetime.datetime(9999, 12, 31), datetime.datetime(1, 1, 1)]
    options = {"use_deprecated_int96_timestamps": True, "store_schema": False}
    assert read_one(parquet(tmp_path, pa.table({"t": ends}), **options)).columns == {"t": ends}
    (folder := tmp_path / "parts").mkdir()
    pq.write_table(TABLE, folder / "part-0.parquet", **options)
    pq.write_table(pa.table({"t": ends}), folder / "part-1.parquet", **options)
    got = read_one(folder)
    assert got.columns["t"][2:] == ends
    assert "cut to the microsecond" in got.log.notes[0]


def test_nanoseconds_are_written(tmp_path):
    fractions = [number % 10**9 for number in NANOSECONDS]
    table = TABLE.append_column("zoned", pa.array(NANOSECONDS, pa.timestamp("ns", "Europe/Oslo")))
    table = table.append_column("time", pa.array(fractions, pa.time64("ns")))
    table = table.append_column("duration", pa.array(fractions, pa.duration("ns")))
    source = parquet(tmp_path, table)
    for name in ("out.parquet", "out.jsonl", "out.xlsx"):
        assay.fix(source, tmp_path / name)
    first = [MOMENTS[0], f"{MOMENTS[0]}Z", "00:00:00.123456789", "PT0.123456789S"]
    assert pq.read_table(tmp_path / "out.parquet") == table
    assert list(json.loads((tmp_path / "out.jsonl").read_text().splitlines()[0]).values()) == first
    assert list(list(openpyxl.load_workbook(tmp_path / "out.xlsx").active.values)[1]) == first


@pytest.mark.parametrize(
    "shredding", [None, "INTEGER", "STRUCT(a BIGINT, b VARCHAR[], c STRUCT(d VARCHAR))", "STRUCT(a BIGINT)[]", "file"]
)
def test_variants_are_their_values(tmp_path, shredding):
    path = tmp_path / ("t.duckdb" if shredding == "file" else "t.parquet")
    with duckdb.connect(tmp_path / "t.duckdb") as database:
        texts = [*map(json.dumps, VARIANTS), None]
        database.execute("CREATE TABLE t AS SELECT unnest(?)::JSON::VARIANT AS v", [texts])
        if shredding != "file":
            options = f"(SHREDDING {{v: '{shredding}'}})" if shredding else ""
            database.execute(f"COPY t TO '{path}' {options}")
    *nested, text, missing = read_one(path).columns["v"]
    assert [*map(json.loads, nested), text, missing] == [*VARIANTS, None]


@pytest.mark.parametrize("name", ["t.duckdb", "t.parquet"])
def test_infinite_dates_are_written_as_such_at_any_depth(tmp_path, name):
    with duckdb.connect(tmp_path / "t.duckdb") as database:
        database.execute("CREATE TABLE t AS SELECT 'infinity'::DATE d, {x: d::TIMESTAMP} s, ['-infinity'::DATE] l")
        database.execute(f"COPY t TO '{tmp_path / 't.parquet'}'")
    assay.fix(tmp_path / name, out := tmp_path / "out.json")
    assert json.loads(out.read_text()) == [{"d": "infinity", "s": {"x": "infinity"}, "l": ["-infinity"]}]


@pytest.mark.parametrize("is_nested", [False, True])
def test_a_long_text_in_a_dictionary_is_decoded_a_few_rows_at_a_time(tmp_path, monkeypatch, is_nested):
    monkeypatch.setattr("assay.sources.limits.ALWAYS_UNPACKED_BYTES", 8 << 20)
    monkeypatch.setattr("assay.sources.limits.MAX_DECODED_RATIO", 1)
    texts = pa.DictionaryArray.from_arrays(pa.array([None] + [0] * 9_999, pa.int32()), ["x" * 20_000])
    column = pa.StructArray.from_arrays([texts], ["inner"]) if is_nested else texts
    with opened(path := parquet(tmp_path, pa.table({"a": column}), store_schema=False)) as file:
        coded = pq.ParquetFile(path, read_dictionary=[0])
        assert list(BatchSizes(file.footer).runs([0], [0], lambda: coded)) == [([0], (128 << 20) // 20_000)]
    with pytest.raises(AssayError, match="unpacks to more than"):
        read_one(path)


def test_a_parquet_file_is_refused_by_its_footer(tmp_path, monkeypatch):
    monkeypatch.setattr("assay.sources.limits.ALWAYS_UNPACKED_BYTES", 1 << 20)
    one_long_list = pa.ListArray.from_arrays([0, 1_000_000], np.zeros(1_000_000, np.int8))
    for column in (["x" * 2_000_000], one_long_list):
        with pytest.raises(AssayError, match="500 times its size"):
            read_one(parquet(tmp_path, pa.table({"a": column}), compression="zstd"))


@pytest.mark.parametrize("keys", [1_500, 45_000])
def test_a_json_object_whose_keys_are_data_stays_one_column(tmp_path, keys):
    maps = [{f"k{at}": {"n": [at]} if at % 1000 == 0 else 1} for at in range(keys)] + [{}, 7]
    records = [{"a": {"m": each, "z": 1}} for each in maps]
    (path := tmp_path / "t.jsonl").write_text("".join(json.dumps(record) + "\n" for record in records) + "oops\n")
    got = read_one(path)
    assert got.columns == {
        "a.m": [json.dumps(each, separators=",:") if each else None for each in maps],
        "a.z": ["1"] * len(records),
    }
    assert (got.log.malformed.count, len(got.log.notes)) == (1, 1)


def test_json_records_whose_own_keys_are_data_are_refused(tmp_path):
    (path := tmp_path / "t.jsonl").write_text("".join(f'{{"k{at % 5000}":1}}\n' for at in range(10_000)))
    with pytest.raises(AssayError, match="5,000 different keys"):
        read_one(path)


def test_int96_nanoseconds_are_found_in_any_row_of_any_part(tmp_path):
    options = {"use_deprecated_int96_timestamps": True, "store_schema": False}
    parts = [[1_000], [1_000] * 70_000 + [1_001]]
    for number, ticks in enumerate(parts):
        table = pa.table({"t": pa.array(ticks, pa.timestamp("ns"))})
        pq.write_table(table, tmp_path / f"part-{number}.parquet", **options)
    assert read_one(tmp_path).table["t"].cast(pa.int64()).to_pylist() == parts[0] + parts[1]
