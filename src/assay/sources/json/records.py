"""Finds where the records of a JSON file are, and cuts them out a block at a time."""

import itertools
import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from assay.errors import AssayError
from assay.sources.json.tokens import CLOSE_ARRAY, COLON, COMMA, OPEN_ARRAY, WHITESPACE, Tokens, tokenize
from assay.sources.limits import MAX_COLUMNS, MAX_JSON_DEPTH, MAX_LINE_BYTES
from assay.values.buffers import Ints, as_numpy, text_from_buffers

_BLOCK_BYTES = 1 << 20
_NEWLINE = ord("\n")
_VISIBLE = re.compile(rb"[^ \t\r\n]")


@dataclass(frozen=True)
class Records:
    """Texts that should each be one JSON value, and the line on which each starts."""

    texts: pa.Array
    lines: Ints


@dataclass(frozen=True)
class Wrapped:
    """An array that an outer object holds."""

    keys: tuple[str, ...]
    start: int
    end: int
    line: int
    first: bytes
    """The first character inside it."""


def too_deep(path: Path, line: int) -> AssayError:
    return AssayError(f"{path} nests more than {MAX_JSON_DEPTH} levels deep on line {line:,}. Flatten it first.")


def too_wide(path: Path) -> AssayError:
    return AssayError(
        f"{path} has more than {MAX_COLUMNS:,} different keys, and each would be a column. "
        "If the keys are data, such as ids, write them as values in an array of records."
    )


def not_json(path: Path, line: int, cause: str) -> AssayError:
    return AssayError(f"{path} is not valid JSON on line {line:,}: {cause}. Mend it there, or export it again.")


def _too_long(path: Path, line: int) -> AssayError:
    return AssayError(
        f"The record on line {line:,} of {path} is longer than {MAX_LINE_BYTES >> 20} MiB. "
        "Check it for an unclosed quote or bracket, or split it."
    )


def _blocks(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """The working arrays are many times a block's size."""
    for chunk in chunks:
        for start in range(0, len(chunk), _BLOCK_BYTES):
            yield chunk[start : start + _BLOCK_BYTES]


def line_records(path: Path, chunks: Iterable[bytes]) -> Iterator[Records]:
    """Every line, blank ones too."""
    rest, line = b"", 1
    for block in itertools.chain(_blocks(chunks), [b""]):
        text = rest + (block or (rest and b"\n"))
        ends = np.flatnonzero(np.frombuffer(text, np.uint8) == _NEWLINE) + 1
        if (ends[0] if len(ends) else len(text)) > MAX_LINE_BYTES:
            raise _too_long(path, line)
        rest = text[ends[-1] :] if len(ends) else text
        if len(ends):
            # A record separator leads each line of a JSON text sequence (RFC 7464).
            texts = pc.ascii_trim(text_from_buffers(np.append(0, ends).astype(np.int32), text), WHITESPACE + "\x1e")
            yield Records(texts, np.arange(line, line + len(ends)))
            line += len(ends)


def _pieces(path: Path, chunks: Iterable[bytes], line: int, level: int | None) -> Iterator[tuple[Tokens, int]]:
    """The text and its line numbers, cut after commas and closing brackets that leave at most `level` brackets open."""
    rest, depth = b"", 0
    for block in _blocks(chunks):
        text = rest + block
        tokens = tokenize(text, depth)
        if len(wrong := np.flatnonzero((tokens.depths < 0) | (tokens.depths > MAX_JSON_DEPTH))):
            line += text.count(b"\n", 0, tokens.positions[wrong[0]])
            raise too_deep(path, line) if tokens.depths[wrong[0]] > 0 else not_json(path, line, "a stray bracket")
        can_end = (tokens.steps < 0) | (tokens.marks == COMMA)
        ends = np.flatnonzero(can_end if level is None else can_end & (tokens.depths <= level))
        if (tokens.positions[ends[0]] if len(ends) else len(text)) > MAX_LINE_BYTES:
            raise _too_long(path, _first_visible_line(text, line))
        rest = text
        if len(ends):
            tokens = tokens.before(ends[-1] + 1)
            yield tokens, line
            line += text.count(b"\n", 0, len(tokens.data))
            rest, depth = text[len(tokens.data) :], int(tokens.depths[-1])
    if depth or _VISIBLE.search(rest):
        raise not_json(path, _first_visible_line(rest, line), "what starts there is cut short, or never closed")


def _first_visible_line(text: bytes, line: int) -> int:
    return line + text.count(b"\n", 0, visible.start() if (visible := _VISIBLE.search(text)) else 0)


def document_records(path: Path, chunks: Iterable[bytes], level: int, line: int = 1) -> Iterator[Records]:
    """The values that follow each other (level 0), or the elements of the arrays that do (level 1)."""
    for tokens, first_line in _pieces(path, chunks, line, level):
        opens, closes = tokens.steps > 0, tokens.steps < 0
        is_outer = (opens & (tokens.depths <= level)) | (closes & (tokens.depths < level))
        is_between = is_outer | ((tokens.marks == COMMA) & (tokens.depths <= level))
        if len(strays := np.flatnonzero(is_outer & (tokens.marks != OPEN_ARRAY) & (tokens.marks != CLOSE_ARRAY))):
            first_line += int(np.sum(tokens.data[: tokens.positions[strays[0]]] == _NEWLINE))
            raise not_json(path, first_line, "a brace stands outside the array")
        data = tokens.data.copy()
        data[tokens.positions[is_between]] = ord(" ")
        ends = tokens.positions[is_between | (closes & (tokens.depths == level))] + 1
        texts = pc.ascii_ltrim(text_from_buffers(np.append(0, ends).astype(np.int32), data), WHITESPACE)
        lengths = pc.binary_length(texts)
        is_filled = lengths.cast(pa.bool_())
        starts = (ends - as_numpy(lengths))[as_numpy(is_filled)]
        if len(starts):
            lines = first_line + np.searchsorted(np.flatnonzero(data == _NEWLINE), starts)
            yield Records(texts.filter(is_filled), lines)


def between(chunks: Iterable[bytes], start: int, end: int) -> Iterator[bytes]:
    offset = 0
    for chunk in chunks:
        yield chunk[max(start - offset, 0) : end - offset]
        offset += len(chunk)
        if offset >= end:
            return


def wrapped_arrays(path: Path, chunks: Iterable[bytes]) -> list[Wrapped]:
    """The outermost arrays in a file that is one object. There are none if others follow it, or it is too wide."""
    found: list[Wrapped] = []
    keys: list[str] = []
    offset = arrays = objects = 0
    start, start_line, first = 0, 0, b""
    for tokens, line in _pieces(path, chunks, 1, None):
        text = tokens.data.tobytes()
        open_arrays = tokens.open_arrays() + arrays
        is_outside = (open_arrays == 0) | ((open_arrays == 1) & (tokens.marks == OPEN_ARRAY))
        counted_to = 0
        for token in np.flatnonzero(is_outside & (tokens.steps != 0)).tolist():
            position = int(tokens.positions[token])
            line, counted_to = line + text.count(b"\n", counted_to, position), position
            if tokens.steps[token] < 0:
                if text[position] == ord("]"):
                    found.append(Wrapped(tuple(keys[1:]), start, offset + position + 1, start_line, first))
                keys.pop()
            elif (objects and not keys) or objects > MAX_COLUMNS:
                return []
            else:
                keys.append(_key_before(path, line, tokens, token) if keys else "")
                objects += 1
                inside = _VISIBLE.search(text, position + 1)
                start, start_line, first = offset + position, line, inside[0] if inside else b""
        offset, arrays = offset + len(text), int(open_arrays[-1])
    return found


def _key_before(path: Path, line: int, tokens: Tokens, token: int) -> str:
    if token and tokens.marks[token - 1] == COLON:
        start = tokens.positions[token - 2] + 1 if token > 1 else 0
        try:
            return str(json.loads(tokens.data[start : tokens.positions[token - 1]].tobytes()).encode().decode())
        except (ValueError, AttributeError):
            pass
    raise not_json(path, line, "expecting a key in double quotes, after a comma")
