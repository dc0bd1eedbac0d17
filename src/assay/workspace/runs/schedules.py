"""The stored schedules. Each holds a request of any kind, and `scheduler` fires it."""

from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from assay.errors import AssayError, unknown_name
from assay.workspace import audit
from assay.workspace.area import Area, as_model, named
from assay.workspace.model import ConflictError, NotAllowedError, NotFoundError
from assay.workspace.runs import followers, mail, queue
from assay.workspace.runs.cron import next_firing
from assay.workspace.runs.kinds import Request, as_columns
from assay.workspace.runs.model import Schedule
from assay.workspace.runs.orders import RunOutcome
from assay.workspace.store.database import clock
from assay.workspace.store.schema.access import users
from assay.workspace.store.schema.runs import runs, schedules

_AUDITED = ("cron", "after", "timezone", "user", "notify", "stopped", "paused", "run_name")


@dataclass(frozen=True)
class Timing:
    """The settings of a schedule, as a caller gives them. A `timezone` or `notify` of None stays as it was."""

    cron: str = ""
    timezone: str | None = None
    user: str | None = None
    notify: list[str] | None = None
    follows: str | None = None


class Scheduling(Area):
    """The base of the areas that store schedules."""

    def _user_columns(self, connection: sa.Connection, user: str | None) -> dict[str, Any]:
        """Returns the columns that make a schedule run as this user, or else as the caller."""
        if user not in (None, self.caller.name):
            self.require("admin", "make a schedule for another user")
        name = user or self.caller.name
        is_local = self.caller.is_local and not user
        if not is_local and named(connection, users, name).role == "viewer":
            raise NotAllowedError(f"The user {name!r} is a viewer, and may not run jobs. Name an operator.")
        return {"user": name, "is_local": is_local}

    def _put_schedule(
        self, connection: sa.Connection, name: str, subject: str, request: Request, timing: Timing, **columns: Any
    ) -> Schedule:
        """Stores a schedule, or replaces it. A pause stays, and so does a firing that is due if the times are the same.

        `columns` are further columns of its row. Unless they name its user, `timing` does.
        """
        if bool(timing.cron) == bool(timing.follows):
            raise AssayError("Give either a cron line, or a job or table group to run after.")
        old = connection.execute(schedules.select().filter_by(name=name)).first()
        if old and old.subject != subject:  # a job may be named `project:sales`
            raise ConflictError(f"There is already a schedule {name!r}, of {old.subject}. Remove that one first.")
        values = {
            "cron": " ".join(timing.cron.split()),
            "timezone": timing.timezone or (old.timezone if old else "UTC"),
            "after": followers.leader(connection, name, request.leads_as, timing.follows) if timing.follows else None,
        }
        firing = first_firing(connection, values["cron"], values["timezone"])
        if old and (old.paused or (old.next and all(getattr(old, key) == values[key] for key in values))):
            firing = old.next
        row = {
            **values,
            **as_columns(request, is_confined=True),
            **(columns if "user" in columns else columns | self._user_columns(connection, timing.user)),
            "subject": subject,
            "owner": request.owner,
            "run_name": request.run_name,
            "notify": old.notify if old and timing.notify is None else mail.recipients(timing.notify),
            "next": firing,
            "stopped": None,
        }
        store = schedules.update().filter_by(name=name) if old else schedules.insert().values(name=name)
        new = connection.execute(store.values(row).returning(schedules)).one()
        action = "set" if old else "add"
        audit.record(connection, self.caller.name, action, f"schedule:{name}", _audited(old), _audited(new))
        return as_schedule(new)


def first_firing(connection: sa.Connection, cron: Any, timezone: Any) -> datetime | None:
    """Returns when a schedule that starts now fires first, or None for one that follows a run."""
    return next_firing(cron, timezone, clock(connection)) if cron else None


def as_schedule(row: Any) -> Schedule:
    schedule = as_model(Schedule, row, job=row.name, patterns=row.request["work"].get("patterns", []))
    command = "assay ingest schedule" if row.subject.startswith("group:") else "assay schedule set"
    return replace(schedule, stopped=row.stopped and f"{row.stopped} Start it again with `{command}`.")


def find(connection: sa.Connection, name: str) -> list[Any]:
    """Returns the rows of the schedules that a user means by `name`.

    That is a schedule's own name, or its subject with or without the kind: `project:sales` or `sales`. A table group
    stands for the schedules of all its steps.
    """
    rows = connection.execute(schedules.select().order_by(schedules.c.position, schedules.c.name)).all()
    found = [row for row in rows if row.subject == name]
    found = found or [row for row in rows if name in (row.name, row.subject.partition(":")[2])]
    if not found:
        raise NotFoundError(str(unknown_name("schedule", name, sorted(row.name for row in rows))))
    if len(subjects := sorted({row.subject for row in found})) > 1:
        raise ConflictError(f"{name!r} names several schedules. Write {' or '.join(subjects)}.")
    return found


def change(connection: sa.Connection, user: str, action: str, old: Any, /, **values: Any) -> Any:
    """Changes the row `old`, audits that as `user`'s action, and returns the new row."""
    new = connection.execute(schedules.update().filter_by(name=old.name).values(values).returning(schedules)).one()
    audit.record(connection, user, action, f"schedule:{old.name}", _audited(old), _audited(new))
    return new


def remove(connection: sa.Connection, user: str, **wanted: str) -> None:
    """Removes the schedules whose columns have these values, such as `owner="project:sales"`."""
    for old in connection.execute(schedules.delete().filter_by(**wanted).returning(schedules)).all():
        audit.record(connection, user, "remove", f"schedule:{old.name}", _audited(old), None)


def stop(connection: sa.Connection, user: str, reason: str, /, **wanted: object) -> None:
    """Stops the schedules whose columns have these values. They stay listed, with the reason.

    Whoever expects a schedule's emails gets one about a failed run, so that silence never stands for a stopped check.
    """
    for old in connection.execute(schedules.select().filter_by(**wanted, stopped=None)).all():
        change(connection, user, "stop", old, stopped=reason, next=None)
        if old.notify and not old.paused:
            record_failure(connection, old, f"Its schedule has stopped. {reason}")


def record_failure(connection: sa.Connection, schedule: Any, error: str) -> None:
    """Adds a run of the schedule that has failed without starting. It is listed and emailed like any other."""
    row = {key: getattr(schedule, key) for key in ("kind", "action", "request", "user")}
    row |= {"name": schedule.run_name, "notify": schedule.notify or None}
    (run,) = queue.enqueue(connection, [row], is_local=False)
    queue.end(connection, runs.c.id == run.id, RunOutcome("failed", error))


def stop_followers(connection: sa.Connection, user: str, leader: str) -> None:
    """Stops those that follow a job or group as it is removed. Later, a newcomer might have taken its name."""
    stop(connection, user, f"{leader.removesuffix(followers.SWITCH)}, which it followed, was removed.", after=leader)


def take_over(connection: sa.Connection, user: str, owner: str) -> None:
    """Makes the schedules of a job or group run as the user who has edited it.

    Only an admin may have their text run in another user's name.
    """
    for old in connection.execute(schedules.select().filter_by(owner=owner)).all():
        change(connection, user, "set", old, user=user, is_local=False)


def _audited(schedule: Any) -> audit.Properties | None:
    return None if schedule is None else {key: getattr(schedule, key) for key in _AUDITED}
