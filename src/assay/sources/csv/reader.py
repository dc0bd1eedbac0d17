"""CSV and its relatives. The layout is settled from the first lines; then blocks are parsed on all cores."""

import functools
import itertools
import re
from collections.abc import Generator, Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from assay.engine import Engine, Table
from assay.errors import AssayError
from assay.sources import limits
from assay.sources.csv import ragged, ranges, remarks
from assay.sources.csv.dialect import NO_DELIMITER, Dialect, read_head, split_fields
from assay.sources.csv.lines import LINE, count_lines
from assay.sources.csv.quoting import Mended, Quoting, with_lone_escapes_doubled
from assay.sources.csv.strays import Strays
from assay.sources.layout import grid
from assay.sources.layout.grid import Block
from assay.sources.layout.header import Header, find_header
from assay.sources.layout.rows import ROWS_COMPARED, Kind, Row, column_kinds
from assay.sources.model import Found, ReadContext, ReadLog, ReadOptions, Stream
from assay.sources.names import AnyPath, table_name
from assay.sources.text import utf8_chunks, whole_lines
from assay.values.buffers import Bools, Ints, as_numpy, text_buffers

_HEAD_LINES, _HEAD_BYTES, _FEWEST_HEAD_LINES = 200, 256 << 10, 25
_CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0e-\x1a]")


def find(path: AnyPath, context: ReadContext) -> list[Found]:
    return [Found(table_name(path), str(path), functools.partial(_read, path, context), delimited_file=path)]


def _read(path: AnyPath, context: ReadContext, log: ReadLog) -> Stream | Table:
    layout = settle_layout(path, context, log)
    if ranges.can_split(path, context, log):
        return ranges.read(path, layout.parser, context, log)
    blocks = layout.parser.blocks(layout.body, path.name, context.engine, layout.header.first_body_line)
    return grid.stream_of(path.name, layout.header, remarks.noting(blocks, log), log)


@dataclass(frozen=True)
class Layout:
    """How a delimited file is laid out, and its text from `header.first_body_line` on."""

    dialect: Dialect
    header: Header
    parser: "Parser"
    body: Iterator[bytes]
    """Chunks of whole lines, in UTF-8. They can be read once, and `parser.blocks` turns them into rows."""


def settle_layout(path: AnyPath, context: ReadContext, log: ReadLog) -> Layout:
    """Reads the file's first lines. The encoding in `log` is final only once the whole body has been read."""
    options = context.options
    chunks = _lines(utf8_chunks(path, context, log), path.name, options)
    start = next(chunks, b"")
    line_ends = _first_line_ends(start, above=options.header_row or 0)
    text = start[: line_ends[-1]].decode()
    if len(_CONTROL_CHARACTER.findall(text)) > 2 + len(text) // 50:
        raise AssayError(f"{path.name} is not a table: it holds binary data, not text.")
    head = read_head(text, options)
    if not text.strip(" ,;\t\r\n") or not (head.rows or options.header_row):
        raise AssayError(f"{path.name} is not a table: it is empty.")
    limits.check_columns(path.name, head.width)
    header = find_header(head.rows, options.header_row, exact=options.exact_layout)
    if header is None:
        raise AssayError(f"{path.name} has no row that starts on line {options.header_row}. Check --header-row.")
    limits.check_columns(path.name, len(header.names))

    log.reading.format = "csv"
    log.reading.delimiter = None if head.dialect.delimiter == NO_DELIMITER else head.dialect.delimiter
    body = itertools.chain([start[line_ends[header.first_body_line - 1] :]], chunks)
    width = len(header.names)
    rows = [row for row in head.rows if row.line >= header.first_body_line and len(row.cells) == width]
    parser = Parser(head.dialect, header, column_kinds(rows[:ROWS_COMPARED], width), options)
    return Layout(head.dialect, header, parser, body)


def _lines(chunks: Iterable[bytes], name: str, options: ReadOptions) -> Iterator[bytes]:
    chunks = whole_lines(chunks, name)
    if options.escape and options.keep_lone_escapes:
        return (with_lone_escapes_doubled(chunk, options.escape, options.quote) for chunk in chunks)
    return chunks


def _first_line_ends(text: bytes, *, above: int) -> list[int]:
    """Zero, then the offset at which each of the first lines ends. Empty lines and comments are not counted."""
    ends, seen = [0], -above
    for line in LINE.finditer(text):
        ends.append(line.end())
        is_comment = seen == 0 and line[0].startswith(b"#") and line.end() < _HEAD_BYTES
        seen += (bool(line[0].strip(b"\r\n ,;\t")) and not is_comment) or seen < 0
        if seen >= _HEAD_LINES or (seen >= _FEWEST_HEAD_LINES and line.end() > _HEAD_BYTES):
            break
    return ends


@dataclass(frozen=True)
class _Parsed:
    block: Block
    """Its lines count from zero."""
    lines: int
    unfinished: bytes
    """A last row whose quote is still open."""


class Parser:
    def __init__(self, dialect: Dialect, header: Header, kinds: list[Kind | None], options: ReadOptions) -> None:
        self._dialect, self.header, self._fits_rows = dialect, header, options.fit_rows
        self.schema = grid.text_schema(header)
        self.lines = functools.partial(_lines, options=options)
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
            line, unfinished = line + parsed.lines, parsed.unfinished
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
        rows, misfits = self._split(text)
        if rows.num_rows + len(misfits) == count_lines(text) and self._quoting.last_line_is_closed(text):
            mended, line_count = Mended(text), rows.num_rows + len(misfits)
            lines = single_lines = np.arange(line_count)
        else:
            mended = self._quoting.mended(text, is_last=is_last)
            if mended.text != text:
                rows, misfits = self._split(mended.text)
            heights = _heights(rows, misfits)
            lines, line_count = heights.cumsum() - heights, int(heights.sum())
            single_lines = lines[heights == 1]

        text, requoted = mended.text, np.array(mended.requoted, np.int64)
        if self._strays and len(with_words := self._strays.lines_with_quoted_word(text, single_lines)):
            text, requoted = self._strays.quoted_properly(text, with_words), np.concatenate([requoted, with_words])
            rows, misfits = self._split(text)
        block = self._block(text, rows, misfits, lines, mended.emptied)
        if len(requoted):
            block.remarks[remarks.STRAY_QUOTES] = block.lines[np.isin(block.lines, requoted)]
        block.remarks[remarks.DOUBTFUL_QUOTES] = np.array(mended.doubtful, np.int64)
        return _Parsed(block, line_count, mended.unfinished)

    def _split(self, text: bytes) -> tuple[pa.RecordBatch, list[pa.csv.InvalidRow]]:
        misfits: list[pa.csv.InvalidRow] = []

        def set_aside(row: pa.csv.InvalidRow) -> str:
            misfits.append(row)
            return "skip"

        batches = (
            text
            and pa.csv.read_csv(
                pa.BufferReader(text),
                pa.csv.ReadOptions(column_names=self.schema.names, use_threads=False, block_size=len(text) + 1),
                pa.csv.ParseOptions(
                    delimiter=self._dialect.delimiter,
                    quote_char=self._dialect.quote or False,
                    escape_char=self._dialect.escape or False,
                    newlines_in_values=False,  # only says how to cut the text into blocks, and there is just one
                    ignore_empty_lines=False,
                    invalid_row_handler=set_aside,
                ),
                pa.csv.ConvertOptions(
                    default_column_type=pa.string(),
                    check_utf8=False,
                    null_values=[""],
                    strings_can_be_null=len(self.schema) == 1,
                    quoted_strings_can_be_null=False,
                ),
            )
            .combine_chunks()
            .to_batches()
        )
        return batches[0] if batches else pa.RecordBatch.from_pylist([], self.schema), misfits

    def _block(
        self, text: bytes, rows: pa.RecordBatch, misfits: list[pa.csv.InvalidRow], lines: Ints, strays: list[int]
    ) -> Block:
        """`lines` has the first line of each row and misfit. The lines in `strays` were emptied for parsing."""
        fitted = lines[~_is_row(len(lines), misfits)] if self._fits_rows else lines[:0]
        if len(fitted):
            rows, misfits = ragged.fitted(rows, misfits, self._dialect), []
        odd = [Row(int(lines[row.number - 1]), split_fields(row.text, self._dialect)[0].cells) for row in misfits]
        block = grid.make_block(rows, lines[_is_row(len(lines), misfits)], odd, self.header, text)
        if len(fitted):
            block.remarks[remarks.FITTED] = np.setdiff1d(fitted, block.skipped)
        if not strays:
            return block
        odd = sorted([*block.misfits, *(Row(line, ['"', '"']) for line in strays)], key=lambda row: row.line)
        return replace(block, misfits=odd, skipped=np.setdiff1d(block.skipped, strays))


def _is_row(records: int, misfits: list[pa.csv.InvalidRow]) -> Bools:
    is_row = np.ones(records, bool)
    is_row[[row.number - 1 for row in misfits]] = False
    return is_row


def _heights(rows: pa.RecordBatch, misfits: list[pa.csv.InvalidRow]) -> Ints:
    """How many lines each row and misfit takes."""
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
