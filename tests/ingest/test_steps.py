"""cdc, merge and switch, and what they leave on disk."""

import json
import threading
from datetime import UTC, date, datetime
from pathlib import Path

import pytest
from ingesting import ORDERS, Site, SqliteFile

from assay import reach
from assay.errors import AssayError
from assay.ingest import api, comparison, datafiles, delta_log
from assay.ingest.model import Copy
from assay.report import ingest_words
from assay.results import to_plain

APPENDED = "{name: orders, mode: append, watermark: updated_at}"
MODES = [ORDERS, APPENDED, "orders", "{name: orders, key: id, history: true}", "{name: orders, mode: append}"]


@pytest.fixture
def shop(tmp_path):
    return Site(SqliteFile(tmp_path / "shop.db"), str(tmp_path / "lake")).orders().group(ORDERS)


@pytest.fixture
def many(shop, monkeypatch):
    """A thousand orders in ten files."""
    monkeypatch.setattr(datafiles, "FILE_ROWS", 100)
    monkeypatch.setattr(comparison, "_BUCKETS", 64)
    shop.sql("""with recursive n(i) as (select 3 union all select i + 1 from n where i < 1000)
        insert into orders select i, 'old', datetime('2020-01-01', i || ' days') from n""")
    shop.run()
    return shop


def test_readers_see_nothing_until_the_switch(shop):
    shop.run()
    shop.set(1, "paid")
    shop.run("cdc")
    shop.set(1, "sent", day=3)
    shop.sql("delete from orders where id = 2", "insert into orders values (3, 'new', '2024-01-03 12:00:00')")
    shop.run("cdc")
    assert (shop.status().waiting_batches, shop.status().waiting_rows, shop.status().state) == (2, 4, "to merge")
    [counts] = shop.run("merge").tables
    assert (counts.inserted, counts.updated, counts.deleted) == (1, 1, 1)
    assert (shop.status().is_merged, shop.status().state) == (True, "to switch")
    assert api.status(shop.copy).unpublished == ["orders"]
    assert shop.rows() == [(1, "open"), (2, "open")]
    assert shop.run("switch").switch == 2
    assert shop.rows() == [(1, "sent"), (3, "new")]
    assert shop.arrow().column_names == ["id", "state", "updated_at"]
    assert shop.run("switch", "merge", "switch").switch is None


def test_a_change_that_is_undone_while_it_waits_is_undone_in_the_copy(shop):
    shop.run()
    shop.sql("update orders set state = 'paid' where id = 2")
    shop.run("cdc")
    shop.sql("update orders set state = 'open' where id = 2")
    shop.run()
    shop.assert_in_step()


@pytest.mark.parametrize("table", MODES)
def test_a_cycle_with_no_change_writes_no_data_file(shop, table, monkeypatch):
    shop.sql("insert into orders values (3, null, null)")
    shop.group(table).run()
    start = datetime.now(UTC)
    monkeypatch.setattr("assay.ingest.storage.Folder.write", lambda *_: pytest.fail("a file was written"))
    result = shop.run()
    assert (result.switch, result.tables[0].captured, shop.delta().version()) == (None, 0, 0)
    assert result.tables[0].read > 0
    assert shop.status().age_seconds <= (datetime.now(UTC) - start).total_seconds() + 0.001


def test_only_files_with_changed_keys_are_rewritten(many):
    before = set(many.delta().file_uris())
    many.set(550, "paid")
    many.sql("delete from orders where id = 850")
    many.run()
    assert (len(before), len(before - set(many.delta().file_uris()))) == (10, 2)
    many.assert_in_step()


def test_keys_that_come_and_go_unseen_by_the_watermark_are_found(many):
    many.sql("delete from orders where id = 500", "insert into orders values (0, 'backdated', '2001-01-01 00:00:00')")
    [counts] = many.run().tables
    assert (counts.inserted, counts.updated, counts.deleted) == (1, 0, 1)
    many.assert_in_step()


def test_readers_skip_no_file_that_holds_a_wanted_row(shop, postgres):
    shop.db, time = postgres, "'2024-01-01 00:00:00.000900'"
    shop.sql("create table t (n integer, d date, at timestamp, z timestamptz)")
    shop.sql(
        "set time zone 'UTC'", f"insert into t values (-5, '2024-02-29', {time}, {time}), (null, null, null, null)"
    )
    shop.group("t").run()
    for condition in ("n = -5", "n is null", "d = '2024-02-29'", f'"at" = {time}', f"z >= {time}"):
        assert len(shop.arrow("t", f"select * from t where {condition}")) == 1
    assert shop.rows("d", "t") == [(date(2024, 2, 29),), (None,)]


def test_disk_stays_bounded_and_the_log_gets_checkpoints(shop, monkeypatch):
    monkeypatch.setattr(delta_log, "CHECKPOINT_EVERY", 10)
    shop.group(ORDERS, keep_switches=3)
    for key in range(3, 28):
        shop.sql(f"insert into orders values ({key}, 'new', '2024-02-01 00:00:00')")
        shop.run()
    shop.assert_in_step()
    assert len(shop.data_files()) <= 12
    assert [each.number for each in api.switches(shop.copy)] == [25, 24, 23]
    assert len(list(Path(shop.target, "_assay").iterdir())) == 5
    assert json.loads(Path(shop.target, "orders/_delta_log/_last_checkpoint").read_text())["version"] == 20
    assert all(Path(uri).exists() for uri in shop.delta(version=22).file_uris())


def test_append_keeps_equal_rows_and_rows_that_the_source_purges(shop):
    shop.sql("create table log (line text, at timestamp)", "insert into log values ('a', '2024-01-01 00:00:00')")
    shop.group("{name: log, mode: append, watermark: at}").run()
    shop.sql("insert into log values ('a', '2024-01-01 00:00:00'), ('b', null)")
    shop.run("cdc")
    shop.run()
    shop.sql("delete from log where line = 'a'", "alter table log add column level text default 'info'")
    shop.sql("insert into log values ('c', '2024-01-02 00:00:00', 'warn')")
    shop.run()
    shop.run()
    assert shop.rows("line, level", "log") == [("a", None), ("a", None), ("b", "info"), ("c", "warn")]
    [verdict] = api.verify(shop.copy).tables
    assert (verdict.passed, verdict.extra.count) == (True, 2)


@pytest.mark.parametrize(
    ("deletes", "passed", "word"),
    [("", False, "differs"), (", deletes: false", True, "keeps more"), (", deletes: true", True, "agrees")],
)
def test_a_copy_that_has_deleted_rows_does_not_agree(shop, deletes, passed, word):
    shop.group(ORDERS.replace(", deletes: true", deletes)).run()
    shop.sql("delete from orders where id = 1")
    shop.run()
    lines = []
    result = to_plain(api.verify(shop.copy, log=lines.append))
    summary = ingest_words.summary("verify", result)
    assert (result["passed"], summary.figures["Verdict"]) == (passed, word)
    assert f"orders {word}:" in lines[-1]
    assert ("agrees" in summary.verdict) == (word == "agrees")


def test_history_keeps_each_version_that_one_merge_folds(shop):
    shop.group(ORDERS.replace("}", ", history: true}")).run()
    for day, state in enumerate(["paid", "paid", "sent"], 2):
        shop.sql(f"update orders set state = '{state}', updated_at = '2024-01-0{max(day, 3)} 00:00:00' where id = 1")
        shop.run("cdc")
    shop.sql("delete from orders where id = 2")
    shop.run()
    shop.sql("insert into orders values (2, 'back', '2024-01-09 00:00:00')")
    shop.run()
    versions = shop.arrow("orders_history", "select * from t order by id, _valid_from").to_pylist()
    assert [(each["id"], each["state"], each["_valid_to"] is None) for each in versions] == [
        *[(1, "open", False), (1, "paid", False), (1, "sent", True)],
        *[(2, "open", False), (2, "back", True)],
    ]
    assert [each["_valid_to"] for each in versions[:2]] == [each["_valid_from"] for each in versions[1:3]]
    assert versions[3]["_valid_to"] < versions[4]["_valid_from"] < datetime.now(UTC)


def test_history_can_start_later_and_outlives_a_recrawl(shop):
    shop.run()
    shop.group(ORDERS.replace("}", ", history: true}")).run()
    shop.sql("alter table orders drop column state", "delete from orders where id = 2")
    shop.run("recrawl-data")
    assert shop.arrow().column_names == ["id", "updated_at"]
    columns = "id, state, _valid_to is null"
    assert shop.rows(columns, "orders_history") == [(1, "open", False), (1, None, True), (2, "open", False)]


def test_recrawl_data_finds_what_no_watermark_shows(shop):
    shop.run()
    shop.sql("update orders set state = 'quiet' where id = 1")
    shop.run()
    assert shop.rows()[0] == (1, "open")
    shop.run("recrawl-data")
    shop.assert_in_step()


def test_recrawl_metadata_reads_no_row(shop):
    shop.run()
    shop.sql("alter table orders add column note text default 'none'")
    lines = []
    assert shop.run("recrawl-metadata", "merge", "switch", log=lines.append).tables[0].read == 0
    assert "orders: The column 'note' (string) is new." in lines
    assert shop.rows("id, note") == [(1, None), (2, None)]
    shop.run()
    shop.assert_in_step("id, note")


def test_a_new_mode_reloads_only_a_copy_that_has_nothing_to_lose(shop):
    shop.group("orders").run()
    shop.group(ORDERS.replace("deletes: true", "deletes: false")).run()
    shop.sql("delete from orders where id = 1")
    assert "recrawl-data" in shop.group(APPENDED).attempt().error
    assert len(shop.rows()) == 2
    shop.run("recrawl-data")
    shop.assert_in_step()


def test_keys_may_have_several_columns_and_nulls(shop):
    shop.sql(
        'create table t ("Part No" text, "select" real, v text, at timestamp)',
        "insert into t values ('a', 1, 'x', null), ('a', null, 'y', null), (null, 1, 'z', null)",
    )
    shop.group("{name: t, mode: watermark, key: [part no, select], watermark: at, deletes: true}").run()
    shop.sql("update t set v = 'Y' where v = 'y'", "delete from t where v = 'z'")
    assert shop.run().tables[0].captured == 2
    shop.assert_in_step('"Part No", "select", v', "t")


def test_an_empty_table_is_published_and_a_table_can_become_empty(shop):
    shop.sql("create table nothing_yet (n integer)")
    shop.group(ORDERS, "nothing_yet").run()
    shop.sql("delete from orders")
    shop.run()
    assert shop.rows() == shop.rows("n", "nothing_yet") == []


def test_a_missing_table_stops_no_other(shop):
    result = shop.group("ordres", ORDERS).attempt()
    assert "ordres is stopped" in result.error
    assert "Did you mean 'orders'" in shop.status("ordres").error
    shop.assert_in_step()


def test_two_runs_take_turns(shop):
    is_reading, may_go_on, lines = threading.Event(), threading.Event(), []
    first = threading.Thread(target=shop.run, kwargs={"progress": lambda *_: is_reading.set() or may_go_on.wait()})
    first.start()
    is_reading.wait()
    with pytest.raises(AssayError, match="Another run is writing"):
        shop.run(wait=0)
    assert shop.run(log=lambda line: lines.append(line) or may_go_on.set()).switch is None
    first.join()
    assert lines[0] == "Waiting for another run of this group to end."


def test_a_cancel_before_the_switch_leaves_the_tables_as_they_were(shop, monkeypatch):
    class Cancelling(reach.Supervisor):
        def before_publishing(self):
            raise KeyboardInterrupt

    shop.run()
    shop.set(1, "paid")
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):  # noqa: PT012
        patch.setattr(reach, "supervisor", Cancelling())
        shop.run()
    shop.run("cdc")
    assert shop.rows() == [(1, "open"), (2, "open")]
    shop.run()
    shop.assert_in_step()


def test_tables_and_targets_of_others_are_left_alone(shop):
    from deltalake import write_deltalake

    shop.run()
    other = Copy(shop.copy.group.model_copy(update={"name": "stock"}), shop.target, shop.copy.source)
    with pytest.raises(AssayError, match="belongs to the group 'sales'"):
        api.run(other)
    write_deltalake(f"{shop.target}/theirs", shop.arrow())
    shop.sql("create table theirs (n integer)")
    assert "did not make" in shop.group(ORDERS, "theirs").attempt().error
    assert len(shop.rows(table="theirs")) == 2


def test_a_removed_data_file_is_named_and_a_recrawl_mends_it(shop):
    shop.group("orders").run()
    shop.data_files().pop().unlink()
    assert "has been removed" in shop.attempt().error
    shop.run("recrawl-data")
    shop.assert_in_step()


def test_a_switch_follows_another_programs_compaction(many):
    many.delta().optimize.compact()
    many.set(1, "paid")
    many.run()
    many.assert_in_step()


def test_status_needs_no_source_and_makes_nothing(shop):
    status = api.status(Copy(shop.group(ORDERS, overdue="0 seconds").copy.group, shop.target))
    assert (status.tables[0].rows, status.is_overdue, Path(shop.target).exists()) == (None, False, False)
    shop.run()
    assert (shop.status().rows, api.status(shop.copy).is_overdue) == (2, True)
    assert not api.status(shop.group(ORDERS, overdue="1 hour").copy).is_overdue
    state = Path(shop.target, "_assay/state.json")
    text = state.read_text()
    for old, new in (
        *(("orders/assay-", path) for path in ("../assay-", "/tmp/assay-", "orders/../../assay-")),
        *(("_assay/switch-", "/switch-"), ('"orders":', '"..":'), ('"id":"', '"id":"/../../')),
        *(('"unshown":[', '"unshown":[".."'), ('"long"', '"lengthy"'), (text, "{")),
    ):
        state.write_text(text.replace(old, new))
        with pytest.raises(AssayError, match="damaged"):
            shop.status()
