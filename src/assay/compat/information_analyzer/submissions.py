"""Handles the requests that carry a project's XML. Each is validated in full before it changes anything."""

from collections.abc import Iterator
from xml.etree.ElementTree import Element

from assay.compat.information_analyzer import rules
from assay.compat.information_analyzer.catalog import Catalog
from assay.compat.information_analyzer.definitions import Definitions
from assay.compat.information_analyzer.markup import element
from assay.compat.information_analyzer.tasks import Planner
from assay.compat.information_analyzer.vocabulary import read_project
from assay.errors import AssayError
from assay.workspace.connect import every
from assay.workspace.interface import Workspace
from assay.workspace.tables.model import Task


def define(workspace: Workspace, content: bytes, *, may_replace: bool) -> Element:
    """Handles `create`, or with `may_replace`, `update`."""
    project = read_project(content)
    name = project.attrib["name"]
    description = project.findtext("description", "").strip()
    stored = next((each for each in every(workspace.list_projects, "name") if each.name == name), None)
    if stored and description not in ("", stored.description):
        raise AssayError("Changing a project's description is not supported. Remove it from the XML.")
    is_new = stored is None and not may_replace
    definitions = Definitions([] if is_new else workspace.project_definitions(name))
    catalog = Catalog(workspace, name, is_new=is_new, may_define=True)
    for table in _data_sources(project):
        catalog.add(table)
    definitions.merge(project, may_replace=may_replace)
    for definition in definitions.affected("rule definition"):
        rules.check_definition(definition, definitions)
    for rule in definitions.affected("executable rule"):
        rules.bind(rule, definitions, catalog)
    for metric in definitions.affected("metric"):
        rules.rules_of_metric(metric, definitions)
    tasks = Planner(workspace, catalog, definitions).plan(project)

    if is_new:
        workspace.add_project(name, description)
    catalog.save()
    workspace.set_definitions(name, definitions.changed)
    return _submit(workspace, name, tasks)


def execute_tasks(workspace: Workspace, content: bytes) -> Element:
    project = read_project(content)
    if project.find("Tasks/*") is None:
        raise AssayError("The XML holds no Tasks. To define rules or register tables, use create or update.")
    if any(child.tag != "Tasks" for child in project):
        return define(workspace, content, may_replace=True)
    name = project.attrib["name"]
    return _submit(workspace, name, Planner(workspace, Catalog(workspace, name, may_define=True)).plan(project))


def expand_tasks(workspace: Workspace, content: bytes, *, register: bool) -> Element:
    """Returns the same tasks with their wildcards resolved, and each table named once, as the source spells it."""
    project = read_project(content)
    if any(each.tag not in ("RunColumnAnalysis", "RunDataQualityAnalysis") for each in project.iterfind("*/*")):
        raise AssayError("expandTasks takes only Tasks for column and data quality analysis.")
    catalog = Catalog(workspace, project.attrib["name"])
    for named in project.iterfind("Tasks/*/*[@name]") if register else ():
        name, has_column = _as_listed(named)
        catalog.add(name, has_column=has_column)
    for task in project.iterfind("Tasks/*"):
        listed = map(_as_listed, task.findall("*[@name]"))
        has_column = task.tag == "RunColumnAnalysis"
        found = [match for name, is_column in listed for match in catalog.find(name, has_column=is_column)]
        task[:] = task.findall("SampleOptions")
        for table, column in dict.fromkeys(found):
            if has_column:
                task.append(element("Column", name=catalog.name_of(table, column)))
            else:
                task.append(element("File" if catalog.is_file(table) else "Table", name=catalog.name_of(table)))
    catalog.save()
    return project


def _as_listed(named: Element) -> tuple[str, bool]:
    """Returns the name, and whether it is a column's. `TABLE.*` becomes `TABLE`, as a table list writes it."""
    name = named.attrib["name"]
    is_all_columns = named.tag == "Column" and name.endswith((".*", ":*"))
    return (name[:-2], False) if is_all_columns else (name, named.tag == "Column")


def _data_sources(project: Element) -> Iterator[str]:
    """Yields the name of each table in `DataSources`. An empty source or schema stands for all that it holds."""
    for source in project.iterfind("DataSources/DataSource"):
        host = source.get("host", "").strip()
        name = source.attrib["name"]
        for container in source if len(source) else [element("Schema", name="*")]:
            for table in [each.attrib["name"] for each in container] or ["*"]:
                if container.tag == "FileFolder":
                    yield f"{host or '*'}:{name}:{container.attrib['name']}:{table}"
                else:
                    yield ".".join(filter(None, [host, name, container.attrib["name"], table]))


def _submit(workspace: Workspace, project: str, tasks: list[Task]) -> Element:
    runs = workspace.submit_tasks(project, tasks) if tasks else []
    scheduled = [
        element("ScheduledTask", scheduleId=run.id, taskType=task.labels["type"])
        for run, task in zip(runs, tasks, strict=True)
    ]
    return element("TaskExecutionReport", element("ScheduledTasks", *scheduled), element("Warnings"))
