"""Fills a workspace with release 0.1.0, and records its rows and what that release answered, as `0003.json`.

Run it with the Python of an installation of that release. `test_upgrade.py` opens the rows with today's code.
"""

import json
import os
import sqlite3
import tempfile
import time
from pathlib import Path

import pydantic_core
import sqlalchemy as sa
from assay.workspace.database import open_database

from assay.workspace.model import Caller, Definition, TableRef, Task
from assay.workspace.service import Service
from assay.workspace.worker import Worker

FILES = {
    "orders.csv": "id,city,quantity\n1,Oslo,1\n2,Oslo,3\n3,Bergen,2\n3,Bergen,5\n",
    "towns.csv": "city,county\nOslo,Oslo\nBergen,Vestland\n",
    "book.json": json.dumps({"north": [{"id": 1}, {"id": 2}], "south": [{"id": 7}, {"id": 7}]}),
}
SECRET_KEY = "a secret that is only for this recorded workspace"
JOB = """name: Nightly
options: {out: copy}
steps:
- {use: read, source: files/towns.csv}
- {use: check, name: Check}
- {use: mask, columns: county, method: hash, key: Zq9-a-key-of-the-mask-step}
- {use: write, to: 'files/${out}.csv'}
"""
FOLLOWER = "name: Afterwards\nsteps: [{use: read, source: files/towns.csv}, {use: profile}]"
GROUP = """name: sales
source: shop
tables: [{name: t, key: id, export: {to: files/t.parquet}}]
schedule: {ingest: '0 2 * * *', export: '@weekly'}
"""
ORDERS, TOWNS = TableRef("files", "orders.csv"), TableRef("files", "towns.csv")


def fill(admin, root):
    def finish(*runs):
        for run in runs:
            while not admin.get_run(run.id).ended:
                time.sleep(0.05)

    for role in ("admin", "operator", "viewer"):
        admin.add_user(role, role, "correct horse battery")
    token = admin.add_token("nightly", "operator").secret
    admin.add_source("files", str(root / "files"), description="The shop's files")
    admin.add_source("gone", str(root / "files"))
    admin.add_source("shop", f"sqlite:///{root}/shop.sqlite")
    admin.add_source("crm", "postgresql://reader:Zq9-password@localhost/crm")

    admin.add_project("Sales")
    admin.register_tables("Sales", "files")
    rules = "tables: {orders: {rules: [{name: one id, unique: id}], metrics: [{name: sold, value: sum(quantity)}]}}"
    admin.set_definitions("Sales", [Definition("rules", "rules.yaml", {"text": rules})])
    admin.set_table_rules("files", "orders.csv", "rules: [{name: small orders, column: quantity, max: 2}]")
    admin.set_table_rules("files", "book.json", "rules: [{name: one id, unique: id}]", part="book.south")
    admin.add_job(JOB)
    admin.add_job(FOLLOWER)
    admin.add_group(GROUP)
    admin.set_schedule("Nightly", "0 6 * * *", "Europe/Oslo", user="operator")
    admin.set_schedule("Afterwards", follows="Nightly", user="operator")
    admin.add_user("leaver", "operator", "correct horse battery")
    admin.add_job(FOLLOWER.replace("Afterwards", "Orphan"))
    admin.set_schedule("Orphan", "@daily", user="leaver")
    admin.remove_user("leaver")

    def one_of_each_kind():
        yield admin.submit_tasks("Sales", [Task("profile", [TOWNS], name="profile")])[0]
        yield admin.submit_tasks("Sales", [Task("check", [TOWNS], name="check")])[0]
        yield admin.submit_tasks("Sales", [Task("keys", [ORDERS, TOWNS], name="keys")])[0]
        yield admin.analyse_tables("files", ["orders.csv"])[0]
        yield admin.submit_tasks("Sales", [Task("rules", [ORDERS], name="rules")])[0]
        given = {"rules": "rules: [{name: few towns, row_count: {max: 1}}]"}
        yield admin.submit_tasks("Sales", [Task("rules", [TOWNS], options=given, name="given rules")])[0]
        yield admin.search_keys("files", ["towns.csv"])
        yield admin.submit_job("Nightly", {"out": "asked"})
        yield admin.run_group("sales")
        yield admin.verify_group("sales")
        yield admin.load_hub("towns", "files/towns.csv", "crm", "city")

    worker = Worker(admin.database, 1)
    worker.start()
    for run in one_of_each_kind():
        finish(run)
    finish(*admin.analyse_tables("files", ["book.json", "missing.csv"]), *admin.analyse_tables("gone", ["towns.csv"]))
    finish(*admin.list_runs(name="Afterwards"))
    worker.stop()
    admin.remove_source("gone")
    list(one_of_each_kind())  # these stay queued
    return token


def answers(admin):
    """Each call of an operation, with what it gave."""
    calls = [[name] for name in ("list_users", "list_tokens", "list_sources", "list_projects", "list_schedules")]
    calls += [["list_groups"], ["list_runs"], ["project_tables", "Sales"], ["project_definitions", "Sales"]]
    calls += [["get_job", "Afterwards"], ["group_runs", "sales"], ["list_audit", "project:Sales"]]
    for source, table in [*(("files", name) for name in FILES), ("gone", "towns.csv")]:
        calls.append(["table_history", source, table])
    for run in admin.list_runs(status="succeeded"):
        calls += [["run_log", run.id], ["run_tables", run.id]]
    return [[call, getattr(admin, call[0])(*call[1:])] for call in calls]


def rows_of(database):
    metadata = sa.MetaData()
    metadata.reflect(database.engine)
    with database.read() as connection:
        rows = {
            each.name: [row._asdict() for row in connection.execute(each.select())] for each in metadata.sorted_tables
        }
    for row in rows["run_results"]:
        row["report"] = row["report"][:100]  # the pages would be most of the file
    del rows["assay_version"]
    return rows


def main():
    os.environ["ASSAY_SECRET_KEY"] = SECRET_KEY
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        os.environ["ASSAY_HOME"] = str(root / "home")
        (root / "files").mkdir()
        for name, text in FILES.items():
            (root / "files" / name).write_text(text)
        shop = "CREATE TABLE t (id INTEGER PRIMARY KEY, v TEXT); INSERT INTO t VALUES (1, 'a'), (2, 'b')"
        sqlite3.connect(root / "shop.sqlite").executescript(shop).connection.close()
        admin = Service(open_database(), Caller("admin", "admin"))
        token = fill(admin, root)
        recorded = {"files": FILES, "shop": shop, "secret_key": SECRET_KEY, "token": token}
        recorded |= {"answers": answers(admin), "rows": rows_of(admin.database)}
    worker = recorded["rows"]["runs"][0]["worker"]  # it is named after the machine
    text = pydantic_core.to_json(recorded).decode().replace(folder, "{root}").replace(worker, "worker")
    Path(__file__).with_name("0003.json").write_text(text + "\n")


if __name__ == "__main__":
    main()
