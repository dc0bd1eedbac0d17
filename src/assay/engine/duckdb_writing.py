"""A connection that may change one of a user's DuckDB files, and reaches no other."""

from pathlib import Path
from typing import TYPE_CHECKING

from assay.engine.local import Engine
from assay.engine.sql import quote_text

if TYPE_CHECKING:
    import duckdb


def error_types() -> tuple[type[Exception], ...]:
    import duckdb

    return (duckdb.Error,)


def attached(path: Path, engine: Engine, *, read_only: bool) -> "duckdb.DuckDBPyConnection":
    return engine.connect(
        f"ATTACH {quote_text(str(path))} AS assay_target (TYPE duckdb, READ_ONLY {read_only}); USE assay_target"
    )
