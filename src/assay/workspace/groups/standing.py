"""What the workspace keeps of a group between its runs, and when that calls for an email."""

from datetime import datetime, timedelta
from typing import Any

import sqlalchemy as sa

from assay.workspace import audit
from assay.workspace.runs.orders import Outcome
from assay.workspace.store.database import Database, clock
from assay.workspace.store.schema.groups import group_runs, groups
from assay.workspace.store.schema.runs import runs

_WATCHED = ("name", "notify", "as_of", "created", "overdue_seconds", "is_overdue_told")


def is_overdue(group: Any, now: datetime) -> bool:
    """A group that has never published is as old as it has been stored."""
    limit = group.overdue_seconds
    return limit is not None and now - (group.as_of or group.created) > timedelta(seconds=limit)


def note_end(connection: sa.Connection, run: Any, outcome: Outcome, *, was_publishing: bool) -> None:
    """In the transaction that ends a run of this area."""
    if (name := connection.scalar(sa.select(group_runs.c.group).filter_by(run=run.id))) is None:
        return
    result = outcome.result or {}
    if standing := result.get("standing"):
        as_of = standing["as_of"] and datetime.fromisoformat(standing["as_of"])
        figures = {"as_of": as_of, "rows": standing["rows"], "waiting_rows": standing["waiting_rows"]}
        connection.execute(groups.update().filter_by(name=name).values(figures))
    if run.name == f"{name}/rollback" and (was_publishing or result):
        change = result.get("rollback", {"old": {}, "new": {}})
        audit.record(connection, run.user, "rollback", f"group:{name}", change["old"], change["new"] | {"run": run.id})
    if run.is_mail_due and not (outcome.status == "failed" and _went_well_before(connection, run)):
        connection.execute(runs.update().filter_by(id=run.id).values(is_mail_due=False))


def _went_well_before(connection: sa.Connection, run: Any) -> bool:
    """A step that fails every minute is told of once."""
    told = runs.c.notify.is_not(None) & (runs.c.status == "failed")
    earlier = sa.select(runs.c.status).filter_by(name=run.name, kind=run.kind).where(runs.c.id < run.id)
    latest = earlier.where(told | (runs.c.status == "succeeded")).order_by(runs.c.id.desc()).limit(1)
    return bool(connection.scalar(latest) != "failed")


def take_overdue(database: Database) -> sa.Row[Any] | None:
    """A group with addresses that has become overdue. One caller gets it, and none again until it was fresh."""
    watched = sa.select(*(groups.c[name] for name in _WATCHED))
    with database.read() as connection:
        found = connection.execute(watched.where(groups.c.overdue_seconds.is_not(None) | groups.c.is_overdue_told))
        rows, now = found.all(), clock(connection)
    for group in rows:
        if (is_due := bool(group.notify) and is_overdue(group, now)) != group.is_overdue_told:
            flip = groups.update().filter_by(name=group.name, is_overdue_told=not is_due, as_of=group.as_of)
            with database.transaction() as connection:
                if connection.execute(flip.values(is_overdue_told=is_due)).rowcount and is_due:
                    return group
    return None
