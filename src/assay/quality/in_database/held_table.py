"""A database's table within one snapshot, and the few questions that are asked of it."""

import contextlib
import functools
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from assay.engine import BATCH_ROWS, Table
from assay.sources import Found, Loaded, load
from assay.sources.columns import is_plain, plain_fields, plain_schema, stored_forms
from assay.sources.databases.catalog import CatalogColumn, schema_of
from assay.sources.databases.dialect import EVERY_ROW
from assay.sources.databases.reader import DatabaseReader, RefusedError
from assay.sources.databases.source_table import DatabaseTable
from assay.sources.databases.terms import SqlTerm, UntranslatableError
from assay.sources.databases.translation.translator import SqlTranslator
from assay.sources.model import ReadLog
from assay.values.buffers import Ints, from_numpy

COUNT = SqlTerm("count(*)", pa.int64(), is_aggregate=True)
_MOST_COUNTED_VALUES = 20_000
_ROWS_TO_LOOK_AT = 2 * _MOST_COUNTED_VALUES
"""If most of this many first cells differ, a column has too many values to count."""
_SHORT_COLUMN = 2_000
"""A column of fewer cells is counted even if they all differ."""


class NotInDatabaseError(Exception):
    """The database cannot give the answer that a copy would. The message says why, as a clause that quotes no cell."""


@contextlib.contextmanager
def translating() -> Iterator[None]:
    try:
        yield
    except UntranslatableError as error:
        raise NotInDatabaseError(f"the database has no exact match for {error.construct}") from None


class HeldTable:
    """Its columns have the names that they would have in a copy."""

    def __init__(
        self, name: str, source: DatabaseTable, reader: DatabaseReader[Any], translator: SqlTranslator
    ) -> None:
        self.name, self.source, self.translator = name, source, translator
        self.reader, self.context = reader, source.context
        self.dialect = translator.dialect
        self.log = ReadLog()
        source.describe(self.log)
        self._columns = {column.name: column for column in source.table.columns}
        self._holders = {
            name: column.name for column in source.table.columns for name in plain_schema(schema_of([column])).names
        }
        """The database's column for each of a copy's, which has one for each field of a struct."""
        if list(self._holders) != plain_fields(schema_of(source.table.columns)).names:
            raise NotInDatabaseError("two of its columns have names that differ at most in letter case")
        self.counted = functools.cache(self._counted)

    def settle_types(self, needed: Iterable[str]) -> None:
        """Learns the types of the needed columns, where the catalog does not tell. Call it before they are used."""
        if self.reader.types_each_cell and (names := set(needed)):
            table = self._with_columns(names).table
            self._columns |= {each.name: each for each in self.reader.with_cell_types(table, self.source.where)}

    def without_rows(self) -> Loaded:
        schema = schema_of(column.for_analysis or column for column in self._columns.values())
        self.log.stored = stored_forms(schema)
        self.source.note_declared_types(self.log)
        table = self.context.engine.local.store(plain_schema(schema), [])
        return Loaded(self.name, str(self.source.connector.place), table, self.log, None)

    def term(self, name: str) -> SqlTerm:
        column = self._columns[self._holders[name]]
        kind = (column.for_analysis or column).type
        if not is_plain(kind) and not pa.types.is_dictionary(kind):
            raise NotInDatabaseError(f"Assay reads {name}, of the type {column.declared or kind}, as text")
        with translating():
            return self.translator.column(column)

    def decimals(self, name: str) -> SqlTerm | None:
        """Gives the numbers of a column that a copy would hold as text, and would read as these numbers."""
        with self.attempting():
            column = self.reader.as_decimal(self.source.table, self._columns[self._holders[name]], self.source.where)
        return replace(self.translator.column(column), doubts=()) if column else None

    def key(self, term: SqlTerm) -> str:
        """Gives SQL to group or join by."""
        with translating():
            return self.dialect.joinable(self.translator.key(term), term.kind)

    def translate(self, sql: str, terms: Mapping[str, SqlTerm]) -> SqlTerm:
        with translating():
            return self.translator.translate(sql, terms)

    def values(self, terms: Sequence[SqlTerm], rest: str, most: int | None = None) -> list[list[Any]]:
        """Runs a query with a small result. `rest` is what follows its FROM."""
        with translating():
            cells = ", ".join(f"{self.translator.selected(term)} AS c{at}" for at, term in enumerate(terms))
        query = f"SELECT {cells} FROM {rest}"
        with self.attempting():
            rows = self.reader.rows(query if most is None else self.dialect.limited(query, most))
        return [[self.translator.decoded(term, cell) for term, cell in zip(terms, row, strict=True)] for row in rows]

    def rows(self, joins: Sequence[str] = (), where: str | None = None) -> str:
        """Writes what follows FROM in a query over the table's rows."""
        source = " ".join([self.source.table.sql, *dict.fromkeys(joins)])
        return f"{source} WHERE {self.source.where}" + (f" AND ({where})" if where else "")

    def count_rows(self) -> int:
        return int(self.values([COUNT], self.rows())[0][0])

    def has_doubts(self, term: SqlTerm) -> bool:
        """Tells whether the database may get a term wrong for some row, as for an infinite date. An index can serve."""
        where = " OR ".join(dict.fromkeys(doubt.sql for doubt in term.doubts))
        return bool(where) and self.has_row(where)

    def has_row(self, where: str) -> bool:
        return bool(self.values([SqlTerm("1", pa.int64())], self.rows(where=where), most=1))

    @contextlib.contextmanager
    def joining(self, joins: Sequence[str]) -> Iterator[None]:
        """Surrounds a query that has these joins, so that its time does not grow with the square of the rows."""
        if not joins or not self.dialect.around_joins:
            yield
            return
        before, after = self.dialect.around_joins
        with self.attempting():
            self.reader.rows(before)
        try:
            yield
        except NotInDatabaseError:
            self.reader.rows(after)
            raise
        self.reader.rows(after)

    @contextlib.contextmanager
    def attempting(self) -> Iterator[None]:
        """Drops the message of a refused query, which may quote a cell."""
        try:
            with self.reader.isolated():
                yield
        except RefusedError:
            raise NotInDatabaseError("the database refused its query") from None

    def load(self, names: Collection[str]) -> Loaded:
        """Fetches some columns of all rows."""
        return self._load(self._with_columns(names))

    def load_some(self, rest: str, most: int | None = None, flags: Sequence[SqlTerm] = ()) -> Table:
        """Fetches the whole rows that a query picks, followed by an integer column for each of `flags`.

        `rest` is what follows its FROM.
        """
        own = self.source.table.columns
        names = [f"assay_flag_{at}" for at in range(len(flags))]
        added = [CatalogColumn(name, pa.int64(), self.dialect.quote(name)) for name in names]
        cells = [self.dialect.quote(column.name) for column in own]
        for flag, column in zip(flags, added, strict=True):
            cells.append(f"CASE WHEN {flag.sql} THEN 1 ELSE 0 END AS {column.sql}")
        query = f"SELECT {', '.join(cells)} FROM {rest}"
        query = query if most is None else self.dialect.limited(query, most)
        table = replace(self.source.table, sql=f"({query}) picked", columns=[*own, *added])
        with self.attempting():
            return self._load(replace(self.source, table=table, where=EVERY_ROW)).table

    def is_repetitive(self, name: str) -> bool:
        """Tells whether the column is short, or its first cells repeat each other."""
        key = self.key(self.term(name))
        first = self.dialect.limited(f"SELECT {key} AS cell FROM {self.rows()}", _ROWS_TO_LOOK_AT)
        counts = [COUNT, SqlTerm("count(DISTINCT cell)", pa.int64())]
        [(cells, distinct)] = self.values(counts, f"({first}) first_cells")
        return bool(cells < _SHORT_COLUMN or 2 * distinct <= cells)

    def count_values(self, term: SqlTerm, where: str | None = None) -> tuple[pa.Array, Ints]:
        """Gives the distinct values of a term, and the number of rows that have each."""
        rest = f"{self.rows(where=where)} GROUP BY {self.key(term)}"
        terms = [self.translate("min(x)", {"x": term}), COUNT]
        doubted = self.translator.doubted([term])
        rows = self.values([*terms, doubted] if doubted else terms, rest, _MOST_COUNTED_VALUES + 1)
        if len(rows) > _MOST_COUNTED_VALUES or any(any(row[2:]) for row in rows):
            raise NotInDatabaseError("its values cannot be counted")
        return pa.array([row[0] for row in rows], term.type), np.array([row[1] for row in rows], np.int64)

    def _counted(self, name: str) -> Loaded | None:
        """Gives the column in another order, made from its counted values. It is None if those are too many."""
        field = self.without_rows().table.schema.field(name)
        try:
            if pa.types.is_floating(field.type) or not self.is_repetitive(name):  # 0.0 and -0.0 would be one value
                return None
            values, counts = self.count_values(self.term(name))
        except NotInDatabaseError:
            return None
        return self._repeated(pa.record_batch([values.cast(field.type)], [name]), counts)

    def only_counted(self) -> Loaded:
        """Gives as many rows as the table has, with one empty column, for a query that reads none."""
        field = self.without_rows().table.schema[0]
        return self._repeated(pa.record_batch([pa.nulls(1, field.type)], [field.name]), np.array([self.count_rows()]))

    def _repeated(self, values: pa.RecordBatch, counts: Ints) -> Loaded:
        table: Table = _Repeated(values, counts)
        if self.context.engine.cluster:
            table = self.context.engine.load(table.schema, table.batches())
        return replace(self.without_rows(), table=table)

    def _with_columns(self, names: Collection[str]) -> DatabaseTable:
        return self.source.with_columns({self._holders[name] for name in names})

    def _load(self, source: DatabaseTable) -> Loaded:
        loaded = load(Found(self.name, str(source.connector.place), source), self.context)
        self.log.notes += [note for note in loaded.log.notes if note not in self.log.notes]
        return loaded


@contextlib.contextmanager
def holding(name: str, source: DatabaseTable) -> Iterator[HeldTable]:
    """Opens one snapshot, which all that is read of the database shares until the block ends."""
    with source.connector.holding(source.context.engine, repr(source.table.name)) as reader:
        with translating():
            translator = SqlTranslator(reader)
        yield HeldTable(name, source, reader, translator)


class _Repeated(Table):
    """Each row of a batch, as many times as its count says. The repeats take no memory."""

    def __init__(self, batch: pa.RecordBatch, counts: Ints) -> None:
        self._batch, self._ends = batch, counts.cumsum()
        self.schema, self.rows = batch.schema, int(counts.sum())

    def batches(self, columns: Sequence[str] | None = None) -> Iterator[pa.RecordBatch]:
        for start in range(0, self.rows, BATCH_ROWS):
            positions = self._ends.searchsorted(np.arange(start, min(start + BATCH_ROWS, self.rows)), "right")
            yield self._batch.take(from_numpy(positions)).select(self.names if columns is None else columns)
