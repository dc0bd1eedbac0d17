"""Checks that a database's column holds each value exactly. Left to themselves, databases round, cut and guess."""

from dataclasses import dataclass
from typing import Literal

import pyarrow as pa
import pyarrow.compute as pc

from assay.sources.databases.catalog import MOST_DECIMAL_DIGITS
from assay.values.buffers import from_numpy, matches
from assay.values.conversion import filled_text
from assay.values.counted import as_text
from assay.values.types import parse_booleans

ValueKind = Literal[
    "text", "binary", "boolean", "flag", "exact", "float", "loose", "date", "timestamp", "instant", "time", "other"
]
"""A flag is an integer that also stands for a boolean. A loose column turns what looks like a number into one. The
database itself parses the other types, such as UUIDs."""

INFINITE_DATE = "(-?infinity)"

# Leading zeros do not match, since a number would lose them.
_NUMBER = r"[-+]?((0|[1-9]\d*)(\.\d*)?|\.\d+)([eE][-+]?\d{1,3})?"
_LIKE_A_NUMBER = r"\s*[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?\s*"


@dataclass(frozen=True)
class TargetColumn:
    """A column that is written to, described by what it can hold."""

    name: str
    declared: str
    """Its type, as the database spells it."""
    kind: ValueKind
    size: int | None = None
    """A text's characters, an exact number's digits, or a float's bits. None means no limit."""
    scale: int = 0
    """The digits after the point, in a number or in the seconds of a time."""
    required: bool = False
    pattern: str | None = None
    """A regular expression that each value must also match."""
    parse: str = "{}"
    """The SQL that makes a value from its text."""
    special: str | None = None
    """A regular expression for what it holds beyond its kind, such as the date `infinity`. Group 1 is written."""


def conformed(cells: pa.Array, column: TargetColumn) -> pa.Array:
    """Returns the cells as text that all databases read alike. Raises `ArrowInvalid` if the column would change one."""
    if pa.types.is_boolean(cells.type) and column.kind in ("exact", "float", "loose"):
        cells = cells.cast(pa.int8())
    text = as_text(cells) if column.kind in ("text", "binary") else filled_text(cells)
    require(not (column.required and text.null_count))
    if column.kind not in ("text", "loose", "other"):
        text = pc.utf8_trim_whitespace(text)
    has_special = column.special and pa.types.is_string(cells.type)
    text = _plain_or_special(text, column) if has_special else _plain(text, column)
    if column.pattern:
        _require_all(text, column.pattern)
    return text


def first_misfit(cells: pa.Array, column: TargetColumn) -> int:
    """Finds the position of the first cell that `conformed` refuses, by bisection. There must be one."""
    low, high = 0, len(cells)
    while high - low > 1:
        middle = (low + high) // 2
        try:
            conformed(cells[low:middle], column)
            low = middle
        except pa.ArrowInvalid:
            high = middle
    return low


def _plain_or_special(text: pa.Array, column: TargetColumn) -> pa.Array:
    whole = f"^(?:{column.special})$"
    is_special = pc.match_substring_regex(text, whole)
    if not is_special.true_count:
        return _plain(text, column)
    ordinary = _plain(pc.if_else(is_special, None, text), column)
    return pc.if_else(is_special, pc.replace_substring_regex(text, whole, r"\1"), ordinary)


def _plain(text: pa.Array, column: TargetColumn) -> pa.Array:
    match column.kind:
        case "text":
            require(column.size is None or (pc.max(pc.utf8_length(text)).as_py() or 0) <= column.size)
        case "binary":
            _require_all(text, r"([0-9a-fA-F]{2})*")
        case "boolean" | "flag":
            is_true, is_false = map(from_numpy, parse_booleans(text.fill_null("")))
            text = pc.if_else(is_true, "1", pc.if_else(is_false, "0", text))
            _require_all(text, "[01]" if column.kind == "boolean" else r"-?(0|[1-9]\d*)")
        case "exact":
            return _exact(text, column)
        case "float":
            return _floating(text, pa.float32() if column.size == 32 else pa.float64())
        case "loose":
            numbers = text.filter(from_numpy(matches(text.fill_null(""), _LIKE_A_NUMBER)))
            _floating(numbers.filter(from_numpy(~matches(numbers, r"-?[1-9]\d{0,17}"))), pa.float64())
        case "date":
            return pc.replace_substring_regex(text, r"[T ]00:00(:00(\.0+)?)?$", "").cast(pa.date32()).cast(pa.string())
        case "timestamp" | "instant" | "time":
            return _moment(text, column)
    return text


def _exact(text: pa.Array, column: TargetColumn) -> pa.Array:
    if column.size is None:
        _require_all(text, f"{_NUMBER}|NaN|-?Infinity")
        return text
    _require_all(text, _NUMBER)
    require((pc.max(pc.binary_length(text)).as_py() or 0) <= MOST_DECIMAL_DIGITS + len("-."))
    wide = text.cast(pa.decimal256(MOST_DECIMAL_DIGITS, column.scale))
    plain = wide.cast(pa.decimal256(min(column.size, MOST_DECIMAL_DIGITS), column.scale)).cast(pa.string())
    _require_same_digits(text, plain)
    return plain


def _floating(text: pa.Array, kind: pa.DataType) -> pa.Array:
    _require_all(text, f"{_NUMBER}|(?i:nan|-?inf(inity)?)")
    plain = text.cast(kind).cast(pa.string())
    _require_same_digits(text, plain)
    return plain


def _require_same_digits(before: pa.Array, after: pa.Array) -> None:
    """Requires the same significant digits in each pair of numbers, so `1.50` may become `1.5`, but not `2`."""
    differ = pc.not_equal(before, after)
    old, new = (
        pc.utf8_trim(pc.replace_substring_regex(text.filter(differ), r"[eE].*|\D", ""), "0") for text in (before, after)
    )
    require(old.equals(new))


def _moment(text: pa.Array, column: TargetColumn) -> pa.Array:
    text = pc.replace_substring_regex(text, r"(\.\d*[1-9])0+|\.0+(\D|$)", r"\1\2")
    require(not pc.any(pc.match_substring_regex(text, rf"\.\d{{{column.scale + 1}}}")).as_py())
    if column.kind == "time":
        _require_all(text, r"-?\d{1,3}:\d\d(:\d\d(\.\d+)?)?")
        return text
    unit = "ns" if column.scale > 6 else "us"
    # Arrow refuses a zone where there is none to keep, and the reverse.
    moments = text.cast(pa.timestamp(unit, "UTC" if column.kind == "instant" else None))
    return as_text(moments.cast(pa.timestamp(unit)))


def _require_all(text: pa.Array, pattern: str) -> None:
    require(matches(text.drop_null(), pattern).all().item())


def require(condition: bool) -> None:
    if not condition:
        raise pa.ArrowInvalid
