"""What xls and xlsb workbooks share: each is a series of binary records, which have a type, a size and data."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from assay.sources.workbook.codes import telling_formats
from assay.values.buffers import Ints, from_numpy

_ERRORS = {0: "#NULL!", 7: "#DIV/0!", 15: "#VALUE!", 23: "#REF!", 29: "#NAME?", 36: "#NUM!", 42: "#N/A"}


@dataclass(frozen=True)
class BinaryRecords:
    """A record is known by the position at which its data starts, so one field of many records is read at once."""

    data: bytes
    types: Ints
    starts: Ints

    def of(self, *types: int) -> Ints:
        return self.starts[np.isin(self.types, types)]

    def numbers(self, positions: Ints, size: int) -> Ints:
        """Reads a little-endian number of `size` bytes at each position."""
        data = np.frombuffer(self.data, np.uint8)
        numbers = np.zeros(len(positions), np.int64)
        for byte in range(size):
            numbers |= data[positions + byte].astype(np.int64) << 8 * byte
        return numbers

    def errors(self, positions: Ints) -> pa.Array:
        """Reads the code of an error at each position, and returns what a sheet shows for it."""
        texts = pa.array([_ERRORS.get(code, "#N/A") for code in range(256)])
        return texts.take(from_numpy(self.numbers(positions, 1)))


def formats_of_styles(formats: dict[int, str], format_ids: Ints) -> list[str | None]:
    """Returns the number format of each style, or None where it cannot change a cell's text."""
    return list(map(telling_formats(formats).get, format_ids.tolist()))


def shared_text_size(lengths: Ints, indexes: Ints) -> int:
    """Adds up the lengths of the shared strings that cells refer to. A string that does not exist counts as empty."""
    return int(np.append(lengths, 0).take(indexes, mode="clip").sum())
