"""The parts of a query that databases spell in different ways."""

from collections.abc import Iterable

from assay.engine import quote_name

EVERY_ROW = "1 = 1"


class SqlDialect:
    """The SQL that PostgreSQL, SQLite and DuckDB share. Another database overrides what it spells otherwise."""

    def quote(self, name: str) -> str:
        return quote_name(name)

    def limited(self, query: str, rows: int) -> str:
        """Returns the query, cut to its first rows."""
        return f"{query} LIMIT {rows:d}"

    def qualified(self, schema: str | None, table: str) -> str:
        return self.quote(table) if schema is None else f"{self.quote(schema)}.{self.quote(table)}"

    def select(self, cells: Iterable[str], source: str, where: str = EVERY_ROW, limit: int | None = None) -> str:
        """Returns a query for some SQL expressions, as the columns `c0`, `c1` and so on."""
        columns = ", ".join(f"{cell} AS c{position}" for position, cell in enumerate(cells))
        query = f"SELECT {columns} FROM {source} WHERE {where}"
        return query if limit is None else self.limited(query, limit)
