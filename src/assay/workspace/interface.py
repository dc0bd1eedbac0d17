"""All that can be done with a workspace, declared once.

`service.Service` carries the operations out for one caller, the server publishes them at their routes, and
`client.Client` calls those. An argument that is not in the path goes in the query of a GET or DELETE, else in the body.
"""

from typing import Any, Protocol

from assay.workspace.declaring import LARGEST_PAGE, OPERATIONS, PAGE, operation
from assay.workspace.hubs.interface import Hubs
from assay.workspace.ingestion.interface import Ingestion
from assay.workspace.model import (
    AuditEntry,
    Definition,
    Job,
    LogLine,
    Project,
    Role,
    Run,
    RunStatus,
    Schedule,
    Snapshot,
    Source,
    TableRef,
    Task,
    Token,
    User,
)
from assay.workspace.viewing.interface import Viewing

__all__ = ["OPERATIONS", "Workspace"]


class Workspace(Ingestion, Hubs, Viewing, Protocol):
    """Lists come a page at a time: `after` or `before` is the last name or id of the page before."""

    @operation("GET /users", "admin")
    def list_users(self, after: str = "", limit: int = PAGE) -> list[User]:
        """Lists users by name."""

    @operation("POST /users", "admin")
    def add_user(self, name: str, role: Role, password: str) -> User:
        """Adds a user. It takes a password sign-in."""

    @operation("PATCH /users/{name}", "viewer")
    def set_user(self, name: str, role: Role | None = None, password: str | None = None) -> User:
        """Changes a role or a password. Only admins change roles, or others' passwords. It takes a password sign-in."""

    @operation("DELETE /users/{name}", "admin")
    def remove_user(self, name: str) -> None:
        """Removes a user, with their tokens. Their schedules stop."""

    @operation("GET /tokens", "viewer")
    def list_tokens(self, after: int = 0, limit: int = PAGE) -> list[Token]:
        """Lists your tokens; for an admin, everyone's."""

    @operation("POST /tokens", "viewer")
    def add_token(self, label: str, user: str | None = None) -> Token:
        """Makes a token, shown this once. Only admins make them for others. It takes a password sign-in."""

    @operation("DELETE /tokens/{id}", "viewer")
    def revoke_token(self, id: int) -> None:
        """Revokes a token at once."""

    @operation("GET /sources", "viewer")
    def list_sources(self, after: str = "", limit: int = PAGE) -> list[Source]:
        """Lists sources by name."""

    @operation("POST /sources", "admin")
    def add_source(self, name: str, location: str, host: str = "", description: str = "") -> Source:
        """Registers a folder or a database URL, without connecting to it."""

    @operation("PATCH /sources/{name}", "admin")
    def set_source(self, name: str, changes: dict[str, str]) -> Source:
        """Changes `description`, `host` or `location`."""

    @operation("DELETE /sources/{name}", "admin")
    def remove_source(self, name: str) -> None:
        """Forgets a source. Its data is not touched."""

    @operation("GET /sources/{name}/tables", "operator")
    def source_tables(self, name: str) -> list[str]:
        """Connects, and lists the tables from the catalog."""

    @operation("GET /sources/{source}/history", "viewer")
    def table_history(self, source: str, table: str, before: int | None = None, limit: int = PAGE) -> list[Snapshot]:
        """Lists a table's profiles and scores, newest first."""

    @operation("GET /history/{id}", "viewer")
    def snapshot_result(self, id: int) -> dict[str, Any]:
        """Gives the table's part of that profile or check."""

    @operation("GET /projects", "viewer")
    def list_projects(self, after: str = "", limit: int = PAGE) -> list[Project]:
        """Lists projects by name."""

    @operation("POST /projects", "operator")
    def add_project(self, name: str, description: str = "") -> Project:
        """Adds a project."""

    @operation("DELETE /projects/{name}", "operator")
    def remove_project(self, name: str) -> None:
        """Removes a project. Its runs and its tables' history stay."""

    @operation("GET /projects/{project}/tables", "viewer")
    def project_tables(self, project: str, source: str | None = None, table: str | None = None) -> list[TableRef]:
        """Lists the registered tables; all, or those of this source or name."""

    @operation("POST /projects/{project}/tables", "operator")
    def register_tables(self, project: str, source: str, patterns: list[str] | None = None) -> list[TableRef]:
        """Adds a source's tables and views, or those that match. It reads the catalog, never the data."""

    @operation("POST /projects/{project}/tables/unregister", "operator")
    def unregister_tables(self, project: str, source: str, patterns: list[str] | None = None) -> list[TableRef]:
        """Takes out a source's tables, or those that match. Their data and history stay."""

    @operation("GET /projects/{project}/definitions", "viewer")
    def project_definitions(self, project: str, kind: str | None = None) -> list[Definition]:
        """Lists a project's rules and metrics."""

    @operation("PUT /projects/{project}/definitions", "operator")
    def set_definitions(self, project: str, definitions: list[Definition]) -> None:
        """Adds or replaces definitions, all or none."""

    @operation("DELETE /projects/{project}/definitions", "operator")
    def remove_definition(self, project: str, kind: str, name: str) -> None:
        """Removes one definition."""

    @operation("POST /projects/{project}/runs", "operator")
    def submit_tasks(self, project: str, tasks: list[Task]) -> list[Run]:
        """Queues a run for each task, all or none. Its tables must be registered."""

    @operation("GET /jobs", "viewer")
    def list_jobs(self, after: str = "", limit: int = PAGE) -> list[Job]:
        """Lists jobs by name."""

    @operation("GET /jobs/{name}", "viewer")
    def get_job(self, name: str) -> Job:
        """Gives a job's text and options."""

    @operation("POST /jobs", "operator")
    def add_job(self, text: str, file_name: str = "job.yaml", files: dict[str, str] | None = None) -> Job:
        """Stores a job under its name, or replaces it. `files` holds the rules files that it names. No row is read."""

    @operation("DELETE /jobs/{name}", "operator")
    def remove_job(self, name: str) -> None:
        """Removes a job and its schedule. Its runs stay."""

    @operation("POST /jobs/{job}/runs", "operator")
    def submit_job(
        self,
        job: str,
        options: dict[str, str] | None = None,
        overrides: dict[str, dict[str, Any]] | None = None,
        notify: list[str] | None = None,
    ) -> Run:
        """Queues a run. `overrides` replaces options of steps, by step name; `notify` gets an email at the end."""

    @operation("GET /runs", "viewer")
    def list_runs(
        self,
        status: RunStatus | None = None,
        name: str | None = None,
        before: int | None = None,
        limit: int = PAGE,
        project: str | None = None,
    ) -> list[Run]:
        """Lists runs, newest first; all, or those of this status, name or project."""

    @operation("GET /runs/{id}", "viewer")
    def get_run(self, id: int) -> Run:
        """Gives a run's status, progress and counts."""

    @operation("GET /runs/{id}/task", "viewer")
    def get_task(self, id: int) -> Task | None:
        """Gives what a run was asked to analyse. A job's run has no task."""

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

    @operation("GET /schedules", "viewer")
    def list_schedules(self, after: str = "", limit: int = PAGE) -> list[Schedule]:
        """Lists schedules by job."""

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
    ) -> Schedule:
        """Runs a job at these times, or else after the job or table group that it `follows`.

        It runs as you; only admins name another user. Unless given, zone and addresses stay.
        """

    @operation("DELETE /schedules/{job}", "operator")
    def remove_schedule(self, job: str) -> None:
        """Removes a job's schedule."""

    @operation("GET /audit", "operator")
    def list_audit(self, entity: str | None = None, after: int = 0, limit: int = PAGE) -> list[AuditEntry]:
        """Lists changes, oldest first; all, or those to one entity, such as `source:crm`."""
