import contextlib
import sqlite3

import pytest
from commands import assay_here
from running import run_here

from assay.workspace.tables.model import Definition, TableRef, Task
from assay.workspace.tables.names import pick_tables

pytestmark = pytest.mark.parametrize("home", ["sqlite"], indirect=True)
ORDERS, STOCK = TableRef("files", "orders.csv"), TableRef("files", "stock.sqlite")


@pytest.fixture(autouse=True)
def project(service, files):
    (files / "orders.csv").write_text("id,item_id\n" + "".join(f"{n},{n % 30 + 1}\n" for n in range(1, 91)))
    with contextlib.closing(sqlite3.connect(files / "stock.sqlite")) as stock, stock:
        stock.executescript("CREATE TABLE items (id integer); CREATE TABLE orders AS SELECT 1 AS id")
        stock.executemany("INSERT INTO items VALUES (?)", [(n,) for n in range(1, 31)])
    service.add_project("P")
    service.register_tables("P", "files")


def run(service, kind, tables, **rules):
    service.set_definitions("P", [Definition("rules", name, {"text": text}) for name, text in rules.items()])
    return run_here(service, service.submit_tasks("P", [Task(kind, tables)]))[0]


@pytest.mark.parametrize("kind", ["profile", "check", "keys"])
def test_a_lost_table_fails_the_run_and_spares_the_others(service, files, kind):
    for name in ("gone.csv", "bad.parquet"):
        (files / name).write_text("a\n1\n")
    tables = service.register_tables("P", "files")
    (files / "gone.csv").unlink()
    failed = run(service, kind, tables)
    assert (failed.status, "files.gone.csv:" in failed.error, "files.bad.parquet:" in failed.error) == ("failed", 1, 1)
    names = [table["name"] for table in service.run_result(failed.id)["tables"]]
    assert names == ["files.orders.csv", "files.stock.sqlite.items", "files.stock.sqlite.orders"]
    service.unregister_tables("P", "files", ["gone", "files.bad.parquet"])
    assert service.project_tables("P") == [ORDERS, STOCK]


def test_a_pattern_names_a_source_only_in_full():
    assert pick_tables([ORDERS, STOCK], ["FILES.o*"], "P") == [ORDERS]
    assert pick_tables([ORDERS, other := TableRef("a", "f")], ["f*"], "P") == [other]


def test_rules_find_their_tables_whatever_else_is_in_the_run(service):
    known = "{name: known, column: item_id, references: {table: items, column: id}}"
    files = {"a": "tables: {files.orders.csv: {rules: [{name: once, unique: id}]}}"}
    files["b"] = "tables: {stock.items: {rules: [{name: full, required: id}]}}"
    for tables, more, expected in (
        ([ORDERS], {}, [["once"]]),
        ([ORDERS, STOCK], {"c": f"tables: {{orders.csv: {{rules: [{known}]}}}}"}, [["once", "known"], ["full"]]),
    ):
        result = service.run_result(run(service, "rules", tables, **files, **more).id)
        assert [[rule["name"] for rule in table["rules"] if rule["passed"]] for table in result["tables"]] == expected


def test_rules_for_no_table_of_the_project_fail_the_run_and_name_their_file(service):
    files = {"a": "rules: [{unique: id}]", "b.yaml": "tables:\n  itmes: {rules: [{required: id}]}"}
    assert "b.yaml, line 2: There is no table 'itmes'" in run(service, "rules", [ORDERS], **files).error


def test_another_tools_file_needs_only_one_of_its_tables_in_the_project(service):
    absent = "checks for payments: [row_count > 0]"
    done = run(service, "rules", [STOCK], a=f"checks for main.items: [row_count = 30]\n{absent}")
    result = service.run_result(done.id)
    assert [rule["passed"] for table in result["tables"] for rule in table["rules"]] == [True]
    assert result["rules_file"]["not_checked"] == ["The rules for tables that are not among those checked: payments"]
    assert "There is no table 'payments'" in run(service, "rules", [STOCK], a=absent).error


def test_a_history_marks_samples_and_names_inner_tables(service):
    assert "a sample" in assay_here("project", "run", "P", "profile", "--sample", "sequential,5").stdout
    assert "items      5  a sample" in assay_here("project", "history", "P", "files.stock").stdout


@pytest.mark.parametrize(
    ("read", "profile", "entries"), [("", "", 1), (", header: false", "", 0), ("", ", columns: [id]", 0)]
)
def test_only_a_jobs_whole_plain_read_joins_the_history(service, read, profile, entries):
    service.add_job(f"name: J\nsteps: [{{use: read, source: files/orders.csv{read}}}, {{use: profile{profile}}}]")
    assert run_here(service, [service.submit_job("J")])[0].status == "succeeded"
    assert len(service.table_history("files", "orders.csv")) == entries


def test_summaries_give_links_and_metrics(service):
    assert "files.orders.csv.item_id  files.stock.sqlite.items.id" in assay_here("project", "run", "P", "keys").stdout
    assert "assay project rules" in assay_here("project", "run", "P", "rules", status=2).stderr
    service.set_definitions("P", [Definition("rules", "a", {"text": "metrics: [{name: top, value: max(id)}]"})])
    assert "top   passed  90" in assay_here("project", "run", "P", "rules", "--table", "orders").stdout
