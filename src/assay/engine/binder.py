"""What DuckDB knows of SQL before it meets any data: its syntax, its functions, and whether a query makes sense."""

import functools
import json
import re
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import duckdb
import pyarrow as pa

from assay.engine.connection import connect
from assay.engine.local import Engine, Split
from assay.engine.sql import quote_text
from assay.engine.table import Table
from assay.errors import AssayError

Node = dict[str, Any]
"""A node of DuckDB's syntax tree, as `json_serialize_sql` gives it."""

# Users' SQL may not call functions that reveal or change the session or the machine, wait, run SQL of their own, or
# change the number of rows.
_FORBIDDEN = re.compile(
    r"current_(?!date|localtime)|pg_|has_\w+_privilege|inet_|txid_|json_(de)?serialize_|\w*sleep|__"
    r"|(getenv|getvariable|version|user|session_user|in_search_path|stats|index_key|write_log|nextval|currval|setval"
    r"|setseed|vector_type|alias|unnest|unlist)$"
)
_FORBIDDEN_IN_MACROS = re.compile(r"\b(select|unnest)\b", re.IGNORECASE)
_WORD = re.compile(rb"\w+")
_AGGREGATE_MACROS = re.compile(r"geomean|geometric_mean|wavg|weighted_avg|\w+_group_\w+")


class QueryError(AssayError):
    """DuckDB refused a query, or failed in it. The message quotes no cell."""

    def __init__(self, message: str, *, kind: str = "", is_overflow: bool = False) -> None:
        super().__init__(message)
        self.kind = kind
        """DuckDB's name for the kind of error, such as `Conversion`."""
        self.is_overflow = is_overflow


@dataclass(frozen=True)
class Overload:
    parameters: list[str | None]
    varargs: str | None
    returns: str | None


@dataclass(frozen=True)
class Functions:
    """DuckDB's functions by lower-case name, sorted by whether users' SQL may call them."""

    allowed: dict[str, list[Overload]]
    aggregates: set[str]
    forbidden: set[str]
    macros: set[str]


@functools.cache
def _database() -> duckdb.DuckDBPyConnection:
    return connect(threads=1, memory=100_000_000, spill_to="")


def _rows(sql: str) -> list[Any]:
    with _database().cursor() as cursor:
        return cursor.execute(sql).fetchall()


def keywords(sql: str) -> list[str]:
    """Returns the keywords in lower case, without parsing the SQL. A word after a dot is a name, and is left out."""
    text = sql.encode()
    found = []
    follows_dot = False
    for start, kind in duckdb.tokenize(sql):
        if kind == duckdb.token_type.keyword and not follows_dot and (word := _WORD.match(text, start)):
            found.append(word[0].decode().lower())
        follows_dot = kind == duckdb.token_type.operator and text.startswith(b".", start)
    return found


def token_kinds(sql: str) -> list[object]:
    return [kind for _, kind in duckdb.tokenize(sql)]


def parse(sql: str) -> Node:
    tree: Node = json.loads(_converted("json_serialize_sql", sql))
    return tree


def unparse(tree: Node) -> str:
    return _converted("json_deserialize_sql", json.dumps(tree))


def _converted(function: str, text: str) -> str:
    try:
        [(converted,)] = _rows(f"SELECT {function}({quote_text(text)})")
        return str(converted)
    except (duckdb.OutOfMemoryException, duckdb.SerializationException):
        pass
    # Raised outside the `except` block, or it would be replaced by advice on --memory, which does not apply.
    raise QueryError("The SQL is too large or too deeply nested. Split it up.")


@functools.cache
def functions() -> Functions:
    found = Functions(allowed=defaultdict(list), aggregates=set(), forbidden={"unnest", "unlist"}, macros=set())
    for name, kind, definition, *overload in _rows(
        "SELECT lower(function_name), function_type, macro_definition, parameter_types, varargs, return_type "
        "FROM duckdb_functions()"
    ):
        is_scalar = kind in ("scalar", "aggregate", "window", "macro")
        if not is_scalar or _FORBIDDEN.match(name) or _FORBIDDEN_IN_MACROS.search(definition or ""):
            found.forbidden.add(name)
            continue
        found.allowed[name].append(Overload(*overload))
        if kind == "macro":
            found.macros.add(name)
        if kind == "aggregate" or _AGGREGATE_MACROS.fullmatch(name):
            found.aggregates.add(name)
    return found


def bind(sql: str, **schemas: pa.Schema) -> pa.Schema:
    """Returns the schema of a query's result, given the schemas of the tables that it reads.

    The query runs on one row of nulls, so that a bad constant or regular expression raises `QueryError` too.
    """
    return _bound(sql, tuple(schemas.items()))


@functools.lru_cache(256)  # A rule is planned twice: before any row is read, and on the rows.
def _bound(sql: str, schemas: tuple[tuple[str, pa.Schema], ...]) -> pa.Schema:
    return evaluate(sql, **dict(schemas)).schema


def evaluate(sql: str, **schemas: pa.Schema) -> pa.Table:
    """Runs a query that reads no data. Each table that it names has one row of nulls."""
    with _database().cursor() as cursor:
        for name, schema in schemas.items():
            row = pa.record_batch([pa.nulls(1, field.type) for field in schema], schema=schema)
            cursor.register(name, pa.RecordBatchReader.from_batches(schema, [row]).__arrow_c_stream__())
        try:
            return cursor.sql(sql).to_arrow_table()
        except duckdb.Error as error:
            cause = str(error).partition("\n")[0].partition("Error: ")[2].partition(". You might")[0]
            raise QueryError(f"{cause.rstrip('.!')}.") from None


def attempt(engine: Engine, sql: str, split: Split | None = None, /, **tables: Table) -> Table:
    """Runs users' SQL as `Engine.query` does, and raises `QueryError` if it fails on the data.

    DuckDB's message quotes the cell that it failed on, so only the kind of error is passed on.
    """
    try:
        return engine.query(sql, split, **tables)
    except (duckdb.Error, OSError, pa.ArrowInvalid) as error:  # once rows stream, Arrow passes the error on
        kind = re.match(r"([\w ]+) Error: ", str(error))
        if not kind or kind[1] in ("IO", "INTERRUPT"):
            raise
        message = f"The SQL failed on some of the data ({kind[1].lower()} error)."
        is_overflow = bool(re.search(r"(?i)overflow|DECIMAL\(", str(error)))
        raise QueryError(message, kind=kind[1], is_overflow=is_overflow) from None
