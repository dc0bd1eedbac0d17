from datetime import datetime

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from reading import read_all, read_one

from assay.engine import open_engine
from assay.errors import AssayError
from assay.progress import silent
from assay.sources import ReadContext, ReadOptions, find_all, load


def write(path, columns, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table(columns), path, **options)
    return path


def test_a_file_is_read_by_column_from_many_threads(tmp_path):
    numbers = list(range(100_000))
    words = [f"é{number % 7}" for number in numbers]
    columns = {"a": numbers, "a.b": pa.array(words).dictionary_encode(), "A": pa.array(words, pa.large_string())}
    path = write(tmp_path / "t [1].parquet", columns, row_group_size=30_000)
    expected = {"a": numbers, "a.b": words, "A_2": words}
    with open_engine() as engine:
        context = ReadContext(engine, ReadOptions(), silent)
        table = load(find_all([path], context)[0], context).table
        choices = [["a"], ["a.b"], ["A_2", "a"]] * 2
        for names, read in zip(choices, engine.map(lambda c: table.select(c).to_arrow(), choices), strict=True):
            assert read.to_pydict() == {name: expected[name] for name in names}


def test_nested_columns(tmp_path):
    path = write(tmp_path / "t.parquet", {"s": [{"x": 1, "y": [2]}, None], "n": [3, 4]})
    assert read_one(path).columns == {"s.x": [1, None], "s.y": ["[2]", None], "n": [3, 4]}


def test_no_rows(tmp_path):
    assert read_one(write(tmp_path / "t.parquet", {"a": pa.array([], pa.int8())})).columns == {"a": []}


def test_far_timestamps_as_spark_writes_them(tmp_path):
    columns = {"until": [datetime(9999, 12, 31)]}
    assert read_one(write(tmp_path / "t.parquet", columns, use_deprecated_int96_timestamps=True)).columns == columns


def test_partitions_stay_text_and_parts_may_differ(tmp_path):
    write(tmp_path / "t/zip=007/a.parquet", {"n": pa.array([1], pa.int8()), "x": [1], "y": [None]})
    write(tmp_path / "t/zip=__HIVE_DEFAULT_PARTITION__/a.parquet", {"x": ["b"], "n": [300], "y": [1.5]})
    write(tmp_path / "t/zip=a%2Fb/a.parquet", {"late": [True]})
    (tmp_path / "t/_SUCCESS").touch()
    assert read_all(tmp_path / "t")["t"].columns == {
        "n": [1, 300, None],
        "x": ["1", "b", None],
        "y": [None, 1.5, None],
        "late": [None, None, True],
        "zip": ["007", None, "a/b"],
    }


@pytest.mark.parametrize(
    ("files", "tables"),
    [
        (["part-00000-ab.snappy.parquet", "part-00001-ab.snappy.parquet"], ["t"]),
        (["000000_0", "000001_0"], ["t"]),
        (["data_0.parquet", "data_1.parquet"], ["t"]),
        (["part.parquet", "partsupp.parquet"], ["part", "partsupp"]),
        (["a/part-0.parquet", "b/part-0.parquet"], ["a", "b"]),
    ],
)
def test_parts_are_told_from_tables(tmp_path, files, tables):
    for name in files:
        write(tmp_path / "t" / name, {"a": [1]})
    read = read_all(tmp_path / "t")
    assert (list(read), sum(each.table.num_rows for each in read.values())) == (tables, 2)


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: data[:-20],
        lambda data: data[:4] + b"\xff" * 40 + data[44:],
        lambda data: data.replace(b"word500", b"wor\xff500"),
    ],
    ids=["cut short", "page header", "not utf-8"],
)
def test_damage_is_named(tmp_path, damage):
    path = write(tmp_path / "t.parquet", {"a": [f"word{i}" for i in range(1000)]}, compression="none")
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(AssayError, match=r"t\.parquet is damaged"):
        read_all(path)
