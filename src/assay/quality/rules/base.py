"""What all rules share. A kind of rule adds its keys, a label and some SQL."""

import datetime
import re
from abc import abstractmethod
from decimal import Decimal
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, WithJsonSchema, model_validator

from assay.documents import DocumentModel, MistakeError, Text, one_or_more
from assay.engine import quote_text
from assay.engine.expressions import vet
from assay.engine.needs import literal_kind
from assay.errors import AssayError
from assay.quality.model import Severity
from assay.quality.rules.scope import Scope
from assay.values.types import Kind

_DATE_LENGTH = len("2024-01-31")
_QUOTED_OR_COMMENT = re.compile(r"""'[^']*'|"[^"]*"|\$\$.*?\$\$|--[^\n]*|/\*.*?\*/""", re.DOTALL)


def _vetted(text: str) -> str:
    try:
        vet(text)
    except AssayError as error:
        raise MistakeError(error) from None
    refuse_bare_date(text)
    return text


def refuse_bare_date(text: str) -> None:
    if date := re.search(r"(?<![\w.])\d{4}([-/])\d\d?\1\d\d?(?![\w.])", _QUOTED_OR_COMMENT.sub(" ", text)):
        raise MistakeError(f"SQL reads {date[0]} as arithmetic. A date goes in single quotes, as in '2024-01-31'.")


def valid_where(text: str) -> str:
    if vet(_vetted(text)).aggregates or vet(text).has_window:
        raise MistakeError("'where' picks rows one at a time, so it cannot use an aggregate or a window.")
    return text


def _comparable(text: str) -> str:
    if re.match(r"(?i)(today|now|yesterday|current_)", text):
        raise MistakeError("A bound is fixed. To compare with the present, write {check: placed_at <= current_date}.")
    if literal_kind(text) in ("text", "boolean") or not literal(text):
        raise MistakeError(f"{text!r} is no number, date or time. Write them as 1234.5, 2024-01-31 and 13:30:00.")
    return text


def _tolerance(text: str) -> str:
    if not re.fullmatch(r"\d{1,18}|(100|\d?\d(\.\d+)?|\.\d+) ?%", text, re.ASCII):
        raise MistakeError(f"'max_failed' takes a number of rows or a share, such as 10 or 0.5%; not {text!r}.")
    return text


Sql = Annotated[Text, AfterValidator(_vetted)]
Bound = Annotated[Text, AfterValidator(_comparable)]
Names = Annotated[
    list[Text], Field(min_length=1), BeforeValidator(one_or_more, json_schema_input_type=list[Text] | Text)
]
Tolerance = Annotated[str, AfterValidator(_tolerance), WithJsonSchema({"type": ["string", "integer"]})]


def literal(text: str) -> str | None:
    """Writes a number, a date or a time as SQL. It gives None for other text, and for days that the calendar lacks."""
    try:
        match literal_kind(text):
            case "number":
                return f"({Decimal(text):f})"
            case "moment" if len(text) == _DATE_LENGTH:
                return f"DATE '{datetime.date.fromisoformat(text)}'"
            case "moment":
                moment = datetime.datetime.fromisoformat(text)
                return f"TIMESTAMP '{moment.replace(tzinfo=None) - (moment.utcoffset() or datetime.timedelta())}'"
            case "time":
                return f"TIME '{datetime.time.fromisoformat(text)}'"
    except (ValueError, OverflowError):
        pass
    return None


def listing(values: list[str], most: int = 8) -> str:
    return ", ".join(values[:most]) + (f" and {len(values) - most:,} more" if len(values) > most else "")


def text_list(values: list[str]) -> str:
    return ", ".join(map(quote_text, values))


class ValueBounds(DocumentModel):
    min: Bound | None = None
    """The lowest value allowed."""
    max: Bound | None = None
    """The highest value allowed."""
    above: Bound | None = None
    """Values must be greater than this."""
    below: Bound | None = None
    """Values must be less than this."""

    def _given(self) -> list[tuple[str, str, str]]:
        """Lists each bound that is set, after its SQL operator and its words."""
        ends = [(">=", "at least", self.min), (">", "above", self.above)]
        ends += [("<=", "at most", self.max), ("<", "below", self.below)]
        return [(operator, words, bound) for operator, words, bound in ends if bound is not None]

    @property
    def bound_kind(self) -> Kind | None:
        return next((literal_kind(bound) for _, _, bound in self._given()), None)

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        for key in ValueBounds.known_keys():
            if key in self.model_fields_set and getattr(self, key) is None:
                raise MistakeError(f"Give {key!r} a bound, or remove it.", key)
        if len({literal_kind(bound) for _, _, bound in self._given()}) > 1:
            raise MistakeError("The bounds must all be numbers, all dates or all times.")
        low, high = self.min or self.above, self.max or self.below
        if not low or not high:
            return self
        if Decimal(low) > Decimal(high) if self.bound_kind == "number" else low[:_DATE_LENGTH] > high[:_DATE_LENGTH]:
            raise MistakeError(f"The lower bound, {low}, is past the upper one, {high}. Swap them.")
        return self

    def hold_for(self, value: str) -> str:
        """Gives SQL that is true if `value` is within the bounds. A bound that is a date takes in that whole day."""
        tests = [
            f"{value}{'::DATE' if str(literal(bound)).startswith('DATE') else ''} {operator} {literal(bound)}"
            for operator, _, bound in self._given()
        ]
        return f"({' AND '.join(tests) or 'true'})"

    def in_words(self) -> str:
        if self.min is not None and self.max is not None and len(self._given()) == 2:
            return self.min if self.min == self.max else f"from {self.min} to {self.max}"
        return " and ".join(f"{words} {bound}" for _, words, bound in self._given())


class _Count(ValueBounds):
    @model_validator(mode="after")
    def _of_numbers(self) -> Self:
        if self.bound_kind != "number":
            raise MistakeError("Give a number, or bounds that are numbers, such as {min: 1, max: 10}.")
        return self


Count = Annotated[
    _Count,
    BeforeValidator(
        lambda given: {"min": given, "max": given} if isinstance(given, str) else given,
        json_schema_input_type=_Count | int,
    ),
]


class RuleOrMetric(DocumentModel):
    """A rule or a metric."""

    name: Text | None = None
    """What reports call it."""
    where: Annotated[Text, AfterValidator(valid_where)] | None = None
    """An SQL condition. Other rows are left out."""
    severity: Severity = "error"
    """A warning is reported, and does not fail the check."""
    owner: Text | None = None
    """Who looks after it, for reports. Default: the owner of its table, or of its file."""
    as_stored: bool | Literal["strict"] = False
    """Reads cells as a database does: only null is missing, and keys and listed values are compared as text.

    A cell that is unreadable as the type needed is then null, but with `strict` it breaks the rule.
    """

    @abstractmethod
    def label(self) -> str:
        """Says in plain words what it asks, as in `email is filled`."""

    @property
    def in_full(self) -> str:
        return self.label() + (f", where {self.where}" if self.where else "")

    @property
    def title(self) -> str:
        return self.name or self.in_full


class Rule(RuleOrMetric):
    KIND: ClassVar[str]
    description: Text | None = None
    """Replaces the words in which reports say what the rule asks."""

    @classmethod
    def marks(cls) -> tuple[str, ...]:
        """Names the keys that make a rule one of this kind."""
        return (cls.KIND,)

    @classmethod
    def unknown_key(cls, key: str, value: object) -> str:
        if key in ("column", "max_failed"):
            return f"{key!r} does not go with {cls.KIND!r}. Remove it."
        return super().unknown_key(key, value)


class CountedRule(Rule):
    max_failed: Tolerance = "0"
    """How many rows may fail: a number, or a share such as 0.5%."""

    def allowed(self, checked: int) -> int:
        if not self.max_failed.endswith("%"):
            return int(self.max_failed)
        return int(Decimal(self.max_failed.rstrip(" %")) * checked / 100)


class RowRule(CountedRule):
    @abstractmethod
    def failing(self, scope: Scope) -> str:
        """Gives SQL that is true for a row that breaks the rule."""

    @property
    def sees_other_rows(self) -> bool:
        """Whether its SQL has a window, which must span only the rows that the rule applies to."""
        return False


class ColumnRule(RowRule):
    column: Text


class TableRule(Rule):
    @abstractmethod
    def measures(self, scope: Scope) -> list[str]:
        """Gives SQL aggregates. The first is true if the rule holds, and the values of the others go to `seen`."""

    def seen(self, *others: Any) -> str | None:
        """Says in words what the other measures found."""
        return None
