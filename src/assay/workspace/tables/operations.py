"""The operations that start runs and views on tables. Outside a project they are always confined."""

from typing import Any

import sqlalchemy as sa

from assay.errors import AssayError
from assay.workspace.area import Area
from assay.workspace.arguments import check_argument
from assay.workspace.documents import check_rules
from assay.workspace.model import NotFoundError
from assay.workspace.runs import queue, views
from assay.workspace.runs.kinds import request_of
from assay.workspace.runs.model import Run, ViewAnswer
from assay.workspace.runs.operations import stored_run
from assay.workspace.store.schema.runs import runs
from assay.workspace.store.schema.tables import project_tables, tables
from assay.workspace.tables.catalog import check_names, is_table, rows_within
from assay.workspace.tables.history import stored_entry
from assay.workspace.tables.kinds import RowsView, SuggestionsView, TaskRequest, TrialView, WorkbookView
from assay.workspace.tables.model import RULES_NAME, Pick, TablePart, TableRef, Task
from assay.workspace.tables.names import analysis_name, full_name
from assay.workspace.tables.projects import project_rules
from assay.workspace.tables.uploads import UPLOADS

MOST_TASKS = 10_000


class AnalysingOperations(Area):
    def submit_tasks(self, project: str, tasks: list[Task]) -> list[Run]:
        from assay.workspace.tables.task_options import validated

        if not 1 <= len(tasks) <= MOST_TASKS:
            raise AssayError(f"Submit from 1 to {MOST_TASKS:,} tasks at a time.")
        with self.database.read() as connection:
            rules = project_rules(connection, project)
            _refuse_unregistered(connection, project, [ref for task in tasks for ref in task.tables])
            requests = [TaskRequest.in_project(validated(task), project, rules) for task in tasks]
            for request in requests:
                _refuse_no_rules(connection, request)
        with self.database.transaction() as connection:
            return queue.submit(connection, requests, self.caller)

    def get_task(self, id: int) -> Task | None:
        with self.database.read() as connection:
            request = request_of(stored_run(connection, id))
        return request.task if isinstance(request, TaskRequest) else None

    def analyse_tables(self, source: str, tables: list[str]) -> list[Run]:
        refs = self._table_refs(source, tables)
        with self._changing() as connection:
            requests = [TaskRequest("check", [ref], name=analysis_name(ref)) for ref in refs]
            return queue.submit(connection, requests, self.caller)

    def search_keys(self, source: str, tables: list[str]) -> Run:
        first, *others = refs = self._table_refs(source, tables)
        name = f"Find keys of {full_name(first)}" + (f" and {len(others):,} more" if others else "")
        with self._changing() as connection:
            (run,) = queue.submit(connection, [TaskRequest("keys", refs, name=name)], self.caller)
        return run

    def try_table_rules(self, source: str, table: str, text: str, part: str | None = None) -> ViewAnswer:
        self._table_refs(source, [table])
        check_rules(text, RULES_NAME)
        return views.ask(self.database, self.caller, TrialView(source, table, part, text))

    def view_suggestions(self, source: str, table: str, part: str | None = None) -> ViewAnswer:
        self._table_refs(source, [table])
        with self.database.read() as connection:
            last = connection.scalar(sa.select(tables.c.last).where(is_table(TablePart(source, table, part))))
        return views.ask(self.database, self.caller, SuggestionsView(source, table, part, last), keep=True)

    def view_workbook(self, table: str, fixed: bool = False) -> ViewAnswer:
        self._table_refs(UPLOADS, [table])
        return views.ask(self.database, self.caller, WorkbookView(table, fixed))

    def view_rows(
        self, id: int, pick: Pick = "all", column: int = 0, entry: int = 0, start: int = 0, as_csv: bool = False
    ) -> ViewAnswer:
        for position in (column, entry, start):
            check_argument("after", position)
        with self.database.read() as connection:
            seen = stored_entry(connection, id)
            project = connection.scalar(sa.select(runs.c.project).filter_by(id=seen.run))
        try:
            picked = _picked(seen.result, pick, column, entry)
        except LookupError:
            raise NotFoundError(f"That {seen.kind} has no such entry.") from None
        view = RowsView(
            seen.source, seen.name, seen.part or None, id, pick, start, as_csv, **picked, checked_in=project
        )
        return views.ask(self.database, self.caller, view, keep=not as_csv)

    def _table_refs(self, source: str, names: list[str]) -> list[TableRef]:
        if not 1 <= len(names) <= MOST_TASKS:
            raise AssayError(f"Choose from 1 to {MOST_TASKS:,} tables.")
        with self.database.read() as connection:
            check_names(connection, source, names)
        return [TableRef(source, name) for name in dict.fromkeys(names)]


def _refuse_unregistered(connection: sa.Connection, project: str, asked: list[TableRef]) -> None:
    query = sa.select(tables.c.source, tables.c.name).join_from(tables, project_tables).filter_by(project=project)
    registered = {TableRef(*row) for row in rows_within(connection, query, asked)}
    for ref in asked:
        if ref not in registered:
            raise NotFoundError(
                f"The table {ref.table!r} of the source {ref.source!r} is not registered in the project {project!r}. "
                "Add it with `assay project register`."
            )


def _refuse_no_rules(connection: sa.Connection, request: TaskRequest) -> None:
    if request.kind != "rules" or request.files or "rules" in request.options:
        return
    if not rows_within(connection, sa.select(tables.c.id).where(tables.c.rules.is_not(None)), request.tables):
        raise AssayError(
            "The project has no rules file, and these tables have no rules of their own. Store some with "
            "`assay project rules PROJECT RULES.yaml`. Rules that were defined through IAAdmin run with "
            "`IAAdmin -runTasks`."
        )


def _picked(result: dict[str, Any], pick: Pick, column: int, entry: int) -> dict[str, Any]:
    """Returns the fields of `RowsView` that name one entry of a stored profile or check."""
    if pick == "all":
        return {}
    if pick == "findings":
        finding, before = result["findings"][entry], result["findings"][:entry]
        alike = sum((each["column"], each["kind"]) == (finding["column"], finding["kind"]) for each in before)
        return {
            "column": finding["column"],
            "text": finding.get("id", ""),
            "finding_kind": finding["kind"],
            "entry": alike,
        }
    if pick == "rules":
        rule = result["rules"][entry]
        return {"text": rule["name"], "origin": rule.get("origin")}
    profile = result["columns"][column]
    if pick == "missing":
        return {"column": profile["name"]}
    text = profile[pick][entry]["pattern" if pick == "patterns" else "value"]
    return {"column": profile["name"], "text": text, "entry": entry}
