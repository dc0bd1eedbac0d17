"""The way from a source's table back to its database, for work that the database can do by itself."""

import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from assay.sources.model import Found, ReadContext, ReadLog, Stream

if TYPE_CHECKING:
    from assay.sources.databases.catalog import CatalogTable
    from assay.sources.databases.connector import Connector


@dataclass(frozen=True)
class DatabaseTable:
    """Some rows and columns of a table in a database. Calling it reads them.

    It is the `read` of its `Found`. So a wrapper that gives other rows, and must replace `read`, also cuts the way
    back to the database.
    """

    connector: "Connector[Any]"
    table: "CatalogTable"
    """It lists only the columns that are wanted."""
    context: ReadContext
    describe: Callable[[ReadLog], None]
    """Fills in a log with all that is known without reading rows. It raises an error if the table cannot be read."""
    neighbours: Mapping[str, Found]
    """All tables of the database by name, whole, including those that `--table` leaves out."""
    where: str = "1 = 1"
    """The condition that picks the rows, in the database's SQL. It may use columns that are not wanted."""

    def __call__(self, log: ReadLog) -> Stream:
        self.describe(log)
        context = self.context.without_sample() if log.needs_all_rows else self.context
        rows = self.connector.read(self.table, context, log, self.where)
        self.note_declared_types(log)
        return rows

    def note_declared_types(self, log: ReadLog) -> None:
        """Marks the log's columns that the database does not declare as text."""
        for column in self.table.columns:
            if column.name in log.stored and not re.search(r"(?i)char|text|string|clob", column.declared):
                form = log.stored[column.name]
                log.stored[column.name] = replace(form, is_sent_as_text=form.is_declared_text)

    def with_rows(self, condition: str) -> "DatabaseTable":
        """Keeps the rows for which a condition in the database's SQL is true."""
        return replace(self, where=f"{self.where} AND ({condition})")

    def with_columns(self, names: Collection[str]) -> "DatabaseTable":
        """Keeps the columns that have these names in the catalog, in the table's order."""
        columns = [column for column in self.table.columns if column.name in names]
        return replace(self, table=replace(self.table, columns=columns))

    def with_description(self, describe: Callable[[ReadLog], None]) -> "DatabaseTable":
        """Adds to what the log is told, such as a note on how the rows were picked."""

        def describe_both(log: ReadLog) -> None:
            describe(log)
            self.describe(log)

        return replace(self, describe=describe_both)


def database_table(found: Found) -> DatabaseTable | None:
    """Returns the table in its database, or None if the rows come from elsewhere or are changed on their way."""
    return found.read if isinstance(found.read, DatabaseTable) else None


def with_schema(found: Found) -> str:
    """Gives `public.orders` for the `orders` of a database's default schema, and any other table's name as it is."""
    there = database_table(found)
    schema = there.table.default_schema if there and "." not in found.name else None
    return f"{schema}.{found.name}" if schema else found.name
