"""Analysers that list a column's values or patterns: of all rows, or of each group of rows."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import TypeVar

import pyarrow as pa

from assay.engine import Engine, Table
from assay.jobs.analyser import Analyser, Subject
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
NULL, BLANK = "<null>", "<blank>"
_PAIRS = pa.schema([("key", pa.string()), ("value", pa.string())])


@dataclass(frozen=True)
class Cells:
    """Those of a whole column, or of one group, whose values are at hand."""

    rows: int
    nulls: int
    values: CountedColumn | Counted

    def map(self, kernel: Callable[[Counted], Partial], merge: Callable[[list[Partial]], Partial]) -> Partial:
        """On all values but null."""
        if isinstance(self.values, Counted):
            return merge([kernel(self.values)] if len(self.values) else [])
        return merge(list(self.values.map_with_blanks(kernel, merge)))

    def combine(self, schema: pa.Schema, begin: Begin, reduce: Reduce) -> pa.RecordBatch:
        """`map` for results that may be as many as the values. `reduce` sees all rows of a key, the first column, at
        once, and keeps few. It sees those again in the end."""
        if isinstance(column := self.values, Counted) or not column.values.is_spread:
            return self.map(begin, reduce)
        rows, split = column.transform(schema, begin), {"t": schema.names[:1]}
        parts = column.engine.gather_parts(lambda _, t: reduce(list(t.batches())), split, t=rows)
        return reduce([*parts, *map(begin, column.blanks)])


class Listing(Analyser):
    """Gives tables for each column by itself."""

    by: str | None = None
    """Analyses the rows of each value of this column apart."""

    def list_cells(self, cells: Cells, mask: Mask | None) -> list[Tabulation]:
        """They get their title afterwards."""
        raise NotImplementedError

    def start(self, rows: Flow, wiring: Wiring) -> Callable[[], StepResult]:
        rows.to_count += rows.columns([self.by] if self.by else [])
        return super().start(rows, wiring)

    def tabulate(self, subjects: list[Subject]) -> Iterable[Tabulation]:
        for subject in subjects:
            column, mask = subject.counted, subject.mask()
            if self.by:
                yield from self._by_group(subject, subject.rows.column(self.by), mask)
            else:
                yield from _titled(self.list_cells(Cells(column.rows, column.nulls, column), mask), subject.name)

    def _by_group(self, subject: Subject, by: str, mask: Mask | None) -> Iterable[Tabulation]:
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
        key_mask = Subject(rows, by, subject.wiring).mask()
        for number, (key, tables) in enumerate(groups, 1):
            yield from _titled(tables, f"{name}, for {label(key, key_mask) if key_mask else f'group {number}'}")


def _groups(engine: Engine, counts: Table) -> Iterable[tuple[str | None, Cells]]:
    sql = "SELECT key, value, sum(count)::BIGINT AS count FROM t GROUP BY ALL ORDER BY key, value"
    keys, values, sums = (column.combine_chunks() for column in engine.query(sql, t=counts).to_arrow().columns)
    start = 0
    for run in keys.value_counts().to_pylist():
        text, cells = values.slice(start, run["counts"]), as_numpy(sums.slice(start, run["counts"]))
        start += run["counts"]
        present = Counted(text.drop_null(), cells[as_numpy(text.is_valid())])
        yield run["values"], Cells(int(cells.sum()), int(cells.sum()) - present.rows, present)


def _titled(tables: list[Tabulation], title: str) -> list[Tabulation]:
    return [replace(table, title=title) for table in tables]


def label(value: str | None, mask: Mask) -> str:
    return NULL if value is None else mask(value) or BLANK
