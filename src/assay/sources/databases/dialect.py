"""The parts of a query that databases spell in different ways.

A dialect lists the constructs in which its database gives DuckDB's answers. `translation` builds on them, and refuses
what needs any other. In a spelling, `{0}` and `{1}` stand for the operands.
"""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, Self

import pyarrow as pa

from assay.engine import quote_name
from assay.sources.databases.catalog import CatalogColumn
from assay.sources.databases.terms import SqlTerm, TermKind, UntranslatableError, doubts_of, kind_of

Query = Callable[[str], list[tuple[Any, ...]]]

EVERY_ROW = "1 = 1"
CHECKSUM = "a checksum"
"""The construct for the first 60 bits of the MD5 of a text in UTF-8, as a number that can be summed."""
BLANKS = "".join(filter(str.isspace, map(chr, range(ord("\N{IDEOGRAPHIC SPACE}") + 1))))
"""A text that has only these characters is blank."""
DATE_PARTS = ("year", "quarter", "month", "day", "hour", "minute", "second")

PLAIN_SQL = {
    # SQL Server, Oracle and Db2 tell conditions from values.
    "a condition as a value": "CASE WHEN {0} THEN 1 WHEN NOT {0} THEN 0 END",
    "a value as a condition": "({0} = 1)",
    "a constant float": "({0})",
    "a constant decimal": "{0}",
    "isfinite": "({0} = {0})",
    "isnan": "({0} <> {0})",
    "min": "min({0})",
    "max": "max({0})",
}
"""What every database understands alike, beside comparisons of numbers, null tests, CASE, count, min and max."""
COMMON_SQL = PLAIN_SQL | {
    "a condition as a value": "{0}",
    "a value as a condition": "{0}",
    "a constant text": "'{0}'",
    "a comparison of texts": "{0}",
    "the order of texts": "{0}",
    "a text from its order": "{0}",
    "a comparison of bytes": "{0}",
    "IN": "({0} IN ({1}))",
    "arithmetic": "({0} {1} {2})",
    "a remainder": "({0} % {1})",
    "exact integers": "CAST({0} AS BIGINT)",
    "a decimal as an integer": "CAST({0} AS BIGINT)",
    "digits as an integer": "CAST({0} AS BIGINT)",
    "a number as a float": "CAST({0} AS DOUBLE)",
    "a value as text": "CAST({0} AS VARCHAR)",
    "abs": "abs({0})",
    "floor": "floor({0})",
    "ceil": "ceil({0})",
    "trunc": "trunc({0})",
    "greatest": "greatest({0})",
    "least": "least({0})",
    "sum": "sum({0})",
    "FILTER": "{0} FILTER (WHERE {1})",
    "length": "length({0})",
    "LIKE": "({0} LIKE {1} ESCAPE '!')",
    "strpos": "strpos({0}, {1})",
    "substring": "substr({0}, {1}, {2})",
    "concatenation": "({0} || {1})",
    "replace": "replace({0}, {1}, {2})",
    "ltrim": "ltrim({0}, {1})",
    "rtrim": "rtrim({0}, {1})",
    "a fraction without its last zeros": "rtrim(rtrim({0}, '0'), '.')",
    "upper": "upper({0})",
    "lower": "lower({0})",
}
"""What most of the tested databases share."""
COMMON_DATES = {
    "a constant date": "DATE '{0}'",
    "a constant timestamp": "TIMESTAMP '{0}'",
    "a comparison across time zones": "",
    "a date as a timestamp": "CAST({0} AS TIMESTAMP)",
    "a timestamp as a date": "CAST({0} AS DATE)",
    **{f"the {part} of a date": f"EXTRACT({part} FROM {{0}})" for part in DATE_PARTS},
    **{f"the start of the {part}": f"date_trunc('{part}', {{0}})" for part in (*DATE_PARTS, "week")},
}


def short_float(name: str, printed: str, float32: str) -> SqlTerm:
    """Reads a 32-bit float, given SQL that rounds it to six digits, and its type. One that needs more is in doubt.

    So is one below 1e-37, which may need fewer than it has then.
    """
    is_tiny = f"{name} <> 0 AND abs({name}) < 1e-37"
    doubts = doubts_of(f"CAST({printed} AS {float32}) <> {name} OR {is_tiny}", "a 32-bit float of more than six digits")
    return SqlTerm(printed, pa.float64(), doubts)


class SqlDialect:
    """The SQL that is plain everywhere. A database that has been tested overrides it, and adds to it."""

    spellings: Mapping[str, str] = PLAIN_SQL
    """The SQL of each construct, by the words that name it if it is refused."""
    doubts: Mapping[str, str] = {}
    """For some constructs, a condition on the operands under which the answer may not be DuckDB's."""
    most_digits = 18
    """The most digits that an exact number may have."""
    blanks = BLANKS
    """Those of the blanks that a text may hold without being in doubt."""
    random: str | None = None
    """The SQL for a new random number in each row."""
    around_joins: tuple[str, str] | None = None
    """Queries to run before and after one with a join, if the database might otherwise compare every pair of rows."""
    backtracks = False
    """Whether a regular expression with nested repeats may take time that is exponential in a text's length."""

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

    def for_server(self, query: Query) -> Self:
        """Returns the dialect as it holds for one server, which it may ask for its make or its encoding."""
        return self

    def column(self, column: CatalogColumn) -> SqlTerm:
        """Returns the values that an analysis sees in a column. There, a 32-bit float is the decimal that it prints."""
        name, kind = self.quote(column.name), kind_of(column.type)
        if kind == "text":
            return SqlTerm(f"({column.sql})", column.type)
        if kind == "boolean" or pa.types.is_float32(column.type) or column.sql != name or column.misfit:
            raise self.unusable(column)
        # Databases disagree on NaN, but each finds it either unequal to itself or large. Oracle's numbers end at 1e126.
        doubts = doubts_of(f"{name} <> {name} OR {name} > 1e125 OR {name} < -1e125", "NaN or a huge number")
        return SqlTerm(name, column.type, doubts if kind == "float" else ())

    def joinable(self, key: str, kind: TermKind) -> str:
        """Returns SQL by which the database can group and join quickly, given SQL that compares values exactly."""
        return key

    def text(self, text: str) -> str:
        """Writes a text as a constant."""
        return self.spell("a constant text", text.replace("'", "''"))

    def double(self, number: float) -> str:
        """Writes a finite float as a constant."""
        return self.spell("a constant float", repr(number) if "e" in repr(number) else f"{number!r}e0")

    def spell(self, construct: str, *operands: object) -> str:
        if construct not in self.spellings:
            raise UntranslatableError(construct)
        return self.spellings[construct].format(*operands)

    def unusable(self, column: CatalogColumn) -> UntranslatableError:
        return UntranslatableError(f"a column of the type {column.declared or column.type}")
