"""A database's tables as a copy sees them: by the names in the group file, and in the types that Delta has."""

import contextlib
import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from assay.ingest.capture.watermark import DAY
from assay.ingest.group import TableError, column_named
from assay.sources.databases.catalog import CatalogColumn, CatalogTable, digest, schema_of
from assay.sources.databases.reader import MISFITS, Batches, DatabaseReader

_DELTA_DIGITS = 38
_DELTA_DAYS = range(-719_162, 2_932_897)
"""The years 1 to 9999, in days since 1970."""
_SIGNED = {8: pa.int16(), 16: pa.int32(), 32: pa.int64(), 64: pa.decimal128(20)}
"""For each width of unsigned integer, the narrowest signed type that holds it."""


def read_catalog(reader: DatabaseReader[Any], names: Sequence[str] | None = None) -> dict[str, CatalogTable]:
    """Returns at least the tables with these names, or else all but partitions, with their keys and Delta's types."""
    listed = {} if names is None else reader.tables(names)
    if names is None or not all(find_table(listed, name) for name in names):  # an error offers the nearest name
        listed = {name: table for name, table in reader.tables().items() if not table.is_partition} | listed
    return {
        name: dataclasses.replace(table, columns=[_storable_column(column) for column in table.columns])
        for name, table in reader.with_details(listed).items()
    }


def find_table(tables: Mapping[str, CatalogTable], name: str) -> CatalogTable | None:
    """Returns the table with exactly this name, or else one whose name differs only in letter case."""
    return tables.get(name) or next((tables[own] for own in tables if own.casefold() == name.casefold()), None)


def column_of(table: CatalogTable, name: str) -> CatalogColumn:
    """Returns the column that the group file names, or raises `TableError`."""
    columns = {column.name: column for column in table.columns}
    return columns[column_named(name, columns)]


def keeps_unique(table: CatalogTable, key: Sequence[str]) -> bool:
    names = {column_of(table, name).name for name in key}
    return table.are_keys_enforced and any(names.issuperset(unique) for unique in table.keys)


def layout_of(table: CatalogTable) -> str:
    """Returns a fingerprint of the columns, since a change of those alters rows without stamping or logging them."""
    return digest(table.identity, [(column.name, column.declared) for column in table.columns])


def storable(kind: pa.DataType) -> pa.DataType:
    """Returns the type of Delta's that holds these values."""
    if pa.types.is_unsigned_integer(kind):
        return _SIGNED[kind.bit_width]
    if pa.types.is_timestamp(kind):
        return pa.timestamp("us", "UTC" if kind.tz else None)
    if pa.types.is_decimal(kind):
        return pa.decimal128(kind.precision, kind.scale) if kind.precision <= _DELTA_DIGITS else pa.string()
    return pa.string() if pa.types.is_time(kind) else kind


def _storable_column(column: CatalogColumn) -> CatalogColumn:
    kind = storable(column.type)
    if kind == pa.string() and column.as_text:
        return column.as_text
    return dataclasses.replace(column, type=kind)


def in_their_types(columns: Sequence[CatalogColumn], batches: Batches) -> Batches:
    """Casts the columns that arrive as text, and stops the table at a value that its type cannot hold."""
    schema = schema_of(columns)
    with contextlib.closing(batches):
        for batch in batches:
            yield pa.RecordBatch.from_arrays(list(map(_in_its_type, columns, batch.columns)), schema=schema)


def _in_its_type(column: CatalogColumn, values: pa.Array) -> pa.Array:
    with contextlib.suppress(pa.ArrowInvalid):  # its message would quote the value
        if values.type != column.type:
            values = values.cast(column.type)
        if not column.misfit or not pa.types.is_temporal(column.type) or _is_in_calendar(values):
            return values
    raise TableError(
        f"Column {column.name!r} now holds what Delta's type for it cannot: {MISFITS}. "
        "Mend the value, or run the step recrawl-data, which stores that column as text."
    )


def _is_in_calendar(moments: pa.Array) -> bool:
    per_day = 1 if pa.types.is_date(moments.type) else DAY
    return all((end.value or 0) // per_day in _DELTA_DAYS for end in pc.min_max(moments).values())
