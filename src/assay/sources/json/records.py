"""Finds where the records of a JSON file are, and cuts them out a block at a time."""

import contextlib
import itertools
import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from assay.errors import AssayError
from assay.sources.json.tokens import CLOSE_ARRAY, COLON, COMMA, OPEN_ARRAY, WHITESPACE, Tokens, tokenize
from assay.sources.limits import MAX_COLUMNS, MAX_JSON_DEPTH, MAX_LINE_BYTES
from assay.sources.paths import AnyPath
from assay.values.buffers import Ints, as_numpy, text_from_buffers

_BLOCK_BYTES = 1 << 20
_NEWLINE = ord("\n")
_VISIBLE = re.compile(rb"[^ \t\r\n]")


@dataclass(frozen=True)
class RecordTexts:
    """Texts that should each be one JSON value, and the line on which each starts."""

    texts: pa.Array
    lines: Ints


@dataclass(frozen=True)
class WrappedArray:
    """An array that an outer object holds."""

    keys: tuple[str, ...]
    start: int
    end: int
    line: int
    first: bytes
    """The first character inside it."""


def too_deep(path: AnyPath, line: int) -> AssayError:
    return AssayError(f"{path} nests more than {MAX_JSON_DEPTH} levels deep on line {line:,}. Flatten it first.")


def too_wide(path: AnyPath) -> AssayError:
    return AssayError(
        f"{path} has more than {MAX_COLUMNS:,} different keys, and each would be a column. "
        "If the keys are data, such as ids, write them as values in an array of records."
    )


def not_json(path: AnyPath, line: int, cause: str) -> AssayError:
    return AssayError(f"{path} is not valid JSON on line {line:,}: {cause}. Mend it there, or export it again.")


def _too_long(path: AnyPath, line: int) -> AssayError:
    return AssayError(
        f"The record on line {line:,} of {path} is longer than {MAX_LINE_BYTES >> 20} MiB. "
        "Check it for an unclosed quote or bracket, or split it."
    )


def _blocks(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """Cuts chunks into smaller blocks, since the working arrays are many times a block's size."""
    for chunk in chunks:
        for start in range(0, len(chunk), _BLOCK_BYTES):
            yield chunk[start : start + _BLOCK_BYTES]


def line_records(path: AnyPath, chunks: Iterable[bytes]) -> Iterator[RecordTexts]:
    """Yields every line of JSON Lines as a record, blank ones too."""
    rest = b""
    line = 1
    for block in itertools.chain(_blocks(chunks), [b""]):
        text = rest + block
        if rest and not block:  # the last line has no end
            text += b"\n"
        ends = np.flatnonzero(np.frombuffer(text, np.uint8) == _NEWLINE) + 1
        if (ends[0] if len(ends) else len(text)) > MAX_LINE_BYTES:
            raise _too_long(path, line)
        rest = text[ends[-1] :] if len(ends) else text
        if len(ends):
            # A record separator leads each line of a JSON text sequence (RFC 7464).
            texts = pc.ascii_trim(text_from_buffers(np.append(0, ends).astype(np.int32), text), WHITESPACE + "\x1e")
            yield RecordTexts(texts, np.arange(line, line + len(ends)))
            line += len(ends)


def _pieces(path: AnyPath, chunks: Iterable[bytes], line: int, level: int | None) -> Iterator[tuple[Tokens, int]]:
    """Yields pieces of the text as tokens, each with its first line.

    A piece ends after a comma or a closing bracket that leaves at most `level` brackets open, or any number for None.
    """
    rest = b""
    depth = 0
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
            rest = text[len(tokens.data) :]
            depth = int(tokens.depths[-1])
    if depth or _VISIBLE.search(rest):
        raise not_json(path, _first_visible_line(rest, line), "what starts there is cut short, or never closed")


def _first_visible_line(text: bytes, line: int) -> int:
    return line + text.count(b"\n", 0, visible.start() if (visible := _VISIBLE.search(text)) else 0)


def document_records(path: AnyPath, chunks: Iterable[bytes], level: int, line: int = 1) -> Iterator[RecordTexts]:
    """Yields the values that follow each other (level 0), or the elements of the arrays that do (level 1)."""
    for tokens, first_line in _pieces(path, chunks, line, level):
        opens, closes = tokens.steps > 0, tokens.steps < 0
        is_outer = (opens & (tokens.depths <= level)) | (closes & (tokens.depths < level))
        is_between = is_outer | ((tokens.marks == COMMA) & (tokens.depths <= level))
        if len(strays := np.flatnonzero(is_outer & (tokens.marks != OPEN_ARRAY) & (tokens.marks != CLOSE_ARRAY))):
            first_line += int(np.sum(tokens.data[: tokens.positions[strays[0]]] == _NEWLINE))
            raise not_json(path, first_line, "a brace stands outside the array")
        # With the punctuation between records blanked out, each stretch between two ends is a record or is blank.
        data = tokens.data.copy()
        data[tokens.positions[is_between]] = ord(" ")
        ends = tokens.positions[is_between | (closes & (tokens.depths == level))] + 1
        texts = pc.ascii_ltrim(text_from_buffers(np.append(0, ends).astype(np.int32), data), WHITESPACE)
        lengths = pc.binary_length(texts)
        is_filled = lengths.cast(pa.bool_())
        starts = (ends - as_numpy(lengths))[as_numpy(is_filled)]
        if len(starts):
            lines = first_line + np.searchsorted(np.flatnonzero(data == _NEWLINE), starts)
            yield RecordTexts(texts.filter(is_filled), lines)


def between(chunks: Iterable[bytes], start: int, end: int) -> Iterator[bytes]:
    """Yields the bytes from one offset to another."""
    offset = 0
    for chunk in chunks:
        yield chunk[max(start - offset, 0) : end - offset]
        offset += len(chunk)
        if offset >= end:
            return


def wrapped_arrays(path: AnyPath, chunks: Iterable[bytes]) -> list[WrappedArray]:
    """Finds the outermost arrays in a file that is one object. It finds none if others follow, or it is too wide."""
    found: list[WrappedArray] = []
    keys: list[str] = []  # of the brackets that are open; the outermost has the key ""
    array = WrappedArray((), 0, 0, 0, b"")
    offset = arrays_open = brackets_seen = 0
    for tokens, line in _pieces(path, chunks, 1, None):
        text = tokens.data.tobytes()
        open_arrays = tokens.open_arrays() + arrays_open
        is_outside = (open_arrays == 0) | ((open_arrays == 1) & (tokens.marks == OPEN_ARRAY))
        counted_to = 0
        for token in np.flatnonzero(is_outside & (tokens.steps != 0)).tolist():
            position = int(tokens.positions[token])
            line += text.count(b"\n", counted_to, position)
            counted_to = position
            if tokens.steps[token] < 0:
                if text[position] == CLOSE_ARRAY:
                    found.append(replace(array, keys=tuple(keys[1:]), end=offset + position + 1))
                keys.pop()
            elif (brackets_seen and not keys) or brackets_seen > MAX_COLUMNS:
                return []
            else:
                keys.append(_key_before(path, line, tokens, token) if keys else "")
                brackets_seen += 1
                inside = _VISIBLE.search(text, position + 1)
                array = WrappedArray((), offset + position, 0, line, inside[0] if inside else b"")
        offset += len(text)
        arrays_open = int(open_arrays[-1])
    return found


def _key_before(path: AnyPath, line: int, tokens: Tokens, token: int) -> str:
    if token and tokens.marks[token - 1] == COLON:
        start = tokens.positions[token - 2] + 1 if token > 1 else 0
        with contextlib.suppress(ValueError):
            key = json.loads(tokens.data[start : tokens.positions[token - 1]].tobytes())
            if isinstance(key, str):
                key.encode()  # which fails for half a character
                return key
    raise not_json(path, line, "expecting a key in double quotes, after a comma")
