"""NumPy views of Arrow text, for the kernels that Arrow lacks."""

import functools
import re
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

Bools = NDArray[np.bool_]
Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Hashes = NDArray[np.uint64]

_POSIX_CLASSES = {"L": "alpha", "Lu": "upper", "Ll": "lower", "N": "digit", "Nd": "digit"}
_MIX = np.uint64(0x9E3779B97F4A7C15)
"""This is 2**64 divided by the golden ratio. Multiplying by it spreads a word's bits over the upper ones."""
_WORD_BYTES = 8
_HEAD_BYTES = 64
_MIDDLE_WORDS = 8


def as_numpy(array: pa.Array) -> NDArray[Any]:
    """Converts an Arrow array of numbers or booleans, which must have no nulls, to NumPy."""
    if array.type == pa.bool_() and len(array):
        bits = np.unpackbits(np.frombuffer(array.buffers()[1], np.uint8), bitorder="little")
        return bits[array.offset : array.offset + len(array)].view(np.bool_)
    view: NDArray[Any] = array.to_numpy(zero_copy_only=False)
    return view


def from_numpy(numbers: NDArray[Any], valid: NDArray[np.bool_] | None = None) -> pa.Array:
    """Wraps numbers as an Arrow array, with null where `valid` is false. It is quicker than `pyarrow.array`."""
    validity = None if valid is None else pa.py_buffer(np.packbits(valid, bitorder="little"))
    data = pa.py_buffer(
        np.packbits(numbers, bitorder="little") if numbers.dtype == bool else np.ascontiguousarray(numbers)
    )
    return pa.Array.from_buffers(pa.from_numpy_dtype(numbers.dtype), len(numbers), [validity, data])


def text_buffers(text: pa.Array) -> tuple[NDArray[np.int32], NDArray[np.uint8]]:
    """Returns the offsets of the values, starting at zero, and the UTF-8 bytes that they point into."""
    _, offset_buffer, data_buffer = text.buffers()
    if not len(text) or not data_buffer:
        return np.zeros(len(text) + 1, np.int32), np.zeros(0, np.uint8)
    offsets = np.frombuffer(offset_buffer, np.int32, len(text) + 1, text.offset * 4)
    data = np.frombuffer(data_buffer, np.uint8)[offsets[0] : offsets[-1]]
    return (offsets - offsets[0] if offsets[0] else offsets), data


def text_from_buffers(offsets: NDArray[np.int32], data: NDArray[np.uint8] | bytes | memoryview) -> pa.Array:
    return pa.StringArray.from_buffers(len(offsets) - 1, pa.py_buffer(offsets), pa.py_buffer(data))


def kept_bytes(offsets: NDArray[np.int32], data: NDArray[np.uint8], keep: Bools) -> pa.Array:
    """Returns the same values, each with only the bytes that `keep` marks."""
    kept_before = np.zeros(len(keep) + 1, np.int32)
    keep.cumsum(dtype=np.int32, out=kept_before[1:])
    return text_from_buffers(kept_before[offsets], data[keep])


def are_digits(characters: NDArray[Any]) -> Bools:
    """Marks the ASCII digits. The numbers are unsigned, so those below `0` wrap around and one comparison is enough."""
    digits: Bools = characters - np.uint8(ord("0")) < 10
    return digits


def is_ascii(text: pa.Array) -> bool:
    return bool(text_buffers(text)[1].max(initial=0) < 128)


def holds(text: pa.Array, character: str) -> bool:
    return bool((text_buffers(text)[1] == ord(character)).any())


def matches(text: pa.Array, pattern: str) -> Bools:
    """Marks the values that match a RE2 pattern as a whole."""
    return as_numpy(pc.match_substring_regex(text, f"^(?:{pattern_for(text, pattern)})$"))


def pattern_for(text: pa.Array, pattern: str) -> str:
    """Returns the form of a RE2 pattern that is quickest on this text."""
    return _for_ascii(pattern) if is_ascii(text) else pattern


@functools.cache
def _for_ascii(pattern: str) -> str:
    r"""Replaces Unicode classes such as `\pL` by ASCII ones such as `[[:alpha:]]`.

    Arrow compiles a pattern on every call, and a Unicode class takes a thousand times as long as an ASCII one.
    """

    def posix(found: re.Match[str]) -> str:
        name = _POSIX_CLASSES.get(found[2].strip("{}"))
        if not name:
            return found[0]
        return f"[:^{name}:]" if found[1] == "P" else f"[:{name}:]"

    def part(found: re.Match[str]) -> str:
        changed = re.sub(r"\\([pP])(\w|\{\w+\})", posix, found[0])
        return changed if changed == found[0] or found[0].startswith("[") else f"[{changed}]"

    return re.sub(r"\[(?:\\.|[^\]])+\]|\\[pP](?:\w|\{\w+\})|\\.", part, pattern)


def comparable(values: pa.Array) -> pa.Array:
    """Makes -0.0 into 0.0, and all NaNs the same. SQL takes those for equal, but Arrow compares their bits."""
    if not pa.types.is_floating(values.type):
        return values
    return pc.if_else(
        pc.is_nan(values), pa.scalar(float("nan"), values.type), pc.add(values, pa.scalar(0, values.type))
    )


def where(array: pa.Array, keep: Bools) -> pa.Array:
    return array if keep.all() else array.filter(from_numpy(keep))


def may_be_padded(text: pa.Array) -> Bools:
    """Marks the values that may have white space at either end. No value may be null."""
    offsets, data = text_buffers(text)
    if _lacks_space(data):
        return np.zeros(len(text), bool)
    at_start, at_end = ends_may_be_space(offsets, data)
    return at_start | at_end


def ends_may_be_space(offsets: NDArray[np.int32], data: NDArray[np.uint8]) -> tuple[Bools, Bools]:
    """Marks the values whose first byte, and those whose last byte, is not ASCII or comes before `!`."""

    def may_be_space(positions: NDArray[np.int32]) -> Bools:
        marked: Bools = data.take(positions, mode="clip") - np.uint8(ord("!")) > 127 - ord("!")
        return marked

    return may_be_space(offsets[:-1]), may_be_space(offsets[1:] - 1)


def trim(text: pa.Array) -> pa.Array:
    """Removes white space at either end. Returns the very same array if there is none. No value may be null."""
    return pc.utf8_trim_whitespace(text) if may_be_padded(text).any() else text


def is_blank(text: pa.Array) -> Bools:
    """Marks the values that are empty or all white space. No value may be null."""
    offsets, data = text_buffers(text)
    blank: Bools = offsets[1:] == offsets[:-1]
    return blank if _lacks_space(data) else blank | as_numpy(pc.utf8_is_space(text))


def _lacks_space(data: NDArray[np.uint8]) -> bool:
    return bool(data.view(np.int8).min(initial=127) > ord(" "))  # bytes beyond ASCII are negative


def mix(state: Hashes, words: NDArray[Any]) -> Hashes:
    """Folds more words into running hashes, in place."""
    state ^= words
    state *= _MIX
    state ^= state >> np.uint64(29)
    return state


def fingerprints(values: pa.Array) -> Hashes:
    """Hashes text or fixed-width values cheaply. Different values may get one hash, so ties need a check."""
    if pa.types.is_string(values.type):
        hashes = _text_fingerprints(values)
    elif pa.types.is_dictionary(values.type):
        hashes = fingerprints(values.dictionary).take(as_numpy(values.indices))
    else:
        words = _words(comparable(values))
        hashes = np.ones(len(values), np.uint64)
        for position in range(words.shape[1]):
            hashes = mix(hashes, words[:, position].astype(np.uint64, copy=False))
    if values.null_count:
        hashes[as_numpy(values.is_null())] = 0
    return hashes


def _words(values: pa.Array) -> NDArray[Any]:
    """Views fixed-width values as unsigned integers, with one row for each value."""
    if pa.types.is_boolean(values.type) or pa.types.is_null(values.type):
        values = values.cast(pa.uint8())
    width = values.type.byte_width
    word = min(width, 8)
    flat = np.frombuffer(values.buffers()[1], f"u{word}", len(values) * width // word, values.offset * width)
    return flat.reshape(len(values), width // word)


def _text_fingerprints(text: pa.Array) -> Hashes:
    """Hashes each value's length, last word, first 64 bytes, and eight words that are spread between those."""
    offsets, data = text_buffers(text)
    lengths = np.diff(offsets)
    shortest, longest = int(lengths.min(initial=1 << 30)), int(lengths.max(initial=0))
    if shortest < _WORD_BYTES or not len(text):  # the last word of a short value reaches past it
        data = np.concatenate([data, np.zeros(_WORD_BYTES, np.uint8)])
    # This view has an overlapping word for each byte, so that one look-up reads eight bytes from anywhere.
    word_at: Hashes = np.ndarray(len(data) - _WORD_BYTES + 1, np.dtype("<u8"), data, strides=(1,))
    starts = offsets[:-1].astype(np.intp)

    def words(position: int) -> Hashes:
        return word_at[position::longest][: len(text)] if shortest == longest > 0 else word_at[position:][starts]

    hashes: Hashes
    if shortest < _WORD_BYTES:
        hashes = word_at[starts + np.maximum(lengths - _WORD_BYTES, 0)]
        hashes <<= (64 - 8 * np.minimum(lengths, _WORD_BYTES)).astype(np.uint64)  # drops the next value's bytes
    elif shortest == longest:
        hashes = words(longest - _WORD_BYTES).copy()
    else:
        hashes = word_at[starts + (lengths - _WORD_BYTES)]
    mix(hashes, lengths.view(np.uint32) * _MIX)

    for position in range(0, min(longest - _WORD_BYTES, _HEAD_BYTES), _WORD_BYTES):
        if position + _WORD_BYTES < shortest:
            mix(hashes, words(position))
        else:
            longer = np.flatnonzero(lengths > position + _WORD_BYTES)
            hashes[longer] = mix(hashes[longer], word_at[position:][starts[longer]])
    covered = _HEAD_BYTES + _WORD_BYTES
    if longest > covered:
        longer = np.flatnonzero(lengths > covered)
        for part in range(_MIDDLE_WORDS):
            middle = starts[longer] + _HEAD_BYTES + (lengths[longer] - covered) * part // _MIDDLE_WORDS
            hashes[longer] = mix(hashes[longer], word_at[middle])
    return hashes
