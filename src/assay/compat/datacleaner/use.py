"""One component in one job, as its translation sees it."""

from dataclasses import dataclass, field
from typing import Any

from assay.compat.datacleaner.configuration import Configuration
from assay.compat.datacleaner.datastores import SourceTable
from assay.compat.datacleaner.markup import Node
from assay.compat.datacleaner.plan import Branch, Column, Outcome, Plan, Section
from assay.compat.datacleaner.registry import Component
from assay.compat.datacleaner.text import Body
from assay.engine import quote_name
from assay.errors import AssayError

_MOST_NAMED_INPUTS = 4
_LOSSY_STEPS = ("parse-date", "parse-number", "replace")
"""Assay would stop these where DataCleaner goes on, as when no cell of a column can be read."""


@dataclass
class Use:
    plan: Plan
    configuration: Configuration
    component: Component
    node: Node
    properties: dict[str, Any]
    inputs: dict[str, list[Column]]
    requires: list[Outcome | None]
    """Its own. None is any row."""
    sources: list[Column]
    """The job's source columns."""
    own_label: str | None = None
    outputs: list[Column] = field(default_factory=list)
    outcome_column: str = ""
    streams: dict[str, list[Column]] = field(default_factory=dict)

    def __getitem__(self, name: str) -> Any:
        return self.properties[name]

    @property
    def label(self) -> str:
        return self.node.attributes.get("name") or self.own_label or self.component.name

    @property
    def columns(self) -> list[Column]:
        """Those of its first input."""
        return self.inputs[self.component.inputs[0].name]

    @property
    def column(self) -> Column:
        return self.columns[0]

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @property
    def all_columns(self) -> list[Column]:
        return [column for columns in self.inputs.values() for column in columns]

    @property
    def branch(self) -> Branch:
        branches = {each.branch for each in (*self.all_columns, *self.requires) if each}
        if len(branches) > 1:
            raise AssayError(f"{self.label!r} takes columns or outcomes of several tables. Use one for each table.")
        return branches.pop() if branches else self.sources[0].branch

    @property
    def inherited(self) -> list[Outcome | None]:
        return [outcome for column in self.all_columns for outcome in column.conditions]

    def when(self, branch: Branch) -> dict[str, list[str]] | None:
        when: dict[str, list[str]] = {}
        for outcome in self.requires or self.inherited:
            if outcome is None:
                return None
            if outcome.branch is branch:
                when[outcome.column] = list(dict.fromkeys([*when.get(outcome.column, ()), *outcome.outlets]))
        return when or None

    def add(self, use: str, source: Branch | None, **options: Any) -> str:
        """Keywords that Python reserves end in an underscore."""
        named = {key.removesuffix("_"): value for key, value in options.items()}
        return self.plan.add(self.label, self.node.line, source, {"use": use, **named})

    def advance(self, branch: Branch, use: str, **options: Any) -> None:
        branch.step, branch.outlet = self.add(use, branch, **options), ""

    def step(self, use: str, **options: Any) -> None:
        """Adds a step to the component's table, for the rows that the component gets."""
        if use in _LOSSY_STEPS or (options.get("otherwise") == "empty" and use != "look-up"):
            options["lossy"] = True
        self.advance(self.branch, use, **options, when=self.when(self.branch))

    def rows(self, branch: Branch) -> Branch:
        """A new branch with only the rows that the component gets, for steps that take no `when`."""
        rows = Branch(branch.step, [*branch.names], branch.outlet)
        if when := self.when(branch):
            tests = (f"{quote_name(name)} = '{outlet}'" for name, outlets in when.items() for outlet in outlets)
            self.advance(rows, "where", condition=" or ".join(tests))
        return rows

    def renamed(self, rows: Branch, picks: dict[str, str]) -> Branch:
        """Leaves only these columns, each as its new name and its old one. An old one may be there twice."""
        renames: dict[str, str] = {}
        for new, old in picks.items():
            if old in renames:
                self.advance(rows, "coalesce", columns=[old], into=(old := rows.new_name(old)), missing="null")
            renames[old] = new
        changed = {old: new for old, new in renames.items() if old != new}
        self.advance(rows, "select", columns=list(renames), rename=changed or None)
        return rows

    def read(self, table: SourceTable, columns: list[str]) -> Branch:
        """Another table."""
        options = table.options | {"columns": list(dict.fromkeys(columns))}
        return Branch(self.plan.add(table.name, self.node.line, None, options), [*columns])

    def output(self, label: str, kind: str = "text") -> str:
        """Declares its next output, and gives that column's name."""
        declared = self.node.all("output")[len(self.outputs) :]
        label = (declared[0].attributes.get("name") if declared else None) or label
        conditions = tuple(dict.fromkeys([*self.requires, *self.inherited]))
        self.outputs.append(Column(self.branch, self.branch.new_name(label), label, kind, conditions=conditions))
        return self.outputs[-1].name

    def output_for_each(self, suffix: str, kind: str = "text") -> list[str]:
        return [self.output(f"{column.label} ({suffix})", kind) for column in self.columns]

    def filter(self, use: str, label: str | None, **options: Any) -> None:
        self.own_label = label
        self.outcome_column = self.branch.new_name(self.label)
        self.step(use, **options, into=self.outcome_column)

    def result(self, use: str, body: Body, **options: Any) -> str:
        """Adds a step that analyses or writes."""
        self.show(step := self.add(use, self.branch, **options, when=self.when(self.branch)), body)
        return step

    def show(self, step: str, body: Body) -> None:
        labels = [column.label for column in self.all_columns]
        inputs = ",".join(labels) if len(labels) <= _MOST_NAMED_INPUTS else f"{len(labels)} columns"
        self.plan.sections.append(Section(step, f"{self.label} ({inputs}){self._requirement()}", body))

    def _requirement(self) -> str:
        outcomes = [outcome for outcome in self.requires if outcome]
        if len(outcomes) > 1:
            return f" ({' OR '.join(f'FilterOutcome[category={outcome.category}]' for outcome in outcomes)})"
        return "".join(f" ({outcome.filter}={outcome.category})" for outcome in outcomes)
