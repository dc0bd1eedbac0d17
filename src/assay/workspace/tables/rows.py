"""The rows behind a value, a pattern, a finding or a rule, in a run."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from assay.engine import Table
from assay.errors import AssayError, unknown_name
from assay.profiling.column import ColumnStudy
from assay.quality.check import dismissals, find_faults, study_all
from assay.quality.findings import Flags
from assay.quality.model import Finding
from assay.quality.rules import evaluate
from assay.quality.showing import Showing
from assay.sources import ReadContext, load
from assay.sources.names import unique_names
from assay.values.buffers import Bools, Ints, as_numpy, is_blank
from assay.values.counted import as_text
from assay.values.masking import Mask
from assay.values.shapes import shapes
from assay.workspace.runs import sheets, view_limits
from assay.workspace.runs.orders import RunContext
from assay.workspace.tables.kinds import RowsView
from assay.workspace.tables.rule_views import find_table, rules_for


def picked_rows(asked: RowsView, run: RunContext, context: ReadContext) -> dict[str, Any]:
    """`marked` names the columns that picked them. Rows count from 1, as in reports."""
    found, siblings = find_table(asked, run, context)
    loaded, pick, column = load(found, context), asked.pick, asked.column
    table, studies = loaded.table, study_all(loaded, context)
    if column is not None and column not in table.names:
        raise unknown_name("column", column, table.names, where="the table any more")
    showing = Showing.of(studies, values=True, sensitive=False)
    marked, notes, messages = [] if column is None else [column], None, list[str]()
    if pick == "all":
        positions = np.arange(table.rows)
    elif pick == "findings":
        flags = find_faults(loaded, context, studies, dismissals(rules_for(found, asked.rules)))
        notes, messages = _flagged(flags, column, asked.finding_kind, asked.message)
        positions = as_numpy(notes["row"].combine_chunks()) - 1
    elif pick == "rules":
        rules, typings = rules_for(found, asked.rules), {study.profile.name: study.typing for study in studies}
        tested = evaluate(rules, loaded, context, typings, siblings) if rules else None
        if not tested or asked.text not in (names := [rule.name for rule in tested.rules]):
            raise AssayError(f"The table's own rules have none named {asked.text!r}. Analyse the table again.")
        index = names.index(asked.text)
        broken = context.engine.query(f"SELECT row FROM t WHERE rule = {index} ORDER BY row", t=tested.failures())
        positions, marked = as_numpy(broken.to_arrow()[0].combine_chunks()) - 1, tested.rules[index].columns
    else:
        assert column is not None
        test = _test(asked, showing.studies[column], showing)
        positions = np.concatenate([np.empty(0, np.int64), *_matching(table, column, test)])

    size = (view_limits.download_rows if asked.as_csv else view_limits.window_rows)(len(table.names))
    start = asked.start
    some = positions[start : start + size]
    rows = sheets.masked(table.take(some), showing)
    offered = notes["suggestion"][start : start + size].to_pylist() if notes else []
    suggestions = [showing.text(column, text) for text in offered] if any(e is not None for e in offered) else []
    if not asked.as_csv:
        shown = {"numbers": (some + 1).tolist(), "marked": marked, "suggestions": suggestions, "messages": messages}
        return {"count": len(positions), **sheets.as_cells(rows), **shown}
    number, suggestion = unique_names([*table.names, "row", "suggestion"])[-2:]
    rows = rows.add_column(0, number, pa.array(some + 1))
    rows = rows.append_column(suggestion, pa.array(suggestions, pa.string())) if suggestions else rows
    return {"count": len(positions), "written": len(some), "csv": sheets.as_csv(rows, context.engine)}


def _flagged(flags: Flags, column: str | None, kind: str, message: str) -> tuple[pa.Table, list[str]]:
    """A finding's cells, and the messages of the findings that they belong to.

    A cell names only its kind. Where that does not tell two large findings apart, some cells are the other's.
    """
    cells = _of_kind(flags.cells, column, kind)
    alike = [each for each in flags.findings if (each.column, each.kind) == (column, kind)]
    if not (own := next((each for each in alike if each.message == message), None)):  # the table has changed
        return cells, [each.message for each in alike]
    if (known := cells.filter(_known_cells(cells, own))).num_rows == own.count:
        return known, [message]
    messages = [message]
    for other in (each for each in alike if each is not own):
        rest = cells.filter(~_known_cells(cells, other))
        messages += [other.message] if cells.num_rows - rest.num_rows < other.count else []
        cells = rest
    return cells, messages


def _known_cells(cells: pa.Table, finding: Finding) -> pc.Expression:
    """All with the values in the rows that it lists. Within a column and a kind, a value has one finding."""
    return pc.field("value").isin(cells.filter(pc.field("row").isin(finding.rows))["value"])


def _of_kind(cells: Table, column: str | None, kind: str) -> pa.Table:
    wanted = (pc.field("kind") == kind) & (
        pc.field("column").is_null() if column is None else pc.field("column") == column
    )
    kept = ["row", "value", "suggestion"]
    return pa.Table.from_batches((batch.filter(wanted).select(kept) for batch in cells.batches()), cells.fields(kept))


def _test(asked: RowsView, study: ColumnStudy, showing: Showing) -> Callable[[pa.Array], Bools]:
    if asked.pick == "missing":
        return is_blank
    text = asked.text
    if asked.pick == "patterns":
        return lambda cells: as_numpy(pc.equal(shapes(Mask.SECRETS.cells(cells)), text)) & ~is_blank(cells)
    # The profile that was clicked may have masked it. The same list, unmasked, tells which value it was.
    listed = [each.value for each in getattr(study.profile, asked.pick)]
    likely = [*listed[asked.entry :][:1], *listed]
    value = next((each for each in likely if showing.text(study.profile.name, each) == text), text)
    return lambda cells: as_numpy(pc.equal(cells, value))


def _matching(table: Table, column: str, test: Callable[[pa.Array], Bools]) -> Iterator[Ints]:
    before = 0
    for batch in table.batches([column]):
        yield before + np.flatnonzero(test(as_text(batch[0]).fill_null("")))
        before += len(batch)
