"""Runs and views on single tables, which need no project. They are always confined."""

from dataclasses import replace
from pathlib import PurePosixPath
from typing import Any

import sqlalchemy as sa

from assay.errors import AssayError
from assay.workspace import audit
from assay.workspace.area import Area, named
from assay.workspace.arguments import check_argument
from assay.workspace.declaring import PAGE
from assay.workspace.documents import check_rules
from assay.workspace.model import NotFoundError
from assay.workspace.runs import queue, views
from assay.workspace.runs.kinds import request_of
from assay.workspace.runs.model import Run, View
from assay.workspace.runs.operations import stored_run
from assay.workspace.store.schema.tables import (
    definitions,
    history,
    project_tables,
    projects,
    sources,
    table_rules,
)
from assay.workspace.tables.kinds import RowsView, SuggestionsView, TaskRequest, TrialView, survey_of
from assay.workspace.tables.model import RULES_NAME, Pick, TableRef, Task
from assay.workspace.tables.names import analysis_name, full_name
from assay.workspace.tables.standings import stored_rules

MOST_TASKS = 10_000


class AnalysingOperations(Area):
    def submit_tasks(self, project: str, tasks: list[Task]) -> list[Run]:
        from assay.workspace.tables.task_options import settled, uses_stored_rules

        if not 1 <= len(tasks) <= MOST_TASKS:
            raise AssayError(f"Submit from 1 to {MOST_TASKS:,} tasks at a time.")
        with self.database.read() as connection:
            named(connection, projects, project)
            query = sa.select(project_tables).filter_by(project=project)
            asked = [ref for task in tasks for ref in task.tables]
            # A batch's many small requests must not each list a large project.
            if len(asked) <= PAGE and not any(map(uses_stored_rules, tasks)):
                query = query.where(project_tables.c.source.in_({ref.source for ref in asked}))
                query = query.where(project_tables.c.table.in_({ref.table for ref in asked}))
            registered = {TableRef(row.source, row.table) for row in connection.execute(query)}
            of_rules = sa.select(definitions).filter_by(project=project, kind="rules").order_by("name")
            rules = connection.execute(of_rules).all()
        for ref in asked:
            if ref not in registered:
                raise NotFoundError(
                    f"The table {ref.table!r} of the source {ref.source!r} is not registered in the project "
                    f"{project!r}. Add it with `assay project register`."
                )
        texts = {row.name: row.content["text"] for row in rules}
        requests = []
        for task in tasks:
            is_trusted = task.kind != "rules" or all(row.is_local for row in rules)
            fields = vars(settled(task, texts, registered))
            requests.append(TaskRequest(**fields, project=project, is_trusted=is_trusted))
        with self.database.transaction() as connection:
            return queue.submit(connection, requests, self.caller)

    def get_task(self, id: int) -> Task | None:
        with self.database.read() as connection:
            request = request_of(stored_run(connection, id))
        return request.task if isinstance(request, TaskRequest) else None

    def analyse_tables(self, source: str, tables: list[str]) -> list[Run]:
        refs = self._table_refs(source, tables)
        with self.database.read() as connection:
            tasks = [
                Task("check", [ref], options={"survey": survey_of(connection, ref)}, name=analysis_name(ref))
                for ref in refs
            ]
        return self._queue_on_tables(tasks)

    def search_keys(self, source: str, tables: list[str]) -> Run:
        first, *others = refs = self._table_refs(source, tables)
        name = f"Find keys of {full_name(first)}" + (f" and {len(others):,} more" if others else "")
        return self._queue_on_tables([Task("keys", refs, name=name)])[0]

    def set_table_rules(self, source: str, table: str, text: str, part: str | None = None) -> None:
        (ref,), text = self._table_refs(source, [table]), text if text.strip() else ""
        if text:
            check_rules(text, RULES_NAME)
        key = {"source": source, "table": table, "part": part or ""}
        with self._changing() as connection:
            old = stored_rules(connection, source, table, part)
            connection.execute(table_rules.delete().filter_by(**key))
            if text:
                connection.execute(table_rules.insert().values(**key, text=text))
            entity = f"table:{full_name(ref, part)}"
            audit.record(connection, self.caller.name, "set", entity, {"rules": old}, {"rules": text})

    def try_table_rules(self, source: str, table: str, text: str, part: str | None = None) -> View:
        self._table_refs(source, [table])
        check_rules(text, RULES_NAME)
        return views.ask(self.database, self.caller, TrialView(source, table, part, text))

    def view_suggestions(self, source: str, table: str, part: str | None = None) -> View:
        self._table_refs(source, [table])
        with self.database.read() as connection:  # they are kept until the table is analysed again
            last = connection.scalar(sa.select(sa.func.max(history.c.id)).filter_by(source=source, table=table))
        return views.ask(self.database, self.caller, SuggestionsView(source, table, part, last), keep=True)

    def view_rows(
        self, id: int, pick: Pick = "all", column: int = 0, entry: int = 0, start: int = 0, as_csv: bool = False
    ) -> View:
        for position in (column, entry, start):
            check_argument("after", position)
        with self.database.read() as connection:
            if not (seen := connection.execute(history.select().filter_by(id=id)).first()):
                raise NotFoundError(f"No table's history has an entry {id}.")
            rules = stored_rules(connection, seen.source, seen.table, seen.part) if seen.kind == "check" else ""
        try:
            picked = _picked(seen.result, pick, column, entry)
        except LookupError:
            raise NotFoundError(f"That {seen.kind} has no such entry.") from None
        request = RowsView(seen.source, seen.table, seen.part, id, rules, pick, start, as_csv, **picked)
        return views.ask(self.database, self.caller, request, keep=not as_csv)

    def _table_refs(self, source: str, tables: list[str]) -> list[TableRef]:
        if not 1 <= len(tables) <= MOST_TASKS:
            raise AssayError(f"Choose from 1 to {MOST_TASKS:,} tables.")
        with self.database.read() as connection:
            is_folder = named(connection, sources, source).kind == "folder"
        if is_folder and any(path.is_absolute() or ".." in path.parts for path in map(PurePosixPath, tables)):
            raise AssayError(f"Name a table by its path inside the source {source!r}.")
        return [TableRef(source, table) for table in dict.fromkeys(tables)]

    def _queue_on_tables(self, tasks: list[Task]) -> list[Run]:
        tasks = [replace(task, options={**task.options, "no_project": True}) for task in tasks]
        with self._changing() as connection:
            return queue.submit(connection, [TaskRequest(**vars(task)) for task in tasks], self.caller)


def _picked(result: dict[str, Any], pick: Pick, column: int, entry: int) -> dict[str, Any]:
    if pick == "all":
        return {}
    if pick == "findings":
        finding = result[pick][entry]
        return {"column": finding["column"], "finding_kind": finding["kind"], "message": finding["message"]}
    if pick == "rules":
        return {"text": result[pick][entry]["name"]}
    profile = result["columns"][column]
    if pick == "missing":
        return {"column": profile["name"]}
    text = profile[pick][entry]["pattern" if pick == "patterns" else "value"]
    return {"column": profile["name"], "text": text, "entry": entry}
