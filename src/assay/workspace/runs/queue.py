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

from assay.runs import Records
from assay.workspace.area import as_model
from assay.workspace.model import Caller
from assay.workspace.runs import followers
from assay.workspace.runs.kinds import Request, as_columns, request_class
from assay.workspace.runs.model import Run, ending
from assay.workspace.runs.orders import RunOutcome
from assay.workspace.runs.retention import clear_old_runs
from assay.workspace.store.database import Database, clock
from assay.workspace.store.schema.runs import run_logs, run_results, runs, views

LEASE_SECONDS = 15.0
RENEWALS = 5
"""How often a lease is renewed within its own length."""
CANCELLING, PUBLISHING = "cancelling", "publishing"
UNENDED = runs.c.status.in_(["queued", "running"])
SHOWN = sa.select(*(runs.c[field.name] for field in dataclasses.fields(Run)))
"""Selects what `as_run` needs, and so leaves out the request, which may be large."""
_QUEUED = runs.c.status == "queued"
_WAIT_SECONDS = 0.1
_WORKER_DIED = "Its worker died, or lost the workspace's database."
_HALF_PUBLISHED = "It ended as it published, so each output is either whole or as it was."


def as_run(row: sa.Row[Any]) -> Run:
    records = row.records and Records(**row.records)
    return dataclasses.replace(as_model(Run, row), records=records, warnings=row.warnings or [])


def submit(
    connection: sa.Connection,
    requests: Sequence[Request],
    caller: Caller,
    *,
    is_confined: bool = False,
    notify: Sequence[str] | None = None,
    firing: str | None = None,
) -> list[Run]:
    """Queues a run for each request. It is confined unless the caller is local and the request is trusted.

    Requests that have a lock need an exclusive transaction, so that their runs appear in the order of their ids.
    """
    shared = {"user": caller.name, "notify": list(notify) if notify else None, "firing": firing}
    rows = []
    for request in requests:
        is_free = caller.is_local and request.is_trusted and not is_confined
        columns = as_columns(request, is_confined=not is_free)
        rows.append({"name": request.run_name, "project": request.project, **columns, **shared})
    queued = enqueue(connection, rows, is_local=caller.is_local)
    for request, run in zip(requests, queued, strict=True):
        request.after_queued(connection, run)
    return list(map(as_run, queued))


def enqueue(connection: sa.Connection, rows: Sequence[dict[str, Any]], *, is_local: bool) -> Sequence[sa.Row[Any]]:
    """Inserts rows of `runs`. A local run is leased from the start, to the command that will carry it out."""
    now = clock(connection)
    shared = {"submitted": now, "is_local": is_local, "lease_ends": _after(now, LEASE_SECONDS) if is_local else None}
    insert = runs.insert().returning(*SHOWN.selected_columns, sort_by_parameter_order=True)
    return connection.execute(insert, [row | shared for row in rows]).all()


def claim(database: Database, worker: str, lease: float, local_run: int | None = None) -> sa.Row[Any] | None:
    """Starts the oldest run that any worker may take and whose turn it is, and returns its row.

    With `local_run`, it waits for that run's turn instead, and returns None if the run is cancelled meanwhile.
    """
    if local_run is None:
        return _claim(database, worker, lease, ~runs.c.is_local)
    this = runs.c.is_local & (runs.c.id == local_run) & _QUEUED
    awaited = None
    while not (run := _claim(database, worker, lease, this)):
        with database.read() as connection:
            if connection.scalar(sa.select(runs.c.id).where(this)) is None:
                return None
            ahead = _waiting(connection).get(local_run)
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
    oldest = sa.select(runs.c.id, runs.c.lock).where(_QUEUED, wanted).order_by(runs.c.id).limit(1)
    with database.read() as connection:  # an idle worker does not lock the database
        first = connection.execute(oldest).first()
        if first and first.lock:
            first = connection.execute(oldest.where(runs.c.id.not_in(_waiting(connection)))).first()
    if first is None:
        return None
    takes_turns = first.lock is not None
    with database.transaction(exclusive=takes_turns) as connection:  # or two could each find that it is their turn
        now = clock(connection)
        may_go = runs.c.id.not_in(_waiting(connection)) if takes_turns else runs.c.lock.is_(None)
        free = oldest.with_only_columns(runs.c.id).where(may_go).with_for_update(skip_locked=True).correlate(None)
        start = runs.update().values(status="running", stage="", worker=worker, started=now)
        start = start.values(lease_ends=_after(now, lease)).where(runs.c.id == free.scalar_subquery(), _QUEUED)
        if run := connection.execute(start.returning(runs)).first():
            log(connection, run.id, [f"Started by the worker {worker}."])
        return run


def _waiting(connection: sa.Connection) -> dict[int, int]:
    """Maps each queued run whose turn it is not to a run with the same lock that is ahead of it.

    A local run passes those that wait for a worker, since there may be no worker.
    """
    query = sa.select(*runs.c["id", "status", "is_local", "lock"]).where(UNENDED, runs.c.lock.is_not(None))
    ahead_of_all: dict[str, int] = {}
    ahead_of_local: dict[str, int] = {}
    found = {}
    for run in sorted(connection.execute(query), key=lambda run: (run.status != "running", run.id)):
        if ahead := (ahead_of_local if run.is_local else ahead_of_all).get(run.lock):
            found[run.id] = ahead
        ahead_of_all.setdefault(run.lock, run.id)
        if run.is_local or run.status == "running":
            ahead_of_local.setdefault(run.lock, run.id)
    return found


def held(run: int, worker: str) -> sa.ColumnElement[bool]:
    """The guard for a worker's changes to a run: it fails once the run has been ended by anyone else."""
    return (runs.c.id == run) & (runs.c.status == "running") & (runs.c.worker == worker)


def renew(connection: sa.Connection, guard: sa.ColumnElement[bool], lease: float, **values: Any) -> bool:
    """Extends the lease of the runs that pass the guard, sets their `values`, and says whether there were any."""
    update = runs.update().where(guard).values(lease_ends=_after(clock(connection), lease), **values)
    return bool(connection.execute(update).rowcount)


def end(connection: sa.Connection, guard: sa.ColumnElement[bool], outcome: RunOutcome) -> list[int]:
    """Ends the runs that pass the guard, and returns their ids. Their email is due from then on.

    A run that was told to cancel has written nothing, whatever else befell it. One that was allowed to publish may have
    written, so it is never `cancelled`, and its error says so.
    """
    published = outcome
    if not outcome.result:
        error = f"{_HALF_PUBLISHED} {(outcome.error or '').strip()}".strip()
        published = dataclasses.replace(outcome, status="failed", error=error)
    # None comes first, since a run may start closing between these statements.
    outcomes = {None: outcome, PUBLISHING: published, CANCELLING: RunOutcome("cancelled")}
    return [run for state, own in outcomes.items() for run in _end(connection, guard & (runs.c.closing == state), own)]


def _end(connection: sa.Connection, guard: sa.ColumnElement[bool], outcome: RunOutcome) -> list[int]:
    now = clock(connection)
    update = runs.update().values(
        status=outcome.status,
        passed=outcome.passed,
        warnings=outcome.warnings or None,
        error=outcome.error,
        records=outcome.records and dataclasses.asdict(outcome.records),
        progress=100 if outcome.result else runs.c.progress,
        stage="",
        ended=now,
        lease_ends=None,
        is_mail_due=runs.c.notify.is_not(None),
    )
    facts = runs.c["id", "name", "kind", "action", "user", "project", "closing", "is_mail_due", "ended"]
    ended = connection.execute(update.where(UNENDED, guard).returning(*facts)).all()
    words = ending(outcome.status, outcome.passed, outcome.warnings).capitalize()
    lines = [f"Warning: {each}" for each in outcome.warnings]
    lines.append(f"{words}: {outcome.error}" if outcome.error else f"{words}.")
    for run in ended:
        kind = request_class(run.kind, run.action)
        log(connection, run.id, lines)
        if outcome.result and kind.shares_result:
            connection.execute(run_results.insert().values(run=run.id, result=outcome.result))
        kind.after_end(connection, run, outcome)
        if outcome.is_good and (name := kind.followed_as(run, outcome)):
            followers.make_due(connection, name, now)
    for name in {run.name for run in ended if run.project is None or run.action}:
        clear_old_runs(connection, name, now)
    return [run.id for run in ended]


def reap(database: Database, lease: float = LEASE_SECONDS, own: Collection[int] = ()) -> None:
    """Fails the runs whose lease has run out, unless it is renewed in a moment. The caller itself attends to `own`."""
    with database.read() as connection:
        now = clock(connection)
        # If it were asked for any lease that has run out, PostgreSQL would scan the table in the hope of an early hit.
        if (connection.scalar(sa.select(sa.func.min(runs.c.lease_ends))) or now) >= now:
            return
    expired = (runs.c.lease_ends < now) & runs.c.id.not_in(own)
    with database.transaction() as connection:  # waits for any lock that has kept their workers out
        if not connection.execute(runs.update().where(expired).values(lease_ends=runs.c.lease_ends)).rowcount:
            return
    time.sleep(lease / RENEWALS)
    with database.transaction(exclusive=True) as connection:
        end(connection, expired, RunOutcome("failed", _WORKER_DIED))


def log(connection: sa.Connection, run: int, lines: Iterable[str]) -> None:
    if texts := list(lines):
        now = clock(connection)
        connection.execute(run_logs.insert(), [{"run": run, "time": now, "text": text} for text in texts])


def _after(moment: datetime, seconds: float) -> datetime:
    return moment + timedelta(seconds=seconds)
