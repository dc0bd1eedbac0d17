import asyncio
import socket
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, date, datetime
from decimal import Decimal
from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st
from reading import read_all, read_one
from servers import PASSWORD, free_port

from assay.engine import Engine
from assay.errors import AssayError
from assay.sources import ReadContext, ReadOptions, find_all, load, parse_sample
from assay.sources.databases.urls import parse_url, without_password

ID = "12345678-9abc-4ef0-9234-56789abcdef0"
# The column's type, a value as SQL, and the value as it arrives.
COMMON_CELLS = [
    ("bigint", "-9223372036854775808", -(2**63)),
    ("numeric(10, 2)", "1.1", Decimal("1.10")),
    ("numeric(65, 30)", f"{'9' * 35}.{'1' * 30}", Decimal(f"{'9' * 35}.{'1' * 30}")),
    ("float4", "16777215", 16777215.0),
    ("float8", "0.30000000000000004", 0.1 + 0.2),
    ("text", "' é😀\n'", " é😀\n"),
    ("text", "''", ""),
    ("date", "'9999-12-31'", date(9999, 12, 31)),
    ("time", "'10:00:01'", "10:00:01"),
    ("uuid", f"'{ID}'", ID),
    ("json", """'{"a": 1.10}'""", '{"a": 1.10}'),
]
POSTGRES_CELLS = [
    ("boolean", "true", True),
    ("numeric", "1e100", str(10**100)),
    ("numeric(5, 2)", "'NaN'", "NaN"),
    ("numeric(3, -2)", "1234", "1200"),
    ("timestamp", "'2024-01-02 03:04:05.678'", datetime(2024, 1, 2, 3, 4, 5, 678000)),
    ("timestamptz", "'2024-01-02 03:00+02'", datetime(2024, 1, 2, 1, tzinfo=UTC)),
    ("timestamp", "'infinity'", "infinity"),
    ("date", "'0044-03-15 BC'", "0044-03-15 BC"),
    ("interval", "'1 day 2 hours'", "P1DT2H"),
    ("inet", "'10.0.0.1'", "10.0.0.1"),
    ("int[]", "'{{1,NULL}}'", "[[1,null]]"),
    ("bit(3)", "B'101'", "101"),
    ("money", "1234.5", "1234.50"),
    ("bytea", r"'\x00ff'", "00ff"),
    ("char(4)", "'ab'", "ab"),
    ("point", "'(1,2)'", "(1,2)"),
    ("mood", "'ok'", "ok"),
    ("positive", "7", 7),
]
MARIADB_CELLS = [
    ("bigint unsigned", str(2**64 - 1), 2**64 - 1),
    ("int(5) zerofill", "42", 42),
    ("tinyint(1)", "2", 2),
    ("date", "'0000-00-00'", "0000-00-00"),
    ("datetime", "'2024-02-00 00:00:00'", "2024-02-00 00:00:00"),
    ("datetime(3)", "'2024-01-02 03:04:05.678'", datetime(2024, 1, 2, 3, 4, 5, 678000)),
    ("timestamp null", "from_unixtime(86400)", datetime(1970, 1, 2, tzinfo=UTC)),
    ("time", "'-838:59:59'", "-838:59:59"),
    ("bit(64)", "~0", 2**64 - 1),
    ("blob", "x'00fffe'", "00fffe"),
    ("text character set latin1", "'ÿþ'", "ÿþ"),
    ("enum('ok')", "'ok'", "ok"),
    ("set('a', 'b')", "'a,b'", "a,b"),
    ("inet6", "'::1'", "::1"),
    ("point", "point(1, 2)", "POINT(1 2)"),
]


def test_cells_arrive_exactly(database):
    cells = COMMON_CELLS + (POSTGRES_CELLS if database.scheme == "postgresql" else MARIADB_CELLS)
    if database.scheme == "postgresql":
        database.run("CREATE TYPE mood AS ENUM ('ok')", "CREATE DOMAIN positive AS int")
    database.run(
        f"CREATE TABLE t ({', '.join(f'c{i} {cell[0]}' for i, cell in enumerate(cells))})",
        f"INSERT INTO t VALUES ({', '.join(cell[1] for cell in cells)}), ({', '.join(['NULL'] * len(cells))})",
    )
    assert list(read_one(database.url()).columns.values()) == [[cell[2], None] for cell in cells]


def test_odd_names_views_and_empty_tables(database):
    table, column = ('"a ""`%s"', '"É.{x}?"') if database.scheme == "postgresql" else ('`a "``%s`', "`É.{x}?`")
    database.run(f"CREATE TABLE {table} ({column} int)", f"CREATE VIEW v AS SELECT count(*) AS n FROM {table}")
    tables = {name: read.columns for name, read in read_all(database.url()).items()}
    assert tables == {'a "`%s': {"É.{x}?": []}, "v": {"n": [0]}}


def test_schemas_partitions_and_inheritance(postgres):
    postgres.run(
        "CREATE TABLE p (a int) PARTITION BY LIST (a); CREATE TABLE p1 PARTITION OF p DEFAULT",
        "CREATE TABLE base (a int); CREATE SCHEMA s; CREATE TABLE s.heir () INHERITS (base)",
        "INSERT INTO p VALUES (1); INSERT INTO s.heir VALUES (2)",
        'CREATE TABLE "s.heir" AS SELECT 3 AS a',
    )
    tables = {name: read.columns["a"] for name, read in read_all(postgres.url()).items()}
    assert tables == {"base": [], "p": [1], "s.heir": [2], '"public"."s.heir"': [3]}
    assert read_one(postgres.url(), tables=('"public"."s.heir"',)).columns == {"a": [3]}
    assert read_one(postgres.url(), tables=("p1",)).columns == {"a": [1]}


def test_what_the_user_may_not_read_is_named(database):
    user = database.name
    database.run(
        f"CREATE USER {user} {'PASSWORD' if database.scheme == 'postgresql' else 'IDENTIFIED BY'} 'pä ''ss'",
        "CREATE TABLE part AS SELECT 1 AS a, 2 AS b",
        "CREATE TABLE closed (a int)",
        f"GRANT SELECT (a) ON part TO {user}",
        f"GRANT INSERT ON closed TO {user}",
    )
    read = read_one(url := database.url(user, "pä 'ss"))
    assert read.columns == {"a": [1]}
    assert "'closed' is left out" in read.log.notes[0]
    with pytest.raises(AssayError, match="no SELECT permission"):
        read_all(url, tables=("closed",))


def test_a_view_cannot_write(database):
    call = "nextval('s')" if database.scheme == "postgresql" else "nextval(s)"
    database.run("CREATE SEQUENCE s", f"CREATE VIEW v AS SELECT {call} AS n")
    with pytest.raises(AssayError, match="cannot be read"):
        read_all(database.url())
    assert database.run(f"SELECT {call}") == [(1,)]


def endless_view(database, value="n"):
    numbers = "(SELECT generate_series(1, 1e12::int8) AS n) s"
    if database.scheme == "mysql":
        numbers = "(SELECT seq AS n FROM seq_1_to_1000000000000) s"
    database.run(f"CREATE VIEW v AS SELECT {value} AS n FROM {numbers}")


def test_a_sample_reads_no_further_than_it_must(database):
    endless_view(database)
    assert read_one(database.url(), sample=parse_sample("every_nth,2,70000")).columns == {"n": [70_000, 140_000]}


def test_reading_can_be_interrupted(database):
    def interrupt(stage, done, total):
        raise KeyboardInterrupt

    endless_view(database)
    with Engine() as engine:
        context = ReadContext(engine, ReadOptions(), interrupt)
        with pytest.raises(KeyboardInterrupt):
            load(find_all([database.url()], context)[0], context)


def test_a_failure_midway_is_no_short_table(database):
    endless_view(database, "n * (CASE WHEN n < 700000 THEN 1 ELSE 9223372036854775807 END)")
    with pytest.raises(AssayError, match="out of range"):
        read_all(database.url())


def test_a_row_too_large_to_send_is_no_null(mariadb):
    mariadb.run("CREATE TABLE t AS SELECT repeat('x', 9000000) AS a, repeat('y', 9000000) AS b")
    with pytest.raises(AssayError, match="max_allowed_packet"):
        read_all(mariadb.url())


def test_ways_to_give_the_password(database, monkeypatch, tmp_path):
    database.run("CREATE TABLE t (a int)")
    scheme, place = database.scheme, f"127.0.0.1:{database.port}/{database.name}"
    assert list(read_all(f"{scheme}+driver://owner:{PASSWORD}@{place}")) == ["t"]
    assert list(read_all(f"{scheme}://{place}?user=owner&password={PASSWORD}")) == ["t"]
    with monkeypatch.context() as patch:
        patch.setenv("PGPASSWORD" if scheme == "postgresql" else "MYSQL_PWD", PASSWORD)
        assert list(read_all(f"{scheme}://owner@{place}")) == ["t"]
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / ".my.cnf").write_text(f'[client]\npassword="{PASSWORD}"\n')
    (tmp_path / ".pgpass").write_text("*:*:*:*:" + PASSWORD.replace(":", r"\:"))
    (tmp_path / ".pgpass").chmod(0o600)
    assert list(read_all(f"{scheme}://owner@{place}")) == ["t"]


@pytest.mark.parametrize(
    "rest",
    [
        "owner:hunter2@127.0.0.1:{port}/{name}",
        "owner:x@hunter2/y@127.0.0.1:{closed}/{name}",
        "owner:hunter2@127.0.0.1:{silent}/{name}?connect_timeout=1",
        "owner@127.0.0.1:{port}/{name}?password=x&hunter2=y",
        "owner:hunter2@127.0.0.1:{port}/{name}?connect_timeout=soon",
        "owner:hunter2",
    ],
)
def test_failures_show_no_password(database, capfd, rest):
    with socket.create_server(("127.0.0.1", 0)) as mute:
        places = {"port": database.port, "closed": free_port(), "silent": mute.getsockname()[1], "name": database.name}
        with pytest.raises(AssayError, match=r"Check the host|Write it as|option") as caught:
            read_all(f"{database.scheme}://{rest.format(**places)}")
    assert caught.value.__cause__ is None
    assert "hunter2" not in f"{caught.value} {caught.value.__context__} {capfd.readouterr()}"


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("postgres://me@corp:p@ss/w?d@[::1]:5/db", "postgres://me@corp@[::1]:5/db"),
        ("postgresql://h:5/db?user=me@corp&password=a@b&sslpassword=c", "postgresql://h:5/db?user=me@corp"),
        ("postgresql://u:12/a?b=c@h1:1,h2:2/db", "postgresql://u@h1:1,h2:2/db"),
        ("mysql+pymysql://u@h/db?PWD=x", "mysql+pymysql://u@h/db"),
        ("jdbc:sqlserver://h;password=x", "jdbc://..."),
        ("sqlite:////data/a@b.db", "sqlite:////data/a@b.db"),
    ],
)
def test_urls_are_shown_without_passwords(url, shown):
    assert without_password(url) == shown


@given(st.text("a1@/:?#&=[] é", min_size=1), st.booleans())
def test_any_password_is_understood(password, is_escaped):
    url = parse_url(f"mysql://u:{quote(password, safe='') if is_escaped else password}@h:1/db")
    assert (url.password, url.shown) == (password, "mysql://u@h:1/db")


@pytest.mark.parametrize(
    ("scheme", "module", "extra"),
    [("postgresql", "adbc_driver_postgresql.dbapi", "postgres"), ("mariadb", "asyncmy", "mysql")],
)
def test_a_missing_driver_names_its_extra(monkeypatch, scheme, module, extra):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(AssayError, match=rf"/path/to/assay\[{extra}\]"):
        read_all(f"{scheme}://127.0.0.1:{free_port()}/db")


@pytest.mark.filterwarnings("error::pytest.PytestUnraisableExceptionWarning")
def test_a_connection_that_is_lost_midway_is_named_without_a_traceback(mariadb):
    def end_the_session(stage, done, total):
        sessions = "SELECT id FROM information_schema.processlist WHERE db = DATABASE() AND info LIKE '/* assay%'"
        mariadb.run("SELECT 1", *(f"KILL {session}" for (session,) in mariadb.run(sessions)))

    endless_view(mariadb)
    with Engine() as engine:
        context = ReadContext(engine, ReadOptions(), end_the_session)
        with pytest.raises(AssayError, match=r"'v' in .* cannot be read"):
            load(find_all([mariadb.url()], context)[0], context)


def test_a_caller_may_have_an_event_loop_running_as_a_notebook_has(mariadb):
    async def cell():
        return read_one(mariadb.url()).columns

    mariadb.run("CREATE TABLE t AS SELECT 1 AS a")
    with ThreadPoolExecutor(1) as thread:  # the browser tests keep a loop of their own in the main thread
        assert thread.submit(asyncio.run, cell()).result() == {"a": [1]}
