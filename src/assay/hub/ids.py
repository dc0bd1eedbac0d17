"""Checks the ids that members have in their own systems. Spaces around an id do not count."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from assay.engine import Engine, Table, possible_repeats
from assay.errors import AssayError
from assay.values.buffers import from_numpy, trim
from assay.values.counted import as_text

LONGEST_ID = 500
_IDS = pa.schema([("id", pa.string())])
_FAULTS = pa.schema([("row", pa.int64()), ("first", pa.int64())])
_REPEATS = """SELECT row, first FROM (SELECT row, id, min(row) OVER (PARTITION BY id) AS first FROM t)
    WHERE row > first AND id != ''"""
_ROWS_NAMED = 10


def ids_of(cells: pa.Array) -> pa.Array:
    """Returns the cells as ids, with empty text for each that cannot be one."""
    ids = trim(as_text(cells).fill_null(""))
    is_unfit = pc.or_(pc.greater(pc.utf8_length(ids), LONGEST_ID), pc.match_substring(ids, "\0"))
    return pc.if_else(is_unfit, "", ids)


def faults_of(engine: Engine, rows: Table, column: str) -> Table:
    """Returns the number of each `row` that has no id or repeats one, in order. A repeat's original is `first`."""

    def as_ids(batch: pa.RecordBatch, _: int) -> pa.RecordBatch:
        return pa.record_batch([ids_of(batch[column])], _IDS)

    def missing(batch: pa.RecordBatch, _: int) -> pa.RecordBatch:
        numbers = batch["row"].filter(pc.equal(batch["id"], ""))
        return pa.record_batch([numbers, pa.nulls(len(numbers), pa.int64())], _FAULTS)

    ids = rows.select([column]).derive(_IDS, as_ids).numbered()
    without_id = engine.transform(ids, _FAULTS, missing)
    if not rows.rows or not (tied := possible_repeats(engine, ids, ["id"])).rows:
        return without_id
    repeats = engine.query(_REPEATS, {"t": ["id"]}, t=tied).cast(_FAULTS)
    return engine.sort(engine.chain([without_id, repeats]), ["row"])


def with_reasons(engine: Engine, rows: Table, faults: Table, id_name: str, column: str) -> Table:
    """Returns the rows with one more column, which says why a row is among the `faults`, and is null for others."""
    schema = rows.schema.append(pa.field(column, pa.string()))

    def work(engine: Engine, stretch: Table, before: int, faults: Table) -> Table:
        found = faults.to_arrow()
        numbers = found["row"].combine_chunks()
        repeats = found["first"].combine_chunks().is_valid()
        reasons = pc.if_else(repeats, f"it repeats the {id_name} of an earlier record", f"it has no {id_name}")

        def judged(batch: pa.RecordBatch, earlier: int) -> pa.RecordBatch:
            own = from_numpy(np.arange(len(batch)) + before + earlier + 1)
            return pa.record_batch([*batch.columns, reasons.take(pc.index_in(own, numbers))], schema)

        return engine.transform(stretch, schema, judged)

    return engine.along(rows, work, faults=faults)


def check_ids(engine: Engine, rows: Table, column: str, table: str) -> None:
    if (faults := faults_of(engine, rows, column)).rows:
        raise AssayError(
            f"{in_words(faults, column, table)} Mend the rows, or name another column. Nothing was loaded."
        )


def in_words(faults: Table, column: str, table: str) -> str:
    named = [
        f"row {fault['row']:,} " + (f"repeats row {fault['first']:,}" if fault["first"] else "has none")
        for fault in faults.head(_ROWS_NAMED).to_arrow().to_pylist()
    ]
    rest = f", and {faults.rows - _ROWS_NAMED:,} more" if faults.rows > _ROWS_NAMED else ""
    return (
        f"Each member needs an id of its own, of up to {LONGEST_ID} characters. In the column {column!r} of {table}, "
        f"{', '.join(named)}{rest}."
    )
