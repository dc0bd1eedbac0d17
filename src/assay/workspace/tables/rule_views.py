"""The views on a table's rules: whether a text of rules fits it, and which rules to suggest for it."""

from pathlib import Path
from typing import Any

from assay.documents import parse_document
from assay.errors import AssayError, unknown_name
from assay.quality.rules.rule_set import RuleSet
from assay.quality.suggest import one_line, suggest_rules
from assay.sources import ReadContext, load, open_rows
from assay.sources.model import ReadLog
from assay.workspace.runs.orders import RunContext
from assay.workspace.tables.kinds import SuggestionsView, TableView, TrialView
from assay.workspace.tables.model import RULES_NAME, TableRef
from assay.workspace.tables.task_tables import Failures, TaskTable, find_task_tables


def find_table(view: TableView, run: RunContext, context: ReadContext) -> TaskTable:
    ref, failures = TableRef(view.source, view.table), Failures()
    parts = {table.part: table for table in find_task_tables([ref], run.bounds, context, failures)}
    if failures:
        raise AssayError(*failures.values())
    if view.part not in parts:
        raise unknown_name("table", view.part or view.table, filter(None, parts), where=view.table)
    return parts[view.part]


def trial(view: TrialView, run: RunContext, context: ReadContext) -> dict[str, Any]:
    found = find_table(view, run, context).found
    rule_set = RuleSet(parse_document(view.rules.encode(), Path(RULES_NAME)))
    rule_set.for_tables([found.name])[found.name].validate(open_rows(found, context, ReadLog()).schema)
    return {"is_valid": True}


def suggestions(view: SuggestionsView, run: RunContext, context: ReadContext) -> dict[str, Any]:
    """Gives each suggested rule's name, the reason for it, and its entry for a rules file."""
    suggested = suggest_rules(load(find_table(view, run, context).found, context), context, values=True)
    drafts = [draft for group in suggested.groups for draft in group]
    return {
        "rules": [{"name": each.keys["name"], "reason": each.reason, "entry": one_line(each.keys)} for each in drafts]
    }
