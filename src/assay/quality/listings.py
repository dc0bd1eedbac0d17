"""The lists of every flagged cell, every row that broke a rule, and every change."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from assay.engine import Engine, Table
from assay.quality.model import ChangeGroup, Example, RuleResult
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

_LABELS = ("table", "row", "rules")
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


def stacked_bad_rows(tables: Sequence[Table]) -> Stream:
    """Gives the bad rows of several tables as one list, whose first three columns take no table's own name."""
    own = [table.names[len(_LABELS) :] for table in tables]
    labels = _labels_beside(list(dict.fromkeys(name for names in own for name in names)))
    return stacked([table.rename([*labels, *names]) for table, names in zip(tables, own, strict=True)])


def _labels_beside(columns: Sequence[str]) -> list[str]:
    return unique_names([*columns, *_LABELS])[len(columns) :]


def stacked(tables: Sequence[Table]) -> Stream:
    """Gives the tables one after the other, with the columns of all."""
    schema = pa.unify_schemas([table.schema for table in tables])

    def widened(batch: pa.RecordBatch) -> pa.RecordBatch:
        arrays = [
            batch[field.name] if field.name in batch.schema.names else pa.nulls(len(batch), field.type)
            for field in schema
        ]
        return pa.RecordBatch.from_arrays(arrays, schema=schema)

    return Stream(schema, (widened(batch) for table in tables for batch in table.stream()))
