"""A profile as a terminal summary: what is odd, then one line for each column."""

import functools
from collections.abc import Iterator

from rich.cells import cell_len
from rich.console import Console, RenderableType
from rich.text import Text

from assay.phrases import counted
from assay.profiling.model import ColumnProfile, Profile, TableProfile
from assay.report import oddities, profile_words
from assay.report.oddities import Oddity, OddityCase, OddityPlace
from assay.report.terminal import LEVEL_SIGNS, LEVEL_STYLES, LaidOut, cut, fit, heading, sparkline
from assay.report.text import share, visible

_CASES_SHOWN = 3
_TITLE_WIDTH = 20
_NAME_WIDTH = 40
_KIND_WIDTH = 20
_VALUE_WIDTH = 26
_SPARKLINE_WIDTH = 10
_LEAST_SUMMARY_WIDTH = 24
_LEAST_NAME_WIDTH = 10
_NAME_PERCENT = 45
"""Names take at most this much of the width that they share with the values."""


def render(profile: Profile) -> RenderableType:
    return LaidOut(functools.partial(_lines, profile))


def _lines(profile: Profile, console: Console, width: int) -> Iterator[Text]:
    found = oddities.find(profile)
    alone = len(profile.tables) == 1
    if alone:
        yield from heading(profile.tables[0], profile_words.size(profile.tables[0]), console, width)
    else:
        yield _totals(profile)
    if not profile.values_shown:
        yield Text("Cell values are left out.", "dim")
    yield Text()
    for oddity in found:
        yield from _oddity(profile, oddity, console, width)
    if not found:
        yield Text("Nothing odd found.", "green")
    gravest = {place: oddity for oddity in reversed(found) for place in oddity.places if oddity.level != "info"}
    for position, table in enumerate(profile.tables):
        yield Text()
        if not alone:
            yield from heading(table, profile_words.size(table), console, width)
        yield from _columns(table, [gravest.get(OddityPlace(position, at)) for at in range(len(table.columns))], width)


def _totals(profile: Profile) -> Text:
    rows = sum(table.rows for table in profile.tables)
    columns = sum(len(table.columns) for table in profile.tables)
    line = Text.assemble((counted(len(profile.tables), "table"), "bold"))
    line.append(f"  {counted(rows, 'row')}, {counted(columns, 'column')}")
    if any(table.sample for table in profile.tables):
        line.append("  Sampled", "bold yellow")
    return line


def _oddity(profile: Profile, oddity: Oddity, console: Console, width: int) -> Iterator[Text]:
    room = max(width - _TITLE_WIDTH, _LEAST_SUMMARY_WIDTH)
    # A last line that only counted one case might as well show it.
    shown = oddity.cases if len(oddity.cases) == _CASES_SHOWN + 1 else oddity.cases[:_CASES_SHOWN]
    lines = [line for case in shown for line in _case(profile, case, room).wrap(console, room)]
    if rest := [place for case in oddity.cases[len(shown) :] for place in case.places]:
        noun = "more table" if rest[0].column is None else "more column"
        lines.append(Text(f"and {counted(len(set(rest)), noun)}", "dim"))
    title = f"{LEVEL_SIGNS[oddity.level]} {oddity.title}"
    for line in lines:
        yield Text.assemble((title.ljust(_TITLE_WIDTH), LEVEL_STYLES[oddity.level]), line)
        title = ""


def _case(profile: Profile, case: OddityCase, room: int) -> Text:
    line = Text()
    if case.places[0].column is not None or len(profile.tables) > 1:
        line = _names(profile, case.places, room // 2 if case.text else room)
        line.append("  " if case.text else "")
    line.append(case.text)
    for position, example in enumerate(case.examples):
        shown = cut(visible(example), _VALUE_WIDTH)
        if position and line.cell_len + 2 + cell_len(shown) > room:
            break
        line.append(", " if position else ": ").append(shown, "cyan")
    return line


def _names(profile: Profile, places: list[OddityPlace], room: int) -> Text:
    line = Text()
    for position, place in enumerate(places):
        name = visible(oddities.place_name(profile, place))
        name = fit(name, min(cell_len(name), _NAME_WIDTH))
        rest = f" and {len(places) - position:,} more"
        if position and line.cell_len + 2 + cell_len(name) + (0 if place is places[-1] else len(rest)) > room:
            return line.append(rest)
        line.append(", " if position else "").append(name, "bold")
    return line


def _columns(table: TableProfile, marks: list[Oddity | None], width: int) -> Iterator[Text]:
    names = [visible(column.name) for column in table.columns]
    kinds = [profile_words.class_label(column) or column.type for column in table.columns]
    distincts = [f"{column.distinct:,}" for column in table.columns]
    kind_width = min(max(map(cell_len, ["Type", *kinds])), _KIND_WIDTH)
    distinct_width = max(map(len, ["Distinct", *distincts]))
    room = width - len("! ") - kind_width - len("Filled") - distinct_width - 4 * len("  ")
    widest_name = min(_NAME_WIDTH, max(room * _NAME_PERCENT // 100, _LEAST_NAME_WIDTH))
    name_width = min(max(map(cell_len, ["Column", *names])), widest_name)
    room -= name_width

    def cells(name: str, kind: str, filled: str, distinct: str) -> str:
        kind = fit(cut(kind, kind_width), kind_width)
        return f"{fit(name, name_width)}  {kind}  {filled:>6}  {distinct:>{distinct_width}}  "

    yield Text(f"  {cells('Column', 'Type', 'Filled', 'Distinct')}Values", "bold")
    yield Text("─" * width, "dim")
    for column, mark, name, kind, distinct in zip(table.columns, marks, names, kinds, distincts, strict=True):
        sign = (f"{LEVEL_SIGNS[mark.level]} ", LEVEL_STYLES[mark.level]) if mark else "  "
        filled = share(profile_words.filled(column, table.rows), table.rows)
        yield Text.assemble(sign, cells(name, kind, filled, distinct), _values(column, table.rows, room))


def _values(column: ColumnProfile, rows: int, room: int) -> Text:
    ends = profile_words.value_range(column)
    if not ends and column.values:
        return _most_frequent(column, rows, room)
    line = Text()
    span = " to ".join(ends or ())
    if len(column.histogram) > 1 and room >= _SPARKLINE_WIDTH + 1 + max(len(span), _LEAST_SUMMARY_WIDTH):
        line.append(sparkline([entry.count for entry in column.histogram], _SPARKLINE_WIDTH) + " ", "blue")
    return line.append(span)


def _most_frequent(column: ColumnProfile, rows: int, room: int) -> Text:
    line = Text()
    for position, entry in enumerate(profile_words.typical_values(column)):
        portion = f" {share(entry.count, rows)}" if profile_words.is_common(entry, rows) else ""
        value = cut(visible(entry.value), room - len(portion))
        if position and line.cell_len + 3 + cell_len(value) + len(portion) > room:
            break
        line.append(" · " if position else "", "dim").append(value).append(portion, "dim")
    return line
