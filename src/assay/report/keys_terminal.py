"""Keys and links as a terminal summary."""

import functools
import math
from collections.abc import Iterable, Iterator

from rich.cells import cell_len
from rich.console import Console, RenderableType
from rich.text import Text

from assay.phrases import counted
from assay.relations.model import Keys, NearKey, Offenders, TableKeys
from assay.report import keys_words as words
from assay.report.table_words import malformed
from assay.report.terminal import LaidOut, cut, fit, hanging, some_of
from assay.report.text import printable, visible

_NAME_WIDTH = 28
_VALUE_WIDTH = 30
_RUNS_OF_ROWS = 4


def render(keys: Keys) -> RenderableType:
    return LaidOut(functools.partial(_lines, keys))


def _lines(keys: Keys, console: Console, width: int) -> Iterator[Text]:
    yield Text(words.summary(keys), "bold")
    if any(table.sample for table in keys.tables):
        warning = "Sampled. A key may not hold for other rows, and an orphan's parent may be among them."
        yield from Text(warning, "bold yellow").wrap(console, width)
    if not keys.values_shown:
        yield Text("Cell values are left out.", "dim")

    name_width = min(
        max(cell_len(visible(name)) for name in ["Table", *(each.name for each in keys.tables)]),
        _NAME_WIDTH,
        width // 3,
    )
    rows_width = max(len(text) for text in ["Rows", *(f"{table.rows:,}" for table in keys.tables)])
    yield Text()
    yield Text(f"{fit('Table', name_width)}  {'Rows':>{rows_width}}  Keys, the likeliest first", "bold")
    yield Text("─" * width, "dim")
    for table in keys.tables:
        lead = Text(f"{fit(visible(table.name), name_width)}  {table.rows:>{rows_width},}  ")
        yield from hanging(lead, _table(keys, table, width - lead.cell_len), console, width)

    if keys.foreign_keys:
        yield Text()
        yield from _links(keys, console, width)


def _table(keys: Keys, table: TableKeys, room: int) -> Iterator[Text]:
    widest = len(table.all_keys[0]) if table.all_keys else math.inf
    groups = words.key_groups(keys, table)
    leading = [] if table.declared_keys else [near for near in table.near_keys if len(near.columns) <= widest]
    yield from _flaws(table.declared_keys, "is declared, but broken", room)
    yield from _flaws(leading, "is nearly a key", room)
    for at, (label, group) in enumerate(groups):
        first, *others = map(words.column_list, group)
        line = Text.assemble((f"{label}: " if label else "", "dim"), (first, "dim" if at else "bold"))
        yield line.append(cut("".join(f"  or {other}" for other in others), room), "dim")
    if not (groups or table.near_keys or table.declared_keys):
        yield Text("no key of up to three columns" if table.rows else "no rows", "dim")
    yield from _flaws([near for near in table.near_keys if near not in leading], "is nearly a key", room)
    if table.malformed.count:
        yield Text(f"! Malformed rows  {malformed(table.malformed)}", "yellow")
    for sentence in (*table.notes, *table.bounded):
        yield Text(printable(sentence), "dim")


def _flaws(near_keys: Iterable[NearKey], verdict: str, room: int) -> Iterator[Text]:
    for near in near_keys:
        for flaw, offenders in words.flaws(near):
            yield Text.assemble((f"! {words.column_list(near.columns)}", "yellow"), f" {verdict}: {flaw}")
            yield from (Text("  ") + line for line in _where(offenders, room - 2))


def _links(keys: Keys, console: Console, width: int) -> Iterator[Text]:
    links = keys.foreign_keys
    standings = [words.standing(keys, link) for link in links]
    children = [words.place(link.table, link.columns) for link in links]
    parents = [words.place(link.references, link.to) for link in links]
    room = width - len(" → ") - len("  Coverage") - max(len(f"  {each}".rstrip()) for each in standings)
    child_width = min(max(map(cell_len, ["Foreign key", *children])), room // 2)
    parent_width = min(max(map(cell_len, ["Parent", *parents])), room - child_width)
    yield Text(f"{fit('Foreign key', child_width)}   {fit('Parent', parent_width)}  Coverage", "bold")
    yield Text("─" * width, "dim")
    for link, child, parent, standing in zip(links, children, parents, standings, strict=True):
        style = "yellow" if link.orphans.count else ""
        coverage = (f"{words.coverage(link):>10}", style)
        yield Text.assemble(
            fit(child, child_width), (" → ", "dim"), fit(parent, parent_width), coverage, (f"  {standing}", style)
        )
        if link.orphans.count:
            lead = Text(f"  ! {counted(link.orphans.count, 'orphan')}  ", "yellow")
            yield from hanging(lead, _where(link.orphans, width - lead.cell_len), console, width)


def _where(offenders: Offenders, room: int) -> list[Text]:
    """Gives examples of the values, and then the rows, on a line of their own unless both fit on one."""
    rows = Text(words.where(offenders, _RUNS_OF_ROWS), "dim")
    shown = some_of((Text(cut(words.column_list(row), _VALUE_WIDTH), "cyan") for row in offenders.examples), room)
    if not shown:
        return [rows]
    return [Text.assemble(shown, "  ", rows)] if shown.cell_len + 2 + rows.cell_len <= room else [shown, rows]
