"""Turns schedules that are due into runs."""

import logging
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from assay.errors import AssayError
from assay.workspace.model import Caller
from assay.workspace.runs import queue
from assay.workspace.runs.kinds import Repeat, request_of
from assay.workspace.runs.schedules import first_firing, record_failure
from assay.workspace.store.database import Database, clock
from assay.workspace.store.schema.runs import runs, schedules

_RETRY = timedelta(hours=1)
"""How long a schedule waits if its next firing cannot be worked out, as when this machine lacks its time zone."""

_log = logging.getLogger(__name__)
_IS_SAME_WORK = (runs.c.name == schedules.c.run_name) & (runs.c.kind == schedules.c.kind)
_IS_BUSY = sa.exists().where(queue.UNENDED, _IS_SAME_WORK | (runs.c.lock == schedules.c.lock))


def fire_due(database: Database) -> int:
    """Queues a run for each schedule that is due, and returns how many it queued.

    A schedule waits while a run of the same name, or with the same lock, is queued or running. However many firings it
    has missed, it then makes one. A firing that cannot be queued becomes a failed run, and the schedule goes on.
    """
    with database.read() as connection:
        due = schedules.select().where(schedules.c.next <= clock(connection), ~_IS_BUSY)
        if connection.execute(due.limit(1)).first() is None:
            return 0
    with database.transaction(exclusive=True) as connection:
        rows = connection.execute(due.order_by(schedules.c.position, schedules.c.name)).all()
        return sum(_fire(connection, database.home, schedule) for schedule in rows)


def _fire(connection: sa.Connection, home: Path, schedule: sa.Row[Any]) -> bool:
    later: datetime | None = clock(connection) + _RETRY
    is_queued = False
    try:
        later = first_firing(connection, schedule.cron, schedule.timezone)
        with connection.begin_nested():
            is_queued = _queue_run(connection, home, schedule)
    except AssayError as error:
        record_failure(connection, schedule, f"Its schedule could not queue it, and will try again. {error}")
    except Exception as error:  # One schedule's fault must not hold up the others.
        _log.exception("The schedule %r could not fire.", schedule.name)
        fault = f"Assay met a fault of its own ({type(error).__name__}). See the worker's log."
        record_failure(connection, schedule, fault)
    connection.execute(schedules.update().filter_by(name=schedule.name).values(next=later))
    return is_queued


def _queue_run(connection: sa.Connection, home: Path, schedule: sa.Row[Any]) -> bool:
    firing = None
    cause = f"after {schedule.after}"
    if not schedule.after:
        firing = f"{schedule.next:%FT%R} {schedule.name}"
        cause = f"for {schedule.next:%Y-%m-%d %H:%M} UTC"
        if connection.scalar(sa.select(runs.c.id).filter_by(firing=firing)):  # The clock was set back.
            return False
    caller = Caller(schedule.user, "operator")  # It is not local, so the run is confined.
    request = request_of(schedule).renewed(Repeat(connection, home, caller))
    (run,) = queue.submit(connection, [request], caller, notify=schedule.notify, firing=firing)
    queue.log(connection, run.id, [f"Queued by its schedule, {cause}."])
    return True
