"""The values that are measured together, and what a measurement gives."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from assay.quality.findings.column import Column
from assay.quality.findings.judge import Figures
from assay.quality.findings.model import Reason
from assay.values.buffers import Bools, Floats, Ints, as_numpy, matches
from assay.values.counted import Counted

FEWEST_CELLS = 20
"""With fewer cells, a column has no custom from which a value could stray."""
_FEWEST_CODES, _CODES_SHARE = 50, 0.9
_COMMON_TIMES, _STRAY_TIMES = 3, 8
"""Beside the value of a typical cell, a common value is at most this much rarer, and a stray one at least this much."""
_FEW_VALUES, _COMMON_SHARE = 50, 0.4
"""A column keeps to a few values if a typical one fills one cell in this many, and the common ones this share."""

Suggester = Callable[[Ints], tuple[pa.Array, Bools]]
"""Gives, for the values at some positions, what each should be, and whether that would be safe to write."""


@dataclass(frozen=True)
class Sign:
    """Something that a person can check. Only a value that shows a sign is judged, and its strongest is its reason."""

    reason: Reason
    shown: Bools
    suggest: Suggester | None = None
    proven: Bools | bool = False
    """Marks the values in which the sign is a fault by itself, whatever the model makes of it."""
    usual: str = ""
    """A sentence about what the other values are like, which follows the reason. It names no value."""


@dataclass(frozen=True)
class Observations:
    figures: Figures = field(default_factory=dict)
    """A figure that is left out does not apply to the column."""
    signs: Sequence[Sign] = ()
    cleared: Bools | None = None
    """Marks the values that have an innocent explanation, and so are not judged."""


@dataclass(frozen=True)
class Lineup:
    """Distinct values of a column. The first are the *peers*, by falling count; each value is compared with those.

    In a small column all values are peers. In a large one the peers are a sample, so that the evidence about a value
    does not depend on the batch that it comes in.
    """

    column: Column
    values: Counted
    peers: int

    def __len__(self) -> int:
        return len(self.values)

    @functools.cached_property
    def is_peer(self) -> Bools:
        return np.arange(len(self)) < self.peers

    @functools.cached_property
    def weights(self) -> Floats:
        """Returns the cells of each peer, and 0 for other values."""
        return (self.values.counts * self.is_peer).astype(float)

    @functools.cached_property
    def cells(self) -> float:
        return float(self.weights.sum())

    @functools.cached_property
    def typical(self) -> float:
        """How often the value of a cell occurs, on average over the cells."""
        return float(np.square(self.weights).sum() / self.cells)

    @functools.cached_property
    def is_common(self) -> Bools:
        return self.weights * _COMMON_TIMES >= self.typical

    @functools.cached_property
    def is_stray(self) -> Bools:
        """Marks the rare values, if the column keeps to a few common ones."""
        are_few = self.typical * _FEW_VALUES >= self.cells >= FEWEST_CELLS
        is_kept_to = are_few and self.weights[self.is_common].sum() >= _COMMON_SHARE * self.cells
        return (self.values.counts * _STRAY_TIMES <= self.typical) & is_kept_to

    @functools.cached_property
    def is_counted_to(self) -> Bools:
        """Marks the whole numbers that the column reaches from 1 without a gap, as the tail of a count does."""
        whole = pc.extract_regex(self.values.trimmed, r"^(?P<digits>[1-9][0-9]{0,8})(?:\.0)?$")
        numbers = as_numpy(pc.struct_field(whole, "digits").cast(pa.int64()).fill_null(0))
        steps = np.unique(numbers[self.is_peer & (numbers > 0)])
        return np.isin(numbers, steps[steps == np.arange(1, len(steps) + 1)])

    @functools.cached_property
    def folded(self) -> pa.Array:
        return pc.utf8_lower(self.values.trimmed)

    @functools.cached_property
    def has_codes(self) -> bool:
        """Tells whether the column holds many codes of one or two widths. They lie near each other by design."""
        text = self.values.trimmed[: self.peers]
        lengths = as_numpy(pc.utf8_length(text))[matches(text, r"[A-Z\d]+")]
        usual = int(np.sort(np.bincount(lengths))[-2:].sum())
        return usual >= max(_FEWEST_CODES, _CODES_SHARE * self.peers)

    def share(self, marked: Bools, among: Bools | None = None) -> float:
        """Returns the share of the peers that are marked. It leans to 0 where they are few."""
        among = self.is_peer if among is None else among & self.is_peer
        return np.count_nonzero(marked & among) / (np.count_nonzero(among) + 1)

    def company(self, name: str, traits: pa.Array) -> dict[str, Floats | float]:
        """Measures how many other peers have the same trait as each value, and how much the column keeps to few."""
        kinds = codes_of(traits)
        values, cells = np.bincount(kinds, self.is_peer), np.bincount(kinds, self.weights)
        others = values[kinds] - self.is_peer
        return {
            f"{name}_values": others,
            f"{name}_share": np.maximum(cells[kinds], self.values.counts) / self.cells,
            f"{name}_repeats": cells[kinds] / np.maximum(values[kinds], 1) / self.typical,
            f"{name}_commonest": cells.max() / self.cells,
            f"{name}_loners": float(self.weights[others == 0].sum() / self.cells),
        }


def codes_of(traits: pa.Array) -> Ints:
    """Numbers the different traits from 0, in the order in which they first occur."""
    return as_numpy(traits.dictionary_encode().indices).astype(np.int64)


def spread(figures: Floats | Ints | Bools, positions: Ints, size: int) -> Floats:
    """Returns figures about some values as figures about all, with -1 for the others."""
    whole = np.full(size, -1.0)
    whole[positions] = figures
    return whole
