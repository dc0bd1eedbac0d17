"""Finds what is odd in a profile, such as invalid values or empty columns. There is one entry for each kind."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Literal

from assay.phrases import counted
from assay.profiling.model import ColumnProfile, Profile, TableProfile, ValueCount
from assay.report.text import line_list, printable, share

Level = Literal["error", "warning", "info"]

_EXAMPLES = 3
_RUNS_OF_LINES = 8
_TYPE_NOUNS = {"integer": "whole number", "decimal": "number"}


@dataclass(frozen=True)
class OddityPlace:
    """The position of a table in the profile, and perhaps that of a column in it."""

    table: int
    column: int | None = None


@dataclass(frozen=True)
class OddityCase:
    """One remark, and all the places that it is true of."""

    places: list[OddityPlace]
    text: str = ""
    examples: tuple[str, ...] = ()


@dataclass(frozen=True)
class Oddity:
    title: str
    level: Level
    cases: list[OddityCase]
    """The cases, starting with the one that affects the largest share of a table's rows."""

    @property
    def places(self) -> list[OddityPlace]:
        return list(dict.fromkeys(place for case in self.cases for place in case.places))


@dataclass(frozen=True)
class _Remark:
    text: str = ""
    rows: int = 0
    examples: tuple[str, ...] = ()


_Finder = Callable[[TableProfile], Iterator[tuple[int | None, _Remark]]]


def find(profile: Profile) -> list[Oddity]:
    """Returns the kinds of oddity that the profile has, the gravest first."""
    found = (Oddity(title, level, _cases(profile, finder)) for title, level, finder in _KINDS)
    return [oddity for oddity in found if oddity.cases]


def place_name(profile: Profile, place: OddityPlace) -> str:
    table = profile.tables[place.table]
    if place.column is None:
        return table.name
    name = table.columns[place.column].name
    return name if len(profile.tables) == 1 else f"{table.name}.{name}"


def _cases(profile: Profile, finder: _Finder) -> list[OddityCase]:
    """Returns one kind's cases. Places with the same remark share a case, so that many like columns take one line."""
    places: dict[_Remark, list[OddityPlace]] = defaultdict(list)
    for position, table in enumerate(profile.tables):
        for column, remark in finder(table):
            places[remark].append(OddityPlace(position, column))

    def weight(remark: _Remark) -> float:
        return max(remark.rows / max(profile.tables[place.table].rows, 1) for place in places[remark])

    def case(remark: _Remark) -> OddityCase:
        each = "in each, " if remark.rows and len(places[remark]) > 1 else ""
        return OddityCase(places[remark], each + remark.text, remark.examples)

    return [case(remark) for remark in sorted(places, key=weight, reverse=True)]


def _in_columns(judge: Callable[[ColumnProfile, int], _Remark | None]) -> _Finder:
    def finder(table: TableProfile) -> Iterator[tuple[int, _Remark]]:
        for position, column in enumerate(table.columns):
            if table.rows and (remark := judge(column, table.rows)):
                yield position, remark

    return finder


def _examples(values: list[ValueCount]) -> tuple[str, ...]:
    return tuple(entry.value for entry in values[:_EXAMPLES])


def _cells(count: int, rows: int) -> str:
    return f"{counted(count, 'cell')} ({share(count, rows)})"


def _malformed(table: TableProfile) -> Iterator[tuple[None, _Remark]]:
    if count := table.malformed.count:
        lines = line_list(table.malformed.lines, count, _RUNS_OF_LINES)
        yield None, _Remark(f"{counted(count, 'row')} did not fit the layout, left out: {lines}", count)


def _no_rows(table: TableProfile) -> Iterator[tuple[None, _Remark]]:
    if not table.rows:
        yield None, _Remark("no rows")


def _duplicates(table: TableProfile) -> Iterator[tuple[None, _Remark]]:
    if count := table.duplicate_rows:
        verb = "repeats" if count == 1 else "repeat"
        yield None, _Remark(f"{counted(count, 'row')} ({share(count, table.rows)}) {verb} an earlier one", count)


def _notes(*, ambiguous: bool) -> _Finder:
    def finder(table: TableProfile) -> Iterator[tuple[int, _Remark]]:
        for position, column in enumerate(table.columns):
            for note in column.notes:
                if (note in column.ambiguities) == ambiguous:
                    yield position, _Remark(printable(note))

    return finder


def _invalid(column: ColumnProfile, rows: int) -> _Remark | None:
    if not column.invalid:
        return None
    noun = _TYPE_NOUNS.get(column.type, column.type)
    verdict = f"is not a {noun}" if column.invalid == 1 else f"are not {noun}s"
    return _Remark(f"{counted(column.invalid, 'cell')} {verdict}", column.invalid, _examples(column.invalid_values))


def _placeholders(column: ColumnProfile, rows: int) -> _Remark | None:
    if not column.placeholders:
        return None
    return _Remark(_cells(column.placeholders, rows), column.placeholders, _examples(column.placeholder_values))


def _stray_spaces(column: ColumnProfile, rows: int) -> _Remark | None:
    if not column.stray_spaces:
        return None
    known = [entry.value for entry in (*column.values, *column.least_frequent)]
    known += [entry.example for entry in column.patterns if entry.example]
    padded = dict.fromkeys(value for value in known if value != value.strip())
    return _Remark(_cells(column.stray_spaces, rows), column.stray_spaces, tuple(padded)[:_EXAMPLES])


def _empty(column: ColumnProfile, rows: int) -> _Remark | None:
    return _Remark() if column.missing == rows else None


def _constant(column: ColumnProfile, rows: int) -> _Remark | None:
    return _Remark() if rows > 1 and column.distinct == 1 and not column.missing and not column.placeholders else None


def _personal(column: ColumnProfile, rows: int) -> _Remark | None:
    if not column.personal or column.class_ == "secret":
        return None
    return _Remark("sensitive, so masked here") if column.masked else _Remark()


def _masked(column: ColumnProfile, rows: int) -> _Remark | None:
    if column.class_ == "secret":
        return _Remark("passwords or keys")
    return _Remark("some values are sensitive") if column.masked and not column.personal else None


_KINDS: list[tuple[str, Level, _Finder]] = [
    ("Malformed rows", "error", _malformed),
    ("Invalid values", "error", _in_columns(_invalid)),
    ("Ambiguous", "warning", _notes(ambiguous=True)),
    ("Empty tables", "warning", _no_rows),
    ("Duplicate rows", "warning", _duplicates),
    ("Placeholders", "warning", _in_columns(_placeholders)),
    ("Stray spaces", "warning", _in_columns(_stray_spaces)),
    ("Empty columns", "warning", _in_columns(_empty)),
    ("Constant columns", "info", _in_columns(_constant)),
    ("Notes", "info", _notes(ambiguous=False)),
    ("Personal data", "info", _in_columns(_personal)),
    ("Sensitive values", "info", _in_columns(_masked)),
]
