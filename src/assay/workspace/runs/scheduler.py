"""Turns schedules that are due into runs."""

from typing import Any

import sqlalchemy as sa

from assay.errors import AssayError
from assay.workspace.model import Caller
from assay.workspace.runs import queue
from assay.workspace.runs.kinds import Repeat, request_of
from assay.workspace.runs.schedules import first_firing, stop
from assay.workspace.store.database import Database, clock
from assay.workspace.store.schema.runs import runs, schedules

_IS_SAME_WORK = (runs.c.name == schedules.c.run_name) & (runs.c.kind == schedules.c.kind)
_IS_BUSY = sa.exists().where(queue.UNENDED, _IS_SAME_WORK | (runs.c.lock == schedules.c.lock))


def fire_due(database: Database) -> int:
    """Queues a run for each schedule that is due, and returns how many it queued.

    A schedule waits while a run of the same name, or with the same lock, is queued or running. However many firings it
    has missed, it then makes one.
    """
    with database.read() as connection:
        due = schedules.select().where(schedules.c.next <= clock(connection), ~_IS_BUSY)
        if connection.execute(due.limit(1)).first() is None:
            return 0
    fired = 0
    with database.transaction(exclusive=True) as connection:
        for schedule in connection.execute(due.order_by(schedules.c.position, schedules.c.name)).all():
            # It runs as a remote caller would, and so is confined.
            repeat = Repeat(connection, database.home, Caller(schedule.user, "operator"))
            try:
                fired += _fire(schedule, repeat)
            except AssayError as error:  # as when this machine does not know the time zone
                stop(connection, "assay", str(error), name=schedule.name)
    return fired


def _fire(schedule: sa.Row[Any], repeat: Repeat) -> bool:
    connection = repeat.connection
    later = first_firing(connection, schedule.cron, schedule.timezone)
    connection.execute(schedules.update().filter_by(name=schedule.name).values(next=later))
    if schedule.after:
        firing, cause = None, f"after {schedule.after}"
    else:
        firing, cause = f"{schedule.next:%FT%R} {schedule.name}", f"for {schedule.next:%Y-%m-%d %H:%M} UTC"
        if connection.scalar(sa.select(runs.c.id).filter_by(firing=firing)):  # the clock was set back
            return False
    request = request_of(schedule).renewed(repeat)
    (run,) = queue.submit(connection, [request], repeat.caller, notify=schedule.notify, firing=firing)
    queue.log(connection, run.id, [f"Queued by its schedule, {cause}."])
    return True
