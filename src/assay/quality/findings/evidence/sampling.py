"""Keeps the work on a large column small: its peers are a sample, and a quick test picks the values to be measured."""

from collections.abc import Callable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from assay.quality.findings.column import Column
from assay.quality.findings.evidence import sizes
from assay.quality.findings.evidence.lineup import Lineup, codes_of
from assay.quality.findings.evidence.neighbours import TIMES
from assay.values.buffers import Bools, Ints, as_numpy, fingerprints, from_numpy
from assay.values.counted import Counted
from assay.values.near_misses import Spellings
from assay.values.shapes import shapes

_MOST_CHARACTERS = 500_000
_MOST_VALUES = 20_000
"""A column whose distinct values stay within these two limits is measured whole."""
_LONGEST = 10_000
"""In any other column, a longer value is a document, about which nothing is guessed."""
_CHARACTERS_AT_ONCE = 2 * _MOST_CHARACTERS
"""To measure a character takes about a hundred bytes."""
_RARE_SHARE = 0.01
_USUAL_TOGETHER = 0.6
"""Patterns or frequent values are a column's custom if they fill this share of its cells."""
_FAR_QUARTILES = 2 * sizes.FAR_QUARTILES


def peers_of(column: Column) -> Counted | None:
    """Returns all values of a small column, and the commonest and some others of a large one, by falling count.

    Long prose that seldom repeats has no peers. It would take many times as long to measure as to profile. Nor has a
    column of 0 and 1, in which either is right however rare it is.
    """
    profile = column.profile
    is_flag = column.type == "integer" and (profile.min, profile.max) == ("0", "1")
    if profile.distinct < 2 or is_flag:
        return None
    if column.values is not None:
        for values in (column.values, _without_documents(column.values)):
            if _is_small(values):
                return values.commonest(len(values)) if len(values) > 1 else None
    length = profile.length.mean if profile.length else 1
    size = min(_MOST_VALUES, int(_MOST_CHARACTERS / max(length, 1)))
    if size < 4 or (column.is_prose and 2 * profile.unique > column.filled):
        return None

    def picked(values: Counted) -> Counted:
        values = _without_documents(values)
        by_chance = (fingerprints(values.text) >> np.uint64(32)).astype(np.int64)
        # Chance decides among equally frequent values. Their text would pick numbers that all start alike.
        by_count = by_chance - (np.minimum(values.counts, 2**30) << 32)
        is_frequent = values.counts >= TIMES
        frequent = values.where(is_frequent).first_by(by_count[is_frequent], size // 2)
        others = values.first_by(by_chance, size // 4)
        return Counted.joined([frequent, others.where(~as_numpy(pc.is_in(others.text, frequent.text)))])

    sample = column.total(picked, lambda *parts: picked(Counted.joined(parts)))
    if len(sample) < 2:
        return None
    # Rare values may be far longer than the mean cell.
    return next(portions(sample.commonest(len(sample))))


def is_measured_whole(column: Column) -> bool:
    return column.values is not None and _is_small(column.values)


def portions(values: Counted) -> Iterator[Counted]:
    """Cuts values into runs that can be measured in little memory."""
    numbers = _lengths(values).cumsum() // _CHARACTERS_AT_ONCE
    return (values.where(numbers == number) for number in np.unique(numbers))


def _lengths(values: Counted) -> Ints:
    return as_numpy(pc.utf8_length(values.text)).astype(np.int64)


def _is_small(values: Counted) -> bool:
    return len(values) <= _MOST_VALUES and int(_lengths(values).sum()) <= _MOST_CHARACTERS


def _without_documents(values: Counted) -> Counted:
    return values.where(_lengths(values) <= _LONGEST)


def screen(peers: Lineup) -> Callable[[Counted], Counted]:
    """Returns a kernel that keeps the values with a rare pattern, a far size, or a frequent peer one edit away."""
    tests = [test for make in (_pattern_test, _size_test, _spelling_test) if (test := make(peers))]

    def kept(values: Counted) -> Counted:
        if not tests:
            return Counted.joined([])
        parts = portions(_without_documents(values))
        return Counted.joined(part.where(np.any([test(part) for test in tests], axis=0)) for part in parts)

    return kept


def _pattern_test(peers: Lineup) -> Callable[[Counted], Bools] | None:
    if peers.column.is_number or not peers.column.is_stored_as_text or peers.column.profile.distinct_patterns == 1:
        return None
    patterns = shapes(peers.values.trimmed)
    shares = np.bincount(codes_of(patterns), peers.weights) / peers.cells
    if shares[shares >= _RARE_SHARE].sum() < _USUAL_TOGETHER:
        return None
    usual = patterns.unique().filter(from_numpy(shares >= _RARE_SHARE))
    return lambda values: ~as_numpy(pc.is_in(shapes(values.trimmed), usual))


def _size_test(peers: Lineup) -> Callable[[Counted], Bools] | None:
    column = peers.column
    _, found = sizes.read(column, peers.values.trimmed)
    if not len(found):
        return None
    q1, median, q3 = np.quantile(found, [0.25, 0.5, 0.75])
    low, high = median - _FAR_QUARTILES * (median - q1), median + _FAR_QUARTILES * (q3 - median)
    if column.is_number and low <= float(column.profile.min or 0) and float(column.profile.max or 0) <= high:
        return None

    def is_far(values: Counted) -> Bools:
        fits, found = sizes.read(column, values.trimmed)
        marked = np.zeros(len(values), bool)
        marked[fits] = (found < low) | (found > high)
        return marked

    return is_far


def _spelling_test(peers: Lineup) -> Callable[[Counted], Bools] | None:
    column, frequent = peers.column, int(np.count_nonzero(peers.weights >= TIMES))
    if column.type != "text" or not frequent:
        return None
    listed: pa.Array = peers.folded[:frequent]
    spellings, counts = Spellings(listed), peers.values.counts

    def is_near(values: Counted) -> Bools:
        folded = pc.utf8_lower(values.trimmed)
        nearest, _ = spellings.nearest(folded)
        is_twin = as_numpy(pc.is_in(folded, listed))
        marked: Bools = is_twin | ((nearest >= 0) & (counts[nearest] >= TIMES * values.counts))
        return marked

    return is_near
