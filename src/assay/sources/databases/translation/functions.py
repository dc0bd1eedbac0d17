"""DuckDB's functions and casts that can be translated, by name."""

import dataclasses
from collections.abc import Callable
from typing import Any

import pyarrow as pa

from assay.sources.databases.dialect import DATE_PARTS
from assay.sources.databases.terms import TIMESTAMP, SqlTerm, UntranslatableError
from assay.sources.databases.translation import logic, moments, numbers, texts
from assay.sources.databases.translation.builder import INTEGER, TermBuilder, constant, require

Function = Callable[..., SqlTerm]
"""It takes a `TermBuilder`, and then a term for each argument."""

_MOMENTS = ("date", "timestamp")
_INTEGER_TYPES = {"smallint": 4, "int": 9, "integer": 9, "int4": 9, "bigint": 18, "int8": 18}
"""Each holds any number of so many digits."""


def _plus(sql: TermBuilder, left: SqlTerm, right: SqlTerm) -> SqlTerm:
    if left.kind in _MOMENTS or right.kind in _MOMENTS:
        return moments.shifted(sql, *((left, right) if left.kind in _MOMENTS else (right, left)), sign=1)
    return numbers.arithmetic(sql, "+", left, right)


def _minus(sql: TermBuilder, left: SqlTerm, right: SqlTerm | None = None) -> SqlTerm:
    if right is None:
        return numbers.negated(sql, left)
    if left.kind not in _MOMENTS:
        return numbers.arithmetic(sql, "-", left, right)
    return moments.difference(sql, left, right) if right.kind in _MOMENTS else moments.shifted(sql, left, right, -1)


def _ilike(sql: TermBuilder, text: SqlTerm, pattern: SqlTerm) -> SqlTerm:
    return texts.like(sql, texts.recased(sql, "lower", text), texts.recased(sql, "lower", pattern))


def _with(function: Function, first: Any) -> Function:
    return lambda sql, *terms: function(sql, first, *terms)


def _defined(definition: str) -> Function:
    """Returns a function that DuckDB's SQL defines, in which its arguments are `a`, `b` and `c`."""
    return lambda sql, *terms: sql.defined(definition, **dict(zip("abc", terms, strict=False)))


_BY_NAMES: dict[str, tuple[int, int, Function]] = {
    "+": (2, 2, _plus),
    "-": (1, 2, _minus),
    "*": (2, 2, _with(numbers.arithmetic, "*")),
    "/": (2, 2, numbers.divided),
    "//": (2, 2, numbers.whole_quotient),
    "% mod": (2, 2, numbers.remainder),
    "abs": (1, 1, numbers.absolute),
    "sign": (1, 1, _defined("CASE WHEN isnan(a) OR a = 0 THEN 0 WHEN a > 0 THEN 1 WHEN a < 0 THEN -1 END")),
    "floor": (1, 1, _with(numbers.whole, "floor")),
    "ceil ceiling": (1, 1, _with(numbers.whole, "ceil")),
    "trunc": (1, 1, _with(numbers.whole, "trunc")),
    "round": (1, 2, numbers.rounded),
    "isfinite": (1, 1, _with(numbers.float_test, "isfinite")),
    "isnan": (1, 1, _with(numbers.float_test, "isnan")),
    "isinf": (1, 1, _defined("NOT isfinite(a) AND NOT isnan(a)")),
    "if": (3, 3, _defined("CASE WHEN a THEN b ELSE c END")),
    "nullif": (2, 2, _defined("CASE WHEN a = b THEN NULL ELSE a END")),
    "ifnull": (2, 2, logic.coalesced),
    "greatest": (1, 8, _with(logic.extreme, "greatest")),
    "least": (1, 8, _with(logic.extreme, "least")),
    "length len char_length character_length": (1, 1, _with(texts.counted, "length")),
    "strpos instr position": (2, 2, _with(texts.counted, "strpos")),
    "upper ucase": (1, 1, _with(texts.recased, "upper")),
    "lower lcase": (1, 1, _with(texts.recased, "lower")),
    "~~": (2, 2, texts.like),
    "!~~": (2, 2, _defined("NOT (a LIKE b)")),
    "like_escape": (3, 3, texts.like),
    "~~*": (2, 2, _ilike),
    "!~~*": (2, 2, _defined("NOT (a ILIKE b)")),
    "starts_with prefix ^@": (2, 2, texts.starts_with),
    "ends_with suffix": (2, 2, texts.ends_with),
    "contains": (2, 2, _defined("strpos(a, b) > 0")),
    "regexp_matches": (2, 3, texts.found),
    "regexp_full_match": (2, 3, lambda *arguments: texts.found(*arguments, is_whole=True)),
    "trim": (1, 2, _with(texts.trimmed, ["ltrim", "rtrim"])),
    "ltrim": (1, 2, _with(texts.trimmed, ["ltrim"])),
    "rtrim": (1, 2, _with(texts.trimmed, ["rtrim"])),
    "substring substr": (2, 3, texts.substring),
    "left": (2, 2, _defined("substring(a, 1, b)")),
    "right": (2, 2, texts.right),
    "replace": (3, 3, texts.replaced),
    "||": (2, 2, texts.joined),
    "concat": (1, 99, texts.concat),
    "date_part datepart": (2, 2, moments.part),
    "date_trunc datetrunc": (2, 2, moments.truncated),
    "date_diff datediff": (3, 3, moments.boundaries),
    "epoch": (1, 1, moments.epoch),
    "epoch_us": (1, 1, moments.microseconds),
    **{
        part: (1, 1, _with(moments.part, constant(part)))
        for part in (*DATE_PARTS, "isodow", "dayofweek", "weekday", "dayofmonth")
    },
}
FUNCTIONS = {name: entry for names, entry in _BY_NAMES.items() for name in names.split()}
"""Each function has the fewest and the most arguments that it may take here, and its translation."""


def called(sql: TermBuilder, name: str, arguments: list[SqlTerm]) -> SqlTerm:
    fewest, most, function = FUNCTIONS[name]
    if not fewest <= len(arguments) <= most:
        raise UntranslatableError(f"{name} with {len(arguments)} arguments")
    return function(sql, *arguments)


def cast(sql: TermBuilder, term: SqlTerm, target: str, limits: list[int]) -> SqlTerm:
    """`target` is the name of a type in lower case, and `limits` are the numbers in brackets after it."""
    purpose = f"a cast to {target.upper()}"
    if target in ("decimal", "numeric") and len(limits) == 2:
        return numbers.as_decimal(sql, require(term, purpose, "integer", "decimal"), *limits)
    if limits:
        raise UntranslatableError(purpose)
    if target in ("boolean", "bool"):
        return require(term, purpose, "boolean")
    if target in ("varchar", "text", "string"):
        return texts.cast(sql, term)
    if target in ("double", "float8"):
        return numbers.as_float(sql, require(term, purpose, *numbers.NUMBERS))
    if target == "date":
        return moments.as_date(sql, require(term, purpose, "date", "timestamp"))
    if target in ("timestamp", "datetime", "timestamptz", "timestamp with time zone"):
        moment = moments.as_timestamp(sql, require(term, purpose, "date", "timestamp"))
        sql.need("a comparison across time zones")
        has_zone = target in ("timestamptz", "timestamp with time zone")
        return dataclasses.replace(moment, type=pa.timestamp("us", "UTC") if has_zone else TIMESTAMP)
    if target not in _INTEGER_TYPES:
        raise UntranslatableError(purpose)
    if term.kind == "boolean":
        return sql.defined("CASE WHEN x THEN 1 WHEN NOT x THEN 0 END", x=term)
    whole = numbers.rounded(sql, require(term, purpose, "integer", "decimal"))
    whole = numbers.within(sql, whole, _INTEGER_TYPES[target])
    if whole.kind == "integer":
        return whole
    return sql.spelt("a decimal as an integer", INTEGER, whole, digits=whole.whole_digits)
