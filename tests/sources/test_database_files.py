import contextlib
import shutil
import sqlite3
from datetime import date

import duckdb
import pytest
from reading import read_all, read_one

from assay.errors import AssayError
from assay.sources import parse_sample


def make(path, script):
    if path.suffix == ".duckdb":
        with duckdb.connect(path) as database:
            database.execute(script)
    else:
        with contextlib.closing(sqlite3.connect(path)) as database:
            database.executescript(script)
    return path


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.mark.parametrize("kind", ["sqlite", "duckdb"])
def test_tables_and_views_are_read_and_nothing_changes(tmp_path, kind):
    script = """CREATE TABLE "a ""b" ("x.""y" INTEGER); INSERT INTO "a ""b" VALUES (1), (NULL);
        CREATE VIEW v AS SELECT count(*) AS n FROM "a ""b"; CREATE TABLE none (z TEXT);
        CREATE TABLE gone (z TEXT); CREATE VIEW broken AS SELECT * FROM gone; DROP TABLE gone;"""
    path = make(tmp_path / f"it's #1.{kind}", "PRAGMA journal_mode = WAL;" * (kind == "sqlite") + script)
    before = contents(tmp_path)
    for source in (path, f"{kind}:///{path}"):
        tables = read_all(source)
        columns = {name: read.columns for name, read in tables.items()}
        assert columns == {'a "b': {'x."y': [1, None]}, "none": {"z": []}, "v": {"n": [2]}}
        assert "'broken' is left out" in tables['a "b'].log.notes[0]
    assert read_one(path, tables=("a*",), sample=parse_sample("sequential,1")).columns == {'x."y': [1]}
    assert contents(tmp_path) == before


@pytest.mark.parametrize("kind", ["sqlite", "duckdb"])
@pytest.mark.parametrize("left", [slice(110), slice(20, 4_000)], ids=["start", "no signature"])
def test_damage_is_named(tmp_path, kind, left):
    path = make(tmp_path / f"t.{kind}", "CREATE TABLE t (a INTEGER)")
    path.write_bytes(path.read_bytes()[left])
    with pytest.raises(AssayError, match="cannot be read as"):
        read_all(path)
    with pytest.raises(AssayError, match="no file"):
        read_all(f"{kind}:///{tmp_path}/absent")


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ("(NULL), (9223372036854775807)", [None, 2**63 - 1]),
        ("(0.1 + 0.2)", [0.1 + 0.2]),
        ("(9007199254740993), (0.1 + 0.2)", ["9007199254740993", "0.30000000000000004"]),
        ("(1), ('007'), (x'00ff'), (NULL), ('')", ["1", "007", "00ff", None, ""]),
        ("(x'00ff')", ["00ff"]),
        ("(CAST(x'61e9' AS TEXT)), ('é'), (''), (NULL)", ["a\\xe9", "é", "", None]),
    ],
)
def test_sqlite_cells(tmp_path, cells, expected):
    path = make(tmp_path / "t.sqlite", f"CREATE TABLE t (a); INSERT INTO t VALUES {cells}")
    assert read_one(path).columns == {"a": expected}


def test_sqlite_search_indexes_are_no_tables(tmp_path):
    path = make(tmp_path / "t.db", "CREATE VIRTUAL TABLE t USING fts5(a); CREATE TABLE t_notes (a)")
    assert list(read_all(path)) == ["t", "t_notes"]


def test_sqlite_rows_that_are_still_in_the_log(tmp_path):
    (copy := tmp_path / "copy").mkdir()
    with contextlib.closing(sqlite3.connect(tmp_path / "t.db")) as writer:
        writer.executescript("PRAGMA journal_mode = WAL; CREATE TABLE t (a); INSERT INTO t VALUES (1)")
        assert read_one(tmp_path / "t.db").columns == {"a": [1]}
        for name in ("t.db", "t.db-wal"):
            shutil.copy(tmp_path / name, copy)
    before = contents(copy)
    assert read_one(copy / "t.db").columns == {"a": [1]}
    assert contents(copy) == before


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (f"{2**127 - 1}::HUGEINT", str(2**127 - 1)),
        (f"'{10**50}'::BIGNUM", str(10**50)),
        ("'infinity'::TIMESTAMP", "infinity"),
        ("DATE '2024-02-29'", date(2024, 2, 29)),
        ("'101'::BIT", "101"),
        ("'x'::ENUM('x')", "x"),
        ("'10:00:00+02'::TIMETZ", "10:00:00+02"),
        ("'12345678-9abc-def0-1234-56789abcdef0'::UUID", "12345678-9abc-def0-1234-56789abcdef0"),
        ("MAP {'k': [1]}", '{"k":[1]}'),
        ("INTERVAL 2 DAY", "P0M2DT0S"),
    ],
)
def test_duckdb_cells(tmp_path, value, expected):
    path = make(tmp_path / "t.duckdb", f"CREATE SCHEMA s; CREATE TABLE s.t AS SELECT {value} AS a")
    assert read_all(path)["s.t"].columns == {"a": [expected]}


def test_a_duckdb_view_reaches_no_other_file(tmp_path):
    (other := tmp_path / "other.csv").write_text("a\n1\n")
    path = make(tmp_path / "t.duckdb", f"CREATE VIEW v AS FROM read_csv('{other}')")
    with pytest.raises(AssayError, match="reads other files"):
        read_all(path)


def test_a_table_with_a_dot_and_one_in_a_schema_are_both_listed(tmp_path):
    script = 'CREATE SCHEMA s; CREATE TABLE s.t AS SELECT 1 AS a; CREATE TABLE "s.t" AS SELECT 2 AS a'
    tables = {name: read.columns["a"] for name, read in read_all(make(tmp_path / "t.duckdb", script)).items()}
    assert tables == {"s.t": [1], '"main"."s.t"': [2]}
