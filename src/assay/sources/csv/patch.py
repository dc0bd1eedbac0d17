"""Copies a delimited file with some cells changed. Every other byte stays: encoding, line ends, quotes and titles."""

import codecs
import itertools
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from assay.engine import Table
from assay.errors import AssayError
from assay.sources.csv.dialect import Dialect
from assay.sources.csv.lines import CUT, cut_at, line_starts
from assay.sources.csv.reader import settle_layout
from assay.sources.csv.writer import csv_fields, csv_lines
from assay.sources.layout.grid import Block
from assay.sources.model import CsvStyle, ReadContext, ReadLog
from assay.sources.paths import AnyPath
from assay.sources.text import unpacked_chunks
from assay.values.buffers import Bools, Ints, as_numpy, from_numpy, text_buffers

_PAST_THE_LAST_LINE = np.iinfo(np.int64).max - 1


class ChangeQueue:
    """Hands out a table of changes, which is sorted by `row`, a stretch of rows at a time."""

    def __init__(self, changes: Table) -> None:
        self._coming, self._waiting = changes.batches(), pa.RecordBatch.from_pylist([], changes.schema)

    def take_until(self, last_row: int) -> pa.RecordBatch:
        while not len(self._waiting) or self._waiting["row"][-1].as_py() <= last_row:
            if (more := next(self._coming, None)) is None:
                break
            self._waiting = pa.concat_batches([self._waiting, more])
        count = int(np.searchsorted(as_numpy(self._waiting["row"]), last_row, side="right"))
        due, self._waiting = self._waiting[:count], self._waiting[count:]
        return due


def write_patched(target: Path, source: AnyPath, context: ReadContext, log: ReadLog, changes: Table) -> None:
    """Writes the copy. `changes` has `row`, `column`, the old `value` and the `suggestion`, sorted by row.

    `log` is from reading the source. The rows that it counts as malformed are left out.
    """
    raw = unpacked_chunks(source, context, ReadLog())
    start = next(raw, b"")
    codec = _with_byte_order(log.reading.encoding or "utf-8", start)
    # Some characters have two spellings in Shift JIS, so only the changed lines are decoded, where that can be done.
    working = codec if "\r\n".encode(codec) == b"\r\n" else "utf-8"
    text = _Lines(_transcoded(itertools.chain([start], raw), codec, working))
    patched = _patched(text, working, source, context, changes, log.malformed.count)
    with pa.output_stream(target) as file:
        for chunk in _transcoded(patched, working, codec):
            file.write(chunk)


def _with_byte_order(codec: str, start: bytes) -> str:
    """Returns the codec that passes a byte order mark through as a character, and adds none of its own."""
    if codec in ("utf-16", "utf-32"):
        return f"{codec}-be" if start.startswith("\ufeff".encode(f"{codec}-be")) else f"{codec}-le"
    return codec.removesuffix("-sig")


def _transcoded(chunks: Iterable[bytes], source: str, target: str) -> Iterable[bytes]:
    return chunks if source == target else codecs.iterencode(codecs.iterdecode(chunks, source), target)


def _each_transcoded(records: pa.Array, source: str, target: str) -> pa.Array:
    if source == target:
        return records
    return pa.array([record.decode(source).encode(target) for record in records.to_pylist()], pa.binary())


class _Lines:
    """A file's text, handed out in order and cut at the starts of lines."""

    def __init__(self, chunks: Iterable[bytes]) -> None:
        self._chunks, self._line = iter(chunks), 1
        first = next(self._chunks, b"")
        self._text = first.removeprefix(codecs.BOM_UTF8)
        self.byte_order_mark = first[: len(first) - len(self._text)]

    def take(self, cuts: Ints) -> pa.Array:
        """Returns the text up to the line `cuts[0]`, then that up to the line `cuts[1]`, and so on."""
        starts = line_starts(self._text)
        # One line more than is needed, since a CR at the end may be the first half of a CRLF.
        while len(starts) <= cuts[-1] - self._line + 1 and (more := next(self._chunks, None)) is not None:
            self._text += more
            starts = line_starts(self._text)
        offsets = np.append(starts, len(self._text)).take(np.append(0, cuts - self._line), mode="clip")
        taken = cut_at(self._text, offsets)
        self._text = self._text[offsets[-1] :]
        self._line = int(cuts[-1])
        return taken

    def rest(self) -> Iterator[bytes]:
        return itertools.chain([self._text], self._chunks)


def _patched(
    text: _Lines, codec: str, source: AnyPath, context: ReadContext, changes: Table, malformed: int
) -> Iterator[bytes]:
    """The file is parsed again, as far as its last change, to learn on which lines its rows stand."""
    context = replace(context, engine=context.engine.local)
    parser, body = settle_layout(source, context, ReadLog())
    blocks = parser.blocks(body, source.name, context.engine, parser.header.first_body_line)
    queue = ChangeQueue(changes)
    changes_left = changes.rows
    rows_before = 0
    yield text.byte_order_mark
    for block, starts in _with_record_starts(blocks):
        if not changes_left and not malformed:
            break
        due = queue.take_until(rows_before + len(block.rows))
        dropped = block.misfits[:malformed]
        pieces = text.take(starts)  # what stands above the block, and then each of its records
        if len(due):
            rows, owners = np.unique(as_numpy(due["row"]) - rows_before - 1, return_inverse=True)
            is_changed = _is_piece_at(block.lines[rows], starts)
            old = _each_transcoded(pieces.filter(is_changed), codec, "utf-8")
            new = _Records(old, block.rows.take(from_numpy(rows)), parser.dialect).changed(due, owners, source.name)
            pieces = pc.replace_with_mask(pieces, is_changed, _each_transcoded(new, "utf-8", codec))
        if dropped:
            pieces = pieces.filter(pc.invert(_is_piece_at(np.array([row.line for row in dropped]), starts)))
        yield text_buffers(pieces)[1].tobytes()
        changes_left -= len(due)
        malformed -= len(dropped)
        rows_before += len(block.rows)
    if changes_left or malformed:
        raise _changed_meanwhile(source.name)
    yield from text.rest()


def _with_record_starts(blocks: Iterable[Block]) -> Iterator[tuple[Block, Ints]]:
    """Yields each block with the lines on which its records start, and last the line on which the next block does."""
    previous, previous_starts = None, np.empty(0, np.int64)
    for block in blocks:
        misfits = np.array([row.line for row in block.misfits], np.int64)
        starts = np.sort(np.concatenate([block.lines, misfits, block.skipped]), kind="stable")
        if len(starts):
            if previous:
                yield previous, np.append(previous_starts, starts[0])
            previous, previous_starts = block, starts
    if previous:
        yield previous, np.append(previous_starts, _PAST_THE_LAST_LINE)


def _is_piece_at(lines: Ints, starts: Ints) -> pa.Array:
    is_picked = np.zeros(len(starts), bool)
    is_picked[np.searchsorted(starts, lines) + 1] = True
    return from_numpy(is_picked)


def _changed_meanwhile(name: str) -> AssayError:
    return AssayError(f"{name} changed while it was being read, so nothing was written. Run this again.")


class _Records:
    """Some rows of a file, both as its text and as the cells that were parsed from it."""

    def __init__(self, text: pa.Array, rows: pa.RecordBatch, dialect: Dialect) -> None:
        self._text, self._rows, self._dialect = text, rows, dialect
        self._style = CsvStyle(dialect.delimiter, quote=dialect.quote, escape=dialect.escape)

    def changed(self, changes: pa.RecordBatch, owners: Ints, name: str) -> pa.Array:
        """Returns the text with the changes made. `owners` says which of the rows each change is in."""
        columns = as_numpy(pc.index_in(changes["column"], pa.array(self._rows.schema.names)))
        count = len(self._rows)
        cells = pa.concat_arrays(self._rows.columns)
        places = columns.astype(np.int64) * count + owners
        if not cells.take(from_numpy(places)).equals(changes["value"]):
            raise _changed_meanwhile(name)
        spliced, is_sure = self._spliced(changes, owners, columns)
        if is_sure.all():
            return spliced
        # A row whose quotes are too odd to cut at is written anew, from its cells.
        cells = _put(cells, places, changes["suggestion"])
        lines = csv_lines([cells[at : at + count] for at in range(0, len(cells), count)], self._style, end="")
        ends = pc.extract_regex(self._text, r"(?P<end>\r?\n?)\z").field("end")
        return pc.if_else(from_numpy(is_sure), spliced, pc.binary_join_element_wise(lines.cast(pa.binary()), ends, b""))

    def _spliced(self, changes: pa.RecordBatch, owners: Ints, columns: Ints) -> tuple[pa.Array, Bools]:
        """Returns the text with each changed field replaced, and the rows whose fields stood where they should."""
        marked = pc.replace_substring_regex(self._text, self._field_pattern(), rb"\1" + CUT + rb"\2" + CUT)
        lists = pc.split_pattern(marked, CUT)  # a field, what follows it, the next field, and so on
        parts, offsets = lists.flatten(), as_numpy(lists.offsets)
        is_sure = np.diff(offsets) == 2 * self._rows.num_columns + 1
        places = np.minimum(offsets[owners] + 2 * columns, offsets[owners + 1] - 1)
        old = parts.take(from_numpy(places))
        is_bare = pc.equal(old, changes["value"].cast(pa.binary()))
        new = csv_fields(changes["suggestion"], self._style, is_alone=self._rows.num_columns == 1)
        is_expected = is_bare
        if self._dialect.quote:
            in_quotes = replace(self._style, quote_all=True)
            is_expected = pc.or_(is_bare, pc.equal(old, csv_fields(changes["value"], in_quotes).cast(pa.binary())))
            new = pc.if_else(is_bare, new, csv_fields(changes["suggestion"], in_quotes))
        is_sure[owners[~as_numpy(is_expected)]] = False
        parts = _put(parts, places, new.cast(pa.binary()))
        return pc.binary_join(pa.ListArray.from_arrays(lists.offsets, parts), b""), is_sure

    def _field_pattern(self) -> str:
        """Returns a pattern for a field, and the separator or line end that follows it."""
        dialect = self._dialect
        marks = dialect.delimiter, dialect.quote, dialect.escape
        delimiter, quote, escape = (f"\\x{ord(mark):02x}" if mark else "" for mark in marks)
        escaped = escape and f"|{escape}."
        quoted = quote and f"(?:{quote}(?:[^{quote}{escape}]|{quote}{quote}{escaped})*{quote})?"
        padding = ""
        if dialect.padded:
            padding = " *" if dialect.delimiter == " " else " ?"
        return rf"(?s)({quoted}(?:[^{delimiter}{escape}\r\n]{escaped})*)({delimiter}{padding}|\r?\n\z|\r\z|\z)"


def _put(values: pa.Array, places: Ints, new: pa.Array) -> pa.Array:
    picks = np.arange(len(values))
    picks[places] = len(values) + np.arange(len(new))
    return pa.concat_arrays([values, new]).take(from_numpy(picks))
