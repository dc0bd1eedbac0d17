"""The elements and attributes of a project's XML that Assay knows. Any other is refused, so that none is skipped."""

from xml.etree.ElementTree import Element

from assay.compat.information_analyzer.markup import described, parse, required
from assay.errors import AssayError

_NOTES = "description LongDescription Notes Policies Terms"
# Each element's attributes, and then its children. One marked ? may stand only once.
_KNOWN = {
    "Project": ("name", "description? DataSources DataRuleDefinitions Metrics Folders Tasks"),
    "DataSources": ("", "DataSource"),
    "DataSource": ("name host", "Schema FileFolder"),
    "Schema": ("name", "Table"),
    "FileFolder": ("name", "FileName"),
    "Table": ("name", "Column"),
    "FileName": ("name", "Column"),
    "File": ("name", ""),
    "Column": ("name", ""),
    "Folders": ("", "Folder"),
    "Folder": ("name", _NOTES),
    "DataRuleDefinitions": ("", "DataRuleDefinition RuleSetDefinition"),
    "DataRuleDefinition": ("name folder status", f"{_NOTES} expression? Variables ExecutableRules"),
    "RuleSetDefinition": (
        "name folder status separateVariablesByRule",
        f"{_NOTES} RuleDefinitionReference Variables ExecutableRules",
    ),
    "RuleDefinitionReference": ("ruleName", ""),
    "Variables": ("", "Variable"),
    "Variable": ("name dataType", ""),
    "ExecutableRules": ("", "ExecutableRule"),
    "ExecutableRule": (
        "name folder status excludeDuplicates",
        f"{_NOTES} Bindings OutputDefinition? Benchmarks JoinConditions",
    ),
    "Bindings": ("", "Binding"),
    "Binding": ("var", "Column Constant"),
    "Constant": ("stringValue numericValue", ""),
    "OutputDefinition": ("type", "OutputColumn"),
    "OutputColumn": ("name type value", ""),
    "Benchmarks": ("", "ValidityBenchmark"),
    "ValidityBenchmark": ("metric operator value", ""),
    "Metrics": ("", "Metric"),
    "Metric": ("name folder status", f"{_NOTES} expression? MetricBenchmark?"),
    "MetricBenchmark": ("operator value", ""),
    "Tasks": (
        "",
        "RunColumnAnalysis RunDataQualityAnalysis RunPrimaryKeyAnalysis RunMultiColumnKeyAnalysis RunPKFKAnalysis "
        "RunRules RunMetrics",
    ),
    "RunColumnAnalysis": (
        "analyzeColumnProperties analyzeDataClasses captureFDResultsType minFDCaptureSize maxFDCaptureSize",
        "SampleOptions? Column",
    ),
    "RunDataQualityAnalysis": ("forceColumnAnalysis analyzeDataClasses", "SampleOptions? Table File"),
    "RunPrimaryKeyAnalysis": ("compositeMax", "SampleOptions? Table File"),
    "RunMultiColumnKeyAnalysis": ("compositeMax", "SampleOptions? Table File"),
    "RunPKFKAnalysis": ("compositeMax minPKUniquenessPercent maxOrphanFKPercent", "SampleOptions? Table File"),
    "RunRules": ("", "SampleOptions? ExecutableRule"),
    "RunMetrics": ("", "SampleOptions? Metric"),
    "SampleOptions": ("type size percent seed nthValue nthvalue", ""),
}
_WITH_TEXT = ("description", "LongDescription", "expression")


def read_project(content: bytes) -> Element:
    project = parse(content)
    if project.tag != "Project":
        raise AssayError(f"The XML's root must be iaapi:Project, not {project.tag}.")
    _vet(project)
    return project


def _vet(node: Element, *, is_mention: bool = False) -> None:
    """Refuses unknown attributes, children and text. A mention, such as a table in a task, may have only a name."""
    known = ("name", "") if is_mention else _KNOWN.get(node.tag, ("", ""))
    attributes, children = map(str.split, known)
    for name in node.attrib:
        if name not in attributes and not name.startswith("{"):  # Others' such as xsi:schemaLocation may stay.
            raise AssayError(f"The attribute {name} of {described(node)} is not supported. Remove it.")
    if "name" in attributes:
        node.set("name", required(node, "name"))
    if node.tag not in _WITH_TEXT and "".join([node.text or "", *(child.tail or "" for child in node)]).strip():
        raise AssayError(f"{described(node)} holds text, which has no meaning there. Remove it.")
    if node.tag == "JoinConditions" and len(node):
        raise AssayError("JoinConditions are not supported. Use in_reference_column, or bind to a view that joins.")
    for child in node:
        if child.tag not in children and f"{child.tag}?" not in children:
            takes = f" It takes {', '.join(children).replace('?', '')}." if children else ""
            raise AssayError(f"{child.tag} is not supported in {described(node)}.{takes}")
        if f"{child.tag}?" in children and node.find(child.tag) is not child:
            raise AssayError(f"{described(node)} has more than one {child.tag}. Keep one.")
        _vet(child, is_mention=node.tag.startswith("Run") and child.tag != "SampleOptions")
