"""What a database's catalog says of its tables and columns, in the same terms for every database."""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import pyarrow as pa

MOST_DECIMAL_DIGITS = 76
"""Arrow's widest decimal holds this many."""


@dataclass(frozen=True)
class CatalogColumn:
    """A column, and the SQL that fetches its exact values. Most columns need only the first five fields."""

    name: str
    type: pa.DataType
    sql: str
    """An expression that gives the column in that type, or as text that Arrow can cast to it."""
    declared: str = ""
    """Its type, as the database spells it."""
    is_required: bool = False
    is_json: bool = False
    """Its text is JSON, which a JSON output nests and does not quote."""
    misfit: str | None = None
    """An aggregate that is true if the column holds a value that `type` cannot, such as a zero date."""
    as_text: "CatalogColumn | None" = None
    """How the column is fetched if it holds such a value."""
    mark: "CatalogColumn | None" = None
    """For a number or time that arrives as text: an expression that gives its value, to compare as a watermark."""
    for_analysis: "CatalogColumn | None" = None
    """How a profile or a job fetches it, if not as a copy does. For example, `char(4)` then loses its padding."""
    literal: str = "'{}'"
    """For a date or timestamp: the SQL for a moment to compare it with, given as `2024-01-31 12:00:00` in UTC."""


@dataclass(frozen=True)
class CatalogTable:
    """A table or view. The fields from `keys` on may be missing until `DatabaseReader.with_details` has added them."""

    name: str
    """What users call it: `table` in the default schema, and `schema.table` in another."""
    sql: str
    """What follows FROM in a query."""
    columns: Sequence[CatalogColumn]
    """The columns that the user may read."""
    is_view: bool = False
    default_schema: str | None = None
    """Its schema, if that is the default one, which `name` leaves out."""
    is_partition: bool = False
    """Its rows are read through its parent, so it is listed only if it is asked for by name."""
    hides_rows: bool = False
    """Row-level security applies."""
    obstacle: str | None = None
    """Why it cannot be read, as the end of a sentence."""
    notes: Sequence[str] = ()
    keys: Sequence[Sequence[str]] = ()
    """The sets of columns that the database keeps unique and never null. The primary key comes first."""
    nullable_key: Sequence[str] = ()
    """A primary key that may hold nulls, as SQLite's may. It names rows, and is not among `keys`."""
    are_keys_enforced: bool = True
    """If not, they are only declared, as in most warehouses, and the rows may break them."""
    estimated_rows: int | None = None
    identity: str = ""
    """A text that changes when another table takes this name, or the same rows may read differently."""


def by_name(tables: Iterable[tuple[str, CatalogTable]]) -> dict[str, CatalogTable]:
    """Lists tables, each of which comes after its name in SQL, with the schema and in quotes.

    A table `a.b` and the table `b` of schema `a` have one name. The last keeps it, and the other takes that in SQL.
    """
    listed = list(tables)
    last = {table.name: quoted for quoted, table in listed}
    named = (table if last[table.name] == quoted else replace(table, name=quoted) for quoted, table in listed)
    return {table.name: table for table in named}


def schema_of(columns: Iterable[CatalogColumn]) -> pa.Schema:
    return pa.schema([(column.name, column.type) for column in columns])


def decimal_type(precision: int, scale: int) -> pa.DataType:
    """Returns Arrow's type for DECIMAL(precision, scale), which is text if no decimal type holds it."""
    if not 0 <= scale <= precision <= MOST_DECIMAL_DIGITS:
        return pa.string()
    return pa.decimal128(precision, scale) if precision <= 38 else pa.decimal256(precision, scale)


def digest(*facts: object) -> str:
    """Returns a short fingerprint of plain values. Ingestion stores these in its cursors, so it must never change."""
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:16]
