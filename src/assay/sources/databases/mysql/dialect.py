"""The SQL of MySQL and MariaDB. It relies on the reader's settings: the time zone is UTC, and `sql_mode` is empty."""

import copy
import functools
import re
from typing import Self

import pyarrow as pa

from assay.sources.databases.catalog import CatalogColumn
from assay.sources.databases.dialect import BLANKS, CHECKSUM, COMMON_DATES, COMMON_SQL, Query, SqlDialect, short_float
from assay.sources.databases.terms import ODD_DATE, IndexedColumn, SqlTerm, TermKind, doubts_of, kind_of

_WITHOUT_BLANKS = functools.reduce(lambda sql, blank: f"REPLACE({sql}, X'{blank.encode().hex()}', '')", BLANKS, "{0}")
_FIRST_BYTES_OF_BLANKS = ", ".join(map(str, sorted({0, *(blank.encode()[0] for blank in BLANKS)})))
_STARTS = {
    "year": "%Y-01-01",
    "month": "%Y-%m-01",
    "day": "%Y-%m-%d",
    "hour": "%Y-%m-%d %H:00:00",
    "minute": "%Y-%m-%d %H:%i:00",
    "second": "%Y-%m-%d %H:%i:%s",
}
_SHIFTS = {"adding days": "DAY", "adding months": "MONTH", "adding time": "MICROSECOND"}
# Even a binary collation ignores spaces at the end, so texts are compared as bytes.
_SPELLINGS = {
    **{construct: sql for construct, sql in COMMON_SQL.items() if construct not in ("FILTER", "ltrim", "rtrim")},
    **{construct: sql for construct, sql in COMMON_DATES.items() if "date_trunc" not in sql},
    "a blank text": f"(ASCII({{0}}) IN ({_FIRST_BYTES_OF_BLANKS}) AND LENGTH({_WITHOUT_BLANKS}) = 0)",
    "plain ends": "(ASCII({0}) BETWEEN 33 AND 127 AND ASCII(RIGHT({0}, 1)) BETWEEN 33 AND 127)",
    "a comparison of texts": "CAST({0} AS BINARY)",
    "the order of texts": "CAST({0} AS BINARY)",
    "a text from its order": "CONVERT({0} USING utf8mb4)",
    "length": "CHAR_LENGTH({0})",
    "LIKE": "({0} COLLATE utf8mb4_bin LIKE {1} ESCAPE '!')",
    "strpos": "INSTR({0} COLLATE utf8mb4_bin, {1})",
    "concatenation": "CONCAT({0}, {1})",
    "exact integers": "CAST({0} AS SIGNED)",
    "exact decimals": "CAST({0} AS DECIMAL(65, {1}))",
    "a decimal as an integer": "CAST({0} AS SIGNED)",
    "digits as an integer": "CAST({0} AS SIGNED)",
    "a number as a float": "({0} * 1e0)",
    "a value as text": "CONVERT({0} USING utf8mb4)",
    "a remainder": "({0} % {1} + 0)",  # that of decimals may be -0.00, which is less than zero until it is added to
    "a division of integers": "({0} DIV {1})",
    "trunc": "TRUNCATE({0}, 0)",
    CHECKSUM: "CAST(CONV(SUBSTR(MD5({0}), 1, 15), 16, 10) AS SIGNED)",
    "a fraction without its last zeros": "TRIM(TRAILING '.' FROM TRIM(TRAILING '0' FROM {0}))",
    "round": "ROUND({0}, {1})",
    "a date as a timestamp": "CAST({0} AS DATETIME(6))",
    "the weekday of a date": "(WEEKDAY({0}) + 1)",
    "the days between dates": "DATEDIFF({1}, {0})",
    "a timestamp as a number": "TIMESTAMPDIFF(MICROSECOND, TIMESTAMP '1970-01-01 00:00:00', {0})",
    **{f"the start of the {part}": f"CAST(DATE_FORMAT({{0}}, '{mask}') AS DATETIME)" for part, mask in _STARTS.items()},
    "the start of the week": "CAST(DATE({0}) - INTERVAL WEEKDAY({0}) DAY AS DATETIME)",
    "the start of the quarter": "CAST(DATE_FORMAT({0}, CONCAT('%Y-', QUARTER({0}) * 3 - 2, '-01')) AS DATETIME)",
    **{construct: f"({{0}} + INTERVAL {{1}} {unit})" for construct, unit in _SHIFTS.items()},
}
# MySQL has another library for regular expressions, which has not been tested.
_MARIADB_SPELLINGS = {
    "a regular expression": "({0} COLLATE utf8mb4_bin REGEXP {1})",
    "a character in a pattern": "\\x{{{0:X}}}",
    "the end of a text in a pattern": "\\z",
    "removing a pattern": "REGEXP_REPLACE({0} COLLATE utf8mb4_bin, {1}, '')",
}
_DOUBTS = {
    **dict.fromkeys(["upper", "lower"], "LENGTH({0}) > CHAR_LENGTH({0})"),
    # A result that is out of range, or larger than a packet, is null.
    **{
        construct: f"{{0}} IS NOT NULL AND {{1}} IS NOT NULL AND COALESCE(YEAR({_SPELLINGS[construct]}), 0) = 0"
        for construct in _SHIFTS
    },
    "concatenation": "LENGTH({0}) + LENGTH({1}) > @@max_allowed_packet",
    "replace": "LENGTH({0}) * LENGTH({2}) > @@max_allowed_packet",
    # A search that takes too many steps is given up, as if nothing matched. The third operand matches any text.
    "a regular expression": "NOT ({0} COLLATE utf8mb4_bin REGEXP {2})",
}


class MysqlDialect(SqlDialect):
    spellings = _SPELLINGS
    doubts = _DOUBTS
    most_digits = 38
    random = "RAND()"
    backtracks = True

    def quote(self, name: str) -> str:
        return "`" + name.replace("`", "``") + "`"

    def for_server(self, query: Query) -> Self:
        dialect = copy.copy(self)
        [(version,)] = query("SELECT VERSION()")
        if "MariaDB" in version:
            dialect.spellings = _SPELLINGS | _MARIADB_SPELLINGS
        return dialect

    def column(self, column: CatalogColumn) -> SqlTerm:
        name, kind = self.quote(column.name), kind_of(column.type)
        if column.declared.startswith(("bit", "year")):  # a year would take the constant 24 for 2024
            return SqlTerm(f"({name} + 0)", column.type)
        if kind == "text":
            is_indexed = re.match(r"(var)?char|\w*text", column.declared)
            return SqlTerm(column.sql, column.type, column=IndexedColumn(name) if is_indexed else None)
        if pa.types.is_floating(column.type) and "(" in column.declared:  # these print and compare as rounded
            raise self.unusable(column)
        if pa.types.is_float32(column.type):
            return short_float(name, f"(CONCAT({name}) * 1e0)", "FLOAT")
        if kind in ("date", "timestamp"):
            is_real = f"TO_DAYS({name}) > 365 AND DAY({name}) <= DAY(LAST_DAY({name}))"
            doubts = doubts_of(f"{name} IS NOT NULL AND ({is_real}) IS NOT TRUE", ODD_DATE)
            return SqlTerm(name, column.type, doubts, column=IndexedColumn(name))
        if "zerofill" in column.declared:  # as text, it would have its zeros
            return SqlTerm(f"({name} + 0)", column.type)
        # An integer arrives in 64 bits, however few it has.
        digits = 10 if re.match(r"(tiny|small|medium)?int", column.declared) else None
        return SqlTerm(name, column.type, digits=digits, column=IndexedColumn(name))

    def joinable(self, key: str, kind: TermKind) -> str:
        """The server cannot index long texts for a join, and so would compare every pair of them."""
        return f"UNHEX(SHA2({key}, 256))" if kind == "text" else key

    def text(self, text: str) -> str:
        """A backslash may or may not start an escape, so a text that is not plain is written as its bytes."""
        return (
            super().text(text) if re.fullmatch(r"[\w %.@-]*", text, re.ASCII) else f"_utf8mb4 X'{text.encode().hex()}'"
        )
