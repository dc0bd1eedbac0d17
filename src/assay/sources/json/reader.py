"""Reads JSON and JSON Lines. What the file holds decides how it is read, and every cell arrives as text."""

import functools
import itertools
import json
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

import numpy as np
import pyarrow as pa

from assay.errors import AssayError
from assay.sources.json.cells import ColumnKey, TooManyKeysError, are_valid, cells_of
from assay.sources.json.forms import Census
from assay.sources.json.records import (
    RecordTexts,
    WrappedArray,
    between,
    document_records,
    line_records,
    not_json,
    too_wide,
    wrapped_arrays,
)
from assay.sources.json.shapes import as_records
from assay.sources.json.tokens import OPEN_ARRAY, OPEN_OBJECT
from assay.sources.limits import MAX_COLUMNS, MAX_LINE_BYTES, MAX_SPARSENESS, is_too_sparse
from assay.sources.model import Found, Lines, ReadContext, ReadLog, Stream
from assay.sources.names import table_name, unique_names
from assay.sources.paths import AnyPath
from assay.sources.staging import Staged, rows_needed
from assay.sources.text import utf8_chunks
from assay.values.buffers import Bools, Ints, as_numpy, from_numpy, text_buffers

_LINES_TRIED = 20
_KEYS_OF_RECORDS = {"data", "features", "items", "records", "results", "rows", "value"}
_CELLS_PER_BATCH = 2_000_000
_ROWS_UNLIKE_HEADER = 1_000
"""A first array is a header only if none of its words recurs in so many rows."""
_MOST_FIELDS = 1_000
"""An object with more different keys than this, of which each record has only a few, is a map: its keys are data."""


def find(path: AnyPath, context: ReadContext) -> list[Found]:
    def chunks(log: ReadLog) -> Iterator[bytes]:
        return utf8_chunks(path, context, log)

    def found(name: str, records: Callable[[ReadLog], Iterator[RecordTexts]], format: str = "json") -> Found:
        return Found(name, str(path), functools.partial(_read, path, records, format, context))

    def unwrapped(array: WrappedArray, log: ReadLog) -> Iterator[RecordTexts]:
        log.notes.append(f"The rows are the array under {'.'.join(array.keys)!r}. The rest of the file is left out.")
        return document_records(path, between(chunks(log), array.start, array.end), 1, array.line)

    def reshaped(text: bytes, note: str, log: ReadLog) -> Iterator[RecordTexts]:
        log.reading.encoding, log.reading.compression = first_look.reading.encoding, first_look.reading.compression
        log.notes.append(note)
        return document_records(path, [text], 0)

    name = table_name(path)
    first_look = ReadLog()
    lines = _first_lines(chunks(ReadLog()))
    if not lines:
        raise AssayError(f"{path} is empty. Check the export that made it.")
    if _is_lines(path, lines):
        return [found(name, lambda log: line_records(path, chunks(log)), "jsonl")]
    if lines[0].startswith(b"["):
        return [found(name, lambda log: document_records(path, chunks(log), 1))]
    if not lines[0].startswith(b"{"):
        raise AssayError(f"{path} does not start with [ or {{, as JSON records do. Remove any title or comment above.")
    arrays = _tables_among(wrapped_arrays(path, chunks(ReadLog())))
    # Arrays of objects that lie side by side at the top, or stand alone, are plainly the records.
    is_plain = any(array.first == b"{" and (len(array.keys) == 1 or len(arrays) == 1) for array in arrays)
    if not is_plain and (shape := as_records(chunks(first_look))):
        return [found(name, functools.partial(reshaped, *shape))]
    if not arrays:  # the file is one record, or several objects that follow each other
        return [found(name, lambda log: document_records(path, chunks(log), 0))]
    return [
        found(".".join([name, *array.keys]) if len(arrays) > 1 else name, functools.partial(unwrapped, array))
        for array in arrays
    ]


def _first_lines(chunks: Iterable[bytes]) -> list[bytes]:
    """Returns the first lines that are not blank. The last may be cut short."""
    head = b""
    for chunk in chunks:
        head = (head + chunk).lstrip()
        if len(head) > MAX_LINE_BYTES or head.count(b"\n") > _LINES_TRIED:
            break
    return [line[0] for line in itertools.islice(re.finditer(rb"\S[^\n]*", head), _LINES_TRIED)]


def _is_lines(path: AnyPath, lines: list[bytes]) -> bool:
    """Whether a file with these first lines is JSON Lines, although some of them may be malformed."""
    first, *others = lines
    if not others:
        # Only its name tells one record with an array in it from an object that wraps the records.
        is_named_so = not {".jsonl", ".ndjson"}.isdisjoint(path.name.lower().replace(".", " .").split())
        return is_named_so and first.startswith(b"{") and len(first) < MAX_LINE_BYTES and _is_value(first)
    first = first.rstrip()
    ends_with_open_bracket = re.fullmatch(rb"\[|\{.*[\[{]", first)
    if ends_with_open_bracket and not all(map(_is_value, others)):
        return False
    opens_array_of_records = re.match(rb"\[\s*\{", first)
    is_record_with_comma = first.startswith(b"{") and first.endswith(b",") and _is_value(first[:-1])
    if opens_array_of_records or is_record_with_comma:
        return False
    values = list(filter(_is_value, lines))
    records = sum(line.lstrip(b"\x1e").startswith((b"{", b"[")) for line in values)
    return len(values) == len(lines) or 2 * records >= len(lines)


def _is_value(line: bytes) -> bool:
    try:
        json.loads(line.lstrip(b"\x1e"), parse_int=str, object_pairs_hook=len)
    except (ValueError, RecursionError):
        return False
    return True


def _tables_among(arrays: list[WrappedArray]) -> list[WrappedArray]:
    """Picks the arrays of objects, or else those of arrays, or else empty ones with a key such as `records`."""
    return (
        [array for array in arrays if array.first == b"{"]
        or [array for array in arrays if array.first == b"["]
        or [array for array in arrays if array.first == b"]" and array.keys[-1].lower() in _KEYS_OF_RECORDS]
    )


def _read(
    path: AnyPath, records: Callable[[ReadLog], Iterator[RecordTexts]], format: str, context: ReadContext, log: ReadLog
) -> Stream:
    """Starts again whenever some objects prove to be maps, which are then kept whole."""
    log.reading.format = format
    maps: set[tuple[str, ...]] = set()
    while True:
        try:
            return _table(path, records(log), maps, context, log)
        except TooManyKeysError as error:
            if not (more_maps := _with_many_keys(error.paths)):
                raise too_wide(path) from None
            maps |= more_maps
            log.skipped, log.malformed, log.notes = Lines(), Lines(), []


def _table(
    path: AnyPath, blocks: Iterator[RecordTexts], maps: set[tuple[str, ...]], context: ReadContext, log: ReadLog
) -> Stream:
    """The columns are known only at the end, so the cells wait in the engine until then."""
    engine = context.engine
    needed = None if log.needs_all_rows else rows_needed(context.options)
    checked = engine.map(lambda records: (records, are_valid(records.texts, engine)), blocks)
    well_formed = _well_formed(path, checked, log)
    staged = Staged(engine)
    kind = None
    columns: dict[ColumnKey, int] = {}
    census = Census()
    shapes: list[tuple[int, Ints]] = []  # each block's rows, and the numbers of its columns in the table
    rows = 0
    for cells in engine.map(lambda block: cells_of(path, *block, maps, engine), well_formed):
        kind = cells.kind
        numbers = [columns.setdefault(key, len(columns)) for key in cells.columns]
        shapes.append((cells.rows, np.array(numbers, int)))
        if len(columns) > MAX_COLUMNS:
            raise TooManyKeysError(keys for keys, _ in columns)
        census.add(cells)
        staged.add(cells.values)
        rows += cells.rows
        if needed is not None and rows > needed:
            break
    if not columns:
        raise AssayError(f"{path} holds no records with values in them. Check the export that made it.")
    _check_sparseness(path, {column: census.cells(column) for column in columns}, rows)
    if maps:
        names = ", ".join(sorted(repr(".".join(keys)) for keys in maps))
        log.notes.append(f"The objects in {names} have over {_MOST_FIELDS:,} different keys, so each is kept as JSON.")

    # A key that is null in some records and an object in the others is no column by itself.
    parents = {keys[:length] for keys, _ in columns for length in range(1, len(keys))}
    kept = {
        number: (keys, use)
        for (keys, use), number in columns.items()
        if census.is_filled((keys, use)) or keys not in parents
    }
    forms = census.forms(kept, zip((numbers for _, numbers in shapes), staged.peek(), strict=True), engine)
    batches = itertools.chain.from_iterable(
        _spread(cells, *shape, list(kept), len(columns)) for shape, cells in zip(shapes, staged, strict=True)
    )
    if kind == OPEN_ARRAY:
        stream = _under_header(batches, len(kept), context, log)
    else:
        stream = _named(batches, [".".join(keys) for keys, _ in kept.values()] if kind else ["value"])
    for name, form in zip(unique_names(stream.schema.names), forms, strict=True):
        log.stored[name] = form if kind == OPEN_OBJECT else replace(form, path=(), blanks=())
    return stream


def _with_many_keys(paths: Iterable[tuple[str, ...]]) -> set[tuple[str, ...]]:
    """Returns the objects inside records that have more than `_MOST_FIELDS` different keys."""
    inner = {keys[:length] for keys in paths for length in range(2, len(keys) + 1)}
    return {parent for parent, count in Counter(keys[:-1] for keys in inner).items() if count > _MOST_FIELDS}


def _check_sparseness(path: AnyPath, cells: dict[ColumnKey, int], rows: int) -> None:
    """Refuses a table of mostly empty cells, since a column takes room in every row, however few records have it."""
    if len(cells) <= _MOST_FIELDS:
        return
    rare = [keys for (keys, _), count in cells.items() if count * MAX_SPARSENESS < rows]
    if _with_many_keys(rare):
        raise TooManyKeysError(rare)
    if is_too_sparse(cells=rows * len(cells), filled=sum(cells.values())):
        raise AssayError(
            f"{path} has {len(cells):,} different keys, and each would be a column, but fewer than one in "
            f"{MAX_SPARSENESS} of the cells would hold a value. "
            "If the keys are data, such as ids, write them as values."
        )


def _well_formed(
    path: AnyPath, blocks: Iterable[tuple[RecordTexts, Bools]], log: ReadLog
) -> Iterator[tuple[RecordTexts, int | None]]:
    """Yields the records that are valid and of the usual kind, and logs the others.

    With them comes that kind: the bracket that opens most of the first records, or None if most are single values.
    """
    kind = None
    is_settled = False
    for records, is_valid in blocks:
        offsets, data = text_buffers(records.texts)
        is_blank = offsets[1:] == offsets[:-1]
        log.skipped.add(records.lines[is_blank].tolist())
        if log.reading.format == "json" and not is_valid.all():
            first_invalid = int(np.argmin(is_valid))
            raise _invalid(path, records.texts[first_invalid].as_py(), int(records.lines[first_invalid]))
        firsts = np.append(data, np.uint8(0))[offsets[:-1]]
        if not is_settled and len(voters := firsts[is_valid & (firsts != ord("n"))]):
            brackets = (mark for mark in (OPEN_OBJECT, OPEN_ARRAY) if 2 * np.sum(voters == mark) >= len(voters))
            kind = next(brackets, None)
            is_settled = True
        fits = is_valid & (firsts == kind) if kind else is_valid & is_settled
        log.malformed.add(records.lines[~fits & ~is_blank].tolist())
        if len(chosen := np.flatnonzero(fits)):
            yield RecordTexts(records.texts.take(from_numpy(chosen)), records.lines[chosen]), kind


def _invalid(path: AnyPath, text: str, line: int) -> AssayError:
    try:
        json.loads(text, parse_int=str)
    except json.JSONDecodeError as error:
        cause = error.msg.removesuffix(" at").removesuffix(" starting")
        return not_json(path, line + error.lineno - 1, cause[0].lower() + cause[1:])
    return not_json(path, line, "a \\u escape in the record that starts there is half a character")


def _spread(cells: pa.RecordBatch, rows: int, numbers: Ints, kept: list[int], width: int) -> Iterator[list[pa.Array]]:
    """Spreads one block's cells out into columns. `numbers` turns the block's column numbers into the table's."""
    row_of, column_of = as_numpy(cells["row"]), numbers[as_numpy(cells["column"])]
    text = cells["text"]
    step = _CELLS_PER_BATCH // width
    for first_row in range(0, rows, step):
        start, end = np.searchsorted(row_of, [first_row, first_row + step])
        sources = np.full((width, min(step, rows - first_row)), -1, np.int32)
        sources[column_of[start:end], row_of[start:end] - first_row] = np.arange(start, end)
        sources = sources[kept]
        taken = text.take(from_numpy(sources.ravel(), sources.ravel() >= 0))
        yield [taken.slice(column * sources.shape[1], sources.shape[1]) for column in range(len(kept))]


def _named(batches: Iterable[list[pa.Array]], names: list[str]) -> Stream:
    schema = pa.schema([(name, pa.string()) for name in names])
    return Stream(schema, (pa.record_batch(columns, schema=schema) for columns in batches))


def _under_header(batches: Iterator[list[pa.Array]], width: int, context: ReadContext, log: ReadLog) -> Stream:
    """Among arrays, the first is a header if it holds different words, none of which recurs below it."""
    first = next(batches)
    names = [values[0].as_py() or "" for values in first]
    if context.options.header_row is None:
        is_header = len(set(names)) == width and all(
            _is_word(name) and name not in values.slice(1, _ROWS_UNLIKE_HEADER).to_pylist()
            for name, values in zip(names, first, strict=True)
        )
    elif context.options.header_row > 1:
        raise AssayError("In JSON only the first array can be the header. Use --header-row 1 or --no-header.")
    else:
        is_header = context.options.header_row == 1
    if not is_header:
        return _named(itertools.chain([first], batches), [""] * width)
    log.notes.append("The first array holds the column names. Use --no-header if it is a row.")
    return _named(itertools.chain([[values.slice(1) for values in first]], batches), names)


def _is_word(text: str) -> bool:
    return bool(re.match(r"[^\W\d]", text)) and text not in ("true", "false", "NaN", "Infinity")
