"""Rules that judge each row by its own cells."""

from typing import Annotated, Literal, Self

import pyarrow as pa
import pyarrow.compute as pc
from pydantic import AfterValidator, Field, model_validator

from assay.documents import MistakeError, Text
from assay.engine import quote_text
from assay.engine.binder import QueryError, bind
from assay.engine.expressions import vet
from assay.engine.needs import literal_kind
from assay.errors import AssayError, unknown_name
from assay.quality.rules.base import ColumnRule, Count, Names, RowRule, Sql, ValueBounds, listing, literal, text_list
from assay.quality.rules.key_rules import Lookup
from assay.quality.rules.scope import Scope, settled
from assay.quality.rules.views import ColumnView
from assay.sources import Loaded, formats
from assay.sources.stored import Stored
from assay.values.classes import CLASSES
from assay.values.date_masks import DateMask
from assay.values.types import KIND_OF, Kind, parse_booleans, stored_type

Values = Annotated[list[Text], Field(min_length=1)]


class Required(RowRule):
    KIND = "required"
    required: Names
    """Columns that may hold no missing cell and no placeholder."""

    def label(self) -> str:
        return f"{listing(self.required)} {'is' if len(self.required) == 1 else 'are'} filled"

    def failing(self, scope: Scope) -> str:
        return " OR ".join(f"{scope.need(name, 'presence').value} IS NULL" for name in self.required)


class RowCheck(RowRule):
    KIND = "check"
    check: Sql
    """An SQL condition that no row may make false."""
    lookups: dict[str, Lookup] = Field({})
    """Names that the condition may use, each true for a row whose key occurs in another table."""

    def label(self) -> str:
        return self.check

    @property
    def sees_other_rows(self) -> bool:
        return vet(self.check).has_window

    def failing(self, scope: Scope) -> str:
        scope.lookups = {name: lookup.answers(name, scope) for name, lookup in self.lookups.items()}
        return f"NOT {scope.sql(vet(self.check), 'boolean')}"


class Range(ColumnRule, ValueBounds):
    KIND = "range"

    @classmethod
    def marks(cls) -> tuple[str, ...]:
        return tuple(ValueBounds.known_keys())

    def label(self) -> str:
        return f"{self.column} is {self.in_words()}"

    def failing(self, scope: Scope) -> str:
        holds = self.hold_for(scope.need(self.column, self.bound_kind or "number").value)
        return _unless_null(scope, self.column, holds) if self.as_stored == "strict" else f"NOT {holds}"


def _unless_null(scope: Scope, column: str, holds: str) -> str:
    """As stored, `N/A` and NaN are values, although they are null once they are read as numbers."""
    return f"{scope.view(column, 'presence').value} IS NOT NULL AND NOT coalesce({holds}, false)"


class In(ColumnRule):
    KIND = "in"
    values: Values = Field(alias="in")
    """The values allowed."""

    def label(self) -> str:
        return f"{self.column} is one of {listing(self.values)}"

    def failing(self, scope: Scope) -> str:
        view, is_listed = _is_listed(scope, self.column, self.values)
        if self.as_stored == "strict":
            return _unless_null(scope, self.column, is_listed)
        return f"({view.value} IS NOT NULL OR {view.unreadable}) AND NOT {is_listed}"


class NotIn(ColumnRule):
    KIND = "not_in"
    not_in: Values
    """The values forbidden."""

    def label(self) -> str:
        return f"{self.column} is none of {listing(self.not_in)}"

    def failing(self, scope: Scope) -> str:
        view, is_listed = _is_listed(scope, self.column, self.not_in)
        return is_listed if self.as_stored else f"{is_listed} OR {view.unreadable}"


def _is_listed(scope: Scope, column: str, values: list[str]) -> tuple[ColumnView, str]:
    """Gives the column's view, and SQL that is true for a listed cell. Values not of its type compare as text."""
    kind = _kind_as_stored(scope, column, values) if scope.as_stored else None
    as_words = {"0": "false", "1": "true"} if kind == "boolean" else {}
    is_true, is_false = parse_booleans(pa.array([as_words.get(value, value) for value in values]))
    by_kind: dict[Kind, dict[str, str]] = {}
    for value, true, false in zip(values, is_true, is_false, strict=True):
        if true or false:
            by_kind.setdefault("boolean", {})[value] = str(true)
        elif sql := literal(value):
            by_kind.setdefault(literal_kind(value), {})[value] = sql
    if len(by_kind.get("boolean", ())) < len(set(values)):  # Among countries, NO is Norway.
        by_kind.pop("boolean", None)
    kind = kind or (scope.likely_kind(column) if by_kind else "text")
    typed = by_kind.get(kind, {})
    view = settled(scope.view(column, kind if typed else "text"))
    tests = [f"{view.value} IN ({', '.join(typed.values())})"] if typed else []
    if others := [value for value in values if value not in typed]:
        tests.append(f"{scope.view(column, 'text').value} IN ({text_list(others)})")
    return view, f"coalesce({' OR '.join(tests)}, false)"


def _kind_as_stored(scope: Scope, column: str, values: list[str]) -> Kind:
    """With `strict`, a typed column is compared by value, and so is text if the list is spelt in its type throughout.

    In a format without types, a column of only `true` and `false` counts as typed.
    """
    if scope.passes_unreadable:
        return "text"
    spelt, views = {literal_kind(value) for value in values}, scope.views
    if scope.stored_type(column) or ("text" not in spelt and spelt == {scope.kind(column)}):
        return scope.kind(column)
    if formats.named(views.loaded.log.reading.format).is_grid:
        cells = views.stored(views.resolve(column)).table
        if all(views.engine.gather(cells, _has_only_booleans)):
            return "boolean"
    return "text"


def _has_only_booleans(batch: pa.RecordBatch) -> bool:
    distinct = pc.ascii_lower(batch[0].drop_null().unique())
    return bool(pc.all(pc.is_in(distinct, pa.array(["true", "false"])), min_count=0).as_py())


def valid_pattern(pattern: str) -> str:
    try:
        bind(f"SELECT regexp_full_match('', {quote_text(pattern)})")
    except QueryError as error:
        raise MistakeError(
            f"The pattern is not valid: {error} Look-arounds and back-references cannot be used."
        ) from None
    return pattern


class Matches(ColumnRule):
    KIND = "matches"
    matches: Annotated[Text, AfterValidator(valid_pattern)]
    """A regular expression (RE2) for the whole stored text."""

    def label(self) -> str:
        return f"{self.column} matches {self.matches}"

    def failing(self, scope: Scope) -> str:
        return f"NOT regexp_full_match({scope.need(self.column, 'text').value}, {quote_text(self.matches)})"


class TextLength(ColumnRule):
    KIND = "length"
    length: Count
    """The number of characters in the stored text."""

    def label(self) -> str:
        return f"the length of {self.column} is {self.length.in_words()}"

    def failing(self, scope: Scope) -> str:
        text = scope.need(self.column, "text").value
        return f"NOT {self.length.hold_for(f'length({text})')}"


def valid_date_format(text: str) -> str:
    try:
        DateMask.of(text, exact=True)
    except AssayError as error:
        raise MistakeError(error) from None
    return text


def _holds_text(loaded: Loaded, column: str) -> bool:
    """A date that a database or a workbook holds as a date has no spelling to get wrong."""
    kinds = loaded.log.stored.get(column, Stored()).kinds
    return stored_type(loaded.table.schema.field(column).type) in (None, "integer") and not kinds & {"moment", "time"}


class Type(ColumnRule):
    KIND = "type"
    type: Literal["integer", "decimal", "boolean", "date", "timestamp", "time", "text"]
    """What every cell can be read as."""
    format: Annotated[Text, AfterValidator(valid_date_format)] | None = None
    """How dates and times that are stored as text must be written, such as dd/MM/yyyy."""

    @model_validator(mode="after")
    def _format_is_for_dates(self) -> Self:
        if self.format and self.type not in ("date", "timestamp", "time"):
            raise MistakeError("'format' goes with the types date, timestamp and time.", "format")
        return self

    def label(self) -> str:
        return f"{self.column} is of the type {self.type}" + (f", written as {self.format}" if self.format else "")

    def failing(self, scope: Scope) -> str:
        column = scope.views.resolve(self.column)
        if self.format and _holds_text(scope.views.loaded, column):
            is_written_so = scope.use(scope.views.written_as(column, DateMask.of(self.format, exact=True))).value
            return f"NOT {is_written_so} AND {scope.view(column, 'presence').value} IS NOT NULL"
        view = scope.view(self.column, KIND_OF[self.type], lenient=True)
        if view.typing.has_doubtful_misfits:
            settled(view)
        if self.type == "integer" and not pa.types.is_integer(view.type):
            return f"{view.unreadable} OR {settled(view).value} <> trunc({view.value})"
        if self.type == "date" and not pa.types.is_date(view.type):
            return f"{view.unreadable} OR {view.value} <> {view.value}::DATE"
        return view.unreadable


def _known_class(name: str) -> str:
    if name not in CLASSES:
        raise MistakeError(unknown_name("class", name, CLASSES))
    return name


class Class(ColumnRule):
    KIND = "class"
    class_: Annotated[str, AfterValidator(_known_class)] = Field(alias="class", json_schema_extra={"enum": [*CLASSES]})
    """The data class of which every cell is a valid member."""

    def label(self) -> str:
        return f"{self.column} is a valid {self.class_.replace('_', ' ')}"

    def failing(self, scope: Scope) -> str:
        column = scope.views.resolve(self.column)
        is_member = scope.use(scope.views.membership(column, CLASSES[self.class_])).value
        if self.as_stored:  # a blank is then a value, and belongs to no class
            return f"{scope.view(column, 'text').value} IS NOT NULL AND NOT coalesce({is_member}, false)"
        return f"NOT {is_member}"
