"""A workspace that release 0.1.0 stored opens whole, on both databases. `releases/record.py` recorded it."""

import contextlib
import json
from datetime import UTC, datetime
from pathlib import Path

import pydantic_core
import pytest
import sqlalchemy as sa
from running import database_file, ended, working

from assay.workspace.access.authentication import authenticate_token
from assay.workspace.migrations import migrate
from assay.workspace.model import Caller
from assay.workspace.service import Service
from assay.workspace.store import schema
from assay.workspace.store.database import connect_database
from assay.workspace.upgrades import open_database

RECORDING = Path(__file__).with_name("releases") / "0003.json"


@pytest.fixture
def recorded(home, tmp_path, monkeypatch):
    """Puts the recorded rows into the schema of that release, and its files beside them."""
    recorded = json.loads(RECORDING.read_text(encoding="utf-8").replace("{root}", str(tmp_path)))
    monkeypatch.setenv("ASSAY_SECRET_KEY", recorded["secret_key"])
    (tmp_path / "files").mkdir()
    for name, text in recorded["files"].items():
        (tmp_path / "files" / name).write_text(text)
    database_file(tmp_path / "shop.sqlite", *recorded["shop"].split(";"))
    with contextlib.closing(connect_database()) as database, database.transaction() as connection:
        migrate(connection, "0003")
        for name, rows in recorded["rows"].items():
            insert(connection, sa.Table(name, sa.MetaData(), autoload_with=connection), rows)
    return recorded


def insert(connection, table, rows):
    def stored(column, value):
        if value is None:
            return sa.null()
        return datetime.fromisoformat(value).replace(tzinfo=UTC) if isinstance(column.type, sa.DateTime) else value

    for row in rows:
        connection.execute(table.insert().values({name: stored(table.c[name], value) for name, value in row.items()}))
    if "id" in table.c and connection.dialect.name == "postgresql":
        sequence = sa.func.pg_get_serial_sequence(table.name, "id")
        connection.execute(sa.select(sa.func.setval(sequence, sa.func.max(table.c.id))))


@pytest.fixture
def admin(recorded):
    with contextlib.closing(open_database()) as database:
        yield Service(database, Caller("admin", "admin"))


def with_keys_of(old, new):
    """`new` without the keys that have been added since `old`."""
    if isinstance(old, dict) and isinstance(new, dict):
        return {key: with_keys_of(old[key], new[key]) for key in old if key in new}
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return list(map(with_keys_of, old, new))
    return new


def test_every_answer_is_as_it_was(recorded, admin):
    rows = recorded["rows"]
    calls = [
        *recorded["answers"],
        *((["run_result", row["run"]], row["result"]) for row in rows["run_results"]),
        *((["snapshot_result", row["id"]], row["result"]) for row in rows["history"]),
    ]
    for (operation, *arguments), old in calls:
        new = pydantic_core.to_jsonable_python(getattr(admin, operation)(*arguments))
        assert with_keys_of(old, new) == old, (operation, arguments)
    for row in rows["run_results"]:
        assert admin.run_report(row["run"]).lower().startswith("<!doctype html>")
    assert authenticate_token(admin.database, recorded["token"]).name == "operator"
    with admin.database.read() as connection:
        assert "Zq9" not in repr([connection.execute(each.select()).all() for each in schema.metadata.sorted_tables])


def test_old_runs_have_verdicts_and_tables_keep_the_rules_of_every_home(admin):
    verdicts = {run.name: run.passed for run in admin.list_runs(status="succeeded")}
    failed = ["Analyse files.book.json", "Analyse files.orders.csv", "given rules", "rules"]
    assert sorted(name for name in verdicts if verdicts[name] is False) == failed
    assert [verdicts[name] for name in ("check", "Nightly", "sales/verify")] == [True] * 3
    assert [verdicts[name] for name in ("profile", "keys", "sales/ingest", "towns/load")] == [None] * 4

    def failures(table, part=None):
        results = admin.get_table("files", table, part).results
        return {(each.name, each.project): each.failed for each in results if each.status == "failed"}

    assert failures("orders.csv") == {("small orders", None): 2, ("one id", "Sales"): 2}
    assert failures("book.json", "book.south") == {("one id", None): 2}
    assert failures("towns.csv") == {("few towns", "Sales"): None}
    assert admin.table_standings().failing_rules == 4
    assert "small orders" in admin.get_table("files", "orders.csv").rules
    assert {("rows", 4), ("metric:sold", 11)} <= {
        (each.name, each.value) for each in admin.table_metrics("files", "orders.csv")
    }


def test_cleared_results_odd_values_and_changed_jobs_are_upgraded(recorded):
    with contextlib.closing(connect_database()) as database, database.transaction() as connection:
        history = sa.Table("history", sa.MetaData(), autoload_with=connection)
        connection.exec_driver_sql("DELETE FROM run_results")
        for entry in connection.execute(history.select().filter_by(kind="check", table="towns.csv")).all():
            entry.result["malformed"]["count"] = 3
            for each in entry.result["rules"] + entry.result["metrics"]:
                each["name"] += "\0\ud800"
            connection.execute(history.update().filter_by(id=entry.id).values(result=entry.result))
    with contextlib.closing(open_database()) as database:
        admin = Service(database, Caller("admin", "admin"))
        verdicts = {run.name: run.passed for run in admin.list_runs(status="succeeded")}
        assert [verdicts[name] for name in ("given rules", "check", "profile")] == [False, True, None]
        results = {each.name: each.failed for each in admin.get_table("files", "towns.csv").results}
    assert (results["Malformed rows"], results["few towns\ufffd\\ud800"]) == (3, None)


def test_the_queued_runs_are_carried_out(admin, tmp_path):
    for schedule in admin.list_schedules():  # their next firings are long past
        admin.pause_schedule(schedule.job)
    queued = admin.list_runs(status="queued")
    with working(admin.database, slots=1):
        assert [ended(admin, run).error for run in queued] == [None] * 11
    assert len((tmp_path / "files" / "asked.csv").read_text().splitlines()) == 3
