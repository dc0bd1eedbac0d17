"""Views of a table whose rows stay in the database. Each view has no rows, and stands for a term."""

import functools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

import pyarrow as pa

from assay.engine.binder import evaluate
from assay.quality.in_database.held_table import HeldTable, NotInDatabaseError, translating
from assay.quality.in_database.text_columns import TextColumn
from assay.quality.rules.base import text_list
from assay.quality.rules.views import ColumnView, Views
from assay.sources.databases.terms import SqlTerm, TermDoubt
from assay.values.classes import DataClass
from assay.values.date_masks import DateMask
from assay.values.types import KIND_OF, Kind, Typing, ValueType


class DatabaseViews(Views):
    """It raises `NotInDatabaseError` for a view that only Assay can compute."""

    def __init__(self, held: HeldTable) -> None:
        super().__init__(held.without_rows(), held.context)
        self.held = held
        self.guesses: dict[str, str] = {}
        """The text columns that are taken to hold no placeholder, each by the doubt that would show otherwise."""
        self.suspected: set[str] = set()
        """The columns for which that guess was wrong. Their placeholders are settled before the scan."""
        self._terms: dict[str, SqlTerm] = {}
        self._text_column = functools.cache(functools.partial(TextColumn, held))

    def translate(self, sql: str) -> SqlTerm:
        """Translates SQL that reads these views."""
        return self.held.translate(sql, self._terms)

    def condition(self, sql: str, views: Sequence[ColumnView]) -> SqlTerm:
        """Translates a condition that reads these views.

        To look for blanks in every cell takes a tenth of a scan. If the condition reads one text, and is not true where
        that is missing, then it is first tried on the text as it is stored.
        """
        term, names = self.translate(sql), {view.name for view in views}
        if len(names) != 1 or views[0].type != pa.string() or not self._is_text(views[0].column):
            return term
        if evaluate(f"SELECT {sql} FROM t", t=views[0].table.schema)[0][0].as_py():
            return term
        quick = self.held.translate(sql, dict.fromkeys(names, self.held.term(views[0].column)))
        return term if quick.sql == term.sql else self.held.translate("a AND b", {"a": quick, "b": term})

    def doubts(self, views: Iterable[ColumnView]) -> list[TermDoubt]:
        """Gives the conditions on rows under which these views would be other ones in a copy."""
        return [doubt for view in views for doubt in self._terms[view.name].doubts]

    def typing(self, column: str) -> Typing:
        if numbers := self._numbers_in(column):
            digits = numbers.whole_digits + numbers.scale
            return Typing("decimal" if numbers.scale else "integer", digits=digits, scale=numbers.scale)
        if self._is_text(column):
            return self._text_column(column).typing
        kind = self.table.schema.field(column).type
        if getattr(kind, "unit", None) == "ns" or pa.types.is_decimal256(kind):
            raise NotInDatabaseError(f"the type of {column} depends on all its values")
        return super().typing(column)

    def likely_kind(self, column: str) -> Kind:
        if self._is_text(column) and not self._numbers_in(column):
            return self._text_column(column).likely_kind
        return KIND_OF[self.typing(column).type]

    def text(self, column: str) -> ColumnView:
        return self._as(super().text(column), self.held.translator.filled)

    def stored(self, column: str) -> ColumnView:
        return self._as(super().stored(column), self.held.translator.text)

    def typed(self, column: str, kind: Kind, *, lenient: bool, if_empty: ValueType = "text") -> ColumnView:
        if kind == "text":
            return self.text(column)
        if kind == "number" and (numbers := self._numbers_in(column)):
            view = super().typed(column, kind, lenient=lenient)
            whole = self.held.translate("x::BIGINT", {"x": numbers}) if view.type == pa.int64() else None
            return self._as(view, lambda _: whole or numbers)
        if self._is_text(column) or KIND_OF[self.typing(column).type] != kind:
            raise NotInDatabaseError(f"the cells of {column} must be read as another type")
        return self._as(super().typed(column, kind, lenient=lenient), self._readable)

    def presence(self, column: str) -> ColumnView:
        """Rules ask only whether this view is null, so its term is the cell itself."""
        term = self.held.term(column)
        if pa.types.is_floating(term.type):
            term = self.held.translate("CASE WHEN NOT isnan(x) THEN x END", {"x": term})
        elif self._is_text(column):
            term = self._without_placeholders(column, term)
        return self.named(column, term)

    def non_null(self, column: str) -> ColumnView:
        return self.named(column, self.held.term(column))

    def membership(self, column: str, data_class: DataClass) -> ColumnView:
        raise NotInDatabaseError("only Assay knows data classes")

    def written_as(self, column: str, mask: DateMask) -> ColumnView:
        raise NotInDatabaseError("only Assay reads date formats")

    def named(self, column: str, term: SqlTerm) -> ColumnView:
        """Gives a new boolean view that stands for a term."""
        schema = self._schema(column, pa.bool_()).remove(1)
        view = ColumnView(column, Typing("boolean"), self.engine.local.store(schema, []))
        self._terms[view.name] = term
        return view

    def _is_text(self, column: str) -> bool:
        return bool(pa.types.is_string(self.table.schema.field(column).type))

    def _numbers_in(self, column: str) -> SqlTerm | None:
        """Gives the values of a column that is text in a copy, and that would plainly be read as numbers."""
        return self._text_column(column).numbers if self._is_text(column) and not self._hints.decimal_comma else None

    def _as(self, view: ColumnView, read: Callable[[SqlTerm], SqlTerm]) -> ColumnView:
        if view.name not in self._terms:
            with translating():
                self._terms[view.name] = read(self.held.term(view.column))
        return view

    def _readable(self, term: SqlTerm) -> SqlTerm:
        """NaN is missing. An infinite number is unreadable, which only a copy can count."""
        if not pa.types.is_floating(term.type):
            return term
        finite, infinite = (
            self.held.translate(sql, {"x": term}) for sql in ("CASE WHEN isfinite(x) THEN x END", "isinf(x)")
        )
        return replace(finite, doubts=(*finite.doubts, TermDoubt(infinite.sql, "an infinite number")))

    def _without_placeholders(self, column: str, term: SqlTerm) -> SqlTerm:
        text = self._text_column(column)
        with translating():
            filled = self.held.translator.filled(term)
        if column not in self.suspected:
            self.guesses[text.is_candidate.sql] = column
            return replace(filled, doubts=(*filled.doubts, TermDoubt(text.is_candidate.sql, "a placeholder")))
        if not text.placeholder_cells:
            return filled
        return self.held.translate(
            f"CASE WHEN x NOT IN ({text_list(text.placeholder_cells)}) THEN x END", {"x": filled}
        )
