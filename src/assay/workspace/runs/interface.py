"""The operations on runs and schedules."""

from datetime import datetime
from typing import Any, Protocol

from assay.workspace.declarations import LARGEST_PAGE, PAGE, operation
from assay.workspace.runs.model import LogLine, Run, RunStatus, Schedule


class Runs(Protocol):
    @operation("GET /runs", "viewer")
    def list_runs(
        self,
        status: RunStatus | None = None,
        name: str | None = None,
        before: int | None = None,
        limit: int = PAGE,
        project: str | None = None,
        passed: bool | None = None,
    ) -> list[Run]:
        """Lists runs, newest first; all, or those of this status, name, project or verdict."""

    @operation("GET /runs/{id}", "viewer")
    def get_run(self, id: int) -> Run:
        """Gives a run's status, verdict, progress and counts."""

    @operation("GET /runs/{id}/log", "viewer")
    def run_log(self, id: int, after: int = 0, limit: int = LARGEST_PAGE) -> list[LogLine]:
        """Lists a run's log, oldest first."""

    @operation("GET /runs/{id}/result", "viewer")
    def run_result(self, id: int) -> dict[str, Any]:
        """Gives an ended run's result, as `--json` prints it."""

    @operation("GET /runs/{id}/report", "viewer")
    def run_report(self, id: int) -> str:
        """Gives an ended run's result as an HTML page."""

    @operation("POST /runs/{id}/cancel", "operator")
    def cancel_run(self, id: int) -> Run:
        """Ends a queued or running run, and leaves none of its output."""

    @operation("POST /runs/{id}/again", "operator")
    def repeat_run(self, id: int) -> Run:
        """Queues a run again with the same options and addresses. Its job, group or rules are as they are now."""

    @operation("GET /schedules", "viewer")
    def list_schedules(self, after: str = "", limit: int = PAGE) -> list[Schedule]:
        """Lists the schedules of every kind by their names, which are under `job`."""

    @operation("GET /firings", "viewer")
    def next_firings(self, cron: str, timezone: str = "UTC", count: int = 5) -> list[datetime]:
        """Gives the next times that a cron line would fire at."""

    @operation("GET /email", "viewer")
    def can_email(self) -> bool:
        """Says whether a mail server is set, to notify people of runs' ends."""

    @operation("PUT /schedules/{job}", "operator")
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
        """Runs a job at these times, or else after the job or table group that it `follows`.

        In place of a job, `project:NAME` checks a project, `source:NAME` a source's tables that match `patterns`, and
        `run:ID` repeats a run. It runs as you; only admins name another user. Unless given, zone and addresses stay.
        """

    @operation("PUT /schedules/{name}/pause", "operator")
    def pause_schedule(self, name: str) -> list[Schedule]:
        """Keeps a schedule from firing. A table group's name stands for the schedules of all its steps."""

    @operation("DELETE /schedules/{name}/pause", "operator")
    def resume_schedule(self, name: str) -> list[Schedule]:
        """Lets a schedule fire again, and makes up no missed firing. One that was stopped then runs as you."""

    @operation("DELETE /schedules/{job}", "operator")
    def remove_schedule(self, job: str) -> None:
        """Removes a schedule of any kind. That of a table group's step is taken out of the group's file."""
