"""PostgreSQL's SQL. It relies on the reader's settings, which make the time zone UTC and print floats in full."""

import copy
import re
from typing import Self

import pyarrow as pa

from assay.sources.databases.catalog import CatalogColumn
from assay.sources.databases.dialect import (
    BLANKS,
    CHECKSUM,
    COMMON_DATES,
    COMMON_SQL,
    DATE_PARTS,
    Query,
    SqlDialect,
)
from assay.sources.databases.terms import ODD_DATE, IndexedColumn, SqlTerm, UntranslatableError, doubts_of, kind_of

_BLANK_CODES = ", ".join(map(str, [0, *map(ord, BLANKS)]))
# Trimming is slow, so it is the last test. No blank is between the codes 33 and 132.
_STARTS_BLANK = f"ascii({{0}}) NOT BETWEEN 33 AND 132 AND ascii({{0}}) IN ({_BLANK_CODES})"
_ENDS_BLANK = (
    "get_byte(textsend({0}), octet_length({0}) - 1) NOT BETWEEN 33 AND 127 "
    f"AND ascii(right({{0}}, 1)) IN ({_BLANK_CODES})"
)
# Every text has the database's default collation, in which only the same bytes are equal. Only its order is not theirs.
_SPELLINGS = {
    **COMMON_SQL,
    **COMMON_DATES,
    "a constant text": "'{0}'::text",
    "a constant float": "'{0}'::float8",
    "a blank text": f"({_STARTS_BLANK} AND ltrim({{0}}, {{1}}) = '')",
    "plain ends": f"CASE WHEN {_STARTS_BLANK} THEN false ELSE NOT ({_ENDS_BLANK}) END",
    "the order of texts": '({0} COLLATE "C")',
    "a text from its order": '({0} COLLATE "default")',
    "upper": '(upper({0} COLLATE "C") COLLATE "default")',
    "lower": '(lower({0} COLLATE "C") COLLATE "default")',
    "substring": "substr({0}, CAST({1} AS int), {2})",
    "a regular expression": "({0} ~ {1})",
    "a character in a pattern": "\\U{0:08X}",
    "the end of a text in a pattern": "\\Z",
    "isfinite": "(abs({0}) < 'Infinity'::float8)",
    "isnan": "({0} = 'NaN'::float8)",
    "exact decimals": "CAST({0} AS numeric)",
    "a decimal as an integer": "CAST(NULLIF({0}, 'NaN'::numeric) AS bigint)",
    "a number as a float": "CAST({0} AS float8)",
    "a value as text": "CAST({0} AS text)",
    # The angle has the sign of the divisor, even if that is -0.
    "a division by zero": "({0} * 'Infinity'::float8 * atan2({1}, -1))",
    "a division of integers": "({0} / {1})",
    CHECKSUM: "CAST(CAST('x' || substr(md5(convert_to({0}, 'UTF8')), 1, 15) AS bit(60)) AS bigint)",
    "round": "round({0}, {1})",
    **{f"the {part} of a date": f"CAST(floor(date_part('{part}', {{0}})) AS int)" for part in DATE_PARTS},
    "the weekday of a date": "CAST(date_part('isodow', {0}) AS int)",
    "the days between dates": "({1} - {0})",
    "a timestamp as a number": """((CAST({0} AS date) - DATE '1970-01-01') * 86400000000
        + CAST(date_part('epoch', CAST({0} AS time)) * 1000000 AS bigint))""",
    "adding days": "({0} + CAST({1} AS int))",
    "adding months": "({0} + interval '{1} months')",
    "adding time": "({0} + {1} * interval '1 microsecond')",
}
# `ascii` raises an error on other characters in some encodings.
_WITHOUT_UNICODE = {"a blank text": "(ltrim({0}, {1}) = '')", "plain ends": "false"}
_NOT_ASCII = "{0} ~ '[^\\x01-\\x7f]'"
# A schema that the search path puts before pg_catalog may give another meaning to a function or an operator.
_SERVER = """WITH early AS (SELECT oid FROM pg_namespace WHERE nspname = ANY(
    (current_schemas(true))[:array_position(current_schemas(true), 'pg_catalog') - 1]))
SELECT getdatabaseencoding() = 'UTF8', EXISTS (SELECT FROM early WHERE
    EXISTS (SELECT FROM pg_operator WHERE oprnamespace = early.oid) OR EXISTS (
        SELECT FROM pg_proc own JOIN pg_proc usual USING (proname)
        WHERE own.pronamespace = early.oid AND usual.pronamespace = 'pg_catalog'::regnamespace))"""
_NESTED_LOOPS = "SELECT set_config('enable_nestloop', {}, true)"
_LARGEST_PLAIN_FLOAT32 = 2**24
"""Beyond this, PostgreSQL may print another last digit than Arrow does."""
_INDEXED_TEXTS = {r"text|character varying.*": r"[ -~]*", "uuid": r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}"}


class PostgresDialect(SqlDialect):
    spellings = _SPELLINGS
    doubts = dict.fromkeys(["upper", "lower"], "octet_length({0}) > length({0})")
    most_digits = 38
    random = "random()"
    # No index serves a join to groups, yet a LIMIT or a low estimate of the rows makes a nested loop look cheap.
    around_joins = (_NESTED_LOOPS.format("'off'"), _NESTED_LOOPS.format("NULL"))
    is_utf8 = True
    """In any other encoding, only text in ASCII is sure to have DuckDB's order and length."""

    def for_server(self, query: Query) -> Self:
        dialect = copy.copy(self)
        [(dialect.is_utf8, is_overridden)] = query(_SERVER)
        if is_overridden:
            raise UntranslatableError("functions that the search path overrides")
        if not dialect.is_utf8:
            dialect.blanks = "".join(filter(str.isascii, BLANKS))
            dialect.spellings = _SPELLINGS | _WITHOUT_UNICODE
        return dialect

    def column(self, column: CatalogColumn) -> SqlTerm:
        name, kind = self.quote(column.name), kind_of(column.type)
        if pa.types.is_float32(column.type):
            is_large = f"abs({name}) > {_LARGEST_PLAIN_FLOAT32} AND abs({name}) < 'Infinity'"
            return SqlTerm(f"{name}::text::float8", pa.float64(), doubts_of(is_large, "a large 32-bit float"))
        if kind == "text":
            is_foreign = _NOT_ASCII.format(f'{name}::text COLLATE "C"')
            doubts = () if self.is_utf8 else doubts_of(is_foreign, "text beyond ASCII")
            kinds = (texts for types, texts in _INDEXED_TEXTS.items() if re.fullmatch(types, column.declared))
            indexed = next((IndexedColumn(name, texts) for texts in kinds), None)
            return SqlTerm(f'({column.sql} COLLATE "default")', column.type, doubts, column=indexed)
        if kind in ("date", "timestamp"):
            doubts = doubts_of(f"{name} < '0001-01-01' OR {name} >= '10000-01-01'", ODD_DATE)
        else:
            doubts = doubts_of(f"{name} = 'NaN'", "NaN") if kind == "decimal" else ()
        return SqlTerm(name, column.type, doubts, column=IndexedColumn(name))

    def text(self, text: str) -> str:
        if not (self.is_utf8 or text.isascii()):
            raise UntranslatableError("text beyond ASCII, in an encoding other than UTF-8")
        return super().text(text)
