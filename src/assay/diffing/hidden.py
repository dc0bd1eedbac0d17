"""Refuses tables of which a login sees only a part, since what it cannot see might differ."""

import itertools
from collections.abc import Sequence
from typing import Any

from assay.errors import AssayError
from assay.sources import Found, ReadContext
from assay.sources.databases.catalog import CatalogTable
from assay.sources.databases.reader import DatabaseReader, RefusedError
from assay.sources.databases.source_table import database_table


def refuse_hidden(tables: Sequence[Found], context: ReadContext, advice: str) -> None:
    """Takes the tables of one side. `advice` tells how to ask for a diff of what is visible."""
    sources = filter(None, map(database_table, tables))
    for connector, own in itertools.groupby(sources, lambda source: source.connector):
        with connector.reading(context.engine, "The list of columns") as reader:
            for table in (source.table for source in own):
                if cause := _what_is_hidden(table, reader):
                    raise AssayError(
                        f"{table.name!r} in {connector.place} cannot be compared whole: {cause}. Mend that, "
                        f"leave the table out, or {advice} to compare what can be read."
                    )


def _what_is_hidden(table: CatalogTable, reader: DatabaseReader[Any]) -> str | None:
    if table.obstacle:
        return table.obstacle
    if table.hides_rows:
        return "row-level security hides some of its rows from this user"
    try:  # MySQL does not even list a column that may not be read.
        reader.rows(f"SELECT count(*) FROM (SELECT * FROM {table.sql} WHERE 1 = 0) every_column")
    except RefusedError as error:
        return f"not all of its columns can be read ({error.cause})"
    return None
