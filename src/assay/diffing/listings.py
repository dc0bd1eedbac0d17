"""What people see of the differences: their patterns, the first rows, and the list of all. Every value is masked."""

import functools
import itertools
import os
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from assay.diffing.cell_patterns import cell_patterns
from assay.diffing.columns import ColumnPair
from assay.diffing.differences import Differences
from assay.diffing.masks import mask_of, masked_pair
from assay.diffing.model import CellChange, CellPattern, Change, ChangedRow, ColumnDiff, DiffOptions, RowPattern
from assay.diffing.row_patterns import FEWEST_ROWS, FirstRows, row_pattern
from assay.engine import Table
from assay.profiling.counted import CountedColumn
from assay.profiling.inference import infer
from assay.profiling.table import hints_for
from assay.profiling.typed import Trial
from assay.quality.model import ROWS_LISTED, RowKey
from assay.quality.row_keys import key_texts, shown_keys
from assay.quality.shown_values import ROWS_FOR_MASKS, Showing
from assay.sources import ReadContext
from assay.sources.columns import joined, json_strings
from assay.values.counted import as_text
from assay.values.masking import Mask
from assay.values.types import Typing

LISTED = pa.schema(dict.fromkeys(["table", "change", "key", "column", "left", "right"], pa.string()))

_FIRST_ROWS = 200
_MOST_CHANGED_ROWS = 50
_MOST_CHARACTERS = 1_000
_MOST_EXPLAINED_COLUMNS = 100
"""Seeking a column's patterns takes a query or two, and nobody reads those of a thousand columns."""
_MOST_COLUMNS_WITH_ROW_PATTERNS = 5
_Group = tuple[Change, str | None]


class Listing:
    def __init__(
        self,
        columns: Sequence[ColumnPair],
        key: Sequence[str],
        found: Differences,
        context: ReadContext,
        options: DiffOptions,
    ) -> None:
        self._columns = {column.name: column for column in columns}
        self._key, self._found, self._context, self._options = list(key), found, context, options
        self._engine = context.engine
        self._loaded = [side.loaded for side in columns[0].sides]
        self._mask, self._typings = functools.cache(self._mask_of), functools.cache(self._typings_of)
        own_names = [[column.sides[at].name for column in columns] for at in (0, 1)]
        left, right = (
            loaded.table.select(names).rename(list(self._columns))
            for loaded, names in zip(self._loaded, own_names, strict=True)
        )
        self._tables = left, right
        self._ranked = sorted(found.cells, key=lambda name: -found.cells[name].rows)
        groups: dict[_Group, tuple[int, Table]] = {
            ("only_left", None): (0, found.unmatched.left),
            ("only_right", None): (1, found.unmatched.right),
            **{("changed", name): (0, found.cells[name]) for name in self._ranked[:_MOST_COLUMNS_WITH_ROW_PATTERNS]},
        }
        self._groups = {name: (side, rows.select(["row"])) for name, (side, rows) in groups.items() if rows.rows}
        """For the rows that differ in one way, their side and their numbers there."""

    def columns(self) -> list[ColumnDiff]:
        explained = self._ranked[:_MOST_EXPLAINED_COLUMNS]
        return [
            ColumnDiff(
                name,
                self._found.cells[name].rows,
                self._patterns(name) if name in explained else [],
                self.pattern_of("changed", name),
            )
            for name in self._ranked
        ]

    def _patterns(self, name: str) -> list[CellPattern]:
        column, cells = self._columns[name], self._found.cells[name]
        null = "null" if column.has_null else "empty"
        kind, values = column.meanings[0].kind, self._options.values
        return cell_patterns(self._engine, cells, kind, self._mask(name), null=null, values=values)

    def pattern_of(self, change: Change, column: str | None = None) -> RowPattern | None:
        """Looks at the rows that one side lacks, or at those in which one column changed."""
        if (change, column) not in self._groups or not self._options.values:
            return None
        side, rows = self._groups[change, column]
        if rows.rows < FEWEST_ROWS or rows.rows == self._tables[side].rows:
            return None
        head = self._heads[side]
        typings = {name: typing for name, typing in self._typings(side).items() if name != column}
        overlap = pc.less_equal(rows.head(len(head)).to_arrow()["row"], len(head)).combine_chunks().true_count
        own, of_table = (pa.concat_batches(each.to_batches()) for each in (self._first_rows[change, column], head))
        return row_pattern(
            self._engine, self._tables[side], rows, FirstRows(own, of_table, overlap), typings, self._mask
        )

    def first_rows(self, change: Change) -> list[RowKey]:
        if (change, None) not in self._groups or not self._options.values:
            return []
        names = list(self._columns)
        rows = shown_keys(self._first_rows[change, None][:ROWS_LISTED], names, self._showing(names))
        return [{name: _excerpt(text) for name, text in row.items()} for row in rows]

    def changed_rows(self) -> list[ChangedRow]:
        """Each column adds a row in turn, so that every kind of change is seen."""
        if not self._found.cells or not self._options.values:
            return []
        firsts = (cells.head(_MOST_CHANGED_ROWS).to_arrow()["row"].to_pylist() for cells in self._found.cells.values())
        in_turn = filter(None, itertools.chain.from_iterable(itertools.zip_longest(*firsts)))
        numbers = pa.array(sorted(list(dict.fromkeys(in_turn))[:_MOST_CHANGED_ROWS]))
        keys = pa.Table.from_batches(self._tables[0].select(self._key).take(numbers.to_numpy() - 1))
        shown = shown_keys(keys, self._key, self._showing(self._key))
        rows = {number: ChangedRow(key, {}) for number, key in zip(numbers.to_pylist(), shown, strict=True)}
        for name, cells in self._found.cells.items():
            parts = self._engine.gather(cells, lambda batch: batch.filter(pc.is_in(batch["row"], numbers)))
            own = pa.concat_batches(list(parts))
            columns = (own["row"], *masked_pair(self._mask(name), own["l"], own["r"]))
            for number, left, right in zip(*(each.to_pylist() for each in columns), strict=True):
                alike = len(os.path.commonprefix([left or "", right or ""]))  # noqa: RUF071 - these are no paths
                rows[number].cells[name] = CellChange(_excerpt(left, alike), _excerpt(right, alike))
        return list(rows.values())

    def everything(self, name: str) -> Table:
        """Lists each row that one side lacks, whole, and then each changed cell."""
        parts = [self._whole(change, name) for change, column in self._groups if column is None]
        if self._found.cells:
            parts.append(self._cells(name))
        return self._engine.chain(parts) if parts else self._engine.store(LISTED, [])

    def _whole(self, change: Change, table: str) -> Table:
        side, rows = self._groups[change, None]
        key, showing = self._key, self._showing(self._columns)
        labels = json_strings(pa.array(list(self._columns))).to_pylist()

        def listed(batch: pa.RecordBatch, _: int) -> pa.RecordBatch:
            texts = (showing.masked(name, as_text(batch[name])) for name in batch.schema.names)
            members = [
                joined(label, ": ", json_strings(text).fill_null("null"))
                for label, text in zip(labels, texts, strict=True)
            ]
            whole = joined("{", pc.binary_join_element_wise(*members, ", "), "}")
            values = {("left", "right")[side]: whole} | ({"key": key_texts(batch.select(key), showing)} if key else {})
            return _lines(len(batch), table=table, change=change, **(values if showing.values else {}))

        return self._engine.rows_at(self._tables[side], rows).derive(LISTED, listed)

    def _cells(self, table: str) -> Table:
        engine, showing, key = self._engine, self._showing(self._key), self._key
        schema = pa.schema([("row", pa.int64()), ("place", pa.int64()), *list(LISTED)[3:]])

        def masked(place: int, name: str, mask: Mask, batch: pa.RecordBatch, _: int) -> pa.RecordBatch:
            labels = [batch["row"], pa.repeat(place, len(batch)), pa.repeat(name, len(batch))]
            return pa.record_batch([*labels, *masked_pair(mask, batch["l"], batch["r"])], schema)

        def listed(batch: pa.RecordBatch, _: int) -> pa.RecordBatch:
            values = {name: batch[name] for name in ("key", "left", "right")} if showing.values else {}
            return _lines(len(batch), table=table, change="changed", column=batch["column"], **values)

        parts = [
            cells.derive(schema, functools.partial(masked, place, name, self._mask(name)))
            for place, (name, cells) in enumerate(self._found.cells.items())
        ]
        cells = engine.sort(engine.chain(parts), ["row", "place"]) if len(parts) > 1 else parts[0]
        keyed = pa.schema([LISTED.field("key")])
        keys = engine.rows_at(self._tables[0].select(key), cells)
        keys = keys.derive(keyed, lambda batch, _: pa.record_batch([key_texts(batch, showing)], keyed))
        return engine.beside([cells, keys]).derive(LISTED, listed)

    @functools.cached_property
    def _first_rows(self) -> dict[_Group, pa.Table]:
        """Reads each side once, and only as far as these rows."""
        first: dict[_Group, pa.Table] = {}
        for side, table in enumerate(self._tables):
            groups = ((name, rows) for name, (own, rows) in self._groups.items() if own == side)
            if numbers := {name: rows.head(_FIRST_ROWS).to_arrow()["row"].to_numpy() for name, rows in groups}:
                wanted = np.unique(np.concatenate(list(numbers.values())))
                read = pa.Table.from_batches(table.take(wanted - 1))
                first |= {name: read.take(wanted.searchsorted(own)) for name, own in numbers.items()}
        return first

    @functools.cached_property
    def _heads(self) -> list[pa.Table]:
        return [table.head(ROWS_FOR_MASKS).to_arrow() for table in self._tables]

    def _typings_of(self, side: int) -> dict[str, Typing]:
        """Gives the types that one side's first rows suggest, for the columns whose values may be quoted."""
        head, context = self._heads[side], self._context
        first = self._engine.local.store(head.schema, head.to_batches())
        hints = hints_for(replace(self._loaded[side], table=first), context)
        typings = {}
        for name in (name for name in self._columns if not self._mask(name).is_sensitive):
            trial = Trial.of(CountedColumn(self._engine.local, first, name), hints)
            typings[name] = infer(trial).typing if trial else Typing("text")
        return {name: typing for name, typing in typings.items() if not typing.ambiguity}

    def _showing(self, names: Iterable[str]) -> Showing:
        masks = {name: (frozenset[str](), self._mask(name)) for name in names}
        return Showing({}, masks, self._options.values, self._options.show_sensitive)

    def _mask_of(self, name: str) -> Mask:
        if self._options.show_sensitive:
            return Mask.NOTHING
        first = [[head[name]] for head in self._heads]
        for group, rows in self._first_rows.items():
            first[self._groups[group][0]].append(rows[name])
        cells = [pa.concat_arrays([part.combine_chunks() for part in side]) for side in first]
        return mask_of(self._engine, self._columns[name], cells, self._found.cells.get(name))


def _excerpt(text: str | None, place: int = 0) -> str | None:
    """Cuts a long text to the part around a place in it."""
    if text is None or len(text) <= _MOST_CHARACTERS:
        return text
    start = max(place - _MOST_CHARACTERS // 2, 0)
    stop = start + _MOST_CHARACTERS
    return f"{'…' if start else ''}{text[start:stop]}{'…' if stop < len(text) else ''}"


def _lines(count: int, **cells: str | pa.Array) -> pa.RecordBatch:
    given = (cells.get(name) for name in LISTED.names)
    columns = [each if isinstance(each, pa.Array) else pa.repeat(pa.scalar(each, pa.string()), count) for each in given]
    return pa.record_batch(columns, LISTED)
