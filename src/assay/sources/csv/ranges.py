"""Reads a CSV file on a cluster, a range of bytes in each task.

A task cannot know what comes before its range: an open quote, the first letter beyond ASCII, the number of lines. So
each starts from a guess, and the file is read again for as long as the ranges before prove a guess wrong.
"""

import contextlib
import functools
import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import BinaryIO

import pyarrow as pa

from assay.engine import Engine, Table
from assay.engine.cluster.scans import not_the_same
from assay.errors import AssayError
from assay.sources import limits, text
from assay.sources.csv.lines import LINE, count_lines
from assay.sources.csv.parser import Parser, Remarks, parsable_lines
from assay.sources.layout import grid
from assay.sources.layout.grid import Block
from assay.sources.model import ReadContext, ReadLog
from assay.sources.paths import AnyPath, first_bytes, open_binary

_SPLITTABLE = ("utf-8", "ascii", "cp125", "cp437", "cp85", "iso8859", "koi8", "mac-")
"""Encodings in which the byte of a line feed is always one, and a line reads the same whatever came before."""
_STAMP_BYTES = 4 << 10


@dataclass(frozen=True)
class _Start:
    """What a range must know of the text before it."""

    encoding: str | None
    """It is None while all the text is ASCII."""
    unfinished: bytes = b""
    line: int = 0


@dataclass
class _Outcome:
    """What a task learnt from its range. Its line numbers count on from the line that it was given as its start."""

    encoding: str | None = None
    """The encoding that was detected in the range, if it needed one."""
    unfinished: bytes = b""
    lines: int = 0
    error: AssayError | None = None
    log: ReadLog = field(default_factory=ReadLog)
    remarks: Remarks = field(default_factory=Remarks)
    tail: Block | None = None
    """The last rows, among which a footer may start. `log` leaves out their misfits."""


def can_split(path: AnyPath, context: ReadContext, log: ReadLog) -> bool:
    """Whether tasks can read the file in ranges. Ask it once the first lines have been read."""
    sample = context.options.sample
    needs_only_first_rows = sample and sample.method != "random"
    if not context.engine.cluster or log.reading.compression or needs_only_first_rows:
        return False
    return (log.reading.encoding or "").startswith(_SPLITTABLE) and b"\n" in first_bytes(path, text.CHUNK_BYTES)


def read(path: AnyPath, parser: Parser, context: ReadContext, log: ReadLog) -> Table:
    cluster = context.engine.cluster
    assert cluster
    header = parser.header
    size = path.stat().st_size
    with open_binary(path) as file:
        stamp = _stamp(file, size)
        file.seek(0)
        first = next(text.chunks_before(file, size))  # the one that the layout was settled from
        head = first + file.readline(limits.MAX_LINE_BYTES) + b"\n"
    lines_above = itertools.islice(LINE.finditer(head), header.first_body_line - 1)
    body = min(max((line.end() for line in lines_above), default=0), size)
    parts = cluster.limits.parts_to_read(size - body)
    edges = [body + (size - body) * part // parts for part in range(parts + 1)]
    known = log.reading.encoding if context.options.encoding or not first.isascii() else None
    read_range = functools.partial(_read_range, path.absolute() if isinstance(path, Path) else path, stamp, parser)

    guessed = [_Start(known, line=header.first_body_line)] + [_Start(known)] * (parts - 1)
    while True:
        table, outcomes = cluster.produce(parts, functools.partial(read_range, edges, guessed))
        *starts, end = itertools.accumulate(outcomes, _following, initial=guessed[0])
        if _were_right(guessed, starts, outcomes):
            break
        guessed = starts

    if end.encoding and not known:
        text.note_encoding(log, end.encoding)
    grid.describe(header, log)
    shifts = [start.line - guess.line for guess, start in zip(guessed, starts, strict=True)]
    rows = table.rows - _account(outcomes, shifts, header.is_exact, log)
    grid.refuse_all_misfits(path.name, header, rows, log)
    context.progress(f"Reading {path.name}", size, size)
    return table.head(rows)


def _following(start: _Start, outcome: _Outcome) -> _Start:
    return _Start(start.encoding or outcome.encoding, outcome.unfinished, start.line + outcome.lines)


def _were_right(guessed: list[_Start], true: list[_Start], outcomes: list[_Outcome]) -> bool:
    """Whether no wrong guess has changed a range's rows. It raises the first error that no wrong guess has caused."""
    for guess, start, outcome in zip(guessed, true, outcomes, strict=True):
        if outcome.error and guess == start:
            raise outcome.error
        is_misread = start.encoding and outcome.encoding not in (None, start.encoding)
        if outcome.error or is_misread or guess.unfinished != start.unfinished:
            return False
    return True


def _account(outcomes: list[_Outcome], shifts: list[int], is_exact: bool, log: ReadLog) -> int:
    """Completes the log, and gives the number of rows that belong to a footer."""
    remarks = Remarks()
    tails = []
    for outcome, shift in zip(outcomes, shifts, strict=True):
        log.skipped.merge(outcome.log.skipped, shift)
        log.malformed.merge(outcome.log.malformed, shift)
        remarks.merge(outcome.remarks, shift)
        if outcome.tail:
            tails.append(outcome.tail.moved(shift))
    log.notes += remarks.notes()
    return sum(len(tail.rows) for tail in tails) - sum(map(len, grid.body(tails, log, is_exact=is_exact)))


def _read_range(
    path: AnyPath, stamp: bytes, parser: Parser, edges: list[int], starts: list[_Start], engine: Engine, part: int
) -> tuple[Table, _Outcome]:
    """Runs in a task. An error is returned and not raised, since a wrong guess may have caused it."""
    start = starts[part]
    outcome = _Outcome()

    def raw_chunks() -> Iterator[bytes]:
        with _same_file(path, edges[-1], stamp) as file:
            begin, end = (
                _line_start(file, edge, path.name) if edge > edges[0] else edge for edge in edges[part : part + 2]
            )
            file.seek(begin)
            yield from text.chunks_before(file, end)

    def line_of(chunk: int, offset: int) -> int:
        return start.line + count_lines(start.unfinished) + text.line_feeds(raw_chunks(), chunk, offset)

    def noted(encoding: str) -> None:
        outcome.encoding = encoding

    def blocks() -> Iterator[Block]:
        chunks = text.decoded(raw_chunks(), path, start.encoding, noted, line_of, is_start=not edges[part])
        is_last = part == len(starts) - 1
        line, outcome.unfinished = yield from parser.blocks(
            parsable_lines(chunks, path.name, parser.options),
            path.name,
            engine,
            start.line,
            start.unfinished,
            is_last=is_last,
        )
        outcome.lines = line - start.line

    try:
        return engine.store(parser.schema, _holding_back(blocks(), outcome)), outcome
    except AssayError as error:
        return engine.store(parser.schema, []), _Outcome(outcome.encoding, error=error)


def _stamp(file: BinaryIO, size: int) -> bytes:
    """Returns a digest of both ends of the file's first `size` bytes. Rows that are appended later do not change it."""
    import hashlib  # which would slow the start of every command

    digest = hashlib.sha256()
    for start in (0, max(size - _STAMP_BYTES, 0)):
        file.seek(start)
        digest.update(file.read(min(size, _STAMP_BYTES)))
    return digest.digest()


@contextlib.contextmanager
def _same_file(path: AnyPath, size: int, stamp: bytes) -> Iterator[BinaryIO]:
    try:
        with open_binary(path) as file:
            if _stamp(file, size) != stamp:
                raise not_the_same(path)
            yield file
    except FileNotFoundError:
        raise not_the_same(path) from None
    except PermissionError:
        raise AssayError(f"Spark's executors may not read {path}. Check its permissions.") from None


def _line_start(file: BinaryIO, offset: int, name: str) -> int:
    """Returns the start of the first line at or after the offset."""
    file.seek(offset - 1)
    if len(file.readline(limits.MAX_LINE_BYTES + 1)) > limits.MAX_LINE_BYTES:
        raise text.line_too_long(name)
    return file.tell()


def _holding_back(blocks: Iterable[Block], outcome: _Outcome) -> Iterator[pa.RecordBatch]:
    """Passes all rows on, and logs all but the tail, which only the driver can tell to be the end of the file."""
    for block in blocks:
        yield block.rows
        outcome.remarks.add(block)
        outcome.log.skipped.add(block.skipped.tolist())
        tail = replace(block, skipped=block.skipped[:0], remarks={})
        if outcome.tail and len(tail.lines) < grid.FOOTER_ROWS:
            tail = outcome.tail.joined(tail)
        elif outcome.tail:
            tail = replace(tail, misfits=outcome.tail.misfits + tail.misfits)
        outcome.tail = _last_rows(tail)
        passed = len(tail.misfits) - len(outcome.tail.misfits)
        outcome.log.malformed.add(row.line for row in tail.misfits[:passed])


def _last_rows(block: Block) -> Block:
    """Returns as much of the block's end as the search for a footer looks at."""
    lines = block.lines[-grid.FOOTER_ROWS :].copy()
    first_line = lines[0] if len(lines) == grid.FOOTER_ROWS else -1
    misfits = [row for row in block.misfits[-grid.NOTE_LINES :] if row.line > first_line]
    return replace(block, rows=block.rows[len(block.lines) - len(lines) :], lines=lines, misfits=misfits)
