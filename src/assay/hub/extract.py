"""An extract of members, as `mpxdata` reads it: a record to a line, and each one either taken or rejected unchanged."""

import functools
import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from assay.engine import Table
from assay.engine.table import rebatched
from assay.errors import AssayError
from assay.hub.ids import faults_of, with_reasons
from assay.hub.model import ID_FIELD, Extract
from assay.sources import Loaded, ReadContext, limits
from assay.sources.model import ReadLog
from assay.sources.names import unique_names
from assay.sources.text import utf8_chunks, whole_lines
from assay.values.buffers import as_numpy, from_numpy, matches, text_buffers, text_from_buffers

_LINES = pa.schema([("line", pa.int64()), ("text", pa.string())])
"""The text has its line's end."""
_REJECTS = _LINES.append(pa.field("reason", pa.string()))
_MOST_FIELDS, _MOST_LINES_IN_A_RECORD, _LINES_TRIED = 1_000, 100, 100
BLANKS = " \t\r\n"
_QUOTED = '"(?:[^"]|"")*"'


@dataclass(frozen=True)
class Parsed:
    members: Loaded
    rejects: Table
    """`line`, `text` and `reason`, in order. A reason quotes no value."""
    encoding: str


def parse(path: Path, extract: Extract, context: ReadContext) -> Parsed:
    engine, log, delimiter = context.engine, ReadLog(), extract.delimiter
    batches = _records(path, context, log, delimiter)
    if (first := next(batches, None)) is None:
        raise AssayError(f"{path.name} is empty.")
    header = _header(first["text"][0].as_py(), delimiter)
    names = extract.fields or unique_names(header if header[-1] else header[:-1])
    named = set(map(str.casefold, header)) & set(map(str.casefold, names))
    has_header = not extract.fields or (not extract.skip and 2 * len(named) > len(names))
    batches = itertools.chain([first[int(has_header) :]], batches)
    if ID_FIELD.casefold() not in map(str.casefold, names):
        raise AssayError(
            f"The first line of {path.name} has no field {ID_FIELD}, for the members' ids. Check the template's "
            "fldDelim, or name the file's fields in its property `fields`."
        )
    if len(names) > _MOST_FIELDS:
        raise AssayError(f"A record has at most {_MOST_FIELDS:,} fields.")
    lines = engine.load(_LINES, rebatched(_limited(batches, extract.skip, extract.most)))

    places = [str(place) for place in range(len(names))]
    schema = pa.schema([*_REJECTS, *((place, pa.string()) for place in places)])
    width = len(names) + (bool(lines.rows) and _end_in_delimiters(lines, delimiter, len(names)))
    records = engine.transform(lines, schema, functools.partial(_parsed, schema, delimiter, width))
    rejects = engine.transform(records.select(_REJECTS.names), _REJECTS, _unfit)
    if rejects.rows:
        records = engine.transform(records, schema, lambda batch, _: batch.filter(batch["reason"].is_null()))
    faults = faults_of(engine, records, places[list(map(str.casefold, names)).index(ID_FIELD.casefold())])
    if faults.rows:
        judged = with_reasons(engine, records.select([*_LINES.names, *places]), faults, ID_FIELD, "reason")
        rejects = engine.chain([rejects, engine.transform(judged.select(_REJECTS.names), _REJECTS, _unfit)])
        rejects = engine.sort(rejects, ["line"])
        records = engine.transform(judged, judged.schema, lambda batch, _: batch.filter(batch["reason"].is_null()))
    members = Loaded(path.name, str(path), records.select(places).rename(names), log, None)
    return Parsed(members, rejects, log.reading.encoding or "utf-8")


def _records(path: Path, context: ReadContext, log: ReadLog, delimiter: str) -> Iterator[pa.RecordBatch]:
    """Without empty lines and rows, and in batches that are never empty."""
    seen, held = 0, b""
    for chunk in itertools.chain(whole_lines(utf8_chunks(path, context, log), path.name), [b""]):
        data, is_last = held + chunk, not chunk
        ends = np.flatnonzero(np.frombuffer(data, np.uint8) == ord("\n" if b"\n" in data else "\r")) + 1
        offsets = np.concatenate([[0], ends]).astype(np.int32)
        starts, whole = _record_starts(text_from_buffers(offsets, data), delimiter, is_last=is_last)
        text = text_from_buffers(offsets[np.append(starts, whole)], data)
        batch = pa.record_batch([from_numpy(starts + seen + 1), text], _LINES)
        if len(batch := batch.filter(pc.not_equal(pc.ascii_trim(text, BLANKS + delimiter), ""))):
            yield batch
        seen, held = seen + whole, data[offsets[whole] :]
        if len(held) > limits.MAX_LINE_BYTES:
            raise AssayError(f"The quote that opens on line {seen + 1:,} of {path.name} does not close.")


def _record_starts(lines: pa.Array, delimiter: str, *, is_last: bool) -> tuple[np.ndarray, int]:
    """The lines that start a record, and how many lines those records cover. A quoted value may hold line breaks."""
    is_start, (field, mark) = np.ones(len(lines), bool), _patterns(delimiter)
    still_open, closed = f'(?:{field}{mark})*"(?:[^"]|"")*', f"{field}(?:{mark}{field})*[\r\n]+"
    is_open = matches(lines, still_open) if len(lines) else is_start
    for start in np.flatnonzero(is_open).tolist():
        if not is_start[start]:
            continue
        rest = lines[start : start + _MOST_LINES_IN_A_RECORD].to_pylist()
        text, count = rest[0], 1
        while count < len(rest) and text.count('"') % 2 == rest[0].count('"') % 2:
            text, count = text + rest[count], count + 1
        if count > 1 and re.fullmatch(closed, text):
            is_start[start + 1 : start + count] = False
        elif start + count == len(lines) and not is_last:
            return np.flatnonzero(is_start[:start]), start
    return np.flatnonzero(is_start), len(lines)


def _patterns(delimiter: str) -> tuple[str, str]:
    mark = f"\\x{ord(delimiter):02x}"
    return f'(?:{_QUOTED}|[^{mark}"\r\n][^{mark}\r\n]*|)', mark


def _split(lines: pa.Array, delimiter: str, width: int) -> tuple[list[pa.Array], np.ndarray]:
    """The fields, and how many each line has. Where its quotes make no sense, they are plain text."""
    bare, (field, mark) = pc.ascii_rtrim(lines, "\r\n"), _patterns(delimiter)
    plain = pc.split_pattern(bare, delimiter)
    counts, offsets = as_numpy(pc.list_value_length(plain)).copy(), as_numpy(plain.offsets)[:-1]
    columns = [plain.values.take(from_numpy(offsets + place, counts == width)) for place in range(width)]
    quoting = np.flatnonzero(as_numpy(pc.match_substring(bare, '"')))
    if len(quoting := quoting[matches(bare.take(quoting), f"{field}(?:{mark}{field})*")]):
        unquoted = pc.replace_substring_regex(bare.take(quoting), f"(^|{mark}){_QUOTED}", r"\1")
        counts[quoting] = as_numpy(pc.count_substring(unquoted, delimiter)) + 1
    if len(quoting := quoting[counts[quoting] == width]):
        text = text_buffers(pc.binary_join_element_wise(bare.take(quoting), "", "\n"))[1]
        read = pa.csv.read_csv(
            pa.BufferReader(pa.py_buffer(text)),
            pa.csv.ReadOptions(column_names=list(map(str, range(width))), use_threads=False, block_size=len(text) + 1),
            pa.csv.ParseOptions(delimiter=delimiter, newlines_in_values=True),
            pa.csv.ConvertOptions(default_column_type=pa.string()),
        )
        mask = from_numpy(np.isin(np.arange(len(lines)), quoting))
        columns = [
            pc.replace_with_mask(old, mask, new.combine_chunks()) for old, new in zip(columns, read, strict=True)
        ]
    return columns, counts


def _header(line: str, delimiter: str) -> list[str]:
    width = min(int(_split(pa.array([line]), delimiter, 0)[1][0]), _MOST_FIELDS + 1)
    return [column[0].as_py().strip() for column in _split(pa.array([line]), delimiter, width)[0]]


def _end_in_delimiters(lines: Table, delimiter: str, width: int) -> bool:
    """Whether the file has one after each record's last field too."""
    first = lines.head(_LINES_TRIED).to_arrow()["text"].combine_chunks()
    columns, counts = _split(first, delimiter, width + 1)
    is_empty = as_numpy(pc.equal(columns[-1].fill_null(""), ""))
    return bool(2 * (is_empty & (counts == width + 1)).sum() > len(first))


def _parsed(schema: pa.Schema, delimiter: str, width: int, batch: pa.RecordBatch, _: int) -> pa.RecordBatch:
    columns, counts = _split(batch["text"], delimiter, width)
    wrong = from_numpy(counts, counts != width).cast(pa.string())
    reasons = pc.binary_join_element_wise("it has ", wrong, f" of {width} fields", "")
    if width > len(schema) - len(_REJECTS):
        reasons = pc.coalesce(
            reasons, pc.if_else(pc.equal(columns.pop(), ""), None, "it has a value after its last field")
        )
    return pa.record_batch([*batch.columns, reasons, *columns], schema)


def _unfit(batch: pa.RecordBatch, _: int) -> pa.RecordBatch:
    return batch.filter(batch["reason"].is_valid())


def _limited(batches: Iterator[pa.RecordBatch], skip: int, most: int | None) -> Iterator[pa.RecordBatch]:
    seen = 0
    for batch in batches:
        yield batch[max(skip - seen, 0) : None if most is None else max(skip + most - seen, 0)]
        if (seen := seen + len(batch)) >= skip + (most or np.inf):
            return
