"""What the function that translates a component works with."""

from dataclasses import dataclass, field
from typing import Any

from assay.compat.datacleaner.configuration import Configuration
from assay.compat.datacleaner.datastores import SourceTable
from assay.compat.datacleaner.markup import XmlNode
from assay.compat.datacleaner.plan import Branch, BranchColumn, FilterOutcome, JobPlan, ResultSection
from assay.compat.datacleaner.text import Body
from assay.engine import quote_name
from assay.errors import AssayError

_MOST_NAMED_INPUTS = 4
"""A result's heading names this many input columns, and only counts them if there are more."""
_LOSSY_STEPS = ("parse-date", "parse-number", "replace")
"""These get `lossy`, since Assay would otherwise stop where DataCleaner goes on, as when no cell can be read."""


@dataclass
class Use:
    """One use of a component in a job: its inputs and properties, and the means to add its steps to the plan.

    `use["Name"]` is the value of a property.
    """

    plan: JobPlan
    configuration: Configuration
    component_name: str
    node: XmlNode
    properties: dict[str, Any]
    inputs: dict[str, list[BranchColumn]]
    """The columns of each input, in the order in which the component lists its inputs."""
    requires: list[FilterOutcome | None]
    """The filter outcomes that it requires itself. None stands for any row."""
    sources: list[BranchColumn]
    own_label: str | None = None
    outputs: list[BranchColumn] = field(default_factory=list)
    outcome_column: str = ""
    streams: dict[str, list[BranchColumn]] = field(default_factory=dict)

    def __getitem__(self, name: str) -> Any:
        return self.properties[name]

    @property
    def label(self) -> str:
        return self.node.attributes.get("name") or self.own_label or self.component_name

    @property
    def columns(self) -> list[BranchColumn]:
        """The columns of its first input."""
        return next(iter(self.inputs.values()))

    @property
    def column(self) -> BranchColumn:
        return self.columns[0]

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @property
    def all_columns(self) -> list[BranchColumn]:
        return [column for columns in self.inputs.values() for column in columns]

    @property
    def branch(self) -> Branch:
        branches = {each.branch for each in (*self.all_columns, *self.requires) if each}
        if len(branches) > 1:
            raise AssayError(f"{self.label!r} takes columns or outcomes of several tables. Use one for each table.")
        return branches.pop() if branches else self.sources[0].branch

    @property
    def inherited(self) -> list[FilterOutcome | None]:
        return [outcome for column in self.all_columns for outcome in column.conditions]

    def when(self, branch: Branch) -> dict[str, list[str]] | None:
        """Returns the option `when` that picks the rows which the component gets, or None if it gets them all."""
        when: dict[str, list[str]] = {}
        for outcome in self.requires or self.inherited:
            if outcome is None:
                return None
            if outcome.branch is branch:
                when[outcome.column] = list(dict.fromkeys([*when.get(outcome.column, ()), *outcome.outlets]))
        return when or None

    def add(self, use: str, source: Branch | None, **options: Any) -> str:
        """Adds a step that reads `source`, and returns its name. An option such as `with` is spelt `with_`."""
        named = {key.removesuffix("_"): value for key, value in options.items()}
        return self.plan.add(self.label, self.node.line, source, {"use": use, **named})

    def advance(self, branch: Branch, use: str, **options: Any) -> None:
        branch.step = self.add(use, branch, **options)
        branch.outlet = ""

    def step(self, use: str, **options: Any) -> None:
        """Adds a step to the component's table, for the rows that the component gets."""
        if use in _LOSSY_STEPS or (options.get("otherwise") == "empty" and use != "look-up"):
            options["lossy"] = True
        self.advance(self.branch, use, **options, when=self.when(self.branch))

    def rows(self, branch: Branch) -> Branch:
        """Returns a new branch with only the rows that the component gets, for steps that take no `when`."""
        rows = Branch(branch.step, [*branch.names], branch.outlet)
        if when := self.when(branch):
            tests = (f"{quote_name(name)} = '{outlet}'" for name, outlets in when.items() for outlet in outlets)
            self.advance(rows, "where", condition=" or ".join(tests))
        return rows

    def renamed(self, rows: Branch, picks: dict[str, str]) -> Branch:
        """Keeps only the picked columns. `picks` maps new names to old ones, and may pick a column twice."""
        renames: dict[str, str] = {}
        for new, old in picks.items():
            if old in renames:
                copy = rows.new_name(old)
                self.advance(rows, "coalesce", columns=[old], into=copy, missing="null")
                renames[copy] = new
            else:
                renames[old] = new
        changed = {old: new for old, new in renames.items() if old != new}
        self.advance(rows, "select", columns=list(renames), rename=changed or None)
        return rows

    def read(self, table: SourceTable, columns: list[str]) -> Branch:
        """Starts a branch that reads another table, such as that of a look-up."""
        options = table.options | {"columns": list(dict.fromkeys(columns))}
        return Branch(self.plan.add(table.name, self.node.line, None, options), [*columns])

    def output(self, label: str, kind: str = "text") -> str:
        """Declares the component's next output column, and returns that column's name in the Assay job."""
        declared = self.node.all("output")[len(self.outputs) :]
        label = (declared[0].attributes.get("name") if declared else None) or label
        conditions = tuple(dict.fromkeys([*self.requires, *self.inherited]))
        self.outputs.append(BranchColumn(self.branch, self.branch.new_name(label), label, kind, conditions=conditions))
        return self.outputs[-1].name

    def output_for_each(self, suffix: str, kind: str = "text") -> list[str]:
        return [self.output(f"{column.label} ({suffix})", kind) for column in self.columns]

    def filter(self, use: str, label: str | None, **options: Any) -> None:
        """Adds a filter step, which writes each row's outcome into a new column."""
        self.own_label = label
        self.outcome_column = self.branch.new_name(self.label)
        self.step(use, **options, into=self.outcome_column)

    def result(self, use: str, body: Body, **options: Any) -> str:
        """Adds a step that analyses or writes, and whose result is printed by `body`. Returns the step's name."""
        step = self.add(use, self.branch, **options, when=self.when(self.branch))
        self.show(step, body)
        return step

    def show(self, step: str, body: Body) -> None:
        labels = [column.label for column in self.all_columns]
        inputs = ",".join(labels) if len(labels) <= _MOST_NAMED_INPUTS else f"{len(labels)} columns"
        self.plan.sections.append(ResultSection(step, f"{self.label} ({inputs}){self._requirement()}", body))

    def _requirement(self) -> str:
        outcomes = [outcome for outcome in self.requires if outcome]
        if len(outcomes) > 1:
            return f" ({' OR '.join(f'FilterOutcome[category={outcome.category}]' for outcome in outcomes)})"
        return "".join(f" ({outcome.filter}={outcome.category})" for outcome in outcomes)
