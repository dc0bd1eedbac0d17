import os
import stat
import subprocess
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta, timezone

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.runtime.migration import MigrationContext
from commands import ASSAY, assay
from servers import PASSWORD, Database, free_port

from assay.errors import AssayError
from assay.workspace.model import UnavailableError
from assay.workspace.store import schema
from assay.workspace.store.database import clock
from assay.workspace.store.schema.access import users
from assay.workspace.store.schema.tables import projects
from assay.workspace.upgrades import open_database


def structure(connection):
    """Also what Alembic does not compare: primary keys, collations and SQLite's AUTOINCREMENT."""
    found = sa.inspect(connection)
    tables = {
        table: (
            {column["name"]: (repr(column["type"]), column["nullable"]) for column in found.get_columns(table)},
            found.get_pk_constraint(table),
        )
        for table in schema.metadata.tables
    }
    numbered = "SELECT name FROM sqlite_master WHERE sql LIKE '%AUTOINCREMENT%' ORDER BY name"
    return tables, connection.dialect.name == "sqlite" and connection.scalars(sa.text(numbered)).all()


def test_the_migrations_give_the_schema(database):
    with database.transaction() as connection:
        context = MigrationContext.configure(connection, opts={"version_table": schema.VERSION_TABLE})
        assert context.get_current_revision() == schema.REVISION
        assert compare_metadata(context, schema.metadata) == []
        migrated = structure(connection)
        schema.metadata.drop_all(connection)
        schema.metadata.create_all(connection)
        assert migrated == structure(connection)


def test_a_newer_workspace_is_refused_and_untouched(database):
    with database.transaction() as connection:
        connection.exec_driver_sql(f"UPDATE {schema.VERSION_TABLE} SET version_num = '9000'")
    assert "newer release" in assay("project", "add", "P", status=2).stderr
    with database.read() as connection:
        assert connection.exec_driver_sql(f"SELECT * FROM {schema.VERSION_TABLE}").all() == [("9000",)]
        assert connection.execute(projects.select()).all() == []


def test_first_starts_may_coincide(home):
    starts = [subprocess.Popen([ASSAY, "project", "add", f"P{n}"], stdout=subprocess.DEVNULL) for n in range(4)]
    assert [start.wait() for start in starts] == [0] * 4
    assert assay("project", "list").stdout.split()[2::2] == ["P0", "P1", "P2", "P3"]


def test_the_home_is_private(service, home):
    service.add_source("crm", "postgresql://u:secret@db/crm")
    assert {stat.S_IMODE(path.stat().st_mode) & 0o077 for path in [home, *home.iterdir()]} == {0}


def test_exclusive_transactions_lose_no_update(service, database):
    service.add_project("counter", "0")

    def count(_):
        with database.transaction(exclusive=True) as connection:
            old = connection.scalar(sa.select(projects.c.description))
            connection.execute(projects.update().values(description=str(int(old) + 1)))

    with ThreadPoolExecutor(8) as threads:
        list(threads.map(count, range(80)))
    assert service.list_projects()[0].description == "80"


def test_a_reader_sees_only_what_is_committed(service, database):
    with database.transaction() as connection:
        connection.execute(projects.insert().values(name="P", description=""))
        assert service.list_projects() == []
    assert len(service.list_projects()) == 1


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_parent_and_child_both_work_after_a_fork(service):
    service.add_project("before")
    if not (child := os.fork()):
        try:
            for n in range(20):
                service.add_project(f"child {n}")
            service.database.close()
        finally:
            os._exit(0)
    for n in range(20):
        service.add_project(f"parent {n}")
    os.waitpid(child, 0)
    assert len(service.list_projects()) == 41


def test_times_come_back_in_utc(database):
    noon_in_delhi = datetime(2030, 1, 1, 12, tzinfo=timezone(timedelta(hours=5, minutes=30)))
    with database.transaction() as connection:
        connection.execute(users.insert().values(name="u", role="", password_hash="", created=noon_in_delhi))
        assert connection.scalar(sa.select(users.c.created)).isoformat() == "2030-01-01T06:30:00+00:00"
        assert clock(connection).tzinfo == UTC


def test_a_password_needs_no_escaping(postgres, tmp_path):
    url = f"postgres://owner:{PASSWORD}@127.0.0.1:{postgres.port}/{postgres.name}"
    open_database(tmp_path, url).close()
    assert postgres.run("SELECT count(*) FROM users") == [(0,)]


def test_a_database_that_fails_is_named_without_its_password(postgres, tmp_path):
    for url in (postgres.url(password="wrong-word"), Database("postgresql", free_port(), "x").url("u", "wrong-word")):
        with pytest.raises(UnavailableError, match="ASSAY_DATABASE_URL") as raised:
            open_database(tmp_path, url)
        assert "wrong-word" not in str(raised.value)


def test_an_account_that_may_make_no_tables_is_told(postgres, tmp_path):
    postgres.run(f"CREATE USER {postgres.name} PASSWORD 'word'", "REVOKE CREATE ON SCHEMA public FROM PUBLIC")
    with pytest.raises(AssayError, match="permission denied"):
        open_database(tmp_path, postgres.url(postgres.name, "word"))


@pytest.mark.parametrize(
    ("file", "url", "message"),
    [
        ("home", None, "Set ASSAY_HOME"),
        ("home/workspace.sqlite", None, "not a database"),
        ("other", "mysql://u@db/x", "takes postgresql://"),
        ("other", "postgresql://u@127.0.0.1:1/x?colour=red", "colour"),
    ],
)
def test_what_is_no_workspace_is_refused(tmp_path, file, url, message):
    (tmp_path / file).parent.mkdir(exist_ok=True)
    (tmp_path / file).write_text("some text, and no database" * 9)
    with pytest.raises(AssayError, match=message):
        open_database(tmp_path / "home", url)
