import random
import uuid

import pytest
from capturing import Follower, ids
from servers import PASSWORD, postgres_server

from assay.ingest.capture.base import DELETED
from assay.ingest.group import TableError

LOGGED = {"name": "t", "mode": "log", "key": ["id"]}
TABLE = "CREATE TABLE t (state text, id integer PRIMARY KEY)"
LARGE = "(SELECT string_agg(md5(n::text), '') FROM generate_series(1, 500) n)"


@pytest.fixture
def follower(postgres):
    follower = Follower(postgres.url(), LOGGED)
    yield follower
    with follower.source() as source:
        source.release()


@pytest.fixture
def started(postgres, follower):
    postgres.run(TABLE, "INSERT INTO t VALUES ('new', 1), ('new', 2), (NULL, 3)")
    follower.cdc()
    return follower


def follows(follower, postgres, kind="log", columns="id, state"):
    follower.cdc()
    assert follower.reading.kind == kind, follower.reading.notes
    return follower.copied(*columns.split(", ")) == postgres.run(f"SELECT {columns} FROM t ORDER BY 1")


def confirmed(postgres, follower):
    return postgres.run(
        f"SELECT confirmed_flush_lsn - '0/0' FROM pg_replication_slots WHERE slot_name = '{follower.slot}'"
    )


def test_inserts_updates_deletes_and_changed_keys_arrive_once(postgres, started):
    postgres.run(
        "INSERT INTO t VALUES ('new', 4), ('brief', 5)",
        "UPDATE t SET state = 'paid' WHERE id = 1",
        "UPDATE t SET id = 20 WHERE id = 2",
        "DELETE FROM t WHERE id = 5",
    )
    assert follows(started, postgres)
    assert ids(row for row in started.fetched["t"] if row[DELETED]) == [2, 5]
    assert ids(row for row in started.fetched["t"] if not row[DELETED]) == [1, 4, 20]
    assert started.cdc() == []


def test_the_slot_moves_only_when_the_store_confirms(postgres, started):
    before, cursors = confirmed(postgres, started), dict(started.cursors)
    postgres.run("INSERT INTO t SELECT 'new', generate_series(10, 5000)")
    assert len(started.cdc(confirm=False)) == 4991
    assert confirmed(postgres, started) == before
    with started.source() as source:
        assert source.backlog().bytes > 4991 * 30
    assert started.cdc(confirm=False) == []
    started.cursors = cursors
    assert len(started.cdc()) == 4991
    assert confirmed(postgres, started) == [(started.cursors["t"]["position"],)]


def test_changes_stop_at_the_snapshot_and_late_commits_follow(postgres, started):
    with postgres.connect() as late:
        late.execute("BEGIN; UPDATE t SET state = 'late' WHERE id = 1")
        postgres.run("UPDATE t SET state = 'paid' WHERE id = 2")
        assert ids(started.cdc()) == [2]
        assert started.cdc(meanwhile=lambda: late.execute("COMMIT; DELETE FROM t WHERE id = 3")) == []
    assert follows(started, postgres)


def test_a_write_during_the_first_load_follows(postgres, follower):
    postgres.run(TABLE, "INSERT INTO t VALUES ('new', 1)")
    assert ids(follower.cdc(meanwhile=lambda: postgres.run("UPDATE t SET id = 2"))) == [1]
    assert follows(follower, postgres)


def test_a_commit_that_did_not_wait_for_the_disk_arrives(postgres, started):
    postgres.run("SET synchronous_commit = off", "DELETE FROM t WHERE id = 1")
    assert follows(started, postgres)


@pytest.mark.parametrize("identity", ["DEFAULT", "FULL"])
def test_large_values_that_an_update_leaves_alone_are_kept(postgres, follower, identity):
    postgres.run(
        "CREATE TABLE t (body text, id int PRIMARY KEY, state text, twice int GENERATED ALWAYS AS (2 * id) STORED)",
        f"ALTER TABLE t REPLICA IDENTITY {identity}",
        f"INSERT INTO t VALUES ({LARGE}, 1, 'new'), ({LARGE}, 2, 'new')",
    )
    follower.cdc()
    postgres.run("UPDATE t SET state = 'paid'", "UPDATE t SET id = 3 WHERE id = 2")
    assert follows(follower, postgres, columns="id, state, body, twice")


def test_a_large_key_that_an_update_leaves_alone_is_known(postgres, follower):
    postgres.run(
        "CREATE TABLE t (id text PRIMARY KEY, state text)",
        "ALTER TABLE t ALTER id SET STORAGE EXTERNAL",
        f"INSERT INTO t VALUES (left({LARGE}, 2400), 'new')",
    )
    follower.cdc()
    postgres.run("UPDATE t SET state = 'paid'")
    assert follows(follower, postgres)


def test_keys_of_any_type_and_names_of_any_spelling(postgres, follower):
    table = '"My ""S"""."it\'s; 100%"'
    postgres.run(
        'CREATE SCHEMA "My ""S"""',
        f"""CREATE TABLE {table} (found int, "A 'k'" text, u uuid, b bytea, at timestamptz, n numeric, c char(3),
            PRIMARY KEY ("A 'k'", u, b, at, n, c))""",
    )
    key = ["a 'k'", "u", "b", "at", "n", "c"]
    follower.regroup({"name": 'My "S".it\'s; 100%', "mode": "log", "key": ["A 'k'", *key[1:]]})
    texts = ["", "NULL", "a\"b\\c'd,{}", "é\n😀"]
    with postgres.connect() as connection:
        follower.cdc()
        for number, text in enumerate(texts):
            values = "%s, %s, gen_random_uuid(), '\\x00ff5c', now(), 1.0, 'a'"
            connection.execute(f"INSERT INTO {table.replace('%', '%%')} VALUES ({values})", [number, text])
    follower.cdc()
    postgres.run(f"UPDATE {table} SET n = 1.00 WHERE found = 2", f"DELETE FROM {table} WHERE found = 3")
    follower.cdc()
    assert follower.reading.kind == "log"
    assert follower.copied("found", "A 'k'", "n") == [(0, "", "1.0"), (1, "NULL", "1.0"), (2, texts[2], "1.00")]


@pytest.mark.parametrize(
    "change",
    [
        "TRUNCATE t; INSERT INTO t VALUES ('new', 9)",
        "ALTER TABLE t ADD size int DEFAULT 7",
        "ALTER TABLE t ALTER state TYPE text USING upper(state)",
        "ALTER TABLE t DROP state, ADD state text",
        f"DROP TABLE t; {TABLE}",
        "ALTER PUBLICATION {slot} DROP TABLE t; DELETE FROM t WHERE id = 1; ALTER PUBLICATION {slot} ADD TABLE t",
        "DROP PUBLICATION {slot}; DELETE FROM t WHERE id = 1",
        "SELECT pg_drop_replication_slot('{slot}'); DELETE FROM t WHERE id = 1",
    ],
)
def test_what_the_log_cannot_tell_is_met_by_a_whole_read(postgres, started, change):
    postgres.run(change.format(slot=started.slot))
    assert follows(started, postgres, "whole")
    assert "It is read whole, since" in started.reading.notes[-1]
    postgres.run("INSERT INTO t (id) VALUES (50)")
    assert follows(started, postgres)


def test_a_cursor_that_the_slot_has_passed_reads_whole(postgres, started):
    cursors, rows = dict(started.cursors), dict(started.rows)
    postgres.run("DELETE FROM t WHERE id = 1")
    started.cdc()
    started.cursors, started.rows = cursors, rows
    assert follows(started, postgres, "whole")


def test_a_lost_slot_and_another_server_are_named(postgres, started):
    with postgres_server() as other:
        other.run(TABLE, "ALTER SYSTEM SET max_slot_wal_keep_size = 0", "SELECT pg_reload_conf()")
        started.location = other.url()
        assert follows(started, other, "whole")
        assert "failed over" in started.reading.notes[-1]
        other.run(*[step for n in range(3) for step in (f"INSERT INTO t VALUES ('', {n})", "SELECT pg_switch_wal()")])
        other.run("CHECKPOINT")
        with started.source() as source:
            assert source.backlog().is_lost
        assert follows(started, other, "whole")
        assert "max_slot_wal_keep_size" in started.reading.notes[-1]
    started.location = postgres.url()


@pytest.mark.parametrize(
    "definition", ["(id int NOT NULL UNIQUE)", "(id int, other int PRIMARY KEY)", "(id int PRIMARY KEY DEFERRABLE)"]
)
def test_a_table_without_a_fitting_identity_is_refused_and_stays_writable(postgres, follower, definition):
    postgres.run(f"CREATE TABLE t {definition}")
    with pytest.raises(TableError, match=r"ALTER TABLE t REPLICA IDENTITY (FULL|USING INDEX)"):
        follower.cdc()
    postgres.run("UPDATE t SET id = 1", "DELETE FROM t")
    with follower.source() as source:
        assert source.backlog() is None


def test_a_table_that_loses_its_identity_leaves_the_publication(postgres, started):
    postgres.run("ALTER TABLE t DROP CONSTRAINT t_pkey")
    with pytest.raises(TableError, match="REPLICA IDENTITY"):
        started.cdc()
    postgres.run("DELETE FROM t")


@pytest.mark.parametrize("key", ["1", "NULL"])
def test_a_repeated_or_null_key_is_shown_to_the_store(postgres, follower, key):
    postgres.run("CREATE TABLE t (id int)", "ALTER TABLE t REPLICA IDENTITY FULL", "INSERT INTO t VALUES (1)")
    follower.cdc()
    postgres.run(f"INSERT INTO t VALUES ({key})")
    assert [row["id"] for row in follower.cdc()] == [1, 1 if key == "1" else None]
    assert not follower.reading.is_key_unique


def test_partitions_are_followed(postgres, follower):
    postgres.run(
        f"{TABLE} PARTITION BY RANGE (id)",
        "CREATE TABLE low PARTITION OF t FOR VALUES FROM (0) TO (10)",
        "CREATE TABLE high (id int NOT NULL, state text)",
        "INSERT INTO t VALUES ('new', 1), ('new', 2); INSERT INTO high VALUES (11, 'old')",
    )
    follower.cdc()
    postgres.run("ALTER TABLE t ATTACH PARTITION high FOR VALUES FROM (10) TO (20)")
    assert follows(follower, postgres, "whole")
    postgres.run("UPDATE t SET id = 12 WHERE id = 2")
    assert follows(follower, postgres)
    postgres.run("TRUNCATE low")
    assert follows(follower, postgres, "whole")


def test_a_table_joins_only_once_its_writers_have_ended(postgres, started):
    postgres.run("CREATE TABLE u (id int PRIMARY KEY)")
    started.regroup(LOGGED, {**LOGGED, "name": "u"})
    with postgres.connect() as late:
        late.execute("BEGIN; INSERT INTO u VALUES (1)")
        with pytest.raises(TableError, match="while a transaction writes"):
            started.cdc()
        late.execute("COMMIT")
    started.cdc()
    assert started.copied(table="u") == [(1,)]


def test_a_user_who_owns_nothing_is_told_what_to_ask_for(postgres, follower):
    user = f"u{uuid.uuid4().hex}"
    postgres.run(TABLE, f"CREATE USER {user} PASSWORD '{PASSWORD}'", f"GRANT SELECT ON t TO {user}")
    follower.location = postgres.url(user)
    for _ in range(2):
        with pytest.raises(TableError, match="Have its owner run") as refusal:
            follower.cdc()
        postgres.run(str(refusal.value).partition("run: ")[2].removesuffix("."))
    with pytest.raises(TableError, match="REPLICATION"):
        follower.cdc()
    postgres.run(f"ALTER USER {user} REPLICATION")
    follower.cdc()
    postgres.run("INSERT INTO t VALUES ('new', 1)")
    assert follows(follower, postgres)
    follower.location = postgres.url()


def test_only_capturing_leaves_anything_and_release_removes_it(postgres, follower):
    postgres.run(TABLE)
    with follower.snapshot(is_capturing=False) as snapshot:
        assert snapshot.read(follower.group.tables[0], None).kind == "whole"
    with follower.source() as source:
        assert not source.release()
        follower.cdc()
        assert source.release()
    assert postgres.run("SELECT * FROM pg_publication") == confirmed(postgres, follower) == []


def test_random_changes_converge_whether_or_not_they_are_confirmed(postgres, started):
    chance = random.Random(7)
    with postgres.connect() as writer:
        for _ in range(8):
            writer.execute("BEGIN")
            for _ in range(30):
                key, other = chance.randrange(40), chance.randrange(40)
                state = chance.choice(["NULL", "''", f"repeat('é', {other})"])
                writer.execute(
                    chance.choice(
                        [
                            f"INSERT INTO t VALUES ({state}, {key}) ON CONFLICT (id) DO UPDATE SET state = {state}",
                            f"UPDATE t SET id = {other} WHERE id = {key} AND {other} NOT IN (SELECT id FROM t)",
                            f"DELETE FROM t WHERE id = {key}",
                            f"SAVEPOINT s; DELETE FROM t WHERE id > {key}; ROLLBACK TO s",
                        ]
                    )
                )
            started.cdc(confirm=chance.random() < 0.5, meanwhile=lambda: writer.execute("COMMIT"))
    assert follows(started, postgres)
