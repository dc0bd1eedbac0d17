"""Notes about particular rows of a CSV file, which gather their lines from all of its blocks."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from assay.sources.layout.grid import Block
from assay.sources.model import Lines, ReadLog

FITTED = "Rows padded or cut to the header's width: {lines}."
STRAY_QUOTES = "Rows with a stray quote, which was read as part of its cell: {lines}."
DOUBTFUL_QUOTES = "Quoted cells whose second line looks like a row: {lines}. If it is one, remove the stray quotes."
_LINES_NAMED = 10


class Remarks:
    """The lines that each of the notes above is about."""

    def __init__(self) -> None:
        self._lines: dict[str, Lines] = defaultdict(Lines)

    def add(self, block: Block) -> None:
        for remark, lines in block.remarks.items():
            self._lines[remark].add(lines.tolist())

    def merge(self, other: "Remarks", shift: int) -> None:
        for remark, lines in other._lines.items():
            self._lines[remark].merge(lines, shift)

    def notes(self) -> list[str]:
        return [remark.format(lines=_listed(lines)) for remark, lines in sorted(self._lines.items()) if lines.count]


def noting(blocks: Iterable[Block], log: ReadLog) -> Iterator[Block]:
    """Passes the blocks on, and keeps the log's notes up to date, since a sample may stop the reading at any block."""
    remarks = Remarks()
    for block in blocks:
        outdated = remarks.notes()
        remarks.add(block)
        log.notes[:] = [note for note in log.notes if note not in outdated] + remarks.notes()
        yield block


def _listed(found: Lines) -> str:
    named = ", ".join(map(str, found.lines[:_LINES_NAMED]))
    return f"{found.count:,} (lines: {named}{', ...' if found.count > _LINES_NAMED else ''})"
