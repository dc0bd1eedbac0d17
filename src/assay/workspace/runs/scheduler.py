"""Turns schedules that are due into runs."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from assay.errors import AssayError
from assay.workspace.area import named
from assay.workspace.groups import queueing, turns
from assay.workspace.runs import queue
from assay.workspace.runs.cron import next_firing
from assay.workspace.runs.requests import job_order, run_row
from assay.workspace.store.database import Database, clock
from assay.workspace.store.schema.groups import group_schedules, groups
from assay.workspace.store.schema.runs import jobs, runs, schedules


@dataclass(frozen=True)
class _Scheduled:
    is_busy: sa.ColumnElement[bool]
    order: sa.ColumnElement[Any]
    """In which those that are due together fire."""
    enqueue: Callable[[sa.Connection, Any, str | None], sa.Row[Any]]


def _enqueue_job(connection: sa.Connection, schedule: Any, firing: str | None) -> sa.Row[Any]:
    order = job_order(named(connection, jobs, schedule.job))
    row = run_row(schedule.job, order, schedule.user, is_confined=True, notify=schedule.notify)
    return queue.enqueue(connection, [row | {"firing": firing}], is_local=False)[0]


def _enqueue_step(connection: sa.Connection, schedule: Any, firing: str | None) -> sa.Row[Any]:
    group, given = named(connection, groups, schedule.group), {"steps": queueing.steps_of(schedule.step), "tables": []}
    more = {"firing": firing, "notify": schedule.notify or None}
    return queueing.enqueue(connection, group, "run", given, schedule.user, is_local=False, **more)


TIMETABLES = {
    schedules: _Scheduled(
        sa.exists().where(runs.c.name == schedules.c.job, runs.c.kind == "job", queue.UNENDED),
        schedules.c.job,
        _enqueue_job,
    ),
    group_schedules: _Scheduled(
        group_schedules.c.group.in_(turns.BUSY),
        sa.case({step: place for place, step in enumerate(queueing.SCHEDULED)}, value=group_schedules.c.step),
        _enqueue_step,
    ),
}
"""The tables of schedules, which all have the columns of the first."""


def fire_due(database: Database) -> int:
    """Gives the number of runs queued. However many firings a schedule has missed, it makes one, once no
    run of its job or group is queued or running.
    """
    return sum(_fire_due(database, table) for table in TIMETABLES)


def _fire_due(database: Database, table: sa.Table) -> int:
    with database.read() as connection:
        due = sa.select(table).where(table.c.next <= clock(connection), ~TIMETABLES[table].is_busy)
        if connection.execute(due.limit(1)).first() is None:
            return 0
    with database.transaction(exclusive=True) as connection:
        rows = connection.execute(due.order_by(TIMETABLES[table].order)).all()
        return sum(_fire(connection, table, row) for row in rows)


def _fire(connection: sa.Connection, table: sa.Table, schedule: sa.Row[Any]) -> bool:
    update, firing = table.update().filter_by(job=schedule.job), f"{schedule.next:%FT%R} {schedule.job}"
    if schedule.after:
        connection.execute(update.values(next=None))
        run = TIMETABLES[table].enqueue(connection, schedule, None)
        queue.log(connection, run.id, [f"Queued by its schedule, after {schedule.after}."])
        return True
    try:
        connection.execute(update.values(next=next_firing(schedule.cron, schedule.timezone, clock(connection))))
    except AssayError as error:  # as when this machine does not know the time zone
        connection.execute(update.values(next=None, stopped=str(error)))
        return False
    if connection.scalar(sa.select(runs.c.id).where(runs.c.firing == firing)):  # the clock was set back
        return False
    run = TIMETABLES[table].enqueue(connection, schedule, firing)
    queue.log(connection, run.id, [f"Queued by its schedule, for {schedule.next:%Y-%m-%d %H:%M} UTC."])
    return True
