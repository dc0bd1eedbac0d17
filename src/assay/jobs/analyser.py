"""The base classes of analysers, the steps that report figures about columns.

An analyser works on a column's distinct values and their counts, so the column is counted once for all analysers.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import ClassVar

import pyarrow as pa

from assay.engine import count_ahead
from assay.jobs.flow import Flow
from assay.jobs.lineage import first_filled
from assay.jobs.notation import agreed_hints, agreed_typing
from assay.jobs.step import Names, Sink
from assay.jobs.typed import lenient_typing
from assay.jobs.wiring import Wiring
from assay.profiling.column import ColumnStudy, study_column
from assay.profiling.counted import CountedColumn
from assay.profiling.model import ProfileOptions
from assay.profiling.settings import holds_secret_settings
from assay.report.text import counted
from assay.runs import Cell, StepResult, Tabulation
from assay.values.buffers import Ints, as_numpy
from assay.values.classes.secret_names import values_test
from assay.values.conversion import typed
from assay.values.counted import Counted
from assay.values.masking import Mask
from assay.values.types import Typing, ValueType

Measures = dict[str, Cell]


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
        """Whether the column holds secrets that the user has not asked to see.

        The column is profiled only if its name, or the settings listed beside it, suggest a secret.
        """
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
        """Returns the labels of all columns' measures, in the order of the table's rows."""
        return list(dict.fromkeys(label for measures in found for label in measures))


def listed(title: str, measures: Mapping[str, Cell]) -> Tabulation:
    return Tabulation(title, ["", "Count"], [[name, count] for name, count in measures.items()])
