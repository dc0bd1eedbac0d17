"""PostgreSQL's tables, keys and types, in two queries however many tables there are."""

import dataclasses
import itertools
import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from assay.engine import quote_name
from assay.sources.databases.catalog import CatalogColumn, CatalogTable, by_name, decimal_type, digest
from assay.sources.databases.postgres.connection import literal, recoded, stored_encoding
from assay.sources.databases.urls import DatabaseUrl

Record = dict[str, Any]

MODIFIER_OFFSET = 4
"""PostgreSQL adds this to the length of a varchar and to the limits of a numeric. Without limits, it stores -1."""

_COLUMNS = """
SELECT n.nspname::text AS schema, c.relname::text AS table, n.nspname = current_schema() AS is_default,
    c.relkind::text AS kind, c.relispartition AS is_partition, c.relispopulated AS is_populated,
    row_security_active(c.oid) AS is_filtered, a.attname::text AS name,
    a.attnotnull AS is_required, c.oid::int8 AS oid, a.attnum AS position,
    format_type(a.atttypid, a.atttypmod) AS declared,
    CASE WHEN b.typcategory IN ('A', 'C') THEN 'nested' WHEN b.typnamespace = 'pg_catalog'::regnamespace
        THEN b.typname::text END AS type,
    greatest(a.atttypmod, t.typtypmod) AS modifier, {encoding} AS encoding,
    has_schema_privilege(n.oid, 'USAGE') AND has_column_privilege(c.oid, a.attnum, 'SELECT') AS is_allowed
FROM pg_class c
JOIN pg_namespace n ON n.oid = c.relnamespace
JOIN pg_attribute a ON a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped
JOIN pg_type t ON t.oid = a.atttypid
JOIN pg_type b ON b.oid = coalesce(nullif(t.typbasetype, 0), t.oid)
WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f') AND n.nspname !~ '^pg_' AND n.nspname <> 'information_schema'
    AND NOT EXISTS (SELECT FROM pg_depend WHERE classid = 'pg_class'::regclass AND objid = c.oid AND deptype = 'e')
ORDER BY 3 DESC, 1, 2, a.attnum"""
_NAMED = """SELECT * FROM ({columns}) AS listed
WHERE ARRAY[lower("table"), lower(schema || '.' || "table"), lower('"' || schema || '"."' || "table" || '"')]
    && ARRAY(SELECT lower(unnest({names})))
ORDER BY is_default DESC, schema, "table", position"""
_INDEXED = """ARRAY(SELECT attname FROM unnest(i.indkey[0:i.indnkeyatts - 1]) WITH ORDINALITY AS part(number, place)
    JOIN pg_attribute ON attrelid = i.indrelid AND attnum = number ORDER BY place)"""
# To rename an enum's label or a composite type's field changes how rows read, however deep in a column's type it lies.
_LABELS = """WITH RECURSIVE used(type) AS (
        SELECT atttypid FROM pg_attribute WHERE attrelid = root UNION
        SELECT part FROM used JOIN pg_type t ON t.oid = type, unnest(ARRAY[t.typelem, t.typbasetype]
            || ARRAY(SELECT atttypid FROM pg_attribute WHERE attrelid = t.typrelid AND attnum > 0)) part)
    SELECT md5(string_agg(label, ',' ORDER BY owner, place)) FROM (
        SELECT e.oid, 0, enumlabel FROM used JOIN pg_enum e ON enumtypid = type UNION ALL
        SELECT t.oid, attnum, attname FROM used JOIN pg_type t ON t.oid = type
        JOIN pg_attribute ON attrelid = t.typrelid AND attnum > 0) AS named(owner, place, label)"""
# The tree of partitions is walked by hand, since `pg_partition_tree` locks them, and ignores the snapshot.
_DETAILS = f"""
WITH RECURSIVE tree(root, oid) AS (
    SELECT oid, oid FROM unnest({{}}::oid[]) oid UNION ALL
    SELECT root, inhrelid FROM tree JOIN pg_inherits ON inhparent = tree.oid
    JOIN pg_class child ON child.oid = inhrelid AND child.relispartition)
SELECT root::int8, sum(greatest(c.reltuples, 0))::int8 AS rows,
    (SELECT json_agg({_INDEXED} ORDER BY NOT indisprimary, indnkeyatts, indexrelid)::text FROM pg_index i
        WHERE indrelid = root AND indisunique AND indisvalid AND indpred IS NULL AND indexprs IS NULL AND NOT EXISTS (
            SELECT FROM pg_attribute WHERE attrelid = root AND attnum = ANY(i.indkey[0:i.indnkeyatts - 1])
            AND NOT attnotnull)) AS keys,
    (SELECT string_agg(inhrelid::regclass::text, ', ' ORDER BY inhrelid)
        FROM pg_inherits WHERE inhparent = root) AS heirs,
    ({_LABELS}) AS labels,
    json_agg(json_build_array(c.oid::int8, c.relfilenode::int8, c.oid::regclass::text, c.relkind = 'r',
        c.relpersistence = 'p', c.relreplident = 'f', (SELECT {_INDEXED} FROM pg_index i
            WHERE indrelid = c.oid AND indisvalid AND indimmediate
            AND CASE c.relreplident WHEN 'd' THEN indisprimary WHEN 'i' THEN indisreplident END),
        ARRAY(SELECT attname FROM pg_attribute WHERE attrelid = c.oid AND attgenerated <> ''),
        EXISTS (SELECT FROM pg_attribute WHERE attrelid = c.oid AND attgenerated = 'v' AND NOT attisdropped))
        ORDER BY c.oid) FILTER (WHERE c.relkind <> 'p')::text AS leaves
FROM tree JOIN pg_class c USING (oid) GROUP BY root"""
# A foreign key to a partitioned table has a copy for each partition, which names the original as its parent.
REFERENCES = """
WITH names AS (
    SELECT c.oid, CASE WHEN nspname = current_schema() THEN relname::text ELSE nspname || '.' || relname END AS name
    FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace)
SELECT child.name, k.oid::int8, a.attname::text, parent.name AS parent, b.attname::text AS parent_column
FROM pg_constraint k CROSS JOIN unnest(conkey, confkey) WITH ORDINALITY AS part(own, other, place)
JOIN names child ON child.oid = conrelid JOIN pg_attribute a ON a.attrelid = conrelid AND a.attnum = own
JOIN names parent ON parent.oid = confrelid JOIN pg_attribute b ON b.attrelid = confrelid AND b.attnum = other
WHERE contype = 'f' AND conparentid = 0 ORDER BY k.oid, place"""

_SENT_AS_THEY_ARE = {
    "bool": pa.bool_(),
    "int2": pa.int16(),
    "int4": pa.int32(),
    "int8": pa.int64(),
    "float4": pa.float32(),
    "float8": pa.float64(),
    "bytea": pa.binary(),
}
_MOMENTS = {"date": pa.date32(), "timestamp": pa.timestamp("us"), "timestamptz": pa.timestamp("us", "UTC")}
_TEXT_OF = {
    "nested": "to_json({})::text",
    "money": "{}::numeric::text",
    # A cast would add /32 to every address.
    "inet": "abbrev({})",
}


@dataclass(frozen=True)
class Leaf:
    """A table's own storage, or that of one of its partitions."""

    oid: int
    file: int
    """A number that changes when it is truncated or rewritten."""
    sql: str
    is_table: bool
    is_logged: bool
    logs_whole_rows: bool
    identity: Sequence[str] | None
    """The columns by which the log names a row, if it does not log whole rows."""
    generated: Sequence[str]
    has_virtual_column: bool


@dataclass(frozen=True)
class PostgresTable(CatalogTable):
    oid: int = 0
    positions: Sequence[int] = ()
    """The numbers of all its columns. A column that is dropped and added again gets a new one."""
    hides_columns: bool = False
    leaves: Sequence[Leaf] = ()

    @property
    def is_plain(self) -> bool:
        """Whether the user sees all of it, and its rows change only by being written."""
        return not self.hides_rows and not self.hides_columns and all(leaf.is_table for leaf in self.leaves)


def as_postgres(table: CatalogTable) -> PostgresTable:
    assert isinstance(table, PostgresTable)
    return table


def numeric_limits(modifier: int) -> tuple[int, int]:
    """Unpacks a numeric's precision, in the upper 16 bits, and its scale, a signed number in the lowest 11."""
    limits = modifier - MODIFIER_OFFSET
    return limits >> 16, ((limits & 0x7FF) ^ 0x400) - 0x400


def columns_query(url: DatabaseUrl, names: Sequence[str] | None) -> str:
    """Returns a query for the columns of all tables, or of those with these names in any letter case."""
    query = _COLUMNS.format(encoding=stored_encoding(url))
    if names is None:
        return query
    return _NAMED.format(columns=query, names=f"ARRAY[{', '.join(map(literal, names))}]::text[]")


def tables_from(columns: list[Record], *, with_aliases: bool) -> dict[str, CatalogTable]:
    """Builds the tables from the rows of `columns_query`. With aliases, `orders` is also `public.orders`."""
    groups = itertools.groupby(columns, lambda column: (column["schema"], column["table"]))
    listed = {path: _table(list(own)) for path, own in groups}
    quoted = {path: ".".join(map(quote_name, path)) for path in listed}
    tables = by_name((quoted[path], table) for path, table in listed.items())
    if with_aliases:
        for path, table in listed.items():
            tables.setdefault(".".join(path), table)
            if "." in "".join(path):
                tables.setdefault(quoted[path], table)
    return tables


def _table(columns: list[Record]) -> PostgresTable:
    table = columns[0]
    allowed = [column for column in columns if column["is_allowed"]]
    hidden = [repr(column["name"]) for column in columns if not column["is_allowed"]]
    notes = []
    if hidden:
        notes.append(f"Columns that this user may not read are left out: {', '.join(hidden)}.")
    if table["is_filtered"]:
        notes.append("Row-level security applies: these are the rows that this user may see.")
    obstacle = None
    if not allowed:
        obstacle = "this user has no SELECT permission on it"
    elif not table["is_populated"]:
        obstacle = "this materialized view has never been refreshed"
    sql = f"{quote_name(table['schema'])}.{quote_name(table['table'])}"
    return PostgresTable(
        name=table["table"] if table["is_default"] else f"{table['schema']}.{table['table']}",
        sql=f"ONLY {sql}" if table["kind"] == "r" else sql,  # tables that inherit from it are listed by themselves
        columns=[_column(column) for column in allowed],
        is_view=table["kind"] in "vm",
        default_schema=table["schema"] if table["is_default"] else None,
        is_partition=table["is_partition"],
        hides_rows=table["is_filtered"],
        obstacle=obstacle,
        notes=notes,
        oid=table["oid"],
        positions=[column["position"] for column in columns],
        hides_columns=bool(hidden),
    )


def with_details(tables: dict[str, CatalogTable], records: Callable[[str], list[Record]]) -> dict[str, CatalogTable]:
    """Adds each table's keys, size, identity and leaves. `records` runs a query."""
    oids = sorted({as_postgres(table).oid for table in tables.values()})
    details = {record["root"]: record for record in records(_DETAILS.format(f"ARRAY{oids}"))}
    detailed: dict[str, CatalogTable] = {}
    for name, listed in tables.items():
        table = as_postgres(listed)
        own = details[table.oid]
        notes = list(table.notes)
        if table.sql.startswith("ONLY ") and own["heirs"]:
            notes.append(
                f"It has only its own rows. Those that inherit from it are tables of their own: {own['heirs']}."
            )
        detailed[name] = dataclasses.replace(
            table,
            notes=notes,
            keys=json.loads(own["keys"] or "[]"),
            estimated_rows=own["rows"] or None,
            identity=digest(table.oid, table.positions, own["labels"], table.hides_rows),
            leaves=[Leaf(*leaf) for leaf in json.loads(own["leaves"] or "[]")],
        )
    return detailed


def _column(listed: Record) -> CatalogColumn:
    name = quote_name(listed["name"])
    base = listed["type"]

    def in_utf8(sql: str) -> str:
        return recoded(sql, listed["encoding"], "UTF8") if listed["encoding"] else sql

    text = CatalogColumn(
        listed["name"],
        pa.string(),
        in_utf8(_TEXT_OF.get(base, "{}::text").format(name)),
        listed["declared"],
        is_required=listed["is_required"],
        is_json=base in ("nested", "json", "jsonb"),
    )
    if base in _SENT_AS_THEY_ARE:
        return dataclasses.replace(text, type=_SENT_AS_THEY_ARE[base], sql=f"{name}::{base}")
    if base in _MOMENTS:
        return _moment(text, base)
    if base == "numeric":
        return _numeric(text, listed["modifier"])
    if base == "bpchar":  # a cast to text drops the padding, which a copy must keep
        return dataclasses.replace(text, sql=in_utf8(f"textin(bpcharout({name}))"), for_analysis=text)
    return text


def _moment(text: CatalogColumn, base: str) -> CatalogColumn:
    """The driver turns `infinity` into an ordinary, wrong date.

    So an analysis gets text. A copy takes the quicker binary form, and refuses the far-off year that it then finds.
    """
    name = quote_name(text.name)
    kind = _MOMENTS[base]
    mark = CatalogColumn(text.name, kind, f"CASE WHEN {name} BETWEEN '0001-01-01' AND '9999-01-01' THEN {name} END")
    return dataclasses.replace(
        text,
        type=kind,
        sql=f"{name}::{base}",
        misfit=f"bool_or({name} < '0001-01-01' OR {name} >= '10000-01-01')",
        as_text=dataclasses.replace(text, mark=mark),
        for_analysis=dataclasses.replace(text, type=kind),
    )


def _numeric(text: CatalogColumn, modifier: int) -> CatalogColumn:
    name = quote_name(text.name)
    mark = CatalogColumn(text.name, pa.decimal128(38), f"(CASE WHEN abs({name}) < 1e37 THEN floor({name}) END)::text")
    as_text = dataclasses.replace(text, mark=mark)
    kind = decimal_type(*numeric_limits(modifier)) if modifier >= MODIFIER_OFFSET else pa.string()
    if kind == pa.string():
        return as_text
    return dataclasses.replace(text, type=kind, misfit=f"bool_or({name} = 'NaN')", as_text=as_text)
