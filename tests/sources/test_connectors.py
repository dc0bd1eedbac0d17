"""What every connector promises, and that a new database needs nothing but a connector and an entry in the registry."""

import contextlib

import duckdb
import psycopg
import pyarrow as pa
import pytest
from connecting import read, write
from ingesting import ORDERS, Site, SqliteFile

import assay
from assay import reach
from assay.engine import Engine
from assay.errors import AssayError
from assay.sources.databases import kinds
from assay.sources.databases.catalog import CatalogColumn, CatalogTable
from assay.sources.databases.connector import Connector
from assay.sources.databases.dialect import EVERY_ROW
from assay.sources.databases.exact_columns import TargetColumn
from assay.sources.databases.locations import connector_at
from assay.sources.databases.reader import DatabaseReader
from assay.sources.databases.writer import DatabaseWriter, TargetTable, standard_type

# A fifth database, as plain as one can be. It reaches a real server through a driver that no other connector uses.
TYPES = {"integer": pa.int32(), "bigint": pa.int64(), "timestamp without time zone": pa.timestamp("us")}
COLUMNS = """SELECT table_name, column_name, data_type FROM information_schema.columns
    WHERE table_schema = 'public' ORDER BY ordinal_position"""


def connect(url):
    return psycopg.connect(f"postgresql://{url.hosts}/{url.database}", user=url.user, password=url.password)


class PlainReader(DatabaseReader):
    def __init__(self, url, connection):
        super().__init__(url, (psycopg.Error,))
        self.connection = connection

    def hold_snapshot(self):
        self.connection.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ READ ONLY")

    def tables(self, names=None):
        tables = {}
        for table, name, declared in self.rows(COLUMNS):
            column = CatalogColumn(name, TYPES.get(declared, pa.string()), self.dialect.quote(name), declared)
            tables.setdefault(table, CatalogTable(table, self.dialect.quote(table), [])).columns.append(column)
        return tables

    def rows(self, sql):
        with self.explained():
            return self.connection.execute(sql).fetchall()

    def batches(self, table, columns, where=EVERY_ROW, limit=None):
        rows = self.rows(self.dialect.select([column.sql for column in columns], table.sql, where, limit))
        yield pa.record_batch({c.name: pa.array([row[at] for row in rows], c.type) for at, c in enumerate(columns)})


class PlainWriter(DatabaseWriter):
    def connected(self, *, read_only):
        self.connection = connect(self._place)
        return contextlib.closing(self.connection)

    def run(self, sql):
        cursor = self.connection.execute(sql)
        return cursor.fetchall() if cursor.description else []

    def describe(self, schema, table):
        columns = [TargetColumn(name, declared, "other") for own, name, declared in self.run(COLUMNS) if own == table]
        return TargetTable(columns) if columns else None

    def declare(self, kind, *, key_columns):
        return standard_type(kind, most_digits=38)

    def insert(self, table, columns, batches):
        names = self.column_list(column.name for column in columns)
        sql = f"INSERT INTO {table} ({names}) VALUES ({', '.join(['%s'] * len(columns))})"
        for batch in batches:
            self.connection.cursor().executemany(sql, zip(*batch.to_pydict().values(), strict=True))

    def driver_errors(self):
        return (psycopg.Error,)

    def cause(self, error):
        return f"error {error.sqlstate}"


class PlainConnector(Connector):
    @contextlib.contextmanager
    def reader(self, engine, *, is_patient=False):
        with contextlib.closing(connect(self.place)) as connection:
            yield PlainReader(self.place, connection)

    def writer(self, engine):
        return PlainWriter(self.kind, self.place, engine)


class PlainDatabase:
    scheme = "plain"

    def __init__(self, postgres):
        self.run = postgres.run
        self.url = lambda: postgres.url().replace("postgresql://", "plain://")


@pytest.fixture
def plain(postgres, monkeypatch):
    monkeypatch.setattr("assay.sources.databases.connector.PlainConnector", PlainConnector, raising=False)
    kind = kinds.DatabaseKind(
        "plain", "Plain", ("plain",), "assay.sources.databases.connector:PlainConnector", "psycopg"
    )
    monkeypatch.setattr(kinds, "KINDS", [*kinds.KINDS, kind])
    return PlainDatabase(postgres)


def test_a_new_database_is_written_to_and_profiled(plain):
    write(plain.url(), "t", pa.table({"id": [1, 2], "city": ["Oslo", "Bern"]}), "replace", ["id"])
    write(plain.url(), "t", pa.table({"id": [2, 3], "city": ["Rome", None]}), "upsert", ["id"])
    assert plain.run("SELECT * FROM t ORDER BY id") == [(1, "Oslo"), (2, "Rome"), (3, None)]
    assert read(plain.url(), "t").sort_by("id").to_pydict() == {"id": [1, 2, 3], "city": ["Oslo", "Rome", None]}
    [table] = assay.profile(plain.url()).tables
    assert (table.name, table.rows, table.reading.format) == ("t", 3, "plain")


@pytest.mark.parametrize("table", [ORDERS, "{name: orders, mode: full}", "{name: orders, mode: append, watermark: id}"])
def test_a_new_database_is_ingested(plain, tmp_path, table):
    site = Site(plain, str(tmp_path / "lake")).orders().group(table)
    site.run()
    site.sql("INSERT INTO orders VALUES (3, 'new', '2024-01-03')")
    if "append" not in table:
        site.set(1, "paid", day=4)
        site.sql("DELETE FROM orders WHERE id = 2")
    site.run()
    site.assert_in_step()


@pytest.mark.parametrize("kind", ["postgres", "mariadb", "sqlite", "duckdb"])
def test_each_catalog_has_the_keys_and_each_reader_streams(kind, tmp_path, request):
    statements = [
        "CREATE TABLE t (a int NOT NULL, b int NOT NULL, c int NOT NULL UNIQUE, d int UNIQUE, PRIMARY KEY (b, a))",
        "INSERT INTO t VALUES (1, 1, 1, 1), (2, 2, 2, NULL), (3, 3, 3, 3)",
    ]
    location = tmp_path / f"shop.{kind}"
    if kind == "sqlite":
        SqliteFile(location).run(*statements)
    elif kind == "duckdb":
        duckdb.connect(location).execute(";".join(statements)).close()
    else:
        request.getfixturevalue(kind).run(*statements)
        location = request.getfixturevalue(kind).url()
    with Engine() as engine, connector_at(location).reading(engine, "t") as reader:
        table = reader.with_details(reader.tables())["t"]
        batches = list(reader.batches(table, table.columns[3:], "a = 2 OR a = 3", limit=5))
    assert table.keys == [["b", "a"], ["c"]]
    assert {value for batch in batches for value in batch[0].cast(pa.int64()).to_pylist()} == {None, 3}


@pytest.mark.parametrize("scheme", kinds.all_schemes())
def test_no_database_escapes_the_limits_of_a_run(scheme, monkeypatch):
    class Nowhere(reach.Reach):
        def admit(self, source):
            raise AssayError("out of reach")

    monkeypatch.setattr(reach, "current", Nowhere())
    with pytest.raises(AssayError, match="out of reach"):
        connector_at(f"{scheme}:///shop")
