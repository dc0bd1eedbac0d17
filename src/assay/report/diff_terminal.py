"""A diff as a terminal summary."""

import functools
from collections.abc import Iterable, Iterator, Sequence

from rich.console import Console, RenderableType
from rich.text import Text

from assay.diffing.model import Diff, TableDiff
from assay.phrases import counted, first_few
from assay.quality.model import RowKey
from assay.report import diff_words as words
from assay.report.oddities import Level
from assay.report.table_words import how_read
from assay.report.terminal import LEVEL_SIGNS, LEVEL_STYLES, LaidOut, change, hanging, malformed_rows
from assay.report.text import printable, visible

_VALUE_WIDTH = 40
_MOST_STATEMENTS = 30
_ROWS_SHOWN = 3
_TABLES_NAMED = 12


def render(diff: Diff) -> RenderableType:
    return LaidOut(functools.partial(_lines, diff))


def _lines(diff: Diff, console: Console, width: int) -> Iterator[Text]:
    is_alone = len(diff.tables) == 1
    for table in diff.tables:
        if is_alone or words.is_worth_showing(table):
            yield from _table(table, console, width, is_alone=is_alone)
            yield Text()
    if not is_alone and (equal := [table.name for table in diff.tables if table.equal]):
        yield from Text(f"Equal: {printable(first_few(equal, _TABLES_NAMED))}", "dim").wrap(console, width)
    yield from _statements(words.lone_tables(diff), console, width)
    lead = Text("Equal  ", "bold green") if diff.equal else Text("Different  ", "bold red")
    yield from hanging(lead, [Text(words.verdict(diff))], console, width)


def _table(table: TableDiff, console: Console, width: int, *, is_alone: bool) -> Iterator[Text]:
    if not is_alone:
        yield from hanging(Text(f"{visible(table.name)}  ", "bold"), [Text(words.extent(table))], console, width)
    for label, side in (("Left ", table.left), ("Right", table.right)):
        facts = [counted(side.rows, "row"), printable(side.source), *how_read(side, 4)]
        lines = [
            Text.assemble((visible(side.name), "bold" if is_alone else "dim"), (f"  {' · '.join(facts)}", "dim")),
            Text(printable(str(side.narrowing)), "bold yellow") if side.narrowing else Text(),
            *(Text(printable(note), "dim") for note in side.notes),
        ]
        yield from hanging(Text(f"{label}  ", "dim"), lines, console, width)
        yield from malformed_rows(side.malformed, console, width)
    yield from Text(" ".join(words.method(table)), "dim").wrap(console, width)
    if statements := list(words.statements(table)):
        yield Text()
        yield from _statements(statements[:_MOST_STATEMENTS], console, width)
    if more := len(statements[_MOST_STATEMENTS:]):
        yield Text(f"And {more:,} more, which -o report.html shows.", "dim")
    if not table.key:
        yield from _whole_rows("Left ", table.rows_only_left)
        yield from _whole_rows("Right", table.rows_only_right)


def _statements(statements: Iterable[words.Statement], console: Console, width: int) -> Iterator[Text]:
    for each in statements:
        level: Level = "error" if each.is_difference else "info"
        lines = [Text.assemble((each.subject, "bold"), f" {each.rest}"), *(Text(line, "dim") for line in each.details)]
        if each.example:
            lines.insert(1, change(each.example.left, each.example.right, _VALUE_WIDTH, null="no value"))
        yield from hanging(Text(f"{LEVEL_SIGNS[level]} ", LEVEL_STYLES[level]), lines, console, width)


def _whole_rows(label: str, rows: Sequence[RowKey]) -> Iterator[Text]:
    for row in rows[:_ROWS_SHOWN]:
        cells = (Text("null", "italic") if cell is None else Text(visible(cell), "cyan") for cell in row.values())
        yield Text.assemble((f"  {label}  ", "dim"), Text(" · ", "dim").join(cells))
