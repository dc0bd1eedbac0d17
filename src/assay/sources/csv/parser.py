"""Parses the body of a CSV file with Arrow, a chunk on each core, and keeps count of its lines."""

import functools
import itertools
from collections import defaultdict
from collections.abc import Generator, Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from assay.engine import Engine
from assay.errors import AssayError
from assay.sources import limits
from assay.sources.csv.dialect import Dialect, split_fields
from assay.sources.csv.lines import count_lines
from assay.sources.csv.quoting import Mended, Quoting, with_lone_escapes_doubled
from assay.sources.csv.strays import Strays
from assay.sources.layout import grid
from assay.sources.layout.grid import Block
from assay.sources.layout.header import Header
from assay.sources.layout.rows import Kind, TextRow
from assay.sources.model import Lines, ReadLog, ReadOptions
from assay.sources.text import whole_lines
from assay.values.buffers import Bools, Ints, as_numpy, text_buffers

_FITTED = "Rows padded or cut to the header's width: {lines}."
_PADDED = "Rows that leave out their last cells, which were read as empty: {lines}."
_STRAY_QUOTES = "Rows with a stray quote, which was read as part of its cell: {lines}."
_DOUBTFUL_QUOTES = "Quoted cells whose second line looks like a row: {lines}. If it is one, remove the stray quotes."
_LINES_NAMED = 10


def parsable_lines(chunks: Iterable[bytes], name: str, options: ReadOptions) -> Iterator[bytes]:
    """Turns chunks of UTF-8 into the chunks of whole lines that a `Parser` takes."""
    chunks = whole_lines(chunks, name)
    if options.escape and options.keep_lone_escapes:
        return (with_lone_escapes_doubled(chunk, options.escape, options.quote) for chunk in chunks)
    return chunks


@dataclass(frozen=True)
class _Parsed:
    block: Block
    """The block's lines count from zero."""
    lines: int
    unfinished: bytes
    """A last row whose quote is still open."""


class Parser:
    """Turns text into blocks of rows. A misfit is a row with the wrong number of cells."""

    def __init__(
        self, dialect: Dialect, header: Header, kinds: list[Kind | None], options: ReadOptions, fewest_cells: int
    ) -> None:
        """A row that has at least `fewest_cells`, and fewer than the header, has left out its last empty cells."""
        self.dialect, self.header, self.options = dialect, header, options
        self._fewest_cells = fewest_cells
        self.schema = grid.text_schema(header)
        is_standard = dialect.quote == '"' and not dialect.escape and not options.exact_layout
        self._strays = Strays(dialect, kinds) if is_standard else None
        self._quoting = Quoting(dialect, self._strays)

    def blocks(
        self,
        chunks: Iterable[bytes],
        name: str,
        engine: Engine,
        line: int,
        unfinished: bytes = b"",
        *,
        is_last: bool = True,
    ) -> Generator[Block, None, tuple[int, bytes]]:
        """Each chunk is parsed as if a row began with it. Where that proves wrong, it is parsed again.

        It returns the `line` and the `unfinished` row that the next chunks would start with.
        """
        for chunk, parsed in engine.map(lambda chunk: (chunk, self._parse(chunk)), filter(None, chunks)):
            if unfinished:
                parsed = self._parse(unfinished + chunk)
            yield parsed.block.moved(line)
            line += parsed.lines
            unfinished = parsed.unfinished
            if len(unfinished) > limits.MAX_LINE_BYTES:
                raise AssayError(
                    f"The quote that opens on line {line} of {name} does not close within "
                    f"{limits.MAX_LINE_BYTES >> 20} MiB, which is the limit for a row. Remove it, or close it."
                )
        if unfinished and is_last:
            yield self._parse(unfinished, is_last=True).block.moved(line)
        return line, unfinished

    def _parse(self, text: bytes, *, is_last: bool = False) -> _Parsed:
        text = self._quoting.without_padding(text)
        split = functools.partial(_split, schema=self.schema, dialect=self.dialect, empty_is_null=len(self.schema) == 1)
        rows, misfits = split(text)
        line_count = count_lines(text)
        if rows.num_rows + len(misfits) == line_count and self._quoting.last_line_is_closed(text):
            mended = Mended(text)
            lines = single_lines = np.arange(line_count)
        else:  # some row spans lines, which a stray quote may have caused
            mended = self._quoting.mended(text, is_last=is_last)
            if mended.text != text:
                rows, misfits = split(mended.text)
            heights = _heights(rows, misfits)
            lines = heights.cumsum() - heights
            line_count = int(heights.sum())
            single_lines = lines[heights == 1]

        text = mended.text
        requoted = np.array(mended.requoted, np.int64)
        if self._strays and len(with_words := self._strays.lines_with_quoted_word(text, single_lines)):
            text = self._strays.quoted_properly(text, with_words)
            requoted = np.concatenate([requoted, with_words])
            rows, misfits = split(text)
        block = _with_malformed(self._block(text, rows, misfits, lines), mended.emptied)
        if len(requoted):
            block.remarks[_STRAY_QUOTES] = block.lines[np.isin(block.lines, requoted)]
        block.remarks[_DOUBTFUL_QUOTES] = np.array(mended.doubtful, np.int64)
        return _Parsed(block, line_count, mended.unfinished)

    def _block(self, text: bytes, rows: pa.RecordBatch, misfits: list[pa.csv.InvalidRow], lines: Ints) -> Block:
        """`lines` has the first line of each row and misfit."""
        fit_all = self.options.fit_rows
        to_fit: list[pa.csv.InvalidRow] = []
        others: list[pa.csv.InvalidRow] = []
        for row in misfits:
            is_fitted = fit_all or self._fewest_cells <= row.actual_columns < rows.num_columns
            (to_fit if is_fitted else others).append(row)
        is_whole = _is_row(len(lines), misfits)
        is_kept = _is_row(len(lines), others)
        if to_fit:
            rows = _fitted(rows, np.flatnonzero(is_whole), to_fit, self.dialect, None if fit_all else "")
        odd = [TextRow(int(lines[row.number - 1]), split_fields(row.text, self.dialect)) for row in others]
        block = grid.make_block(rows, lines[is_kept], odd, self.header, text)
        if to_fit:
            block.remarks[_FITTED if fit_all else _PADDED] = np.setdiff1d(lines[is_kept & ~is_whole], block.skipped)
        return block


def _split(
    text: bytes, schema: pa.Schema, dialect: Dialect, *, empty_is_null: bool = False
) -> tuple[pa.RecordBatch, list[pa.csv.InvalidRow]]:
    """Returns the rows that have the schema's number of cells, and the misfits."""
    misfits: list[pa.csv.InvalidRow] = []

    def set_aside(row: pa.csv.InvalidRow) -> str:
        misfits.append(row)
        return "skip"

    if not text:  # which Arrow would refuse
        return pa.RecordBatch.from_pylist([], schema), misfits
    table = pa.csv.read_csv(
        pa.BufferReader(text),
        pa.csv.ReadOptions(column_names=schema.names, use_threads=False, block_size=len(text) + 1),
        pa.csv.ParseOptions(
            delimiter=dialect.delimiter,
            quote_char=dialect.quote or False,
            escape_char=dialect.escape or False,
            newlines_in_values=False,  # only says how to cut the text into blocks, and there is just one
            ignore_empty_lines=False,
            invalid_row_handler=set_aside,
        ),
        pa.csv.ConvertOptions(
            default_column_type=pa.string(),
            check_utf8=False,
            null_values=[""],
            strings_can_be_null=empty_is_null,
            quoted_strings_can_be_null=False,
        ),
    )
    batches = table.combine_chunks().to_batches()
    return batches[0] if batches else pa.RecordBatch.from_pylist([], schema), misfits


def _fitted(
    rows: pa.RecordBatch, row_places: Ints, misfits: list[pa.csv.InvalidRow], dialect: Dialect, filler: str | None
) -> pa.RecordBatch:
    """Returns the rows with the misfits in their places, padded with the filler or cut to the table's width."""
    by_width = sorted(misfits, key=lambda row: row.actual_columns)
    parts = [rows]
    for width, alike in itertools.groupby(by_width, lambda row: row.actual_columns):
        text = "".join(f"{row.text}\n" for row in alike).encode()
        part, _ = _split(text, pa.schema((str(at), pa.string()) for at in range(width)), dialect)
        padding = [pa.repeat(pa.scalar(filler, pa.string()), len(part))] * (rows.num_columns - width)
        parts.append(pa.record_batch(part.columns[: rows.num_columns] + padding, rows.schema))
    misfit_places = [row.number - 1 for row in by_width]
    return pa.concat_batches(parts).take(np.argsort(np.concatenate([row_places, misfit_places])))


def _with_malformed(block: Block, emptied: list[int]) -> Block:
    """Counts lines as malformed that were emptied for parsing, because their quote never closes."""
    if not emptied:
        return block
    stand_ins = [TextRow(line, ['"', '"']) for line in emptied]  # cells that the search for a footer takes for no note
    misfits = sorted(block.misfits + stand_ins, key=lambda row: row.line)
    return replace(block, misfits=misfits, skipped=np.setdiff1d(block.skipped, emptied))


def _is_row(records: int, misfits: list[pa.csv.InvalidRow]) -> Bools:
    is_row = np.ones(records, bool)
    is_row[[row.number - 1 for row in misfits]] = False
    return is_row


def _heights(rows: pa.RecordBatch, misfits: list[pa.csv.InvalidRow]) -> Ints:
    """Returns how many lines each row and misfit takes."""
    heights = np.ones(rows.num_rows + len(misfits), np.int64)
    heights[_is_row(len(heights), misfits)] += sum(map(_line_breaks, rows.columns))
    for misfit in misfits:
        heights[misfit.number - 1] += count_lines(misfit.text.encode())
    return heights


def _line_breaks(column: pa.Array) -> Ints | int:
    data = text_buffers(column)[1].tobytes()
    if b"\r" in data:
        return as_numpy(pc.count_substring_regex(column.fill_null(""), r"\r\n|\r|\n")).astype(np.int64)
    return as_numpy(pc.count_substring(column.fill_null(""), "\n")).astype(np.int64) if b"\n" in data else 0


class Remarks:
    """Notes about particular rows, which gather their lines from all the blocks of a file."""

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
