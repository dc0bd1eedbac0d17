"""Translates the `Tasks` in a project's XML into Assay's tasks."""

import dataclasses
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from typing import Any
from xml.etree.ElementTree import Element

from assay.compat.information_analyzer import rules, sampling
from assay.compat.information_analyzer.catalog import ALL, Catalog
from assay.compat.information_analyzer.definitions import Definitions, as_text, blaming
from assay.compat.information_analyzer.markup import flag, number, one_of, parse, whole_number
from assay.errors import AssayError
from assay.report.text import clip
from assay.workspace.interface import Workspace
from assay.workspace.tables.model import TableRef, Task
from assay.workspace.tables.names import full_name

USUAL_FREQUENCIES = 100
MOST_FREQUENCIES = 100_000
MOST_KEY_COLUMNS = 3
_DEFINED_BY = {"DataRule": "ExecutableRule", "Metric": "Metric"}
_TABLES_NAMED = 3


def run_name(project: str, task_type: str, name: str = "") -> str:
    """Returns the name of a run. The runs of rules, metrics and key analyses are later found by it."""
    return f"{project}: {task_type} {name}".rstrip()


def is_planned(task: Task, task_type: str, name: str) -> bool:
    """Tells whether a task has the labels that `Planner` gives. A user's own task may have any name and labels."""
    labels = task.labels
    if labels.get("type") != task_type:
        return False
    if task_type not in _DEFINED_BY:
        return task.kind == "keys" and all(
            isinstance(labels.get(limit), int | float) for limit in _key_limits(Element(""))
        )
    if task.kind != "rules" or not isinstance(labels.get("xml"), str) or not isinstance(labels.get("output"), dict):
        return False
    try:
        defined = parse(labels["xml"])
    except AssayError:
        return False
    return (defined.tag, defined.get("name")) == (_DEFINED_BY[task_type], name)


class Planner:
    """Makes the tasks of one request. A task's `labels` hold its `type`, and whatever its reply will need."""

    def __init__(self, workspace: Workspace, catalog: Catalog, definitions: Definitions | None = None) -> None:
        self._workspace = workspace
        self._catalog = catalog
        self._given_definitions = definitions

    @cached_property
    def _definitions(self) -> Definitions:
        return self._given_definitions or Definitions(self._workspace.project_definitions(self._catalog.project))

    def plan(self, project: Element) -> list[Task]:
        """Returns the tasks in order. A data quality analysis is preceded by any column analysis that it lacks."""
        asked = [(node, task) for node in project.iterfind("Tasks/*") for task in self._tasks_of(node)]
        profiled = {table for _, task in asked if task.kind == "profile" for table in task.tables}
        planned = []
        for node, task in asked:
            if task.kind == "check" and (tables := self._to_profile(node, task.tables, profiled)):
                planned.append(_sampled(self._column_analysis(node, tables), node))
                profiled.update(tables)
            planned.append(_sampled(task, node))
        return planned

    def _tasks_of(self, node: Element) -> list[Task]:
        with blaming(node):
            if not (names := [each.attrib["name"] for each in node if each.tag != "SampleOptions"]):
                raise AssayError("It names nothing to run.")
            match node.tag:
                case "RunColumnAnalysis":
                    return list(self._column_analyses(node, names))
                case "RunRules":
                    return [self._rule(self._definitions.named("executable rule", name)) for name in names]
                case "RunMetrics":
                    return [self._metric(self._definitions.named("metric", name)) for name in names]
            tables = list(dict.fromkeys(table for name in names for table in self._catalog.tables(name)))
            if node.tag == "RunDataQualityAnalysis":
                return [self._task(Task("check", tables, options={"profile": False}), "DataQualityAnalysis")]
            task_type = "CrossDomainAnalysis" if node.tag == "RunPKFKAnalysis" else "MultiColumnPKAnalysis"
            return [self._task(Task("keys", tables), task_type, **_key_limits(node))]

    def _task(self, task: Task, task_type: str, name: str = "", **labels: Any) -> Task:
        if task.kind in ("profile", "check"):  # These are found through their tables' history, and not by name.
            more = len(task.tables) - _TABLES_NAMED
            name = ", ".join(clip(full_name(table), 200) for table in task.tables[:_TABLES_NAMED])
            if more > 0:
                name += f" and {more:,} more"
        title = run_name(self._catalog.project, task_type, name)
        return dataclasses.replace(task, name=title, labels={"type": task_type, **labels})

    def _column_analyses(self, node: Element, names: list[str]) -> Iterator[Task]:
        columns: dict[TableRef, dict[str, None]] = defaultdict(dict)
        for name in names:
            for table, column in self._catalog.find(name, has_column=True):
                columns[table][column] = None
        if whole := [table for table, asked in columns.items() if ALL in asked]:
            yield self._column_analysis(node, whole)
        for table, asked in columns.items():
            if ALL not in asked:
                yield self._column_analysis(node, [table], columns=list(asked))

    def _column_analysis(self, node: Element, tables: list[TableRef], **options: Any) -> Task:
        flag(node, "analyzeColumnProperties")  # This only validates it: properties are always analysed.
        capture = one_of(node, "captureFDResultsType", ("CAPTURE_N", "CAPTURE_ALL", "CAPTURE_NONE"), "CAPTURE_N")
        least = whole_number(node.get("minFDCaptureSize", "0"), "minFDCaptureSize", 0)
        most = whole_number(node.get("maxFDCaptureSize", str(USUAL_FREQUENCIES)), "maxFDCaptureSize", 0)
        top = MOST_FREQUENCIES if capture == "CAPTURE_ALL" else max(least, most, 1)
        if top > MOST_FREQUENCIES:
            raise AssayError(f"A capture size above {MOST_FREQUENCIES:,} is not supported.")
        options |= {"classes": flag(node, "analyzeDataClasses", default=True), "top": top}
        task = Task("profile", tables, options=options)
        return self._task(task, "ColumnAnalysis", frequencies=capture != "CAPTURE_NONE")

    def _to_profile(self, node: Element, tables: list[TableRef], profiled: set[TableRef]) -> list[TableRef]:
        def has_profile(table: TableRef) -> bool:
            return any(each.kind == "profile" for each in self._workspace.table_history(table.source, table.table))

        is_forced = flag(node, "forceColumnAnalysis")
        return [table for table in tables if table not in profiled and (is_forced or not has_profile(table))]

    def _rule(self, rule: Element) -> Task:
        bound = rules.bind(rule, self._definitions, self._catalog)
        task = self._rules_task([bound])
        return self._task(task, "DataRule", rule.attrib["name"], xml=as_text(rule), output=bound.output)

    def _metric(self, metric: Element) -> Task:
        used = rules.rules_of_metric(metric, self._definitions)
        task = self._rules_task([rules.bind(rule, self._definitions, self._catalog) for rule in used])
        return self._task(task, "Metric", metric.attrib["name"], xml=as_text(metric), output={})

    def _rules_task(self, bound: list[rules.BoundRule]) -> Task:
        tables = list(dict.fromkeys(rule.table for rule in bound))
        return Task("rules", tables, options={"rules": rules.rules_file(bound)})


def _sampled(task: Task, node: Element) -> Task:
    if (options := node.find("SampleOptions")) is None:
        return task
    with blaming(node):
        sample = sampling.from_xml(options)
    return dataclasses.replace(task, sample=sample.for_assay(), seed=sample.seed)


def _key_limits(node: Element) -> dict[str, Any]:
    """Reads the limits of a key analysis. Assay's search takes no settings, so they filter what it has found."""
    most = node.get("compositeMax", str(MOST_KEY_COLUMNS))
    limits: dict[str, float] = {"compositeMax": whole_number(most, "compositeMax", 1, MOST_KEY_COLUMNS)}
    for name, default in (("minPKUniquenessPercent", "0"), ("maxOrphanFKPercent", "100")):
        percent = number(node.get(name, default), name)
        if not 0 <= percent <= 100:
            raise AssayError(f"{name} takes a number from 0 to 100.")
        limits[name] = float(percent)
    return limits
