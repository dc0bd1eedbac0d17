from datetime import timedelta

import pytest
import sqlalchemy as sa

from assay.workspace.runs import queue, retention
from assay.workspace.runs.orders import RunOutcome
from assay.workspace.store.schema.runs import run_logs, run_results, runs
from assay.workspace.tables.entries import HistoryEntry
from assay.workspace.tables.model import TablePart

CHECK = HistoryEntry(TablePart("files", "a.csv", None), "check", 3, False, {}, {("", "rows"): 3}, score=90)


@pytest.fixture
def ran(database, monkeypatch):
    monkeypatch.setattr(retention, "KEPT_RUNS", 2)

    def run(days_ago, name="often", *, checks=False, id=None, **more):
        snapshots = [CHECK] if checks else []
        row = {"name": name, "kind": "job", "user": "ada", "request": {}, **more}
        with database.transaction() as connection:
            id = id or queue.enqueue(connection, [row], is_local=False)[0].id
            queue.end(connection, runs.c.id == id, RunOutcome("succeeded", result={"a": 1}, snapshots=snapshots))
            ended = connection.scalar(sa.select(runs.c.ended).filter_by(id=id))
            connection.execute(runs.update().filter_by(id=id).values(ended=ended - timedelta(days=days_ago)))
        return id

    return run


def stored(database, column):
    with database.read() as connection:
        return sorted(connection.scalars(sa.select(column).distinct()))


def test_old_runs_go_and_the_history_stays(ran, service, database, files):
    rare, audited = [ran(400, "rare"), ran(300, "rare")], service.list_audit()
    ran(50)
    checking = ran(40, checks=True)
    ran(31)
    recent = [ran(29), ran(28), ran(1), ran(0)]
    assert stored(database, runs.c.id) == [*rare, checking, *recent]
    assert stored(database, run_logs.c.run) == stored(database, run_results.c.run) == [*rare, *recent]
    assert [(each.run, each.score) for each in service.table_history("files", "a.csv")] == [(checking, 90)]
    assert service.list_audit() == audited


def test_what_is_waiting_shown_or_a_projects_stays(ran, service, database, files):
    keys = service.search_keys("files", ["a.csv"])
    with database.transaction() as connection:
        row = {"name": keys.name, "kind": "job", "user": "ada", "request": {}}
        (waiting,) = queue.enqueue(connection, [row], is_local=False)
    kept = [ran(90, id=keys.id), waiting.id, *(ran(90, keys.name, project="P") for _ in range(4))]
    later = [ran(60, keys.name) for _ in range(4)]
    assert stored(database, runs.c.id) == [*kept, *later[-2:]]
