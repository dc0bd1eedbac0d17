"""Weighs the clues of every class against a sample of a column."""

import re
from collections.abc import Iterator
from functools import cache, lru_cache
from math import comb, sqrt

import numpy as np
import pyarrow as pa

from assay.values.buffers import Ints
from assay.values.classes.catalogue import CLASSES
from assay.values.classes.internet import SECRET
from assay.values.classes.model import Clue, DataClass, Test, compiled, header_words
from assay.values.classes.secret_names import values_test
from assay.values.types import ValueType

# A clue is tried on this many values, then on more, and is dropped as soon as it cannot win.
_STAGES = (8, 40, 160)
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
        self.stages = [size for size in _STAGES if size < len(self._positions)] + [len(self._positions)]

    def first(self, count: int) -> list[str]:
        if count > len(self._decoded):
            self._decoded += [self._sample[at].as_py() for at in self._positions[len(self._decoded) : count].tolist()]
        return self._decoded[:count]


def classify(sample: pa.Array, counts: Ints, *, header: str, value_type: ValueType) -> DataClass | None:
    """The class of a column, from a sample of its distinct, trimmed values and their frequencies."""
    if not len(sample):
        return None
    # This comes first, since a password that looks like an email address or a date is still a password.
    if (are_secrets := values_test(header)) and are_secrets(_Values(sample, np.arange(len(sample))).first(_STAGES[-1])):
        return SECRET
    if not _clues_for(value_type):
        return None
    for positions in _views(counts):
        if found := _best(_Values(sample, positions), header, value_type):
            return found
    return None


def _views(counts: Ints) -> Iterator[Ints]:
    """All values; then the frequent ones alone, since among a few categories the typos outnumber the right values."""
    yield np.arange(len(counts))
    rows = int(counts.sum())
    frequent = np.flatnonzero(counts > rows / len(counts))
    if len(frequent) and counts[frequent].sum() >= _MOST * rows:
        yield frequent


def _best(values: _Values, header: str, value_type: ValueType) -> DataClass | None:
    """Evidence from values ranks first, then the header, then the better fit, then the class listed first."""
    lengths = sorted(map(len, values.first(values.stages[0])))
    named = _named_by(header)
    best, best_rank = None, (False, False, 0)
    for data_class, clue in _clues_near(value_type, lengths[(len(lengths) - 1) // 2], lengths[len(lengths) // 2]):
        if clue.chance == 1 and not named(data_class.header):
            continue
        hits = _count_hits(data_class, clue, values)
        if not hits or (data_class.namesakes and named(data_class.namesakes)):
            continue
        is_named = named(data_class.header)
        if is_named or _beats_chance(hits, values.stages[-1], clue.chance):
            rank = (clue.chance < 1, is_named, hits)
            if rank > best_rank:
                best, best_rank = data_class, rank
    return best


def _count_hits(data_class: DataClass, clue: Clue, values: _Values) -> int:
    """How many values bear the clue out, or zero if too few do."""
    has_shape = compiled(clue.shape or data_class.shape).fullmatch
    total = values.stages[-1]
    done = shaped = 0
    hits: list[str] = []
    for tried in values.stages:
        passing = list(filter(has_shape, values.first(tried)[done:]))
        shaped += len(passing)
        if _falls_short(shaped, tried, total, _MOST):
            return 0
        hits += filter(clue.sign or data_class.accepts, filter(compiled(data_class.shape).fullmatch, passing))
        if _falls_short(len(hits), tried, total, clue.share):
            return 0
        done = tried
    members = sum(map(data_class.accepts, hits)) if clue.sign else len(hits)
    return members if members >= clue.share * total else 0


def _falls_short(hits: int, tried: int, total: int, share: float) -> bool:
    """Until the last stage, bad luck of up to three standard deviations is forgiven."""
    return hits < share * tried - (3 * sqrt(tried * share * (1 - share)) if tried < total else 0)


def _beats_chance(hits: int, tried: int, chance: float) -> bool:
    return hits > chance * tried and comb(tried, hits) * chance**hits * (1 - chance) ** (tried - hits) < _COINCIDENCE


def _named_by(header: str) -> Test:
    """A test of whether a pattern names the column itself: `zip` names `billingZIPCode_2`, and not `zip_population`."""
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
    """The clues whose lengths take in one of the two middle values."""
    clues = _clues_for(value_type)
    return [(each, clue) for each, clue in clues if clue.lengths[0] <= longer and shorter <= clue.lengths[1]]


@lru_cache(maxsize=512)
def _scattered(count: int) -> Ints:
    return np.argsort(np.arange(count) * _GOLDEN_RATIO % 1)[: _STAGES[-1]]
