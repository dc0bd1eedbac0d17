import contextlib
import sqlite3
from dataclasses import dataclass
from datetime import UTC, date, datetime, time
from decimal import Decimal
from pathlib import Path

import duckdb
import openpyxl
import pyarrow as pa
import pytest
from reading import read_all
from servers import PASSWORD, mariadb_server, postgres_server

from assay import AssayError

KINDS = ["postgresql", "mysql", "sqlite", "duckdb"]
SERVERS = {"postgresql": postgres_server, "mysql": mariadb_server}


@dataclass
class File:
    scheme: str
    path: Path

    def url(self):
        return str(self.path)

    def run(self, *statements):
        opened = (
            sqlite3.connect(self.path, isolation_level=None) if self.scheme == "sqlite" else duckdb.connect(self.path)
        )
        with contextlib.closing(opened) as connection:
            return [connection.execute(statement).fetchall() for statement in statements][-1]


@pytest.fixture(scope="module", params=KINDS)
def kind(request):
    with SERVERS.get(request.param, contextlib.nullcontext)() as server:
        yield server or request.param


@pytest.fixture
def database(kind, tmp_path):
    return File(kind, tmp_path / f"my data.{kind}") if isinstance(kind, str) else kind.new()


def into(database, mode, table="t", **options):
    return {"use": "write-table", "to": database.url(), "table": table, "mode": mode, **options}


def tables(database):
    return {name: read.columns for name, read in read_all(database.url()).items()}


def test_a_new_table_holds_every_value_under_any_name(jobs, database):
    columns = {
        "a\"`'; DROP TABLE t; --": ["é😀 '\"\\\n%s", "", None],
        "100% {}?": ["007", " 1.50 ", "NULL"],
        "n": [-(2**63), 2**63 - 1, None],
        "c0": [0.1 + 0.2, 1e300, None],
        "wide": [Decimal("9" * 25 + ".1000000000"), Decimal("1e-10"), None],
        "day": [date(9999, 12, 31), date(1, 1, 1), None],
        "local": [datetime(2024, 1, 2, 3, 4, 5, 600), datetime(1900, 1, 1), None],
        "instant": [datetime(2024, 1, 2, 3, tzinfo=UTC), None, None],
        "clock": [time(1, 2, 3, 456789), None, None],
        "flag": [True, False, None],
    }
    name = "x\"`'; %s --"
    for mode in ("replace", "append"):
        jobs.run(jobs.source(columns), into(database, mode, name))
    got = pa.table(tables(database)[name])
    expected = pa.table({name: cells * 2 for name, cells in columns.items()})
    assert got.drop_columns("clock").cast(expected.drop_columns("clock").schema) == expected.drop_columns("clock")
    assert str(got["clock"][0]) == "01:02:03.456789"


def test_replacing_keeps_the_table_where_the_columns_fit(jobs, database):
    database.run(
        "CREATE TABLE t (id int PRIMARY KEY, Price decimal(6, 2), note varchar(9) DEFAULT 'new')",
        "INSERT INTO t VALUES (1, 1, 'old'), (9, 9, 'old')",
    )
    jobs.run(jobs.source({"ID": ["1", "2.0"], "price": ["1.500", ""]}), into(database, "replace"))
    assert database.run("SELECT * FROM t ORDER BY id") == [(1, Decimal("1.5"), "new"), (2, None, "new")]
    with pytest.raises(AssayError, match=r"(?i)unique|constraint") as error:
        jobs.run(jobs.source({"id": [4711, 4711]}), into(database, "replace"))
    assert "4711" not in str(error.value)
    assert database.run("SELECT count(*) FROM t") == [(2,)]
    jobs.run(jobs.source({"other": ["x"]}), into(database, "replace"))
    assert tables(database) == {"t": {"other": ["x"]}}


@pytest.mark.parametrize("first", [{"mode": "replace"}, {"mode": "upsert", "key": ["k", "n"]}])
def test_an_upsert_updates_and_adds(jobs, database, first):
    jobs.run(jobs.source({"k": ["a", "b"], "n": [1, 1], "v": ["1", "2"], "w": [1, 2]}), into(database, **first))
    upsert = into(database, "upsert", key=["k", "n"])
    jobs.run(jobs.source({"k": ["b", "A"], "n": ["1", "1"], "v": [None, "3"]}), upsert)
    expected = [("A", 1, "3", None), ("a", 1, "1", 1), ("b", 1, None, 2)]
    assert sorted(database.run("SELECT * FROM t")) == expected
    with pytest.raises(AssayError, match="Rows 1 and 3 have the same key, 'k', 'n'"):
        jobs.run(jobs.source({"k": ["z", "y", "z"], "n": ["1", "1", "1.0"]}), upsert)
    with pytest.raises(AssayError, match="Row 2 has no 'k'"):
        jobs.run(jobs.source({"k": ["z", ""], "n": [1, 1]}), upsert)
    assert sorted(database.run("SELECT * FROM t")) == expected


# A column's type, a value that fits, one that does not, and the databases that would keep even that one.
MISFITS = [
    ("bigint", "1e3", "1.5", ""),
    ("bigint", " -1 ", "0123", ""),
    ("bigint", "0", "9223372036854775808", ""),
    ("smallint", "1", "99999", "sqlite"),
    ("decimal(5, 2)", "999.990", "1.005", "sqlite"),
    ("decimal(5, 2)", ".5", "1234.5", "sqlite"),
    ("decimal(30, 2)", "1", "1e-999", ""),
    ("decimal(30, 2)", "1", "12345678901234567890.123", ""),
    ("double precision", "0.10", "9007199254740993", ""),
    ("double precision", "1e300", "1e999", ""),
    ("float4", "0.1", "16777217", "sqlite"),
    ("varchar(3)", "é😀c", "abc ", "sqlite duckdb"),
    ("date", "2024-01-02 00:00:00", "2024-01-02 03:04:05", "sqlite"),
    ("date", "2024-01-02", "01/02/2024", "sqlite"),
    ("time", "10:00:01.000", "10:00:01.1234567", "sqlite"),
    ("boolean", "Yes", "maybe", ""),
    ("uuid", "12345678-9abc-4ef0-9234-56789abcdef0", "secret", "sqlite"),
    ("int NOT NULL", "1", " ", ""),
]
OWN_MISFITS = {
    "postgresql": [("timestamp(0)", "2024-01-02T03:04", "2024-01-02 03:04:05.6"), ("bytea", "00ff", "xyz"),
                   ("timestamptz", "2024-01-02T03:04+02:00", "2024-01-02 03:04"), ("text", "a", "nul\0"),
                   ("numeric(3, -2)", "1200", "1234"), ("money", "1.25", "1.255")],
    "mysql": [("datetime", "2024-01-02T03:04", "2024-01-02 03:04:05+02:00"), ("year", "2024", "0024"),
              ("enum('it''s', '1x')", "it's", "0002"), ("varchar(9) CHARSET latin1", "é", "😀"), ("bit(3)", "7", "777"),
              ("binary(2)", "00ff", "ab")],
    "sqlite": [("real", "1.5", "NaN"), ("string", "abc", "0123"), ("blob", "00ff", "xyz")],
    "duckdb": [("int[]", "", "[1.5]"), ("timestamp_ms", "2024-01-02 03:04:05.678", "2024-01-02 03:04:05.6789")],
}  # fmt: skip


def test_no_value_is_changed_to_fit(jobs, database):
    common = [case[:3] for case in MISFITS if database.scheme not in case[3]]
    for declared, good, bad in common + OWN_MISFITS[database.scheme]:
        database.run("DROP TABLE IF EXISTS t", f"CREATE TABLE t (v {declared})")
        jobs.run(jobs.source({"v": [good]}), into(database, "append"))
        with pytest.raises(AssayError, match=r"[rR]ow 3|does not suit|does not fit") as error:
            jobs.run(jobs.source({"v": [good, good, bad, good]}), into(database, "replace"))
        assert not bad.strip() or bad not in str(error.value).replace(database.url(), "").partition("'write-table'")[2]
        assert PASSWORD[:4] not in str(error.value)
        assert database.run("SELECT count(*) FROM t") == [(1,)], declared


def test_thousands_do_not_become_fractions(jobs, database):
    database.run("CREATE TABLE t (a text, v decimal(9, 3))")
    (jobs.folder / "in.csv").write_text("a;v\nx;1.234\n")
    with pytest.raises(AssayError, match="may mean thousands"):
        jobs.run({"use": "read", "source": "in.csv"}, into(database, "append"))


def test_a_failed_job_changes_no_table_and_no_file(jobs, database):
    database.run("CREATE TABLE t (v int)", "INSERT INTO t VALUES (1)", "CREATE TABLE u (w int)")
    before = tables(database)
    steps = [
        jobs.source({"v": ["2"], "x": ["x"]}),
        {"use": "write", "to": "out.csv"},
        {"use": "write-table", "to": "new.db", "table": "t", "mode": "replace"},
        into(database, "replace", columns="v"),
        into(database, "replace", "u"),
        into(database, "append", "fresh"),
        {"use": "select", "columns": "x", "rename": {"x": "v"}},
        {**into(database, "append"), "name": "last"},
    ]
    with pytest.raises(AssayError, match=r"in 'last'.*row 1"):
        jobs.run(*steps)
    assert tables(database) == before
    assert {path.name for path in jobs.folder.iterdir()} <= {"in.parquet", "job.yaml", f"my data.{database.scheme}"}
    jobs.run(*steps[:-2], dry_run=True)
    assert tables(database) == before
    jobs.run(*steps[:-2])
    assert tables(database) == {"t": {"v": [2]}, "u": {"v": ["2"], "x": ["x"]}, "fresh": {"v": ["2"], "x": ["x"]}}


def test_a_job_reads_and_writes_one_database(jobs, database):
    jobs.run(jobs.source({"v": [f"a{n}" for n in range(70_000)]}), into(database, "replace"))
    read = {"use": "read", "source": database.url(), "table": "t"}
    upper = {"use": "change-case", "columns": "v", "case": "upper"}
    jobs.run(read, upper, into(database, "replace"), {**read, "sample": "sequential,1"}, into(database, "append", "u"))
    assert tables(database) == {"t": {"v": [f"A{n}" for n in range(70_000)]}, "u": {"v": ["a0"]}}


def test_mistakes_are_found_before_rows_move(jobs, database):
    database.run(
        "CREATE TABLE t (id int PRIMARY KEY)",
        "CREATE TABLE child (id int, FOREIGN KEY (id) REFERENCES t (id))",
        "CREATE VIEW v AS SELECT * FROM t",
    )
    for step, words in [
        (into(database, "append"), "no column 'ids' in 't'. Did you mean 'id'"),
        (into(database, "replace"), "'child' refers to"),
        (into(database, "replace", "v"), "Cannot write to 'v'"),
        (into(database, "upsert"), "needs a 'key'"),
        ({**into(database, "append"), "to": "out.csv"}, "SQLite or DuckDB"),
    ]:
        with pytest.raises(AssayError, match=words):
            jobs.run(jobs.source({"ids": [1]}), step, dry_run=True)


def test_a_formula_without_a_result_is_not_written(jobs, tmp_path):
    book = openpyxl.Workbook()
    for row in [["n", "double"], [1, "=A2*2"]]:
        book.active.append(row)
    book.save(source := tmp_path / "t.xlsx")
    database = File("sqlite", tmp_path / "out.sqlite")
    with pytest.raises(AssayError, match="'double' holds formulas that were never calculated"):
        jobs.run({"use": "read", "source": str(source)}, into(database, "replace"))
    assert not database.path.exists()
