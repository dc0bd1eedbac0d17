"""Reads an extract of members for `mpxdata`. Each record is either taken, or rejected with its text unchanged.

The usual CSV reader cannot serve, since a reject must be written out exactly as it came.
"""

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
from assay.hub.model import ID_FIELD, ExtractSettings
from assay.sources import Loaded, ReadContext, limits
from assay.sources.model import ReadLog
from assay.sources.names import unique_names
from assay.sources.text import utf8_chunks, whole_lines
from assay.values.buffers import as_numpy, from_numpy, matches, text_buffers, text_from_buffers

_LINES = pa.schema([("line", pa.int64()), ("text", pa.string())])
"""A record's first line number, and its text with the line's end."""
_REJECTS = _LINES.append(pa.field("reason", pa.string()))
_MOST_FIELDS = 1_000
_MOST_LINES_IN_A_RECORD = 100
_LINES_TRIED = 100
"""How many records are looked at to tell whether the file ends each with a delimiter."""
BLANKS = " \t\r\n"
_QUOTED = '"(?:[^"]|"")*"'


@dataclass(frozen=True)
class Parsed:
    members: Loaded
    rejects: Table
    """The `line`, `text` and `reason` of each rejected record, in order. A reason quotes no value."""
    encoding: str


def parse(path: Path, extract: ExtractSettings, context: ReadContext) -> Parsed:
    engine = context.engine
    delimiter = extract.delimiter
    log = ReadLog()
    batches = _records(path, context, log, delimiter)
    first = next(batches, None)
    if first is None:
        raise AssayError(f"{path.name} is empty.")
    names, has_header = _field_names(first["text"][0].as_py(), extract, path.name)
    batches = itertools.chain([first[1:] if has_header else first], batches)
    lines = engine.load(_LINES, rebatched(_limited(batches, extract.skip, extract.most)))

    places = [str(place) for place in range(len(names))]  # A field's own name might be "line", "text" or "reason".
    schema = pa.schema([*_REJECTS, *((place, pa.string()) for place in places)])
    width = len(names)
    if lines.rows and _end_in_delimiters(lines, delimiter, width):
        width += 1
    records = engine.transform(lines, schema, functools.partial(_parsed, schema, delimiter, width))
    rejects = engine.transform(records.select(_REJECTS.names), _REJECTS, _unfit)
    if rejects.rows:
        records = engine.transform(records, schema, _fit)
    faults = faults_of(engine, records, places[list(map(str.casefold, names)).index(ID_FIELD.casefold())])
    if faults.rows:
        judged = with_reasons(engine, records.select([*_LINES.names, *places]), faults, ID_FIELD, "reason")
        rejects = engine.chain([rejects, engine.transform(judged.select(_REJECTS.names), _REJECTS, _unfit)])
        rejects = engine.sort(rejects, ["line"])
        records = engine.transform(judged, judged.schema, _fit)
    members = Loaded(path.name, str(path), records.select(places).rename(names), log, None)
    return Parsed(members, rejects, log.reading.encoding or "utf-8")


def _field_names(first_line: str, extract: ExtractSettings, file_name: str) -> tuple[list[str], bool]:
    """Returns the fields' names, and whether the first line is a header.

    Even if the template names the fields, the line is taken for a header when it repeats most of their names.
    """
    header = _header(first_line, extract.delimiter)
    names = extract.fields or unique_names(header if header[-1] else header[:-1])
    if ID_FIELD.casefold() not in map(str.casefold, names):
        raise AssayError(
            f"The first line of {file_name} has no field {ID_FIELD}, for the members' ids. Check the template's "
            "fldDelim, or name the file's fields in its property `fields`."
        )
    if len(names) > _MOST_FIELDS:
        raise AssayError(f"A record has at most {_MOST_FIELDS:,} fields.")
    repeated = set(map(str.casefold, header)) & set(map(str.casefold, names))
    return names, not extract.fields or (not extract.skip and len(repeated) > len(names) / 2)


def _records(path: Path, context: ReadContext, log: ReadLog, delimiter: str) -> Iterator[pa.RecordBatch]:
    """Yields the file's records as `_LINES`, without those that have no value. No batch is empty."""
    lines_before = 0
    held = b""  # This is the start of a record whose quote was still open at the end of the last chunk.
    for chunk in itertools.chain(whole_lines(utf8_chunks(path, context, log), path.name), [b""]):
        data = held + chunk
        line_break = "\n" if b"\n" in data else "\r"
        ends = np.flatnonzero(np.frombuffer(data, np.uint8) == ord(line_break)) + 1
        offsets = np.concatenate([[0], ends]).astype(np.int32)
        starts, covered = _record_starts(text_from_buffers(offsets, data), delimiter, is_last=not chunk)
        text = text_from_buffers(offsets[np.append(starts, covered)], data)
        batch = pa.record_batch([from_numpy(starts + lines_before + 1), text], _LINES)
        batch = batch.filter(pc.not_equal(pc.ascii_trim(text, BLANKS + delimiter), ""))
        if len(batch):
            yield batch
        lines_before += covered
        held = data[offsets[covered] :]
        if len(held) > limits.MAX_LINE_BYTES:
            raise AssayError(f"The quote that opens on line {lines_before + 1:,} of {path.name} does not close.")


def _record_starts(lines: pa.Array, delimiter: str, *, is_last: bool) -> tuple[np.ndarray, int]:
    """Returns the lines that start a complete record, and how many lines those records cover.

    A quoted value may hold line breaks. A quote that does not close soon is plain text, and its line a whole record.
    """
    field, mark = _patterns(delimiter)
    still_open = f'(?:{field}{mark})*"(?:[^"]|"")*'
    closed = f"{field}(?:{mark}{field})*[\r\n]+"
    is_start = np.ones(len(lines), bool)
    is_open = matches(lines, still_open) if len(lines) else is_start
    for start in np.flatnonzero(is_open).tolist():
        if not is_start[start]:
            continue
        rest = lines[start : start + _MOST_LINES_IN_A_RECORD].to_pylist()
        text = rest[0]
        count = 1
        while count < len(rest) and text.count('"') % 2 == rest[0].count('"') % 2:
            text += rest[count]
            count += 1
        if count > 1 and re.fullmatch(closed, text):
            is_start[start + 1 : start + count] = False
        elif start + count == len(lines) and not is_last:
            return np.flatnonzero(is_start[:start]), start
    return np.flatnonzero(is_start), len(lines)


def _patterns(delimiter: str) -> tuple[str, str]:
    """Returns regular expressions for one field, quoted or not, and for the delimiter."""
    mark = f"\\x{ord(delimiter):02x}"
    return f'(?:{_QUOTED}|[^{mark}"\r\n][^{mark}\r\n]*|)', mark


def _split(lines: pa.Array, delimiter: str, width: int) -> tuple[list[pa.Array], np.ndarray]:
    """Returns `width` columns of fields, and each line's number of fields. Only lines with `width` fields are filled.

    Lines are simply split at the delimiter. Those with well-formed quotes are then read again as CSV.
    """
    field, mark = _patterns(delimiter)
    bare = pc.ascii_rtrim(lines, "\r\n")
    plain = pc.split_pattern(bare, delimiter)
    counts = as_numpy(pc.list_value_length(plain)).copy()
    offsets = as_numpy(plain.offsets)[:-1]
    columns = [plain.values.take(from_numpy(offsets + place, counts == width)) for place in range(width)]
    quoted = np.flatnonzero(as_numpy(pc.match_substring(bare, '"')))
    quoted = quoted[matches(bare.take(quoted), f"{field}(?:{mark}{field})*")]
    if len(quoted):
        without_quoted = pc.replace_substring_regex(bare.take(quoted), f"(^|{mark}){_QUOTED}", r"\1")
        counts[quoted] = as_numpy(pc.count_substring(without_quoted, delimiter)) + 1
    quoted = quoted[counts[quoted] == width]
    if len(quoted):
        is_quoted = from_numpy(np.isin(np.arange(len(lines)), quoted))
        pairs = zip(columns, _read_as_csv(bare.take(quoted), delimiter, width), strict=True)
        columns = [pc.replace_with_mask(old, is_quoted, new.combine_chunks()) for old, new in pairs]
    return columns, counts


def _read_as_csv(lines: pa.Array, delimiter: str, width: int) -> pa.Table:
    _, text = text_buffers(pc.binary_join_element_wise(lines, "", "\n"))
    return pa.csv.read_csv(
        pa.BufferReader(pa.py_buffer(text)),
        pa.csv.ReadOptions(column_names=list(map(str, range(width))), use_threads=False, block_size=len(text) + 1),
        pa.csv.ParseOptions(delimiter=delimiter, newlines_in_values=True),
        pa.csv.ConvertOptions(default_column_type=pa.string()),
    )


def _header(line: str, delimiter: str) -> list[str]:
    lines = pa.array([line])
    _, [count] = _split(lines, delimiter, 0)
    if count > _MOST_FIELDS + 1:  # The extra one allows for a delimiter at the end of the line.
        raise AssayError(f"A record has at most {_MOST_FIELDS:,} fields.")
    columns, _ = _split(lines, delimiter, int(count))
    return [column[0].as_py().strip() for column in columns]


def _end_in_delimiters(lines: Table, delimiter: str, width: int) -> bool:
    """Returns whether most records also have a delimiter after their last field."""
    first = lines.head(_LINES_TRIED).to_arrow()["text"].combine_chunks()
    columns, counts = _split(first, delimiter, width + 1)
    is_empty = as_numpy(pc.equal(columns[-1].fill_null(""), ""))
    return bool(2 * (is_empty & (counts == width + 1)).sum() > len(first))


def _parsed(schema: pa.Schema, delimiter: str, width: int, batch: pa.RecordBatch, _: int) -> pa.RecordBatch:
    """Adds the fields to a batch of `_LINES`, and a reason to each record that has the wrong number of them."""
    columns, counts = _split(batch["text"], delimiter, width)
    wrong = from_numpy(counts, counts != width).cast(pa.string())
    reasons = pc.binary_join_element_wise("it has ", wrong, f" of {width} fields", "")
    if width > len(schema) - len(_REJECTS):
        is_tail_empty = pc.equal(columns.pop(), "")
        reasons = pc.coalesce(reasons, pc.if_else(is_tail_empty, None, "it has a value after its last field"))
    return pa.record_batch([*batch.columns, reasons, *columns], schema)


def _fit(batch: pa.RecordBatch, _: int) -> pa.RecordBatch:
    return batch.filter(batch["reason"].is_null())


def _unfit(batch: pa.RecordBatch, _: int) -> pa.RecordBatch:
    return batch.filter(batch["reason"].is_valid())


def _limited(batches: Iterator[pa.RecordBatch], skip: int, most: int | None) -> Iterator[pa.RecordBatch]:
    """Leaves out the first `skip` records, and stops reading after `most` more."""
    seen = 0
    for batch in batches:
        start = max(skip - seen, 0)
        stop = None if most is None else skip + most - seen
        yield batch[start:stop]
        seen += len(batch)
        if most is not None and seen >= skip + most:
            return
