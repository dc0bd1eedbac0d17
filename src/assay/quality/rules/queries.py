"""The rule that is a query, and fails for each row that the query gives."""

import functools
from collections.abc import Mapping
from dataclasses import replace
from typing import Annotated, Self

import pyarrow as pa
import pyarrow.compute as pc
from pydantic import AfterValidator, model_validator

from assay.documents import MistakeError, Text
from assay.engine import Engine, Table, quote_name
from assay.engine.binder import QueryError, attempt, bind
from assay.engine.selects import MOST_ROUNDS, Select, folded, vet_select
from assay.errors import AssayError
from assay.profiling.secret_settings import holds_secret_settings, may_hold_settings
from assay.quality.model import ROWS_LISTED, RowKey, RuleResult
from assay.quality.rules.base import CountedRule, refuse_bare_date
from assay.quality.rules.query_tables import QueryTables, SourceColumn
from assay.quality.rules.scope import Scope
from assay.quality.rules.views import UnknownColumnError, Views
from assay.quality.shown_values import Showing
from assay.sources.names import unique_names
from assay.values.counted import as_text
from assay.values.masking import Mask

_COLUMNS_LISTED = 10
_CHARACTERS_LISTED = 200
_CELLS_FOR_MASK = 2_000
"""This many cells say whether a column is sensitive."""
_ENDLESS = f"The recursion does not end within {MOST_ROUNDS:,} rounds, or makes too many rows. Is there a cycle?"


def _vetted(text: str) -> str:
    try:
        vet_select(text)
    except AssayError as error:
        raise MistakeError(error) from None
    refuse_bare_date(text)
    return text


class Query(CountedRule):
    KIND = "query"
    query: Annotated[Text, AfterValidator(_vetted)]
    """One SELECT over the tables of the source. Each row that it gives is a failure."""

    @model_validator(mode="after")
    def _has_no_where(self) -> Self:
        if self.where:
            raise MistakeError("'where' does not go with 'query'. Put the condition in the query.", "where")
        return self

    @property
    def select(self) -> Select:
        return vet_select(self.query)

    def columns_of(self, table: str) -> set[str] | None:
        """Names the columns that it may need of a table, in lower case. None stands for all."""
        names = self.select.columns_of(table)
        return None if names is None or any(map(may_hold_settings, names)) else names

    def label(self) -> str:
        return f"no row comes from {' '.join(self.query.split())}"

    def tested(self, result: RuleResult, scope: Scope, showing: Showing) -> RuleResult:
        """Fills in the result. It raises `QueryError` if the query cannot be evaluated."""
        assert scope.parent_of
        select, own, engine = self.select, scope.views, scope.views.engine
        narrowed = own.loaded.name.casefold() if own.loaded.log.narrowing else None
        sources = {
            name: own if name.casefold() == narrowed else scope.parent_of(None, name, self.columns_of(name))
            for name in select.tables
        }
        tables = QueryTables(select, sources, as_stored=bool(self.as_stored))
        given, sql = tables.by_stand_in(), select.sql()
        setup = select.setup(sum(table.rows for table in given.values()))

        def run(query: str) -> pa.Table:
            return engine.interruptibly(functools.partial(_rows_of, engine, given, setup + query))

        try:
            names = bind(f"{setup}FROM {sql} LIMIT 0", **{name: t.schema for name, t in given.items()}).names
        except QueryError as error:
            _refuse_unknown_column(select, tables, sources)
            raise QueryError(f"The query makes no sense for these tables: {error}") from None
        failed = run(f"SELECT count(*) FROM {sql}")[0][0].as_py()
        first = run(_first_rows(select, names)) if failed and showing.values else None
        unreadable = [] if self.as_stored is True else tables.unreadable
        notes = [view.unreadable_note(f"{each.views.loaded.name}.{each.name}") for each, view in unreadable]
        notes += [
            f"{views.loaded.name} has malformed rows, which the query has not seen."
            for views in dict.fromkeys(sources.values())
            if views is not own and views.loaded.log.malformed.count
        ]
        allowed = self.allowed(own.table.rows)
        return replace(
            result,
            passed=failed <= allowed and not notes,
            failed=failed,
            checked=own.table.rows,
            allowed=allowed,
            message=" ".join(notes) or None,
            failing_keys=[] if first is None else _cut(first if showing.sensitive else _masked(first, select, tables)),
        )


def _rows_of(engine: Engine, tables: Mapping[str, Table], sql: str) -> pa.Table:
    try:
        return attempt(engine, sql, {}, **tables).to_arrow()
    except QueryError as error:
        if not error.is_overflow:
            raise QueryError(_ENDLESS) if error.kind == "Sequence" else error from None
    return attempt(engine, sql, {}, **{name: _widened(table) for name, table in tables.items()}).to_arrow()


def _first_rows(select: Select, names: list[str]) -> str:
    """Gives SQL for the first rows as text. They are sorted, so that each run and engine names the same ones."""
    listed = unique_names(names)[:_COLUMNS_LISTED]
    columns = [f"q.c{number}" for number in range(len(listed))]
    texts = ", ".join(f"{column}::VARCHAR AS {quote_name(name)}" for column, name in zip(columns, listed, strict=True))
    rows = f"{select.sql()} q({', '.join(column.removeprefix('q.') for column in columns)})"
    keys = ", ".join(f"TRY_CAST({column}::VARCHAR AS DOUBLE), {column}" for column in columns)
    return f"SELECT {texts} FROM {rows} {'' if select.is_ordered else f'ORDER BY {keys}'} LIMIT {ROWS_LISTED}"


def _widened(table: Table) -> Table:
    """Gives exact numbers the most digits that they can have, since a product can overflow the narrow types."""
    exact = [each for each in table.schema if pa.types.is_integer(each.type) or pa.types.is_decimal(each.type)]
    wide = {each.name: pa.decimal128(38, getattr(each.type, "scale", 0)) for each in exact}
    return table.cast(pa.schema([(each.name, wide.get(each.name, each.type)) for each in table.schema]))


def _refuse_unknown_column(select: Select, tables: QueryTables, sources: dict[str, Views]) -> None:
    if select.takes_whole_rows or select.is_merging or not sources:  # Columns may have got other names.
        return
    for mention in select.mentions:
        name = mention["column_names"][-1]
        meant = [table for table in sources if select.column_in(mention, table)]
        if folded(name) in {*select.aliases, *select.qualifiers} or any(
            folded(name) in tables.columns[t] for t in meant
        ):
            continue
        known = dict.fromkeys(column for table in meant for column in sources[table].table.names)
        raise UnknownColumnError(name, list(known), " or ".join(meant))


def _cut(rows: pa.Table) -> list[RowKey]:
    """One value may hold a whole table, as that of `string_agg` does."""
    texts = [pc.utf8_slice_codeunits(cells, 0, _CHARACTERS_LISTED) for cells in rows.columns]
    return list(pa.table(texts, rows.column_names).to_pylist())


def _masked(rows: pa.Table, select: Select, tables: QueryTables) -> pa.Table:
    """A value has the mask of its column. One that is computed from something to hide is hidden whole."""
    has_anything_to_hide = functools.cache(_has_anything_to_hide)
    every = {name for own in tables.columns.values() for name in own}
    masked = []
    for position, name in enumerate(rows.column_names):
        shown, is_plain = select.shown_in(position, name)
        if shown is None or not shown <= every | select.aliases.keys():
            shown, is_plain = every, False
        columns, cells = tables.named(shown), rows[position].combine_chunks()
        if is_plain:
            mask = max((_mask_of(column, cells) for column in columns), default=Mask.FOUND)
        else:
            mask = Mask.WHOLE if any(map(has_anything_to_hide, columns)) else Mask.FOUND
        masked.append(mask.cells(cells))
    return pa.table(masked, rows.column_names)


def _mask_of(column: SourceColumn, shown: pa.Array) -> Mask:
    """Judges a column by its first cells, and by those that are to be shown."""
    engine, table = column.views.engine, column.views.loaded.around(column.name)
    if holds_secret_settings(engine, table, column.name):
        return Mask.WHOLE
    first = table.select([column.name]).head(_CELLS_FOR_MASK).to_arrow()[0].combine_chunks()
    return Mask.of_cells(column.name, pa.concat_arrays([as_text(first), shown]))


def _has_anything_to_hide(column: SourceColumn) -> bool:
    """Looks at all cells, since a function may have cut a password out of the one URL that has one."""
    engine, table, name = column.views.engine, column.views.loaded.around(column.name), column.name

    def has_any(batch: pa.RecordBatch) -> bool:
        cells = as_text(batch[0].drop_null().unique())
        mask = Mask.of_cells(name, cells[:_CELLS_FOR_MASK])
        return mask.is_sensitive or not mask.cells(cells).equals(cells)

    return holds_secret_settings(engine, table, name) or any(engine.gather(table.select([name]), has_any))
