"""Decides from a column's declared type how its exact values are fetched."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import pyarrow as pa
import sqlalchemy as sa

from assay.sources.databases.catalog import CatalogColumn, decimal_type

TEXT = pa.string()
LOCAL = pa.timestamp("us")
INSTANT = pa.timestamp("us", "UTC")


@dataclass(frozen=True)
class Fetch:
    """How the values of one declared type are fetched. In each piece of SQL, `{0}` is the column's quoted name."""

    type: pa.DataType
    sql: str = "{0}"
    is_json: bool = False
    is_number: bool = False
    """It is a number of no fixed size, which travels as text."""
    unpadded: str | None = None
    """For `char(4)` and the like: the value without its padding."""
    misfit: str | None = None
    """A condition for the values that `type` cannot hold. `sql` must then give text."""


def finer(kind: pa.DataType, sql: str, digits: int) -> Fetch:
    """Describes a timestamp that may be finer than a microsecond. `sql` gives it as text, with that many digits."""
    whole_microseconds = "0" * (digits - 6) + ("Z" if kind.tz else "")
    return Fetch(kind, sql, misfit=f"{sql} NOT LIKE '%{whole_microseconds}'")


@dataclass(frozen=True)
class TypeFacts:
    """What a database's types need beyond what SQLAlchemy's own classes say of them."""

    fetches: Mapping[str, Fetch] = field(default_factory=dict)
    """The keys are regular expressions for the start of a declared type. The first that matches counts."""
    decimal_sizes: tuple[int, ...] = ()
    """If a decimal may have more digits than it declares: the digits that each size of its storage holds."""
    day_literal: str = "DATE '{:.10}'"
    local_literal: str = "TIMESTAMP '{:.19}'"
    instant_literal: str = "TIMESTAMP WITH TIME ZONE '{:.19}+00:00'"

    def column(self, name: str, quoted: str, declared: str, reflected: Any, *, is_required: bool) -> CatalogColumn:
        """`reflected` is SQLAlchemy's type, or None where the catalog was read without it."""
        fetch = self._fetch(declared, reflected)
        literals = {pa.date32(): self.day_literal, LOCAL: self.local_literal, INSTANT: self.instant_literal}
        column = CatalogColumn(name, fetch.type, fetch.sql.format(quoted), declared, is_required, fetch.is_json)
        column = replace(column, literal=literals.get(fetch.type, column.literal))
        if fetch.unpadded:
            return replace(column, for_analysis=replace(column, sql=fetch.unpadded.format(quoted)))
        if fetch.is_number or pa.types.is_decimal256(fetch.type):
            mark = CatalogColumn(name, pa.decimal128(38), fetch.sql.format(f"floor({quoted})"))
            text = replace(column, type=TEXT, mark=mark)
            return text if fetch.is_number else replace(column, as_text=text)
        if fetch.misfit:
            is_date = pa.types.is_date(fetch.type)
            mark = CatalogColumn(name, fetch.type if is_date else pa.timestamp("s", fetch.type.tz), column.sql)
            misfit = f"max(CASE WHEN {fetch.misfit.format(quoted)} THEN 1 ELSE 0 END)"
            return replace(column, misfit=misfit, as_text=replace(column, type=TEXT, mark=mark))
        return column

    def _fetch(self, declared: str, reflected: Any) -> Fetch:
        for pattern, fetch in self.fetches.items():
            if re.match(pattern, declared, re.IGNORECASE):
                return fetch
        if size := re.match(r"(?i)(?:decimal|(?:big)?numeric|number)\((\d+)(?:, ?(-?\d+))?\)", declared):
            return self._decimal(int(size[1]), int(size[2] or 0))
        return _standard(reflected.impl_instance if isinstance(reflected, sa.TypeDecorator) else reflected)

    def _decimal(self, precision: int, scale: int) -> Fetch:
        kind = decimal_type(min((size for size in self.decimal_sizes if size > precision), default=precision), scale)
        return Fetch(kind) if precision and kind != TEXT else Fetch(TEXT, is_number=True)


def _standard(reflected: Any) -> Fetch:
    """Whatever is not known to fit a type is text, which loses nothing."""
    match reflected:
        case sa.Boolean():
            return Fetch(pa.bool_())
        case sa.Float():
            return Fetch(pa.float64())
        case sa.Numeric():
            return Fetch(TEXT, is_number=True)
        case sa.Integer():
            is_unsigned = isinstance(reflected, sa.BigInteger) and getattr(reflected, "unsigned", False)
            return Fetch(pa.uint64() if is_unsigned else pa.int64())
        case sa.DateTime():
            return Fetch(INSTANT if reflected.timezone else LOCAL)
        case sa.Date():
            return Fetch(pa.date32())
        case sa.LargeBinary() | sa.BINARY() | sa.VARBINARY():
            return Fetch(pa.binary())
        case sa.CHAR() | sa.NCHAR():
            return Fetch(TEXT, unpadded="rtrim({0})")
    return Fetch(TEXT, is_json=isinstance(reflected, sa.ARRAY))
