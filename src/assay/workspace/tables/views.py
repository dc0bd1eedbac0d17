"""The console's views on a table, in their runs' processes: its rows, rules to suggest, and a trial of rules."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from assay.documents import parse_document
from assay.engine import Table
from assay.errors import AssayError, unknown_name
from assay.quality.check import CheckedTable, CheckOptions, Subject, run_check, study_all
from assay.quality.model import Finding
from assay.quality.rules.rule_set import RuleSet
from assay.quality.shown_values import Showing
from assay.quality.suggest import one_line, suggest_rules
from assay.sources import ReadContext, load, open_rows
from assay.sources.model import ReadLog
from assay.sources.names import unique_names
from assay.values.buffers import Bools, Ints, as_numpy, is_blank
from assay.values.counted import as_text
from assay.values.masking import Mask
from assay.values.shapes import shapes
from assay.workspace.runs import sheets, view_limits
from assay.workspace.runs.orders import RunContext
from assay.workspace.tables.failures import Failures
from assay.workspace.tables.kinds import RowsView, SuggestionsView, TableView, TrialView
from assay.workspace.tables.model import RULES_NAME, TableRef
from assay.workspace.tables.task_rules import TaskRules
from assay.workspace.tables.task_tables import TaskTable, find_task_tables


def _find_table(view: TableView, run: RunContext, context: ReadContext) -> TaskTable:
    ref, failures = TableRef(view.source, view.table), Failures()
    parts = {table.part: table for table in find_task_tables([ref], run.bounds, context, failures)}
    if failures:
        raise AssayError(*failures.values())
    if view.part not in parts:
        raise unknown_name("table", view.part or view.table, filter(None, parts), where=view.table)
    return parts[view.part]


def trial(view: TrialView, run: RunContext, context: ReadContext) -> dict[str, Any]:
    found = _find_table(view, run, context).found
    rule_set = RuleSet(parse_document(view.rules.encode(), Path(RULES_NAME)))
    rule_set.for_tables([found.name])[found.name].validate(open_rows(found, context, ReadLog()).schema)
    return {"is_valid": True}


def suggestions(view: SuggestionsView, run: RunContext, context: ReadContext) -> dict[str, Any]:
    """Gives each suggested rule's name, the reason for it, and its entry for a rules file."""
    (suggested,) = suggest_rules([_find_table(view, run, context).found], context, values=True)
    drafts = [draft for group in suggested.groups for draft in group]
    return {
        "rules": [{"name": each.keys["name"], "reason": each.reason, "entry": one_line(each.keys)} for each in drafts]
    }


@dataclass(frozen=True)
class _Picked:
    table: Table
    showing: Showing
    positions: Ints
    """The rows, counted from 0."""
    marked: list[str]
    """The columns that picked them."""
    suggestions: pa.ChunkedArray | None = None
    """For a finding, what each of its cells should be."""
    messages: list[str] = field(default_factory=list)
    key: list[str] = field(default_factory=list)


def picked_rows(view: RowsView, run: RunContext, context: ReadContext) -> dict[str, Any]:
    """Gives a window of the rows, masked, for a page or as CSV. Rows count from 1, as in reports."""
    table = _find_table(view, run, context)
    if view.pick == "findings":
        picked = _of_finding(view, _checked(view, table, run, context))
    elif view.pick == "rules":
        picked = _of_rule(view, _checked(view, table, run, context))
    else:
        picked = _of_profile(view, table, context)

    most_rows = view_limits.download_rows if view.as_csv else view_limits.window_rows
    window = slice(view.start, view.start + most_rows(len(picked.table.names)))
    positions = picked.positions[window]
    rows = sheets.masked(picked.table.take(positions), picked.showing)
    suggestions = []
    if picked.suggestions is not None and picked.suggestions[window].null_count < len(positions):
        suggestions = [picked.showing.text(view.column, text) for text in picked.suggestions[window].to_pylist()]
    if not view.as_csv:
        about = {"marked": picked.marked, "suggestions": suggestions, "messages": picked.messages, "key": picked.key}
        return {"count": len(picked.positions), **sheets.as_cells(rows), "numbers": (positions + 1).tolist(), **about}
    *_, number, suggestion = unique_names([*picked.table.names, "row", "suggestion"])
    rows = rows.add_column(0, number, pa.array(positions + 1))
    if suggestions:
        rows = rows.append_column(suggestion, pa.array(suggestions, pa.string()))
    return {"count": len(picked.positions), "written": len(positions), "csv": sheets.as_csv(rows, context.engine)}


def _checked(view: RowsView, table: TaskTable, run: RunContext, context: ReadContext) -> CheckedTable:
    """Checks the table as the run did whose result was clicked, with the rules of today."""
    others = find_task_tables(view.other_tables, run.bounds, context, Failures()) if view.pick == "rules" else []
    rules = TaskRules([table, *others], None, view.files)
    subject = Subject(table.found, rules.for_table(table), siblings=rules.siblings(table))
    # The profile makes the masks rest on all rows, and not only on the first.
    return run_check(subject, context, CheckOptions(rules_only=view.pick == "rules", profile=True))


def _of_finding(view: RowsView, checked: CheckedTable) -> _Picked:
    assert checked.flags
    _require_column(view.column, checked.table)
    finding = _finding(view, checked.result.findings)
    cells, kept = checked.flags.cells, ["row", "suggestion"]
    is_wanted = pc.field("finding") == (finding.id if finding else "")
    own = pa.Table.from_batches((batch.filter(is_wanted).select(kept) for batch in cells.batches()), cells.fields(kept))
    marked = [] if view.column is None else [view.column]
    messages = [finding.message] if finding else []
    return _Picked(checked.table, checked.showing, _positions(own), marked, own["suggestion"], messages, checked.key)


def _finding(view: RowsView, findings: list[Finding]) -> Finding | None:
    """A result from before findings had ids tells one only by its place among those of its column and kind."""
    if view.text:
        return next((each for each in findings if each.id == view.text), None)
    alike = [each for each in findings if (each.column, each.kind) == (view.column, view.finding_kind)]
    return alike[view.entry] if view.entry < len(alike) else None


def _of_rule(view: RowsView, checked: CheckedTable) -> _Picked:
    for index, rule in enumerate(checked.result.rules):
        if rule.name == view.text and view.origin in (None, rule.origin):
            positions = _positions(checked.failing_rows(index).to_arrow())
            return _Picked(checked.table, checked.showing, positions, rule.columns, key=checked.key)
    raise AssayError(f"Neither the table nor its project has a rule {view.text!r}. Analyse the table again.")


def _of_profile(view: RowsView, table: TaskTable, context: ReadContext) -> _Picked:
    loaded = load(table.found, context)
    _require_column(view.column, loaded.table)
    showing = Showing.of(study_all(loaded, context), values=True, sensitive=False)
    if view.column is None:
        return _Picked(loaded.table, showing, np.arange(loaded.table.rows), [])
    matches = _matching(loaded.table, view.column, _cell_test(view, view.column, showing))
    return _Picked(loaded.table, showing, np.concatenate([np.empty(0, np.int64), *matches]), [view.column])


def _require_column(column: str | None, table: Table) -> None:
    if column is not None and column not in table.names:
        raise unknown_name("column", column, table.names, where="the table any more")


def _positions(rows: pa.Table) -> Ints:
    positions: Ints = as_numpy(rows["row"].combine_chunks()) - 1
    return positions


def _cell_test(view: RowsView, column: str, showing: Showing) -> Callable[[pa.Array], Bools]:
    if view.pick == "missing":
        return is_blank
    if view.pick == "patterns":
        return lambda cells: as_numpy(pc.equal(shapes(Mask.SECRETS.cells(cells)), view.text)) & ~is_blank(cells)
    # The profile that was clicked may have masked the value. The same list, unmasked, tells which it was. Two values
    # may look alike once they are masked, so the one in the same place of the list is tried first.
    listed = [each.value for each in getattr(showing.studies[column].profile, view.pick)]
    candidates = listed[view.entry : view.entry + 1] + listed
    value = next((each for each in candidates if showing.text(column, each) == view.text), view.text)
    return lambda cells: as_numpy(pc.equal(cells, value))


def _matching(table: Table, column: str, test: Callable[[pa.Array], Bools]) -> Iterator[Ints]:
    before = 0
    for batch in table.batches([column]):
        yield before + np.flatnonzero(test(as_text(batch[column]).fill_null("")))
        before += len(batch)
