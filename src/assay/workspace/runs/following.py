"""Schedules that follow a job or a table group. Its success makes them due, and `scheduler` fires them as any other."""

from datetime import datetime
from typing import Any

import sqlalchemy as sa

from assay.errors import AssayError, unknown_name
from assay.workspace import audit
from assay.workspace.groups import turns
from assay.workspace.model import NotFoundError
from assay.workspace.store.schema.groups import groups
from assay.workspace.store.schema.runs import jobs, schedules

SWITCH = "/switch"
"""After a group's name, it tells the group from a job: no job has a slash in its name."""
_GOING = schedules.c.stopped.is_(None)


def leader(connection: sa.Connection, job: str, name: str) -> str:
    """What `job` is to follow, as its schedule keeps it."""
    job_names, group_names = (connection.scalars(sa.select(table.c.name)).all() for table in (jobs, groups))
    if (group := name.removesuffix(SWITCH)) in group_names and (name == job or name not in job_names):
        return group + SWITCH
    if name not in job_names:
        raise NotFoundError(str(unknown_name("job or table group", name, sorted({*job_names, *group_names}))))
    leaders = {row.job: row.after for row in connection.execute(schedules.select().where(_GOING))}
    chain = [job, name]
    while chain[-1] != job:
        if not (earlier := leaders.get(chain[-1])):
            return name
        chain.append(earlier)
    raise AssayError(f"That would make a circle: {' after '.join(chain)}. Give one of them a cron line instead.")


def note_success(connection: sa.Connection, run: Any, result: dict[str, Any], now: datetime) -> None:
    """In the transaction that ends the run. A schedule that is due already will see this run's outputs too."""
    has_switched = run.kind == turns.KIND and result.get("switch")
    if has_switched or run.kind == "job":
        name = run.name.partition("/")[0] + SWITCH if has_switched else run.name
        connection.execute(schedules.update().filter_by(after=name, next=None).where(_GOING).values(next=now))


def stop_followers(connection: sa.Connection, user: str, name: str) -> None:
    """Now, since a newcomer may take the name."""
    reason = f"{name.removesuffix(SWITCH)}, which it followed, was removed."
    stop = schedules.update().filter_by(after=name).where(_GOING).values(stopped=reason, next=None)
    for job in connection.scalars(stop.returning(schedules.c.job)).all():
        audit.record(connection, user, "stop", f"schedule:{job}", {}, {"stopped": reason})
