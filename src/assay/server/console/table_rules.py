"""A table's rules: how they fared, suggestions to accept, and their editor."""

from typing import Any

import yaml
from fastapi import APIRouter, Response

from assay.quality.model import Check, TableCheck
from assay.report import check_words, outcomes
from assay.server.console.place import AtTable, Place
from assay.server.console.rendering import table_url
from assay.workspace.runs.model import View

router = APIRouter()


@router.get("/table/rules")
def rules_page(place: AtTable) -> Response:
    return _editor(place, place.state.rules)


@router.post("/table/rules")
def save_rules(place: AtTable) -> Response:
    return _saved(place, place.visit.typed("text"))


@router.get("/table/suggestions")
def suggestions_page(place: AtTable) -> Response:
    visit, view = place.visit, None
    with visit.attempt("suggestions"):
        view = visit.awaited(lambda: visit.workspace.view_suggestions(place.source, place.table, place.part))
    taken = _names(place.state.rules)
    rules = [each for each in view.result["rules"] if each["name"] not in taken] if view and view.result else []
    return place.page("table_suggestions.html", view=view, rules=rules)


@router.post("/table/suggestions")
def accept_suggestions(place: AtTable) -> Response:
    entries = list(map(str, place.visit.form.getlist("entry")))
    if not entries:
        return place.visit.go(table_url(place, "/rules"), "No rule was chosen.")
    return _saved(place, with_entries(place.state.rules, entries))


def _saved(place: Place, text: str) -> Response:
    """Only rules that fit the table's columns are stored, so that a slip cannot stop its analyses."""
    visit, workspace, view = place.visit, place.visit.workspace, None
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


def _editor(place: Place, text: str, view: View | None = None) -> Response:
    found, addresses, judged = [], {}, place.state.judged
    if judged and (table := place.result(TableCheck, judged)):
        check = Check("", "", "", table.passed, True, None, None, None, [table])
        found = outcomes.gravest_first(outcomes.outcomes(check, table))
        found = [each for each in found if each.group in ("rule", "metric") or (each.group == "layout" and each.fails)]
        rows = {rule.name: place.rows_url(judged, pick="rules", entry=at) for at, rule in enumerate(table.rules)}
        addresses = rows if place.state.rules else {}
    shown = {"found": found, "addresses": addresses, "verdict": outcomes.verdict(found), "words": check_words}
    return place.page("table_rules.html", text=text, view=view, **shown)


def _rules_node(text: str) -> tuple[Any, Any]:
    """The document, and its list of rules. Stored text is valid YAML."""
    root = yaml.compose(text, yaml.SafeLoader)
    return root, next((value for key, value in root.value if key.value == "rules"), None) if root else None


def _names(text: str) -> set[str]:
    rules = _rules_node(text)[1]
    entries = rules.value if isinstance(rules, yaml.SequenceNode) else []
    return {value.value for entry in entries for key, value in entry.value if key.value == "name"}


def with_entries(text: str, entries: list[str]) -> str:
    """A rules file with more entries at the start of `rules`. All that it held stays as it was written."""
    root, rules = _rules_node(text)
    if rules is None and root and root.flow_style:
        at, added = root.start_mark.index + 1, f"rules: [{', '.join(entries)}], "
    elif rules is None:
        at = root.start_mark.index if root else len(text)
        indent = " " * root.start_mark.column if root else ""
        added = "rules:\n" + "".join(f"{indent}  - {entry}\n" for entry in entries) + indent
    elif not isinstance(rules, yaml.SequenceNode):  # it is empty
        at, added = rules.start_mark.index, f" [{', '.join(entries)}]"
    elif rules.flow_style:
        at, added = rules.start_mark.index + 1, ", ".join(entries) + (", " if rules.value else "")
    else:
        at = text.rindex("-", 0, rules.start_mark.index + 1)  # a list that is not indented starts after its dash
        indent = " " * (at - text.rfind("\n", 0, at) - 1)
        added = "".join(f"- {entry}\n{indent}" for entry in entries)
    return text[:at] + added + text[at:]
