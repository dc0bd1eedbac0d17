"""A job's run as a terminal summary, step by step."""

import functools
from collections.abc import Iterator

from rich.cells import cell_len
from rich.console import Console, Group, RenderableType
from rich.text import Text

from assay.report import run_words
from assay.report.run_model import JobRun
from assay.report.terminal import LaidOut, fit, hanging, heading, malformed_rows
from assay.report.text import printable, visible
from assay.runs import StepResult, Tabulation
from assay.sources.model import Described

_ROWS_SHOWN = 30
_CELL_WIDTH = 36


def render(run: JobRun) -> RenderableType:
    parts: list[RenderableType] = [LaidOut(functools.partial(_heading, run))]
    parts += [LaidOut(functools.partial(_source, source)) for source in run.sources]
    for result in run.results:
        parts.append(LaidOut(functools.partial(_step, result)))
        if result.report is not None:
            parts += [Text(), result.report]  # type: ignore[list-item]
    return Group(*parts)


def _heading(run: JobRun, console: Console, width: int) -> Iterator[Text]:
    yield Text.assemble(
        (visible(run.job), "bold"), "  ", (run.status, "green" if run.status == "succeeded" else "bold red")
    )
    yield from Text(run_words.verdict(run)).wrap(console, width)


def _source(source: Described, console: Console, width: int) -> Iterator[Text]:
    yield Text()
    yield from heading(source, run_words.rows_read(source), console, width)
    yield from malformed_rows(source.malformed, console, width)


def _step(result: StepResult, console: Console, width: int) -> Iterator[Text]:
    yield Text()
    lead = Text.assemble(("✓ ", "green") if result.passed else ("× ", "red"), (visible(result.step), "bold"), "  ")
    yield from hanging(lead, [Text(printable(result.summary))], console, width)
    for tabulation in result.tabulations:
        if tabulation.rows:
            yield from _tabulation(tabulation, width)


def _tabulation(tabulation: Tabulation, width: int) -> Iterator[Text]:
    """Yields a table. Columns that do not fit go into further blocks, each of which repeats the first column."""
    shown = tabulation.rows[:_ROWS_SHOWN]
    rows = [
        [visible(name) for name in tabulation.columns],
        *([run_words.cell(value) for value in row] for row in shown),
    ]
    widths = [min(max(map(cell_len, cells)), _CELL_WIDTH) for cells in zip(*rows, strict=True)]
    is_text = [all(isinstance(row[at], str | None) for row in shown) for at in range(len(widths))]
    blocks: list[list[int]] = [[0]]
    for at in range(1, len(widths)):
        if len(blocks[-1]) > 1 and sum(widths[each] + 2 for each in (*blocks[-1], at)) > width:
            blocks.append([0])
        blocks[-1].append(at)

    def placed(text: str, at: int) -> str:
        return fit(text if is_text[at] else text.rjust(widths[at]), widths[at])

    yield Text()
    yield Text(f"  {printable(tabulation.title)}", "bold")
    for block in blocks:
        for number, row in enumerate(rows):
            yield Text("".join(f"  {placed(row[at], at)}" for at in block), "" if number else "dim")
    if rest := len(tabulation.rows) - len(shown):
        yield Text(f"  and {rest:,} more, which --json and -o FILE.html list", "dim")
