"""The settings of every DuckDB connection."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import duckdb


def connect(*, threads: int, memory: int, spill_to: str, setup: str = "") -> "duckdb.DuckDBPyConnection":
    """Opens an in-memory database, and runs the SQL in `setup`, which may attach a file.

    From then on the connection can reach no other file and no network, and can change no setting.
    """
    import duckdb

    database = duckdb.connect(
        config={
            "threads": threads,
            "memory_limit": f"{memory}B",
            "temp_directory": spill_to,
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "python_enable_replacements": False,
        }
    )
    return database.execute(
        f"{setup}; SET GLOBAL TimeZone = 'UTC'; SET enable_external_access = false; SET lock_configuration = true"
    )
