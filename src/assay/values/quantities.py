"""Numbers with units, taken apart without a regular expression's slow captures."""

import numpy as np
import pyarrow as pa

from assay.values.buffers import kept_bytes, text_buffers


def split_number(text: pa.Array) -> tuple[pa.Array, pa.Array]:
    """Each value's one number, and the value with `#` in its place: `-1.5 kg` gives `-1.5` and `# kg`."""
    offsets, data = text_buffers(text)
    is_digit = data - np.uint8(ord("0")) < 10
    in_number = np.roll(is_digit, -1) & (data - np.uint8(ord("+")) < 4)  # + , - . before a digit
    in_number[offsets[1:] - 1] = False
    in_number |= is_digit
    goes_on = in_number & np.roll(in_number, 1)
    goes_on[offsets[:-1]] = False
    spellings = np.where(in_number, np.uint8(ord("#")), data)
    return kept_bytes(offsets, data, in_number), kept_bytes(offsets, spellings, ~goes_on)
