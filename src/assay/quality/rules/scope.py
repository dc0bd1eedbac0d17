"""What a rule writes its SQL against. It keeps track of the views that the SQL reads."""

import dataclasses
import itertools
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import Literal, Protocol

import pyarrow as pa

from assay.engine import Table, quote_name
from assay.engine.binder import QueryError, bind
from assay.engine.expressions import Expression
from assay.engine.needs import Need, typed_sql
from assay.profiling.typings import refuse_guess
from assay.quality.rules.views import ColumnView, UnknownColumnError, Views
from assay.values.types import KIND_OF, Kind, ValueType, stored_type

Width = Literal["narrow", "wide", "float"]
"""How wide numbers are in a query. The narrow types are the fastest, but a product can overflow them."""
WIDTHS: tuple[Width, ...] = ("narrow", "wide", "float")

_GUESSES: tuple[ValueType, ...] = ("integer", "date", "timestamp", "text", "boolean", "time")
_MOST_GUESSES = 250
_table_numbers = itertools.count()

ParentOf = Callable[[str | None, str | None, Collection[str] | None], Views]
"""Finds a table that a rule refers to, by source and name. It has at least those of the named columns that exist."""


class KeyJoins(Protocol):
    """Compares a row's key with other rows inside a database. Keys are SQL over views, and answers are booleans."""

    def repeats(self, keys: Sequence[str], among: str, *, match_nulls: bool) -> ColumnView:
        """Says whether the key is that of several rows for which `among` is true."""

    def occurs(self, keys: Sequence[str], parent: Views, parent_keys: Sequence[str]) -> ColumnView:
        """Says whether the key is filled, and occurs in the parent."""


class Scope:
    def __init__(self, views: Views, parent_of: ParentOf | None = None, joins: KeyJoins | None = None) -> None:
        self.views = views
        self.parent_of = parent_of
        """It is None while rules are only validated."""
        self.joins = joins
        """It is None unless the rows are in a database."""
        self.columns: list[str] = []
        """The columns that the rule is about."""
        self.read_views: list[ColumnView] = []
        self.needed: list[ColumnView] = []
        """The views whose unreadable cells break the rule."""
        self.marks: dict[str, Table] = {}
        """Lists of rows that the SQL names."""
        self.width: Width = "narrow"
        self.applies = "true"
        self.as_stored = False
        self.passes_unreadable = False
        self.is_strict = False
        self.lookups: dict[str, ColumnView] = {}
        """Booleans that the SQL names as it does columns."""
        self._guesses: dict[str, ValueType] = {}

    @property
    def unreadable(self) -> str:
        return " OR ".join(dict.fromkeys(view.unreadable for view in self.needed if view.unreadable_cells)) or "false"

    def kind(self, name: str) -> Kind:
        if name in self.lookups:
            return "boolean"
        column = self.views.resolve(name)
        if self._stays_text(column):
            return "text"
        return KIND_OF[self._guesses.get(column) or self.views.typing(column).type]

    def stored_type(self, name: str) -> ValueType | None:
        return stored_type(self.views.table.schema.field(self.views.resolve(name)).type)

    def key_kind(self, name: str) -> Kind:
        return "text" if self.as_stored else self.kind(name)

    def likely_kind(self, name: str) -> Kind:
        if name in self.lookups or (column := self.views.resolve(name)) in self._guesses or self._stays_text(column):
            return self.kind(name)
        return self.views.likely_kind(column)

    def _stays_text(self, column: str) -> bool:
        """With `as_stored: strict`, a column that its source declares as text is text, as it is to a database."""
        form = self.views.loaded.log.stored.get(column)
        return bool(self.is_strict and form and form.is_declared_text)

    def read(self, name: str, need: Need) -> str:
        if name in self.lookups:
            self.read_views.append(self.lookups[name])
            return self.lookups[name].name
        return self.need(name, need).name

    def need(self, name: str, need: Need) -> ColumnView:
        """Reads a column as one kind of value. A row whose cell cannot be read so breaks the rule."""
        if need == "number" and self.stored_type(name) in ("date", "timestamp") and not self.passes_unreadable:
            raise QueryError(f"It needs a number, but {name} holds dates. Write a date as '2024-01-31'.")
        view = self.view(name, need, lenient=True)
        self.needed.append(dataclasses.replace(view, unreadable_cells=0) if self.passes_unreadable else view)
        return view

    def view(self, name: str, need: Need, *, lenient: bool = False) -> ColumnView:
        """Reads a column for a rule that decides itself what an unreadable cell means."""
        column = self.views.resolve(name)
        if self.as_stored and need in ("text", "presence"):
            return self.use(self.views.stored(column) if need == "text" else self.views.non_null(column))
        if need == "presence":
            return self.use(self.views.presence(column))
        return self.use(self.views.typed(column, need, lenient=lenient, if_empty=self._guesses.get(column, "text")))

    def use(self, view: ColumnView) -> ColumnView:
        self.read_views.append(view)
        self.name_columns([view.column])
        return view

    def name_columns(self, names: Sequence[str]) -> None:
        self.columns = list(dict.fromkeys([*self.columns, *map(self.views.resolve, names)]))

    def is_among(self, rows: Table) -> str:
        """Gives SQL that is true for the rows whose numbers are listed."""
        if not rows.rows:
            return "false"
        name = f"marks_{next(_table_numbers)}"
        self.marks[name] = rows
        return f"row IN (FROM {name})"

    def sql(self, expression: Expression, want: Kind | None = None, test: Callable[[str], str] = str) -> str:
        """Rewrites a user's expression to read the typed views. `test` puts SQL around it that must be valid too."""
        columns = [self._column(name, expression) for name in expression.columns if name not in self.lookups]
        read_before, needed_before = len(self.read_views), len(self.needed)
        first_error = None
        for way in self._ways(columns):
            self._guesses, self.width = way
            del self.read_views[read_before:], self.needed[needed_before:]
            sql = typed_sql(expression, self, want)
            try:
                schema = self.views.scan(self.read_views).schema
                kind = bind(f"SELECT {sql}, {test(sql)} FROM {source(self.read_views, self.width)}", t=schema)[0].type
            except QueryError as error:
                first_error = first_error or error
                continue
            if want != "boolean" or pa.types.is_boolean(kind):
                return sql
            first_error = QueryError("It must be true or false, as amount > 0 is.")
            break
        message = re.sub(r"#\d+", "", str(first_error))
        if "GROUP BY" in message:
            message = "It mixes single rows with an aggregate. To compare rows with one, write avg(x) OVER ()."
        raise QueryError(f"The SQL makes no sense for this table: {message}")

    def _column(self, name: str, expression: Expression) -> str:
        try:
            return self.views.resolve(name)
        except UnknownColumnError as error:
            if f'"{name}"' in expression.text:
                error.args = (f"{error} Text goes in 'single quotes'.",)
            raise

    def _ways(self, columns: Sequence[str]) -> Iterator[tuple[dict[str, ValueType], Width]]:
        """Gives the types and widths to try. A column with no values, or none read yet, could be of any type."""
        yield {}, self.width
        yield {}, "float"
        empty = [column for column in columns if self.views.typing(column).type == "empty"]
        alike = ((guess,) * len(empty) for guess in _GUESSES)
        mixed = itertools.product(_GUESSES, repeat=len(empty))
        for guesses in itertools.islice(itertools.chain(alike, mixed), _MOST_GUESSES if empty else 0):
            yield dict(zip(empty, guesses, strict=True)), "narrow"


def settled(view: ColumnView) -> ColumnView:
    """Refuses a column whose values are a guess, such as 01/02/2024. A test for equality alone need not call this."""
    refuse_guess(view.typing, view.column)
    return view


def source(views: Sequence[ColumnView], width: Width) -> str:
    """Gives the table `t` as SQL, with its exact numbers at this width."""
    casts = [
        f"{view.value}::{'DOUBLE' if width == 'float' else f'DECIMAL(38, {scale_of(view)})'} AS {quote_name(view.name)}"
        for view in dict.fromkeys(views)
        if pa.types.is_decimal(view.type) or pa.types.is_integer(view.type)
    ]
    if width == "float":  # DuckDB cannot compare nanoseconds with now(), or with the year 9999
        finest = (view for view in dict.fromkeys(views) if view.type == pa.timestamp("ns"))
        casts += [f"{view.value}::TIMESTAMP AS {view.value}" for view in finest]
    return f"(SELECT * REPLACE ({', '.join(casts)}) FROM t)" if casts and width != "narrow" else "t"


def scale_of(view: ColumnView) -> int:
    return int(getattr(view.type, "scale", 0))
