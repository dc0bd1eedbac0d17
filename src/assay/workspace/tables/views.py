"""The console's views on a table, in their runs' processes: its rows, rules to suggest, and a trial of rules."""

import contextlib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from assay.documents import parse_document
from assay.engine import Table
from assay.errors import AssayError, unknown_name
from assay.quality.check import CheckOptions, Subject, run_check, study_all
from assay.quality.in_database.checked_table import rows_that_broke
from assay.quality.in_database.held_table import NotInDatabaseError
from assay.quality.model import Finding
from assay.quality.rules.base import Rule
from assay.quality.rules.rule_set import RuleSet
from assay.quality.shown_values import Showing
from assay.quality.suggest import one_line, suggest_rules
from assay.sources import Loaded, ReadContext, load, open_rows
from assay.sources.databases.source_table import database_table
from assay.sources.model import ReadLog
from assay.sources.names import unique_names
from assay.values.buffers import Bools, Ints, as_numpy, is_blank
from assay.values.classes import CLASSES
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
    count: int
    rows: pa.Table
    """Those of them that are in the view's window, masked."""
    numbers: pa.Array
    """The numbers of these, counted from 1. Rows that a database picked have none."""
    marked: list[str]
    """The columns that picked them."""
    key: list[str] = field(default_factory=list)
    suggestions: list[str | None] = field(default_factory=list)
    """For a finding, what each of its cells should be."""
    messages: list[str] = field(default_factory=list)
    most: int | None = None
    """How many of the rows can be shown at all, if there is a limit."""


def picked_rows(view: RowsView, run: RunContext, context: ReadContext) -> dict[str, Any]:
    """Gives a window of the rows, masked, for a page or as CSV."""
    table = _find_table(view, run, context)
    if view.pick == "findings":
        picked = _of_finding(view, _subject(view, table, run, context), context)
    elif view.pick == "rules":
        picked = _of_rule(view, _subject(view, table, run, context), context)
    else:
        picked = _of_profile(view, table, context)

    if not view.as_csv:
        about = {name: getattr(picked, name) for name in ("count", "most", "marked", "suggestions", "messages", "key")}
        return {**about, **sheets.as_cells(picked.rows), "numbers": picked.numbers.to_pylist()}
    *_, number, suggestion = unique_names([*picked.rows.column_names, "row", "suggestion"])
    rows = picked.rows.add_column(0, number, picked.numbers)
    if picked.suggestions:
        rows = rows.append_column(suggestion, pa.array(picked.suggestions, pa.string()))
    return {"count": picked.count, "written": len(rows), "csv": sheets.as_csv(rows, context.engine)}


def _window(view: RowsView, columns: int) -> slice:
    most_rows = view_limits.download_rows if view.as_csv else view_limits.window_rows
    return slice(view.start, view.start + most_rows(columns))


def _at(view: RowsView, table: Table, showing: Showing, positions: Ints, marked: list[str]) -> _Picked:
    """Picks rows by their positions, counted from 0."""
    shown = positions[_window(view, len(table.names))]
    return _Picked(len(positions), sheets.masked(table.take(shown), showing), pa.array(shown + 1), marked)


def _subject(view: RowsView, table: TaskTable, run: RunContext, context: ReadContext) -> Subject:
    """Describes the table as the run did whose result was clicked, with the rules of today."""
    others = find_task_tables(view.other_tables, run.bounds, context, Failures()) if view.pick == "rules" else []
    rules = TaskRules([table, *others], None, view.files)
    return Subject(table.found, rules.for_table(table), siblings=rules.siblings(table))


def _of_finding(view: RowsView, subject: Subject, context: ReadContext) -> _Picked:
    checked = run_check(subject, context, CheckOptions(profile=True))
    assert checked.flags
    _require_column(view.column, checked.table)
    finding = _finding(view, checked.result.findings)
    cells, kept = checked.flags.cells, ["row", "suggestion"]
    is_wanted = pc.field("finding") == (finding.id if finding else "")
    own = pa.Table.from_batches((batch.filter(is_wanted).select(kept) for batch in cells.batches()), cells.fields(kept))
    texts = own["suggestion"][_window(view, len(checked.table.names))].to_pylist()
    suggestions = [checked.showing.text(view.column, text) for text in texts] if set(texts) - {None} else []
    picked = _at(view, checked.table, checked.showing, _positions(own), [] if view.column is None else [view.column])
    return replace(picked, key=checked.key, suggestions=suggestions, messages=[finding.message] if finding else [])


def _finding(view: RowsView, findings: list[Finding]) -> Finding | None:
    """A result from before findings had ids tells one only by its place among those of its column and kind."""
    if view.text:
        return next((each for each in findings if each.id == view.text), None)
    alike = [each for each in findings if (each.column, each.kind) == (view.column, view.finding_kind)]
    return alike[view.entry] if view.entry < len(alike) else None


def _of_rule(view: RowsView, subject: Subject, context: ReadContext) -> _Picked:
    index, rule = _rule(view, subject)
    if database_table(subject.found):
        with contextlib.suppress(NotInDatabaseError):
            return _in_database(view, subject, rule, context)
    # The profile makes the masks rest on all rows, and not only on the first.
    checked = run_check(subject, context, CheckOptions(rules_only=True, profile=True))
    positions = _positions(checked.failing_rows(index).to_arrow())
    picked = _at(view, checked.table, checked.showing, positions, checked.result.rules[index].columns)
    return replace(picked, key=checked.key)


def _rule(view: RowsView, subject: Subject) -> tuple[int, Rule]:
    if rules := subject.all_rules():
        for index, rule in enumerate(rules.rules):
            if rule.title == view.text and view.origin in (None, rules.origin_of(rule)):
                return index, rule
    raise AssayError(f"Neither the table nor its project has a rule {view.text!r}. Analyse the table again.")


def _in_database(view: RowsView, subject: Subject, rule: Rule, context: ReadContext) -> _Picked:
    """All failing rows before the window travel too, so the pages end where a download does."""

    def window(columns: int) -> slice:
        wanted = _window(view, columns)
        return slice(wanted.start, min(wanted.stop, view_limits.download_rows(columns)))

    result, key, rows, for_masks = rows_that_broke(subject, rule, window)
    showing = _masks(for_masks, rows, view.classes, context)
    masked, numbers = sheets.masked(rows.to_batches(), showing), pa.nulls(len(rows), pa.int64())
    most = view_limits.download_rows(rows.num_columns)
    return _Picked(result.failed_rows, masked, numbers, result.columns, key, most=most)


def _masks(first_and_shown: Loaded, shown: pa.Table, classes: Mapping[str, str], context: ReadContext) -> Showing:
    """A table's first rows may not tell that a column is sensitive, where its last profile or the shown rows do."""
    showing = Showing.of(study_all(first_and_shown, context), values=True, sensitive=False)
    alone = replace(first_and_shown, table=context.engine.local.store(shown.schema, shown.to_batches()))
    of_shown = {each.profile.name: each.mask for each in study_all(alone, context) if each.mask > Mask.FOUND}
    known = {name: Mask.of_column(name, CLASSES.get(each), pa.array([], pa.string())) for name, each in classes.items()}
    return showing.at_least(of_shown).at_least(known)


def _of_profile(view: RowsView, table: TaskTable, context: ReadContext) -> _Picked:
    loaded = load(table.found, context)
    _require_column(view.column, loaded.table)
    showing = Showing.of(study_all(loaded, context), values=True, sensitive=False)
    if view.column is None:
        return _at(view, loaded.table, showing, np.arange(loaded.table.rows), [])
    matches = _matching(loaded.table, view.column, _cell_test(view, view.column, showing))
    return _at(view, loaded.table, showing, np.concatenate([np.empty(0, np.int64), *matches]), [view.column])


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
