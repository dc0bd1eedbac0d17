"""A CSV file read on a cluster, a range of bytes in each task.

A task cannot know what comes before its range: an open quote, the first letter beyond ASCII, the number of lines. So
each starts from a guess, and the file is read again for as long as the ranges before prove a guess wrong.
"""

import contextlib
import functools
import hashlib
import itertools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

import numpy as np
import pyarrow as pa

from assay.engine import Engine, Table
from assay.engine.cluster.scans import not_the_same
from assay.errors import AssayError
from assay.sources import limits, text
from assay.sources.csv.lines import LINE, count_lines
from assay.sources.csv.remarks import Remarks
from assay.sources.layout import grid
from assay.sources.layout.grid import Block
from assay.sources.model import ReadContext, ReadLog
from assay.sources.names import AnyPath

if TYPE_CHECKING:
    from assay.sources.csv.reader import Parser

_SPLITTABLE = ("utf-8", "ascii", "cp125", "cp437", "cp85", "iso8859", "koi8", "mac-")
"""Encodings in which the byte of a line feed is always one, and a line reads the same whatever came before."""
_STAMP_BYTES = 4 << 10


@dataclass(frozen=True)
class _Start:
    encoding: str | None
    """None while all is ASCII."""
    unfinished: bytes = b""
    line: int = 0


@dataclass
class _Outcome:
    """Its lines count from those of its start."""

    encoding: str | None = None
    """Set if the range needed one."""
    unfinished: bytes = b""
    lines: int = 0
    error: AssayError | None = None
    log: ReadLog = field(default_factory=ReadLog)
    remarks: Remarks = field(default_factory=Remarks)
    tail: Block | None = None
    """The last rows, among which a footer may start. `log` leaves out their misfits."""


def can_split(path: AnyPath, context: ReadContext, log: ReadLog) -> bool:
    """Asked once the first lines have been read. A sample of the first rows needs no more than the driver."""
    sample, encoding = context.options.sample, log.reading.encoding or ""
    if not context.engine.cluster or log.reading.compression or (sample and sample.method != "random"):
        return False
    with path.open("rb") as file:
        return encoding.startswith(_SPLITTABLE) and b"\n" in file.read(text.CHUNK_BYTES)


def read(path: AnyPath, parser: "Parser", context: ReadContext, log: ReadLog) -> Table:
    cluster, header, size = context.engine.cluster, parser.header, path.stat().st_size
    assert cluster
    place = path.absolute() if isinstance(path, Path) else path
    with path.open("rb") as file:
        stamp = _stamp(file, size)
        file.seek(0)
        first = next(text.chunks_before(file, size))  # the one that the layout was settled from
        above = itertools.islice(
            LINE.finditer(first + file.readline(limits.MAX_LINE_BYTES) + b"\n"), header.first_body_line - 1
        )
    body = min(max((line.end() for line in above), default=0), size)
    parts = cluster.limits.parts_to_read(size - body)
    edges = [body + (size - body) * part // parts for part in range(parts + 1)]
    known = log.reading.encoding if context.options.encoding or not first.isascii() else None

    starts = [_Start(known, line=header.first_body_line), *[_Start(known)] * (parts - 1)]
    while True:
        table, outcomes = cluster.produce(parts, functools.partial(_read_range, place, stamp, parser, edges, starts))
        guessed, starts = starts, list(itertools.accumulate(outcomes, _following, initial=starts[0]))
        if _were_right(guessed, starts, outcomes):
            break
        starts.pop()

    if (encoding := starts[-1].encoding) and not known:
        text.note_encoding(log, encoding)
    grid.describe(header, log)
    footer_rows = _account(
        outcomes, [true.line - guess.line for guess, true in zip(guessed, starts, strict=False)], header.is_exact, log
    )
    grid.refuse_all_misfits(path.name, header, table.rows - footer_rows, log)
    context.progress(f"Reading {path.name}", size, size)
    return table.head(table.rows - footer_rows)


def _following(start: _Start, outcome: _Outcome) -> _Start:
    return _Start(start.encoding or outcome.encoding, outcome.unfinished, start.line + outcome.lines)


def _were_right(guessed: list[_Start], true: list[_Start], outcomes: list[_Outcome]) -> bool:
    """Raises the first error that no wrong guess has caused."""
    for guess, start, outcome in zip(guessed, true, outcomes, strict=False):
        if outcome.error and guess == start:
            raise outcome.error
        is_misread = start.encoding and outcome.encoding not in (None, start.encoding)
        if outcome.error or is_misread or guess.unfinished != start.unfinished:
            return False
    return True


def _account(outcomes: list[_Outcome], shifts: list[int], is_exact: bool, log: ReadLog) -> int:
    """Completes the log, and gives the number of rows that belong to a footer."""
    remarks, tails = Remarks(), []
    for outcome, shift in zip(outcomes, shifts, strict=True):
        log.skipped.merge(outcome.log.skipped, shift)
        log.malformed.merge(outcome.log.malformed, shift)
        remarks.merge(outcome.remarks, shift)
        tails += [outcome.tail.moved(shift)] if outcome.tail else []
    log.notes += remarks.notes()
    return sum(len(tail.rows) for tail in tails) - sum(map(len, grid.body(tails, log, is_exact=is_exact)))


def _read_range(
    path: AnyPath, stamp: bytes, parser: "Parser", edges: list[int], starts: list[_Start], engine: Engine, part: int
) -> tuple[Table, _Outcome]:
    start, outcome = starts[part], _Outcome()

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
            parser.lines(chunks, path.name), path.name, engine, start.line, start.unfinished, is_last=is_last
        )
        outcome.lines = line - start.line

    try:
        return engine.store(parser.schema, _holding_back(blocks(), outcome)), outcome
    except AssayError as error:
        return engine.store(parser.schema, []), _Outcome(outcome.encoding, error=error)


def _stamp(file: BinaryIO, size: int) -> bytes:
    """Of both ends. Rows that are appended later leave it as it is."""
    digest = hashlib.sha256()
    for start in (0, max(size - _STAMP_BYTES, 0)):
        file.seek(start)
        digest.update(file.read(min(size, _STAMP_BYTES)))
    return digest.digest()


@contextlib.contextmanager
def _same_file(path: AnyPath, size: int, stamp: bytes) -> Iterator[BinaryIO]:
    try:
        with path.open("rb") as file:
            if _stamp(file, size) != stamp:
                raise not_the_same(path)
            yield file
    except FileNotFoundError:
        raise not_the_same(path) from None
    except PermissionError:
        raise AssayError(f"Spark's executors may not read {path}. Check its permissions.") from None


def _line_start(file: BinaryIO, offset: int, name: str) -> int:
    """The first at or after the offset."""
    file.seek(offset - 1)
    if len(file.readline(limits.MAX_LINE_BYTES + 1)) > limits.MAX_LINE_BYTES:
        raise text.line_too_long(name)
    return file.tell()


def _holding_back(blocks: Iterable[Block], outcome: _Outcome) -> Iterator[pa.RecordBatch]:
    """Passes all rows on, and logs all but the tail."""
    for block in blocks:
        yield block.rows
        outcome.remarks.add(block)
        outcome.log.skipped.add(block.skipped.tolist())
        tail = replace(block, skipped=block.skipped[:0], remarks={})
        if outcome.tail:
            tail = (
                outcome.tail.joined(tail)
                if len(tail.lines) < grid.FOOTER_ROWS
                else replace(tail, misfits=outcome.tail.misfits + tail.misfits)
            )
        lines = np.array(tail.lines[-grid.FOOTER_ROWS :])
        first = lines[0] if len(lines) == grid.FOOTER_ROWS else -1
        misfits = [row for row in tail.misfits[-grid.NOTE_LINES :] if row.line > first]
        outcome.log.malformed.add(row.line for row in tail.misfits[: len(tail.misfits) - len(misfits)])
        outcome.tail = replace(tail, rows=tail.rows[len(tail.lines) - len(lines) :], lines=lines, misfits=misfits)
