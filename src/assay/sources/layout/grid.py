"""Turns the blocks of a CSV file or a sheet into a table's rows, and accounts for every line left out."""

import functools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from assay.errors import AssayError
from assay.sources.layout.footer import find_footer
from assay.sources.layout.header import Header
from assay.sources.layout.rows import TextRow
from assay.sources.model import ReadLog, Stream
from assay.sources.names import unique_names
from assay.sources.stored import Stored
from assay.values.buffers import Bools, Ints, as_numpy, is_blank

FOOTER_ROWS = 60
NOTE_LINES = 1_000
"""A footer is sought among so many of the last rows, and so many of the last misfits."""


@dataclass(frozen=True)
class Block:
    """A stretch of a file's body."""

    rows: pa.RecordBatch
    lines: Ints
    """The line on which each row starts."""
    misfits: list[TextRow]
    """The rows that have the wrong number of cells."""
    skipped: Ints
    """The lines that hold no data: empty ones, rulers, and repeats of the header."""
    remarks: dict[str, Ints] = field(default_factory=dict)
    """The lines of the rows that each of the CSV parser's notes is about."""

    def moved(self, lines: int) -> "Block":
        misfits = [TextRow(row.line + lines, row.cells) for row in self.misfits]
        remarks = {remark: own + lines for remark, own in self.remarks.items()}
        return Block(self.rows, self.lines + lines, misfits, self.skipped + lines, remarks)

    def joined(self, later: "Block") -> "Block":
        return Block(
            pa.concat_batches([self.rows, later.rows]),
            np.concatenate([self.lines, later.lines]),
            self.misfits + later.misfits,
            np.concatenate([self.skipped, later.skipped]),
        )


def text_schema(header: Header) -> pa.Schema:
    return pa.schema([(name, pa.string()) for name in unique_names(" ".join(name.split()) for name in header.names)])


def make_block(
    rows: pa.RecordBatch, lines: Ints, misfits: Sequence[TextRow], header: Header, text: bytes | None = None
) -> Block:
    """Sets aside empty rows, and the repeats of the header that joining files leaves behind.

    `text` is what a CSV file's `lines` count in. It tells a row of empty cells from an empty line.
    """
    # With one column, a null is an empty line, and `""` is a row whose cell is missing.
    idle = as_numpy(rows[0].is_null()) if rows.num_columns == 1 else _rows_equal_to(rows, [""] * rows.num_columns)
    if header.is_unmistakable and rows.num_columns > 1:
        idle |= _rows_equal_to(rows, header.names)
    if header.is_exact and text and idle.any():
        idle = idle & (np.fromiter(map(len, text.splitlines()), np.int64)[lines] == 0)
    drawn = {row.line for row in misfits if not row.filled or (row.is_ruler and not header.is_exact)}
    skipped = np.concatenate([lines[idle], np.array(sorted(drawn), np.int64)])
    if idle.any():
        rows, lines = rows.filter(pa.array(~idle)), lines[~idle]
    return Block(rows, lines, [row for row in misfits if row.line not in drawn], skipped)


def _rows_equal_to(rows: pa.RecordBatch, cells: Sequence[str]) -> Bools:
    equal = np.ones(rows.num_rows, bool)
    for position, cell in enumerate(cells):
        column = rows.column(position)
        equal &= as_numpy(pc.equal(column, cell)) if cell else is_blank(column)
        if not equal.any():
            break
    return equal


def stream_of(name: str, header: Header, blocks: Iterable[Block], log: ReadLog) -> Stream:
    def batches() -> Iterator[pa.RecordBatch]:
        rows = 0
        for batch in body(blocks, log, is_exact=header.is_exact):
            rows += len(batch)
            yield batch
        refuse_all_misfits(name, header, rows, log)

    describe(header, log)
    return Stream(text_schema(header), batches())


def describe(header: Header, log: ReadLog) -> None:
    """Logs the header, the lines skipped around it, and its notes."""
    names = list(zip(text_schema(header).names, header.names, strict=True))
    log.reading.header_line = header.line
    log.skipped.add(line for line in range(1, header.first_body_line) if line not in header.lines)
    log.notes += header.notes
    log.stored = {name: Stored(heading=given) for name, given in names}
    log.unnamed = [name for name, given in names if not given and not header.is_exact]


def refuse_all_misfits(name: str, header: Header, rows: int, log: ReadLog) -> None:
    if not rows and log.malformed.count:
        raise AssayError(
            f"No row of {name} has the {len(header.names)} cells of its header on line {header.line}. "
            "Name the header's line with --header-row, or pass --no-header or --delimiter."
        )


def body(blocks: Iterable[Block], log: ReadLog, *, is_exact: bool) -> Iterator[pa.RecordBatch]:
    """Yields the rows without the footer, and logs the other lines. The last blocks are held back until the end."""
    if is_exact:
        yield from (_logged(block, log) for block in blocks)
        return
    held: list[Block] = []
    for block in blocks:
        if len(block.lines) >= FOOTER_ROWS:  # any footer lies in this block or a later one
            yield from (_logged(earlier, log) for earlier in held)
            held = []
        elif sum(len(later.lines) for later in held[1:]) >= FOOTER_ROWS:
            yield _logged(held.pop(0), log)
        held.append(block)
    if held:
        yield _logged(_without_footer(functools.reduce(Block.joined, held), log), log)


def _logged(block: Block, log: ReadLog) -> pa.RecordBatch:
    log.skipped.add(block.skipped.tolist())
    log.malformed.add(row.line for row in block.misfits)
    return block.rows


def _without_footer(block: Block, log: ReadLog) -> Block:
    first = max(0, len(block.lines) - FOOTER_ROWS)
    columns = [column.fill_null("").to_pylist() for column in block.rows.slice(first).columns]
    tail = [
        TextRow(line, [cell.strip() for cell in cells], 1 + "".join(cells).count("\n"))
        for line, *cells in zip(block.lines[first:].tolist(), *columns, strict=True)
    ]
    tail += [row for row in block.misfits[-NOTE_LINES:] if tail and row.line > tail[0].line]
    tail.sort(key=lambda row: row.line)
    footer = find_footer(tail, block.rows.num_columns)
    start = footer.start
    log.notes += footer.notes
    if start == len(tail):
        return block
    kept = int(np.searchsorted(block.lines, tail[start].line))
    return Block(
        block.rows.slice(0, kept),
        block.lines[:kept],
        [row for row in block.misfits if row.line < tail[start].line],
        np.concatenate([block.skipped, [row.line for row in tail[start:]]]),
    )
