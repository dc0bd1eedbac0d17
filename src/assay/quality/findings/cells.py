"""From suspect values to the cells that hold them."""

import functools
from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from assay.engine import BATCH_ROWS, Engine, Table
from assay.quality.findings.column import Column
from assay.quality.findings.model import SUSPECTS, Reason, Suspects
from assay.quality.findings.spacing import in_padding, is_padded
from assay.relations.dependencies import numbered_text
from assay.values.buffers import as_numpy, from_numpy
from assay.values.counted import Counted

_VALUES = SUSPECTS.append(pa.field("reason", pa.int64()))
CELLS = _VALUES.insert(0, pa.field("row", pa.int64()))
"""The flagged cells of one column, by row. `reason` is a position in that column's list of reasons."""
_TEXTS = dict.fromkeys(["column", "value", "kind", "suggestion"], pa.string())
_NAMED = pa.schema(
    {"row": pa.int64(), **_TEXTS, "safe": pa.bool_(), "confidence": pa.float64(), "finding": pa.string()}
)


def find_cells(engine: Engine, table: Table, column: Column, suspects: Sequence[Suspects]) -> Table:
    """Returns the `CELLS` that hold a suspect value.

    A value that is suspect for several reasons keeps the first. The empty value stands for all missing cells.
    """
    ready = [_with_reason(each.found, at) for at, each in enumerate(suspects) if isinstance(each.found, pa.RecordBatch)]
    many = [_with_reasons(each.found, at) for at, each in enumerate(suspects) if isinstance(each.found, Table)]
    kernels = [(each.found, at) for at, each in enumerate(suspects) if callable(each.found)]

    def found(values: Counted) -> pa.RecordBatch:
        return pa.concat_batches([_with_reason(kernel(values), at) for kernel, at in kernels])

    values, text = engine.store(_VALUES, ready), numbered_text(table, value=column.name)
    if kernels:
        many.append(column.transform(_VALUES, found))
    if many:
        values = engine.chain([values, *many])
    if not values.rows:
        return engine.store(CELLS, [])
    if is_padded(column):
        values = engine.transform(values, _VALUES, functools.partial(in_padding, column.values))
    if values.rows > BATCH_ROWS:
        firsts = "FROM suspects QUALIFY row_number() OVER (PARTITION BY value ORDER BY reason) = 1"
        sql = f"SELECT row, s.* FROM text JOIN ({firsts}) s USING (value)"
        cells = engine.query(sql, {"text": ["value"], "suspects": ["value"]}, text=text, suspects=values)
        return engine.sort(cells.cast(CELLS), ["row"])
    listed = _followed_through(pa.concat_batches(values.to_arrow().sort_by("reason").to_batches()))
    return engine.transform(text, CELLS, lambda batch, _: _look_up(batch, listed))


def _with_reason(suspects: pa.RecordBatch, reason: int) -> pa.RecordBatch:
    return suspects.append_column("reason", from_numpy(np.full(len(suspects), reason)))


def _with_reasons(suspects: Table, reason: int) -> Table:
    return suspects.derive(_VALUES, lambda batch, _: _with_reason(batch, reason))


def _followed_through(suspects: pa.RecordBatch) -> pa.RecordBatch:
    """Replaces a suggestion that has a safe fix of its own by that fix, so that a second run changes nothing."""
    known = suspects.filter(
        from_numpy(as_numpy(pc.index_in(suspects["value"], suspects["value"])) == np.arange(len(suspects)))
    )
    fixes = known.filter(known["safe"])
    further = fixes["suggestion"].take(pc.index_in(suspects["suggestion"], fixes["value"]))
    return suspects.set_column(
        suspects.schema.get_field_index("suggestion"), "suggestion", pc.coalesce(further, suspects["suggestion"])
    )


def _look_up(text: pa.RecordBatch, suspects: pa.RecordBatch) -> pa.RecordBatch:
    positions = pc.index_in(text["value"], suspects["value"])
    return suspects.take(positions.drop_null()).add_column(0, "row", text["row"].filter(positions.is_valid()))


def in_table_order(engine: Engine, columns: Sequence[tuple[str | None, Table, Sequence[Reason]]]) -> Table:
    """Gives the cells of all columns as one table, by row and then in the order given.

    The reasons of all columns are numbered through, and spelled out only after the sort, which so moves less text.
    """
    parts: list[Table] = []
    labels: list[dict[str, str | None]] = []
    for name, cells, reasons in columns:
        if cells.rows:
            parts.append(cells.derive(CELLS, functools.partial(_renumbered, len(labels))))
            labels += [{"column": name, "kind": each.kind, "finding": each.finding_id(name)} for each in reasons]
    if not parts:
        return engine.store(_NAMED, [])
    by_reason = pa.RecordBatch.from_pylist(labels, pa.schema(dict.fromkeys(labels[0], pa.string())))

    def named(batch: pa.RecordBatch, _: int) -> pa.RecordBatch:
        added = by_reason.take(batch["reason"])
        return pa.record_batch([batch[key] if key in CELLS.names else added[key] for key in _NAMED.names], _NAMED)

    return engine.sort(engine.chain(parts), ["row", "reason"]).derive(_NAMED, named)


def _renumbered(first: int, cells: pa.RecordBatch, _: int) -> pa.RecordBatch:
    return cells.set_column(CELLS.get_field_index("reason"), "reason", pc.add(cells["reason"], first))
