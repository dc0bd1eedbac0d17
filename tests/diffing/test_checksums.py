"""Databases sum their rows first. The result must be that of copies, and few rows may travel."""

import signal
import subprocess
from dataclasses import replace

import pytest
from commands import ASSAY
from in_database import Relay, create, database_of
from servers import eventually

import assay
from assay.errors import AssayError

COLUMNS = {
    "id": "int",
    "code": "text",
    "note": "text",
    "price": "money",
    "seen": "moment",
    "day": "date",
    "paid": "flag",
}
SIZE = 600


def orders():
    return [
        [
            n,
            f"c{n}",
            ["Zoë", "", None][n % 3],
            n / 4,
            f"2024-03-01 10:00:{n % 60:02}{['', '.25'][n % 2]}",
            "2024-03-10",
            n % 2 == 0,
        ]
        for n in range(1, SIZE + 1)
    ]


def damaged():
    """Each change is one that a careless checksum would miss."""
    rows = orders()
    rows[9][2], rows[10][2], rows[13][2], rows[15][1] = None, "null", "", "C16"
    rows[20][1:3], rows[21][1], rows[39][3] = ["c2", "1Zoë"], "c22 ", 100
    rows[29][4], rows[31][6] = "2024-03-01 10:00:30.000001", False
    rows[40][1], rows[291][1] = rows[291][1], rows[40][1]  # They share a bucket.
    return [*rows[:-2], rows[100], [None, *rows[0][1:]]]


@pytest.fixture(autouse=True)
def _small_tables_are_summed(monkeypatch):
    monkeypatch.setattr("assay.diffing.checksums.FEWEST_ROWS", 10)
    monkeypatch.setattr("assay.diffing.checksums.ROWS_FOR_MASKS", 10)


def counts_of(table):
    """Leaves out what depends on the order of the rows, or on the equal rows that were fetched."""
    first_rows = {"changed_rows": [], "rows_only_left": [], "rows_only_right": []}
    columns = [replace(column, rows=None) for column in table.columns]
    return replace(table, fetched_rows=None, columns=columns, only_left_pattern=None, **first_rows)


def summed_and_copied(left, right, **options):
    """Asserts that both ways give the same, and returns the result with the checksums."""
    summed = assay.diff(left.url(), right.url(), rows=True, **options)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("assay.diffing.checksums.FEWEST_ROWS", 10**9)
        copied = assay.diff(left.url(), right.url(), rows=True, **options)
    assert sorted(map(str, summed.rows.to_pylist())) == sorted(map(str, copied.rows.to_pylist()))
    assert counts_of(summed.tables[0]) == counts_of(copied.tables[0])
    return summed.tables[0]


@pytest.mark.parametrize(
    ("own", "other"), [("postgres", "postgres"), ("mariadb", "postgres"), ("mariadb", "mariadb"), ("postgres", "trino")]
)
def test_two_databases_give_what_copies_would(request, own, other):
    left, right = database_of(request, own), database_of(request, other)
    create(left, "orders", COLUMNS, orders())
    create(right, "orders", COLUMNS, damaged())
    create(right, "same", COLUMNS, orders()[::-1])
    assert summed_and_copied(left, right, table="orders=same", key="id").fetched_rows == 0
    table = summed_and_copied(left, right, table="orders", key="id")
    assert (table.changed, table.only_left, table.only_right, table.repeated_keys, table.null_keys) == (11, 2, 2, 1, 1)
    assert table.fetched_rows < SIZE / 4


@pytest.mark.parametrize("kind", ["postgres", "mariadb", "trino"])
def test_one_database_compares_its_own_tables(request, kind, monkeypatch):
    database = database_of(request, kind)
    create(database, "orders", COLUMNS, orders())
    create(database, "moved", {name.upper(): kind for name, kind in COLUMNS.items()}, damaged())
    by_two = summed_and_copied(
        database, database, table="orders=moved", key=["id", "day"], ignore="note", where="id > 5"
    )
    assert (by_two.changed, by_two.left_rows) == (8, SIZE - 5)
    assert by_two.fetched_rows < SIZE / 4
    assert summed_and_copied(database, database, table="orders=moved").key == ["id"]
    monkeypatch.setattr("assay.diffing.keys._found", lambda *_: [])
    assert summed_and_copied(database, database, table="orders=moved").only_left == 13


@pytest.mark.parametrize(
    ("kind", "own", "other", "changed"),
    [
        ("postgres", "'AB'::bytea", "'AB'::bytea::text", 20),
        ("postgres", "0.1::real", "0.1::real::float8", 20),
        ("postgres", "true", "1.0::numeric(2, 1)", 0),
        ("postgres", "100::numeric", "CASE n WHEN 7 THEN 1 ELSE 100.0 END::numeric(9, 1)", 1),
        ("postgres", "'1.10'::text", "'1.1'::text", 20),
        ("postgres", '\'{"b":1,"a":2}\'::json', '\'{"b":1,"a":2}\'::jsonb', 0),
        ("mariadb", "CAST(0.1 AS FLOAT)", "CAST(CAST(0.1 AS FLOAT) AS DOUBLE)", 20),
        ("mariadb", "CAST('10:00' AS TIME(6))", "CAST('10:00' AS TIME)", 0),
        ("mariadb", "x'12'", "12", 20),
    ],
)
def test_a_changed_type_gives_what_copies_would(request, kind, own, other, changed):
    database, numbers = database_of(request, kind), "generate_series(1, 20) n" if kind == "postgres" else "seq_1_to_20"
    for name, cell in (("a", own), ("b", other)):
        database.run(
            f"CREATE TABLE {name} AS SELECT {'n' if kind == 'postgres' else 'seq'} AS id, {cell} AS x FROM {numbers}"
        )
    assert summed_and_copied(database, database, table="a=b", key="id").changed == changed


def test_a_cell_too_long_for_a_packet_is_not_taken_for_null(mariadb):
    for name in "ab":
        cell = f"CAST(IF(seq = 1, REPEAT('{name}', 9e6), '') AS BINARY)"
        mariadb.run(f"CREATE TABLE {name} AS SELECT seq AS id, {cell} AS x FROM seq_1_to_20")
    with pytest.raises(AssayError, match="max_allowed_packet"):
        assay.diff(mariadb.url(), mariadb.url(), table="a=b", key="id")


def test_a_key_that_is_found_must_hold_for_all_rows(postgres, monkeypatch):
    monkeypatch.setattr("assay.diffing.keys.ROWS_TO_SEARCH", 100)
    monkeypatch.setattr("assay.diffing.checksums.ROWS_TO_SEARCH", 100)
    for name in "ab":
        postgres.run(
            f"CREATE TABLE {name} AS SELECT n % 290 AS id, 'R' || n AS ref_code FROM generate_series(1, 300) n"
        )
    assert summed_and_copied(postgres, postgres, table="a=b").key == ["ref_code"]


def test_repeats_that_both_sides_have_are_still_told(postgres):
    for name in ("a", "b"):
        create(postgres, name, COLUMNS, [*orders(), orders()[7]])
    table = summed_and_copied(postgres, postgres, table="a=b", key="id")
    assert (table.equal, table.repeated_keys) == (True, 1)


def test_tables_that_differ_throughout_are_fetched_whole(postgres):
    create(postgres, "a", COLUMNS, orders())
    postgres.run("CREATE TABLE b AS SELECT * FROM a", "UPDATE b SET seen = seen + interval '2 hours'")
    table = summed_and_copied(postgres, postgres, table="a=b", key="id")
    assert (table.fetched_rows, table.columns[0].patterns[0].text) == (None, "is 2 hours later")


def test_few_bytes_travel(running_postgres):
    left, right = running_postgres.new(), running_postgres.new()
    for each in (left, right):
        each.run(
            "CREATE TABLE t AS SELECT n AS id, repeat(md5(n::text), 32) AS note FROM generate_series(1, 20000) n",
            "ALTER TABLE t ADD PRIMARY KEY (id)",
        )
    right.run("UPDATE t SET note = 'x' WHERE id = 777")
    with Relay(right) as relay:
        assert assay.diff(left.url(), relay.database.url()).tables[0].changed == 1
    assert relay.sent < 20_000 * 1_024 / 20


@pytest.mark.parametrize(
    ("kind", "sleep", "running"),
    [
        (
            "postgres",
            "pg_sleep(600)::text = ''",
            "SELECT 1 FROM pg_stat_activity WHERE wait_event = 'PgSleep' AND datname = '{}'",
        ),
        (
            "mariadb",
            "SLEEP(600) = 0",
            "SELECT 1 FROM information_schema.processlist WHERE state = 'User sleep' AND db = '{}'",
        ),
    ],
)
def test_ctrl_c_ends_the_queries_on_both_servers(request, kind, sleep, running):
    both = [database_of(request, kind) for _ in "lr"]
    for each in both:
        each.run("CREATE TABLE t AS SELECT 1 AS id", f"CREATE VIEW slow AS SELECT id FROM t WHERE id = 0 OR {sleep}")
    with subprocess.Popen([ASSAY, "diff", *(each.url() for each in both), "--table", "slow"]) as process:
        eventually(lambda: all(each.run(running.format(each.name)) for each in both))
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 130
    eventually(lambda: not any(each.run(running.format(each.name)) for each in both))
