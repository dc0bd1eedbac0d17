"""What versions 3 and 4 of Soda share: which cells are missing or invalid, and the aggregates of a column."""

from assay.quality.rules.imported import measures
from assay.quality.rules.imported.arguments import Arguments
from assay.quality.rules.imported.measures import (
    Faults,
    TestedColumn,
    all_of,
    any_of,
    rows_failing,
    rows_failing_as_decided,
)
from assay.quality.rules.imported.thresholds import Span
from assay.quality.rules.imported.translation import NotCheckedError

_LETTERS = "A-Za-zÀ-ȳ"
_DAY, _MONTH, _YEAR, _DASH = r"(0?[1-9]|[12]\d|3[01])", r"(0?[1-9]|1[0-2])", r"([12]\d)?\d{2}", "[-./]"
_NUMBERS = {"integer": r"\d+", "decimal": r"(\d*[.,])?\d+", "decimal point": r"(\d*\.)?\d+"}
_NUMBERS["decimal comma"] = r"(\d*,)?\d+"
_FORMATS = {
    **{name: f" *[-+]? *{digits} *" for name, digits in _NUMBERS.items()},
    **{f"positive {name}": rf" *\+? *{digits} *" for name, digits in _NUMBERS.items()},
    "percentage": f" *[-+]? *{_NUMBERS['decimal']} *% *",
    "date eu": f" *{_DAY}{_DASH}{_MONTH}{_DASH}{_YEAR} *",
    "date us": f" *{_MONTH}{_DASH}{_DAY}{_DASH}{_YEAR} *",
    "date inverse": f" *{_YEAR}{_DASH}{_MONTH}{_DASH}{_DAY} *",
    "uuid": r"[[:xdigit:]]{8}(-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}",
    **dict.fromkeys(["ip address", "ipv4 address"], r"\d{1,3}(\.\d{1,3}){3}"),
    "email": rf"[-+._%\d{_LETTERS}]+@[-._%\d{_LETTERS}]+\.[A-Za-z]{{2,4}}",
}
"""What the whole text must be, for the named formats of Soda 3. They are not Assay's data classes."""
AGGREGATES = {
    **{name: f"{name}({{}})" for name in ("min", "max", "avg", "sum", "stddev", "stddev_pop", "stddev_samp")},
    **{name: f"{name}({{}})" for name in ("variance", "var_pop", "var_samp")},
    **{f"{name}_length": f"{name}(length({{}}))" for name in ("min", "max", "avg")},
}


class SodaCells:
    def __init__(self, column: TestedColumn, given: Arguments, space: str) -> None:
        """`space` stands between the words of a key."""
        self._column, self._given, self._space = column, given, space
        self._missing = any_of(self._matches("missing"))
        self._invalid = any_of(self._matches("invalid"))
        lengths = Span.between(self._number("valid min length"), self._number("valid max length"))
        exact_length = self._number("valid length")
        span = Span.between(self._number("valid min"), self._number("valid max"))
        self._valid = all_of(
            [
                *self._matches("valid"),
                lengths.holds_for(f"length({column.sql})"),
                exact_length and f"length({column.sql}) = {exact_length}",
                span.holds_for(column.sql),
            ]
        )

    def _number(self, words: str) -> str | None:
        key = words.replace(" ", self._space)
        return f"{self._given.number(key):f}" if key in self._given else None

    def _matches(self, word: str) -> list[str]:
        given, column, start = self._given, self._column, word + self._space
        values = given.optional_texts(f"{start}values")
        patterns = given.optional_texts(f"{start}regex")
        if isinstance(given.get(f"{start}format"), dict):
            patterns.append(given.part(f"{start}format").text("regex"))
        elif f"{start}format" in given:
            patterns.append(f"^{given.choice(f'{start}format', _FORMATS, '')}$")
        matches = [measures.is_found(column, pattern) for pattern in patterns]
        return [f"coalesce({measures.is_listed(column, values)}, false)", *matches] if values else matches

    def _is_valid(self) -> str:
        return all_of([self._valid and f"coalesce({self._valid}, false)", self._invalid and f"NOT ({self._invalid})"])

    def missing(self) -> Faults:
        if not self._missing:
            return measures.filled(self._column)
        return rows_failing_as_decided(f"{self._column.sql} IS NOT NULL AND NOT ({self._missing})")

    def invalid(self) -> Faults:
        if not self._is_valid():
            raise NotCheckedError("it does not say what is valid, so it would test nothing")
        values = self._given.optional_texts(f"valid{self._space}values")
        if values and not (self._missing or self._invalid) and self._valid == self._matches("valid")[0]:
            return measures.one_of(self._column, values)
        holds = any_of([f"{self._column.sql} IS NULL", self._missing, self._is_valid()])
        return rows_failing_as_decided(holds) if self._missing or self._invalid else rows_failing(holds)

    def present(self) -> str:
        """Gives the column as SQL, with null in place of each missing value."""
        return _only_where(self._column, self._missing and f"NOT ({self._missing})")

    def usable(self) -> str:
        """Gives the column as SQL, with null in place of each missing or invalid value."""
        return _only_where(self._column, all_of([self._missing and f"NOT ({self._missing})", self._is_valid()]))


def _only_where(column: TestedColumn, condition: str) -> str:
    return f"(CASE WHEN {condition} THEN {column.sql} END)" if condition else column.sql
