"""The operations on schedules. They stand above the areas whose requests they store."""

from datetime import datetime
from typing import Any

import sqlalchemy as sa

from assay.errors import AssayError
from assay.workspace.area import named, page
from assay.workspace.declaring import PAGE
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
    ) -> Schedule:
        if "/" in job:
            raise AssayError(
                "No job has a slash in its name. A table group's schedules change with `assay ingest schedule`."
            )
        with self.database.read() as connection:
            named(connection, jobs, job)
        return self._schedule(job, f"job:{job}", JobRequest(job=job), Timing(cron, timezone, user, notify, follows))

    def schedule_project(
        self,
        project: str,
        cron: str = "",
        timezone: str | None = None,
        user: str | None = None,
        notify: list[str] | None = None,
        follows: str | None = None,
    ) -> Schedule:
        name = f"project:{project}"
        return self._schedule(name, name, ProjectCheck(project), Timing(cron, timezone, user, notify, follows))

    def schedule_source(
        self,
        source: str,
        cron: str = "",
        timezone: str | None = None,
        user: str | None = None,
        notify: list[str] | None = None,
        follows: str | None = None,
        patterns: list[str] | None = None,
    ) -> Schedule:
        name = f"source:{source}"
        request = SourceCheck(source, patterns or [])
        return self._schedule(name, name, request, Timing(cron, timezone, user, notify, follows))

    def schedule_run(
        self,
        id: int,
        cron: str = "",
        timezone: str | None = None,
        user: str | None = None,
        notify: list[str] | None = None,
        follows: str | None = None,
    ) -> Schedule:
        name = f"run:{id}"
        with self.database.read() as connection:
            # The schedule outlasts its run, which is cleared away when it is old.
            earlier = connection.execute(schedule_rows.select().filter_by(subject=name)).first()
            if earlier:
                request = request_of(earlier)
            else:
                run = stored_run(connection, id)
                repeat = Repeat(connection, self.database.home, self.caller, run.status == "succeeded")
                request = request_of(run).renewed(repeat)
        return self._schedule(name, name, request, Timing(cron, timezone, user, notify, follows))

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

    def _schedule(self, name: str, subject: str, request: Request, timing: Timing) -> Schedule:
        """Stores the schedule, if a firing could queue the request now and a confined run could carry it out."""
        with self.database.read() as connection:
            renewed = request.renewed(Repeat(connection, self.database.home, self.caller))
        renewed.check_reach(bounds_of(self.database))
        with self._changing() as connection:
            request.renewed(Repeat(connection, self.database.home, self.caller))  # its owner may have gone meanwhile
            return self._put_schedule(connection, name, subject, request, timing)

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
