"""The lists of flagged cells, of rows that broke a rule and of changes, and the few rows that a report shows whole."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from assay.engine import Engine, Table
from assay.quality.model import ChangeGroup, Example, Finding, MarkedRow, RuleResult
from assay.quality.row_keys import in_key_order, shown_keys
from assay.quality.shown_values import Showing
from assay.sources.names import unique_names
from assay.values.counted import as_text

CELLS = pa.schema(
    [
        ("table", pa.string()),
        ("row", pa.int64()),
        *((name, pa.string()) for name in ("column", "value", "kind", "suggestion", "finding")),
        ("confidence", pa.float64()),
    ]
)
CHANGES = pa.schema([("row", pa.int64()), *((name, pa.string()) for name in ("column", "old", "new", "reason"))])
FAILURES = pa.schema([("row", pa.int64()), ("rule", pa.int32())])

_Row = TypeVar("_Row")
_LABELS = ("table", "row", "rules")
_EXAMPLES = 3
_MOST_ROWS = 50
_MOST_COLUMNS = 30
_BY_REASON = f"""
    SELECT "column", kind, sum(n)::BIGINT AS count,
        min_by({{'row': row, 'value': value, 'suggestion': suggestion}}, row, {_EXAMPLES}) AS examples
    FROM (SELECT "column", kind, value, suggestion, min(row) AS row, count(*) AS n FROM cells GROUP BY ALL)
    GROUP BY ALL"""


def flagged_cells(name: str, cells: Table, showing: Showing) -> Table:
    def listed(batch: pa.RecordBatch, _: int) -> pa.RecordBatch:
        value, suggestion = (showing.cells(batch["column"], batch[part]) for part in ("value", "suggestion"))
        arrays = [pa.repeat(name, len(batch)), batch["row"], batch["column"], value, batch["kind"], suggestion]
        return pa.RecordBatch.from_arrays([*arrays, batch["finding"], batch["confidence"]], schema=CELLS)

    return cells.derive(CELLS, listed)


def of_findings(engine: Engine, cells: Table, findings: Sequence[Finding]) -> Table:
    """Keeps the listed cells that belong to these findings."""
    if cells.rows == sum(finding.count for finding in findings):
        return cells
    ids = pa.array([finding.id for finding in findings], pa.string())
    return engine.transform(cells, CELLS, lambda batch, _: batch.filter(pc.is_in(batch["finding"], ids)))


def changed_cells(cells: Table, showing: Showing) -> Table:
    def listed(batch: pa.RecordBatch, _: int) -> pa.RecordBatch:
        old, new = (showing.cells(batch["column"], batch[part]) for part in ("value", "suggestion"))
        return pa.RecordBatch.from_arrays([batch["row"], batch["column"], old, new, batch["kind"]], schema=CHANGES)

    return cells.derive(CHANGES, listed)


def changes_by_reason(engine: Engine, cells: Table, showing: Showing) -> list[ChangeGroup]:
    def groups(local: Engine, cells: Table) -> list[dict[str, Any]]:
        return list(local.query(_BY_REASON, cells=cells).to_arrow().to_pylist())

    counts: Counter[tuple[str, str]] = Counter()
    firsts: dict[tuple[str, str], dict[tuple[str, str], Example]] = defaultdict(dict)
    for part in engine.gather_parts(groups, {"cells": []}, cells=cells):
        for group in part:
            reason = group["column"], group["kind"]
            counts[reason] += group["count"]
            for each in group["examples"]:
                firsts[reason].setdefault((each["value"], each["suggestion"]), Example(**each))
    return [
        ChangeGroup(column, kind, count, showing.examples(column, [*firsts[column, kind].values()][:_EXAMPLES]))
        for (column, kind), count in sorted(counts.items(), key=lambda item: (-item[1], item[0]))
    ]


def bad_rows(
    engine: Engine, name: str, table: Table, failures: Table, rules: Sequence[RuleResult], showing: Showing
) -> Table:
    """Lists the rows that broke a rule as masked text, after three columns that say where each is and what it broke."""
    broken = engine.query(
        "SELECT row, string_agg(name, '; ' ORDER BY rule) FROM failures JOIN rules USING (rule) GROUP BY row",
        {"failures": ["row"]},
        failures=failures,
        rules=pa.table({"rule": np.arange(len(rules)), "name": pa.array([rule.name for rule in rules], pa.string())}),
    )
    names = table.names
    table_label, row_label, rules_label = _labels_beside(names)
    schema = pa.schema(
        {table_label: pa.string(), row_label: pa.int64(), rules_label: pa.string(), **dict.fromkeys(names, pa.string())}
    )

    def listed(batch: pa.RecordBatch, _: int) -> pa.RecordBatch:
        row, broke, *cells = batch.columns
        masked = map(showing.masked, names, map(as_text, cells))
        return pa.record_batch([pa.repeat(name, len(batch)), row, as_text(broke), *masked], schema=schema)

    rows = [engine.sort(broken, ["row"]).rename([row_label, rules_label]), engine.rows_at(table, broken)]
    return engine.beside(rows).derive(schema, listed)


def labelled_alike(tables: Sequence[Table]) -> list[Table]:
    """Names the first three columns of several tables' bad rows alike, and unlike any table's own column."""
    own = [table.names[len(_LABELS) :] for table in tables]
    labels = _labels_beside(list(dict.fromkeys(name for names in own for name in names)))
    return [table.rename([*labels, *names]) for table, names in zip(tables, own, strict=True)]


def _labels_beside(columns: Sequence[str]) -> list[str]:
    return unique_names([*columns, *_LABELS])[len(columns) :]


def marked_rows(
    engine: Engine,
    table: Table,
    rules: Sequence[RuleResult],
    findings: Sequence[Finding],
    cells: Table | None,
    showing: Showing,
) -> tuple[list[str], list[MarkedRow]]:
    """Gives the columns to show, and the rows."""
    numbers = sorted(_in_turn([rule.rows for rule in rules] + [finding.rows for finding in findings]))
    if not numbers:
        return [], []
    marks: dict[int, dict[str, list[str]]] = {number: defaultdict(list) for number in numbers}
    for rule in rules:
        for number, column in itertools.product(marks.keys() & rule.rows, rule.columns):
            marks[number][column].append(rule.name)

    def in_rows(batch: pa.RecordBatch) -> list[dict[str, Any]]:
        return list(batch.filter(pc.is_in(batch["row"], pa.array(numbers))).drop_null().to_pylist())

    if cells:
        for cell in itertools.chain.from_iterable(engine.gather(cells.select(["row", "column", "kind"]), in_rows)):
            marks[cell["row"]][cell["column"]].append(cell["kind"])

    names = _columns_shown(table.names, {column for row in marks.values() for column in row})
    rows = _text_rows(table.select(names).take(np.array(numbers) - 1))
    return names, [
        MarkedRow(
            number,
            [showing.text(name, cell) for name, cell in zip(names, row, strict=True)],
            dict(marks[number]),
            [rule.name for rule in rules if number in rule.rows],
        )
        for number, row in zip(numbers, rows, strict=True)
    ]


def fetched_rows(
    key: Sequence[str], failing: Mapping[int, pa.Table], rules: Sequence[RuleResult], showing: Showing
) -> tuple[list[str], list[MarkedRow]]:
    """Does what `marked_rows` does for rows that a database gave. `failing` holds them by their rules' positions."""
    by_rule = {at: _text_rows(rows.to_batches()) for at, rows in failing.items()}
    if not (picked := _in_turn(by_rule.values())):
        return [], []
    rows = pa.concat_tables(failing.values())
    rows = in_key_order(rows, key, len(rows))
    keys = dict(itertools.zip_longest(_text_rows(rows.to_batches()), shown_keys(rows, key, showing)))
    names = _columns_shown(rows.column_names, {column for at in failing for column in rules[at].columns})
    marked = []
    for row in filter(picked.__contains__, keys):
        broken = [rules[at] for at, own in by_rule.items() if row in own]
        marks = {name: [rule.name for rule in broken if name in rule.columns] for name in names}
        marks = {name: reasons for name, reasons in marks.items() if reasons}
        cells = [showing.text(name, cell) for name, cell in zip(rows.column_names, row, strict=True) if name in names]
        marked.append(MarkedRow(None, cells, marks, [rule.name for rule in broken], key=keys[row]))
    return names, marked


def _columns_shown(names: Sequence[str], at_fault: Collection[str]) -> list[str]:
    others = [name for name in names if name not in at_fault][: max(1, _MOST_COLUMNS - len(at_fault))]
    return [name for name in names if name in at_fault or name in others]


def _in_turn(listed: Iterable[Sequence[_Row]]) -> set[_Row]:
    """Picks the rows to show. Each list adds a row in turn, so that every rule and finding is seen."""
    in_turn = itertools.chain.from_iterable(itertools.zip_longest(*listed))
    return set(list(dict.fromkeys(filter(None, in_turn)))[:_MOST_ROWS])


def _text_rows(batches: Iterable[pa.RecordBatch]) -> list[tuple[str | None, ...]]:
    return [row for batch in batches for row in zip(*(as_text(each).to_pylist() for each in batch), strict=True)]
