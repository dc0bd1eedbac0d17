"""Schedules. `scheduler` fires them, and a change to their user stops them."""

from dataclasses import replace
from typing import Any

import sqlalchemy as sa

from assay.workspace import audit, mail
from assay.workspace.area import Area, as_model, named, page
from assay.workspace.cron import next_firing
from assay.workspace.database import clock
from assay.workspace.declaring import PAGE
from assay.workspace.model import NotAllowedError, NotFoundError, Schedule
from assay.workspace.run_requests import bounds_of, job_order
from assay.workspace.schema import jobs, schedules, users


class ScheduleOperations(Area):
    def list_schedules(self, after: str = "", limit: int = PAGE) -> list[Schedule]:
        return [
            replace(each, stopped=each.stopped and f"{each.stopped} Start it again with `assay schedule set`.")
            for each in self._all(Schedule, page(schedules, "job", after, limit))
        ]

    def set_schedule(
        self, job: str, cron: str, timezone: str | None = None, user: str | None = None, notify: list[str] | None = None
    ) -> Schedule:
        from assay.workspace.job_runs import validate_job

        if user not in (None, self.caller.name):
            self._require("admin", "schedule a job as another user")
        with self.database.read() as connection:
            stored = named(connection, jobs, job)
        validate_job(job_order(stored), bounds_of(self.database))
        user_name, is_local = user or self.caller.name, self.caller.is_local and not user
        values = {"job": job, "user": user_name, "cron": " ".join(cron.split()), "notify": mail.recipients(notify)}
        with self._changing() as connection:
            named(connection, jobs, job)
            if not is_local and named(connection, users, user_name).role == "viewer":
                raise NotAllowedError(f"The user {user_name!r} is a viewer, and may not run jobs. Name an operator.")
            old = _removed(connection, job)
            values["timezone"] = timezone = timezone or (old["timezone"] if old else "UTC")
            if old and notify is None:
                values["notify"] = old["notify"]
            insert = schedules.insert().values(next=next_firing(cron, timezone, clock(connection)), is_local=is_local)
            row = connection.execute(insert.values(values).returning(schedules)).one()
            audit.record(connection, self.caller.name, "set" if old else "add", f"schedule:{job}", old, _audited(row))
        return as_model(Schedule, row)

    def remove_schedule(self, job: str) -> None:
        with self._changing() as connection:
            named(connection, jobs, job)
            if not (old := _removed(connection, job)):
                raise NotFoundError(f"The job {job!r} has no schedule.")
            audit.record(connection, self.caller.name, "remove", f"schedule:{job}", old, None)


def _removed(connection: sa.Connection, job: str) -> audit.Properties | None:
    row = connection.execute(schedules.delete().filter_by(job=job).returning(schedules)).first()
    return _audited(row) if row else None


def _audited(schedule: sa.Row[Any]) -> audit.Properties:
    return {key: getattr(schedule, key) for key in ("cron", "timezone", "user", "notify", "stopped")}
