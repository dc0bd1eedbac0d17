"""The gate, rollback, expiry, export and verify."""

import csv
from datetime import UTC, date, datetime, timedelta

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from ingesting import ORDERS, Site, SqliteFile

from assay.errors import AssayError
from assay.ingest import api

RULES = """
tables:
  orders:
    rules:
      - {name: known states, column: state, in: [open, paid]}
      - {name: only a warning, column: id, max: 1, severity: warning}
  lines:
    rules:
      - {name: no orphans, column: order_id, references: {table: orders, column: id}}
"""


@pytest.fixture
def shop(tmp_path):
    site = Site(SqliteFile(tmp_path / "shop.db"), str(tmp_path / "lake")).orders().group(ORDERS, "lines")
    site.sql("create table lines (order_id integer, item text)", "insert into lines values (1, 'pen'), (2, 'ink')")
    return site


def ago(days):
    return f"{datetime.now(UTC) - timedelta(days):%Y-%m-%d %H:%M:%S}"


def test_the_gate_names_what_it_cannot_check(shop):
    rules = "checks for lines: [row_count > 0, anomaly detection for row_count]"
    notes = [note for table in shop.group(ORDERS, "lines", rules=rules).run().tables for note in table.notes]
    assert len([note for note in notes if "gate does not check" in note and "anomaly detection" in note]) == 1


def test_the_gate_holds_back_every_table_until_the_source_is_mended(shop):
    shop.group(ORDERS, "lines", rules=RULES).run()
    shop.set(1, "lost")
    shop.sql("insert into lines values (1, 'nib')")
    result = shop.attempt()
    assert "orders breaks 'known states': 1 of 2 rows fail: id = 1." in result.error
    assert (shop.rows()[0], len(shop.rows("item", "lines"))) == ((1, "open"), 2)
    assert api.status(shop.copy).breaches == result.breaches
    assert api.status(shop.copy).unpublished == result.unpublished == ["orders", "lines"]
    assert shop.status().state == "held back"
    shop.set(1, "paid", day=3)
    shop.run()
    shop.assert_in_step()
    shop.assert_in_step("item", "lines")
    assert api.status(shop.copy).breaches == []
    assert (api.status(shop.copy).unpublished, shop.status().state) == ([], "published")


def test_the_gate_sees_an_unchanged_table_lose_its_parent(shop):
    shop.group(ORDERS, "lines", rules=RULES).run()
    shop.sql("delete from orders where id = 2")
    assert [(each.table, each.rule) for each in shop.attempt().breaches] == [("lines", "no orphans")]
    assert len(shop.rows()) == 2


def test_rules_that_cannot_be_checked_let_nothing_pass(shop):
    result = shop.group(ORDERS, rules="rules: [{required: stat}]").attempt()
    assert "Did you mean 'state'" in result.error
    assert shop.status().rows is None


def test_a_rollback_restores_the_rows_the_columns_and_the_cursor(shop):
    shop.run()
    shop.set(1, "paid")
    shop.run()
    shop.sql("alter table orders add column note text")
    shop.set(2, "paid", day=20)
    shop.run()
    shop.set(2, "sent", day=21)
    shop.run("cdc")
    assert api.rollback(shop.copy).switch == 4
    assert shop.arrow().column_names == ["id", "state", "updated_at"]
    assert shop.rows() == [(1, "paid"), (2, "open")]
    api.rollback(shop.copy, to=1)
    shop.run("merge", "switch")
    assert shop.rows() == [(1, "open"), (2, "open")]
    assert [(each.number, each.cause) for each in api.switches(shop.copy)][:3] == [
        *[(5, "rollback"), (4, "rollback"), (3, "switch")]
    ]
    shop.run()
    shop.assert_in_step("id, state, note")


def test_changes_that_a_rollback_undid_are_read_again(shop):
    shop.run()
    for key, day in ((1, 10), (2, 20)):
        shop.set(key, "paid", day)
        shop.run()
    api.rollback(shop.copy, to=1)
    shop.run()
    shop.assert_in_step()


def test_a_rollback_of_one_table_leaves_the_others(shop):
    shop.run()
    shop.set(1, "paid")
    shop.sql("delete from lines")
    shop.run()
    api.rollback(shop.copy, tables=["lines"])
    assert (shop.rows()[0], len(shop.rows("item", "lines"))) == ((1, "paid"), 2)


def test_a_rollback_with_nowhere_to_go_is_refused(shop):
    def refusal(**options):
        with pytest.raises(AssayError) as error:
            api.rollback(shop.copy, **options)
        return str(error.value)

    assert "Nothing has been published" in refusal()
    shop.group(ORDERS, keep_switches=2).run()
    assert "no earlier switch" in refusal()
    for day in (2, 3):
        shop.set(1, f"s{day}", day)
        shop.run()
    assert "Its earliest is 2" in refusal(to=1)
    assert "no switch 9" in refusal(to=9)


@pytest.mark.parametrize(
    "mode",
    ["mode: full", "mode: append", "mode: watermark, key: id, watermark: updated_at, deletes: true, history: true"],
)
def test_expired_rows_go_and_stay_away(shop, mode):
    shop.sql(f"insert into orders values (3, 'recent', '{ago(1)}'), (4, 'undated', null)")
    shop.group(f"{{name: orders, {mode}, expire: {{column: updated_at, after: 30 days}}}}").run()
    shop.sql(f"insert into orders values (5, 'waits', '{ago(0)}'), (6, 'waits and is old', '{ago(40)}')")
    shop.run("cdc")
    assert shop.run("expire").tables[0].expired == 2
    assert shop.rows("id") == [(3,), (4,)]
    for steps in ((), (), ("recrawl-data",)):
        shop.run(*steps)
        assert shop.rows("id") == [(3,), (4,), (5,)]
    [verdict] = api.verify(shop.copy).tables
    assert (verdict.passed, verdict.expired) == (True, 3)
    assert "history" not in mode or shop.rows("id", "orders_history") == [(3,), (4,), (5,)]


def test_an_expiry_can_be_rolled_back_and_passes_the_gate(shop):
    expiring = "{name: orders, expire: {column: updated_at, after: 1 day}}"
    shop.group(expiring, "lines", rules=RULES).run()
    assert [each.rule for each in shop.attempt("expire").breaches] == ["no orphans"]
    shop.group(expiring, "lines").run("expire")
    assert shop.rows() == []
    api.rollback(shop.copy)
    shop.run()
    shop.assert_in_step()


def dated(site, *days, more=""):
    site.sql("create table if not exists t (day text)", *(f"insert into t values ('{day}')" for day in days))
    site.group(f"{{name: t, expire: {{column: day, after: 1 day{more}}}}}").run()
    return site


@pytest.mark.parametrize("spelling", ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", " %b %d, %Y", "%Y%m%d"])
def test_text_expires_in_any_spelling_and_a_day_once_all_of_it_has(shop, spelling):
    days = [datetime(2001, 2, 3), datetime(2001, 2, 23), datetime.now(UTC) - timedelta(1)]
    *old, yesterday = (day.strftime(spelling) for day in days)
    [counts] = dated(shop, *old, yesterday, "soon").run("expire").tables
    assert (counts.expired, counts.notes) == (2, ["1 row cannot expire, since 'day' is no date."])
    shop.run()
    assert set(shop.rows("day", "t")) == {(yesterday,), ("soon",)}


def test_text_that_may_be_either_date_expires_only_once_that_is_settled(shop):
    assert "No value of 'day' is a date" in dated(shop, "soon").attempt("expire").error
    assert "`day_first: true`" in dated(shop, "03/02/2001 10:30 PM").attempt("expire").error
    assert "`day_first: true`" in dated(shop, "23/02/2001", "02/23/2001").attempt("expire").error
    assert len(shop.rows("day", "t")) == 4
    dated(shop, more=", day_first: false").run("expire")
    assert shop.rows("day", "t") == [("23/02/2001",), ("soon",)]


def test_one_odd_date_does_not_decide_which_rows_expire(shop):
    firsts = [f"{month:02}/01/{year}" for year in (2001, 2002) for month in range(2, 13)]
    assert "`day_first: true`" in dated(shop, *firsts, "13/01/2001").attempt("expire").error
    assert len(shop.rows("day", "t")) == 23


def test_dates_that_spark_3_would_doubt_are_marked_as_gregorian(tmp_path):
    (folder := tmp_path / "in").mkdir()
    for name, day in (("early", date(1, 1, 1)), ("late", date(1900, 1, 1))):
        pq.write_table(pa.table({"day": [day]}), folder / f"{name}.parquet")
    site = Site(folder, str(tmp_path / "lake")).group("early", "late")
    site.run()
    marks = {file.parent.name: pq.read_metadata(file).metadata for file in site.data_files()}
    assert marks == {"early": {b"org.apache.spark.version": b"3.0.0"}, "late": None}
    assert site.rows("day", "early") == [(date(1, 1, 1),)]


def test_exports_hold_the_published_rows(shop, tmp_path, postgres):
    out = SqliteFile(tmp_path / "out.sqlite")
    upsert = ORDERS.replace("}", f", export: {{to: {out.path}, table: kept, mode: upsert}}}}")
    shop.group(upsert, f"{{name: lines, export: {{to: {tmp_path}/lines.csv, columns: item}}}}").run()
    assert [each.exported for each in shop.run("export").tables] == [2, 2]
    shop.set(1, "paid")
    shop.sql("delete from orders where id = 2")
    shop.run()
    shop.set(1, "unpublished", day=3)
    shop.run("cdc", "merge", "export")
    assert out.run("select id, state from kept order by id") == [(1, "paid"), (2, "open")]
    assert list(csv.reader((tmp_path / "lines.csv").read_text().splitlines())) == [["item"], ["pen"], ["ink"]]
    copy = shop.group(ORDERS.replace("}", ", export: {to: warehouse, table: orders}}")).copy
    api.run(type(copy)(copy.group, copy.target, copy.source, locate={"warehouse": postgres.url()}.get), ["export"])
    assert postgres.run("select id, state from orders") == [(1, "paid")]


def test_an_export_never_overwrites_the_source_and_appears_whole_or_not_at_all(shop, tmp_path):
    good = f"{{name: lines, export: {{to: {tmp_path}/lines.csv}}}}"
    shop.group(good, f"{{name: orders, export: {{to: {shop.db.path}, table: Orders}}}}").run()
    with pytest.raises(AssayError, match=r"orders cannot be exported.*would be lost"):
        shop.run("export")
    assert not (tmp_path / "lines.csv").exists()
    shop.set(1, "paid")
    assert "Switch 2 is published, and then" in shop.attempt("cdc", "merge", "switch", "export").error


def test_a_run_tells_of_the_tables_that_it_was_given_and_of_a_useless_setting(shop):
    shop.group("{name: orders, mode: append, watermark: state}", "{name: lines, expire: {column: zz, after: 1d}}")
    [counts] = shop.run(tables=["orders"]).tables
    assert "No value of 'state' can serve as a watermark" in counts.notes[0]
    assert "no column 'zz'" in shop.attempt().error
    assert "no column 'zz'" in api.verify(shop.copy).tables[1].error


def test_verify_names_the_keys_that_differ(shop):
    shop.sql("alter table orders rename to old", "create table orders (id integer, state text, updated_at timestamp)")
    long = "x" * 300
    shop.sql("insert into orders select * from old", f"insert into orders values (3, '{long}', null), (4, '', null)")
    shop.run()
    assert api.verify(shop.copy).passed
    shop.sql(
        "delete from orders where id = 1",
        f"update orders set state = '{long[:150]}y{long[151:]}' where id = 3",
        "update orders set state = null where id = 4",
        "insert into orders values (2, 'open', '2024-01-01 10:00:00'), (9, 'new', null)",
        "update lines set item = 'nib' where item = 'ink'",
    )
    orders, lines = api.verify(shop.copy).tables
    assert orders.source_checksum != orders.copy_checksum
    assert [[key["id"] for key in each.keys] for each in (orders.missing, orders.extra, orders.changed)] == [
        *[["9"], ["1"], ["3", "4"]]
    ]
    assert orders.repeated.keys == [{"id": "2"}]
    assert (lines.passed, lines.missing.count, lines.extra.count) == (False, 1, 1)
