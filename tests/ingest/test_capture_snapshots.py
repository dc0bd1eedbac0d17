import contextlib
import sqlite3
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest
from capturing import Follower, ids, rows_of, whole
from servers import PASSWORD

from assay.errors import AssayError
from assay.ingest.group import TableError

NAMES = [f"t{number}" for number in range(6)]


@pytest.fixture(params=["postgres", "mariadb"])
def server(request):
    return request.getfixturevalue(request.param)


def make_long(server):
    rows = "generate_series(1, 40000) seq" if server.scheme == "postgresql" else "seq_1_to_40000"
    server.run(f"CREATE TABLE t AS SELECT seq AS id, repeat('x', 1000) AS filler FROM {rows}")


def sessions(server):
    if server.scheme == "postgresql":
        others = "pg_stat_activity WHERE datname = current_database() AND application_name = 'assay'"
        return [pid for (pid,) in server.run(f"SELECT pid FROM {others}")]
    others = "information_schema.processlist JOIN information_schema.innodb_trx ON id = trx_mysql_thread_id"
    return [pid for (pid,) in server.run(f"SELECT id FROM {others} WHERE db = database()")]


@pytest.mark.parametrize("connections", [1, 3])
def test_all_tables_are_of_one_moment_within_the_cap(server, connections):
    user, secret = f"u{uuid.uuid4().hex[:12]}", "PASSWORD" if server.scheme == "postgresql" else "IDENTIFIED BY"
    server.run(*(f"CREATE TABLE {name} AS SELECT 1 AS id" for name in NAMES))
    server.run(f"CREATE USER {user} {secret} '{PASSWORD}'", *(f"GRANT SELECT ON {name} TO {user}" for name in NAMES))
    follower = Follower(server.url(user), *NAMES, connections=connections)
    with follower.snapshot() as snapshot, ThreadPoolExecutor(6) as threads:
        server.run(*(f"UPDATE {name} SET id = 2" for name in NAMES))
        read = threads.map(lambda table: rows_of(snapshot.read(table, None)), follower.group.tables * 3)
        assert list(read) == [[{"id": 1}]] * 18
        assert 1 <= len(sessions(server)) <= connections


def test_a_lower_limit_of_the_server_is_kept_to(postgres):
    user = f"u{uuid.uuid4().hex}"
    make_long(postgres)
    postgres.run(f"CREATE USER {user} PASSWORD '{PASSWORD}' CONNECTION LIMIT 1", f"GRANT SELECT ON t TO {user}")
    follower = Follower(postgres.url(user), "t")
    with follower.snapshot() as snapshot, ThreadPoolExecutor(3) as threads:
        parts = [snapshot.read(follower.group.tables[0], None).parts[0] for _ in range(3)]
        assert list(threads.map(lambda part: sum(map(len, part.batches)), parts)) == [40_000] * 3


def test_sqlite_is_of_one_moment(tmp_path):
    with contextlib.closing(sqlite3.connect(tmp_path / "a.db", isolation_level=None)) as database:
        database.executescript("PRAGMA journal_mode = wal; CREATE TABLE t (id); INSERT INTO t VALUES (1)")
        follower = Follower(tmp_path / "a.db", "t")
        assert ids(follower.cdc(meanwhile=lambda: database.execute("DELETE FROM t"))) == [1]


def test_a_read_that_is_dropped_or_fails_leaves_the_snapshot_usable(server):
    make_long(server)
    server.run("CREATE VIEW bad AS SELECT (SELECT id FROM t WHERE t.id <= u.id) AS id FROM t u")
    follower = Follower(server.url(), "t", "bad", "absent", connections=1)
    table, bad, absent = follower.group.tables
    with follower.snapshot() as snapshot:
        server.run("DELETE FROM t WHERE id = 1")
        batches = snapshot.read(table, None).parts[0].batches
        assert next(batches).nbytes < 16 << 20
        batches.close()
        with pytest.raises(TableError, match=r"more than (one|1) row"):
            rows_of(snapshot.read(bad, None))
        with pytest.raises(TableError, match="no table 'absent'"):
            snapshot.read(absent, None)
        assert len(rows_of(snapshot.read(table, None))) == 40_000


def test_a_connection_that_is_lost_halfway_fails_the_whole_read(server):
    make_long(server)
    follower = Follower(server.url(), "t")
    with follower.snapshot() as snapshot:
        batches = snapshot.read(follower.group.tables[0], None).parts[0].batches
        next(batches)
        ending = "SELECT pg_terminate_backend({})" if server.scheme == "postgresql" else "KILL {}"
        server.run(*map(ending.format, sessions(server)))
        with pytest.raises(AssayError, match="Run again") as failure:
            list(batches)
    assert not isinstance(failure.value, TableError)
    assert "s3cr" not in str(failure.value)


@pytest.mark.parametrize("change", ["TRUNCATE t", "DROP TABLE t|CREATE TABLE t (id int)"])
def test_a_table_emptied_behind_the_snapshot_does_not_pass_for_empty(server, change):
    server.run("CREATE TABLE t AS SELECT 1 AS id")
    with pytest.raises(TableError, match=r"(?i)run again"):
        Follower(server.url(), "t").cdc(meanwhile=lambda: server.run(*change.split("|")))


def test_names_stay_text(server):
    name = 'It\'s "a" `T`; 100% {x} \\'
    quoted = '"' + name.replace('"', '""') + '"' if server.scheme == "postgresql" else f"`{name.replace('`', '``')}`"
    server.run(f"CREATE TABLE {quoted} ({quoted} int PRIMARY KEY)", f"INSERT INTO {quoted} VALUES (1)")
    table = {"name": name.lower(), "mode": "watermark", "key": [name], "watermark": name.upper(), "deletes": True}
    follower = Follower(server.url(), table)
    follower.cdc()
    server.run(f"INSERT INTO {quoted} VALUES (2)")
    follower.cdc()
    assert follower.copied(name) == [(1,), (2,)]


def test_a_schema_may_be_named_and_a_near_name_is_offered(postgres):
    postgres.run("CREATE SCHEMA s", "CREATE TABLE s.orders AS SELECT 1 AS id", "CREATE TABLE orders AS SELECT 2 AS id")
    assert [whole(postgres.url(), name)[1]["id"] for name in ("s.orders", "orders", "public.orders")] == [[1], [2], [2]]
    with pytest.raises(TableError, match="Did you mean 'orders'"):
        whole(postgres.url(), "order")


def test_only_a_key_that_is_unique_and_required_is_trusted(server):
    server.run("CREATE TABLE t (a int PRIMARY KEY, b int UNIQUE, c int NOT NULL, d int NOT NULL, UNIQUE (c, d))")
    for key, is_unique in [("a", True), ("b", False), ("c", False), ("dc", True), ("ab", True)]:
        follower = Follower(server.url(), {"name": "t", "key": list(key)})
        follower.cdc()
        assert follower.reading.is_key_unique == is_unique


def test_a_wrong_password_is_not_repeated(server):
    with pytest.raises(AssayError, match="Cannot connect") as failure:
        whole(server.url(password="wr0ng-secret"))
    assert "wr0ng" not in str(failure.value)


def test_an_error_does_not_quote_a_cell(postgres):
    postgres.run("CREATE TABLE u AS SELECT 'private' AS id", "CREATE VIEW t AS SELECT id::int FROM u")
    with pytest.raises(TableError, match="invalid input syntax") as failure:
        whole(postgres.url())
    assert "private" not in str(failure.value)
