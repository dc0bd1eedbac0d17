"""Of a group's runs that write, one goes at a time."""

import sqlalchemy as sa

from assay.workspace.store.schema.groups import group_runs
from assay.workspace.store.schema.runs import runs

KIND = "ingest"
"""Of this area's runs."""
# Looked up from the run, so that no query walks a group's whole past.
_GROUP = sa.select(group_runs.c.group).where(group_runs.c.run == runs.c.id, group_runs.c.writes).scalar_subquery()
_UNENDED = runs.c.status.in_(["queued", "running"]) & (runs.c.kind == KIND)
BUSY = sa.select(_GROUP).select_from(runs).where(_UNENDED, _GROUP.is_not(None))
"""The groups that have such a run queued or running."""


def unended_of(group: str) -> sa.Select[int]:
    return sa.select(runs.c.id).where(_UNENDED, _GROUP.in_([group]))


def waiting(connection: sa.Connection) -> dict[int, int]:
    """Each queued run whose turn it is not, with one that is ahead of it.

    A local run passes those that wait for a worker, since there may be none.
    """
    query = sa.select(runs.c.id, runs.c.status, runs.c.is_local, _GROUP.label("group")).where(_UNENDED)
    ahead_of_all: dict[str, int] = {}
    ahead_of_local: dict[str, int] = {}
    found = {}
    for run in sorted(connection.execute(query), key=lambda run: (run.status != "running", run.id)):
        if run.group is None:
            continue
        if ahead := (ahead_of_local if run.is_local else ahead_of_all).get(run.group):
            found[run.id] = ahead
        ahead_of_all.setdefault(run.group, run.id)
        if run.is_local or run.status == "running":
            ahead_of_local.setdefault(run.group, run.id)
    return found
