"""The runs on registered tables: analyses, the scheduled checks of projects and sources, and the console's views."""

from dataclasses import dataclass, field, fields, replace
from typing import Any, ClassVar, Self

import sqlalchemy as sa

from assay.errors import AssayError
from assay.workspace.area import named
from assay.workspace.places.locations import tables_of
from assay.workspace.runs.kinds import Repeat, Request
from assay.workspace.runs.orders import Outcome
from assay.workspace.runs.views import ViewRequest
from assay.workspace.store.database import Database
from assay.workspace.store.schema.tables import history, project_tables, projects, sources, table_rules, table_runs
from assay.workspace.tables.history import add_history
from assay.workspace.tables.model import Pick, TableRef, Task
from assay.workspace.tables.names import pick_tables


def snapshot(table: TableRef, kind: str, part: dict[str, Any], name_in_file: str | None = None) -> dict[str, Any]:
    """Returns a row for `history`. `part` is one of the `tables` in a profile's or a check's JSON."""
    figures = {"rows": part["rows"], "score": part.get("score"), "is_sample": part["sample"] is not None}
    return {**vars(table), "kind": kind, **figures, "part": name_in_file, "result": part}


def store_snapshots(connection: sa.Connection, run: Any, outcome: Outcome) -> None:
    if outcome.snapshots:
        add_history(connection, [row | {"run": run.id, "time": run.ended} for row in outcome.snapshots])


class _Analysis(Request):
    runner = "assay.workspace.tables.task_runs:run_task"

    @classmethod
    def after_end(cls, connection: sa.Connection, run: Any, outcome: Outcome) -> None:
        store_snapshots(connection, run, outcome)

    @classmethod
    def report(cls, kind: str, result: dict[str, Any]) -> str:
        from assay.workspace.runs.stored_results import restored_analysis

        return str(restored_analysis(kind, result).to_html())


@dataclass(frozen=True)
class TaskRequest(Task, _Analysis):
    """An analysis of the tables that it lists, in a project or by themselves."""

    project: str | None = None
    is_trusted: bool = False

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        return cls(**{**stored, "tables": [TableRef(**table) for table in stored["tables"]]})

    @property
    def task(self) -> Task:
        return Task(**{each.name: getattr(self, each.name) for each in fields(Task)})

    @property
    def run_name(self) -> str:
        first, *others = self.tables
        more = f" and {len(others):,} more" if others else ""
        return self.name or f"{self.project}: {self.kind} {first.source}.{first.table}{more}"

    @property
    def owner(self) -> str:
        return f"project:{self.project}" if self.project else f"source:{self.tables[0].source}"

    @property
    def uploads(self) -> dict[str, str]:
        return self.options["files"] if self.kind == "rules" else {}

    def renewed(self, repeat: Repeat) -> Request:
        if self.project:
            named(repeat.connection, projects, self.project)
        if "survey" not in self.options:
            return self
        return replace(self, options={**self.options, "survey": survey_of(repeat.connection, self.tables[0])})

    def after_queued(self, connection: sa.Connection, run: Any) -> None:
        """Outside a project, the run becomes its tables' latest of its kind."""
        if self.project is None:
            named(connection, sources, self.tables[0].source)
            links = [{**vars(table), "kind": self.kind, "run": run.id} for table in self.tables]
            key: dict[str, Any] = {name: sa.bindparam(name) for name in ("source", "table", "kind")}
            connection.execute(table_runs.delete().filter_by(**key), links)
            connection.execute(table_runs.insert(), links)


@dataclass(frozen=True)
class ProjectCheck(_Analysis):
    """The check of all the tables that a project has when the run starts."""

    kind = "check"
    action = "project"

    project: str = field()

    @property
    def run_name(self) -> str:
        return f"{self.project}: check"

    @property
    def owner(self) -> str:
        return f"project:{self.project}"

    def renewed(self, repeat: Repeat) -> Request:
        named(repeat.connection, projects, self.project)
        return self

    def for_process(self, database: Database) -> Request:
        query = sa.select(*project_tables.c["source", "table"]).filter_by(project=self.project)
        with database.read() as connection:
            tables = [TableRef(*row) for row in connection.execute(query.order_by("source", "table"))]
        if not tables:
            raise AssayError(f"The project {self.project!r} has no tables. Add some with `assay project register`.")
        return TaskRequest("check", tables, project=self.project)


@dataclass(frozen=True)
class SourceCheck(_Analysis):
    """The check of the tables that a source holds when the run starts: all, or those that match a pattern."""

    kind = "check"
    action = "source"

    source: str
    patterns: list[str]

    @property
    def run_name(self) -> str:
        return f"Check {self.source}" + (f": {', '.join(self.patterns)}" if self.patterns else "")

    @property
    def owner(self) -> str:
        return f"source:{self.source}"

    def renewed(self, repeat: Repeat) -> Request:
        named(repeat.connection, sources, self.source)
        return self

    def for_process(self, database: Database) -> Request:
        with database.read() as connection:
            source = named(connection, sources, self.source)
        if not (held := [TableRef(self.source, table) for table in tables_of(database.home, source)]):
            raise AssayError(f"The source {self.source!r} holds no tables.")
        tables = pick_tables(held, self.patterns or ["*"], self.source)
        return TaskRequest("check", tables, options={"no_project": True})


def survey_of(connection: sa.Connection, ref: TableRef) -> dict[str, Any]:
    """The table's rules, and what drift needs of its last whole profile; each by part."""
    from assay.quality.baseline import BaselineTable

    rules = connection.execute(sa.select(table_rules.c.part, table_rules.c.text).filter_by(**vars(ref)))
    last = sa.select(sa.func.max(history.c.id)).filter_by(**vars(ref), is_sample=False, kind="profile")
    ids = last.group_by(history.c.part).correlate(None)
    profiles = connection.execute(sa.select(history.c.part, history.c.result).where(history.c.id.in_(ids)))
    baselines = {part or "": BaselineTable.model_validate(profile).model_dump() for part, profile in profiles}
    return {"rules": dict(rules.all()), "baselines": baselines}


@dataclass(frozen=True)
class TableView(ViewRequest):
    source: str
    table: str
    part: str | None


@dataclass(frozen=True)
class TrialView(TableView):
    """Whether a text of rules fits the table's columns."""

    action = "trial"
    runner = "assay.workspace.tables.rule_views:trial"

    rules: str


@dataclass(frozen=True)
class SuggestionsView(TableView):
    action = "suggestions"
    runner = "assay.workspace.tables.rule_views:suggestions"
    stages: ClassVar[int] = 3

    snapshot: int | None
    """The table's latest, so that the answer is kept only until the table is analysed again."""


@dataclass(frozen=True)
class RowsView(TableView):
    """The rows behind a value, a pattern, a finding or a rule."""

    action = "rows"
    runner = "assay.workspace.tables.rows:picked_rows"
    stages: ClassVar[int] = 2

    snapshot: int
    rules: str
    pick: Pick
    start: int
    as_csv: bool
    column: str | None = None
    text: str = ""
    entry: int = 0
    finding_kind: str = ""
    message: str = ""
