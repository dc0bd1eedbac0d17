"""A match as a terminal summary: what it found, and which columns it went by."""

import functools
import textwrap
from collections.abc import Collection, Iterator, Sequence

from rich.console import Console, RenderableType
from rich.text import Text

from assay.matching.summary import Match, Pair
from assay.phrases import counted
from assay.report import match_words as words
from assay.report.terminal import LaidOut, hanging, heading, malformed_rows
from assay.report.text import printable, visible

_CLUSTERS_SHOWN = 5
_PAIRS_SHOWN = 3
_NARROWEST = 8


def render(match: Match) -> RenderableType:
    return LaidOut(functools.partial(_lines, match))


def _lines(match: Match, console: Console, width: int) -> Iterator[Text]:
    yield from Text(words.verdict(match), "bold").wrap(console, width)
    if len(match.tables) > 1:
        yield Text(f"{counted(match.linked, 'entity is', 'entities are')} in more than one source")
    if match.duplicates:  # Underscores stand in for the spaces at which the line must not break.
        bands = " · ".join(f"{band['count']:,} with {band['label']}".replace(" ", "_") for band in words.bands(match))
        yield from (Text(line.replace("_", " ").strip("· "), "dim") for line in textwrap.wrap(bands, width))
    for table in match.tables:
        yield Text()
        yield from heading(table, counted(table.rows, "row"), console, width)
        yield from malformed_rows(table.malformed, console, width)
    sections = [
        _fields(match, console, width),
        _largest(match, width),
        _doubtful(match, console, width),
        *(_explained(match, pair, console, width) for pair in match.explained),
        Text(f"Wrote {printable(', '.join(match.written))}").wrap(console, width) if match.written else (),
    ]
    for lines in filter(None, map(list, sections)):
        yield Text()
        yield from lines


def _fields(match: Match, console: Console, width: int) -> Iterator[Text]:
    rows: list[list[str | Text]] = [
        [words.columns(each), words.role(each), _bits(each.typical), _bits(each.weights.get("different", 0))]
        for each in match.fields
    ]
    if rows:
        yield from _grid(["Column", "Compared as", "If same", "If different"], rows, width, right=(2, 3))
    for reason, names in words.unused(match).items():
        yield from hanging(
            Text("Left out  ", "dim"), [Text.assemble(", ".join(names), (f": {reason}", "dim"))], console, width
        )


def _largest(match: Match, width: int) -> Iterator[Text]:
    rows: list[list[str | Text]] = [
        [str(each.entity_id), f"{each.rows:,}", Text(words.gist(match, each.members[0].values), "cyan")]
        for each in match.largest[:_CLUSTERS_SHOWN]
    ]
    if rows:
        yield from _grid(["Largest entities", "Rows", _if_shown(match, "First row")], rows, width, right=(1,))


def _doubtful(match: Match, console: Console, width: int) -> Iterator[Text]:
    doubtful = match.doubtful
    if not doubtful.count:
        return
    rows: list[list[str | Text]] = []
    for pair in doubtful.pairs[:_PAIRS_SHOWN]:
        left = Text(words.gist(match, [each.left for each in pair.evidence.fields]), "cyan")
        right = Text(words.gist(match, [each.right for each in pair.evidence.fields]), "cyan")
        rows.append([f"{words.chance(pair.probability)} {words.decision(pair)}", str(pair.left.row), left])
        rows.append(["", str(pair.right.row), right])
    yield from _grid(["Most doubtful", "Row", _if_shown(match, "Values")], rows, width, right=(1,))
    first = doubtful.pairs[0]
    hint = f"--review FILE lists them, and --explain {first.left.row},{first.right.row} shows the evidence."
    totals = f"{counted(doubtful.count, 'doubtful pair')}, {doubtful.merged:,} merged."
    yield from Text(f"{totals} {hint}", "dim").wrap(console, width)


def _explained(match: Match, pair: Pair, console: Console, width: int) -> Iterator[Text]:
    evidence = pair.evidence
    title = f"Rows {words.row(match, pair.left)} and {words.row(match, pair.right)}"
    yield Text.assemble((title, "bold"), f"  {words.decision(pair)}, probability {words.chance(evidence.probability)}")
    rows: list[list[str | Text]] = []
    for field in evidence.fields:
        if field.level != "missing" or field.left or field.right:
            values = (Text(visible(value or ""), "cyan") for value in (field.left, field.right))
            level = f"{field.level} *" if field.reasons else field.level
            rows.append([visible(field.field), *values, level, _bits(field.weight)])
    rows.append(["Prior", "", "", "", _bits(evidence.prior)])
    rows += [["Adjustment *", "", "", "", _bits(each.weight)] for each in evidence.adjustments]
    rows.append([Text("Total", "bold"), "", "", "", _bits(evidence.total)])
    heads = [_if_shown(match, f"Row {each.row}") for each in (pair.left, pair.right)]
    yield from _grid(["Field", *heads, "Level", "Weight"], rows, width, right=(4,))
    notes = [f"{visible(each.field)}: {words.reasons(each)}" for each in evidence.fields if each.reasons]
    for note in (*notes, *(f"Adjustment: {each.reason}" for each in evidence.adjustments)):
        yield from hanging(Text("* ", "dim"), [Text(note, "dim")], console, width)
    if caveat := words.caveat(match, pair):
        yield from Text(caveat).wrap(console, width)


def _if_shown(match: Match, heading: str) -> str:
    """Returns the heading of a column of values, or nothing if values are left out, so that the column vanishes."""
    return heading if match.values_shown else ""


def _bits(weight: float) -> Text:
    if not weight:
        return Text(words.bits(weight), "dim")
    return Text(words.bits(weight), "green" if weight > 0 else "red")


def _grid(
    heads: Sequence[str], rows: Sequence[Sequence[str | Text]], width: int, right: Collection[int]
) -> Iterator[Text]:
    """Yields a table whose columns at the positions `right` are aligned right. The widest are cut until it fits."""
    lines = [[Text(head, "bold") for head in heads], *([Text.assemble(cell) for cell in row] for row in rows)]
    widths = [min(max(cell.cell_len for cell in column), width) for column in zip(*lines, strict=True)]
    while sum(widths) + 2 * (len(widths) - 1) > width and max(widths) > _NARROWEST:
        widths[widths.index(max(widths))] -= 1
    for number, line in enumerate(lines):
        for place, cell in enumerate(line):
            cell.truncate(widths[place], overflow="ellipsis")
            cell.align("right" if place in right else "left", widths[place])
        yield Text("  ").join(cell for cell, size in zip(line, widths, strict=True) if size)
        if not number:
            yield Text("─" * (sum(size + 2 for size in widths if size) - 2), "dim")
