"""A table's own rules, in a run."""

from pathlib import Path
from typing import Any

from assay.documents import parse_document
from assay.errors import AssayError, unknown_name
from assay.quality.rules.rule_set import RuleSet, TableRules
from assay.quality.suggest import as_yaml, suggest_rules
from assay.sources import Found, ReadContext, load, open_rows
from assay.sources.model import ReadLog
from assay.workspace.runs.orders import RunContext
from assay.workspace.tables.kinds import SuggestionsView, TableView, TrialView
from assay.workspace.tables.model import RULES_NAME, TableRef
from assay.workspace.tables.task_tables import Failures, find_task_tables


def find_table(asked: TableView, run: RunContext, context: ReadContext) -> tuple[Found, list[Found]]:
    """The table, and all those of its file."""
    failures = Failures()
    tables = find_task_tables([TableRef(asked.source, asked.table)], run.bounds, context, failures)
    for cause in failures.values():
        raise AssayError(cause)
    parts = {table.part: table.found for table in tables}
    if asked.part not in parts:
        raise unknown_name("table", asked.part or asked.table, filter(None, parts), where=asked.table)
    return parts[asked.part], list(parts.values())


def rules_for(found: Found, text: str) -> TableRules | None:
    if not text:
        return None
    rule_set = RuleSet(parse_document(text.encode(), Path(RULES_NAME)))
    rule_set.check_tables([found.name])
    return rule_set.for_table(found.name)


def trial(asked: TrialView, run: RunContext, context: ReadContext) -> dict[str, Any]:
    found, _ = find_table(asked, run, context)
    if rules := rules_for(found, asked.rules):
        rules.validate(open_rows(found, context, ReadLog()).schema)
    return {"is_valid": True}


def suggestions(asked: SuggestionsView, run: RunContext, context: ReadContext) -> dict[str, Any]:
    """Each with its entry as a rules file has it."""
    found, _ = find_table(asked, run, context)
    suggested = suggest_rules(load(found, context), context, values=True)
    drafts = [draft for group in suggested.groups for draft in group]
    lines = [line.removeprefix("  - ") for line in as_yaml([suggested]).split("\n") if line.startswith("  - ")]
    return {
        "rules": [
            {"name": draft.keys["name"], "reason": draft.reason, "entry": line.removesuffix(f"  # {draft.reason}")}
            for draft, line in zip(drafts, lines, strict=True)
        ]
    }
