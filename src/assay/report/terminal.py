"""Parts of terminal reports. They take plain text and never read it as markup."""

import math
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

from rich.cells import cell_len, set_cell_size
from rich.console import Console, ConsoleOptions, RenderResult
from rich.text import Text

from assay.report.oddities import Level
from assay.report.table_words import how_read, malformed, sampling
from assay.report.text import printable, visible
from assay.sources.model import Described, Lines

MAX_WIDTH = 100
# Each level has a sign of its own, for terminals and readers without colour.
LEVEL_SIGNS: dict[Level, str] = {"error": "×", "warning": "!", "info": "·"}
LEVEL_STYLES: dict[Level, str] = {"error": "red", "warning": "yellow", "info": "blue"}
# A full block would touch the line above.
_BLOCKS = "▁▂▃▄▅▆▇"
_RUNS_OF_LINES = 4


@dataclass(frozen=True)
class LaidOut:
    """A report that lays out its own lines for a width, since rich's tables take seconds for a thousand rows."""

    lines: Callable[[Console, int], Iterable[Text]]

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        width = min(options.max_width, MAX_WIDTH)
        for line in self.lines(console, width):
            line.rstrip()
            line.truncate(width, overflow="ellipsis")
            yield from line.render(console, end="\n")


def heading(table: Described, aside: str | Text, console: Console, width: int) -> Iterator[Text]:
    yield Text.assemble((cut(visible(table.name), width // 2), "bold"), "  ", aside)
    if table.narrowing:
        yield from Text(printable(str(table.narrowing)), "bold yellow").wrap(console, width)
    if table.sample:
        yield from Text(f"A sample: {sampling(table.sample)}", "bold yellow").wrap(console, width)
    for sentence in (" · ".join(how_read(table, _RUNS_OF_LINES)), *map(printable, table.notes)):
        yield from Text(sentence, "dim").wrap(console, width)


def malformed_rows(lines: Lines, console: Console, width: int) -> Iterator[Text]:
    if lines.count:
        yield from Text(f"! Malformed rows  {malformed(lines)}", "yellow").wrap(console, width)


def hanging(lead: Text, paragraphs: Iterable[Text], console: Console, width: int) -> Iterator[Text]:
    """Yields paragraphs that wrap to the right of a lead, which stands on the first line."""
    indent = lead.cell_len
    for paragraph in filter(None, paragraphs):
        for line in paragraph.wrap(console, max(width - indent, 10)):
            yield Text.assemble(lead, line)
            lead = Text(" " * indent)
    if lead.plain.strip():
        yield lead


def cut(text: str, width: int) -> str:
    return text if cell_len(text) <= width else set_cell_size(text, max(width - 1, 0)) + "…"


def fit(text: str, width: int) -> str:
    """Pads or cuts text to exactly `width` cells. A long name keeps its end, since like names often differ there."""
    if cell_len(text) > width:
        tail = set_cell_size(text[::-1], width // 3)[::-1]
        text = set_cell_size(text, width - 1 - width // 3) + "…" + tail
    return set_cell_size(text, width)


def sparkline(counts: Sequence[int], width: int) -> str:
    """Returns a histogram in `width` cells. Each shows the mean of its bins, and is blank only if they are empty."""
    cells = min(len(counts), width)
    groups = [counts[at * len(counts) // cells : (at + 1) * len(counts) // cells] for at in range(cells)]
    means = [sum(group) / len(group) for group in groups]
    peak = max(means)
    return "".join(_BLOCKS[math.ceil(mean / peak * len(_BLOCKS)) - 1] if mean else " " for mean in means).ljust(width)


def change(value: str | None, suggestion: str | None, width: int, *, null: str | None = None) -> Text:
    """Returns a cell's value, and an arrow to the suggested one. Given a word for `null`, None is a suggestion too."""

    def cell(text: str | None, style: str) -> tuple[str, str]:
        return (cut(visible(text), width), style) if text else ((text is None and null) or "empty", "italic")

    if suggestion is None and not null:
        return Text.assemble(cell(value, "cyan"))
    alike = len(os.path.commonprefix([value or "", suggestion or ""]))  # noqa: RUF071 - these are no paths
    if value and suggestion and alike >= width - 1:  # cutting the ends would leave two equal texts
        start = alike - width // 2
        value, suggestion = f"…{value[start:]}", f"…{suggestion[start:]}"
    return Text.assemble(cell(value, "cyan"), (" → ", "dim"), cell(suggestion, "green"))


def some_of(items: Iterable[Text], room: int) -> Text:
    """Joins as many items as fit on a line, and at least one."""
    line = Text()
    for item in items:
        if line and line.cell_len + 3 + item.cell_len > room:
            break
        line.append(" · " if line else "", "dim").append(item)
    return line
