"""Aggregates. Sums of integers and decimals are exact. The last digits of a sum of floats depend on the rows' order."""

import dataclasses
from dataclasses import dataclass

from assay.sources.databases.terms import SqlTerm, UntranslatableError
from assay.sources.databases.translation import logic, numbers
from assay.sources.databases.translation.builder import FLOAT, INTEGER, TermBuilder, constant, exact_type, require

_ROW_DIGITS = 12
"""No table that is scanned has more rows than this many digits can count."""
_ROW_DIGITS_IN_64_BITS = 9
_DEFINITIONS = {
    "bool_and": "min(CASE WHEN x THEN 1 WHEN NOT x THEN 0 END) FILTER (WHERE picked) = 1",
    "bool_or": "max(CASE WHEN x THEN 1 WHEN NOT x THEN 0 END) FILTER (WHERE picked) = 1",
    "count_if": "sum(CASE WHEN x THEN 1 WHEN NOT x THEN 0 END) FILTER (WHERE picked)",
}
AGGREGATES = ("count_star", "count", "sum", "avg", "mean", "min", "max", *_DEFINITIONS)


@dataclass(frozen=True)
class Aggregation:
    """Aggregates over the rows that a condition picks."""

    sql: TermBuilder
    picked: SqlTerm

    def of(self, function: str, term: SqlTerm | None = None, *, is_distinct: bool = False) -> SqlTerm:
        if is_distinct and function != "count":
            raise UntranslatableError(f"{function}(DISTINCT)")
        if term is None:
            return self._called("count({0})", None)
        if term.is_aggregate or (term.is_constant and term.value is None):
            raise UntranslatableError(f"{function} of an aggregate or of null")
        if function in _DEFINITIONS:
            return self.sql.defined(_DEFINITIONS[function], x=require(term, function, "boolean"), picked=self.picked)
        if is_distinct:
            return self._called("count(DISTINCT {0})", term, logic.comparable(self.sql, term, is_ordered=False))
        if function == "count":
            return self._called("count({0})", term)
        if function in ("min", "max"):
            return self._extreme(function, term)
        total = self._sum(require(term, function, *numbers.NUMBERS))
        return total if function == "sum" else self.sql.defined("a / nullif(n, 0)", a=total, n=self.of("count", term))

    def _called(self, template: str, term: SqlTerm | None, value: str | None = None) -> SqlTerm:
        """Returns a call of an aggregate, typed as a count is. Without a term, it is about the rows themselves."""
        sql = self.sql
        value = value or (sql.value(term) if term else None)
        if self.picked.value is True:
            written = template.format(value or "*")
        elif sql.has("FILTER"):
            written = sql.dialect.spell("FILTER", template.format(value or "*"), sql.sql(self.picked))
        else:
            written = template.format(f"CASE WHEN {sql.sql(self.picked)} THEN {value or 1} END")
        called = sql.term(written, INTEGER, self.picked, *([term] if term else []), digits=_ROW_DIGITS)
        return dataclasses.replace(called, is_aggregate=True)

    def _extreme(self, function: str, term: SqlTerm) -> SqlTerm:
        if term.kind == "boolean":
            return self.of("bool_and" if function == "min" else "bool_or", term)
        require(term, function, *numbers.NUMBERS, "text", "date", "timestamp")
        template = self.sql.dialect.spell(function, "{0}")
        called = self._called(template, term, logic.comparable(self.sql, term, is_ordered=True))
        if term.kind == "text":
            return self.sql.spelt("a text from its order", term.type, called)
        return dataclasses.replace(called, type=term.type, digits=term.digits)

    def _sum(self, number: SqlTerm) -> SqlTerm:
        sql = self.sql
        template = sql.dialect.spell("sum", "{0}")
        if not self.picked.is_constant:  # a number that is too large is in doubt only if it is picked
            number = logic.case(sql, [self.picked], [number, constant(None)])
        if number.kind == "float":
            number = numbers.moderate(sql, number)
            digits = number.whole_digits + numbers.CANCELLED_DIGITS
            return dataclasses.replace(self._called(template, number), type=FLOAT, digits=digits)
        row_digits = _ROW_DIGITS if sql.has("exact decimals") else _ROW_DIGITS_IN_64_BITS
        number = numbers.within(sql, number, sql.dialect.most_digits - row_digits - number.scale)
        digits = number.whole_digits + row_digits
        kind = INTEGER if number.kind == "integer" else exact_type(digits, number.scale)
        if sql.has("a number to sum"):
            number = sql.spelt("a number to sum", number.type, number, number.scale)
        return numbers.narrowed(sql, dataclasses.replace(self._called(template, number), type=kind, digits=digits))
