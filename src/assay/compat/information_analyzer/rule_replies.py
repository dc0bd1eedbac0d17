"""Writes the results of rules and metrics, judged by the benchmarks that they had when they ran."""

import itertools
from collections import defaultdict
from collections.abc import Iterator
from fractions import Fraction
from xml.etree.ElementTree import Element

from assay.compat.information_analyzer.definitions import Definitions, Kind
from assay.compat.information_analyzer.formulas import Benchmark, Counts, value_of
from assay.compat.information_analyzer.markup import element, one_of, parse
from assay.compat.information_analyzer.rules import OUTPUT_TYPES, expression_of
from assay.compat.information_analyzer.status import outcome_of
from assay.compat.information_analyzer.stored import Part, runs_of, runtime_meta_data
from assay.errors import AssayError
from assay.workspace.interface import Workspace
from assay.workspace.runs.model import Run
from assay.workspace.tables.model import TableRef, Task

MOST_EXECUTIONS = 100


def rule_history(workspace: Workspace, project: str, name: str) -> Element:
    definitions = Definitions(workspace.project_definitions(project))
    rule = definitions.named("executable rule", name)
    definition = definitions.named("rule definition", rule.attrib["of"])
    history = _history(workspace, runs_of(workspace, project, "DataRule", rule.attrib["name"]), "RuleExecutionResult")
    rules = element("ExecutableRules", element("ExecutableRule", history, name=rule.get("name")))
    owner = element(definition.tag, rules, name=definition.get("name"))
    return element("Project", element("DataRuleDefinitions", owner), name=project)


def metric_history(workspace: Workspace, project: str, name: str) -> Element:
    name = _spelling(workspace, project, "metric", name)
    history = _history(workspace, runs_of(workspace, project, "Metric", name), "MetricExecutionResult")
    return element("Project", element("Metrics", element("Metric", history, name=name)), name=project)


def output_table(workspace: Workspace, project: str, name: str, most_rows: int | None) -> Element:
    """Lists the first failing records of a rule's last run, as many as its stored result holds."""
    name = _spelling(workspace, project, "executable rule", name)
    if not (last := _last_result(workspace, project, name)):
        raise AssayError(f"The rule {name!r} has no successful run yet. Start one with -runTasks.")
    task, tables = last
    for definition in parse(task.labels["xml"]).iter("OutputDefinition"):
        if (kind := one_of(definition, "type", OUTPUT_TYPES, OUTPUT_TYPES[0])) != OUTPUT_TYPES[0]:
            raise AssayError(f"An output table of the type {kind} is not supported. Only failing records are kept.")
    table = tables[0]
    output = task.labels["output"] or {column: column for column in table["rules"][0]["columns"]}
    kept = [column.casefold() for column in table["marked_columns"]]
    if lost := [column for column in output.values() if kept and column.casefold() not in kept]:
        raise AssayError(f"The column {lost[0]} is not in the stored records. Take it out of the OutputDefinition.")
    rows = [
        element("Row", *(element("Value", row["cells"][kept.index(each.casefold())]) for each in output.values()))
        for row in table["marked_rows"]
        if name in row["rules"]
    ][:most_rows]
    columns = (element("OutputColumn", name=title, type="column", value=column) for title, column in output.items())
    failed = _counts(tables)[name].failed
    return element("OutputTable", element("Columns", *columns), element("Rows", *rows), nbFailed=failed)


def latest_counts(workspace: Workspace, project: str) -> dict[TableRef, dict[str, Counts]]:
    """Returns the counts of each rule's last successful run, by table and then by the rule's name."""
    found: dict[TableRef, dict[str, Counts]] = defaultdict(dict)
    for rule in Definitions(workspace.project_definitions(project)).all("executable rule"):
        name = rule.attrib["name"]
        if last := _last_result(workspace, project, name):
            task, tables = last
            found[task.tables[0]][name] = _counts(tables)[name]
    return found


def _spelling(workspace: Workspace, project: str, kind: Kind, name: str) -> str:
    return Definitions(workspace.project_definitions(project)).named(kind, name).attrib["name"]


def _last_result(workspace: Workspace, project: str, rule: str) -> tuple[Task, list[Part]] | None:
    for run, task in runs_of(workspace, project, "DataRule", rule, "succeeded"):
        status, _ = outcome_of(workspace, run)
        if status == "successful":
            return task, workspace.run_result(run.id)["tables"]
    return None


def _counts(tables: list[Part]) -> dict[str, Counts]:
    """Returns each rule's counts, added up over a workbook's sheets."""
    counts: dict[str, Counts] = {}
    for rule in (rule for table in tables for rule in table["rules"]):
        earlier = counts.get(rule["name"], Counts(0, 0))
        counts[rule["name"]] = Counts(earlier.records + rule["checked"], earlier.failed + rule["failed"])
    return counts


def _history(workspace: Workspace, runs: Iterator[tuple[Run, Task]], tag: str) -> Element:
    runs = itertools.islice(runs, MOST_EXECUTIONS)
    return element("ExecutionHistory", *(_execution(workspace, run, task, tag) for run, task in runs))


def _execution(workspace: Workspace, run: Run, task: Task, tag: str) -> Element:
    status, _ = outcome_of(workspace, run)
    about = {"id": run.id, "status": status, "startTime": run.started, "endTime": run.ended, "runBy": run.user}
    if status != "successful":
        return element(tag, element("RuntimeMetaData", sampleUsed=task.sample is not None), **about)
    tables = workspace.run_result(run.id)["tables"]
    defined = parse(task.labels["xml"])
    counts = _counts(tables)
    meta_data = runtime_meta_data(run, tables[0])
    if defined.tag == "Metric":
        value = value_of(expression_of(defined), {name.casefold(): each for name, each in counts.items()})
        verdicts = [_verdict("MetricBenchmarkResult", Benchmark.of(b), value) for b in defined.iter("MetricBenchmark")]
        return element(tag, meta_data, *verdicts, **about, timeStamp=run.ended, value=_float(value))
    name = defined.attrib["name"]
    whole = counts.pop(name)
    members = [
        element("RuleResult", ruleName=member.removeprefix(f"{name}: "), **_figures(each))
        for member, each in counts.items()
    ]
    benchmarks = element("Benchmarks", *_judged(defined, whole))
    return element(tag, meta_data, benchmarks, *members, **about, **_figures(whole))


def _judged(rule: Element, counts: Counts) -> Iterator[Element]:
    for node in rule.iter("ValidityBenchmark"):
        benchmark = Benchmark.of(node)
        verdict = _verdict("ValidityBenchmarkResult", benchmark, counts.figure(str(benchmark.figure)))
        yield element(node.tag, verdict, **node.attrib)


def _verdict(tag: str, benchmark: Benchmark, value: Fraction | None) -> Element:
    return element(tag, result="passed" if benchmark.is_met(value) else "failed")


def _figures(counts: Counts) -> dict[str, object]:
    return {
        "nbOfRecords": counts.records,
        "nbPassed": counts.records - counts.failed,
        "nbFailed": counts.failed,
        "percentPassed": _float(counts.figure("percent_met")),
        "percentFailed": _float(counts.figure("percent_not_met")),
    }


def _float(value: Fraction | None) -> float | None:
    return None if value is None or abs(value) > 1e300 else float(value)  # A larger fraction may overflow a float.
