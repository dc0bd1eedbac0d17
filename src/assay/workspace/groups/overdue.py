"""When a table group is overdue: its oldest published table is older than its file allows."""

import shlex
from datetime import datetime, timedelta
from typing import Any

import sqlalchemy as sa

from assay.workspace import audit
from assay.workspace.runs import mail
from assay.workspace.store.database import Database, clock
from assay.workspace.store.schema.groups import groups


def is_overdue(group: Any, now: datetime) -> bool:
    """A group that has never published counts its age from when it was stored."""
    limit = group.overdue_seconds
    return limit is not None and now - (group.as_of or group.created) > timedelta(seconds=limit)


def send_next(database: Database) -> bool:
    """Emails about one group that has become overdue, and says if there was one. The audit log says how it went."""
    if (group := _take_overdue(database)) is None:
        return False
    state = f"Its oldest table is as of {mail.as_utc(group.as_of)}." if group.as_of else "It has published nothing yet."
    text = (
        f"The table group {group.name} is overdue. {state}\n"
        "You get no further email about this until it has been fresh again.\n\n"
        f"See more with: assay ingest status {shlex.quote(group.name)}\n"
    )
    note = mail.try_to_send(group.notify, f"Assay table group overdue: {group.name}", text)
    with database.transaction(exclusive=True) as connection:
        audit.record(connection, "assay", "overdue", f"group:{group.name}", {}, {"email": note})
    return True


def _take_overdue(database: Database) -> sa.Row[Any] | None:
    """Returns a group with addresses that has become overdue. One caller gets it, once until it is fresh again."""
    watched = sa.select(*groups.c["name", "notify", "as_of", "created", "overdue_seconds", "is_overdue_told"])
    with database.read() as connection:
        rows = connection.execute(watched.where(groups.c.overdue_seconds.is_not(None) | groups.c.is_overdue_told)).all()
        now = clock(connection)
    for group in rows:
        is_due = bool(group.notify) and is_overdue(group, now)
        if is_due != group.is_overdue_told:
            flip = groups.update().filter_by(name=group.name, is_overdue_told=not is_due, as_of=group.as_of)
            with database.transaction() as connection:
                if connection.execute(flip.values(is_overdue_told=is_due)).rowcount and is_due:
                    return group
    return None
