"""What a fix changed, and what it left."""

import functools
from collections.abc import Iterator

from rich.cells import cell_len
from rich.console import Console, RenderableType
from rich.text import Text

from assay.phrases import counted
from assay.quality.model import Example, Fix, TableFix
from assay.report.check_words import kind_label, telling_examples
from assay.report.terminal import LaidOut, change, fit, heading, malformed_rows, some_of
from assay.report.text import printable, visible

_CHANGES_SHOWN = 40
_NAME_WIDTH = 22
_VALUE_WIDTH = 20


def render(fix: Fix) -> RenderableType:
    return LaidOut(functools.partial(_lines, fix))


def _lines(fix: Fix, console: Console, width: int) -> Iterator[Text]:
    changed = sum(table.changed for table in fix.tables)
    done = f"Changed {counted(changed, 'cell')}" if changed else "Changed nothing"
    wrote = f", and wrote {printable(fix.output)}" if fix.output else ""
    yield from Text.assemble((done, "bold"), wrote).wrap(console, width)
    for table in fix.tables:
        yield Text()
        yield from heading(table, counted(table.rows, "row"), console, width)
        yield from malformed_rows(table.malformed, console, width)
        if table.changes:
            yield Text()
            yield from _changes(table, width)
        if table.left:
            yield Text()
            left = f"Left for you to judge: {counted(table.left, 'flagged cell or row', 'flagged cells or rows')}"
            yield from Text(f"{left} with no safe fix. `assay check` shows where.", "dim").wrap(console, width)


def _example(example: Example) -> Text:
    address = f"{printable(example.address)} " if example.address else ""
    return Text.assemble((address, "dim"), change(example.value, example.suggestion, _VALUE_WIDTH))


def _changes(table: TableFix, width: int) -> Iterator[Text]:
    shown = sorted(table.changes, key=lambda entry: -entry.count)[:_CHANGES_SHOWN]
    rows = [("Column", "Reason", "Cells")]
    rows += [(visible(entry.column), kind_label(entry.kind), f"{entry.count:,}") for entry in shown]
    names, reasons, counts = (min(max(map(cell_len, cells)), _NAME_WIDTH) for cells in zip(*rows, strict=True))
    head, *leads = (f"{fit(name, names)}  {fit(reason, reasons)}  {count:>{counts}}  " for name, reason, count in rows)
    yield Text(head + ("Examples" if any(map(telling_examples, shown)) else ""), "bold")
    yield Text("─" * width, "dim")
    for lead, entry in zip(leads, shown, strict=True):
        examples = map(_example, telling_examples(entry))
        yield Text.assemble(lead, some_of(examples, width - cell_len(lead)))
    if rest := len(table.changes) - len(shown):
        yield Text(f"and {rest:,} more, which --changes FILE lists", "dim")
