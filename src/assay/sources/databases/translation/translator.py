"""The one door through which SQL that Assay has planned reaches a database."""

import dataclasses
import datetime
from collections.abc import Iterable, Mapping
from decimal import Context, Decimal
from typing import Any

import pyarrow as pa

from assay.sources.databases.catalog import MOST_DECIMAL_DIGITS, CatalogColumn
from assay.sources.databases.reader import DatabaseReader
from assay.sources.databases.terms import SqlTerm, UntranslatableError
from assay.sources.databases.translation import logic, moments, texts
from assay.sources.databases.translation.aggregates import Aggregation
from assay.sources.databases.translation.builder import BOOLEAN, INTEGER, constant
from assay.sources.databases.translation.numbers import INTEGER_DIGITS
from assay.sources.databases.translation.tree import TreeWalk


class SqlTranslator:
    """Translates for one connection. Any method, and the constructor, may raise `UntranslatableError`.

    A term gives DuckDB's answer on a copy of the table, except in rows for which one of its doubts is true. So a
    query that uses terms also asks for `doubted`, and if that is true its answer is set aside.
    """

    def __init__(self, reader: DatabaseReader[Any], now: datetime.datetime | None = None) -> None:
        self.dialect = reader.dialect.for_server(reader.rows)
        self.now = now or datetime.datetime.now(datetime.UTC)
        """The instant that `now()` and `current_date` show in every term. It comes from this machine's clock."""
        self._sql = TreeWalk(self.dialect, self.now, {})

    def column(self, column: CatalogColumn) -> SqlTerm:
        """Returns a column's values as an analysis reads them."""
        column = column.for_analysis or column
        if pa.types.is_decimal256(column.type):
            raise self.dialect.unusable(column)
        return self.dialect.column(column)

    def translate(self, sql: str, terms: Mapping[str, SqlTerm]) -> SqlTerm:
        """Translates a condition, a value or an aggregate that DuckDB has accepted. `terms` gives its columns."""
        try:
            term = TreeWalk(self.dialect, self.now, terms).of(sql)
        except RecursionError:
            raise UntranslatableError("SQL that is so deeply nested") from None
        return self._written(term if term.column else self._in_range(term))

    def literal(self, value: Any) -> SqlTerm:
        return self._written(constant(value))

    def text(self, term: SqlTerm) -> SqlTerm:
        """Returns values as the text that a file would hold."""
        return texts.as_text(self._sql, term)

    def filled(self, term: SqlTerm) -> SqlTerm:
        """Works as `text` does, but gives null for a text that is empty or blank."""
        return texts.filled(self._sql, term)

    def trimmed(self, text: SqlTerm) -> SqlTerm:
        """Removes white space at either end of a text."""
        return texts.without_blanks(self._sql, text)

    def lowered(self, text: SqlTerm) -> SqlTerm:
        """Makes the letters A to Z small. Other capitals may stay as they are, and that raises no doubt."""
        return dataclasses.replace(texts.recased(self._sql, "lower", text), doubts=text.doubts)

    def integer(self, digits: SqlTerm) -> SqlTerm:
        """Reads texts as integers. The caller has made sure that each is 1 to 18 digits."""
        return self._sql.spelt("digits as an integer", INTEGER, digits, digits=INTEGER_DIGITS)

    def key(self, term: SqlTerm) -> str:
        """Returns SQL to group, sort or join by. Only the same values are equal, and texts sort by their bytes."""
        return logic.comparable(self._sql, term, is_ordered=True)

    def where(self, condition: SqlTerm) -> str:
        """Returns SQL that picks the rows for which a condition is true, in a form that indexes serve."""
        return " AND ".join([*condition.lookups, logic.condition(condition).sql])

    def doubted(self, terms: Iterable[SqlTerm]) -> SqlTerm | None:
        """Returns an aggregate that is true if any of the terms is in doubt, or None if none can be."""
        doubts = dict.fromkeys(doubt for term in terms for doubt in term.doubts)
        conditions = [doubt.sql for doubt in doubts if doubt.is_aggregate]
        if of_rows := [doubt.sql for doubt in doubts if not doubt.is_aggregate]:
            in_doubt = SqlTerm(f"({' OR '.join(of_rows)})", BOOLEAN)
            conditions.append(f"{Aggregation(self._sql, in_doubt).of('count_star').sql} > 0")
        written = f"(CASE WHEN {' OR '.join(conditions)} THEN 1 ELSE 0 END = 1)"
        return SqlTerm(written, BOOLEAN, is_aggregate=True) if doubts else None

    def selected(self, term: SqlTerm) -> str:
        """Returns SQL for a select list, whose cells `decoded` reads."""
        if term.kind == "interval":
            raise UntranslatableError("an interval as a result")
        return self._sql.value(self._in_range(term))

    def decoded(self, term: SqlTerm, cell: Any) -> Any:
        """Returns the Python value for a cell that `DatabaseReader.rows` gave. Drivers differ in their types."""
        if cell is None:
            return None
        match term.kind:
            case "boolean":
                return bool(cell)
            case "integer":
                return int(Decimal(cell))
            case "decimal":
                return Decimal(cell).quantize(Decimal(1).scaleb(-term.scale), context=Context(MOST_DECIMAL_DIGITS))
            case "float":
                return float(cell)
            case "text" if isinstance(cell, bytes):
                return cell.decode(errors="backslashreplace")
            case "timestamp" if isinstance(cell, datetime.datetime):
                return constant(cell).value.replace(tzinfo=datetime.UTC if term.type.tz else None)
        return cell

    def _in_range(self, term: SqlTerm) -> SqlTerm:
        """Drivers cannot read a date that Python cannot hold."""
        can_stray = term.kind in ("date", "timestamp") and self._sql.has("a constant date") and not term.is_constant
        return moments.sound(self._sql, term, "a date") if can_stray else term

    def _written(self, term: SqlTerm) -> SqlTerm:
        return dataclasses.replace(term, sql=self._sql.sql(term))
