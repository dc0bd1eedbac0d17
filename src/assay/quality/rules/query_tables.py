"""The tables of a `query` rule, with each column read as the kind of value that the query needs of it."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

import pyarrow as pa
import pyarrow.compute as pc

from assay.engine import Table
from assay.engine.binder import QueryError, attempt
from assay.engine.needs import Need, resolve
from assay.engine.selects import Select, folded, mentions_in, stand_in
from assay.quality.rules.scope import settled
from assay.quality.rules.views import ColumnView, Views
from assay.values.types import KIND_OF, Kind


@dataclass(frozen=True)
class SourceColumn:
    views: Views
    name: str

    @property
    def kind(self) -> Kind:
        return KIND_OF[self.views.typing(self.name).type]


class QueryTables:
    """A column has its profile's type, unless all that the query does with it needs another."""

    def __init__(self, select: Select, tables: Mapping[str, Views], *, as_stored: bool) -> None:
        self._select, self._tables, self._as_stored = select, tables, as_stored
        self.columns = {table: self._columns_of(table) for table in tables}
        """For each table, the columns that are read, by their folded names."""
        self.unreadable: list[tuple[SourceColumn, ColumnView]] = []
        """The columns that decide the query's rows, and have cells that it cannot read."""
        self._needs: dict[SourceColumn, set[Need]] = defaultdict(set)
        self._mentioned: dict[str, SourceColumn] = {}
        self._is_listing = False
        """Whether the expression at hand is only listed. It may then show any type as text."""
        self._find_needs()

    def by_stand_in(self) -> dict[str, Table]:
        return {stand_in(position): self._table(table) for position, table in enumerate(self._select.tables)}

    def named(self, names: Iterable[str]) -> list[SourceColumn]:
        return [own[name] for name in names for own in self.columns.values() if name in own]

    def kind(self, name: str) -> Kind:
        return self._mentioned[name].kind

    def likely_kind(self, name: str) -> Kind:
        column = self._mentioned[name]
        return column.views.likely_kind(column.name)

    def read(self, name: str, need: Need) -> str:
        if not (self._is_listing and need == "text"):
            self._needs[self._mentioned[name]].add(need)
        return name

    def _columns_of(self, table: str) -> dict[str, SourceColumn]:
        views, wanted = self._tables[table], self._select.columns_of(table)
        names = (name for name in views.table.names if wanted is None or folded(name) in wanted)
        return {folded(name): SourceColumn(views, name) for name in names}

    def _find_needs(self) -> None:
        """Only a mention that can mean just one column says what is needed of it."""
        select = self._select
        for expression, is_listed in select.expressions():
            if is_listed and "column" in expression:
                continue
            self._is_listing = is_listed
            for mention in mentions_in(expression):
                places = ((own, select.column_in(mention, table)) for table, own in self.columns.items())
                meant = list(dict.fromkeys(own[name] for own, name in places if name in own))
                if len(meant) == 1 and folded(meant[0].name) not in select.aliases:
                    self._mentioned[mention["column"]] = meant[0]
                    continue
                del mention["column"]
                for column in meant:
                    self._needs[column].add(column.kind)
            resolve(expression, self)

    def _table(self, table: str) -> Table:
        views = self._tables[table]
        columns = [self._cells(column).rename([column.name]) for column in self.columns[table].values()]
        return views.engine.beside(columns) if columns else views.table.select([]).numbered("#")

    def _cells(self, column: SourceColumn) -> Table:
        views, name = column.views, column.name
        needs = set(self._needs.get(column, ()))
        if folded(name) in self._select.joined_on or (self._select.takes_whole_rows and needs <= {"presence"}):
            needs.add(column.kind)
        if not needs:  # It is only listed.
            return views.stored(name).table
        typed = [need for need in needs if need not in ("text", "presence")]
        kind = column.kind if len(typed) > 1 else typed[0] if typed else "text"
        if kind != "text":
            view = settled(views.typed(name, kind, lenient=True))
            if view.unreadable_cells:
                self.unreadable.append((column, view))
            if "text" in needs:
                _refuse_other_spellings(views, view)
            return view.table.select([view.name])
        if self._as_stored:
            return views.stored(name).table
        text = views.text(name)
        if "presence" in needs:
            both = views.engine.beside([text.table, views.presence(name).table])
            text = replace(text, table=both.derive(text.table.schema, _without_placeholders))
        return text.table


def _refuse_other_spellings(views: Views, typed: ColumnView) -> None:
    """A query has each column in one type. Its text is then made from the values, and `7` would stand for `007`."""
    if not pa.types.is_string(views.table.schema.field(typed.column).type):
        return
    text = views.text(typed.column)
    sql = f"SELECT row FROM t WHERE {typed.value}::VARCHAR <> {text.value}"
    if attempt(views.engine, sql, {"t": []}, t=views.scan([typed, text])).rows:
        raise QueryError(
            f"The query needs {views.loaded.name}.{typed.column} both as the text that is stored and as another type. "
            "Use try_cast wherever it needs that type."
        )


def _without_placeholders(batch: pa.RecordBatch, _: int) -> pa.RecordBatch:
    text, is_present = batch.columns
    return pa.record_batch([pc.if_else(is_present, text, None)], batch.schema.remove(1))
