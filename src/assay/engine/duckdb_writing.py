"""A connection that may change one of a user's DuckDB files, and reaches no other."""

from pathlib import Path
from typing import TYPE_CHECKING

from assay.engine.local import Engine

if TYPE_CHECKING:
    import duckdb


def error_types() -> tuple[type[Exception], ...]:
    import duckdb

    return (duckdb.Error,)


def attached(path: Path, engine: Engine, *, read_only: bool) -> "duckdb.DuckDBPyConnection":
    import duckdb

    database = duckdb.connect(
        config={
            "threads": engine.threads,
            "memory_limit": f"{engine.memory // 2}B",
            "temp_directory": str(engine.scratch_path()),
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "python_enable_replacements": False,
        }
    )
    location = str(path).replace("'", "''")
    return database.execute(
        f"""ATTACH '{location}' AS assay_target (TYPE duckdb, READ_ONLY {read_only}); USE assay_target;
        SET TimeZone = 'UTC'; SET enable_external_access = false; SET lock_configuration = true"""
    )
