"""The files that list every flagged cell, every row that broke a rule, and every change."""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa

from assay.engine import Engine, Table
from assay.quality.model import Change, Example, RuleResult
from assay.quality.showing import Showing
from assay.sources.model import Stream
from assay.sources.names import unique_names
from assay.values.buffers import as_numpy
from assay.values.counted import as_text

CELLS = pa.schema(
    [
        ("table", pa.string()),
        ("row", pa.int64()),
        *((name, pa.string()) for name in ("column", "value", "kind", "suggestion")),
    ]
)
CHANGES = pa.schema([("row", pa.int64()), *((name, pa.string()) for name in ("column", "old", "new", "reason"))])


def flagged_cells(name: str, cells: Table, showing: Showing) -> Iterator[pa.RecordBatch]:
    for batch in cells.batches():
        value, suggestion = (showing.cells(batch["column"], batch[part]) for part in ("value", "suggestion"))
        arrays = [pa.repeat(name, len(batch)), batch["row"], batch["column"], value, batch["kind"], suggestion]
        yield pa.RecordBatch.from_arrays(arrays, schema=CELLS)


def changed_cells(cells: Table, showing: Showing) -> Iterator[pa.RecordBatch]:
    for flagged in cells.batches():
        batch = flagged.filter(flagged["safe"])
        old, new = (showing.cells(batch["column"], batch[part]) for part in ("value", "suggestion"))
        yield pa.RecordBatch.from_arrays([batch["row"], batch["column"], old, new, batch["kind"]], schema=CHANGES)


def changes_by_reason(engine: Engine, cells: Table, showing: Showing) -> list[Change]:
    groups = engine.query(
        """
        SELECT "column", kind, sum(n)::BIGINT AS count,
            min_by({'row': row, 'value': value, 'suggestion': suggestion}, row, 3) AS examples
        FROM (
            SELECT "column", kind, value, suggestion, min(row) AS row, count(*) AS n FROM cells WHERE safe GROUP BY ALL
        )
        GROUP BY ALL ORDER BY count DESC, "column", kind
        """,
        cells=cells,
    )
    return [
        Change(column, kind, count, showing.examples(column, (Example(**each) for each in examples)))
        for column, kind, count, examples in map(dict.values, groups.to_arrow().to_pylist())
    ]


def bad_rows(engine: Engine, name: str, table: Table, failures: Table, rules: Sequence[RuleResult]) -> Table:
    """The table's own columns as text, after three that say where each row stands and what it broke."""
    broken = engine.query(
        "SELECT row, string_agg(name, '; ' ORDER BY rule) FROM failures JOIN rules USING (rule) "
        "GROUP BY row ORDER BY row",
        failures=failures,
        rules=pa.table({"rule": np.arange(len(rules)), "name": pa.array([rule.name for rule in rules], pa.string())}),
    ).to_arrow()
    own = unique_names([*table.names, "table", "row", "rules"])[-3:]
    schema = pa.schema([(column, pa.string()) for column in (*own, *table.names)])

    def batches() -> Iterator[pa.RecordBatch]:
        done = 0
        for rows in table.take(as_numpy(broken[0].combine_chunks()) - 1):
            numbers, names = (column.slice(done, len(rows)).combine_chunks() for column in broken.columns)
            arrays = [pa.repeat(name, len(rows)), numbers, names, *rows.columns]
            yield pa.RecordBatch.from_arrays([as_text(array) for array in arrays], schema=schema)
            done += len(rows)

    return engine.store(schema, batches())


def stacked(tables: Sequence[Table]) -> Stream:
    """One after the other, with the columns of all."""
    schema = pa.unify_schemas([table.schema for table in tables])

    def widened(batch: pa.RecordBatch) -> pa.RecordBatch:
        arrays = [
            batch[field.name] if field.name in batch.schema.names else pa.nulls(len(batch), field.type)
            for field in schema
        ]
        return pa.RecordBatch.from_arrays(arrays, schema=schema)

    return Stream(schema, (widened(batch) for table in tables for batch in table.batches()))
