"""The tables, keys and types of any database, mostly as SQLAlchemy reflects them."""

import contextlib
import dataclasses
import functools
import itertools
import warnings
from collections.abc import Iterator, Sequence
from decimal import Decimal
from typing import Any, NamedTuple

import pyarrow as pa
import sqlalchemy as sa
from sqlalchemy.engine import ObjectKind, ObjectScope

from assay.sources.databases.catalog import CatalogColumn, CatalogTable, by_name
from assay.sources.databases.dialect import SqlDialect
from assay.sources.databases.general.session import DriverSession, cause_of
from assay.sources.databases.urls import DatabaseUrl, settings_in

_SYSTEM_SCHEMAS = ("information_schema", "performance_schema", "pg_catalog", "sys", "system")
_NO_COLUMNS = "it shows this user no columns, or it is a view that is broken"


class ListedColumn(NamedTuple):
    """A row of `Vendor.columns`. A table that shows no columns has one row, whose `name` is None."""

    schema: str
    table: str
    is_view: bool
    name: str
    declared: str
    is_required: bool


class _Place(NamedTuple):
    """Where a table is, in SQLAlchemy's spelling: in small letters for a database that stores capitals."""

    schema: str | None
    table: str


class GeneralCatalog:
    """It reads the catalog once. Its methods let the driver's errors pass."""

    def __init__(self, url: DatabaseUrl, session: DriverSession, dialect: SqlDialect) -> None:
        self._url, self._session, self._dialect = url, session, dialect
        self._vendor = session.vendor
        self._alchemy: Any = session.connection.dialect
        self._inspector = sa.inspect(session.connection)
        self._places: dict[str, _Place] = {}
        """The tables that SQLAlchemy has reflected, by their SQL."""

    @functools.cached_property
    def tables(self) -> dict[str, CatalogTable]:
        with warnings.catch_warnings(action="ignore"):  # a type that SQLAlchemy does not know is read as text
            found = list(self._queried(self._vendor.columns) if self._vendor.columns else self._reflected())
        return by_name((table.sql, self._tried(table)) for table in found)

    def with_keys(self, table: CatalogTable) -> CatalogTable:
        primary = self._constraints.get(("get_multi_pk_constraint", table.sql)) or {}
        unique = self._constraints.get(("get_multi_unique_constraints", table.sql)) or []
        own = tuple(map(self._stored, primary.get("constrained_columns", ())))
        declared = dict.fromkeys([own, *(tuple(map(self._stored, each["column_names"])) for each in unique)])
        required = {column.name for column in table.columns if column.is_required}
        keys = [list(key) for key in declared if key and required.issuperset(key)]
        nullable = () if required.issuperset(own) else own
        return dataclasses.replace(
            table, keys=keys, nullable_key=nullable, are_keys_enforced=self._vendor.enforces_keys
        )

    def references(self) -> Iterator[tuple[Any, ...]]:
        names = {table.sql: name for name, table in self.tables.items()}
        for sql, name in names.items():
            for label, key in enumerate(self._constraints.get(("get_multi_foreign_keys", sql)) or []):
                schema = key["referred_schema"] or self._inspector.default_schema_name
                if parent := names.get(self._sql(_Place(schema, key["referred_table"]))):
                    for own, referred in zip(key["constrained_columns"], key["referred_columns"], strict=True):
                        yield name, label, self._stored(own), parent, self._stored(referred)

    @functools.cached_property
    def _constraints(self) -> dict[tuple[str, str], Any]:
        """Returns what each of SQLAlchemy's methods says of each table. Keys that cannot be read are left out."""
        places = [self._places.get(table.sql) for table in self.tables.values() if not table.is_view]
        found = {}
        for schema, group in itertools.groupby(filter(None, places), lambda place: place.schema):
            names = [place.table for place in group]
            for method in ("get_multi_pk_constraint", "get_multi_unique_constraints", "get_multi_foreign_keys"):
                for name, facts in zip(names, self._facts(method, schema, names), strict=True):
                    if not isinstance(facts, Exception):
                        found[method, self._sql(_Place(schema, name))] = facts
        return found

    def _queried(self, query: str) -> Iterator[CatalogTable]:
        named = self._named_schema()
        only = self._dialect.text(named) if named else self._vendor.own_schema if self._is_schema_in_path() else None
        scope = f"table_schema = {only}" if only else f"lower(table_schema) NOT IN {_SYSTEM_SCHEMAS}"
        rows = itertools.starmap(ListedColumn, self._session.rows(query.format(scope)))
        for (schema, table, is_view), listed in itertools.groupby(rows, lambda row: row[:3]):
            columns = [self._column(row.name, row.declared, None, bool(row.is_required)) for row in listed if row.name]
            name = table if only else f"{schema}.{table}"
            sql = self._dialect.qualified(schema, table)
            obstacle = None if columns else _NO_COLUMNS
            yield CatalogTable(name, sql, columns, bool(is_view), schema if only else None, obstacle=obstacle)

    def _reflected(self) -> Iterator[CatalogTable]:
        for schema in self._schemas():
            is_default = schema in (None, self._inspector.default_schema_name, self._named_schema())
            prefix = "" if is_default or schema is None else f"{self._stored(schema)}."
            own_schema = schema or self._inspector.default_schema_name
            default_schema = self._stored(own_schema) if own_schema and not prefix else None
            views = self._names(schema, "get_view_names") | self._names(schema, "get_materialized_view_names")
            names = list((self._names(schema, "get_table_names") | views).values())
            for name, columns in zip(names, self._facts("get_multi_columns", schema, names), strict=True):
                sql = self._sql(place := _Place(schema, name))
                self._places[sql] = place
                stored = self._stored(name)
                table = CatalogTable(prefix + stored, sql, [], stored in views, default_schema)
                yield self._with_columns(table, columns)

    def _with_columns(self, table: CatalogTable, reflected: list[dict[str, Any]] | Exception | None) -> CatalogTable:
        if isinstance(reflected, Exception):
            return dataclasses.replace(table, obstacle=cause_of(reflected, self._url))
        columns = [
            self._column(self._stored(each["name"]), self._declared(each["type"]), each["type"], not each["nullable"])
            for each in reflected or []
            if not (self._vendor.has_dotted_names and "." in each["name"])
        ]
        return dataclasses.replace(table, columns=columns, obstacle=None if columns else _NO_COLUMNS)

    def _tried(self, table: CatalogTable) -> CatalogTable:
        if table.obstacle or not self._vendor.lists_unreadable:
            return table
        try:
            classes = self._session.cell_classes(table.sql)
        except sa.exc.DBAPIError as error:
            self._recover(error)
            return dataclasses.replace(table, obstacle=cause_of(error, self._url))
        columns = {column.name: self._corrected(column, classes.get(column.name)) for column in table.columns}
        if columns.keys() < classes.keys():  # Firebird's dialect leaves out a column that has a type of the system's
            columns = {name: columns.get(name) or self._column(name, "", None, False) for name in classes}
        return dataclasses.replace(table, columns=list(columns.values()))

    def _corrected(self, column: CatalogColumn, cell_class: Any) -> CatalogColumn:
        """Firebird's dialect takes a computed decimal for an integer, and an array for one of its elements."""
        if cell_class is Decimal and pa.types.is_integer(column.type):
            return self._column(column.name, "NUMERIC", sa.Numeric(), column.is_required)
        if cell_class is list:
            return self._column(column.name, "ARRAY", sa.ARRAY(sa.Text), column.is_required)
        return column

    def _schemas(self) -> Sequence[str | None]:
        """None stands for the connection's own schema."""
        if named := self._named_schema():
            return [named]
        if self._is_schema_in_path():
            return [None]
        if self._vendor.schemas:
            return sorted(self._reflected_name(name) for (name,) in self._session.rows(self._vendor.schemas))
        with contextlib.suppress(NotImplementedError):
            listed = self._inspector.get_schema_names() if self._alchemy.supports_schemas else []
            return [name for name in listed if name.lower() not in _SYSTEM_SCHEMAS] or [None]
        return [None]

    def _is_schema_in_path(self) -> bool:
        part = self._vendor.schema_part
        return part is not None and any(self._url.database.split("/")[part:])

    def _named_schema(self) -> str | None:
        name = dict(settings_in(self._url.query)).get("schema")
        return self._reflected_name(self._stored(name)) if name else None

    def _names(self, schema: str | None, method: str) -> dict[str, str]:
        """Returns SQLAlchemy's names of tables by their stored names."""
        try:
            names: list[str] = getattr(self._inspector, method)(schema)
        except NotImplementedError:
            return {}
        if self._vendor.has_dotted_names:
            names = [name.rpartition(".")[2] for name in names]
        return {self._stored(name): name for name in sorted(names)}

    def _facts(self, method: str, schema: str | None, names: list[str]) -> list[Any]:
        """Asks about many tables at once. If that fails, it asks about each, and gives an error for those at fault."""
        if not names:
            return []
        if len(set(names)) == len(names):  # SQLAlchemy spells ORDERS and "orders" alike
            try:
                ask = getattr(self._inspector, method)
                found = ask(schema, filter_names=names, kind=ObjectKind.ANY, scope=ObjectScope.ANY)
                return [found.get((schema, name)) for name in names]
            except NotImplementedError:
                return [None] * len(names)
            except Exception as error:  # dialects raise errors of any class
                self._recover(error)
                if len(names) == 1:
                    return [error]
        return [facts for name in names for facts in self._facts(method, schema, [name])]

    def _recover(self, error: Exception) -> None:
        if getattr(error, "connection_invalidated", False):
            raise error
        self._session.recover()

    def _column(self, name: str, declared: str, reflected: Any, is_required: bool) -> CatalogColumn:
        quoted = self._dialect.quote(name)
        return self._vendor.types.column(name, quoted, declared, reflected, is_required=is_required)

    def _declared(self, reflected: Any) -> str:
        """The result is empty for a type that SQLAlchemy does not know."""
        try:
            declared: str = reflected.compile(self._alchemy)
        except (sa.exc.CompileError, NotImplementedError):
            return ""
        if declared.endswith("NUMERIC") and reflected.precision:  # BigQuery's dialect leaves the size out
            return f"{declared}({reflected.precision}, {reflected.scale or 0})"
        return declared

    def _sql(self, place: _Place) -> str:
        schema = place.schema or self._inspector.default_schema_name
        return self._dialect.qualified(self._stored(schema) if schema else None, self._stored(place.table))

    def _stored(self, name: str) -> str:
        """Returns a name as the database stores it."""
        return str.__str__(self._alchemy.denormalize_name(name) if self._alchemy.requires_name_normalize else name)

    def _reflected_name(self, name: str) -> str:
        reflected: str = self._alchemy.normalize_name(name) if self._alchemy.requires_name_normalize else name
        return reflected
