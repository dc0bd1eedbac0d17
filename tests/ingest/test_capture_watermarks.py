import contextlib
import random
import sqlite3
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pyarrow as pa
import pytest
from capturing import Follower, ids
from servers import PASSWORD, eventually

from assay.ingest.group import TableError

BY_TIME = {"name": "t", "mode": "watermark", "key": ["id"], "watermark": "at"}
BY_NUMBER = {**BY_TIME, "watermark": "id", "overlap": 0}


class Sqlite:
    scheme = "sqlite"

    def __init__(self, path):
        self.path = path

    def url(self):
        return f"sqlite:///{self.path}"

    def connect(self):
        return contextlib.closing(sqlite3.connect(self.path, isolation_level=None))

    def run(self, *statements):
        with self.connect() as connection:
            return [connection.execute(statement).fetchall() for statement in statements][-1]


@pytest.fixture
def sqlite(tmp_path):
    return Sqlite(tmp_path / "shop.db")


@pytest.fixture(params=["postgres", "mariadb", "sqlite"])
def database(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(params=["postgres", "mariadb"])
def server(request):
    return request.getfixturevalue(request.param)


def make(database, *rows, zoned=False):
    kinds = {"postgresql": ("timestamp", "timestamptz"), "mysql": ("datetime(6)", "timestamp(6) NULL")}
    kind = kinds.get(database.scheme, ("timestamp", "timestamp"))[zoned]
    database.run(f"CREATE TABLE t (id integer PRIMARY KEY, state varchar(20), at {kind})", *map(insert, rows))


def insert(row):
    return f"INSERT INTO t VALUES ({row[0]}, 'new', {'NULL' if row[1] is None else repr(str(row[1]))})"


def ago(**span):
    return datetime.now(UTC).replace(tzinfo=None) - timedelta(**span)


def follows(follower, database):
    follower.cdc()
    return follower.copied("id", "state") == database.run("SELECT id, state FROM t ORDER BY id")


def reader_of(server):
    """A user who may read the table, and see nothing of other sessions."""
    user = f"u{uuid.uuid4().hex[:12]}"
    secret = "PASSWORD" if server.scheme == "postgresql" else "IDENTIFIED BY"
    server.run(f"CREATE USER {user} {secret} '{PASSWORD}'", f"GRANT SELECT ON t TO {user}")
    return server.url(user)


@pytest.mark.parametrize("overlap", ["0 seconds", None])
def test_ties_microseconds_and_missing_stamps_arrive(database, overlap):
    make(database, (1, "2024-01-01 09:00:00"), (2, "2024-01-01 10:00:00.000002"))
    follower = Follower(database.url(), {**BY_TIME, **({"overlap": overlap} if overlap else {})})
    follower.cdc()
    database.run(*map(insert, [(3, "2024-01-01 10:00:00.000002"), (4, "2024-01-01 10:00:00.000003"), (5, None)]))
    assert follows(follower, database)
    database.run("UPDATE t SET state = 'paid' WHERE id = 5")
    assert follows(follower, database)
    assert 1 not in ids(follower.cdc())


@pytest.mark.parametrize("zoned", [False, True])
@pytest.mark.parametrize("future", ["2037-01-01 00:00:00", ago(hours=-2)], ids=["years", "hours"])
def test_a_future_stamp_hides_nothing(database, future, zoned):
    make(database, (1, "2024-01-01 09:00:00"), (2, future), zoned=zoned)
    follower = Follower(database.url(), BY_TIME)
    follower.cdc()
    follower.cdc()
    database.run(f"UPDATE t SET state = 'paid', at = '{ago(seconds=0)}' WHERE id = 1")
    assert follows(follower, database)


@pytest.mark.parametrize(("first", "second"), [(2, 1), (-4, -5), (14, -12)])
def test_local_clocks_may_go_back_or_disagree(database, first, second):
    make(database, (1, ago(hours=-first)))
    follower = Follower(database.url(), BY_TIME)
    follower.cdc()
    database.run(insert((2, ago(hours=-second))))
    assert follows(follower, database)


def test_the_zone_of_a_session_or_a_database_does_not_matter(server):
    make(server, (1, ago(days=1)), (2, ago(minutes=1)), zoned=True)
    if server.scheme == "postgresql":
        server.run(f"ALTER DATABASE {server.name} SET timezone = 'Asia/Tokyo'")
    follower = Follower(server.url(), BY_TIME)
    follower.cdc()
    zone = "SET timezone = 'America/Anchorage'" if server.scheme == "postgresql" else "SET time_zone = '-09:00'"
    server.run(zone, "INSERT INTO t VALUES (3, 'new', now())")
    assert follows(follower, server)
    assert abs(follower.copied("id", "at")[2][1] - datetime.now(UTC)) < timedelta(minutes=5)


def test_a_date_as_watermark_takes_in_its_whole_day(database):
    days = [ago(hours=12, days=back).date() for back in (3, 0)]
    database.run("CREATE TABLE t (id integer PRIMARY KEY, state varchar(9), at date)", *map(insert, enumerate(days)))
    database.run(insert((2, ago(days=-1).date())))
    follower = Follower(database.url(), BY_TIME)
    follower.cdc()
    database.run(insert((3, days[1])))
    assert follows(follower, database)


@pytest.mark.parametrize("connections", [1, 4])
@pytest.mark.parametrize("is_open_at_first", [False, True])
@pytest.mark.parametrize("table", [BY_TIME, BY_NUMBER], ids=["time", "number"])
def test_a_transaction_held_open_across_reads_arrives(server, table, is_open_at_first, connections):
    make(server, (1, "2024-01-01 08:00:00"), (2, "2024-01-01 09:00:00"))
    follower = Follower(reader_of(server), table, connections=connections)
    if not is_open_at_first:
        follower.cdc()
    with server.connect() as connection, connection.cursor() as late:
        late.execute("BEGIN")
        late.execute(insert((3, "2024-01-01 10:00:00")))
        for day in (4, 5, 6, 7):
            server.run(insert((day * 10_000, f"2024-01-0{day} 00:00:00")))
            assert follows(follower, server)
        late.execute("COMMIT")
    assert follows(follower, server)
    assert not {1, 2, 3, 40_000} & set(ids(follower.cdc()))


def test_a_commit_just_after_the_snapshot_arrives(server):
    make(server, (1, "2024-01-01 08:00:00"))
    follower = Follower(server.url(), BY_TIME)
    follower.cdc()
    with server.connect() as connection, connection.cursor() as late:
        late.execute("BEGIN")
        late.execute("UPDATE t SET state = 'paid', at = '2024-01-02 00:00:00' WHERE id = 1")
        server.run(insert((2, "2024-01-03 00:00:00")))
        follower.cdc(meanwhile=lambda: late.execute("COMMIT"))
    assert follower.copied("id", "state") == [(1, "new"), (2, "new")]
    assert follows(follower, server)


@pytest.mark.parametrize("source", ["t", "v"])
def test_a_transaction_that_has_not_yet_written_holds_the_read_back(postgres, source):
    make(postgres, (1, "2024-01-01 08:00:00"), zoned=True)
    postgres.run("CREATE VIEW v AS SELECT * FROM t")
    follower = Follower(postgres.url(), {**BY_TIME, "name": source, "overlap": "0 seconds"})
    follower.cdc()
    with postgres.connect() as late:
        late.execute("BEGIN")
        time.sleep(1.1)
        postgres.run("INSERT INTO t VALUES (2, 'new', now())")
        follower.cdc()
        late.execute("INSERT INTO t VALUES (3, 'late', now()); COMMIT")
    assert follows(follower, postgres)


@pytest.mark.parametrize(("connections", "sees_statements"), [(1, False), (2, False), (2, True)])
def test_a_statement_that_writes_long_after_it_began_arrives(mariadb, connections, sees_statements):
    make(mariadb, (1, ago(days=3)), (2, ago(days=3)))
    url = mariadb.url() if sees_statements else reader_of(mariadb)
    follower = Follower(url, {**BY_TIME, "overlap": 0}, connections=connections)
    follower.cdc()
    lock = f"get_lock('{mariadb.name}', 600)"
    slow = f"UPDATE t JOIN (SELECT {lock} AS z LIMIT 1) s SET state = 'slow', at = '{ago(days=2)}' WHERE id = 1 AND z"
    with ThreadPoolExecutor() as other, mariadb.connect() as holder:
        holder.query(f"DO {lock}")
        statement = other.submit(mariadb.run, slow)
        eventually(lambda: mariadb.run("SELECT 1 FROM information_schema.processlist WHERE state = 'User lock'"))
        mariadb.run(f"UPDATE t SET state = 'quick', at = '{ago(days=1)}' WHERE id = 2")
        assert follows(follower, mariadb)
        assert follows(follower, mariadb)
    statement.result()
    follower.cdc()
    assert follower.copied("id", "state") == [(1, "slow"), (2, "quick")]
    assert ids(follower.cdc()) == [2]


@pytest.mark.parametrize(("sees_statements", "read_again"), [(True, [2]), (False, [1, 2])])
def test_a_table_that_is_always_in_use_moves_on_if_its_statements_are_seen_to_be_short(
    mariadb, sees_statements, read_again
):
    make(mariadb, (1, ago(days=3)), (2, ago(days=1)))
    follower = Follower(mariadb.url() if sees_statements else reader_of(mariadb), BY_TIME)
    with mariadb.connect() as other:
        other.query("LOCK TABLES t READ")
        follower.cdc()
        assert ids(follower.cdc()) == read_again


@pytest.mark.parametrize("change", ["UPDATE parents SET id = 'b'", "DELETE FROM parents"])
def test_with_deletes_a_cascade_arrives(server, change):
    make(server, (1, ago(days=3)), (2, ago(days=1)))
    server.run(
        "CREATE TABLE parents (id varchar(20) PRIMARY KEY)",
        "INSERT INTO parents VALUES ('new')",
        "ALTER TABLE t ADD FOREIGN KEY (state) REFERENCES parents (id) ON UPDATE CASCADE ON DELETE SET NULL",
    )
    follower = Follower(reader_of(server), {**BY_TIME, "deletes": True})
    follower.cdc()
    server.run(change)
    assert follows(follower, server)


def test_with_deletes_postgres_sends_just_the_written_rows_whatever_their_stamps(postgres):
    postgres.run(
        "CREATE TABLE t (id integer PRIMARY KEY, state text, at timestamp) PARTITION BY LIST (id)",
        "CREATE TABLE first PARTITION OF t FOR VALUES IN (1, 2)",
        "CREATE TABLE second PARTITION OF t FOR VALUES IN (3)",
        "CREATE TABLE spare (LIKE t)",
        "INSERT INTO spare VALUES (3, 'swapped', '2020-01-01')",
        *map(insert, [(1, ago(days=3)), (2, ago(days=1)), (3, ago(days=3))]),
    )
    follower = Follower(postgres.url(), {**BY_TIME, "deletes": True})
    follower.cdc()
    postgres.run("UPDATE t SET state = 'unstamped' WHERE id = 1")
    assert ids(follower.cdc()) == [1]
    postgres.run("DROP TABLE second", "ALTER TABLE t ATTACH PARTITION spare FOR VALUES IN (3)")
    assert ids(follower.cdc()) == [3]
    postgres.run("UPDATE t SET state = 'again' WHERE id = 1")
    follower.cursors["t"]["started"] = "before a restart"
    assert follows(follower, postgres)


def test_postgres_sends_no_row_twice_though_all_tie(postgres):
    make(postgres, *[(number, "2024-01-01 08:00:00") for number in range(20)])
    follower = Follower(postgres.url(), BY_TIME)
    follower.cdc()
    postgres.run("UPDATE t SET state = 'paid' WHERE id = 7")
    assert ids(follower.cdc()) == [7]
    assert follower.cdc() == []


def test_appended_rows_come_with_all_their_equals(database):
    database.run("CREATE TABLE t (id integer)", "INSERT INTO t VALUES (1), (5000), (5000)")
    follower = Follower(database.url(), {"name": "t", "mode": "append", "watermark": "id"})
    follower.cdc()
    database.run("INSERT INTO t VALUES (5000)")
    assert ids(follower.cdc()).count(5000) == 3
    assert follower.reading.kind == "since"


def test_a_counter_that_begins_again_is_followed(database):
    make(database, (5_000, None))
    follower = Follower(database.url(), {**BY_NUMBER, "deletes": True})
    follower.cdc()
    database.run("DELETE FROM t", insert((1, None)))
    assert follows(follower, database)
    database.run(insert((2, None)))
    assert follows(follower, database)


@pytest.mark.parametrize("unit", [1, 1_000])
def test_a_future_number_of_seconds_hides_nothing(database, unit):
    now = int(time.time()) * unit
    database.run(
        "CREATE TABLE t (id integer PRIMARY KEY, state varchar(9), updated_at bigint)",
        f"INSERT INTO t VALUES (1, 'new', {now - 9 * unit}), (2, 'typo', {2 * now})",
    )
    follower = Follower(database.url(), {**BY_TIME, "watermark": "updated_at"})
    follower.cdc()
    database.run(f"UPDATE t SET state = 'paid', updated_at = {now} WHERE id = 1")
    assert follows(follower, database)


def test_an_added_column_brings_its_default_to_old_rows(database):
    make(database, (1, "2024-01-01 08:00:00"), (2, "2024-02-01 08:00:00"))
    follower = Follower(database.url(), BY_TIME)
    follower.cdc()
    database.run("ALTER TABLE t ADD COLUMN size integer DEFAULT 7")
    follower.cdc()
    assert follower.copied("id", "size") == [(1, 7), (2, 7)]


def test_a_zero_or_infinite_stamp_counts_as_none(server):
    odd = "-infinity" if server.scheme == "postgresql" else "0000-00-00 00:00:00"
    make(server, (0, "2023-01-01 00:00:00"), (1, odd), (2, "2024-01-01 08:00:00"))
    follower = Follower(server.url(), BY_TIME)
    follower.cdc()
    server.run(insert((3, odd)))
    assert follows(follower, server)
    assert 0 not in ids(follower.cdc())


@pytest.mark.parametrize(
    "stamp",
    [
        "'2024-01-02T10:00:00Z'",
        "'2024-01-02 10:00'",
        "'2024-01-01T23:00:00-11:00'",
        "'2024-01-02'",
        "'02/01/2024 10:00'",
        "1704189600",
        "1704189600000",
        "2460311.9167",
    ],
)
def test_sqlite_times_are_compared_in_any_spelling(sqlite, stamp):
    make(sqlite, (1, "2024-01-01 00:00:00"), (2, "2024-01-02T09:59:00"), (3, "2024-01-02T20:00:00+11:00"))
    follower = Follower(sqlite.url(), BY_TIME)
    follower.cdc()
    sqlite.run(f"INSERT INTO t VALUES (4, 'new', {stamp})")
    assert ids(follower.cdc()) == [2, 4]


def test_a_watermark_that_cannot_serve_is_named(server):
    make(server)
    for table, message in [
        ({"watermark": "state"}, "'state' is .*Choose a timestamp"),
        ({"watermark": "att"}, "Did you mean 'at'"),
        ({"overlap": 5}, "takes an age"),
        ({"watermark": "id", "overlap": "5 minutes"}, "takes a whole number"),
    ]:
        with pytest.raises(TableError, match=message):
            Follower(server.url(), BY_TIME | table).cdc()


@pytest.mark.parametrize("seed", [1, 2])
def test_random_changes_in_overlapping_transactions_converge(server, seed):
    make(server)
    chance, follower = random.Random(seed), Follower(server.url(), {**BY_TIME, "deletes": True})
    with contextlib.ExitStack() as stack:
        writers = [stack.enter_context(server.connect()).cursor() for _ in range(3)]
        for writer in writers:
            if server.scheme == "mysql":  # so that no writer waits for another's gap
                writer.execute("SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED")
            writer.execute("BEGIN")
        for step in range(120):
            which, action = chance.randrange(3), chance.random()
            writer, key = writers[which], 100 * which + chance.randrange(8)
            if action < 0.12:
                assert follows(follower, server)
            elif action < 0.25:
                writer.execute(chance.choice(["COMMIT", "COMMIT", "ROLLBACK"]))
                writer.execute("BEGIN")
            else:
                writer.execute(f"DELETE FROM t WHERE id = {key}")
                if action < 0.9:
                    writer.execute(
                        f"INSERT INTO t VALUES ({key}, '{step}', '{datetime(2024, 1, 1) + timedelta(step)}')"
                    )
        for writer in writers:
            writer.execute("COMMIT")
    assert follows(follower, server)


def test_keys_are_listed_in_full(database):
    rows = {
        "postgresql": "SELECT generate_series(-5, 250000) AS n",
        "mysql": "SELECT CAST(seq AS signed) - 5 AS n FROM seq_0_to_250005",
        "sqlite": "WITH RECURSIVE g(n) AS (SELECT -5 UNION ALL SELECT n + 1 FROM g WHERE n < 250000) SELECT n FROM g",
    }
    make(database)
    database.run(f"INSERT INTO t (id) SELECT 3 * n FROM ({rows[database.scheme]}) numbers")
    follower = Follower(database.url(), BY_TIME)
    with follower.snapshot() as snapshot:
        schema = snapshot.read(follower.group.tables[0], None).schema
        keys = pa.Table.from_batches(snapshot.keys(follower.group.tables[0]))
    assert keys.schema == pa.schema([schema.field("id")])
    assert sorted(keys["id"].to_pylist()) == list(range(-15, 750_001, 3))
