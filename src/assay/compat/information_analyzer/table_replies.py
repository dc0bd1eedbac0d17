"""Writes findings as the vendor's data quality analysis, and keys and foreign keys as its key analyses."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from statistics import fmean
from xml.etree.ElementTree import Element

from assay.compat.information_analyzer.catalog import Catalog
from assay.compat.information_analyzer.formulas import Counts
from assay.compat.information_analyzer.markup import element
from assay.compat.information_analyzer.rule_replies import latest_counts
from assay.compat.information_analyzer.stored import Part, analyses, by_sheet, percent, runs_of
from assay.workspace.interface import Workspace
from assay.workspace.tables.model import TableRef, Task

_PROBLEMS = {
    "missing": "Missing values",
    "placeholder": "Inconsistent missing value representations",
    "wrong_type": "Data type violations",
    "wrong_class": "Data class violations",
    "case": "Inconsistent capitalization",
    "outlier": "Values out of range",
    **dict.fromkeys(["rare_format", "spacing", "unit"], "Format violations"),
    **dict.fromkeys(["repeated_key", "duplicate_row"], "Duplicated values"),
}
_OTHER_PROBLEMS = "Suspect values"


def data_quality(workspace: Workspace, project: str, name: str | None) -> Element:
    catalog = Catalog(workspace, project)
    tables = catalog.tables(name) if name else catalog.all()
    rules = latest_counts(workspace, project)
    filled = []
    for table in tables:
        _, parts = next(analyses(workspace, table, "check"), (0, {}))
        sheets = [_quality(part, sheet, rules.get(table, {})) for sheet, part in parts.items()]
        filled += [(table, each) for each in sheets or [element("")]]
    return element("Project", catalog.data_sources(filled), name=project)


def _quality(table: Part, sheet: str | None, rules: Mapping[str, Counts]) -> Element:
    """Scores a table as a mean in which Assay's score counts once for each column, and each rule's pass rate once."""
    columns = []
    scores = [table["score"] / 100] * len(table["columns"])
    for column in table["columns"]:
        score = round(column["score"] / 100, 3)
        problems = _problems(_found(table, column["name"]))
        columns.append(element("Column", problems, name=column["name"], qualityScore=score if score < 1 else None))
    scores += [1 - counts.failed / counts.records for counts in rules.values() if counts.records]
    broken = [
        _problem("Rule violations", rule, each.failed, each.records) for rule, each in rules.items() if each.failed
    ]
    return element(
        "", *columns, _problems([*_found(table, None), *broken]), qualityScore=fmean(scores or [1]), sheet=sheet
    )


def _found(table: Part, column: str | None) -> Iterator[Element]:
    counts: Counter[str] = Counter()
    messages: dict[str, list[str]] = {}
    for finding in table["findings"]:
        if finding["column"] == column:
            name = _PROBLEMS.get(finding["kind"], _OTHER_PROBLEMS)
            counts[name] += finding["count"]
            messages.setdefault(name, []).append(finding["message"])
    return (_problem(name, " ".join(messages[name]), count, table["rows"]) for name, count in counts.items())


def _problem(name: str, description: str, count: int, rows: int) -> Element:
    return element(
        "DataQualityProblem",
        confidence=1.0,
        description=description,
        frequency=count,
        prevalence=count / rows,
        problemCode=name.title().replace(" ", ""),
        problemName=name,
    )


def _problems(problems: Iterable[Element]) -> Element | None:
    listed = list(problems)
    return element("DataQualityProblems", *listed) if listed else None


def key_analysis(workspace: Workspace, project: str, name: str | None) -> Element:
    """Reports each table's keys from its last key analysis, and its foreign keys from its last PK-FK analysis."""
    catalog = Catalog(workspace, project)
    tables = catalog.tables(name) if name else catalog.all()
    keys = {table: [element("")] for table in tables}
    newest_run = dict.fromkeys(tables, 0)
    links: list[Element] = []
    for task_type in ("MultiColumnPKAnalysis", "CrossDomainAnalysis"):
        waiting = set(tables)
        for run, task in runs_of(workspace, project, task_type, status="succeeded"):
            fresh = waiting.intersection(task.tables)
            if not fresh:
                continue
            result = workspace.run_result(run.id)
            parts = _parts_by_table(result, task, catalog)
            for table in fresh:
                if run.id > newest_run[table]:
                    newest_run[table] = run.id
                    sheets = by_sheet(table, parts[table])
                    keys[table] = [element("", _keys(part, task), sheet=sheet) for sheet, part in sheets.items()]
            if task_type == "CrossDomainAnalysis":
                refs = {part["name"]: table for table, own in parts.items() for part in own}
                found = (link for link in _links_within_limits(result, task) if refs[link["table"]] in fresh)
                links += [_link(link, refs, catalog) for link in found]
            waiting -= fresh
            if not waiting:
                break
    sources = catalog.data_sources((table, each) for table in tables for each in keys[table])
    return element("Project", sources, *links, name=project)


def _parts_by_table(result: Part, task: Task, catalog: Catalog) -> dict[TableRef, list[Part]]:
    """Assigns a result's tables to the task's. They are in the same order, but a workbook has one for each sheet."""
    waiting = result["tables"][::-1]
    parts = {}
    for table in task.tables:
        parts[table] = own = [waiting.pop()]
        while catalog.is_file(table) and waiting and waiting[-1]["source"] == own[0]["source"]:
            own.append(waiting.pop())
    return parts


def _uniqueness(table: Part, columns: list[str]) -> float:
    """Returns the percentage of rows whose key is filled and occurs only once."""
    near = [key for key in table["near_keys"] if set(key["columns"]) == set(columns)]
    return 100 - percent(sum(key["repeated"]["count"] + key["missing"]["count"] for key in near), table["rows"])


def _is_within_limits(table: Part, columns: list[str], task: Task) -> bool:
    is_short = len(columns) <= task.labels["compositeMax"]
    return bool(is_short and _uniqueness(table, columns) >= task.labels["minPKUniquenessPercent"])


def _keys(table: Part, task: Task) -> Element:
    found = [*table["keys"], *(key["columns"] for key in table["near_keys"])]
    keys = [
        element(
            "MultiColumnKey" if len(columns) > 1 else "SingleColumnKey",
            *(element("Column", name=column) for column in columns),
            uniquePercent=_uniqueness(table, columns),
        )
        for columns in found
        if _is_within_limits(table, columns, task)
    ]
    groups = [
        element(f"{tag}s", *(key for key in keys if key.tag == tag)) for tag in ("SingleColumnKey", "MultiColumnKey")
    ]
    return element("KeyAnalysisResult", *groups, nbPrimaryKeyCandidates=len(keys))


def _links_within_limits(result: Part, task: Task) -> Iterator[Part]:
    tables = {part["name"]: part for part in result["tables"]}
    for link in result["foreign_keys"]:
        has_few_orphans = percent(link["orphans"]["count"], link["checked"]) <= task.labels["maxOrphanFKPercent"]
        if has_few_orphans and _is_within_limits(tables[link["references"]], link["to"], task):
            yield link


def _link(link: Part, refs: Mapping[str, TableRef], catalog: Catalog) -> Element:
    def key(tag: str, table: str, columns: list[str]) -> Element:
        return element(tag, *(element("Column", name=catalog.name_of(refs[table], column)) for column in columns))

    orphans = link["orphans"]["count"]
    checked = link["checked"]
    integrity = element(
        "ForeignKeyToPrimaryKey",
        integrityTotal=checked - orphans,
        integrityTotalPercentage=percent(checked - orphans, checked),
        totalValuesTotal=checked,
        violationsTotal=orphans,
        violationsTotalPercentage=percent(orphans, checked),
    )
    sides = key("PrimaryKey", link["references"], link["to"]), key("ForeignKey", link["table"], link["columns"])
    return element("ForeignKeyCandidate", *sides, integrity)
