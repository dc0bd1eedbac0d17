"""A table's rules: how they fared, suggestions to accept, and their editor."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal

import yaml
from fastapi import APIRouter, Response

from assay.quality.model import Check, TableCheck
from assay.quality.suggest import one_line
from assay.report import check_words, outcomes
from assay.server.console.place import AtTable, Place
from assay.server.console.rendering import table_url
from assay.workspace.runs.model import ViewAnswer
from assay.workspace.tables.model import Definition

router = APIRouter()


@router.get("/table/rules")
def rules_page(place: AtTable) -> Response:
    return _editor(place, place.state.rules)


@router.post("/table/rules")
def save_rules(place: AtTable) -> Response:
    return _saved(place, place.visit.typed("text"))


@router.post("/table/rules/forget")
def forget_task_rules(place: AtTable) -> Response:
    visit = place.visit
    visit.workspace.forget_task_rules(place.source, place.table, visit.typed("project"), place.part)
    return visit.go(table_url(place, "/rules"), "Removed the results of the rules that came with tasks.")


@router.get("/table/suggestions")
def suggestions_page(place: AtTable) -> Response:
    visit = place.visit
    view = None
    with visit.attempt("suggestions"):
        view = visit.awaited(lambda: visit.workspace.view_suggestions(place.source, place.table, place.part))
    taken = values_under(place.state.rules, "rules", "name")
    rules = [each for each in view.result["rules"] if each["name"] not in taken] if view and view.result else []
    return place.page("table_suggestions.html", view=view, rules=rules)


@router.post("/table/suggestions")
def accept_suggestions(place: AtTable) -> Response:
    entries = list(map(str, place.visit.form.getlist("entry")))
    if not entries:
        return place.visit.go(table_url(place, "/rules"), "No rule was chosen.")
    return _saved(place, with_entries(place.state.rules, entries))


@router.post("/table/findings/{word}")
def decide_finding(place: AtTable, word: Literal["dismiss", "accept"]) -> Response:
    """Adds a finding to the table's own rules. Only a dismissal changes what an analysis finds."""
    visit, workspace = place.visit, place.visit.workspace
    text, id = workspace.table_state(place.source, place.table, place.part).rules, visit.typed("id")
    if id not in values_under(text, word, "id"):
        text = with_entries(text, [one_line({"id": id})], word)
    with visit.attempt("rules"):
        workspace.set_table_rules(place.source, place.table, text, place.part)
        if word == "accept":
            return visit.go(table_url(place), "Added to the table's rules. A fix now applies these suggestions.")
        workspace.analyse_tables(place.source, [place.table])
        return visit.go(table_url(place), "Dismissed in the table's rules, where you can take it back.")
    return _editor(place, text)


def _saved(place: Place, text: str) -> Response:
    """Only rules that fit the table's columns are stored, so that a slip shows at once."""
    visit, workspace = place.visit, place.visit.workspace
    view = None
    with visit.attempt("rules"):
        if text.strip():
            view = visit.awaited(lambda: workspace.try_table_rules(place.source, place.table, text, place.part))
        if view is None or view.result:
            visit.refuse_stale(workspace.table_state(place.source, place.table, place.part).rules, "The rules file")
            workspace.set_table_rules(place.source, place.table, text, place.part)
            workspace.analyse_tables(place.source, [place.table])
            return visit.go(table_url(place, "/rules"), "Saved the rules." if text.strip() else "Removed the rules.")
    # The page presses Save again for as long as it shows a view, which after a refusal would overrule that.
    return _editor(place, text, None if visit.errors else view)


@dataclass
class _RuleGroup:
    """The table's own rules, or those of one project or job, each as it fared when it was last tested."""

    project: str | None = None
    job: str | None = None
    found: list[outcomes.Judgement] = field(default_factory=list)
    addresses: dict[str, str | None] = field(default_factory=dict)
    """Where each rule's failing rows are shown."""
    times: set[datetime] = field(default_factory=set)
    has_samples: bool = False
    has_task_rules: bool = False
    files: list[Definition] = field(default_factory=list)


def _editor(place: Place, text: str, view: ViewAnswer | None = None) -> Response:
    groups = _as_one_run_saw_them(place) if place.run else _latest_results(place)
    return place.page("table_rules.html", text=text, view=view, groups=groups, outcomes=outcomes, words=check_words)


def _latest_results(place: Place) -> list[_RuleGroup]:
    workspace = place.visit.workspace
    details = workspace.get_table(place.source, place.table, place.part)
    groups: dict[tuple[str | None, str | None], _RuleGroup] = {(None, None): _RuleGroup()}
    for project in details.projects:
        groups[project, None] = _RuleGroup(project, files=workspace.project_definitions(project, "rules"))
    checks = {id: _outcomes_in(place, id) for id in {result.snapshot for result in details.results}}
    for result in details.results:
        group = groups.setdefault((result.project, result.job), _RuleGroup(result.project, result.job))
        outcome = checks[result.snapshot][result.position]
        if outcome.group != "layout" or outcome not in group.found:
            group.found.append(outcome)
        group.has_task_rules |= bool(result.project and not result.file)
        group.times.add(result.time)
        group.has_samples |= result.is_sample
        # A view tests the rule again, and knows neither a job's rules nor those that came with a task.
        is_on_rows = outcome.group == "rule" and not outcome.is_query
        if is_on_rows and not result.job and (result.file or not result.project):
            group.addresses[outcome.name] = place.rows_url(result.snapshot, pick="rules", entry=result.position)
    return [group for group in groups.values() if group.found or group.files]


def _as_one_run_saw_them(place: Place) -> list[_RuleGroup]:
    if not (judged := place.state.judged):
        return []
    found = _outcomes_in(place, judged.id)
    shown = [each for each in found if each.group in ("rule", "metric") or (each.group == "layout" and each.fails)]
    return [_RuleGroup(found=shown, times={judged.time}, has_samples=judged.is_sample)]


def _outcomes_in(place: Place, snapshot: int) -> list[outcomes.Judgement]:
    """Lists a check's judgements in the order in which `LatestResult.position` counts them."""
    table = place.result(TableCheck, snapshot)
    return outcomes.outcomes(Check("", "", "", table.passed, True, None, None, None, [table]), table)


def _list_node(text: str, name: str) -> tuple[Any, Any]:
    """Returns the YAML nodes of the document and of one of its lists, or None for each. Stored text is valid YAML."""
    root = yaml.compose(text, yaml.SafeLoader)
    entries = root.value if root else []
    return root, next((value for key, value in entries if key.value == name), None)


def values_under(text: str, name: str, field: str) -> set[str]:
    """Gives one field of each entry in one of a file's lists, such as the `name` of its `rules`."""
    _, listed = _list_node(text, name)
    entries = listed.value if isinstance(listed, yaml.SequenceNode) else []
    return {value.value for entry in entries for key, value in entry.value if key.value == field}


def with_entries(text: str, entries: list[str], name: str = "rules") -> str:
    """Adds entries at the start of one of a file's lists. All that it held stays as it was written."""
    root, listed = _list_node(text, name)
    if listed is None and root and root.flow_style:
        at = root.start_mark.index + 1
        added = f"{name}: [{', '.join(entries)}], "
    elif listed is None:
        at = root.start_mark.index if root else len(text)
        indent = " " * root.start_mark.column if root else ""
        added = f"{name}:\n" + "".join(f"{indent}  - {entry}\n" for entry in entries) + indent
    elif not isinstance(listed, yaml.SequenceNode):  # it is empty
        at = listed.start_mark.index
        added = f" [{', '.join(entries)}]"
    elif listed.flow_style:
        at = listed.start_mark.index + 1
        added = ", ".join(entries) + (", " if listed.value else "")
    else:
        at = text.rindex("-", 0, listed.start_mark.index + 1)  # a list that is not indented starts after its dash
        indent = " " * (at - text.rfind("\n", 0, at) - 1)
        added = "".join(f"- {entry}\n{indent}" for entry in entries)
    return text[:at] + added + text[at:]
