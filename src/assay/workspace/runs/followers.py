"""Schedules that follow a job or a table group. A good run of the leader makes them due, and `scheduler` fires them."""

from datetime import datetime

import sqlalchemy as sa

from assay.errors import AssayError, unknown_name
from assay.workspace.model import NotFoundError
from assay.workspace.runs.kinds import request_of
from assay.workspace.store.schema.groups import groups
from assay.workspace.store.schema.runs import jobs, schedules

SWITCH = "/switch"
"""Follows a group's name, to tell the group from a job. No job has a slash in its name."""


def leader(connection: sa.Connection, follower: str, leads_as: str | None, name: str) -> str:
    """Returns the job, or the group as GROUP/switch, that the schedule `follower` means by `name`.

    `leads_as` is the name under which that schedule's own runs can be followed, so that a circle is refused.
    """
    job_names = connection.scalars(sa.select(jobs.c.name)).all()
    group_names = connection.scalars(sa.select(groups.c.name)).all()
    group = name.removesuffix(SWITCH)
    if group in group_names and (name == follower or name not in job_names):
        leading = group + SWITCH
    elif name in job_names:
        leading = name
    else:
        raise NotFoundError(str(unknown_name("job or table group", name, sorted({*job_names, *group_names}))))
    others = schedules.select().where(schedules.c.name != follower, schedules.c.after.is_not(None))
    links = [(request_of(row).leads_as, row.after) for row in connection.execute(others.filter_by(stopped=None))]
    if leads_as:
        _refuse_circle(links, [leads_as, leading])
    return leading


def _refuse_circle(links: list[tuple[str | None, str]], chain: list[str]) -> None:
    """Each link is a follower and its leader. They hold no circle yet, so the search ends."""
    if chain[-1] == chain[0]:
        raise AssayError(f"That would make a circle: {' after '.join(chain)}. Give one of them a cron line instead.")
    for follower, earlier in links:
        if follower == chain[-1]:
            _refuse_circle(links, [*chain, earlier])


def make_due(connection: sa.Connection, name: str, now: datetime) -> None:
    """Makes the followers of this leader due. One that is due already stays so, and will see both runs' outputs."""
    following = schedules.update().filter_by(after=name, next=None, stopped=None, paused=False)
    connection.execute(following.values(next=now))
