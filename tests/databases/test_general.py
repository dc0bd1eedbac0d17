"""What the general connector promises on any database: catalogs, streaming, ingestion, and no harm to the source."""

import collections
import csv
import signal
import uuid

import pyarrow as pa
import pytest
from connecting import read, work_until_stopped, write
from in_database import agreeing, create
from ingesting import FORKS, ORDERS, Site
from running import add_job, ended, remote, working
from servers import eventually

import assay
from assay.engine import Engine
from assay.errors import AssayError
from assay.sources.databases.general import session
from assay.sources.databases.locations import connector_at
from assay.sources.databases.reader import BATCH_BYTES, ReadError, RefusedError


@pytest.fixture
def engine():
    with Engine() as engine:
        yield engine


def copied(site, table="orders"):
    return sorted(zip(*site.arrow(table).select([0, 1]).to_pydict().values(), strict=True))


def test_tables_are_ingested_in_each_mode(database, tmp_path):
    def fill(*rows):
        """The tables in Trino's memory know no DELETE."""
        table = "CREATE TABLE orders (id integer, state varchar(20), updated_at timestamp)"
        values = (f"({key}, '{state}', TIMESTAMP '2024-01-0{day} 12:00:00')" for key, state, day in rows)
        database.run(table, *(f"INSERT INTO orders VALUES {row}" for row in values))

    modes = [ORDERS, "{name: orders, mode: full}", "{name: orders, mode: append, watermark: id, overlap: 0}"]
    sites = [Site(database, str(tmp_path / str(at))).group(table) for at, table in enumerate(modes)]
    fill((1, "open", 1), (2, "open", 2), (3, "open", 5))
    for site in sites:
        site.run()
    database.run("DROP TABLE orders")
    fill((1, "paid", 7), (3, "open", 5), (4, "new", 6))
    for site in sites:
        site.run()
    followed, whole, appended = map(copied, sites)
    assert followed == whole == [(1, "paid"), (3, "open"), (4, "new")]
    assert appended == [(1, "open"), (2, "open"), (3, "open"), (4, "new")]


WATERMARKS = {
    "unlisted": ["date", "timestamptz", "numeric"],
    "firebird": ["date", "numeric(18, 2)"],
    "trino": ["date", "timestamp(3) with time zone", "timestamp(9)"],
    "clickhouse": ["Date", "DateTime('Asia/Tokyo')", "DateTime64(9)", "Int128"],
}


@pytest.mark.parametrize("kind", WATERMARKS)
def test_each_type_of_watermark_picks_the_new_rows(kind, tmp_path, request):
    database, stamps = request.getfixturevalue(kind), WATERMARKS[kind]
    order = " ORDER BY id" if kind == "clickhouse" else ""

    def add(key, day):
        for at, stamp in enumerate(stamps):
            text = f"2024-01-{day} 12:00:00" + (".123456789" if "9" in stamp else "")
            text = f"{day}000000" if stamp.startswith(("numeric", "Int")) else text[:10] if len(stamp) == 4 else text
            database.run(f"INSERT INTO t{at} VALUES ({key}, CAST('{text}' AS {stamp}))")

    database.run(*(f"CREATE TABLE t{at} (id integer, mark {stamp}){order}" for at, stamp in enumerate(stamps)))
    tables = (f"{{name: t{at}, mode: append, watermark: mark}}" for at in range(len(stamps)))
    site = Site(database, str(tmp_path / "lake")).group(*tables)
    add(1, 15)
    site.run()
    add(2, 10)  # it lies far below the watermark, so only a read of the whole table would find it
    add(3, 15)
    add(4, 20)
    site.run()
    for at, stamp in enumerate(stamps):
        assert [row[0] for row in copied(site, f"t{at}")] == [1, 3, 4], stamp


def test_a_declared_key_is_not_trusted(unlisted, tmp_path):
    """Warehouses declare keys that they do not enforce. So does PostgreSQL, for a table that another inherits from."""
    unlisted.run("CREATE TABLE t (id int PRIMARY KEY, total int)", "CREATE TABLE u () INHERITS (t)")
    unlisted.run("INSERT INTO u SELECT n, n % 17 FROM generate_series(1, 1000) n UNION ALL SELECT 7, 3")
    [table] = assay.check(unlisted.url(), table="t").tables
    assert [finding.kind for finding in table.findings] == ["repeated_key"]
    assert Site(unlisted, str(tmp_path / "lake")).group("{name: t, mode: full, key: id}").attempt().error


@pytest.mark.parametrize("kind", ["unlisted", "firebird"])
def test_the_catalog_has_keys_references_and_views(kind, engine, request):
    database = request.getfixturevalue(kind)
    database.run(
        'CREATE TABLE "shop" ("B" int NOT NULL, "a" int NOT NULL, "Cd" int NOT NULL UNIQUE, "D" int UNIQUE, '
        'PRIMARY KEY ("a", "B"))',
        'CREATE TABLE "SHOP" ("X" int, "100% y" int, FOREIGN KEY ("X", "100% y") REFERENCES "shop" ("a", "B"))',
        'CREATE VIEW "V" AS SELECT "a" FROM "shop"',
        'INSERT INTO "shop" VALUES (1, 2, 3, 4)',
        'INSERT INTO "SHOP" VALUES (2, 1)',
    )
    with connector_at(database.url()).reading(engine, "t") as reader:
        tables = reader.with_details(reader.tables())
        rows = {name: next(reader.batches(each, each.columns, limit=5)).to_pylist() for name, each in tables.items()}
        references = [(table, *rest) for table, _, *rest in reader.references()]
    assert rows == {"shop": [{"B": 1, "a": 2, "Cd": 3, "D": 4}], "SHOP": [{"X": 2, "100% y": 1}], "V": [{"a": 2}]}
    assert {name: (each.keys, each.is_view) for name, each in tables.items()} == {
        "shop": ([["a", "B"], ["Cd"]], False),
        "SHOP": ([], False),
        "V": ([], True),
    }
    assert references == [("SHOP", "X", "shop", "a"), ("SHOP", "100% y", "shop", "B")]


def names(url):
    return [table.name for table in assay.profile(url).tables]


def test_tables_of_other_schemas_are_named_with_them(unlisted):
    unlisted.run("CREATE TABLE t (a int)", "CREATE SCHEMA sales", "CREATE TABLE sales.u (b int)")
    assert sorted(names(unlisted.url())) == ["sales.u", "t"]
    assert names(f"{unlisted.url()}?schema=sales") == ["u"]


def test_a_url_of_trino_names_a_catalog_and_perhaps_a_schema(running_trino):
    server = running_trino.url().removesuffix("/memory/default")
    [table] = assay.profile(f"{server}/tpch", table="tiny.nation").tables
    assert (table.name, table.rows, table.reading.format) == ("tiny.nation", 25, "trino")
    assert assay.profile(f"{server}/tpch/tiny", table="region").tables[0].rows == 5
    assert assay.profile(f"{server}/tpch?schema=tiny", table="region").tables[0].rows == 5
    with pytest.raises(AssayError, match=r"tpch: \[SSL: [^()]*\(.*\)\. Check") as error:  # a login needs HTTPS
        assay.profile(f"{server}/tpch".replace("owner@", "owner:Zq9@"))
    assert "Zq9" not in str(error.value)
    with pytest.raises(AssayError, match="Name a catalog"):
        assay.profile(server)


def test_a_table_without_permission_is_left_out(unlisted):
    user = f"u{uuid.uuid4().hex}"
    unlisted.run(
        *("CREATE TABLE a (n int)", "CREATE TABLE b (n int)", f"CREATE USER {user} PASSWORD 'p4ssw0rd'"),
        f"GRANT SELECT ON b TO {user}",
    )
    [table] = assay.profile(unlisted.url(user, "p4ssw0rd")).tables
    assert (table.name, table.notes) == ("b", ["'a' is left out: permission denied for table a."])


@pytest.mark.parametrize("kind", ["unlisted", "unlisted_mariadb", "firebird"])
def test_a_reader_sees_one_moment_and_cannot_write(kind, engine, request):
    database = request.getfixturevalue(kind)
    database.run("CREATE TABLE t (a int)")
    with connector_at(database.url()).reading(engine, "t") as reader:
        assert reader.rows("SELECT count(*) FROM t") == [(0,)]
        database.run("INSERT INTO t VALUES (1)")
        assert reader.rows("SELECT count(*) FROM t") == [(0,)]
        with pytest.raises(AssayError, match=r"(?i)read.only"):
            reader.rows("INSERT INTO t VALUES (2)")
    assert database.run("SELECT a FROM t") == [(1,)]


def test_a_refused_query_spoils_no_other_and_quotes_no_cell_to_a_copy(database, engine):
    database.run("CREATE TABLE t (a varchar(9))", "INSERT INTO t VALUES ('Hidden')")
    with connector_at(database.url()).reader(engine, is_patient=True) as reader:
        reader.hold_snapshot()
        with pytest.raises(RefusedError, match="a value") as refusal:
            reader.rows("SELECT CAST(a AS integer) FROM t")
        assert "Hidden" not in str(refusal.value)
        query = reader.dialect.select(["a"], "t", "a NOT LIKE '%:a?%%'", limit=1)
        assert reader.rows(query) == [("Hidden",)]


def test_a_statement_that_a_database_lacks_spoils_no_other(unlisted, engine, monkeypatch):
    monkeypatch.setattr(session, "_STANDARD_BEGINNING", ("SET TRANSACTION READ ONLY", "SET NO SUCH THING"))
    with connector_at(unlisted.url()).reading(engine, "t") as reader:
        assert reader.rows("SHOW transaction_read_only") == [("on",)]


def test_a_time_limit_of_the_server_is_no_reason_to_try_another_query(mariadb, postgres, engine):
    with connector_at(mariadb.url()).reader(engine) as reader, pytest.raises(ReadError, match="max_statement") as error:
        reader.rows("SET STATEMENT max_statement_time = 0.01 FOR SELECT max(md5(seq)) FROM seq_1_to_1000000000")
    assert not isinstance(error.value, RefusedError)

    postgres.run("CREATE VIEW v AS SELECT generate_series(1, 1e15::bigint) AS n")
    with connector_at(postgres.url()).reader(engine) as reader:
        reader.hold_snapshot()
        table = reader.tables()["v"]
        reader.rows("SELECT set_config('statement_timeout', '200', true)")
        with pytest.raises(ReadError, match="statement timeout") as error:
            collections.deque(reader.batches(table, table.columns), maxlen=0)
    assert not isinstance(error.value, RefusedError)


def test_rows_stream_in_small_batches(unlisted, engine):
    """The view has a million rows of 10 kB, and fails at the last."""
    unlisted.run("CREATE VIEW v AS SELECT repeat('x', 10000), 1 / (1e6 - n) FROM generate_series(1, 1000000) n")
    with connector_at(unlisted.url()).reading(engine, "v") as reader:
        table = reader.tables()["v"]
        sizes = [batch.nbytes for _, batch in zip(range(6), reader.batches(table, table.columns), strict=False)]
    assert BATCH_BYTES / 2 < max(sizes) < 2 * BATCH_BYTES


ENDLESS = {
    "trino": (
        "SELECT max(orderkey + partkey) AS {} FROM tpch.sf100000.lineitem",
        "SELECT 1 FROM system.runtime.queries WHERE state = 'RUNNING' AND strpos(query, '\"{}\"') > 0 "
        "AND source = 'trino-sqlalchemy'",
    ),
    "firebird": (
        "SELECT count(*) AS {} FROM rdb$types a, rdb$types b, rdb$types c, rdb$types d, rdb$types e",
        "SELECT 1 FROM mon$statements WHERE mon$state = 1 AND mon$sql_text CONTAINING '{}' "
        "AND mon$attachment_id <> current_connection",
    ),
}


@pytest.mark.parametrize(("kind", "action"), [("trino", "read"), ("firebird", "read"), ("firebird", "ingest")])
def test_a_process_that_is_stopped_ends_its_query(kind, action, tmp_path, request):
    database, column = request.getfixturevalue(kind), f"c{uuid.uuid4().hex[:20]}"
    endless, running = (sql.format(column) for sql in ENDLESS[kind])
    database.run(f"CREATE VIEW slow AS {endless}")
    site = Site(database, str(tmp_path / "lake")).group("slow")
    (child := FORKS.Process(target=work_until_stopped, args=(action, site))).start()
    try:
        eventually(lambda: database.run(running))
        child.terminate()
        eventually(lambda: not database.run(running) and not child.is_alive())
    finally:
        child.kill()
        child.join()
    assert child.exitcode not in (-signal.SIGSEGV, -signal.SIGABRT, 1)


@pytest.mark.parametrize("kind", ENDLESS)
def test_a_run_that_is_cancelled_ends_its_query(kind, service, request):
    database, column = request.getfixturevalue(kind), f"c{uuid.uuid4().hex[:20]}"
    endless, running = (sql.format(column) for sql in ENDLESS[kind])
    database.run(f"CREATE VIEW slow AS {endless}")
    service.add_source("crm", database.url())
    run = remote(service).submit_job(add_job(service, "Job", {"use": "read", "source": "crm"}, {"use": "profile"}))
    with working(service.database):
        eventually(lambda: database.run(running))
        service.cancel_run(run.id)
        assert ended(service, run).status == "cancelled"
        eventually(lambda: not database.run(running))


LONG_READS = {
    "trino": (
        "SELECT orderkey FROM tpch.sf100000.lineitem",
        "CALL system.runtime.kill_query('{}')",
        "SELECT query_id FROM system.runtime.queries WHERE state = 'RUNNING' AND source = 'trino-sqlalchemy'",
    ),
    "firebird": (
        "SELECT 1 AS n FROM rdb$types a, rdb$types b, rdb$types c, rdb$types d",
        "DELETE FROM mon$attachments WHERE mon$attachment_id = {}",
        "SELECT mon$attachment_id FROM mon$attachments WHERE mon$system_flag = 0 "
        "AND mon$attachment_id <> current_connection",
    ),
}


@pytest.mark.parametrize("kind", LONG_READS)
def test_a_read_that_the_server_ends_does_not_pass_for_a_short_table(kind, engine, request):
    database, (rows, kill, others) = request.getfixturevalue(kind), LONG_READS[kind]
    database.run(f"CREATE VIEW many AS {rows}")
    with connector_at(database.url()).reader(engine) as reader:
        reader.hold_snapshot()
        [table] = reader.tables().values()
        next(batches := reader.batches(table, table.columns))
        database.run(*(kill.format(other) for (other,) in database.run(others)))
        with pytest.raises(ReadError):
            collections.deque(batches, maxlen=0)


@pytest.mark.parametrize("kind", ["trino", "firebird"])
def test_a_job_and_a_hub_read_a_registered_source(kind, service, tmp_path, request):
    database = request.getfixturevalue(kind)
    people = [[1, "Ada", "Okafor", "1984-06-23"], [2, "Zoë", "Lind", "1990-01-02"], [3, "Ben", "Ito", None]]
    create(database, "people", {"id": "int", "given_name": "text", "surname": "text", "dob": "date"}, people)
    service.add_source("crm", database.url())
    (files := tmp_path / "files").mkdir()
    service.add_source("files", str(files))
    operator = remote(service)
    job = add_job(service, "Job", {"use": "read", "source": "crm"}, {"use": "write", "to": "files/people.csv"})
    with working(service.database):
        runs = [operator.submit_job(job), operator.load_hub("people", "crm", "crm", "id")]
        assert [ended(service, run).error for run in runs] == [None, None]
        assert ended(service, operator.export_hub("people", "files/members.csv")).error is None
    for name in ("people.csv", "members.csv"):
        with (files / name).open(encoding="utf-8") as file:
            found = sorted([row[key] for key in ("id", "given_name", "surname", "dob")] for row in csv.DictReader(file))
        assert found == [[str(cell or "") for cell in person] for person in people]


def test_clickhouse_tests_rules_as_a_copy_does(clickhouse, tmp_path):
    """By its own lights, a join without a match and the least of no rows are zero, and 0.1 is a float."""
    clickhouse.run(
        "CREATE TABLE t (id Int32, `a\\`\\\\b` Int32, n Nullable(Int32), share Decimal(18, 17)) ORDER BY id",
        "CREATE TABLE none (id Int32) ORDER BY id",
        "INSERT INTO t VALUES (1, 0, 1, '0.1'), (2, 7, 7, '0.10000000000000001'), (3, 7, NULL, '1'), (4, 1, 0, '1')",
    )
    rules = ["unique: id", "unique: 'a`\\b'", "column: n, references: {column: id}", "check: n < 0.5"]
    results = agreeing(clickhouse, "t", [*rules, "check: share > 0.1"], key=["id"], folder=tmp_path)
    assert [(results[rule].failed, results[rule].tested_on) for rule in rules] == [
        (failed, "database") for failed in (0, 2, 2, 2)
    ]
    metrics = ["value: min(id)", "value: bool_and(id > 0)"]
    results = agreeing(clickhouse, "none", ["required: id"], metrics, folder=tmp_path)
    assert [(results[each].value, results[each].tested_on) for each in metrics] == [(None, "database")] * 2
    assert names(f"clickhouse:///?interface=chdb&schema={clickhouse.name}") == ["none", "t"]


def test_a_write_is_refused_before_it_connects():
    with pytest.raises(AssayError, match="Assay reads Snowflake, but does not write to it"):
        write("snowflake://ana@127.0.0.1/shop", "t", pa.table({"a": [1]}), "append")


def test_trino_reads_a_copy_after_updates_deletes_and_a_new_column(running_trino, postgres, tmp_path):
    lake = running_trino.new("delta")
    site = Site(postgres, str(tmp_path / "lake")).orders("total numeric(9, 2)", "paid_at timestamptz", "day date")
    site.group(ORDERS).run()
    lake.run(f"CALL delta.system.register_table('{lake.name}', 'orders', 'file://{site.target}/orders')")

    def assert_alike(columns):
        query = f"SELECT {columns} FROM orders ORDER BY id"
        assert lake.run(query) == postgres.run(query)

    columns = "id, state, updated_at, total, paid_at, day"
    assert_alike(columns)
    for change in (
        "UPDATE orders SET state = 'paid', total = 1.05, paid_at = '2024-02-01 12:00+01', day = 'today' WHERE id = 1",
        "INSERT INTO orders (id, state, updated_at) VALUES (3, 'né', '2024-03-01 01:02:03.123456')",
        "DELETE FROM orders WHERE id = 2",
    ):
        postgres.run(change)
        site.run()
        assert_alike(columns)
    postgres.run("ALTER TABLE orders ADD note text", "UPDATE orders SET note = 'new' WHERE id = 3")
    site.run()
    assert_alike(f"{columns}, note")
    assert lake.run("SELECT id FROM orders WHERE updated_at > TIMESTAMP '2024-03-01 01:02:03.123'") == [(3,)]
    assert read(lake.url(), "orders").num_rows == 2
