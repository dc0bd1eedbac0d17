"""Reads DuckDB files, which give Arrow data themselves."""

import collections
import contextlib
import dataclasses
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa

from assay.engine import Engine, quote_name
from assay.engine.duckdb_file import DuckdbConnection, attached, error_types, is_forbidden
from assay.engine.table import BATCH_ROWS
from assay.errors import AssayError, first_line
from assay.shortages import shortage_behind
from assay.sources.databases.catalog import CatalogColumn, CatalogTable, by_name
from assay.sources.databases.dialect import EVERY_ROW
from assay.sources.databases.duckdb.dialect import DuckdbDialect
from assay.sources.databases.reader import Batches, DatabaseReader, interruptibly

_TABLES = """SELECT schema_name, table_name, false FROM system.main.duckdb_tables() WHERE NOT internal
UNION ALL SELECT schema_name, view_name, true FROM system.main.duckdb_views() WHERE NOT internal ORDER BY ALL"""
_KEYS = """SELECT schema_name, table_name, constraint_column_names FROM system.main.duckdb_constraints() AS c
WHERE constraint_type IN ('PRIMARY KEY', 'UNIQUE') AND NOT EXISTS (FROM system.main.duckdb_columns()
    WHERE table_oid = c.table_oid AND is_nullable AND column_name IN c.constraint_column_names)
ORDER BY constraint_type, constraint_index"""
# A foreign key cannot leave its schema.
_REFERENCES = """SELECT prefix || table_name, constraint_index, unnest(constraint_column_names),
    prefix || referenced_table, unnest(referenced_column_names)
FROM (SELECT *, if(schema_name = 'main', '', schema_name || '.') AS prefix FROM system.main.duckdb_constraints())
WHERE constraint_type = 'FOREIGN KEY'"""
_RESERVED_CATALOGS = ("main", "temp", "system", "memory")
# Arrow has no type that holds all the values of these.
_READ_AS_TEXT = {"hugeint", "uhugeint", "bignum", "bit", "time with time zone", "union", "geometry"}


@contextlib.contextmanager
def connected(path: Path, engine: Engine) -> Iterator["DuckdbReader"]:
    # The file gets the name that DuckDB itself would give it, since its views may spell that out.
    catalog = path.name.lstrip(".").partition(".")[0]
    if catalog.lower() in _RESERVED_CATALOGS:
        catalog += "_db"
    try:
        with attached(path.resolve(), catalog, engine, read_only=True) as connection:
            yield DuckdbReader(path, connection)
    except _errors() as error:
        raise AssayError(
            f"{path} cannot be read as DuckDB ({_cause(error)}). Check that it is whole, and not open for writing."
        ) from None


class DuckdbReader(DatabaseReader[Path]):
    dialect = DuckdbDialect()

    def __init__(self, path: Path, connection: DuckdbConnection) -> None:
        super().__init__(path, _errors())
        self._connection = connection

    def hold_snapshot(self) -> None:
        """No program can write to the file while it is open here."""

    def tables(self, names: Sequence[str] | None = None) -> dict[str, CatalogTable]:
        tables = []
        for schema, name, is_view in self.rows(_TABLES):
            sql, default_schema = self.dialect.qualified(schema, name), schema if schema == "main" else None
            table = CatalogTable(_name_of(schema, name), sql, [], is_view, default_schema)
            try:
                table = dataclasses.replace(table, columns=self._columns(table.sql))
            except _errors() as error:
                table = dataclasses.replace(table, obstacle=self.cause(error))
            tables.append((table.sql, table))
        return by_name(tables)

    def _columns(self, source: str) -> list[CatalogColumn]:
        relation = self._connection.sql(f"FROM {source} LIMIT 0")
        cells = [_selected(name, kind.id) for name, kind in zip(relation.columns, relation.types, strict=True)]
        with relation.project(", ".join(cells)).to_arrow_reader() as no_rows:
            types = no_rows.schema.types
        columns = []
        for name, declared, sql, kind in zip(relation.columns, relation.types, cells, types, strict=True):
            column = CatalogColumn(name, kind, sql, str(declared))
            if declared.id.startswith(("date", "timestamp")):
                text = dataclasses.replace(column, type=pa.string(), sql=f"{sql}::VARCHAR")
                column = dataclasses.replace(column, misfit=f"bool_or(isinf({sql}))", as_text=text)
            columns.append(column)
        return columns

    def with_details(self, tables: dict[str, CatalogTable]) -> dict[str, CatalogTable]:
        keys = collections.defaultdict(list)
        for schema, table, key in self.rows(_KEYS):
            keys[self.dialect.qualified(schema, table)].append(key)
        return {name: dataclasses.replace(table, keys=keys[table.sql]) for name, table in tables.items()}

    def references(self) -> Sequence[tuple[Any, ...]]:
        return self.rows(_REFERENCES)

    def rows(self, sql: str) -> list[tuple[Any, ...]]:
        with self.explained():
            return interruptibly(lambda: self._connection.execute(sql).fetchall(), self._connection.interrupt)

    def batches(
        self, table: CatalogTable, columns: Sequence[CatalogColumn], where: str = EVERY_ROW, limit: int | None = None
    ) -> Batches:
        """The first batch is empty, so that even a table without rows gives its schema."""
        names = [column.name for column in columns]
        sql = self.dialect.select((column.sql for column in columns), table.sql, where, limit)
        run, stop = self._connection.sql, self._connection.interrupt
        with self.explained(), interruptibly(lambda: run(sql).to_arrow_reader(BATCH_ROWS), stop) as batches:
            yield pa.RecordBatch.from_pylist([], batches.schema).rename_columns(names)
            while (batch := interruptibly(lambda: next(batches, None), stop)) is not None:
                yield batch.rename_columns(names)

    def is_refusal(self, error: Exception) -> bool:
        """There is no connection to lose."""
        return isinstance(error, error_types()) and not shortage_behind(error)

    def cause(self, error: Exception) -> str:
        return "it reads other files, which a view may not" if is_forbidden(error) else _cause(error)


def _name_of(schema: str, table: str) -> str:
    return table if schema == "main" else f"{schema}.{table}"


def _selected(name: str, type_id: str) -> str:
    if type_id == "variant":
        return f"{quote_name(name)}::JSON ->> '$'"
    return f"{quote_name(name)}::VARCHAR" if type_id in _READ_AS_TEXT else quote_name(name)


def _errors() -> tuple[type[Exception], ...]:
    return (*error_types(), OSError, pa.ArrowException)


def _cause(error: Exception) -> str:
    return first_line(error).rstrip("!")
