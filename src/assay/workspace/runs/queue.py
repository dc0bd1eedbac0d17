"""The states of a run. Each change is one UPDATE, guarded by the states that it may come from.

queued -> running -> succeeded, failed or cancelled. No run goes back, so none runs twice. A running run may be
`closing`: its worker has been told to cancel it, or it has been allowed to publish. Whichever comes first excludes the
other.
"""

import dataclasses
import time
from collections.abc import Collection, Iterable, Sequence
from datetime import datetime, timedelta
from typing import Any

import sqlalchemy as sa

from assay.workspace.groups import standing, turns
from assay.workspace.runs import following
from assay.workspace.runs.orders import Outcome
from assay.workspace.runs.retention import clear_old_runs
from assay.workspace.store.database import Database, clock
from assay.workspace.store.schema.runs import run_logs, run_results, runs, views
from assay.workspace.tables.history import add_history

LEASE_SECONDS = 15.0
RENEWALS = 5
"""How often a lease is renewed in its own length."""
CANCELLING, PUBLISHING = "cancelling", "publishing"
UNENDED = runs.c.status.in_(["queued", "running"])
_QUEUED = runs.c.status == "queued"
_WAIT_SECONDS = 0.1
_WORKER_DIED = "Its worker died, or lost the workspace's database."
_HALF_PUBLISHED = "It ended as it published, so each output is either whole or as it was."


def enqueue(connection: sa.Connection, rows: Sequence[dict[str, Any]], *, is_local: bool) -> Sequence[sa.Row[Any]]:
    """A local run is leased from the start, to the command that will carry it out."""
    now = clock(connection)
    shared = {"submitted": now, "is_local": is_local, "lease_ends": _after(now, LEASE_SECONDS) if is_local else None}
    insert = runs.insert().returning(runs, sort_by_parameter_order=True)
    return connection.execute(insert, [row | shared for row in rows]).all()


def claim(database: Database, worker: str, lease: float, local_run: int | None = None) -> sa.Row[Any] | None:
    """The oldest run whose turn it is that any worker may take; or else just that local one, once it is its turn."""
    if local_run is None:
        return _claim(database, worker, lease, ~runs.c.is_local)
    this, awaited = runs.c.is_local & (runs.c.id == local_run) & _QUEUED, None
    while not (run := _claim(database, worker, lease, this)):
        with database.read() as connection:
            if connection.scalar(sa.select(runs.c.id).where(this)) is None:
                return None
            ahead = turns.waiting(connection).get(local_run)
        if ahead not in (None, awaited):
            awaited = ahead
            with database.transaction() as connection:
                connection.execute(runs.update().where(this).values(stage=f"Waiting for run {ahead}"))
                log(connection, local_run, [f"Waiting for run {ahead}, which writes the same tables."])
        reap(database, lease, [local_run])  # there may be no worker to do it
        time.sleep(_WAIT_SECONDS)
    return run


def claim_view(database: Database, worker: str, lease: float) -> sa.Row[Any] | None:
    return _claim(database, worker, lease, runs.c.id.in_(sa.select(views.c.run)))


def _claim(database: Database, worker: str, lease: float, wanted: sa.ColumnElement[bool]) -> sa.Row[Any] | None:
    oldest = sa.select(runs.c.id, runs.c.kind).where(_QUEUED, wanted).order_by(runs.c.id).limit(1)
    with database.read() as connection:  # an idle worker takes no lock
        if (first := connection.execute(oldest).first()) and first.kind == turns.KIND:
            first = connection.execute(oldest.where(runs.c.id.not_in(turns.waiting(connection)))).first()
    if first is None:
        return None
    takes_turns = first.kind == turns.KIND
    with database.transaction(exclusive=takes_turns) as connection:  # or two could each find that it is their turn
        now = clock(connection)
        may_go = runs.c.id.not_in(turns.waiting(connection)) if takes_turns else runs.c.kind != turns.KIND
        free = oldest.with_only_columns(runs.c.id).where(may_go).with_for_update(skip_locked=True).correlate(None)
        start = runs.update().values(status="running", stage="", worker=worker, started=now)
        start = start.values(lease_ends=_after(now, lease)).where(runs.c.id == free.scalar_subquery(), _QUEUED)
        if run := connection.execute(start.returning(runs)).first():
            log(connection, run.id, [f"Started by the worker {worker}."])
        return run


def held(run: int, worker: str) -> sa.ColumnElement[bool]:
    return (runs.c.id == run) & (runs.c.status == "running") & (runs.c.worker == worker)


def renew(connection: sa.Connection, guard: sa.ColumnElement[bool], lease: float, **values: Any) -> bool:
    update = runs.update().where(guard).values(lease_ends=_after(clock(connection), lease), **values)
    return bool(connection.execute(update).rowcount)


def end(connection: sa.Connection, guard: sa.ColumnElement[bool], outcome: Outcome) -> list[int]:
    """Gives the runs that it ended. Their email is due from then on.

    One that was told to cancel has written nothing, whatever else befell it. One that was allowed to publish may have,
    so it is never `cancelled`, and its error says so.
    """
    published = outcome
    if not outcome.result:
        error = f"{_HALF_PUBLISHED} {(outcome.error or '').strip()}".strip()
        published = dataclasses.replace(outcome, status="failed", error=error)
    # None comes first, since a run may start closing between these statements.
    outcomes = {None: outcome, PUBLISHING: published, CANCELLING: Outcome("cancelled")}
    return [run for state, own in outcomes.items() for run in _end(connection, guard & (runs.c.closing == state), own)]


def _end(connection: sa.Connection, guard: sa.ColumnElement[bool], outcome: Outcome) -> list[int]:
    now = clock(connection)
    values = {"status": outcome.status, "error": outcome.error, "records": outcome.records, "ended": now, "stage": ""}
    progress = 100 if outcome.result else runs.c.progress
    update = runs.update().where(UNENDED, guard).values(**values, is_mail_due=runs.c.notify.is_not(None))
    facts = (runs.c[name] for name in ("id", "name", "kind", "user", "project", "closing", "is_mail_due"))
    ended = connection.execute(update.values(progress=progress, lease_ends=None).returning(*facts)).all()
    for run in ended:
        if run.kind == turns.KIND:
            standing.note_end(connection, run, outcome, was_publishing=run.closing == PUBLISHING)
        if outcome.status == "succeeded":
            following.note_success(connection, run, outcome.result or {}, now)
        log(connection, run.id, [outcome.status.capitalize() + (f": {outcome.error}" if outcome.error else ".")])
        if run.kind == "view":  # it holds rows of users' data, and every user may read a run's result
            connection.execute(views.update().filter_by(run=run.id).values(result=outcome.result))
        elif outcome.result:
            connection.execute(run_results.insert().values(run=run.id, result=outcome.result, report=outcome.report))
        if outcome.snapshots:
            add_history(connection, [row | {"run": run.id, "time": now} for row in outcome.snapshots])
    for name in {run.name for run in ended if run.project is None}:
        clear_old_runs(connection, name, now)
    return [run.id for run in ended]


def reap(database: Database, lease: float = LEASE_SECONDS, own: Collection[int] = ()) -> None:
    """Ends the runs whose lease has run out, and is not renewed once it can be. The caller still attends to `own`."""
    with database.read() as connection:
        now = clock(connection)
        # Asked for any one that has run out, PostgreSQL would scan the table in the hope of an early hit.
        if (connection.scalar(sa.select(sa.func.min(runs.c.lease_ends))) or now) >= now:
            return
    expired = (runs.c.lease_ends < now) & runs.c.id.not_in(own)
    with database.transaction() as connection:  # waits for any lock that has kept their workers out
        if not connection.execute(runs.update().where(expired).values(lease_ends=runs.c.lease_ends)).rowcount:
            return
    time.sleep(lease / RENEWALS)
    with database.transaction(exclusive=True) as connection:
        end(connection, expired, Outcome("failed", _WORKER_DIED))


def log(connection: sa.Connection, run: int, lines: Iterable[str]) -> None:
    if texts := list(lines):
        now = clock(connection)
        connection.execute(run_logs.insert(), [{"run": run, "time": now, "text": text} for text in texts])


def _after(moment: datetime, seconds: float) -> datetime:
    return moment + timedelta(seconds=seconds)
