"""Groups at work: through the commands, with and without a server."""

import json
import os
import subprocess

import pyarrow as pa
import pytest
from commands import ASSAY, assay_here
from deltalake import DeltaTable, QueryBuilder
from running import ENDLESS, database_file, ended, log_of, people, remote, run_here, until, working
from serving import server  # noqa: F401

from assay.errors import AssayError

pytestmark = pytest.mark.parametrize("home", ["sqlite"], indirect=True)
ORDERS = "create table orders (id integer primary key, state text, changed timestamp)"
FIRST = "insert into orders values (1, 'open', '2024-01-01 09:00:00'), (2, 'open', '2024-01-01 10:00:00')"
SALES = """
name: sales
source: shop
rules: rules.yaml
tables: [{name: orders, mode: watermark, key: id, watermark: changed, export: {to: files/orders.csv}}]
"""


def states(status):
    query = QueryBuilder().register("t", DeltaTable(status["tables"][0]["path"]))
    return pa.table(query.execute("select state from t order by id").read_all())["state"].to_pylist()


def test_a_group_lives_its_life_on_a_server(home, server, tmp_path):  # noqa: F811
    def ingest(*arguments, user="operator", **options):
        return server.assay("ingest", *arguments, user=user, **options)

    def set_state(state):
        database_file(shop, f"update orders set state = '{state}', changed = datetime('now') where id = 1")

    def published():
        return states(json.loads(ingest("status", "sales", "--json").stdout))

    admin = server.client()
    admin.add_source("shop", database_file(shop := server.root / "shop.sqlite", ORDERS, FIRST))
    assert "key: [id]" in ingest("suggest", "shop", "--name", "sales").stdout
    (tmp_path / "rules.yaml").write_text("rules: [{name: known <state>, column: state, in: [open, paid]}]")
    (tmp_path / "sales.yaml").write_text(SALES)
    assert "and rules.yaml" in ingest("add", tmp_path / "sales.yaml").stdout
    (tmp_path / "rules.yaml").unlink()
    assert "role operator" in ingest("run", "sales", user="viewer", status=2).stderr
    first = json.loads(ingest("run", "sales", "--json").stdout)
    assert (first["records"]["succeeded"], first["progress"], first["result"]["switch"]) == (2, 100, 1)

    set_state("lost")
    assert "known <state>" in ingest("run", "sales", "-o", tmp_path / "run.html", status=1).stdout
    assert "known &lt;state&gt;" in (tmp_path / "run.html").read_text()
    assert "id = 1" in ingest("verify", "sales", status=1).stdout
    assert "holds back every table: orders breaks" in ingest("status", "sales").stdout
    assert published() == ["open", "open"]

    set_state("paid")
    ingest("run", "sales", *(word for step in ("cdc", "merge", "switch", "export") for word in ("--step", step)))
    assert "paid" in (server.files / "orders.csv").read_text()
    assert "agrees" in ingest("verify", "sales").stdout
    assert [switch["number"] for switch in json.loads(ingest("switches", "sales", "--json").stdout)] == [2, 1]
    assert "no switch 7" in ingest("rollback", "sales", "--to", 7, status=2).stderr
    ingest("rollback", "sales")
    assert published() == ["open", "open"]
    entry = admin.list_audit("group:sales")[-1]
    assert (entry.user, entry.action, vars(entry.changes["switch"])) == ("operator", "rollback", {"old": 2, "new": 3})

    assert "0 6 * * *" in ingest("schedule", "sales", "--ingest", "0 6 * * *", "--export", "none").stdout
    assert "sales/ingest" in server.assay("schedule", "list").stdout
    assert ingest("list").stdout.splitlines()[1].split()[:4] == ["sales", "shop", "1", "2"]
    status = json.loads(ingest("status", "sales", "--json").stdout)
    ingest("remove", "sales")
    assert states(status) == ["open", "open"]


def test_commands_that_start_together_take_turns(service, tmp_path):
    service.add_source("shop", database_file(tmp_path / "shop.sqlite", ORDERS, FIRST))
    (tmp_path / "sales.yaml").write_text("{name: sales, source: shop, target: lake, tables: [orders]}")
    assay_here("ingest", "add", tmp_path / "sales.yaml")
    commands = [subprocess.Popen([ASSAY, "ingest", "run", "sales"], stdout=subprocess.DEVNULL) for _ in range(2)]
    assert [command.wait() for command in commands] == [0, 0]
    second, first = service.group_runs("sales")
    assert first.ended <= second.started
    assert service.group_status("sales").tables[0].path == str(tmp_path / "lake" / "orders")
    assert "Did you mean 'orders'" in assay_here("ingest", "run", "sales", "--table", "order", status=2).stderr
    assert "has `expire`" in assay_here("ingest", "run", "sales", "--step", "expire", status=2).stderr
    assert len(assay_here("schedule", "next", "0 6 * * 1", "--count", 3, env=os.environ).stdout.split("Mon")) == 4


def test_a_cancelled_run_publishes_nothing_and_lets_the_next_go(service, tmp_path):
    service.add_source("shop", database_file(tmp_path / "shop.sqlite", ORDERS, FIRST, f"create view v as {ENDLESS}"))
    (olga := remote(service)).add_group("{name: sales, source: shop, tables: [orders, v]}")
    with working(service.database):
        stuck, waiting = olga.run_group("sales"), olga.run_group("sales", tables=["orders"])
        until(lambda: (service.database.home / "ingest" / "sales" / "_assay" / "state.json").exists())
        assert olga.get_run(waiting.id).status == "queued"
        assert olga.cancel_run(stuck.id).status == "cancelled"
        assert ended(olga, waiting).status == "succeeded", log_of(olga, waiting)
    assert [table.rows for table in olga.group_status("sales").tables] == [2, None]


def test_a_confined_run_follows_no_link_out_of_its_source_or_target(service, files, tmp_path):
    def run():
        return run_here(service, [service.run_group("sales")])[0]

    (outside := tmp_path / "outside").mkdir()
    (lake := tmp_path / "lake").mkdir()
    service.add_source("lake", str(lake))
    (files / "people.csv").symlink_to(people(tmp_path / "private.csv"))
    remote(service).add_group("{name: sales, source: files, target: lake/sales, tables: [people.csv]}")
    assert (run().status, service.get_group("sales").rows) == ("failed", None)

    (files / "people.csv").unlink()
    people(files / "people.csv")
    (link := lake / "sales" / "people.csv").parent.mkdir(exist_ok=True)
    link.symlink_to(outside)
    assert "link that leads out" in run().error
    link.unlink()
    assert (run().error, run().error, service.get_group("sales").rows, [*outside.iterdir()]) == (None, None, 3, [])


def test_a_run_keeps_its_source_and_its_sensitive_keys(service, tmp_path):
    service.add_source("shop", database_file(shop := tmp_path / "shop.sqlite", "create table cards (number text)"))
    service.add_group("{name: g, source: shop, tables: [{name: cards, key: number, export: {to: shop, table: cards}}]}")
    run_here(service, [service.run_group("g")])
    database_file(shop, "insert into cards values ('4111111111111111')")
    exported, verified = run_here(service, [service.run_group("g", ["export"]), service.verify_group("g")])
    assert "would be lost" in exported.error
    assert service.run_result(verified.id)["tables"][0]["missing"]["count"] == 1
    assert (
        "4111" not in f"{service.run_result(verified.id)}{service.run_report(verified.id)}{log_of(service, verified)}"
    )


def test_a_slot_shows_its_backlog_and_goes_with_its_group(service, postgres):
    def slots():
        return postgres.run("select slot_name from pg_replication_slots where database = current_database()")

    def load(mode):
        service.add_group(f"{{name: sales, source: shop, tables: [{{name: orders, mode: {mode}, key: id}}]}}")
        assert run_here(service, [service.run_group("sales")])[0].error is None

    postgres.run(ORDERS, FIRST)
    service.add_source("shop", postgres.url())
    load("log")
    postgres.run("insert into orders select n, md5(n::text) from generate_series(3, 5000) n")
    backlog = service.group_status("sales").backlog
    assert (slots(), backlog.bytes > 5000 * 32) == ([(backlog.slot,)], True)
    load("full")
    assert (slots(), service.group_status("sales").backlog) == ([], None)
    load("log")

    service.set_source("shop", {"location": postgres.url(password="not this")})
    assert "password" in service.group_status("sales").backlog_error
    with pytest.raises(AssayError, match="--keep-slot"):
        service.remove_group("sales")
    service.set_source("shop", {"location": postgres.url()})
    path = service.group_status("sales").tables[0].path
    assert (service.remove_group("sales").is_slot_released, slots()) == (True, [])
    assert len(states({"tables": [{"path": path}]})) == 5000


def test_a_source_that_moves_leaves_no_slot_behind(service, postgres, running_postgres, caplog):
    def slots(database):
        return database.run("select slot_name from pg_replication_slots where database = current_database()")

    def move(url):
        service.set_source("shop", {"location": url})
        return service.list_audit("source:shop")[-1].changes

    def load():
        assert run_here(service, [service.run_group("sales")])[0].error is None

    other = running_postgres.new()
    for database in (postgres, other):
        database.run(ORDERS, FIRST)
    service.add_source("shop", postgres.url())
    service.add_group("{name: sales, source: shop, tables: [{name: orders, mode: log, key: id}]}")
    load()
    [(slot,)] = slots(postgres)
    move(postgres.url(user="nobody"))
    move(postgres.url())
    assert "location" in move(postgres.url().replace("127.0.0.1", "localhost"))
    assert slots(postgres) == [(slot,)]

    assert move(other.url())[f"slot:{slot}"].new == "released"
    assert slots(postgres) == postgres.run("select from pg_publication") == []
    load()
    assert (slots(other), caplog.text) == ([(slot,)], "")

    move(other.url(password="not this"))
    assert move(postgres.url())[f"slot:{slot}"].new == "left on the old server"
    assert f"pg_drop_replication_slot('{slot}')" in caplog.text
    other.run(f"select pg_drop_replication_slot('{slot}')")


def test_what_no_run_could_do_is_refused_at_once_and_a_failed_source_shows_in_the_status(service, files, tmp_path):
    service.add_source("shop", database_file(shop := tmp_path / "shop.sqlite", ORDERS, FIRST))
    service.add_group(text := f"{{name: sales, source: shop, target: {tmp_path}/lake, tables: [orders]}}")
    shop.write_bytes(b"SQLite format 3\0" + b"torn" * 100)
    (run,) = run_here(service, [service.run_group("sales")])
    assert service.group_status("sales").failure == f"Run {run.id} failed. {run.error}"
    service.remove_group("sales")
    for wrong, way_out in (
        (text.replace("sales", "other"), "give this group that name"),
        (text.replace("[orders]", "[{name: orders, mode: log, key: id}]"), "needs PostgreSQL"),
        ("{name: f, source: files, tables: [{name: t, export: {to: files/t.csv}}]}", "own source"),
    ):
        with pytest.raises(AssayError, match=way_out):
            service.add_group(wrong)
