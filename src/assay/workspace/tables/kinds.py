"""The runs on registered tables: analyses, the scheduled checks of projects and sources, and the console's views."""

from dataclasses import dataclass, field, fields, replace
from typing import TYPE_CHECKING, Any, ClassVar, Self

import sqlalchemy as sa

from assay.errors import AssayError
from assay.workspace.area import named
from assay.workspace.places.locations import tables_of, unreadable_tables
from assay.workspace.runs.kinds import Repeat, Request
from assay.workspace.runs.orders import RunOutcome
from assay.workspace.runs.views import ViewRequest
from assay.workspace.store.database import Database
from assay.workspace.store.schema.runs import runs
from assay.workspace.store.schema.tables import sources, table_runs
from assay.workspace.tables.catalog import locked_rows, members_of, watched_in, whole
from assay.workspace.tables.failures import Failures
from assay.workspace.tables.history import add_history, baselines_of, last_classes
from assay.workspace.tables.model import Pick, TablePart, TableRef, Task
from assay.workspace.tables.names import pick_tables
from assay.workspace.tables.projects import ProjectRules, project_rules

if TYPE_CHECKING:
    from assay.quality.baseline import BaselineTable


_NOTE_UNREAD = sa.text("INSERT INTO table_runs VALUES (:id, 'check', :failed) ON CONFLICT DO NOTHING")


class _Analysis(Request):
    runner = "assay.workspace.tables.task_runs:run_task"

    @classmethod
    def after_end(cls, connection: sa.Connection, run: Any, outcome: RunOutcome) -> None:
        """A table that it could not check says so on its page, until a later run has read it."""
        seen = [TableRef(each.table.source, each.table.table) for each in outcome.snapshots]
        if not (seen or outcome.unread):
            return
        rows = locked_rows(connection, map(whole, [*seen, *outcome.unread]))
        add_history(connection, run.id, outcome.snapshots)
        earlier = table_runs.delete().filter_by(table=sa.bindparam("id"), kind="check").where(table_runs.c.run < run.id)
        if seen:
            has_failed = sa.exists().where(runs.c.id == table_runs.c.run, runs.c.status == "failed")
            connection.execute(earlier.where(has_failed), [{"id": rows[whole(ref)].id} for ref in set(seen)])
        if unread := [{"id": rows[whole(ref)].id, "failed": run.id} for ref in outcome.unread]:
            connection.execute(earlier, [{"id": each["id"]} for each in unread])
            connection.execute(_NOTE_UNREAD, unread)

    @classmethod
    def report(cls, kind: str, result: dict[str, Any]) -> str:
        from assay.workspace.runs.stored_results import restored_analysis

        return str(restored_analysis(kind, result).to_html())


@dataclass(frozen=True)
class TaskRequest(Task, _Analysis):
    """An analysis of the tables that it lists, in a project or by themselves."""

    project: str | None = None
    files: dict[str, str] = field(default_factory=dict)
    """The text of the project's rules files as the run was queued, when it was also decided whether to trust them."""
    is_trusted: bool = False

    @classmethod
    def in_project(cls, task: Task, project: str, rules: ProjectRules) -> "TaskRequest":
        files = rules.files_for(task)
        return TaskRequest(**vars(task), project=project, files=files, is_trusted=rules.local.issuperset(files))

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        return cls(**{**stored, "tables": [TableRef(**table) for table in stored["tables"]]})

    @property
    def task(self) -> Task:
        return Task(**{each.name: getattr(self, each.name) for each in fields(Task)})

    @property
    def run_name(self) -> str:
        first, *others = self.tables
        if others and self.kind == "rules":  # Only those of the tables that have rules are tested.
            return self.name or f"{self.project}: rules"
        more = f" and {len(others):,} more" if others else ""
        return self.name or f"{self.project}: {self.kind} {first.source}.{first.table}{more}"

    @property
    def owner(self) -> str:
        return f"project:{self.project}" if self.project else f"source:{self.tables[0].source}"

    def renewed(self, repeat: Repeat) -> Request:
        if not self.project:
            return self
        return self.in_project(self.task, self.project, project_rules(repeat.connection, self.project))

    def after_queued(self, connection: sa.Connection, run: Any) -> None:
        """Outside a project, the run becomes its tables' latest of its kind."""
        if self.project:
            return
        named(connection, sources, self.tables[0].source)
        rows = locked_rows(connection, map(whole, self.tables))
        links = [{"table": rows[whole(ref)].id, "kind": self.kind, "run": run.id} for ref in self.tables]
        connection.execute(table_runs.delete().filter_by(table=sa.bindparam("table"), kind=sa.bindparam("kind")), links)
        connection.execute(table_runs.insert(), links)

    def for_process(self, database: Database) -> "PreparedTask":
        with database.read() as connection:
            members = members_of(connection, self.project) if self.project and self.files else []
            # A sample differs from the whole table even where nothing has changed.
            measures_drift = self.kind == "check" and self.options.get("profile", True) and not self.sample
            baselines = baselines_of(connection, self.tables) if measures_drift else {}
        own = set(self.tables)
        return PreparedTask(**vars(self), other_tables=[ref for ref in members if ref not in own], baselines=baselines)


@dataclass(frozen=True, kw_only=True)
class PreparedTask(TaskRequest):
    """A task with what its process needs of the workspace. The tables' own rules and settings are in its bounds."""

    other_tables: list[TableRef]
    """The project's tables that the task leaves out. Its rules files may name them too."""
    baselines: dict[TablePart, "BaselineTable"]
    left_out: list[str] = field(default_factory=list)
    """The tables of a source that cannot be read, and that no earlier run has checked."""
    failures: dict[str, str] = field(default_factory=dict)
    """What has gone wrong already, by the name of the source or table."""


@dataclass(frozen=True)
class ProjectCheck(_Analysis):
    """The check of all the tables that a project has when the run starts. It is always confined."""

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
        project_rules(repeat.connection, self.project)  # It refuses a project that has been removed.
        return self

    def for_process(self, database: Database) -> Request:
        with database.read() as connection:
            rules = project_rules(connection, self.project)
            tables = members_of(connection, self.project)
        if not tables:
            raise AssayError(f"The project {self.project!r} has no tables. Add some with `assay project register`.")
        return TaskRequest.in_project(Task("check", tables), self.project, rules).for_process(database)


@dataclass(frozen=True)
class SourceCheck(_Analysis):
    """The check of the tables that a source holds when the run starts: all, or those that match a pattern.

    A table that has rules or a history fails the run if it is gone.
    """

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
            expected = set(watched_in(connection, self.source))
        failures = Failures()
        unreadable = []
        with failures.noting(self.source):
            expected.update(TableRef(self.source, table) for table in tables_of(database.home, source))
            unreadable = unreadable_tables(database.home, source, self.patterns or ["*"])
        if not expected:
            raise AssayError(failures.get(self.source, f"The source {self.source!r} holds no tables."))
        picked = pick_tables(sorted(expected, key=lambda ref: ref.table), self.patterns or ["*"], self.source)
        left_out = [name for name in unreadable if TableRef(self.source, name) not in expected]
        return replace(TaskRequest("check", picked).for_process(database), failures=dict(failures), left_out=left_out)


@dataclass(frozen=True)
class TableView(ViewRequest):
    source: str
    table: str
    part: str | None


@dataclass(frozen=True)
class TrialView(TableView):
    """Whether a text of rules fits the table's columns."""

    action = "trial"
    runner = "assay.workspace.tables.views:trial"

    rules: str


@dataclass(frozen=True)
class SuggestionsView(TableView):
    action = "suggestions"
    runner = "assay.workspace.tables.views:suggestions"
    stages: ClassVar[int] = 3

    snapshot: int | None
    """The table's latest, so that the answer is kept only until the table is analysed again."""


@dataclass(frozen=True)
class WorkbookView(ViewRequest):
    """An uploaded workbook with its cells at fault marked, or with the safe suggestions applied."""

    action = "workbook"
    runner = "assay.workspace.tables.workbook_view:workbook"
    stages: ClassVar[int] = 4

    table: str
    fixed: bool


@dataclass(frozen=True)
class RowsView(TableView):
    """The rows behind a value, a pattern, a finding or a rule."""

    action = "rows"
    runner = "assay.workspace.tables.views:picked_rows"
    stages: ClassVar[int] = 2

    snapshot: int
    pick: Pick
    start: int
    as_csv: bool
    column: str | None = None
    text: str = ""
    """The value, the pattern, the finding's id or the rule's name."""
    entry: int = 0
    finding_kind: str = ""
    origin: str | None = None
    """Where the rule is kept."""
    checked_in: str | None = None
    """The project whose run made the check."""
    files: dict[str, str] = field(default_factory=dict)
    other_tables: list[TableRef] = field(default_factory=list)
    classes: dict[str, str] = field(default_factory=dict)
    """The data classes that the table's last profile found, by column."""

    def for_process(self, database: Database) -> Request:
        """Adds that project's rules, which may dismiss cells, and its tables, which those rules may refer to."""
        with database.read() as connection:
            classes = last_classes(connection, TablePart(self.source, self.table, self.part))
            members = members_of(connection, self.checked_in) if self.checked_in else []
            if not (self.checked_in and members):
                return replace(self, classes=classes)
            files = project_rules(connection, self.checked_in).texts
        others = [ref for ref in members if ref != TableRef(self.source, self.table)]
        return replace(self, files=files, other_tables=others, classes=classes)
