"""Numbers with units, taken apart without a regular expression's slow captures."""

import numpy as np
import pyarrow as pa

from assay.values.buffers import are_digits, kept_bytes, text_buffers


def split_number(text: pa.Array) -> tuple[pa.Array, pa.Array]:
    """Returns each value's one number, and the value with `#` in its place: `-1.5 kg` gives `-1.5` and `# kg`."""
    offsets, data = text_buffers(text)
    is_digit = are_digits(data)
    is_mark = data - np.uint8(ord("+")) < len("+,-.")  # these four are neighbours in ASCII
    in_number = is_mark & np.roll(is_digit, -1)
    in_number[offsets[1:] - 1] = False
    in_number |= is_digit
    goes_on = in_number & np.roll(in_number, 1)
    goes_on[offsets[:-1]] = False
    spellings = np.where(in_number, np.uint8(ord("#")), data)
    return kept_bytes(offsets, data, in_number), kept_bytes(offsets, spellings, ~goes_on)
