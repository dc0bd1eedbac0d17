"""Walks a job file, and has each of its components add its steps to the plan."""

from collections.abc import Mapping
from typing import TypeVar

from assay.compat.datacleaner.component import Component
from assay.compat.datacleaner.configuration import Configuration
from assay.compat.datacleaner.datastores import Datastore, SourceTable
from assay.compat.datacleaner.declarations import ANY_ROW, Declaration, declare
from assay.compat.datacleaner.expressions import filled_in
from assay.compat.datacleaner.markup import XmlNode
from assay.compat.datacleaner.plan import Branch, BranchColumn, FilterOutcome, JobPlan, kind_of
from assay.compat.datacleaner.use import Use
from assay.errors import AssayError, unknown_name
from assay.jobs.definition import MOST_STEPS

Named = TypeVar("Named")


def translate(
    job: XmlNode, configuration: Configuration, datastore: str | None, variables: Mapping[str, str]
) -> JobPlan:
    plan = JobPlan()
    declared = _variable_names(job)
    for name in variables:
        if name not in declared:
            raise unknown_name("variable", name, sorted(declared), where=job.file.name)
    scope = _Scope(job, plan, configuration, {}, variables)
    if not datastore and not job.all("source", "data-context"):
        raise job.error("The job names no datastore. Give it a <data-context>, or use -ds.")
    with job.blaming():
        scope.read(configuration.datastore(datastore or job.all("source", "data-context")[0].attribute("ref")))
    scope.translate()
    if not plan.sections:
        raise job.error("The job has no analyzer, so there is nothing to do.")
    return plan


def _variable_names(job: XmlNode) -> set[str]:
    own = {node.attribute("id") for node in job.all("source", "variables", "variable")}
    return own.union(*map(_variable_names, job.all("*", "*", "output-data-stream", "job")))


class _Scope:
    """A job, or a job that is nested in a component's output stream. Ids are visible only inside their scope."""

    def __init__(
        self,
        job: XmlNode,
        plan: JobPlan,
        configuration: Configuration,
        outer: Mapping[str, str],
        given: Mapping[str, str],
    ) -> None:
        self._job = job
        self._plan = plan
        self._configuration = configuration
        self._given = given
        job.allow("job-metadata", "source", "transformation", "analysis")
        own = {node.attribute("id"): node.attribute("value") for node in job.all("source", "variables", "variable")}
        self._variables = {**outer, **own, **given}
        nodes = [*job.all("transformation", "*"), *job.all("analysis", "*")]
        if len(nodes) > MOST_STEPS:
            raise job.error(f"The job has more than {MOST_STEPS} components. Split it up.")
        self._declared = [declare(node, self._variables) for node in nodes]
        self._makers: dict[tuple[str, str], Declaration] = {}
        for each in self._declared:
            for node in (*each.node.all("output"), *each.node.all("outcome")):
                if "id" in node.attributes and self._makers.setdefault((node.tag, node.attribute("id")), each) != each:
                    raise node.error(f"The id {node.attribute('id')!r} is taken. Give this {node.tag} another.")
        self._columns: dict[str, BranchColumn] = {}
        self._sources: list[BranchColumn] = []
        self._outcomes: dict[str, FilterOutcome | None] = {ANY_ROW: None}

    def read(self, datastore: Datastore) -> None:
        """Adds a read step for each table that the job's source columns come from."""
        branches: dict[SourceTable, Branch] = {}
        for node in self._job.all("source", "columns", "column"):
            with node.blaming():
                table, name = datastore.locate(node.attribute("path"))
                if not table.find(name) and any(own.startswith(f"{name}.") for own in table.fields.names):
                    continue  # This is a JSON object, whose fields are columns of their own.
                name = table.column(name)
            if table not in branches:
                branches[table] = branch = Branch("", list(table.fields.names))
                branch.step = self._plan.add(table.name, node.line, None, table.options | {"columns": branch.read})
            kind = kind_of(table.fields.field(name).type)
            self._columns[node.attributes.get("id", name)] = BranchColumn(branches[table], name, name, kind, table.name)

    def _read_stream(self, columns: list[BranchColumn]) -> None:
        for node in self._job.all("source", "columns", "column"):
            path = node.attribute("path").casefold()
            named = [each for each in columns if f".{path}".endswith(f".{each.label.casefold()}")]
            if not named:
                raise node.error(unknown_name("column", node.attribute("path"), [each.label for each in columns]))
            self._columns[node.attributes.get("id", path)] = max(named, key=lambda column: len(column.label))

    def translate(self) -> None:
        """Adds the steps of every component.

        A component that adds or drops rows must affect only those that it feeds. So the components that come after the
        same set of such row changers are added together, on a new branch.
        """
        self._sources = list(self._columns.values())
        feeders = self._feeders()
        changers = {
            each: frozenset(other for other in (each, *feeders[each]) if other.component.changes_rows(other.properties))
            for each in feeders
        }
        for each in feeders:
            if not changers[each]:
                self._add(each)
        ends = {column.branch: (column.branch.step, column.branch.outlet) for column in self._columns.values()}
        for group in filter(None, dict.fromkeys(changers.values())):
            for branch, end in ends.items():
                branch.step, branch.outlet = end
            members = {each for each in feeders if changers[each] == group}
            needed = members.union(*(feeders[each] for each in members))
            for each in feeders:
                if each in needed and changers[each]:
                    self._add(each)

    def _feeders(self) -> dict[Declaration, set[Declaration]]:
        """Maps each component to all those that feed it, directly or not. The keys are in an order that can run."""
        direct = {}
        for each in self._declared:
            keys = [("output", name) for name in each.references] + [("outcome", name) for name in each.requires]
            direct[each] = {self._makers[key] for key in keys if key in self._makers}
        feeders: dict[Declaration, set[Declaration]] = {}
        while waiting := [each for each in direct if each not in feeders]:
            ready = next((each for each in waiting if direct[each] <= feeders.keys()), None)
            if not ready:
                raise waiting[0].node.error("The components depend on each other in a circle.")
            feeders[ready] = direct[ready].union(*(feeders[each] for each in direct[ready]))
        return feeders

    def _add(self, declared: Declaration) -> None:
        node, component = declared.node, declared.component
        with node.blaming():
            requires = [_known("outcome", name, self._outcomes) for name in declared.requires]
            referred = [_known("column id", name, self._columns) for name in declared.references]
            others = [each for each in (*referred, *requires, *self._columns.values()) if each]
            if not others:
                raise AssayError("The job has no source columns.")
            inputs = {
                name: [self._input(each, others[0].branch) for each in nodes] for name, nodes in declared.inputs.items()
            }
            name = component.name
            properties = declared.properties
            use = Use(self._plan, self._configuration, name, node, properties, inputs, requires, self._sources)
            component.translate(use)
            self._bind(component, use)
        for stream in node.all("output-data-stream"):
            with stream.blaming():
                columns = _known("stream", stream.attribute("name"), use.streams)
            for job in stream.all("job"):
                nested = _Scope(job, self._plan, self._configuration, self._variables, self._given)
                nested._read_stream(columns)
                nested.translate()

    def _input(self, node: XmlNode, branch: Branch) -> BranchColumn:
        if "ref" in node.attributes:
            return self._columns[node.attribute("ref")].used()
        return filled_in(node.attribute("value"), self._sources, branch, self._plan, node.line)

    def _bind(self, component: Component, use: Use) -> None:
        """Makes the component's outputs and outcomes known under their ids."""
        outputs = use.node.all("output")
        if len(outputs) > len(use.outputs):
            raise AssayError(f"{component.name!r} has {len(use.outputs)} outputs, but the job names {len(outputs)}.")
        for node, column in zip(outputs, use.outputs, strict=False):
            self._columns[node.attributes.get("id", column.name)] = column
        for node in use.node.all("outcome"):
            category = component.old_outcomes.get(node.attribute("category"), node.attribute("category"))
            outlets = _known("category", category, component.outcomes)
            self._outcomes[node.attribute("id")] = FilterOutcome(
                use.branch, use.outcome_column, outlets, use.label, category
            )


def _known(kind: str, name: str, known: Mapping[str, Named]) -> Named:
    if name not in known:
        raise unknown_name(kind, name, known)
    return known[name]
