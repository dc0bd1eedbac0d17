"""Which rows have expired."""

from datetime import UTC, datetime

import pyarrow as pa
import pyarrow.compute as pc

from assay.engine import Engine
from assay.ingest.group import TableError, TableSpec, column_named
from assay.ingest.state import Columns, Cutoff

_INSTANT = pa.timestamp("us", "UTC")
_OF_TEXT = r"""SELECT if(regexp_matches(c, '^\d{4}-\d\d-\d\d'), TRY_CAST(c AS TIMESTAMPTZ), NULL)
    + if(length(c) = 10, INTERVAL '1 day' - INTERVAL '1 microsecond', INTERVAL '0 days') FROM t"""


def cutoff_for(spec: TableSpec, columns: Columns) -> Cutoff | None:
    if not spec.expire:
        return None
    name = column_named(spec.expire.column, columns)
    if columns[name] not in ("date", "timestamp", "timestamp_ntz", "string"):
        raise TableError(
            f"Rows expire by a date or a timestamp, and {name!r} is a {columns[name]}. Name another column."
        )
    return Cutoff(name, (datetime.now(UTC) - spec.expire.after).isoformat())


def is_expired(engine: Engine, rows: pa.RecordBatch, cutoff: Cutoff) -> pa.Array:
    """A day expires once all of it has, and a time without a zone is in UTC. Text must be ISO 8601, or it stays."""
    values, before = rows[column_named(cutoff.column, rows.schema.names)], datetime.fromisoformat(cutoff.before)
    if values.type == pa.date32():
        return pc.less(values, pa.scalar(before.date())).fill_null(False)
    return pc.less(instants(engine, values), pa.scalar(before, _INSTANT)).fill_null(False)


def instants(engine: Engine, values: pa.Array) -> pa.Array:
    if values.type == pa.string():
        values = engine.query(_OF_TEXT, t=pa.table({"c": values})).to_arrow()[0].combine_chunks()
    if not pa.types.is_timestamp(values.type):
        raise TableError("The column that its rows expire by is no longer a date. Run the step recrawl-data.")
    return values.cast(_INSTANT)


def unexpired(engine: Engine, rows: pa.RecordBatch, cutoff: Cutoff | None) -> pa.RecordBatch:
    return rows.filter(pc.invert(is_expired(engine, rows, cutoff))) if cutoff and len(rows) else rows
