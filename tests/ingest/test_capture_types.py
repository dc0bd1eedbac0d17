import contextlib
import sqlite3
from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow as pa
import pytest
from capturing import Follower, whole

from assay.ingest.group import TableError

TEXT, LOCAL, INSTANT = pa.string(), pa.timestamp("us"), pa.timestamp("us", "UTC")
UUID = "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"
WIDE = "9" * 45 + ".000000000000000001"
SHARED = [
    ("bigint", -(2**63), pa.int64(), -(2**63)),
    ("decimal(38, 10)", "9" * 28 + ".0000000001", pa.decimal128(38, 10), Decimal("9" * 28 + ".0000000001")),
    ("decimal(63, 18)", WIDE, TEXT, WIDE),
    ("double precision", 0.1 + 0.2, pa.float64(), 0.1 + 0.2),
    ("date", "0001-01-01", pa.date32(), date.min),
    ("date", "9999-12-31", pa.date32(), date.max),
    ("time(6)", "23:59:59.000001", TEXT, "23:59:59.000001"),
    ("varchar(9)", " 007😀 ", TEXT, " 007😀 "),
    ("text", "", TEXT, ""),
    ("uuid", UUID, TEXT, UUID),
    ("json", '{"b": 1e400,  "a": null}', TEXT, '{"b": 1e400,  "a": null}'),
]
POSTGRES = [
    *SHARED,
    ("smallint", 32767, pa.int16(), 32767),
    ("boolean", "t", pa.bool_(), True),
    ("real", "-Infinity", pa.float32(), float("-inf")),
    ("numeric", "1.500", TEXT, "1.500"),
    ("numeric(5, 2)", "NaN", TEXT, "NaN"),
    ("numeric(3, -2)", "12300", TEXT, "12300"),
    ("money", "12.34", TEXT, "12.34"),
    ("bytea", r"\x00ff5c", pa.binary(), b"\0\xff\\"),
    ("char(4)", "ab", TEXT, "ab  "),
    ("jsonb", "[12345678901234567890.10]", TEXT, "[12345678901234567890.10]"),
    ("int[]", "{{1,NULL},{3,4}}", TEXT, "[[1,null],[3,4]]"),
    ("text[]", '{"a,b",NULL,"NULL"}', TEXT, '["a,b",null,"NULL"]'),
    ("mood", "so so", TEXT, "so so"),
    ("price", "1.5", pa.decimal128(6, 2), Decimal("1.50")),
    ("interval", "1 mon -2 days 0.000001 s", TEXT, "P1M-2DT0.000001S"),
    ("timetz", "24:00:00+05:30", TEXT, "24:00:00+05:30"),
    ("inet", "10.0.0.1", TEXT, "10.0.0.1"),
    ("bit(3)", "010", TEXT, "010"),
    ("int4range", "[1,5)", TEXT, "[1,5)"),
    ("timestamp", "9999-12-31 23:59:59.999999", LOCAL, datetime.max),
    ("timestamptz", "2024-03-31 02:30:00.000001+02", INSTANT, datetime(2024, 3, 31, 0, 30, 0, 1, UTC)),
    ("timestamptz", "infinity", TEXT, "infinity"),
    ("timestamp", "294276-01-01", TEXT, "294276-01-01 00:00:00"),
    ("date", "-infinity", TEXT, "-infinity"),
    ("date", "0044-03-15 BC", TEXT, "0044-03-15 BC"),
]
MARIADB = [
    *SHARED,
    ("bigint unsigned", 2**64 - 1, pa.decimal128(20), Decimal(2**64 - 1)),
    ("int(8) zerofill", 12, pa.int64(), 12),
    ("decimal(6, 2) zerofill", "1.5", pa.decimal128(6, 2), Decimal("1.50")),
    ("float", 16777215, pa.float32(), 16777215.0),
    ("bit(64)", b"\xff" * 8, pa.decimal128(20), Decimal(2**64 - 1)),
    ("bit(3)", b"\5", pa.int64(), 5),
    ("blob", b"\0\xff\xfe", pa.binary(), b"\0\xff\xfe"),
    ("varbinary(3)", b"", pa.binary(), b""),
    ("text CHARACTER SET latin1", "ÿþ", TEXT, "ÿþ"),
    ("enum('a', 'so so')", "so so", TEXT, "so so"),
    ("set('a', 'b')", "a,b", TEXT, "a,b"),
    ("year", 2155, pa.int64(), 2155),
    ("time", "-838:59:59", TEXT, "-838:59:59"),
    ("datetime(6)", "9999-12-31 23:59:59.999999", LOCAL, datetime.max),
    ("timestamp(6) NULL", "2024-03-31 02:30:00.000001", INSTANT, datetime(2024, 3, 31, 2, 30, 0, 1, UTC)),
    ("timestamp NULL", "0000-00-00 00:00:00", TEXT, "0000-00-00 00:00:00"),
    ("date", "0000-00-00", TEXT, "0000-00-00"),
    ("date", "2024-00-10", TEXT, "2024-00-10"),
    ("date", "2024-02-31", TEXT, "2024-02-31"),
]
KEYED = {"name": "t", "mode": "watermark", "key": ["id"], "watermark": "id"}


def fill(server, cases, *setup):
    columns = ", ".join(f"c{at} {case[0]}" for at, case in enumerate(cases))
    with server.connect() as connection, connection.cursor() as cursor:
        for statement in (*setup, f"CREATE TABLE t (id int PRIMARY KEY, {columns})", "INSERT INTO t (id) VALUES (2)"):
            cursor.execute(statement)
        values = [case[1] if isinstance(case[1], bytes) else str(case[1]) for case in cases]
        cursor.execute(f"INSERT INTO t VALUES (1{', %s' * len(cases)})", values)


def check(follower, cases):
    full, empty = (row[1:] for row in follower.copied())
    assert list(zip(follower.reading.schema.types[1:], full, strict=True)) == [case[2:] for case in cases]
    assert set(empty) == {None}


def test_postgres_values_are_exact_in_a_whole_read_and_in_the_log(postgres):
    fill(postgres, POSTGRES, "CREATE TYPE mood AS ENUM ('so so')", "CREATE DOMAIN price AS numeric(6, 2)")
    follower = Follower(postgres.url(), {"name": "t", "mode": "log", "key": ["id"]})
    follower.cdc()
    check(follower, POSTGRES)
    postgres.run("UPDATE t SET id = id + 10")
    follower.cdc()
    assert follower.reading.kind == "log"
    check(follower, POSTGRES)
    with follower.source() as source:
        source.release()


def test_mariadb_values_are_exact(mariadb):
    fill(mariadb, MARIADB, "SET sql_mode = 'ALLOW_INVALID_DATES', time_zone = '+00:00'")
    follower = Follower(mariadb.url(), KEYED)
    for _ in range(2):
        follower.cdc()
        check(follower, MARIADB)


@pytest.mark.parametrize(
    ("kind", "column", "odd"),
    [
        ("postgres", "timestamptz", "infinity"),
        ("postgres", "timestamp", "-infinity"),
        ("postgres", "date", "infinity"),
        ("postgres", "numeric(5, 2)", "NaN"),
        ("mariadb", "datetime", "0000-00-00 00:00:00"),
        ("mariadb", "date", "0000-01-01"),
    ],
)
def test_a_later_value_that_its_type_cannot_hold_is_refused_by_name(kind, column, odd, request):
    server = request.getfixturevalue(kind)
    server.run(f"CREATE TABLE t (id int PRIMARY KEY, due {column})", "INSERT INTO t VALUES (1, NULL)")
    follower = Follower(server.url(), KEYED)
    follower.cdc()
    server.run(f"INSERT INTO t VALUES (2, '{odd}')")
    with pytest.raises(TableError, match=r"'due'.*recrawl-data"):
        follower.cdc()
    assert whole(server.url())[1]["due"] == [None, odd]


def run(path, script):
    with contextlib.closing(sqlite3.connect(path)) as database:
        database.executescript(script)


def test_sqlite_types_come_from_the_cells(tmp_path):
    run(
        path := tmp_path / "a.db",
        f"""CREATE TABLE t (whole, price decimal(9, 2), near, far, mixed integer, bytes, code text, unused integer);
        INSERT INTO t VALUES (NULL, 5, 1, {2**53 + 1}, 'n/a', x'00ff', '007', NULL),
            ({2**63 - 1}, 6, 0.5, 0.1 + 0.2, 7, x'', 'a' || char(0) || 'b', NULL)""",
    )
    types, values = whole(path)
    assert list(types.values()) == [pa.int64(), pa.float64(), pa.float64(), TEXT, TEXT, pa.binary(), TEXT, pa.int64()]
    assert list(values.values()) == [
        [None, 2**63 - 1],
        [5, 6],
        [1, 0.5],
        [str(2**53 + 1), "0.30000000000000004"],
        ["n/a", "7"],
        [b"\0\xff", b""],
        ["007", "a\0b"],
        [None, None],
    ]


def test_a_sqlite_type_widens_and_never_narrows(tmp_path):
    run(path := tmp_path / "a.db", "CREATE TABLE t (id integer PRIMARY KEY, size); INSERT INTO t VALUES (1, 5)")
    follower = Follower(path, {**KEYED, "overlap": 0})
    for row, kind in [("(2, 6)", pa.int64()), ("(3, 'big')", TEXT), ("(4, 7)", TEXT), ("(5, 8)", TEXT)]:
        run(path, f"INSERT INTO t VALUES {row}")
        follower.cdc()
        assert follower.reading.schema.field("size").type == kind


def test_sqlite_text_that_is_not_utf8_is_refused_by_name(tmp_path):
    run(path := tmp_path / "a.db", "CREATE TABLE t (note text); INSERT INTO t VALUES (CAST(x'ff' AS text))")
    with pytest.raises(TableError, match="'note' holds text that is not UTF-8"):
        whole(path)


def test_mariadb_rows_of_every_length_arrive(mariadb):
    lengths = [*range(260), 8_000, 65_535, 65_536, 70_000, 0, 251, 1]
    mariadb.run(
        "CREATE TABLE t (note longtext)", f"INSERT INTO t VALUES {', '.join(f'(repeat(7, {n}))' for n in lengths)}"
    )
    assert whole(mariadb.url())[1]["note"] == ["7" * length for length in lengths]
