"""Turns schedules that are due into runs."""

from typing import Any

import sqlalchemy as sa

from assay.errors import AssayError
from assay.workspace import run_queue
from assay.workspace.area import named
from assay.workspace.cron import next_firing
from assay.workspace.database import Database, clock
from assay.workspace.run_requests import job_order, run_row
from assay.workspace.schema import jobs, runs, schedules

_IS_BUSY = sa.exists().where(runs.c.name == schedules.c.job, runs.c.kind == "job", run_queue.UNENDED)


def fire_due(database: Database) -> int:
    """Gives the number of runs queued. However many firings a schedule has missed, it makes one, once no
    run of its job is queued or running.
    """
    with database.read() as connection:
        due = sa.select(schedules).where(schedules.c.next <= clock(connection), ~_IS_BUSY)
        if connection.execute(due.limit(1)).first() is None:
            return 0
    with database.transaction(exclusive=True) as connection:
        return sum(_fire(connection, row) for row in connection.execute(due).all())


def _fire(connection: sa.Connection, schedule: sa.Row[Any]) -> bool:
    update, firing = schedules.update().where(schedules.c.job == schedule.job), f"{schedule.next:%FT%R} {schedule.job}"
    try:
        connection.execute(update.values(next=next_firing(schedule.cron, schedule.timezone, clock(connection))))
    except AssayError as error:  # as when this machine does not know the time zone
        connection.execute(update.values(next=None, stopped=str(error)))
        return False
    if connection.scalar(sa.select(runs.c.id).where(runs.c.firing == firing)):  # the clock was set back
        return False
    order = job_order(named(connection, jobs, schedule.job))
    row = run_row(schedule.job, order, schedule.user, is_confined=True, notify=schedule.notify)
    (run,) = run_queue.enqueue(connection, [row | {"firing": firing}], is_local=False)
    run_queue.log(connection, run.id, [f"Queued by its schedule, for {schedule.next:%Y-%m-%d %H:%M} UTC."])
    return True
