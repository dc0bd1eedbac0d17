"""NumPy views of Arrow text, for the kernels that Arrow lacks."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

Bools = NDArray[np.bool_]
Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Hashes = NDArray[np.uint64]

_MIX = np.uint64(0x9E3779B97F4A7C15)


def as_numpy(array: pa.Array) -> NDArray[Any]:
    """An Arrow array of numbers or booleans, without nulls, in NumPy."""
    view: NDArray[Any] = array.to_numpy(zero_copy_only=False)
    return view


def text_buffers(text: pa.Array) -> tuple[NDArray[np.int32], NDArray[np.uint8]]:
    """Offsets that start at zero, and the UTF-8 bytes that they point into."""
    _, offset_buffer, data_buffer = text.buffers()
    if not len(text) or not data_buffer:
        return np.zeros(len(text) + 1, np.int32), np.zeros(0, np.uint8)
    offsets = np.frombuffer(offset_buffer, np.int32, len(text) + 1, text.offset * 4)
    data = np.frombuffer(data_buffer, np.uint8)[offsets[0] : offsets[-1]]
    return (offsets - offsets[0] if offsets[0] else offsets), data


def text_from_buffers(offsets: NDArray[np.int32], data: NDArray[np.uint8] | bytes | memoryview) -> pa.Array:
    return pa.StringArray.from_buffers(len(offsets) - 1, pa.py_buffer(offsets), pa.py_buffer(data))


def is_blank(text: pa.Array) -> Bools:
    """Which values, none of them null, are empty or all white space."""
    offsets, _ = text_buffers(text)
    blank: Bools = (offsets[1:] == offsets[:-1]) | as_numpy(pc.utf8_is_space(text))
    return blank


def mix(state: Hashes, words: Hashes) -> Hashes:
    """Folds more words into running hashes."""
    mixed: Hashes = (state ^ words) * _MIX
    mixed ^= mixed >> np.uint64(29)
    return mixed


def fingerprints(values: pa.Array) -> Hashes:
    """A cheap hash of text or fixed-width values. Equal values agree; different ones may, so ties need a check."""
    if pa.types.is_string(values.type):
        hashes = _text_fingerprints(values)
    else:
        words = _words(values)
        hashes = np.ones(len(values), np.uint64)
        for position in range(words.shape[1]):
            hashes = mix(hashes, words[:, position].astype(np.uint64, copy=False))
    if values.null_count:
        hashes[as_numpy(values.is_null())] = 0
    return hashes


def _words(values: pa.Array) -> NDArray[Any]:
    if pa.types.is_boolean(values.type) or pa.types.is_null(values.type):
        values = values.cast(pa.uint8())
    width = values.type.byte_width
    word = min(width, 8)
    flat = np.frombuffer(values.buffers()[1], f"u{word}", len(values) * width // word, values.offset * width)
    return flat.reshape(len(values), width // word)


def _text_fingerprints(text: pa.Array) -> Hashes:
    """Hashes the length and the first, middle and last eight bytes."""
    offsets, data = text_buffers(text)
    padded = np.concatenate([data, np.zeros(8, np.uint8)])
    word_at: Hashes = np.ndarray(len(data) + 1, np.dtype("<u8"), padded, strides=(1,))
    starts, lengths = offsets[:-1].astype(np.intp), np.diff(offsets)
    beyond_end = (64 - 8 * np.minimum(lengths, 8)).astype(np.uint64)
    hashes = mix(lengths.astype(np.uint64) * _MIX, word_at[starts] << beyond_end)
    if len(text) and lengths.max() > 8:
        last = np.maximum(lengths - 8, 0)
        is_long = (last > 0).astype(np.uint64)
        longer = mix(mix(hashes, word_at[starts + last]), word_at[starts + (last >> 1)])
        hashes += longer * is_long
    return hashes
