"""Takes valid JSON records apart into cells."""

import functools
import json
import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from assay.engine import Engine
from assay.sources.json.records import RecordTexts, too_deep, too_wide
from assay.sources.json.tokens import COLON, COMMA, OPEN_ARRAY, OPEN_OBJECT, QUOTE, Bytes, Tokens, cut, tokenize
from assay.sources.limits import MAX_COLUMNS, MAX_JSON_DEPTH
from assay.sources.paths import AnyPath
from assay.values.buffers import Bools, Ints, as_numpy, from_numpy, text_buffers

ColumnKey = tuple[tuple[str, ...], int]
"""The keys that lead to a value, and how often one record has used those same keys before."""

_MOST_PATHS = 2 * MAX_COLUMNS
"""Objects have key paths too, although they make no column."""

# Escapes that a writer is free to use or not. An escaped backslash is matched so that it is passed over.
_OPTIONAL_ESCAPE = re.compile(r"\\\\|\\/|(?:\\u(?!00[01]|0022|005[cC])[0-9a-fA-F]{4})+")


@dataclass(frozen=True)
class RecordCells:
    """The cells of a block of records. Only those that exist are listed, so sparse records take little room."""

    kind: int | None
    """The bracket that opens every record, or None if each is a single value."""
    rows: int
    columns: list[ColumnKey]
    values: pa.RecordBatch
    """Each cell's `row`, `column` (a position in `columns`), `text` and `opening`, in the order of the file.

    The opening is the value's first character, but `}` for an empty object.
    """


class TooManyKeysError(Exception):
    """The records have more key paths than a table may have columns."""

    def __init__(self, paths: Iterable[tuple[str, ...]]) -> None:
        self.paths = list(paths)


@dataclass(frozen=True)
class _Values:
    """Where some records' values are. Each lies between a token in `starts` and one in `ends`."""

    starts: Ints
    ends: Ints
    codes: Ints
    """The position of each value's key path in `paths`."""
    paths: list[tuple[str, ...]]


def are_valid(texts: pa.Array, engine: Engine) -> Bools:
    answers = engine.local.query(
        "SELECT json_valid(text) FROM records", records=pa.Table.from_arrays([texts], ["text"])
    )
    return as_numpy(answers.to_arrow().column(0).combine_chunks())


def cells_of(
    path: AnyPath, records: RecordTexts, kind: int | None, maps: Collection[tuple[str, ...]], engine: Engine
) -> RecordCells:
    """Takes records apart. `kind` is the bracket that opens every one, or None to take each record as one value.

    The objects at the key paths in `maps` are not taken apart.
    """
    texts = records.texts if kind else pc.binary_join_element_wise("[", records.texts, "]", "")
    tokens = tokenize(text_buffers(texts)[1].tobytes(), compact=True)
    record_ends = np.flatnonzero(tokens.depths == 0)
    if tokens.depths.max(initial=0) > MAX_JSON_DEPTH:
        raise too_deep(path, records.lines[np.searchsorted(record_ends, np.argmax(tokens.depths > MAX_JSON_DEPTH))])
    row_at = np.repeat(np.arange(len(texts), dtype=np.int32), np.diff(record_ends, prepend=-1))
    found = _members(tokens, maps) if kind == OPEN_OBJECT else _elements(path, tokens)
    rows = row_at[found.starts]
    codes, columns = _apart_where_repeated(path, rows, found.codes, found.paths)
    text, openings = _texts(tokens.data, tokens.positions[found.starts] + 1, tokens.positions[found.ends], engine)
    values = pa.record_batch(
        {"row": from_numpy(rows), "column": from_numpy(codes.astype(np.int32)), "text": text, "opening": openings}
    )
    return RecordCells(kind, len(texts), columns, values)


def _members(tokens: Tokens, maps: Collection[tuple[str, ...]]) -> _Values:
    """Finds the values of records that are objects. An array is one value, and an object's members take its place."""
    outside = np.flatnonzero(tokens.open_arrays() == 0)  # this leaves an array only its closing bracket
    places = np.flatnonzero(tokens.marks[outside] == COLON)
    colons, following = outside[places], outside[places + 1]
    depths = tokens.depths[colons]
    keys = _KeyPaths(tokens, colons, depths, maps)

    is_array = tokens.marks[colons + 1] == OPEN_ARRAY
    is_object = tokens.marks[following] == OPEN_OBJECT
    closes_at_once = tokens.steps[np.minimum(following + 1, outside[-1])] < 0
    has_members = is_object & ~closes_at_once
    ends = following + is_array + 2 * is_object  # past the `]` of an array, or the `{}` of an empty object
    is_map = keys.is_map & has_members
    for depth in np.unique(depths[is_map]).tolist():  # a map ends with the next token that is back at its key's depth
        chosen = is_map & (depths == depth)
        at_depth = np.flatnonzero(tokens.depths == depth)
        ends[chosen] = at_depth[np.searchsorted(at_depth, colons[chosen], "right")] + 1

    is_cell = (~has_members | is_map) & ~keys.is_in_map
    used = from_numpy(keys.codes[is_cell]).dictionary_encode()
    every_path = list(keys.paths)
    paths = [every_path[code] for code in used.dictionary.to_pylist()]
    return _Values(colons[is_cell], ends[is_cell], as_numpy(used.indices).astype(np.int64), paths)


class _KeyPaths:
    """Numbers the key paths of objects' members, a level of nesting at a time. Each array has an entry for a colon."""

    def __init__(
        self, tokens: Tokens, colons: Ints, depths: NDArray[np.int32], maps: Collection[tuple[str, ...]]
    ) -> None:
        names = cut(tokens.data, tokens.positions[colons - 1] + 1, tokens.positions[colons]).dictionary_encode()
        name_codes = as_numpy(names.indices)
        self._names: list[str] = json.loads(f"[{','.join(names.dictionary.to_pylist())}]")
        self.paths: dict[tuple[str, ...], int] = {}
        self.codes = np.zeros(len(colons), np.int64)
        self.is_map = np.zeros(len(colons), bool)
        self.is_in_map = np.zeros(len(colons), bool)
        for depth in range(1, depths.max(initial=0) + 1):
            level = np.flatnonzero(depths == depth)
            pairs = name_codes[level].astype(np.int64)
            if depth > 1:
                above = np.flatnonzero(depths == depth - 1)
                parents = above[np.searchsorted(above, level) - 1]
                pairs += (self.codes[parents] + 1) * len(self._names)
                if maps:
                    is_in_map = self.is_map[parents] | self.is_in_map[parents]
                    self.is_in_map[level] = is_in_map
                    level, pairs = level[~is_in_map], pairs[~is_in_map]
            self.codes[level] = self._numbered(pairs)
            if maps:
                self.is_map[level] = np.isin(
                    self.codes[level], [self.paths[keys] for keys in maps if keys in self.paths]
                )

    def _numbered(self, pairs: Ints) -> Ints:
        """Returns each path's code. A pair packs its last name with its parent's code plus one, or 0 at the top."""
        parents = [(), *self.paths]
        distinct = from_numpy(pairs).dictionary_encode()
        codes = []
        for pair in distinct.dictionary[: _MOST_PATHS + 1].to_pylist():
            parent, name = divmod(pair, len(self._names))
            codes.append(self.paths.setdefault((*parents[parent], self._names[name]), len(self.paths)))
        if len(self.paths) > _MOST_PATHS or len(codes) < len(distinct.dictionary):
            raise TooManyKeysError(self.paths)
        numbered: Ints = np.array(codes, np.int64)[as_numpy(distinct.indices)]
        return numbered


def _elements(path: AnyPath, tokens: Tokens) -> _Values:
    """Finds the values of records that are arrays, in which an element's position is its key."""
    opens_element = (tokens.depths == 1) & ((tokens.marks == COMMA) | (tokens.steps > 0))
    borders = np.flatnonzero(opens_element | (tokens.depths == 0))
    starts, ends = borders[:-1], borders[1:]
    is_cell = (tokens.depths[starts] == 1) & (tokens.positions[ends] - tokens.positions[starts] > 1)
    codes = _places_in_runs(tokens.steps[starts] > 0)[is_cell]
    width = codes.max(initial=-1) + 1
    if width > MAX_COLUMNS:
        raise too_wide(path)
    return _Values(starts[is_cell], ends[is_cell], codes, [(str(position),) for position in range(width)])


def _places_in_runs(starts_run: Bools) -> Ints:
    """Counts 0, 1, 2 and so on, and begins again wherever a run starts."""
    numbers = np.arange(len(starts_run))
    places: Ints = numbers - np.maximum.accumulate(np.where(starts_run, numbers, 0))
    return places


def _apart_where_repeated(
    path: AnyPath, rows: NDArray[np.int32], codes: Ints, keys: list[tuple[str, ...]]
) -> tuple[Ints, list[ColumnKey]]:
    """A key that one object uses twice makes two columns, like a header that repeats a name."""
    columns = [(key, 0) for key in keys]
    places = rows.astype(np.int64) * len(keys) + codes
    order = np.argsort(places, kind="stable")
    is_first = np.diff(places[order], prepend=-1) != 0
    if is_first.all():
        return codes, columns
    uses = _places_in_runs(is_first)[~is_first]
    repeats = order[~is_first]
    pairs, pair_codes = np.unique(uses * len(keys) + codes[repeats], return_inverse=True)
    if len(pairs) > MAX_COLUMNS:
        raise too_wide(path)
    codes[repeats] = len(keys) + pair_codes
    return codes, columns + [(keys[pair % len(keys)], pair // len(keys)) for pair in pairs.tolist()]


def _texts(source: Bytes, starts: Ints, ends: Ints, engine: Engine) -> tuple[pa.Array, pa.Array]:
    """Returns the text and the opening of each value.

    Strings lose their quotes and escapes, `null` and `{}` become null, and all else stays as it is written.
    """
    openings = source[starts]
    is_string = openings == QUOTE
    is_empty_object = (openings == OPEN_OBJECT) & (ends - starts == 2)
    is_null = is_empty_object | ((openings == ord("n")) & (source[starts + 1] == ord("u")))  # and not `nan`
    openings[is_empty_object] = ord("}")
    text = cut(source, starts + is_string, np.where(is_null, starts, ends - is_string))
    offsets, data = text_buffers(text)
    has_escape = np.zeros(len(text), np.bool_)
    has_escape[np.searchsorted(offsets, np.flatnonzero(data == ord("\\")), "right") - 1] = True
    # The few texts that change are appended, and one `take` then puts them in their places.
    picks = np.arange(len(text))
    unescape_strings = functools.partial(_unescaped, engine=engine)
    for chosen, unescape in ((has_escape & is_string, unescape_strings), (has_escape & ~is_string, _least_escaped)):
        if len(places := np.flatnonzero(chosen)):
            picks[places] = len(text) + np.arange(len(places))
            text = pa.concat_arrays([text, unescape(text.take(from_numpy(places)))])
    return text.take(from_numpy(picks, ~is_null)), from_numpy(openings)


def _unescaped(strings: pa.Array, engine: Engine) -> pa.Array:
    sql = """SELECT ('"' || text || '"') ->> '$' FROM strings"""
    return (
        engine.local.query(sql, strings=pa.Table.from_arrays([strings], ["text"])).to_arrow().column(0).combine_chunks()
    )


def _least_escaped(arrays: pa.Array) -> pa.Array:
    """Drops needless escapes, so that an array's text does not depend on whether its writer kept to ASCII."""
    joined = "\n".join(arrays.to_pylist())
    plain = _OPTIONAL_ESCAPE.sub(lambda match: match[0] if match[0] == "\\\\" else json.loads(f'"{match[0]}"'), joined)
    return pa.array(plain.split("\n"), pa.string())
