"""The characters of many values as one array, so that NumPy can work on all of them at once."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from assay.values.buffers import Floats, Hashes, Ints, as_numpy
from assay.values.shapes import code_points

_BITS = 21
"""Every code point fits into this many bits, so three fit into one integer."""
_BASE = np.uint64(0x9E3779B97F4A7C15)
"""The base of the polynomial hash. Any large odd number would serve."""


class Letters:
    """The code points of some values, end to end. No value may be null or empty."""

    def __init__(self, text: pa.Array) -> None:
        self.points: Ints = code_points(text).astype(np.int64)
        self.lengths: Ints = as_numpy(pc.utf8_length(text)).astype(np.int64)
        self.starts: Ints = self.lengths.cumsum() - self.lengths
        self.owners: Ints = np.repeat(np.arange(len(text)), self.lengths)
        """For each character, the position of its value."""
        self.places: Ints = np.arange(len(self.points)) - self.starts[self.owners]
        """For each character, its position within its value."""

    def runs(self, size: int) -> Ints:
        """Returns a number for each run of up to three characters, by the character at which it ends."""
        runs = self.points.copy()
        for back in range(1, size):
            runs |= np.where(self.places >= back, np.roll(self.points, back), 0) << (_BITS * back)
        return runs

    @staticmethod
    def before(runs: Ints) -> Ints:
        """Returns the runs without their last character."""
        return runs >> _BITS

    def least(self, figures: Floats) -> Floats:
        """Returns for each value the least of the figures of its characters."""
        return np.minimum.reduceat(figures, self.starts)

    def mean(self, figures: Floats | Ints) -> Floats:
        return np.add.reduceat(figures, self.starts) / self.lengths

    def shortened(self) -> tuple[Hashes, Ints]:
        """Hashes each value whole, and without each of its characters in turn. Returns the hashes and their owners."""
        powers = np.full(int(self.lengths.max(initial=0)), _BASE).cumprod()
        moved_left = np.zeros(len(self.points) + 1, np.uint64)
        np.cumsum(self.points.view(np.uint64) * powers[self.places], out=moved_left[1:])
        in_place = moved_left * _BASE
        ends = self.starts + self.lengths
        whole = in_place[ends] - in_place[self.starts]
        # Each is the sum of what stands before the character, in its place, and what follows, moved left.
        shortened = np.repeat(moved_left[ends] - in_place[self.starts], self.lengths)
        shortened += in_place[:-1]
        shortened -= moved_left[1:]
        return np.concatenate([whole, shortened]), np.concatenate([np.arange(len(whole)), self.owners])
