"""Buckets: rows are compared only with those that share one."""

from collections.abc import Callable, Collection, Mapping, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from assay.matching import standard
from assay.matching.frequencies import Frequencies
from assay.matching.vocabulary import user_of
from assay.values.buffers import Hashes, Ints, as_numpy, fingerprints, mix

LARGEST = 100
"""In a larger bucket, each row is compared only with the next `WINDOW` in the order of their values."""
WINDOW = 10
RARE = 20
"""A word that the sample holds no more often is never common."""
_COMMON_WORD = 0.01
_TEXT_PARTS: Mapping[str, Callable[[pa.Array], pa.Array]] = {
    "initial": lambda text: pc.utf8_slice_codeunits(text, 0, 1),
    "start": lambda text: pc.utf8_slice_codeunits(text, 0, 4),
    "end": lambda text: pc.utf8_slice_codeunits(text, -4),
    "sound": standard.sound,
    "user": user_of,
}
PARTS = (*_TEXT_PARTS, "rare word", "other rare word")


def part_name(field: str, part: str) -> str:
    return f"{part} of {field}" if part else field


def parse_part(text: str, fields: Collection[str]) -> tuple[str, str]:
    """`sound of surname` as its field and its part. The whole value is the part with no name."""
    part, _, field = text.partition(" of ")
    return (text, "") if text in fields or not field else (field, part)


class BucketKeys:
    """The buckets of some rows, as hashes. Zero says that a row is in none."""

    def __init__(self, values: Mapping[str, pa.Array], frequencies: Frequencies) -> None:
        self._values, self._frequencies = values, frequencies
        self._parts: dict[str, Hashes] = {}

    def of(self, bucket: Sequence[str]) -> Hashes:
        """The order of the parts does not count, so two values that have changed places share the bucket."""
        parts = [self.part(name) for name in bucket]
        keys: Hashes = np.sum(parts, axis=0) * np.all(parts, axis=0)
        return keys

    def part(self, name: str) -> Hashes:
        if name not in self._parts:
            field, part = parse_part(name, self._values)
            text = self._values[field]
            if part.endswith("word"):
                hashes = self._rare_words(field, text.fill_null(""), last=part.startswith("other"))
            else:
                hashes = fingerprints(_TEXT_PARTS[part](text.fill_null("")) if part else text)
            self._parts[name] = scrambled(hashes, 1) * as_numpy(text.is_valid())
        return self._parts[name]

    def _rare_words(self, field: str, text: pa.Array, *, last: bool) -> Hashes:
        """The word with the lowest or the highest hash: the more words two values share, the likelier it is shared."""
        split = pc.split_pattern(text, " ")
        words = split.flatten()
        ranks = (~fingerprints(words) if last else fingerprints(words)) >> np.uint64(1)
        is_common = self._frequencies.of_words(field, words) > max(_COMMON_WORD * self._frequencies.rows(field), RARE)
        ranks |= is_common.astype(np.uint64) << np.uint64(63)
        lowest: Hashes = np.minimum.reduceat(ranks, as_numpy(split.offsets)[:-1])
        return lowest


def scrambled(numbers: Ints | Hashes, seed: int = 0) -> Hashes:
    """As good as random, and the same everywhere."""
    return mix(mix(numbers.astype(np.uint64), np.array(seed, np.uint64)), np.array(0, np.uint64))


def sizes_of(keys: Hashes) -> Ints:
    """The sizes of the buckets, where equal keys stand side by side."""
    return (
        np.diff(np.flatnonzero(np.concatenate([[True], keys[1:] != keys[:-1], [True]])))
        if len(keys)
        else np.zeros(0, np.int64)
    )


def places_in(groups: Ints) -> Ints:
    """For each row, how many rows of its group come before it."""
    order, sizes = groups.argsort(kind="stable"), np.bincount(groups)
    places = np.empty(len(groups), np.int64)
    places[order] = np.arange(len(groups)) - np.repeat(sizes.cumsum() - sizes, sizes)
    return places


def later_rows(sizes: Ints) -> Ints:
    """For each row, how many follow it in its bucket."""
    later: Ints = np.repeat(sizes.cumsum(), sizes) - np.arange(1, sizes.sum() + 1)
    return later


def numbered_pairs(partners: Ints, numbers: Ints) -> tuple[Ints, Ints]:
    """Each row pairs with as many of the next rows as `partners` says. These are the pairs with those numbers."""
    ends = partners.cumsum()
    left = ends.searchsorted(numbers, side="right")
    return left, left + 1 + numbers - (ends - partners)[left]
