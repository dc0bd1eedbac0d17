"""The files that list every flagged cell, every row that broke a rule, and every change."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from assay.engine import Engine, Table
from assay.quality.model import Change, Example, RuleResult
from assay.quality.showing import Showing
from assay.sources.model import Stream
from assay.sources.names import unique_names
from assay.values.counted import as_text

CELLS = pa.schema(
    [
        ("table", pa.string()),
        ("row", pa.int64()),
        *((name, pa.string()) for name in ("column", "value", "kind", "suggestion", "finding")),
    ]
)
CHANGES = pa.schema([("row", pa.int64()), *((name, pa.string()) for name in ("column", "old", "new", "reason"))])
FAILURES = pa.schema([("row", pa.int64()), ("rule", pa.int32())])

_EXAMPLES = 3
_BY_REASON = f"""
    SELECT "column", kind, sum(n)::BIGINT AS count,
        min_by({{'row': row, 'value': value, 'suggestion': suggestion}}, row, {_EXAMPLES}) AS examples
    FROM (SELECT "column", kind, value, suggestion, min(row) AS row, count(*) AS n FROM cells GROUP BY ALL)
    GROUP BY ALL"""


def flagged_cells(name: str, cells: Table, showing: Showing) -> Table:
    def listed(batch: pa.RecordBatch, _: int) -> pa.RecordBatch:
        value, suggestion = (showing.cells(batch["column"], batch[part]) for part in ("value", "suggestion"))
        arrays = [pa.repeat(name, len(batch)), batch["row"], batch["column"], value, batch["kind"], suggestion]
        return pa.RecordBatch.from_arrays([*arrays, batch["finding"]], schema=CELLS)

    return cells.derive(CELLS, listed)


def changed_cells(cells: Table, showing: Showing) -> Table:
    def listed(batch: pa.RecordBatch, _: int) -> pa.RecordBatch:
        old, new = (showing.cells(batch["column"], batch[part]) for part in ("value", "suggestion"))
        return pa.RecordBatch.from_arrays([batch["row"], batch["column"], old, new, batch["kind"]], schema=CHANGES)

    return cells.derive(CHANGES, listed)


def changes_by_reason(engine: Engine, cells: Table, showing: Showing) -> list[Change]:
    def groups(local: Engine, cells: Table) -> list[dict[str, Any]]:
        return list(local.query(_BY_REASON, cells=cells).to_arrow().to_pylist())

    counts: Counter[tuple[str, str]] = Counter()
    firsts: dict[tuple[str, str], dict[tuple[str, str], Example]] = defaultdict(dict)
    for part in engine.gather_parts(groups, {"cells": []}, cells=cells):
        for column, kind, count, examples in map(dict.values, part):
            counts[column, kind] += count
            for each in examples:
                firsts[column, kind].setdefault((each["value"], each["suggestion"]), Example(**each))
    return [
        Change(column, kind, count, showing.examples(column, [*firsts[column, kind].values()][:_EXAMPLES]))
        for (column, kind), count in sorted(counts.items(), key=lambda item: (-item[1], item[0]))
    ]


def bad_rows(
    engine: Engine, name: str, table: Table, failures: Table, rules: Sequence[RuleResult], showing: Showing
) -> Table:
    """The table's own columns as masked text, after three that say where each row stands and what it broke."""
    broken = engine.query(
        "SELECT row, string_agg(name, '; ' ORDER BY rule) FROM failures JOIN rules USING (rule) GROUP BY row",
        {"failures": ["row"]},
        failures=failures,
        rules=pa.table({"rule": np.arange(len(rules)), "name": pa.array([rule.name for rule in rules], pa.string())}),
    )
    own = unique_names([*table.names, "table", "row", "rules"])[-3:]
    schema = pa.schema([(column, pa.string()) for column in (*own, *table.names)])

    def listed(batch: pa.RecordBatch, _: int) -> pa.RecordBatch:
        row, broke, *cells = map(as_text, batch.columns)
        masked = map(showing.masked, schema.names[len(own) :], cells)
        return pa.RecordBatch.from_arrays([pa.repeat(name, len(batch)), row, broke, *masked], schema=schema)

    rows = [engine.sort(broken, ["row"]).rename(own[1:]), engine.rows_at(table, broken)]
    return engine.beside(rows).derive(schema, listed)


def stacked(tables: Sequence[Table]) -> Stream:
    """One after the other, with the columns of all."""
    schema = pa.unify_schemas([table.schema for table in tables])

    def widened(batch: pa.RecordBatch) -> pa.RecordBatch:
        arrays = [
            batch[field.name] if field.name in batch.schema.names else pa.nulls(len(batch), field.type)
            for field in schema
        ]
        return pa.RecordBatch.from_arrays(arrays, schema=schema)

    return Stream(schema, (widened(batch) for table in tables for batch in table.stream()))
