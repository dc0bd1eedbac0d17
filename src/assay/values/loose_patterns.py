"""Loose patterns, in which values share a pattern if their runs of letters or digits differ only in length.

So `Anna 12` and `Bo 7` both have the pattern `Aaaa ##`, which shows each run at its longest.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from assay.values.buffers import Bools, Ints, as_numpy, fingerprints, from_numpy
from assay.values.characters import Characters, is_space
from assay.values.counted import Counted
from assay.values.shapes import shapes

# Letters and digits never stand for themselves in a pattern, so they can name its kinds of run.
_UPPER, _LOWER, _MIXED, _SPACES = map(ord, "Aaxs")
# A run of digits is the symbol _NUMBER plus its flags, which makes it one of the characters 0 to 3.
_NUMBER = ord("0")
_NEGATIVE = 1
_DECIMAL = 2
_LAST_NUMBER = _NUMBER + _NEGATIVE + _DECIMAL
_SHOWN = {_MIXED: "?", _SPACES: " "}


@dataclass(frozen=True)
class Grammar:
    """The differences that patterns tell apart, and the kinds of run that may stretch to any length."""

    tell_case: bool = True
    tell_negatives: bool = False
    tell_decimals: bool = True
    mixed: bool = True
    stretch_upper: bool = False
    stretch_lower: bool = True
    stretch_spaces: bool = False
    decimal_mark: str = "."
    group_mark: str = ","
    minus: str = "-"


PATTERN_ROWS = pa.schema(
    {"hash": pa.uint64(), "key": pa.binary(), "widths": pa.large_binary(), "count": pa.int64(), "sample": pa.string()}
)


@dataclass(frozen=True)
class Patterns:
    """Distinct patterns, each with the number of its cells and one of its values."""

    keys: pa.Array
    """Each pattern in UTF-32, with one character for each run that may stretch, and all others as they are."""
    widths: NDArray[np.int32]
    """For each character of all keys, end to end, this has the longest run that it stands for."""
    counts: Ints
    samples: pa.Array

    @classmethod
    def of(cls, values: Counted, grammar: Grammar) -> "Patterns":
        """Finds the patterns of some values. Each keeps the value that sorts first, whatever order they came in."""
        encoded = shapes(values.text).dictionary_encode()
        counts, samples = _pooled(as_numpy(encoded.indices), values.counts, values.text)
        return cls(*_runs(Characters(encoded.dictionary), grammar), counts, samples)._merged()

    @classmethod
    def joined(cls, parts: Sequence[pa.RecordBatch]) -> "Patterns":
        """Merges batches that were made by `as_rows`."""
        rows = pa.concat_batches([pa.RecordBatch.from_pylist([], PATTERN_ROWS), *parts])
        return cls(rows["key"], _numbers(rows["widths"]), as_numpy(rows["count"]), rows["sample"])._merged()

    def _merged(self) -> "Patterns":
        encoded = self.keys.dictionary_encode()
        codes = as_numpy(encoded.indices)
        old, new = _offsets(self.keys), _offsets(encoded.dictionary)
        # Each character of each key has its place in the one copy of that key that is kept.
        places = np.repeat(new[codes] - old[:-1], np.diff(old)) + np.arange(old[-1])
        widths = np.zeros(new[-1], np.int32)
        np.maximum.at(widths, places, self.widths)
        return Patterns(encoded.dictionary, widths, *_pooled(codes, self.counts, self.samples))

    def as_rows(self) -> pa.RecordBatch:
        buffers = [None, pa.py_buffer(4 * _offsets(self.keys)), pa.py_buffer(self.widths)]
        widths = pa.Array.from_buffers(pa.large_binary(), len(self.keys), buffers)
        columns = [from_numpy(fingerprints(self.keys.cast(pa.binary()).view(pa.string()))), self.keys, widths]
        return pa.record_batch([*columns, from_numpy(self.counts), self.samples], PATTERN_ROWS)

    def commonest(self, size: int) -> pa.RecordBatch:
        rows = self.as_rows()
        order = [("count", "descending"), ("key", "ascending")]
        return rows.take(pc.select_k_unstable(rows, min(size, len(rows)), order)) if len(rows) else rows


def spelt(rows: pa.RecordBatch, grammar: Grammar) -> list[tuple[str, int, str]]:
    """Returns each pattern as people read it, with its count and its sample."""
    found = []
    for row in rows.to_pylist():
        runs = zip(row["key"].decode("utf-32-le"), np.frombuffer(row["widths"], np.int32).tolist(), strict=True)
        pattern = "".join(_shown(ord(symbol), width, grammar) for symbol, width in runs)
        found.append((pattern, row["count"], row["sample"]))
    return found


def _numbers(widths: pa.Array) -> NDArray[np.int32]:
    """Views the bytes of all widths as integers. The array must be a new one, which starts where its buffer does."""
    return np.frombuffer(widths.buffers()[2] or b"", np.int32, _offsets(widths)[-1])


def _offsets(keys: pa.Array) -> Ints:
    """Returns where each key starts, and where the last ends, counted in characters of four bytes."""
    return np.append(0, as_numpy(pc.binary_length(keys)).cumsum(dtype=np.int64) // 4)


def _pooled(codes: Ints, counts: Ints, texts: pa.Array) -> tuple[Ints, pa.Array]:
    """Returns, for each code, the sum of its counts and the first of its texts by code point."""
    order = as_numpy(pc.array_sort_indices(texts)).view(np.int64)
    sums = np.bincount(codes, counts).astype(np.int64)
    firsts = np.full(len(sums), len(codes))
    np.minimum.at(firsts, codes[order], np.arange(len(codes)))
    return sums, texts.take(from_numpy(order[firsts]))


def _shown(symbol: int, width: int, grammar: Grammar) -> str:
    if not _NUMBER <= symbol <= _LAST_NUMBER:
        return _SHOWN.get(symbol, chr(symbol)) * width
    digits = "#" * (width - 2) + grammar.decimal_mark + "#" if symbol & _DECIMAL else "#" * width
    return grammar.minus + digits[1:] if symbol & _NEGATIVE else digits


def _runs(shaped: Characters, grammar: Grammar) -> tuple[pa.Array, NDArray[np.int32]]:
    """Returns the keys and widths of some shapes, as `Patterns` holds them."""
    symbols = _symbols(shaped, grammar)
    stretches = ((symbols >= _NUMBER) & (symbols <= _LAST_NUMBER)) | (symbols == _MIXED)
    stretches |= symbols == _SPACES
    if grammar.stretch_upper:
        stretches |= symbols == _UPPER
    if grammar.stretch_lower or not grammar.tell_case:
        stretches |= symbols == _LOWER
    is_kept = ~stretches | _begins_run(shaped, symbols)
    kept = np.flatnonzero(is_kept)
    offsets = np.append(0, 4 * shaped.count(is_kept).cumsum())
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(symbols[kept].astype("<u4"))]
    widths = np.diff(kept, append=len(symbols)).astype(np.int32)
    return pa.Array.from_buffers(pa.large_binary(), len(offsets) - 1, buffers), widths


def _begins_run(shaped: Characters, symbols: NDArray[Any]) -> Bools:
    begins: Bools = symbols != np.roll(symbols, 1)
    begins[shaped.starts] = True
    return begins


def _symbols(shaped: Characters, grammar: Grammar) -> NDArray[Any]:
    """Replaces each character by the symbol for the kind of its run."""
    symbols = shaped.points.copy()
    if not grammar.tell_case:
        symbols[symbols == _UPPER] = _LOWER
    if grammar.stretch_spaces:
        symbols[shaped.classes(is_space).view(bool)] = _SPACES
    is_digit = symbols == ord("9")
    if not is_digit.any():
        return symbols

    def holds(mark: str) -> Bools:
        return shaped.points == ord(mark) if mark else np.zeros(len(symbols), bool)

    after_digit, before_digit = shaped.follows(is_digit), shaped.precedes(is_digit)
    is_point = holds(grammar.decimal_mark) & after_digit & before_digit
    is_minus = holds(grammar.minus) & ~after_digit & before_digit
    is_number = is_digit | is_point | is_minus | (holds(grammar.group_mark) & after_digit & before_digit)
    is_letter = (symbols == _UPPER) | (symbols == _LOWER)
    symbols[is_number] = _NUMBER

    starts = np.flatnonzero(_begins_run(shaped, symbols))
    lengths = np.diff(starts, append=len(symbols))
    kinds = symbols[starts]
    kinds[is_minus[starts] & grammar.tell_negatives] += _NEGATIVE
    kinds[np.logical_or.reduceat(is_point, starts) & grammar.tell_decimals] += _DECIMAL
    if grammar.mixed:
        # A word is mixed from the first run of letters that touches digits, or the other way round, to its end.
        touches = (is_letter & shaped.precedes(is_number)) | (is_number & shaped.precedes(is_letter))
        is_word = is_letter | is_number
        positions = np.arange(len(starts))
        last_touch = np.maximum.accumulate(np.where(touches[starts + lengths - 1], positions, -1))
        word_start = np.maximum.accumulate(np.where((is_word & shaped.follows(is_word))[starts], 0, positions))
        kinds[last_touch >= word_start] = _MIXED
    return np.repeat(kinds, lengths)
