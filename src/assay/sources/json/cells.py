"""Takes valid JSON records apart into cells."""

import functools
import json
import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from assay.engine import Engine
from assay.sources.json.records import Records, too_deep, too_wide
from assay.sources.json.tokens import COLON, COMMA, OPEN_ARRAY, OPEN_OBJECT, QUOTE, Tokens, cut, tokenize
from assay.sources.limits import MAX_COLUMNS, MAX_JSON_DEPTH
from assay.values.buffers import Bools, Ints, as_numpy, from_numpy, text_buffers

Column = tuple[tuple[str, ...], int]
"""The keys that lead to a value, and how often one record has used those same keys before."""

# Escapes that a writer is free to use or not. An escaped backslash is matched so that it is passed over.
_OPTIONAL_ESCAPE = re.compile(r"\\\\|\\/|(?:\\u(?!00[01]|0022|005[cC])[0-9a-fA-F]{4})+")


@dataclass(frozen=True)
class Cells:
    """Only the cells that records have, so that sparse records take little room."""

    kind: int | None
    rows: int
    columns: list[Column]
    values: pa.RecordBatch
    """`row`, `column` (a position in `columns`), `text` and `opening`, in the order of the file.

    The opening is the value's first character, but `}` for an empty object.
    """


class TooManyKeysError(Exception):
    """The records have more key paths than a table may have columns."""

    def __init__(self, paths: Iterable[tuple[str, ...]]) -> None:
        self.paths = list(paths)


def are_valid(texts: pa.Array, engine: Engine) -> Bools:
    answers = engine.local.query(
        "SELECT json_valid(text) FROM records", records=pa.Table.from_arrays([texts], ["text"])
    )
    return as_numpy(answers.to_arrow().column(0).combine_chunks())


def cells_of(
    path: Path, records: Records, kind: int | None, maps: Collection[tuple[str, ...]], engine: Engine
) -> Cells:
    """`kind` is the bracket that opens every record, or None to take each record as one value.

    The objects at the key paths in `maps` are not taken apart.
    """
    texts = records.texts if kind else pc.binary_join_element_wise("[", records.texts, "]", "")
    tokens = tokenize(text_buffers(texts)[1].tobytes(), compact=True)
    record_ends = np.flatnonzero(tokens.depths == 0)
    if tokens.depths.max(initial=0) > MAX_JSON_DEPTH:
        raise too_deep(path, records.lines[np.searchsorted(record_ends, np.argmax(tokens.depths > MAX_JSON_DEPTH))])
    row_at = np.repeat(np.arange(len(texts), dtype=np.int32), np.diff(record_ends, prepend=-1))
    starts, ends, codes, keys = _members(tokens, maps) if kind == OPEN_OBJECT else _elements(path, tokens)
    rows = row_at[starts]
    codes, columns = _apart_where_repeated(path, rows, codes, keys)
    text, openings = _values(tokens, tokens.positions[starts] + 1, tokens.positions[ends], engine)
    values = pa.record_batch(
        {"row": from_numpy(rows), "column": from_numpy(codes.astype(np.int32)), "text": text, "opening": openings}
    )
    return Cells(kind, len(texts), columns, values)


def _members(tokens: Tokens, maps: Collection[tuple[str, ...]]) -> tuple[Ints, Ints, Ints, list[tuple[str, ...]]]:
    """For each value outside arrays: the tokens on either side of it, and its place in the list of key paths."""
    outside = np.flatnonzero(tokens.open_arrays() == 0)
    places = np.flatnonzero(tokens.marks[outside] == COLON)
    colons, following = outside[places], outside[places + 1]
    names = cut(tokens.data, tokens.positions[colons - 1] + 1, tokens.positions[colons]).dictionary_encode()
    spellings = json.loads(f"[{','.join(names.dictionary.to_pylist())}]")
    name_codes, depths = as_numpy(names.indices), tokens.depths[colons]

    paths: dict[tuple[str, ...], int] = {}
    codes = np.zeros(len(colons), np.int64)
    is_map, is_in_map = np.zeros((2, len(colons)), bool)
    for depth in range(1, depths.max(initial=0) + 1):
        level = np.flatnonzero(depths == depth)
        parents, pairs = [(), *paths], name_codes[level].astype(np.int64)
        if depth > 1:
            above = np.flatnonzero(depths == depth - 1)
            owners = above[np.searchsorted(above, level) - 1]
            pairs += (codes[owners] + 1) * len(spellings)
            if maps:
                is_in_map[level] = is_map[owners] | is_in_map[owners]
                level, pairs = level[~is_in_map[level]], pairs[~is_in_map[level]]
        distinct = from_numpy(pairs).dictionary_encode()
        split = (divmod(pair, len(spellings)) for pair in distinct.dictionary[: 2 * MAX_COLUMNS + 1].to_pylist())
        known = [paths.setdefault((*parents[parent], spellings[name]), len(paths)) for parent, name in split]
        if len(paths) > 2 * MAX_COLUMNS or len(known) < len(distinct.dictionary):
            raise TooManyKeysError(paths)
        codes[level] = np.array(known, np.int64)[as_numpy(distinct.indices)]
        if maps:
            is_map[level] = np.isin(codes[level], [paths[keys] for keys in maps if keys in paths])

    # An object's members are cells in its place. An array's closing bracket is the next token outside arrays.
    is_cell = (tokens.marks[following] != OPEN_OBJECT) | (tokens.steps[np.minimum(following + 1, outside[-1])] < 0)
    ends = following + (tokens.marks[colons + 1] == OPEN_ARRAY) + 2 * (tokens.marks[following] == OPEN_OBJECT)
    is_map &= ~is_cell
    for depth in np.unique(depths[is_map]).tolist():  # a map ends with the next token that is back at its key's depth
        own, back = is_map & (depths == depth), np.flatnonzero(tokens.depths == depth)
        ends[own] = back[np.searchsorted(back, colons[own], "right")] + 1
    is_cell = (is_cell | is_map) & ~is_in_map
    used = from_numpy(codes[is_cell]).dictionary_encode()
    listed = list(paths)
    keys = [listed[code] for code in used.dictionary.to_pylist()]
    return colons[is_cell], ends[is_cell], as_numpy(used.indices).astype(np.int64), keys


def _elements(path: Path, tokens: Tokens) -> tuple[Ints, Ints, Ints, list[tuple[str, ...]]]:
    """The same for records that are arrays, where an element's position is its key."""
    borders = np.flatnonzero(
        ((tokens.depths == 1) & ((tokens.marks == COMMA) | (tokens.steps > 0))) | (tokens.depths == 0)
    )
    numbers = np.arange(len(borders))
    codes = numbers - np.maximum.accumulate(np.where(tokens.steps[borders] > 0, numbers, 0))
    starts, ends = borders[:-1], borders[1:]
    is_cell = (tokens.depths[starts] == 1) & (tokens.positions[ends] - tokens.positions[starts] > 1)
    codes = codes[:-1][is_cell]
    if (width := codes.max(initial=-1) + 1) > MAX_COLUMNS:
        raise too_wide(path)
    return starts[is_cell], ends[is_cell], codes, [(str(position),) for position in range(width)]


def _apart_where_repeated(
    path: Path, rows: NDArray[np.int32], codes: Ints, keys: list[tuple[str, ...]]
) -> tuple[Ints, list[Column]]:
    """A key that one object uses twice makes two columns, like a header that repeats a name."""
    columns = [(key, 0) for key in keys]
    places = rows.astype(np.int64) * len(keys) + codes
    order = np.argsort(places, kind="stable")
    is_first = np.diff(places[order], prepend=-1) != 0
    if is_first.all():
        return codes, columns
    numbers = np.arange(len(order))
    uses = (numbers - np.maximum.accumulate(np.where(is_first, numbers, 0)))[~is_first]
    repeats = order[~is_first]
    pairs, pair_codes = np.unique(uses * len(keys) + codes[repeats], return_inverse=True)
    if len(pairs) > MAX_COLUMNS:
        raise too_wide(path)
    codes[repeats] = len(keys) + pair_codes
    return codes, columns + [(keys[pair % len(keys)], pair // len(keys)) for pair in pairs.tolist()]


def _values(tokens: Tokens, starts: Ints, ends: Ints, engine: Engine) -> tuple[pa.Array, pa.Array]:
    """Strings without their quotes and escapes, null for `null` and `{}`, and all else as it is written."""
    first = tokens.data[starts]
    is_string = first == QUOTE
    is_null = (first == ord("n")) & (tokens.data[starts + 1] == ord("u")) | (first == OPEN_OBJECT) & (
        ends - starts == 2
    )
    text = cut(tokens.data, starts + is_string, np.where(is_null, starts, ends - is_string))
    offsets, data = text_buffers(text)
    has_escape = np.zeros(len(text), np.bool_)
    has_escape[np.searchsorted(offsets, np.flatnonzero(data == ord("\\")), "right") - 1] = True
    sources = np.arange(len(text))
    unescape_strings = functools.partial(_unescaped, engine=engine)
    for chosen, unescape in ((has_escape & is_string, unescape_strings), (has_escape & ~is_string, _least_escaped)):
        if len(places := np.flatnonzero(chosen)):
            sources[places] = len(text) + np.arange(len(places))
            text = pa.concat_arrays([text, unescape(text.take(from_numpy(places)))])
    first[is_null & (first == OPEN_OBJECT)] = ord("}")
    return text.take(from_numpy(sources, ~is_null)), from_numpy(first)


def _unescaped(strings: pa.Array, engine: Engine) -> pa.Array:
    sql = """SELECT ('"' || text || '"') ->> '$' FROM strings"""
    return (
        engine.local.query(sql, strings=pa.Table.from_arrays([strings], ["text"])).to_arrow().column(0).combine_chunks()
    )


def _least_escaped(arrays: pa.Array) -> pa.Array:
    """So that an array's text does not depend on whether its writer kept to ASCII."""
    joined = "\n".join(arrays.to_pylist())
    plain = _OPTIONAL_ESCAPE.sub(lambda match: match[0] if match[0] == "\\\\" else json.loads(f'"{match[0]}"'), joined)
    return pa.array(plain.split("\n"), pa.string())
