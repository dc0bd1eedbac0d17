"""Runs and views on single tables, which need no project. They are always confined."""

from dataclasses import replace
from pathlib import PurePosixPath
from typing import Any

import sqlalchemy as sa

from assay.errors import AssayError
from assay.workspace import audit
from assay.workspace.area import Area, as_model, named
from assay.workspace.arguments import check_argument
from assay.workspace.jobs.operations import check_rules
from assay.workspace.model import NotFoundError
from assay.workspace.runs import queue, views
from assay.workspace.runs.model import Run, View
from assay.workspace.runs.operations import MOST_TASKS
from assay.workspace.runs.orders import Errand
from assay.workspace.runs.requests import run_row
from assay.workspace.store.schema.tables import history, sources, table_rules, table_runs
from assay.workspace.tables.model import RULES_NAME, Pick, TableRef, Task
from assay.workspace.tables.names import analysis_name, full_name
from assay.workspace.tables.standings import IS_PROFILE, stored_rules


class AnalysingOperations(Area):
    def analyse_tables(self, source: str, tables: list[str]) -> list[Run]:
        refs = self._table_refs(source, tables)
        with self.database.read() as connection:
            tasks = [
                Task("check", [ref], options={"survey": _survey(connection, ref)}, name=analysis_name(ref))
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
        return self._table_view("trial", source=source, table=table, part=part, rules=text)

    def view_suggestions(self, source: str, table: str, part: str | None = None) -> View:
        self._table_refs(source, [table])
        with self.database.read() as connection:  # they are kept until the table is analysed again
            last = connection.scalar(sa.select(sa.func.max(history.c.id)).filter_by(source=source, table=table))
        return self._table_view("suggestions", keep=True, source=source, table=table, part=part, snapshot=last)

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
        place = {"source": seen.source, "table": seen.table, "part": seen.part, "snapshot": id, "rules": rules}
        return self._table_view("rows", keep=not as_csv, **place, pick=pick, **picked, start=start, as_csv=as_csv)

    def _table_view(self, subject: str, *, keep: bool = False, **arguments: Any) -> View:
        return views.ask(self.database, self.caller, Errand("view", {"subject": subject, **arguments}), keep=keep)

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
        rows = [run_row(str(task.name), task, self.caller.name, is_confined=True) for task in tasks]
        with self._changing() as connection:
            named(connection, sources, tasks[0].tables[0].source)
            queued = queue.enqueue(connection, rows, is_local=self.caller.is_local)
            links = [
                {**vars(ref), "kind": task.kind, "run": run.id}
                for task, run in zip(tasks, queued, strict=True)
                for ref in task.tables
            ]
            key: dict[str, Any] = {name: sa.bindparam(name) for name in ("source", "table", "kind")}
            connection.execute(table_runs.delete().filter_by(**key), links)
            connection.execute(table_runs.insert(), links)
        return [as_model(Run, run) for run in queued]


def _survey(connection: sa.Connection, ref: TableRef) -> dict[str, Any]:
    """The table's rules, and what drift needs of its last whole profile; each by part."""
    from assay.quality.baseline import BaselineTable

    rules = connection.execute(sa.select(table_rules.c.part, table_rules.c.text).filter_by(**vars(ref)))
    last = sa.select(sa.func.max(history.c.id)).filter_by(**vars(ref), is_sample=False).where(IS_PROFILE)
    ids = last.group_by(history.c.part).correlate(None)
    profiles = connection.execute(sa.select(history.c.part, history.c.result).where(history.c.id.in_(ids)))
    baselines = {part or "": BaselineTable.model_validate(profile).model_dump() for part, profile in profiles}
    return {"rules": dict(rules.all()), "baselines": baselines}


def _picked(result: dict[str, Any], pick: Pick, column: int, entry: int) -> dict[str, Any]:
    if pick == "all":
        return {}
    if pick == "findings":
        return {key: result[pick][entry][key] for key in ("column", "kind", "message")}
    if pick == "rules":
        return {"text": result[pick][entry]["name"]}
    profile = result["columns"][column]
    if pick == "missing":
        return {"column": profile["name"]}
    text = profile[pick][entry]["pattern" if pick == "patterns" else "value"]
    return {"column": profile["name"], "text": text, "entry": entry}
