"""Puts terms together in one dialect, and passes their doubts on to the result."""

import dataclasses
import datetime
import math
from abc import ABC, abstractmethod
from decimal import Decimal
from typing import Any

import pyarrow as pa

from assay.engine.binder import QueryError, evaluate
from assay.sources.databases.dialect import SqlDialect
from assay.sources.databases.terms import ODD_DATE, SqlTerm, TermDoubt, TermKind, UntranslatableError

BOOLEAN, INTEGER, FLOAT, TEXT, DATE = pa.bool_(), pa.int64(), pa.float64(), pa.string(), pa.date32()
MOST_DIGITS = 38
"""This is the widest decimal that DuckDB has."""
_MOST_CHARACTERS = 500_000
"""Some spellings repeat an operand, so that the SQL doubles with each level of nesting."""
_CONDITIONS = {True: "(1 = 1)", False: "(1 = 0)", None: "(NULLIF(1, 1) = 1)"}
_TYPES = {bool: BOOLEAN, str: TEXT, datetime.date: DATE, pa.MonthDayNano: pa.month_day_nano_interval()}


def constant(value: Any) -> SqlTerm:
    """Returns a term for a Python value. Its SQL is written when it is used, since it may yet change its type."""
    digits = None
    if type(value) is int:
        kind, digits = INTEGER, len(str(abs(value)))
    elif isinstance(value, Decimal) and value.is_finite():
        whole, _, fraction = f"{value.copy_abs():f}".partition(".")
        digits = len(whole.lstrip("0"))
        kind = exact_type(digits, len(fraction))
    elif isinstance(value, float) and math.isfinite(value):
        kind, digits = FLOAT, abs(Decimal(value).adjusted()) + 1
    elif isinstance(value, datetime.datetime):
        kind = pa.timestamp("us", value.tzinfo and "UTC")
        value = value.replace(tzinfo=None) - (value.utcoffset() or datetime.timedelta())
    elif value is None or type(value) in _TYPES:
        kind = _TYPES.get(type(value), pa.null())
    else:
        raise UntranslatableError(f"the constant {value}")
    return SqlTerm("", kind, digits=digits, is_constant=True, value=value)


def computed(sql: str) -> SqlTerm:
    """Has DuckDB work out an expression that reads no column."""
    try:
        result = evaluate(f"SELECT {sql}")[0][0]
        if pa.types.is_float32(result.type) or getattr(result.type, "unit", None) == "ns":
            raise UntranslatableError(f"a constant of the type {result.type}")
        term = constant(result.as_py())
    except (QueryError, OverflowError, ValueError):
        raise UntranslatableError("a constant that is out of range") from None
    return term if result.is_valid else dataclasses.replace(term, type=result.type, digits=1)


def exact_type(whole_digits: int, scale: int) -> pa.DataType:
    if whole_digits + scale > MOST_DIGITS:
        raise UntranslatableError(f"numbers of more than {MOST_DIGITS} digits")
    return pa.decimal128(max(whole_digits + scale, 1), scale)


def require(term: SqlTerm, purpose: str, *kinds: TermKind) -> SqlTerm:
    """Returns the term if it is of one of these kinds."""
    if term.kind not in kinds or (term.is_constant and term.value is None):
        raise UntranslatableError(f"{purpose} of {'null' if term.is_constant and term.value is None else term.kind}")
    return term


def fixed(term: SqlTerm, purpose: str, kind: TermKind) -> Any:
    """Returns the value of an argument that must be a constant."""
    if not term.is_constant:
        raise UntranslatableError(f"{purpose} with an argument that is not constant")
    return require(term, purpose, kind).value


class TermBuilder(ABC):
    def __init__(self, dialect: SqlDialect) -> None:
        self.dialect = dialect

    @abstractmethod
    def defined(self, sql: str, **terms: SqlTerm) -> SqlTerm:
        """Translates DuckDB's SQL, so that one construct can be defined by others."""

    def has(self, construct: str) -> bool:
        return construct in self.dialect.spellings

    def need(self, construct: str) -> None:
        """Refuses a construct that the dialect lacks, by its own name and not by that of one of its parts."""
        if not self.has(construct):
            raise UntranslatableError(construct)

    def sql(self, term: SqlTerm) -> str:
        """Returns a term's SQL, which for a boolean is a condition."""
        if term.sql:
            return term.sql
        value = term.value
        if term.kind == "boolean":
            return _CONDITIONS[value]
        if value is None:
            return "NULL"
        match term.kind:
            case "integer" | "decimal":
                return self._exact_number(term)
            case "float":
                return self.dialect.double(value)
            case "text" if "\0" in value or value.encode(errors="ignore").decode() != value:
                raise UntranslatableError("a text with a NUL or half a character")
            case "text":
                return self.dialect.text(value)
            case "date" | "timestamp":
                return self.dialect.spell(f"a constant {term.kind}", value)
        raise UntranslatableError(f"a constant {term.kind}")

    def _exact_number(self, term: SqlTerm) -> str:
        if term.kind == "integer" and abs(term.value) < 2**63:
            return f"({term.value})" if term.value < 0 else str(term.value)
        if term.whole_digits + term.scale > self.dialect.most_digits:
            raise UntranslatableError(f"numbers of more than {self.dialect.most_digits} digits")
        return f"({self.dialect.spell('a constant decimal', f'{Decimal(term.value):f}')})"

    def value(self, term: SqlTerm) -> str:
        """Returns a term's SQL for a place that takes a value, and no condition."""
        sql = self.sql(term)
        return self.dialect.spell("a condition as a value", sql) if term.kind == "boolean" else sql

    def term(self, sql: str, kind: pa.DataType, *operands: SqlTerm, digits: int | None = None) -> SqlTerm:
        """Returns a term for SQL that has been written from the operands."""
        if len(sql) > _MOST_CHARACTERS:
            raise UntranslatableError("SQL that is so long or so deeply nested")
        doubts = tuple(dict.fromkeys(doubt for operand in operands for doubt in operand.doubts))
        return SqlTerm(sql, kind, doubts, digits, any(operand.is_aggregate for operand in operands))

    def from_value(self, sql: str, kind: pa.DataType, *operands: SqlTerm, digits: int | None = None) -> SqlTerm:
        """Works as `term` does, for SQL that gives a value even if that is a boolean."""
        sql = self.dialect.spell("a value as a condition", sql) if kind == BOOLEAN else sql
        return self.term(sql, kind, *operands, digits=digits)

    def spelt(
        self, construct: str, kind: pa.DataType, *operands: SqlTerm | str | int, digits: int | None = None
    ) -> SqlTerm:
        """Returns a construct of the dialect's. An operand that is no term is written as it is."""
        self.need(construct)
        terms = [operand for operand in operands if isinstance(operand, SqlTerm)]
        written = [self.sql(operand) if isinstance(operand, SqlTerm) else operand for operand in operands]
        term = self.term(self.dialect.spell(construct, *written), kind, *terms, digits=digits)
        if doubt := self.dialect.doubts.get(construct):
            cause = "text beyond ASCII" if construct in ("upper", "lower") else f"an unusual value for {construct}"
            return in_doubt(term, f"({doubt.format(*written)})", cause)
        return term

    def only_where(self, term: SqlTerm, condition: str, digits: int | None = None) -> SqlTerm:
        """Returns the term where a condition on it holds. Elsewhere it is null, which raises no error, and in doubt."""
        guarded = self.term(f"CASE WHEN {condition} THEN {self.sql(term)} END", term.type, term, digits=digits)
        cause = ODD_DATE if term.kind in ("date", "timestamp") else "a very large or small number"
        return in_doubt(guarded, f"(NOT ({condition}))", cause)


def in_doubt(term: SqlTerm, condition: str, cause: str) -> SqlTerm:
    return dataclasses.replace(term, doubts=(*term.doubts, TermDoubt(condition, cause, term.is_aggregate)))
