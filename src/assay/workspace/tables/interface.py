"""The operations on sources, tables and projects."""

from typing import Any, Protocol

from assay.workspace.declarations import PAGE, operation
from assay.workspace.runs.model import Run, ViewAnswer
from assay.workspace.tables.model import (
    Definition,
    Measurement,
    Pick,
    Project,
    Snapshot,
    Source,
    Standing,
    Standings,
    TableDetails,
    TableOrder,
    TablePart,
    TableReading,
    TableRef,
    TableState,
    Task,
    TimelineEntry,
)


class Tables(Protocol):
    """`part` names one of the tables in a file that holds several."""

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

    @operation("GET /runs/{id}/task", "viewer")
    def get_task(self, id: int) -> Task | None:
        """Gives what a run was asked to analyse. A job's run has no task."""

    @operation("GET /tables", "viewer")
    def table_standings(
        self, source: str | None = None, search: str = "", order: TableOrder = "score", start: int = 0, size: int = PAGE
    ) -> Standings:
        """Lists the tables that have a history, with their scores and failing rules. The lowest score comes first."""

    @operation("GET /sources/{source}/analysed", "viewer")
    def analysed_tables(self, source: str) -> list[str]:
        """Lists the names of a source's tables that have a history. It does not connect."""

    @operation("POST /sources/{source}/standings", "viewer")
    def standings_of(self, source: str, tables: list[str]) -> list[Standing]:
        """Gives the scores and failing rules of those of these tables that have a history."""

    @operation("GET /sources/{source}/table", "viewer")
    def table_state(self, source: str, table: str, part: str | None = None, run: int | None = None) -> TableState:
        """Gives a table's rules, and its latest profile and checks; with `run`, those that were the latest then."""

    @operation("GET /sources/{source}/timeline", "viewer")
    def table_timeline(
        self, source: str, table: str, part: str | None = None, before: int | None = None, limit: int = PAGE
    ) -> list[TimelineEntry]:
        """Lists what each run saw of a table, newest first."""

    @operation("GET /sources/{source}/metrics", "viewer")
    def table_metrics(
        self,
        source: str,
        table: str,
        part: str | None = None,
        column: str = "",
        before: int | None = None,
        limit: int = PAGE,
    ) -> list[Measurement]:
        """Lists the figures that the latest `limit` runs recorded of a table, or of one column, newest first."""

    @operation("GET /sources/{source}/settings", "viewer")
    def get_table(self, source: str, table: str, part: str | None = None) -> TableDetails:
        """Gives a table's reading options, its own rules, its projects, and the latest result of each rule."""

    @operation("PATCH /sources/{source}/reading", "operator")
    def set_table_reading(
        self, source: str, table: str, changes: dict[str, str], part: str | None = None
    ) -> TableReading:
        """Changes how a table is read, such as its `encoding`. Empty text leaves an option to detection again."""

    @operation("POST /sources/{source}/analyses", "operator")
    def analyse_tables(self, source: str, tables: list[str]) -> list[Run]:
        """Queues a run for each table: its profile, findings and rules, and its drift since its last profile."""

    @operation("POST /sources/{source}/keys", "operator")
    def search_keys(self, source: str, tables: list[str]) -> Run:
        """Queues a search for these tables' keys, and the links among them."""

    @operation("PUT /sources/{source}/rules", "operator")
    def set_table_rules(self, source: str, table: str, text: str, part: str | None = None) -> None:
        """Stores a table's own rules, which every check of it tests. Empty text removes it."""

    @operation("POST /sources/{source}/removals", "operator")
    def remove_tables(self, source: str, patterns: list[str]) -> list[TableRef]:
        """Takes tables out of lists, projects and checks, with their rules and settings. Data and history stay."""

    @operation("DELETE /sources/{source}/task-rules", "operator")
    def forget_task_rules(self, source: str, table: str, project: str, part: str | None = None) -> None:
        """Removes from a table the latest results of rules that came with a project's tasks. Its history stays."""

    @operation("DELETE /uploads", "operator")
    def remove_upload(self, table: str) -> None:
        """Deletes a file of the source `uploads`, with all its versions, its rules and its history."""

    @operation("POST /history/{id}/rows", "operator")
    def view_rows(
        self, id: int, pick: Pick = "all", column: int = 0, entry: int = 0, start: int = 0, as_csv: bool = False
    ) -> ViewAnswer:
        """Reads the rows behind an entry of a profile or check, masked. `column` and `entry` are positions, from 0."""

    @operation("POST /uploads/workbook", "operator")
    def view_workbook(self, table: str, fixed: bool = False) -> ViewAnswer:
        """Gives an uploaded xlsx or xlsm workbook in base64, marked or else fixed. Its cells are not masked."""

    @operation("POST /sources/{source}/rules/suggested", "operator")
    def view_suggestions(self, source: str, table: str, part: str | None = None) -> ViewAnswer:
        """Drafts rules that the table passes today."""

    @operation("POST /sources/{source}/rules/tried", "operator")
    def try_table_rules(self, source: str, table: str, text: str, part: str | None = None) -> ViewAnswer:
        """Validates a rules file against the table's columns."""

    @operation("GET /runs/{id}/tables", "viewer")
    def run_tables(self, id: int) -> list[TablePart]:
        """Lists the tables whose history a run added to."""
