"""What the analysers share. Each is a view of a column's counted values, so a column is counted once for all."""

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
    """A column's profile, with all that its lineage tells."""
    found = study_column(column, agreed_hints(rows, column.name), options)
    if holds_secret_settings(rows.engine, rows.table(), column.name):
        return replace(found, mask=Mask.WHOLE)
    return replace(found, mask=max(found.mask, inherited_mask(rows, column.name)))


def inherited_mask(rows: Flow, column: str) -> Mask:
    return rows.lineage[column].mask(lambda: first_filled(rows.engine, rows.table(), column))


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
            return Mask.NOTHING
        return study(self.rows, self.counted, ProfileOptions(top=1)).mask

    @property
    def is_withheld(self) -> bool:
        """Whether it holds secrets that the user has not asked to see. Only a secret's name costs a profile."""
        if self.wiring.run.show_sensitive:
            return False
        if values_test(self.name) or holds_secret_settings(self.rows.engine, self.rows.table(), self.name):
            return study(self.rows, self.counted, ProfileOptions(top=1)).mask.is_secret
        return inherited_mask(self.rows, self.name).is_secret

    def reader(self, *types: ValueType, local: bool = False) -> Callable[[Counted], tuple[pa.Array, Ints]]:
        """A kernel for the values of one of the types, and their counts. Text is read as a profile reads it.

        With `local`, a time that names its zone is read on its own clock.
        """
        stored = self.rows.schema.field(self.name).type
        if self.counted.stored_type in types:
            typing = Typing(self.counted.stored_type, in_utc=bool(getattr(stored, "tz", None)))
        elif (typing := agreed_typing(self.rows, self.name)).type not in types or typing.ambiguity:
            typing = lenient_typing(self.rows, self.name, Typing(types[0], local=local))
        # An open end has no year and no mean.
        typing = replace(typing, has_infinity=False, local=local, in_utc=typing.in_utc and not local)
        zone = getattr(stored, "tz", None) if local else None

        def read(values: Counted) -> tuple[pa.Array, Ints]:
            found = typed(values.text, typing)
            if zone:  # as text, the cells were in UTC
                found = found.cast(pa.timestamp(found.type.unit, zone))
            return found.drop_null(), values.counts[as_numpy(found.is_valid())]

        return read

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
        rows.to_count += [subject.name for subject in subjects]

        def analyse() -> StepResult:
            count = rows.table().rows
            count_ahead(rows.table(), rows.to_count)  # before the columns go to threads of their own
            return self.result(counted(count, "row"), rows=count, tabulations=list(self.tabulate(subjects)))

        return analyse


class Measuring(Analyser):
    """Gives one table, with a row for each measure and a column for each of the step's columns."""

    TITLE: ClassVar[str]
    DESCRIBES_VALUES: ClassVar[bool] = True
    """Whether its measures tell of the values' lengths, characters or sizes. Of secrets, it then gives only totals."""

    def measure(self, subject: Subject) -> Measures:
        raise NotImplementedError

    def tabulate(self, subjects: list[Subject]) -> Iterable[Tabulation]:
        distinct = {subject.name: subject for subject in subjects}
        withheld = {name for name, subject in distinct.items() if self.DESCRIBES_VALUES and subject.is_withheld}

        def measure(subject: Subject) -> Measures:
            return subject.totals() if subject.name in withheld else self.measure(subject)

        found = dict(zip(distinct, subjects[0].rows.engine.overlap(measure, distinct.values()), strict=True))
        labels = self.ordered(found.values())

        def figure(subject: Subject, label: str) -> Cell:
            """A measure that only other columns have is zero for this one, or empty if it is withheld."""
            if label in (own := found[subject.name]):
                return own[label]
            return subject.totals().get(label, None if subject.name in withheld else 0)

        rows: list[list[Cell]] = [[label, *(figure(each, label) for each in subjects)] for label in labels]
        return [Tabulation(self.TITLE, ["", *(subject.name for subject in subjects)], rows)]

    def ordered(self, found: Iterable[Measures]) -> list[str]:
        return list(dict.fromkeys(label for measures in found for label in measures))


def listed(title: str, measures: Mapping[str, Cell]) -> Tabulation:
    return Tabulation(title, ["", "Count"], [[name, count] for name, count in measures.items()])
