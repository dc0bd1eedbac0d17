"""The base class of analysers that list a column's values or patterns, for all rows or for each group of rows."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import TypeVar

import pyarrow as pa

from assay.engine import Engine, Table
from assay.jobs.analyser import AnalysedColumn, Analyser
from assay.jobs.flow import Flow
from assay.jobs.wiring import Wiring
from assay.profiling.counted import CountedColumn
from assay.runs import StepResult, Tabulation
from assay.values.buffers import as_numpy
from assay.values.counted import Counted, as_text
from assay.values.masking import Mask

Partial = TypeVar("Partial")
Begin = Callable[[Counted], pa.RecordBatch]
Reduce = Callable[[list[pa.RecordBatch]], pa.RecordBatch]
NULL = "<null>"
BLANK = "<blank>"
_PAIRS = pa.schema([("key", pa.string()), ("value", pa.string())])


@dataclass(frozen=True)
class CountedCells:
    """The counted values of a whole column, or those of one group, which are in memory."""

    rows: int
    nulls: int
    values: CountedColumn | Counted

    def map(self, kernel: Callable[[Counted], Partial], merge: Callable[[list[Partial]], Partial]) -> Partial:
        """Applies the kernel to each batch of values that are not null, and merges the results."""
        if isinstance(self.values, Counted):
            return merge([kernel(self.values)] if len(self.values) else [])
        return merge(list(self.values.map_with_blanks(kernel, merge)))

    def combine(self, schema: pa.Schema, begin: Begin, reduce: Reduce) -> pa.RecordBatch:
        """Like `map`, for partial results that may have as many rows as there are values.

        Their first column is a key. On a cluster, `reduce` gets all rows of a key together and keeps only a few rows.
        It is then applied once more, to all the rows that were kept.
        """
        column = self.values
        if isinstance(column, Counted) or not column.values.is_spread:
            return self.map(begin, reduce)
        rows = column.transform(schema, begin)
        parts = column.engine.gather_parts(lambda _, t: reduce(list(t.batches())), {"t": schema.names[:1]}, t=rows)
        return reduce([*parts, *map(begin, column.blanks)])


class ListAnalyser(Analyser):
    """An analyser that reports separate tables for each column. Subclasses define `list_cells`."""

    by: str | None = None
    """Analyses the rows of each value of this column separately."""

    def list_cells(self, cells: CountedCells, mask: Mask | None) -> list[Tabulation]:
        """Returns the tables for one column or group, without titles. With no mask, they must show no value."""
        raise NotImplementedError

    def start(self, rows: Flow, wiring: Wiring) -> Callable[[], StepResult]:
        if self.by:
            rows.to_count.append(rows.column(self.by))
        return super().start(rows, wiring)

    def tabulate(self, subjects: list[AnalysedColumn]) -> Iterable[Tabulation]:
        for subject in subjects:
            column = subject.counted
            mask = subject.mask()
            if self.by:
                yield from self._by_group(subject, subject.rows.column(self.by), mask)
            else:
                yield from _titled(self.list_cells(CountedCells(column.rows, column.nulls, column), mask), subject.name)

    def _by_group(self, subject: AnalysedColumn, by: str, mask: Mask | None) -> Iterable[Tabulation]:
        def list_groups(engine: Engine, t: Table) -> list[tuple[str | None, list[Tabulation]]]:
            return [(key, self.list_cells(cells, mask)) for key, cells in _groups(engine, t)]

        rows, name = subject.rows, subject.name
        pairs = rows.table().select(list(dict.fromkeys([by, name])))
        pairs = pairs.derive(
            _PAIRS, lambda batch, _: pa.record_batch([as_text(batch[by]), as_text(batch[name])], _PAIRS)
        )
        counts = rows.engine.query("SELECT key, value, count(*) AS count FROM t GROUP BY ALL", {"t": []}, t=pairs)
        groups = [group for part in rows.engine.gather_parts(list_groups, {"t": ["key"]}, t=counts) for group in part]
        groups.sort(key=lambda group: (group[0] is None, group[0]))
        key_mask = AnalysedColumn(rows, by, subject.wiring).mask()
        for number, (key, tables) in enumerate(groups, 1):
            shown = label(key, key_mask) if key_mask else f"group {number}"
            yield from _titled(tables, f"{name}, for {shown}")


def _groups(engine: Engine, counts: Table) -> Iterable[tuple[str | None, CountedCells]]:
    """Yields each key of a table of `key`, `value` and `count`, with the counted values of its group."""
    sql = "SELECT key, value, sum(count)::BIGINT AS count FROM t GROUP BY ALL ORDER BY key, value"
    keys, values, sums = (column.combine_chunks() for column in engine.query(sql, t=counts).to_arrow().columns)
    start = 0
    for run in keys.value_counts().to_pylist():
        text = values.slice(start, run["counts"])
        cells = as_numpy(sums.slice(start, run["counts"]))
        start += run["counts"]
        present = Counted(text.drop_null(), cells[as_numpy(text.is_valid())])
        yield run["values"], CountedCells(int(cells.sum()), int(cells.sum()) - present.rows, present)


def _titled(tables: list[Tabulation], title: str) -> list[Tabulation]:
    return [replace(table, title=title) for table in tables]


def label(value: str | None, mask: Mask) -> str:
    return NULL if value is None else mask(value) or BLANK
