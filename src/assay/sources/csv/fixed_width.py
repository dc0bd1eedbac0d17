"""Reads text files whose columns stand at fixed positions, counted in characters."""

import functools
import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from assay.errors import AssayError
from assay.sources import limits
from assay.sources.model import Found, ReadContext, ReadLog, Stream
from assay.sources.names import table_name, unique_names
from assay.sources.text import text_lines
from assay.values.buffers import Ints, as_numpy, is_ascii, trim, where


@dataclass(frozen=True)
class FixedWidthLayout:
    widths: Sequence[int] | int
    """One number is the width of every column."""
    trim: bool
    short_lines: bool
    """Whether a line may end before its last column does."""


def find(path: Path, layout: FixedWidthLayout, context: ReadContext) -> Found:
    if not path.is_file():
        raise AssayError(f"There is no file {path}.")
    return Found(table_name(path), str(path), functools.partial(_read, path, layout, context))


def _read(path: Path, layout: FixedWidthLayout, context: ReadContext, log: ReadLog) -> Stream:
    above = 1 if context.options.header_row is None else context.options.header_row
    chunks = text_lines(path, context, log)
    start = next(chunks, pa.array([], pa.string()))
    if len(start) < max(above, 1):
        raise AssayError(f"{path.name} has no line {max(above, 1)}.")
    first: str = start[above - 1].as_py() if above else next(filter(None, (line.as_py() for line in start)), "")
    widths = layout.widths
    if isinstance(widths, int):
        widths = [widths] * max(1, math.ceil(len(first) / widths))
    limits.check_columns(path.name, len(widths))
    spans = list(itertools.pairwise([0, *itertools.accumulate(widths)]))
    length = sum(widths)
    if above and first[length:].strip():
        raise AssayError(f"The header of {path.name} has {len(first)} characters, but the widths add up to {length}.")
    names = unique_names(first[begin:end].strip() if above else "" for begin, end in spans)
    log.reading.format, log.reading.header_line = "fixed-width", above or None
    log.skipped.add(range(1, above))

    def parse(lines: pa.Array) -> tuple[pa.RecordBatch, Ints, Ints]:
        """Returns the rows, the positions of the empty lines, and those of the malformed ones."""
        lengths = as_numpy(pc.utf8_length(lines))
        fits = (lengths == length) | ((lengths < length) & layout.short_lines)
        is_empty = lengths == 0
        if (lengths != length).any():  # spaces after the last column, and the mark with which DOS ends a file
            used = as_numpy(pc.utf8_length(pc.utf8_rtrim(lines, " \t\x1a")))
            fits |= (lengths > length) & (used <= length)
            is_empty = (used == 0) & (lengths != length)
        fits &= ~is_empty
        columns = [_cut(where(lines, fits), begin, end) for begin, end in spans]
        rows = pa.record_batch([trim(cells) if layout.trim else cells for cells in columns], names)
        return rows, np.flatnonzero(is_empty), np.flatnonzero(~fits & ~is_empty)

    def batches() -> Iterator[pa.RecordBatch]:
        line = above + 1
        total = 0
        for rows, empty, malformed in context.engine.map(parse, itertools.chain([start[above:]], chunks)):
            log.skipped.add((empty + line).tolist())
            log.malformed.add((malformed + line).tolist())
            line += len(rows) + len(empty) + len(malformed)
            total += len(rows)
            yield rows
        if log.malformed.count and not total:
            raise AssayError(f"No row of {path.name} has the {length} characters that the widths add up to.")

    return Stream(pa.schema([(name, pa.string()) for name in names]), batches())


def _cut(lines: pa.Array, begin: int, end: int) -> pa.Array:
    if is_ascii(lines):  # bytes need no counting from the line's start
        return pc.binary_slice(lines.view(pa.binary()), begin, end).view(pa.string())
    return pc.utf8_slice_codeunits(lines, begin, end)
