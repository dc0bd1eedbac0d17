"""Schedules. `scheduler` fires them, and a change to their user stops them."""

from dataclasses import fields, replace
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from assay.errors import AssayError
from assay.workspace import audit
from assay.workspace.area import Area, as_model, named
from assay.workspace.declaring import PAGE
from assay.workspace.model import NotAllowedError, NotFoundError
from assay.workspace.runs import following, mail
from assay.workspace.runs.cron import next_firing, next_firings
from assay.workspace.runs.model import Schedule
from assay.workspace.runs.requests import bounds_of, job_order
from assay.workspace.runs.scheduler import TIMETABLES
from assay.workspace.store.database import clock
from assay.workspace.store.schema.access import users
from assay.workspace.store.schema.runs import jobs, schedules


class Scheduling(Area):
    """What jobs and groups share. `table` is one of `TIMETABLES`."""

    def _owner(self, connection: sa.Connection, user: str | None) -> dict[str, Any]:
        """The columns that say whom a schedule runs as."""
        if user not in (None, self.caller.name):
            self._require("admin", "make a schedule for another user")
        name, is_local = user or self.caller.name, self.caller.is_local and not user
        if not is_local and named(connection, users, name).role == "viewer":
            raise NotAllowedError(f"The user {name!r} is a viewer, and may not run jobs. Name an operator.")
        return {"user": name, "is_local": is_local}

    def _put_schedule(self, connection: sa.Connection, table: sa.Table, job: str, **values: Any) -> Schedule:
        """With the same times as before, a firing that is due stays due."""
        old, values["cron"] = _removed(connection, table, job), " ".join(values["cron"].split())
        timing = values["cron"], values["timezone"]
        is_same = old and (old.cron, old.timezone, old.after) == (*timing, values.get("after"))
        firing = old.next if is_same else None
        if not (firing or values.get("after")):
            firing = next_firing(*timing, clock(connection))
        row = connection.execute(table.insert().values(job=job, next=firing, **values).returning(table)).one()
        action = "set" if old else "add"
        audit.record(connection, self.caller.name, action, f"schedule:{job}", _audited(old), _audited(row))
        return as_schedule(row)

    def _drop_schedule(self, connection: sa.Connection, table: sa.Table, job: str) -> bool:
        if old := _removed(connection, table, job):
            audit.record(connection, self.caller.name, "remove", f"schedule:{job}", _audited(old), None)
        return old is not None


class ScheduleOperations(Scheduling):
    def list_schedules(self, after: str = "", limit: int = PAGE) -> list[Schedule]:
        parts = (
            sa.select(*(table.c[field.name] for field in fields(Schedule))).where(table.c.job > after)
            for table in TIMETABLES
        )
        with self.database.read() as connection:
            return list(map(as_schedule, connection.execute(sa.union_all(*parts).order_by("job").limit(limit))))

    def next_firings(self, cron: str, timezone: str = "UTC", count: int = 5) -> list[datetime]:
        return next_firings(cron, timezone, count)

    def set_schedule(
        self,
        job: str,
        cron: str = "",
        timezone: str | None = None,
        user: str | None = None,
        notify: list[str] | None = None,
        follows: str | None = None,
    ) -> Schedule:
        from assay.workspace.jobs.runs import validate_job

        if bool(cron) == bool(follows):
            raise AssayError("Give either a cron line, or a job or table group to run after.")
        with self.database.read() as connection:
            stored = _job(connection, job)
        validate_job(job_order(stored), bounds_of(self.database))
        with self._changing() as connection:
            named(connection, jobs, job)
            old = connection.execute(schedules.select().filter_by(job=job)).first()
            return self._put_schedule(
                connection,
                schedules,
                job,
                cron=cron,
                after=following.leader(connection, job, follows) if follows else None,
                timezone=timezone or (old.timezone if old else "UTC"),
                notify=old.notify if old and notify is None else mail.recipients(notify),
                **self._owner(connection, user),
            )

    def remove_schedule(self, job: str) -> None:
        with self._changing() as connection:
            _job(connection, job)
            if not self._drop_schedule(connection, schedules, job):
                raise NotFoundError(f"The job {job!r} has no schedule.")


def as_schedule(row: Any) -> Schedule:
    command = "assay ingest schedule" if "/" in row.job else "assay schedule set"
    return replace(as_model(Schedule, row), stopped=row.stopped and f"{row.stopped} Start it again with `{command}`.")


def _job(connection: sa.Connection, name: str) -> Any:
    if "/" in name:
        raise AssayError(
            "No job has a slash in its name. A table group's schedules change with `assay ingest schedule`."
        )
    return named(connection, jobs, name)


def _removed(connection: sa.Connection, table: sa.Table, job: str) -> Any:
    return connection.execute(table.delete().filter_by(job=job).returning(table)).first()


def _audited(schedule: Any) -> audit.Properties | None:
    keys = ("cron", "after", "timezone", "user", "notify", "stopped")
    return None if schedule is None else {key: getattr(schedule, key) for key in keys}
