"""The base classes of analysers, the steps that report figures about columns.

An analyser works on a column's distinct values and their counts, so the column is counted once for all analysers.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import ClassVar, TypeVar

import pyarrow as pa

from assay.engine import Engine, Table, count_ahead
from assay.jobs.flow import Flow
from assay.jobs.lineage import first_filled
from assay.jobs.notation import agreed_hints, agreed_typing
from assay.jobs.step import Names, Sink
from assay.jobs.typed import lenient_typing
from assay.jobs.wiring import Wiring
from assay.phrases import counted
from assay.profiling.column import ColumnStudy, study_column
from assay.profiling.counted import CountedColumn
from assay.profiling.model import ProfileOptions
from assay.profiling.secret_settings import holds_secret_settings
from assay.runs import Cell, StepResult, Tabulation
from assay.values.buffers import Ints, as_numpy
from assay.values.classes.secret_names import values_test
from assay.values.conversion import typed
from assay.values.counted import Counted, as_text
from assay.values.masking import Mask
from assay.values.types import Typing, ValueType

Measures = dict[str, Cell]
Partial = TypeVar("Partial")
Begin = Callable[[Counted], pa.RecordBatch]
Reduce = Callable[[list[pa.RecordBatch]], pa.RecordBatch]
NULL = "<null>"
BLANK = "<blank>"
_PAIRS = pa.schema([("key", pa.string()), ("value", pa.string())])


def study(rows: Flow, column: CountedColumn, options: ProfileOptions) -> ColumnStudy:
    """Profiles a column. It is masked at least as strictly as the columns that it was made from."""
    found = study_column(column, agreed_hints(rows, column.name), options)
    if holds_secret_settings(rows.engine, rows.table(), column.name):
        return replace(found, mask=Mask.WHOLE)
    return replace(found, mask=max(found.mask, inherited_mask(rows, column.name)))


def inherited_mask(rows: Flow, column: str) -> Mask:
    """Returns the mask that a column needs because of what it was made from, whatever it looks like now."""
    return rows.lineage[column].mask(lambda: first_filled(rows.engine, rows.table(), column))


@dataclass(frozen=True)
class AnalysedColumn:
    """One column of a flow, as an analyser sees it."""

    rows: Flow
    name: str
    wiring: Wiring

    @property
    def counted(self) -> CountedColumn:
        return self.rows.counted(self.name)

    def totals(self) -> Measures:
        return {"Row count": self.counted.rows, "Null count": self.counted.nulls}

    def mask(self) -> Mask | None:
        """Returns the mask to apply to a value before it is shown, or None if the run shows no values at all."""
        if not self.wiring.run.values:
            return None
        if self.wiring.run.show_sensitive:
            return Mask.NOTHING
        return study(self.rows, self.counted, ProfileOptions(top=1)).mask

    @property
    def is_withheld(self) -> bool:
        """Whether it holds secrets that the user has not asked to see. Only a suspect column costs a profile."""
        if self.wiring.run.show_sensitive:
            return False
        if values_test(self.name) or holds_secret_settings(self.rows.engine, self.rows.table(), self.name):
            return study(self.rows, self.counted, ProfileOptions(top=1)).mask.is_secret
        return inherited_mask(self.rows, self.name).is_secret

    def reader(self, *types: ValueType, local: bool = False) -> Callable[[Counted], tuple[pa.Array, Ints]]:
        """Returns a kernel that reads counted values as one of the types, and gives the readable ones and their counts.

        Text is read as a profile reads it. With `local`, a time that names its zone is not moved to UTC.
        """
        zone = getattr(self.rows.type_of(self.name), "tz", None)
        if self.counted.stored_type in types:
            typing = Typing(self.counted.stored_type, in_utc=bool(zone))
        else:
            typing = agreed_typing(self.rows, self.name)
            if typing.type not in types or typing.ambiguity:
                typing = lenient_typing(self.rows, self.name, Typing(types[0], local=local))
        # The date `infinity` has no year and no mean, so it counts as unreadable.
        typing = replace(typing, has_infinity=False, local=local, in_utc=typing.in_utc and not local)

        def read(values: Counted) -> tuple[pa.Array, Ints]:
            found = typed(values.text, typing)
            if zone and local:  # As text, the cells were in UTC.
                found = found.cast(pa.timestamp(found.type.unit, zone))
            return found.drop_null(), values.counts[as_numpy(found.is_valid())]

        return read

    def unreadable(self, readable: int) -> Measures:
        """Returns the measure `Unreadable count`, or no measure if every cell was readable."""
        count = self.counted.rows - self.counted.nulls - readable
        return {"Unreadable count": count} if count else {}


class Analyser(Sink):
    """A step that reports tables of figures about some columns. Subclasses define `tabulate`."""

    columns: Names
    """The columns to analyse."""

    def tabulate(self, subjects: list[AnalysedColumn]) -> Iterable[Tabulation]:
        raise NotImplementedError

    def start(self, rows: Flow, wiring: Wiring) -> Callable[[], StepResult]:
        subjects = [AnalysedColumn(rows, name, wiring) for name in rows.columns(self.columns)]
        rows.to_count += [subject.name for subject in subjects]

        def analyse() -> StepResult:
            count = rows.table().rows
            count_ahead(rows.table(), rows.to_count)  # One pass, before the columns go to separate threads.
            return self.result(counted(count, "row"), rows=count, tabulations=list(self.tabulate(subjects)))

        return analyse


class MeasureAnalyser(Analyser):
    """An analyser that reports one table, with a row for each measure and a column for each column."""

    TITLE: ClassVar[str]
    DESCRIBES_VALUES: ClassVar[bool] = True
    """Whether the measures reveal lengths, characters or sizes. If so, secrets get only row and null counts."""

    def measure(self, subject: AnalysedColumn) -> Measures:
        raise NotImplementedError

    def tabulate(self, subjects: list[AnalysedColumn]) -> Iterable[Tabulation]:
        distinct = {subject.name: subject for subject in subjects}
        withheld = {name for name, subject in distinct.items() if self.DESCRIBES_VALUES and subject.is_withheld}

        def measure(subject: AnalysedColumn) -> Measures:
            return subject.totals() if subject.name in withheld else self.measure(subject)

        found = dict(zip(distinct, subjects[0].rows.engine.overlap(measure, distinct.values()), strict=True))
        labels = self.ordered(found.values())

        def figure(subject: AnalysedColumn, label: str) -> Cell:
            """A measure that only other columns have is zero for this one, or empty if it is withheld."""
            if label in found[subject.name]:
                return found[subject.name][label]
            return subject.totals().get(label, None if subject.name in withheld else 0)

        rows: list[list[Cell]] = [[label, *(figure(each, label) for each in subjects)] for label in labels]
        return [Tabulation(self.TITLE, ["", *(subject.name for subject in subjects)], rows)]

    def ordered(self, found: Iterable[Measures]) -> list[str]:
        return list(dict.fromkeys(label for measures in found for label in measures))


def listed(title: str, measures: Mapping[str, Cell]) -> Tabulation:
    return Tabulation(title, ["", "Count"], [[name, count] for name, count in measures.items()])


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
