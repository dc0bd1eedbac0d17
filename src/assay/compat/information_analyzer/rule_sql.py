"""Translates a rule's expression into the SQL of an Assay `check`, which reads cells as they are stored.

In the vendor's language a check on a null is not met. In SQL it would be unknown, and the row would pass.
"""

import datetime
import itertools
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from assay.compat.information_analyzer.language import COMPARISONS, Term
from assay.engine import quote_name, quote_text
from assay.errors import AssayError, unknown_name

_TEXT_FUNCTIONS = {
    **{name: f"{name}({{}})" for name in ("trim", "ltrim", "rtrim")},
    **{name: f"{name}({{}}, CAST({{}} AS BIGINT))" for name in ("left", "right")},
    "ucase": "upper({})",
    "lcase": "lower({})",
    "substring": "substring({}, CAST({} AS BIGINT), CAST({} AS BIGINT))",
}
_FUNCTIONS = {
    **_TEXT_FUNCTIONS,
    **{name: f"{name}({{}})" for name in ("abs", "floor", "ceil", "year", "month", "day")},
    "len": "length({})",
    "date": "CAST(current_date AS DATE)",
    "timestamp": "localtimestamp",
    "datediff": "(CAST({} AS DATE) - CAST({} AS DATE))",
    "datevalue": "CAST({} AS DATE)",
    "timevalue": "CAST({} AS TIME)",
    "timestampvalue": "CAST({} AS TIMESTAMP)",
}
_MOMENTS: dict[str, tuple[Callable[[str], object], str]] = {
    "datevalue": (datetime.date.fromisoformat, "2024-01-31"),
    "timevalue": (datetime.time.fromisoformat, "13:30:00"),
    "timestampvalue": (datetime.datetime.fromisoformat, "2024-01-31 13:30:00"),
}
DATA_TYPES = {
    "any": "{}",
    "string": "CAST({} AS VARCHAR)",
    "numeric": "({} * 1)",  # This makes the column be read as numbers, and keeps them exact.
    **{name: f"CAST({{}} AS {name.upper()})" for name in ("date", "time", "timestamp")},
}
_FORMAT_LETTERS = {"A": r"\p{Lu}", "a": r"[^\PL\p{Lu}]", "9": r"\p{Nd}", "x": r"[\pL\p{Nd}]"}
_NUMBER = r"\s*[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?\s*"


@dataclass(frozen=True)
class Translator:
    bindings: Mapping[str, str | Term]
    """For each variable, in lower case: its column's name, or a constant."""
    types: Mapping[str, str]
    """The declared `dataType` of each variable that has one, by its name in lower case."""
    look_up: Callable[[str, str], str]
    """Takes the two variables of an `in_reference_column`, and returns the name of the lookup that answers it."""

    def condition(self, node: Term) -> str:
        """Returns SQL that is true or false for every row, and never null."""
        match node.kind:
            case "and" | "or":
                return f"({f' {node.kind.upper()} '.join(map(self.condition, node.parts))})"
            case "not":
                return f"(NOT {self.condition(node.parts[0])})"
            case "if":
                test, then, *otherwise = map(self.condition, node.parts)
                return f"(CASE WHEN {test} THEN {then} ELSE {otherwise[0] if otherwise else 'true'} END)"
            case "in_reference_column":
                if any(part.kind != "variable" for part in node.parts):
                    raise AssayError("in_reference_column is supported only with a variable on each side.")
                return quote_name(self.look_up(*(part.text.casefold() for part in node.parts)))
        # DuckDB makes a division by zero infinite. `nullif` would do, but each one nested doubles the query.
        divisors = (f" AND {self._value(each.parts[1])} <> 0" for each in node.walk() if each.kind == "/")
        return f"coalesce(({self._check(node)}){''.join(divisors)}, false)"

    def _check(self, node: Term) -> str:
        values = [part for part in node.parts if part.kind != "null"]
        match node.kind:
            case "=" | "<>" if len(values) == 1:
                return f"{self._value(values[0])} IS {'NULL' if node.kind == '=' else 'NOT NULL'}"
            case kind if kind in COMPARISONS:
                return f" {kind} ".join(map(self._compared, node.parts))
            case "exists":
                return f"{self._value(node.parts[0])} IS NOT NULL"
            case "in_reference_list":
                value, *listed = map(self._compared, node.parts)
                or_null = f" OR {self._value(node.parts[0])} IS NULL" if "NULL" in listed else ""
                return f"{value} IN ({', '.join(listed)}){or_null}"
            case "unique" | "occurs":
                value = self._value(node.parts[0])
                times = f"{node.text} {self._value(node.parts[1])}" if node.kind == "occurs" else "= 1"
                return f"{value} IS NOT NULL AND count(*) OVER (PARTITION BY {self._text(node.parts[0])}) {times}"
            case "contains":
                return f"contains({', '.join(map(self._text, node.parts))})"
            case "matches_regex":
                return f"regexp_matches({self._text(node.parts[0])}, {quote_text(_valid(self._pattern(node)))})"
            case "matches_format":
                return f"regexp_full_match({self._text(node.parts[0])}, {quote_text(_as_regex(self._pattern(node)))})"
            case "is_numeric":
                return f"regexp_full_match({self._text(node.parts[0])}, {quote_text(_NUMBER)})"
            case "is_date" if self._is_text(node.parts[0]) and node.parts[0].kind != "variable":
                return f"TRY_CAST({self._value(node.parts[0])} AS DATE) IS NOT NULL"
            case "is_date":
                return f"CAST({self._value(node.parts[0])} AS DATE) IS NOT NULL"
        raise AssayError("A value stands where a condition must, such as amount > 0 or amount exists.")

    def _constant(self, node: Term) -> Term:
        bound = self.bindings.get(node.text.casefold()) if node.kind == "variable" else None
        return bound if isinstance(bound, Term) else node

    def _type(self, node: Term) -> str:
        return self.types.get(node.text.casefold(), "any") if node.kind == "variable" else "any"

    def _pattern(self, check: Term) -> str:
        pattern = self._constant(check.parts[1])
        if pattern.kind not in ("text", "null"):
            raise AssayError(f"{check.kind} is supported only with a pattern in quotes, or one bound as a Constant.")
        return pattern.text

    def _compared(self, node: Term) -> str:
        return DATA_TYPES[self._type(node)].format(self._value(node))

    def _text(self, node: Term) -> str:
        return f"CAST({self._value(node)} AS VARCHAR)"

    def _is_text(self, node: Term) -> bool:
        if node.kind == "+":
            return any(map(self._is_text, node.parts))
        is_call = node.kind == "call" and node.text.lower() in _TEXT_FUNCTIONS
        return is_call or self._constant(node).kind == "text" or self._type(node) == "string"

    def _value(self, node: Term) -> str:
        node = self._constant(node)
        match node.kind:
            case "number":
                return f"({node.text})"
            case "text":
                return quote_text(node.text)
            case "null":
                return "NULL"
            case "variable":
                return quote_name(str(self.bindings[node.text.casefold()]))
            case "negative":
                return f"(- {self._value(node.parts[0])})"
            case "+" if self._is_text(node):
                return f"({' || '.join(map(self._value, node.parts))})"
            case "+" | "-" | "*" | "/":
                return f"({f' {node.kind} '.join(map(self._value, node.parts))})"
            case "call":
                return self._call(node)
            case "figure":
                raise AssayError(f"{node.parts[0].text}.{node.text} is no variable: a name has no dot.")
        raise AssayError("A condition stands where a value must. Join conditions with 'and' or 'or'.")

    def _call(self, node: Term) -> str:
        name = node.text.lower()
        if name not in _FUNCTIONS:
            raise unknown_name("supported function", node.text, _FUNCTIONS)
        count = _FUNCTIONS[name].count("{}")
        if len(node.parts) != count:
            raise AssayError(f"{node.text}() is supported with {count} {'argument' if count == 1 else 'arguments'}.")
        if name in _MOMENTS and (literal := self._constant(node.parts[0])).kind == "text":
            read, example = _MOMENTS[name]
            try:
                return _FUNCTIONS[name].format(quote_text(str(read(literal.text))))
            except ValueError:
                raise AssayError(f"{node.text}() takes text such as '{example}'; not {literal.text!r}.") from None
        if name in _MOMENTS and node.parts[0].kind != "variable":
            return "TRY_" + _FUNCTIONS[name].format(self._value(node.parts[0]))
        return _FUNCTIONS[name].format(*map(self._value, node.parts))


def _valid(pattern: str) -> str:
    from assay.quality.rules.cell_rules import valid_pattern

    try:
        return valid_pattern(pattern)
    except ValueError as error:
        raise AssayError(error) from None


def _as_regex(layout: str) -> str:
    """Translates the format of `matches_format`, such as `AA-999`, into a regular expression."""
    runs = ((char, len(list(run))) for char, run in itertools.groupby(layout))
    return "".join(_FORMAT_LETTERS.get(char, rf"\x{{{ord(char):x}}}") + f"{{{count}}}" for char, count in runs)
