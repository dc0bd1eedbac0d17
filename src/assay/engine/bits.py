"""Values as the integers that hold them. Viewed so, SQL rounds or refuses none, and only identical ones are equal."""

from collections.abc import Iterator, Sequence

import pyarrow as pa

from assay.engine.table import Table


def as_bits(kind: pa.DataType) -> pa.DataType:
    """Returns the integer type of the same width for a float, date or timestamp, and any other type as it is."""
    if pa.types.is_floating(kind) or pa.types.is_temporal(kind):
        return pa.int64() if kind.bit_width == 64 else pa.int32()
    return kind


def in_bits(table: Table) -> Table:
    return viewed(table, pa.schema([(field.name, as_bits(field.type)) for field in table.schema]))


def viewed(table: Table, schema: pa.Schema) -> Table:
    """Reinterprets a table's columns, without copying, as those of another schema, by position."""
    if table.is_spread:
        return table.derive(schema, lambda batch, _: _viewed_batch(batch, schema))
    return _Viewed(table, schema)


def _viewed_batch(batch: pa.RecordBatch, schema: pa.Schema) -> pa.RecordBatch:
    pairs = zip(batch.columns, schema.types, strict=True)
    return pa.record_batch([values.view(kind) for values, kind in pairs], schema=schema)


class _Viewed(Table):
    def __init__(self, table: Table, schema: pa.Schema) -> None:
        self._table, self.schema, self.rows = table, schema, table.rows
        self._own = dict(zip(schema.names, table.names, strict=True))

    def batches(self, columns: Sequence[str] | None = None) -> Iterator[pa.RecordBatch]:
        schema = self.fields(columns)
        return (
            _viewed_batch(batch, schema) for batch in self._table.batches([self._own[name] for name in schema.names])
        )
