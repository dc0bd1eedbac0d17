"""Writes profiles as the vendor's column analysis results, and lists projects with their columns."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from xml.etree.ElementTree import Element

from assay.compat.information_analyzer.catalog import ALL, Catalog
from assay.compat.information_analyzer.definitions import Definitions
from assay.compat.information_analyzer.markup import element
from assay.compat.information_analyzer.stored import ColumnResult, Part, latest_columns, percent, runtime_meta_data
from assay.errors import unknown_name
from assay.workspace.connect import every
from assay.workspace.interface import Workspace
from assay.workspace.tables.model import Project, TableRef

_TYPES = {"text": "string", "empty": "string", "timestamp": "datetime"}
_CLASSES = {"email": "Email Address", "phone": "Phone Number", "credit_card": "Credit Card Number"}
_CLASSES |= {"ip_address": "IP Address", "iban": "IBAN", "url": "URL", "uuid": "UUID"}
_DONE = "processing_completed"


def projects(workspace: Workspace) -> Element:
    listed = every(workspace.list_projects, "name")
    return element("Projects", *(element("Project", _description(each), name=each.name) for each in listed))


def project(workspace: Workspace, name: str) -> Element:
    """Describes a project. Registering a table reads no columns, so they come from its last column analysis."""

    def columns(table: TableRef) -> Element:
        return element("", *(element("Column", name=each.column["name"]) for each in latest_columns(workspace, table)))

    catalog = Catalog(workspace, name)
    sources = catalog.data_sources((table, columns(table)) for table in catalog.all())
    descriptions = [_description(each) for each in every(workspace.list_projects, "name") if each.name == name]
    definitions = Definitions(workspace.project_definitions(name))
    return element("Project", *descriptions, sources, *definitions.as_xml(), name=name)


def _description(project: Project) -> Element | None:
    return element("description", project.description) if project.description else None


def columns_reply(
    workspace: Workspace, project: str, name: str | None, results: Callable[[ColumnResult, int], list[Element]]
) -> Element:
    """Lists the named columns, each with what `results` makes of it. A table that was never analysed has none."""
    catalog = Catalog(workspace, project)
    asked: dict[TableRef, list[str]] = defaultdict(list)
    for table, column in catalog.find(name, has_column=True) if name else [(each, ALL) for each in catalog.all()]:
        asked[table].append(column.casefold())

    def filled(table: TableRef) -> Iterator[tuple[TableRef, Element]]:
        found = latest_columns(workspace, table)
        names = [each.column["name"] for each in found]
        if found and len(asked) == 1 and not {ALL, *map(str.casefold, names)} & set(asked[table]):
            raise unknown_name("analysed column", asked[table][0], names, where=catalog.name_of(table))
        for sheet in dict.fromkeys(each.sheet for each in found) or [None]:
            columns = [
                element("Column", element("ColumnAnalysisResults", *results(each, position)), name=each.column["name"])
                for position, each in enumerate((each for each in found if each.sheet == sheet), 1)
                if ALL in asked[table] or each.column["name"].casefold() in asked[table]
            ]
            yield table, element("", *columns, sheet=sheet)

    return element("Project", catalog.data_sources(pair for table in asked for pair in filled(table)), name=project)


def properties(result: ColumnResult, position: int) -> list[Element]:
    column = result.column
    rows = result.table["rows"]
    date = result.run.ended
    kind = "not_constrained"
    if column["distinct"] == 1 and rows > 1:
        kind = "constant"
    elif column["unique"] == rows and rows > 0:
        kind = "unique"
    cardinality = element(
        "Cardinality",
        count=column["distinct"],
        inferredCardinalityType=kind,
        maxValue=column["max"],
        minValue=column["min"],
        percent=percent(column["distinct"], rows),
        selectedCardinalityType=kind,
        sequence=position,
        totalRows=rows,
    )
    inferred = _inferred(column)
    types = {f"{side}{name}": value for side in ("inferred", "selected") for name, value in inferred.items()}
    named = _CLASSES.get(column["class"]) or (column["class"] or "unknown").replace("_", " ").title()
    data_class = element(
        "DataClass", classificationDate=date, classificationStatus=_DONE, inferredClass=named, selectedClass=named
    )
    usual = next(iter(column["patterns"]), {"pattern": "NA", "count": rows})
    done = {"analysisDate": date, "analysisStatus": _DONE}
    return [
        runtime_meta_data(result.run, result.table),
        cardinality,
        element("DataType", **types),
        *([data_class] if result.task is None or result.task.options.get("classes", True) else []),
        element("Format", **done, generalFormat=usual["pattern"], generalFormatPercent=percent(usual["count"], rows)),
        element("CompletenessAnalysis", **done),
        element("DomainAnalysis", **done),
        element("Notes"),
    ]


def _inferred(column: Part) -> dict[str, object]:
    """Returns the attributes of `DataType`. An integer gets the narrowest type that holds its extremes."""
    kind = _TYPES.get(column["type"], column["type"])
    precision = 0
    scale = 0
    ends = [end for end in (column["min"], column["max"]) if re.fullmatch(r"-?\d{1,38}", end or "")]
    if kind == "integer":
        precision = max((len(end.lstrip("-")) for end in ends), default=0)
        kind = _integer_type(*map(int, ends)) if len(ends) == 2 else "decimal"
    elif exact := re.fullmatch(r"DECIMAL\((\d+), ?(\d+)\)", column["sql_type"] or ""):
        precision, scale = map(int, exact.groups())
    elif kind == "decimal" and column["sql_type"]:
        kind = "dfloat"
    return {
        "IsConstant": column["distinct"] == 1,
        "IsEmpty": column["distinct"] == 0,
        "Length": column["length"]["max"] if column["length"] else 0,
        "Nullability": column["missing"] > 0,
        "Precision": precision,
        "Scale": scale,
        "Type": kind,
    }


def _integer_type(least: int, most: int) -> str:
    for bits in (8, 16, 32, 64):
        if -(2 ** (bits - 1)) <= least and most < 2 ** (bits - 1):
            return f"int{bits}"
    return "decimal"


def frequencies(result: ColumnResult, position: int) -> list[Element]:
    column = result.column
    rows = result.table["rows"]
    is_captured = result.task is None or result.task.labels.get("frequencies", True)
    values = [
        element("Value", each["value"], frequency=each["count"], percent=percent(each["count"], rows))
        for each in (column["values"] if is_captured else [])
    ]
    return [element("FrequencyDistribution", *values, nbOfDistinctValues=column["distinct"])]


def formats(result: ColumnResult, position: int) -> list[Element]:
    listed = [
        element(
            "Format",
            generalFormat=each["pattern"],
            generalFormatPercent=percent(each["count"], result.table["rows"]),
            recordCount=each["count"],
        )
        for each in result.column["patterns"]
    ]
    return [element("FormatDistribution", *listed, nbOfFormats=result.column["distinct_patterns"])]
