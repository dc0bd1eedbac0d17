"""Connections to users' DuckDB files. Each reaches no other file. Only the engine may import DuckDB itself."""

from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from assay.engine.local import Engine
from assay.engine.sql import quote_name, quote_text

if TYPE_CHECKING:
    import duckdb

DuckdbConnection: TypeAlias = "duckdb.DuckDBPyConnection"


def attached(path: Path, catalog: str, engine: Engine, *, read_only: bool) -> DuckdbConnection:
    """Returns a connection whose default database is the file, under the name `catalog`.

    The file is attached, since `duckdb.connect(path)` would share its settings with other connections in this process.
    """
    name = quote_name(catalog)
    return engine.connect(f"ATTACH {quote_text(str(path))} AS {name} (TYPE duckdb, READ_ONLY {read_only}); USE {name}")


def error_types() -> tuple[type[Exception], ...]:
    import duckdb

    return (duckdb.Error,)


def is_forbidden(error: Exception) -> bool:
    """Whether a query failed because it tried to read another file."""
    import duckdb

    return isinstance(error, duckdb.PermissionException)
