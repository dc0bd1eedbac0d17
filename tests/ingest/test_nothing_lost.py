"""The faults that lose rows in other tools, on real servers."""

import dataclasses
import errno
import json
import uuid
from datetime import UTC, datetime
from decimal import Decimal
from time import sleep

import pytest
from ingesting import ORDERS, Site

from assay.errors import AssayError
from assay.ingest import api
from assay.ingest.capture.database import DatabaseSnapshot

LOGGED = "{name: orders, mode: log, key: id}"


def site_on(request, tmp_path, server, table):
    site = Site(request.getfixturevalue(server), str(tmp_path / "lake")).group(table)
    request.addfinalizer(lambda: api.release(site.copy))
    return site


@pytest.fixture(params=[("postgres", ORDERS), ("mariadb", ORDERS), ("postgres", LOGGED)], ids=["pg", "maria", "log"])
def site(request, tmp_path):
    return site_on(request, tmp_path, *request.param)


@pytest.fixture(params=["postgres", "mariadb"])
def stamped(request, tmp_path):
    return site_on(request, tmp_path, request.param, ORDERS)


@pytest.fixture
def logged(request, tmp_path):
    return site_on(request, tmp_path, "postgres", LOGGED)


def retype(site, column, kind):
    site.sql(f"alter table orders {'modify' if site.db.scheme == 'mysql' else 'alter'} {column} "
             f"{'' if site.db.scheme == 'mysql' else 'type'} {kind}")  # fmt: skip


def test_ties_microseconds_and_null_or_future_stamps(stamped):
    stamped.group("{name: orders, mode: watermark, key: id, watermark: updated_at, overlap: 0 s}").orders().run()
    for row in (
        "3, 'tie', '2024-01-01 10:00:00'",
        "4, 'a microsecond later', '2024-01-01 10:00:00.000001'",
        "5, 'none', null",
        "6, 'future', '2099-01-01 00:00:00'",
        "7, 'after the future', '2024-01-01 10:00:01'",
    ):
        stamped.sql(f"insert into orders values ({row})")
        stamped.run()
    stamped.sql("update orders set updated_at = '2024-01-01 10:00:01.000001' where id = 7")
    stamped.sql("update orders set state = 'still none' where id = 5")
    stamped.run()
    stamped.assert_in_step("id, state, updated_at")


def test_stamps_written_in_another_time_zone(stamped):
    is_mysql = stamped.db.scheme == "mysql"
    stamped.sql(f"create table orders (id int primary key, updated_at {'timestamp(6)' if is_mysql else 'timestamptz'})")
    stamped.group("{name: orders, mode: watermark, key: id, watermark: updated_at}")
    for key, zone, time in ((1, "+09:00", "21:00"), (2, "-08:00", "05:00")):
        setting = f"set time_zone = '{zone}'" if is_mysql else f"set time zone interval '{zone}' hour to minute"
        stamped.sql(setting, f"insert into orders values ({key}, '2024-01-01 {time}:00')")
        stamped.run()
    assert stamped.rows("updated_at") == [(datetime(2024, 1, 1, hour, tzinfo=UTC),) for hour in (12, 13)]


def test_a_transaction_held_open_across_a_cdc(site):
    site.orders().run()
    with site.db.connect() as slow, slow.cursor() as cursor:
        cursor.execute("begin")
        cursor.execute("update orders set state = 'late', updated_at = now() where id = 1")
        site.sql("update orders set state = 'prompt', updated_at = now() + interval '2' second where id = 2")
        site.run()
        assert site.rows() == [(1, "open"), (2, "prompt")]
        cursor.execute("commit")
    site.run()
    site.assert_in_step()


def test_deletes_and_changed_keys(site):
    site.orders().run()
    site.sql("delete from orders where id = 2", "update orders set id = 10 where id = 1")
    site.run()
    assert site.rows() == [(10, "open")]


@pytest.mark.parametrize("table", [ORDERS.replace("deletes: true", "deletes: false"), "{name: orders, key: id}"])
def test_a_repeated_key_is_refused_by_name(stamped, table):
    stamped.group(table).orders(key="").run()
    stamped.sql("insert into orders values (1, 'twin', '2024-03-01 00:00:00')")
    assert "1 key repeats in the source: id = 1." in stamped.attempt().error
    assert stamped.rows() == [(1, "open"), (2, "open")]
    stamped.sql("delete from orders where id = 1 and state = 'open'")
    stamped.run()
    stamped.assert_in_step()
    assert stamped.status().error is None


def test_added_columns_arrive_with_their_defaults(site):
    site.orders().run()
    site.set(1, "paid")
    site.run("cdc")
    site.sql("alter table orders add column note varchar(9) default 'none'", "alter table orders add column n int")
    site.run()
    site.assert_in_step("id, state, note, n")


def test_a_dropped_column_keeps_its_values(site):
    site.orders("note varchar(9) default 'kept'").run()
    site.sql("alter table orders drop column note", "insert into orders values (3, 'new', '2024-01-02 00:00:00')")
    site.run()
    site.set(1, "paid", day=3)
    site.run()
    assert site.rows("id, state, note") == [(1, "paid", "kept"), (2, "open", "kept"), (3, "new", None)]
    site.assert_in_step()


def test_a_dropped_column_stops_a_table_that_has_no_key(stamped):
    stamped.group("orders").orders().run()
    stamped.sql("alter table orders drop column state")
    assert "'state' has left the source" in stamped.attempt().error
    assert stamped.rows() == [(1, "open"), (2, "open")]
    stamped.run("recrawl-data")
    assert stamped.arrow().column_names == ["id", "updated_at"]


def test_types_widen_and_never_narrow(site):
    site.orders("price decimal(6, 3) default 1.234", "n int default 7").run()
    site.set(2, "paid")
    wide = site.arrow()["n"].type
    site.run("cdc")
    retype(site, "id", "bigint")
    retype(site, "price", "decimal(20, 5)")
    retype(site, "n", "smallint")
    site.sql(f"insert into orders values ({2**40}, 'big', '2024-01-05 00:00:00', 123456789.12345, 1)")
    site.run()
    site.assert_in_step("id, state, price, n")
    assert [str(kind) for kind in site.arrow(sql="select id, price, n from t").schema.types] == [
        *["int64", "decimal128(20, 5)", str(wide)]
    ]
    retype(site, "price", "decimal(20, 1)")
    error = site.attempt().error
    assert "'price' has changed from decimal(20,5) to decimal(20,1)" in error
    assert "recrawl-data" in error
    assert site.rows("price")[0] == (Decimal("1.234"),)
    site.run("recrawl-data")
    site.assert_in_step("id, price")


def test_exact_values_arrive_unchanged(site):
    is_mysql = site.db.scheme == "mysql"
    blob, data = ("blob", "x'00ff27'") if is_mysql else ("bytea", r"'\x00ff27'")
    site.orders("d decimal(38, 10)", "wide decimal(60, 2)", "big bigint", f"b {blob}", "j json", "u uuid", "f float8")
    site.run()
    exact, wide, name = "1234567890123456789012345678.0123456789", f"{'9' * 58}.01", uuid.UUID(int=2**127 + 5)
    json = '{"n": 1.10,  "é": [null]}'
    values = f"{exact}, {wide}, {-(2**63)}, {data}, '{json}', '{name}', 0.1234567890123456"
    site.sql(f"insert into orders values (3, 'é😀 ', '2024-02-01 00:00:00.999999', {values})")
    for step in ((), ("recrawl-data",)):
        site.run(*step)
        assert site.rows("*")[2] == (
            *(3, "é😀 ", datetime(2024, 2, 1, 0, 0, 0, 999999), Decimal(exact), wide, -(2**63)),
            *(b"\0\xff'", json, str(name), 0.1234567890123456),
        )
    assert api.verify(site.copy).passed


def test_a_zero_or_infinite_date_is_refused_by_name_or_kept_as_text(site):
    odd = "0000-00-00" if site.db.scheme == "mysql" else "infinity"
    site.orders("due date default '2024-05-06'").run()
    site.sql(f"update orders set due = '{odd}', updated_at = '2024-02-01 00:00:00' where id = 2")
    assert "'due'" in site.attempt().error
    site.run("recrawl-data")
    assert site.rows("id, due") == [(1, "2024-05-06"), (2, odd)]


def test_a_source_that_fails_halfway_leaves_the_published_table(stamped):
    is_mysql = stamped.db.scheme == "mysql"
    stamped.group("orders").orders("filler text").run()
    numbers = "seq_3_to_400000" if is_mysql else "generate_series(3, 400000) seq"
    stamped.sql(f"insert into orders select seq, 'new', null, repeat('x', 200) from {numbers}")
    own = f"select id from information_schema.processlist where db = '{stamped.db.name}' and id <> connection_id()"

    def cut_off(stage, done, total):
        if stage == "Reading orders" and is_mysql:
            for (connection,) in stamped.sql(own):
                stamped.sql(f"kill {connection}")
        elif stage == "Reading orders":
            stamped.sql("""select pg_terminate_backend(pid) from pg_stat_activity
                where datname = current_database() and pid <> pg_backend_pid()""")

    with pytest.raises(AssayError):
        stamped.run(progress=cut_off)
    stamped.run("merge", "switch")
    assert stamped.rows() == [(1, "open"), (2, "open")]
    assert len(stamped.data_files()) == 1


def test_a_group_is_read_from_one_snapshot(stamped):
    stamped.orders().sql("create table items (order_id int)", "insert into items values (1), (2)")

    def sell(stage, done, total):
        if stage == "Reading orders":
            stamped.sql("insert into orders values (3, 'new', null)", "insert into items values (3)")

    stamped.group(ORDERS, "items", connections=1).run(progress=sell)
    assert stamped.rows("id") == stamped.rows("order_id", "items") == [(1,), (2,)]


def test_the_log_keeps_large_values_and_survives_a_truncation_and_a_rollback(logged):
    logged.orders("body text").sql(
        "update orders set body = (select string_agg(md5(n::text), '') from generate_series(1, 2000) n)"
    )
    logged.run()
    logged.sql("update orders set state = 'paid'")
    assert logged.run().tables[0].updated == 2
    logged.assert_in_step("id, state, body")
    api.rollback(logged.copy)
    logged.run()
    logged.assert_in_step("id, state, body")
    logged.sql("truncate orders", "insert into orders values (5, 'new', null, null)")
    logged.run()
    logged.assert_in_step()
    assert api.backlog(logged.copy).slot.startswith("assay_sales_")
    assert api.release(logged.copy)
    assert api.backlog(logged.copy) is None


def test_keys_are_listed_only_if_a_count_cannot_prove_that_none_has_gone(postgres, tmp_path, monkeypatch):
    site, listed, keys = Site(postgres, str(tmp_path / "lake")).orders().group(ORDERS), [], DatabaseSnapshot.keys
    monkeypatch.setattr(DatabaseSnapshot, "keys", lambda *given: listed.append(1) or keys(*given))
    site.run()
    for day, (change, is_listed) in enumerate(
        [
            ("insert into orders values (3, 'new', {})", False),
            ("update orders set state = 'paid', updated_at = {} where id = 3", False),
            ("delete from orders where id = 3; insert into orders values (4, 'new', {})", True),
            ("update orders set id = 5 where id = 1", True),
            ("insert into orders values (3, 'back', {})", False),
        ],
        start=2,
    ):
        site.sql(change.format(f"'2024-01-{day:02}'"), "select 1")
        listed.clear()
        site.run("cdc")
        assert bool(listed) == is_listed, change
    site.run()
    site.assert_in_step()


def test_a_full_disk_fails_the_run_and_leaves_no_table_waiting_for_the_connection(mariadb, tmp_path, monkeypatch):
    def write(*_):
        sleep(0.2)  # until the other table waits
        raise OSError(errno.ENOSPC, "No space left on device")

    mariadb.run(*(f"create table {name} as select seq from seq_1_to_300000" for name in "ab"))
    monkeypatch.setattr("assay.ingest.datafiles.FILE_ROWS", 10)
    monkeypatch.setattr("assay.ingest.storage.Folder.write", write)
    with pytest.raises(AssayError, match="No space left"):
        Site(mariadb, str(tmp_path / "lake")).group("a", "b").run()


def test_row_security_that_begins_to_apply_deletes_nothing(postgres, tmp_path):
    site, user = Site(postgres, str(tmp_path / "lake")).orders().group("orders"), f"reader_{postgres.name}"
    site.sql(f"create user {user} password 'secret'", f"grant select on orders to {user}")
    copy = dataclasses.replace(site.copy, source=postgres.url(user, "secret"))
    api.run(copy)
    site.sql("alter table orders enable row level security", "create policy one on orders using (id = 1)")
    assert "BYPASSRLS" in api.run(copy).error
    assert len(site.rows()) == 2
    assert "Row-level security applies" in api.run(copy, ["recrawl-data"]).tables[0].notes[0]
    assert (api.run(copy).error, site.rows()) == (None, [(1, "open")])


@pytest.mark.parametrize("table", [ORDERS, LOGGED])
def test_a_renamed_enum_label_arrives_and_heirs_are_named(postgres, tmp_path, request, table):
    postgres.run("create type mood as enum ('sad')")
    site = Site(postgres, str(tmp_path / "lake")).orders("m mood default 'sad'").group(table)
    request.addfinalizer(lambda: api.release(site.copy))
    site.run()
    site.sql("alter type mood rename value 'sad' to 'blue'", "create table kid () inherits (orders)")
    assert "tables of their own: kid" in site.run().tables[0].notes[0]
    assert site.rows("m") == [("blue",)] * 2


@pytest.mark.parametrize("table", [ORDERS, LOGGED])
def test_a_rename_deep_inside_a_type_arrives(postgres, tmp_path, request, table):
    postgres.run("create type mood as enum ('sad')", "create type pair as (m mood)", "create domain pairs as pair[]")
    site = Site(postgres, str(tmp_path / "lake")).orders("p pairs default array[row('sad')::pair]").group(table)
    request.addfinalizer(lambda: api.release(site.copy))
    site.run()
    for change, cell in (("pair rename attribute m to n", "sad"), ("mood rename value 'sad' to 'blue'", "blue")):
        site.sql(f"alter type {change}")
        site.run()
        assert [json.loads(text) for (text,) in site.rows("p")] == [[{"n": cell}]] * 2
