"""Assay leaves a database as it found it. The tests of generated columns matter most on PostgreSQL 18 and later."""

import contextlib
import os
import signal
import sqlite3
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest
import sqlalchemy as sa
from connecting import die_while_writing, read, work_until_stopped, write, write_until_stopped
from ingesting import FORKS, Site, SqliteFile
from servers import eventually, pooler_before

from assay.ingest import api
from assay.workspace.upgrades import open_database

LOGGED = "{name: t, mode: log, key: id}"
# The pooler itself manages application_name.
SESSION = """SELECT pg_backend_pid()::text, ''
UNION ALL SELECT name, setting FROM pg_settings WHERE name <> 'application_name'
UNION ALL SELECT name, statement FROM pg_prepared_statements
UNION ALL SELECT relname, '' FROM pg_class WHERE relpersistence = 't'
UNION ALL SELECT locktype, '' FROM pg_locks WHERE locktype = 'advisory' ORDER BY 1"""


@pytest.fixture
def site(postgres, tmp_path):
    site = Site(postgres, str(tmp_path / "copy")).group(LOGGED)
    yield site
    api.release(site.copy)


def version(postgres):
    return int(postgres.run("SHOW server_version_num")[0][0]) // 10_000


def slot_of(site):
    return site.sql("SELECT pubname FROM pg_publication")[0][0]


def whole_rows_logged(site, *more_columns):
    site.sql(
        f"CREATE TABLE t ({', '.join(['id int NOT NULL', 'a int', *more_columns])})",
        "ALTER TABLE t REPLICA IDENTITY FULL",
        "INSERT INTO t VALUES (1, 1), (2, 2)",
    )


def test_a_pooler_gets_its_session_back_as_it_was(postgres, tmp_path):
    postgres.run(
        *(f"CREATE TABLE {name} (id int PRIMARY KEY, updated_at timestamp)" for name in "tuv"),
        *(f"INSERT INTO {name} VALUES (1, '2024-01-01')" for name in "tuv"),
    )
    with pooler_before(postgres) as pooled:
        before = pooled.run(SESSION)
        write(pooled.url(), "w", read(pooled.url(), "t"), "upsert", ["id"])
        site = Site(pooled, str(tmp_path / "copy"))
        site.group(LOGGED, "{name: u, mode: watermark, key: id, watermark: updated_at, deletes: true}", "v", "w").run()
        pooled.run(*(f"UPDATE {name} SET id = 2" for name in "tuvw"))
        site.run()
        assert [site.rows("id", name) for name in "tuvw"] == [[(2,)]] * 4
        assert api.verify(site.copy).passed
        assert api.release(site.copy)
        workspace = open_database(tmp_path / "home", pooled.url())
        for _ in range(10):  # the driver would prepare a statement that recurs
            with workspace.transaction(exclusive=True) as connection:
                assert connection.scalar(sa.select(sa.literal(1))) == 1
        workspace.close()
        assert pooled.run(SESSION) == before


def test_settings_hold_when_a_pooler_changes_sessions(postgres, tmp_path):
    postgres.run(
        "CREATE TABLE t (id int PRIMARY KEY, span interval)",
        "CREATE TABLE u AS SELECT interval '2 days' AS span",
        "INSERT INTO t VALUES (1, '1 day')",
    )
    with pooler_before(postgres, 3) as pooled:
        with ThreadPoolExecutor(3) as others:
            list(others.map(pooled.run, ["SELECT pg_sleep(0.1)"] * 3))
        assert read(pooled.url(), "t")["span"].to_pylist() == ["P1D"]
        site = Site(pooled, str(tmp_path / "copy")).group(LOGGED, "u")
        site.run()
        assert (site.rows("span", "t"), site.rows("span", "u")) == ([("P1D",)], [("P2D",)])
        api.release(site.copy)


@pytest.mark.parametrize("is_added_later", [False, True])
def test_a_table_with_a_stored_generated_column_takes_updates(site, is_added_later):
    whole_rows_logged(site)
    if is_added_later:
        site.run()
    site.sql("ALTER TABLE t ADD b int GENERATED ALWAYS AS (a * 2) STORED")
    if not is_added_later:
        site.run()
    site.sql("UPDATE t SET a = 3", "DELETE FROM t WHERE id = 2")
    site.run()
    assert site.rows("id, b", "t") == [(1, 6)]


def test_a_publication_with_the_default_options_is_mended(site):
    whole_rows_logged(site, "b int GENERATED ALWAYS AS (a * 2) STORED")
    site.run()
    name = slot_of(site)
    site.sql(f"DROP PUBLICATION {name}", f"CREATE PUBLICATION {name} FOR TABLE t")
    site.attempt()  # the slot may hold changes from the moment without a publication
    site.sql("UPDATE t SET a = 3", "DELETE FROM t WHERE id = 2")
    site.run()
    assert site.rows("id, b", "t") == [(1, 6)]


@pytest.mark.parametrize("was_published", [False, True])
def test_a_table_that_publishing_would_block_is_not_published(site, was_published):
    whole_rows_logged(site)
    if was_published:
        site.run()
    if version(site.db) >= 18:
        site.sql("ALTER TABLE t ADD b int GENERATED ALWAYS AS (a * 2) VIRTUAL")
    else:
        site.sql("ALTER TABLE t REPLICA IDENTITY NOTHING")
    assert "REPLICA IDENTITY" in site.attempt().error
    site.sql("UPDATE t SET a = 3", "CREATE UNIQUE INDEX by_id ON t (id)")
    site.sql("ALTER TABLE t REPLICA IDENTITY USING INDEX by_id")
    site.run()
    site.sql("UPDATE t SET a = 4", "DELETE FROM t WHERE id = 2")
    site.run()
    assert site.rows("id, a", "t") == [(1, 4)]


@pytest.mark.parametrize("narrowed", ["t WHERE (id > 1)", "t (id)"])
def test_a_publication_that_leaves_out_rows_or_columns_is_refused(site, narrowed):
    site.sql("CREATE TABLE t (id int PRIMARY KEY, a int)", "INSERT INTO t VALUES (1, 1), (2, 2)")
    site.run()
    site.sql(f"ALTER PUBLICATION {slot_of(site)} SET TABLE {narrowed}", "UPDATE t SET a = 3")
    assert "all their rows and columns" in site.attempt().error
    site.sql(f"DROP PUBLICATION {slot_of(site)}")
    site.run()
    site.assert_in_step("id, a", "t")


def test_changes_that_a_publication_left_out_for_a_while_arrive(site):
    whole_rows_logged(site)
    site.run()
    setting = f"ALTER PUBLICATION {slot_of(site)} SET (publish = '{{}}')"
    site.sql(setting.format("insert"), "UPDATE t SET a = 3", setting.format("insert, update, delete, truncate"))
    site.run()
    site.assert_in_step("id, a", "t")


def test_the_slot_keeps_no_log_for_tables_that_are_all_stopped(site):
    whole_rows_logged(site)
    site.run()
    [(written,)] = site.sql("INSERT INTO t VALUES (1, 5)", "SELECT pg_current_wal_flush_lsn()::text")
    assert site.attempt().error
    passed = f"SELECT confirmed_flush_lsn >= '{written}' FROM pg_replication_slots WHERE slot_name = '{slot_of(site)}'"
    assert site.sql(passed) == [(True,)]
    site.sql("DELETE FROM t WHERE a = 1")
    site.run()
    site.assert_in_step("id, a", "t")


@pytest.mark.parametrize("kind", ["postgres", "mariadb"])
@pytest.mark.parametrize(
    ("action", "stop"), [("read", signal.SIGTERM), ("read", signal.SIGKILL), ("ingest", signal.SIGKILL)]
)
def test_a_process_that_is_stopped_ends_its_query(kind, action, stop, request, tmp_path):
    database, name = request.getfixturevalue(kind), f"c{uuid.uuid4().hex}"
    if kind == "postgres":
        database.run(f"CREATE VIEW slow AS SELECT pg_sleep(600)::text AS {name}")
        running = "SELECT 1 FROM pg_stat_activity WHERE wait_event = 'PgSleep' AND datname = current_database()"
    else:  # SLEEP would itself notice that the client is gone
        database.run(f"CREATE VIEW slow AS SELECT sum(seq % 7) AS {name} FROM seq_1_to_100000000000")
        running = f"SELECT 1 FROM information_schema.processlist WHERE info LIKE '%{name}%' AND id <> connection_id()"
    site = Site(database, str(tmp_path / "copy")).group("slow")
    (child := FORKS.Process(target=work_until_stopped, args=(action, site))).start()
    try:
        eventually(lambda: database.run(running))
        os.kill(child.pid, stop)
        eventually(lambda: not database.run(running) and not child.is_alive())
    finally:
        child.kill()
        child.join()


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGKILL])
def test_a_process_that_is_stopped_ends_a_trigger_in_mariadb(mariadb, stop):
    endless = "SET @a = (SELECT sum(seq % 7) FROM seq_1_to_100000000000)"
    mariadb.run("CREATE TABLE t AS SELECT 1 AS i", f"CREATE TRIGGER slow BEFORE INSERT ON t FOR EACH ROW {endless}")
    running = "SELECT 1 FROM information_schema.processlist WHERE db = DATABASE() AND info LIKE 'SET @a%'"
    (child := FORKS.Process(target=write_until_stopped, args=(mariadb.url(),))).start()
    try:
        eventually(lambda: mariadb.run(running))
        os.kill(child.pid, stop)
        eventually(lambda: not mariadb.run(running) and not child.is_alive())
    finally:
        child.kill()
        child.join()


def test_a_process_that_is_stopped_lets_go_of_a_sqlite_file(tmp_path):
    database = SqliteFile(tmp_path / "shop.db")
    endless = "WITH RECURSIVE n(i) AS (SELECT i FROM t UNION ALL SELECT i FROM n) SELECT count(*) AS z FROM n"
    database.run("CREATE TABLE t AS SELECT 1 AS i", f"CREATE VIEW slow AS {endless}")

    def is_held():
        with contextlib.closing(sqlite3.connect(database.path, timeout=0.5)) as writer:
            with contextlib.suppress(sqlite3.OperationalError):
                return not writer.execute("BEGIN EXCLUSIVE")
            return True

    (child := FORKS.Process(target=work_until_stopped, args=("read", Site(database, "")))).start()
    try:
        eventually(is_held)
        child.terminate()
        eventually(lambda: not child.is_alive())
    finally:
        child.kill()
    assert (child.exitcode, is_held()) == (0, False)


def test_a_killed_writer_leaves_no_table_in_mariadb(mariadb):
    mariadb.run("CREATE TABLE t AS SELECT 1 AS id")
    (child := FORKS.Process(target=die_while_writing, args=[mariadb.url()])).start()
    child.join()
    assert child.exitcode == -signal.SIGKILL
    eventually(lambda: mariadb.run("SHOW TABLES") == [("t",)])
