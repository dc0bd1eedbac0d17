"""Weighs the clues of every class against a sample of a column."""

import re
from collections.abc import Iterator
from functools import cache, lru_cache
from math import comb, sqrt

import numpy as np
import pyarrow as pa

from assay.values.buffers import Ints
from assay.values.classes import finance, internet, national_ids, people, phones, places
from assay.values.classes.internet import SECRET
from assay.values.classes.model import Clue, DataClass, Test, compiled, header_words
from assay.values.classes.secret_names import values_test
from assay.values.types import ValueType

_ALL = (*internet.CLASSES, *national_ids.CLASSES, *finance.CLASSES, phones.PHONE, *places.CLASSES, *people.CLASSES)
CLASSES = {each.name: each for each in _ALL}
"""Every class by its name. Where two fit equally well, the earlier one wins."""

# A clue is tried on this many values, then on more, and is dropped as soon as it cannot win.
_STAGES = (8, 40, 160)
# "Most" values, or cells, means at least this share.
_MOST = 0.7
# Values prove a class when an unrelated column would fit as well less often than this.
_COINCIDENCE = 1e-3
_GOLDEN_RATIO = 0.6180339887
# Words that can end a header without changing what it names.
_QUALIFIERS = frozenset(
    {"code", "cd", "number", "num", "no", "nr", "name", "address", "line", "abbr", "deg", "degrees", "dd", "alpha"}
    | {"home", "work", "office", "business", "primary", "secondary", "billing", "shipping", "raw", "old", "new"}
)


class _Values:
    """Some of a sample's values, scattered so that any first few stand for all, and decoded on demand."""

    def __init__(self, sample: pa.Array, positions: Ints) -> None:
        self._sample = sample
        self._positions = positions[_scattered(len(positions))]
        self._decoded: list[str] = []
        self.size = len(self._positions)
        self.stages = [size for size in _STAGES if size < self.size] + [self.size]

    def first(self, count: int) -> list[str]:
        if count > len(self._decoded):
            self._decoded += [self._sample[at].as_py() for at in self._positions[len(self._decoded) : count].tolist()]
        return self._decoded[:count]


def classify(sample: pa.Array, counts: Ints, *, header: str, value_type: ValueType) -> DataClass | None:
    """Returns the class of a column, given a sample of its distinct, trimmed values and their counts."""
    if not len(sample):
        return None
    # This comes first, since a password that looks like an email address or a date is still a password.
    are_secrets = values_test(header)
    if are_secrets and are_secrets(_Values(sample, np.arange(len(sample))).first(_STAGES[-1])):
        return SECRET
    if not _clues_for(value_type):
        return None
    for positions in _views(counts):
        if found := _best(_Values(sample, positions), header, value_type):
            return found
    return None


def _views(counts: Ints) -> Iterator[Ints]:
    """Yields the positions of all values, and then those of the frequent ones alone.

    The second try is for a column of a few categories, where the distinct typos outnumber the right values.
    """
    yield np.arange(len(counts))
    rows = int(counts.sum())
    frequent = np.flatnonzero(counts > rows / len(counts))
    if len(frequent) and counts[frequent].sum() >= _MOST * rows:
        yield frequent


def _best(values: _Values, header: str, value_type: ValueType) -> DataClass | None:
    """Picks a class. Evidence from values ranks first, then the header, the better fit, and the order of the list."""
    lengths = sorted(map(len, values.first(values.stages[0])))
    named = _named_by(header)
    best = None
    best_rank = (False, False, 0)
    for data_class, clue in _clues_near(value_type, lengths[(len(lengths) - 1) // 2], lengths[len(lengths) // 2]):
        needs_header = clue.chance == 1
        if needs_header and not named(data_class.header):
            continue
        hits = _count_hits(data_class, clue, values)
        if not hits or (data_class.namesakes and named(data_class.namesakes)):
            continue
        is_named = named(data_class.header)
        if is_named or _beats_chance(hits, values.size, clue.chance):
            rank = (not needs_header, is_named, hits)
            if rank > best_rank:
                best, best_rank = data_class, rank
    return best


def _count_hits(data_class: DataClass, clue: Clue, values: _Values) -> int:
    """Returns the number of values that bear the clue out, or zero if too few do."""
    has_shape = compiled(clue.shape or data_class.shape).fullmatch
    done = shaped = 0
    hits: list[str] = []
    for tried in values.stages:
        passing = list(filter(has_shape, values.first(tried)[done:]))
        shaped += len(passing)
        if _falls_short(shaped, tried, values.size, _MOST):
            return 0
        hits += filter(clue.sign or data_class.accepts, filter(compiled(data_class.shape).fullmatch, passing))
        if _falls_short(len(hits), tried, values.size, clue.share):
            return 0
        done = tried
    members = sum(map(data_class.accepts, hits)) if clue.sign else len(hits)
    return members if members >= clue.share * values.size else 0


def _falls_short(hits: int, tried: int, total: int, share: float) -> bool:
    """Until all values have been tried, bad luck of up to three standard deviations is forgiven."""
    forgiven = 3 * sqrt(tried * share * (1 - share)) if tried < total else 0
    return hits < share * tried - forgiven


def _beats_chance(hits: int, tried: int, chance: float) -> bool:
    """Tells whether so many hits are too unlikely for values that each pass with this chance."""
    return hits > chance * tried and comb(tried, hits) * chance**hits * (1 - chance) ** (tried - hits) < _COINCIDENCE


def _named_by(header: str) -> Test:
    """Returns a test of whether a pattern names the column: `zip` names `billingZIPCode_2`, not `zip_population`."""
    words = header_words(header)
    endings = [" ".join(words)]
    while len(words) > 1 and words.pop() in _QUALIFIERS:
        endings.append(" ".join(words))
    lines = "\n".join(endings)
    return lambda pattern: bool(_at_end(pattern).search(lines))


@cache
def _at_end(pattern: str) -> re.Pattern[str]:
    return re.compile(rf"\b(?:{pattern})s?$", re.MULTILINE)


@cache
def _clues_for(value_type: ValueType) -> list[tuple[DataClass, Clue]]:
    return [(each, clue) for each in CLASSES.values() for clue in each.clues if value_type in clue.types]


@lru_cache(maxsize=512)
def _clues_near(value_type: ValueType, shorter: int, longer: int) -> list[tuple[DataClass, Clue]]:
    """Returns the clues whose range of lengths overlaps that of the sample's two middle values."""
    clues = _clues_for(value_type)
    return [(each, clue) for each, clue in clues if min(clue.lengths) <= longer and shorter <= max(clue.lengths)]


@lru_cache(maxsize=512)
def _scattered(count: int) -> Ints:
    """Returns positions below `count`, in an order in which any first few are spread evenly over them all."""
    return np.argsort(np.arange(count) * _GOLDEN_RATIO % 1)[: _STAGES[-1]]
