"""DuckDB database files."""

import functools
from pathlib import Path

from assay.engine.duckdb_file import list_tables, read_table
from assay.sources.databases.catalog import Entry, found_in
from assay.sources.model import Found, ReadContext, ReadLog, Stream


def find(path: Path, context: ReadContext) -> list[Found]:
    def read(schema: str, name: str, log: ReadLog) -> Stream:
        batches = read_table(path, schema, name, context.engine)
        return Stream(next(batches).schema, batches)

    entries = [
        Entry(name if schema == "main" else f"{schema}.{name}", functools.partial(read, schema, name), obstacle)
        for schema, name, obstacle in list_tables(path, context.engine)
    ]
    return found_in(str(path), "duckdb", entries, context)
