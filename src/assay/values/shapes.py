"""Patterns: `A` for an upper-case letter, `a` for any other letter, `9` for a digit; other characters stay."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from assay.values.buffers import Ints, as_numpy, is_ascii, text_buffers, text_from_buffers

_PIECE_BYTES = 64 << 10


def shapes(text: pa.Array) -> pa.Array:
    """Returns the pattern of each value: `Ab-12` becomes `Aa-99`."""
    if not is_ascii(text):
        return _shapes_in_any_script(text)
    offsets, data = text_buffers(text)
    # Each letter moves down to A or a, and each digit up to 9. On pieces that fit the processor's cache, such
    # arithmetic is faster than a look-up for each byte.
    buffer = pa.allocate_buffer(len(data))
    shaped = np.frombuffer(buffer, np.uint8)
    for start in range(0, len(data), _PIECE_BYTES):
        piece = data[start : start + _PIECE_BYTES]
        letter = (piece | np.uint8(0x20)) - np.uint8(ord("a"))  # the same for both cases
        letter *= (letter < 26).view(np.uint8)
        below_nine = np.uint8(ord("9")) - piece
        below_nine *= (below_nine < 10).view(np.uint8)
        below_nine -= letter
        np.add(piece, below_nine, out=shaped[start : start + _PIECE_BYTES])
    return text_from_buffers(offsets, shaped)


def _shapes_in_any_script(text: pa.Array) -> pa.Array:
    points = code_points(text)
    symbols = np.zeros(int(points.max()) + 1, "<u4")
    symbols[points] = 1
    for point in np.flatnonzero(symbols).tolist():
        symbols[point] = ord(_symbol(chr(point)))
    shaped = np.frombuffer(symbols[points].tobytes().decode("utf-32-le").encode(), np.uint8)
    is_continuation = shaped & 0xC0 == 0x80
    character_starts = np.append(np.flatnonzero(~is_continuation), len(shaped))
    ends = character_starts[as_numpy(pc.utf8_length(text)).cumsum()]
    return text_from_buffers(np.append(0, ends).astype(np.int32), shaped)


def _symbol(character: str) -> str:
    if character.isdigit():
        return "9"
    if character.isupper():
        return "A"
    return "a" if character.isalpha() else character


def code_points(text: pa.Array) -> np.typing.NDArray[np.uint32]:
    """Returns the characters of all values, end to end."""
    return np.frombuffer(text_buffers(text)[1].tobytes().decode().encode("utf-32-le"), "<u4")


def by_shape(text: pa.Array) -> Iterator[tuple[str, Ints]]:
    """Yields each shape, with the positions of the values that have it."""
    encoded = shapes(text).dictionary_encode()
    numbers = as_numpy(encoded.indices)
    order = np.argsort(numbers.astype(np.min_scalar_type(len(encoded.dictionary))), kind="stable")
    ends = np.bincount(numbers).cumsum().tolist()
    for shape, start, end in zip(encoded.dictionary.to_pylist(), [0, *ends], ends, strict=False):
        yield shape, order[start:end]
