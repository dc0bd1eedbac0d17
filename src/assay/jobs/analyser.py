"""What the analysers share. Each is a view of a column's counted values, so a column is counted once for all."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import ClassVar, TypeVar

import pyarrow as pa

from assay.jobs.flow import Flow
from assay.jobs.notation import agreed_hints, agreed_typing
from assay.jobs.step import Names, Sink
from assay.jobs.typed import lenient_typing
from assay.jobs.wiring import Wiring
from assay.profiling.column import ColumnStudy, study_column
from assay.profiling.counted import CountedColumn
from assay.profiling.model import ProfileOptions
from assay.report.text import counted
from assay.runs import Cell, StepResult, Tabulation
from assay.values import masking
from assay.values.buffers import Ints, as_numpy
from assay.values.conversion import filled_text, typed
from assay.values.counted import Counted, as_text
from assay.values.types import Typing, ValueType

Partial = TypeVar("Partial")
Measures = dict[str, Cell]
Mask = Callable[[str], str]
NULL, BLANK = "<null>", "<blank>"


def study(rows: Flow, column: CountedColumn, options: ProfileOptions) -> ColumnStudy:
    """A column's profile, with all that its lineage tells."""
    found = study_column(column, agreed_hints(rows, column.name), options)
    return replace(found, mask=masking.mask) if inherits_secrets(rows, column.name) else found


def inherits_secrets(rows: Flow, column: str) -> bool:
    return rows.lineage[column].hides_secrets(
        filled_text(batch[0]).drop_null() for batch in rows.table().batches([column])
    )


@dataclass(frozen=True)
class Subject:
    """One column, as an analyser sees it."""

    rows: Flow
    name: str
    wiring: Wiring

    @property
    def counted(self) -> CountedColumn:
        return self.rows.counted(self.name)

    def totals(self) -> Measures:
        return {"Row count": self.counted.rows, "Null count": self.counted.nulls}

    def mask(self) -> Mask | None:
        """What a value goes through before it is shown. None if no value may be."""
        if not self.wiring.run.values:
            return None
        if self.wiring.run.show_sensitive:
            return str
        return study(self.rows, self.counted, ProfileOptions(top=1)).mask

    def read_as(self, *types: ValueType) -> Iterator[tuple[pa.Array, Ints]]:
        """The values that can be read as one of the types, with their counts. Text is read as a profile reads it."""
        stored = self.rows.schema.field(self.name).type
        if self.counted.stored_type in types:
            typing = Typing(self.counted.stored_type, in_utc=bool(getattr(stored, "tz", None)))
        elif (typing := agreed_typing(self.rows, self.name)).type not in types or typing.ambiguity:
            typing = lenient_typing(self.rows, self.name, Typing(types[0]))

        def read(values: Counted) -> tuple[pa.Array, Ints]:
            found = typed(values.text, typing)
            return found.drop_null(), values.counts[as_numpy(found.is_valid())]

        return (part for part in self.counted.map(read) if len(part[0]))

    def unreadable(self, readable: int) -> Measures:
        """A measure only where there are such cells."""
        count = self.counted.rows - self.counted.nulls - readable
        return {"Unreadable count": count} if count else {}


class Analyser(Sink):
    columns: Names
    """The columns to analyse."""

    def tabulate(self, subjects: list[Subject]) -> Iterable[Tabulation]:
        raise NotImplementedError

    def start(self, rows: Flow, wiring: Wiring) -> Callable[[], StepResult]:
        subjects = [Subject(rows, name, wiring) for name in rows.columns(self.columns)]

        def analyse() -> StepResult:
            count = rows.table().rows
            return self.result(counted(count, "row"), rows=count, tabulations=list(self.tabulate(subjects)))

        return analyse


class Measuring(Analyser):
    """Gives one table, with a row for each measure and a column for each of the step's columns."""

    TITLE: ClassVar[str]

    def measure(self, subject: Subject) -> Measures:
        raise NotImplementedError

    def tabulate(self, subjects: list[Subject]) -> Iterable[Tabulation]:
        distinct = {subject.name: subject for subject in subjects}
        found = dict(zip(distinct, subjects[0].rows.engine.overlap(self.measure, distinct.values()), strict=True))
        labels = self.ordered(found.values())
        rows: list[list[Cell]] = [[label, *(found[each.name].get(label, 0) for each in subjects)] for label in labels]
        return [Tabulation(self.TITLE, ["", *(subject.name for subject in subjects)], rows)]

    def ordered(self, found: Iterable[Measures]) -> list[str]:
        return list(dict.fromkeys(label for measures in found for label in measures))


@dataclass(frozen=True)
class Cells:
    """The cells of a column in some rows, or in all."""

    title: str
    rows: int
    nulls: int
    map: Callable[[Callable[[Counted], Partial]], Iterable[Partial]]


class Listing(Analyser):
    """Gives tables for each column by itself."""

    by: str | None = None
    """Analyses the rows of each value of this column apart."""

    def list_group(self, group: Cells, mask: Mask | None) -> Iterable[Tabulation]:
        raise NotImplementedError

    def start(self, rows: Flow, wiring: Wiring) -> Callable[[], StepResult]:
        rows.columns([self.by] if self.by else [])
        return super().start(rows, wiring)

    def tabulate(self, subjects: list[Subject]) -> Iterable[Tabulation]:
        for subject in subjects:
            column, mask = subject.counted, subject.mask()
            whole = Cells(subject.name, column.rows, column.nulls, column.map_with_blanks)
            for group in _groups(subject, subject.rows.column(self.by)) if self.by else [whole]:
                yield from self.list_group(group, mask)


def _groups(subject: Subject, by: str) -> Iterator[Cells]:
    rows, engine = subject.rows, subject.rows.engine
    schema = pa.schema([("key", pa.string()), ("value", pa.string())])
    pairs = engine.store(
        schema, (pa.record_batch([as_text(b[by]), as_text(b[subject.name])], schema) for b in rows.table().batches())
    )
    found = engine.query("SELECT key, value, count(*) AS count FROM t GROUP BY ALL ORDER BY key, value", t=pairs)
    if not found.rows:
        return
    keys, values, counts = (column.combine_chunks() for column in found.to_arrow().columns)
    runs, mask, start = keys.value_counts(), Subject(rows, by, subject.wiring).mask(), 0
    for number, run in enumerate(runs.to_pylist(), 1):
        text, cells = values.slice(start, run["counts"]), as_numpy(counts.slice(start, run["counts"]))
        start += run["counts"]
        present = Counted(text.drop_null(), cells[as_numpy(text.is_valid())])
        title = f"{subject.name}, for {label(run['values'], mask) if mask else f'group {number}'}"
        yield Cells(title, int(cells.sum()), int(cells.sum()) - present.rows, _mapping_over(present))


def _mapping_over(values: Counted) -> Callable[[Callable[[Counted], Partial]], Iterable[Partial]]:
    return lambda kernel: [kernel(values)] if len(values) else []


def label(value: str | None, mask: Mask) -> str:
    return NULL if value is None else mask(value) or BLANK


def listed(title: str, measures: Mapping[str, Cell]) -> Tabulation:
    return Tabulation(title, ["", "Count"], [[name, count] for name, count in measures.items()])
