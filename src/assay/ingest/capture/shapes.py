"""What a database's catalog says of its tables."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import pyarrow as pa

from assay.ingest.group import column_named

Stamp = Literal["instant", "local", "day", "number"]
"""What kind of watermark a column makes. `local` is a timestamp without a zone."""


@dataclass(frozen=True)
class Column:
    name: str
    type: pa.DataType
    sql: str
    """Selects it as that type, or as text that Arrow casts to it."""
    declared: str = ""
    stamp: Stamp | None = None
    mark: "Column | None" = None
    """Selects a watermark's value, where the column itself arrives as text."""
    misfit: str | None = None
    """An aggregate that is true if the column holds what its type cannot, such as a zero date."""
    as_text: "Column | None" = None
    """What it then becomes."""
    is_required: bool = False
    """The database is known to keep nulls out of it."""


@dataclass(frozen=True)
class Shape:
    name: str
    sql: str
    """Follows FROM."""
    columns: Sequence[Column]
    keys: Sequence[Sequence[str]] = ()
    """Columns that the database keeps unique and never null. The primary key comes first."""
    rows: int | None = None
    is_view: bool = False
    obstacle: str | None = None
    """Why it cannot be read, as the end of a sentence."""
    notes: Sequence[str] = ()
    hides_rows: bool = False
    identity: str = ""
    """Differs once another table has taken its name, or its rows may read otherwise, as far as the database tells."""

    def column(self, name: str) -> Column:
        columns = {column.name: column for column in self.columns}
        return columns[column_named(name, columns)]

    def keeps_unique(self, key: Sequence[str]) -> bool:
        names = {self.column(name).name for name in key}
        return any(names.issuperset(unique) for unique in self.keys)

    @property
    def layout(self) -> str:
        """A change of columns alters rows without stamping or logging them."""
        return digest(self.identity, [(column.name, column.declared) for column in self.columns])


def digest(*facts: object) -> str:
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:16]


def stamp_of(kind: pa.DataType) -> Stamp | None:
    if pa.types.is_timestamp(kind):
        return "instant" if kind.tz else "local"
    if pa.types.is_date(kind):
        return "day"
    return "number" if pa.types.is_integer(kind) or pa.types.is_decimal(kind) or pa.types.is_floating(kind) else None


def storable(kind: pa.DataType) -> pa.DataType:
    """The type of Delta's that holds these values."""
    if pa.types.is_unsigned_integer(kind):
        return {8: pa.int16(), 16: pa.int32(), 32: pa.int64(), 64: pa.decimal128(20)}[kind.bit_width]
    if pa.types.is_timestamp(kind):
        return pa.timestamp("us", kind.tz and "UTC")
    if pa.types.is_decimal(kind):
        return pa.decimal128(kind.precision, kind.scale) if kind.precision <= 38 else pa.string()
    return pa.string() if pa.types.is_time(kind) else kind


def schema_of(columns: Sequence[Column]) -> pa.Schema:
    return pa.schema([(column.name, column.type) for column in columns])
