"""The columns of one table, each read once for each kind of value that the rules need of it."""

import dataclasses
import functools
import itertools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from assay.engine import Table, quote_name
from assay.engine.binder import attempt
from assay.errors import AssayError, unknown_name
from assay.profiling import typings
from assay.profiling.counted import CountedColumn
from assay.profiling.inference import infer
from assay.profiling.table import hints_for
from assay.profiling.typed import Trial
from assay.sources import Loaded, ReadContext, formats
from assay.values.buffers import as_numpy, from_numpy, may_be_padded, trim, where
from assay.values.classes import DataClass
from assay.values.conversion import are_placeholders, convert, filled_text, plain_cast
from assay.values.counted import as_text
from assay.values.date_masks import DateMask
from assay.values.placeholders import could_be_placeholders, spells_null
from assay.values.types import KIND_OF, Kind, Typing, ValueType, stored_type

_TEXT = Typing("text")
_CELLS_TO_LOOK_AT = 30_000
_CELLS_PER_REPEATED_VALUE = 4
_KIND_WORDS = {"number": "a number", "moment": "a date", "time": "a time", "boolean": "true or false"}
_USUAL_TYPE: dict[Kind, ValueType] = {"number": "integer", "moment": "date", "time": "time", "boolean": "boolean"}


class UnknownColumnError(AssayError):
    def __init__(self, name: str, known: Sequence[str], table: str) -> None:
        super().__init__(unknown_name("column", name, known, where=table))
        self.name = name


class _NotPlainError(Exception):
    """Ends the pass over a column early."""


@dataclass(frozen=True, eq=False)
class ColumnView:
    """One column, read as one kind of value."""

    column: str
    typing: Typing
    table: Table
    """It holds the values and, if some cells are unreadable, a second column that marks those."""
    unreadable_cells: int = 0

    @property
    def name(self) -> str:
        return self.table.names[0]

    @property
    def type(self) -> pa.DataType:
        return self.table.schema[0].type

    @property
    def value(self) -> str:
        return quote_name(self.name)

    @property
    def unreadable(self) -> str:
        return quote_name(self.table.names[1]) if self.unreadable_cells else "false"

    def unreadable_note(self, name: str) -> str:
        cells = f"{self.unreadable_cells:,} {'cell' if self.unreadable_cells == 1 else 'cells'}"
        return f"{cells} of {name} cannot be read as {_KIND_WORDS[KIND_OF[self.typing.type]]}."


class Views:
    def __init__(self, loaded: Loaded, context: ReadContext, known: Mapping[str, Typing] | None = None) -> None:
        self.loaded, self.engine, self.table = loaded, context.engine, loaded.table
        self._hints = hints_for(loaded, context)
        self._typings = dict(known or {})
        self._names = {name.strip().casefold(): name for name in self.table.names}
        self._names |= {name: name for name in self.table.names}
        self._trials: dict[str, Trial | None] = {}
        self._asked: dict[tuple[str, Kind], Typing] = {}
        self._views: dict[tuple[str, object], ColumnView] = {}
        self._numbers = itertools.count()

    def find(self, name: str) -> str | None:
        """Letter case does not tell columns apart, as in SQL."""
        return self._names.get(name) or self._names.get(name.strip().casefold())

    def resolve(self, name: str) -> str:
        if (found := self.find(name)) is None:
            raise UnknownColumnError(name, self.table.names, self.loaded.name)
        if found != name and f"{name}_2" in self.table.names and not self.find(f"{name}_1"):
            raise AssayError(f"{name!r} may be the column {found!r} or '{name}_2'. Write one of those.")
        return found

    def scan(self, views: Sequence[ColumnView]) -> Table:
        """Puts the views side by side, after each row's number in `row`."""
        return self.engine.beside([self.table.select([]), *(view.table for view in dict.fromkeys(views))]).numbered()

    def typing(self, column: str) -> Typing:
        """Gives the column's type as its profile would, though without placeholders that make no difference."""
        if column not in self._typings:
            kind = self.table.schema.field(column).type
            value_type = stored_type(kind)
            if value_type and not pa.types.is_decimal256(kind):
                self._typings[column] = self._stored_typing(column, value_type)
            elif column in self._hints.binary_columns:
                self._typings[column] = _TEXT
            elif plain := self._plain(column):
                self._typings[column] = plain.typing
                self._views[column, plain.typing] = plain
            else:
                trial = self._trial(column)
                self._typings[column] = infer(trial).typing if trial else Typing("empty")
        return self._typings[column]

    def likely_kind(self, column: str) -> Kind:
        typing = self.typing(column)
        trial = self._trial(column) if typing.type == "text" else None
        return typings.likely_kind(trial) if trial else KIND_OF[typing.type]

    def text(self, column: str) -> ColumnView:
        """Reads the stored text. A blank cell is null, and a placeholder stays."""
        return self._mapped(column, "text", pa.string(), filled_text)

    def stored(self, column: str) -> ColumnView:
        """Reads the stored text, blanks included. In a format that has no null, an empty cell is null."""
        has_null = not formats.named(self.loaded.log.reading.format).is_grid

        def read(cells: pa.Array) -> pa.Array:
            text = as_text(cells)
            return text if has_null else pc.if_else(pc.equal(text, ""), None, text)

        return self._mapped(column, "stored", pa.string(), read)

    def non_null(self, column: str) -> ColumnView:
        """Gives a view that is null just where the stored cell is. Its values do not matter."""
        return self.stored(column)

    def typed(self, column: str, kind: Kind, *, lenient: bool, if_empty: ValueType = "text") -> ColumnView:
        if kind == "text":
            return self.text(column)
        typing = self.typing(column)
        if typing.type == "empty":
            value_type = if_empty if KIND_OF[if_empty] == kind else _USUAL_TYPE[kind]
            typing = Typing(value_type, typing.placeholders, digits=1)
        elif KIND_OF[typing.type] != kind:
            if (column, kind) not in self._asked:
                trial = self._trial(column)
                self._asked[column, kind] = typings.typing_as(trial, kind) if trial else Typing(_USUAL_TYPE[kind])
            typing = self._asked[column, kind]
        # `x` or `tbd` must not pass for a valid number.
        typing = dataclasses.replace(typing, placeholders=frozenset(filter(spells_null, typing.placeholders)))
        view = self._converted(column, typing)
        if lenient and view.unreadable_cells and kind in ("number", "boolean"):
            return self._converted(column, dataclasses.replace(typing, lenient=True))
        return view

    def presence(self, column: str) -> ColumnView:
        """Gives true, or null where a cell is missing or a placeholder."""

        def present(stored: pa.Array) -> pa.Array:
            if not pa.types.is_string(stored.type):
                return pc.if_else(stored.is_null(nan_is_null=True), None, True)
            text = filled_text(stored)
            is_missing = text.is_null()
            if typing.placeholders:
                is_missing = pc.or_(is_missing, are_placeholders(text, typing))
            return pc.if_else(is_missing, None, True)

        if (column, "presence") not in self._views:
            typing = self.typing(column) if column in self._typings or self._has_suspects(column) else _TEXT
        return self._mapped(column, "presence", pa.bool_(), present)

    def membership(self, column: str, data_class: DataClass) -> ColumnView:
        def belongs(stored: pa.Array) -> pa.Array:
            encoded = filled_text(stored).dictionary_encode()
            return from_numpy(data_class.fits(trim(encoded.dictionary))).take(encoded.indices)

        return self._mapped(column, data_class.name, pa.bool_(), belongs, is_slow=True)

    def written_as(self, column: str, mask: DateMask) -> ColumnView:
        """Says whether each cell is a real date in the mask's spelling, with null where it is missing."""

        def fits(stored: pa.Array) -> pa.Array:
            encoded = filled_text(stored).dictionary_encode()
            return from_numpy(mask.read(encoded.dictionary, "UTC")[1]).take(encoded.indices)

        return self._mapped(column, mask.pattern, pa.bool_(), fits, is_slow=True)

    def computed(self, column: str, sql: str, read: Sequence[ColumnView]) -> ColumnView:
        """Gives the text that some SQL makes of other views."""
        values = attempt(self.engine, f"SELECT {sql} FROM t ORDER BY row", {"t": []}, t=self.scan(read))
        return ColumnView(column, _TEXT, values.rename(self._schema(column, pa.string()).names[:1]))

    def _stored_typing(self, column: str, value_type: ValueType) -> Typing:
        def has_nanos(batch: pa.RecordBatch) -> bool:
            return bool((as_numpy(batch[0].drop_null().view(pa.int64())) % 1000).any())

        cells = self.table.select([column])
        if getattr(cells.schema[0].type, "unit", None) == "ns" and any(self.engine.gather(cells, has_nanos)):
            return Typing(value_type, nanoseconds="kept" if value_type == "timestamp" else "cut")
        return Typing(value_type)

    def _schema(self, column: str, kind: pa.DataType) -> pa.Schema:
        name = f"{column}#{next(self._numbers)}"
        return pa.schema([(name, kind), (f"{name} is unreadable", pa.bool_())])

    def _trial(self, column: str) -> Trial | None:
        if column not in self._trials:
            self._trials[column] = Trial.of(CountedColumn(self.engine, self.table, column), self._hints)
        return self._trials[column]

    def _has_suspects(self, column: str) -> bool:
        def has_any(batch: pa.RecordBatch) -> bool:
            cells = batch[0].drop_null()
            padded = trim(where(cells, may_be_padded(cells)))
            return bool(could_be_placeholders(cells).any() or could_be_placeholders(padded).any())

        is_text = pa.types.is_string(self.table.schema.field(column).type)
        return is_text and any(self.engine.gather(self.table.select([column]), has_any))

    def _mapped(
        self, column: str, key: str, kind: pa.DataType, kernel: Callable[[pa.Array], pa.Array], *, is_slow: bool = False
    ) -> ColumnView:
        """A slow kernel runs once, on all cores. Any other runs whenever the view is read."""
        if (column, key) not in self._views:
            schema, cells = self._schema(column, kind).remove(1), self.table.select([column])
            make = functools.partial(self.engine.transform, cells) if is_slow else cells.derive
            table = make(schema, lambda batch, _: pa.record_batch([kernel(batch[0])], schema))
            self._views[column, key] = ColumnView(column, Typing("boolean") if kind == pa.bool_() else _TEXT, table)
        return self._views[column, key]

    def _converted(self, column: str, typing: Typing) -> ColumnView:
        if (column, typing) not in self._views:
            cells = self.table.select([column])
            schema = self._schema(column, convert(pa.nulls(0, cells.schema[0].type), typing).values.type)

            def read(batch: pa.RecordBatch, _: int) -> tuple[pa.RecordBatch, int]:
                converted = convert(batch[0], typing)
                arrays = [converted.values, from_numpy(converted.unreadable)]
                return pa.record_batch(arrays, schema), int(np.count_nonzero(converted.unreadable))

            table, counts = self.engine.tally(cells, schema, read)
            table = table if sum(counts) else table.select(table.names[:1])
            self._views[column, typing] = ColumnView(column, typing, table, sum(counts))
        return self._views[column, typing]

    def _plain(self, column: str) -> ColumnView | None:
        """Most typed columns are plain throughout. Then one cast both proves their type and reads them."""
        cells = self.table.select([column])
        first = cells.head(_CELLS_TO_LOOK_AT).to_arrow()[0].combine_chunks()
        typing = typings.plain_typing(filled_text(first), self._hints) if len(first) else None
        if typing is None:
            return None
        schema = self._schema(column, convert(pa.nulls(0, pa.string()), typing).values.type).remove(1)
        repeats = _CELLS_PER_REPEATED_VALUE * len(first.unique()) < len(first)  # then each distinct value is cast once

        def read(batch: pa.RecordBatch, _: int) -> tuple[pa.RecordBatch, int]:
            encoded = batch[0].dictionary_encode() if repeats else None
            text = filled_text(batch[0] if encoded is None else encoded.dictionary)
            if (values := plain_cast(text, typing)) is None:
                raise _NotPlainError
            date_like = typings.count_date_like(text, typing)
            if encoded is not None:
                values = values.take(encoded.indices)
                date_like = date_like and typings.count_date_like(text.take(encoded.indices), typing)
            return pa.record_batch([values], schema), 2 * date_like - (len(values) - values.null_count)

        try:
            table, surplus = self.engine.tally(cells, schema, read)
        except _NotPlainError:
            return None
        # Where half of the numbers look like 20240131, the profile may take them for dates.
        return ColumnView(column, typing, table) if sum(surplus) < 0 else None
