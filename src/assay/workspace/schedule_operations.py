"""The operations on schedules. They stand above the areas whose requests they store."""

import re
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from assay.errors import AssayError
from assay.workspace.area import page
from assay.workspace.declarations import PAGE
from assay.workspace.groups.group_operations import GroupOperations
from assay.workspace.jobs.kinds import JobRequest
from assay.workspace.model import NotFoundError
from assay.workspace.places.bounds import bounds_of
from assay.workspace.runs import followers, schedules
from assay.workspace.runs.cron import next_firings
from assay.workspace.runs.kinds import Repeat, Request, request_of
from assay.workspace.runs.model import Schedule
from assay.workspace.runs.operations import stored_run
from assay.workspace.runs.schedules import Scheduling, Timing, as_schedule, first_firing
from assay.workspace.store.schema.runs import jobs
from assay.workspace.store.schema.runs import schedules as schedule_rows
from assay.workspace.tables.kinds import ProjectCheck, SourceCheck


class ScheduleOperations(Scheduling):
    def list_schedules(self, after: str = "", limit: int = PAGE) -> list[Schedule]:
        with self.database.read() as connection:
            return list(map(as_schedule, connection.execute(page(schedule_rows, "name", after, limit))))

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
        patterns: list[str] | None = None,
    ) -> Schedule:
        with self.database.read() as connection:
            request, subject = self._scheduled(connection, job, patterns or [])
            renewed = request.renewed(Repeat(connection, self.database.home, self.caller))
        if patterns and not subject.startswith("source:"):
            raise AssayError("Only a source's check takes patterns of tables.")
        renewed.check_reach(bounds_of(self.database))
        with self._changing() as connection:
            request.renewed(Repeat(connection, self.database.home, self.caller))  # its owner may have gone meanwhile
            return self._put_schedule(connection, job, subject, request, Timing(cron, timezone, user, notify, follows))

    def pause_schedule(self, name: str) -> list[Schedule]:
        with self._changing() as connection:
            return [
                as_schedule(schedules.change(connection, self.caller.name, "pause", old, paused=True, next=None))
                for old in schedules.find(connection, name)
            ]

    def resume_schedule(self, name: str) -> list[Schedule]:
        with self._changing() as connection:
            return [as_schedule(self._resume(connection, old)) for old in schedules.find(connection, name)]

    def remove_schedule(self, job: str) -> None:
        with self._changing() as connection:
            try:
                found = schedules.find(connection, job)
            except NotFoundError:
                if connection.scalar(sa.select(jobs.c.name).filter_by(name=job)):
                    raise NotFoundError(f"The job {job!r} has no schedule.") from None
                raise
            kind, _, name = found[0].subject.partition(":")
            if kind != "group":
                schedules.remove(connection, self.caller.name, subject=found[0].subject)
                return
        # A group's file lists its schedules, so they are taken out of that.
        steps = [row.name.rpartition("/")[2] for row in found]
        GroupOperations(self.database, self.caller).schedule_group(name, dict.fromkeys(steps, ""))

    def _scheduled(self, connection: sa.Connection, name: str, patterns: list[str]) -> tuple[Request, str]:
        """Returns the request that a schedule of this name holds, and its subject. A job may have any such name."""
        kind, _, rest = name.partition(":")
        if not connection.scalar(sa.select(jobs.c.name).filter_by(name=name)):
            if kind == "project" and rest:
                return ProjectCheck(rest), name
            if kind == "source" and rest:
                return SourceCheck(rest, patterns), name
            if kind == "run" and re.fullmatch(r"[1-9][0-9]{0,17}", rest):
                # The schedule outlasts its run, which is cleared away when it is old.
                if earlier := connection.execute(schedule_rows.select().filter_by(subject=name)).first():
                    return request_of(earlier), name
                run = stored_run(connection, int(rest))
                repeat = Repeat(connection, self.database.home, self.caller, run.status == "succeeded")
                return request_of(run).renewed(repeat), name
        if "/" in name:
            raise AssayError(
                "No job has a slash in its name. A table group's schedules change with `assay ingest schedule`."
            )
        return JobRequest(job=name), f"job:{name}"

    def _resume(self, connection: sa.Connection, old: Any) -> Any:
        """Lets the schedule fire from now on. One that was stopped then runs as the caller."""
        if not (old.paused or old.stopped):
            return old
        values: dict[str, Any] = {"paused": False, "next": first_firing(connection, old.cron, old.timezone)}
        if old.stopped:
            values |= {"stopped": None, **self._user_columns(connection, None)}
            if old.after:
                values["after"] = followers.leader(connection, old.name, request_of(old).leads_as, old.after)
        return schedules.change(connection, self.caller.name, "resume", old, **values)
