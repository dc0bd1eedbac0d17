"""PostgreSQL's tables, in two queries however many there are."""

import dataclasses
import itertools
import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from assay.engine import quote_name
from assay.ingest.capture.postgres_connections import Connection, text_array
from assay.ingest.capture.shapes import Column, Shape, digest, stamp_of, storable
from assay.sources.databases.postgres.reader import columns_query, in_utf8, obstacle_of, selected, wanted_type

_NAMED = """SELECT * FROM ({columns}) AS listed
WHERE ARRAY[lower("table"), lower(schema || '.' || "table")] && ARRAY(SELECT lower(unnest({names})))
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
_TABLES = f"""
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


@dataclass(frozen=True)
class Leaf:
    """A table's own storage, or that of one of its partitions."""

    oid: int
    file: int
    """Changes when it is truncated or rewritten."""
    sql: str
    is_table: bool
    is_logged: bool
    logs_whole_rows: bool
    identity: Sequence[str] | None
    """Otherwise, the columns by which the log names a row."""
    generated: Sequence[str]
    has_virtual_column: bool


@dataclass(frozen=True)
class PostgresShape(Shape):
    oid: int = 0
    leaves: Sequence[Leaf] = ()
    is_filtered: bool = False
    """By row-level security."""

    @property
    def is_plain(self) -> bool:
        """Its rows change only by being written."""
        return not self.is_filtered and all(leaf.is_table for leaf in self.leaves)


def read_catalog(connection: Connection, names: Sequence[str] | None) -> dict[str, PostgresShape]:
    """The tables with these names in any letter case, or else all but partitions."""
    if names is None:
        listed = [column for column in connection.rows(columns_query(connection.url)) if not column["is_partition"]]
    else:
        listed = connection.rows(_NAMED.format(columns=columns_query(connection.url), names=text_array(names)))
    tables = {oid: list(columns) for oid, columns in itertools.groupby(listed, lambda column: column["oid"])}
    shapes = {}
    facts = {row["root"]: row for row in connection.rows(_TABLES.format(f"ARRAY{list(tables)}"))}
    for oid, columns in tables.items():
        shape = _shape(columns, facts[oid])
        shapes[shape.name] = shape
        if names is not None:
            shapes.setdefault(f"{columns[0]['schema']}.{columns[0]['table']}", shape)
    return shapes


def _shape(columns: list[dict[str, Any]], facts: dict[str, Any]) -> PostgresShape:
    table, notes = columns[0], []
    if hidden := [repr(column["name"]) for column in columns if not column["is_allowed"]]:
        notes.append(f"Columns that this user may not read are left out: {', '.join(hidden)}.")
    if table["is_filtered"]:
        notes.append("Row-level security applies: these are the rows that this user may see.")
    if table["kind"] == "r" and facts["heirs"]:
        notes.append(f"It has only its own rows. Those that inherit from it are tables of their own: {facts['heirs']}.")
    leaves = [Leaf(*leaf) for leaf in json.loads(facts["leaves"] or "[]")]
    return PostgresShape(
        name=table["table"] if table["is_default"] else f"{table['schema']}.{table['table']}",
        sql=f"{'ONLY ' * (table['kind'] == 'r')}{quote_name(table['schema'])}.{quote_name(table['table'])}",
        columns=[_column(column) for column in columns if column["is_allowed"]],
        keys=json.loads(facts["keys"] or "[]"),
        rows=facts["rows"] or None,
        is_view=table["kind"] in "vm",
        obstacle=obstacle_of(columns),
        notes=notes,
        hides_rows=table["is_filtered"],
        identity=digest(
            table["oid"], [column["position"] for column in columns], facts["labels"], table["is_filtered"]
        ),
        oid=table["oid"],
        leaves=leaves,
        is_filtered=table["is_filtered"] or bool(hidden),
    )


def _column(listed: dict[str, Any]) -> Column:
    name, base, kind = quote_name(listed["name"]), listed["type"], storable(wanted_type(listed))
    column = Column(
        listed["name"], kind, selected(listed), listed["declared"], stamp_of(kind), is_required=listed["is_required"]
    )
    if base == "bytea":
        return dataclasses.replace(column, type=pa.binary(), sql=f"{name}::bytea")
    if base == "bpchar":  # a cast to text would drop the padding
        return dataclasses.replace(column, sql=in_utf8(f"textin(bpcharout({name}))", listed))
    if base == "numeric":
        whole = f"(CASE WHEN abs({name}) < 1e37 THEN floor({name}) END)::text"
        mark = Column(column.name, pa.decimal128(38), whole)
        text = dataclasses.replace(column, type=pa.string(), stamp="number", mark=mark)
        return (
            text
            if kind == pa.string()
            else dataclasses.replace(column, misfit=f"bool_or({name} = 'NaN')", as_text=text)
        )
    if pa.types.is_temporal(kind):
        # The driver makes dates of far-off years from the infinite ones, which `exactly` then refuses.
        mark = Column(column.name, kind, f"CASE WHEN {name} BETWEEN '0001-01-01' AND '9999-01-01' THEN {name} END")
        text = dataclasses.replace(column, type=pa.string(), mark=mark)
        misfit = f"bool_or({name} < '0001-01-01' OR {name} >= '10000-01-01')"
        return dataclasses.replace(column, sql=f"{name}::{base}", misfit=misfit, as_text=text)
    return column
