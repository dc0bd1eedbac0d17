"""Schedules that follow a job or a table group. A good run of the leader makes them due, and `scheduler` fires them."""

from datetime import datetime

import sqlalchemy as sa

from assay.errors import AssayError, unknown_name
from assay.workspace.model import NotFoundError
from assay.workspace.store.schema.groups import groups
from assay.workspace.store.schema.runs import jobs, schedules

SWITCH = "/switch"
"""Follows a group's name, to tell the group from a job. No job has a slash in its name."""


def leader(connection: sa.Connection, follower: str, name: str) -> str:
    """Returns the job, or the group as GROUP/switch, that `name` stands for. It refuses a circle of followers."""
    job_names = connection.scalars(sa.select(jobs.c.name)).all()
    group_names = connection.scalars(sa.select(groups.c.name)).all()
    group = name.removesuffix(SWITCH)
    if group in group_names and (name == follower or name not in job_names):
        leading = group + SWITCH
    elif name in job_names:
        leading = name
    else:
        raise NotFoundError(str(unknown_name("job or table group", name, sorted({*job_names, *group_names}))))
    _refuse_circle(connection, [follower, leading])
    return leading


def _refuse_circle(connection: sa.Connection, chain: list[str]) -> None:
    leaders = dict(connection.execute(sa.select(schedules.c.name, schedules.c.after).filter_by(stopped=None)).all())
    while chain[-1] != chain[0]:
        if not (earlier := leaders.get(chain[-1])):
            return
        chain.append(earlier)
    raise AssayError(f"That would make a circle: {' after '.join(chain)}. Give one of them a cron line instead.")


def make_due(connection: sa.Connection, name: str, now: datetime) -> None:
    """Makes the followers of this leader due. One that is due already stays so, and will see both runs' outputs."""
    following = schedules.update().filter_by(after=name, next=None, stopped=None, paused=False)
    connection.execute(following.values(next=now))
