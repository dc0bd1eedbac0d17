"""Read-only access to users' DuckDB files, on a connection that reaches no other file."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import pyarrow as pa

from assay.engine.local import Engine
from assay.engine.sql import quote_name, quote_text
from assay.engine.table import BATCH_ROWS
from assay.errors import AssayError

if TYPE_CHECKING:
    import duckdb

# Arrow has no type that holds all the values of these.
_READ_AS_TEXT = {"hugeint", "uhugeint", "bignum", "bit", "time with time zone", "union", "geometry"}


def list_tables(path: Path, engine: Engine) -> list[tuple[str, str, str | None]]:
    """The schema and name of each table and view, and why it cannot be read if it cannot."""
    import duckdb

    def obstacle(schema: str, name: str) -> str | None:
        try:
            database.execute(f"SELECT * FROM {quote_name(schema)}.{quote_name(name)} LIMIT 0")
        except duckdb.PermissionException:
            return "it reads other files, which a view may not"
        except duckdb.Error as error:
            return _cause(error)
        return None

    with _connected(path, engine) as database:
        tables = database.execute(
            """SELECT schema_name, table_name FROM system.main.duckdb_tables() WHERE NOT internal
            UNION ALL SELECT schema_name, view_name FROM system.main.duckdb_views() WHERE NOT internal ORDER BY ALL"""
        ).fetchall()
        return [(schema, name, obstacle(schema, name)) for schema, name in tables]


def read_table(path: Path, schema: str, name: str, engine: Engine) -> Iterator[pa.RecordBatch]:
    """The first batch is empty, and gives the schema."""
    with _connected(path, engine) as database:
        table = database.sql(f"FROM {quote_name(schema)}.{quote_name(name)}")
        kinds = dict(zip(map(quote_name, table.columns), (kind.id for kind in table.types), strict=True))
        as_text = {column for column, kind in kinds.items() if kind in _READ_AS_TEXT}
        if dates := [column for column, kind in kinds.items() if kind.startswith(("date", "timestamp"))]:
            infinite = table.aggregate(", ".join(f"bool_or(isinf({column}))" for column in dates)).fetchall()[0]
            as_text.update(column for column, is_infinite in zip(dates, infinite, strict=True) if is_infinite)
        read_as = {column: f"{column}::VARCHAR" for column in as_text}
        read_as |= {column: f"{column}::JSON ->> '$'" for column, kind in kinds.items() if kind == "variant"}
        selected = (f"{read_as.get(column, column)} AS {column}" for column in kinds)
        with table.project(", ".join(selected)).to_arrow_reader(BATCH_ROWS) as reader:
            yield pa.RecordBatch.from_pylist([], reader.schema)
            yield from reader


@contextlib.contextmanager
def _connected(path: Path, engine: Engine) -> Iterator["duckdb.DuckDBPyConnection"]:
    import duckdb

    # Views may spell out the name that DuckDB gave the file.
    catalog = quote_name(path.name.lstrip(".").partition(".")[0])
    if catalog.lower() in ('"main"', '"temp"', '"system"', '"memory"'):
        catalog = catalog[:-1] + '_db"'
    # Attached, since `connect(path)` would share its settings with other connections in this process.
    attach = f"ATTACH {quote_text(str(path.resolve()))} AS {catalog} (TYPE duckdb, READ_ONLY); USE {catalog}"
    try:
        with engine.connect(attach) as database:
            yield database
    except (duckdb.Error, OSError, pa.ArrowException) as error:
        raise AssayError(
            f"{path} cannot be read as DuckDB ({_cause(error)}). Check that it is whole, and not open for writing."
        ) from None


def _cause(error: Exception) -> str:
    return str(error).strip().partition("\n")[0].rstrip(".!")
