"""Trino's SQL. It relies on the session's time zone being UTC."""

import re

import pyarrow as pa

from assay.sources.databases.catalog import CatalogColumn
from assay.sources.databases.dialect import CHECKSUM, COMMON_DATES, COMMON_SQL, SqlDialect, short_float
from assay.sources.databases.terms import ODD_DATE, IndexedColumn, SqlTerm, doubts_of, kind_of

_SPELLINGS = {
    **COMMON_SQL,
    **COMMON_DATES,
    "a constant decimal": "DECIMAL '{0}'",
    "a blank text": "(ltrim({0}, {1}) = '')",
    "a regular expression": "regexp_like({0}, {1})",
    "a character in a pattern": "\\x{{{0:X}}}",
    "the end of a text in a pattern": "\\z",
    "isfinite": "is_finite({0})",
    "isnan": "is_nan({0})",
    "exact decimals": "CAST({0} AS DECIMAL({2}, {1}))",
    "an exact result": "CAST({0} AS DECIMAL({2}, {1}))",
    "a number to sum": "CAST({0} AS DECIMAL(38, {1}))",
    "a division of integers": "({0} / {1})",
    "trunc": "truncate({0})",
    CHECKSUM: "CAST(from_base(substr(to_hex(md5(to_utf8({0}))), 1, 15), 16) AS DECIMAL(38))",
    "round": "round({0}, {1})",
    "a date as a timestamp": "CAST({0} AS TIMESTAMP(6))",
    "the weekday of a date": "day_of_week({0})",
    "the days between dates": "date_diff('day', {0}, {1})",
    "a timestamp as a number": """(date_diff('second', TIMESTAMP '1970-01-01', date_trunc('second', {0})) * 1000000
        + CAST(substr(CAST(CAST({0} AS TIMESTAMP(6)) AS VARCHAR), -6) AS BIGINT))""",
    "adding days": "date_add('day', {1}, {0})",
    "adding months": "date_add('month', {1}, {0})",
    "adding time": "date_add('millisecond', {1} / 1000, CAST({0} AS TIMESTAMP(6)))",
}
_DOUBTS = {**dict.fromkeys(["upper", "lower"], "length(to_utf8({0})) > length({0})"), "adding time": "{1} % 1000 <> 0"}


class TrinoDialect(SqlDialect):
    spellings = _SPELLINGS
    doubts = _DOUBTS
    most_digits = 38
    random = "random()"
    backtracks = True

    def column(self, column: CatalogColumn) -> SqlTerm:
        name, kind = self.quote(column.name), kind_of(column.type)
        declared = column.declared.lower()
        if pa.types.is_float32(column.type):
            return short_float(name, f"TRY_CAST(format('%.5e', {name}) AS DOUBLE)", "REAL")
        if kind == "float":  # it finds NaN neither equal to nor greater than anything
            return SqlTerm(name, column.type, doubts_of(f"is_nan({name})", "NaN"))
        if kind == "text":
            if not re.match("(var)?char|uuid", declared):
                raise self.unusable(column)
            indexed = IndexedColumn(name) if declared.startswith("varchar") else None
            return SqlTerm(f"CAST({column.sql} AS VARCHAR)", column.type, column=indexed)
        if kind not in ("date", "timestamp"):
            return SqlTerm(name, column.type, column=IndexedColumn(name))
        value = column.sql if kind == "date" else f"CAST({column.sql} AS TIMESTAMP(6))"
        doubts = doubts_of(f"year({value}) NOT BETWEEN 1 AND 9999", ODD_DATE)
        if re.match(r"timestamp\(([7-9]|1\d)", declared):
            doubts += doubts_of(f"{value} <> {name}", "a time finer than a microsecond")
            return SqlTerm(value, column.type, doubts)
        return SqlTerm(value, column.type, doubts, column=IndexedColumn(name))
