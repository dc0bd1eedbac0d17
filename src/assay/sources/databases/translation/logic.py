"""Conditions and choices: comparisons, AND, OR, null tests, CASE and their kin."""

import dataclasses
import math
import re
from collections.abc import Collection, Sequence
from decimal import Decimal

import pyarrow as pa

from assay.engine import quote_text
from assay.sources.databases.terms import TIMESTAMP, SqlTerm, TermDoubt, UntranslatableError
from assay.sources.databases.translation import moments, numbers
from assay.sources.databases.translation.builder import (
    BOOLEAN,
    INTEGER,
    TermBuilder,
    computed,
    constant,
    exact_type,
    require,
)

_MOST_DECIDING = 4
"""A doubt repeats the conditions that lift it, so a long chain of them would cost its length squared."""
_READ_FROM_TEXT = {"boolean": "BOOLEAN", "date": "DATE", "float": "DOUBLE", "interval": "INTERVAL"}
_MIRRORED = str.maketrans("<>", "><")


def alike(sql: TermBuilder, terms: Sequence[SqlTerm]) -> list[SqlTerm]:
    """Gives terms the one type in which DuckDB would compare them, or choose among them."""
    typed = [term for term in terms if term.kind != "null" and not (term.is_constant and term.kind == "text")]
    if typed and typed[0].kind != "text":
        terms = [_read_as(term, typed) if term.is_constant and term.kind == "text" else term for term in terms]
    typed = [term for term in terms if term.kind != "null"]
    kinds = {term.kind for term in typed}
    if "float" in kinds and kinds.issubset(numbers.NUMBERS):
        terms = [numbers.as_float(sql, term) for term in terms]
    elif kinds == {"date", "timestamp"}:
        terms = [moments.as_timestamp(sql, term) for term in terms]
    elif kinds == {"interval"}:
        terms = [moments.as_span(term) for term in terms]
    elif len(kinds) != 1 and kinds != {"integer", "decimal"}:
        raise UntranslatableError(f"a mixture of {' and '.join(sorted(kinds)) or 'nulls'}")
    if len({bool(term.type.tz) for term in terms if term.kind == "timestamp"}) > 1:
        sql.need("a comparison across time zones")
    kind = next(term.type for term in terms if term.kind != "null")
    return [dataclasses.replace(term, type=kind, digits=1) if term.kind == "null" else term for term in terms]


def _read_as(text: SqlTerm, others: Sequence[SqlTerm]) -> SqlTerm:
    """Reads a quoted constant as the type of the terms beside it."""
    kinds = {other.kind for other in others}
    if "timestamp" in kinds:
        target = "TIMESTAMPTZ" if any(getattr(other.type, "tz", None) for other in others) else "TIMESTAMP"
    elif kinds <= {"integer", "decimal"} and re.fullmatch(r"-?[0-9]{1,18}", text.value or ""):
        return constant(int(text.value))
    elif kinds == {"decimal"} and re.fullmatch(rf"-?[0-9]+\.[0-9]{{0,{others[0].scale}}}", text.value or ""):
        return constant(Decimal(text.value))
    elif len(kinds) == 1 and others[0].kind in _READ_FROM_TEXT:
        target = _READ_FROM_TEXT[others[0].kind]
    else:
        raise UntranslatableError(f"a mixture of text and {others[0].kind}")
    return constant(None) if text.value is None else computed(f"{quote_text(text.value)}::{target}")


def shared_type(terms: Sequence[SqlTerm]) -> tuple[pa.DataType, int | None]:
    """Returns the type that holds any of some terms that are alike, and the digits that a number then has."""
    kind = terms[0].kind
    if kind in ("integer", "decimal"):
        digits = max(term.whole_digits for term in terms)
        scale = max(term.scale for term in terms)
        exact = exact_type(digits, scale)
        if any(term.kind == "integer" and not term.is_constant for term in terms):
            exact_type(numbers.INTEGER_DIGITS + 1, scale)  # however small it is, it may be held in 64 bits
        return INTEGER if all(term.kind == "integer" for term in terms) else exact, digits
    if kind == "float" and all(term.digits is not None for term in terms):
        return terms[0].type, max(term.whole_digits for term in terms)
    if kind == "timestamp":
        return next((term.type for term in terms if term.type.tz), TIMESTAMP), None
    return terms[0].type, None


def comparable(sql: TermBuilder, term: SqlTerm, *, is_ordered: bool) -> str:
    """Returns SQL in which only the same values are equal. If it is ordered, texts are in the order of their bytes."""
    if term.kind == "text":
        return sql.dialect.spell("the order of texts" if is_ordered else "a comparison of texts", sql.sql(term))
    if pa.types.is_binary(term.type):
        return sql.dialect.spell("a comparison of bytes", term.sql)
    if term.kind == "other":
        raise UntranslatableError(f"a comparison of values of the type {term.type}")
    return sql.value(term)


def _operands(sql: TermBuilder, terms: Sequence[SqlTerm]) -> list[SqlTerm]:
    terms = alike(sql, terms)
    shared_type(terms)  # DuckDB cannot compare decimals that no one type holds
    if not sql.has("a constant decimal") and all(term.kind == "integer" or term.is_constant for term in terms):
        return [_between_integers(term) for term in terms]
    return terms


def _between_integers(term: SqlTerm) -> SqlTerm:
    """Returns a constant that is not a decimal, and compares with any integer as this one does."""
    if term.kind != "decimal" or term.value is None or term.whole_digits > numbers.FLOAT_DIGITS:
        return term
    below = math.floor(term.value)
    return constant(below if below == term.value else below + 0.5)


def compared(sql: TermBuilder, operator: str, left: SqlTerm, right: SqlTerm) -> SqlTerm:
    if left.is_constant and not right.is_constant:
        return compared(sql, operator if operator == "<>" else operator.translate(_MIRRORED), right, left)
    left, right = _operands(sql, [left, right])
    sides = [comparable(sql, term, is_ordered=operator not in ("=", "<>")) for term in (left, right)]
    term = sql.term(f"({sides[0]} {operator} {sides[1]})", BOOLEAN, left, right)
    if operator == "=" or (operator != "<>" and left.kind != "text"):
        return _with_lookup(sql, term, left, operator, [right])
    return term


def listed(sql: TermBuilder, subject: SqlTerm, *options: SqlTerm) -> SqlTerm:
    subject, *others = _operands(sql, [subject, *options])
    first, *rest = (comparable(sql, term, is_ordered=False) for term in (subject, *others))
    if sql.has("IN"):
        written = sql.dialect.spell("IN", first, ", ".join(rest))
    else:  # ClickHouse treats a null in a list in its own way, and Oracle takes no long list
        written = f"({' OR '.join(f'{first} = {option}' for option in rest)})"
    return _with_lookup(sql, sql.term(written, BOOLEAN, subject, *others), subject, "IN", others)


def _with_lookup(
    sql: TermBuilder, condition: SqlTerm, subject: SqlTerm, operator: str, values: Sequence[SqlTerm]
) -> SqlTerm:
    if not subject.column or not all(value.is_constant and value.value is not None for value in values):
        return condition
    written = [sql.sql(value) for value in values]
    if subject.kind == "text":  # with no type of its own, a constant takes that of the column
        if not all(re.fullmatch(subject.column.texts, value.value) and "\\" not in value.value for value in values):
            return condition
        written = ["'" + value.value.replace("'", "''") + "'" for value in values]
    return dataclasses.replace(condition, lookups=(f"{subject.column.sql} {operator} ({', '.join(written)})",))


def between(sql: TermBuilder, subject: SqlTerm, low: SqlTerm, high: SqlTerm) -> SqlTerm:
    subject, low, high = alike(sql, [subject, low, high])
    return joined(sql, "AND", [compared(sql, ">=", subject, low), compared(sql, "<=", subject, high)])


def distinct(sql: TermBuilder, left: SqlTerm, right: SqlTerm) -> SqlTerm:
    differ, left_null, right_null = compared(sql, "<>", left, right), is_null(sql, left), is_null(sql, right)
    same = f"NOT {differ.sql} OR {sql.sql(left_null)} AND {sql.sql(right_null)}"
    return sql.term(f"(CASE WHEN {same} THEN 0 ELSE 1 END = 1)", BOOLEAN, differ)


def is_null(sql: TermBuilder, term: SqlTerm) -> SqlTerm:
    if term.is_constant:
        return constant(term.value is None)
    return sql.term(f"({sql.value(term)} IS NULL)", BOOLEAN, term)


def condition(term: SqlTerm) -> SqlTerm:
    if term.kind == "null":
        return dataclasses.replace(term, type=BOOLEAN)
    return term if term.kind == "boolean" else require(term, "a condition", "boolean")


def negation(sql: TermBuilder, term: SqlTerm) -> SqlTerm:
    return sql.term(f"(NOT {sql.sql(condition(term))})", BOOLEAN, term)


def joined(sql: TermBuilder, operator: str, terms: Sequence[SqlTerm]) -> SqlTerm:
    """Joins conditions with AND or OR. Those that make no difference, as `false` does in an OR, are left out."""
    terms = [condition(term) for term in terms]
    needed = [term for term in terms if not (term.is_constant and term.value is (operator == "AND"))] or terms[:1]
    if len(needed) == 1:
        return needed[0]
    whole = sql.term(f"({f' {operator} '.join(map(sql.sql, needed))})", BOOLEAN, *needed)
    lookups = tuple(lookup for term in needed for lookup in term.lookups)
    return dataclasses.replace(whole, lookups=lookups if operator == "AND" else ())


def unless(sql: TermBuilder, term: SqlTerm, earlier: Sequence[SqlTerm], lasting: Collection[TermDoubt]) -> SqlTerm:
    """Lifts a term's doubts where an earlier condition is true, as `b = 0` does in `b = 0 OR a / b > 1`.

    The doubts in `lasting` are about whole columns, and stay.
    """
    lasting = {*lasting, *(doubt for each in earlier[:_MOST_DECIDING] for doubt in each.doubts)}
    if not earlier or all(doubt in lasting for doubt in term.doubts):
        return term
    decided = joined(sql, "OR", earlier[:_MOST_DECIDING])
    doubts = [
        doubt
        if doubt in lasting or doubt.is_aggregate != decided.is_aggregate
        else doubt._replace(sql=f"(CASE WHEN {sql.sql(decided)} THEN 0 WHEN {doubt.sql} THEN 1 END = 1)")
        for doubt in term.doubts
    ]
    return dataclasses.replace(term, doubts=tuple(doubts))


def _options(sql: TermBuilder, terms: Sequence[SqlTerm]) -> list[SqlTerm]:
    if any(term.kind == "interval" for term in terms):  # as microseconds, a year would not be DuckDB's
        raise UntranslatableError("a choice among intervals")
    return alike(sql, terms)


def case(sql: TermBuilder, conditions: Sequence[SqlTerm], results: Sequence[SqlTerm]) -> SqlTerm:
    """The last result is that of ELSE."""
    results = _options(sql, results)
    kind, digits = shared_type(results)
    *values, otherwise = map(sql.value, results)
    branches = (f"WHEN {sql.sql(condition(test))} THEN {value}" for test, value in zip(conditions, values, strict=True))
    written = f"CASE {' '.join(branches)} ELSE {otherwise} END"
    term = sql.from_value(written, kind, *conditions, *results, digits=digits)
    filled = [result for result in results if not (result.is_constant and result.value is None)]
    if not filled:
        raise UntranslatableError("a CASE that is always null")
    return dataclasses.replace(term, column=filled[0].column) if len(filled) == 1 else term


def coalesced(sql: TermBuilder, *terms: SqlTerm) -> SqlTerm:
    if len(terms) == 1:
        return terms[0]
    options = _options(sql, terms)
    kind, digits = shared_type(options)
    return sql.from_value(f"COALESCE({', '.join(map(sql.value, options))})", kind, *options, digits=digits)


def extreme(sql: TermBuilder, function: str, *terms: SqlTerm) -> SqlTerm:
    """Gives `greatest` or `least`, which pass over nulls in DuckDB. So each null is replaced by another operand."""
    options = [require(term, function, *numbers.NUMBERS, "date", "timestamp") for term in alike(sql, terms)]
    filled = [coalesced(sql, *options[start:], *options[:start]) for start in range(len(options))]
    if len(filled) == 1:
        return filled[0]
    written = sql.dialect.spell(function, ", ".join(term.sql for term in filled))
    return sql.term(written, filled[0].type, *filled, digits=filled[0].digits)
